//! The RBAC that a policy requires of our ServiceAccount.

use crate::{
    object::{Kind, Resource},
    policy::{Need, Policy, Role},
};

/// The server has the rules of every ClusterRole with this label.
pub const AGGREGATE_LABEL: &str = "kube-provenance.io/aggregate";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbs {
    Read,
    ReadAndPatch,
}

/// One resource that a policy uses, in all namespaces.
#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub resource: Resource,
    pub role: Role,
    pub verbs: Verbs,
    /// Whether the policy can be in force for its other resources without this one.
    pub is_optional: bool,
}

pub fn requirements(policy: &Policy) -> Vec<Requirement> {
    let mut all = Vec::new();
    for Need { resource, role } in policy.needs() {
        let is_referenced = policy.references().iter().any(|reference| reference.to == resource);
        let is_optional = match role {
            _ if policy.reaches_pods_through(&resource) => false,
            Role::Marked => policy.has_default_resources && !is_referenced,
            Role::Read => false,
            Role::OwnerChain => true,
        };
        let verbs = if role == Role::Marked && !policy.observe { Verbs::ReadAndPatch } else { Verbs::Read };
        all.push(Requirement { resource, role, verbs, is_optional });
    }
    all
}

impl Verbs {
    pub fn missing_rule(self, kind: &Kind) -> String {
        format!("missing RBAC rule {}", self.rule(kind))
    }

    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Read => &["list", "watch"],
            Self::ReadAndPatch => &["get", "list", "watch", "patch"],
        }
    }

    /// In YAML, on one line.
    pub fn rule(self, kind: &Kind) -> String {
        rule(kind.group(), kind.plural(), &self.names().join(", "))
    }
}

/// Kubernetes rejects a write to a Role or RoleBinding that grants more than the writer has, even a
/// write to its metadata. This is the rule that exempts a writer from that check.
pub struct EscalationRule {
    pub verb: &'static str,
    pub plurals: &'static [&'static str],
}

impl EscalationRule {
    pub const GROUP: &str = "rbac.authorization.k8s.io";

    /// `None` for a resource that has no such check.
    pub fn of(resource: &str) -> Option<Self> {
        match resource {
            "roles.rbac.authorization.k8s.io" => Some(Self { verb: "escalate", plurals: &["roles"] }),
            "rolebindings.rbac.authorization.k8s.io" => {
                Some(Self { verb: "bind", plurals: &["roles", "clusterroles"] })
            }
            _ => None,
        }
    }

    pub fn missing_rule(&self) -> String {
        format!("missing RBAC rule {}", rule(Self::GROUP, &self.plurals.join(", "), self.verb))
    }
}

fn rule(group: &str, plurals: &str, verbs: &str) -> String {
    format!("{{apiGroups: [{group:?}], resources: [{plurals}], verbs: [{verbs}]}}")
}
