//! What to believe about a copy's origin. The facts are classified first, and one table then says
//! what the record gets. Each row keeps two promises:
//!
//! - **Never a wrong origin.** `witnessed` takes the agent's own write of the markers. Anything less
//!   is `inferred`, and what is not known is left out.
//! - **Private by default.** Markers that a tenant may have typed lead only to a source that permits
//!   the copy, so they reveal nothing that the tenant could not have had copied.

use super::{
    Context, Writer,
    locate::{Located, SourceMatch},
    permission::{source_permits, tool_would_copy},
    reason::Reason,
    view::Answer,
};
use crate::{
    policy::{
        Policy,
        profile::{Locator, Method},
    },
    record::{Digest, Entry, Evidence, Source},
};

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

/// The part of a record's entry that says where the copy came from.
#[derive(Default)]
pub struct Origin {
    pub evidence: Option<Evidence>,
    pub markers: Digest,
    pub source: Option<Source>,
    pub is_restored: bool,
}

impl Origin {
    pub fn of(entry: &Entry) -> Self {
        Self {
            evidence: entry.evidence,
            markers: entry.markers,
            source: entry.source.clone(),
            is_restored: entry.is_restored,
        }
    }
}

/// One policy's reading of an object.
pub struct Reading<'a> {
    pub policy: &'a Policy,
    /// The digest of the markers.
    pub digest: Digest,
    pub located: Located<'a>,
    /// The agent's entry in the stored record.
    pub earlier: Option<&'a Entry>,
}

impl Reading<'_> {
    /// The origin to record, or `None` to keep the earlier one.
    pub fn origin(self, cx: &Context<'_>) -> Option<Origin> {
        let markers = self.markers(cx);
        let rule = rule(self.recorded(), markers, self.matched(cx, markers));
        cx.note(|| Reason::Trust { policy: self.policy.name.clone(), rule });
        let evidence = match rule.action() {
            Action::Keep => return None,
            Action::RecordAgent => return Some(Origin { markers: self.digest, ..Origin::default() }),
            Action::Record(evidence) => Some(evidence),
        };
        let source = match self.located.found {
            SourceMatch::Sole(source) if markers == Markers::Written => {
                let stated = self.located.locator.version().and_then(|marker| marker.read(cx.object));
                Some(Source { version: stated.unwrap_or_default(), ..source })
            }
            SourceMatch::Exact(source)
            | SourceMatch::Named(source)
            | SourceMatch::Sole(source)
            | SourceMatch::Remote(source) => Some(source),
            SourceMatch::External | SourceMatch::Undisclosed | SourceMatch::Unmatched(_) => None,
        };
        Some(Origin { evidence, markers: self.digest, source, is_restored: false })
    }

    fn recorded(&self) -> Recorded {
        match self.earlier.map(|entry| (entry, entry.evidence.filter(|_| entry.markers == self.digest))) {
            Some((_, Some(Evidence::Witnessed))) => Recorded::Witnessed,
            Some((_, Some(Evidence::Inferred))) => Recorded::Inferred,
            Some((entry, None)) if entry.source.is_some() => Recorded::OtherSource,
            _ => Recorded::NoSource,
        }
    }

    fn markers(&self, cx: &Context<'_>) -> Markers {
        let is_agents_write = matches!(cx.writer, Writer::User(_));
        let digest_of = |old| super::locate::marker_digest(cx, &self.policy.profile, old);
        if is_agents_write && cx.old.and_then(digest_of) != Some(self.digest) {
            Markers::Written
        } else if self.earlier.is_some_and(|entry| entry.markers == self.digest && entry.evidence.is_none()) {
            Markers::WrittenEarlier
        } else if is_agents_write {
            Markers::CarriedOver
        } else {
            Markers::Stored
        }
    }

    /// Whether the markers name some other object, and the source was found only by the copy's own name.
    fn is_namesake_of_last_resort(&self, cx: &Context<'_>) -> bool {
        let is_by_name = |locator: &Locator| matches!(locator.method, Method::SameName { .. });
        is_by_name(self.located.locator) && !self.policy.profile.locators_for(cx.object).all(is_by_name)
    }

    fn matched(&self, cx: &Context<'_>, markers: Markers) -> Match {
        let is_asked = matches!(markers, Markers::CarriedOver | Markers::Stored);
        let permission = |source: &Source| match is_asked
            && source_permits(cx, &self.policy.profile, self.located.locator, source) == Answer::Yes
        {
            true => Permission::Given,
            false => Permission::NotGiven,
        };
        let is_successor = |source: &Source| {
            let recorded = self.earlier.and_then(|entry| entry.source.as_ref());
            recorded.is_some_and(|recorded| recorded.uid != source.uid)
                && match self.recorded() {
                    Recorded::Witnessed => true,
                    Recorded::Inferred => {
                        markers == Markers::CarriedOver
                            && tool_would_copy(cx, &self.policy.profile, source) == Answer::Yes
                    }
                    Recorded::OtherSource | Recorded::NoSource => false,
                }
        };
        match &self.located.found {
            SourceMatch::Exact(source) => Match::Exact(permission(source)),
            SourceMatch::Named(source) if is_successor(source) => Match::NamedSuccessor,
            SourceMatch::Named(source) => Match::Named(permission(source)),
            // Had the markers' own guess been right, there would be no record, and a tenant would see that.
            SourceMatch::Sole(_) if is_asked && self.is_namesake_of_last_resort(cx) => Match::Nothing,
            SourceMatch::Sole(_) => Match::Sole,
            SourceMatch::Remote(_) => Match::Remote,
            SourceMatch::External => Match::External,
            SourceMatch::Undisclosed | SourceMatch::Unmatched(_) => Match::Nothing,
        }
    }
}
