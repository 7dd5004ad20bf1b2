//! Kinds, and the many ways in which people spell them.

use kube::core::{ApiResource, GroupVersionKind};
use smol_str::{SmolStr, format_smolstr};

/// `plural[.group]`, such as `secrets` or `deployments.apps`.
pub type Resource = SmolStr;

pub fn resource_name(plural: &str, group: &str) -> Resource {
    if group.is_empty() { plural.into() } else { format_smolstr!("{plural}.{group}") }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn group_of_resource(resource: &str) -> &str {
    resource.split_once('.').map_or("", |(_, group)| group)
}

/// The API groups of Kubernetes itself that have a dot, without their `.k8s.io`. A CRD's group must have a dot.
const OWN_GROUPS: [&str; 18] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "metrics",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// Whether the API group is one that was added to Kubernetes.
pub fn is_custom(group: &str) -> bool {
    group.contains('.') && !group.strip_suffix(".k8s.io").is_some_and(|name| OWN_GROUPS.contains(&name))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kind {
    pub resource: Resource,
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub namespaced: bool,
    pub has_status: bool,
    /// Whether objects of this kind can be listed and patched.
    pub is_stored: bool,
    /// Whether they can be listed, and hold what someone wrote. Figures that a server works out do not.
    pub is_searchable: bool,
    pub short_names: Vec<SmolStr>,
}

impl Kind {
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            resource: resource_name(plural, group_of(api_version)),
            api_version: api_version.into(),
            kind: kind.into(),
            namespaced,
            is_stored: true,
            is_searchable: true,
            ..Self::default()
        }
    }

    /// For files, which have no discovery: the plural by the rule that API machinery falls back on.
    pub fn guessed(api_version: &str, kind: &str, namespaced: bool) -> Self {
        // kube's rule for a final `y` looks at the letter before it, and panics if there is none.
        let plural = match kind {
            "y" | "Y" => "ys".into(),
            _ => ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural,
        };
        Self::new(api_version, kind, &plural, namespaced)
    }

    pub fn namespace() -> Self {
        Self::new("v1", "Namespace", "namespaces", false)
    }

    pub fn definition() -> Self {
        Self::guessed("apiextensions.k8s.io/v1", "CustomResourceDefinition", false)
    }

    pub fn secret() -> Self {
        Self::new("v1", "Secret", "secrets", true)
    }

    pub fn config_map() -> Self {
        Self::new("v1", "ConfigMap", "configmaps", true)
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    pub fn plural(&self) -> &str {
        self.resource.split('.').next().unwrap_or_default()
    }

    fn answers_to(&self, name: &str) -> bool {
        name == self.plural() || self.kind.eq_ignore_ascii_case(name) || self.short_names.iter().any(|s| s == name)
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unresolved {
    #[error("the server doesn't have a resource type {0:?}")]
    Unknown(String),
    #[error("the API group of {0:?} is not answering")]
    Unavailable(String),
}

/// Discovery leaves out a CRD that has no served version, although its objects still exist.
#[derive(Clone, Debug, PartialEq)]
pub enum Unserved {
    InGroups(Vec<SmolStr>),
    /// The CRDs could not be listed.
    Unknown,
}

impl Default for Unserved {
    fn default() -> Self {
        Self::InGroups(Vec::new())
    }
}

/// The kinds of a cluster, in the order of the API server's preference, or of a set of files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    pub kinds: Vec<Kind>,
    /// Groups whose kinds discovery could not list.
    pub silent_groups: Vec<SmolStr>,
    pub unserved: Unserved,
    /// Files show only some kinds, so a name that they lack is no error.
    pub is_partial: bool,
}

impl Catalog {
    pub fn get(&self, resource: &str) -> Option<&Kind> {
        self.kinds.iter().find(|kind| kind.resource == resource)
    }

    pub fn by_kind(&self, group: &str, kind: &str) -> Option<&Kind> {
        self.kinds.iter().find(|k| k.kind == kind && k.group() == group)
    }

    /// Whether a name that does not resolve may yet stand for objects that exist.
    pub fn may_hide(&self, spelling: &str) -> bool {
        let Unserved::InGroups(unserved) = &self.unserved else { return true };
        let qualifier = spelling.split_once('.').map(|(_, qualifier)| qualifier.to_lowercase());
        let mut groups = unserved.iter().chain(&self.silent_groups);
        groups.any(|group| qualifier.as_ref().is_none_or(|qualifier| qualifier.ends_with(group.as_str())))
    }

    /// Accepts what kubectl does: plural, singular or short name, in any case, with or without
    /// `.group` or `.version.group`.
    pub fn resolve(&self, spelling: &str) -> Result<&Kind, Unresolved> {
        let lowercase = spelling.to_lowercase();
        let (name, qualifier) = lowercase.split_once('.').map_or((&*lowercase, None), |(n, q)| (n, Some(q)));
        let qualifies = |kind: &Kind| {
            qualifier.is_none_or(|q| q == kind.group() || q.split_once('.') == Some((kind.version(), kind.group())))
        };
        let found = self.get(&lowercase).or_else(|| self.kinds.iter().find(|k| k.answers_to(name) && qualifies(k)));
        found.ok_or_else(|| match qualifier {
            Some(group) if self.silent_groups.iter().any(|g| g == group) => Unresolved::Unavailable(spelling.into()),
            _ => Unresolved::Unknown(spelling.into()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_has_a_plural_since_a_tenant_writes_an_owners_kind() {
        let plurals = ["Policy", "Mesh", "Y", "é", ""].map(|kind| Kind::guessed("v1", kind, true).resource);
        assert_eq!(plurals, ["policies", "meshes", "ys", "és", "s"]);
    }
}
