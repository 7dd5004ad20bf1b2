//! What may reach a reader: an object, a key in a store, or a key as one resource pushes it.

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    index::{Access, At, Described},
    keys::{Cover, Keys},
    statement::Mapping,
};
use crate::{
    consumers::Pick,
    object::Address,
    record::{Digest, Source},
};

#[derive(Clone, Debug)]
pub enum Supply {
    /// An object of the reader's own cluster.
    Object(Address),
    /// A key in any store, with the time by which it had its new value, if that matters.
    Key(SmolStr, Option<Timestamp>),
    Pushed(Box<Push>),
}

/// One key that a resource sends to a store.
#[derive(Clone, Debug)]
pub struct Push {
    pub(super) by: Source,
    pub(super) at: Option<Timestamp>,
    /// Whether the resource reports that it has pushed its present spec.
    pub(super) is_synced: bool,
    /// `None` in another cluster, where a store of that name is another object.
    store: Option<SmolStr>,
    provider: Option<Digest>,
    pub(super) keys: Keys,
    /// The one Secret that is pushed. `None` in another cluster too.
    pub(super) input: Option<Address>,
    pub(super) mapping: Option<Mapping>,
    /// The Secret that it writes, if the store is a cluster that we cannot tell from the ones that we read.
    lands_at: Option<Address>,
}

impl Supply {
    /// As a reader in another cluster sees it. `None` if it does not reach there.
    pub fn abroad(&self) -> Option<Self> {
        match self {
            Self::Object(_) => None,
            Self::Key(..) => Some(self.clone()),
            Self::Pushed(push) => Some(Self::Pushed(Push { store: None, input: None, ..*push.clone() }.into())),
        }
    }
}

impl Described<'_> {
    pub(super) fn pushes_to_stores(&self) -> impl Iterator<Item = Push> {
        self.pushes.iter().filter_map(|access| {
            Some(Push {
                by: self.statement.object.clone(),
                at: self.statement.report.synced_at,
                is_synced: self.statement.report.proves_a_sync().is_ok(),
                store: Some(access.store()?),
                provider: access.provider(),
                keys: access.entry.keys.clone(),
                input: if let [only] = &self.reads[..] { only.object() } else { None },
                mapping: access.entry.mapping.clone(),
                lands_at: access.object(),
            })
        })
    }
}

impl Access<'_> {
    fn provider(&self) -> Option<Digest> {
        if let At::Store { provider, .. } = self.at { provider } else { None }
    }

    /// The one object that it names, in whichever cluster.
    pub(super) fn object(&self) -> Option<Address> {
        let (At::Objects { resource, namespace, .. }, Pick::Name(name)) = (&self.at, self.entry.pick()) else {
            return None;
        };
        Some(Address { resource: resource.clone(), namespace: namespace.clone()?, name })
    }
}

impl Push {
    /// Two stores may be one, unless they are known to have different providers.
    pub(super) fn reaches(&self, read: &Access<'_>) -> Option<Cover> {
        let is_same_store = self.store == Some(read.store()?);
        match &self.keys {
            _ if read.provider().zip(self.provider).is_some_and(|(theirs, ours)| theirs != ours) => None,
            Keys::One(key) | Keys::Folder(key) if is_same_store => read.cover(key),
            Keys::One(key) | Keys::Folder(key) => read.cover(key).map(|_| Cover::May),
            Keys::Search { .. } => is_same_store.then_some(Cover::May),
        }
    }

    /// Nobody pushes a Secret onto itself.
    pub(super) fn may_land_at(&self) -> Option<&Address> {
        self.lands_at.as_ref().filter(|address| Some(*address) != self.input.as_ref())
    }
}
