//! One reading for `rollout status`: the holders of the old value, and then the Pods of all that had it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    Clusters, Inventory,
    clusters::unless_elsewhere,
    holders::{Holders, Range, holders},
    reader::Extent,
    scan::{Scan, scan},
};
use crate::{
    consumers::{CONSUMED, Consumer, Reading, objects_taken_by},
    decision::view::Lookup,
    holders::{Sought, Values},
    index::Scope,
    judge::{
        Link, Location, Reference,
        family::Family,
        rollout::{Gone, PodUse, Rollout},
    },
    object::{Address, Kind, Object},
    policy::Selector,
};

/// What is asked, besides the family.
pub struct Gate {
    pub old_value: Option<Sought>,
    /// The source's keys that were rotated. Empty for all.
    pub keys: Vec<String>,
    /// The Pods whose programs read their volumes again.
    pub reloads: Option<Selector>,
    pub ignored_kinds: Vec<String>,
    /// The Secrets and ConfigMaps that have had the old value at some reading. Their Pods keep it.
    pub former_holders: RefCell<BTreeSet<Location>>,
}

/// The family must have been read just before. Pods come last, so none can have taken an old value unseen.
pub async fn rollout(clusters: &mut Clusters, family: Family, gate: &Gate) -> anyhow::Result<Rollout> {
    let present = family.links().filter(|link| !link.is_missing).map(|link| &link.object).chain([&family.root]);
    let mut suppliers = BTreeSet::from_iter(present.map(Reference::location));
    let mut found = Holders::default();
    if let Some(old_value) = &gate.old_value {
        // A copy that someone has made by hand, and has mended, is known only by its new value.
        let sought = [vec![old_value.clone()], present_values(clusters, &family, &gate.keys).await?].concat();
        let range = Range { namespace: "", ignored_kinds: &gate.ignored_kinds };
        found = holders(clusters, &Arc::new(Values::new(sought)), range).await?;
        found.mark_traced(&family);
        suppliers.extend(found.found.iter().filter(|it| it.is_in_data()).map(|it| it.object.location()));
        found.found.retain(|holder| holder.value == 0);
        let mut former = gate.former_holders.borrow_mut();
        former.extend(found.found.iter().filter(|it| it.is_in_data()).map(|it| it.object.location()));
        suppliers.extend(former.iter().cloned());
    }
    suppliers.retain(|(_, address)| CONSUMED.contains(&address.resource.as_str()));

    let names = BTreeSet::from_iter(family.links().map(|link| &link.object.name).chain([&family.root.name]));
    let may_have_held_it = |address: &Address| gate.old_value.is_some() || names.contains(&address.name);
    let mut unseen = found.unseen;
    let mut pods = Vec::new();
    let with_suppliers = suppliers.iter().map(|(cluster, _)| cluster.clone());
    for cluster in BTreeSet::from_iter(with_suppliers.chain(clusters.named_clusters())) {
        let here = suppliers.iter().filter(|(its, _)| *its == cluster).map(|(_, address)| address.clone());
        let read = async { clusters.reach(&cluster).await?.pod_uses(here.collect(), may_have_held_it, gate).await };
        let outcome = unless_elsewhere(&cluster, read.await)?;
        let mut scan = outcome.map_err(|gap| unseen.push(gap)).unwrap_or_default();
        scan.kept.iter_mut().for_each(|pod| pod.place_in(&cluster));
        pods.append(&mut scan.kept);
        unseen.extend(scan.unseen.into_iter().map(|gap| gap.in_cluster(&cluster)));
    }
    let mut known = BTreeSet::from_iter(family.unseen.iter().map(ToString::to_string));
    unseen.retain(|gap| known.insert(gap.to_string()));
    let sync_annotations = sync_annotations(clusters, &family);
    let holders = gate.old_value.is_some().then_some(found.found);
    Ok(Rollout::new(family, (pods, holders, unseen), sync_annotations, Timestamp::now()))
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
    let is_lacking = |wanted: &&String| !data.is_empty() && data.iter().all(|(key, _)| key != *wanted);
    if let Some(key) = keys.iter().find(is_lacking) {
        bail!("{} has no key {key:?}", family.root);
    }
    data.retain(|(key, _)| keys.is_empty() || keys.iter().any(|wanted| wanted == key));
    let distinct = BTreeSet::from_iter(data.into_iter().map(|(_, value)| value));
    Ok(distinct.iter().filter_map(|it| Sought::new("", it)).filter(|it| !it.is_a_certificate()).collect())
}

fn sync_annotations(clusters: &Clusters, family: &Family) -> BTreeMap<Location, SmolStr> {
    let links = || family.links().chain(&family.upstream);
    let annotation = |resource: &Reference| {
        let statement = clusters.get(&resource.cluster)?.snapshot.statements.get(&resource.address())?;
        Some((resource.location(), statement.sync_annotation.clone()?))
    };
    links().map(|link| &link.object).chain(links().filter_map(Link::source)).filter_map(annotation).collect()
}

impl Inventory {
    /// Of the Pods that take these objects, or one that is gone and may have held the value.
    async fn pod_uses(
        &mut self,
        mut objects: BTreeSet<Address>,
        may_have_held_it: impl Fn(&Address) -> bool,
        gate: &Gate,
    ) -> anyhow::Result<Scan<PodUse>> {
        let Some(kind) = self.snapshot.catalog.get("pods") else { return Ok(Scan::default()) };
        let taken = |pod: Object, body| Some(objects_taken_by(&pod.namespace, &body));
        let Scan { kept, mut unseen } = scan(self.reader(), (kind, [Scope::All].into(), Extent::Whole), taken).await?;
        let view = self.snapshot.view();
        let is_gone = |it: &Address| matches!(view.get(&it.resource, &it.namespace, &it.name), Lookup::Absent);
        objects.extend(kept.into_iter().flatten().filter(|it| may_have_held_it(it) && is_gone(it)));
        let gone = BTreeSet::from_iter(objects.iter().filter(|it| is_gone(it)).cloned());

        let (consumers, gaps) = self.pods_of(&objects).await?;
        unseen.extend(gaps);
        let mut kept = Vec::new();
        for (address, consumers) in consumers {
            let kind = self.snapshot.catalog.get(&address.resource).cloned().unwrap_or_else(Kind::secret);
            let uid = self.snapshot.get(&address).map(|it| it.object.uid.clone()).unwrap_or_default();
            let of = Reference::new(&kind, &address.namespace, &address.name, &uid);
            let gone = if gone.contains(&address) { Gone::Yes } else { Gone::No };
            let reading = |consumer: &Consumer| {
                let reloads =
                    gate.reloads.as_ref().zip(consumer.pod.as_ref()).is_some_and(|(s, it)| s.matches(&it.labels));
                if reloads { Reading::Again } else { Reading::MayBeOnce }
            };
            kept.extend(consumers.iter().filter_map(|it| PodUse::of(it, &of, gone, reading(it))));
        }
        Ok(Scan { kept, unseen })
    }
}
