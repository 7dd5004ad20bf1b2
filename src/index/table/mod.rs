//! The objects of one resource, and how they change. `lookups` has the questions.
//!
//! Admission waits while a table changes. So no method that the server calls walks all of it.

mod lookups;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{
    Coverage, Id, Journal, Postings, Retention, Row, Scope, Term,
    history::{FormerHolder, History},
    store::Store,
};
use crate::object::{Kind, Object, Resource};
pub use lookups::{Identifier, Offer, Shortlist};

/// One step at the end of a listing looks at this many objects, and drops no more than that many.
const STEP_LOOKS_AT: usize = 16_384;
const STEP_DROPS: usize = 64;

#[derive(Default)]
pub struct Table {
    pub kind: Kind,
    /// A watch changes it through [`Self::set_coverage`].
    pub coverage: Coverage,
    /// For the objects that come from now on.
    pub retention: Retention,
    pub journal: Journal,
    store: Store,
    postings: Postings,
    /// The newest resourceVersion that the table reflects.
    version: u64,
    listing: Listing,
    history: History,
    /// By name and namespace.
    offers: BTreeMap<(SmolStr, SmolStr), Offered>,
    dying: BTreeSet<Id>,
    /// (namespace, name) of each object that could not be decoded.
    unreadable: BTreeSet<(SmolStr, SmolStr)>,
    marked: usize,
}

#[derive(Clone, Copy)]
struct Offered {
    id: Id,
    created_at_version: Option<u64>,
}

#[derive(Default)]
struct Listing {
    number: u32,
    /// By id, the number of the last listing that returned the object.
    last_seen: Vec<u32>,
    /// The ids below this have been checked against it.
    checked: usize,
}

impl Table {
    pub fn len(&self) -> usize {
        self.store.len()
    }

    /// Every id is below it.
    pub fn id_limit(&self) -> Id {
        self.listing.last_seen.len() as Id
    }

    pub fn is_watched(&self) -> bool {
        self.coverage == Coverage::Watched
    }

    pub fn set_coverage(&mut self, coverage: Coverage) {
        if self.coverage != coverage {
            self.coverage = coverage;
            self.journal.note_everything();
        }
    }

    /// Whether the table knows all that there is to know in this scope.
    pub fn knows(&self, scope: &Scope) -> bool {
        let may_be_within = |(namespace, name): &(SmolStr, SmolStr)| name.is_empty() || scope.contains(namespace, name);
        self.coverage.includes(scope) && !self.unreadable.iter().any(may_be_within)
    }

    pub fn unreadable(&self) -> impl ExactSizeIterator<Item = &(SmolStr, SmolStr)> {
        self.unreadable.iter()
    }

    pub fn has_marked_objects(&self) -> bool {
        self.marked > 0
    }

    /// The objects that are being deleted and have a finalizer of ours.
    pub fn dying(&self) -> &BTreeSet<Id> {
        &self.dying
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    /// What to wait for to see this resourceVersion, or with `None` any change. `None` if waiting
    /// cannot help.
    pub fn awaited(&self, version: Option<&str>) -> Option<Awaited> {
        let version = version.map_or(self.version.checked_add(1), |version| version.parse().ok())?;
        (self.is_watched() && version > self.version).then(|| Awaited { resource: self.kind.resource.clone(), version })
    }

    /// Whether the table has yet to reach this version. It is never behind one that is no number.
    pub fn is_behind(&self, version: &str) -> bool {
        self.step_toward(version).is_some()
    }

    /// A change that comes no later than this version does. `None` once it has come.
    pub fn step_toward(&self, version: &str) -> Option<Term<'static>> {
        let version = version.parse::<u64>().ok().filter(|version| *version > self.version)?;
        Some(Term::VersionBit((version ^ self.version).ilog2()))
    }

    /// For objects that come from no list, such as those of a file: the newest of them counts.
    pub fn advance_past(&mut self, object: &Object) {
        self.version = self.version.max(object.resource_version.parse().unwrap_or(0));
    }

    pub fn advance_to(&mut self, version: &str) {
        let version = version.parse().unwrap_or(self.version);
        if let Some(highest) = (version ^ self.version).checked_ilog2() {
            self.journal.note(|changes| changes.terms.extend((0..=highest).map(|bit| Term::VersionBit(bit).hashed())));
        }
        self.version = version;
    }

    pub fn apply(&mut self, object: Object) {
        self.put(Row::new(object, &self.kind, &self.retention));
    }

    pub fn put(&mut self, row: Row) {
        let (namespace, name) = row.namespace_and_name();
        let id = match self.store.find(namespace, name) {
            Some(id) if self.store.holds(id, &row) => id,
            earlier => self.replace(earlier, row),
        };
        let Listing { number, last_seen, .. } = &mut self.listing;
        last_seen.resize(last_seen.len().max(id as usize + 1), *number);
        last_seen[id as usize] = *number;
    }

