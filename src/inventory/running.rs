//! The copiers that run in a cluster, known by their images.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    cluster::{Api, Error, Query},
    decode::{items, text},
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
    /// The tool's container in each workload, with its account.
    pub containers: Vec<(String, Value)>,
}

impl Running {
    pub fn for_its_settings(self) -> Self {
        Self { accounts: Vec::new(), untrusted_accounts: Vec::new(), ..self }
    }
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
        let mut accounts = BTreeSet::new();
        let mut containers = Vec::new();
        for (namespace, pod) in &pods {
            let Some(container) = container_of(pod, profile) else { continue };
            let account = pod["serviceAccountName"].as_str().unwrap_or("default");
            accounts.insert((namespace.as_str(), account));
            containers.push((format!("{namespace}/{account}"), container.clone()));
        }
        // A tool's second profile takes more RBAC, so it counts only where it has work.
        let is_first_of_tool = images.insert(&profile.images);
        if !accounts.is_empty() && (is_first_of_tool || has_sources(api, catalog, copier).await?) {
            found.push(Running { containers, ..by_trust(api, profile, accounts).await? });
        }
    }
    Ok(found)
}

fn container_of<'a>(pod: &'a Value, profile: &Profile) -> Option<&'a Value> {
    items(&pod["containers"]).find(|container| {
        let image = text(&container["image"]).split('@').next().unwrap_or_default();
        let repository = image.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(image, |(name, _)| name);
        let is_it =
            |known: &String| repository.strip_suffix(known).is_some_and(|it| it.is_empty() || it.ends_with('/'));
        profile.images.iter().any(is_it) && !HELPER_COMMANDS.iter().any(|command| container["args"][0] == *command)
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
    let mut running = Running { profile, accounts: Vec::new(), untrusted_accounts: Vec::new(), containers: Vec::new() };
    for (namespace, account) in accounts {
        let reads_all = async |plural| api.account_may((namespace, account), "list", ("", plural)).await;
        let is_trusted = !profile.leaves_namespace() || reads_all("secrets").await? || reads_all("configmaps").await?;
        if is_trusted { &mut running.accounts } else { &mut running.untrusted_accounts }
            .push(format!("{namespace}/{account}"));
    }
    Ok(running)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn two_tools_whose_images_end_alike_are_told_apart() {
        let tools = |image: &str| {
            let pod = json!({"containers": [{"image": image}]});
            let running = KNOWN_COPIERS.iter().filter(|copier| container_of(&pod, &copier.profile).is_some());
            Vec::from_iter(running.map(|copier| copier.name.as_str()))
        };
        assert_eq!(tools("mirror.example:5000/infisical/kubernetes-operator"), ["infisical"]);
        assert_eq!(tools("dopplerhq/kubernetes-operator:1.7@sha256:00"), ["doppler"]);
        assert!(tools("mirror.example/not-infisical/kubernetes-operator:1").is_empty());
    }
}
