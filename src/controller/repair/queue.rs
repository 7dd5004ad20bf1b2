//! What to write next, and what to leave alone for now.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::step::Step;
use crate::object::Address;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_FAILURE_DELAY: Duration = Duration::from_secs(15);
const MAX_CONTEST_DELAY: Duration = Duration::from_secs(300);
/// From this many attempts at one result, an object is reported.
const REPORTED_REPEATS: u32 = 3;
/// An object that has needed nothing for this long starts afresh.
const FORGET_AFTER: Duration = Duration::from_secs(60);

pub struct Job {
    pub address: Address,
    pub found_at: Instant,
    pub releases: bool,
}

pub enum Outcome {
    Written,
    /// Someone else wrote or deleted first.
    Overtaken,
    Failed(String),
}

impl Outcome {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Written => "written",
            Self::Overtaken => "conflict",
            Self::Failed(_) => "failed",
        }
    }
}

struct Attempt {
    goal: u64,
    repeats: u32,
    not_before: Instant,
    /// A version that the API server has left behind. While the index shows it, the index is behind.
    superseded: Option<SmolStr>,
}

#[derive(Default)]
pub struct Queue {
    urgent: VecDeque<Job>,
    ordinary: VecDeque<Job>,
    in_flight: HashSet<Address>,
    attempts: HashMap<Address, Attempt>,
}

impl Queue {
    pub fn set_urgent(&mut self, jobs: Vec<Job>) {
        self.urgent = jobs.into();
    }

    /// Releases go first, and then objects that have not been tried, so that none that keeps failing
    /// can starve the rest.
    pub fn set_ordinary(&mut self, mut jobs: Vec<Job>) {
        let now = Instant::now();
        self.attempts.retain(|_, attempt| now < attempt.not_before + FORGET_AFTER);
        self.attempts.shrink_to(2 * self.attempts.len());
        jobs.sort_by_cached_key(|job| {
            (!job.releases, self.attempts.get(&job.address).map(|attempt| attempt.not_before))
        });
        self.ordinary = jobs.into();
    }

    pub fn pop(&mut self) -> Option<Job> {
        self.urgent.pop_front().or_else(|| self.ordinary.pop_front())
    }

    /// Whether the step may be taken now. If so, `finish` must follow.
    pub fn begin(&mut self, address: &Address, step: &Step) -> bool {
        let must_wait = self.attempts.get(address).is_some_and(|attempt| {
            attempt.superseded.as_ref() == Some(&step.version)
                || (attempt.goal == step.goal && Instant::now() < attempt.not_before)
        });
        !must_wait && self.in_flight.insert(address.clone())
    }

    pub fn finish(&mut self, address: &Address, done: Option<(Step, Outcome)>, now: Instant) {
        self.in_flight.remove(address);
        let Some((step, outcome)) = done else { return };
        let earlier = self.attempts.get(address).filter(|attempt| attempt.goal == step.goal);
        let repeats = earlier.map_or(0, |attempt| attempt.repeats) + u32::from(!matches!(outcome, Outcome::Overtaken));
        let delay = FIRST_DELAY * (1 << repeats.min(12));
        let object = address.to_string();
        let delay = match &outcome {
            Outcome::Failed(cause) => {
                if repeats == REPORTED_REPEATS {
                    tracing::warn!(object, cause, "cannot repair; backing off");
                }
                (delay / 2).min(MAX_FAILURE_DELAY)
            }
            Outcome::Written if repeats >= REPORTED_REPEATS => {
                tracing::warn!(object, repeats, "someone keeps changing this back; backing off");
                delay.min(MAX_CONTEST_DELAY)
            }
            Outcome::Written | Outcome::Overtaken => Duration::ZERO,
        };
        tracing::debug!(object, outcome = outcome.as_str(), "repair");
        let superseded = (!matches!(outcome, Outcome::Failed(_))).then_some(step.version);
        self.attempts
            .insert(address.clone(), Attempt { goal: step.goal, repeats, not_before: now + delay, superseded });
    }

    pub fn is_backed_off(&self, address: &Address) -> bool {
        self.attempts.get(address).is_some_and(|attempt| attempt.repeats >= REPORTED_REPEATS)
    }
}
