//! The server's count of missing copies. A missing copy is no object that repair could visit, so this starts from
//! the sources. It goes in small steps, since the world cannot be locked for as long as a whole search takes.

use std::collections::{BTreeMap, HashSet};

use smol_str::SmolStr;

use super::{push::Push, shortlist::Namespaces};
use crate::{
    decision::{
        World,
        view::{Answer, Detail, Lookup, Stored, View},
    },
    index::{NAMESPACES, Scope},
    object::{Address, Object, Resource},
    policy::KNOWN_COPIERS,
    record::Source,
};

/// The number of missing copies in each namespace that has any.
pub type MissingCopies = BTreeMap<SmolStr, i64>;

pub struct MissingSearch {
    /// Those that want copies of one name and kind stand together.
    offers: Vec<Offer>,
    /// The offer in hand, and the namespaces that it has yet to be asked about.
    current: Option<Offer>,
    namespaces: Vec<SmolStr>,
    /// Where a copy of that name and kind is known to be missing. Several sources may target it.
    counted: HashSet<SmolStr>,
    pub found: MissingCopies,
}

/// An object that may want copies of one kind.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    copy_resource: Resource,
    name: SmolStr,
    source_resource: Resource,
    namespace: SmolStr,
}

impl MissingSearch {
    pub fn new(world: &World) -> Self {
        let mut offers = Vec::new();
        let pushes = world.index.tables().flat_map(|table| Push::all(world.policies.iter(), &table.kind));
        let kinds = BTreeMap::from_iter(pushes.map(|push| ((&push.kind.resource, push.source_resource()), push)));
        for push in kinds.into_values() {
            let Some(table) = world.index.table(push.source_resource()) else { continue };
            let offer = |(namespace, name): (&str, &str)| Offer {
                copy_resource: push.kind.resource.clone(),
                name: name.into(),
                source_resource: table.kind.resource.clone(),
                namespace: namespace.into(),
            };
            match push.locator.resource() {
                Some(_) => offers.extend(table.places().map(offer)),
                None => offers.extend(table.places_of_offers().map(offer)),
            }
        }
        // The tables give them in order, so this only merges a few runs.
        offers.sort();
        Self { offers, current: None, namespaces: Vec::new(), counted: HashSet::new(), found: MissingCopies::new() }
    }

    /// Returns whether there is more to do. The world may have changed since the last step.
    pub fn step(&mut self, world: &World) -> bool {
        if let Some((namespace, offer)) = self.namespaces.pop().zip(self.current.as_ref()) {
            if !self.counted.contains(&namespace) && offer.lacks_a_copy_in(world, &namespace) {
                *self.found.entry(namespace.clone()).or_default() += 1;
                self.counted.insert(namespace);
            }
            return true;
        }
        let Some(next) = self.offers.pop() else { return false };
        if self.current.as_ref().is_some_and(|it| (&it.copy_resource, &it.name) != (&next.copy_resource, &next.name)) {
            self.counted.clear();
        }
        self.namespaces = next.candidates(world);
        self.current = Some(next);
        true
    }
}

impl Offer {
    /// The source, with each way in which it has itself pushed.
    fn pushes<'a>(&self, world: &'a World) -> Vec<(Push<'a>, Stored<'a>)> {
        let view = View::new(&world.index, Detail::ResultOnly);
        let source = view.get(&self.source_resource, &self.namespace, &self.name).found();
        let Some((source, copies)) = source.zip(world.index.table(&self.copy_resource)) else { return Vec::new() };
        let is_wanted = |push: &Push<'_>| {
            push.source_resource() == self.source_resource && push.is_offered_by(source) == Answer::Yes
        };
        Push::all(world.policies.iter(), &copies.kind).filter(is_wanted).map(|push| (push, source)).collect()
    }

    fn candidates(&self, world: &World) -> Vec<SmolStr> {
        let Some(all) = world.index.table(NAMESPACES).map(Namespaces::new) else { return Vec::new() };
        let mut names = Vec::new();
        for (push, source) in self.pushes(world) {
            let shortlist = all.shortlist(push.policy.profile.dialect, push.locator, source.object);
            names.extend(shortlist.into_iter().filter(|it| !it.is_deleting()).map(|it| it.name.clone()));
        }
        names
    }

    fn lacks_a_copy_in(&self, world: &World, namespace: &SmolStr) -> bool {
        let place =
            Address { resource: self.copy_resource.clone(), namespace: namespace.clone(), name: self.name.clone() };
        let is_lacking = match peek(world, &place) {
            Lookup::Found(object) => !may_be_a_copy(world, &place.resource, &object),
            Lookup::Absent => true,
            Lookup::Unknown(_) => false,
        };
        let reaches = |(push, source): (Push<'_>, Stored<'_>)| {
            push.reaches(world, &Source::of(source.kind, source.object), namespace) == Answer::Yes
        };
        is_lacking && self.pushes(world).into_iter().any(reaches)
    }
}

/// It leaves the object packed, or one search would unpack every copy.
fn peek(world: &World, Address { resource, namespace, name }: &Address) -> Lookup<Object> {
    let gap = View::new(&world.index, Detail::ResultOnly).gap(resource, Scope::object(namespace, name));
    match gap {
        Some(gap) => Lookup::Unknown(gap),
        None => {
            world.index.table(resource).and_then(|it| it.peek(namespace, name)).map_or(Lookup::Absent, Lookup::Found)
        }
    }
}

/// If it is the copy of another source, it is counted as one in conflict.
fn may_be_a_copy(world: &World, resource: &Resource, object: &Object) -> bool {
    let mut profiles = world.policies.iter().chain(KNOWN_COPIERS.iter()).map(|policy| &policy.profile);
    profiles.any(|profile| profile.locators_for(object).next().is_some() && !profile.shows_detachment(resource, object))
}
