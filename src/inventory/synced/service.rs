//! Reading one side of what api-syncagent syncs: the copies, the sources, or the related resources.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::{
    cluster::Error,
    decision::view::Read,
    index::{NAMESPACES, Scope},
    inventory::{
        Inventory,
        reader::Extent,
        scan::{Scan, scan, scan_json},
    },
    judge::{
        Cause, Content, Unseen, Why,
        synced::{Shelf, Sighting},
    },
    object::{Address, Keys, Kind, Object, Resource},
    syncagent::{CLUSTER_LABEL, Publication, Side, WORKSPACE_PATH, Workspace},
};

/// What a service cluster publishes, and the copies that it has of that.
#[derive(Default)]
pub struct Service {
    pub published: Vec<Published>,
    pub unseen: Vec<Unseen>,
}

pub struct Published {
    pub publication: Arc<Publication>,
    pub local: Kind,
    /// By workspace.
    pub copies: BTreeMap<SmolStr, Vec<Arc<Sighting>>>,
    /// Why there may be more.
    pub unseen: Option<Unseen>,
}

impl Service {
    /// The workspaces that have such a copy.
    pub fn workspaces_with(&self, is_wanted: impl Fn(&Sighting) -> bool) -> BTreeSet<SmolStr> {
        let all = self.published.iter().flat_map(|published| &published.copies);
        all.filter(|(_, copies)| copies.iter().any(|copy| is_wanted(copy))).map(|(id, _)| id.clone()).collect()
    }
}

impl Inventory {
    /// `cluster` is the id under which this one is kept.
    pub(super) async fn read_service(&self, cluster: &SmolStr) -> Result<Service, Error> {
        let mut service = Service::default();
        let publications =
            self.published_resources().await?.map_err(|unseen| service.unseen.push(unseen.in_cluster(cluster)));
        for publication in publications.unwrap_or_default().into_iter().filter(|it| it.is_synced).map(Arc::new) {
            let Some(local) = publication.kind_in(Side::Service, &self.snapshot.catalog).cloned() else { continue };
            let own = publication.clone();
            let as_copy = move |copy: Sighting, json: &str| {
                let id = copy.object.labels.get(CLUSTER_LABEL)?.clone();
                let path = copy.object.annotations.get(WORKSPACE_PATH).cloned();
                Some((
                    id.clone(),
                    copy.published(&own, Side::Service, json, Workspace { id: &id, path: path.as_deref() }),
                ))
            };
            let Scan { kept, mut unseen } = self.sight(cluster, &local, [Scope::All].into(), as_copy).await?;
            let mut copies = BTreeMap::<_, Vec<_>>::new();
            kept.into_iter().for_each(|(id, copy)| copies.entry(id).or_default().push(copy.into()));
            service.published.push(Published {
                publication,
                local,
                copies,
                unseen: unseen.pop().map(|it| it.in_cluster(cluster)),
            });
        }
        Ok(service)
    }

    /// The objects of a workspace that may be synced. `path` is that of the workspace, if a copy has said.
    pub(super) async fn read_sources(
        &self,
        cluster: &SmolStr,
        (kind, publication): (&Kind, &Arc<Publication>),
        (id, path): (SmolStr, Option<SmolStr>),
    ) -> Result<Scan<Sighting>, Error> {
        let publication = publication.clone();
        let as_source = move |source: Sighting, json: &str| {
            Some(source.published(&publication, Side::Kcp, json, Workspace { id: &id, path: path.as_deref() }))
        };
        self.sight(cluster, kind, [Scope::All].into(), as_source).await
    }

    /// Those that can be read.
    pub(super) async fn labels_of_namespaces(&self) -> Result<BTreeMap<SmolStr, Keys>, Error> {
        let Some(kind) = self.snapshot.catalog.get(NAMESPACES) else { return Ok(BTreeMap::new()) };
        let found =
            scan(self.reader(), (kind, [Scope::All].into(), Extent::Metadata), |it, _| Some((it.name, it.labels)));
        Ok(found.await?.kept.into_iter().collect())
    }

    pub(super) async fn read_shelf(&self, cluster: &SmolStr, addresses: BTreeSet<&Address>) -> Result<Shelf, Error> {
        let mut shelf = Shelf { cluster: cluster.clone(), ..Shelf::default() };
        let doubt = |unseen: Unseen| Cause::Unseen(unseen.in_cluster(cluster).into());
        let mut by_kind = BTreeMap::<&Resource, BTreeSet<Scope>>::new();
        addresses
            .iter()
            .for_each(|it| _ = by_kind.entry(&it.resource).or_default().insert(Scope::object(&it.namespace, &it.name)));
        for (resource, scopes) in by_kind {
            let Some(kind) = self.snapshot.catalog.get(resource) else {
                let why = if self.is_dump() { Why::NotInDump } else { Why::NotServed };
                shelf.doubts.insert(
                    resource.clone(),
                    doubt(Unseen::Objects(Read { resource: resource.clone(), scope: Scope::All }, why)),
                );
                continue;
            };
            let wanted = scopes.clone();
            let if_wanted = move |it: Sighting, _: &str| {
                wanted.contains(&Scope::object(&it.object.namespace, &it.object.name)).then_some(it)
            };
            let Scan { kept, mut unseen } = self.sight(cluster, kind, scopes, if_wanted).await?;
            shelf.kinds.insert(resource.clone(), kind.clone());
            shelf.found.extend(kept.into_iter().map(|it| (it.reference.address(), it)));
            shelf.doubts.extend(unseen.pop().map(|unseen| (resource.clone(), doubt(unseen))));
        }
        Ok(shelf)
    }

    /// The agent's namespace is not known, so its state Secrets are found by name. A dump has none of their data.
    pub(super) async fn read_states(&self, names: BTreeSet<SmolStr>, shelf: &mut Shelf) -> Result<(), Error> {
        let scopes = names.iter().filter(|_| !self.is_dump()).cloned().map(Scope::Name).collect();
        let states = move |it: Object, body| names.contains(&it.name).then(|| (it.name, Shelf::states_in(&body)));
        let Scan { kept, mut unseen } = scan(self.reader(), (&Kind::secret(), scopes, Extent::Whole), states).await?;
        shelf.states = kept.into_iter().collect();
        shelf.states_doubt = unseen.pop().map(|unseen| Cause::Unseen(unseen.in_cluster(&shelf.cluster).into()));
        Ok(())
    }

    async fn sight<T: Send + 'static>(
        &self,
        cluster: &SmolStr,
        kind: &Kind,
        scopes: BTreeSet<Scope>,
        keep: impl Fn(Sighting, &str) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Scan<T>, Error> {
        let is_dump = self.is_dump();
        let cluster = cluster.clone();
        let own = kind.clone();
        let sight = move |object: Object, json: &str| {
            let body: &RawValue = serde_json::from_str(json)?;
            let content =
                if is_dump { Content::from_file(&own, &object, body) } else { Content::from_cluster(&object, body) };
            Ok(keep(Sighting::new(&cluster, &own, object, content), json))
        };
        scan_json(self.reader(), (kind, scopes, Extent::Whole), sight).await
    }
}
