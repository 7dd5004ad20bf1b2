//! Reading what a plan rests on. It takes a few lists, however many copies there are.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;

use super::{Plan, Request};
use crate::{
    consumers::CONSUMED,
    decision::view::Read,
    index::Scope,
    inventory::Inventory,
    judge::{Depth, Unseen},
    object::Address,
};

pub async fn plan(mut inventory: Inventory, request: &Request) -> anyhow::Result<Plan> {
    let namespace = request.namespace.as_str();
    inventory.list_all(namespace, Depth::Lineage).await?;
    let mut refused = inventory.refused_copy_kinds(namespace);
    refused.retain(|(resource, _)| CONSUMED.contains(&resource.as_str()));
    if let Some((_, refusal)) = refused.first().filter(|_| refused.len() == CONSUMED.len()) {
        bail!(refusal.to_string());
    }
    let no_namespace = inventory.check_namespace(namespace).await?;

    // A copy anywhere may have been made from one here.
    let mut all = inventory.links(&inventory.snapshot.addresses_in(""), Depth::Lineage).await?;
    let stores = inventory.store_reads(Scope::All).await?;
    let copies = BTreeSet::from_iter(all.iter().map(|link| link.object.address()));
    all.extend(inventory.store_links(&stores, Depth::Lineage, |_| true).await?);
    let asked_about: Vec<_> =
        copies.into_iter().filter(|address| request.selects(&inventory.snapshot, address)).collect();
    let mut links = inventory.links(&asked_about, Depth::Cluster).await?;
    links.retain(|link| !link.is_missing);

    let mut plan = Plan::draft(&inventory.snapshot, &links, request);
    plan.unseen.extend(refused.into_iter().map(|(_, refusal)| refusal).chain(no_namespace));
    let has_sealed_copy = asked_about.iter().any(|address| inventory.snapshot.is_sealed(address));
    plan.unseen.extend(has_sealed_copy.then(|| inventory.unseen_key()));
    let bodies = inventory.bodies_at(&plan.addresses_to_delete()).await?;
    plan.unseen.extend(bodies.unseen);
    plan.check_authorship(&inventory.snapshot, BTreeMap::from_iter(bodies.kept), request);
    plan.check_descendants(&all);

    let consumers = inventory.consumers_of(&plan.addresses_to_delete()).await?;
    plan.check_consumers(&consumers.of);
    plan.allow_for(consumers.unseen, |_| true);
    plan.allow_for(stores.unseen, |address| address.resource == "secrets");
    allow_for_unseen_copies(&mut plan, &inventory);

    let dependents = inventory.dependents_of(&plan.addresses_to_delete()).await?;
    plan.check_dependents(&dependents.kept);
    plan.allow_for(dependents.unseen, |_| true);
    plan.unseen.extend(inventory.blind_spots(namespace));
    plan.unseen.extend(Vec::from_iter(inventory.unseen_sources().into_iter().filter(|_| !plan.entries.is_empty())));
    Ok(plan)
}

/// An object that was not read may be a copy of one that is to go, or a source that targets its name.
fn allow_for_unseen_copies(plan: &mut Plan, inventory: &Inventory) {
    for resource in CONSUMED {
        let unseen = inventory.snapshot.unseen(&Read { resource: resource.into(), scope: Scope::All });
        plan.allow_for(Vec::from_iter(unseen), |address: &Address| address.resource == resource);
    }
    let of_other_kinds = |unseen: &Unseen| !matches!(unseen, Unseen::Objects(read, _) if inventory.snapshot.copy_kinds().iter().any(|it| it.resource == read.resource));
    plan.allow_for(inventory.unseen_sources().into_iter().filter(of_other_kinds).collect(), |_| true);
}
