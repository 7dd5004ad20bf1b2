//! Reading what a plan rests on. It takes a few lists, however many copies there are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;

use super::{
    plan::Plan,
    request::{Listed, Request},
};
use crate::{
    consumers::CONSUMED,
    decision::view::Read,
    index::Scope,
    inventory::{Audited, Clusters, Found, Inventory, may_hide_a_consumer_of},
    judge::{Depth, Unseen, Why, synced::Unlinked},
    object::Address,
};

/// With `listed`, it is a plan of those copies and no others.
pub async fn plan(mut clusters: Clusters, request: &Request, listed: Option<&Listed>) -> anyhow::Result<Plan> {
    let namespace = request.namespace.as_str();
    let inventory = &mut clusters.home;
    inventory.list_all(namespace, Depth::Lineage).await?;
    let mut refused = inventory.refused_copy_kinds(namespace);
    refused.retain(|(resource, _)| CONSUMED.contains(&resource.as_str()));
    if let Some((_, refusal)) = refused.first().filter(|_| refused.len() == CONSUMED.len()) {
        bail!(refusal.to_string());
    }
    let no_namespace = inventory.check_namespace(namespace).await?;

    // A copy anywhere may have been made from one here.
    let all = inventory.links(&inventory.snapshot.addresses_in(""), Depth::Lineage).await?;
    let copies = BTreeSet::from_iter(all.iter().map(|link| link.object.address()));
    let is_asked_about =
        |it: &Address| request.selects(&inventory.snapshot, it) && listed.is_none_or(|listed| listed.contains_key(it));
    let asked_about = Vec::from_iter(copies.into_iter().filter(is_asked_about));
    let mut links = inventory.links(&asked_about, Depth::Cluster).await?;
    links.retain(|link| !link.is_missing);
    let audited = Audited { namespace, selector: None, workspace: request.workspace.as_ref() };
    let unseen_in_kcp = clusters.follow_all(&mut links, audited, Unlinked::Dropped).await?;
    let mut inventory = clusters.home;

    let mut plan = Plan::draft(&inventory.snapshot, &links, request);
    listed.inspect(|listed| plan.account_for(&inventory.snapshot, &links, listed, request));
    plan.unseen.extend(refused.into_iter().map(|(_, refusal)| refusal).chain(no_namespace).chain(unseen_in_kcp));
    let has_sealed_copy = asked_about.iter().any(|address| inventory.snapshot.is_sealed(address));
    plan.unseen.extend(has_sealed_copy.then(|| inventory.unseen_key()));
    let bodies = inventory.bodies_at(&plan.addresses_to_delete()).await?;
    plan.unseen.extend(bodies.unseen);
    plan.check_authorship(&inventory.snapshot, BTreeMap::from_iter(bodies.kept), request);
    plan.check_descendants(&all, request);

    let found = inventory.search(&plan.addresses_to_delete(), &request.options.ignored_kinds).await?;
    check_search(&mut plan, found);
    allow_for_unseen_copies(&mut plan, &inventory);
    plan.unseen.extend(inventory.blind_spots(namespace));
    plan.unseen.extend(Vec::from_iter(inventory.unseen_sources().into_iter().filter(|_| !plan.entries.is_empty())));
    Ok(plan)
}

/// No dump can show that it has every kind, and its plan deletes nothing. So what it may lack spares no copy,
/// though a plan that has not seen the Pods says that it is incomplete.
fn check_search(plan: &mut Plan, Found { referrers, unseen, pods }: Found) {
    plan.check_referrers(&referrers);
    plan.pods = pods;
    let (not_dumped, unread): (Vec<_>, Vec<_>) =
        unseen.into_iter().partition(|it| matches!(it, Unseen::Objects(_, Why::NotInDump)));
    plan.allow_for(unread, may_hide_a_consumer_of);
    plan.unseen.extend(not_dumped.into_iter().filter(|it| it.resource() == Some("pods")));
}

/// An object that was not read may be a copy of one that is to go, or a source that targets its name.
fn allow_for_unseen_copies(plan: &mut Plan, inventory: &Inventory) {
    for resource in CONSUMED {
        let unseen = inventory.snapshot.unseen(&Read { resource: resource.into(), scope: Scope::All });
        plan.allow_for(Vec::from_iter(unseen), |_, address| address.resource == resource);
    }
    let copy_kinds = inventory.snapshot.copy_kinds();
    let of_other_kinds = |unseen: &Unseen| !copy_kinds.iter().any(|kind| unseen.resource() == Some(&kind.resource));
    plan.allow_for(inventory.unseen_sources().into_iter().filter(of_other_kinds).collect(), |_, _| true);
}
