//! Who wrote which part of a Secret or ConfigMap, by its `managedFields`. A writer chooses its own name
//! there, so this never says where an object came from. It only gives reasons for doubt.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{
    consumers::Age,
    decode::{items, text},
};

/// A server-side apply of `stringData` owns that, and not the `data` that it becomes.
const CONTENT: [&str; 3] = ["data", "binaryData", "stringData"];

/// It holds the names of the data's keys, and none of their values.
pub struct Authorship {
    pub resource_version: String,
    pub age: Age,
    /// Each field manager, with one of the fields that it owns.
    pub managers: BTreeMap<String, String>,
    pub keys: BTreeSet<String>,
    owned_keys: BTreeSet<String>,
    /// The field managers that own a key.
    key_managers: BTreeSet<String>,
}

impl Authorship {
    pub fn of(body: &Value) -> Self {
        let metadata = &body["metadata"];
        let mut authorship = Self {
            resource_version: text(&metadata["resourceVersion"]).into(),
            age: Age { created: time(&metadata["creationTimestamp"]), content_written: None },
            managers: BTreeMap::new(),
            keys: CONTENT.iter().flat_map(|field| keys_of(&body[field])).map(Into::into).collect(),
            owned_keys: BTreeSet::new(),
            key_managers: BTreeSet::new(),
        };
        items(&metadata["managedFields"]).for_each(|entry| authorship.add(entry));
        authorship
    }

    fn add(&mut self, entry: &Value) {
        let fields = &entry["fieldsV1"];
        let content: Vec<_> = CONTENT.iter().filter_map(|field| fields.get(format!("f:{field}"))).collect();
        if !content.is_empty() {
            self.age.content_written = self.age.content_written.max(time(&entry["time"]));
        }
        let manager = text(&entry["manager"]);
        for key in content.into_iter().flat_map(owned_fields) {
            self.owned_keys.insert(key.into());
            self.key_managers.insert(manager.into());
        }
        self.managers.entry(manager.into()).or_insert_with(|| first_field(fields));
    }

    pub fn has_key_of(&self, managers: &[String]) -> bool {
        managers.iter().any(|manager| self.key_managers.contains(manager))
    }

    /// A key that no manager owns, as one that a mutating webhook has added.
    pub fn unowned_key(&self) -> Option<&String> {
        self.keys.difference(&self.owned_keys).next()
    }
}

fn keys_of(map: &Value) -> impl Iterator<Item = &str> {
    map.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}

fn owned_fields(set: &Value) -> impl Iterator<Item = &str> {
    keys_of(set).filter_map(|key| key.strip_prefix("f:"))
}

/// Such as `data.password`.
fn first_field(mut set: &Value) -> String {
    let mut steps = Vec::new();
    while let Some(step) = owned_fields(set).next() {
        steps.push(step);
        set = &set[format!("f:{step}")];
    }
    steps.join(".")
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}
