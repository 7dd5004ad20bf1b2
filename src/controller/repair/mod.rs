//! Makes stored objects what the decision function wants: backfill, retraction, `latest` and the
//! release of finalizers are all this one loop. It never deletes an object.
//!
//! The `tracker` visits each object whose decision may have changed, and puts those that need a write
//! in the `backlog`, where a copy waits for its copier. The `worker` makes the writes, at a limited rate.

mod backlog;
mod barrier;
mod census;
mod changes;
mod job;
mod precondition;
mod queue;
#[cfg(test)]
mod simulation;
mod step;
mod tracker;
mod tracking;
mod visit;
mod worker;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{Context, supervisor::Served};
use barrier::Barrier;
pub use census::Breakdown;
use tracker::Tracker;
pub use tracking::{ProgressByPolicy, Report};
use worker::Repair;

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
        has_changed_objects: Notify::new(),
        has_findings: Notify::new(),
    };
    let _gauges = tracking::ClearGauges(&cx.shared.metrics);
    tokio::join!(
        repair.track(),
        repair.count_missing_copies(),
        repair.run_safety_net(),
        repair.report(progress),
        repair.dispatch()
    );
}
