//! Judging a copy by what its markers lead to.

use super::{
    Cause, Finding, Ground, State,
    bodies::Body,
    comparison::{Comparison, refusal},
    finding::RemoteSource,
    inquiry::Inquiry,
    verdict::Verdict,
};
use crate::{
    decision::{
        Context,
        locate::{Candidate, Fit, Located, Search, SourceMatch},
    },
    object::Object,
    policy::{
        Policy,
        profile::{Locator, Marker, Method, Place, Profile},
    },
    record::{Evidence, Source},
};

/// A name that hundreds of teams use should not bring hundreds of causes.
const MAX_CAUSES: usize = 4;

/// The reader can see the source anyway, so it need not permit the copy to be named.
pub fn judge(inquiry: &Inquiry<'_>, policy: &Policy, located: &Located<'_>) -> Finding {
    let profile = &policy.profile;
    let finding = match &located.found {
        SourceMatch::Exact(source) | SourceMatch::Named(source) | SourceMatch::Sole(source) => Finding {
            evidence: Some(Evidence::Inferred),
            source: Some(source.clone()),
            ..Finding::new(Comparison::local(inquiry, profile, Some(located.locator), source).verdict())
        },
        SourceMatch::Remote(_) => Finding::new(Cause::InOtherCluster),
        SourceMatch::External => Finding::new(Ground::MadeFromManifest),
        SourceMatch::Undisclosed => Finding::new(Cause::SourceUndisclosed),
        SourceMatch::Unmatched(search) => judge_search(inquiry, profile, located, search),
    };
    Finding {
        copier: profile.name.as_str().into(),
        remote: stated_remote(inquiry.cx.object, profile, located).map(|stated| RemoteSource::new(policy, stated)),
        way_to_source: way_to_source(&inquiry.cx, located.locator),
        ..finding
    }
}

/// What a search comes to by itself: at least one cause. It is `SourceGone` only if it was complete and found
/// nothing, and `NotPermitted` only if it was complete and every candidate excludes the copy.
pub fn causes_of(search: &Search) -> Vec<Cause> {
    let with_fit = |fit: Fit| -> Vec<Source> {
        let fitting = search.candidates.iter().filter(|candidate| candidate.fit == fit);
        fitting.map(|candidate| candidate.source.clone()).collect()
    };
    let permitting = with_fit(Fit::Permits);
    let doubt = |Candidate { source, fit }: &Candidate| match fit {
        Fit::Permits | Fit::Excludes => None,
        Fit::NoRule => Some(Cause::Unconfirmed(source.clone().into())),
        Fit::OtherUid => Some(Cause::OtherUid(source.clone().into())),
        Fit::OtherHistory => Some(Cause::OtherHistory(source.clone().into())),
        Fit::Unknown(gap) => Some(Cause::Gap(gap.clone())),
    };
    let mut causes: Vec<_> = search.gap.clone().map(Cause::Gap).into_iter().collect();
    causes.extend((permitting.len() > 1).then_some(Cause::SeveralSources(permitting)));
    causes.extend(search.candidates.iter().filter_map(doubt).take(MAX_CAUSES));
    causes.dedup();
    match search.candidates.first() {
        _ if !causes.is_empty() => causes,
        None => vec![Cause::SourceGone(None)],
        Some(_) => vec![Cause::NotPermitted { sources: with_fit(Fit::Excludes), unless_flag: None }],
    }
}

fn judge_search(inquiry: &Inquiry<'_>, profile: &Profile, located: &Located<'_>, search: &Search) -> Finding {
    let cx = &inquiry.cx;
    let mut namesakes = Vec::new();
    let causes = causes_of(search).into_iter().map(|cause| match cause {
        Cause::SourceGone(_) => doubt_that_it_is_gone(cx, profile, located.locator, &mut namesakes).unwrap_or(cause),
        Cause::NotPermitted { sources, .. } => refusal(inquiry, &cx.view, Some(located.locator), sources),
        other => other,
    });
    let mut finding = Finding::new(Verdict::against(causes).unwrap_or_else(|| Cause::SourceNeverFound.into()));
    finding.possible_sources = namesakes;
    finding.add_candidates(&located.found);
    finding
}

