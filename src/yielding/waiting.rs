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
    /// Since when the copier has been keeping us off, with no break. Time in our own queue does not count.
    kept_off_since: Option<Instant>,
    /// `None` if no change to the sources need be waited out.
    unchanged_since: Option<Instant>,
}

impl Wait {
    /// We do not know when the sources changed before now, so that counts as a change. It also lets a rotation
    /// that comes along with a change of policy go first.
    pub fn begin(standing: Standing, now: Instant) -> Self {
        Self { standing, kept_off_since: None, unchanged_since: Some(now) }
    }

    /// For a hold, since until it is on the object can be deleted. A copy that is current waits only for a copier
    /// that we have just seen at work.
    pub fn begin_urgent(standing: Standing, now: Instant) -> Self {
        Self { unchanged_since: (!standing.is_current()).then_some(now), standing, kept_off_since: None }
    }

    pub fn update(&mut self, standing: Standing, now: Instant) {
        if !self.standing.has_same_sources(&standing) {
            self.unchanged_since = Some(now);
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
            self.last_seen.extend(source.copier.clone().map(|copier| (Work::ByCopier(copier), now)));
        }
    }

    /// The watch of this kind has been down, so its copiers may have been at work until now.
    pub fn note_blindness(&mut self, resource: &Resource, now: Instant) {
        self.last_seen.insert(Work::Unseen(resource.clone()), now);
    }

    /// `None` if the write is due. Otherwise the earliest time for it, if nothing more happens.
    pub fn postpone(&self, wait: &mut Wait, now: Instant) -> Option<Instant> {
        let sources = &wait.standing.sources;
        let owing = || sources.iter().filter(|source| source.is_owed_a_write);
        let on_siblings = sources.iter().map(|source| Work::OnCopiesOf(source.address.clone()));
        let by_copiers = owing().filter_map(|source| source.copier.clone()).map(Work::ByCopier);
        let unseen = sources.iter().map(|source| Work::Unseen(source.address.resource.clone()));
        let last_seen =
            on_siblings.chain(by_copiers).chain(unseen).filter_map(|work| self.last_seen.get(&work).copied());
        let quiet_at = last_seen.chain(wait.unchanged_since).max().map(|last| last + self.patience);
        let Some(quiet_at) = quiet_at.filter(|at| *at > now) else {
            wait.kept_off_since = None;
            return None;
        };
        let longest = if owing().next().is_some() { LONGEST_WAIT_WHILE_BEHIND } else { LONGEST_WAIT };
        let limit = *wait.kept_off_since.get_or_insert(now) + self.patience * longest;
        Some(quiet_at.min(limit)).filter(|due| *due > now)
    }
}
