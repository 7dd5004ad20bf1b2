//! Which copies can go, and why each of the others stays. It has no I/O: `gather` brings what each guard needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    backup, guards,
    objection::Objection,
    request::{Listed, Request},
};
use crate::{
    consumers::{Match, Referrers},
    decision::view::{Gap, Read},
    index::{NAMESPACES, Scope},
    inventory::PodSearch,
    judge::{self, Authorship, Cause, Depth, Link, Snapshot, State, Targets, Unseen, operators::Operators},
    object::{Address, Kind},
};

#[derive(Default)]
pub struct Plan {
    pub entries: BTreeMap<Address, Entry>,
    /// What was in the places of the entries' sources.
    pub places: BTreeMap<Read, Place>,
    pub unseen: Vec<Unseen>,
    /// The uid of the namespace `kube-system`, if that was seen.
    pub cluster: Option<SmolStr>,
    pub pods: Option<PodSearch>,
}

#[derive(Default)]
pub struct Entry {
    pub link: Link,
    pub kind: Kind,
    /// The one that was judged.
    pub resource_version: SmolStr,
    /// `None` for a copy that can go.
    pub objection: Option<Objection>,
    /// Where its source is, or would be.
    pub source_places: BTreeSet<Read>,
    /// As a backup has it. Set once it has passed the guards that need no more than the object.
    pub restorable: Option<Value>,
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
        let operators = Operators::of(snapshot);
        let cluster = snapshot.world.index.table(NAMESPACES).and_then(|table| table.peek("", "kube-system"));
        let mut plan = Self { cluster: cluster.map(|it| it.uid).filter(|uid| !uid.is_empty()), ..Self::default() };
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
            let (_, consulted) = judge::findings(&operators, copy, Depth::Lineage);
            let entry = Entry {
                link: Link { exception: request.excuse(link), ..link.clone() },
                kind: copy.kind.clone(),
                resource_version: copy.object.resource_version.clone(),
                objection: guards::by_metadata(snapshot, &targets, copy, of_object, request),
                source_places: consulted.reads.into_iter().filter(is_narrow).filter(matters).collect(),
                restorable: None,
            };
            plan.entries.insert(copy.address(), entry);
        }
        plan.unseen.extend((unjudged > 0).then_some(Unseen::States(unjudged)));
        plan.note_places(snapshot);
        plan
    }

    /// Makes it a plan of what is listed: each of those gets an entry, and only the very same object can go.
    pub(super) fn account_for(&mut self, snapshot: &Snapshot, links: &[Link], listed: &Listed, request: &Request) {
        let links: BTreeMap<_, _> = links.iter().map(|link| (link.object.address(), link)).collect();
        for (address, reference) in listed {
            let read =
                Read { resource: address.resource.clone(), scope: Scope::object(&address.namespace, &address.name) };
            let is_known = snapshot.world.index.table(&read.resource).is_some_and(|table| table.knows(&read.scope));
            let mut link = Link { object: reference.clone(), ..Link::default() };
            let objection = match snapshot.get(address).filter(|it| it.object.uid == reference.uid) {
                Some(_) if self.entries.contains_key(address) => continue,
                Some(_) if !request.selects(snapshot, address) => Objection::NotSelected,
                Some(_) => {
                    link = links.get(address).copied().cloned().unwrap_or(link);
                    request
                        .objection_to(&link)
                        .filter(|_| link.finding.is_some())
                        .unwrap_or(Objection::ChangedSincePlan)
                }
                None if is_known => Objection::Gone,
                None => Objection::NotLeftBehind(Some(Cause::Gap(Gap::Unread(read)).into())),
            };
            self.entries.insert(address.clone(), Entry { link, objection: Some(objection), ..Entry::default() });
        }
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

    pub fn objections(&self) -> impl Iterator<Item = &Objection> {
        self.entries.values().filter_map(|entry| entry.objection.as_ref())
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
    pub(super) fn allow_for(&mut self, unseen: Vec<Unseen>, concerns: impl Fn(&Unseen, &Address) -> bool) {
        let at_stake = self.addresses_to_delete();
        for address in &at_stake {
            if let Some(gap) = unseen.iter().find(|gap| concerns(gap, address)) {
                self.spare(address, Objection::ConsumersUnknown(gap.clone()));
            }
        }
        for gap in unseen.into_iter().filter(|gap| at_stake.iter().any(|address| concerns(gap, address))) {
            self.unseen.extend((!self.unseen.contains(&gap)).then_some(gap));
        }
    }

    pub(super) fn check_authorship(
        &mut self,
        snapshot: &Snapshot,
        mut bodies: BTreeMap<Address, Value>,
        request: &Request,
    ) {
        for (address, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.objection.is_none()) {
            let Some((copy, body)) = snapshot.get(address).zip(bodies.remove(address)) else {
                entry.objection = Some(Objection::AuthorshipUnknown);
                continue;
            };
            entry.objection = match Authorship::of(&body) {
                by if by.resource_version != entry.resource_version => Some(Objection::ChangedSincePlan),
                by => guards::by_authorship(snapshot, copy, &by, request),
            };
            entry.restorable = entry.objection.is_none().then(|| backup::restorable(snapshot, copy, body));
        }
    }

    /// Deleting the source of another copy would make its copier delete or empty that one.
    pub(super) fn check_descendants(&mut self, all: &[Link], request: &Request) {
        for link in all {
            // Orphans of one name are each other's namesakes, and say nothing about each other.
            let possible = link.possible_sources().iter().filter(|_| !request.concerns(link));
            for source in link.source().into_iter().chain(possible).filter(|source| source.cluster.is_empty()) {
                self.spare(
                    &source.address(),
                    Objection::ReferredTo(Match::Field, format!("{}, as its source", link.object)),
                );
            }
        }
    }

    pub(super) fn check_referrers(&mut self, referrers: &Referrers) {
        // The garbage collector would delete an object of any kind that has a copy for its owner.
        for (dependent, owner) in referrers.dependents() {
            self.spare(owner, Objection::ReferredTo(Match::Field, format!("{dependent}, in metadata.ownerReferences")));
        }
        for (address, entry) in self.entries.iter_mut().filter(|(_, entry)| entry.objection.is_none()) {
            entry.objection = referrers.surest_consumer_of(address).as_ref().map(Objection::for_use_by);
        }
    }
}
