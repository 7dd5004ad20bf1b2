//! Everything that a decision may consult.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::{Policies, Seen};
use crate::{
    index::{Identifier, Index, NAMESPACES},
    object::{Keys, Object, Resource, names},
    policy::Policy,
    record::KeyRing,
};

pub struct World {
    pub policies: Policies,
    pub known_policies: KnownPolicies,
    /// Without it, every policy and opt-in that is missing counts as removed.
    pub seen: Option<Seen>,
    pub index: Index,
    pub keys: KeyRing,
    /// The kinds that the server has been able to patch, and may have left marks on.
    pub marked_kinds: BTreeSet<Resource>,
    pub own_namespace: SmolStr,
    /// Namespaces that cannot opt in.
    pub excluded_namespaces: Vec<SmolStr>,
    pub namespace_mode: NamespaceMode,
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

/// What becomes of a namespace that lacks our label.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NamespaceMode {
    /// It is left out.
    #[default]
    OptIn,
    /// It counts as opted in: `serve --all-namespaces`.
    OptOut,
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
            policies: Policies::default(),
            seen: None,
            known_policies: KnownPolicies::All,
            index: Index::default(),
            keys: KeyRing::public(),
            marked_kinds: BTreeSet::new(),
            own_namespace: own_namespace.into(),
            excluded_namespaces: vec!["kube-system".into(), own_namespace.into()],
            namespace_mode: NamespaceMode::OptIn,
            assumed_opt_in: AssumedOptIn::None,
            workspace: None,
        }
    }

    /// No policies, and every namespace opted in: what it decides is the retraction of everything.
    pub fn without_policies() -> Self {
        Self { excluded_namespaces: Vec::new(), assumed_opt_in: AssumedOptIn::All, ..Self::new("") }
    }

    pub fn set_marked_kinds(&mut self, kinds: BTreeSet<Resource>) {
        if kinds != self.marked_kinds {
            self.index.note_everything();
        }
        self.marked_kinds = kinds;
    }

    /// Returns the old ones, to be dropped outside the lock.
    pub fn set_policies(&mut self, policies: Vec<Policy>) -> Policies {
        if *policies != *self.policies {
            self.index.note_everything();
        }
        if let Some(seen) = &mut self.seen {
            seen.policies.extend(policies.iter().map(|policy| policy.name.clone()));
        }
        std::mem::replace(&mut self.policies, policies.into())
    }

    pub fn set_namespace_mode(&mut self, mode: NamespaceMode) {
        if mode == self.namespace_mode {
            return;
        }
        self.namespace_mode = mode;
        self.index.note_everything();
        let places = self.index.table(NAMESPACES).into_iter().flat_map(|table| table.places());
        for name in Vec::from_iter(places.map(|(_, name)| name.to_owned())) {
            self.note_opt_in(&name);
        }
    }

    /// Call it after each change to a namespace, so that no opt-in passes unseen.
    pub fn note_opt_in(&mut self, name: &str) {
        let namespace = self.index.table(NAMESPACES).and_then(|table| table.peek("", name));
        if let Some(namespace) = namespace.filter(|namespace| self.has_opted_in(name, &namespace.labels)) {
            self.seen.iter_mut().for_each(|seen| _ = seen.opt_ins.insert(namespace.uid.clone()));
        }
    }

    /// Adds what an earlier server has seen, and forgets the namespaces that are gone.
    pub fn recall(&mut self, earlier: Seen) {
        let Some(seen) = &mut self.seen else { return };
        let namespaces = self.index.table(NAMESPACES).filter(|table| table.is_watched());
        let may_exist = |uid: &SmolStr| namespaces.is_none_or(|table| table.find_by(Identifier::Uid, uid).is_some());
        seen.opt_ins.retain(may_exist);
        let before = seen.len();
        seen.policies.extend(earlier.policies);
        seen.opt_ins.extend(earlier.opt_ins.into_iter().filter(may_exist));
        if seen.len() > before {
            self.index.note_everything();
        }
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
        let label = labels.get(names::OPT_IN_LABEL).map(SmolStr::as_str);
        let is_selected = match self.namespace_mode {
            NamespaceMode::OptIn => label == Some(names::OPT_IN_VALUE),
            NamespaceMode::OptOut => label != Some(names::OPT_OUT_VALUE),
        };
        is_selected && !self.is_excluded(namespace)
    }
}
