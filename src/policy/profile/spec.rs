//! A profile as it is written: in a built-in file, or in a policy's `custom` field. The doc comments
//! become the CRD's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Dialect, NamespaceSetting, custom_resource::CustomResource};
use crate::{
    object::names::{SOURCE_NAME, SOURCE_NAMESPACE, SOURCE_UID},
    policy::by_map::KeyLists,
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ProfileSpec {
    /// The kinds that the tool copies, as plural[.group].
    pub resources: Vec<String>,
    /// Whether to mark existing copies. Default: true.
    pub backfill: Option<bool>,
    /// false if the tool refuses or undoes others' writes. Its copies are then marked only as it writes them.
    pub repair: Option<bool>,
    /// false if a finalizer on a copy harms the tool. A policy may then not ask for one.
    pub finalizers: Option<bool>,
    /// The tool's control keys, which a policy may neither set nor remove. `*` is a wildcard.
    pub own_keys: Vec<String>,
    /// Those of `ownKeys` that the tool leaves on its copies. Default: all.
    pub markers: Option<Vec<String>>,
    /// All the keys that people set for the tool to read. `explain` names any other that fits `ownKeys` and is no marker.
    pub instructions: Option<KeyLists>,
    /// An object with any of these is not a copy.
    pub not_copy_if: Vec<MarkerSpec>,
    /// Ways to find the source, tried in order.
    pub locators: Vec<LocatorSpec>,
    /// What the tool's custom resources write and read, and how they report a sync.
    pub custom_resources: Vec<CustomResource>,
    /// The tool's own setting that `init` reads into agent.targetNamespaces.
    pub target_namespaces: NamespaceSetting,
    /// The same for agent.excludeNamespaces.
    pub exclude_namespaces: NamespaceSetting,
    /// How the tool reads the values in `permits` and `narrows`.
    pub dialect: Dialect,
    /// An RFC 3339 time that the tool writes along with its other markers.
    pub written_at: Option<MarkerSpec>,
    /// What the tool leaves behind when it takes its data out of someone else's object.
    pub detached: Option<AppearanceSpec>,
    /// The markers of an object that someone else has made for the tool to fill. `prune` spares it.
    pub stub: Option<AppearanceSpec>,
    /// The field managers under which the tool writes. `prune` spares a copy that has any other.
    pub field_managers: Vec<String>,
    /// Paths in the source to metadata for its copies. The first that exists is used.
    pub template_paths: Vec<String>,
    /// More annotations that name the source in debug mode.
    pub debug_keys: DebugKeys,
    /// The tool's own finalizer, which ours accompanies.
    pub finalizer: Option<String>,
    /// Top-level fields that a copy mirrors from its source, for `audit` to compare.
    pub content: Vec<String>,
    /// Whether the tool lets a copy keep data keys that the source lacks.
    pub keeps_extra_content: bool,
    /// The comma-separated data keys that the tool wrote. One of these is never an extra key.
    pub written_keys: Option<MarkerSpec>,
    /// Whether the tool carries annotations to other clusters. A source that is not found may then be in one.
    pub syncs_across_clusters: bool,
    /// The name of the source's cluster, for a tool that also writes it on local copies.
    pub origin_cluster: Option<MarkerSpec>,
    /// What a source must have for the tool to copy it to another cluster, in place of the locators' rules.
    pub permits_other_clusters: Option<MarkerSpec>,
    /// The clusters that its markers name are kcp workspaces, and PublishedResources give the sources' kinds.
    pub kcp: bool,
    /// Shown in the Ready condition of every policy.
    pub warning: Option<String>,
    /// Shown in the Ready condition of a policy that puts finalizers on copies.
    pub finalizer_warning: Option<String>,
    /// Shown in the Ready condition of a policy in debug mode.
    pub debug_warning: Option<String>,
    /// The last parts of the names of the tool's container images, by which `init` recognises it.
    pub images: Vec<String>,
}

impl ProfileSpec {
    pub fn markers(&self) -> &[String] {
        self.markers.as_ref().unwrap_or(&self.own_keys)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AppearanceSpec {
    /// The kinds that this applies to. Default: all.
    pub resources: Vec<String>,
    /// Markers that such an object has.
    pub when: Vec<MarkerSpec>,
    /// Markers that such an object does not have.
    pub unless: Vec<MarkerSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DebugKeys {
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub uid: Option<String>,
}

impl DebugKeys {
    /// Each key, with the key under our own prefix that has the same value.
    pub fn with_our_names(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let pairs = [(&self.namespace, SOURCE_NAMESPACE), (&self.name, SOURCE_NAME), (&self.uid, SOURCE_UID)];
        pairs.into_iter().filter_map(|(key, ours)| Some((key.as_deref()?, ours)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum MethodName {
    Reference,
    SameName,
    Owner,
    Remote,
    VersionedName,
    Agent,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ScopeName {
    SameNamespace,
    Cluster,
    AllNamespaces,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ProofName {
    Agent,
    Permit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Ownership {
    #[default]
    Controller,
    Any,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LocatorSpec {
    /// reference: markers name the source. sameName: it has the copy's name, in another namespace.
    /// owner: controller references lead to it. remote: it is in another cluster. versionedName: there
    /// is none, and names form a family. agent: it is unknown.
    pub by: MethodName,
    /// Markers that the copy must have, besides those below.
    #[serde(default)]
    pub when: Vec<MarkerSpec>,
    /// Markers that the copy must not have.
    #[serde(default)]
    pub unless: Vec<MarkerSpec>,
    /// reference: where the source is, if no marker gives its namespace. allNamespaces needs `uid`.
    pub scope: Option<ScopeName>,
    /// reference, with neither `uid` nor `version`: what proves the source. agent: that the agent
    /// wrote the markers. permit: only a rule in `permits`. Default: permit if there is such a rule.
    pub proof: Option<ProofName>,
    /// The source's namespace.
    pub namespace: Option<MarkerSpec>,
    /// The source's name. Default: the copy's.
    pub name: Option<MarkerSpec>,
    pub uid: Option<MarkerSpec>,
    /// The source's resourceVersion.
    pub version: Option<MarkerSpec>,
    /// remote: the source's cluster.
    pub cluster: Option<MarkerSpec>,
    /// remote: that name is unique only within the copy's namespace, so the cluster's id is NAMESPACE/NAME.
    #[serde(default)]
    pub cluster_per_namespace: bool,
    /// The source's kind, as plural[.group]. owner: a policy's source.resource overrides it.
    /// reference: the default is the copy's.
    pub resource: Option<String>,
    /// owner: which owner references count. Default: controller.
    pub owners: Option<Ownership>,
    /// owner: follow the chain through Kubernetes' workloads, down to Pods.
    #[serde(default)]
    pub workloads: bool,
    /// owner: the source is the copy's namesake in the namespace that the owner names at this path.
    pub namespace_path: Option<String>,
    /// reference, owner: where the source gives its copy's name. It permits no copy of another name.
    pub copy_name_path: Option<String>,
    /// versionedName: what stands between the name and the number.
    pub separator: Option<String>,
    /// versionedName: a label that all versions share.
    pub family_label: Option<String>,
    /// A source in another namespace permits a copy if any of these rules does.
    #[serde(default)]
    pub permits: Vec<PermitSpec>,
    /// Further rules, all of which must hold too.
    #[serde(default)]
    pub narrows: Vec<PermitSpec>,
    /// Unasked, the tool makes a copy of the source's name in each namespace that `permits` and `narrows` allow.
    pub push: Option<PushSpec>,
    /// Kinds that the tool copies without asking the source.
    #[serde(default)]
    pub unchecked_for: Vec<String>,
    /// A flag of the tool that makes it copy without asking the source.
    pub unchecked_with: Option<String>,
    /// Whether the tool leaves `version` behind when only the source's metadata changes.
    #[serde(default)]
    pub version_lags: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PushSpec {
    /// By kind of copy, a path in the source. Without a string there, no copy of that kind is made.
    pub only_if_set: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PermitSpec {
    /// Read the rule from the source's namesake of this kind, not from the source.
    pub resource: Option<String>,
    /// The rule concerns only copies on which this is true.
    pub for_copies_with: Option<MarkerSpec>,
    /// Must be true.
    pub if_true: Option<MarkerSpec>,
    /// Must be present, with any value.
    pub if_present: Option<MarkerSpec>,
    /// Must be absent.
    pub if_absent: Option<MarkerSpec>,
    /// The copy must have the source's name.
    pub same_name: bool,
    /// Lists of patterns, one of which matches the namespace's name. `dialect` says how.
    pub namespaces: Vec<MarkerSpec>,
    /// Or a label selector that matches the namespace.
    pub selector: Option<MarkerSpec>,
    /// Lists of patterns, none of which may match the namespace's name.
    pub except_namespaces: Vec<MarkerSpec>,
    /// Markers on the copy's Namespace, one of which must name the source's namespace.
    pub namespace_points_back: Vec<MarkerSpec>,
    /// Permit every namespace if neither `namespaces` nor `selector` is set.
    pub all_if_unset: bool,
    /// `*` does not match a namespace that has this marker.
    pub wildcard_except: Option<MarkerSpec>,
    /// Other ways to permit a namespace, which we cannot evaluate. While one is set, none is known to be excluded.
    pub unevaluated: Vec<MarkerSpec>,
}

/// A value on an object: a label, an annotation or, in `permits`, a path.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MarkerSpec {
    pub label: Option<String>,
    pub annotation: Option<String>,
    pub path: Option<String>,
    /// Take one half of a value of the form namespace/name.
    pub part: Option<Part>,
    /// Take one field of a value that is a JSON object.
    pub json_field: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Namespace,
    Name,
}
