//! The current cluster, and the others that the command line names. No other context is ever used.

use std::collections::BTreeMap;

use anyhow::{Context as _, ensure};
use smol_str::SmolStr;

use super::{Input, Survey};
use crate::{
    cli::{
        connect::{Destination, Globals, registered_home},
        link::{Link, Place},
    },
    cluster::{Api, Error},
    judge::Cause,
};

/// The id of the current cluster.
pub const HOME: SmolStr = SmolStr::new_static("");

#[derive(clap::Args)]
#[command(next_help_heading = "Other clusters")]
pub struct Remotes {
    /// The cluster that markers call ID is this kubeconfig context; may be repeated
    #[arg(long = "remote", value_name = "ID=CONTEXT", value_parser = id_and_context)]
    remotes: Vec<(String, String)>,
    /// Reach each kcp workspace by its id, with this context's server and credentials
    #[arg(long, value_name = "CONTEXT")]
    kcp_context: Option<String>,
}

fn id_and_context(text: &str) -> anyhow::Result<(String, String)> {
    let (id, context) =
        text.split_once('=').filter(|(id, c)| !id.is_empty() && !c.is_empty()).context("expected ID=CONTEXT")?;
    Ok((id.into(), context.into()))
}

enum Member {
    Unopened(Box<Api>),
    Open(Box<Survey>),
    /// With what went wrong. It is not asked again.
    Unread(String),
}

pub struct Fleet {
    pub home: Survey,
    others: BTreeMap<SmolStr, Member>,
    /// Each id that has been named, and the id under which that cluster is kept.
    named: BTreeMap<SmolStr, SmolStr>,
    kcp: Option<Api>,
    /// Why kcp cannot be reached. Each further workspace would wait for the same timeout.
    kcp_outage: Option<String>,
}

impl Fleet {
    /// Another cluster is not called until something leads there.
    pub async fn open(input: &Input, globals: &Globals) -> anyhow::Result<Self> {
        let home = Survey::open(input, globals).await?;
        // Behind a proxy, several clusters have one URL. Only the same context is surely the same cluster.
        let current =
            if home.is_dump() || input.remotes.remotes.is_empty() { None } else { globals.cluster.context_name() };
        let mut by_context = BTreeMap::from_iter(current.map(|context| (context, HOME)));
        let mut fleet = Self { home, others: BTreeMap::new(), named: BTreeMap::new(), kcp: None, kcp_outage: None };
        for (id, context) in &input.remotes.remotes {
            let api = globals
                .connect_to(Destination::Context(context.clone()))
                .with_context(|| format!("--remote {id}={context}"))?;
            let kept_as = by_context.entry(context.clone()).or_insert_with(|| id.into()).clone();
            let earlier = fleet.named.insert(id.into(), kept_as.clone());
            ensure!(earlier.is_none_or(|earlier| earlier == kept_as), "--remote gives {id} two clusters");
            if kept_as == id {
                fleet.others.insert(kept_as, Member::Unopened(Box::new(api)));
            }
        }
        if let Some(context) = &input.remotes.kcp_context {
            let root = globals.connect_to(Destination::KcpRoot(context.clone()));
            fleet.kcp = Some(root.with_context(|| format!("--kcp-context {context}"))?);
        }
        Ok(fleet)
    }

    /// Says what markers in other clusters call the current one.
    pub fn name_home(&mut self, id: SmolStr) {
        self.named.entry(id).or_insert(HOME);
    }

    /// The current cluster, and then those of `--remote`.
    pub fn named_clusters(&self) -> Vec<SmolStr> {
        let others = self.others.keys().filter(|id| self.named.contains_key(*id)).cloned();
        [HOME].into_iter().chain(others).collect()
    }

    /// The id under which the cluster that markers call `id` is kept, if it was named.
    pub fn cluster_named(&self, id: &str) -> Option<SmolStr> {
        self.named.get(id).cloned()
    }

    /// The same for a kcp workspace. `Ok(None)` if there is no way to kcp.
    pub(super) fn workspace(&mut self, id: &SmolStr) -> Result<Option<SmolStr>, Box<Cause>> {
        let (None, Some(kcp)) = (self.named.get(id), &self.kcp) else { return Ok(self.cluster_named(id)) };
        let api = kcp.workspace(id).ok_or_else(|| Box::new(Cause::ClusterIdInvalid(id.clone())))?;
        self.others.entry(id.clone()).or_insert(Member::Unopened(Box::new(api)));
        Ok(Some(id.clone()))
    }

    /// The error says why the cluster cannot be read.
    pub async fn reach(&mut self, id: &SmolStr) -> Result<&mut Survey, String> {
        let is_workspace = !self.named.contains_key(id);
        let Some(member) = self.others.get_mut(id) else { return Ok(&mut self.home) };
        if let Member::Unopened(api) = member {
            let opened = match self.kcp_outage.clone().filter(|_| is_workspace) {
                Some(outage) => Err(anyhow::anyhow!(outage)),
                None => open(Api::clone(api)).await,
            };
            *member = opened.map(|survey| Member::Open(Box::new(survey))).unwrap_or_else(|error| {
                if is_workspace && matches!(error.downcast_ref(), Some(Error::Unreachable(_) | Error::Timeout)) {
                    self.kcp_outage = Some(error.to_string());
                }
                Member::Unread(error.to_string())
            });
        }
        match member {
            Member::Open(survey) => Ok(survey),
            Member::Unread(why) => Err(why.clone()),
            Member::Unopened(_) => Err("it was not opened".into()),
        }
    }

    /// As [`Survey::owners_between`], in the link's cluster.
    pub fn owners_between(&self, link: &Link) -> Vec<Place> {
        let cluster = &link.object.cluster;
        let owners = self.survey(cluster).map(|survey| survey.owners_between(link)).unwrap_or_default();
        owners.into_iter().map(|owner| (cluster.clone(), owner)).collect()
    }

    pub fn print_notes(&self, links: &[Link]) {
        let mut by_cluster = BTreeMap::<&str, Vec<Link>>::new();
        links.iter().for_each(|link| by_cluster.entry(&link.object.cluster).or_default().push(link.clone()));
        for (cluster, links) in by_cluster {
            self.survey(cluster).inspect(|survey| survey.print_notes(&links));
        }
    }

    /// `None` unless the cluster has been reached.
    pub fn survey(&self, id: &str) -> Option<&Survey> {
        match self.others.get(id) {
            None => id.is_empty().then_some(&self.home),
            Some(Member::Open(survey)) => Some(survey),
            Some(Member::Unopened(_) | Member::Unread(_)) => None,
        }
    }
}

/// The first call is the cheapest, so that a cluster that is down costs one timeout.
async fn open(api: Api) -> anyhow::Result<Survey> {
    api.get::<serde::de::IgnoredAny>("/api").await?;
    let home = registered_home(&api).await;
    Survey::of_cluster(api, &home, None).await
}
