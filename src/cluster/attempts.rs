//! When a write may be tried again: a back-off for each object, and one for all that keep failing together.
//! It has no I/O and no clock. The server's repair and `kcp-provider` both go by it.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::Error;
use crate::object::Address;

pub const FIRST_DELAY: Duration = Duration::from_millis(250);
pub const MAX_FAILURE_DELAY: Duration = Duration::from_secs(15);
/// For an object whose repair succeeds, and is then undone by another writer.
pub const MAX_REVERTED_DELAY: Duration = Duration::from_secs(300);
/// While every retry fails, the pause between two of them doubles from the first of these to the second.
const RETRY_GAPS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));
/// From this many attempts at one result, an object is reported.
pub const REPORTED_REPEATS: u32 = 3;
/// An object that has needed nothing for this long starts afresh.
pub const FORGET_AFTER: Duration = Duration::from_secs(60);

pub enum Outcome {
    Written,
    /// Someone else wrote or deleted first.
    Conflict,
    /// The API server, or a policy or webhook in it, said no.
    Refused(String),
    Failed(String),
}

impl Outcome {
    pub fn of_failure(error: &Error) -> Self {
        match error.status() {
            Some(404 | 409) => Self::Conflict,
            Some(400 | 403 | 413 | 422) => Self::Refused(error.to_string()),
            _ => Self::Failed(error.to_string()),
        }
    }

    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::Conflict => "conflict",
            Self::Refused(_) | Self::Failed(_) => "failed",
        }
    }
}

struct Attempt {
    goal: u64,
    repeats: u32,
    not_before: Instant,
    /// The resourceVersion that we patched. While the index still shows it, its watch is behind, and
    /// another patch would only conflict.
    superseded: Option<SmolStr>,
    /// Set once the object has been refused, or has failed repeatedly. It then waits its turn in a [`Lane`].
    failure: Option<Arc<str>>,
}

/// Spaces out retries, so that their rate does not grow with the number of objects that are refused.
/// One success opens it again for all.
#[derive(Default)]
struct Lane {
    gap: Duration,
    not_before: Option<Instant>,
}

impl Lane {
    fn is_open(&self, now: Instant) -> bool {
        self.not_before.is_none_or(|not_before| now >= not_before)
    }

    fn enter(&mut self, now: Instant) -> bool {
        let is_open = self.is_open(now);
        if is_open {
            self.not_before = Some(now + self.gap);
        }
        is_open
    }

    fn record(&mut self, outcome: &Outcome, now: Instant) {
        self.gap = match outcome {
            Outcome::Written => Duration::ZERO,
            Outcome::Conflict => self.gap,
            Outcome::Refused(_) | Outcome::Failed(_) => (self.gap * 2).clamp(RETRY_GAPS.0, RETRY_GAPS.1),
        };
        self.not_before = Some(now + self.gap);
    }
}

/// Why repair has backed off from an object.
pub enum BackOff {
    Reverted,
    Failure(Arc<str>),
}

/// Names an object that is written.
pub trait Key: Clone + Eq + Hash + Display {
    /// Whose it is. Tenants take turns in a lane.
    fn tenant(&self) -> &SmolStr;
}

impl Key for Address {
    fn tenant(&self) -> &SmolStr {
        &self.namespace
    }
}

/// Releases have a lane of their own, so that they do not wait behind other writes that are refused.
#[derive(Clone, Copy)]
pub enum Purpose {
    Release,
    Other,
}

pub struct Write {
    /// A hash of the wanted result, to recognise a repeat.
    pub goal: u64,
    /// The resourceVersion that the patch applies to.
    pub version: SmolStr,
    pub purpose: Purpose,
}

pub struct Attempts<K> {
    attempts: HashMap<K, Attempt>,
    lanes: [Lane; 2],
    /// When each tenant last had a turn in a lane.
    last_turns: HashMap<SmolStr, Instant>,
}

impl<K> Default for Attempts<K> {
    fn default() -> Self {
        Self { attempts: HashMap::new(), lanes: Default::default(), last_turns: HashMap::new() }
    }
}

