//! What can be wrong between a consumer's object in kcp and its copy on the service cluster.

use std::fmt;

use smol_str::SmolStr;

use super::State;
use crate::{
    object::Resource,
    record::Source,
    syncagent::marks::command_to_free,
    words::{listed, quoted},
};

#[derive(Clone, Debug, PartialEq)]
pub enum SyncFault {
    /// The object lacks the agent's finalizer.
    NotSeenByAgent,
    NotCreated,
    /// With the PublishedResource.
    LeftOutByFilter(String),
    /// The synced object names it, and it does not exist.
    RelatedAbsent,
    RelatedNotCopied,
    ClaimNotAccepted(Resource),
    /// These two have dotted paths.
    FieldsDiffer(Vec<String>),
    StatusBehind(Vec<String>),
    CopyNotDeleted,
    /// With the copy's finalizers.
    DeletionWaits(Vec<SmolStr>),
    /// With the id of the workspace.
    Unbound(SmolStr),
    /// With the synced object for which a related resource was copied.
    UserGone(Source),
    UserBehind,
}

impl SyncFault {
    pub(super) fn classify(&self) -> (State, &'static str) {
        match self {
            Self::NotSeenByAgent | Self::NotCreated | Self::RelatedNotCopied => (State::Missing, "NoCopy"),
            Self::LeftOutByFilter(_) => (State::Missing, "LeftOutByFilter"),
            Self::RelatedAbsent => (State::Missing, "RelatedResourceAbsent"),
            Self::ClaimNotAccepted(_) => (State::Unreadable, "ClaimNotAccepted"),
            Self::FieldsDiffer(_) => (State::Diverged, "ContentDiffers"),
            Self::StatusBehind(_) => (State::Diverged, "StatusBehind"),
            Self::CopyNotDeleted | Self::DeletionWaits(_) => (State::Diverged, "DeletionWaits"),
            Self::Unbound(_) => (State::Orphaned, "WorkspaceUnbound"),
            Self::UserGone(_) => (State::Untargeted, "SyncedObjectGone"),
            Self::UserBehind => (State::Unresolved, "SyncedObjectBehind"),
        }
    }
}

impl fmt::Display for SyncFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = |paths: &[String]| listed(&Vec::from_iter(paths.iter().map(|path| quoted(path))));
        match self {
            Self::UserBehind => write!(f, "the synced object's copy is behind, and may name another source for this"),
            Self::NotSeenByAgent => {
                write!(f, "the agent has not seen the source, which lacks its finalizer; is it running?")
            }
            Self::NotCreated => {
                write!(
                    f,
                    "the agent has seen the source and made no copy; its log says whether this cluster refused that"
                )
            }
            Self::LeftOutByFilter(name) => write!(f, "the filter of PublishedResource {name} leaves the source out"),
            Self::RelatedAbsent => write!(f, "the synced object names it, and it does not exist"),
            Self::RelatedNotCopied => write!(f, "the source is a related resource, and the agent has no copy of it"),
            Self::ClaimNotAccepted(resource) => write!(
                f,
                "the workspace has not accepted the claim on {resource}, so neither the agent nor we can reach them. \
                 If one has our finalizer, the consumer frees it with `{}`",
                command_to_free("")
            ),
            Self::FieldsDiffer(fields) => write!(f, "it differs from the source at {}", paths(fields)),
            Self::StatusBehind(fields) => write!(f, "the source's status is behind the copy's at {}", paths(fields)),
            Self::CopyNotDeleted => {
                write!(f, "the source is being deleted, and waits for the agent to delete this copy")
            }
            Self::DeletionWaits(finalizers) => {
                write!(f, "it is being deleted, and the agent waits for its finalizers: {}", listed(finalizers))
            }
            Self::Unbound(id) => write!(f, "workspace {id} has been deleted, or no longer binds the export"),
            Self::UserGone(user) => write!(f, "it was copied for {user}, which does not exist"),
        }
    }
}
