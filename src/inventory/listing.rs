//! Listing every kind that the profiles read, for a command that must find all copies, and saying where that
//! list falls short.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use smol_str::SmolStr;

use super::{
    Inventory, custom_resources,
    fetch::{Fetched, Part},
    reader::{Extent, Origin},
    walk::MOST_LISTS,
};
use crate::{
    cluster::Error,
    decision::view::{Lookup, Read},
    index::{Coverage, NAMESPACES, Scope, Table},
    judge::{Depth, Targets, Unseen, Why, operators::custom_owners},
    object::{Kind, Object, Resource, group_of},
    policy::{Policy, Role},
    progress,
};

/// The kinds of custom resource that own a Secret or a ConfigMap in one namespace, or with "" in any.
struct OwnerKinds<'a> {
    namespace: &'a str,
    /// Each as its API group and its name.
    found: BTreeSet<(SmolStr, SmolStr)>,
}

impl OwnerKinds<'_> {
    fn note(&mut self, kind: &Kind, object: &Object) {
        if self.namespace.is_empty() || object.namespace == self.namespace {
            let owners = custom_owners(&kind.resource, object);
            self.found.extend(owners.map(|owner| (group_of(&owner.api_version).into(), owner.kind.clone())));
        }
    }
}

impl Inventory {
    /// In all namespaces if that is allowed, else in `namespace`. `depth` is how far all copies will be judged.
    pub async fn list_all(&mut self, namespace: &str, depth: Depth) -> Result<(), Error> {
        // Owners are listed after their children, or one created in between would seem to be gone.
        let mut is_read_last = BTreeMap::from([(Resource::from(NAMESPACES), true)]);
        for need in self.snapshot.profiles().flat_map(Policy::needs) {
            *is_read_last.entry(need.resource).or_default() |= need.role == Role::Read;
        }
        is_read_last.extend(custom_resources::kinds(&self.snapshot).into_iter().map(|it| (it.resource.clone(), true)));
        let mut kinds: Vec<_> = is_read_last.keys().filter_map(|it| self.snapshot.catalog.get(it)).cloned().collect();
        kinds.sort_by_key(|kind| is_read_last.get(&kind.resource));

        let bar = progress::bar("Reading", kinds.len());
        let mut owners = OwnerKinds { namespace, found: BTreeSet::new() };
        for kind in bar.wrap_iter(kinds.iter()) {
            bar.set_message(kind.resource.to_string());
            let will_compare_all = depth == Depth::Cluster && namespace.is_empty();
            let gap = self.list_kind(kind, &Scope::All, will_compare_all, &mut owners).await?;
            if gap.is_some() && kind.namespaced && !namespace.is_empty() {
                self.list_kind(kind, &Scope::within(namespace), false, &mut owners).await?;
            }
        }
        let served = owners.found.iter().filter_map(|(group, kind)| self.snapshot.catalog.by_kind(group, kind));
        let unlisted = served.filter(|kind| depth == Depth::Cluster && !is_read_last.contains_key(&kind.resource));
        let reads = unlisted.map(|kind| Read {
            resource: kind.resource.clone(),
            scope: Scope::within(if kind.namespaced { namespace } else { "" }),
        });
        let reads = Vec::from_iter(reads);
        self.ask(|_, needs| needs.reads.extend(reads.iter().cloned())).await?;
        Ok(())
    }

    /// Once it has met so many copies that their content will take a list of all bodies, it reads those along
    /// with the rest, which spares most of that second list.
    async fn list_kind(
        &mut self,
        kind: &Kind,
        scope: &Scope,
        will_compare_all: bool,
        owners: &mut OwnerKinds<'_>,
    ) -> Result<Option<Why>, Error> {
        let least = self.extent_of(kind, None);
        let reads_ahead = will_compare_all && least == Extent::Metadata && !self.is_dump();
        let covering = self.snapshot.profiles().filter(|policy| reads_ahead && policy.covers(&kind.resource));
        let profiles = Vec::from_iter(covering.map(|policy| policy.profile.clone()));
        let mut namespaces_with_copies = BTreeSet::new();
        let extent_after = |page: &[Fetched]| {
            for Fetched { object, .. } in page {
                owners.note(kind, object);
                if namespaces_with_copies.len() <= MOST_LISTS && profiles.iter().any(|it| it.mirrors_content_to(object))
                {
                    namespaces_with_copies.insert(object.namespace.clone());
                }
            }
            if namespaces_with_copies.len() > MOST_LISTS { Extent::Whole } else { least }
        };
        let keep = self.keeper(kind, reads_ahead.then_some(Part::Content), |_| true);
        self.list(kind, scope, &keep, extent_after).await
    }

