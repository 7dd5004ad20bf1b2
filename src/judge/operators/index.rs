//! The statements of one cluster, joined: with the stores that they refer to, and by the objects that they name.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use smol_str::SmolStr;

use super::{
    keys::{Cover, Direction, StoreKey},
    statement::{Entry, Place, Statement, Target, Terms},
    stores::{self, Store, StoreRef},
};
use crate::{
    consumers::{Match, Pick, Pointer, Uptake},
    decision::view::{Gap, Lookup, Read},
    index::{NAMESPACES, Scope},
    judge::{Snapshot, Unseen, Why},
    object::{Address, Resource},
    policy::Policy,
    record::{Digest, Source},
};

pub struct Operators<'a> {
    pub snapshot: &'a Snapshot,
    /// Those of the kinds that profiles describe.
    pub(super) resources: BTreeMap<&'a Address, Described<'a>>,
    /// In order of resource.
    by_target: HashMap<Address, Vec<(&'a Address, Terms)>>,
    pub(super) by_input: BTreeMap<Input, BTreeSet<&'a Address>>,
    /// The readers of stores, by the last segment of each key. Those of several keys are under `None`.
    by_key: OnceCell<HashMap<Option<&'a str>, Vec<&'a Address>>>,
    /// By namespace, and the name under which their operator writes for them.
    pub(super) by_field_manager: BTreeMap<&'a str, BTreeMap<&'a str, &'a Source>>,
    /// The kind of each resource that makes a demand, with the namespace and name of the one that it is made of.
    demands: BTreeSet<(&'a str, &'a str, &'a str)>,
}

/// The objects that a resource may read.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Input {
    pub resource: Resource,
    /// `None` for any.
    pub namespace: Option<SmolStr>,
    /// `None` for a search.
    pub name: Option<SmolStr>,
}

pub(super) struct Described<'a> {
    pub statement: &'a Statement,
    pub policy: &'a Policy,
    pub targets: Vec<Address>,
    pub reads: Vec<Access<'a>>,
    pub pushes: Vec<Access<'a>>,
    /// Why it may have more targets.
    pub doubt: Option<Unseen>,
}

/// An entry, with the place that its store stands for.
#[derive(Clone)]
pub(super) struct Access<'a> {
    pub entry: &'a Entry,
    pub at: At,
}

#[derive(Clone, Debug)]
pub(super) enum At {
    /// The cluster is empty for this one, and the namespace `None` if it may be any.
    Objects { resource: Resource, namespace: Option<SmolStr>, cluster: SmolStr },
    /// The provider is `None` unless the store is an object that we have read, and the mount if it is one that we
    /// have not.
    Store { name: SmolStr, mount: Option<SmolStr>, provider: Option<Digest> },
    /// The store does not exist, and may have stood for either.
    Gone { name: SmolStr },
    /// The store could not be read, and may stand for either.
    Unknown { name: SmolStr, why: Unseen },
}

