//! Who writes: an agent's identities, and Kubernetes' own workload controllers.

use serde::Deserialize;
use smol_str::SmolStr;

use crate::object::bounded_list;

/// Kubernetes' workloads, each with the controller that creates its children.
pub const WORKLOADS: [Workload; 6] = [
    workload("replicasets.apps", "apps", "ReplicaSet", "replicaset-controller", "pods"),
    workload("deployments.apps", "apps", "Deployment", "deployment-controller", "replicasets.apps"),
    workload("statefulsets.apps", "apps", "StatefulSet", "statefulset-controller", "pods"),
    workload("daemonsets.apps", "apps", "DaemonSet", "daemon-set-controller", "pods"),
    workload("jobs.batch", "batch", "Job", "job-controller", "pods"),
    workload("cronjobs.batch", "batch", "CronJob", "cronjob-controller", "jobs.batch"),
];

/// What those controllers create that we may mark.
pub const WORKLOAD_CHILDREN: [&str; 2] = ["jobs.batch", "pods"];

pub const CONTROLLER_ACCOUNT_PREFIX: &str = "system:serviceaccount:kube-system:";

/// The controllers write as this where they have no accounts of their own.
pub const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";

/// Every writer but an anonymous one is in this group.
pub const EVERYONE: &str = "system:authenticated";

/// Whether a user or a group of this name stands for any tenant.
pub fn is_catch_all(name: &str) -> bool {
    [EVERYONE, "system:unauthenticated", "system:serviceaccounts", "system:anonymous"].contains(&name)
}

pub struct Workload {
    pub resource: &'static str,
    pub group: &'static str,
    pub kind: &'static str,
    pub controller: &'static str,
    /// The resource that its controller creates.
    pub children: &'static str,
}

type Text = &'static str;

const fn workload(resource: Text, group: Text, kind: Text, controller: Text, children: Text) -> Workload {
    Workload { resource, group, kind, controller, children }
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
    /// The ServiceAccount `namespace/name`. It is not in `system:authenticated`: a policy for anyone names no copier.
    pub fn of_account(account: &str) -> Self {
        Self::named(&format!("system:serviceaccount:{}", account.replace('/', ":")), [])
    }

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

    /// Whether the user is included by nothing but a catch-all, which tells a copier from no one else.
    pub fn include_only_as_anyone(&self, user: &User) -> bool {
        let mut own = self.users.iter().filter(|name| **name == user.username);
        let mut shared = self.groups.iter().filter(|group| user.groups.contains(group));
        self.include(user) && own.all(|name| is_catch_all(name)) && shared.all(|group| is_catch_all(group))
    }

    pub fn are_all_catch_alls(&self) -> bool {
        self.users.iter().chain(&self.groups).all(|name| is_catch_all(name))
    }

    /// Whether every identity of `other` is one of these too.
    pub fn include_all(&self, other: &Self) -> bool {
        other.users.iter().all(|u| self.users.contains(u)) && other.groups.iter().all(|g| self.groups.contains(g))
    }

    pub fn overlap(&self, other: &Self) -> bool {
        other.users.iter().any(|u| self.users.contains(u)) || other.groups.iter().any(|g| self.groups.contains(g))
    }
}
