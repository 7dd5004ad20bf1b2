//! What a search has found of ours, all of which is to go.

use serde_json::Value;
use smol_str::SmolStr;

use crate::{
    judge::Unseen,
    object::{Catalog, Kind, Map, Object, names},
    syncagent::marks::is_providers,
};

#[derive(Clone, PartialEq)]
pub enum Reach {
    Everything,
    /// An empty namespace means all of them.
    Finalizers {
        namespace: String,
    },
}

#[derive(Default)]
pub struct Plan {
    pub catalog: Catalog,
    pub policies: Vec<Value>,
    pub is_registered: bool,
    pub marked: Vec<(Kind, Vec<Object>)>,
    /// Where more may be left.
    pub unseen: Vec<Unseen>,
    /// Some of `unseen` may be gone at the next try.
    pub(super) may_clear_up: bool,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.policies.is_empty() && !self.is_registered && self.marked.is_empty()
    }

    pub fn objects(&self) -> impl Iterator<Item = (&Kind, &Object)> + Clone {
        self.marked.iter().flat_map(|(kind, objects)| objects.iter().map(move |object| (kind, object)))
    }
}

impl Reach {
    /// Those of a `kcp-provider` are no part of this cluster's installation, but they can hold a deletion up too.
    pub fn finalizers_on<'a>(&self, object: &'a Object) -> impl Iterator<Item = &'a SmolStr> {
        let takes_providers = *self != Self::Everything;
        let is_taken =
            move |name: &&SmolStr| names::agent_of_finalizer(name).is_some() || (takes_providers && is_providers(name));
        object.finalizers.iter().filter(is_taken)
    }

    /// Only `kcp-provider` holds an object that is in no namespace.
    pub(super) fn includes(&self, kind: &Kind) -> bool {
        kind.is_stored && (kind.namespaced || matches!(self, Self::Finalizers { namespace } if namespace.is_empty()))
    }

    pub(super) fn finds_marks_on(&self, object: &Object) -> bool {
        let mut keys = Map::BOTH.into_iter().flat_map(|map| object.keys(map).ours());
        self.finalizers_on(object).next().is_some()
            || (*self == Self::Everything && keys.any(|(key, _)| key != names::OPT_IN_LABEL))
    }
}