impl<'a> Operators<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut operators = Self {
            snapshot,
            resources: BTreeMap::new(),
            by_target: HashMap::new(),
            by_input: BTreeMap::new(),
            by_key: OnceCell::new(),
            by_field_manager: BTreeMap::new(),
            demands: BTreeSet::new(),
        };
        for (resource, (policy, _)) in snapshot.described_kinds() {
            for (address, statement) in statements_in(snapshot, resource, "") {
                operators.add(address, statement, policy);
            }
        }
        operators
    }

    fn add(&mut self, address: &'a Address, statement: &'a Statement, policy: &'a Policy) {
        let snapshot = self.snapshot;
        let resolve = |entries: &'a [Entry]| Vec::from_iter(entries.iter().flat_map(|it| Access::all(snapshot, it)));
        let mut described = Described {
            statement,
            policy,
            targets: Vec::new(),
            reads: resolve(&statement.reads),
            pushes: resolve(&statement.pushes),
            doubt: None,
        };
        let mut named = Vec::from_iter(described.pushes.iter().filter_map(Access::as_target));
        let written = statement.targets.iter().filter(|target| !target.terms.is_idle);
        named.extend(written.flat_map(|target| addresses_of(snapshot, policy, target)));
        // Its operator is taking back what it wrote, and makes nothing more.
        for (target, terms) in named.into_iter().filter(|_| !statement.is_deleting) {
            let namings = self.by_target.entry(target.clone()).or_default();
            if namings.last().is_none_or(|(last, _)| *last != address) {
                namings.push((address, terms));
                described.targets.push(target);
            }
        }
        for Access { entry, at } in &described.reads {
            let name = if let Pick::Name(name) = entry.pick() { Some(name) } else { None };
            let input = match at {
                At::Objects { resource, namespace, .. } => {
                    Input { resource: resource.clone(), namespace: namespace.clone(), name }
                }
                At::Gone { .. } if name.is_some() => Input { resource: "secrets".into(), namespace: None, name },
                At::Gone { .. } | At::Store { .. } | At::Unknown { .. } => continue,
            };
            self.by_input.entry(input).or_default().insert(address);
        }
        if let Some(manager) = &statement.field_manager {
            self.by_field_manager.entry(&address.namespace).or_default().insert(manager, &statement.object);
        }
        let demand = |name: &'a SmolStr| (address.resource.as_str(), address.namespace.as_str(), name.as_str());
        self.demands.extend(statement.demands.as_ref().map(demand));
        described.doubt = described.doubt_about_targets(snapshot);
        self.resources.insert(address, described);
    }

    pub(super) fn resources_that_name(&self, target: &Address) -> impl Iterator<Item = (&Described<'a>, &Terms)> {
        let namings = self.by_target.get(target).into_iter().flatten();
        namings.filter_map(|(by, terms)| Some((self.resources.get(by)?, terms)))
    }

    /// All that read a key with this last segment, and more.
    pub(super) fn readers_by_key(&self, last_segment: &str) -> BTreeSet<&'a Address> {
        let by_key = self.by_key.get_or_init(|| {
            let mut by_key = HashMap::<_, Vec<_>>::new();
            for (address, described) in &self.resources {
                for entry in &described.statement.reads {
                    by_key.entry(entry.keys.last_segment()).or_default().push(*address);
                }
            }
            by_key
        });
        [Some(last_segment), None].iter().filter_map(|key| by_key.get(key)).flatten().copied().collect()
    }

    /// Whether an object that the resource names on these terms should exist now.
    pub(super) fn is_due(&self, by: &Described<'_>, terms: &Terms) -> bool {
        let Source { namespace, name, .. } = &by.statement.object;
        terms.on_demand_of.as_ref().is_none_or(|kind| self.demands.contains(&(kind, namespace, name)))
    }

    /// What any resource names in one namespace, or with "" in all.
    pub fn targets_in(&self, namespace: &str) -> impl Iterator<Item = Address> {
        self.by_target.keys().filter(move |target| namespace.is_empty() || target.namespace == namespace).cloned()
    }

    pub fn targets_of(&self, resource: &Address) -> &[Address] {
        self.resources.get(resource).map_or(&[], |described| &described.targets)
    }

    /// Why this resource may have more targets.
    pub fn doubt_about(&self, resource: &Address) -> Option<&Unseen> {
        self.resources.get(resource)?.doubt.as_ref()
    }

    /// The same for all that can have targets in one namespace, or with "" in any.
    pub fn doubts_in(&self, namespace: &str) -> Vec<Unseen> {
        let may_reach = |described: &&Described<'_>| {
            let its = &described.statement.object.namespace;
            namespace.is_empty() || its.is_empty() || its == namespace || !described.pushes.is_empty()
        };
        distinct(self.resources.values().filter(may_reach).filter_map(|described| described.doubt.as_ref()))
    }

    /// Why some resource may read more objects of this cluster than we know.
    pub fn unknown_inputs(&self) -> Vec<Unseen> {
        distinct(self.resources.values().filter_map(|described| unread_store(&described.reads)))
    }

    /// Where the values of this resource lie outside the cluster.
    pub fn external(&self, resource: &Address) -> Vec<StoreKey> {
        let Some(Described { reads, pushes, .. }) = self.resources.get(resource) else { return Vec::new() };
        let reads = reads.iter().filter_map(|access| access.as_stated(Direction::Read));
        let mut seen = BTreeSet::new();
        let all = reads.chain(pushes.iter().filter_map(|access| access.as_stated(Direction::Pushed)));
        all.filter(|it| seen.insert((it.store.clone(), it.key.clone(), it.is_pushed()))).collect()
    }

    /// What each resource reads in this cluster through a store. Its other references stand in its body, where the
    /// search for consumers finds them. A store with another URL or a kubeconfig of its own may reach this cluster too.
    pub fn pointers(&self) -> impl Iterator<Item = (&'a Source, Vec<Pointer>)> {
        let pointer = |Access { entry, at }: &Access<'_>| {
            let (Place::Referred(_), At::Objects { resource, namespace, cluster }) = (&entry.place, at) else {
                return None;
            };
            let pick = entry.pick();
            let found = match pick.by_known_field() {
                Match::Field if !cluster.is_empty() => Match::LikelyName,
                found => found,
            };
            let via = entry.via.clone();
            Some(Pointer {
                resource: resource.clone(),
                namespace: namespace.clone(),
                pick,
                via,
                found,
                uptake: Uptake::Later,
            })
        };
        self.resources.values().map(move |it| (&it.statement.object, it.reads.iter().filter_map(pointer).collect()))
    }
}

