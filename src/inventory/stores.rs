//! Reading the ExternalSecrets and the stores from which `judge::stores` makes links.

use serde_json::Value;

use super::{
    Inventory,
    reader::{Extent, Origin},
    scan::{Scan, scan},
};
use crate::{
    cluster::Error,
    consumers::{Referrer, Search},
    index::Scope,
    judge::{
        Depth, Link, Needs, Reference, Snapshot, Unseen, Why,
        stores::{CLUSTER_STORES, EXTERNAL_SECRETS, STORES, Stores},
    },
    object::Resource,
};

/// The ExternalSecrets of one scope, and the stores that they can use.
#[derive(Default)]
pub struct StoreReads {
    requests: Vec<(Reference, Value)>,
    stores: Stores,
    /// Why there may be more, which may read any Secret.
    pub unseen: Vec<Unseen>,
}

impl StoreReads {
    /// The ExternalSecrets that read, or may read, a wanted Secret.
    pub(super) fn referrers(self, search: &Search) -> Scan<Referrer> {
        let referrer = |(request, body): &(Reference, Value)| {
            let pointers = self.stores.pointers(request, body);
            let uses = Vec::from_iter(pointers.iter().flat_map(|pointer| search.wanted.uses_by(pointer)));
            (!uses.is_empty()).then(|| Referrer::without_controller(request.clone(), uses))
        };
        Scan { kept: self.requests.iter().filter_map(referrer).collect(), unseen: self.unseen }
    }
}

impl Inventory {
    pub async fn store_reads(&self, scope: Scope) -> Result<StoreReads, Error> {
        let mut reads = StoreReads::default();
        let of_stores = [(STORES, scope.list()), (CLUSTER_STORES, Scope::All)];
        reads.requests = self.bodies_of(EXTERNAL_SECRETS, scope, &mut reads.unseen).await?;
        if reads.requests.is_empty() {
            return Ok(reads);
        }
        for (resource, scope) in of_stores {
            let mut unseen = Vec::new();
            let stores = self.bodies_of(resource, scope, &mut unseen).await?;
            reads.stores.bodies.extend(stores.into_iter().map(|(store, body)| (store.address(), body)));
            reads.stores.unseen.extend(unseen.pop().map(|unseen| (resource, unseen)));
        }
        if let Origin::Cluster(server) = self.origin() {
            reads.stores.server = Some(server.into());
        }
        let lacking = reads.requests.iter().flat_map(|(request, body)| reads.stores.unseen_by(request, body));
        for gap in lacking {
            reads.unseen.extend((!reads.unseen.contains(&gap)).then_some(gap));
        }
        Ok(reads)
    }

    /// Few dumps hold these kinds, and one that lacks them is not asked for them.
    async fn bodies_of(
        &self,
        resource: &str,
        scope: Scope,
        unseen: &mut Vec<Unseen>,
    ) -> Result<Vec<(Reference, Value)>, Error> {
        let Some(kind) = self.snapshot.catalog.get(resource) else {
            unseen.extend(self.hidden_kind(&Resource::from(resource)));
            return Ok(Vec::new());
        };
        let its_kind = kind.clone();
        let keep = move |object, mut body: Value| {
            body["metadata"].take();
            Some((Reference::to(&its_kind, &object), body))
        };
        let found = scan(self.reader(), (kind, [scope].into(), Extent::Whole), keep).await?;
        unseen.extend(found.unseen.into_iter().filter(|it| !matches!(it, Unseen::Objects(_, Why::NotInDump))));
        Ok(found.kept)
    }

    /// For those ExternalSecrets that are wanted.
    pub async fn store_links(
        &mut self,
        reads: &StoreReads,
        depth: Depth,
        is_wanted: impl Fn(&Reference) -> bool,
    ) -> Result<Vec<Link>, Error> {
        let links = |snapshot: &Snapshot, needs: &mut Needs| {
            let wanted = reads.requests.iter().filter(|(request, _)| is_wanted(request));
            wanted.flat_map(|(request, body)| reads.stores.links(snapshot, request, body, depth, needs)).collect()
        };
        self.ask(links).await
    }
}
