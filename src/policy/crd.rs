//! The CustomResourceDefinition, generated from the types that decode it.

use k8s_openapi::jiff::Timestamp;
use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{constraints, profile, spec::Spec};
use crate::object::Kind;

pub const API_VERSION: &str = "kube-provenance.io/v1alpha1";
pub const KIND: &str = "ProvenancePolicy";
pub const READY: &str = "Ready";
pub const MISSING_PERMISSION: &str = "MissingPermission";
pub const INVALID: &str = "Invalid";
pub const NOT_REGISTERED: &str = "NotRegistered";
pub const UNREACHABLE: &str = "Unreachable";

pub fn kind() -> Kind {
    Kind::new(API_VERSION, KIND, "provenancepolicies", false)
}

/// By a spec that need not decode.
pub fn agent_name<'a>(policy_name: &'a str, spec: &'a Value) -> &'a str {
    spec["agent"]["name"].as_str().unwrap_or(policy_name)
}

/// A policy as the API server returns it. The spec stays undecoded, so that one bad policy cannot
/// fail the list of all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct StoredPolicy {
    pub metadata: StoredMetadata,
    pub spec: Value,
    pub status: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StoredMetadata {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
}

impl StoredPolicy {
    pub fn status(&self) -> Status {
        Status::deserialize(&self.status).unwrap_or_default()
    }

    /// Whether a server's last word on this very spec was that nothing is wrong with it.
    pub fn was_valid(&self) -> bool {
        let is_current = |ready: &&Condition| ready.observed_generation == self.metadata.generation;
        self.status().ready().filter(is_current).is_some_and(|ready| ready.reason != INVALID)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub warnings: Vec<Warning>,
    /// The agent's name in the last valid spec. An invalid policy keeps that agent's finalizers.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(flatten)]
    pub progress: Progress,
}

impl Status {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == READY)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    /// Objects whose record lists this policy.
    pub copies: i64,
    /// Objects that carry this policy's finalizer.
    pub held: i64,
    /// Objects that repair has yet to patch.
    pub pending: i64,
    /// Pending objects that repair has backed off from: writes fail, or someone keeps undoing them.
    pub backed_off: i64,
    /// Objects that an observing policy would patch.
    pub would_change: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
    pub last_transition_time: String,
}

/// One of the warnings in the message of a `Ready` condition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Warning {
    pub message: String,
    /// The resource that the policy is served without, if that is what it warns of.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uncovered: String,
    /// The reason that `Ready` would have if the policy needed that resource.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

impl From<String> for Warning {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl std::fmt::Display for Warning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.uncovered.as_str() {
            "" => f.write_str(&self.message),
            resource => write!(f, "not covering {resource}: {}", self.message),
        }
    }
}

pub fn definition() -> Value {
    let mut spec = schema::<Spec>();
    let profiles = profile::FILES.iter().map(|(name, _)| *name).chain([profile::CUSTOM]);
    spec["properties"]["profile"]["enum"] = profiles.collect();
    spec["properties"]["mode"]["default"] = "private".into();
    constraints::add_to(&mut spec);
    let column = |name: &str, kind: &str, path: &str, priority: u8| json!({"name": name, "type": kind, "jsonPath": path, "priority": priority});
    let kind = kind();
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource},
        "spec": {
            "group": kind.group(),
            "scope": "Cluster",
            "names": {"kind": KIND, "plural": kind.plural(), "singular": "provenancepolicy", "shortNames": ["provpol"]},
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Profile", "string", ".spec.profile", 0),
                    column("Mode", "string", ".spec.mode", 0),
                    column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#, 0),
                    column("Copies", "integer", ".status.copies", 0),
                    column("Pending", "integer", ".status.pending", 0),
                    column("Held", "integer", ".status.held", 1),
                    column("Observe", "boolean", ".spec.observe", 1),
                    column("Message", "string", r#".status.conditions[?(@.type=="Ready")].message"#, 1),
                    column("Age", "date", ".metadata.creationTimestamp", 0),
                ],
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"spec": spec, "status": schema::<Status>()},
                }},
            }],
        },
    })
}

/// A structural schema. Defaults stay in the code, so that stored policies hold only what was written.
fn schema<T: JsonSchema>() -> Value {
    let tidy = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("additionalProperties") == Some(&Value::Bool(false)) {
            schema.remove("additionalProperties");
        }
        for keyword in ["default", "title", "nullable", "$schema"] {
            schema.remove(keyword);
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
    });
    let settings = SchemaSettings::openapi3().with(|s| s.inline_subschemas = true).with_transform(tidy);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}
