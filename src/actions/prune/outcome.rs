//! What really became of each copy. An answer to a delete does not always say.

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
};
use crate::{
    cluster::{Api, Error, found, item},
    object::{Address, Object},
};

/// We wait for finalizers until no copy has gone for this long.
const LONGEST_HOLD: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);
const LOOKS_AT_ONCE: usize = 16;

pub type Outcomes = BTreeMap<Address, Outcome>;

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

    pub(super) fn by_what_remains(object: Option<Object>) -> Self {
        object.map_or(Self::Deleted, |object| Self::Terminating(object.finalizers.into()))
    }
}

/// The outcomes so far.
#[derive(Default)]
pub struct Ledger {
    pub outcomes: Outcomes,
    /// A delete was sent, and neither accepted nor refused. It may have taken effect.
    pub unanswered: BTreeSet<Address>,
}

impl Ledger {
    pub async fn settle(mut self, api: &Api, agreed: &Plan) -> Outcomes {
        for (address, entry) in agreed.deletions().filter(|(address, _)| self.unanswered.contains(address)) {
            let Some(outcome) = self.outcomes.get_mut(address) else { continue };
            if matches!(outcome, Outcome::Failed(_) | Outcome::Spared(Objection::Gone | Objection::BeingDeleted)) {
                match look_at(api, entry).await {
                    Ok(Some(object)) if !object.is_deleting() => {}
                    Ok(remains) => *outcome = Outcome::by_what_remains(remains),
                    Err(error) => *outcome = Outcome::Failed(format!("a delete may have taken effect, but {error}")),
                }
            }
        }
        await_finalizers(api, agreed, &mut self.outcomes).await;
        self.outcomes
    }
}

/// `None` if it is gone, whatever has its name now.
pub async fn look_at(api: &Api, Entry { link, kind, .. }: &Entry) -> Result<Option<Object>, Error> {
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
        for (address, look) in looks.buffered(LOOKS_AT_ONCE).collect::<Vec<_>>().await {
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
