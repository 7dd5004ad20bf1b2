//! The objects that need a write. A copy first waits for its copier. Then each is handed out once in the order
//! of finding, and from then on as a retry.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::job::{Job, Key, Priority, Wanted};
use crate::{
    object::Address,
    yielding::{Activity, Standing, Wait},
};

pub struct Backlog {
    pub activity: Activity,
    jobs: BTreeMap<Key, Pending>,
    /// By the time at which to look at each again.
    waiting: BTreeMap<(Instant, u64), Key>,
    fresh: BTreeMap<(Priority, u64), Key>,
    handed_out: BTreeSet<Key>,
    found: u64,
}

struct Pending {
    job: Job,
    /// In the order of finding.
    number: u64,
    wait: Option<Wait>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    WaitingUntil(Instant),
    Fresh,
    HandedOut,
}

impl Backlog {
    pub fn new(patience: Duration) -> Self {
        Self {
            activity: Activity::new(patience),
            jobs: BTreeMap::new(),
            waiting: BTreeMap::new(),
            fresh: BTreeMap::new(),
            handed_out: BTreeSet::new(),
            found: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    pub fn wanted(&self, key: &Key) -> Option<Wanted> {
        self.jobs.get(key).map(|pending| pending.job.wanted)
    }

    pub fn is_handed_out(&self, key: &Key) -> bool {
        self.handed_out.contains(key)
    }

    /// A job that is found again keeps its place, so that a tenant gains nothing by touching an object.
    /// With a `standing`, the write yields to a copier.
    pub fn set(&mut self, key: &Key, address: Address, wanted: Wanted, standing: Option<Standing>, now: Instant) {
        let earlier = self.take(key).filter(|earlier| earlier.job.address == address);
        let place = earlier.as_ref().filter(|earlier| earlier.job.wanted == wanted);
        let (number, stage) = match place {
            Some(earlier) => (earlier.number, earlier.stage),
            None => {
                self.found += 1;
                (self.found, Stage::Fresh)
            }
        };
        let sources = standing.as_ref().map(|standing| standing.sources.clone()).unwrap_or_default();
        let wait = standing.map(|standing| match earlier.and_then(|earlier| earlier.wait) {
            Some(mut wait) => {
                wait.update(standing, now);
                wait
            }
            None if wanted.priority == Priority::Hold => Wait::begin_urgent(standing, now),
            None => Wait::begin(standing, now),
        });
        let job = Job { key: key.clone(), address, wanted, sources, found_at: now };
        self.put(key.clone(), Pending { job, number, wait, stage }, now);
    }

    pub fn remove(&mut self, key: &Key) {
        self.take(key);
    }

    /// Files the job as waiting if it is not due, and otherwise as far along as it was.
    fn put(&mut self, key: Key, mut pending: Pending, now: Instant) {
        pending.stage = match (pending.wait.as_mut().and_then(|wait| self.activity.postpone(wait, now)), pending.stage)
        {
            (Some(due), _) => Stage::WaitingUntil(due),
            (_, Stage::HandedOut) => Stage::HandedOut,
            (_, Stage::WaitingUntil(_) | Stage::Fresh) => Stage::Fresh,
        };
        match pending.stage {
            Stage::WaitingUntil(due) => _ = self.waiting.insert((due, pending.number), key.clone()),
            Stage::Fresh => _ = self.fresh.insert((pending.job.wanted.priority, pending.number), key.clone()),
            Stage::HandedOut => _ = self.handed_out.insert(key.clone()),
        }
        self.jobs.insert(key, pending);
    }

    fn take(&mut self, key: &Key) -> Option<Pending> {
        let pending = self.jobs.remove(key)?;
        match pending.stage {
            Stage::WaitingUntil(due) => _ = self.waiting.remove(&(due, pending.number)),
            Stage::Fresh => _ = self.fresh.remove(&(pending.job.wanted.priority, pending.number)),
            Stage::HandedOut => _ = self.handed_out.remove(key),
        }
        Some(pending)
    }

    /// A copier may have gone back to work since the job was handed out.
    pub fn is_due(&mut self, job: &Job, now: Instant) -> bool {
        let wait = self.jobs.get_mut(&job.key).and_then(|pending| pending.wait.as_mut());
        wait.is_none_or(|wait| self.activity.postpone(wait, now).is_none())
    }

    /// When the first job that waits may be due.
    pub fn next_due(&self) -> Option<Instant> {
        self.waiting.keys().next().map(|(due, _)| *due)
    }

    /// The first job that is due and has not been handed out, unless a more urgent one waits elsewhere.
    pub fn next_fresh(&mut self, elsewhere: Option<Priority>, now: Instant) -> Option<Job> {
        self.wake(now);
        let ((priority, _), key) = self.fresh.first_key_value()?;
        if elsewhere.is_some_and(|elsewhere| elsewhere < *priority) {
            return None;
        }
        let key = key.clone();
        let mut pending = self.take(&key)?;
        pending.stage = Stage::HandedOut;
        let job = pending.job.clone();
        self.handed_out.insert(key.clone());
        self.jobs.insert(key, pending);
        Some(job)
    }

    /// Looks again at some of the jobs whose time has come. Not at all of them: admission shares this thread.
    fn wake(&mut self, now: Instant) {
        const AT_ONCE: usize = 256;
        let due: Vec<_> = self.waiting.range(..=(now, u64::MAX)).take(AT_ONCE).map(|(_, key)| key.clone()).collect();
        for key in due {
            let Some(mut pending) = self.take(&key) else { continue };
            // What the barrier checks must be as new as the end of the wait.
            pending.job.found_at = now;
            self.put(key, pending, now);
        }
    }

    pub fn handed_out(&self) -> impl Iterator<Item = (&Key, &Job)> {
        self.handed_out.iter().filter_map(|key| Some((key, &self.jobs.get(key)?.job)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(10);

    struct Fixture {
        backlog: Backlog,
        now: Instant,
    }

    impl Fixture {
        fn new() -> Self {
            Self { backlog: Backlog::new(PATIENCE), now: Instant::now() }
        }

        fn set(&mut self, id: u32, priority: Priority, goal: u64, standing: Option<Standing>) {
            let address = Address { resource: "secrets".into(), namespace: "a".into(), name: id.to_string().into() };
            self.backlog.set(&("secrets".into(), id), address, Wanted { priority, goal }, standing, self.now);
        }

        fn fresh(&mut self) -> Vec<String> {
            std::iter::from_fn(|| self.backlog.next_fresh(None, self.now)).map(|job| job.address.name.into()).collect()
        }
    }

    #[test]
    fn deletions_go_first_then_releases_and_then_the_rest_as_found() {
        let mut it = Fixture::new();
        for (id, priority) in
            [(4, Priority::Other), (3, Priority::Other), (2, Priority::Release), (1, Priority::Deletion)]
        {
            it.set(id, priority, 0, None);
        }
        assert_eq!(it.fresh(), ["1", "2", "4", "3"]);
    }

    #[test]
    fn a_job_that_was_handed_out_is_fresh_again_only_with_a_new_goal() {
        let mut it = Fixture::new();
        [1, 2].into_iter().for_each(|id| it.set(id, Priority::Other, 0, None));
        it.fresh();
        it.set(1, Priority::Other, 0, None);
        it.set(2, Priority::Other, 1, None);
        assert_eq!(it.fresh(), ["2"]);
    }

    #[test]
    fn a_fresh_job_waits_behind_the_retry_of_a_release() {
        let mut it = Fixture::new();
        it.set(1, Priority::Other, 0, None);
        assert!(it.backlog.next_fresh(Some(Priority::Release), it.now).is_none());
        assert!(it.backlog.next_fresh(Some(Priority::Other), it.now).is_some());
    }

    #[test]
    fn a_copy_that_waits_holds_up_no_other_job() {
        let mut it = Fixture::new();
        it.set(1, Priority::Release, 0, Some(Standing::default()));
        it.set(2, Priority::Other, 0, None);
        assert_eq!(it.fresh(), ["2"]);
        it.now += PATIENCE;
        assert_eq!(it.fresh(), ["1"]);
    }

    #[test]
    fn the_second_write_to_a_copy_does_not_wait_again() {
        let mut it = Fixture::new();
        it.set(1, Priority::Release, 0, Some(Standing::default()));
        it.now += PATIENCE;
        it.fresh();
        it.set(1, Priority::Other, 1, Some(Standing::default()));
        assert_eq!(it.fresh(), ["1"]);
    }
}
