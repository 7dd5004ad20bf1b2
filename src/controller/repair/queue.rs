//! Repair's retries, with a back-off for each object, and one for all that keep failing together.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::{
    backlog::Backlog,
    job::{Job, Priority},
    step::{Effect, Step},
};
use crate::{decision::World, object::Address};

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_FAILURE_DELAY: Duration = Duration::from_secs(15);
/// For an object whose repair succeeds, and is then undone by another writer.
const MAX_REVERTED_DELAY: Duration = Duration::from_secs(300);
/// While every retry fails, the pause between two of them doubles from the first of these to the second.
const RETRY_GAPS: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));
/// From this many attempts at one result, an object is reported.
const REPORTED_REPEATS: u32 = 3;
/// An object that has needed nothing for this long starts afresh.
const FORGET_AFTER: Duration = Duration::from_secs(60);

pub enum Outcome {
    Written,
    /// Someone else wrote or deleted first.
    Conflict,
    /// The API server, or a policy or webhook in it, said no.
    Refused(String),
    Failed(String),
}

impl Outcome {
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

#[derive(Default)]
pub struct Queue {
    retries: VecDeque<Job>,
    /// Each with its sources.
    in_flight: HashMap<Address, Vec<Address>>,
    attempts: HashMap<Address, Attempt>,
    /// Releases do not wait behind other writes that are refused.
    release_lane: Lane,
    other_lane: Lane,
    /// When each namespace last had a turn in a lane.
    last_turns: HashMap<SmolStr, Instant>,
}

impl Queue {
    pub fn offer_retries(&mut self, backlog: &Backlog, now: Instant) {
        self.set_retries(backlog.handed_out().map(|(_, job)| Job { found_at: now, ..job.clone() }).collect(), now);
    }

    /// `jobs` are all that have been handed out and are still wanted.
    fn set_retries(&mut self, jobs: Vec<Job>, now: Instant) {
        let pending: HashSet<_> = jobs.iter().map(|job| &job.address).collect();
        let still_fails = |address: &Address, attempt: &Attempt| attempt.failure.is_some() && pending.contains(address);
        self.attempts
            .retain(|address, attempt| now < attempt.not_before + FORGET_AFTER || still_fails(address, attempt));
        self.attempts.shrink_to(2 * self.attempts.len());
        let namespaces: HashSet<_> = self.attempts.keys().map(|address| &address.namespace).collect();
        self.last_turns.retain(|namespace, _| namespaces.contains(namespace));
        self.retries = self.in_order(jobs);
    }

    /// Releases go first, and then objects that have not been tried. Of the rest, the namespaces take turns,
    /// so that no tenant's failures can starve another's retries.
    fn in_order(&self, mut jobs: Vec<Job>) -> VecDeque<Job> {
        jobs.sort_by_cached_key(|Job { address, wanted, .. }| {
            let last_turn = self.last_turns.get(&address.namespace);
            let tried = self.attempts.get(address).map(|attempt| (last_turn, attempt.repeats, attempt.not_before));
            (wanted.priority, tried)
        });
        jobs.into()
    }

    pub fn next(&mut self, backlog: &mut Backlog, now: Instant) -> Option<Job> {
        backlog.next_fresh(self.retries.front().map(|job| job.wanted.priority), now).or_else(|| self.pop())
    }

    fn pop(&mut self) -> Option<Job> {
        self.retries.pop_front()
    }

    /// Returns the job if it may be worked on now. If so, `finish` must follow.
    pub fn start(&mut self, job: Job, backlog: &mut Backlog, world: &World, now: Instant) -> Option<Job> {
        if !backlog.is_due(&job, now) || self.is_backing_off(&job, now) || self.is_chained_to_a_write(&job) {
            return None;
        }
        let step = Step::plan(world, &job.address)?;
        if !self.begin(&job.address, &step, now) {
            return None;
        }
        self.in_flight.insert(job.address.clone(), job.sources.iter().map(|source| source.address.clone()).collect());
        // The barrier vouches only for what was known when the job was found.
        let found_at = if step.goal == job.wanted.goal { job.found_at } else { now };
        Some(Job { found_at, ..job })
    }

    /// A write of ours to a source sets its copier to work, so none to its copies may be under way.
    fn is_chained_to_a_write(&self, job: &Job) -> bool {
        job.sources.iter().any(|source| self.in_flight.contains_key(&source.address))
            || self.in_flight.values().any(|sources| sources.contains(&job.address))
    }

    /// Whether it is plain without a fresh decision that `begin` would say no.
    fn is_backing_off(&self, Job { address, wanted, .. }: &Job, now: Instant) -> bool {
        let lane = if wanted.priority > Priority::Release { &self.other_lane } else { &self.release_lane };
        let attempt = self.attempts.get(address).filter(|attempt| attempt.goal == wanted.goal);
        attempt.is_some_and(|attempt| now < attempt.not_before || (attempt.failure.is_some() && !lane.is_open(now)))
    }