    /// The kinds of copy that a cluster would not list, in one namespace or with "" in all.
    pub fn refused_copy_kinds(&self, namespace: &str) -> Vec<(Resource, Unseen)> {
        let refusal = |kind: &Kind| {
            let read = Read { resource: kind.resource.clone(), scope: Scope::within(namespace) };
            let unseen =
                self.snapshot.unseen(&read).filter(|it| matches!(it, Unseen::Objects(_, Why::Refused { .. })))?;
            Some((read.resource, unseen))
        };
        self.snapshot.copy_kinds().into_iter().filter_map(refusal).collect()
    }

    /// The other ways in which copies may have gone unrecognised there.
    pub fn blind_spots(&self, namespace: &str) -> Vec<Unseen> {
        let mut spots = self.unknown_profiles();
        for table in self.snapshot.world.index.tables() {
            for (its, name) in table.unreadable().filter(|(its, _)| namespace.is_empty() || its == namespace) {
                let read = Read { resource: table.kind.resource.clone(), scope: Scope::object(its, name) };
                spots.push(Unseen::Objects(read, Why::Undecodable));
            }
        }
        if self.origin() == Origin::Dump {
            spots.extend(self.left_out_of_dump(namespace));
        }
        spots
    }

    /// The kinds of source that may target more than is known. A dump is not asked for those of a copier that no
    /// policy speaks of, nor for a kind of which it has nothing.
    pub fn unseen_sources(&self) -> Vec<Unseen> {
        let snapshot = &self.snapshot;
        let is_begun = |table: &Table| table.len() > 0 || table.coverage != Coverage::default();
        let matters = |resource: &&str| {
            !self.is_dump()
                || (snapshot.has_policy_for(resource) && snapshot.world.index.table(resource).is_some_and(is_begun))
        };
        let resources = Targets::source_resources(snapshot).into_iter().filter(matters);
        resources
            .filter_map(|resource| snapshot.unseen(&Read { resource: resource.into(), scope: Scope::All }))
            .collect()
    }

    fn left_out_of_dump(&self, namespace: &str) -> Vec<Unseen> {
        let snapshot = &self.snapshot;
        let is_in_dump = |resource: &Resource| {
            snapshot.world.index.table(resource).is_some_and(|table| match namespace {
                "" => table.len() > 0,
                _ => {
                    table.coverage.includes(&Scope::within(namespace))
                        || table.starting_with(namespace, "").next().is_some()
                }
            })
        };
        let page = snapshot.unread.iter().find(|(_, why)| **why == Why::OnePage);
        let mut gaps = Vec::from_iter(page.map(|(read, why)| Unseen::Objects(read.clone(), why.clone())));
        if !snapshot.copy_kinds().iter().any(|kind| is_in_dump(&kind.resource)) {
            gaps.push(Unseen::NothingCopied(namespace.into()));
            return gaps;
        }
        for policy in &snapshot.world.policies {
            let resources: Vec<_> = policy.resources.iter().filter(|it| !is_in_dump(it)).cloned().collect();
            if !resources.is_empty() {
                gaps.push(Unseen::KindsOfPolicy {
                    policy: policy.name.clone(),
                    resources,
                    namespace: namespace.into(),
                });
            }
        }
        gaps
    }

    /// A list in a namespace that does not exist is empty, which would pass for a clean result.
    pub async fn check_namespace(&mut self, namespace: &str) -> anyhow::Result<Option<Unseen>> {
        if namespace.is_empty()
            || self.origin() == Origin::EmptyDump
            || !self.snapshot.addresses_in(namespace).is_empty()
        {
            return Ok(None);
        }
        self.ask(|_, needs| {
            needs.reads.insert(Read { resource: NAMESPACES.into(), scope: Scope::object("", namespace) })
        })
        .await?;
        match self.snapshot.view().namespace(namespace) {
            Lookup::Found(_) => Ok(None),
            _ if self.is_dump() => bail!("the dump holds nothing of namespace {namespace:?}"),
            Lookup::Absent => bail!("namespace {namespace:?} not found"),
            Lookup::Unknown(_) => Ok(Some(Unseen::Namespace(namespace.into()))),
        }
    }
}
