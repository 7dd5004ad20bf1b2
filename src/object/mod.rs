//! A Kubernetes object as the decision sees it: metadata, and never data or spec.

mod bounded;
mod keys;
mod kind;
mod lenient;
pub mod managed;
pub mod names;
mod namespace_list;
mod owner;
mod path;
mod schema;
mod uid;

use std::{num::NonZeroU32, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use smol_str::SmolStr;

pub use bounded::list as bounded_list;
pub use keys::{Keys, Map};
pub use kind::{Catalog, Kind, Resource, Unresolved, Unserved, group_of, group_of_resource, is_custom, resource_name};
pub use lenient::or_default;
use lenient::unix_seconds;
pub use namespace_list::{LIST_BUDGET, NamespaceList, PatternMatch, Syntax};
pub use owner::Owner;
pub use path::{Extract, Fields, MAX_SELECTOR_BYTES, Path, fields};
pub use schema::{Leaf, Schema};
pub use uid::Uid;

/// Decodes from an object's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a metadata map")]
pub struct Object {
    #[serde(deserialize_with = "or_default")]
    pub name: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub generate_name: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub namespace: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub uid: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub resource_version: SmolStr,
    /// In RFC 3339. It is parsed only in the rare case that someone asks.
    #[serde(rename = "creationTimestamp", deserialize_with = "or_default")]
    pub created: SmolStr,
    #[serde(deserialize_with = "or_default")]
    pub labels: Keys,
    #[serde(deserialize_with = "or_default")]
    pub annotations: Keys,
    #[serde(deserialize_with = "bounded_list")]
    pub finalizers: Box<[SmolStr]>,
    #[serde(rename = "ownerReferences", deserialize_with = "bounded_list")]
    pub owners: Box<[Owner]>,
    /// In Unix seconds, which fit where a flag would.
    #[serde(rename = "deletionTimestamp", deserialize_with = "unix_seconds")]
    pub deleted_at: Option<NonZeroU32>,
    /// The few values from the body that some policy asked for.
    #[serde(skip)]
    pub fields: Box<[(Path, Vec<Value>)]>,
    /// The lists in its labels, annotations or fields, if they were compiled when it was decoded.
    #[serde(skip)]
    pub namespace_lists: Box<[Arc<NamespaceList>]>,
    /// Its metadata could not be decoded, and only its identity is here.
    #[serde(skip)]
    pub is_unreadable: bool,
}

/// Decodes a whole object, skipping all but its metadata without building it.
#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with metadata")]
pub struct Envelope {
    pub metadata: Object,
}

/// Where an object lives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub resource: Resource,
    pub namespace: SmolStr,
    pub name: SmolStr,
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.resource, self.namespace, self.name)
    }
}

impl Object {
    /// What can still be told of an object whose metadata does not decode.
    pub fn unreadable(json: &str) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            namespace: SmolStr,
            name: SmolStr,
            uid: SmolStr,
            resource_version: SmolStr,
        }
        #[derive(Default, Deserialize)]
        struct Identified {
            metadata: Identity,
        }
        let Identity { namespace, name, uid, resource_version } =
            serde_json::from_str::<Identified>(json).unwrap_or_default().metadata;
        Self { namespace, name, uid, resource_version, is_unreadable: true, ..Self::default() }
    }

    /// Keeps the metadata of `body` and what `extracts` select; the rest is dropped.
    pub fn with_fields(mut self, body: &RawValue, extracts: &[Extract]) -> Self {
        self.fields = extracts.iter().map(|e| (e.path.clone(), e.take(body))).collect();
        self
    }

    /// `None` means that the path was never read, which is not the same as finding nothing there.
    pub fn field(&self, path: &Path) -> Option<&[Value]> {
        self.fields.iter().find(|(p, _)| p == path).map(|(_, values)| values.as_slice())
    }

    /// Compiles the list now unless that was done before, as it is for every object that a watch brings.
    pub fn namespace_list(&self, syntax: Syntax, text: &SmolStr) -> Arc<NamespaceList> {
        let compiled = self.namespace_lists.iter().find(|list| list.is(syntax, text));
        compiled.cloned().unwrap_or_else(|| NamespaceList::compile(syntax, text.clone()).into())
    }

    pub fn keys(&self, map: Map) -> &Keys {
        match map {
            Map::Labels => &self.labels,
            Map::Annotations => &self.annotations,
        }
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.created.parse().ok()
    }

    pub fn is_deleting(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn controller(&self) -> Option<&Owner> {
        self.owners.iter().find(|owner| owner.controller)
    }

    /// The controller, or else the only owner. Some operators make no object's controller of their resource.
    pub fn parent(&self) -> Option<&Owner> {
        self.controller().or(self.owners.first().filter(|_| self.owners.len() == 1))
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|f| f == name)
    }

    /// The agents whose finalizers are on this object.
    pub fn holders(&self) -> impl Iterator<Item = &str> {
        self.finalizers.iter().filter_map(|f| names::agent_of_finalizer(f))
    }

    /// Whether any key or finalizer has one of our names, rightly or not.
    pub fn is_marked(&self) -> bool {
        self.holders().next().is_some() || Map::BOTH.iter().any(|&m| self.keys(m).ours().next().is_some())
    }

    /// The Deployment controller copies annotations to and from its ReplicaSets. Marking those would
    /// start a write loop with it, and break `rollout undo`.
    pub fn is_passed_through(&self, kind: &Kind) -> bool {
        kind.resource == "replicasets.apps" && self.controller().is_some_and(|owner| owner.is("apps", "Deployment"))
    }

    pub fn address(&self, resource: &str) -> Address {
        Address { resource: resource.into(), namespace: self.namespace.clone(), name: self.name.clone() }
    }
}
