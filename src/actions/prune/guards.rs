//! What speaks against deleting a copy. Each guard needs positive evidence to let a copy pass, so
//! whatever is unknown spares it.

use super::{keepers, objection::Objection, request::Request};
use crate::{
    consumers::CONSUMED,
    decision::view::Stored,
    judge::{Authorship, CREATION_SLACK, Cause, Link, Snapshot, Targets},
    object::managed::may_be_a_copier,
    policy::{Policy, profile::Profile},
    record::Evidence,
};

/// The first objection that the object's metadata gives. `links` are all of its own.
pub(super) fn by_metadata(
    snapshot: &Snapshot,
    targets: &Targets<'_>,
    copy: Stored<'_>,
    links: &[Link],
    request: &Request,
) -> Option<Objection> {
    if let Some(objection) = links.iter().find_map(|link| request.objection_to(link)) {
        return Some(objection);
    }
    if let Some(excuse) = links.iter().find_map(|link| request.excuse(link)) {
        return Some(Objection::Excepted(excuse.reason));
    }
    if let Some(mark) = keepers::request_to_keep(copy.object) {
        return Some(Objection::AsksToBeKept(mark));
    }
    let Stored { kind, object } = copy;
    let targeting = targets.at(&copy.address());
    Some(match (targeting.sources.last(), targeting.doubt) {
        (Some(source), _) => Objection::StillTargeted(source.to_string()),
        (None, Some(doubt)) => Objection::MayBeTargeted(doubt),
        _ if !CONSUMED.contains(&kind.resource.as_str()) => Objection::KindNotPruned,
        _ if object.is_deleting() => Objection::BeingDeleted,
        _ if profiles_of(snapshot, copy).any(|profile| profile.is_stub(&kind.resource, object)) => Objection::Stub,
        _ if snapshot.is_sealed(&copy.address()) => Objection::NotLeftBehind(Some(Cause::RecordSealed.into())),
        _ if snapshot.record_of(&copy.address()).entries().is_empty() && !request.options.include_unmarked => {
            Objection::NoRecord
        }
        _ => return None,
    })
}

/// `None` if the copier wrote all of the object.
pub(super) fn by_authorship(
    snapshot: &Snapshot,
    copy: Stored<'_>,
    by: &Authorship,
    request: &Request,
) -> Option<Objection> {
    if let Some(tool) = keepers::deployer(copy, by.managers.keys()) {
        return Some(Objection::Deployed(tool));
    }
    if by.managers.is_empty() {
        return Some(Objection::AuthorshipUnknown);
    }
    let known: Vec<_> =
        profiles_of(snapshot, copy).flat_map(|p| &p.field_managers).chain(&request.options.copier_managers).collect();
    if let Some((manager, field)) = by.managers.iter().find(|(manager, _)| !known.contains(manager))
        && !(by.managers.len() == 1 && was_written_by_its_agent(snapshot, copy, manager))
    {
        return Some(Objection::OtherManager { manager: manager.clone(), field: field.clone() });
    }
    let lists: Vec<_> =
        profiles_of(snapshot, copy).filter_map(|p| p.written_keys.as_ref()?.read(copy.object)).collect();
    let is_unlisted = |key: &&String| lists.iter().any(|list| list.split(',').all(|listed| listed != *key));
    by.unowned_key().or(by.keys.iter().find(is_unlisted)).cloned().map(Objection::OtherKey)
}

/// A record alone does not show that, since someone may have saved the copy and made it again while we were away.
/// The object would then be younger than the time in its markers. Where a tool states no time, and we know none of
/// its field managers, all that is left to go by is that this manager is no person's.
fn was_written_by_its_agent(snapshot: &Snapshot, copy: Stored<'_>, manager: &str) -> bool {
    let is_the_original = |profile: &Profile| {
        if profile.written_at.is_none() {
            return profile.field_managers.is_empty() && may_be_a_copier(manager);
        }
        let latest = profile.stated_write_time(copy.object).and_then(|time| time.checked_add(CREATION_SLACK).ok());
        copy.object.created_at().zip(latest).is_some_and(|(created, latest)| created <= latest)
    };
    snapshot.record_of(&copy.address()).entries().iter().any(|entry| entry.evidence == Some(Evidence::Witnessed))
        && profiles_of(snapshot, copy).any(is_the_original)
}

/// Those whose markers the object has, and those that its record lists. Some copies never have markers.
pub(super) fn policies_of<'a>(snapshot: &'a Snapshot, copy: Stored<'_>) -> impl Iterator<Item = &'a Policy> {
    let record = snapshot.record_of(&copy.address());
    snapshot.profiles().filter(move |policy| {
        let is_listed = record.entries().iter().any(|entry| entry.source.is_none() && entry.lists(&policy.name));
        policy.covers(&copy.kind.resource) && (is_listed || policy.profile.locators_for(copy.object).next().is_some())
    })
}

fn profiles_of<'a>(snapshot: &'a Snapshot, copy: Stored<'_>) -> impl Iterator<Item = &'a Profile> {
    policies_of(snapshot, copy).map(|policy| &policy.profile)
}
