//! Keeps the leader's conclusions about every object current. It remembers what each one depends on, and
//! visits an object again only when that, or the object, has changed. It has no I/O and takes no lock.

mod agenda;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use smallvec::SmallVec;

use super::{
    backlog::Backlog,
    census::{Breakdown, Census, Count, Tally},
    changes::{ChangeLog, LoggedSummaries},
    job::Key,
    visit::Visit,
};
use crate::{
    decision::World,
    index::{Changes, Dependency, Id, Index, Postings, Table},
    object::{Address, Resource},
    yielding::{Progress, Standing},
};
use agenda::{Agenda, Walk};

pub struct Tracker {
    pub census: Census,
    pub backlog: Backlog,
    pub log: ChangeLog,
    breakdown: Breakdown,
    tables: BTreeMap<Resource, Visited>,
    agenda: Agenda,
    /// Until then the counts are incomplete, and what is found is no news.
    has_seen_all: bool,
    safety_net: Walk,
}

#[derive(Default)]
struct Visited {
    /// Whether the index had the table when events were last taken.
    is_open: bool,
    /// Whether its watch was up then.
    is_watched: bool,
    by_id: Vec<Option<Box<Conclusion>>>,
    by_dependency: Postings,
}

struct Conclusion {
    dependencies: SmallVec<[Dependency; 4]>,
    tally: Tally,
    logged: LoggedSummaries,
    progress: Progress,
}

/// What has happened in each table. Taking it is quick, and noting it needs no lock on the world.
pub struct IndexEvents(BTreeMap<Resource, TableEvents>);

struct TableEvents {
    /// `None` if anything may have changed.
    changes: Option<Changes>,
    dying: Vec<Id>,
    is_watched: bool,
}

impl IndexEvents {
    pub fn take(index: &Index) -> Self {
        let of = |table: &Table| {
            let changes = table.journal.take();
            let is_dying = |id: &&Id| table.dying().contains(id);
            let dying = match &changes {
                Some(changes) => changes.objects.iter().filter(is_dying).copied().collect(),
                None => table.dying().iter().copied().collect(),
            };
            (table.kind.resource.clone(), TableEvents { changes, dying, is_watched: table.is_watched() })
        };
        Self(index.tables().map(of).collect())
    }

    /// Bare ones do not count.
    pub fn has_changed_objects(&self) -> bool {
        self.0.values().any(|table| table.changes.as_ref().is_none_or(|changes| !changes.objects.is_empty()))
    }
}

/// What the safety net found at one object.
#[derive(Debug, PartialEq)]
pub enum Check {
    /// No object that there is anything to conclude about.
    Skipped,
    Agrees,
    /// Without an address if the object is gone.
    Missed(Option<Address>),
    /// It has come to the end, or must wait until there is no other work.
    Paused,
}

impl Tracker {
    pub fn new(breakdown: Breakdown, patience: Duration) -> Self {
        let mut tracker = Self {
            census: Census::default(),
            backlog: Backlog::new(patience),
            log: ChangeLog::default(),
            breakdown,
            tables: BTreeMap::new(),
            agenda: Agenda::default(),
            has_seen_all: false,
            safety_net: Walk::default(),
        };
        tracker.agenda.add_everything();
        tracker
    }

    pub fn is_behind(&self) -> bool {
        !self.agenda.is_empty()
    }

    /// Whether a pass over all objects is due, or under way.
    pub fn is_passing(&self) -> bool {
        self.agenda.is_passing()
    }

    pub fn has_seen_all(&self) -> bool {
        self.has_seen_all
    }

    pub fn counts_of(&self, key: &Key) -> &[Count] {
        self.conclusion(key).map_or(&[], |conclusion| &conclusion.tally)
    }

    fn conclusion(&self, (resource, id): &Key) -> Option<&Conclusion> {
        self.tables.get(resource)?.by_id.get(*id as usize)?.as_deref()
    }

    pub fn note(&mut self, IndexEvents(events): IndexEvents, now: Instant) {
        let mut changed = BTreeSet::new();
        for (resource, visited) in &mut self.tables {
            if std::mem::take(&mut visited.is_open) && !events.contains_key(resource) {
                self.agenda.add_everything();
            }
        }
        for (resource, TableEvents { changes, dying, is_watched }) in events {
            let visited = self.tables.entry(resource.clone()).or_default();
            visited.is_open = true;
            if std::mem::replace(&mut visited.is_watched, is_watched) != is_watched {
                self.backlog.activity.note_blindness(&resource, now);
            }
            dying.into_iter().for_each(|id| self.agenda.add_urgent((resource.clone(), id)));
            let Some(Changes { terms, objects }) = changes else {
                self.agenda.add_everything();
                continue;
            };
            objects.into_iter().for_each(|id| self.agenda.add((resource.clone(), id)));
            changed.extend(terms.into_iter().map(|term| Dependency::on(&resource, term)));
        }
        for (resource, visited) in &self.tables {
            for id in changed.iter().flat_map(|dependency| visited.by_dependency.get(dependency.0)) {
                let key = (resource.clone(), id);
                match self.counts_of(&key).iter().any(|count| matches!(count, Count::HeldUp { .. })) {
                    true => self.agenda.add_urgent(key),
                    false => self.agenda.add(key),
                }
            }
        }
    }

