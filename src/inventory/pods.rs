//! The Pods that `rollout status` waits for: those of each object that has had the old value, or may have.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Inventory,
    reader::Extent,
    scan::{Scan, scan, scan_json},
};
use crate::{
    cluster::Error,
    consumers::{CONSUMED, Consumer, History, Reading, objects_taken_by},
    index::Scope,
    judge::{
        Reference,
        rollout::{PodUse, Supplier},
    },
    object::{Address, Kind, Object},
    policy::Selector,
};

/// What is asked of one cluster's Pods.
pub(super) struct PodQuestion<'a> {
    pub suppliers: BTreeMap<Address, Supplier>,
    /// Whether an object that is gone may have held the value.
    pub may_have_held_it: &'a dyn Fn(&Address) -> bool,
    /// Adds what else is known of an object's writes.
    pub amend: &'a dyn Fn(&Address, History) -> History,
    pub reloads: Option<&'a Selector>,
}

impl Inventory {
    pub(super) async fn pod_uses(&mut self, question: PodQuestion<'_>) -> anyhow::Result<Scan<PodUse>> {
        let PodQuestion { mut suppliers, may_have_held_it, amend, reloads } = question;
        let Some(kind) = self.snapshot.catalog.get("pods") else { return Ok(Scan::default()) };
        let taken_by = |pod: Object, body| Some(objects_taken_by(&pod.namespace, &body));
        let Scan { kept, mut unseen } =
            scan(self.reader(), (kind, [Scope::All].into(), Extent::Whole), taken_by).await?;
        let taken = BTreeSet::from_iter(kept.into_iter().flatten().filter(may_have_held_it));
        let gone = self.gone_among(taken.into_iter().chain(suppliers.keys().cloned()).collect()).await?;
        for address in gone.kept {
            suppliers.entry(address).and_modify(|why| *why = Supplier::JustGone).or_insert(Supplier::Gone);
        }

        let (consumers, gaps) = self.pods_of(&suppliers.keys().cloned().collect(), amend).await?;
        unseen.extend(gone.unseen.into_iter().chain(gaps));
        let ignoring =
            BTreeSet::from_iter(consumers.values().flatten().filter(|it| it.ignores_restarts).map(|it| &it.object.uid));
        let mut kept = Vec::new();
        for (address, supplier) in &suppliers {
            let kind = self.snapshot.catalog.get(&address.resource).cloned().unwrap_or_else(Kind::secret);
            let uid = self.snapshot.get(address).map(|it| it.object.uid.clone()).unwrap_or_default();
            let of = Reference::new(&kind, &address.namespace, &address.name, &uid);
            let judge = |consumer| PodUse::of(consumer, &of, *supplier, reading_of(consumer, reloads));
            kept.extend(consumers.get(address).into_iter().flatten().filter_map(judge));
        }
        kept.iter_mut().for_each(|pod| pod.ignores_restarts = ignoring.contains(&pod.top().uid));
        Ok(Scan { kept, unseen })
    }

    /// The snapshot will not do: it may have an object that was deleted before the search for the value came to it.
    async fn gone_among(&self, mut addresses: BTreeSet<Address>) -> Result<Scan<Address>, Error> {
        let mut unseen = Vec::new();
        for kind in CONSUMED.into_iter().filter_map(|resource| self.snapshot.catalog.get(resource)) {
            let resource = kind.resource.clone();
            let address = move |object: Object, _: &str| Ok(Some(object.address(&resource)));
            let present = scan_json(self.reader(), (kind, [Scope::All].into(), Extent::Metadata), address).await?;
            present.kept.iter().for_each(|address| _ = addresses.remove(address));
            addresses.retain(|address| address.resource != kind.resource || present.unseen.is_empty());
            unseen.extend(present.unseen);
        }
        Ok(Scan { kept: addresses.into_iter().collect(), unseen })
    }
}

fn reading_of(consumer: &Consumer, reloads: Option<&Selector>) -> Reading {
    match reloads.zip(consumer.pod.as_ref()) {
        Some((selector, pod)) if selector.matches(&pod.labels) => Reading::Again,
        _ => Reading::MayBeOnce,
    }
}
