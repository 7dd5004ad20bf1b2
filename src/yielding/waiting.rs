//! How long a write of ours waits. The caller has the clock.
//!
//! A write is due once nothing has happened for the length of our *patience*: the source has not changed, and
//! no copy of it has caught up. A copy that is known to be behind may be next in a long queue, so it also waits
//! until its copier has stopped bringing any copy up to date.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::Standing;
use crate::object::{Address, Resource};

/// A source that never rests must not keep a key off, or a finalizer on, for ever. If a write of ours does
/// cost such a copy an update, the next change makes it good. In units of the patience.
const LONGEST_WAIT: u32 = 12;
/// By default this is the replicator's resync period, after which it has tried every copy again.
const LONGEST_WAIT_WHILE_BEHIND: u32 = 180;

/// One write that waits.
pub struct Wait {
    standing: Standing,
    began_at: Instant,
    /// We do not know when the sources changed before the wait began, so that counts as a change.
    unchanged_since: Instant,
}

impl Wait {
    pub fn begin(standing: Standing, now: Instant) -> Self {
        Self { standing, began_at: now, unchanged_since: now }
    }

    pub fn update(&mut self, standing: Standing, now: Instant) {
        if !self.standing.has_same_sources(&standing) {
            self.unchanged_since = now;
        }
        self.standing = standing;
    }

    pub fn standing(&self) -> &Standing {
        &self.standing
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Work {
    OnCopiesOf(Address),
    ByCopier(SmolStr),
    Unseen(Resource),
}

/// When the copiers were last seen at work.
pub struct Activity {
    patience: Duration,
    last_seen: HashMap<Work, Instant>,
}

impl Activity {
    pub fn new(patience: Duration) -> Self {
        Self { patience, last_seen: HashMap::new() }
    }

    /// Someone other than us has made this copy, or brought it up to date.
    pub fn note_progress(&mut self, standing: &Standing, now: Instant) {
        if self.last_seen.len() == self.last_seen.capacity() {
            self.last_seen.retain(|_, at| now < *at + self.patience);
        }
        for source in standing.sources.iter() {
            self.last_seen.insert(Work::OnCopiesOf(source.address.clone()), now);
            self.last_seen.insert(Work::ByCopier(source.copier.clone()), now);
        }
    }

    /// The watch of this kind has been down, so its copiers may have been at work until now.
    pub fn note_blindness(&mut self, resource: &Resource, now: Instant) {
        self.last_seen.insert(Work::Unseen(resource.clone()), now);
    }

    /// The earliest time for the write, if nothing more happens.
    pub fn due_at(&self, wait: &Wait) -> Instant {
        let sources = &wait.standing.sources;
        let owing = || sources.iter().filter(|source| source.is_owed_a_write);
        let on_siblings = sources.iter().map(|source| Work::OnCopiesOf(source.address.clone()));
        let by_copiers = owing().map(|source| Work::ByCopier(source.copier.clone()));
        let unseen = sources.iter().map(|source| Work::Unseen(source.address.resource.clone()));
        let last_seen =
            on_siblings.chain(by_copiers).chain(unseen).filter_map(|work| self.last_seen.get(&work).copied());
        let quiet_since = last_seen.fold(wait.unchanged_since, Instant::max);
        let longest = if owing().next().is_some() { LONGEST_WAIT_WHILE_BEHIND } else { LONGEST_WAIT };
        (quiet_since + self.patience).min(wait.began_at + self.patience * longest)
    }
}