    fn begin(&mut self, address: &Address, step: &Step, now: Instant) -> bool {
        let must_wait = self.attempts.get(address).is_some_and(|attempt| {
            attempt.superseded.as_ref() == Some(&step.version)
                || (attempt.goal == step.goal && now < attempt.not_before)
        });
        let is_retry = self.is_retry(address, step);
        !must_wait
            && !self.in_flight.contains_key(address)
            && (!is_retry || self.lane(step).enter(now))
            && self.in_flight.insert(address.clone(), Vec::new()).is_none()
    }

    fn is_retry(&self, address: &Address, step: &Step) -> bool {
        self.attempts.get(address).is_some_and(|attempt| attempt.goal == step.goal && attempt.failure.is_some())
    }

    fn lane(&mut self, step: &Step) -> &mut Lane {
        if step.effect == Effect::Release { &mut self.release_lane } else { &mut self.other_lane }
    }

    /// `done` is `None` if no write was tried.
    pub fn finish(&mut self, address: &Address, done: Option<(Step, Outcome)>, now: Instant) {
        self.in_flight.remove(address);
        let Some((step, outcome)) = done else { return };
        if self.is_retry(address, &step) {
            self.lane(&step).record(&outcome, now);
            self.last_turns.insert(address.namespace.clone(), now);
        }
        let earlier = self.attempts.get(address).filter(|attempt| attempt.goal == step.goal);
        let has_failed_before = earlier.is_some_and(|attempt| attempt.failure.is_some());
        let repeats = earlier.map_or(0, |attempt| attempt.repeats) + u32::from(!matches!(outcome, Outcome::Conflict));
        let delay = FIRST_DELAY * (1 << repeats.min(12));
        let object = address.to_string();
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
        let superseded = (!has_failed).then_some(step.version);
        let attempt = Attempt { goal: step.goal, repeats, not_before: now + delay, superseded, failure };
        self.attempts.insert(address.clone(), attempt);
    }

