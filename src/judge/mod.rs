//! What the objects mean: how each copy stands toward its source. The commands and the server's counts both
//! ask here. Like the decision, it has no I/O.
//!
//! A healthy state takes a [`Ground`], and `orphaned`, `untargeted` and `stale` each take positive evidence. So
//! knowing less leads to none of them. It leads to an unknown state, with the cause.
//!
//! `recorded`, `unrecorded` and `remote` are the ways to find a copy's source. Each hands it to `comparison`.
//! `sealed` allows for a record that does not open, and `stubs` judges what a copier has yet to write. `targets` starts from the sources, `operators`
//! from their custom resources, and `synced` from both ends of what kcp's agent syncs.
//! `audit` and `rotation` say what many findings come to.

pub mod audit;
mod authorship;
mod bodies;
mod cause;
mod comparison;
mod content;
mod copy;
pub mod exceptions;
pub mod family;
mod finding;
mod ground;
mod inquiry;
mod link;
mod markers;
pub mod operators;
pub mod published;
mod recorded;
pub mod remote;
pub mod rollout;
pub mod rotation;
mod sealed;
mod snapshot;
mod state;
mod stubs;
mod sync_fault;
pub mod synced;
mod targets;
#[cfg(test)]
mod tests;
mod unmarked;
mod unrecorded;
mod unseen;
mod verdict;

pub use authorship::Authorship;
pub use bodies::Needs;
pub use cause::Cause;
pub use content::{Content, Encoding, is_redacted, stand_in_for};
pub use copy::{Depth, Summary, findings, summaries_by_metadata};
pub use finding::Finding;
pub use ground::Ground;
pub use link::{Excuse, Finalizer, HOME, Link, Location, Reference};
pub use markers::causes_of;
pub use snapshot::Snapshot;
pub use state::{Counted, Pruning, State};
pub use sync_fault::SyncFault;
pub use targets::{MissingCopies, MissingSearch, Targets, Window};
pub use unmarked::Unmarked;
pub use unrecorded::CREATION_SLACK;
pub use unseen::{Unseen, Why};
