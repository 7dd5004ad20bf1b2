//! An object without a record. All that says that it is a copy is markers, which anyone can type or
//! save, and which a copier may have brought along from its source.

use std::time::Duration;

use smol_str::SmolStr;

use super::{Cause, Finding, State, Unmarked, cause::CopiedMarkers, inquiry::Inquiry, markers};
use crate::{
    decision::{
        Context,
        inheritance::{Claim, Lineage, lineage},
        locate::{CREATION_TIMESTAMP, Recognition, SourceMatch, locate_source},
        permission::needs_same_name,
        view::{Gap, Lookup},
    },
    index::Identifier,
    policy::profile::{Locator, Method, Profile},
    record::Source,
};

/// Both times are in whole seconds, and the tool takes its own just before the request.
pub const CREATION_SLACK: Duration = Duration::from_secs(1);

/// One finding for each tool that has made the object itself.
pub fn judge(inquiry: &Inquiry<'_>) -> Vec<Finding> {
    let mut claims = inquiry.claims();
    // A marker that names no source is easily inherited, and says less than any that does.
    if claims.iter().any(|claim| claim.located.found != SourceMatch::Undisclosed) {
        claims.retain(|claim| claim.located.found != SourceMatch::Undisclosed);
    }
    let mut findings = Vec::new();
    let mut doubtful = Vec::new();
    for claim in &claims {
        match lineage(&inquiry.cx, claim, &claims) {
            Lineage::Own => findings.push(judge_claim(inquiry, claim)),
            Lineage::PerhapsThrough(_) => doubtful.push(claim),
            Lineage::InheritedThrough(_) => {}
        }
    }
    match findings.first_mut() {
        Some(first) if first.source.is_none() => doubtful.iter().for_each(|it| first.add_candidates(&it.located.found)),
        Some(_) => {}
        None if claims.is_empty() => findings.extend(below_unknown_owner(&inquiry.cx)),
        None => findings.push(undecided_between(&inquiry.cx, &claims)),
    }
    findings
}

fn judge_claim(inquiry: &Inquiry<'_>, Claim { policy, located }: &Claim<'_>) -> Finding {
    let cx = &inquiry.cx;
    let mut finding = Finding { agent: Some(policy.agent.clone()), ..markers::judge(inquiry, policy, located) };
    markers::allow_for_detachment(inquiry, &policy.profile, &mut finding);
    if finding.verdict.is_left_behind() {
        let doubt = sign_of_a_saved_copy(cx, &policy.profile, located.locator, &mut finding.possible_sources);
        if let Some(doubt) = doubt.or_else(|| lack_of_any_sign(cx, &policy.profile, located.locator)) {
            finding.agent.take_if(|_| matches!(doubt, Cause::MarkersCopied(_)));
            finding.withdraw_for(doubt);
        }
    } else if finding.remote.is_some() {
        let doubt = sign_of_a_saved_copy(cx, &policy.profile, located.locator, &mut finding.possible_sources);
        finding.remote.take_if(|_| doubt.is_some());
    }
    if !finding.verdict.is(State::Detached) {
        finding.unmarked = Unmarked::of(cx, Some(policy));
    }
    finding
}

/// A tenant who saves a copy under another name saves its markers too. Adds what it was saved from to `possible`.
fn sign_of_a_saved_copy(
    cx: &Context<'_>,
    profile: &Profile,
    locator: &Locator,
    possible: &mut Vec<Source>,
) -> Option<Cause> {
    let named_otherwise = |name: &SmolStr| {
        (*name != cx.object.name).then(|| Cause::MarkersCopied(CopiedMarkers::NameIsNot(name.clone())))
    };
    let by_name = match &locator.method {
        Method::SameName { version } => {
            match cx.view.find_by(&cx.kind.resource, "", Identifier::ResourceVersion, &version.read(cx.object)?) {
                Lookup::Found(holder) => named_otherwise(&holder.object.name)
                    .inspect(|_| possible.push(Source::of(holder.kind, holder.object))),
                Lookup::Absent => None,
                Lookup::Unknown(gap) => Some(Cause::Gap(gap)),
            }
        }
        Method::Import { .. } => cx.object.controller().and_then(|request| named_otherwise(&request.name)),
        _ if !needs_same_name(cx, profile, locator) => None,
        Method::Reference(reference) => {
            reference.name.as_ref().and_then(|name| named_otherwise(&name.read(cx.object)?))
        }
        Method::Owner(_) => locator.owners(cx.object).next().and_then(|owner| named_otherwise(&owner.name)),
        Method::Remote(_) | Method::VersionedName(_) | Method::Agent => None,
    };
    by_name.or_else(|| match (profile.stated_write_time(cx.object)?, cx.object.created_at()) {
        (written, Some(created)) => {
            let latest_creation = written.checked_add(CREATION_SLACK).ok()?;
            (created > latest_creation).then_some(Cause::MarkersCopied(CopiedMarkers::OlderThanObject))
        }
        (_, None) => Some(Cause::Gap(Gap::missing_field(cx.kind, cx.object, CREATION_TIMESTAMP))),
    })
}

/// Where a tool states no time, only the source's name ties its markers to this object and not to one beside it.
fn lack_of_any_sign(cx: &Context<'_>, profile: &Profile, locator: &Locator) -> Option<Cause> {
    let Method::Reference(reference) = &locator.method else { return None };
    let has_sources_name = match &reference.name {
        Some(name) => name.read(cx.object).as_ref() == Some(&cx.object.name),
        None => !reference.is_by_uid(),
    };
    (profile.written_at.is_none() && !has_sources_name).then_some(Cause::MarkersUnconfirmed)
}

fn undecided_between(cx: &Context<'_>, claims: &[Claim<'_>]) -> Finding {
    let profiles = claims.iter().map(|claim| claim.policy.profile.name.clone()).collect();
    let mut finding = Finding { unmarked: Unmarked::of(cx, None), ..Finding::new(Cause::SeveralCopiers(profiles)) };
    for found in claims.iter().map(|claim| &claim.located.found) {
        finding.add_candidates(found);
        found.gap().into_iter().for_each(|gap| finding.verdict.add(Cause::Gap(gap.clone())));
    }
    finding
}

/// An object whose owners cannot be followed to the end may be a copy by a policy that follows them.
fn below_unknown_owner(cx: &Context<'_>) -> Option<Finding> {
    let mut covering = cx.policies.iter().filter(|policy| policy.covers(&cx.kind.resource));
    covering.find_map(|policy| match locate_source(cx, policy) {
        Recognition::Unknown(gap) => Some(Finding::new(Cause::Gap(gap))),
        Recognition::Copy(_) | Recognition::NotACopy => None,
    })
}
