//! One shard's virtual workspace. The watches say which namespaces need a look. Every write then rests
//! on a fresh read of that namespace, so a watch that is late or down releases nothing early.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{interval, sleep},
};

use super::{
    memory::Memory,
    place::Place,
    plan::{Change, Planner},
};
use crate::{
    cluster::{Api, Error, Parser, Query, WatchEvent, found, item, object_parser},
    decision::World,
    installation::lookout::{Lookout, Turn, are_unchanged},
    object::{Catalog, Keys, Kind, Object, Resource, names},
    shared::{DedupedLog, Latch, Shared},
};

/// Each workspace gets at most one of these, so a consumer whose writes are slow holds up no other.
const CONCURRENCY: usize = 8;
/// No write begins after this. The rest waits for the retry.
const LONGEST_TURN: Duration = Duration::from_secs(5);
/// Bounds a loop with a consumer's webhook that undoes our writes.
const SHORTEST_TURN: Duration = Duration::from_millis(200);
/// A plan takes a whole namespace, so a burst of events gets one for each time of this length.
const GATHERING: Duration = Duration::from_millis(100);
const RETRY_EVERY: Duration = Duration::from_secs(5);

pub struct Endpoint {
    pub api: Api,
    pub planner: Planner,
    pub patience: Duration,
    /// For the places in which a copy waits for its copier.
    pub lookouts: Mutex<BTreeMap<Place, Lookout>>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unfinished {
    #[error("a copy waits for its copier to be quiet")]
    Yielded,
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Endpoint {
    /// Never returns. Sets `listed` once every kind has been listed.
    pub async fn keep_holding(&self, shared: &Shared, listed: &Latch) {
        let memory = Mutex::new(Memory::default());
        let has_news = Notify::new();
        let watch = async |kind: &Kind| {
            let mut log = DedupedLog::default();
            let on = |event| {
                if let WatchEvent::Failed(error) = &event {
                    log.warn("watch lost", format!("{}: {error}", kind.resource));
                }
                memory.lock().apply(&kind.resource, event);
                has_news.notify_one();
            };
            self.api.all_workspaces().list_and_watch(self.query(kind, ""), self.parser(kind), on).await;
        };
        tokio::join!(join_all(self.planner.kinds.iter().map(watch)), self.dispatch(shared, listed, &memory, &has_news));
    }

    async fn dispatch(&self, shared: &Shared, listed: &Latch, memory: &Mutex<Memory>, has_news: &Notify) {
        let mut running = FuturesUnordered::new();
        let mut busy = BTreeSet::new();
        let mut failed = BTreeMap::<Place, Unfinished>::new();
        let mut retry = interval(RETRY_EVERY);
        loop {
            if memory.lock().has_listed(&self.planner.kinds) {
                listed.set();
            }
            while running.len() < CONCURRENCY {
                let Some(place) = memory.lock().next_due(&self.planner, &busy) else { break };
                busy.insert(place.workspace.clone());
                let held = memory.lock().held_kinds(&self.planner, &place);
                running.push(async move {
                    let mut written = 0;
                    let work = self.reconcile(&place, &held, LONGEST_TURN, &mut written);
                    let (outcome, ()) = tokio::join!(work, sleep(SHORTEST_TURN));
                    (0..written).for_each(|_| shared.metrics.count_repair("written"));
                    (outcome, place)
                });
            }
            tokio::select! {
                Some((outcome, place)) = running.next() => {
                    busy.remove(&place.workspace);
                    report(shared, &place, &outcome, failed.remove(&place));
                    if matches!(&outcome, Err(Unfinished::Failed(error)) if error.is(409)) {
                        memory.lock().revisit(&self.planner, &place);
                    }
                    failed.extend(outcome.err().map(|error| (place, error)));
                }
                _ = retry.tick() => {
                    let mut memory = memory.lock();
                    failed.retain(|place, _| memory.revisit(&self.planner, place));
                    self.lookouts.lock().retain(|place, _| failed.contains_key(place) || busy.contains(&place.workspace));
                }
                () = has_news.notified().then(|()| sleep(GATHERING)) => {}
            }
            shared
                .metrics
                .repair_backed_off
                .set(failed.values().filter(|why| **why != Unfinished::Yielded).count() as i64);
        }
    }

    /// Counts the objects that it changes in `written`, and returns the first failure. `held` are the kinds of
    /// which the place is known to have a held object.
    pub async fn reconcile(
        &self,
        place: &Place,
        held: &BTreeSet<Resource>,
        longest: Duration,
        written: &mut usize,
    ) -> Result<(), Unfinished> {
        let Some(api) = self.api.workspace(&place.workspace) else { return Ok(()) };
        // Referrers are read last, so that a release rests on the newest word.
        let mut kinds: Vec<_> = self.planner.kinds.iter().collect();
        kinds.sort_by_key(|kind| self.planner.is_bound(kind));
        let mut objects = Vec::new();
        for kind in kinds {
            let each = |page: Vec<Object>| objects.extend(page.into_iter().map(|object| (kind, object)));
            // A consumer need not accept a claim. But no refusal shows that a referrer or a hold is gone.
            let may_be_unclaimed = !self.planner.is_bound(kind) && !held.contains(&kind.resource);
            match api.list(&self.query(kind, &place.namespace), &object_parser(self.planner.extracts(kind)), each).await
            {
                Err(error) if may_be_unclaimed && (error.is(403) || error.is(404)) => {}
                listed => drop(listed?),
            }
        }

        let bare: Vec<_> = objects.iter().map(|(kind, object)| (*kind, without_keys(object.clone()))).collect();
        let changes = self.planner.plan(&Vec::from_iter(bare.iter().map(|(kind, object)| (*kind, object))));
        let turns = self.take_turns(&api, place, &changes, &objects).await?;
        let began = Instant::now();
        let mut failures = BTreeMap::new();
        let mut yielded = Vec::new();
        for (change, turn) in changes.iter().zip(turns) {
            if began.elapsed() > longest {
                return Err(failures.into_values().next().unwrap_or(Error::Timeout.into()));
            }
            if change.phase.depends_on().is_some_and(|earlier| failures.contains_key(&earlier)) {
                continue;
            }
            let is_due = match turn {
                Turn::Now(sources) => are_unchanged(&api, &sources).await?,
                Turn::NotBefore(_) => false,
            };
            if !is_due || change.must_outlast(&yielded, &changes) {
                yielded.push(change);
                continue;
            }
            let metadata = json!({"resourceVersion": change.object.resource_version, "finalizers": change.finalizers});
            let url = item(change.kind, &place.namespace, &change.object.name);
            match found(api.patch(&url, &json!({"metadata": metadata})).await) {
                Ok(_) => *written += 1,
                Err(error) => drop(failures.entry(change.phase).or_insert(error.into())),
            }
        }
        failures.into_values().next().or(yielded.first().map(|_| Unfinished::Yielded)).map_or(Ok(()), Err)
    }

    /// One for each change. A consumer's own tools may copy Secrets within the workspace. `objects` have their keys.
    async fn take_turns(
        &self,
        api: &Api,
        place: &Place,
        changes: &[Change<'_>],
        objects: &[(&Kind, Object)],
    ) -> Result<Vec<Turn>, Error> {
        let by_uid: BTreeMap<_, _> = objects.iter().map(|(kind, object)| (&object.uid, (*kind, object))).collect();
        // A bound object is the consumer's original, and someone is waiting for one that is being deleted.
        let may_wait = |change: &Change<'_>| !self.planner.is_bound(change.kind) && !change.object.is_deleting();
        let with_keys = |change: &Change<'_>| by_uid.get(&change.object.uid).copied().filter(|_| may_wait(change));
        let asking: Vec<_> = changes.iter().filter_map(with_keys).collect();

        let mut lookout = self.lookouts.lock().remove(place).unwrap_or_else(|| Lookout::new(self.patience));
        let catalog = Catalog { kinds: self.planner.kinds.clone(), ..Catalog::default() };
        let turns = lookout.look(api, &catalog, &mut World::without_policies(), &asking).await?;
        if turns.iter().any(|turn| matches!(turn, Turn::NotBefore(_))) {
            self.lookouts.lock().insert(place.clone(), lookout);
        }
        let mut turns = turns.into_iter();
        let turn_of = |change| with_keys(change).and_then(|_| turns.next()).unwrap_or(Turn::Now(Vec::new()));
        Ok(changes.iter().map(turn_of).collect())
    }

    /// Each with the kinds that are held there.
    pub async fn places_with_holds(&self) -> Result<BTreeMap<Place, BTreeSet<Resource>>, Error> {
        let mut places = BTreeMap::<Place, BTreeSet<Resource>>::new();
        for kind in &self.planner.kinds {
            let each = |page: Vec<(Place, Object)>| {
                for (place, _) in page.into_iter().filter(|(_, object)| self.planner.is_held(object)) {
                    places.entry(place).or_default().insert(kind.resource.clone());
                }
            };
            self.api.all_workspaces().list(&self.query(kind, ""), &self.parser(kind), each).await?;
        }
        Ok(places)
    }

    fn query(&self, kind: &Kind, namespace: &str) -> Query {
        Query::new(kind, namespace).with_bodies(!self.planner.extracts(kind).is_empty())
    }

    fn parser(&self, kind: &Kind) -> Parser<(Place, Object)> {
        let parse = object_parser(self.planner.extracts(kind));
        Arc::new(move |json| {
            let object = parse(json)?;
            let workspace = object.annotations.get(names::KCP_CLUSTER).cloned().unwrap_or_default();
            let place = Place { workspace, namespace: object.namespace.clone() };
            Some((place, without_keys(object)))
        })
    }
}

/// Labels and annotations are the consumer's, or another installation's, and no plan may go by them.
fn without_keys(object: Object) -> Object {
    Object { labels: Keys::default(), annotations: Keys::default(), ..object }
}

/// A failure is logged once, however often it is repeated.
fn report(shared: &Shared, place: &Place, outcome: &Result<(), Unfinished>, earlier: Option<Unfinished>) {
    match outcome {
        Ok(()) | Err(Unfinished::Yielded) => {}
        Err(Unfinished::Failed(error)) if error.is(409) => shared.metrics.count_repair("conflict"),
        Err(error) => {
            shared.metrics.count_repair("failed");
            if earlier.as_ref() != Some(error) {
                tracing::warn!(place = place.to_string(), %error, "cannot change the finalizers; retrying");
            }
        }
    }
}
