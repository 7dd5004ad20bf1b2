//! The record that a stored object should have, with no agent's write to go by.

use super::{EntryPlan, KeyUpdate, RecordPlan, agent_name, read_markers, suspended_policies};
use crate::{
    decision::{
        Context, Writer,
        inheritance::{Claim, Lineage, lineage_of},
        locate::{Candidate, Recognition, Search, SourceMatch, locate_source, marker_digest},
        reason::Obstacle,
        trust::Origin,
        versions,
    },
    policy::Policy,
    record::Entry,
};

pub(super) enum Revisit<'a> {
    Continue(Box<EntryPlan<'a>>),
    Retract,
}

pub(super) fn plan<'a>(cx: &Context<'a>) -> RecordPlan<'a> {
    let stored = cx.stored.entries();
    let mut entries: Vec<EntryPlan<'a>> = Vec::new();
    for entry in stored {
        let plan = match (revisit(cx, entry), cx.writer) {
            (Revisit::Continue(plan), _) => *plan,
            (Revisit::Retract, Writer::Stamp { retracting }) if retracting != Some(&entry.agent) => {
                EntryPlan::unchanged(entry)
            }
            (Revisit::Retract, _) => continue,
        };
        // Two agents that were given one name become one.
        if entries.iter().all(|other| other.entry.agent != plan.entry.agent) {
            entries.push(plan);
        }
    }
    if entries.is_empty() {
        entries.extend(backfill(cx));
    }
    let is_all_suspended =
        entries.len() == stored.len() && entries.iter().all(|plan| plan.key_update == KeyUpdate::NoRetract);
    let has_nothing_to_do = if entries.is_empty() { !cx.object.is_marked() } else { is_all_suspended };
    if has_nothing_to_do { RecordPlan::Keep } else { RecordPlan::Write { entries, writing_agent: None } }
}

/// What becomes of an entry when its agent is not the writer.
pub(super) fn revisit<'a>(cx: &Context<'a>, entry: &Entry) -> Revisit<'a> {
    let unchanged = || Revisit::Continue(EntryPlan::unchanged(entry).into());
    if !suspended_policies(cx, entry).is_empty() || cx.awaited_policies(entry).next().is_some() {
        return unchanged();
    }
    let listed: Vec<_> = entry.policies.iter().filter_map(|name| cx.policy(name)).collect();
    let applies = |policy: &&Policy| {
        cx.obstacle(policy).is_none() && (entry.lists(&policy.name) || joins(cx, policy, entry, &listed))
    };
    let policies: Vec<_> = cx.policies.iter().filter(applies).collect();
    if policies.is_empty() {
        let awaits_successor =
            listed.is_empty() && cx.policies.iter().any(|policy| is_starting_successor(cx, policy, entry));
        return if awaits_successor { unchanged() } else { Revisit::Retract };
    }
    if policies.iter().all(|policy| !policy.backfill) && policies.iter().any(|policy| versions::is_newest(cx, policy)) {
        return Revisit::Continue(EntryPlan { entry: entry.clone(), policies, key_update: KeyUpdate::NoChange }.into());
    }
    let origin = newer_origin(cx, entry, &policies).unwrap_or_else(|| Origin::of(entry));
    let mut plan = EntryPlan::new(agent_name(Some(entry), policies.iter().copied()), origin, policies);
    plan.entry.keys.clone_from(&entry.keys);
    Revisit::Continue(plan.into())
}

/// Whether a policy that the entry does not list would apply to its agent's next write. Repair
/// applies it too, or it and admission would keep undoing each other.
fn joins(cx: &Context<'_>, policy: &Policy, entry: &Entry, listed: &[&Policy]) -> bool {
    if cx.stored.entries().iter().any(|other| other.lists(&policy.name)) {
        return false;
    }
    let is_same_agent = match listed {
        [] => policy.agent == entry.agent,
        _ => listed.iter().any(|other| policy.identities.include_all(&other.identities)),
    };
    if !is_same_agent && !cx.is_explained() {
        return false;
    }
    let is_copy = read_markers(cx, policy, None).is_some();
    if !is_same_agent {
        cx.note_stopped(policy, || Obstacle::RecordedByOther);
    }
    is_same_agent && is_copy
}

