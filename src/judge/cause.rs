//! Why a copy is not healthy: a code for programs, and a sentence for people.

use std::{fmt, sync::Arc};

use smol_str::SmolStr;

use super::{State, Unseen, operators::OperatorFault, sync_fault::SyncFault};
use crate::{
    decision::view::Gap,
    record::Source,
    words::{listed, quoted},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    InOtherCluster,
    Unseen(Box<Unseen>),
    /// The markers give this for a kcp workspace, and it cannot be the id of one.
    ClusterIdInvalid(SmolStr),
    /// With the copy's kind.
    NotPublished(SmolStr),
    /// The copy's and the source's resourceVersion.
    SourceChanged {
        stated: SmolStr,
        current: SmolStr,
    },
    ContentEdited,
    ContentDiffers,
    /// With the source, if one was ever known.
    SourceGone(Option<Box<Source>>),
    /// With the tool's flag that would make it copy all the same.
    NotPermitted {
        sources: Vec<Source>,
        unless_flag: Option<String>,
    },
    SourceRecreated,
    /// These three have the sources that target the name.
    NoCopy(Arc<[Source]>),
    NameTaken(Arc<[Source]>),
    SeveralTargeting(Arc<[Source]>),
    Gap(Gap),
    ContentUnread,
    RecordSealed,
    ProfileUnknown {
        are_policies_known: bool,
    },
    SourceUndisclosed,
    SourceNeverFound,
    /// It takes whichever objects a search finds, in this namespace or in one that it does not state.
    SourcesSearched(Option<SmolStr>),
    /// With the cluster that the markers name.
    MayBeRemote(Option<SmolStr>),
    SeveralSources(Vec<Source>),
    Unconfirmed(Box<Source>),
    OtherUid(Box<Source>),
    OtherHistory(Box<Source>),
    NoLongerOffered(Box<Source>),
    /// With the tool's flag that turns its check off.
    CopiedWithoutPermission(String),
    MarkersChanged(Box<Source>),
    MarkersCopied(CopiedMarkers),
    MarkersRemoved,
    /// They would be the same on an object that someone had saved from the copy.
    MarkersUnconfirmed,
    /// With the names of their profiles.
    SeveralCopiers(Vec<String>),
    Sync(Box<SyncFault>),
    Operator(Box<OperatorFault>),
    Unfilled(Unfilled),
}

/// Why a stub has not been given its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unfilled {
    NamesNoSource,
    SourceAbsent,
    NotPermitted,
    NotWritten,
}

/// How it shows that someone other than the tool put its markers on an object.
#[derive(Clone, Debug, PartialEq)]
pub enum CopiedMarkers {
    OlderThanObject,
    NameIsNot(SmolStr),
    OtherWriter,
    SameAs(Box<Source>),
}

impl From<SyncFault> for Cause {
    fn from(fault: SyncFault) -> Self {
        Self::Sync(fault.into())
    }
}

impl Cause {
    pub fn state(&self) -> State {
        self.classify().0
    }

