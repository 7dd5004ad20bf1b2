//! What it means for a copy that sources target its name.

use super::push::Push;
use crate::{
    decision::{
        locate::SEARCH_BUDGET,
        permission::cost_of_asking,
        view::{Answer, Stored},
    },
    judge::{Cause, Finding, State, inquiry::Inquiry},
    record::Source,
};

/// In the unit of [`SEARCH_BUDGET`]. It bounds the number of namesakes that are asked about one copy.
const COST_OF_ANY_RULE: usize = 1 << 10;

/// The copy's own source is a rival too, as long as it wants the copy. And a copy that could not be traced may
/// be from any source that targets its name.
pub fn note_targeting(findings: &mut [Finding], targeting: &[Source]) {
    for finding in findings.iter_mut().filter(|finding| !finding.verdict.is(State::Detached)) {
        if finding.source.is_none() && finding.verdict.is_unknown() {
            finding.add_possible_sources(targeting.iter());
        }
        let is_another = |own: &&Source| targeting.iter().all(|rival| rival.address() != own.address());
        let own = finding.source.as_ref().filter(|own| own.cluster.is_empty() && is_wanted(finding)).filter(is_another);
        if usize::from(own.is_some()) + targeting.len() > 1 && !finding.verdict.is(State::Conflict) {
            let rivals = own.into_iter().chain(targeting).cloned().collect();
            finding.verdict.add(Cause::SeveralTargeting(rivals));
        }
    }
}

/// Whether the source is known to be there, and to permit the copy.
fn is_wanted(finding: &Finding) -> bool {
    let is_doubt = |cause: &Cause| cause.state().is_unknown() && *cause != Cause::ContentUnread;
    !finding.verdict.is_left_behind() && !finding.verdict.causes().iter().any(is_doubt)
}

/// For a caller that has not listed all sources.
pub fn search_for_rivals(inquiry: &Inquiry<'_>, findings: &mut [Finding]) {
    if !findings.is_empty() {
        note_targeting(findings, &search(inquiry));
    }
}

/// Any tenant can offer a namesake, so those past the budget are not asked.
fn search(inquiry: &Inquiry<'_>) -> Vec<Source> {
    let cx = &inquiry.cx;
    let mut found = Vec::new();
    let mut spent = 0;
    for push in Push::all(inquiry.profiles(), cx.kind) {
        let namesakes: Vec<_> = match push.locator.resource() {
            Some(resource) => Vec::from_iter(cx.view.get(resource, "", &cx.object.name).found()),
            None => {
                let offers = cx.view.offers(&cx.kind.resource, &cx.object.name, &cx.object.namespace).items;
                offers.into_iter().map(|offer| Stored { kind: cx.kind, object: offer.object }).collect()
            }
        };
        for namesake in namesakes.into_iter().filter(|namesake| push.is_offered_by(*namesake) == Answer::Yes) {
            spent += COST_OF_ANY_RULE + cost_of_asking(&push.policy.profile, push.locator, namesake.object);
            if spent > SEARCH_BUDGET {
                return found;
            }
            let source = Source::of(namesake.kind, namesake.object);
            if !found.contains(&source) && push.reaches(inquiry.world, &source, &cx.object.namespace) == Answer::Yes {
                found.push(source);
            }
        }
    }
    found
}
