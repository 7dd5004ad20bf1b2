//! The question of `explain`: all that bears on one object.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{Absence, Clusters, Unready};
use crate::{
    decision::Decision,
    judge::{Depth, Finalizer, HOME, Link, Unseen},
    object::{Address, Kind},
};

pub struct Facts {
    /// What repair would do now.
    pub decision: Decision,
    pub links: Vec<Link>,
    /// The copies that should be where the object is.
    pub displaced: Absence,
    /// For an object in a kcp workspace: what api-syncagent syncs with it or from it.
    pub synced: Vec<Link>,
    /// Those of a `kcp-provider`.
    pub providers_finalizers: Vec<Finalizer>,
    pub unseen: Vec<Unseen>,
    /// The policies that the server does not serve for this kind.
    pub unready: BTreeMap<SmolStr, Unready>,
    /// The names in its `managedFields`. A client chooses its own, so they are only hints.
    pub field_managers: BTreeSet<String>,
}

/// The object must have been read.
pub async fn facts_about(clusters: &mut Clusters, kind: &Kind, address: &Address) -> anyhow::Result<Facts> {
    let home = &mut clusters.home;
    home.ask(|_, needs| needs.authorships.insert(address.clone())).await?;
    let field_managers = home.snapshot.authorship(address).iter().flat_map(|it| it.managers.keys().cloned()).collect();
    let unready = home.decide_as_the_server(&kind.resource).await?;
    let decision = if kind.namespaced { home.decision(address).await? } else { Decision::default() };
    let mut links = home.links(std::slice::from_ref(address), Depth::Copy).await?;
    clusters.follow(&HOME, &mut links, Depth::Copy).await?;
    let mut unseen = clusters.add_synced_at(&HOME, std::slice::from_ref(address), &mut links).await?;
    let synced = clusters.synced_from(&[(HOME, address.clone())].into()).await?;
    let may_displace = links.iter().all(|link| link.finding.is_none() || link.is_unknown());
    let displaced = if may_displace { clusters.home.absence(address).await? } else { Absence::default() };
    let providers_finalizers = clusters.home.providers_finalizers(address);
    unseen.extend(clusters.home.unseen_so_far());
    Ok(Facts { decision, links, displaced, synced, providers_finalizers, unseen, unready, field_managers })
}
