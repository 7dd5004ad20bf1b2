//! The question of `trace`: from some objects back to their first sources.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{Clusters, clusters::unless_elsewhere};
use crate::{
    judge::{Depth, HOME, Link, Location, Reference, Unseen, operators::Operators},
    object::Address,
};

#[derive(Default)]
pub struct Chain {
    /// Depth first. An object that was asked about has a link even if it is no copy.
    pub links: Vec<Link>,
    /// Where it may go on.
    pub unseen: Vec<Unseen>,
}

/// The objects must have been read. Each step of all their chains is read together.
pub async fn chain(clusters: &mut Clusters, start: &[Address]) -> anyhow::Result<Chain> {
    let asked: Vec<Location> = start.iter().map(|address| (HOME, address.clone())).collect();
    let mut chain = Chain::default();
    let mut found = BTreeMap::<Location, Vec<Link>>::new();
    let mut step = BTreeSet::from_iter(asked.clone());
    while !step.is_empty() {
        found.extend(step.iter().map(|location| (location.clone(), Vec::new())));
        let mut next = BTreeSet::new();
        for cluster in BTreeSet::from_iter(step.iter().map(|(cluster, _)| cluster)) {
            let addresses: Vec<_> = step.iter().filter(|(its, _)| its == cluster).map(|(_, it)| it.clone()).collect();
            let outcome = links_of(clusters, cluster, &addresses, &mut chain.unseen).await;
            let links = unless_elsewhere(cluster, outcome)?.map_err(|unseen| chain.unseen.push(unseen));
            for link in links.unwrap_or_default() {
                next.extend(next_hops(clusters, &link));
                found.entry(link.object.location()).or_default().push(link);
            }
        }
        step = next.into_iter().filter(|location| !found.contains_key(location)).collect();
    }

    let is_asked: BTreeSet<_> = asked.iter().cloned().collect();
    let mut pending: Vec<_> = asked.into_iter().rev().collect();
    while let Some(location) = pending.pop() {
        let mut links = found.remove(&location).unwrap_or_default();
        links.retain(|link| link.finding.is_some() || !link.would_change.is_empty() || is_asked.contains(&location));
        pending.extend(Vec::from_iter(links.iter().flat_map(|link| next_hops(clusters, link))).into_iter().rev());
        chain.links.extend(links);
    }
    chain.links.extend(clusters.synced_from(&is_asked).await?);
    chain.unseen.extend(clusters.home.unseen_so_far());
    Ok(chain)
}

/// At least one for each object.
async fn links_of(
    clusters: &mut Clusters,
    cluster: &SmolStr,
    addresses: &[Address],
    unseen: &mut Vec<Unseen>,
) -> anyhow::Result<Vec<Link>> {
    let inventory = clusters.reach(cluster).await?;
    inventory
        .ask(|snapshot, needs| addresses.iter().for_each(|address| drop(snapshot.controllers_of(address, needs))))
        .await?;
    if inventory.snapshot.has_observers() {
        for address in addresses {
            inventory.decision(address).await?;
        }
    }
    let mut links = inventory.links(addresses, Depth::Copy).await?;
    links.extend(inventory.links_upstream(addresses).await?);
    let linked: BTreeSet<_> = links.iter().map(|link| link.object.address()).collect();
    let no_copies = addresses.iter().filter(|it| !linked.contains(it)).filter_map(|it| inventory.snapshot.get(it));
    links.extend(no_copies.map(|it| Link { object: Reference::to(it.kind, it.object), ..Link::default() }));
    let operators = Operators::of(&inventory.snapshot);
    for link in links.iter_mut().filter(|link| link.external.is_empty()) {
        link.external = operators.external(&link.object.address());
    }
    let mut described = BTreeSet::new();
    for link in links.iter_mut().filter(|link| described.insert(link.object.address())) {
        link.finalizers = inventory.finalizers(&link.object.address()).await?;
    }
    clusters.follow(cluster, &mut links, Depth::Copy).await?;
    unseen.extend(clusters.add_synced_at(cluster, addresses, &mut links).await?);
    Ok(links)
}

/// The workloads between a copy and its source, and then the source.
fn next_hops(clusters: &Clusters, link: &Link) -> Vec<Location> {
    // A source with a new uid is not what this copy was made from.
    let exists = |source: &&Reference| {
        let found = clusters.get(&source.cluster).and_then(|inventory| inventory.snapshot.get(&source.address()));
        found.is_some_and(|found| found.object.uid == source.uid)
    };
    clusters.owners_between(link).into_iter().chain(link.source().filter(exists).map(Reference::location)).collect()
}
