//! `by: owner`: owner references lead to the source, or to a request that names it.

use smol_str::SmolStr;

use super::{Attempt, Candidate, Fit, Search, SourceMatch};
use crate::{
    decision::{
        Context,
        view::{Gap, Lookup, MAX_OWNER_DEPTH, Stored},
    },
    object::{Object, Owner, Path, Resource},
    policy::{
        Policy, WORKLOADS,
        profile::{Locator, OwnerLocator, Profile, spec::Ownership},
    },
    record::{Entry, Evidence, Source, Subject},
};

pub(super) fn locate(cx: &Context<'_>, policy: &Policy, locator: &Locator, wanted: &OwnerLocator) -> Attempt {
    if wanted.ownership == Ownership::Controller {
        return through_controllers(cx, policy, locator, wanted);
    }
    let owners: Vec<_> =
        locator.owners(cx.object).filter(|owner| cx.view.resource_of(owner) == wanted.resource).collect();
    match owners.as_slice() {
        [] => Attempt::NotThisKind,
        [only] => Attempt::Match(match look_up(cx, only) {
            OwnerMatch::Found(owner) => exact(owner),
            OwnerMatch::Missing(search) => SourceMatch::Unmatched(search),
        }),
        several => {
            let mut search = Search::default();
            for owner in several {
                let found = match look_up(cx, owner) {
                    OwnerMatch::Found(owner) => as_candidate(cx, &policy.profile, locator, owner),
                    OwnerMatch::Missing(search) => search,
                };
                search.candidates.extend(found.candidates);
                search.gap = search.gap.or(found.gap);
            }
            Attempt::Match(SourceMatch::Unmatched(search))
        }
    }
}

fn exact(owner: Stored<'_>) -> SourceMatch {
    SourceMatch::Exact(Source::of(owner.kind, owner.object))
}

fn as_candidate(cx: &Context<'_>, profile: &Profile, locator: &Locator, source: Stored<'_>) -> Search {
    Search::of(Candidate::by_permission(cx, profile, locator, Source::of(source.kind, source.object)))
}

enum OwnerMatch<'a> {
    Found(Stored<'a>),
    /// What there is in the owner's place.
    Missing(Search),
}

fn look_up<'a>(cx: &Context<'a>, owner: &Owner) -> OwnerMatch<'a> {
    let namespace = &cx.object.namespace;
    let resource = cx.view.resource_of(owner);
    let search = match cx.view.owner(namespace, owner) {
        Lookup::Found(found) => return OwnerMatch::Found(found),
        Lookup::Unknown(gap) => Search::with_gap(gap),
        Lookup::Absent => {
            cx.view.get(&resource, namespace, &owner.name).found().map_or_else(Search::default, |other| {
                Search::of(Candidate { source: Source::of(other.kind, other.object), fit: Fit::OtherUid })
            })
        }
    };
    if cx.old.is_none_or(|old| old.owners != cx.object.owners) {
        cx.view.wait_for(&resource, None);
    }
    OwnerMatch::Missing(search)
}

fn through_controllers<'a>(cx: &Context<'a>, policy: &Policy, locator: &Locator, wanted: &OwnerLocator) -> Attempt {
    let mut chain: Vec<Stored<'a>> = Vec::new();
    loop {
        let Some(reference) = wanted.above(chain.last().map_or(cx.object, |child| child.object)) else {
            return Attempt::NotThisKind;
        };
        let resource = cx.view.resource_of(reference);
        let is_wanted = resource == wanted.resource;
        let may_pass =
            wanted.through_workloads && (policy.covers(&resource) || WORKLOADS.iter().any(|w| w.resource == resource));
        let is_cycle = chain.iter().any(|earlier| !reference.uid.is_empty() && earlier.object.uid == reference.uid);
        if is_cycle || !(is_wanted || may_pass) {
            return Attempt::NotThisKind;
        }
        if chain.len() == MAX_OWNER_DEPTH {
            return Attempt::UnknownKind(Gap::OwnerChainTooLong);
        }
        match (look_up(cx, reference), chain.last()) {
            (OwnerMatch::Missing(search), _) if is_wanted => return Attempt::Match(SourceMatch::Unmatched(search)),
            (OwnerMatch::Missing(search), _) => return search.gap.map_or(Attempt::NotThisKind, Attempt::UnknownKind),
            (OwnerMatch::Found(owner), _) if !is_wanted => chain.push(owner),
            (OwnerMatch::Found(owner), Some(top)) if !was_witnessed(cx, *top, owner.object) => {
                return Attempt::Match(SourceMatch::Unmatched(as_candidate(cx, &policy.profile, locator, owner)));
            }
            (OwnerMatch::Found(owner), _) => return Attempt::Match(exact(owner)),
        }
    }
}

/// Anyone can point a Deployment's owner reference at a source, and Kubernetes will then make its
/// Pods. So a Pod matches exactly only if the top of its chain was witnessed.
fn was_witnessed(cx: &Context<'_>, top: Stored<'_>, source: &Object) -> bool {
    let witnesses_source = |entry: &Entry| {
        entry.evidence == Some(Evidence::Witnessed) && entry.source.as_ref().is_some_and(|s| s.uid == source.uid)
    };
    cx.keys.open(Subject { kind: top.kind, object: top.object }).entries().iter().any(witnesses_source)
}

/// The request is the tenant's own, so it proves nothing unless the source's side permits the copy.
pub(super) fn locate_import(
    cx: &Context<'_>,
    profile: &Profile,
    locator: &Locator,
    request: &Resource,
    namespace_path: &Path,
) -> Attempt {
    let Some(reference) = cx.object.controller().filter(|owner| cx.view.resource_of(owner) == *request) else {
        return Attempt::NotThisKind;
    };
    let search = match look_up(cx, reference) {
        OwnerMatch::Found(request) => imported(cx, profile, locator, request, namespace_path),
        OwnerMatch::Missing(search) => search,
    };
    if let [Candidate { source, fit: Fit::Permits }] = search.candidates.as_slice() {
        return Attempt::Match(SourceMatch::Exact(source.clone()));
    }
    if cx.old.is_none() {
        let grantors = locator.rules().filter_map(|permit| permit.resource.as_ref());
        for resource in grantors.chain([&cx.kind.resource]) {
            cx.view.wait_for(resource, None);
        }
    }
    Attempt::Match(SourceMatch::Unmatched(search))
}

fn imported(cx: &Context<'_>, profile: &Profile, locator: &Locator, request: Stored<'_>, path: &Path) -> Search {
    let Some(namespace) = namespace_in(request.object, path).filter(|namespace| *namespace != cx.object.namespace)
    else {
        return Search::with_gap(Gap::missing_field(request.kind, request.object, path.as_str()));
    };
    match cx.view.get(&cx.kind.resource, namespace, &cx.object.name) {
        Lookup::Found(found) => as_candidate(cx, profile, locator, found),
        Lookup::Absent => Search::default(),
        Lookup::Unknown(gap) => Search::with_gap(gap),
    }
}

/// The namespace that the object's controller asks to import from.
pub(super) fn requested_namespace(cx: &Context<'_>, object: &Object, path: &Path) -> Option<SmolStr> {
    let request = cx.view.owner(&object.namespace, object.controller()?).found()?;
    namespace_in(request.object, path).map(Into::into)
}

fn namespace_in<'a>(request: &'a Object, path: &Path) -> Option<&'a str> {
    request.field(path)?.first()?.as_str()
}
