//! A policy as decisions use it.

use smol_str::SmolStr;

use super::{
    by_map::ByMap,
    identities::{Identities, WORKLOAD_CHILDREN, WORKLOADS, Workload},
    patterns::Patterns,
    profile::{CUSTOM, Locator, Method, Profile},
    protected::KeyList,
    selector::Selector,
    territory::Territory,
};
use crate::object::{Extract, Keys, Leaf, Path, Resource};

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
    pub(super) fn extract(&self) -> Extract {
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
    /// `None` for one that has never been stored.
    pub created: Option<k8s_openapi::jiff::Timestamp>,
    pub identities: Identities,
    pub territory: Territory,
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
    pub propagate: ByMap<KeyList>,
    pub remove: ByMap<KeyList>,
    pub finalizers: Option<Finalizers>,
    /// Its spec lists references, valid or not, or cannot be read at all.
    pub may_have_references: bool,
    /// This very spec was served, and its only problem is that kinds have been deleted since.
    pub has_outlived_kinds: bool,
    pub stated_paths: Vec<StatedPath>,
    /// The templates that it looks for by default. If the schemas have none of them, that is worth a warning.
    pub assumed_paths: Vec<StatedPath>,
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

    /// Whether its tool is set to make copies in this namespace. Any of the `installed` policies for that tool may
    /// be for an instance of it that is, and a built-in profile is limited as they are.
    pub fn copies_to(&self, namespace: &str, installed: &[Self]) -> bool {
        let is_same_tool =
            |it: &&Self| it.profile.name == self.profile.name && (it.profile.name != CUSTOM || it.name == self.name);
        let mut instances = installed.iter().filter(is_same_tool).peekable();
        instances.peek().is_none() || instances.any(|policy| policy.territory.includes(namespace))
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

    /// Whether the policy is to mark Pods, and this is their kind or one that stands between them and the source.
    pub fn reaches_pods_through(&self, resource: &str) -> bool {
        let is_above = |workload: &Workload| {
            self.covers(workload.resource) && [workload.resource, workload.children].contains(&resource)
        };
        self.follows_workloads() && self.covers("pods") && (resource == "pods" || WORKLOADS.iter().any(is_above))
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
