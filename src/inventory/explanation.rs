//! The question of `explain`: all that bears on one object.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{Clusters, Unready};
use crate::{
    cluster::Error,
    decision::Decision,
    judge::{Depth, HOME, Link},
    object::{Address, Kind},
};

pub struct Facts {
    /// What repair would do now.
    pub decision: Decision,
    pub links: Vec<Link>,
    /// The policies that the server does not serve for this kind.
    pub unready: BTreeMap<SmolStr, Unready>,
    /// The names in its `managedFields`. A client chooses its own, so they are only hints.
    pub field_managers: BTreeSet<String>,
}

/// The object must have been read.
pub async fn facts_about(clusters: &mut Clusters, kind: &Kind, address: &Address) -> Result<Facts, Error> {
    let home = &mut clusters.home;
    home.ask(|_, needs| needs.authorships.insert(address.clone())).await?;
    let field_managers = home.snapshot.authorship(address).iter().flat_map(|it| it.managers.keys().cloned()).collect();
    let unready = home.decide_as_the_server(&kind.resource).await?;
    let decision = if kind.namespaced { home.decision(address).await? } else { Decision::default() };
    let mut links = home.links(std::slice::from_ref(address), Depth::Copy).await?;
    clusters.follow(&HOME, &mut links, Depth::Copy).await?;
    Ok(Facts { decision, links, unready, field_managers })
}
