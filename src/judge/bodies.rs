//! What has been read of objects' bodies, and the list of what a question has asked for.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
};

use super::{Authorship, Content};
use crate::{
    decision::view::{Read, Stored},
    object::Address,
};

/// What a question consulted. Reading what is lacking of it may turn an unknown into an answer.
#[derive(Default)]
pub struct Needs {
    pub reads: BTreeSet<Read>,
    pub contents: BTreeSet<Address>,
    pub authorships: BTreeSet<Address>,
}

impl Needs {
    pub fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.contents.is_empty() && self.authorships.is_empty()
    }

    pub fn add(&mut self, more: Self) {
        self.reads.extend(more.reads);
        self.contents.extend(more.contents);
        self.authorships.extend(more.authorships);
    }
}

/// `None` stands for a body that was asked for in vain.
#[derive(Default)]
pub struct Bodies {
    pub contents: HashMap<Address, Option<Content>>,
    pub authorships: HashMap<Address, Option<Authorship>>,
}

pub enum Body<T> {
    Read(T),
    Unread,
    /// The judgement is by metadata alone, as the server's is.
    NotSought,
}

/// The judge's only way to the bodies of one cluster. It notes each question, as a view of the index does.
pub struct BodyView<'a> {
    bodies: Option<&'a Bodies>,
    needs: RefCell<Needs>,
}

impl<'a> BodyView<'a> {
    pub fn new(bodies: Option<&'a Bodies>) -> Self {
        Self { bodies, needs: RefCell::default() }
    }

    pub fn take_needs(&self) -> Needs {
        self.needs.take()
    }

    /// A body of another version than the metadata that we hold belongs to another moment.
    pub fn content(&self, of: Stored<'_>) -> Body<&'a Content> {
        let Some(bodies) = self.bodies else { return Body::NotSought };
        self.needs.borrow_mut().contents.insert(of.address());
        let content = bodies.contents.get(&of.address()).and_then(Option::as_ref);
        content.filter(|it| it.resource_version == of.object.resource_version).map_or(Body::Unread, Body::Read)
    }

    pub fn authorship(&self, of: Stored<'_>) -> Body<&'a Authorship> {
        let Some(bodies) = self.bodies else { return Body::NotSought };
        self.needs.borrow_mut().authorships.insert(of.address());
        let authorship = bodies.authorships.get(&of.address()).and_then(Option::as_ref);
        authorship.filter(|it| it.resource_version == of.object.resource_version).map_or(Body::Unread, Body::Read)
    }
}
