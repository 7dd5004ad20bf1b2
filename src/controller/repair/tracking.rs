//! Drives the tracker, in steps so short that admission is never kept waiting for the lock or the core,
//! and publishes what it has found.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use smol_str::SmolStr;
use tokio::{
    sync::watch,
    task::yield_now,
    time::{sleep, timeout},
};

use super::{
    Repair,
    census::{Census, Column, Count},
    job::Job,
    queue::Queue,
    tracker::{Check, IndexEvents, Tracker},
};
use crate::{
    cluster::attempts::BackOff,
    controller::{changed, publish},
    decision::World,
    judge::MissingSearch,
    policy::crd::Progress,
    shared::Metrics,
};

/// How long the world's read lock is held at a time.
const SLICE: Duration = Duration::from_micros(250);
/// After this much work without a pause, tracking rests for as long. So it takes at most half a core.
const STINT: Duration = Duration::from_millis(2);
/// The safety net checks this many objects a second, whatever the size of the cluster.
const CHECKS_A_SECOND: usize = 50;
/// A burst of changes makes one search for missing copies.
const SEARCH_DELAY: Duration = Duration::from_secs(1);
/// That search rests this many times as long as it works, whatever tenants give it to do.
const SEARCH_REST: u32 = 30;
/// Two reports are at least this far apart, and this many times as far as one takes.
const REPORT_REST: (Duration, u32) = (Duration::from_millis(100), 10);
/// Retries are offered this often even without a change, since back-offs expire.
const REVISIT: Duration = Duration::from_millis(500);

pub type ProgressByPolicy = BTreeMap<SmolStr, Report>;

#[derive(Clone, Default, PartialEq)]
pub struct Report {
    pub counts: Progress,
    /// Why the first of the policy's objects that cannot be repaired cannot.
    pub failure: Option<String>,
}

