//! Which of repair's jobs goes next: the writes in flight, and the retries in their order.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Instant,
};

use super::{
    backlog::Backlog,
    job::{Job, Priority},
    step::{Effect, Step},
};
use crate::{
    cluster::attempts::{Attempts, BackOff, Outcome, Purpose, Write},
    decision::World,
    object::Address,
};

#[derive(Default)]
pub struct Queue {
    retries: VecDeque<Job>,
    /// Each with its sources.
    in_flight: HashMap<Address, Vec<Address>>,
    attempts: Attempts<Address>,
}

impl Queue {
    pub fn offer_retries(&mut self, backlog: &Backlog, now: Instant) {
        self.set_retries(backlog.handed_out().map(|(_, job)| Job { found_at: now, ..job.clone() }).collect(), now);
    }

    /// `jobs` are all that have been handed out and are still wanted.
    fn set_retries(&mut self, mut jobs: Vec<Job>, now: Instant) {
        let pending: HashSet<_> = jobs.iter().map(|job| &job.address).collect();
        self.attempts.forget_settled(|address| pending.contains(address), now);
        jobs.sort_by_cached_key(|job| (job.wanted.priority, self.attempts.rank(&job.address)));
        self.retries = jobs.into();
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

    fn is_backing_off(&self, Job { address, wanted, .. }: &Job, now: Instant) -> bool {
        let purpose = if wanted.priority > Priority::Release { Purpose::Other } else { Purpose::Release };
        self.attempts.is_backing_off(address, wanted.goal, purpose, now)
    }

    fn begin(&mut self, address: &Address, step: &Step, now: Instant) -> bool {
        !self.in_flight.contains_key(address)
            && self.attempts.begin(address, &write_of(step), now)
            && self.in_flight.insert(address.clone(), Vec::new()).is_none()
    }

    /// `done` is `None` if no write was tried.
    pub fn finish(&mut self, address: &Address, done: Option<(Step, Outcome)>, now: Instant) {
        self.in_flight.remove(address);
        if let Some((step, outcome)) = done {
            self.attempts.finish(address, write_of(&step), outcome, now);
        }
    }

    pub fn back_off(&self, address: &Address) -> Option<BackOff> {
        self.attempts.back_off(address)
    }
}

fn write_of(step: &Step) -> Write {
    let purpose = if step.effect == Effect::Release { Purpose::Release } else { Purpose::Other };
    Write { goal: step.goal, version: step.version.clone(), purpose }
}

#[cfg(test)]
mod tests {
    use std::{ops::Range, sync::Arc, time::Duration};

    use smol_str::SmolStr;

    use super::*;
    use crate::{cluster::attempts::*, controller::repair::job::Wanted, object::Kind};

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
