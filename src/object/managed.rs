//! The keys of a Secret or a ConfigMap, in its body and in an entry of its `managedFields`.

use serde_json::Value;
use wildmatch::WildMatch;

/// A server-side apply of `stringData` owns that, and not the `data` that it becomes.
const CONTENT: [&str; 3] = ["data", "binaryData", "stringData"];

/// These field managers belong to people or to restores, and never to a copier.
const NO_COPIERS: [&str; 7] = ["before-first-apply", "k9s", "kubectl*", "Mozilla", "oc", "Terraform", "velero*"];

pub fn may_be_a_copier(manager: &str) -> bool {
    !NO_COPIERS.iter().any(|pattern| WildMatch::new(pattern).matches(manager))
}

pub fn content_keys(body: &Value) -> impl Iterator<Item = &str> {
    CONTENT.iter().flat_map(|field| keys_of(&body[field]))
}

/// It may own the map alone, once its keys have been removed.
pub fn has_content(entry: &Value) -> bool {
    content_sets(entry).next().is_some()
}

pub fn owned_keys(entry: &Value) -> impl Iterator<Item = &str> {
    content_sets(entry).flat_map(owned_fields)
}

/// The fields at the top of a `fieldsV1` set.
pub fn owned_fields(set: &Value) -> impl Iterator<Item = &str> {
    keys_of(set).filter_map(|key| key.strip_prefix("f:"))
}

fn content_sets(entry: &Value) -> impl Iterator<Item = &Value> {
    CONTENT.iter().filter_map(|field| entry["fieldsV1"].get(format!("f:{field}")))
}

fn keys_of(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}
