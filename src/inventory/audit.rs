//! The question of `audit`: every copy that is there, or should be.

use std::collections::BTreeSet;

use anyhow::bail;

use super::Clusters;
use crate::{
    judge::{Depth, HOME, Targets, audit::Evidence},
    policy::Selector,
};

/// In one namespace, or with "" in all.
pub async fn audit(clusters: &mut Clusters, namespace: &str, selector: Option<&Selector>) -> anyhow::Result<Evidence> {
    let home = &mut clusters.home;
    home.list_all(namespace, Depth::Cluster).await?;
    let refused = home.refused_copy_kinds(namespace);
    if let Some((_, refusal)) = refused.first().filter(|_| refused.len() == home.snapshot.copy_kinds().len()) {
        bail!(refusal.to_string());
    }
    let lacks_a_covered_kind = refused.iter().any(|(resource, _)| home.snapshot.has_policy_for(resource));
    let mut unseen: Vec<_> = refused.into_iter().map(|(_, refusal)| refusal).collect();
    unseen.extend(home.blind_spots(namespace));
    unseen.extend(home.check_namespace(namespace).await?);

    let targeted = Targets::of(&home.snapshot).in_namespace(namespace);
    let unknown_targets = [targeted.doubts, home.unseen_sources()].concat();
    let mut addresses: BTreeSet<_> = targeted.addresses;
    addresses.extend(home.snapshot.addresses_in(namespace));
    let mut links = home.links(&Vec::from_iter(addresses), Depth::Cluster).await?;
    links.retain(|link| selector.is_none_or(|selector| clusters.is_selected(link, selector)));
    clusters.follow(&HOME, &mut links, Depth::Cluster).await?;
    Ok(Evidence { links, unseen, unknown_targets, lacks_a_covered_kind })
}
