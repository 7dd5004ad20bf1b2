//! The one decision: given a write and what we know, which metadata should the object have?
//!
//! Admission, repair and the CLI all call [`decide`]. Nothing here does I/O or reads a clock, so the
//! same input gives the same bytes.
//!
//! `locate` follows the markers to a source, `permission` asks whether that source allows the copy,
//! and `trust` says what to believe. `plan` makes one entry of the record for each agent, and `keys`
//! and `finalizers` turn the entries into metadata, less what `harm` says a tool cannot bear. All of them see the cluster through `view`.

mod authorship;
mod context;
mod finalizers;
pub mod harm;
pub mod inheritance;
mod keys;
pub mod locate;
mod obstacle;
pub mod permission;
mod plan;
mod policies;
pub mod reason;
mod replica_sets;
mod seen;
#[cfg(test)]
mod tests;
pub mod trust;
pub mod trust_table;
mod versions;
pub mod view;
mod world;
mod write;

use std::collections::BTreeSet;

use smol_str::SmolStr;

use crate::{
    index::{Awaited, NAMESPACES},
    object::{Keys, Map, Object},
    policy::{ByMap, Policy},
    record::Entry,
};
pub use context::{Context, OptIn};
pub use finalizers::{HeldBy, Hold};
pub use keys::plain_keys;
use plan::RecordPlan;
pub use plan::newer_origin;
pub use policies::Policies;
use reason::{Hindrance, Reason, Skip};
pub use seen::Seen;
pub use versions::newest_version;
use view::{Detail, Read};
pub use world::{AssumedOptIn, KnownPolicies, NamespaceMode, World};
pub use write::{Write, Writer};

#[derive(Debug, Default)]
pub struct Decision {
    /// The wanted labels and annotations, if they differ from the object's.
    pub keys: Option<ByMap<Keys>>,
    /// The wanted finalizers, if they differ from the object's.
    pub finalizers: Option<Vec<SmolStr>>,
    /// The record that the object will have.
    pub entries: Vec<Entry>,
    /// The agent that made this write, if one did.
    pub agent: Option<SmolStr>,
    /// The agents that the stored record lists, and `entries` does not.
    pub retracted: Vec<SmolStr>,
    pub holds: Vec<Hold>,
    pub skips: Vec<Skip>,
    /// Watches that have yet to bring something that this write refers to. The decision is safe as
    /// it is, and may be better once one of them has.
    pub waits_for: Vec<Awaited>,
    /// Every part of the index that was consulted. Only [`explain`] fills it.
    pub reads: BTreeSet<Read>,
    /// Only [`explain`] fills it.
    pub reasons: Vec<Reason>,
}

impl Decision {
    pub fn changes_anything(&self) -> bool {
        self.keys.is_some() || self.finalizers.is_some()
    }

    pub fn writers_entry(&self) -> Option<&Entry> {
        self.entries.iter().find(|entry| Some(&entry.agent) == self.agent.as_ref())
    }

    /// The labels or annotations that `object` will have.
    pub fn keys_of<'a>(&'a self, object: &'a Object, map: Map) -> &'a Keys {
        self.keys.as_ref().map_or(object.keys(map), |keys| &keys[map])
    }

    /// The finalizers that `object` will have.
    pub fn finalizers_of<'a>(&'a self, object: &'a Object) -> &'a [SmolStr] {
        self.finalizers.as_deref().unwrap_or(&object.finalizers)
    }
}

pub fn decide(write: Write<'_>, world: &World) -> Decision {
    decide_with(write, world, Detail::ResultOnly)
}

/// The same decision, with its reads and its reasons.
pub fn explain(write: Write<'_>, world: &World) -> Decision {
    decide_with(write, world, Detail::Explained)
}

/// The decision if observing policies were in force, where that differs from `actual`.
pub fn rehearse(write: Write<'_>, world: &World, actual: &Decision) -> Option<Decision> {
    rehearse_with(write, world, actual, Detail::ResultOnly)
}

pub fn rehearse_with(write: Write<'_>, world: &World, actual: &Decision, detail: Detail<'_>) -> Option<Decision> {
    let observes = |policy: &Policy| policy.marked_resources().any(|r| *r == write.kind.resource);
    let rehearsal = world
        .policies
        .observing()
        .any(observes)
        .then(|| decide_with(Write { rehearse: true, ..write }, world, detail))?;
    (rehearsal.keys != actual.keys || rehearsal.finalizers != actual.finalizers).then_some(rehearsal)
}

pub fn decide_with(write: Write<'_>, world: &World, detail: Detail<'_>) -> Decision {
    let cx = Context::new(write, world, detail);
    if world.is_of_another_workspace(write.old.unwrap_or(write.object)) {
        return Decision { finalizers: finalizers::wanted_out_of_reach(&cx), ..Decision::default() };
    }
    if cx.is_explained() {
        for policy in cx.policies {
            cx.obstacle(policy).into_iter().for_each(|obstacle| cx.note_stopped(policy, || obstacle));
        }
    }
    let mut decision = match cx.opt_in {
        _ if cx.object.is_passed_through(cx.kind) => {
            cx.note(|| Reason::RecordKept(Hindrance::PassedThrough));
            Decision { keys: replica_sets::without_leftovers(&cx, world), ..Decision::default() }
        }
        OptIn::No | OptIn::NotBack | OptIn::Excluded if !cx.is_repair() => Decision::default(),
        _ => wanted_metadata(&cx),
    };
    if !cx.is_repair() && matches!(cx.opt_in, OptIn::No | OptIn::NotBack | OptIn::JustMade | OptIn::Unknown) {
        // The API server calls us only for opted-in namespaces, so it may know more than we do.
        cx.view.wait_for(NAMESPACES, None);
    }
    (decision.skips, decision.reasons) = (cx.skips.take(), cx.reasons.take());
    (decision.waits_for, decision.reads) = (cx.view.take_waits(), cx.view.take_reads());
    decision
}

fn wanted_metadata(cx: &Context<'_>) -> Decision {
    let (marked, plans, agent) = match plan::plan(cx) {
        RecordPlan::Carry(record) => (Some((keys::with_record(cx, record), Vec::new())), Vec::new(), None),
        RecordPlan::Keep => (None, Vec::new(), None),
        RecordPlan::Write { entries, writing_agent } => (keys::mark(cx, &entries), entries, writing_agent),
    };
    let (keys, entries) = match marked {
        Some((keys, entries)) => (Some(keys), entries),
        None => (keys::reset(cx), cx.stored.entries().to_vec()),
    };
    let holds = finalizers::holds(cx, &entries, &plans);
    let stored = cx.stored.entries().iter().map(|entry| &entry.agent);
    Decision {
        retracted: stored.filter(|agent| entries.iter().all(|entry| entry.agent != **agent)).cloned().collect(),
        keys: keys.filter(|keys| Map::BOTH.iter().any(|&map| keys[map] != *cx.object.keys(map))),
        finalizers: finalizers::wanted(cx, &holds),
        entries,
        agent,
        holds,
        ..Decision::default()
    }
}
