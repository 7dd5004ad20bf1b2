//! The ProvenancePolicy: its schema, its validation, and the form in which decisions read it.

mod aversions;
mod compile;
mod constraints;
pub mod crd;
mod lists;
mod patterns;
pub mod profile;
mod retention;
mod selector;
pub mod spec;
#[cfg(test)]
mod tests;
mod validator;

use std::sync::LazyLock;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::object::{Catalog, Extract, Keys, Leaf, Path, Resource, bounded_list};
pub use aversions::{AVERSIONS, Aversion, Harm, Parent, annotations_that_bar_plain_keys};
pub use compile::{compile, compile_as_stored, compile_stored, known_copiers, lacks_referrer_kind};
pub use lists::{ListCompiler, ListField, list_fields};
pub use patterns::{Patterns, is_acted_on, is_validated};
use profile::{Locator, Method, Profile};
pub use retention::{content_fields, lookup_keys, pruning, retention};
pub use selector::Selector;
pub use spec::ByMap;

/// [`known_copiers`], for any cluster.
pub static KNOWN_COPIERS: LazyLock<Vec<Policy>> =
    LazyLock::new(|| known_copiers(&Catalog { is_partial: true, ..Catalog::default() }));

/// Kubernetes' workloads, each with the controller that creates its children.
pub const WORKLOADS: [Workload; 6] = [
    Workload { resource: "replicasets.apps", group: "apps", kind: "ReplicaSet", controller: "replicaset-controller" },
    Workload { resource: "deployments.apps", group: "apps", kind: "Deployment", controller: "deployment-controller" },
    Workload {
        resource: "statefulsets.apps",
        group: "apps",
        kind: "StatefulSet",
        controller: "statefulset-controller",
    },
    Workload { resource: "daemonsets.apps", group: "apps", kind: "DaemonSet", controller: "daemon-set-controller" },
    Workload { resource: "jobs.batch", group: "batch", kind: "Job", controller: "job-controller" },
    Workload { resource: "cronjobs.batch", group: "batch", kind: "CronJob", controller: "cronjob-controller" },
];
/// What those controllers create that we may mark.
pub const WORKLOAD_CHILDREN: [&str; 2] = ["jobs.batch", "pods"];
pub const CONTROLLER_ACCOUNT_PREFIX: &str = "system:serviceaccount:kube-system:";
/// The controllers write as this where they have no accounts of their own.
pub const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

pub struct Workload {
    pub resource: &'static str,
    pub group: &'static str,
    pub kind: &'static str,
    pub controller: &'static str,
}

/// The authenticated author of a write.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, expecting = "user information")]
pub struct User {
    pub username: SmolStr,
    #[serde(deserialize_with = "bounded_list")]
    pub groups: Box<[SmolStr]>,
}

impl User {
    /// In the groups that a ServiceAccount's name implies, and in `more_groups`.
    pub fn named<'a>(username: &str, more_groups: impl IntoIterator<Item = &'a str>) -> Self {
        let namespace = username.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split(':').next());
        let groups_of = |namespace| {
            ["system:serviceaccounts".into(), smol_str::format_smolstr!("system:serviceaccounts:{namespace}")]
        };
        let implied = namespace.into_iter().flat_map(groups_of);
        Self { username: username.into(), groups: implied.chain(more_groups.into_iter().map(Into::into)).collect() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identities {
    pub users: Vec<SmolStr>,
    pub groups: Vec<SmolStr>,
}

impl Identities {
    pub fn include(&self, user: &User) -> bool {
        self.users.contains(&user.username) || self.groups.iter().any(|group| user.groups.contains(group))
    }

    /// Whether every identity of `other` is one of these too.
    pub fn include_all(&self, other: &Self) -> bool {
        other.users.iter().all(|u| self.users.contains(u)) && other.groups.iter().all(|g| self.groups.contains(g))
    }

    pub fn overlap(&self, other: &Self) -> bool {
        other.users.iter().any(|u| self.users.contains(u)) || other.groups.iter().any(|g| self.groups.contains(g))
    }
}

/// How far a policy is in force for one resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activation {
    /// What it recorded stays as it is.
    #[default]
    Inactive,
    /// It has lost access that it once had. Admission goes on from memory; repair waits.
    AdmissionOnly,
    Active,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    pub field: String,
    pub message: String,
    /// All that is wrong is that the cluster has no such kind, served or not.
    pub is_absent_kind: bool,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl ToString) -> Self {
        Self { field: field.into(), message: message.to_string(), is_absent_kind: false }
    }
}

/// A path that the author of a policy wrote, and that the kind's schema should have.
#[derive(Clone, Debug, PartialEq)]
pub struct StatedPath {
    pub field: String,
    pub resource: Resource,
    pub path: Path,
    pub leaf: Leaf,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finalizers {
    pub copies: bool,
    pub references: Vec<Reference>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub from: Resource,
    pub selector: Selector,
    pub to: Resource,
    pub name_path: Path,
}

impl Reference {
    fn extract(&self) -> Extract {
        Extract { path: self.name_path.clone(), is_template: false }
    }
}

/// A policy with its defaults filled in and its kinds resolved. One with `problems` is compiled as
/// far as it goes and stays inactive, so that we know what it may be holding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub name: SmolStr,
    pub agent: SmolStr,
    /// The name under which it last held objects, if that was another. An edit can rename and break it at once.
    pub last_valid_agent: SmolStr,
    pub identities: Identities,
    pub profile: Profile,
    /// The copier's own keys, which we neither set nor remove.
    pub control_keys: Patterns,
    pub resources: Vec<Resource>,
    /// The kinds are the profile's, so the policy can be ready without some of them.
    pub has_default_resources: bool,
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub debug: bool,
    pub observe: bool,
    pub backfill: bool,
    pub has_rebase_rules: bool,
    pub template: ByMap<Keys>,
    pub template_paths: Vec<Path>,
    pub propagate: ByMap<Patterns>,
    pub remove: ByMap<Patterns>,
    pub finalizers: Option<Finalizers>,
    /// No other agent handles its kinds, so the tool's finalizer on one of them is known to be this agent's.
    pub is_sole_agent: bool,
    /// Its spec lists references, valid or not, or cannot be read at all.
    pub may_have_references: bool,
    /// This very spec was served, and its only problem is that kinds have been deleted since.
    pub has_outlived_kinds: bool,
    pub stated_paths: Vec<StatedPath>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
    /// A resource that is not listed is inactive.
    pub activations: Vec<(Resource, Activation)>,
}