fn distinct<'u>(all: impl Iterator<Item = &'u Unseen>) -> Vec<Unseen> {
    let mut seen = BTreeSet::new();
    all.filter(|unseen| seen.insert(unseen.to_string())).cloned().collect()
}

/// Those of one kind, in one namespace or with "" in all.
fn statements_in<'a>(
    snapshot: &'a Snapshot,
    resource: &str,
    namespace: &str,
) -> impl Iterator<Item = (&'a Address, &'a Statement)> {
    let start = Address { resource: resource.into(), namespace: namespace.into(), name: SmolStr::default() };
    let is_within = move |it: &Address| it.resource == resource && (namespace.is_empty() || it.namespace == namespace);
    snapshot.statements.range(start..).take_while(move |(address, _)| is_within(address))
}

fn addresses_of(snapshot: &Snapshot, policy: &Policy, target: &Target) -> Vec<(Address, Terms)> {
    // Nothing can be created in a namespace that is being deleted.
    let may_be_open = |name: &&SmolStr| match snapshot.view().get(NAMESPACES, "", name) {
        Lookup::Found(namespace) => !namespace.object.is_deleting(),
        Lookup::Absent => false,
        Lookup::Unknown(_) => true,
    };
    let mut namespaces = BTreeSet::from_iter(target.listed_namespaces.iter().filter(may_be_open));
    namespaces.extend(&target.namespace);
    if let Some(table) = snapshot.world.index.table(NAMESPACES).filter(|_| !target.namespace_selectors.is_empty()) {
        let selected = table.objects().filter(|it| target.namespace_selectors.iter().any(|s| s.matches(&it.labels)));
        namespaces.extend(selected.filter(|namespace| !namespace.is_deleting()).map(|namespace| &namespace.name));
    }
    let at = |namespace: &SmolStr| Address {
        resource: target.resource.clone(),
        namespace: namespace.clone(),
        name: target.name.clone(),
    };
    let reached = namespaces.into_iter().filter(|namespace| policy.copies_to(namespace, &snapshot.world.policies));
    reached.map(|namespace| (at(namespace), target.terms.clone())).collect()
}

fn unread_store<'e>(accesses: &'e [Access<'_>]) -> Option<&'e Unseen> {
    accesses.iter().find_map(|access| if let At::Unknown { why, .. } = &access.at { Some(why) } else { None })
}

impl Described<'_> {
    fn doubt_about_targets(&self, snapshot: &Snapshot) -> Option<Unseen> {
        let Statement { object, unread_field, targets, .. } = self.statement;
        let selects_namespaces = targets.iter().any(|target| !target.namespace_selectors.is_empty());
        let gap = match unread_field {
            Some(field) => Some(Gap::MissingField { object: object.address(), field: field.clone() }),
            None => selects_namespaces.then(|| snapshot.view().gap(NAMESPACES, Scope::All)).flatten(),
        };
        gap.map(|gap| Unseen::TargetsOf(object.clone().into(), gap)).or_else(|| unread_store(&self.pushes).cloned())
    }
}

