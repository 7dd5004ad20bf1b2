//! The ConfigMap that lists the kinds that may carry our marks. A kind is remembered there before its
//! first mark, so that its finalizers are released even if its policy is deleted while no server runs.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use crate::{
    cluster::{Api, Error, Query, found, item, named, unless_conflict},
    object::{Kind, Resource},
};

pub const CONFIG_MAP: &str = "kube-provenance-kinds";

pub fn query(namespace: &str) -> Query {
    Query::new(&Kind::config_map(), namespace).named(CONFIG_MAP)
}

fn url(namespace: &str) -> String {
    item(&Kind::config_map(), namespace, CONFIG_MAP)
}

pub fn from_config_map(config_map: Option<ConfigMap>) -> BTreeSet<Resource> {
    config_map.and_then(|map| map.data).unwrap_or_default().into_keys().map(Resource::from).collect()
}

/// `None` without the ConfigMap, which is not the same as an empty list.
pub async fn read(api: &Api, namespace: &str) -> Result<Option<BTreeSet<Resource>>, Error> {
    Ok(found(api.get_typed(namespace, CONFIG_MAP).await)?.map(|config_map| from_config_map(Some(config_map))))
}

/// Each kind is a key of its own, so that replicas can merge theirs in without a conflict.
pub async fn remember(api: &Api, namespace: &str, resources: &BTreeSet<Resource>) -> Result<(), Error> {
    let data = resources.iter().map(|resource| (resource.to_string(), String::new())).collect();
    let config_map = ConfigMap { metadata: named(CONFIG_MAP), data: Some(data), ..ConfigMap::default() };
    let merge = async || api.patch(&url(namespace), &json!(config_map)).await.map(drop);
    if found(merge().await)?.is_some() {
        return Ok(());
    }
    match unless_conflict(api.create_typed(namespace, &config_map).await)? {
        Some(_) => Ok(()),
        None => merge().await,
    }
}

pub async fn forget(api: &Api, namespace: &str, resource: &str) -> Result<(), Error> {
    // A merge patch removes a key by setting it to null, which the ConfigMap type cannot express.
    api.patch(&url(namespace), &json!({"data": {resource: null}})).await.map(drop)
}

pub async fn delete(api: &Api, namespace: &str) -> Result<(), Error> {
    api.delete(&url(namespace)).await
}
