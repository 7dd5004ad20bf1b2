//! Carrying out a plan. Nothing is deleted that was not in it, or that a fresh plan would spare.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use smol_str::SmolStr;
use tokio::time::sleep;

use super::{
    objection::Objection,
    plan::{Entry, Plan},
    recheck::{Reading, Recheck},
    request::Listed,
};
use crate::{
    cluster::{Api, Error, found, item},
    decision::view::Read,
    object::{Address, Object},
    progress,
};

/// So many copies of one source are checked, and then deleted together.
const BATCH: usize = 16;
/// After a call that was throttled or timed out. It doubles up to the second.
const PAUSE: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(8));
/// For so long without a delete that gets through.
const LONGEST_DELAY: Duration = Duration::from_secs(120);
/// For so long without a copy whose finalizers let it go.
const LONGEST_HOLD: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub enum Outcome {
    Deleted,
    /// The delete was accepted, and these finalizers still hold it.
    Terminating(Vec<SmolStr>),
    Spared(Objection),
    Failed(String),
}

impl Outcome {
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Deleted | Self::Spared(Objection::Gone))
    }

    fn by_what_remains(object: Option<Object>) -> Self {
        object.map_or(Self::Deleted, |object| Self::Terminating(object.finalizers.into()))
    }
}

type Outcomes = BTreeMap<Address, Outcome>;

/// Has an outcome for each deletion of `agreed`. No call is ever repeated on the strength of older checks.
pub async fn carry_out(
    api: &Api,
    agreed: &Plan,
    plan_again: impl AsyncFn(&Listed) -> anyhow::Result<Plan>,
) -> Outcomes {
    let bar = progress::bar("Deleting", agreed.deletions().count());
    let mut outcomes = Outcomes::new();
    let mut last_progress = Instant::now();
    let mut pause = PAUSE.0;
    loop {
        let pending = agreed.deletions().filter(|(address, _)| !outcomes.contains_key(*address));
        let pending: Listed = pending.map(|(address, entry)| (address.clone(), entry.link.object.clone())).collect();
        if pending.is_empty() {
            break;
        }
        let earlier = outcomes.len();
        let began = Instant::now();
        let delay = match plan_again(&pending).await {
            Ok(fresh) => {
                let batches = confirmed_batches(agreed, &fresh, &pending, &mut outcomes);
                delete_while_fresh(api, (&fresh, Reading::since(began)), batches, &mut outcomes).await.err()
            }
            Err(error) => {
                fail(&pending, &format!("{error:#}"), &mut outcomes);
                None
            }
        };
        bar.set_position(outcomes.len() as u64);
        if outcomes.len() > earlier {
            last_progress = Instant::now();
            pause = PAUSE.0;
        }
        match delay {
            None => {}
            Some(error) if last_progress.elapsed() > LONGEST_DELAY => fail(&pending, &error.to_string(), &mut outcomes),
            Some(_) => {
                sleep(pause).await;
                pause = (pause * 2).min(PAUSE.1);
            }
        }
    }
    await_finalizers(api, agreed, &mut outcomes).await;
    outcomes
}

fn fail(pending: &Listed, error: &str, outcomes: &mut Outcomes) {
    pending.keys().for_each(|it| _ = outcomes.entry(it.clone()).or_insert_with(|| Outcome::Failed(error.into())));
}

/// The fresh entries of the very versions that were agreed on, if nothing speaks against them. The others are spared.
fn confirmed_batches<'a>(
    agreed: &Plan,
    fresh: &'a Plan,
    pending: &Listed,
    outcomes: &mut Outcomes,
) -> Vec<Vec<&'a Entry>> {
    let mut by_source = BTreeMap::<&BTreeSet<Read>, Vec<&Entry>>::new();
    for address in pending.keys() {
        let agreed_version = agreed.entries.get(address).map(|entry| &entry.resource_version);
        let objection = match fresh.entries.get(address) {
            Some(Entry { objection: Some(objection), .. }) => objection.clone(),
            Some(entry) if agreed_version == Some(&entry.resource_version) => {
                by_source.entry(&entry.source_places).or_default().push(entry);
                continue;
            }
            _ => Objection::ChangedSincePlan,
        };
        outcomes.insert(address.clone(), Outcome::Spared(objection));
    }
    by_source.values().flat_map(|entries| entries.chunks(BATCH)).map(<[_]>::to_vec).collect()
}

