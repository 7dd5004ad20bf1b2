//! What we know of kcp's api-syncagent, for `kcp-provider` and for the judge. It has no I/O.
//!
//! The agent copies a consumer's *synced object* from a workspace to the service cluster. A PublishedResource
//! says which kinds, and which *related resources* go along in either direction.

pub mod advice;
pub mod marks;
mod naming;
mod publication;
mod tag;
#[cfg(test)]
mod tests;

pub use naming::{Places, Workspace};
pub use publication::{MOST_PLACES, Mutations, Publication, Related, Side, publications};
pub use tag::{Tag, state_secret_name};

pub const PUBLISHED_RESOURCES: &str = "publishedresources.syncagent.kcp.io";
pub const PROFILE: &str = "api-syncagent";
pub const RELATED_PROFILE: &str = "api-syncagent-related";

/// The agent's finalizer, on synced objects and on related resources that come from kcp.
pub const CLEANUP: &str = "syncagent.kcp.io/cleanup";
/// A label on a copy, and an annotation on the APIExport.
pub const AGENT_NAME: &str = "syncagent.kcp.io/agent-name";
pub const CLUSTER_LABEL: &str = "syncagent.kcp.io/remote-object-cluster";
pub const SOURCE_NAMESPACE: &str = "syncagent.kcp.io/remote-object-namespace";
pub const SOURCE_NAME: &str = "syncagent.kcp.io/remote-object-name";
pub const WORKSPACE_PATH: &str = "syncagent.kcp.io/remote-object-workspace-path";
