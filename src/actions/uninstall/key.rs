//! Whether it is right to go on without the key that opens some records.

use std::collections::BTreeSet;

use anyhow::bail;

use super::{Plan, records::Records};
use crate::{
    cluster::Api,
    installation::{keys, registration},
    object::{Kind, Object},
    record::{KEY_SECRET, Opened},
    words::count,
};

/// Removing a record without its key loses the list of what else we added.
pub struct KeyCheck<'a> {
    pub api: &'a Api,
    pub home: &'a str,
    pub may_go_without: bool,
}

impl KeyCheck<'_> {
    /// Fails unless it is right to go on. Returns why some records do not open, if so.
    pub async fn check(
        &self,
        plan: &Plan,
        records: &Records,
        key_error: Option<anyhow::Error>,
    ) -> anyhow::Result<Option<String>> {
        let locked: Vec<_> = plan.objects().filter(|(_, object)| records.is_locked_out_of(object)).collect();
        let Some((kind, first)) = locked.first() else { return Ok(None) };
        let cause = match &key_error {
            Some(error) => format!("{error:#}"),
            None => format!(
                "Secret {}/{KEY_SECRET} does not open {}, such as that of {}",
                self.home,
                count(locked.len(), "record", "records"),
                first.address(&kind.resource)
            ),
        };
        let remedy = match key_error {
            _ if self.may_go_without => None,
            Some(_) => self.way_to_the_key().await,
            None => self.is_wrong_key(&locked, records).await.then(|| "Restore the key that sealed them".into()),
        };
        if let Some(remedy) = remedy {
            bail!("{cause}. {remedy}, or go on with --without-key");
        }
        Ok(Some(cause))
    }

    /// `None` if it is nowhere to be had, so that stopping would gain nothing.
    async fn way_to_the_key(&self) -> Option<String> {
        match self.api.list_metadata(&keys::query("")).await.as_deref() {
            Ok([]) => None,
            Ok([secret, ..]) => Some(format!("If kube-provenance is installed in {0}, give -n {0}", secret.namespace)),
            Err(_) => Some("Run this as someone who may read it".into()),
        }
    }

    /// A record also fails to open on a clone, and anyone can type one outside the namespaces that we guard.
    async fn is_wrong_key(&self, locked: &[(&Kind, &Object)], records: &Records) -> bool {
        let opted_in = registration::opted_in(self.api, self.home).await.ok();
        let opted_in = opted_in.map(|all| BTreeSet::from_iter(all.into_iter().map(|namespace| namespace.name)));
        let is_guarded = |object: &Object| opted_in.as_ref().is_none_or(|all| all.contains(&object.namespace));
        let mut guarded = locked.iter().filter(|(_, object)| is_guarded(object));
        guarded.any(|(kind, object)| !records.has_opened_any() || records.open(kind, object) != Opened::Absent)
    }
}
