//! What an operator's resource shows to be wrong, and why it may prove no rotation although nothing is.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

use crate::{judge::State, record::Source, words::quoted_up_to};

/// Enough for an operator's error to name its cause.
const MESSAGE_CHARS: usize = 400;

#[derive(Clone, Debug, PartialEq)]
pub struct OperatorFault {
    pub resource: Source,
    pub what: Fault,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    Failed(Quote),
    Expired(Timestamp),
    Busy(Quote),
    GenerationUnseen {
        seen: i64,
        current: i64,
    },
    /// When it last read an object, and when that was written.
    InputChanged {
        read: Timestamp,
        written: Timestamp,
    },
    SpecNotPassedOn,
    NamesAnother,
    NotMade,
    MarkersLacking,
}

/// A part of a status.
#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    /// Such as `Ready=False`. All of it comes from the profile.
    pub part: String,
    /// The operator's own words. They may be empty.
    pub words: String,
}

impl OperatorFault {
    pub fn classify(&self) -> (State, &'static str) {
        match self.what {
            Fault::Failed(_) => (State::Failing, "OperatorFailed"),
            Fault::Expired(_) => (State::Failing, "Expired"),
            Fault::Busy(_) => (State::Stale, "OperatorBusy"),
            Fault::GenerationUnseen { .. } | Fault::SpecNotPassedOn => (State::Stale, "GenerationNotObserved"),
            Fault::InputChanged { .. } => (State::Stale, "SourceChanged"),
            Fault::NamesAnother => (State::Untargeted, "SourceNamesAnother"),
            Fault::NotMade => (State::Missing, "NoCopy"),
            Fault::MarkersLacking => (State::Unresolved, "MarkersLacking"),
        }
    }

    /// Whether the operator may have a newer value that it has not delivered.
    pub fn withholds_a_value(&self) -> bool {
        matches!(self.classify().0, State::Failing | State::Stale)
    }
}

impl fmt::Display for OperatorFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = &self.resource;
        match &self.what {
            Fault::Failed(quote) => write!(f, "{resource} reports {quote}"),
            Fault::Expired(time) => write!(f, "{resource} says that it expired at {time}"),
            Fault::Busy(quote) => write!(f, "{resource} is not done yet, and reports {quote}"),
            Fault::GenerationUnseen { seen, current } => {
                write!(f, "{resource} is at generation {current}, and its operator has got as far as {seen}")
            }
            Fault::InputChanged { read, written } => {
                write!(f, "it last read its source at {read}, and that was written at {written}")
            }
            Fault::SpecNotPassedOn => write!(f, "{resource} has another spec for it"),
            Fault::NamesAnother => write!(f, "{resource} no longer names it"),
            Fault::NotMade => write!(f, "{resource} names it, and it does not exist"),
            Fault::MarkersLacking => {
                write!(f, "{resource} names it, but it lacks that operator's markers, and may be someone else's")
            }
        }
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.part)?;
        if self.words.is_empty() { Ok(()) } else { write!(f, ": {}", quoted_up_to(&self.words, MESSAGE_CHARS)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unproven {
    /// An operator that states the generation of each sync has stated none.
    NotSeen,
    NoReport,
    NoGeneration,
    Frozen,
    Pinned,
    NoSyncTime,
    /// Neither times nor content show whether a sync or a write of the source came first.
    OrderUnknown,
}

impl Unproven {
    /// Whether the operator may have a sync to make, after which there would be proof.
    pub fn awaits_a_sync(self) -> bool {
        matches!(self, Self::NotSeen | Self::OrderUnknown)
    }
}

impl fmt::Display for Unproven {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotSeen => "its operator has not reported on it yet",
            Self::OrderUnknown => "it may have read the source before that write",
            Self::NoReport => "its operator reports no sync in a form that we know",
            Self::NoGeneration => "its operator does not say which generation it has synced",
            Self::Frozen => "its operator is set to leave the content as it is",
            Self::Pinned => "it is set to keep to one version",
            Self::NoSyncTime => "its operator does not say when it last synced",
        })
    }
}
