//! The fields that refer to Secrets and ConfigMaps, as fields.yaml lists them.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    decode::{items, text},
    object::{Address, Path, Resource},
};

/// The file is part of the program, and a test parses it. An empty list in its place would find no reference.
pub static FIELDS: LazyLock<Fields> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("fields.yaml")).expect("fields.yaml parses"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fields {
    pub pod_specs: BTreeMap<Resource, Path>,
    pub in_container: Vec<Field>,
    pub in_volume: Vec<Field>,
    pub in_pod_spec: Vec<Field>,
    pub on_workload: Vec<Field>,
    pub other_kinds: Vec<OtherKinds>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OtherKinds {
    pub from: Vec<Resource>,
    /// They refer to nothing outside their own namespace.
    #[serde(default)]
    pub same_namespace: bool,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Field {
    /// The kind that is meant where the reference states none.
    pub to: Option<Resource>,
    /// The map that holds the reference.
    at: Path,
    /// The key with the name, or with several; each may be `namespace/name`. Without this, the map is
    /// an object reference, with `name` and perhaps `namespace`, `kind` and `group`.
    name: Option<String>,
    /// The key with the namespace. Where there is none, it is the referrer's.
    namespace: Option<String>,
    #[serde(default)]
    any_namespace: bool,
}

/// What a field names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub resource: Resource,
    pub name: SmolStr,
    /// `None` if the field does not say, so that it may mean any.
    pub namespace: Option<SmolStr>,
}

impl Mention {
    pub fn of(Address { resource, namespace, name }: Address) -> Self {
        Self { resource, name, namespace: Some(namespace) }
    }
}

impl Field {
    pub fn path(&self) -> String {
        format!("{}.{}", self.at.as_str(), self.name.as_deref().unwrap_or("name"))
    }

    /// `own_namespace` is empty for a cluster-scoped referrer.
    pub fn mentions(&self, within: &Value, own_namespace: &str) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for reference in self.at.select(within) {
            let Some(resource) = self.resource_in(reference) else { continue };
            let namespace_key = self.namespace.as_deref().or(self.name.is_none().then_some("namespace"));
            let stated = namespace_key.map(|key| text(&reference[key])).filter(|namespace| !namespace.is_empty());
            let value = &reference[self.name.as_deref().unwrap_or("name")];
            for item in items(value).chain([value]).flat_map(|value| text(value).split(',')).map(str::trim) {
                let (namespace, name) = item.split_once('/').unwrap_or((stated.unwrap_or(own_namespace), item));
                // A StorageClass may give a template, such as ${pvc.namespace}.
                let is_open = self.any_namespace || namespace.is_empty() || namespace.contains("${");
                let namespace = (!is_open).then(|| namespace.into());
                mentions.extend((!name.is_empty()).then(|| Mention {
                    resource: resource.clone(),
                    name: name.into(),
                    namespace,
                }));
            }
        }
        mentions
    }

    fn resource_in(&self, reference: &Value) -> Option<Resource> {
        match (text(&reference["group"]), text(&reference["kind"])) {
            _ if self.name.is_some() => self.to.clone(),
            ("" | "core", "") => self.to.clone(),
            ("" | "core", "Secret") => Some("secrets".into()),
            ("" | "core", "ConfigMap") => Some("configmaps".into()),
            _ => None,
        }
    }
}
