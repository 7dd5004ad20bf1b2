//! Keeps [`crate::decision::Seen`] and its ConfigMap in step. Every replica takes in what is stored, and the
//! leader stores what it has seen.

use std::{collections::BTreeSet, time::Duration};

use smol_str::SmolStr;
use tokio::{sync::watch, time::sleep};

use super::{Context, RETRY_DELAY, changed, keys::LoadedKeys, publish};
use crate::{
    cluster::{Error, Mirror, Query},
    installation::seen::{self, Stored},
    object::Kind,
    policy::crd,
    shared::DedupedLog,
};

/// A cluster that opts many namespaces in causes no more than one write in this time.
const REST: Duration = Duration::from_millis(200);

/// The policies that the ConfigMap lists, whose removal a later server would recognise.
#[derive(Clone, Default, PartialEq)]
pub struct Listed {
    pub policies: BTreeSet<SmolStr>,
    /// Why it cannot list more.
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Recall,
    RecallAndRecord(&'a watch::Sender<Listed>),
}

#[derive(Default)]
struct Reconciled {
    /// The policies in the ConfigMap, unless it could not be compared with what we have seen.
    policies: Option<BTreeSet<SmolStr>>,
    has_written: bool,
}

/// It makes no call while nothing changes.
pub async fn run(
    cx: &Context,
    role: Role<'_>,
    mut config_map: watch::Receiver<Mirror>,
    mut keys: watch::Receiver<Option<LoadedKeys>>,
) {
    let mut log = DedupedLog::default();
    let mut news = cx.has_seen_more.subscribe();
    loop {
        news.mark_unchanged();
        let mirror = config_map.borrow_and_update().clone();
        let loaded = keys.borrow_and_update().clone();
        let outcome = match loaded.filter(|_| mirror.in_sync) {
            Some(loaded) => {
                let stored = mirror.object().ok().flatten().and_then(Stored::from_config_map);
                reconcile(cx, role, stored, &loaded.secret_uid).await.map_err(|error| error.to_string())
            }
            None => mirror.error.map_or(Ok(Reconciled::default()), |error| Err(error.to_string())),
        };
        if let Role::RecallAndRecord(listed) = role {
            let policies = outcome.as_ref().ok().and_then(|reconciled| reconciled.policies.clone());
            let policies = policies.unwrap_or_else(|| listed.borrow().policies.clone());
            publish(listed, Listed { policies, failure: outcome.as_ref().err().cloned() });
        }
        let Some(reconciled) = log.ok_or_warn("cannot keep what we have seen", outcome) else {
            sleep(RETRY_DELAY).await;
            continue;
        };
        // The leader rests only after a write, so that a new policy's `Ready` is not held up.
        if reconciled.has_written || matches!(role, Role::Recall) {
            sleep(REST).await;
        }
        tokio::select! {
            () = changed(&mut config_map) => {}
            () = changed(&mut keys) => {}
            () = changed(&mut news) => {}
        }
    }
}

async fn reconcile(
    cx: &Context,
    role: Role<'_>,
    stored: Option<Stored>,
    key_secret: &str,
) -> Result<Reconciled, Error> {
    // While our CRD is gone, nothing counts as removed that we did not see go.
    let Some(definition) = definition_uid(cx).await? else { return Ok(Reconciled::default()) };
    let installation = format!("{definition} {key_secret}");
    let of_this_installation = stored.clone().filter(|stored| stored.installation == installation);
    let (seen, has_policies) = cx.shared.update(|world| {
        world.recall(of_this_installation.map(|stored| stored.seen).unwrap_or_default());
        (world.seen.clone().unwrap_or_default(), !world.policies.is_empty())
    });
    if matches!(role, Role::Recall) {
        return Ok(Reconciled::default());
    }
    // With no policy left, a ConfigMap that is gone stays so, or a running server would undo `uninstall`.
    if stored.is_none() && !has_policies {
        return Ok(Reconciled { policies: Some(BTreeSet::new()), has_written: false });
    }
    let wanted = Stored { installation, seen };
    let is_due = stored.as_ref() != Some(&wanted);
    if is_due {
        seen::write(&cx.api, &cx.options.namespace, &wanted).await?;
    }
    Ok(Reconciled { policies: Some(wanted.seen.policies), has_written: is_due })
}

async fn definition_uid(cx: &Context) -> Result<Option<String>, Error> {
    let query = Query::new(&Kind::definition(), "").named(&crd::kind().resource);
    Ok(cx.api.list_metadata(&query).await?.pop().map(|definition| definition.uid.into()))
}
