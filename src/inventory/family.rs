//! The question of `copies`: all that was made from one source. Every copy is traced by its metadata, and only
//! those that turn out to belong to the family are judged in full.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use smol_str::SmolStr;

use super::{Clusters, clusters::unless_elsewhere, stores::StoreReads, synced::Among};
use crate::{
    consumers::CONSUMED,
    index::Scope,
    judge::{
        Cause, Depth, HOME, Link, Location, Reference, Targets, Unseen,
        family::{ByParent, Family, Root},
        synced::{Unlinked, merge},
    },
    object::{Address, Kind},
    record::Opened,
};

/// Where the copies of one cluster come from.
#[derive(Default)]
struct Lineage {
    links: Vec<Link>,
    stores: StoreReads,
    unseen: Vec<Unseen>,
    unseen_elsewhere: Vec<Unseen>,
}

/// The root need not exist.
pub async fn family(clusters: &mut Clusters, kind: &Kind, root: &Address) -> anyhow::Result<Family> {
    clusters.home.read_named(kind, Scope::object(&root.namespace, &root.name), None).await?;
    if let Some(workspace) = clusters.home.workspace().await? {
        clusters.name_home(workspace);
    }
    let reference = Reference::new(kind, &root.namespace, &root.name, &SmolStr::default());
    let mut family = Family::of(reference);
    let mut all = Vec::new();
    let mut stores = BTreeMap::new();
    for cluster in clusters.named_clusters() {
        let outcome = read_lineage(clusters, &cluster, root).await;
        let lineage = unless_elsewhere(&cluster, outcome)?.map_err(|unseen| family.unseen.push(unseen));
        let lineage = lineage.unwrap_or_default();
        family.unseen.extend(lineage.unseen.into_iter().map(|unseen| unseen.in_cluster(&cluster)));
        family.unseen_elsewhere.extend(lineage.unseen_elsewhere.into_iter().map(|unseen| unseen.in_cluster(&cluster)));
        all.extend(lineage.links);
        stores.insert(cluster, lineage.stores);
    }
    all.iter_mut().for_each(|link| offer_as_source(clusters, link, &family.root));
    let synced = synced_with(clusters, &all, &mut family).await?;
    merge(&mut all, synced.clone(), Unlinked::Added);
    let members = find_members(clusters, &all, &mut family);
    let is_member =
        |link: &Link| members.get(&link.object.cluster).is_some_and(|them| them.contains(&link.object.address()));
    let synced = Vec::from_iter(synced.into_iter().filter(is_member));
    all.retain(|link| !is_member(link));
    note_untraced(clusters, &all, &mut family);

    let mut links = Vec::new();
    for (cluster, addresses) in members {
        let outcome = judge_members(clusters, &cluster, addresses, &stores.remove(&cluster).unwrap_or_default()).await;
        links.extend(
            unless_elsewhere(&cluster, outcome)?.map_err(|unseen| family.unseen.push(unseen)).unwrap_or_default(),
        );
    }
    links.iter_mut().for_each(|link| offer_as_source(clusters, link, &family.root));
    merge(&mut links, synced, Unlinked::Added);
    family.nodes = ByParent::new(&links, |link| clusters.owners_between(link)).descendants(&family.root.location());

    let snapshot = &clusters.home.snapshot;
    if let Some(stored) = snapshot.get(root) {
        let states_targets = Targets::source_resources(snapshot).contains(root.resource.as_str());
        family.root = Reference::to(stored.kind, stored.object);
        family.root_standing = if states_targets { Root::StatesItsTargets } else { Root::Exists };
    }
    Ok(family)
}

