//! What a reader has of one cluster, at one moment.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::{Authorship, Cause, Needs, Unseen, Why, bodies::Bodies, operators::Statement, verdict::Verdict};
use crate::{
    decision::{
        World,
        view::{Detail, Gap, Read, Stored, View},
    },
    index::Scope,
    object::{Address, Catalog, Kind, Object},
    policy::{Policy, profile::custom_resource::CustomResource},
    record::{Opened, Subject},
};

pub struct Snapshot {
    pub catalog: Catalog,
    pub world: World,
    /// Profiles by which to recognise a copy where no policy speaks of its copier.
    pub known_copiers: Vec<Policy>,
    pub bodies: Bodies,
    /// One for each custom resource in the index, of the same moment.
    pub statements: BTreeMap<Address, Statement>,
    /// When the reading began.
    pub now: Timestamp,
    /// The address by which we reach the cluster.
    pub server: Option<String>,
    /// The reads that were tried in vain.
    pub unread: BTreeMap<Read, Why>,
}

impl Snapshot {
    pub fn new(catalog: Catalog, world: World, server: Option<String>, now: Timestamp) -> Self {
        let known_copiers = crate::policy::known_copiers(&catalog);
        Self {
            catalog,
            world,
            known_copiers,
            bodies: Bodies::default(),
            statements: BTreeMap::new(),
            now,
            server,
            unread: BTreeMap::new(),
        }
    }

    /// The policies, and then the built-in profiles.
    pub fn profiles(&self) -> impl Iterator<Item = &Policy> + Clone {
        self.world.policies.iter().chain(&self.known_copiers)
    }

    /// The kinds of custom resource that profiles describe, each with the first that does.
    pub fn described_kinds(&self) -> BTreeMap<&str, (&Policy, &CustomResource)> {
        let mut kinds = BTreeMap::new();
        for (policy, described) in self.descriptions() {
            kinds.entry(described.resource.as_str()).or_insert((policy, described));
        }
        kinds
    }

    pub fn description_of(&self, resource: &str) -> Option<&CustomResource> {
        self.descriptions().map(|(_, described)| described).find(|described| described.resource == resource)
    }

    fn descriptions(&self) -> impl Iterator<Item = (&Policy, &CustomResource)> {
        let valid = self.profiles().filter(|policy| policy.problems.is_empty());
        valid.flat_map(|policy| policy.profile.custom_resources.iter().map(move |described| (policy, described)))
    }

    /// The kinds that copies can have.
    pub fn copy_kinds(&self) -> Vec<&Kind> {
        let resources: BTreeSet<_> = self.profiles().flat_map(Policy::marked_resources).collect();
        resources.into_iter().filter_map(|resource| self.catalog.get(resource)).collect()
    }

    pub fn has_policy_for(&self, resource: &str) -> bool {
        self.world.policies.iter().flat_map(Policy::marked_resources).any(|marked| marked == resource)
    }

    pub fn has_observers(&self) -> bool {
        self.world.policies.iter().any(|policy| policy.observe)
    }

    pub fn get(&self, address: &Address) -> Option<Stored<'_>> {
        self.world.index.get(address).map(|(kind, object)| Stored { kind, object })
    }

    pub fn authorship(&self, address: &Address) -> Option<&Authorship> {
        self.bodies.authorships.get(address)?.as_ref()
    }

    /// Whether it has a record that may be good, although it does not open here.
    pub fn is_sealed(&self, address: &Address) -> bool {
        self.record_of(address).is_unreadable_with(&self.world.keys)
    }

    pub fn record_of(&self, address: &Address) -> Opened {
        let open = |(kind, object): (&Kind, Object)| self.world.keys.open(Subject { kind, object: &object });
        self.world.index.peek(address).map_or(Opened::Absent, open)
    }

    /// It notes what it is asked.
    pub fn view(&self) -> View<'_> {
        View::new(&self.world.index, Detail::Explained)
    }

    /// The namespaced objects that have been read, in one namespace or with "" in all. In order.
    pub fn addresses_in(&self, wanted: &str) -> Vec<Address> {
        let mut addresses = Vec::new();
        for table in self.world.index.tables().filter(|table| table.kind.namespaced) {
            for (namespace, name) in table.places().filter(|(namespace, _)| wanted.is_empty() || *namespace == wanted) {
                let resource = table.kind.resource.clone();
                addresses.push(Address { resource, namespace: namespace.into(), name: name.into() });
            }
        }
        addresses
    }

    /// The controllers above an object, nearest first.
    pub fn controllers_of(&self, address: &Address, needs: &mut Needs) -> Vec<Address> {
        let Some((_, object)) = self.world.index.peek(address) else { return Vec::new() };
        let view = self.view();
        let controllers = view.ancestors(&object, Object::parent).map(|owner| owner.address()).collect();
        needs.reads.extend(view.take_reads());
        controllers
    }

    pub fn covers(&self, Read { resource, scope }: &Read) -> bool {
        self.world.index.table(resource).is_some_and(|table| table.coverage.includes(scope))
    }

    /// What is left of the needs without what has been read, or tried.
    pub fn lacks(&self, mut needs: Needs) -> Needs {
        needs.reads.retain(|read| !self.covers(read) && !self.unread.contains_key(read));
        needs.contents.retain(|address| !self.bodies.contents.contains_key(address));
        needs.authorships.retain(|address| !self.bodies.authorships.contains_key(address));
        needs
    }

    /// `None` if all of it is known, or it was never asked for.
    pub fn unseen(&self, read: &Read) -> Option<Unseen> {
        let table = self.world.index.table(&read.resource);
        let failure_of = |scope| self.unread.get(&Read { resource: read.resource.clone(), scope });
        let why = match self.covers(read) {
            true if table?.knows(&read.scope) => return None,
            true => &Why::Undecodable,
            false => [read.scope.clone(), read.scope.list(), Scope::All].into_iter().find_map(failure_of)?,
        };
        Some(Unseen::Objects(read.clone(), why.clone()))
    }

    /// Where the verdict says that something was not read, it then also says why.
    pub fn explain_gaps(&self, verdict: &mut Verdict, cluster: &smol_str::SmolStr) {
        verdict.restate_causes(|cause| match cause {
            Cause::Gap(Gap::Unread(read)) => Some(Cause::Unseen(self.unseen(read)?.in_cluster(cluster).into())),
            _ => None,
        });
    }
}
