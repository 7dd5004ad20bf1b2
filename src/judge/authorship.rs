//! Who wrote which part of a Secret or ConfigMap, by its `managedFields`. A writer chooses its own name
//! there, so this never says where an object came from. It only gives reasons for doubt.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{
    consumers::History,
    decode::{items, text},
    object::managed::{content_keys, may_be_a_copier, owned_fields, owned_keys},
};

/// It holds the names of the data's keys, and none of their values.
pub struct Authorship {
    pub resource_version: String,
    pub history: History,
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
            history: History::of(body),
            managers: BTreeMap::new(),
            keys: content_keys(body).map(Into::into).collect(),
            owned_keys: BTreeSet::new(),
            key_managers: BTreeSet::new(),
        };
        items(&metadata["managedFields"]).for_each(|entry| authorship.add(entry));
        authorship
    }

    fn add(&mut self, entry: &Value) {
        let manager = text(&entry["manager"]);
        for key in owned_keys(entry) {
            self.owned_keys.insert(key.into());
            self.key_managers.insert(manager.into());
        }
        self.managers.entry(manager.into()).or_insert_with(|| first_field(&entry["fieldsV1"]));
    }

    pub fn has_key_of(&self, managers: &[String]) -> bool {
        managers.iter().any(|manager| self.key_managers.contains(manager))
    }

    pub fn has_key_managers(&self) -> bool {
        !self.key_managers.is_empty()
    }

    /// When its content was written, if all of that is one program's.
    pub fn written_by_a_program(&self) -> Option<Timestamp> {
        let is_one_programs = self.key_managers.len() == 1 && self.key_managers.iter().all(|it| may_be_a_copier(it));
        self.history.content_written.filter(|_| is_one_programs)
    }

    /// A key that no manager owns, as one that a mutating webhook has added.
    pub fn unowned_key(&self) -> Option<&String> {
        self.keys.difference(&self.owned_keys).next()
    }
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
