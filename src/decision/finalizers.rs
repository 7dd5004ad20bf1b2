//! Which agents hold an object, and so which of our finalizers it should have. What cannot be told
//! holds: a finalizer is released only when every possible holder is known to have let go.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::{
    Context, OptIn, Writer,
    authorship::writes_for_agent,
    harm::aversion_to,
    plan::{EntryPlan, KeyUpdate, may_be_copy},
    reason::{Obstacle, Reason},
};
use crate::{
    object::{Address, Object, Resource, names},
    policy::{Activation, Finalizers, Harm, Policy, Reference},
    record::{Entry, Opened},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub agent: SmolStr,
    /// The policy that asks for it, if that is known.
    pub policy: Option<SmolStr>,
    pub by: HeldBy,
    effect: Effect,
}

impl Hold {
    /// Whether the object has this agent's finalizer.
    pub fn is_on(&self, object: &Object) -> bool {
        object.holders().any(|agent| agent == self.agent)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    AddFinalizer,
    KeepFinalizer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HeldBy {
    /// It is the agent's copy. This ends when the object is deleted.
    Copy,
    /// The tool's own finalizer, which ours accompanies.
    ToolsFinalizer(SmolStr),
    Referrer(Address),
    /// Objects of this kind may refer to it, and cannot all be read.
    UnreadReferrers(Resource),
    /// The policies cannot be read, and any of them may want the finalizer.
    UnreadPolicies,
    /// This policy is invalid, and may be meant to hold the object.
    InvalidPolicy(SmolStr),
    /// We cannot tell whether it is the agent's copy. This ends when the object is deleted.
    Undecided,
}

pub fn holds<'a>(cx: &Context<'a>, entries: &[Entry], plans: &[EntryPlan<'_>]) -> Vec<Hold> {
    if matches!(cx.opt_in, OptIn::No | OptIn::Excluded) {
        return Vec::new();
    }
    let keeping = |agent: &str, by: &HeldBy| Hold {
        agent: agent.into(),
        policy: None,
        by: by.clone(),
        effect: Effect::KeepFinalizer,
    };
    let is_live = !cx.is_deleting();
    let mut holds = Vec::new();
    if cx.is_policy_kind_deleted && !is_live {
        return holds;
    } else if !cx.knows_all_policies {
        holds.extend(cx.object.holders().map(|agent| keeping(agent, &HeldBy::UnreadPolicies)));
    } else if is_live && (cx.awaits_first_policy() || has_closed_record(cx, entries)) {
        holds.extend(cx.object.holders().map(|agent| keeping(agent, &HeldBy::Undecided)));
    } else if is_live {
        let awaiting = entries.iter().filter(|entry| cx.awaited_policies(entry).next().is_some());
        holds.extend(awaiting.map(|entry| keeping(&entry.agent, &HeldBy::Undecided)));
    }
    let may_change = plans.iter().all(|plan| plan.key_update != KeyUpdate::NoChange);
    for policy in cx.policies.holding(cx.namespace_labels()) {
        let entry = || entries.iter().find(|entry| entry.lists(&policy.name));
        if policy.is_mistaken() {
            holds.extend(kept_by_mistaken(cx, policy, entry()));
            continue;
        }
        let Some(finalizers) = &policy.finalizers else { continue };
        let is_unexplained = finalizers.copies && entry().is_none() && cx.object.holders().any(|a| a == policy.agent);
        if is_unexplained && is_live && cx.is_repair() && may_be_copy(cx, policy) {
            holds.push(keeping(&policy.agent, &HeldBy::Undecided));
        }
        let effect = match cx.namespace_obstacle(policy) {
            None if is_live && may_change && may_add(cx, policy) => Effect::AddFinalizer,
            None | Some(Obstacle::NamespaceUnknown) => Effect::KeepFinalizer,
            Some(_) => continue,
        };
        for (agent, by) in holders(cx, policy, finalizers, entry()) {
            let effect = if matches!(by, HeldBy::UnreadReferrers(_)) { Effect::KeepFinalizer } else { effect };
            holds.push(Hold { agent, policy: Some(policy.name.clone()), by, effect });
        }
    }
    if !holds.is_empty() {
        holds.extend(standing_in(cx, &holds));
        holds.retain(|hold| !is_live || is_harmless(cx, hold));
    }
    holds
}

/// Whether the object will have a record that may be good, and that we cannot open.
fn has_closed_record(cx: &Context<'_>, entries: &[Entry]) -> bool {
    let is_brought = cx.stored == Opened::Absent && matches!(cx.incoming(), Some(Opened::MissingKey(_)));
    entries.is_empty() && (cx.has_unreadable_record() || is_brought)
}

/// An invalid policy keeps every finalizer that may be its own. Only one that can be nothing but a copy's still
/// ends with the object's deletion, or a typo would hold up the deletion of whole namespaces.
fn kept_by_mistaken(cx: &Context<'_>, policy: &Policy, entry: Option<&Entry>) -> Vec<Hold> {
    let has_tools_finalizer = policy.profile.finalizer.as_ref().is_some_and(|theirs| cx.object.has_finalizer(theirs));
    let may_be_companion = policy.finalizers.is_some() && (has_tools_finalizer || policy.profile.locators.is_empty());
    let by = match policy.may_have_references || may_be_companion {
        true => HeldBy::InvalidPolicy(policy.name.clone()),
        false if cx.is_deleting() => return Vec::new(),
        false => HeldBy::Undecided,
    };
    let names = [&policy.agent, &policy.last_valid_agent].into_iter().chain(entry.map(|entry| &entry.agent));
    let may_be_its_own = |agent: &&str| names.clone().any(|name| name == agent);
    let keeping = |agent: &str| Hold {
        agent: agent.into(),
        policy: Some(policy.name.clone()),
        by: by.clone(),
        effect: Effect::KeepFinalizer,
    };
    cx.object.holders().filter(may_be_its_own).map(keeping).collect()
}

fn is_unclaimed(cx: &Context<'_>, agent: &str) -> bool {
    cx.policies.iter().all(|policy| policy.agent != agent)
}

/// When an agent is renamed, the old finalizer holds for the referrers until the new one is on. On an object
/// that is being deleted, it never will be.
fn standing_in(cx: &Context<'_>, holds: &[Hold]) -> Vec<Hold> {
    let is_in_earnest = |hold: &Hold| hold.policy.as_ref().and_then(|name| cx.policy(name)).is_some_and(|p| !p.observe);
    let is_for_referrers = |hold: &&Hold| match hold.by {
        HeldBy::Referrer(_) => is_in_earnest(hold),
        HeldBy::UnreadReferrers(_) => is_in_earnest(hold) && cx.is_deleting(),
        _ => false,
    };
    let Some(lacking) = holds.iter().filter(is_for_referrers).find(|hold| !hold.is_on(cx.object)) else {
        return Vec::new();
    };
    let stored = cx.old.into_iter().flat_map(Object::holders);
    let unclaimed = stored.filter(|agent| is_unclaimed(cx, agent));
    unclaimed.map(|agent| Hold { agent: agent.into(), effect: Effect::KeepFinalizer, ..lacking.clone() }).collect()
}

fn is_harmless(cx: &Context<'_>, hold: &Hold) -> bool {
    let harm = match hold.by {
        HeldBy::Copy | HeldBy::Undecided => Harm::CopyFinalizer,
        HeldBy::Referrer(_) | HeldBy::UnreadReferrers(_) | HeldBy::InvalidPolicy(_) => Harm::ReferenceFinalizer,
        HeldBy::ToolsFinalizer(_) | HeldBy::UnreadPolicies => return true,
    };
    let Some(aversion) = aversion_to(cx, harm) else { return true };
    cx.note(|| Reason::FinalizerLeftOff { policy: hold.policy.clone(), agent: hold.agent.clone(), aversion });
    false
}

fn is_agents_write(cx: &Context<'_>, policy: &Policy) -> bool {
    matches!(cx.writer, Writer::User(user) if writes_for_agent(cx, policy, user))
}

/// Only an active policy is known to have the access that releasing the finalizer will take.
fn may_add(cx: &Context<'_>, policy: &Policy) -> bool {
    let is_active = cx.is_in_force(policy) && policy.activation(&cx.kind.resource) == Activation::Active;
    is_active && (cx.is_repair() || is_agents_write(cx, policy))
}

/// What holds the object under one policy, each with the agent that the finalizer is named for.
fn holders(
    cx: &Context<'_>,
    policy: &Policy,
    finalizers: &Finalizers,
    entry: Option<&Entry>,
) -> Vec<(SmolStr, HeldBy)> {
    let as_copy =
        entry.filter(|_| finalizers.copies && !cx.is_deleting()).map(|entry| (entry.agent.clone(), HeldBy::Copy));
    let references = finalizers.references.iter().filter(|reference| reference.to == cx.kind.resource);
    let others =
        tools_finalizer(cx, policy).into_iter().chain(references.flat_map(|reference| referrers(cx, reference)));
    as_copy.into_iter().chain(others.map(|by| (policy.agent.clone(), by))).collect()
}

/// The tool's own finalizer, if this agent is adding it or ours has accompanied it so far.
fn tools_finalizer(cx: &Context<'_>, policy: &Policy) -> Option<HeldBy> {
    let theirs = policy.profile.finalizer.as_deref().filter(|theirs| cx.object.has_finalizer(theirs))?;
    let had_ours = cx.old.is_some_and(|old| old.holders().any(|agent| agent == policy.agent));
    let is_adding = is_agents_write(cx, policy) && cx.old.is_none_or(|old| !old.has_finalizer(theirs));
    let applies = policy.covers(&cx.kind.resource) && cx.selects_object(policy);
    (applies && (had_ours || is_adding)).then(|| HeldBy::ToolsFinalizer(theirs.into()))
}

/// One referrer is enough to hold it, so the others are found only for an explanation.
fn referrers(cx: &Context<'_>, Reference { from, selector, name_path, .. }: &Reference) -> Vec<HeldBy> {
    let Object { namespace, name, .. } = cx.object;
    let unread = || vec![HeldBy::UnreadReferrers(from.clone())];
    let Ok(candidates) = cx.view.referrers(from, name_path, namespace, name) else { return unread() };
    let mut holders = BTreeSet::new();
    let mut has_unread = false;
    for referrer in candidates.filter(|referrer| !referrer.is_deleting() && selector.matches(&referrer.labels)) {
        let names = referrer.field(name_path);
        has_unread |= names.is_none();
        if names.unwrap_or_default().iter().any(|named| named == name.as_str())
            && !is_owned_by_held_object(cx, referrer)
        {
            holders.insert(referrer.address(from));
            if !cx.is_explained() {
                break;
            }
        }
    }
    if holders.is_empty() && has_unread { unread() } else { holders.into_iter().map(HeldBy::Referrer).collect() }
}

/// A referrer that goes only when the object does would hold it for ever.
fn is_owned_by_held_object<'a>(cx: &Context<'a>, referrer: &'a Object) -> bool {
    let held = &cx.object.uid;
    let ancestors = cx.view.ancestors(referrer, |child| child.controller().or(child.owners.first()));
    let mut chain = [referrer].into_iter().chain(ancestors.map(|owner| owner.object));
    !held.is_empty() && chain.any(|object| object.uid == *held || object.owners.iter().any(|owner| owner.uid == *held))
}

/// The object's finalizers, if they should change. Those of others keep their names and order.
pub fn wanted(cx: &Context<'_>, holds: &[Hold]) -> Option<Vec<SmolStr>> {
    // A tenant can add thousands of finalizers with our prefix, so nothing here may be quadratic.
    let mut released: BTreeSet<_> = cx.object.holders().collect();
    holds.iter().for_each(|hold| _ = released.remove(hold.agent.as_str()));
    keep_what_is_repairs_to_release(cx, &mut released);

    let adding = holds.iter().filter(|hold| hold.effect == Effect::AddFinalizer);
    let mut added: BTreeSet<_> = adding.clone().map(|hold| hold.agent.as_str()).collect();
    cx.object.holders().for_each(|agent| _ = added.remove(agent));
    if released.is_empty() && added.is_empty() {
        return None;
    }
    let stays = |name: &&SmolStr| names::agent_of_finalizer(name).is_none_or(|agent| !released.contains(agent));
    let new = adding.filter(|hold| added.remove(hold.agent.as_str())).map(|hold| names::finalizer(&hold.agent));
    Some(cx.object.finalizers.iter().filter(stays).cloned().chain(new).collect())
}

fn keep_what_is_repairs_to_release(cx: &Context<'_>, released: &mut BTreeSet<&str>) {
    match (cx.writer, cx.old) {
        (Writer::Repair, _) | (Writer::User(_), None) => {}
        (Writer::Stamp { .. } | Writer::Subresource, _) => released.clear(),
        // A stored finalizer is repair's to release: this replica may not have seen a referrer yet.
        (Writer::User(_), Some(old)) => {
            let letting_go: Vec<_> =
                cx.policies.with_tools_finalizer().filter(|p| loses_tools_finalizer(cx, old, p)).collect();
            let stored = old.holders().filter(|agent| letting_go.iter().all(|policy| policy.agent != *agent));
            stored.for_each(|agent| _ = released.remove(agent));
        }
    }
}

/// A stored finalizer of ours on an object of another kcp workspace is out of repair's reach. It still
/// goes along with the tool's own.
pub fn wanted_out_of_reach(cx: &Context<'_>) -> Option<Vec<SmolStr>> {
    let letting_go: Vec<_> =
        cx.policies.iter().filter(|policy| cx.old.is_some_and(|old| loses_tools_finalizer(cx, old, policy))).collect();
    let stays = |name: &&SmolStr| letting_go.iter().all(|policy| **name != names::finalizer(&policy.agent));
    let wanted: Vec<_> = cx.object.finalizers.iter().filter(stays).cloned().collect();
    (wanted.len() < cx.object.finalizers.len()).then_some(wanted)
}

fn loses_tools_finalizer(cx: &Context<'_>, old: &Object, policy: &Policy) -> bool {
    let theirs = policy.profile.finalizer.as_deref();
    theirs.is_some_and(|theirs| old.has_finalizer(theirs) && !cx.object.has_finalizer(theirs))
}