impl<'a> Access<'a> {
    fn all(snapshot: &Snapshot, entry: &'a Entry) -> Vec<Self> {
        let places = match &entry.place {
            Place::Cluster(resource) => vec![At::Objects {
                resource: resource.clone(),
                namespace: entry.namespace.clone(),
                cluster: SmolStr::default(),
            }],
            Place::Named { store, mount } => {
                vec![At::Store { name: store.clone(), mount: Some(mount.clone()), provider: None }]
            }
            Place::Referred(reference) => stores_meant(snapshot, reference, entry),
        };
        places.into_iter().map(|at| Self { entry, at }).collect()
    }

    /// For a push. Several can go to one Secret, each with keys of its own.
    pub fn as_target(&self) -> Option<(Address, Terms)> {
        let address = self.object().filter(|_| self.store().is_none())?;
        let terms = Terms {
            is_shared: true,
            is_frozen: self.entry.is_pinned,
            is_markerless: true,
            carries_metadata: true,
            ..Terms::default()
        };
        Some((address, terms))
    }

    /// The store's name. `None` for what lies in this cluster.
    pub fn store(&self) -> Option<SmolStr> {
        match &self.at {
            At::Objects { cluster, .. } => (!cluster.is_empty()).then(|| format!("cluster {cluster}").into()),
            At::Store { name, .. } | At::Gone { name } | At::Unknown { name, .. } => Some(name.clone()),
        }
    }

    /// Whether it means this key of a store.
    pub fn cover(&self, key: &str) -> Option<Cover> {
        let mount = match &self.at {
            At::Objects { cluster, .. } if cluster.is_empty() => return None,
            At::Objects { namespace, .. } => namespace.as_deref(),
            At::Store { mount, .. } => mount.as_deref(),
            At::Gone { .. } | At::Unknown { .. } => None,
        };
        self.entry.keys.cover(mount, key)
    }

    pub fn as_stated(&self, direction: Direction) -> Option<StoreKey> {
        let keys = &self.entry.keys;
        Some(StoreKey { store: self.store()?, key: keys.shown(), cover: keys.as_stated(), direction })
    }
}

/// Few dumps hold the stores, and one that lacks them is not asked for them.
fn stores_meant(snapshot: &Snapshot, StoreRef { address, selector }: &StoreRef, entry: &Entry) -> Vec<At> {
    let is_selected = |(it, _): &(&Address, &Statement)| {
        snapshot.get(it).zip(selector.as_ref()).is_some_and(|(it, selector)| selector.matches(&it.object.labels))
    };
    let found = match selector {
        Some(_) => Vec::from_iter(statements_in(snapshot, &address.resource, &address.namespace).filter(is_selected)),
        None => Vec::from_iter(snapshot.statements.get_key_value(address)),
    };
    let place = |(address, statement): (&Address, &Statement)| match statement.store.clone()? {
        Store::Outside { mount, provider } => {
            Some(At::Store { name: stores::name_of(address), mount: Some(mount), provider: Some(provider) })
        }
        Store::Cluster { namespace, server } => Some(At::Objects {
            resource: "secrets".into(),
            namespace: Some(entry.namespace.clone().unwrap_or(namespace)),
            cluster: stores::cluster_at(server.as_deref(), snapshot.server.as_deref()),
        }),
    };
    let places = Vec::from_iter(found.into_iter().filter_map(place));
    if !places.is_empty() {
        return places;
    }
    let name = stores::name_of(address);
    vec![
        match snapshot.unseen(&Read { resource: address.resource.clone(), scope: Scope::within(&address.namespace) }) {
            None => At::Gone { name },
            Some(Unseen::Objects(_, Why::NotInDump)) => At::Store { name, mount: None, provider: None },
            Some(why) => At::Unknown { name, why },
        },
    ]
}
