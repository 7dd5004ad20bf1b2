//! Turns the stored policies into served ones: resolves their kinds, checks our RBAC, and keeps one
//! watch running for each table of the index.
//!
//! [`State::step`] takes every decision, and has no client, lock or clock. The driver in this file
//! feeds it events and carries out the actions that it returns.

mod access;
mod check;
mod paths;
mod readiness;
mod schedule;
mod serve;
mod state;
#[cfg(test)]
mod tests;
mod update;
mod watch_status;
mod watches;

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Instant,
};

use tokio::{sync::watch, time::sleep};

use super::{Context, RETRY_DELAY, changed, publish, registration::Own};
use crate::{
    cluster::{Error, Mirror, Query},
    index::Scope,
    installation::marked_kinds,
    object::{Catalog, Kind, Resource},
    shared::DedupedLog,
};
pub use readiness::Readiness;
use state::{Action, Event, Reply, State};
use update::Update;
pub use update::{Revision, Served};
use watches::Watches;

struct Driver<'a> {
    cx: &'a Arc<Context>,
    state: State,
    watches: Watches,
    served: &'a watch::Sender<Option<Served>>,
    log: DedupedLog,
}

pub async fn run(cx: &Arc<Context>, mut policies: watch::Receiver<Mirror>, served: &watch::Sender<Option<Served>>) {
    let mut kinds = cx.api.mirror(marked_kinds::query(&cx.options.namespace));
    kinds.wait_for(|mirror| mirror.is_loaded || mirror.error.is_some()).await.ok();
    let user = cx.shared.own_user.get().cloned().unwrap_or_default();
    let state = State::new(Own { user, namespace: cx.options.namespace.clone() }, Instant::now());
    let mut driver = Driver { cx, state, watches: Watches::new(), served, log: DedupedLog::default() };

    let mut event = Event::MarkedKinds(read_kinds(&mut kinds));
    policies.mark_changed();
    loop {
        driver.handle(event).await;
        driver.report_index_metrics();
        cx.shared.trim();
        event = tokio::select! {
            () = changed(&mut policies) => driver.read_policies(&mut policies),
            () = changed(&mut kinds) => Event::MarkedKinds(read_kinds(&mut kinds)),
            reports = driver.watches.next_reports() => Event::Watches(reports),
            () = cx.recheck_rbac.notified() => Event::WriteForbidden,
            () = sleep(RETRY_DELAY) => Event::Tick,
        };
    }
}

fn read_kinds(kinds: &mut watch::Receiver<Mirror>) -> BTreeSet<Resource> {
    marked_kinds::from_config_map(kinds.borrow_and_update().object().unwrap_or_default())
}

impl Driver<'_> {
    fn read_policies(&mut self, policies: &mut watch::Receiver<Mirror>) -> Event {
        let mirror = policies.borrow_and_update();
        if mirror.is_loaded {
            return Event::Policies(mirror.objects());
        }
        if mirror.error.as_ref().is_some_and(|error| error.is(404)) {
            self.log.warn("no policies", "install the CRD: kube-provenance crd | kubectl apply -f -");
            return Event::PolicyKindMissing;
        }
        Event::Tick
    }

    /// Returns when no action is left, so a check runs to its end before the next outside event.
    async fn handle(&mut self, event: Event) {
        let mut actions = VecDeque::from(self.state.step(event, Instant::now()));
        while let Some(action) = actions.pop_front() {
            if let Some(reply) = self.perform(action).await {
                actions.extend(self.state.step(Event::Reply(reply), Instant::now()));
            }
        }
    }

    async fn perform(&mut self, action: Action) -> Option<Reply> {
        let Context { api, options, .. } = &**self.cx;
        match action {
            Action::Discover => return Some(Reply::Discovered(self.discover().await)),
            Action::Probe(kinds) => return Some(Reply::Probed(self.probe(kinds).await)),
            Action::FindUnserved(catalog) => return Some(Reply::FoundUnserved(api.find_unserved(&catalog).await)),
            Action::CheckPaths(paths) => return Some(Reply::PathsChecked(paths::check_all(api, paths).await)),
            Action::CheckAccess(checks) => return Some(Reply::AccessChecked(access::check_all(api, checks).await)),
            Action::Remember(kinds) => {
                let written = marked_kinds::remember(api, &options.namespace, &kinds).await;
                return Some(Reply::Remembered(written.map(|()| kinds)));
            }
            Action::ForgetIfUnmarked(resource) => {
                if self.is_unmarked(&resource) {
                    // If this fails, the kind stays watched, and the next check tries again.
                    marked_kinds::forget(api, &options.namespace, &resource).await.ok();
                }
            }
            Action::LogCheck(outcome) => _ = self.log.ok_or_warn("cannot check the policies", outcome),
            Action::Serve(update) => self.serve(update),
        }
        None
    }

    async fn discover(&self) -> Result<Catalog, Error> {
        self.cx.api.check_ready().await?;
        self.cx.api.discover().await
    }

    async fn probe(&self, kinds: Vec<Kind>) -> Vec<(Kind, Result<(), Error>)> {
        let mut outcomes = Vec::new();
        for kind in kinds {
            let outcome = self.cx.api.probe(&Query::new(&kind, "")).await;
            outcomes.push((kind, outcome));
        }
        outcomes
    }

    /// False while a marked object could be missing from the index.
    fn is_unmarked(&self, resource: &str) -> bool {
        let world = self.cx.shared.world();
        let table = world.index.table(resource).filter(|table| table.knows(&Scope::All));
        table.is_some_and(|table| !table.has_marked_objects())
    }

    fn serve(&mut self, Update { tables, policies, marked_kinds, served }: Update) {
        // Tables and policies change under one hold of the lock. Otherwise a decision could apply a
        // new policy to a table that seems complete, but was read without the fields that it needs.
        let (dropped, _replaced) = self.cx.update_seen(|world| {
            world.set_known_policies(served.known_policies);
            world.set_marked_kinds(marked_kinds);
            (self.watches.reconcile(self.cx, world, tables), world.set_policies(policies))
        });
        dropped.into_iter().for_each(watches::drop_elsewhere);
        let ready = served.policies.iter().map(|(name, (_, readiness))| (name, readiness.is_ready().into()));
        self.cx.shared.metrics.policy_ready.replace(ready);
        publish(self.served, Some(served));
    }

    fn report_index_metrics(&self) {
        let metrics = &self.cx.shared.metrics;
        let now = Instant::now();
        let stale = self.state.watches.iter().map(|(name, status)| (name, status.down_for(now).as_secs() as i64));
        metrics.index_stale_seconds.replace(stale);
        let world = self.cx.shared.world();
        metrics.index_objects.replace(world.index.tables().map(|table| (&table.kind.resource, table.len() as i64)));
        let unreadable = world.index.tables().map(|table| (&table.kind.resource, table.unreadable().len() as i64));
        metrics.index_unreadable.replace(unreadable);
    }
}