/// A policy that replaces a deleted one, under the same agent's name, takes its entries over once it
/// is in force. Retracting them in between would lose what was witnessed.
fn is_starting_successor(cx: &Context<'_>, policy: &Policy, entry: &Entry) -> bool {
    let is_undecided = !cx.is_in_force(policy) || cx.namespace_obstacle(policy) == Some(Obstacle::NamespaceUnknown);
    policy.agent == entry.agent && !policy.observe && policy.covers(&cx.kind.resource) && is_undecided
}

/// The origin that the markers lead to, if the record does not account for them yet.
pub fn newer_origin(cx: &Context<'_>, entry: &Entry, policies: &[&Policy]) -> Option<Origin> {
    let is_accounted_for = |policy: &&Policy| {
        let digest = marker_digest(cx, &policy.profile, cx.object);
        cx.stored.entries().iter().any(|any| any.evidence.is_some() && Some(any.markers) == digest)
    };
    if !cx.is_repair() || (entry.evidence.is_some() && policies.iter().any(is_accounted_for)) {
        return None;
    }
    let mut unaccounted = policies.iter().filter(|policy| !is_accounted_for(policy));
    unaccounted.find_map(|policy| infer(cx, policy, Some(entry)))
}

/// An origin from markers that anyone may have typed, or another copier may have brought along.
pub(super) fn infer(cx: &Context<'_>, policy: &Policy, earlier: Option<&Entry>) -> Option<Origin> {
    let reading = read_markers(cx, policy, earlier)?;
    if versions::is_stray(cx, policy) {
        cx.note_stopped(policy, || Obstacle::StrayVersion);
        return None;
    }
    let claim = Claim { policy, located: reading.located.clone() };
    let Some(origin) = reading.origin(cx) else {
        cx.note_stopped(policy, || why_not_inferred(cx, claim));
        return None;
    };
    let is_vouched_for = earlier.is_some_and(|entry| entry.markers == origin.markers);
    match lineage_of(cx, claim) {
        Lineage::InheritedThrough(other) | Lineage::PerhapsThrough(other) if !is_vouched_for => {
            cx.note_stopped(policy, || Obstacle::InheritedMarkers(other.profile.name.as_str().into()));
            None
        }
        _ => Some(origin),
    }
}

fn why_not_inferred(cx: &Context<'_>, Claim { policy, located }: Claim<'_>) -> Obstacle {
    match located.found {
        SourceMatch::Exact(source) | SourceMatch::Named(source) | SourceMatch::Sole(source) => {
            Obstacle::NoInferableSource(Search::of(Candidate::by_permission(
                cx,
                &policy.profile,
                located.locator,
                source,
            )))
        }
        SourceMatch::Unmatched(search) => Obstacle::NoInferableSource(search),
        SourceMatch::Remote(_) | SourceMatch::External | SourceMatch::Undisclosed => Obstacle::NotWitnessed,
    }
}

/// Whether the object may be a copy under this policy, by its markers alone. The answer must not depend on
/// what they point at: a tenant can type them, and would learn from it whether that exists.
pub fn may_be_copy(cx: &Context<'_>, policy: &Policy) -> bool {
    matches!(cx.obstacle(policy), None | Some(Obstacle::NamespaceUnknown))
        && !matches!(locate_source(cx, policy), Recognition::NotACopy)
}

fn backfill<'a>(cx: &Context<'a>) -> Option<EntryPlan<'a>> {
    let candidates = cx.policies.iter().filter(|policy| cx.obstacle(policy).is_none());
    let (policies, origins): (Vec<_>, Vec<_>) =
        candidates.filter_map(|policy| Some((policy, infer(cx, policy, None)?))).unzip();
    let first = *policies.first()?;
    let is_same_agent = |policy: &&Policy| policy.agent == first.agent || policy.identities == first.identities;
    let obstacle = if cx.is_deleting() {
        Obstacle::BeingDeleted
    } else if policies.iter().all(|policy| !policy.backfill && !versions::was_missed(cx, policy)) {
        Obstacle::BackfillOff
    } else if !policies.iter().all(is_same_agent) {
        Obstacle::SeveralAgents
    } else {
        return Some(EntryPlan::new(first.agent.clone(), origins.into_iter().next()?, policies));
    };
    policies.iter().for_each(|policy| cx.note_stopped(policy, || obstacle.clone()));
    None
}
