//! The question of `audit`: every copy that is there, or should be.

use std::collections::BTreeSet;

use anyhow::bail;
use smol_str::SmolStr;

use super::{Clusters, synced::Among};
use crate::{
    judge::{
        Depth, HOME, Link, Reference, SyncFault, Targets, Unseen,
        audit::Evidence,
        operators::Operators,
        synced::{Unlinked, merge},
    },
    policy::Selector,
};

#[derive(Clone, Copy, Default)]
pub struct Audited<'a> {
    /// Empty for all.
    pub namespace: &'a str,
    pub selector: Option<&'a Selector>,
    /// Only what is synced with this workspace in kcp.
    pub workspace: Option<&'a SmolStr>,
}

pub async fn audit(clusters: &mut Clusters, audited: Audited<'_>) -> anyhow::Result<Evidence> {
    let namespace = audited.namespace;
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
    let operators = Operators::of(&home.snapshot);
    let mut unknown_targets = [targeted.doubts, home.unseen_sources(), operators.doubts_in(namespace)].concat();
    for (described, gap) in home.unread_custom_resources(namespace) {
        let writes = !described.writes.is_empty() || !described.pushes.is_empty() || described.demands.is_some();
        unknown_targets.extend((writes && !unseen.contains(&gap) && !unknown_targets.contains(&gap)).then_some(gap));
    }
    let mut addresses: BTreeSet<_> = targeted.addresses;
    addresses.extend(operators.targets_in(namespace));
    addresses.extend(home.snapshot.addresses_in(namespace));
    let mut links = home.links(&Vec::from_iter(addresses), Depth::Cluster).await?;
    let is_selected =
        |clusters: &Clusters, link: &Link| audited.selector.is_none_or(|it| clusters.is_selected(link, it));
    links.retain(|link| is_selected(clusters, link));
    unseen.extend(clusters.follow_all(&mut links, audited, Unlinked::Added).await?);
    links.retain(|link| is_selected(clusters, link));
    Ok(Evidence { links, unseen, unknown_targets, lacks_a_covered_kind })
}

impl Clusters {
    /// Judges links of the current cluster by their sources in others. Returns why some may be lacking.
    pub async fn follow_all(
        &mut self,
        links: &mut Vec<Link>,
        audited: Audited<'_>,
        unlinked: Unlinked,
    ) -> anyhow::Result<Vec<Unseen>> {
        let Audited { namespace, workspace, .. } = audited;
        let mut synced = match workspace {
            Some(id) => self.synced(Among::Workspace(id)).await?,
            None if self.may_reach_a_workspace() => self.synced(Among::Namespace(namespace)).await?,
            None => Default::default(),
        };
        // A copy whose place we cannot tell may belong in any namespace.
        let may_be_here =
            |copy: &Reference| namespace.is_empty() || copy.namespace == namespace || copy.name.is_empty();
        synced.objects.retain(|object| may_be_here(&object.copy));
        let unseen = std::mem::take(&mut synced.unseen);
        let mut synced = Vec::from_iter(synced.into_links());
        synced.retain(|link| {
            link.causes().iter().all(|cause| !matches!(cause.sync_fault(), Some(SyncFault::LeftOutByFilter(_))))
        });
        if let Some(id) = workspace {
            let known = BTreeSet::from_iter(synced.iter().map(|link| link.object.location()));
            links.retain(|link| {
                known.contains(&link.object.location()) || link.source().is_some_and(|it| it.cluster == *id)
            });
        }
        self.follow(&HOME, links, Depth::Cluster).await?;
        merge(links, synced, unlinked);
        Ok(unseen)
    }
}