/// Does at least one batch. The error is one that calls for a pause; its copies get no outcome.
async fn delete_while_fresh(
    api: &Api,
    (plan, reading): (&Plan, Reading),
    batches: Vec<Vec<&Entry>>,
    outcomes: &mut Outcomes,
) -> Result<(), Error> {
    let mut recheck = Recheck::new(api, plan);
    for batch in batches {
        let objections = recheck.objections_to(&batch).await;
        let attempt = async |entry: &Entry| {
            let address = entry.link.object.address();
            let outcome = match objections.as_ref().map(|objections| objections.get(&address)) {
                Ok(None) => delete(api, entry).await,
                Ok(Some(objection)) => Ok(Outcome::Spared(objection.clone())),
                Err(error) => Err(error.clone()),
            };
            (address, outcome)
        };
        let mut delay = Ok(());
        for (address, outcome) in stream::iter(batch).map(&attempt).buffered(BATCH).collect::<Vec<_>>().await {
            match outcome {
                Err(error) if is_passing(&error) => delay = Err(error),
                outcome => _ = outcomes.insert(address, outcome.unwrap_or_else(|it| Outcome::Failed(it.to_string()))),
            }
        }
        if delay.is_err() || reading.is_stale() {
            return delay;
        }
    }
    Ok(())
}

fn is_passing(error: &Error) -> bool {
    matches!(error, Error::Timeout | Error::Refused { code: 429 | 503 | 504, .. })
}

async fn delete(api: &Api, entry: &Entry) -> Result<Outcome, Error> {
    let Entry { link, kind, resource_version, .. } = entry;
    let url = item(kind, &link.object.namespace, &link.object.name);
    match api.delete_exactly(&url, &link.object.uid, resource_version).await {
        Ok(remains) => Ok(Outcome::by_what_remains(remains)),
        Err(error) if error.is(404) => Ok(Outcome::Spared(Objection::Gone)),
        Err(error) if error.is(409) => Ok(Outcome::Spared(match look_at(api, entry).await? {
            None => Objection::Gone,
            Some(object) if object.is_deleting() => Objection::BeingDeleted,
            Some(_) => Objection::ChangedSincePlan,
        })),
        Err(error) => Err(error),
    }
}

/// `None` if it is gone, whatever has its name now.
async fn look_at(api: &Api, Entry { link, kind, .. }: &Entry) -> Result<Option<Object>, Error> {
    let present = found(api.get_metadata(&item(kind, &link.object.namespace, &link.object.name)).await)?;
    Ok(present.filter(|object| object.uid == link.object.uid))
}

/// Most finalizers go in a moment. That also settles a copy whose deletion someone else has begun.
async fn await_finalizers(api: &Api, agreed: &Plan, outcomes: &mut Outcomes) {
    let is_dying = |it: &Outcome| matches!(it, Outcome::Terminating(_) | Outcome::Spared(Objection::BeingDeleted));
    let mut last_progress = Instant::now();
    while outcomes.values().any(is_dying) && last_progress.elapsed() < LONGEST_HOLD {
        sleep(POLL).await;
        let dying = agreed.deletions().filter(|(address, _)| outcomes.get(*address).is_some_and(is_dying));
        let looks = stream::iter(dying).map(async |(address, entry)| (address, look_at(api, entry).await));
        for (address, look) in looks.buffered(BATCH).collect::<Vec<_>>().await {
            let (Some(outcome), Ok(remains)) = (outcomes.get_mut(address), look) else { continue };
            last_progress = if remains.is_none() { Instant::now() } else { last_progress };
            match outcome {
                Outcome::Terminating(_) => *outcome = Outcome::by_what_remains(remains),
                _ if remains.is_none() => *outcome = Outcome::Spared(Objection::Gone),
                _ => {}
            }
        }
    }
}
