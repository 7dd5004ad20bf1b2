//! The questions that a table answers. A name that thousands of namespaces use costs each of them a
//! bounded amount.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::Table;
use crate::{
    index::{FormerHolder, Id, Term, row::Packed},
    object::{Object, Path},
};

/// Up to this many namesakes are all returned, whether or not they can matter.
const FEW: usize = 32;
/// A shortlist is cut off after this many objects, or once they take this much room.
const MOST: usize = 512;
const MOST_BYTES: usize = 8 << 20;

/// The fields, besides its name, that identify an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Identifier {
    Uid,
    ResourceVersion,
}

impl Identifier {
    pub fn field(self) -> &'static str {
        match self {
            Self::Uid => "metadata.uid",
            Self::ResourceVersion => "metadata.resourceVersion",
        }
    }

    pub fn term(self, value: &str) -> Term<'_> {
        match self {
            Self::Uid => Term::Uid(value),
            Self::ResourceVersion => Term::Version(value),
        }
    }

    fn of(self, packed: &Packed) -> SmolStr {
        match self {
            Self::Uid => packed.head().uid(),
            Self::ResourceVersion => packed.head().version(),
        }
    }
}

/// An object that offers itself for copying.
pub struct Offer<'a> {
    pub object: &'a Object,
    /// The resourceVersion of its creation, if the watch saw that.
    pub created_at_version: Option<u64>,
}

/// In order of namespace.
pub struct Shortlist<T> {
    pub items: Vec<T>,
    /// More objects could have mattered.
    pub is_cut_off: bool,
}

impl Table {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Object> {
        self.store.object(self.store.find(namespace, name)?)
    }

    /// Unlike [`Self::get`], it leaves the object packed.
    pub fn peek(&self, namespace: &str, name: &str) -> Option<Object> {
        self.store.unpack(self.store.find(namespace, name)?)
    }

    /// `None` also for a bare object, about which there is nothing to decide.
    pub fn peek_by_id(&self, id: Id) -> Option<Object> {
        self.store.packed(id).filter(|packed| !packed.is_bare()).and_then(|_| self.store.unpack(id))
    }

