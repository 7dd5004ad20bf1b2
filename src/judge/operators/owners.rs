//! A Secret or ConfigMap that a custom resource owns is that resource's copy, with no profile.

use crate::{
    consumers::CONSUMED,
    decision::view::{Lookup, Read, Stored, View},
    index::Scope,
    judge::{Cause, Depth, Finding, Ground, Snapshot, verdict::Verdict},
    object::{Kind, Object, Owner, group_of, is_custom},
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
        let guessed = Kind::guessed(&owner.api_version, &owner.kind, true);
        let kind = snapshot.catalog.by_kind(guessed.group(), &owner.kind).unwrap_or(&guessed);
        if is_ruled_out(snapshot, copy, kind) {
            continue;
        }
        let namespace = if kind.namespaced { copy.object.namespace.clone() } else { Default::default() };
        let source = Source::new(kind, &namespace, &owner.name, &owner.uid);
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

/// The owner's own profile may know better, as of the Secret that holds a certificate's next key.
fn is_ruled_out(snapshot: &Snapshot, copy: Stored<'_>, owner: &Kind) -> bool {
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
