//! The question of `copies`: all that was made from one source. Every copy is traced by its metadata, and only
//! those that turn out to belong to the family are judged in full.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    Clusters, Inventory,
    clusters::unless_elsewhere,
    members::{Members, find_members},
    synced::Among,
    upstream::{look_upstream, reread_operators_copies},
};
use crate::{
    cluster::Error,
    consumers::CONSUMED,
    decision::view::Read,
    index::Scope,
    judge::{
        Cause, Depth, HOME, Link, Needs, Reference, Snapshot, Targets, Unseen, Why,
        family::{ByParent, Family, Root},
        operators::{Operators, Supply},
        synced::{Unlinked, merge},
    },
    object::{Address, Kind},
    record::Opened,
};

/// Where the copies of one cluster come from.
#[derive(Default)]
struct Lineage {
    links: Vec<Link>,
    unseen: Vec<Unseen>,
    unseen_elsewhere: Vec<Unseen>,
}

/// The members of one cluster, judged.
#[derive(Default)]
struct Judged {
    links: Vec<Link>,
    /// Those of the resources that read a key which is the root.
    below_key: Vec<Link>,
}

/// The root need not exist.
pub async fn family(clusters: &mut Clusters, kind: &Kind, root: &Address) -> anyhow::Result<Family> {
    clusters.home.read_named(kind, Scope::object(&root.namespace, &root.name), None).await?;
    let reference = Reference::new(kind, &root.namespace, &root.name, &SmolStr::default());
    let mut family = Family::of(reference);
    let all = read_all_lineage(clusters, &mut family).await?;
    let above = look_upstream(&mut clusters.home, [root.clone()].into()).await?;
    (family.upstream, family.root_keys) = (above.withholding, above.keys);
    descend(clusters, all, &mut family, None).await?;
    let snapshot = &clusters.home.snapshot;
    if let Some(stored) = snapshot.get(root) {
        let states_targets = Targets::source_resources(snapshot).contains(root.resource.as_str());
        family.root = Reference::to(stored.kind, stored.object);
        family.root_standing = if states_targets { Root::StatesItsTargets } else { Root::Exists };
    }
    Ok(family)
}

/// When a key got its new value.
#[derive(Clone, Copy)]
pub enum Changed {
    /// The user says that the store had it by then.
    By(Timestamp),
    /// It had been changed by then, but a resource that pushes the key may have brought it to the store later.
    Before(Timestamp),
}

/// All that a key in any store feeds. With `changed`, each reader must show that it has read the key since.
pub async fn family_of_key(clusters: &mut Clusters, key: &SmolStr, changed: Option<Changed>) -> anyhow::Result<Family> {
    let mut family = Family::of(Reference { kind: "Store key".into(), name: key.clone(), ..Reference::default() });
    family.root_standing = Root::Exists;
    let all = read_all_lineage(clusters, &mut family).await?;
    let mut last_push = None;
    for cluster in clusters.named_clusters() {
        let outcome = look_at_pushers(clusters, &cluster, &mut family).await;
        let pushed = unless_elsewhere(&cluster, outcome)?.map_err(|unseen| family.unseen.push(unseen));
        last_push = last_push.max(pushed.unwrap_or_default());
    }
    let arrived = changed.map(|changed| match changed {
        Changed::By(time) => time,
        Changed::Before(time) => last_push.map_or(time, |pushed| pushed.max(time)),
    });
    descend(clusters, all, &mut family, Some(&Supply::Key(key.clone(), arrived))).await?;
    family.unseen.extend(lack_of_readers(&clusters.home));
    Ok(family)
}