    /// In order of namespace and name.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.store.ids().filter_map(|id| self.store.object(id))
    }

    /// The namespace and the name of each object, in that order.
    pub fn places(&self) -> impl Iterator<Item = (&str, &str)> {
        self.store
            .ids()
            .filter_map(|id| self.store.packed(id))
            .map(Packed::head)
            .map(|head| (head.namespace, head.name))
    }

    /// The objects of a namespace whose names start with `prefix`.
    pub fn starting_with<'a>(&'a self, namespace: &str, prefix: &'a str) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.store.starting_with(namespace, prefix).filter_map(|id| self.store.object(id))
    }

    /// The objects whose names are `stem` and a number above `number`.
    pub fn numbered_above<'a>(
        &'a self,
        namespace: &str,
        stem: &'a str,
        number: u64,
    ) -> impl Iterator<Item = Object> + use<'a> {
        let number_of = move |id: Id| self.store.packed(id)?.head().name.strip_prefix(stem)?.parse::<u64>().ok();
        // In order of name, a higher number most often comes right after this one.
        let in_turn = self.store.starting_with_from(namespace, stem, &format!("{stem}{number}"));
        let above = in_turn.filter(move |id| number_of(*id) > Some(number));
        above.filter_map(|id| self.store.unpack(id))
    }

    fn with_term(&self, term: Term<'_>) -> impl Iterator<Item = (Id, &Packed)> + use<'_> {
        self.postings.get(term.hashed()).filter_map(|id| Some((id, self.store.packed(id)?)))
    }

    fn named<'a>(&'a self, term: Term<'_>, name: &'a str) -> impl Iterator<Item = Id> + use<'a> {
        self.with_term(term).filter(move |(_, packed)| packed.name() == name.as_bytes()).map(|(id, _)| id)
    }

    /// With an empty `value`, an object that lacks the field.
    pub fn find_by(&self, identifier: Identifier, value: &str) -> Option<&Object> {
        let (id, _) = self.with_term(identifier.term(value)).find(|(_, packed)| identifier.of(packed) == value)?;
        self.store.object(id)
    }

    pub fn former_holder(&self, version: &str) -> Option<&FormerHolder> {
        self.history.get(version)
    }

    /// The objects of this name that offer themselves for copying and have this resourceVersion.
    pub fn offers_at<'a>(&'a self, name: &'a str, version: &'a str) -> impl Iterator<Item = &'a Object> {
        let objects = self.named(Term::OfferAt { name, version }, name).filter_map(|id| self.store.object(id));
        objects.filter(move |object| object.resource_version == version)
    }

    pub fn all_offers(&self) -> impl Iterator<Item = &Object> {
        self.offers.values().filter_map(|offered| self.store.object(offered.id))
    }

    /// The namespace and the name of each of those, which stay packed.
    pub fn places_of_offers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.offers.keys().map(|(name, namespace)| (namespace.as_str(), name.as_str()))
    }

    /// The objects of this name that may be offered to this namespace, and a few of those that are not.
    pub fn offers(&self, name: &SmolStr, namespace: &str) -> Shortlist<Offer<'_>> {
        let all = self.offers.range((name.clone(), SmolStr::default())..).take_while(|((its, _), _)| its == name);
        let few: Vec<_> = all.take(FEW).map(|(_, offered)| offered.id).collect();
        let prefixes = (0..=namespace.len()).filter(|_| few.len() == FEW).filter_map(|end| namespace.get(..end));
        let reaching = prefixes.flat_map(|prefix| self.named(Term::OfferTo { name, prefix }, name));
        let Shortlist { items, is_cut_off } = self.shortlist(few.iter().copied().chain(reaching));
        let offer = |object: &'_ Object| self.offers.get(&(name.clone(), object.namespace.clone())).copied();
        let items = items
            .into_iter()
            .filter_map(|object| Some(Offer { object, created_at_version: offer(object)?.created_at_version }));
        Shortlist { items: items.collect(), is_cut_off }
    }

    /// The objects of this name that lack `copy_key`, and a few of those that have it. Only a few are
    /// returned of each sort, since a caller wants to know whether there are any.
    pub fn namesakes<'a>(&'a self, name: &'a str, copy_key: &str) -> Shortlist<&'a Object> {
        let keys = &self.retention.keys.copies;
        let mut ids = Vec::new();
        let mut is_cut_off = false;
        for key in [None].into_iter().chain((0..keys.len()).map(Some)) {
            let mut of_sort = self.named(Term::Namesake { name, copy_key: key }, name);
            ids.extend(of_sort.by_ref().take(FEW));
            is_cut_off |= of_sort.next().is_some() && key.is_none_or(|key| keys[key] != copy_key);
        }
        let shortlist = self.shortlist(ids.into_iter());
        Shortlist { is_cut_off: is_cut_off || shortlist.is_cut_off, ..shortlist }
    }

    fn shortlist(&self, ids: impl Iterator<Item = Id>) -> Shortlist<&Object> {
        let mut seen = BTreeSet::new();
        let mut bytes = 0;
        let mut list = Shortlist { items: Vec::new(), is_cut_off: false };
        for id in ids.filter(|id| seen.insert(*id)) {
            list.is_cut_off = list.items.len() == MOST || bytes > MOST_BYTES;
            if list.is_cut_off {
                break;
            }
            bytes += self.store.packed(id).map_or(0, Packed::unpacked_bytes);
            list.items.extend(self.store.object(id));
        }
        list.items.sort_by_key(|object| &object.namespace);
        list
    }

    pub fn keeps(&self, path: &Path) -> bool {
        self.retention.extracts.iter().any(|extract| extract.path == *path)
    }

    /// The objects of a namespace that may have `name` in a field that the table keeps.
    pub fn referrers<'a>(&'a self, namespace: &'a str, name: &str) -> impl Iterator<Item = &'a Object> + use<'a> {
        let found =
            self.with_term(Term::Refers { namespace, name }).chain(self.with_term(Term::MayRefer { namespace }));
        found
            .filter(move |(_, packed)| packed.head().namespace == namespace)
            .filter_map(|(id, _)| self.store.object(id))
    }
}
