//! The one way in which the inventory reads: a page of objects at a time, from a cluster or from a dump.

use std::sync::Arc;

use futures_util::future::LocalBoxFuture;

use crate::{
    cluster::Error,
    index::Scope,
    judge::Why,
    object::{Catalog, Kind, Object},
};

/// An error ends the command. A refusal of one read is no error, but a [`Page`] with a gap.
pub type Pending<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;

/// Takes an object's metadata and its JSON. It may be called on another thread, and keeps what it needs.
pub type Visit = Arc<dyn Fn(Object, &str) + Send + Sync>;

pub trait Reader {
    fn origin(&self) -> Origin<'_>;

    fn discover(&self) -> Pending<'_, Discovery>;

    /// Visits each object of one page. One that does not decode is visited as [`Object::unreadable`].
    fn read<'a>(&'a self, request: Request<'a>, visit: Visit) -> Pending<'a, Page>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin<'a> {
    /// With the API server's address.
    Cluster(&'a str),
    Dump,
    /// A List with no items.
    EmptyDump,
}

pub struct Discovery {
    pub catalog: Catalog,
    /// A server that is starting answers before it knows all its kinds.
    pub is_ready: bool,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kind: &'a Kind,
    pub scope: &'a Scope,
    pub extent: Extent,
    /// Empty for the first page, and then what the last one gave as `next`.
    pub page: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Metadata,
    Whole,
}

#[derive(Default)]
pub struct Page {
    /// The list's resourceVersion, if it has one.
    pub version: String,
    /// Empty for the last page.
    pub next: String,
    /// Set on the last page if the scope may have more objects than were visited.
    pub gap: Option<Why>,
}

/// Returns the error if it would meet every other kind too. A CRD's conversion webhook that is down does not.
pub fn fault_of_one_kind(error: Error) -> Result<Why, Error> {
    match error {
        Error::Refused { code, message } if code != 401 => Ok(Why::Refused { status: code, message }),
        Error::Timeout => Ok(Why::GroupDown),
        Error::Undecodable(_) => Ok(Why::Undecodable),
        _ => Err(error),
    }
}