    pub fn code(&self) -> &'static str {
        self.classify().1
    }

    pub fn sync_fault(&self) -> Option<&SyncFault> {
        if let Self::Sync(fault) = self { Some(fault) } else { None }
    }

    fn classify(&self) -> (State, &'static str) {
        match self {
            Self::InOtherCluster => (State::Remote, "SourceInOtherCluster"),
            Self::Unseen(unseen) => (State::Unreadable, unseen.code()),
            Self::ClusterIdInvalid(_) => (State::Unresolved, "ClusterIdInvalid"),
            Self::NotPublished(_) => (State::Unresolved, "KindNotPublished"),
            Self::SourceChanged { .. } => (State::Stale, "SourceChanged"),
            Self::ContentEdited => (State::Edited, "ContentEdited"),
            Self::ContentDiffers => (State::Diverged, "ContentDiffers"),
            Self::SourceGone(_) => (State::Orphaned, "SourceGone"),
            Self::NotPermitted { .. } => (State::Untargeted, "SourceDoesNotPermit"),
            Self::SourceRecreated => (State::Recreated, "SourceRecreated"),
            Self::NoCopy(_) => (State::Missing, "NoCopy"),
            Self::NameTaken(_) => (State::Missing, "NameTaken"),
            Self::SeveralTargeting(_) => (State::Conflict, "SeveralSourcesTarget"),
            Self::Gap(Gap::Unread(_) | Gap::WatchBehind(_)) => (State::Unreadable, "NotRead"),
            Self::Gap(Gap::MissingField { .. }) => (State::Unresolved, "FieldMissing"),
            Self::Gap(Gap::MalformedMarker(_)) => (State::Unresolved, "MarkerMalformed"),
            Self::Gap(Gap::RuleNotUnderstood { .. }) => (State::Unresolved, "RuleNotUnderstood"),
            Self::Gap(Gap::OwnerChainTooLong) => (State::Unresolved, "OwnerChainTooLong"),
            Self::Gap(Gap::TooManyRules) => (State::Unresolved, "TooManyRules"),
            Self::ContentUnread => (State::Unreadable, "ContentNotRead"),
            Self::RecordSealed => (State::Unreadable, "RecordSealed"),
            Self::ProfileUnknown { are_policies_known: false } => (State::Unreadable, "PoliciesNotRead"),
            Self::ProfileUnknown { are_policies_known: true } => (State::Unresolved, "PolicyGone"),
            Self::SourceUndisclosed => (State::Unresolved, "SourceUndisclosed"),
            Self::SourceNeverFound => (State::Unresolved, "SourceNeverFound"),
            Self::SourcesSearched(_) => (State::Unresolved, "SourcesSearched"),
            Self::MayBeRemote(_) => (State::Unresolved, "SourceMayBeRemote"),
            Self::SeveralSources(_) => (State::Unresolved, "SeveralSources"),
            Self::Unconfirmed(_) => (State::Unresolved, "SourceUnconfirmed"),
            Self::OtherUid(_) | Self::OtherHistory(_) => (State::Unresolved, "OnlyANamesake"),
            Self::NoLongerOffered(_) => (State::Unresolved, "SourceNotOffered"),
            Self::CopiedWithoutPermission(_) => (State::Unresolved, "CopiedWithoutPermission"),
            Self::MarkersChanged(_) => (State::Unresolved, "MarkersChanged"),
            Self::MarkersCopied(_) => (State::Unresolved, "MarkersCopied"),
            Self::MarkersRemoved => (State::Unresolved, "MarkersRemoved"),
            Self::MarkersUnconfirmed => (State::Unresolved, "MarkersUnconfirmed"),
            Self::SeveralCopiers(_) => (State::Unresolved, "SeveralCopiers"),
            Self::Sync(fault) => fault.classify(),
            Self::Operator(fault) => fault.classify(),
            Self::Unfilled(Unfilled::NamesNoSource) => (State::Unfilled, "MarkerMalformed"),
            Self::Unfilled(Unfilled::SourceAbsent) => (State::Unfilled, "SourceGone"),
            Self::Unfilled(Unfilled::NotPermitted) => (State::Unfilled, "SourceDoesNotPermit"),
            Self::Unfilled(Unfilled::NotWritten) => (State::Unfilled, "NotWritten"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InOtherCluster => write!(f, "the source is in another cluster, and was not checked"),
            Self::Unseen(unseen) => unseen.fmt(f),
            Self::Sync(fault) => fault.fmt(f),
            Self::Operator(fault) => fault.fmt(f),
            Self::Unfilled(why) => f.write_str(match why {
                Unfilled::NamesNoSource => "it asks for content, but names no other object as namespace/name",
                Unfilled::SourceAbsent => "it asks for the content of an object that does not exist",
                Unfilled::NotPermitted => {
                    "it asks for content, and the source does not permit a copy in this namespace"
                }
                Unfilled::NotWritten => {
                    "it asks for content that the source permits, and the copier has not written it"
                }
            }),
            Self::ClusterIdInvalid(id) => {
                write!(f, "{} is not the id of a kcp workspace, and was not looked up", quoted(id))
            }
            Self::NotPublished(kind) => write!(f, "no PublishedResource says which kind a {kind} has in kcp"),
            Self::SourceChanged { stated, current } => {
                write!(f, "it was copied from resourceVersion {}, and the source is at {current}", quoted(stated))
            }
            Self::ContentEdited => write!(f, "its content differs from the source's at the same resourceVersion"),
            Self::ContentDiffers => {
                write!(f, "its content differs from the source's, and no version says which of them changed")
            }
            Self::SourceGone(Some(source)) => write!(f, "{source} does not exist"),
            Self::SourceGone(None) => write!(f, "no object exists that its markers could mean"),
            Self::NotPermitted { sources, unless_flag } => {
                write!(f, "a copy in this namespace is not permitted by {}", listed(sources))?;
                unless_flag.iter().try_for_each(|flag| write!(f, ", unless the copier runs with {flag}"))
            }
            Self::SourceRecreated => write!(f, "the source has been deleted and made again: its uid has changed"),
            Self::NoCopy(sources) => write!(f, "this namespace is a target of {}, and has no copy", listed(sources)),
            Self::NameTaken(sources) => {
                write!(f, "this namespace is a target of {}, and another object has the name", listed(sources))
            }
            Self::SeveralTargeting(sources) => write!(f, "several sources target this name: {}", listed(sources)),
            Self::Gap(gap) => gap.fmt(f),
            Self::ContentUnread => {
                write!(f, "its content or the source's was not read, and nothing else shows that it is up to date")
            }
            Self::RecordSealed => write!(f, "its record cannot be opened here"),
            Self::ProfileUnknown { are_policies_known: false } => {
                write!(f, "the policy that marked it was not read, and no built-in profile fits it")
            }
            Self::ProfileUnknown { are_policies_known: true } => {
                write!(f, "the policy that marked it is gone, and no built-in profile fits it")
            }
            Self::SourceUndisclosed => write!(f, "the copier does not say what the source is"),
            Self::SourceNeverFound => write!(f, "the agent wrote it, but no source has been found for its markers"),
            Self::SourcesSearched(Some(namespace)) => {
                write!(f, "it reads whatever a search finds in namespace {}", quoted(namespace))
            }
            Self::SourcesSearched(None) => write!(f, "it reads from a namespace that only its operator's flags give"),
            Self::MayBeRemote(cluster) => {
                write!(f, "no source is in this cluster, but this copier also copies between clusters")?;
                cluster.iter().try_for_each(|cluster| write!(f, "; the markers name the cluster {}", quoted(cluster)))
            }
            Self::SeveralSources(sources) => {
                write!(f, "no object matches its markers exactly, and each of {} permits the copy", listed(sources))
            }
            Self::Unconfirmed(source) => write!(f, "its markers point at {source}, but nothing there confirms them"),
            Self::OtherUid(source) => write!(f, "{source} does not have the uid that the markers state"),
            Self::OtherHistory(source) => {
                write!(f, "{source} has the right name, but cannot have had the resourceVersion that was copied")
            }
            Self::NoLongerOffered(source) => {
                write!(f, "nothing of this name offers itself for copying; {source} may have done so before")
            }
            Self::CopiedWithoutPermission(flag) => {
                write!(
                    f,
                    "the source does not permit it; either the copier runs with {flag}, or someone else wrote the markers"
                )
            }
            Self::MarkersChanged(source) => {
                write!(f, "its record names {source}, but its markers have changed since and may mean another")
            }
            Self::MarkersCopied(CopiedMarkers::OlderThanObject) => {
                write!(
                    f,
                    "its markers are older than the object, so it was saved or restored from a copy and no tool made it"
                )
            }
            Self::MarkersCopied(CopiedMarkers::NameIsNot(name)) => {
                write!(f, "its markers are those of a copy named {name}, so it was saved from that and no tool made it")
            }
            Self::MarkersCopied(CopiedMarkers::OtherWriter) => {
                write!(f, "its copier wrote none of its data, so it was saved or restored from a copy")
            }
            Self::MarkersCopied(CopiedMarkers::SameAs(original)) => {
                write!(f, "its markers and its data are those of {original}, so it was saved from that")
            }
            Self::MarkersRemoved => write!(f, "it has a record, but no longer the markers by which it is compared"),
            Self::MarkersUnconfirmed => {
                write!(f, "no source wants it, but it has no record, and a saved copy would have the same markers")
            }
            Self::SeveralCopiers(profiles) => {
                write!(f, "it has the markers of {}, and any of them may have come with the source", listed(profiles))
            }
        }
    }
}
