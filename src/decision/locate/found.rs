//! What looking for a source can come to.

use crate::{decision::view::Gap, policy::profile::Locator, record::Source};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search {
    pub candidates: Vec<Candidate>,
    /// Set if there may be more candidates.
    pub gap: Option<Gap>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub source: Source,
    pub fit: Fit,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fit {
    Permits,
    /// Its rule was understood, and excludes the copy's namespace.
    Excludes,
    /// The tool copies without asking the source, so nothing on the source confirms the markers.
    NoRule,
    /// It is where the markers point, but its uid is not the one that they state.
    OtherUid,
    /// It cannot have had the stated resourceVersion: it is too new, or has never come that far.
    OtherHistory,
    Unknown(Gap),
}

impl Search {
    pub(super) fn with_gap(gap: Gap) -> Self {
        Self { candidates: Vec::new(), gap: Some(gap) }
    }

    pub fn of(candidate: Candidate) -> Self {
        Self { candidates: vec![candidate], gap: None }
    }

    pub fn is_incomplete(&self) -> bool {
        self.gap.is_some() || self.candidates.iter().any(|candidate| matches!(candidate.fit, Fit::Unknown(_)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum SourceMatch {
    /// It has, or once had, the resourceVersion or uid that the markers state.
    Exact(Source),
    /// The markers name it, and state nothing to check it by.
    Named(Source),
    /// Nothing matches exactly. Of all that the markers could mean, it alone permits the copy.
    Sole(Source),
    /// The markers name an object in another cluster.
    Remote(Source),
    /// The source is no object: a manifest, say.
    External,
    /// The tool does not say what the source is.
    Undisclosed,
    Unmatched(Search),
}

impl SourceMatch {
    /// The source, if it is an object in this cluster.
    pub fn local_source(&self) -> Option<&Source> {
        match self {
            Self::Exact(source) | Self::Named(source) | Self::Sole(source) => Some(source),
            Self::Remote(_) | Self::External | Self::Undisclosed | Self::Unmatched(_) => None,
        }
    }

    pub fn candidates(&self) -> &[Candidate] {
        if let Self::Unmatched(search) = self { &search.candidates } else { &[] }
    }

    /// Why there may be more candidates.
    pub fn gap(&self) -> Option<&Gap> {
        if let Self::Unmatched(search) = self { search.gap.as_ref() } else { None }
    }
}

#[derive(Clone)]
pub struct Located<'a> {
    pub locator: &'a Locator,
    pub found: SourceMatch,
}

/// What one locator makes of an object.
pub(super) enum Attempt {
    Match(SourceMatch),
    NotThisKind,
    UnknownKind(Gap),
}
