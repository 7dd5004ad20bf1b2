//! One reading for `rollout status`: the holders of the old value, and then the Pods of all that had it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    Clusters,
    clusters::unless_elsewhere,
    holders::{Holders, Range, Vouched, holders},
    pods::PodQuestion,
    scan::Scan,
};
use crate::{
    consumers::{CONSUMED, History},
    holders::{Holder, Sought, Values},
    judge::{
        Link, Location, Reference,
        family::Family,
        rollout::{PodUse, Rollout, Supplier},
    },
    object::Address,
    policy::Selector,
};

/// What is asked, besides the family.
pub struct Gate {
    pub old_value: Option<Sought>,
    /// The source's keys that were rotated. Empty for all.
    pub keys: Vec<String>,
    /// The Pods whose programs read their volumes again.
    pub reloads: Option<Selector>,
    pub vouched: Vouched,
    /// The Secrets and ConfigMaps that have had the old value at some reading. Their Pods keep it.
    pub former_holders: RefCell<BTreeMap<Location, Held>>,
}

/// An object had the old value after one time, and no longer by another.
#[derive(Clone, Copy)]
pub struct Held {
    after: Timestamp,
    lost_by: Option<Timestamp>,
}

impl Gate {
    /// `holders` are all that a search has found which began at that time, and has just ended.
    fn remember(&self, holders: &[Holder], began: Timestamp) {
        let mut former = self.former_holders.borrow_mut();
        former.values_mut().for_each(|held| _ = held.lost_by.get_or_insert_with(Timestamp::now));
        let in_data = holders.iter().filter(|holder| holder.is_in_data());
        former.extend(in_data.map(|holder| (holder.object.location(), Held { after: began, lost_by: None })));
    }

    fn with_what_we_saw(&self, object: &Location, history: History) -> History {
        match self.former_holders.borrow().get(object) {
            Some(Held { after, lost_by: Some(lost_by) }) => history.changed_between(*after, *lost_by),
            _ => history,
        }
    }
}

/// The family must have been read just before. Pods come last, so none can have taken an old value unseen.
pub async fn rollout(clusters: &mut Clusters, family: Family, gate: &Gate) -> anyhow::Result<Rollout> {
    let mut suppliers = BTreeMap::new();
    let mut found = Holders::default();
    let mut knows_mended_copies = false;
    if let Some(old_value) = &gate.old_value {
        // A copy that someone has made by hand, and has mended, is known only by its new value.
        let present = present_values(clusters, &family, &gate.keys).await?;
        knows_mended_copies = !present.is_empty();
        let sharing =
            if present.len() > 1 && gate.keys.is_empty() { Supplier::SharesAValue } else { Supplier::Concerned };
        let values = Arc::new(Values::new([vec![old_value.clone()], present].concat()));
        let began = Timestamp::now();
        found = holders(clusters, &values, Range { namespace: "", vouched: &gate.vouched }).await?;
        found.mark_traced(&family);
        suppliers.extend(found.found.iter().filter(|it| it.is_in_data()).map(|it| (it.object.location(), sharing)));
        found.found.retain(|holder| holder.value == 0);
        gate.remember(&found.found, began);
    }
    let concerned = Vec::from_iter(family.members().chain(gate.former_holders.borrow().keys().cloned()));
    suppliers.extend(concerned.into_iter().map(|location| (location, Supplier::Concerned)));
    suppliers.retain(|(_, address), _| CONSUMED.contains(&address.resource.as_str()));

    let Scan { kept: pods, mut unseen } = pod_uses(clusters, &family, &suppliers, gate).await?;
    unseen.append(&mut found.unseen);
    let mut known = BTreeSet::from_iter(family.unseen.iter().map(ToString::to_string));
    unseen.retain(|gap| known.insert(gap.to_string()));
    let sync_annotations = sync_annotations(clusters, &family);
    let holders = gate.old_value.is_some().then_some(found.found);
    let time = Timestamp::now();
    let rollout = Rollout { family, pods, holders, knows_mended_copies, unseen, time, sync_annotations };
    Ok(rollout.with_pods_behind_their_objects())
}

async fn pod_uses(
    clusters: &mut Clusters,
    family: &Family,
    suppliers: &BTreeMap<Location, Supplier>,
    gate: &Gate,
) -> anyhow::Result<Scan<PodUse>> {
    let names = BTreeSet::from_iter(family.links().map(|link| &link.object.name).chain([&family.root.name]));
    let may_have_held_it = |it: &Address| {
        (gate.old_value.is_some() || names.contains(&it.name)) && !gate.vouched.covers(&it.namespace, &it.name)
    };
    let mut all = Scan::default();
    let with_suppliers = suppliers.keys().map(|(cluster, _)| cluster.clone());
    for cluster in BTreeSet::from_iter(with_suppliers.chain(clusters.named_clusters())) {
        let here = suppliers.iter().filter(|((its, _), _)| *its == cluster);
        let question = PodQuestion {
            suppliers: here.map(|((_, address), why)| (address.clone(), *why)).collect(),
            may_have_held_it: &may_have_held_it,
            amend: &|address, history| gate.with_what_we_saw(&(cluster.clone(), address.clone()), history),
            reloads: gate.reloads.as_ref(),
        };
        let outcome = async { clusters.reach(&cluster).await?.pod_uses(question).await }.await;
        let mut scan = unless_elsewhere(&cluster, outcome)?.map_err(|gap| all.unseen.push(gap)).unwrap_or_default();
        scan.kept.iter_mut().for_each(|pod| pod.place_in(&cluster));
        all.kept.append(&mut scan.kept);
        all.unseen.extend(scan.unseen.into_iter().map(|gap| gap.in_cluster(&cluster)));
    }
    Ok(all)
}

/// Those of the Secrets and ConfigMaps that are nearest to the root. Many share a certificate that is no secret.
async fn present_values(clusters: &Clusters, family: &Family, keys: &[String]) -> anyhow::Result<Vec<Sought>> {
    let has_data = |object: &Reference| CONSUMED.contains(&object.resource.as_str());
    let is_nearest = |node: &&_| !has_data(&family.root) && !family.above(node).any(|link| has_data(&link.object));
    let nearest = family.nodes.iter().filter(is_nearest).map(|node| &node.link.object).chain([&family.root]);
    let mut data = Vec::new();
    for object in nearest.filter(|object| has_data(object)) {
        let Some(inventory) = clusters.get(&object.cluster) else { continue };
        data.extend(inventory.data_of(&object.address()).await?.into_iter().flatten());
    }
    let is_lacking = |wanted: &String| !data.is_empty() && data.iter().all(|(key, _)| key != wanted);
    // What was typed is not repeated, since it may be the value.
    ensure!(!keys.iter().any(is_lacking), "--key names no key of {}", family.root);
    data.retain(|(key, _)| keys.is_empty() || keys.iter().any(|wanted| wanted == key));
    let distinct = BTreeSet::from_iter(data.into_iter().map(|(_, value)| value));
    Ok(distinct.iter().filter_map(|it| Sought::new("", it)).filter(|it| !it.is_only_certificates()).collect())
}

fn sync_annotations(clusters: &Clusters, family: &Family) -> BTreeMap<Location, SmolStr> {
    let links = || family.links().chain(&family.upstream);
    let annotation = |resource: &Reference| {
        let statement = clusters.get(&resource.cluster)?.snapshot.statements.get(&resource.address())?;
        Some((resource.location(), statement.sync_annotation.clone()?))
    };
    links().map(|link| &link.object).chain(links().filter_map(Link::source)).filter_map(annotation).collect()
}