/// A list that silently lacks copies would be worse than none, before a rotation.
async fn read_lineage(clusters: &mut Clusters, cluster: &SmolStr, root: &Address) -> anyhow::Result<Lineage> {
    let inventory = clusters.reach(cluster).await?;
    inventory.list_all("", Depth::Lineage).await?;
    let refused = inventory.refused_copy_kinds("");
    if let Some((_, refusal)) = refused.first().filter(|_| refused.len() == inventory.snapshot.copy_kinds().len()) {
        bail!("copies can be in any namespace, and {refusal}");
    }
    let mut links = inventory.links(&inventory.snapshot.addresses_in(""), Depth::Lineage).await?;
    let stores = inventory.store_reads(Scope::All).await?;
    links.extend(inventory.store_links(&stores, Depth::Lineage, |_| true).await?);

    let mut unseen = inventory.blind_spots("");
    let mut unseen_elsewhere = Vec::new();
    if root.resource == "configmaps" { &mut unseen_elsewhere } else { &mut unseen }.extend(stores.unseen.clone());
    for (resource, refusal) in refused {
        let matters = resource == root.resource
            || CONSUMED.contains(&resource.as_str())
            || inventory.snapshot.has_policy_for(&resource);
        if matters { &mut unseen } else { &mut unseen_elsewhere }.push(refusal);
    }
    // One of them may be a rival, which would write over a copy again.
    unseen.extend(Vec::from_iter(
        inventory.unseen_sources().into_iter().filter(|it| !unseen_elsewhere.contains(it) && !unseen.contains(it)),
    ));
    clusters.follow(cluster, &mut links, Depth::Lineage).await?;
    Ok(Lineage { links, stores, unseen, unseen_elsewhere })
}

/// What api-syncagent syncs with the workspaces that have to do with the root or with a copy of it.
async fn synced_with(clusters: &mut Clusters, links: &[Link], family: &mut Family) -> anyhow::Result<Vec<Link>> {
    let members = find_members(clusters, links, &mut Family::of(family.root.clone()));
    let members = members.into_iter().flat_map(|(cluster, all)| all.into_iter().map(move |it| (cluster.clone(), it)));
    let members = BTreeSet::from_iter(members.chain([family.root.location()]));
    let mut synced = clusters.synced(Among::Objects(&members)).await?;
    let unseen = if clusters.may_reach_a_workspace() { &mut family.unseen } else { &mut family.unseen_elsewhere };
    unseen.append(&mut synced.unseen);
    Ok(synced.into_links().collect())
}

/// By cluster, where the root's descendants are or should be.
fn find_members(clusters: &Clusters, links: &[Link], family: &mut Family) -> BTreeMap<SmolStr, BTreeSet<Address>> {
    let copies: BTreeSet<Location> = links.iter().map(|link| link.object.location()).collect();
    let mut by_parent = ByParent::new(links, |link| clusters.owners_between(link));
    let mut targets = BTreeMap::new();
    let mut members = BTreeMap::<SmolStr, BTreeSet<Address>>::new();
    let mut visited = BTreeSet::new();
    let mut pending = vec![family.root.location()];
    while let Some(parent) = pending.pop() {
        let Some(inventory) = clusters.get(&parent.0).filter(|_| visited.insert(parent.clone())) else { continue };
        let targeted =
            targets.entry(parent.0.clone()).or_insert_with(|| Targets::of(&inventory.snapshot)).of_source(&parent.1);
        family.unseen.extend(targeted.doubts.into_iter().map(|doubt| doubt.in_cluster(&parent.0)));
        let made = by_parent.take_children(&parent).into_iter().map(|link| link.object.location());
        for child in made.chain(targeted.addresses.into_iter().map(|address| (parent.0.clone(), address))) {
            members.entry(child.0.clone()).or_default().insert(child.1.clone());
            pending.extend(copies.contains(&child).then_some(child));
        }
    }
    members
}

