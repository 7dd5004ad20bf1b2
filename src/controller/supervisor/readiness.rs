//! From our access to each resource that a policy requires: how far it is in force, and why.

use crate::{
    installation::rbac::Requirement,
    object::Resource,
    policy::{
        Activation, Policy, Role,
        crd::{self, Warning},
    },
};

const MAX_REPORTED_PROBLEMS: usize = 8;

/// Whether one requirement is met.
#[derive(Clone, Debug, PartialEq)]
pub enum ResourceAccess {
    Available,
    /// The index answers from memory while the resource is listed again for a changed policy.
    Relisting,
    /// An access check or the first list has yet to finish.
    Pending,
    Unavailable {
        reason: &'static str,
        message: String,
        /// It has worked since we started, so the index has objects to answer from.
        was_available: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Starting,
    Ready { warnings: Vec<Warning> },
    Unready { reason: &'static str, message: String },
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready { .. })
    }
}

impl ResourceAccess {
    fn activation(&self) -> Activation {
        match self {
            Self::Available | Self::Relisting => Activation::Active,
            Self::Unavailable { was_available: true, .. } => Activation::AdmissionOnly,
            Self::Pending | Self::Unavailable { .. } => Activation::Inactive,
        }
    }
}

/// A marked resource's activation is the lowest among its own and those of all mandatory requirements.
pub fn activations(policy: &Policy, accesses: &[(Requirement, ResourceAccess)]) -> Vec<(Resource, Activation)> {
    if !policy.problems.is_empty() {
        return Vec::new();
    }
    let mandatory = accesses.iter().filter(|(required, _)| !required.is_optional);
    let ceiling = mandatory.map(|(_, access)| access.activation()).min().unwrap_or(Activation::Active);
    let marked = accesses.iter().filter(|(required, _)| required.role == Role::Marked);
    marked.map(|(required, access)| (required.resource.clone(), access.activation().min(ceiling))).collect()
}

