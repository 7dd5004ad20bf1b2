//! Makes stored objects what the decision function wants: backfill, retraction, `latest` and the
//! release of finalizers are all this one loop. It never deletes an object.
//!
//! The `tracker` visits each object whose decision may have changed, and puts those that need a write
//! in the `backlog`, where a copy waits for its copier. This file makes the writes, at a limited rate.

mod backlog;
mod barrier;
mod census;
mod changes;
mod precondition;
mod queue;
#[cfg(test)]
mod simulation;
mod step;
mod tracker;
mod tracking;
mod visit;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{MissedTickBehavior, interval, timeout_at},
};

use super::{Context, supervisor::Served};
use crate::{cluster::item, installation::lookout::are_unchanged};
use barrier::Barrier;
pub use census::Breakdown;
use precondition::{confirmed, preconditions};
use queue::{Job, Outcome, Queue};
use step::{Effect, Step};
use tracker::Tracker;
pub use tracking::{ProgressByPolicy, Report};

const CONCURRENCY: usize = 8;

/// All of it runs in one task, so its locks are never contended.
struct Repair<'a> {
    cx: &'a Context,
    barrier: Barrier<'a>,
    tracker: Mutex<Tracker>,
    queue: Mutex<Queue>,
    has_work: Notify,
    has_findings: Notify,
}

pub async fn run(
    cx: &Arc<Context>,
    served: watch::Receiver<Option<Served>>,
    progress: &watch::Sender<Option<ProgressByPolicy>>,
) {
    let repair = Repair {
        cx,
        barrier: Barrier::new(cx, served),
        tracker: Tracker::new(cx.options.breakdown, cx.options.copier_patience).into(),
        queue: Mutex::default(),
        has_work: Notify::new(),
        has_findings: Notify::new(),
    };
    let _gauges = tracking::ClearGauges(&cx.shared.metrics);
    tokio::join!(repair.track(), repair.run_safety_net(), repair.report(progress), repair.dispatch());
}

impl Repair<'_> {
    async fn dispatch(&self) {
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
            Err(error) if error.is(409) || error.is(404) => Outcome::Conflict,
            Err(error) => {
                if error.is(403) {
                    self.cx.recheck_rbac.notify_one();
                }
                let is_refusal = [400, 403, 413, 422].into_iter().any(|code| error.is(code));
                if is_refusal { Outcome::Refused(error.to_string()) } else { Outcome::Failed(error.to_string()) }
            }
        };
        Some((step, outcome))
    }
}