/// Puts the objects that may be the source after all in `namesakes`.
fn doubt_that_it_is_gone(
    cx: &Context<'_>,
    profile: &Profile,
    locator: &Locator,
    namesakes: &mut Vec<Source>,
) -> Option<Cause> {
    if profile.syncs_across_clusters {
        return Some(Cause::MayBeRemote(profile.origin_cluster.as_ref().and_then(|marker| marker.read(cx.object))));
    }
    let listing = cx.view.namesakes(&cx.kind.resource, &cx.object.name, &locator.namesake_marker()?.key);
    let no_copies = listing.items.into_iter().filter(|object| profile.locators_for(object).next().is_none());
    namesakes.extend(no_copies.map(|object| Source::of(cx.kind, object)));
    let doubt = match &locator.method {
        // A source that no longer offers itself looks like any other object of that name.
        Method::SameName { .. } => Cause::NoLongerOffered,
        // A restore gives the source a new uid.
        _ => Cause::OtherUid,
    };
    namesakes.first().map(|first| doubt(first.clone().into())).or(listing.gap.map(Cause::Gap))
}

/// `None` if the markers cannot mean another cluster.
fn stated_remote(copy: &Object, profile: &Profile, Located { locator, found }: &Located<'_>) -> Option<Source> {
    let value = |marker: Option<&Marker>| marker.and_then(|marker| marker.read(copy));
    match (found, &locator.method) {
        (SourceMatch::Remote(source), _) => Some(source.clone()),
        (SourceMatch::Unmatched(_), Method::Reference(reference)) if profile.syncs_across_clusters => Some(Source {
            cluster: value(profile.origin_cluster.as_ref()).unwrap_or_default(),
            namespace: match &reference.place {
                Place::Namespace(marker) => marker.read(copy)?,
                Place::SameNamespace | Place::Cluster | Place::AllNamespaces => return None,
            },
            name: value(reference.name.as_ref()).unwrap_or_else(|| copy.name.clone()),
            uid: value(reference.uid()).unwrap_or_default(),
            version: value(locator.version()).unwrap_or_default(),
            ..Source::default()
        }),
        _ => None,
    }
}

/// An object that its copier has let go of is not left behind, whatever became of the source. The markers
/// alone do not prove that: older releases of a tool may look the same, and anyone can take one off.
pub fn allow_for_detachment(inquiry: &Inquiry<'_>, profile: &Profile, finding: &mut Finding) {
    if !profile.shows_detachment(&inquiry.cx.kind.resource, inquiry.cx.object) {
        return;
    }
    let verdict = &finding.verdict;
    let is_blind = |cause: &&Cause| matches!(cause, Cause::Gap(_)) || cause.state() == State::Unreadable;
    if let Some(blind) = Verdict::against(verdict.causes().iter().filter(is_blind).cloned()) {
        finding.verdict = blind;
        return;
    }
    let has_sources_data = verdict.grounds().contains(&Ground::ContentAgrees);
    if has_sources_data || !(verdict.is_left_behind() || verdict.is(State::Unresolved)) {
        return;
    }
    match inquiry.bodies.authorship(inquiry.copy()) {
        Body::Read(authorship) if authorship.has_key_of(&profile.field_managers) => {}
        Body::Unread => finding.verdict = Cause::ContentUnread.into(),
        Body::Read(_) | Body::NotSought => {
            finding.verdict = Ground::CopierLetGo.into();
            finding.possible_sources.clear();
        }
    }
}

/// Completes "the source is". Only a command has a use for it.
pub fn way_to_source(cx: &Context<'_>, locator: &Locator) -> Option<String> {
    if !cx.is_explained() {
        return None;
    }
    let mut keys: Vec<_> = locator.pointers().map(|marker| marker.key.as_str()).collect();
    keys.dedup();
    let keys = keys.join(", ");
    Some(match &locator.method {
        Method::Reference(_) => format!("the object that is given by {keys}"),
        Method::SameName { .. } => format!("the object of the same name that had the resourceVersion in {keys}"),
        Method::Owner(owner) => format!("the owner among the {} that its owner references lead to", owner.resource),
        Method::Import { request, namespace_path } => format!(
            "the object of the same name in the namespace at {} of its owner among the {request}",
            namespace_path.as_str()
        ),
        Method::Remote(_) => format!("the object in another cluster that is given by {keys}"),
        Method::VersionedName(_) => "a manifest, and no object in the cluster".into(),
        Method::Agent => "not disclosed by the copier".into(),
    })
}