impl Repair<'_> {
    pub(super) async fn track(&self) {
        let mut changes = self.cx.shared.changes();
        let mut worked = Duration::ZERO;
        loop {
            changes.mark_unchanged();
            let began = Instant::now();
            let events = IndexEvents::take(&self.cx.shared.world().index);
            let has_changed_objects = events.has_changed_objects();
            self.tracker.lock().note(events, began);
            if has_changed_objects || self.tracker.lock().is_passing() {
                self.has_changed_objects.notify_one();
            }
            if !self.tracker.lock().is_behind() {
                changed(&mut changes).await;
                continue;
            }
            self.for_one_slice(|tracker, world| {
                tracker.step(world, began);
                tracker.is_behind()
            });
            self.announce_findings();
            worked += began.elapsed();
            match worked > STINT {
                true => sleep(std::mem::take(&mut worked)).await,
                false => yield_now().await,
            }
        }
    }

    /// Repeats `step` while it returns true and the slice lasts. Returns what it returned last.
    fn for_one_slice(&self, mut step: impl FnMut(&mut Tracker, &World) -> bool) -> bool {
        let mut tracker = self.tracker.lock();
        let world = self.cx.shared.world();
        let began = Instant::now();
        while step(&mut tracker, &world) {
            if began.elapsed() > SLICE {
                return true;
            }
        }
        false
    }

    fn announce_findings(&self) {
        let mut tracker = self.tracker.lock();
        let gauge = &self.cx.shared.metrics.repair_queue;
        tracker.log.write();
        gauge.set(gauge.get().max(tracker.backlog.len() as i64));
        self.cx.shared.trim();
        self.has_work.notify_one();
        self.has_findings.notify_one();
    }

    /// A change of a bare object starts no search: with it or without it, a copy of its name is missing.
    pub(super) async fn count_missing_copies(&self) {
        loop {
            self.has_changed_objects.notified().await;
            sleep(SEARCH_DELAY).await;
            // The first pass goes on asking for a search until it ends.
            if !self.tracker.lock().has_seen_all() {
                continue;
            }
            // This search will see what has changed meanwhile.
            self.has_changed_objects.notified().now_or_never();
            let mut search = MissingSearch::new(&self.cx.shared.world());
            let mut goes_on = true;
            while goes_on {
                let began = Instant::now();
                goes_on = self.for_one_slice(|_, world| search.step(world));
                self.cx.shared.trim();
                sleep(began.elapsed() * SEARCH_REST).await;
            }
            self.tracker.lock().census.set_missing(search.found, self.cx.options.breakdown);
            self.has_findings.notify_one();
        }
    }

    pub(super) async fn run_safety_net(&self) {
        loop {
            sleep(Duration::from_secs(1)).await;
            let mut checked = 0;
            let mut missed = Vec::new();
            while self.for_one_slice(|tracker, world| {
                let check = tracker.check(world, Instant::now());
                checked += usize::from(check != Check::Skipped);
                let goes_on = check != Check::Paused && checked < CHECKS_A_SECOND;
                if let Check::Missed(address) = check {
                    missed.push(address);
                }
                goes_on
            }) {
                yield_now().await;
            }
            for address in missed {
                let object = address.map(|address| address.to_string());
                tracing::warn!(object, "the safety net found a change that was missed; please report this");
                self.cx.shared.metrics.repair_missed.inc();
                self.announce_findings();
            }
        }
    }

    pub(super) async fn report(&self, progress: &watch::Sender<Option<ProgressByPolicy>>) {
        loop {
            let began = Instant::now();
            let has_retries = self.report_once(progress);
            sleep(REPORT_REST.0.max(began.elapsed() * REPORT_REST.1)).await;
            match has_retries {
                true => drop(timeout(REVISIT, self.has_findings.notified()).await),
                false => self.has_findings.notified().await,
            }
        }
    }

    /// Also offers the retries anew. Returns whether any job is left.
    fn report_once(&self, progress: &watch::Sender<Option<ProgressByPolicy>>) -> bool {
        let tracker = self.tracker.lock();
        let mut queue = self.queue.lock();
        let metrics = &self.cx.shared.metrics;
        queue.offer_retries(&tracker.backlog, Instant::now());
        self.has_work.notify_one();
        if tracker.has_seen_all() {
            tracker.census.report(metrics);
            let (reports, backed_off) = reports(&tracker, &queue);
            metrics.repair_backed_off.set(backed_off);
            publish(progress, Some(reports));
        }
        // The queue is not called empty while a visit that is due could fill it again.
        let least = i64::from(tracker.is_behind() && metrics.repair_queue.get() > 0);
        metrics.repair_queue.set(least.max(tracker.backlog.len() as i64));
        tracker.backlog.len() > 0
    }
}

/// With the number of objects that repair has backed off from.
fn reports(tracker: &Tracker, queue: &Queue) -> (ProgressByPolicy, i64) {
    let report = |(policy, counts)| (policy, Report { counts, failure: None });
    let (mut reports, mut backed_off): (ProgressByPolicy, _) =
        (tracker.census.by_policy().into_iter().map(report).collect(), 0);
    for (key, Job { address, .. }) in tracker.backlog.handed_out() {
        let Some(back_off) = queue.back_off(address) else { continue };
        backed_off += 1;
        for count in tracker.counts_of(key) {
            let Count::OfPolicy(policy, Column::Pending) = count else { continue };
            let report = reports.entry(policy.clone()).or_default();
            report.counts.backed_off += 1;
            if let BackOff::Failure(cause) = &back_off {
                report.failure.get_or_insert_with(|| format!("cannot repair {address}: {cause}"));
            }
        }
    }
    (reports, backed_off)
}

/// Clears the leader's gauges when leadership ends. A sum over replicas would count them twice.
pub struct ClearGauges<'a>(pub &'a Metrics);

impl Drop for ClearGauges<'_> {
    fn drop(&mut self) {
        Census::default().report(self.0);
        self.0.copies.replace::<&str>([]);
        self.0.repair_queue.set(0);
        self.0.repair_backed_off.set(0);
    }
}
