//! A write that an object needs, and how urgent it is.

use std::{sync::Arc, time::Instant};

use crate::{
    index::Id,
    object::{Address, Resource},
    yielding::Upstream,
};

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// The release of an object that is being deleted.
    Deletion,
    Release,
    /// A referrer has come, and the object lacks its finalizer.
    Hold,
    Other,
}

#[derive(Clone)]
pub struct Job {
    pub key: Key,
    pub address: Address,
    pub wanted: Wanted,
    /// As they were when the job fell due. If one has changed since, its copier goes first.
    pub sources: Arc<[Upstream]>,
    pub found_at: Instant,
}

/// The next write for an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wanted {
    pub priority: Priority,
    /// As in [`Step`].
    pub goal: u64,
}

/// An object's place in the index.
pub type Key = (Resource, Id);
