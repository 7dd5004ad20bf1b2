//! Why a decision came out as it did. These are facts; `explain` and `mutate` put them into words.

use smol_str::SmolStr;

use super::{locate::Search, trust_table::Rule, view::Gap};
use crate::{object::Map, policy::Aversion};

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    /// Nothing about the record may change.
    RecordKept(Hindrance),
    Stopped {
        policy: SmolStr,
        obstacle: Obstacle,
    },
    /// The row of the trust table that was applied to the markers.
    Trust {
        policy: SmolStr,
        rule: Rule,
    },
    Key {
        policy: SmolStr,
        map: Map,
        key: SmolStr,
        outcome: KeyOutcome,
    },
    /// A policy wants this agent's finalizer on the object.
    FinalizerLeftOff {
        policy: Option<SmolStr>,
        agent: SmolStr,
        aversion: &'static Aversion,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hindrance {
    /// A Deployment's ReplicaSet.
    PassedThrough,
    Subresource,
    UnreadableRecord,
    PoliciesUnknown,
    /// It lists a policy that has never been here.
    PolicyNotBack,
    OptInNotBack,
    /// The annotations are so large that not even the record fits.
    NoRoom,
    /// It carries the record of the object that it was copied from.
    Harm(&'static Aversion),
}

/// What stops a policy from marking an object, in the order in which these are checked.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    NamespaceExcluded,
    NotOptedIn,
    OptedOut,
    NamespaceUnknown,
    KindNotCovered,
    NamespaceNotSelected,
    ObjectNotSelected,
    /// The profile says that its tool refuses or undoes others' writes.
    RepairOff,
    /// It is invalid, or the server lacks something that it needs for this kind.
    NotInForce,
    Observing,
    /// The tool would take any key of ours for a change.
    Harm(&'static Aversion),
    OtherWriter(SmolStr),
    NotACopy,
    /// Whether the object is a copy depends on an owner that cannot be seen.
    OwnerUnknown(Gap),
    /// No agent vouches for the markers, and they lead to no source that may be inferred.
    NoInferableSource(Search),
    /// No agent vouches for the markers, and nothing in this cluster could confirm them.
    NotWitnessed,
    /// The markers came, or may have come, with a copy that this profile's tool made.
    InheritedMarkers(SmolStr),
    /// It has several owners, and no controller.
    SeveralOwners,
    /// It has a version's name, and lacks the label that the other versions share.
    StrayVersion,
    BackfillOff,
    SeveralAgents,
    /// The record names another agent, and only a write by this one adds it.
    RecordedByOther,
    BeingDeleted,
}

impl Obstacle {
    /// Whether the policy's entry in a record stays as it is, neither followed nor retracted.
    pub fn suspends_entries(&self) -> bool {
        matches!(
            self,
            Self::NamespaceUnknown | Self::RepairOff | Self::NotInForce | Self::Observing | Self::OtherWriter(_)
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum KeyOutcome {
    Set(ValueFrom),
    /// It stays as an earlier decision left it.
    Kept(KeptBecause),
    /// It is wanted, and not added. For `propagate`, the key is the pattern.
    Withheld(KeptBecause),
    /// The object has the key itself.
    LostToObject,
    /// An earlier policy or a higher precedence set it.
    LostToEarlier,
    Skipped(Skip),
    /// Only a wildcard asks for it, and it is among the keys that no wildcard reaches.
    Protected,
    /// The policy's `remove` names it.
    Removed,
    /// It is wanted, and would harm a tool.
    LeftOff(&'static Aversion),
    /// The policy's `remove` names it, and a tool insists on it.
    LeftOn(&'static Aversion),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueFrom {
    Template,
    SourceTemplate,
    Propagation,
    DebugMode,
    VersionedName,
    Record,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeptBecause {
    PolicyNotInForce,
    NewestVersion,
    /// The source is gone, cannot be read, or no longer permits the copy.
    SourceUnavailable,
}

/// Why something that a policy asked for was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    InvalidValue,
    UnrenderedTemplate,
    ReservedKey,
    SizeLimit,
    TooManyKeys,
    NoSource,
    UnreadableRecord,
}

impl Skip {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidValue => "invalid_value",
            Self::UnrenderedTemplate => "unrendered_template",
            Self::ReservedKey => "reserved_key",
            Self::SizeLimit => "size_limit",
            Self::TooManyKeys => "too_many_keys",
            Self::NoSource => "no_source",
            Self::UnreadableRecord => "unreadable_record",
        }
    }
}

impl Obstacle {
    /// For a namespace that its label leaves out.
    pub fn of_outsider(mode: super::NamespaceMode) -> Self {
        match mode {
            super::NamespaceMode::OptIn => Self::NotOptedIn,
            super::NamespaceMode::OptOut => Self::OptedOut,
        }
    }
}
