//! The copiers that run in a cluster, known by their images.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    cluster::{Api, Error, Query},
    object::{Catalog, Kind},
    policy::{KNOWN_COPIERS, Policy, profile::Profile},
};

/// Each with the way to its Pods' spec.
const WORKLOADS: [(&str, &str, &str); 4] = [
    ("apps/v1", "Deployment", "/spec/template/spec"),
    ("apps/v1", "StatefulSet", "/spec/template/spec"),
    ("apps/v1", "DaemonSet", "/spec/template/spec"),
    ("batch/v1", "CronJob", "/spec/jobTemplate/spec/template/spec"),
];
/// external-secrets runs its helpers from the controller's image; they write no copies.
const HELPER_COMMANDS: [&str; 2] = ["webhook", "certcontroller"];

/// A ServiceAccount is `namespace/name` here, as in a policy.
pub struct Running {
    pub profile: &'static Profile,
    pub accounts: Vec<String>,
    /// Any tenant can run an image of the right name. An account is trusted to point at other
    /// namespaces only if it can read them anyway.
    pub untrusted_accounts: Vec<String>,
}

/// An empty namespace means all of them.
pub async fn copiers(api: &Api, catalog: &Catalog, namespace: &str) -> Result<Vec<Running>, Error> {
    let mut pods = Vec::new();
    for (api_version, kind, pointer) in WORKLOADS {
        let Some(kind) = catalog.get(&Kind::guessed(api_version, kind, true).resource) else { continue };
        let pod = |workload: Value| {
            Some((workload["metadata"]["namespace"].as_str()?.to_owned(), workload.pointer(pointer)?.clone()))
        };
        pods.extend(api.list_values(Query::new(kind, namespace)).await?.into_iter().filter_map(pod));
    }
    let mut found = Vec::new();
    let mut images = BTreeSet::new();
    for copier @ Policy { profile, .. } in KNOWN_COPIERS.iter() {
        let running = pods.iter().filter(|(_, pod)| runs(pod, profile));
        let accounts = BTreeSet::from_iter(
            running
                .map(|(namespace, pod)| (namespace.as_str(), pod["serviceAccountName"].as_str().unwrap_or("default"))),
        );
        // A tool's second profile takes more RBAC, so it counts only where it has work.
        let is_first_of_tool = images.insert(&profile.images);
        if !accounts.is_empty() && (is_first_of_tool || has_sources(api, catalog, copier).await?) {
            found.push(by_trust(api, profile, accounts).await?);
        }
    }
    Ok(found)
}

fn runs(pod: &Value, profile: &Profile) -> bool {
    crate::decode::items(&pod["containers"]).any(|container| {
        let image = container["image"].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default();
        let repository = image.split([':', '@']).next().unwrap_or_default();
        profile.images.iter().any(|known| known == repository)
            && !HELPER_COMMANDS.iter().any(|command| container["args"][0] == *command)
    })
}

async fn has_sources(api: &Api, catalog: &Catalog, copier: &Policy) -> Result<bool, Error> {
    for kind in copier.profile.locators.iter().filter_map(|locator| catalog.get(locator.resource()?)) {
        if !api.list_metadata(&Query::new(kind, "")).await?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn by_trust(api: &Api, profile: &'static Profile, accounts: BTreeSet<(&str, &str)>) -> Result<Running, Error> {
    let mut running = Running { profile, accounts: Vec::new(), untrusted_accounts: Vec::new() };
    for (namespace, account) in accounts {
        let reads_all = async |plural| api.account_may((namespace, account), "list", ("", plural)).await;
        let is_trusted = !profile.leaves_namespace() || reads_all("secrets").await? || reads_all("configmaps").await?;
        if is_trusted { &mut running.accounts } else { &mut running.untrusted_accounts }
            .push(format!("{namespace}/{account}"));
    }
    Ok(running)
}