/// Those of one cluster that write the key which is the root. Returns when the last of them did.
async fn look_at_pushers(
    clusters: &mut Clusters,
    cluster: &SmolStr,
    family: &mut Family,
) -> anyhow::Result<Option<Timestamp>> {
    let Some(inventory) = clusters.get(cluster) else { return Ok(None) };
    let operators = Operators::of(&inventory.snapshot);
    let mut pushers = operators.pushers_of(&family.root.name);
    pushers.retain(|(_, key)| !clusters.excepted_stores.contains(&key.store));
    let addresses = BTreeSet::from_iter(pushers.iter().map(|(pusher, _)| pusher.address()));
    let last_push = addresses.iter().filter_map(|pusher| operators.synced_at(pusher)).max();
    let mut above = look_upstream(clusters.reach(cluster).await?, addresses).await?.withholding;
    above.iter_mut().for_each(|link| link.place_in(cluster));
    family.upstream.append(&mut above);
    pushers.iter_mut().for_each(|(pusher, _)| pusher.place_in(cluster));
    family.pushers.append(&mut pushers);
    Ok(last_push)
}

/// A dump without any resource that reads a store would seem to say that nothing reads this key.
fn lack_of_readers(inventory: &Inventory) -> Option<Unseen> {
    let snapshot = &inventory.snapshot;
    let has_none = inventory.is_dump() && snapshot.statements.values().all(|statement| statement.reads.is_empty());
    let (likeliest, _) = snapshot.described_kinds().into_iter().find(|(_, (_, it))| it.uses_store_refs())?;
    has_none.then(|| Unseen::Objects(Read { resource: likeliest.into(), scope: Scope::All }, Why::NotInDump))
}

async fn read_all_lineage(clusters: &mut Clusters, family: &mut Family) -> anyhow::Result<Vec<Link>> {
    if let Some(workspace) = clusters.home.workspace().await? {
        clusters.name_home(workspace);
    }
    let root = family.root.address();
    let mut all = Vec::new();
    for cluster in clusters.named_clusters() {
        let outcome = read_lineage(clusters, &cluster, &root).await;
        let lineage = unless_elsewhere(&cluster, outcome)?.map_err(|unseen| family.unseen.push(unseen));
        let lineage = lineage.unwrap_or_default();
        family.unseen.extend(lineage.unseen.into_iter().map(|unseen| unseen.in_cluster(&cluster)));
        family.unseen_elsewhere.extend(lineage.unseen_elsewhere.into_iter().map(|unseen| unseen.in_cluster(&cluster)));
        all.extend(lineage.links);
    }
    Ok(all)
}

