//! Removes what a search has found, one round at a time. It never says that anything is gone: the next search does.

use std::{
    collections::{BTreeMap, HashSet},
    time::Instant,
};

use futures_util::{StreamExt, stream};

use super::{
    Plan, Reach,
    records::{Records, workload_above},
};
use crate::{
    cluster::{Api, Error, found, item},
    decision::World,
    decode::text,
    installation::{
        Removal,
        lookout::{Lookout, Turn, are_unchanged},
        registration,
    },
    object::{Address, Kind, Object, names},
    policy::crd,
    progress,
    yielding::Upstream,
};

const CONCURRENCY: usize = 8;
/// Of one patch that meets conflicts.
const TRIES: usize = 5;
/// Something that is still there after this many rounds of writes is reported.
const ROUNDS: u32 = 3;
/// A tenant can make a chain of any length, and a source that never rests. So a copy is put off for another
/// object's sake, or by the last look at its source, in at most this many rounds.
const POSTPONEMENTS: u32 = 8;

pub struct Cleaner {
    pub api: Api,
    pub reach: Reach,
    pub records: Records,
    pub lookout: Lookout,
    /// The policies as they were, by which a custom profile's copies are still known once those are deleted.
    pub world: World,
    pub attempts: BTreeMap<Address, Attempts>,
}

#[derive(Default)]
pub struct Attempts {
    rounds: u32,
    rounds_below_another: u32,
    failed_last_looks: u32,
    last_error: Option<Error>,
}

pub enum Round {
    Wrote,
    /// This many copies wait for their copiers, and nothing else can be done before that time.
    Waiting(usize, Instant),
    NothingToTry,
}

struct Due<'a> {
    kind: &'a Kind,
    object: &'a Object,
    sources: Vec<Upstream>,
}

impl Cleaner {
    pub async fn round(&mut self, plan: &Plan) -> Result<Round, Error> {
        self.records.learn(plan);
        let has_deleted = self.delete_own_objects(plan).await;
        let (mut due, waits) = self.take_turns(plan).await?;
        let has_postponed = self.put_sources_first(&mut due, plan, waits.is_empty());
        self.clean_all(&due).await;
        Ok(match waits.iter().min() {
            _ if has_deleted || !due.is_empty() || has_postponed => Round::Wrote,
            Some(first) => Round::Waiting(waits.len(), *first),
            None => Round::NothingToTry,
        })
    }

    fn may_try(&self, address: &Address) -> bool {
        self.attempts.get(address).is_none_or(|attempts| attempts.rounds < ROUNDS)
    }

    fn attempts_on(&mut self, kind: &Kind, object: &Object) -> &mut Attempts {
        self.attempts.entry(object.address(&kind.resource)).or_default()
    }

    fn note_attempt(&mut self, address: Address, outcome: Result<(), Error>) {
        let attempts = self.attempts.entry(address).or_default();
        attempts.rounds += 1;
        attempts.last_error = outcome.err();
    }

    /// Returns whether it tried any.
    async fn delete_own_objects(&mut self, plan: &Plan) -> bool {
        let mut own = own_objects(plan);
        own.retain(|(_, address)| self.may_try(address));
        for (kind, address) in &own {
            let outcome = self.api.delete(&item(kind, "", &address.name)).await;
            self.note_attempt(address.clone(), outcome);
        }
        !own.is_empty()
    }

