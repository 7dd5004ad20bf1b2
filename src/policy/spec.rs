//! A ProvenancePolicy as users write it. The doc comments become the CRD's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    by_map::{ByMap, KeyLists},
    profile::spec::ProfileSpec,
    selector::Selector,
};

/// Says whose writes are copies, and what to put on them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The copying tool, which decides how a source is found.
    pub profile: String,
    pub agent: Agent,
    /// The kinds to mark, as plural[.group]. Default: the profile's.
    #[serde(default)]
    pub resources: Vec<String>,
    /// Narrows the opted-in namespaces.
    #[serde(default)]
    pub namespace_selector: Selector,
    /// Narrows the copies by their own labels. Labels that kube-provenance added do not count.
    #[serde(default)]
    pub object_selector: Selector,
    /// private (the default) adds only a sealed record; debug also names the source in plain keys.
    #[serde(default)]
    pub mode: Mode,
    /// Change nothing; only count and report.
    #[serde(default)]
    pub observe: bool,
    /// Also mark copies that have no record. Default: the profile's.
    pub backfill: Option<bool>,
    /// kapp is run with rebase rules for our keys. Versions of which it keeps no original are then marked too.
    #[serde(default)]
    pub rebase_rules: bool,
    /// Labels and annotations for every copy. The copy's own value wins.
    #[serde(default)]
    pub template: Template,
    /// Keys to take from the source. `*` and `?` are wildcards.
    #[serde(default)]
    pub propagate: KeyLists,
    /// Keys to drop from the copy, for good. `*` and `?` are wildcards.
    #[serde(default)]
    pub remove: KeyLists,
    #[serde(default)]
    pub source: SourceSpec,
    /// Turns on the finalizer agent.kube-provenance.io/<agent name>.
    pub finalizer: Option<FinalizerSpec>,
    /// The profile itself, for `profile: custom`.
    pub custom: Option<ProfileSpec>,
}

/// The identities whose writes are trusted to be copies.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Agent {
    /// A DNS label. Default: the policy's name.
    #[schemars(length(max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: Option<String>,
    /// Each as namespace/name.
    #[schemars(inner(regex(pattern = r"^[a-z0-9-]+/[a-z0-9.-]+$")))]
    pub service_accounts: Vec<String>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    /// The only namespaces in which the copier is set to make copies. Elsewhere none is missing.
    pub target_namespaces: Vec<String>,
    /// The namespaces in which it is set to make none. Patterns are read as the copier reads its own setting.
    pub exclude_namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Private,
    Debug,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Template {
    pub metadata: ByMap<BTreeMap<String, String>>,
}

/// The source, for profiles that follow owner references.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct SourceSpec {
    /// The owner's kind, as plural[.group].
    pub resource: Option<String>,
    /// A dotted path in the source to labels and annotations for its copies.
    pub template_path: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FinalizerSpec {
    /// Put the finalizer on each copy. Default: true, unless there are references.
    pub copies: Option<bool>,
    /// Hold objects for as long as others in their namespace name them.
    pub references: Vec<ReferenceSpec>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReferenceSpec {
    /// The referrers' kind, as plural[.group].
    pub from: String,
    /// Narrows the referrers.
    #[serde(default)]
    pub selector: Selector,
    /// The kind that is held.
    pub to: String,
    /// A dotted path in the referrer to the held object's name; `volumes[*].name` walks a list.
    pub name_path: String,
}
