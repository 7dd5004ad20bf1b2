//! api-syncagent's markers give no kind, and the agent may publish a kind under another name. Its
//! PublishedResources, in the copy's cluster, say which.

use std::fmt;

use super::comparison::Mirroring;
use crate::{
    object::{Catalog, Kind, Resource, resource_name},
    syncagent::{Mutations, Publication, Side},
};

/// A kind that a copy's source may have.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceKind {
    name: KindName,
    pub mirroring: Mirroring,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum KindName {
    Kind { group: String, kind: String },
    Resource(Resource),
}

impl SourceKind {
    pub fn same_as(copy: &Kind) -> Self {
        Self { name: KindName::Resource(copy.resource.clone()), mirroring: Mirroring::Exact }
    }

    /// What each PublishedResource that syncs this kind from kcp calls it there.
    pub fn published(copy: &Kind, publications: &[Publication]) -> Vec<Self> {
        let mut kinds = Vec::new();
        for publication in publications {
            if publication.is_of(Side::Service, copy) {
                let (group, kind) = publication.group_and_kind(Side::Kcp);
                kinds
                    .push(Self::new(KindName::Kind { group: group.into(), kind: kind.into() }, &publication.mutations));
            }
            let related = publication.related_from_kcp(&copy.resource);
            kinds
                .extend(related.map(|it| Self::new(KindName::Resource(it.resource(Side::Kcp).clone()), &it.mutations)));
        }
        // Of two that differ only in their mirroring, the one that compares less stays.
        kinds.sort();
        kinds.dedup_by(|a, b| a.name == b.name);
        kinds
    }

    fn new(name: KindName, mutations: &Mutations) -> Self {
        Self { name, mirroring: if mutations.may_change_content() { Mirroring::Rewritten } else { Mirroring::Exact } }
    }

    pub fn find_in<'a>(&self, catalog: &'a Catalog) -> Option<&'a Kind> {
        match &self.name {
            KindName::Kind { group, kind } => catalog.by_kind(group, kind),
            KindName::Resource(resource) => catalog.get(resource),
        }
    }
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            KindName::Kind { group, kind } => resource_name(kind, group).fmt(f),
            KindName::Resource(resource) => resource.fmt(f),
        }
    }
}
