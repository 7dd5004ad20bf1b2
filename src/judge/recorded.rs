//! A copy whose record the reader can open.

use super::{
    Cause, Finding, Ground, State, comparison::Comparison, finding::RemoteSource, inquiry::Inquiry, markers,
    verdict::Verdict,
};
use crate::{
    decision::{
        Context,
        locate::{Fit, Located, SourceMatch, locate_source, marker_digest},
        newer_origin,
        permission::source_permits,
        view::{Answer, Lookup},
    },
    policy::{Policy, profile::Method},
    record::{Entry, Evidence, Source},
};

pub fn judge(inquiry: &Inquiry<'_>, entry: &Entry) -> Finding {
    let as_recorded =
        |verdict: Verdict| Finding { evidence: entry.evidence, source: entry.source.clone(), ..Finding::new(verdict) };
    let is_remote = |policy: &Policy| policy.profile.locators.iter().any(|it| matches!(it.method, Method::Remote(_)));
    let policy = policy_of(inquiry, entry);
    let finding = match (&entry.source, policy) {
        (Some(source), policy) if !source.cluster.is_empty() => Finding {
            remote: policy_with_these_markers(&inquiry.cx, entry)
                .or(policy)
                .map(|it| RemoteSource::new(it, source.clone())),
            ..as_recorded(Cause::InOtherCluster.into())
        },
        // Only a manifest is recorded with evidence and without a source.
        (None, _) if entry.evidence.is_some() => as_recorded(Ground::MadeFromManifest.into()),
        (_, None) => as_recorded(Cause::ProfileUnknown { are_policies_known: inquiry.cx.knows_all_policies }.into()),
        (None, Some(policy)) if is_remote(policy) => as_recorded(Cause::InOtherCluster.into()),
        (_, Some(policy)) => {
            let located = locate_source(&inquiry.cx, policy).copy();
            let mut finding = judge_in_this_cluster(inquiry, policy, entry, located.as_ref());
            finding.way_to_source = located.and_then(|located| markers::way_to_source(&inquiry.cx, located.locator));
            markers::allow_for_detachment(inquiry, &policy.profile, &mut finding);
            finding
        }
    };
    let copier = policy.map(|policy| policy.profile.name.as_str()).unwrap_or_default().into();
    Finding { agent: Some(entry.agent.clone()), copier, ..finding }
}

/// The first policy that made the entry, and has markers to go by.
pub fn listed_policy<'a>(cx: &Context<'a>, entry: &Entry) -> Option<&'a Policy> {
    entry.policies.iter().filter_map(|name| cx.policy(name)).find(|policy| !policy.profile.locators.is_empty())
}

/// The policy that made the entry, else a profile that reads the same markers.
fn policy_of<'a>(inquiry: &Inquiry<'a>, entry: &Entry) -> Option<&'a Policy> {
    let cx = &inquiry.cx;
    let reads_the_same = |policy: &&Policy| marker_digest(cx, &policy.profile, cx.object) == Some(entry.markers);
    let only_claim = || match inquiry.claims().as_slice() {
        [only] if only.located.found != SourceMatch::Undisclosed => Some(only.policy),
        _ => None,
    };
    listed_policy(cx, entry).or_else(|| inquiry.profiles().find(reads_the_same)).or_else(only_claim)
}

/// Of several policies that made the entry, the one whose markers named the source.
fn policy_with_these_markers<'a>(cx: &Context<'a>, entry: &Entry) -> Option<&'a Policy> {
    let mut listed = entry.policies.iter().filter_map(|name| cx.policy(name));
    listed.find(|policy| marker_digest(cx, &policy.profile, cx.object) == Some(entry.markers))
}

fn judge_in_this_cluster(
    inquiry: &Inquiry<'_>,
    policy: &Policy,
    entry: &Entry,
    located: Option<&Located<'_>>,
) -> Finding {
    let cx = &inquiry.cx;
    let compared = |source: &Source, evidence| {
        let comparison = Comparison::local(inquiry, &policy.profile, located.map(|it| it.locator), source);
        let verdict = Comparison { evidence, ..comparison }.verdict();
        Finding { evidence, source: Some(source.clone()), ..Finding::new(verdict) }
    };
    // Repair would record this source, and may not have got to it yet.
    if let Some(source) = newer_origin(cx, entry, &[policy]).and_then(|origin| origin.source) {
        let is_same = entry.source.as_ref().is_some_and(|recorded| recorded.uid == source.uid);
        return compared(&source, if is_same { entry.evidence } else { Some(Evidence::Inferred) });
    }
    let Some(recorded) = &entry.source else { return judge_without_source(inquiry, policy, located) };
    let mut finding = compared(recorded, entry.evidence);
    let has_other_markers = marker_digest(cx, &policy.profile, cx.object).is_some_and(|now| now != entry.markers);
    match located {
        Some(located) if has_other_markers && may_mean_another(cx, policy, located, recorded) => {
            let changed = Cause::MarkersChanged(recorded.clone().into());
            let causes = located.found.gap().cloned().map(Cause::Gap).into_iter().chain([changed.clone()]);
            finding.withdraw_for(Verdict::against(causes).unwrap_or_else(|| changed.into()));
            finding.add_candidates(&located.found);
        }
        // The markers say what is to be compared, and which of the source's rules applies.
        None if !finding.verdict.is(State::Orphaned) && !finding.verdict.is_unknown() => {
            finding.verdict.add(Cause::MarkersRemoved)
        }
        _ => {}
    }
    finding
}

/// Markers that have changed since the record was written may come from a write that we missed.
fn may_mean_another(
    cx: &Context<'_>,
    policy: &Policy,
    Located { locator, found }: &Located<'_>,
    recorded: &Source,
) -> bool {
    let is_another = |source: &Source| source.address() != recorded.address();
    let is_gone = matches!(cx.view.get(&recorded.resource, &recorded.namespace, &recorded.name), Lookup::Absent);
    match found {
        SourceMatch::Exact(source) | SourceMatch::Named(source) | SourceMatch::Sole(source) => {
            is_another(source) && (is_gone || source_permits(cx, &policy.profile, locator, source) != Answer::No)
        }
        SourceMatch::Unmatched(search) => {
            let may_be_source = |fit: &Fit| is_gone || matches!(fit, Fit::Permits | Fit::Unknown(_));
            search.gap.is_some()
                || (is_gone && policy.profile.syncs_across_clusters)
                || search.candidates.iter().any(|it| is_another(&it.source) && may_be_source(&it.fit))
        }
        SourceMatch::Remote(_) => true,
        SourceMatch::External | SourceMatch::Undisclosed => false,
    }
}

/// No source was ever known, so none can be said to have gone or to have let go.
fn judge_without_source(inquiry: &Inquiry<'_>, policy: &Policy, located: Option<&Located<'_>>) -> Finding {
    let Some(located) = located.filter(|located| located.found != SourceMatch::External) else {
        return Finding::new(Cause::SourceUndisclosed);
    };
    let mut finding = markers::judge(inquiry, policy, located);
    if finding.verdict.is_left_behind() {
        let named = finding.possible_sources.first().or(finding.source.as_ref());
        finding.withdraw_for(named.map_or(Cause::SourceNeverFound, |source| Cause::Unconfirmed(source.clone().into())));
    }
    finding
}
