//! All that the leader concludes about one stored object, and what that depends on.

use smol_str::SmolStr;

use super::{
    census::{Breakdown, Column, Count},
    job::{Priority, Wanted},
    step::{Effect, Step},
};
use crate::{
    decision::{
        Context, Decision, HeldBy, Hold, World, Write, decide_with, rehearse_with,
        view::{Detail, Stored, Trail},
    },
    index::Dependency,
    judge::{self, Counted, Summary},
    object::{Address, Kind, Object, names},
    policy::Policy,
    yielding::Standing,
};

pub struct Visit {
    pub address: Address,
    pub uid: SmolStr,
    pub summaries: Vec<Summary>,
    pub counts: Vec<Count>,
    pub repair: Option<Wanted>,
    /// Set for a copy whose copier a write of ours must yield to.
    pub standing: Option<Standing>,
    /// Until one of these changes, or the object itself, another visit gives the same.
    pub dependencies: Vec<Dependency>,
}

impl Visit {
    pub fn to(world: &World, kind: &Kind, object: &Object, breakdown: Breakdown) -> Self {
        let write = Write::repair(kind, object);
        let trail = Trail::default();
        let detail = Detail::Tracked(&trail);
        let summaries = judge::summaries_by_metadata(world, Stored { kind, object }, detail);
        let decision = decide_with(write, world, detail);
        let rehearsal = rehearse_with(write, world, &decision, detail);
        let is_missing_hold = |hold: &Hold| matches!(hold.by, HeldBy::Referrer(_)) && !hold.is_on(object);
        let repair = Step::toward(kind, object, &decision).map(|step| Wanted {
            priority: match step.effect {
                Effect::Release if object.is_deleting() => Priority::Deletion,
                Effect::Release => Priority::Release,
                Effect::Stamp if decision.holds.iter().any(is_missing_hold) => Priority::Hold,
                Effect::Stamp | Effect::Retract => Priority::Other,
            },
            goal: step.goal,
        });
        // Someone waits for an object that is being deleted, and its next update no longer matters once we let go.
        let is_let_go = object.is_deleting() && decision.holds.iter().all(|hold| !hold.is_on(object));
        let standing = if is_let_go { None } else { Standing::of(&Context::new(write, world, detail)) };

        let namespace = (breakdown == Breakdown::ByNamespace).then_some(&object.namespace);
        let mut counts = [count_states(&summaries, namespace), count_holds(world, object, namespace)].concat();
        let of = |column| move |policy: &SmolStr| Count::OfPolicy(policy.clone(), column);
        if object.annotations.contains(names::RECORD) {
            counts.extend(decision.entries.iter().flat_map(|entry| &entry.policies).map(of(Column::Copies)));
        }
        if repair.is_some() {
            let acting = world.policies.iter().filter(|policy| !policy.observe && takes_part(policy, &decision));
            counts.extend(acting.map(|policy| &policy.name).map(of(Column::Pending)));
        }
        if let Some(rehearsal) = rehearsal {
            let observing = world.policies.iter().filter(|policy| policy.observe && takes_part(policy, &rehearsal));
            counts.extend(observing.map(|policy| &policy.name).map(of(Column::WouldChange)));
        }
        let address = object.address(&kind.resource);
        let uid = object.uid.clone();
        Self { address, uid, summaries, counts, repair, standing, dependencies: trail.into_dependencies() }
    }
}

fn count_states(summaries: &[Summary], namespace: Option<&SmolStr>) -> Vec<Count> {
    let mut counts = Vec::new();
    for &state in summaries.iter().flat_map(|summary| &summary.states) {
        counts.push(Count::Copy(state));
        let unhealthy_in = namespace.filter(|_| state.counted() == Counted::AlsoByNamespace);
        counts.extend(unhealthy_in.map(|namespace| Count::CopyIn { namespace: namespace.clone(), state }));
    }
    counts
}

fn count_holds(world: &World, object: &Object, namespace: Option<&SmolStr>) -> Vec<Count> {
    let mut counts = Vec::new();
    for agent in object.holders() {
        let policies: Vec<_> = world.policies.iter().filter(|policy| policy.agent == agent).collect();
        // Any tenant can add finalizers with our prefix. Agents that no policy names share the empty
        // label, so that tenants cannot create metric series, and an object counts once for all of them.
        let agent = if policies.is_empty() { SmolStr::default() } else { agent.into() };
        if counts.contains(&Count::Held { agent: agent.clone() }) {
            continue;
        }
        let since = object.deleted_at.map(|seconds| i64::from(seconds.get()));
        counts.extend(since.map(|since| Count::HeldUp { agent: agent.clone(), namespace: namespace.cloned(), since }));
        counts.push(Count::Held { agent });
        let holding = policies.iter().filter(|policy| policy.finalizers.is_some());
        counts.extend(holding.map(|policy| Count::OfPolicy(policy.name.clone(), Column::Held)));
    }
    counts
}

fn takes_part(policy: &Policy, decision: &Decision) -> bool {
    decision.entries.iter().any(|entry| entry.policies.contains(&policy.name))
        || (policy.finalizers.is_some() && decision.holds.iter().any(|hold| hold.agent == policy.agent))
}
