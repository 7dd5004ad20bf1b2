//! The table that says what becomes of a recorded origin when a copy is written again.

use crate::record::Evidence;

/// What the stored record says about these very markers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recorded {
    Witnessed,
    Inferred,
    /// It has a source, which other markers led to.
    OtherSource,
    NoSource,
}

/// Who vouches for the markers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Markers {
    /// The agent sets or changes them in this write.
    Written,
    /// The record shows that the agent wrote them, when their source was not to be found.
    WrittenEarlier,
    /// The agent makes this write, but they were there before it. A tenant may have typed them.
    CarriedOver,
    /// Repair finds them on a stored object. Anyone may have typed them.
    Stored,
}

/// What the markers lead to; see [`SourceMatch`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Match {
    Exact(Permission),
    Named(Permission),
    /// The named source has been deleted and made again since the record was written.
    NamedSuccessor,
    Sole,
    Remote,
    External,
    Nothing,
}

/// Whether the source is known to permit the copy. It is not asked where the agent vouches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permission {
    Given,
    NotGiven,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    FollowRecreatedSource,
    InferRecreatedSource,
    KeepWitnessed,
    WitnessAgentsMarkers,
    KeepInferred,
    InferSoleSource,
    RecordAgentOnly,
    InferLateSource,
    InferPermittedMatch,
    InferPermittedCandidate,
    WitnessManifest,
    InferManifest,
    InferRemote,
    IgnoreUnvouchedMarkers,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Record(Evidence),
    /// The entry gets the agent's name and the markers' digest, and no source.
    RecordAgent,
    /// The entry's origin stays as it is, or absent.
    Keep,
}

/// The first row that fits applies.
#[rustfmt::skip]
pub fn rule(recorded: Recorded, markers: Markers, matched: Match) -> Rule {
    use {Permission::Given, Match::*, Markers::*, Recorded::*};
    match (recorded, markers, matched) {
        (Witnessed, Written | CarriedOver, NamedSuccessor)                     => Rule::FollowRecreatedSource,
        (Witnessed, _,                     _)                                  => Rule::KeepWitnessed,
        (_,         Written,               Exact(_) | Named(_) | Remote | External) => Rule::WitnessAgentsMarkers,
        (Inferred,  CarriedOver,           NamedSuccessor)                     => Rule::InferRecreatedSource,
        (Inferred,  _,                     _)                                  => Rule::KeepInferred,
        (_,         Written,               Sole)                               => Rule::InferSoleSource,
        (_,         Written,               _)                                  => Rule::RecordAgentOnly,
        (_,         WrittenEarlier,        Exact(_) | Named(_))                => Rule::InferLateSource,
        (_,         _,                     Exact(Given))                       => Rule::InferPermittedMatch,
        (NoSource,  _,                     Named(Given) | Sole)                => Rule::InferPermittedCandidate,
        (_,         CarriedOver,           External)                           => Rule::WitnessManifest,
        (_,         _,                     External)                           => Rule::InferManifest,
        (NoSource,  CarriedOver,           Remote)                             => Rule::InferRemote,
        (_,         _,                     _)                                  => Rule::IgnoreUnvouchedMarkers,
    }
}

impl Rule {
    pub fn action(self) -> Action {
        match self {
            Self::FollowRecreatedSource | Self::WitnessAgentsMarkers | Self::WitnessManifest => {
                Action::Record(Evidence::Witnessed)
            }
            Self::InferRecreatedSource
            | Self::InferSoleSource
            | Self::InferLateSource
            | Self::InferPermittedMatch
            | Self::InferPermittedCandidate
            | Self::InferManifest
            | Self::InferRemote => Action::Record(Evidence::Inferred),
            Self::RecordAgentOnly => Action::RecordAgent,
            Self::KeepWitnessed | Self::KeepInferred | Self::IgnoreUnvouchedMarkers => Action::Keep,
        }
    }
}
