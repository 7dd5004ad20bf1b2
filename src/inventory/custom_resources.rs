//! Reading the custom resources that `judge::operators` goes by.

use std::collections::BTreeSet;

use super::{Inventory, scan::Scan};
use crate::{
    cluster::Error,
    consumers::{Referrer, Search},
    decision::view::Read,
    index::Scope,
    judge::{
        Depth, Link, Needs, Snapshot, Unseen,
        operators::{Operators, STORE_KINDS},
    },
    object::{Address, Kind},
    policy::profile::custom_resource::CustomResource,
};

/// The kinds that profiles describe, and the stores that those refer to, as far as the cluster has them.
pub(super) fn kinds(snapshot: &Snapshot) -> Vec<&Kind> {
    let described = snapshot.described_kinds();
    let served = |resource: &str| snapshot.catalog.get(resource);
    let uses_stores = described.iter().any(|(resource, (_, it))| it.uses_store_refs() && served(resource).is_some());
    described.into_keys().chain(STORE_KINDS.into_iter().filter(|_| uses_stores)).filter_map(served).collect()
}

/// Where an object of this kind must be to name one in that namespace, or with "" in any.
fn scope_of(snapshot: &Snapshot, kind: &Kind, namespace: &str) -> Scope {
    let reaches_out = snapshot.description_of(&kind.resource).is_some_and(CustomResource::reaches_other_namespaces);
    if kind.namespaced && !reaches_out { Scope::within(namespace) } else { Scope::All }
}

impl Inventory {
    /// Those that can name an object in these namespaces. For a command that has not listed them all.
    pub(super) async fn read_custom_resources(&mut self, namespaces: &BTreeSet<&str>) -> Result<(), Error> {
        let need_kinds = |snapshot: &Snapshot, needs: &mut Needs| {
            for (kind, namespace) in
                kinds(snapshot).into_iter().flat_map(|kind| namespaces.iter().map(move |it| (kind, it)))
            {
                let own = kind.namespaced.then(|| Scope::within(namespace));
                let scopes = own.into_iter().chain([scope_of(snapshot, kind, namespace)]);
                needs.reads.extend(scopes.map(|scope| Read { resource: kind.resource.clone(), scope }));
            }
            // A push from any namespace goes through a store there.
            let stores_of_pushers = snapshot.statements.iter().filter(|(_, statement)| !statement.pushes.is_empty());
            for (pusher, _) in stores_of_pushers {
                let kinds = STORE_KINDS.into_iter().filter_map(|it| snapshot.catalog.get(it));
                let scope = || Scope::within(&pusher.namespace);
                needs.reads.extend(
                    kinds.filter(|it| it.namespaced).map(|it| Read { resource: it.resource.clone(), scope: scope() }),
                );
            }
        };
        self.ask(need_kinds).await
    }

    /// The described kinds that a cluster would not list, as far as they bear on one namespace or with "" on any.
    /// Few dumps hold these kinds, and one that lacks them is not asked for them.
    pub(super) fn unread_custom_resources(&self, namespace: &str) -> Vec<(&CustomResource, Unseen)> {
        let snapshot = &self.snapshot;
        let unread = |kind: &Kind| {
            let read = Read { resource: kind.resource.clone(), scope: scope_of(snapshot, kind, namespace) };
            snapshot.description_of(&kind.resource).zip(snapshot.unseen(&read))
        };
        kinds(snapshot).into_iter().filter(|_| !self.is_dump()).filter_map(unread).collect()
    }

    /// From each of these that is a reader, to what it reads. They must have been judged before.
    pub(super) async fn links_upstream(&mut self, addresses: &[Address]) -> Result<Vec<Link>, Error> {
        let links = |snapshot: &Snapshot, needs: &mut Needs| {
            let operators = Operators::of(snapshot);
            addresses.iter().flat_map(|reader| operators.links_upstream(reader, Depth::Copy, needs)).collect()
        };
        self.ask(links).await
    }

    /// The resources that read, or may read, a wanted Secret through a store.
    pub(super) fn referrers_through_stores(&self, search: &Search, ignored: &[String]) -> Scan<Referrer> {
        let operators = Operators::of(&self.snapshot);
        let mut found = Scan { kept: Vec::new(), unseen: operators.unknown_inputs() };
        let is_read = |resource: &str| self.reach_of(resource, ignored).is_some();
        found.unseen.retain(|gap| gap.resource().is_none_or(is_read));
        for (reader, pointers) in operators.pointers().filter(|(reader, _)| is_read(&reader.resource)) {
            let uses = Vec::from_iter(pointers.iter().flat_map(|pointer| search.wanted.uses_by(pointer)));
            found.kept.extend((!uses.is_empty()).then(|| Referrer::without_controller(reader.clone(), uses)));
        }
        found
    }
}
