//! Everything that a decision may consult.

use smol_str::SmolStr;

use crate::{
    index::Index,
    object::{Keys, Object, names},
    policy::Policy,
    record::KeyRing,
};

pub struct World {
    /// In name order.
    pub policies: Vec<Policy>,
    pub known_policies: KnownPolicies,
    pub index: Index,
    pub keys: KeyRing,
    /// Namespaces that cannot opt in.
    pub excluded_namespaces: Vec<SmolStr>,
    pub assumed_opt_in: AssumedOptIn,
    /// In kcp, the id of the workspace that the server is installed in.
    pub workspace: Option<SmolStr>,
}

/// Unless the policies are known to be all that there are, a missing one retracts nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum KnownPolicies {
    #[default]
    All,
    Some,
    /// Our CRD is gone, and we did not see the policies go, so they may yet be restored. Objects that are being
    /// deleted are released, since nothing else would ever do it.
    KindDeleted,
}

/// Which namespaces count as opted in without being seen to have the label.
#[derive(Clone, Copy, PartialEq)]
pub enum AssumedOptIn {
    None,
    /// Those that the index lacks, since files often leave Namespaces out.
    Unread,
    All,
}

impl World {
    pub fn new(own_namespace: &str) -> Self {
        Self {
            policies: Vec::new(),
            known_policies: KnownPolicies::All,
            index: Index::default(),
            keys: KeyRing::public(),
            excluded_namespaces: vec!["kube-system".into(), own_namespace.into()],
            assumed_opt_in: AssumedOptIn::None,
            workspace: None,
        }
    }

    /// No policies, and every namespace opted in: what it decides is the retraction of everything.
    pub fn without_policies() -> Self {
        Self { excluded_namespaces: Vec::new(), assumed_opt_in: AssumedOptIn::All, ..Self::new("") }
    }

    /// Returns the old ones, to be dropped outside the lock.
    pub fn set_policies(&mut self, policies: Vec<Policy>) -> Vec<Policy> {
        if policies != self.policies {
            self.index.note_everything();
        }
        std::mem::replace(&mut self.policies, policies)
    }

    pub fn set_known_policies(&mut self, known: KnownPolicies) {
        if known != self.known_policies {
            self.index.note_everything();
        }
        self.known_policies = known;
    }

    pub fn set_keys(&mut self, keys: KeyRing) {
        if keys != self.keys {
            self.index.note_everything();
        }
        self.keys = keys;
    }

    pub fn knows_all_policies(&self) -> bool {
        self.known_policies == KnownPolicies::All
    }

    /// kcp sends a provider's webhook its consumers' objects too. The index knows nothing of those, only
    /// of their namesakes here. kcp sets the annotation on a stored object, and on one that is being created.
    pub fn is_of_another_workspace(&self, object: &Object) -> bool {
        let is_other = |own| object.annotations.get(names::KCP_CLUSTER).is_some_and(|its| its != own);
        self.workspace.as_ref().is_some_and(is_other)
    }

    pub fn is_excluded(&self, namespace: &str) -> bool {
        self.excluded_namespaces.iter().any(|excluded| excluded == namespace)
    }

    pub fn has_opted_in(&self, namespace: &str, labels: &Keys) -> bool {
        labels.get(names::OPT_IN_LABEL).is_some_and(|value| value == names::OPT_IN_VALUE)
            && !self.is_excluded(namespace)
    }
}