async fn judge_members(
    clusters: &mut Clusters,
    cluster: &SmolStr,
    members: BTreeSet<Address>,
    stores: &StoreReads,
) -> anyhow::Result<Vec<Link>> {
    if clusters.get(cluster).is_none() {
        return Ok(Vec::new());
    }
    let inventory = clusters.reach(cluster).await?;
    let mut links = inventory.links(&Vec::from_iter(members.iter().cloned()), Depth::Cluster).await?;
    links.extend(inventory.store_links(stores, Depth::Cluster, |request| members.contains(&request.address())).await?);
    clusters.follow(cluster, &mut links, Depth::Cluster).await?;
    Ok(links)
}

/// A copy elsewhere may be the root's if it has the root's name for its source, in a cluster that could
/// not be told from the current one.
fn offer_as_source(clusters: &Clusters, link: &mut Link, root: &Reference) {
    let Some(finding) = link.finding.as_mut().filter(|_| link.object.cluster != HOME) else { return };
    let Some(stated) = finding.remote.as_ref().map(|remote| &remote.stated) else { return };
    let is_followed = finding.source.as_ref().is_some_and(|source| !source.resource.is_empty());
    let may_be_here = match clusters.cluster_named(&stated.cluster) {
        Some(cluster) => cluster == HOME,
        // Had the root this uid, the search would have found it.
        None => !stated.uid.is_empty() && clusters.home.snapshot.get(&root.address()).is_none(),
    };
    if !is_followed && may_be_here && (&stated.namespace, &stated.name) == (&root.namespace, &root.name) {
        finding.source = None;
        finding.evidence = None;
        finding.possible_sources.push(root.clone());
    }
}

/// Any other copy whose source is unknown could be of this one. That holds a rotation up only where its record
/// would tell, and we lack the key: anyone can type markers that lead nowhere.
fn note_untraced(clusters: &Clusters, others: &[Link], family: &mut Family) {
    let mut unknown = 0;
    let mut sealed = BTreeMap::<&String, usize>::new();
    for link in others.iter().filter(|link| link.source().is_none() && link.is_unknown()) {
        let inventory = clusters.get(&link.object.cluster);
        let is_locked = |it: &&super::Inventory| it.snapshot.record_of(&link.object.address()) != Opened::NewerFormat;
        // Markers that lead to a namesake may have been changed since the record was written.
        let may_name_the_root = link.possible_sources().iter().all(|source| source.name == family.root.name);
        match inventory.filter(is_locked).and_then(|inventory| inventory.keyless.as_ref()) {
            Some(why) if link.causes().contains(&Cause::RecordSealed) && may_name_the_root => {
                *sealed.entry(why).or_default() += 1
            }
            _ => unknown += usize::from(link.possible_sources().is_empty()),
        }
    }
    family.unseen.extend(sealed.into_iter().map(|(why, number)| Unseen::Records(number, why.clone())));
    family.unseen_elsewhere.extend((unknown > 0).then_some(Unseen::Sources(unknown)));
}

pub async fn add_consumers(clusters: &mut Clusters, family: &mut Family) -> anyhow::Result<()> {
    let mut by_cluster = BTreeMap::<SmolStr, BTreeSet<_>>::new();
    for (cluster, address) in family.links().map(|link| link.object.location()).chain([family.root.location()]) {
        by_cluster.entry(cluster).or_default().insert(address);
    }
    for (cluster, addresses) in by_cluster {
        let (mut found, gaps) = clusters.reach(&cluster).await?.consumers_of(&addresses).await?;
        for consumer in found.values_mut().flatten() {
            [&mut consumer.object].into_iter().chain(&mut consumer.workload).for_each(|it| it.place_in(&cluster));
        }
        let slots = family.nodes.iter_mut().map(|node| (&node.link.object, &mut node.link.consumers));
        for (object, consumers) in slots.chain([(&family.root, &mut family.root_consumers)]) {
            if object.cluster == cluster {
                *consumers = found.get(&object.address()).cloned();
            }
        }
        family.unseen_consumers.extend(gaps.into_iter().map(|unseen| unseen.in_cluster(&cluster)));
    }
    Ok(())
}
