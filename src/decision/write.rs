//! What a decision is about: an object, and who writes it.

use crate::{
    object::{Kind, Object},
    policy::User,
};

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub kind: &'a Kind,
    pub object: &'a Object,
    /// The stored object; none on CREATE.
    pub old: Option<&'a Object>,
    pub writer: Writer<'a>,
    /// The object may be too large to be kept in an annotation. Only admission knows.
    pub is_large: bool,
    /// Decide as if observing policies were in force.
    pub rehearse: bool,
}

impl<'a> Write<'a> {
    /// No write at all: what should this stored object look like?
    pub fn repair(kind: &'a Kind, object: &'a Object) -> Self {
        Self { kind, object, old: Some(object), writer: Writer::Repair, is_large: false, rehearse: false }
    }
}

#[derive(Clone, Copy)]
pub enum Writer<'a> {
    User(&'a User),
    /// A write through a subresource, which is never a copy, whoever makes it.
    Subresource,
    Repair,
    /// Repair's empty patch, at admission. This replica may know less than the leader does, so it releases
    /// no finalizer, and drops no entry but that of the agent whom the leader names.
    Stamp {
        retracting: Option<&'a str>,
    },
}
