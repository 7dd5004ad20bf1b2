//! A Secret or ConfigMap that a custom resource owns is that resource's copy, with no profile.

use crate::{
    consumers::CONSUMED,
    decision::view::{Gap, Lookup, Read, Stored, View},
    index::Scope,
    judge::{Cause, Depth, Finding, Ground, Snapshot, verdict::Verdict},
    object::{Kind, Object, Owner, group_of, is_custom},
    policy::profile::{Locator, Method},
    record::{Evidence, Source},
};

/// The controller, or without one all owners, as far as they are custom resources.
pub fn custom_owners<'a>(resource: &str, object: &'a Object) -> impl Iterator<Item = &'a Owner> + use<'a> {
    let owners = object.controller().map_or(&*object.owners, std::slice::from_ref);
    let owners = if CONSUMED.contains(&resource) { owners } else { &[] };
    owners.iter().filter(|owner| is_custom(group_of(&owner.api_version)))
}

/// One finding for each owner.
pub fn judge(snapshot: &Snapshot, view: &View<'_>, copy: Stored<'_>, depth: Depth) -> Vec<Finding> {
    let mut findings = Vec::new();
    for owner in custom_owners(&copy.kind.resource, copy.object) {
        let source = source_of(snapshot, copy, owner);
        if is_ruled_out(snapshot, copy, &source) {
            continue;
        }
        let verdict = compare(snapshot, view, &source, owner, depth);
        // The garbage collector keeps an object for as long as it has any owner.
        if !verdict.is_left_behind() || copy.object.owners.len() == 1 {
            let way_to_source = Some("its owner".into());
            let evidence = Some(Evidence::Inferred);
            findings.push(Finding { evidence, source: Some(source), way_to_source, ..Finding::new(verdict) });
        }
    }
    findings
}

/// A profile names no owner that it has not found. The reference names it all the same, as it does with no profile.
pub fn name_unfound_owner(snapshot: &Snapshot, copy: Stored<'_>, finding: &mut Finding) {
    let mut owners = custom_owners(&copy.kind.resource, copy.object);
    let (None, Some(owner), None) = (&finding.source, owners.next(), owners.next()) else { return };
    let source = source_of(snapshot, copy, owner);
    let is_its_locator =
        |it: &Locator| matches!(it.method, Method::Owner(_)) && it.resource() == Some(&source.resource);
    let mut profiles = snapshot.profiles().map(|policy| &policy.profile).filter(|it| it.name == finding.copier);
    let is_about_the_owner = |cause: &Cause| match cause {
        Cause::Gap(Gap::Unread(read)) => read.resource == source.resource,
        Cause::Unseen(unseen) => unseen.resource() == Some(&source.resource),
        _ => *cause == Cause::SourceGone(None),
    };
    let causes = finding.verdict.causes();
    if !causes.is_empty()
        && causes.iter().all(is_about_the_owner)
        && profiles.any(|profile| profile.locators_for(copy.object).any(is_its_locator))
    {
        let gone = Cause::SourceGone(Some(source.clone().into()));
        finding.verdict.restate_causes(|cause| (*cause == Cause::SourceGone(None)).then(|| gone.clone()));
        finding.evidence = Some(Evidence::Inferred);
        finding.source = Some(source);
    }
}

fn source_of(snapshot: &Snapshot, copy: Stored<'_>, owner: &Owner) -> Source {
    let guessed = Kind::guessed(&owner.api_version, &owner.kind, true);
    let kind = snapshot.catalog.by_kind(guessed.group(), &owner.kind).unwrap_or(&guessed);
    let namespace = if kind.namespaced { copy.object.namespace.clone() } else { Default::default() };
    Source::new(kind, &namespace, &owner.name, &owner.uid)
}

/// The owner's own profile may know better, as of the Secret that holds a certificate's next key.
fn is_ruled_out(snapshot: &Snapshot, copy: Stored<'_>, owner: &Source) -> bool {
    snapshot.profiles().map(|policy| &policy.profile).any(|profile| {
        profile.rules_out(copy.object) && profile.locators.iter().any(|it| it.resource() == Some(&owner.resource))
    })
}

fn compare(snapshot: &Snapshot, view: &View<'_>, source: &Source, owner: &Owner, depth: Depth) -> Verdict {
    let read = Read { resource: source.resource.clone(), scope: Scope::object(&source.namespace, &source.name) };
    let refusal = snapshot.unseen(&read).filter(|_| snapshot.get(&source.address()).is_none());
    match (depth, refusal) {
        (Depth::Lineage, _) => return Ground::OwnerExists.into(),
        // Its kind could not be listed, and we do not ask once for each copy.
        (Depth::Cluster, Some(unseen)) => return Cause::Unseen(unseen.into()).into(),
        (Depth::Cluster | Depth::Copy, _) => {}
    }
    match view.owner(&source.namespace, owner) {
        Lookup::Found(_) => Ground::OwnerExists.into(),
        Lookup::Unknown(gap) => Cause::Gap(gap).into(),
        Lookup::Absent if snapshot.get(&source.address()).is_some() => Cause::SourceRecreated.into(),
        Lookup::Absent => Cause::SourceGone(Some(source.clone().into())).into(),
    }
}