/// `all` has the lineage of every copy.
async fn descend(
    clusters: &mut Clusters,
    mut all: Vec<Link>,
    family: &mut Family,
    key: Option<&Supply>,
) -> anyhow::Result<()> {
    let root = family.root.location();
    all.iter_mut().for_each(|link| offer_as_source(clusters, link, &family.root));
    let synced = synced_with(clusters, &all, family, key).await?;
    merge(&mut all, synced.clone(), Unlinked::Added);
    let mut members = find_members(clusters, &all, &root, key);
    family.unseen.append(&mut members.unseen);
    let synced = Vec::from_iter(synced.into_iter().filter(|link| members.has_copy(&link.object.location())));
    all.retain(|link| !members.has_copy(&link.object.location()));
    note_untraced(clusters, &all, family);

    let mut judged = Judged::default();
    for (cluster, members) in members.by_cluster {
        let outcome = judge_members(clusters, &cluster, members, &mut judged).await;
        family.unseen.extend(unless_elsewhere(&cluster, outcome)?.err());
    }
    judged.links.iter_mut().for_each(|link| offer_as_source(clusters, link, &family.root));
    merge(&mut judged.links, synced, Unlinked::Added);
    let by_parent = ByParent::new(&judged.links, |link| clusters.owners_between(link));
    family.nodes = by_parent.with_children(root.clone(), &judged.below_key).descendants(&root);
    Ok(())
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
    add_former_writers(inventory, &mut links).await?;

    let mut unseen = inventory.blind_spots("");
    let mut unseen_elsewhere = Vec::new();
    unseen.extend(Operators::of(&inventory.snapshot).unknown_inputs());
    for (described, gap) in inventory.unread_custom_resources("") {
        let may_read_a_key = root.resource.is_empty() && !described.reads.is_empty();
        let matters = may_read_a_key || described.reads_the_cluster() || described.resource == root.resource;
        if matters { &mut unseen } else { &mut unseen_elsewhere }.push(gap);
    }
    for (resource, refusal) in Vec::from_iter(refused.into_iter().filter(|(_, refusal)| !unseen.contains(refusal))) {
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
    Ok(Lineage { links, unseen, unseen_elsewhere })
}

/// Only field managers tie some objects to a resource, and those are in their bodies.
async fn add_former_writers(inventory: &mut Inventory, links: &mut Vec<Link>) -> Result<(), Error> {
    let operators = Operators::of(&inventory.snapshot);
    let may_have_one =
        |link: &&Link| link.finding.iter().any(|it| operators.may_have_a_former_writer(&link.object.address(), it));
    let addresses = BTreeSet::from_iter(links.iter().filter(may_have_one).map(|link| link.object.address()));
    if !addresses.is_empty() {
        links.retain(|link| !addresses.contains(&link.object.address()));
        links.extend(inventory.links(&Vec::from_iter(addresses), Depth::Cluster).await?);
    }
    Ok(())
}

/// What api-syncagent syncs with the workspaces that have to do with the root or with a copy of it.
async fn synced_with(
    clusters: &mut Clusters,
    links: &[Link],
    family: &mut Family,
    key: Option<&Supply>,
) -> anyhow::Result<Vec<Link>> {
    let root = family.root.location();
    let members = BTreeSet::from_iter(find_members(clusters, links, &root, key).copies().chain([root]));
    let mut synced = clusters.synced(Among::Objects(&members)).await?;
    let unseen = if clusters.may_reach_a_workspace() { &mut family.unseen } else { &mut family.unseen_elsewhere };
    unseen.append(&mut synced.unseen);
    Ok(synced.into_links().collect())
}

async fn judge_members(
    clusters: &mut Clusters,
    cluster: &SmolStr,
    Members { copies, readers }: Members,
    judged: &mut Judged,
) -> anyhow::Result<()> {
    if clusters.get(cluster).is_none() {
        return Ok(());
    }
    let inventory = clusters.reach(cluster).await?;
    let copies = Vec::from_iter(copies);
    reread_operators_copies(inventory, &copies).await?;
    let link_readers = |snapshot: &Snapshot, needs: &mut Needs| {
        let operators = Operators::of(snapshot);
        let link = |(reader, supply): &(Address, Supply)| operators.link_to(reader, supply, Depth::Cluster, needs);
        Vec::from_iter(readers.iter().map(link))
    };
    let of_readers = inventory.ask(link_readers).await?;
    let mut links = inventory.links(&copies, Depth::Cluster).await?;
    clusters.follow(cluster, &mut links, Depth::Cluster).await?;
    judged.links.append(&mut links);

    let mut seen = BTreeSet::new();
    for (mut link, (_, supply)) in of_readers.into_iter().zip(&readers).filter_map(|(link, it)| Some((link?, it))) {
        match supply {
            Supply::Object(_) => link.place_in(cluster),
            Supply::Key(..) | Supply::Pushed(_) => link.object.place_in(cluster),
        }
        let parent = link.source().or(link.possible_sources().first()).map(Reference::location);
        if seen.insert((link.object.address(), parent)) {
            if matches!(supply, Supply::Key(..)) { &mut judged.below_key } else { &mut judged.links }.push(link);
        }
    }
    Ok(())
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

/// Any other copy whose source is unknown could be of this one. That is only noted, since anyone can type markers
/// that lead nowhere. It holds a rotation up for a namesake that has nothing but a record, to which we lack the key.
fn note_untraced(clusters: &Clusters, others: &[Link], family: &mut Family) {
    let mut unknown = 0;
    let mut sealed = BTreeMap::<&String, usize>::new();
    for link in others.iter().filter(|link| link.source().is_none() && link.is_unknown()) {
        let inventory = clusters.get(&link.object.cluster);
        let is_locked = |it: &&Inventory| it.snapshot.record_of(&link.object.address()) != Opened::NewerFormat;
        let is_namesake = link.object.name == family.root.name && link.causes().contains(&Cause::RecordSealed);
        match inventory.filter(is_locked).and_then(|inventory| inventory.keyless.as_ref()) {
            Some(why) if is_namesake => *sealed.entry(why).or_default() += 1,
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