    /// Visits the next object that needs it.
    pub fn step(&mut self, world: &World, now: Instant) {
        if let Some(key) = self.agenda.next(|| everything(&self.tables, &world.index)) {
            let visit = self.visit(world, &key);
            self.conclude(&key, visit, now);
        }
        self.has_seen_all |= !self.agenda.is_passing();
    }

    /// The safety net: visits the next of all objects, although nothing says that it has changed.
    pub fn check(&mut self, world: &World, now: Instant) -> Check {
        if self.is_behind() || !world.index.tables().all(|table| table.journal.is_empty()) {
            return Check::Paused;
        }
        let Some(key) = self.safety_net.next() else {
            self.safety_net = everything(&self.tables, &world.index);
            return Check::Paused;
        };
        let visit = self.visit(world, &key);
        let agrees = match (self.conclusion(&key), &visit) {
            (None, None) => return Check::Skipped,
            (Some(known), Some(visit)) => {
                *known.tally == visit.counts
                    && known.logged == self.log.summarize(visit)
                    && self.backlog.wanted(&key) == visit.repair
            }
            _ => false,
        };
        if agrees {
            return Check::Agrees;
        }
        let address = visit.as_ref().map(|visit| visit.address.clone());
        self.conclude(&key, visit, now);
        Check::Missed(address)
    }

    fn visit(&self, world: &World, (resource, id): &Key) -> Option<Visit> {
        let table = world.index.table(resource).filter(|table| table.kind.namespaced)?;
        Some(Visit::to(world, &table.kind, &table.peek_by_id(*id)?, self.breakdown))
    }

    fn conclude(&mut self, key @ (resource, id): &Key, visit: Option<Visit>, now: Instant) {
        let Some(Visited { by_id, by_dependency, .. }) = self.tables.get_mut(resource) else { return };
        let mut earlier_dependencies = SmallVec::new();
        let mut logged_earlier = LoggedSummaries::new();
        let mut earlier_progress = Progress::default();
        if let Some(earlier) = by_id.get_mut(*id as usize).and_then(Option::take) {
            self.census.take_back(earlier.tally);
            (earlier_dependencies, logged_earlier) = (earlier.dependencies, earlier.logged);
            earlier_progress = earlier.progress;
        }
        let dependencies = visit.as_ref().map_or(&[][..], |visit| &visit.dependencies);
        if *earlier_dependencies != *dependencies {
            earlier_dependencies.iter().for_each(|dependency| by_dependency.remove(dependency.0, *id));
            dependencies.iter().for_each(|dependency| by_dependency.insert(dependency.0, *id));
        }
        let Some(visit) = visit else { return self.backlog.remove(key) };

        let logged = self.log.summarize(&visit);
        if self.has_seen_all {
            self.log.note(&visit, &logged_earlier, &logged);
        }
        let progress = visit.standing.as_ref().map(Standing::progress).unwrap_or_default();
        let is_news = self.has_seen_all && progress.is_step_from(earlier_progress);
        let is_copiers = |standing: &&Standing| standing.is_progress_stated() || !self.backlog.is_handed_out(key);
        if let Some(standing) = visit.standing.as_ref().filter(|_| is_news).filter(is_copiers) {
            self.backlog.activity.note_progress(standing, now);
        }
        match visit.repair {
            Some(wanted) => self.backlog.set(key, visit.address, wanted, visit.standing, now),
            None => self.backlog.remove(key),
        }
        let dependencies = SmallVec::from_slice(&visit.dependencies);
        let tally = self.census.add(visit.counts);
        by_id.resize_with(by_id.len().max(*id as usize + 1), || None);
        by_id[*id as usize] = Some(Conclusion { dependencies, tally, logged, progress }.into());
    }
}

/// Every id that has an object, or had one at its last visit.
fn everything(tables: &BTreeMap<Resource, Visited>, index: &Index) -> Walk {
    let limit =
        |resource, visited: &Visited| index.table(resource).map_or(0, Table::id_limit).max(visited.by_id.len() as Id);
    Walk::over(tables.iter().map(|(resource, visited)| (resource.clone(), limit(resource, visited))))
}