    fn replace(&mut self, earlier: Option<Id>, row: Row) -> Id {
        let head = row.packed.head();
        let is_update = earlier.and_then(|id| self.store.packed(id)).is_some_and(|old| old.head().uid() == head.uid());
        let offered = earlier.and_then(|id| self.unindex(id));
        let created_at_version = match is_update {
            true => offered.and_then(|offered| offered.created_at_version),
            // A watch misses nothing, so the first version that it brings is the creation.
            false => head.version().parse().ok().filter(|_| self.is_watched()),
        };
        let id = self.store.put(row);
        self.index(Offered { id, created_at_version });
        id
    }

    pub fn remove(&mut self, namespace: &str, name: &str) {
        if let Some(id) = self.store.find(namespace, name) {
            self.drop_row(id);
        }
    }

    fn drop_row(&mut self, id: Id) {
        self.unindex(id);
        self.store.remove(id);
    }

    fn index(&mut self, as_offer @ Offered { id, .. }: Offered) {
        self.report(id);
        let Some(packed) = self.store.packed(id) else { return };
        let head = packed.head();
        let facts = packed.facts();
        packed.indexed_terms().for_each(|term| self.postings.insert(term, id));
        self.marked += usize::from(facts.is_marked);
        self.offers.extend(facts.is_offer.then(|| ((head.name.into(), head.namespace.into()), as_offer)));
        self.dying.extend(facts.is_dying.then_some(id));
        self.unreadable.extend(facts.is_unreadable.then(|| (head.namespace.into(), head.name.into())));
    }

    /// Also remembers the object's version. Returns what was kept of it as an offer.
    fn unindex(&mut self, id: Id) -> Option<Offered> {
        self.report(id);
        let packed = self.store.packed(id)?;
        let head = packed.head();
        let facts = packed.facts();
        let namespace = SmolStr::from(head.namespace);
        let name = SmolStr::from(head.name);
        packed.indexed_terms().for_each(|term| self.postings.remove(term, id));
        self.marked -= usize::from(facts.is_marked);
        self.dying.remove(&id);
        self.unreadable.remove(&(namespace.clone(), name.clone()));
        let offered = self.offers.remove(&(name.clone(), namespace.clone()));
        let holder = FormerHolder { namespace, name, uid: head.uid() };
        if let Some(forgotten) = self.history.remember(head.version(), holder, offered.is_some()) {
            self.journal.note(|changes| changes.terms.push(Term::Version(&forgotten).hashed()));
        }
        offered
    }

    fn report(&mut self, id: Id) {
        let Some(packed) = self.store.packed(id) else { return };
        // It is part of what the table knows, for any question.
        if packed.facts().is_unreadable {
            self.journal.note_everything();
        }
        self.journal.note(|changes| {
            changes.terms.extend(packed.reported_terms());
            changes.objects.extend((!packed.is_bare()).then_some(id));
        });
    }

    /// Forgets every object and the history. After a restore, their resourceVersions are given out again.
    /// Dropping what is returned takes long.
    #[must_use]
    pub fn clear(&mut self) -> Self {
        let empty = Self { kind: self.kind.clone(), retention: self.retention.clone(), ..Self::default() };
        std::mem::replace(self, empty)
    }

    /// A listing updates the table in place: it keeps answering, and needs no second copy.
    pub fn begin_listing(&mut self) {
        (self.listing.number, self.listing.checked) = (self.listing.number.wrapping_add(1), 0);
        self.set_coverage(Coverage::default());
    }

    /// Drops some of what the listing did not return. Returns whether there may be more.
    pub fn drop_unlisted(&mut self) -> bool {
        let Listing { number, last_seen, checked } = &self.listing;
        let end = last_seen.len().min(checked + STEP_LOOKS_AT);
        let unlisted: Vec<_> = (*checked..end).filter(|id| last_seen[*id] != *number).take(STEP_DROPS).collect();
        self.listing.checked = unlisted.get(STEP_DROPS - 1).map_or(end, |last| last + 1);
        unlisted.into_iter().for_each(|id| self.drop_row(id as Id));
        self.listing.checked < self.listing.last_seen.len()
    }

    pub fn needs_trim(&self) -> bool {
        self.store.needs_trim()
    }

    pub fn trim(&mut self) {
        self.store.trim();
    }
}

/// A point that a table's watch has yet to reach.
#[derive(Clone, Debug, PartialEq)]
pub struct Awaited {
    pub(super) resource: Resource,
    pub(super) version: u64,
}