impl<K: Key> Attempts<K> {
    /// Forgets the old attempts, but for failures at a write that is still wanted.
    pub fn forget_settled(&mut self, is_wanted: impl Fn(&K) -> bool, now: Instant) {
        let still_fails = |key: &K, attempt: &Attempt| attempt.failure.is_some() && is_wanted(key);
        self.attempts.retain(|key, attempt| now < attempt.not_before + FORGET_AFTER || still_fails(key, attempt));
        self.attempts.shrink_to(2 * self.attempts.len());
        let tenants: HashSet<_> = self.attempts.keys().map(K::tenant).collect();
        self.last_turns.retain(|tenant, _| tenants.contains(tenant));
    }

    /// Sorts the untried first. Of the rest, the tenants take turns, so that none can starve another's retries.
    pub fn rank(&self, key: &K) -> impl Ord + use<K> {
        let last_turn = self.last_turns.get(key.tenant()).copied();
        self.attempts.get(key).map(|attempt| (last_turn, attempt.repeats, attempt.not_before))
    }

    /// Whether it is plain without a fresh decision that `begin` would say no.
    pub fn is_backing_off(&self, key: &K, goal: u64, purpose: Purpose, now: Instant) -> bool {
        let lane = &self.lanes[purpose as usize];
        let attempt = self.attempts.get(key).filter(|attempt| attempt.goal == goal);
        attempt.is_some_and(|attempt| now < attempt.not_before || (attempt.failure.is_some() && !lane.is_open(now)))
    }

    /// Whether the write may be made now.
    pub fn begin(&mut self, key: &K, write: &Write, now: Instant) -> bool {
        let must_wait = self.attempts.get(key).is_some_and(|attempt| {
            attempt.superseded.as_ref() == Some(&write.version)
                || (attempt.goal == write.goal && now < attempt.not_before)
        });
        !must_wait && (!self.is_retry(key, write) || self.lane(write.purpose).enter(now))
    }

    fn is_retry(&self, key: &K, write: &Write) -> bool {
        self.attempts.get(key).is_some_and(|attempt| attempt.goal == write.goal && attempt.failure.is_some())
    }

    fn lane(&mut self, purpose: Purpose) -> &mut Lane {
        &mut self.lanes[purpose as usize]
    }

    pub fn finish(&mut self, key: &K, write: Write, outcome: Outcome, now: Instant) {
        if self.is_retry(key, &write) {
            self.lane(write.purpose).record(&outcome, now);
            self.last_turns.insert(key.tenant().clone(), now);
        }
        let earlier = self.attempts.get(key).filter(|attempt| attempt.goal == write.goal);
        let has_failed_before = earlier.is_some_and(|attempt| attempt.failure.is_some());
        let repeats = earlier.map_or(0, |attempt| attempt.repeats) + u32::from(!matches!(outcome, Outcome::Conflict));
        let delay = FIRST_DELAY * (1 << repeats.min(12));
        let object = key.to_string();
        let failure = match &outcome {
            Outcome::Refused(cause) => Some(cause.as_str()),
            Outcome::Failed(cause) if repeats >= REPORTED_REPEATS || has_failed_before => Some(cause.as_str()),
            _ => None,
        };
        if let Some(cause) = failure.filter(|_| !has_failed_before) {
            tracing::warn!(object, cause, "cannot repair; backing off");
        }
        let has_failed = matches!(outcome, Outcome::Refused(_) | Outcome::Failed(_));
        let delay = match &outcome {
            _ if has_failed => (delay / 2).min(MAX_FAILURE_DELAY),
            Outcome::Written if repeats >= REPORTED_REPEATS && !has_failed_before => {
                tracing::warn!(object, repeats, "someone keeps changing this back; backing off");
                delay.min(MAX_REVERTED_DELAY)
            }
            _ => Duration::ZERO,
        };
        tracing::debug!(object, outcome = outcome.as_str(), "repair");
        let failure = failure.map(Into::into);
        let superseded = (!has_failed).then_some(write.version);
        let attempt = Attempt { goal: write.goal, repeats, not_before: now + delay, superseded, failure };
        self.attempts.insert(key.clone(), attempt);
    }

    pub fn back_off(&self, key: &K) -> Option<BackOff> {
        let attempt = self.attempts.get(key)?;
        let reverted = (attempt.repeats >= REPORTED_REPEATS).then_some(BackOff::Reverted);
        attempt.failure.clone().map(BackOff::Failure).or(reverted)
    }
}
