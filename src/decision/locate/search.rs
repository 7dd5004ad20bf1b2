//! Choosing among the candidates, when no object matches the markers exactly.

use super::{Candidate, Fit, Located, Search, SourceMatch};
use crate::{
    decision::{
        Context,
        permission::{is_checked, source_permits},
        view::{Answer, Gap, Stored},
    },
    index::Identifier,
    policy::profile::{Locator, Method, Profile},
    record::Source,
};

impl Candidate {
    pub fn by_permission(cx: &Context<'_>, profile: &Profile, locator: &Locator, source: Source) -> Self {
        let fit = match source_permits(cx, profile, locator, &source) {
            Answer::Yes => Fit::Permits,
            _ if !is_checked(cx, locator) => Fit::NoRule,
            Answer::No => Fit::Excludes,
            Answer::Unknown(gap) => Fit::Unknown(gap),
        };
        Self { source, fit }
    }
}

/// Joins the searches of a profile's locators. A candidate is the sole one only if every search was
/// complete, and no other candidate permits the copy or might.
pub(super) fn conclude<'a>(cx: &Context<'_>, searches: Vec<(&'a Locator, Search)>) -> Option<Located<'a>> {
    let first = searches.first()?.0;
    let mut joined = Search::default();
    let mut permitting = None;
    for (locator, search) in searches {
        // Where markers name the source, a mere namesake matters only if it could have overwritten the copy.
        let is_secondary = matches!(locator.method, Method::SameName { .. }) && !std::ptr::eq(locator, first);
        joined.gap = joined.gap.or(search.gap);
        let earlier = joined.candidates.len();
        for candidate in search.candidates {
            if is_secondary && !matches!(candidate.fit, Fit::Permits | Fit::Unknown(_)) {
                continue;
            }
            if candidate.fit == Fit::Permits {
                permitting.get_or_insert(locator);
            }
            match joined.candidates[..earlier].iter_mut().find(|known| known.source == candidate.source) {
                Some(known) if known.fit != Fit::Permits => *known = candidate,
                Some(_) => {}
                None => joined.candidates.push(candidate),
            }
        }
    }
    if first.version().is_some() && joined.candidates.len() > 1 {
        // One of them may have the stated version without our seeing it.
        joined.gap = joined
            .gap
            .or_else(|| joined.candidates.iter().find_map(|candidate| missing_version(cx, &candidate.source)));
    }
    let mut permitted = joined.candidates.iter().filter(|candidate| candidate.fit == Fit::Permits);
    Some(match (permitting, permitted.next(), permitted.next()) {
        (Some(locator), Some(sole), None) if !joined.is_incomplete() => {
            Located { locator, found: SourceMatch::Sole(sole.source.clone()) }
        }
        _ => Located { locator: first, found: SourceMatch::Unmatched(joined) },
    })
}

fn missing_version(cx: &Context<'_>, source: &Source) -> Option<Gap> {
    let Stored { kind, object } = cx.view.get(&source.resource, &source.namespace, &source.name).found()?;
    object.resource_version.is_empty().then(|| Gap::missing_field(kind, object, Identifier::ResourceVersion.field()))
}
