//! What a profile says of its tool's custom resources: what each writes, what it reads, and how it reports a
//! sync. Only the commands read this; the server marks copies by their locators alone. The doc comments become
//! the CRD's descriptions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::expression::{Condition, Cursor, Field, Regex, Text};
use crate::object::{group_of_resource, is_custom};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CustomResource {
    /// As plural.group. A cluster need not have it.
    pub resource: String,
    /// Where it differs from a Ready or Synced condition with an observedGeneration.
    #[serde(default)]
    pub status: Status,
    /// The objects that it has the tool write.
    #[serde(default)]
    pub writes: Vec<Write>,
    /// Where their values come from.
    #[serde(default)]
    pub reads: Vec<Access>,
    /// The keys in a store to which it sends what it reads.
    #[serde(default)]
    pub pushes: Vec<Access>,
    /// The name of the resource, in its namespace, whose writes it calls for. See onDemandOf.
    pub demands: Option<Text>,
    /// The field manager under which the tool writes for this resource alone.
    pub field_manager: Option<Text>,
    /// How someone has the tool sync it now.
    pub force_sync: Option<ForceSync>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForceSync {
    /// By giving this annotation a new value.
    pub annotation: String,
    /// If one holds, that does nothing.
    #[serde(default)]
    pub unless: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Status {
    /// The types of condition that are True after a sync, and False after a failure. Default: Ready and Synced.
    pub conditions: Vec<String>,
    /// Other conditions that report a failure.
    pub failed: Vec<ConditionStatus>,
    /// Conditions that report work in progress.
    pub busy: Vec<ConditionStatus>,
    /// For a tool without conditions: this holds after a sync. Any other value at its path is a failure.
    pub synced_if: Option<Condition>,
    /// The namespaces that a failure concerns. Default: all.
    pub failed_namespaces: Option<Field>,
    /// The generation that the tool has seen, with or without more after a dash. Default: status.observedGeneration.
    pub observed_generation: Option<Field>,
    /// The time at which the last successful sync began.
    pub synced_at: Option<Field>,
    /// The time at which what it has written expires, in RFC 3339 or Unix seconds.
    pub expires_at: Option<Field>,
}

impl Default for Status {
    fn default() -> Self {
        Self {
            conditions: vec!["Ready".into(), "Synced".into()],
            failed: Vec::new(),
            busy: Vec::new(),
            synced_if: None,
            failed_namespaces: None,
            observed_generation: None,
            synced_at: None,
            expires_at: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConditionStatus {
    pub r#type: String,
    pub status: String,
}

/// The parts of the body that an entry is about. Default: the body itself, once.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Items {
    /// Paths such as spec.data[*]. In the rest of the entry, a path with a dot before it starts at the item.
    pub each: Vec<Field>,
    /// All of these must hold.
    pub when: Vec<Condition>,
    /// None of these may hold.
    pub unless: Vec<Condition>,
}

impl Items {
    /// Each with the path that led to it.
    pub fn of<'a>(&'a self, body: &'a serde_json::Value) -> Vec<(Option<&'a Field>, Cursor<'a>)> {
        let root = Cursor::at_root(body);
        let mut items = Vec::from_iter(self.each.is_empty().then_some((None, root)));
        for path in &self.each {
            items.extend(path.values(root).map(|item| (Some(path), Cursor { body, item })));
        }
        items.retain(|(_, at)| self.when.iter().all(|it| it.holds(*at)) && !Condition::any(&self.unless, *at));
        items
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Write {
    #[serde(default)]
    pub r#for: Items,
    /// The object's kind, as plural[.group]. Default: secrets.
    pub resource: Option<String>,
    /// Text with paths in braces, such as {spec.target.name|metadata.name}. Of several, the first that is set counts.
    pub name: Text,
    /// Default: the custom resource's own.
    pub namespace: Option<Text>,
    /// For a cluster-scoped resource: paths to the names of namespaces.
    #[serde(default)]
    pub namespaces: Vec<Field>,
    /// For a cluster-scoped resource: paths to label selectors for more.
    #[serde(default)]
    pub namespace_selectors: Vec<Field>,
    /// If one holds, the tool writes only its own keys, so other writers are no conflict.
    #[serde(default)]
    pub shared_if: Vec<Condition>,
    /// If one holds, the tool leaves the content as it is, and reports a sync all the same.
    #[serde(default)]
    pub frozen_if: Vec<Condition>,
    /// If one holds, the tool neither makes the object nor updates one that it has made.
    #[serde(default)]
    pub idle_if: Vec<Condition>,
    /// If one holds, the tool puts none of its markers on the object.
    #[serde(default)]
    pub markerless_if: Vec<Condition>,
    /// An annotation by which an object asks the tool to write it, in place of the tool's markers.
    pub invited_by: Option<String>,
    /// The object is made only while a resource of this kind, as plural.group, demands it.
    pub on_demand_of: Option<String>,
    /// For a custom resource that it owns: the path to the spec that this is given.
    pub spec: Option<Field>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Access {
    pub r#for: Items,
    /// The name of a store outside the cluster.
    pub store: Option<Text>,
    /// Or paths to a reference to one of external-secrets' stores. The first that leads to any counts.
    pub store_ref: Vec<Field>,
    /// Or a kind in the cluster, as plural[.group]. A key is then an object's name.
    pub resource: Option<String>,
    /// That object's namespace. Default: the store's, or else any.
    pub namespace: Option<Text>,
    pub key: Option<Text>,
    /// The key is a longer text, and this regular expression's first group finds the keys in it.
    pub key_pattern: Option<Regex>,
    /// What the store puts before the key.
    pub mount: Option<Text>,
    /// The key stands for all keys below it too.
    pub folder: bool,
    /// In place of a key. An empty search may find any.
    pub search: Option<Search>,
    /// If one holds, it asks for a fixed version, or leaves a value that is there. A sync then brings nothing new.
    pub pinned_if: Vec<Condition>,
    /// Which data key of a Secret it takes, and under which it puts that. One that is not set means the whole.
    pub data_keys: Option<DataKeys>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// The start of the keys.
    pub under: Option<Text>,
    /// A regular expression that they match.
    pub pattern: Option<Text>,
    /// A path to labels, or to a selector. It takes the place of the pattern.
    pub labels: Option<Field>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DataKeys {
    pub from: Option<Text>,
    pub to: Option<Text>,
}

impl CustomResource {
    /// Whether it can name an object outside its own namespace.
    pub fn reaches_other_namespaces(&self) -> bool {
        !self.pushes.is_empty() || self.writes.iter().any(|write| write.namespace.is_some())
    }

    /// Whether it can take its values from an object in the cluster.
    pub fn reads_the_cluster(&self) -> bool {
        self.reads.iter().any(|read| read.store.is_none())
    }

    pub fn uses_store_refs(&self) -> bool {
        self.reads.iter().chain(&self.pushes).any(|access| !access.store_ref.is_empty())
    }

    /// Each with the field, below this one, that is wrong.
    pub(super) fn mistakes(&self) -> Vec<(String, &'static str)> {
        let mut mistakes = Vec::new();
        if !is_custom(group_of_resource(&self.resource)) {
            mistakes.push(("resource".into(), "give a custom resource's kind, as plural.group"));
        }
        for (list, accesses) in [("reads", &self.reads), ("pushes", &self.pushes)] {
            for (i, access) in accesses.iter().enumerate() {
                mistakes.extend(access.mistake().map(|mistake| (format!("{list}[{i}]"), mistake)));
            }
        }
        if let Some(i) = self.pushes.iter().position(|push| push.resource.is_some()) {
            mistakes.push((format!("pushes[{i}].resource"), "an object in the cluster belongs under writes"));
        }
        mistakes
    }
}

impl Access {
    fn mistake(&self) -> Option<&'static str> {
        let places = [self.store.is_some(), !self.store_ref.is_empty(), self.resource.is_some()];
        if places.into_iter().filter(|is_given| *is_given).count() != 1 {
            return Some("give one of store, storeRef and resource");
        }
        (self.key.is_some() == self.search.is_some()).then_some("give one of key and search")
    }
}
