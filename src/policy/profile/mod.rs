//! A profile says how one copying tool marks its copies. `spec` is the form that people write, and
//! `compile` turns it into the types here, in which a meaningless combination cannot be stated.

mod compile;
pub mod custom_resource;
mod dialect;
mod expression;
mod locator;
mod setting;
pub mod spec;
mod vocabulary;

use std::sync::LazyLock;

use k8s_openapi::jiff::Timestamp;

use crate::object::{Object, Resource};
pub(super) use compile::compile;
use custom_resource::CustomResource;
pub use dialect::Dialect;
pub use expression::{Condition, Cursor, Field, Regex, Text};
pub use locator::{
    Family, Locator, Marker, Method, OwnerLocator, Permit, Place, Proof, Push, ReferenceLocator, RemoteLocator,
    RuleField,
};
pub use setting::{NamespaceSetting, PatternSyntax};
use spec::{DebugKeys, ProfileSpec};
pub use vocabulary::Vocabulary;

pub const CUSTOM: &str = "custom";
/// The profile for an operator that has none of its own.
pub const OWNER: &str = "owner";

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../profiles/", $name, ".yaml")))),*] };
}

pub const FILES: [(&str, &str); 24] = files![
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
    "config-syncer",
    "cert-manager",
    "sealed-secrets",
    "vault-secrets-operator",
    "flux-operator",
    "cluster-secret",
    "accurate",
    "cluster-external-secret",
    "api-syncagent-related",
    "vcluster",
    "secrets-store-csi",
    "infisical",
    "doppler"
];

/// The files are part of the program, and a test parses them. Leaving one out would hide its copies.
pub static BUILT_IN: LazyLock<Vec<(&str, ProfileSpec)>> = LazyLock::new(|| {
    FILES.iter().map(|(name, text)| (*name, serde_saphyr::from_str(text).expect("a built-in profile parses"))).collect()
});

pub static BUILT_IN_VOCABULARIES: LazyLock<Vec<Vocabulary>> =
    LazyLock::new(|| BUILT_IN.iter().filter_map(|(name, profile)| Vocabulary::of(name, profile)).collect());

pub fn built_in(name: &str) -> Option<&'static ProfileSpec> {
    BUILT_IN.iter().find(|(n, _)| *n == name).map(|(_, profile)| profile)
}

/// The fields mean what those of [`ProfileSpec`] do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub name: String,
    pub not_copy_if: Vec<Marker>,
    pub locators: Vec<Locator>,
    pub custom_resources: Vec<CustomResource>,
    pub target_namespaces: NamespaceSetting,
    pub exclude_namespaces: NamespaceSetting,
    pub dialect: Dialect,
    pub written_at: Option<Marker>,
    pub detached: Option<Appearance>,
    pub stub: Option<Appearance>,
    pub field_managers: Vec<String>,
    pub debug_keys: DebugKeys,
    pub finalizer: Option<String>,
    pub content: Vec<String>,
    pub keeps_extra_content: bool,
    pub written_keys: Option<Marker>,
    pub syncs_across_clusters: bool,
    pub origin_cluster: Option<Marker>,
    pub permits_other_clusters: Option<Marker>,
    pub kcp: bool,
    pub warning: Option<String>,
    pub finalizer_warning: Option<String>,
    pub debug_warning: Option<String>,
    pub refuses_repair: bool,
    pub refuses_finalizers: bool,
    pub images: Vec<String>,
    pub vocabulary: Option<Vocabulary>,
}

/// The markers by which one sort of object is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Appearance {
    resources: Vec<Resource>,
    when: Vec<Marker>,
    unless: Vec<Marker>,
}

impl Appearance {
    fn fits(&self, resource: &Resource, object: &Object) -> bool {
        (self.resources.is_empty() || self.resources.contains(resource))
            && self.when.iter().all(|marker| marker.is_on(object))
            && !self.unless.iter().any(|marker| marker.is_on(object))
    }
}

impl Profile {
    /// Whether the object's markers make it a copy that has the content of a source in this cluster.
    pub fn mirrors_content_to(&self, object: &Object) -> bool {
        let is_mirror = |locator: &Locator| locator.has_local_source() && !matches!(locator.method, Method::Owner(_));
        !self.content.is_empty() && self.locators_for(object).any(is_mirror)
    }

    pub fn rules_out(&self, object: &Object) -> bool {
        self.not_copy_if.iter().any(|marker| marker.is_on(object))
    }

    /// The locators whose markers the object has, in order.
    pub fn locators_for<'a>(&'a self, object: &Object) -> impl Iterator<Item = &'a Locator> {
        self.locators
            .iter()
            .filter(|locator| !locator.needs_creation() && locator.fits(object) && !self.rules_out(object))
    }

    /// Whether the object's markers are those that the tool leaves when it lets go.
    pub fn shows_detachment(&self, resource: &Resource, object: &Object) -> bool {
        self.detached.as_ref().is_some_and(|detached| detached.fits(resource, object))
    }

    pub fn is_stub(&self, resource: &Resource, object: &Object) -> bool {
        self.stub.as_ref().is_some_and(|stub| stub.fits(resource, object))
    }

    /// When the tool says that it wrote its markers on this copy.
    pub fn stated_write_time(&self, copy: &Object) -> Option<Timestamp> {
        self.written_at.as_ref()?.read(copy)?.parse().ok()
    }

    /// Whether a tenant who could write as the agent would learn of objects beyond their namespace.
    pub fn leaves_namespace(&self) -> bool {
        self.locators.iter().any(Locator::leaves_namespace)
    }
}
