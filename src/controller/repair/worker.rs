//! Taking jobs from the queue and writing their patches.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{MissedTickBehavior, interval, timeout_at},
};

use super::{
    barrier::Barrier,
    job::Job,
    precondition::{confirmed, preconditions},
    queue::Queue,
    step::{Effect, Step},
    tracker::Tracker,
};
use crate::{
    cluster::{attempts::Outcome, item},
    controller::Context,
    installation::lookout::are_unchanged,
};

const CONCURRENCY: usize = 8;

/// All of it runs in one task, so its locks are never contended.
pub(super) struct Repair<'a> {
    pub cx: &'a Context,
    pub barrier: Barrier<'a>,
    pub tracker: Mutex<Tracker>,
    pub queue: Mutex<Queue>,
    pub has_work: Notify,
    pub has_changed_objects: Notify,
    pub has_findings: Notify,
}

impl Repair<'_> {
    pub async fn dispatch(&self) {
        let mut rate_limit = interval(Duration::from_secs(1) / self.cx.options.repair_rate.max(1));
        rate_limit.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Wait for the rate limit before choosing the job, so that a release found meanwhile goes first.
        let jobs = stream::unfold(rate_limit, |mut rate_limit| async move {
            rate_limit.tick().await;
            Some((self.next_job().await, rate_limit))
        });
        jobs.for_each_concurrent(CONCURRENCY, |job| self.work(job)).await;
    }

    async fn next_job(&self) -> Job {
        loop {
            let Some(job) = self.pop() else {
                self.await_work().await;
                continue;
            };
            if let Some(job) = self.begin(job) {
                return job;
            }
            tokio::task::consume_budget().await;
        }
    }

    async fn await_work(&self) {
        let next_due = self.tracker.lock().backlog.next_due();
        match next_due {
            Some(due) => drop(timeout_at(due.into(), self.has_work.notified()).await),
            None => self.has_work.notified().await,
        }
    }

    fn pop(&self) -> Option<Job> {
        self.queue.lock().next(&mut self.tracker.lock().backlog, Instant::now())
    }

    fn begin(&self, job: Job) -> Option<Job> {
        self.queue.lock().start(job, &mut self.tracker.lock().backlog, &self.cx.shared.world(), Instant::now())
    }

    async fn work(&self, job: Job) {
        let done = self.write(&job).await;
        if let Some((_, outcome)) = &done {
            self.cx.shared.metrics.count_repair(outcome.as_str());
        }
        self.queue.lock().finish(&job.address, done, Instant::now());
    }

    async fn write(&self, job: &Job) -> Option<(Step, Outcome)> {
        let planned = Step::plan(&self.cx.shared.world(), &job.address)?;
        let asked = preconditions(&self.cx.shared.world(), job, &planned);
        let sources_are_unchanged = async {
            self.barrier.check_not_restored(job, &planned.kind).await?;
            self.barrier.wait(job, &asked).await?;
            anyhow::Ok(are_unchanged(&self.cx.api, &job.sources).await?)
        };
        match sources_are_unchanged.await {
            Ok(true) if self.tracker.lock().backlog.is_due(job, Instant::now()) => {}
            // The copier has work again, and so the job gets a new wait.
            Ok(_) => return None,
            Err(cause) => return Some((planned, Outcome::Failed(cause.to_string()))),
        }
        let step = confirmed(&self.cx.shared.world(), job, &planned, &asked)?;
        let url = item(&step.kind, &job.address.namespace, &job.address.name);
        let outcome = match self.cx.api.patch_as(&step.field_manager, &url, &step.patch).await {
            Ok(reply) if step.effect == Effect::Stamp && reply.resource_version == step.version => {
                Outcome::Failed("the API server did not call the webhook, or it changed nothing".into())
            }
            Ok(_) => Outcome::Written,
            Err(error) => {
                if error.is(403) {
                    self.cx.recheck_rbac.notify_one();
                }
                Outcome::of_failure(&error)
            }
        };
        Some((step, outcome))
    }
}
