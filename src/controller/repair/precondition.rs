//! What repair asks the API server before it writes. The barrier does the asking.
//!
//! A late watch looks just like a deleted policy, an opt-out, a last referrer gone or a source at rest.

use std::collections::BTreeSet;

use super::{
    job::Job,
    step::{Effect, Step},
};
use crate::{
    decision::World,
    object::{Address, Kind},
    record::{Opened, Subject},
};

/// Something of which the index must know all that the API server knew when the job was found.
#[derive(Debug, PartialEq)]
pub enum Precondition {
    Policies,
    Keys,
    /// The object's own.
    Namespace,
    /// Those of this kind in the object's namespace.
    Referrers(Kind),
    /// The copy is behind, and its copier seems idle. That shows nothing if our watch of this kind has stalled.
    LiveWatch(Kind),
}

/// An object without marks has nothing to lose. One with marks may have them from a replica that is ahead of us.
pub fn preconditions(world: &World, job: &Job, step: &Step) -> Vec<Precondition> {
    let is_behind = job.sources.iter().any(|source| source.is_owed_a_write);
    let mut all = Vec::from_iter(is_behind.then(|| Precondition::LiveWatch(step.kind.clone())));
    if !step.needs_barrier {
        return all;
    }
    all.push(Precondition::Policies);
    all.extend(has_unknown_key(world, &job.address).then_some(Precondition::Keys));
    all.push(Precondition::Namespace);
    if step.effect == Effect::Release {
        all.extend(referrer_kinds(world, &job.address).into_iter().map(Precondition::Referrers));
    }
    all
}

/// The write to make once the preconditions of `checked` hold. The index may have moved on meanwhile, and a
/// release is allowed only if what it rests on was checked.
pub fn confirmed(world: &World, job: &Job, checked: &Step, asked: &[Precondition]) -> Option<Step> {
    let fresh = Step::plan(world, &job.address)?;
    let is_covered = preconditions(world, job, &fresh).iter().all(|needed| asked.contains(needed));
    (is_covered && (checked.effect == Effect::Release || fresh.effect != Effect::Release)).then_some(fresh)
}

fn referrer_kinds(world: &World, address: &Address) -> Vec<Kind> {
    let references = world.policies.iter().flat_map(|policy| policy.references());
    let from: BTreeSet<_> = references.filter(|r| r.to == address.resource).map(|r| &r.from).collect();
    // A table whose watch is down needs no sync: the decision releases nothing on its word.
    let tables = from.into_iter().filter_map(|resource| world.index.table(resource)).filter(|table| table.is_watched());
    tables.map(|table| table.kind.clone()).collect()
}

fn has_unknown_key(world: &World, address: &Address) -> bool {
    world
        .index
        .get(address)
        .is_some_and(|(kind, object)| world.keys.open(Subject { kind, object }) == Opened::UnknownKey)
}
