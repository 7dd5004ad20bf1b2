//! Carrying out a plan. Nothing is deleted that was not in it, or that a fresh plan would spare.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use super::{
    objection::Objection,
    outcome::{Ledger, Outcome, Outcomes, look_at},
    plan::{Entry, Plan},
    recheck::{Reading, Recheck},
    request::Listed,
};
use crate::{
    cluster::{Api, Error, item},
    decision::view::Read,
    progress,
};

/// So many copies of one source are checked, and then deleted together.
const BATCH: usize = 16;
/// After a call that was throttled or timed out. It doubles up to the second.
const PAUSE: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(8));
/// We give up when no delete has got through for this long.
const LONGEST_DELAY: Duration = Duration::from_secs(120);

/// Has an outcome for each deletion of `agreed`. No call is ever repeated on the strength of older checks.
pub async fn carry_out(
    api: &Api,
    agreed: &Plan,
    plan_again: impl AsyncFn(&Listed) -> anyhow::Result<Plan>,
) -> Outcomes {
    let bar = progress::bar("Deleting", agreed.deletions().count());
    let mut ledger = Ledger::default();
    let mut last_progress = Instant::now();
    let mut pause = PAUSE.0;
    loop {
        let pending = agreed.deletions().filter(|(address, _)| !ledger.outcomes.contains_key(*address));
        let pending: Listed = pending.map(|(address, entry)| (address.clone(), entry.link.object.clone())).collect();
        if pending.is_empty() {
            break;
        }
        let earlier = ledger.outcomes.len();
        let began = Instant::now();
        let delay = match plan_again(&pending).await {
            Ok(fresh) => {
                let batches = confirmed_batches(agreed, &fresh, &pending, &mut ledger.outcomes);
                delete_while_fresh(api, (&fresh, Reading::since(began)), batches, &mut ledger).await.err()
            }
            Err(error) => {
                fail(&pending, &format!("{error:#}"), &mut ledger.outcomes);
                None
            }
        };
        bar.set_position(ledger.outcomes.len() as u64);
        if ledger.outcomes.len() > earlier {
            last_progress = Instant::now();
            pause = PAUSE.0;
        }
        match delay {
            None => {}
            Some(error) if last_progress.elapsed() > LONGEST_DELAY => {
                fail(&pending, &error.to_string(), &mut ledger.outcomes)
            }
            Some(_) => {
                sleep(pause).await;
                pause = (pause * 2).min(PAUSE.1);
            }
        }
    }
    ledger.settle(api, agreed).await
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
    ledger: &mut Ledger,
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
            if objections.is_ok() && outcome.as_ref().is_err_and(|error| !matches!(error.status(), Some(400..500))) {
                ledger.unanswered.insert(address.clone());
            }
            match outcome {
                Err(error) if is_passing(&error) => delay = Err(error),
                Err(error) => _ = ledger.outcomes.insert(address, Outcome::Failed(error.to_string())),
                Ok(outcome) => _ = ledger.outcomes.insert(address, outcome),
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