pub fn assess(policy: &Policy, accesses: &[(Requirement, ResourceAccess)], more: Vec<String>) -> Readiness {
    if !policy.problems.is_empty() {
        let problems: Vec<_> = policy.problems.iter().take(MAX_REPORTED_PROBLEMS).map(ToString::to_string).collect();
        // The next server learns from this reason that the spec was sound.
        let reason = if policy.has_outlived_kinds { "MissingResource" } else { crd::INVALID };
        return Readiness::Unready { reason, message: problems.join("; ") };
    }
    if accesses.iter().any(|(_, access)| matches!(access, ResourceAccess::Pending | ResourceAccess::Relisting)) {
        return Readiness::Starting;
    }
    // A policy can do without some of its profile's default kinds, but not without all of them.
    let is_copies_kind = |required: &Requirement| {
        required.role == Role::Marked && (required.is_optional || policy.reaches_pods_through(&required.resource))
    };
    let has_a_default_kind =
        accesses.iter().any(|(required, access)| is_copies_kind(required) && *access == ResourceAccess::Available);

    let mut warnings: Vec<_> = policy.warnings.iter().cloned().chain(more).map(Warning::from).collect();
    let mut first_reason = None;
    let mut messages = Vec::new();
    for (required, access) in accesses {
        let ResourceAccess::Unavailable { reason, message, .. } = access else { continue };
        let is_reported_as_marked = required.role == Role::OwnerChain && policy.covers(&required.resource);
        if is_reported_as_marked || messages.contains(message) {
            continue;
        }
        if required.is_optional && (required.role == Role::OwnerChain || has_a_default_kind) {
            warnings.push(Warning {
                message: message.clone(),
                uncovered: required.resource.to_string(),
                reason: (*reason).into(),
            });
        } else {
            first_reason.get_or_insert(*reason);
            messages.push(message.clone());
        }
    }
    match first_reason {
        Some(reason) => {
            let is_for_pods = reason == crd::MISSING_PERMISSION && policy.reaches_pods_through("pods");
            messages
                .extend(is_for_pods.then(|| "no Pod can be marked; `kubectl provenance init` prints the role".into()));
            Readiness::Unready { reason, message: messages.join("; ") }
        }
        None => Readiness::Ready { warnings },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{ResourceAccess::*, *};
    use crate::{
        installation::rbac::{self, Verbs},
        object::{Catalog, Kind},
        policy::compile,
    };

    fn policy_for(resource: &str) -> Policy {
        let spec = json!({"profile": "kubernetes-replicator", "agent": {"users": ["a"]}, "resources": [resource]});
        compile("policy", &spec, &Catalog { kinds: vec![Kind::secret()], ..Catalog::default() })
    }

    fn required(resource: &str, role: Role) -> Requirement {
        Requirement { resource: resource.into(), role, verbs: Verbs::Read, is_optional: role == Role::OwnerChain }
    }

    fn default_kind(resource: &str) -> Requirement {
        Requirement { is_optional: true, ..required(resource, Role::Marked) }
    }

    fn denied(message: &str) -> ResourceAccess {
        Unavailable { reason: "MissingPermission", message: message.into(), was_available: false }
    }

    fn uncovered(resource: &str) -> Warning {
        Warning { message: "no".into(), uncovered: resource.into(), reason: "MissingPermission".into() }
    }

    fn readiness(accesses: &[(Requirement, ResourceAccess)]) -> Readiness {
        assess(&policy_for("secrets"), accesses, Vec::new())
    }

    #[test]
    fn an_invalid_policy_is_unready_and_inactive_whatever_its_access() {
        let policy = policy_for("secerts");
        let accesses = [(default_kind("secrets"), Available)];
        assert!(matches!(assess(&policy, &accesses, Vec::new()), Readiness::Unready { reason: "Invalid", .. }));
        assert_eq!(activations(&policy, &accesses), []);
    }

    #[test]
    fn nothing_is_reported_while_an_answer_is_pending() {
        let accesses = [(required("secrets", Role::Marked), denied("no")), (required("pods", Role::Read), Pending)];
        assert_eq!(readiness(&accesses), Readiness::Starting);
    }

    #[test]
    fn a_missing_default_kind_is_a_warning() {
        let accesses = [(default_kind("secrets"), Available), (default_kind("pods"), denied("no"))];
        assert_eq!(readiness(&accesses), Readiness::Ready { warnings: vec![uncovered("pods")] });
    }

    #[test]
    fn a_missing_default_kind_leaves_the_others_active() {
        let accesses = [(default_kind("secrets"), Available), (default_kind("pods"), denied("no"))];
        let expected = [("secrets".into(), Activation::Active), ("pods".into(), Activation::Inactive)];
        assert_eq!(activations(&policy_for("secrets"), &accesses), expected);
    }

    #[test]
    fn a_policy_without_any_of_its_default_kinds_is_unready() {
        let accesses = [(default_kind("secrets"), denied("one")), (default_kind("pods"), denied("two"))];
        assert_eq!(
            readiness(&accesses),
            Readiness::Unready { reason: "MissingPermission", message: "one; two".into() }
        );
    }

    #[test]
    fn a_missing_mandatory_kind_makes_every_kind_inactive() {
        let accesses = [(default_kind("secrets"), Available), (required("pods", Role::Read), denied("no"))];
        assert_eq!(activations(&policy_for("secrets"), &accesses), [("secrets".into(), Activation::Inactive)]);
    }

    #[test]
    fn a_missing_kind_of_the_owner_chain_is_a_warning() {
        let accesses = [(default_kind("secrets"), Available), (required("jobs.batch", Role::OwnerChain), denied("no"))];
        assert_eq!(readiness(&accesses), Readiness::Ready { warnings: vec![uncovered("jobs.batch")] });
    }

    fn readiness_of_an_owner_policy(resources: &[&str], denied_resource: &str) -> Readiness {
        let spec = json!({"profile": "owner", "agent": {"users": ["a"]}, "source": {"resource": "a.b.io"}, "resources": resources});
        let policy = compile("policy", &spec, &Catalog { is_partial: true, ..Catalog::default() });
        let with_access = |required: Requirement| {
            let access = if required.resource == denied_resource { denied("no") } else { Available };
            (required, access)
        };
        assess(&policy, &Vec::from_iter(rbac::requirements(&policy).into_iter().map(with_access)), Vec::new())
    }

    #[test]
    fn a_policy_for_pods_needs_them_and_the_workloads_that_lead_there() {
        for (resources, denied) in
            [(&[][..], "pods"), (&[], "statefulsets.apps"), (&["pods", "deployments.apps"], "replicasets.apps")]
        {
            assert!(!readiness_of_an_owner_policy(resources, denied).is_ready(), "{denied}");
        }
    }

    #[test]
    fn a_policy_for_pods_does_without_other_kinds() {
        for (resources, denied) in [(&[][..], "services"), (&["pods", "deployments.apps"], "statefulsets.apps")] {
            assert!(readiness_of_an_owner_policy(resources, denied).is_ready(), "{denied}");
        }
    }

    #[test]
    fn a_rule_that_two_requirements_lack_is_named_once() {
        let accesses = [(required("pods", Role::Marked), denied("no")), (required("pods", Role::Read), denied("no"))];
        assert_eq!(readiness(&accesses), Readiness::Unready { reason: "MissingPermission", message: "no".into() });
    }
}
