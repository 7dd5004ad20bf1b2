//! Carrying out a plan. Nothing is deleted that was not in it, or that a fresh plan would spare.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};

use super::{Entry, Objection, Plan};
use crate::{
    cluster::{Api, Error, Query, found, item},
    decision::view::Read,
    index::Scope,
    object::{Address, Object},
    progress,
};

/// After this long the whole plan is read again, with its consumers.
const PLAN_LIFETIME: Duration = Duration::from_secs(30);
/// The places of the sources are read again before so many deletes, which are sent together.
const BATCH: usize = 16;

#[derive(Clone)]
pub enum Outcome {
    Deleted,
    Spared(Objection),
    Failed(String),
}

/// Has an outcome for each deletion of `agreed`.
pub async fn carry_out(
    api: &Api,
    agreed: &Plan,
    plan_again: impl AsyncFn() -> anyhow::Result<Plan>,
) -> BTreeMap<Address, Outcome> {
    let bar = progress::bar("Deleting", agreed.deletions().count());
    let mut outcomes = BTreeMap::new();
    loop {
        let pending: Vec<_> = agreed.deletions().filter(|(address, _)| !outcomes.contains_key(*address)).collect();
        if pending.is_empty() {
            return outcomes;
        }
        let fresh = match plan_again().await {
            Ok(fresh) => fresh,
            Err(error) => {
                let failed = Outcome::Failed(format!("{error:#}"));
                outcomes.extend(pending.into_iter().map(|(address, _)| (address.clone(), failed.clone())));
                return outcomes;
            }
        };
        let read_at = Instant::now();
        let mut by_source = BTreeMap::<_, Vec<&Entry>>::new();
        for (address, entry) in pending {
            match confirm(entry, fresh.entries.get(address)) {
                Ok(entry) => by_source.entry(&entry.source_places).or_default().push(entry),
                Err(objection) => drop(outcomes.insert(address.clone(), Outcome::Spared(objection))),
            }
        }
        for (places, batch) in
            by_source.iter().flat_map(|(places, all)| all.chunks(BATCH).map(move |batch| (places, batch)))
        {
            let done = delete_batch(api, &fresh, places, batch).await;
            outcomes.extend(batch.iter().map(|entry| entry.link.object.address()).zip(done));
            bar.set_position(outcomes.len() as u64);
            if read_at.elapsed() > PLAN_LIFETIME {
                break;
            }
        }
    }
}

/// The fresh entry, if it is for the very object that was agreed on and nothing speaks against deleting it.
fn confirm<'a>(agreed: &Entry, fresh: Option<&'a Entry>) -> Result<&'a Entry, Objection> {
    let is_same = |fresh: &Entry| {
        fresh.link.object.uid == agreed.link.object.uid && fresh.resource_version == agreed.resource_version
    };
    match fresh {
        Some(Entry { objection: Some(objection), .. }) => Err(objection.clone()),
        Some(entry) if is_same(entry) => Ok(entry),
        _ => Err(Objection::ChangedSincePlan),
    }
}

async fn delete_batch(api: &Api, plan: &Plan, places: &BTreeSet<Read>, batch: &[&Entry]) -> Vec<Outcome> {
    for place in places {
        let outcome = match has_changed(api, plan, place).await {
            Ok(false) => continue,
            Ok(true) => Outcome::Spared(Objection::ChangedSincePlan),
            Err(error) => Outcome::Failed(error.to_string()),
        };
        return vec![outcome; batch.len()];
    }
    stream::iter(batch).map(|entry| delete(api, entry)).buffered(BATCH).collect().await
}

/// Whether an object has appeared or changed there since the plan was read. One that goes does not count.
async fn has_changed(api: &Api, plan: &Plan, read: &Read) -> Result<bool, Error> {
    let Some(place) = plan.places.get(read) else { return Ok(false) };
    let present = match &read.scope {
        Scope::Object { namespace, name } => {
            Vec::from_iter(found(api.get_metadata(&item(&place.kind, namespace, name)).await)?)
        }
        Scope::Name(name) => api.list_metadata(&Query::new(&place.kind, "").named(name)).await?,
        Scope::All | Scope::Namespace(_) => Vec::new(),
    };
    let is_known =
        |now: &Object| now.is_deleting() || place.versions.get(&now.namespace) == Some(&now.resource_version);
    Ok(!present.iter().all(is_known))
}

async fn delete(api: &Api, Entry { link, kind, resource_version, .. }: &Entry) -> Outcome {
    let url = item(kind, &link.object.namespace, &link.object.name);
    match api.delete_exactly(&url, &link.object.uid, resource_version).await {
        Ok(()) => Outcome::Deleted,
        Err(error) if error.is(409) => Outcome::Spared(Objection::ChangedSincePlan),
        Err(error) => Outcome::Failed(error.to_string()),
    }
}
