//! Which copies can go, and why each of the others stays. It has no I/O: `gather` brings what each guard needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use smol_str::SmolStr;

use super::guards::{self, Objection, Request};
use crate::{
    consumers::Consumer,
    decision::view::Read,
    index::{NAMESPACES, Scope},
    judge::{self, Authorship, Depth, Link, Reference, Snapshot, State, Targets, Unseen},
    object::{Address, Kind},
};

#[derive(Default)]
pub struct Plan {
    pub entries: BTreeMap<Address, Entry>,
    /// What was in the places of the entries' sources.
    pub places: BTreeMap<Read, Place>,
    pub unseen: Vec<Unseen>,
}

pub struct Entry {
    pub link: Link,
    pub kind: Kind,
    /// The one that was judged.
    pub resource_version: SmolStr,
    /// `None` for a copy that can go.
    pub objection: Option<Objection>,
    /// Where its source is, or would be.
    pub source_places: BTreeSet<Read>,
    /// Set once it has passed the guards that need no more than the object.
    pub body: Option<Value>,
}

pub struct Place {
    pub kind: Kind,
    /// The resourceVersion of each object there, by namespace.
    pub versions: BTreeMap<SmolStr, SmolStr>,
}

impl Plan {
    /// Enters the copies that the request concerns, each with the first objection that its metadata gives.
    /// `links` are those of the objects that were asked about, in order.
    pub(super) fn draft(snapshot: &Snapshot, links: &[Link], request: &Request) -> Self {
        let targets = Targets::of(snapshot);
        let mut plan = Self::default();
        let mut unjudged = 0;
        for of_object in links.chunk_by(|a, b| a.object == b.object) {
            let Some(link) = of_object.iter().find(|link| request.concerns(link)) else {
                unjudged += of_object.iter().filter(|link| link.is_unknown()).count();
                continue;
            };
            let Some(copy) = snapshot.get(&link.object.address()) else { continue };
            let is_narrow = |read: &Read| matches!(read.scope, Scope::Object { .. } | Scope::Name(_));
            // A namespace's labels decide only whether a source that exists permits the copy.
            let matters = |read: &Read| read.resource != NAMESPACES || link.is_in_any(&[State::Untargeted]);
            let (_, consulted) = judge::findings(snapshot, copy, Depth::Lineage);
            let entry = Entry {
                link: link.clone(),
                kind: copy.kind.clone(),
                resource_version: copy.object.resource_version.clone(),
                objection: guards::by_metadata(snapshot, &targets, copy, of_object, request),
                source_places: consulted.reads.into_iter().filter(is_narrow).filter(matters).collect(),
                body: None,
            };
            plan.entries.insert(copy.address(), entry);
        }
        plan.unseen.extend((unjudged > 0).then_some(Unseen::States(unjudged)));
        plan.note_places(snapshot);
        plan
    }

    fn note_places(&mut self, snapshot: &Snapshot) {
        let reads: BTreeSet<_> = self.entries.values().flat_map(|entry| &entry.source_places).collect();
        for table in snapshot.world.index.tables() {
            let known = reads.iter().filter(|read| read.resource == table.kind.resource && table.knows(&read.scope));
            let empty = |read: &&Read| ((*read).clone(), Place { kind: table.kind.clone(), versions: BTreeMap::new() });
            self.places.extend(known.filter(|_| !table.kind.kind.is_empty()).map(empty));
            for (namespace, name) in table.places() {
                for scope in [Scope::object(namespace, name), Scope::Name(name.into())] {
                    if let Some(place) = self.places.get_mut(&Read { resource: table.kind.resource.clone(), scope }) {
                        place
                            .versions
                            .extend(table.peek(namespace, name).map(|it| (it.namespace, it.resource_version)));
                    }
                }
            }
        }
    }

    /// The copies against which nothing has been found.
    pub fn deletions(&self) -> impl Iterator<Item = (&Address, &Entry)> {
        self.entries.iter().filter(|(_, entry)| entry.objection.is_none())
    }

    pub(super) fn addresses_to_delete(&self) -> BTreeSet<Address> {
        self.deletions().map(|(address, _)| address.clone()).collect()
    }

    fn spare(&mut self, address: &Address, objection: Objection) {
        if let Some(entry) = self.entries.get_mut(address) {
            entry.objection.get_or_insert(objection);
        }
    }

    /// Spares every copy that the unseen might refer to.
    pub(super) fn allow_for(&mut self, unseen: Vec<Unseen>, is_concerned: impl Fn(&Address) -> bool) {
        let concerned: Vec<_> = self.addresses_to_delete().into_iter().filter(is_concerned).collect();
        let Some(first) = unseen.first().filter(|_| !concerned.is_empty()) else { return };
        concerned.iter().for_each(|address| self.spare(address, Objection::ConsumersUnknown(first.clone())));
        self.unseen.extend(unseen);
    }

    pub(super) fn check_authorship(
        &mut self,
        snapshot: &Snapshot,
        mut bodies: BTreeMap<Address, Value>,
        request: &Request,
    ) {
        for (address, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.objection.is_none()) {
            entry.body = bodies.remove(address);
            entry.objection = match snapshot.get(address).zip(entry.body.as_ref().map(Authorship::of)) {
                Some((_, by)) if by.resource_version != entry.resource_version => Some(Objection::ChangedSincePlan),
                Some((copy, by)) => guards::by_authorship(snapshot, copy, &by, request),
                None => Some(Objection::AuthorshipUnknown),
            };
        }
    }

    /// Deleting the source of another copy would make its copier delete or empty that one.
    pub(super) fn check_descendants(&mut self, all: &[Link]) {
        for link in all {
            // Orphans of one name are each other's namesakes, and say nothing about each other.
            let is_entered = self.entries.contains_key(&link.object.address());
            let possible = link.possible_sources().iter().filter(|_| !is_entered);
            for source in link.source().into_iter().chain(possible).filter(|source| source.cluster.is_empty()) {
                self.spare(&source.address(), Objection::ReferredTo(format!("{}, as its source", link.object)));
            }
        }
    }

    pub(super) fn check_consumers(&mut self, consumers: &BTreeMap<Address, Vec<Consumer>>) {
        for (address, consumer) in consumers.iter().filter_map(|(address, all)| Some((address, all.first()?))) {
            self.spare(address, Objection::ReferredTo(format!("{}, in {}", consumer.object, consumer.via)));
        }
    }

    /// The garbage collector would delete an object of any kind that has a copy for its owner.
    pub(super) fn check_dependents(&mut self, dependents: &[(Reference, Address)]) {
        for (dependent, owner) in dependents {
            self.spare(owner, Objection::ReferredTo(format!("{dependent}, in metadata.ownerReferences")));
        }
    }
}
