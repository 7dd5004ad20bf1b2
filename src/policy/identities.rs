//! Who writes: an agent's identities, and Kubernetes' own workload controllers.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::object::bounded_list;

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
