//! The current cluster, and the others that the command line names. No other context is ever used.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use anyhow::{Context as _, ensure};
use smol_str::SmolStr;

use super::{Inventory, Kcp, Live, synced::Service};
use crate::{
    cluster::{Api, Error},
    installation::registration,
    judge::{Cause, HOME, Link, Location, Needs, Reference, Unseen},
    object::names,
    policy::Selector,
};

/// The id of the current cluster, once a command starts from a workspace instead.
const SERVICE: SmolStr = SmolStr::new_static("service");

/// A cluster that the user has named.
pub enum Remote {
    /// It is the current one, or the one that has this other id.
    SameAs(SmolStr),
    Other(Box<Api>),
}

enum Member {
    Unopened(Box<Api>),
    UnopenedWorkspace,
    Open(Box<Inventory>),
    /// With what went wrong. It is not asked again.
    Unread(String),
}

pub struct Clusters {
    pub home: Inventory,
    /// The stores that the user says have nothing to do with the question.
    pub excepted_stores: Vec<SmolStr>,
    others: BTreeMap<SmolStr, Member>,
    /// Each id that has been named, and the id under which that cluster is kept.
    named: BTreeMap<SmolStr, SmolStr>,
    pub(super) kcp: Option<Kcp>,
    /// By cluster, once they have been read.
    pub(super) services: BTreeMap<SmolStr, Rc<Service>>,
    /// Why kcp cannot be reached. Each further workspace would wait for the same timeout.
    kcp_outage: Option<String>,
}

impl Clusters {
    /// Another cluster is not called until something leads there.
    pub fn new(home: Inventory, remotes: Vec<(SmolStr, Remote)>, kcp: Option<Kcp>) -> anyhow::Result<Self> {
        let mut clusters = Self {
            home,
            excepted_stores: Vec::new(),
            others: BTreeMap::new(),
            named: BTreeMap::new(),
            kcp,
            services: BTreeMap::new(),
            kcp_outage: None,
        };
        for (id, remote) in remotes {
            let kept_as = if let Remote::SameAs(other) = &remote { other.clone() } else { id.clone() };
            let earlier = clusters.named.insert(id.clone(), kept_as.clone());
            let is_consistent = earlier.is_none_or(|earlier| earlier == kept_as && matches!(remote, Remote::SameAs(_)));
            ensure!(is_consistent, "--remote gives {id} two clusters");
            if let Remote::Other(api) = remote {
                clusters.others.insert(id, Member::Unopened(api));
            }
        }
        Ok(clusters)
    }

    /// Makes a kcp workspace the current cluster. The one that was is then called `service`.
    pub async fn start_from(&mut self, workspace: &SmolStr) -> anyhow::Result<()> {
        let opened = self.open_workspace(workspace).await.with_context(|| format!("--workspace {workspace}"))?;
        let service = std::mem::replace(&mut self.home, opened);
        self.others.insert(SERVICE, Member::Open(service.into()));
        self.named.values_mut().filter(|id| **id == HOME).for_each(|id| *id = SERVICE);
        self.named.extend([(SERVICE, SERVICE), (workspace.clone(), HOME)]);
        Ok(())
    }

    /// The ids that markers may have for the cluster that is kept under this one.
    pub(super) fn names_of(&self, cluster: &SmolStr) -> BTreeSet<SmolStr> {
        let given = self.named.iter().filter(|(_, kept_as)| *kept_as == cluster).map(|(id, _)| id.clone());
        given.chain((*cluster != HOME).then(|| cluster.clone())).collect()
    }

    /// Says what markers in other clusters call the current one.
    pub(super) fn name_home(&mut self, id: SmolStr) {
        self.named.entry(id).or_insert(HOME);
    }

    /// The current cluster, and then those of `--remote`.
    pub(super) fn named_clusters(&self) -> Vec<SmolStr> {
        let others = self.others.keys().filter(|id| self.named.contains_key(*id)).cloned();
        [HOME].into_iter().chain(others).collect()
    }

    /// The id under which the cluster that markers call `id` is kept, if it was named.
    pub(super) fn cluster_named(&self, id: &str) -> Option<SmolStr> {
        self.named.get(id).cloned()
    }

