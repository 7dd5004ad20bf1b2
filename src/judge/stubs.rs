//! A *stub* is an object that someone has made for a copier to fill. Until the copier writes it, it names a
//! source and states no version. A copier that finds the content right already never writes it.

use smol_str::SmolStr;

use super::{
    Cause, Finding, Ground, State,
    bodies::Body,
    cause::Unfilled,
    content::{self, Agreement},
    inquiry::Inquiry,
    markers::way_to_source,
    verdict::Verdict,
};
use crate::{
    decision::{
        permission::{is_checked, source_permits},
        view::{Answer, Lookup, Stored},
    },
    object::Object,
    policy::{
        Policy,
        profile::{Locator, Method, Place, Profile},
    },
    record::{Evidence, Source},
};

/// Adds a finding for each tool that the object asks for content, and that has left no trace on it.
pub fn add_findings(inquiry: &Inquiry<'_>, findings: &mut Vec<Finding>) {
    for (policy, locator) in requests(inquiry) {
        if findings.iter().all(|finding| finding.copier != policy.profile.name) {
            findings.push(Finding {
                way_to_source: way_to_source(&inquiry.cx, locator),
                ..judge(inquiry, policy, locator)
            });
        }
    }
}

/// For the server's counts. Anyone can type a stub, so a source that does not plainly permit it is as good as
/// none. If one does, only their content could tell whether the stub has been filled.
pub fn state_by_metadata(inquiry: &Inquiry<'_>) -> Option<State> {
    let (policy, locator) = requests(inquiry).next()?;
    let is_permitted = judge(inquiry, policy, locator).verdict.causes() == [Cause::ContentUnread];
    Some(if is_permitted { State::Unreadable } else { State::Unfilled })
}

/// The tools that the object asks for content.
fn requests<'a>(inquiry: &Inquiry<'a>) -> impl Iterator<Item = (&'a Policy, &'a Locator)> + use<'a> {
    let Stored { kind, object } = inquiry.copy();
    let is_asked = |policy: &&Policy| policy.profile.is_stub(&kind.resource, object) && policy.covers(&kind.resource);
    inquiry.profiles().filter(is_asked).filter_map(|policy| {
        Some((policy, policy.profile.locators.iter().find(|locator| lacks_only_the_version(locator, object))?))
    })
}

fn lacks_only_the_version(locator: &Locator, object: &Object) -> bool {
    let (Method::Reference(_), Some(version)) = (&locator.method, locator.version()) else { return false };
    let mut others = locator.pointers().filter(|marker| *marker != version).chain(&locator.when);
    others.all(|marker| marker.is_on(object)) && !version.is_on(object)
}

/// The namespace and the name.
fn requested(locator: &Locator, stub: &Object) -> Option<(SmolStr, SmolStr)> {
    let Method::Reference(reference) = &locator.method else { return None };
    let namespace = match &reference.place {
        Place::Namespace(marker) => marker.read(stub)?,
        Place::SameNamespace | Place::Cluster | Place::AllNamespaces => stub.namespace.clone(),
    };
    let name = reference.name.as_ref().map_or(Some(stub.name.clone()), |marker| marker.read(stub))?;
    (!namespace.is_empty() && !name.is_empty()).then_some((namespace, name))
}

fn judge(inquiry: &Inquiry<'_>, policy: &Policy, locator: &Locator) -> Finding {
    let Stored { kind, object } = inquiry.copy();
    let Some((namespace, name)) = requested(locator, object) else {
        return Finding::by(policy, Cause::Unfilled(Unfilled::NamesNoSource));
    };
    let kind = locator.resource().and_then(|it| inquiry.world.index.table(it)).map_or(kind, |table| &table.kind);
    let mut source = Source::new(kind, &namespace, &name, &SmolStr::default());
    let verdict = match inquiry.cx.view.get(&kind.resource, &namespace, &name) {
        Lookup::Absent => Cause::Unfilled(Unfilled::SourceAbsent).into(),
        Lookup::Unknown(gap) => Cause::Gap(gap).into(),
        Lookup::Found(found) if found.address() == inquiry.copy().address() => {
            return Finding::by(policy, Cause::Unfilled(Unfilled::NamesNoSource));
        }
        Lookup::Found(found) => {
            source = Source::of(found.kind, found.object);
            against(inquiry, &policy.profile, locator, found)
        }
    };
    Finding { evidence: Some(Evidence::Inferred), source: Some(source), ..Finding::by(policy, verdict) }
}

fn against(inquiry: &Inquiry<'_>, profile: &Profile, locator: &Locator, source: Stored<'_>) -> Verdict {
    let cx = &inquiry.cx;
    let permits = || source_permits(cx, profile, locator, &Source::of(source.kind, source.object));
    match if is_checked(cx, locator) { permits() } else { Answer::Yes } {
        Answer::No => return Cause::Unfilled(Unfilled::NotPermitted).into(),
        Answer::Unknown(gap) => return Cause::Gap(gap).into(),
        Answer::Yes => {}
    }
    let (Body::Read(ours), Body::Read(theirs)) =
        (inquiry.bodies.content(inquiry.copy()), inquiry.bodies.content(source))
    else {
        return Cause::ContentUnread.into();
    };
    match content::compare(profile, cx.object, ours, theirs) {
        Agreement::Same if !profile.content.is_empty() => Ground::ContentAgrees.into(),
        // An empty stub looks like one whose data was taken out of a dump, but it lacks the marker of a write too.
        Agreement::Differs | Agreement::OneSided => Cause::Unfilled(Unfilled::NotWritten).into(),
        Agreement::Same | Agreement::NotComparable | Agreement::Unread => Cause::ContentUnread.into(),
    }
}
