//! What api-syncagent syncs between a service cluster and some workspaces, read from both ends.

mod pairing;
mod service;

use std::{collections::BTreeSet, rc::Rc};

use smol_str::SmolStr;

use super::{Clusters, clusters::unless_elsewhere};
use crate::{
    decision::view::Read,
    index::Scope,
    judge::{
        Cause, HOME, Link, Location, Reference, SyncFault, Unseen,
        synced::{End, Pair, Shelf, Sighting, Unlinked, merge},
    },
    object::Address,
    syncagent::{CLUSTER_LABEL, PUBLISHED_RESOURCES, Side},
};
use pairing::Pairing;
pub use service::Service;

/// Which workspaces a command asks about.
#[derive(Clone, Copy)]
pub enum Among<'a> {
    /// Each that binds an export, or has a copy in this namespace. An empty one means all.
    Namespace(&'a str),
    Workspace(&'a SmolStr),
    /// Each that has to do with one of these objects, on either side.
    Objects(&'a BTreeSet<Location>),
}

#[derive(Default)]
pub struct Synced {
    pub objects: Vec<SyncedObject>,
    pub unseen: Vec<Unseen>,
}

pub struct SyncedObject {
    pub source: Reference,
    pub copy: Reference,
    /// Those of its copy and of its related resources.
    pub links: Vec<Link>,
}

impl Synced {
    pub fn into_links(self) -> impl Iterator<Item = Link> {
        self.objects.into_iter().flat_map(|object| object.links)
    }
}

impl Clusters {
    /// Empty unless a cluster that was named has PublishedResources.
    pub async fn synced(&mut self, among: Among<'_>) -> anyhow::Result<Synced> {
        let mut synced = Synced::default();
        for cluster in self.named_clusters() {
            let outcome = self.add_synced(&cluster, among, &mut synced).await;
            synced.unseen.extend(unless_elsewhere(&cluster, outcome)?.err());
        }
        Ok(synced)
    }

    /// Joins to the links of these objects what the other end says, and reads the sources that this finds.
    /// Returns why that may be incomplete.
    pub(super) async fn add_synced_at(
        &mut self,
        cluster: &SmolStr,
        addresses: &[Address],
        links: &mut Vec<Link>,
    ) -> anyhow::Result<Vec<Unseen>> {
        // No policy covers a cluster-scoped kind, so only its PublishedResource shows that such an object is a copy.
        let is_synced_unmarked = |address: &Address| {
            let stored = self.get(cluster).and_then(|inventory| inventory.snapshot.get(address));
            stored.is_some_and(|it| !it.kind.namespaced && it.object.labels.contains(CLUSTER_LABEL))
        };
        if !self.may_reach_a_workspace() && !addresses.iter().any(is_synced_unmarked) {
            return Ok(Vec::new());
        }
        let objects = BTreeSet::from_iter(addresses.iter().map(|address| (cluster.clone(), address.clone())));
        let mut synced = self.synced(Among::Objects(&objects)).await?;
        let unseen = std::mem::take(&mut synced.unseen);
        let found =
            Vec::from_iter(synced.into_links().filter(|it| !it.is_missing && objects.contains(&it.object.location())));
        for source in found.iter().filter_map(Link::source).filter(|source| !source.uid.is_empty()) {
            let read =
                Read { resource: source.resource.clone(), scope: Scope::object(&source.namespace, &source.name) };
            self.reach(&source.cluster).await?.ask(|_, needs| needs.reads.insert(read.clone())).await?;
        }
        merge(links, found, Unlinked::Added);
        Ok(unseen)
    }

    /// All that is synced with or from one of these objects, if they are in a workspace.
    pub(super) async fn synced_from(&mut self, start: &BTreeSet<Location>) -> anyhow::Result<Vec<Link>> {
        let mut links = Vec::new();
        if self.names_of(&HOME).is_empty() {
            return Ok(links);
        }
        let is_start = |it: &Reference| start.contains(&it.location());
        let objects = self.synced(Among::Objects(start)).await?.objects;
        let about_start = objects.into_iter().filter(|it| it.source.cluster == HOME).flat_map(|object| {
            let is_user = is_start(&object.source);
            object.links.into_iter().filter(move |link| is_user || link.source().is_some_and(is_start))
        });
        merge(&mut links, about_start.collect(), Unlinked::Added);
        Ok(links)
    }

    /// Whether it is worth reading a whole service cluster to follow one object.
    pub fn may_reach_a_workspace(&self) -> bool {
        self.kcp.is_some() || self.named_clusters().len() > 1
    }

    async fn add_synced(&mut self, cluster: &SmolStr, among: Among<'_>, synced: &mut Synced) -> anyhow::Result<()> {
        let Some(service) = self.service(cluster).await? else { return Ok(()) };
        synced.unseen.extend(service.unseen.iter().chain(service.published.iter().flat_map(|it| &it.unseen)).cloned());
        if let (Among::Namespace(_), Some(kcp)) = (among, &self.kcp) {
            synced.unseen.extend(
                kcp.outages().map(|outage| Unseen::Cluster(format!("a shard of kcp cannot be read: {outage}"))),
            );
        }
        let mut workspaces = Vec::new();
        for id in self.workspaces(cluster, &service, among) {
            workspaces.push(self.read_workspace(cluster, &service, &id, &mut synced.unseen).await);
        }
        let pairs = || workspaces.iter().flat_map(|(pairs, _)| pairs);
        let here = self.reach(cluster).await?;
        let mut shelf =
            here.read_shelf(cluster, pairs().flat_map(|pair| pair.related_addresses(Side::Service)).collect()).await?;
        here.read_states(pairs().filter_map(Pair::state_secret).map(Into::into).collect(), &mut shelf).await?;
        for (pairs, there) in &workspaces {
            synced.objects.extend(pairs.iter().map(|pair| SyncedObject {
                source: pair.source.reference().clone(),
                copy: pair.copy.reference().clone(),
                links: pair.links([there, &shelf]),
            }));
        }
        Ok(())
    }

    async fn service(&mut self, cluster: &SmolStr) -> anyhow::Result<Option<Rc<Service>>> {
        let is_read = self.services.contains_key(cluster);
        // Another cluster is not called until something leads there.
        let inventory =
            self.get(cluster).filter(|it| !is_read && it.snapshot.catalog.get(PUBLISHED_RESOURCES).is_some());
        if let Some(inventory) = inventory {
            let service = inventory.read_service(cluster).await?;
            self.services.insert(cluster.clone(), service.into());
        }
        Ok(self.services.get(cluster).cloned())
    }

    fn workspaces(&self, cluster: &SmolStr, service: &Service, among: Among<'_>) -> BTreeSet<SmolStr> {
        match among {
            Among::Workspace(id) => [id.clone()].into(),
            Among::Namespace(namespace) => {
                let with_copies =
                    service.workspaces_with(|copy| namespace.is_empty() || copy.object.namespace == namespace);
                self.kcp.iter().flat_map(|kcp| kcp.bound_workspaces()).chain(with_copies).collect()
            }
            Among::Objects(objects) => {
                let is_concerned = |copy: &Sighting| {
                    let mut addresses = copy.related_addresses().cloned().chain([copy.reference.address()]);
                    addresses.any(|address| objects.contains(&(cluster.clone(), address)))
                };
                let others = BTreeSet::from_iter(objects.iter().map(|(its, _)| its).filter(|its| *its != cluster));
                others
                    .into_iter()
                    .flat_map(|other| self.names_of(other))
                    .chain(service.workspaces_with(is_concerned))
                    .collect()
            }
        }
    }

    /// Whatever goes wrong in a workspace makes its objects unknown, and never fails the command.
    async fn read_workspace(
        &mut self,
        here: &SmolStr,
        service: &Service,
        id: &SmolStr,
        unseen: &mut Vec<Unseen>,
    ) -> (Vec<Pair>, Shelf) {
        let named = self.workspace_named(id).and_then(|named| named.ok_or(Cause::InOtherCluster));
        let cluster = named.clone().unwrap_or_else(|_| id.clone());
        let opened = if named.is_ok() { self.reach(&cluster).await.map(drop) } else { Ok(()) };
        let pairings = service.published.iter().map(|published| Pairing {
            published,
            service: here,
            cluster: &cluster,
            workspace: id,
            kcp: self.kcp.as_ref(),
        });
        let pairings = Vec::from_iter(pairings);
        let read = async {
            opened?;
            let Some(there) = self.get(&cluster).filter(|_| named.is_ok()) else { return Ok(None) };
            let mut pairs = Vec::new();
            for pairing in &pairings {
                pairs.extend(pairing.pairs(there, unseen).await?);
            }
            let shelf = there
                .read_shelf(&cluster, pairs.iter().flat_map(|it| it.related_addresses(Side::Kcp)).collect())
                .await?;
            anyhow::Ok(Some((pairs, shelf)))
        };
        let cause = match read.await {
            Ok(Some((pairs, shelf))) => return (best_of_each_copy(pairs), self.with_claims(id, shelf)),
            Ok(None) => named.err().unwrap_or(Cause::InOtherCluster),
            Err(error) => Cause::Unseen(Unseen::Cluster(format!("{error:#}")).in_cluster(&cluster).into()),
        };
        let pairs = Vec::from_iter(pairings.iter().flat_map(|pairing| pairing.without_sources(&cause)));
        if let (Cause::Unseen(why), true) = (&cause, pairs.is_empty()) {
            unseen.push(*why.clone());
        }
        (best_of_each_copy(pairs), Shelf::default())
    }

    fn with_claims(&self, id: &str, mut shelf: Shelf) -> Shelf {
        for (resource, doubt) in &mut shelf.doubts {
            if self.kcp.as_ref().is_some_and(|kcp| kcp.withholds(id, resource)) {
                *doubt = SyncFault::ClaimNotAccepted(resource.clone()).into();
            }
        }
        shelf
    }
}

/// A kind may be published twice. A copy has then not lost its source while the other kind may have it.
fn best_of_each_copy(mut pairs: Vec<Pair>) -> Vec<Pair> {
    let rank = |pair: &Pair| match &pair.source {
        End::Found(_) => 0,
        End::Lacking(_, cause) => 1 + u8::from(!cause.state().is_unknown()),
    };
    pairs.sort_by_key(rank);
    let mut paired = BTreeSet::new();
    pairs.retain(|pair| pair.copy.found().is_none_or(|copy| paired.insert(copy.reference.address())));
    pairs
}
