//! What is worked out from an object once, when it is stored.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    index::{LookupKeys, Retention, Term, TermHash},
    object::{Kind, Map, Object},
};

/// An object that names more than this is a candidate for every name.
pub(super) const MAX_TERMS: usize = 64;

/// Roughly what an unpacked object takes, and each key or value in it.
pub(super) const OBJECT_BYTES: usize = 400;

pub(super) const ITEM_BYTES: usize = 48;

/// What a table needs to know of an object without unpacking it.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub is_offer: bool,
    /// It has marks of ours that are its own.
    pub is_marked: bool,
    /// It is being deleted, and has a finalizer of ours.
    pub is_dying: bool,
    pub is_unreadable: bool,
    /// Its labels, annotations, owners, finalizers and the values of its fields.
    pub(super) items: usize,
    pub(super) copy_key: Option<usize>,
    pub(super) terms: Vec<TermHash>,
}

impl Facts {
    pub(super) fn of(object: &Object, kind: &Kind, Retention { extracts, keys, pruning }: &Retention) -> Self {
        let has = |key| object.annotations.contains(key) || object.labels.contains(key);
        let namespace = &object.namespace;
        let name = &object.name;
        let version = &object.resource_version;
        let is_offer = keys.offers.iter().any(|key| has(key));
        let mut terms = Vec::new();
        // Only the commands look for any object by its version, and they prune nothing.
        terms.extend(pruning.is_none().then_some(Term::Version(version)));
        if is_offer {
            terms.push(Term::OfferAt { name, version });
            let prefixes = offered_prefixes(object, keys).unwrap_or([""].into());
            terms.extend(prefixes.into_iter().map(|prefix| Term::OfferTo { name, prefix }));
        }
        let values = || object.fields.iter().flat_map(|(_, values)| values);
        let named: BTreeSet<_> = values().filter_map(Value::as_str).collect();
        match named.len() > MAX_TERMS || extracts.iter().any(|extract| object.field(&extract.path).is_none()) {
            true => terms.push(Term::MayRefer { namespace }),
            false => terms.extend(named.into_iter().map(|name| Term::Refers { namespace, name })),
        }
        let lists = object.owners.len() * 2 + object.finalizers.len() + values().map(items_in).sum::<usize>();
        Self {
            is_offer,
            is_marked: object.is_marked() && !object.is_passed_through(kind),
            is_dying: object.is_deleting() && object.holders().next().is_some(),
            is_unreadable: object.is_unreadable,
            items: object.labels.iter().count() + object.annotations.iter().count() + lists,
            copy_key: keys.copies.iter().position(|key| has(key)),
            terms: terms.into_iter().map(Term::hashed).collect(),
        }
    }
}

pub(super) fn items_in(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(items_in).sum(),
        Value::Object(map) => map.values().map(|value| 1 + items_in(value)).sum(),
        _ => 0,
    }
}

/// The object is offered to no namespace whose name starts with none of these. `None` if it may be offered to any.
pub(super) fn offered_prefixes<'a>(object: &'a Object, keys: &LookupKeys) -> Option<BTreeSet<&'a str>> {
    let mut prefixes = BTreeSet::new();
    for key in &keys.offers {
        for text in Map::BOTH.into_iter().filter_map(|map| object.keys(map).get(key)) {
            let lists = object.namespace_lists.iter().filter(|list| list.text() == text && keys.lists.contains(key));
            let of_key: Vec<_> = lists.flat_map(|list| list.prefixes()).collect();
            prefixes.extend(Some(of_key).filter(|of_key| !of_key.is_empty())?);
        }
    }
    (prefixes.len() <= MAX_TERMS).then_some(prefixes)
}
