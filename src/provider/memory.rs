//! What the watches have brought, by place, and which places have changed since they were looked at.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::SmolStr;

use super::{place::Place, plan::Planner};
use crate::{
    cluster::WatchEvent,
    object::{Kind, Object, Resource},
};

#[derive(Default)]
pub struct Memory {
    objects: BTreeMap<Place, BTreeMap<(Resource, SmolStr), Object>>,
    changed: BTreeSet<Place>,
    /// Places take turns, in order from this one.
    last: Place,
    listing: BTreeSet<Resource>,
    listed: BTreeSet<Resource>,
}

impl Memory {
    pub fn apply(&mut self, resource: &Resource, event: WatchEvent<(Place, Object)>) {
        match event {
            WatchEvent::Listing => {
                self.listing.insert(resource.clone());
                self.objects.values_mut().for_each(|objects| objects.retain(|(its, _), _| its != resource));
            }
            WatchEvent::Page(page) => page.into_iter().for_each(|item| self.insert(resource, item)),
            WatchEvent::Listed { .. } => {
                self.listing.remove(resource);
                self.listed.insert(resource.clone());
                self.changed.extend(self.objects.keys().cloned());
            }
            WatchEvent::Applied { item, .. } => self.insert(resource, item),
            WatchEvent::Deleted { item: (place, object), .. } => {
                self.objects.entry(place.clone()).or_default().remove(&(resource.clone(), object.name));
                self.changed.insert(place);
            }
            // One kind that cannot be listed must not keep the others from being released.
            WatchEvent::Failed(_) => drop(self.listing.remove(resource)),
            WatchEvent::Connected | WatchEvent::Bookmark { .. } => {}
        }
    }

    /// Most events are a new status or new data, of which no plan knows. Those do not count as a change.
    fn insert(&mut self, resource: &Resource, (place, object): (Place, Object)) {
        let object = Object { resource_version: SmolStr::default(), ..object };
        let key = (resource.clone(), object.name.clone());
        let objects = self.objects.entry(place.clone()).or_default();
        if objects.get(&key) != Some(&object) {
            objects.insert(key, object);
            self.changed.insert(place);
        }
    }

    pub fn has_listed(&self, kinds: &[Kind]) -> bool {
        kinds.iter().all(|kind| self.listed.contains(&kind.resource))
    }

    /// The next changed place that seems to need a write, outside the `busy` workspaces.
    pub fn next_due(&mut self, planner: &Planner, busy: &BTreeSet<SmolStr>) -> Option<Place> {
        while self.listing.is_empty() {
            let mut in_turn =
                self.changed.range(&self.last..).skip_while(|place| **place == self.last).chain(&self.changed);
            self.last = in_turn.find(|place| !busy.contains(&place.workspace))?.clone();
            self.changed.remove(&self.last);
            if self.needs_a_write(planner, &self.last) {
                return Some(self.last.clone());
            }
            if self.objects.get(&self.last).is_some_and(BTreeMap::is_empty) {
                self.objects.remove(&self.last);
            }
        }
        None
    }

    /// Gives a place that failed another turn. Returns whether it still needs one.
    pub fn revisit(&mut self, planner: &Planner, place: &Place) -> bool {
        self.changed.insert(place.clone());
        self.needs_a_write(planner, place)
    }

    pub fn held_kinds(&self, planner: &Planner, place: &Place) -> BTreeSet<Resource> {
        let objects = self.objects.get(place).into_iter().flatten();
        objects.filter(|(_, object)| planner.is_held(object)).map(|((resource, _), _)| resource.clone()).collect()
    }

    fn needs_a_write(&self, planner: &Planner, place: &Place) -> bool {
        let kind_of = |resource: &Resource| planner.kinds.iter().find(|kind| kind.resource == *resource);
        let objects = self.objects.get(place).into_iter().flatten();
        let objects: Vec<_> =
            objects.filter_map(|((resource, _), object)| Some((kind_of(resource)?, object))).collect();
        !planner.plan(&objects).is_empty()
    }
}
