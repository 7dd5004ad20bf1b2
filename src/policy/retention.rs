//! From policies to what the index must keep.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{
    KNOWN_COPIERS, Policy, Role,
    profile::{Locator, Profile, RuleField},
};
use crate::{
    index::{LookupKeys, Pruning, Retention},
    object::{Map, Resource},
};

/// What the index must keep of each resource for these policies.
pub fn retention<'a>(policies: impl IntoIterator<Item = &'a Policy> + Clone) -> BTreeMap<Resource, Retention> {
    let mut all = BTreeMap::<Resource, Retention>::new();
    for policy in policies.clone() {
        if !policy.problems.is_empty() {
            // If it has only outlived some kinds, it still releases finalizers.
            for reference in policy.references() {
                all.entry(reference.to.clone()).or_default();
                all.entry(reference.from.clone()).or_default().extracts.push(reference.extract());
            }
            continue;
        }
        for need in policy.needs() {
            all.entry(need.resource).or_default();
        }
        for (resource, extract) in policy.extracts() {
            all.entry(resource.into()).or_default().extracts.push(extract);
        }
        for resource in policy.profile.locators.iter().flat_map(|locator| policy.source_resources(locator)) {
            all.entry(resource.clone()).or_default();
        }
    }
    for (resource, retention) in &mut all {
        // Such a policy has a problem and is inactive; its paths must not make us read Secrets.
        retention.extracts.retain(|_| resource != "secrets");
        retention.extracts.sort();
        retention.extracts.dedup();
        retention.keys = lookup_keys(policies.clone(), resource);
    }
    all
}

/// Those of all built-in profiles count, so that a new policy seldom needs a new list.
pub fn lookup_keys<'a>(policies: impl IntoIterator<Item = &'a Policy>, resource: &str) -> LookupKeys {
    let mut lists = BTreeSet::new();
    let mut other_offers = BTreeSet::new();
    let mut copies = BTreeSet::new();
    for policy in policies.into_iter().chain(KNOWN_COPIERS.iter()).filter(|policy| policy.problems.is_empty()) {
        let has_sources_here = |locator: &&Locator| policy.source_resources(locator).iter().any(|r| r == resource);
        for locator in policy.profile.locators.iter().filter(has_sources_here) {
            copies.extend(locator.namesake_marker().map(|marker| &marker.key));
            for permit in &locator.permits {
                for marker in permit.offer_markers() {
                    let is_list =
                        marker.is_whole_value() && permit.namespaces.contains(&RuleField::Marker(marker.clone()));
                    if is_list { &mut lists } else { &mut other_offers }.insert(&marker.key);
                }
            }
        }
    }
    let owned = |keys: BTreeSet<&SmolStr>| keys.into_iter().cloned().collect();
    LookupKeys { offers: owned(&lists | &other_offers), lists: owned(&lists - &other_offers), copies: owned(copies) }
}

/// `None` if the policies read every object of this resource, not just copies and their sources.
/// The markers of all built-in profiles count, so that a new policy seldom needs a new list.
pub fn pruning(policies: &[Policy], resource: &str) -> Option<Pruning> {
    let reads_all = |policy: &Policy| {
        policy.references().iter().any(|reference| reference.to == resource)
            || policy.needs().iter().any(|need| need.role == Role::Read && need.resource == resource)
    };
    if resource == crate::index::NAMESPACES || policies.iter().any(reads_all) {
        return None;
    }
    let concerned = || policies.iter().filter(|policy| policy.covers(resource));
    let markers: BTreeSet<_> =
        KNOWN_COPIERS.iter().chain(concerned()).flat_map(|policy| marker_keys(&policy.profile)).collect();
    let lists =
        concerned().flat_map(|policy| Map::BOTH.map(|map| [&policy.propagate[map], &policy.remove[map]])).flatten();
    let wanted: BTreeSet<_> = lists.flat_map(|list| list.patterns.texts()).collect();
    Some(Pruning {
        markers: markers.into_iter().collect(),
        wanted: wanted.iter().map(|text| wildmatch::WildMatch::new(text)).collect(),
    })
}

fn marker_keys(profile: &Profile) -> impl Iterator<Item = SmolStr> {
    let markers = profile.locators.iter().flat_map(|locator| {
        let permits = locator.rules().flat_map(|permit| permit.offer_markers().chain(&permit.if_absent));
        locator.pointers().chain(&locator.when).chain(permits)
    });
    markers.map(|marker| marker.key.clone())
}