/// A resource that a policy reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub resource: Resource,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Its objects are patched.
    Marked,
    /// The policy cannot work without reading it.
    Read,
    /// Owner chains may pass through it.
    OwnerChain,
}

impl Policy {
    pub fn activation(&self, resource: &str) -> Activation {
        self.activations.iter().find(|(r, _)| r == resource).map_or(Activation::Inactive, |(_, activation)| *activation)
    }

    /// Whether what it says may not be what its author meant. Nothing is released on such a policy's word.
    pub fn is_mistaken(&self) -> bool {
        !self.problems.is_empty() && !self.has_outlived_kinds
    }

    pub fn add_problem(&mut self, problem: Problem) {
        self.has_outlived_kinds = false;
        self.problems.push(problem);
    }

    pub fn has_numbered_versions(&self) -> bool {
        self.profile.locators.iter().any(|locator| matches!(locator.method, Method::VersionedName(_)))
    }

    pub fn covers(&self, resource: &str) -> bool {
        self.resources.iter().any(|r| r == resource)
    }

    pub fn references(&self) -> &[Reference] {
        self.finalizers.as_ref().map_or(&[], |finalizers| &finalizers.references)
    }

    pub fn follows_workloads(&self) -> bool {
        self.profile
            .locators
            .iter()
            .any(|locator| matches!(&locator.method, Method::Owner(owner) if owner.through_workloads))
    }

    /// Every resource whose objects it may patch.
    pub fn marked_resources(&self) -> impl Iterator<Item = &Resource> {
        self.resources.iter().chain(self.references().iter().map(|reference| &reference.to))
    }

    /// Puts the policy in force for all its resources, where no access has to be checked.
    pub fn activated(mut self) -> Self {
        if self.problems.is_empty() {
            self.activations = self.marked_resources().map(|resource| (resource.clone(), Activation::Active)).collect();
        }
        self
    }

    pub fn needs(&self) -> Vec<Need> {
        let locators = &self.profile.locators;
        let owners = locators.iter().filter_map(Locator::resource).map(Resource::as_str);
        let grants = locators.iter().flat_map(Locator::rules).filter_map(|permit| permit.resource.as_deref());
        let referrers = self.references().iter().map(|reference| reference.from.as_str());
        let descends = self.follows_workloads() && WORKLOAD_CHILDREN.iter().any(|child| self.covers(child));
        // A held object may own its referrers through workloads, and must then not wait for them.
        let ascends = self
            .references()
            .iter()
            .any(|r| r.from == "replicasets.apps" || WORKLOAD_CHILDREN.contains(&r.from.as_str()));
        let owner_chain = WORKLOADS.iter().filter(|_| descends || ascends).map(|workload| workload.resource);

        let marked = self.marked_resources().map(|resource| (resource.as_str(), Role::Marked));
        let read = owners.chain(grants).chain(referrers).map(|resource| (resource, Role::Read));
        let all = marked.chain(read).chain(owner_chain.map(|resource| (resource, Role::OwnerChain)));
        all.map(|(resource, role)| Need { resource: resource.into(), role }).collect()
    }

    /// The kinds that a locator's sources can have.
    pub fn source_resources<'a>(&'a self, locator: &'a Locator) -> &'a [Resource] {
        match (&locator.method, locator.resource()) {
            _ if !locator.has_local_source() => &[],
            (Method::Import { .. }, _) | (_, None) => &self.resources,
            (_, Some(resource)) => std::slice::from_ref(resource),
        }
    }

    /// Each part of a body that the policy reads, with the resource that has it.
    pub fn extracts(&self) -> Vec<(&str, Extract)> {
        let value = |path: &Path| Extract { path: path.clone(), is_template: false };
        let template = |path: &Path| Extract { path: path.clone(), is_template: true };
        let mut extracts = Vec::new();
        for locator in &self.profile.locators {
            if let Method::Import { request, namespace_path } = &locator.method {
                extracts.push((request.as_str(), value(namespace_path)));
            }
            for source in self.source_resources(locator) {
                extracts.extend(self.template_paths.iter().map(|path| (source.as_str(), template(path))));
                extracts.extend(locator.copy_name.iter().map(|path| (source.as_str(), value(path))));
                let conditions = locator.push.iter().flat_map(|push| &push.only_if_set);
                extracts.extend(conditions.map(|(_, path)| (source.as_str(), value(path))));
                for permit in locator.rules() {
                    let grantor = permit.resource.as_ref().unwrap_or(source);
                    extracts.extend(permit.paths().map(|path| (grantor.as_str(), value(path))));
                }
            }
        }
        extracts.extend(self.references().iter().map(|reference| (reference.from.as_str(), reference.extract())));
        extracts
    }
}
