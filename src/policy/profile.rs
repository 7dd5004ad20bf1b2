//! How one copying tool marks its copies. Built-in profiles are files in this schema, which is also
//! that of a policy's `custom` field.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use smol_str::SmolStr;

use crate::object::{Map, Object};

pub const CUSTOM: &str = "custom";

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("profiles/", $name, ".yaml")))),*] };
}

pub const FILES: [(&str, &str); 12] = files![
    "kubernetes-replicator",
    "reflector",
    "external-secrets",
    "kubernetes-external-secrets",
    "owner",
    "amalthea",
    "kapp",
    "api-syncagent",
    "kyverno",
    "trust-manager",
    "secretgen",
    "config-syncer"
];

/// A test proves that every file parses.
pub static BUILT_IN: LazyLock<Vec<(&str, Profile)>> = LazyLock::new(|| {
    FILES.iter().filter_map(|(name, text)| Some((*name, serde_saphyr::from_str(text).ok()?))).collect()
});

pub fn built_in(name: &str) -> Option<&'static Profile> {
    BUILT_IN.iter().find(|(n, _)| *n == name).map(|(_, profile)| profile)
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Profile {
    /// The kinds that the tool copies, as plural[.group].
    pub resources: Vec<String>,
    /// Whether to mark existing copies. Default: true.
    pub backfill: Option<bool>,
    /// The tool's control keys, which a policy may neither set nor remove. `*` is a wildcard.
    pub own_keys: Vec<String>,
    /// An object with any of these is not a copy.
    pub not_copy_if: Vec<Marker>,
    /// Ways to find the source, tried in order.
    pub locators: Vec<Locator>,
    /// Paths in the source to metadata for its copies. The first that exists is used.
    pub template_paths: Vec<String>,
    /// More annotations that name the source in debug mode.
    pub debug_keys: DebugKeys,
    /// The tool's own finalizer, which ours accompanies.
    pub finalizer: Option<String>,
    /// Top-level fields that a copy shares with its source, for `audit` to compare.
    pub content: Vec<String>,
    /// Whether the tool lets a copy keep data keys that the source lacks.
    pub keeps_extra_content: bool,
    /// Whether the tool carries annotations to other clusters.
    pub syncs_across_clusters: bool,
    /// Shown in the Ready condition of a policy that puts finalizers on copies.
    pub finalizer_warning: Option<String>,
    /// Words in the names of the tool's container images, by which `init` recognises it.
    pub images: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DebugKeys {
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub uid: Option<String>,
}

impl DebugKeys {
    /// Each key, with the key under our own prefix that has the same value.
    pub fn twins(&self) -> impl Iterator<Item = (&str, &'static str)> {
        use crate::object::names::{SOURCE_NAME, SOURCE_NAMESPACE, SOURCE_UID};
        let pairs = [(&self.namespace, SOURCE_NAMESPACE), (&self.name, SOURCE_NAME), (&self.uid, SOURCE_UID)];
        pairs.into_iter().filter_map(|(key, twin)| Some((key.as_deref()?, twin)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Method {
    Reference,
    SameName,
    Owner,
    Remote,
    VersionedName,
    Agent,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Locator {
    /// reference: markers name the source. sameName: it has the copy's name, in another namespace.
    /// owner: controller references lead to it. remote: it is in another cluster. versionedName: there
    /// is none, and names form a family. agent: it is unknown.
    pub by: Method,
    /// Markers that the copy must have, besides those below.
    #[serde(default)]
    pub when: Vec<Marker>,
    /// The source's namespace.
    pub namespace: Option<Marker>,
    /// The source's name. Default: the copy's.
    pub name: Option<Marker>,
    pub uid: Option<Marker>,
    /// The source's resourceVersion.
    pub version: Option<Marker>,
    /// remote: the source's cluster.
    pub cluster: Option<Marker>,
    /// owner: the owner's kind, as plural[.group]. A policy's source.resource overrides it.
    pub resource: Option<String>,
    /// owner: follow the chain through Kubernetes' workloads, down to Pods.
    #[serde(default)]
    pub workloads: bool,
    /// owner: the source is the copy's namesake in the namespace that the owner names at this path.
    pub namespace_path: Option<String>,
    /// versionedName: what stands between the name and the number.
    pub separator: Option<String>,
    /// versionedName: a label that all versions share.
    pub family_label: Option<String>,
    /// A source in another namespace permits a copy if any of these rules does.
    #[serde(default)]
    pub permits: Vec<Permit>,
    /// Kinds that the tool copies without asking the source.
    #[serde(default)]
    pub unchecked_for: Vec<String>,
    /// Whether the tool leaves `version` behind when only the source's metadata changes.
    #[serde(default)]
    pub version_lags: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Permit {
    /// Read the rule from the source's namesake of this kind, not from the source.
    pub resource: Option<String>,
    /// Must be true.
    pub if_true: Option<Marker>,
    /// Must be absent.
    pub if_absent: Option<Marker>,
    /// The copy must have the source's name.
    pub same_name: bool,
    /// Comma-separated regular expressions, one of which matches the namespace's whole name.
    pub namespaces: Vec<Marker>,
    /// Or a label selector that matches the namespace.
    pub selector: Option<Marker>,
    /// Permit every namespace if neither is set.
    pub all_if_unset: bool,
}

impl Permit {
    /// The markers that grant something.
    pub fn grants(&self) -> impl Iterator<Item = &Marker> {
        self.if_true.iter().chain(&self.namespaces).chain(&self.selector)
    }
}

/// A value on an object: a label, an annotation or, in `permits`, a path.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Marker {
    pub label: Option<String>,
    pub annotation: Option<String>,
    pub path: Option<String>,
    /// Take one half of a value of the form namespace/name.
    pub part: Option<Part>,
    /// Take one field of a value that is a JSON object.
    pub json_field: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Namespace,
    Name,
}

impl Marker {
    pub fn key(&self) -> Option<(Map, &str)> {
        let label = self.label.as_deref().map(|key| (Map::Labels, key));
        label.or_else(|| Some((Map::Annotations, self.annotation.as_deref()?)))
    }

    /// The whole value of the label or annotation.
    pub fn raw<'a>(&self, object: &'a Object) -> Option<&'a SmolStr> {
        let (map, key) = self.key()?;
        object.keys(map).get(key)
    }

    pub fn read(&self, object: &Object) -> Option<SmolStr> {
        let raw = self.raw(object)?;
        let value = match &self.json_field {
            Some(field) => serde_json::from_str::<serde_json::Value>(raw).ok()?.get(field)?.as_str()?.into(),
            None => raw.clone(),
        };
        Some(match self.part {
            Some(Part::Namespace) => value.split_once('/')?.0.into(),
            Some(Part::Name) => value.split_once('/')?.1.into(),
            None => value,
        })
    }
}

impl Locator {
    /// The markers that say which object the source is.
    pub fn pointers(&self) -> impl Iterator<Item = &Marker> {
        [&self.cluster, &self.namespace, &self.name, &self.uid, &self.version].into_iter().flatten()
    }

    /// Whether the object has every marker that this locator needs.
    pub fn fits(&self, object: &Object) -> bool {
        let has = |marker: &Marker| marker.raw(object).is_some();
        self.when.iter().all(has)
            && match self.by {
                Method::Owner => object.controller().is_some(),
                Method::VersionedName => self.split_version(&object.name).is_some(),
                // A cluster-scoped source has no namespace.
                Method::Remote => self.cluster.iter().chain(&self.name).all(has),
                Method::Reference | Method::SameName | Method::Agent => self.pointers().all(has),
            }
    }

    /// `creds-ver-10` is version 10 of `creds`.
    pub fn split_version<'a>(&self, name: &'a str) -> Option<(&'a str, u64)> {
        let (base, number) = name.rsplit_once(self.separator.as_deref()?)?;
        let is_plain = !base.is_empty() && number.bytes().all(|b| b.is_ascii_digit());
        Some((base, number.parse().ok().filter(|_| is_plain)?))
    }

    /// With nothing to go by, only the agent's CREATE shows that an object is a copy.
    pub fn needs_creation(&self) -> bool {
        self.by == Method::Agent && self.when.is_empty()
    }

    /// Whether a tenant who could drive this locator would learn of objects beyond their namespace.
    pub fn leaves_namespace(&self) -> bool {
        matches!(self.by, Method::Reference | Method::SameName) || !self.permits.is_empty()
    }
}