    /// The same for a kcp workspace. `Ok(None)` if there is no way to kcp.
    pub(super) fn workspace_named(&mut self, id: &SmolStr) -> Result<Option<SmolStr>, Cause> {
        if self.named.contains_key(id) || self.kcp.is_none() {
            return Ok(self.cluster_named(id));
        }
        if !names::is_dns_label(id) {
            return Err(Cause::ClusterIdInvalid(id.clone()));
        }
        self.others.entry(id.clone()).or_insert(Member::UnopenedWorkspace);
        Ok(Some(id.clone()))
    }

    /// The error says why the cluster cannot be read.
    pub(super) async fn reach(&mut self, id: &SmolStr) -> anyhow::Result<&mut Inventory> {
        let opened = match self.others.get(id) {
            Some(Member::Unopened(api)) => Some(open(Api::clone(api)).await),
            Some(Member::UnopenedWorkspace) => Some(self.open_workspace(id).await),
            _ => None,
        };
        if let Some(opened) = opened {
            let member = opened.map_or_else(|error| Member::Unread(error.to_string()), |it| Member::Open(it.into()));
            self.others.insert(id.clone(), member);
        }
        match self.others.get_mut(id) {
            None => Ok(&mut self.home),
            Some(Member::Open(inventory)) => Ok(inventory),
            Some(Member::Unread(why)) => anyhow::bail!(why.clone()),
            Some(Member::Unopened(_) | Member::UnopenedWorkspace) => anyhow::bail!("it was not opened"),
        }
    }

    async fn open_workspace(&mut self, id: &str) -> anyhow::Result<Inventory> {
        if let Some(outage) = &self.kcp_outage {
            anyhow::bail!(outage.clone());
        }
        let reader = self.kcp.as_ref().context("there is no way to kcp")?.reader(id)?;
        Inventory::open(reader, names::PRODUCT, None).await.inspect_err(|error| {
            if matches!(error.downcast_ref(), Some(Error::Unreachable(_) | Error::Timeout)) {
                self.kcp_outage = Some(error.to_string());
            }
        })
    }

    /// Two different clusters that have been reached.
    pub(super) fn pair(&mut self, first: &str, second: &str) -> Option<(&mut Inventory, &mut Inventory)> {
        let open = self.others.iter_mut().filter_map(|(id, member)| match member {
            Member::Open(inventory) => Some((id.as_str(), &mut **inventory)),
            _ => None,
        });
        let mut both: BTreeMap<_, _> =
            open.chain([("", &mut self.home)]).filter(|(id, _)| [first, second].contains(id)).collect();
        both.remove(first).zip(both.remove(second))
    }

    /// `None` unless the cluster has been reached.
    pub fn get(&self, id: &str) -> Option<&Inventory> {
        match self.others.get(id) {
            None => id.is_empty().then_some(&self.home),
            Some(Member::Open(inventory)) => Some(inventory),
            Some(_) => None,
        }
    }

    /// The controllers between a copy and its source, nearest first: a Pod's ReplicaSet and Deployment.
    pub fn owners_between(&self, link: &Link) -> Vec<Location> {
        let cluster = &link.object.cluster;
        let Some((inventory, source)) = self.get(cluster).zip(link.source().map(Reference::address)) else {
            return Vec::new();
        };
        let mut owners = inventory.snapshot.controllers_of(&link.object.address(), &mut Needs::default());
        owners.truncate(owners.iter().position(|owner| *owner == source).unwrap_or(0));
        owners.into_iter().map(|owner| (cluster.clone(), owner)).collect()
    }

    /// A missing copy goes by the labels of the sources that target its name.
    pub fn is_selected(&self, link: &Link, selector: &Selector) -> bool {
        let Some(inventory) = self.get(&link.object.cluster) else { return false };
        let matches = |object: &Reference| {
            inventory.snapshot.world.index.peek(&object.address()).map(|(_, object)| selector.matches(&object.labels))
        };
        let mut sources = link.source().into_iter().chain(link.rivals());
        matches(&link.object).unwrap_or_else(|| sources.any(|source| matches(source) == Some(true)))
    }
}

/// What goes wrong in the current cluster ends the command. Any other is then unseen.
pub(super) fn unless_elsewhere<T>(cluster: &SmolStr, outcome: anyhow::Result<T>) -> anyhow::Result<Result<T, Unseen>> {
    match outcome {
        Err(error) if *cluster != HOME => Ok(Err(Unseen::Cluster(format!("{error:#}")).in_cluster(cluster))),
        outcome => outcome.map(Ok),
    }
}

async fn open(api: Api) -> anyhow::Result<Inventory> {
    let home = registration::home(&api).await?;
    Inventory::open(Box::new(Live::new(api)), &home, None).await
}