    pub fn back_off(&self, address: &Address) -> Option<BackOff> {
        let attempt = self.attempts.get(address)?;
        let reverted = (attempt.repeats >= REPORTED_REPEATS).then_some(BackOff::Reverted);
        attempt.failure.clone().map(BackOff::Failure).or(reverted)
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::{controller::repair::job::Wanted, object::Kind};

    fn address(name: &str) -> Address {
        Address { resource: "secrets".into(), namespace: "a".into(), name: name.into() }
    }

    fn job(name: &str, priority: Priority) -> Job {
        Job {
            key: ("secrets".into(), 0),
            address: address(name),
            wanted: Wanted { priority, goal: 1 },
            sources: Arc::default(),
            found_at: Instant::now(),
        }
    }

    fn step(version: u32) -> Step {
        let kind = Kind::secret();
        let version = version.to_string().into();
        Step {
            kind,
            version,
            patch: Default::default(),
            field_manager: "".into(),
            effect: Effect::Stamp,
            needs_barrier: false,
            goal: 1,
        }
    }

    fn failed() -> Outcome {
        Outcome::Failed("no".into())
    }

    /// A queue that has tried object `x` at versions 1 to `times`, each time with this outcome.
    fn after(times: u32, outcome: fn() -> Outcome) -> (Queue, Instant) {
        let mut queue = Queue::default();
        let now = Instant::now();
        for version in 1..=times {
            queue.finish(&address("x"), Some((step(version), outcome())), now);
        }
        (queue, now)
    }

    fn order(queue: &mut Queue) -> Vec<SmolStr> {
        std::iter::from_fn(|| queue.pop()).map(|job| job.address.name).collect()
    }

    #[test]
    fn urgent_jobs_go_first_and_then_releases() {
        let mut queue = Queue::default();
        let jobs =
            vec![job("stamp", Priority::Other), job("release", Priority::Release), job("urgent", Priority::Deletion)];
        queue.set_retries(jobs, Instant::now());
        assert_eq!(order(&mut queue), ["urgent", "release", "stamp"]);
    }

    #[test]
    fn an_object_that_failed_goes_behind_the_untried() {
        let (mut queue, now) = after(1, failed);
        queue.set_retries(vec![job("x", Priority::Other), job("y", Priority::Other)], now);
        assert_eq!(order(&mut queue), ["y", "x"]);
    }

    #[test]
    fn an_object_has_one_write_in_flight() {
        let (mut queue, now) = after(0, failed);
        assert!(queue.begin(&address("x"), &step(1), now));
        assert!(!queue.begin(&address("x"), &step(2), now));
        queue.finish(&address("x"), None, now);
        assert!(queue.begin(&address("x"), &step(2), now));
    }

    #[test]
    fn a_written_object_waits_for_the_index_to_show_a_newer_version() {
        let (mut queue, now) = after(1, || Outcome::Written);
        assert!(!queue.begin(&address("x"), &step(1), now + MAX_REVERTED_DELAY));
        assert!(queue.begin(&address("x"), &step(2), now));
    }

    #[test]
    fn the_delay_after_a_failure_doubles_up_to_a_limit() {
        for (failures, delay) in [(1, FIRST_DELAY), (2, FIRST_DELAY * 2), (40, MAX_FAILURE_DELAY)] {
            let (mut queue, now) = after(failures, failed);
            assert!(!queue.begin(&address("x"), &step(failures), now + delay - Duration::from_millis(1)));
            assert!(queue.begin(&address("x"), &step(failures), now + delay));
        }
    }

    /// Offers 1,000 objects once a second, and returns how many writes were let through in each second.
    fn writes_by_second(
        queue: &mut Queue,
        seconds: Range<u64>,
        start: Instant,
        outcome: fn() -> Outcome,
    ) -> Vec<usize> {
        let in_second = |second| {
            let now = start + Duration::from_secs(second);
            let mut writes = 0;
            queue.set_retries((0..1000).map(|i| job(&i.to_string(), Priority::Other)).collect(), now);
            while let Some(job) = queue.pop() {
                if queue.begin(&job.address, &step(1), now) {
                    queue.finish(&job.address, Some((step(1), outcome())), now);
                    writes += 1;
                }
            }
            writes
        };
        seconds.map(in_second).collect()
    }

    fn refused() -> Outcome {
        Outcome::Refused("no".into())
    }

    #[test]
    fn retries_of_many_refused_objects_die_down_to_one_in_five_seconds() {
        let writes = writes_by_second(&mut Queue::default(), 0..120, Instant::now(), refused);
        assert_eq!((writes[0], writes[20..].iter().sum::<usize>()), (1000, 20));
    }

    #[test]
    fn one_retry_that_succeeds_lets_all_the_others_follow() {
        let mut queue = Queue::default();
        let start = Instant::now();
        writes_by_second(&mut queue, 0..30, start, refused);
        assert_eq!(writes_by_second(&mut queue, 30..36, start, || Outcome::Written).iter().sum::<usize>(), 1000);
    }

    #[test]
    fn a_namespace_with_one_refused_object_gets_every_other_turn() {
        let mut queue = Queue::default();
        let start = Instant::now();
        writes_by_second(&mut queue, 0..30, start, refused);
        let other = Address { namespace: "b".into(), ..address("x") };
        let now = start + Duration::from_secs(60);
        (0..9).for_each(|_| queue.finish(&other, Some((step(1), refused())), start));
        let jobs = (0..1000).map(|i| job(&i.to_string(), Priority::Other));
        queue.set_retries(jobs.chain([Job { address: other.clone(), ..job("x", Priority::Other) }]).collect(), now);
        assert_eq!(queue.pop().unwrap().address, other);
    }

    /// A restore of etcd can bring back the very version that was patched.
    #[test]
    fn a_version_that_stays_after_its_patch_is_patched_again_in_the_end() {
        let (mut queue, now) = after(1, || Outcome::Written);
        queue.set_retries(vec![job("x", Priority::Other)], now + FORGET_AFTER);
        assert!(queue.begin(&address("x"), &step(1), now + FORGET_AFTER));
    }

    #[test]
    fn a_new_goal_is_tried_at_once() {
        let (mut queue, now) = after(5, failed);
        assert!(queue.begin(&address("x"), &Step { goal: 2, ..step(5) }, now));
    }

    #[test]
    fn a_repair_that_keeps_being_undone_backs_off() {
        let (mut queue, now) = after(REPORTED_REPEATS, || Outcome::Written);
        assert!(matches!(queue.back_off(&address("x")), Some(BackOff::Reverted)));
        assert!(!queue.begin(&address("x"), &step(99), now));
    }

    #[test]
    fn conflicts_cause_no_back_off() {
        let (mut queue, now) = after(10, || Outcome::Conflict);
        assert!(queue.back_off(&address("x")).is_none());
        assert!(queue.begin(&address("x"), &step(99), now));
    }

    #[test]
    fn an_object_that_was_left_alone_starts_afresh() {
        let (mut queue, now) = after(10, failed);
        queue.set_retries(Vec::new(), now + MAX_FAILURE_DELAY + FORGET_AFTER);
        assert!(queue.back_off(&address("x")).is_none());
    }
}
