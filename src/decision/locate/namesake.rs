//! `by: sameName`: the markers give only a resourceVersion, and the source has the copy's name.

use k8s_openapi::jiff::Timestamp;

use super::{Candidate, Fit, Search, SourceMatch};
use crate::{
    decision::{
        Context, Writer,
        permission::cost_of_asking,
        view::{Answer, Gap},
    },
    index::{Identifier, Offer},
    object::LIST_BUDGET,
    policy::profile::{Locator, Marker, Profile},
    record::Source,
};

pub const CREATION_TIMESTAMP: &str = "metadata.creationTimestamp";
pub const SEARCH_BUDGET: usize = 4 * LIST_BUDGET;

pub(super) fn locate(cx: &Context<'_>, profile: &Profile, locator: &Locator, version: &Marker) -> SourceMatch {
    let copy = cx.object;
    let resource = &cx.kind.resource;
    let Some(version) = version.read(copy).filter(|version| !version.is_empty()) else {
        return SourceMatch::Unmatched(Search::with_gap(Gap::MalformedMarker(version.key.clone())));
    };
    let current = cx.view.offers_at(resource, &copy.name, &version).find(|offer| offer.namespace != copy.namespace);
    let exact = current.map(|offer| Source::of(cx.kind, offer)).or_else(|| {
        let (kind, former) = cx.view.former_holder(resource, &version)?;
        let is_namesake = former.name == copy.name && former.namespace != copy.namespace;
        is_namesake.then(|| Source::new(kind, &former.namespace, &former.name, &former.uid))
    });
    if let Some(source) = exact {
        return SourceMatch::Exact(Source { version, ..source });
    }

    let mut offers = cx.view.offers(resource, &copy.name, &copy.namespace);
    offers.items.retain(|offer| offer.object.namespace != copy.namespace);
    let histories: Vec<_> = offers.items.iter().map(|offer| may_have_had(cx, profile, offer, &version)).collect();
    let asks_all = are_affordable(profile, locator, offers.items.iter());
    let possible = offers.items.iter().zip(&histories).filter(|(_, history)| **history != Answer::No);
    let gap = watch_gap(cx, resource, &version).or(offers.gap);
    if !asks_all && !are_affordable(profile, locator, possible.map(|(offer, _)| offer)) {
        return SourceMatch::Unmatched(Search::with_gap(gap.unwrap_or(Gap::TooManyRules)));
    }
    let candidate = |(offer, history): (&Offer<'_>, Answer)| {
        let source = Source::of(cx.kind, offer.object);
        if history == Answer::No && !asks_all {
            return Candidate { source, fit: Fit::OtherHistory };
        }
        let candidate = Candidate::by_permission(cx, profile, locator, source);
        match history {
            _ if candidate.fit == Fit::Excludes => candidate,
            Answer::Yes => candidate,
            Answer::No => Candidate { fit: Fit::OtherHistory, ..candidate },
            Answer::Unknown(gap) => Candidate { fit: Fit::Unknown(gap), ..candidate },
        }
    };
    SourceMatch::Unmatched(Search { candidates: offers.items.iter().zip(histories).map(candidate).collect(), gap })
}

/// Any tenant can offer a namesake, so the work of asking them all has a limit.
fn are_affordable<'a>(profile: &Profile, locator: &Locator, mut offers: impl Iterator<Item = &'a Offer<'a>>) -> bool {
    let spend = |left: usize, offer: &Offer<'_>| left.checked_sub(cost_of_asking(profile, locator, offer.object));
    offers.try_fold(SEARCH_BUDGET, spend).is_some()
}

/// At admission, the true source may be one that the watch has yet to bring. By the time that repair
/// sees the copy, the same watch has brought all that came before it. But the replica that stamps repair's
/// patch may not have seen the copy yet.
pub(super) fn watch_gap(cx: &Context<'_>, resource: &str, version: &str) -> Option<Gap> {
    let is_behind = match cx.writer {
        Writer::Repair => false,
        Writer::Stamp { .. } => {
            resource == cx.kind.resource && cx.view.wait_for(resource, Some(&cx.object.resource_version))
        }
        Writer::User(_) | Writer::Subresource => cx.view.wait_for(resource, Some(version)),
    };
    is_behind.then(|| Gap::WatchBehind(resource.into()))
}

/// Whether a namesake can have had the stated version. One that was made after the true source was
/// deleted cannot, though it fits in every other way.
fn may_have_had(cx: &Context<'_>, profile: &Profile, offer: &Offer<'_>, version: &str) -> Answer {
    let resource = &cx.kind.resource;
    if cx.view.former_holder(resource, version).is_some() {
        return Answer::No;
    }
    if let (Ok(stated), Ok(current)) = (version.parse::<u64>(), offer.object.resource_version.parse::<u64>()) {
        if current < stated {
            // Objects from a file may be older than the write, and may have come that far since.
            return (!cx.view.has_reached(resource, version)).into();
        }
        if let Some(first) = offer.created_at_version {
            return (first <= stated).into();
        }
    }
    if offer.object.resource_version.is_empty() && cx.old.is_some() {
        return Answer::Unknown(Gap::missing_field(cx.kind, offer.object, Identifier::ResourceVersion.field()));
    }
    match (offer.object.created_at(), markers_written_at(cx, profile)) {
        (Some(created), Some(written)) => (created <= written).into(),
        _ if cx.old.is_none() => Answer::Yes,
        (None, _) => Answer::Unknown(Gap::missing_field(cx.kind, offer.object, CREATION_TIMESTAMP)),
        (_, None) => Answer::Unknown(Gap::missing_field(cx.kind, cx.object, CREATION_TIMESTAMP)),
    }
}

/// Where the tool does not say, the earliest that it can have been.
fn markers_written_at(cx: &Context<'_>, profile: &Profile) -> Option<Timestamp> {
    profile.stated_write_time(cx.object).or_else(|| cx.old?.created_at())
}
