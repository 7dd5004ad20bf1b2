//! The rows of one table, by number and in order of namespace and name.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use once_cell::race::OnceBox;
use parking_lot::Mutex;
use slab::Slab;
use smol_str::SmolStr;

use super::{Row, row::Packed};
use crate::object::{NamespaceList, Object};

/// The objects that were looked up stay unpacked, up to about this much.
const UNPACKED_BYTES: usize = 8 << 20;
const TRIMMED_AT_ONCE: usize = 256;

/// An object keeps its number while its name exists. The number is then given to another.
pub type Id = u32;

struct Slot {
    packed: Packed,
    unpacked: OnceBox<Object>,
}

#[derive(Default)]
struct Unpacked {
    oldest_first: VecDeque<(Id, usize)>,
    bytes: usize,
}

#[derive(Default)]
pub struct Store {
    slots: Slab<Slot>,
    /// Of the few objects that have any.
    lists: BTreeMap<Id, Box<[Arc<NamespaceList>]>>,
    /// In name order. Lists arrive in that order, and any other insert moves 4 bytes for each later name.
    namespaces: BTreeMap<SmolStr, Vec<Id>>,
    unpacked: Mutex<Unpacked>,
}

impl Store {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn packed(&self, id: Id) -> Option<&Packed> {
        self.slots.get(id as usize).map(|slot| &slot.packed)
    }

    /// The object stays unpacked until it changes, or [`Self::trim`] comes to it.
    pub fn object(&self, id: Id) -> Option<&Object> {
        let slot = self.slots.get(id as usize)?;
        Some(slot.unpacked.get_or_init(|| {
            let bytes = slot.packed.unpacked_bytes();
            let mut unpacked = self.unpacked.lock();
            unpacked.oldest_first.push_back((id, bytes));
            unpacked.bytes += bytes;
            drop(unpacked);
            self.unpack(id).unwrap_or_default().into()
        }))
    }

    /// For a walk over many objects, which would otherwise all stay unpacked.
    pub fn unpack(&self, id: Id) -> Option<Object> {
        Some(Object { namespace_lists: self.lists.get(&id).cloned().unwrap_or_default(), ..self.packed(id)?.unpack() })
    }

    fn position(&self, ids: &[Id], name: &str) -> Result<usize, usize> {
        ids.binary_search_by_key(&Some(name.as_bytes()), |id| self.packed(*id).map(Packed::name))
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<Id> {
        let ids = self.namespaces.get(namespace)?;
        self.position(ids, name).ok().map(|position| ids[position])
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.namespaces.values().flatten().copied()
    }

    pub fn starting_with<'a>(&'a self, namespace: &str, prefix: &'a str) -> impl Iterator<Item = Id> + use<'a> {
        let ids = self.namespaces.get(namespace).map_or(&[][..], Vec::as_slice);
        let (Ok(first) | Err(first)) = self.position(ids, prefix);
        let has_prefix = |id: &Id| self.packed(*id).is_some_and(|packed| packed.name().starts_with(prefix.as_bytes()));
        ids[first..].iter().copied().take_while(has_prefix)
    }

    /// The same, from `name` on, and then those before it.
    pub fn starting_with_from<'a>(
        &'a self,
        namespace: &str,
        prefix: &'a str,
        name: &str,
    ) -> impl Iterator<Item = Id> + use<'a> {
        let ids = self.namespaces.get(namespace).map_or(&[][..], Vec::as_slice);
        let (Ok(first) | Err(first)) = self.position(ids, prefix);
        let (Ok(middle) | Err(middle)) = self.position(ids, name);
        let has_prefix = |id: &Id| self.packed(*id).is_some_and(|packed| packed.name().starts_with(prefix.as_bytes()));
        ids[middle..].iter().copied().take_while(has_prefix).chain(ids[first..middle.max(first)].iter().copied())
    }

    pub fn holds(&self, id: Id, row: &Row) -> bool {
        self.packed(id) == Some(&row.packed) && *self.lists.get(&id).map_or(&[][..], AsRef::as_ref) == *row.lists
    }

    /// Takes the place of any row of that name.
    pub fn put(&mut self, row: Row) -> Id {
        let (namespace, name) = row.namespace_and_name();
        let ids = self.namespaces.get(namespace).map_or(&[][..], Vec::as_slice);
        let place = self.position(ids, name).map(|position| ids[position]);
        let namespace = SmolStr::from(namespace);
        let slot = Slot { packed: row.packed, unpacked: OnceBox::new() };
        let id = match place {
            Ok(id) => {
                self.slots[id as usize] = slot;
                id
            }
            Err(position) => {
                let id = self.slots.insert(slot) as Id;
                self.namespaces.entry(namespace).or_default().insert(position, id);
                id
            }
        };
        match row.lists.is_empty() {
            true => self.lists.remove(&id),
            false => self.lists.insert(id, row.lists),
        };
        id
    }

    pub fn remove(&mut self, id: Id) {
        let Some(head) = self.packed(id).map(Packed::head) else { return };
        let namespace = SmolStr::from(head.namespace);
        let position = self.namespaces.get(&namespace).and_then(|ids| self.position(ids, head.name).ok());
        if let Some((ids, position)) = self.namespaces.get_mut(&namespace).zip(position) {
            ids.remove(position);
            if ids.is_empty() {
                self.namespaces.remove(&namespace);
            }
        }
        self.slots.remove(id as usize);
        self.lists.remove(&id);
    }

    pub fn needs_trim(&self) -> bool {
        self.unpacked.lock().bytes > UNPACKED_BYTES
    }

    /// Packs some of the objects away that were unpacked first.
    pub fn trim(&mut self) {
        let unpacked = self.unpacked.get_mut();
        for _ in 0..TRIMMED_AT_ONCE {
            let is_over = unpacked.bytes > UNPACKED_BYTES;
            let Some((id, bytes)) = unpacked.oldest_first.pop_front_if(|_| is_over) else { return };
            unpacked.bytes -= bytes;
            if let Some(slot) = self.slots.get_mut(id as usize) {
                slot.unpacked = OnceBox::new();
            }
        }
    }
}
