//! etcd and the API server's rules for a write, and watches that a fault can hold up or break.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    decode::text,
    object::{Address, Kind},
    policy::crd,
    testing::metadata_of,
};

pub type Tick = u32;

pub fn kind_of(object: &Value) -> Kind {
    let kind = text(&object["kind"]);
    Kind::guessed(text(&object["apiVersion"]), kind, !["Namespace", crd::KIND].contains(&kind))
}

pub fn address_of(object: &Value) -> Address {
    let [namespace, name] = ["namespace", "name"].map(|field| text(&object["metadata"][field]).into());
    Address { resource: kind_of(object).resource, namespace, name }
}

pub fn version_of(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

#[derive(Clone)]
pub struct Event {
    pub address: Address,
    pub object: Value,
    pub is_deletion: bool,
}

#[derive(Default)]
pub struct Store {
    pub objects: BTreeMap<Address, Value>,
    /// The resourceVersion of each is its position, from 1.
    pub log: Vec<Event>,
}

impl Store {
    pub fn list(&self, resource: &str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |(address, _)| address.resource == resource).map(|(_, object)| object)
    }

    /// Stores what admission has let through. An object that is being deleted goes with its last finalizer.
    pub fn commit(&mut self, mut object: Value) {
        let address = address_of(&object);
        let old = self.objects.get(&address);
        if old == Some(&object) {
            return;
        }
        let version = self.log.len() + 1;
        let generation = old.map_or(1, |old| {
            old["metadata"]["generation"].as_i64().unwrap() + i64::from(old["spec"] != object["spec"])
        });
        let metadata = &mut object["metadata"];
        metadata["resourceVersion"] = version.to_string().into();
        metadata["generation"] = generation.into();
        if old.is_none() {
            metadata["uid"] = json!(format!("uid-{version}"));
        }
        let stored = metadata_of(&object);
        let is_deletion = stored.is_deleting() && stored.finalizers.is_empty();
        match is_deletion {
            true => self.objects.remove(&address),
            false => self.objects.insert(address.clone(), object.clone()),
        };
        self.log.push(Event { address, object, is_deletion });
    }
}

/// What can happen to one event on its way to one watcher.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// It comes this much later, and so after newer events of other kinds. Those of its own kind wait behind it.
    Delay(Tick),
    /// It never comes. The watch fails, and a new list follows after this long.
    Drop(Tick),
}

pub enum Delivery {
    Event(Event),
    Broken,
    List(Vec<Value>),
}

/// Numbers the events of a run as they are delivered, and has a mishap for one of them.
#[derive(Default)]
pub struct Network {
    pub deliveries: usize,
    pub mishap: Option<(usize, Mishap)>,
    /// While it is off, nothing is counted.
    pub is_unreliable: bool,
}

pub struct Watch {
    pub kind: Kind,
    /// Into the store's log. `None` before a list.
    position: Option<usize>,
    resumes_at: Tick,
    /// The next event has had its mishap.
    is_late: bool,
    /// No mishap lasts longer than this.
    longest_mishap: Tick,
}

impl Watch {
    pub fn new(kind: Kind, longest_mishap: Tick) -> Self {
        Self { kind, position: None, resumes_at: 0, is_late: false, longest_mishap }
    }

    pub fn list_again(&mut self) {
        self.position = None;
    }

    pub fn next(&mut self, store: &Store, network: &mut Network, now: Tick) -> Option<Delivery> {
        if now < self.resumes_at {
            return None;
        }
        let Some(position) = self.position else {
            self.position = Some(store.log.len());
            return Some(Delivery::List(store.list(&self.kind.resource).cloned().collect()));
        };
        let found = (position..store.log.len()).find(|at| store.log[*at].address.resource == self.kind.resource);
        self.position = Some(found.unwrap_or(store.log.len()));
        let found = found?;
        if !std::mem::take(&mut self.is_late) && network.is_unreliable {
            network.deliveries += 1;
            match network.mishap.filter(|(number, _)| *number == network.deliveries).map(|(_, mishap)| mishap) {
                Some(Mishap::Delay(ticks)) => {
                    self.resumes_at = now + ticks.min(self.longest_mishap);
                    self.is_late = true;
                    return None;
                }
                Some(Mishap::Drop(ticks)) => {
                    self.resumes_at = now + ticks.min(self.longest_mishap);
                    self.list_again();
                    return Some(Delivery::Broken);
                }
                None => {}
            }
        }
        self.position = Some(found + 1);
        Some(Delivery::Event(store.log[found].clone()))
    }
}
