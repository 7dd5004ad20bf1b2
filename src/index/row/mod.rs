//! An object as a table keeps it. A row is made before the world's lock is taken, so that storing it is
//! a small and bounded step.

mod facts;
mod packing;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::{Retention, Term, TermHash};
use crate::object::{Kind, NamespaceList, Object};
pub use facts::Facts;
use facts::{ITEM_BYTES, OBJECT_BYTES};
pub use packing::Packed;

pub struct Row {
    pub(super) packed: Packed,
    pub(super) lists: Box<[Arc<NamespaceList>]>,
}

impl Row {
    /// The object is *bare* if pruning has left nothing of it but its identity.
    pub fn new(object: Object, kind: &Kind, retention: &Retention) -> Self {
        let is_bare = retention.pruning.is_some() && has_only_identity(&object);
        let facts = (!is_bare).then(|| Facts::of(&object, kind, retention));
        Self { packed: Packed::new(&object, facts.as_ref()), lists: object.namespace_lists }
    }

    pub fn namespace_and_name(&self) -> (&str, &str) {
        let head = self.packed.head();
        (head.namespace, head.name)
    }
}

fn has_only_identity(object: &Object) -> bool {
    let Object { namespace, name, uid, resource_version, .. } = object;
    let namespace = namespace.clone();
    let name = name.clone();
    let uid = uid.clone();
    let resource_version = resource_version.clone();
    *object == Object { namespace, name, uid, resource_version, ..Object::default() }
}

impl Packed {
    /// The terms under which a table finds the object.
    pub fn indexed_terms(&self) -> impl Iterator<Item = TermHash> + use<> {
        let head = self.head();
        let facts = self.facts();
        let namesake = Term::Namesake { name: head.name, copy_key: facts.copy_key };
        [namesake, Term::Uid(&head.uid())].map(Term::hashed).into_iter().chain(facts.terms)
    }

    /// The terms under which its coming or going is reported.
    pub fn reported_terms(&self) -> impl Iterator<Item = TermHash> + use<> {
        let head = self.head();
        let facts = self.facts();
        let namespace = head.namespace;
        let name = head.name;
        let of_any = [
            Term::Place { namespace, name },
            Term::Namespace(namespace),
            Term::Name(name),
            Term::numbered(namespace, name),
            Term::Uid(&head.uid()),
            Term::Version(&head.version()),
        ]
        .map(Term::hashed);
        of_any.into_iter().chain(facts.is_offer.then(|| Term::Offer(name).hashed())).chain(facts.terms)
    }

    /// Roughly what it takes in memory once it is unpacked.
    pub fn unpacked_bytes(&self) -> usize {
        OBJECT_BYTES + self.len() + self.facts().items * ITEM_BYTES
    }
}
