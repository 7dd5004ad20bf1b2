//! The record after a write by a user, who may be a policy's agent.

use super::{EntryPlan, KeyUpdate, RecordPlan, agent_name, read_markers, repair, suspended_policies};
use crate::{
    decision::{
        Context,
        authorship::{Authorship, writes_for_agent},
        locate::{SourceMatch, marker_digest},
        reason::{Obstacle, Skip},
        trust::Origin,
    },
    policy::{Policy, User},
    record::{Entry, Opened},
};

/// `None` unless the user writes a copy as some policy's agent.
pub(super) fn plan<'a>(cx: &Context<'a>, user: &User) -> Option<RecordPlan<'a>> {
    let (policies, origin) = applicable_policies(cx, user)?;
    // A record that waits for its key knows more than a write that leaves the markers as they were.
    if matches!(cx.stored, Opened::MissingKey(_)) && !policies.iter().any(|policy| has_new_markers(cx, policy)) {
        return None;
    }
    if origin.evidence.is_none() {
        cx.count_skip(Skip::NoSource);
    }
    let is_this_agents =
        |entry: &&Entry| entry.agent == policies[0].agent || policies.iter().any(|policy| entry.lists(&policy.name));
    let (replaced, mut others): (Vec<_>, Vec<_>) = cx.stored.entries().iter().partition(is_this_agents);
    let suspended: Vec<_> = replaced.iter().flat_map(|entry| suspended_policies(cx, entry)).collect();
    let agent = agent_name(replaced.first().copied(), policies.iter().chain(&suspended).copied());
    others.retain(|entry| entry.agent != agent);

    let mut own = EntryPlan::new(agent.clone(), origin, policies);
    own.entry.keys = replaced.iter().flat_map(|entry| entry.keys.clone()).collect();
    let awaited = replaced.iter().flat_map(|entry| cx.awaited_policies(entry));
    own.entry.policies.extend(suspended.iter().map(|policy| &policy.name).chain(awaited).cloned());
    if own.entry.policies.len() > own.policies.len() {
        own.key_update = KeyUpdate::NoRetract;
        own.entry.policies.sort();
    }
    // Retracting another agent's entry is left to repair, which first makes sure that it is up to date.
    let other = |entry| match repair::revisit(cx, entry) {
        repair::Revisit::Continue(plan) => *plan,
        repair::Revisit::Retract => EntryPlan::unchanged(entry),
    };
    Some(RecordPlan::Write {
        entries: others.into_iter().map(other).chain([own]).collect(),
        writing_agent: Some(agent),
    })
}

/// The policies by which this write is a copy, of which there is at least one, and its origin.
fn applicable_policies<'a>(cx: &Context<'a>, user: &User) -> Option<(Vec<&'a Policy>, Origin)> {
    if cx.is_explained() {
        let others = cx.policies.iter().filter(|policy| !writes_for_agent(cx, policy, user));
        others.for_each(|policy| cx.note_stopped(policy, || Obstacle::OtherWriter(user.username.clone())));
    }
    // A policy for anyone must not give its name to a write that another policy knows the author of.
    applicable_as(cx, user, Authorship::Agent).or_else(|| applicable_as(cx, user, Authorship::Anyone))
}

fn applicable_as<'a>(cx: &Context<'a>, user: &User, wanted: Authorship) -> Option<(Vec<&'a Policy>, Origin)> {
    let stored = cx.stored.entries();
    let mut policies = Vec::new();
    let mut origins = Vec::new();
    for policy in cx.policies_for(user) {
        if Authorship::of(cx, policy) != wanted || cx.obstacle(policy).is_some() {
            continue;
        }
        let listing = stored.iter().find(|entry| entry.lists(&policy.name));
        let earlier = listing.or_else(|| stored.iter().find(|entry| entry.agent == policy.agent));
        let found = match (wanted, earlier) {
            (Authorship::Anyone, None) if policy.has_numbered_versions() => repair::infer(cx, policy, None),
            _ => origin_of_write(cx, policy, earlier),
        };
        let Some(found) = found else { continue };
        policies.push(policy);
        origins.push(found);
    }
    let origin = best_origin(cx, &policies, origins)?;
    Some((policies, origin))
}

/// The first that knows a source, from one origin for each policy. A policy that does not read the markers by
/// which the source was recorded only repeats the record. That does not count once this write changes them.
fn best_origin(cx: &Context<'_>, policies: &[&Policy], mut origins: Vec<Origin>) -> Option<Origin> {
    if policies.len() > 1 && policies.iter().any(|policy| has_new_markers(cx, policy)) {
        let read_now = Vec::from_iter(policies.iter().filter_map(|it| marker_digest(cx, &it.profile, cx.object)));
        if origins.iter().any(|origin| read_now.contains(&origin.markers)) {
            origins.retain(|origin| read_now.contains(&origin.markers));
        }
    }
    let first_with_source = origins.iter().position(|origin| origin.source.is_some());
    origins.into_iter().nth(first_with_source.unwrap_or(0))
}

fn has_new_markers(cx: &Context<'_>, policy: &Policy) -> bool {
    let digest_of = |object| marker_digest(cx, &policy.profile, object);
    digest_of(cx.object) != cx.old.and_then(digest_of)
}

/// `None` if what the agent is writing is no copy by this policy's profile.
fn origin_of_write(cx: &Context<'_>, policy: &Policy, earlier: Option<&Entry>) -> Option<Origin> {
    let Some(reading) = read_markers(cx, policy, earlier) else { return origin_without_markers(cx, policy, earlier) };
    if earlier.is_none() && matches!(reading.located.found, SourceMatch::Remote(_)) && is_held_original(cx, policy) {
        cx.note_stopped(policy, || Obstacle::NotACopy);
        return None;
    }
    // A write with other markers than the recorded ones says nothing for a restored record.
    let digest = reading.digest;
    let kept =
        |entry: &Entry| Origin { is_restored: entry.is_restored && entry.markers != digest, ..Origin::of(entry) };
    Some(reading.origin(cx).or_else(|| earlier.map(kept)).unwrap_or_default())
}

fn origin_without_markers(cx: &Context<'_>, policy: &Policy, earlier: Option<&Entry>) -> Option<Origin> {
    // Some updates lack the tool's own markers.
    if let Some(entry) = earlier.filter(|entry| entry.lists(&policy.name)) {
        return Some(Origin::of(entry));
    }
    let profile = &policy.profile;
    let is_copy_by_creation =
        profile.locators.iter().any(|locator| locator.needs_creation()) && !profile.rules_out(cx.object);
    (cx.old.is_none() && is_copy_by_creation).then(Origin::default)
}

/// A syncer puts its own finalizer on the originals that it syncs. Markers that such an object had
/// before were typed by its owner.
fn is_held_original(cx: &Context<'_>, policy: &Policy) -> bool {
    let (Some(old), Some(finalizer)) = (cx.old, &policy.profile.finalizer) else { return false };
    let had_markers = policy.profile.locators_for(cx.object).all(|locator| locator.reads_alike(old, cx.object));
    had_markers && (old.has_finalizer(finalizer) || cx.object.has_finalizer(finalizer))
}
