//! A record that someone other than its agent brings along, as the restore of a backup does.
//!
//! A tenant can do the same with a record that an object of this name once had. So such a record is at most
//! `inferred`, and gets the object nothing that it did not come with.

use super::{EntryPlan, RecordPlan};
use crate::{
    decision::{Context, locate::marker_digest, permission::source_permits, view::Answer},
    object::{Object, Owner},
    policy::Policy,
    record::{Digest, Entry, Opened, Source, Subject},
};

/// For a write that is no agent's.
pub(super) fn plan<'a>(cx: &Context<'a>) -> RecordPlan<'a> {
    let subject = Subject { kind: cx.kind, object: cx.object };
    match cx.incoming().filter(|_| cx.stored == Opened::Absent) {
        Some(Opened::Entries(entries)) => {
            // A record for a generated name opens on every object with that prefix.
            let kept = entries.iter().filter(|entry| subject.is_sealed_by_name() && fits_markers(cx, entry));
            let entries = kept.map(|entry| EntryPlan::unchanged(&entry.clone().restored())).collect();
            RecordPlan::Write { entries, writing_agent: None }
        }
        Some(Opened::MissingKey(_)) => subject.record_as_restored().map_or(RecordPlan::Keep, RecordPlan::Carry),
        _ => RecordPlan::Keep,
    }
}

/// Also if that cannot be told, since the entry's policy is not back yet or is invalid.
fn fits_markers(cx: &Context<'_>, entry: &Entry) -> bool {
    let with_owner =
        entry.source.as_ref().filter(|_| cx.object.owners.is_empty()).map(|source| owned_by(cx.object, source));
    let fits = |policy: &Policy| {
        let mut objects = [cx.object].into_iter().chain(&with_owner);
        policy.is_mistaken() || objects.any(|object| marker_digest(cx, &policy.profile, object) == Some(entry.markers))
    };
    let is_its_own = |policy: &&Policy| entry.lists(&policy.name) || policy.agent == entry.agent;
    entry.markers == Digest::default()
        || !cx.knows_all_policies
        || cx.awaited_policies(entry).next().is_some()
        || cx.policies.iter().filter(is_its_own).any(fits)
}

/// Restore tools drop owner references, since the owner comes back with another uid.
fn owned_by(object: &Object, source: &Source) -> Object {
    let Source { api_version, kind, name, uid, .. } = source.clone();
    Object { owners: [Owner { api_version, kind, name, uid, controller: true }].into(), ..object.clone() }
}

/// Whether anything about the entry's source may reach the object. For a restored entry it takes the source's
/// own permission: that the tool would not ask for it is not enough.
pub fn may_draw_on_source(cx: &Context<'_>, entry: &Entry) -> bool {
    let Some(source) = entry.source.as_ref().filter(|source| entry.is_restored && source.cluster.is_empty()) else {
        return true;
    };
    let is_permitted = |Policy { profile, .. }: &Policy| {
        profile.locators_for(cx.object).any(|locator| source_permits(cx, profile, locator, source) == Answer::Yes)
    };
    entry.policies.iter().filter_map(|name| cx.policy(name)).any(is_permitted)
}
