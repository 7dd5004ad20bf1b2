//! Puts each synced object of one workspace beside its copy.

use std::{collections::BTreeMap, sync::Arc};

use smol_str::SmolStr;

use super::service::Published;
use crate::{
    decision::view::Read,
    index::Scope,
    inventory::{Inventory, Kcp},
    judge::{
        Cause, Reference, SyncFault, Unseen, Why,
        synced::{End, Pair, Sighting},
    },
    object::{Kind, resource_name},
    syncagent::{SOURCE_NAME, SOURCE_NAMESPACE, Side, Tag, WORKSPACE_PATH},
};

pub struct Pairing<'a> {
    pub published: &'a Published,
    /// The ids under which the service cluster and the workspace are kept.
    pub service: &'a SmolStr,
    pub cluster: &'a SmolStr,
    pub workspace: &'a SmolStr,
    pub kcp: Option<&'a Kcp>,
}

impl Pairing<'_> {
    fn copies(&self) -> &[Arc<Sighting>] {
        self.published.copies.get(self.workspace).map_or(&[], Vec::as_slice)
    }

    /// The copies were read first, so one whose source is not found has outlived it.
    pub async fn pairs(&self, there: &Inventory, unseen: &mut Vec<Unseen>) -> anyhow::Result<Vec<Pair>> {
        let publication = &self.published.publication;
        let Some(kind) = publication.kind_in(Side::Kcp, &there.snapshot.catalog) else {
            let (group, kind) = publication.group_and_kind(Side::Kcp);
            let read = Read { resource: resource_name(kind, group), scope: Scope::All };
            return Ok(self.without_sources(&Cause::Unseen(
                Unseen::Objects(read, Why::NotServed).in_cluster(self.cluster).into(),
            )));
        };
        let path = self.copies().iter().find_map(|copy| copy.object.annotations.get(WORKSPACE_PATH)).cloned();
        let mut sources = there.read_sources(self.cluster, (kind, publication), (self.workspace.clone(), path)).await?;
        let gap = sources.unseen.pop().map(|gap| gap.in_cluster(self.cluster));
        let filter = &publication.namespace_filter;
        let namespaces = if filter.is_empty() { BTreeMap::new() } else { there.labels_of_namespaces().await? };

        let mut copies = BTreeMap::<_, Vec<_>>::new();
        self.copies().iter().for_each(|copy| copies.entry(self.tag_of(copy)).or_default().push(copy.clone()));
        let mut pairs = Vec::new();
        for source in sources.kept.into_iter().map(Arc::new) {
            let found = copies
                .remove(&Tag::of_source(self.workspace, &source.object.namespace, &source.object.name))
                .unwrap_or_default();
            let is_selected = publication.selects(&source.object.labels)
                && namespaces.get(&source.object.namespace).is_none_or(|labels| filter.matches(labels));
            let lacking = found.is_empty().then(|| self.no_copy(&source, is_selected));
            let ends = found.into_iter().map(End::Found).chain(lacking);
            pairs.extend(ends.map(|copy| self.pair(End::Found(source.clone()), copy)));
        }
        for copy in copies.into_values().flatten() {
            let source = self.stated_source(&copy, kind);
            let cause = gap
                .clone()
                .map_or_else(|| Cause::SourceGone(Some(source.clone().into())), |it| Cause::Unseen(it.into()));
            pairs.push(self.pair(End::Lacking(source.into(), cause), End::Found(copy)));
        }
        unseen.extend(gap);
        Ok(pairs)
    }

    /// For a workspace that cannot be read, or lacks the kind.
    pub fn without_sources(&self, cause: &Cause) -> Vec<Pair> {
        let Published { publication, local, .. } = self.published;
        let (group, kind) = publication.group_and_kind(Side::Kcp);
        let api_version =
            if group.is_empty() { local.version().into() } else { format!("{group}/{}", local.version()) };
        let kind = Kind { resource: publication.resource_in_kcp(local), ..Kind::guessed(&api_version, kind, true) };
        let pair = |copy: &Arc<Sighting>| {
            let is_unbound =
                self.kcp.is_some_and(|kcp| kcp.is_surely_unbound(self.workspace, (publication, local), &copy.object));
            let cause = if is_unbound { SyncFault::Unbound(self.workspace.clone()).into() } else { cause.clone() };
            self.pair(End::Lacking(self.stated_source(copy, &kind).into(), cause), End::Found(copy.clone()))
        };
        self.copies().iter().map(pair).collect()
    }

    fn no_copy(&self, source: &Sighting, is_selected: bool) -> End {
        let Published { publication, local, unseen, .. } = self.published;
        let [namespace, name] = &source.place_of_copy;
        let namespace = if local.namespaced { namespace.as_str() } else { "" };
        let place = Reference {
            cluster: self.service.clone(),
            ..Reference::new(local, &namespace.into(), &name.into(), &SmolStr::default())
        };
        match unseen {
            Some(unseen) => End::Lacking(place.into(), Cause::Unseen(unseen.clone().into())),
            None => End::no_copy(source, place, is_selected, publication),
        }
    }

    /// A copy that has lost its labels still says what it was made from.
    fn tag_of(&self, copy: &Sighting) -> Tag {
        let by_annotations = || {
            let Reference { namespace, name, .. } = self.stated_source(copy, &Kind::default());
            Tag::of_source(self.workspace, &namespace, &name)
        };
        Tag::on(&copy.object).unwrap_or_else(by_annotations)
    }

    fn stated_source(&self, copy: &Sighting, kind: &Kind) -> Reference {
        let [namespace, name] =
            [SOURCE_NAMESPACE, SOURCE_NAME].map(|key| copy.object.annotations.get(key).cloned().unwrap_or_default());
        Reference { cluster: self.cluster.clone(), ..Reference::new(kind, &namespace, &name, &SmolStr::default()) }
    }

    fn pair(&self, source: End, copy: End) -> Pair {
        let Published { publication, local, .. } = self.published;
        Pair { publication: publication.clone(), local: local.clone(), workspace: self.workspace.clone(), source, copy }
    }
}
