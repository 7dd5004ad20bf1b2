//! Repair, from the real tracker, backlog, queue and preconditions. Only the calls to the API server are played.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::{
    PATIENCE, Safeguard, TICK,
    replica::Replica,
    store::{Store, version_of},
};
use crate::{
    cluster::attempts::Outcome,
    controller::repair::{
        Breakdown,
        job::Job,
        precondition::{Precondition, confirmed, preconditions},
        queue::Queue,
        step::Step,
        tracker::{IndexEvents, Tracker},
    },
    object::{Address, Kind},
    shared::barrier::CATCH_UP_TIMEOUT,
};

pub struct Leader {
    pub tracker: Tracker,
    queue: Queue,
    at_barrier: Option<AtBarrier>,
    without: Option<Safeguard>,
}

struct AtBarrier {
    job: Job,
    planned: Step,
    asked: Vec<Precondition>,
    since: Instant,
}

impl Leader {
    pub fn new(without: Option<Safeguard>) -> Self {
        let patience = if without == Some(Safeguard::Patience) { Duration::ZERO } else { TICK * PATIENCE };
        let tracker = Tracker::new(Breakdown::ClusterWide, patience);
        Self { tracker, queue: Queue::default(), at_barrier: None, without }
    }

    pub fn is_idle(&self) -> bool {
        self.tracker.backlog.len() == 0 && self.at_barrier.is_none()
    }

    /// At most one write a tick. If there is one, `finish` must follow.
    pub fn next_write(&mut self, replica: &Replica, store: &Store, now: Instant) -> Option<(Address, Step)> {
        let world = &replica.world;
        self.tracker.note(IndexEvents::take(&world.index), now);
        while self.tracker.is_behind() {
            self.tracker.step(world, now);
        }
        self.queue.offer_retries(&self.tracker.backlog, now);
        let waiting = self.at_barrier.take().or_else(|| self.start(replica, now))?;
        let AtBarrier { job, planned, asked, since } = &waiting;

        let has_caught_up = |precondition| has_caught_up(precondition, job, replica, store);
        if self.without != Some(Safeguard::Barrier) && !asked.iter().all(has_caught_up) {
            match now < *since + CATCH_UP_TIMEOUT {
                true => self.at_barrier = Some(waiting),
                false => self.finish(&waiting.job.address, waiting.planned, Outcome::Failed("behind".into()), now),
            }
            return None;
        }
        let mut sources = job.sources.iter().filter(|_| self.without != Some(Safeguard::LastLookAtSource));
        let are_unchanged =
            sources.all(|source| store.objects.get(&source.address).map(version_of) == Some(&source.version));
        let step =
            confirmed(world, job, planned, asked).filter(|_| are_unchanged && self.tracker.backlog.is_due(job, now));
        if step.is_none() {
            self.queue.finish(&job.address, None, now);
        }
        Some((job.address.clone(), step?))
    }

    fn start(&mut self, Replica { world, .. }: &Replica, now: Instant) -> Option<AtBarrier> {
        loop {
            let job = self.queue.next(&mut self.tracker.backlog, now)?;
            if let Some(job) = self.queue.start(job, &mut self.tracker.backlog, world, now) {
                let planned = Step::plan(world, &job.address)?;
                return Some(AtBarrier { asked: preconditions(world, &job, &planned), job, planned, since: now });
            }
        }
    }

    pub fn finish(&mut self, address: &Address, step: Step, outcome: Outcome, now: Instant) {
        self.queue.finish(address, Some((step, outcome)), now);
    }
}

fn has_caught_up(precondition: &Precondition, job: &Job, replica: &Replica, store: &Store) -> bool {
    let has_reached = |kind: &Kind, is_asked_for: &dyn Fn(&Value) -> bool| {
        let table = replica.world.index.table(&kind.resource).unwrap();
        store.list(&kind.resource).filter(|live| is_asked_for(live)).all(|live| !table.is_behind(version_of(live)))
    };
    let namespace = job.address.namespace.as_str();
    match precondition {
        Precondition::Policies => store.list(&crate::policy::crd::kind().resource).eq(replica.stored_policies.values()),
        Precondition::Keys => true,
        Precondition::LiveWatch(kind) => has_reached(kind, &|_| true),
        Precondition::Namespace => has_reached(&Kind::namespace(), &|live| live["metadata"]["name"] == namespace),
        Precondition::Referrers(kind) => has_reached(kind, &|live| live["metadata"]["namespace"] == namespace),
    }
}
