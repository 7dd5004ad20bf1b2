//! Takes jobs from the agenda, and makes their writes.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use anyhow::Context as _;
use futures_util::{StreamExt, TryStreamExt, stream, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::time::sleep_until;

use super::{
    Provider,
    agenda::{Job, Turn},
    feed::{Role, Site},
    looks::Look,
    plan::Step,
    row::Key,
};
use crate::{
    cluster::{Api, Error, attempts::Outcome, item},
    decision::World,
    installation::lookout::{self, Lookout, are_unchanged},
    object::{Catalog, Kind},
    shared::barrier::{Syncs, catch_up},
    syncagent::marks::command_to_free,
};

const LOOKS_AT_ONCE: usize = 8;
/// A job that has changed under us is usually due again at once, by the event that changed it.
const PAUSE: Duration = Duration::from_millis(100);

struct Worker<'a> {
    provider: &'a Provider,
    syncs: Syncs<Look>,
    /// For the copies that wait for a copier within their workspace.
    lookouts: Mutex<HashMap<Key, Lookout>>,
}

/// Where one object is written.
struct Target {
    api: Api,
    kind: Kind,
    url: String,
}

impl Provider {
    /// Never returns.
    pub(super) async fn dispatch(&self) {
        let worker = Worker { provider: self, syncs: Syncs::default(), lookouts: Mutex::default() };
        let mut changes = self.changes.subscribe();
        let mut running = FuturesUnordered::new();
        loop {
            changes.mark_unchanged();
            running
                .extend(std::iter::from_fn(|| self.state.lock().next_job(Instant::now())).map(|job| worker.work(job)));
            let next_due = self.state.lock().agenda.as_ref().and_then(|agenda| {
                worker.lookouts.lock().retain(|key, _| agenda.has_job(key));
                agenda.next_due()
            });
            tokio::select! {
                Some(()) = running.next() => {}
                _ = changes.changed() => {}
                () = sleep_until(next_due.unwrap_or_else(Instant::now).into()), if next_due.is_some() => {}
            }
        }
    }
}

fn passed() -> Turn {
    Turn::Passed { not_before: Instant::now() + PAUSE }
}

impl Worker<'_> {
    async fn work(&self, job: Job) {
        let turn = self
            .take_turn(&job)
            .await
            .unwrap_or_else(|error| Turn::Tried(job.step.clone(), outcome_of(&job.step, &error)));
        let mut state = self.provider.state.lock();
        if let Turn::Tried(_, outcome) = &turn {
            self.provider.metrics.writes.count(outcome.as_str());
            if let (Outcome::Written, Some(released)) = (outcome, &mut state.released) {
                released.insert(job.step.key.clone());
            }
        }
        if let Some(agenda) = &mut state.agenda {
            agenda.finish(&job.step.key, turn, Instant::now());
        }
    }

    async fn take_turn(&self, job: &Job) -> anyhow::Result<Turn> {
        let Some((target, asked)) = self.prepare(job) else { return Ok(passed()) };
        if let Some(not_before) = self.wait_for_copier(job, &target).await? {
            return Ok(Turn::Passed { not_before });
        }
        stream::iter(&asked)
            .map(Ok)
            .try_for_each_concurrent(LOOKS_AT_ONCE, |look| self.pass(look, job.found_at))
            .await?;
        let confirmed = self.provider.state.lock().planner().and_then(|planner| planner.confirmed(&job.step, &asked));
        let Some(step) = confirmed else { return Ok(passed()) };
        let outcome = match target.api.patch(&target.url, &step.patch).await {
            Ok(_) => Outcome::Written,
            Err(error) => outcome_of(&step, &error.into()),
        };
        Ok(Turn::Tried(step, outcome))
    }

    fn prepare(&self, Job { step, site, .. }: &Job) -> Option<(Target, BTreeSet<Look>)> {
        let state = self.provider.state.lock();
        let Key { workspace, address } = &step.key;
        let kind = state.memory.feed_of(&step.key)?.1.kind.clone();
        let url = item(&kind, &address.namespace, &address.name);
        let api = state.apis.get(site)?.workspace(workspace)?;
        Some((Target { api, kind, url }, state.planner()?.looks_before(step)))
    }

    /// A consumer's own tools may copy Secrets within the workspace. A bound object is the consumer's original,
    /// and someone is waiting for one that is being deleted.
    async fn wait_for_copier(&self, job: &Job, Target { api, kind, url }: &Target) -> Result<Option<Instant>, Error> {
        let key = &job.step.key;
        let catalog = {
            let memory = &self.provider.state.lock().memory;
            if memory.item(key).is_none_or(|item| item.bound.is_some() || item.is_deleting()) {
                return Ok(None);
            }
            let feeds = memory.feeds().filter(|(_, feed)| feed.site == job.site);
            Catalog { kinds: feeds.map(|(_, feed)| feed.kind.clone()).collect(), ..Catalog::default() }
        };
        let object = api.get_metadata(url).await?;
        let earlier = self.lookouts.lock().remove(key);
        let mut lookout = earlier.unwrap_or_else(|| Lookout::new(self.provider.options.patience));
        let not_before =
            match lookout.look(api, &catalog, &mut World::without_policies(), &[(kind, &object)]).await?.pop() {
                Some(lookout::Turn::NotBefore(due)) => Some(due),
                Some(lookout::Turn::Now(sources)) if !are_unchanged(api, &sources).await? => {
                    Some(Instant::now() + PAUSE)
                }
                Some(lookout::Turn::Now(_)) | None => None,
            };
        self.lookouts.lock().insert(key.clone(), lookout);
        Ok(not_before)
    }

    /// One list serves all the jobs that were found before it. One object is read for each, since our own last
    /// write may have changed it.
    async fn pass(&self, look: &Look, found_at: Instant) -> anyhow::Result<()> {
        match look {
            Look::List { .. } => self.syncs.unless_synced(look.clone(), found_at, self.sync(look)).await,
            Look::One { .. } => self.sync(look).await,
        }
    }

    async fn sync(&self, look: &Look) -> anyhow::Result<()> {
        let (api, kind, role) = self.place_of(look).context("the watches are starting again")?;
        let live = match api.list_metadata(&look.query(&kind, role)).await {
            // A consumer need not accept a claim.
            Err(error) if role == Role::Claimed && (error.is(403) || error.is(404)) => Vec::new(),
            listed => listed?,
        };
        let is_behind = || self.provider.state.lock().planner().is_none_or(|planner| planner.is_behind(look, &live));
        catch_up(self.provider.changes.subscribe(), &kind.resource, is_behind).await
    }

    fn place_of(&self, look: &Look) -> Option<(Api, Kind, Role)> {
        let state = self.provider.state.lock();
        let feed = state.memory.feed(look.feed())?;
        let api = state.apis.get(&feed.site)?;
        let api = if feed.site == Site::Service { api.clone() } else { api.workspace(look.workspace())? };
        Some((api, feed.kind.clone(), feed.role))
    }
}

fn outcome_of(step: &Step, error: &anyhow::Error) -> Outcome {
    match error.downcast_ref::<Error>() {
        Some(error) if error.is(403) && step.releases() => Outcome::Refused(format!(
            "{error}. If another binding has adopted it or the claim is withdrawn, the consumer frees it with `{}`",
            command_to_free(&step.key.address.namespace)
        )),
        Some(error) => Outcome::of_failure(error),
        None => Outcome::Failed(error.to_string()),
    }
}
