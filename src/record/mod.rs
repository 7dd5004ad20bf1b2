//! The provenance record: a list with one entry per agent.
//!
//! Format 1 stores these types as they are, by position. So no field or variant may be added, removed
//! or reordered.

mod keyring;
mod layout;
mod seal;

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use smol_str::SmolStr;

use crate::object::{Address, Keys, Kind, Map, Object, Resource};
pub use keyring::{KEY_SECRET, KeyRing};
pub use seal::{Opened, Subject};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub agent: SmolStr,
    /// The policies that were applied, in name order.
    pub policies: Vec<SmolStr>,
    pub evidence: Option<Evidence>,
    /// The digest of the markers that led to `source`. Without evidence: of those that the agent
    /// wrote, or zero if it wrote none.
    pub markers: Digest,
    pub source: Option<Source>,
    pub keys: Vec<AddedKey>,
    /// Someone other than the agent brought the record back, and the agent has not written the copy since.
    /// Format 1 cannot say so.
    #[serde(skip)]
    pub is_restored: bool,
}

impl Entry {
    pub fn lists(&self, policy: &SmolStr) -> bool {
        self.policies.contains(policy)
    }

    /// What is left of the entry when someone other than its agent brings it back.
    pub fn restored(self) -> Self {
        match self.evidence {
            Some(_) => Self { evidence: Some(Evidence::Inferred), is_restored: true, ..self },
            // With their digest, the markers would pass for the agent's own.
            None => Self { markers: Digest::default(), ..self },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Inferred,
    Witnessed,
}

impl Evidence {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Inferred => "inferred",
            Self::Witnessed => "witnessed",
        }
    }
}

/// What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub resource: Resource,
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub namespace: SmolStr,
    pub name: SmolStr,
    pub uid: SmolStr,
    /// The resourceVersion that the copier stated.
    pub version: SmolStr,
    /// Set only for a source in another cluster.
    pub cluster: SmolStr,
}

impl Source {
    pub fn new(kind: &Kind, namespace: &SmolStr, name: &SmolStr, uid: &SmolStr) -> Self {
        Self {
            resource: kind.resource.clone(),
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            namespace: namespace.clone(),
            name: name.clone(),
            uid: uid.clone(),
            ..Self::default()
        }
    }

    pub fn of(kind: &Kind, object: &Object) -> Self {
        Self::new(kind, &object.namespace, &object.name, &object.uid)
    }

    pub fn address(&self) -> Address {
        Address { resource: self.resource.clone(), namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

/// As `Secret platform/db`.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.kind.is_empty() {
            write!(f, "{} ", self.kind)?;
        }
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)?;
        if !self.cluster.is_empty() {
            write!(f, " in cluster {}", self.cluster)?;
        }
        Ok(())
    }
}

/// A key outside our prefix that we added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddedKey {
    pub map: Map,
    pub key: SmolStr,
    pub digest: Digest,
    pub from: KeyOrigin,
}

impl AddedKey {
    /// The value in `keys`, if it is still the one that we wrote.
    pub fn value_in<'a>(&self, keys: &'a Keys) -> Option<&'a SmolStr> {
        keys.get(&self.key).filter(|value| Digest::of(value) == self.digest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyOrigin {
    Policy,
    Source,
    Debug,
}

/// The first eight bytes of a SHA-256.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(pub [u8; 8]);

impl Digest {
    pub fn of(text: &str) -> Self {
        Self::finish(Sha256::new_with_prefix(text))
    }

    pub fn finish(hash: Sha256) -> Self {
        Self(hash.finalize().first_chunk().copied().unwrap_or_default())
    }

    pub fn to_hex(self) -> String {
        format!("{:016x}", u64::from_be_bytes(self.0))
    }
}
