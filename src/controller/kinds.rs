//! The kinds that may carry our marks. A kind is written down before its first mark,
//! so that its finalizers are released even if its policy goes while no server runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    cluster::{Api, Error, collection, found, item},
    object::{Kind, Resource},
};

pub const CONFIG_MAP: &str = "kube-provenance-kinds";

pub fn from_config_map(config_map: Option<&Value>) -> BTreeSet<Resource> {
    config_map.and_then(|map| map["data"].as_object()).into_iter().flatten().map(|(key, _)| key.into()).collect()
}

/// One key a kind, so that replicas can add theirs without a conflict.
pub async fn remember(api: &Api, namespace: &str, resources: &BTreeSet<Resource>) -> Result<(), Error> {
    let data: BTreeMap<_, _> = resources.iter().map(|resource| (resource, "")).collect();
    let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": CONFIG_MAP}, "data": data});
    let url = item(&Kind::config_map(), namespace, CONFIG_MAP);
    if found(api.patch(&url, &body).await)?.is_some() {
        return Ok(());
    }
    match api.create(&collection(&Kind::config_map(), namespace), &body).await {
        Err(error) if error.is(409) => api.patch(&url, &body).await.map(drop),
        other => other.map(drop),
    }
}

pub async fn forget(api: &Api, namespace: &str, resource: &str) -> Result<(), Error> {
    api.patch(&item(&Kind::config_map(), namespace, CONFIG_MAP), &json!({"data": {resource: null}})).await.map(drop)
}