    /// The objects that may be written now, and the times that the others wait for. Someone is waiting for an
    /// object that is being deleted, so that never waits.
    async fn take_turns<'a>(&mut self, plan: &'a Plan) -> Result<(Vec<Due<'a>>, Vec<Instant>), Error> {
        let open = plan.objects().filter(|(kind, object)| self.may_try(&object.address(&kind.resource)));
        let (dying, live): (Vec<_>, Vec<_>) = open.partition(|(_, object)| object.is_deleting());
        let mut due: Vec<_> =
            dying.into_iter().map(|(kind, object)| Due { kind, object, sources: Vec::new() }).collect();
        let mut waits = Vec::new();
        let turns = self.lookout.look(&self.api, &plan.catalog, &mut self.world, &live).await?;
        for ((kind, object), turn) in live.into_iter().zip(turns) {
            match turn {
                Turn::Now(_) if self.attempts_on(kind, object).failed_last_looks >= POSTPONEMENTS => {
                    due.push(Due { kind, object, sources: Vec::new() })
                }
                Turn::Now(sources) => due.push(Due { kind, object, sources }),
                Turn::NotBefore(time) => waits.push(time),
            }
        }
        Ok((due, waits))
    }

    /// Our write to a source sets its copier to work, and a Deployment hands its annotations down again. So
    /// what lies below another marked object is left for a later round. Returns whether any was, with no wait to
    /// sit out first.
    fn put_sources_first(&mut self, due: &mut Vec<Due<'_>>, plan: &Plan, is_all_due: bool) -> bool {
        let addresses = plan.objects().map(|(kind, object)| object.address(&kind.resource));
        let marked: HashSet<_> = addresses.filter(|address| self.may_try(address)).collect();
        let is_below = |due: &mut Due<'_>| {
            if due.object.is_deleting() || !due.above().any(|above| marked.contains(&above)) {
                return false;
            }
            let rounds = &mut self.attempts_on(due.kind, due.object).rounds_below_another;
            *rounds += 1;
            *rounds <= POSTPONEMENTS
        };
        let later: Vec<_> = due.extract_if(.., is_below).collect();
        is_all_due && !later.is_empty()
    }

    async fn clean_all(&mut self, due: &[Due<'_>]) {
        let bar = progress::bar("Cleaning", due.len());
        let clean = async |due: &Due<'_>| {
            let outcome = self.clean(due).await;
            bar.inc(1);
            outcome.transpose()
        };
        let outcomes: Vec<_> = stream::iter(due).map(clean).buffered(CONCURRENCY).collect().await;
        for (due, outcome) in due.iter().zip(outcomes) {
            match outcome {
                Some(outcome) => self.note_attempt(due.object.address(&due.kind.resource), outcome),
                None => self.attempts_on(due.kind, due.object).failed_last_looks += 1,
            }
        }
    }

    /// `None` if it gave way to the copier.
    async fn clean(&self, Due { kind, object, sources }: &Due<'_>) -> Result<Option<()>, Error> {
        let url = item(kind, &object.namespace, &object.name);
        let mut object = (*object).clone();
        for tries_left in (0..TRIES).rev() {
            let removal = self.records.removal(&self.reach, kind, &object);
            if removal.is_empty() {
                break;
            }
            if !are_unchanged(&self.api, sources).await? {
                return Ok(None);
            }
            match self.api.patch(&url, &removal.patch(&object)).await {
                Ok(_) => break,
                Err(error) if error.is(409) && tries_left > 0 => {
                    let Some(fresh) = found(self.api.get_metadata(&url).await)? else { break };
                    object = fresh;
                }
                // The escalation check or a validating webhook may have rejected the change of keys, and
                // still allow a patch that only removes finalizers.
                Err(error) if !removal.keys.is_empty() && !removal.finalizers.is_empty() => {
                    self.api.patch(&url, &Removal { keys: Vec::new(), ..removal }.patch(&object)).await?;
                    return Err(error);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Some(()))
    }

    /// One line for each thing that is still there, with how to go on.
    pub fn describe_leftovers(&self, plan: &Plan) -> Vec<String> {
        let last_error = |address: &Address| self.attempts.get(address)?.last_error.as_ref();
        let own = own_objects(plan).into_iter().map(|(_, address)| match last_error(&address) {
            Some(error) => format!("cannot delete {address}: {error}"),
            None => format!("{address} is still there; a finalizer holds it, or a tool puts it back"),
        });
        let marked = plan.objects().map(|(kind, object)| object.address(&kind.resource)).map(|address| {
            match last_error(&address) {
                // It can be listed, so what is missing is its namespace.
                Some(error) if error.is(404) => format!(
                    "cannot clean {address}: {error}. If its namespace was finalized by force, \
                     run `kubectl create namespace {}`",
                    address.namespace
                ),
                Some(error) => format!("cannot clean {address}: {error}"),
                None if self.may_try(&address) => format!(
                    "{address} still waits for its copier to be quiet; give a longer --timeout, or --copier-patience=0s"
                ),
                None => {
                    format!("our marks keep coming back on {address}; stop the server or the tool that writes them")
                }
            }
        });
        own.chain(marked).collect()
    }
}

impl Due<'_> {
    fn above(&self) -> impl Iterator<Item = Address> {
        let locate = |(kind, name): (Kind, _)| Address {
            resource: kind.resource,
            namespace: self.object.namespace.clone(),
            name,
        };
        let workload = workload_above(self.kind, self.object).map(locate);
        self.sources.iter().map(|source| source.address.clone()).chain(workload)
    }
}

/// The policies go first, so that nothing new is marked.
fn own_objects(plan: &Plan) -> Vec<(Kind, Address)> {
    let policies = plan.policies.iter().map(|policy| (crd::kind(), text(&policy["metadata"]["name"])));
    let all = policies.chain(plan.is_registered.then(|| (registration::kind(), names::PRODUCT)));
    let locate = |(kind, name): (Kind, &str)| {
        let address = Address { resource: kind.resource.clone(), namespace: "".into(), name: name.into() };
        (kind, address)
    };
    all.map(locate).collect()
}
