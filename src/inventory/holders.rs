//! The question of `find`: which objects hold some values. The values stay here, and only lists are asked for.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context as _, ensure};
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    Clusters, Inventory,
    clusters::unless_elsewhere,
    reader::Extent,
    scan::{Scan, scan_json},
};
use crate::{
    cluster::Error,
    decision::view::Lookup,
    decode,
    holders::{Examined, Holder, Origin, Values, examine},
    index::{NAMESPACES, Scope},
    judge::{Needs, Reference, Snapshot, Unseen, Why, family::Family, is_redacted},
    object::{Address, Kind, Object, group_of_resource},
};

/// The core group serves the same objects.
const EVENTS_AGAIN: &str = "events.events.k8s.io";

/// Where to look.
#[derive(Clone, Copy)]
pub struct Range<'a> {
    /// Empty for all, and then cluster-scoped kinds are read too.
    pub namespace: &'a str,
    pub vouched: &'a Vouched,
}

/// What the user says has nothing to do with the value.
#[derive(Clone)]
pub struct Vouched {
    /// Kinds and API groups. They are not read.
    pub kinds: Vec<String>,
    /// As `namespace/name`. It excuses only what we cannot see of them.
    pub objects: Vec<String>,
}

impl Vouched {
    pub fn covers(&self, namespace: &str, name: &str) -> bool {
        self.objects.iter().any(|it| it.split_once('/').unwrap_or(("", it)) == (namespace, name))
    }
}

#[derive(Default)]
pub struct Holders {
    /// In order of object.
    pub found: Vec<Holder>,
    /// Why there may be more.
    pub unseen: Vec<Unseen>,
}

impl Holders {
    pub fn mark_traced(&mut self, family: &Family) {
        let members = BTreeSet::from_iter(family.members());
        self.found.iter_mut().for_each(|holder| holder.is_traced = members.contains(&holder.object.location()));
    }
}

/// In the current cluster, and in each that was named.
pub async fn holders(clusters: &mut Clusters, values: &Arc<Values>, range: Range<'_>) -> anyhow::Result<Holders> {
    let mut all = Holders::default();
    for cluster in clusters.named_clusters() {
        let outcome = async { Ok(clusters.reach(&cluster).await?.search_for(values, range).await?) }.await;
        let scan = unless_elsewhere(&cluster, outcome)?.map_err(|unseen| all.unseen.push(unseen)).unwrap_or_default();
        all.unseen.extend(scan.unseen.into_iter().map(|unseen| unseen.in_cluster(&cluster)));
        for (holders, doubt) in scan.kept {
            all.unseen.extend(doubt.map(|unseen| unseen.in_cluster(&cluster)));
            all.found.extend(holders.into_iter().map(|mut holder| {
                holder.object.place_in(&cluster);
                holder
            }));
        }
    }
    all.found.sort_by_cached_key(|it| (it.object.cluster.clone(), it.object.namespace.clone(), it.object.address()));
    all.unseen.sort_by_cached_key(ToString::to_string);
    Ok(all)
}

/// The holders in one object, and why it may have more.
type InObject = (Vec<Holder>, Option<Unseen>);

impl Inventory {
    async fn search_for(&self, values: &Arc<Values>, range: Range<'_>) -> Result<Scan<InObject>, Error> {
        let origin = if self.is_dump() { Origin::File } else { Origin::Cluster };
        let is_read = |resource: &str| {
            let is_in_range =
                range.namespace.is_empty() || self.snapshot.catalog.get(resource).is_none_or(|it| it.namespaced);
            let holds_figures = group_of_resource(resource).ends_with("metrics.k8s.io");
            let is_repeated = resource == EVENTS_AGAIN && origin == Origin::Cluster;
            is_in_range && !holds_figures && !is_repeated && !self.is_ignored(resource, &range.vouched.kinds)
        };
        let read = async |kind: &Kind| {
            let its_kind = kind.clone();
            let values = values.clone();
            let vouched = range.vouched.clone();
            let keep = move |object: Object, json: &str| {
                let Examined { hits, doubt, .. } = examine(&values, json, &its_kind.kind, origin)?;
                let doubt = doubt.filter(|_| !vouched.covers(&object.namespace, &object.name));
                let doubt = doubt.map(|why| Unseen::Body(Reference::to(&its_kind, &object).into(), why.to_string()));
                let holders = Vec::from_iter(hits.into_iter().map(|hit| Holder::new(&its_kind, &object, json, hit)));
                Ok((!holders.is_empty() || doubt.is_some()).then_some((holders, doubt)))
            };
            scan_json(self.reader(), (kind, [Scope::within(range.namespace)].into(), Extent::Whole), keep).await
        };
        let mut scan = self.sweep("Searching", is_read, read).await?;
        // Of a dump, only what it holds is asked.
        scan.unseen.retain(|unseen| !matches!(unseen, Unseen::Objects(_, Why::NotInDump)));
        Ok(scan)
    }

    /// A search of a namespace that does not exist would find nothing.
    pub async fn ensure_namespace(&mut self, name: &str) -> anyhow::Result<()> {
        let is_absent = |snapshot: &Snapshot, needs: &mut Needs| {
            let view = snapshot.view();
            let is_absent = matches!(view.get(NAMESPACES, "", name), Lookup::Absent);
            needs.reads.extend(view.take_reads());
            is_absent
        };
        ensure!(!self.ask(is_absent).await?, "namespace {name} not found");
        Ok(())
    }

    /// The keys and values of a Secret or a ConfigMap. `None` if there is no such object.
    pub async fn data_of(&self, address: &Address) -> anyhow::Result<Option<Vec<(SmolStr, Vec<u8>)>>> {
        let Scan { mut kept, unseen } = self.bodies_at(&[address.clone()].into()).await?;
        let refusal = unseen.iter().find(|it| !matches!(it, Unseen::Objects(_, Why::NotInDump)));
        refusal.map_or(Ok(()), |refusal| Err(anyhow::anyhow!(refusal.to_string())))?;
        let Some((_, body)) = kept.pop() else { return Ok(None) };
        let (encoded, plain) =
            if address.resource == "secrets" { ("data", "stringData") } else { ("binaryData", "data") };
        let pairs = |field: &str| body[field].as_object().into_iter().flatten();
        for (key, _) in pairs(encoded).filter(|(_, value)| is_redacted(decode::text(value))) {
            ensure!(!self.is_dump(), "{address}: the dump has a placeholder for {encoded}.{key}");
        }
        let decoded = decode::secret_data(&Value::from_iter([("data", body[encoded].clone())]));
        let decoded = decoded.with_context(|| address.to_string())?.into_iter().map(|(key, it)| (key.into(), it.0));
        Ok(Some(decoded.chain(pairs(plain).map(|(key, it)| (key.into(), decode::text(it).into()))).collect()))
    }
}
