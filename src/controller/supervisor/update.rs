//! What the supervisor hands on: the policies that are served, and the watches that they need.

use std::collections::{BTreeMap, BTreeSet};

use super::{readiness::Readiness, watch_status::TableSpec};
use crate::{
    controller::registration::Matching,
    decision::KnownPolicies,
    object::Resource,
    policy::{Policy, crd::StoredPolicy},
};

/// Identifies one version of a policy's spec.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Revision {
    uid: String,
    generation: i64,
}

impl Revision {
    pub fn of(policy: &StoredPolicy) -> Self {
        Self { uid: policy.metadata.uid.clone(), generation: policy.metadata.generation }
    }
}

/// What this replica serves, for the controller's other tasks.
#[derive(Clone, PartialEq)]
pub struct Served {
    pub policies: BTreeMap<String, (Revision, Readiness)>,
    pub matching: Matching,
    pub has_listed_namespaces: bool,
    pub known_policies: KnownPolicies,
}

impl Served {
    pub fn is_all_ready(&self) -> bool {
        self.policies.values().all(|(_, readiness)| readiness.is_ready())
    }

    /// Whether work can start: every policy is either ready or known not to be.
    pub fn is_settled(&self) -> bool {
        self.has_listed_namespaces && self.policies.values().all(|(_, readiness)| *readiness != Readiness::Starting)
    }
}

/// The policies' activations assume that the tables have changed as given here, so the driver must
/// install both together.
pub struct Update {
    pub tables: Vec<(TableSpec, WatchAction)>,
    pub policies: Vec<Policy>,
    pub marked_kinds: BTreeSet<Resource>,
    pub served: Served,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WatchAction {
    Keep,
    /// Start a watch with a new list, in place of any that runs.
    Start,
}
