//! A copier that pushes as kubernetes-replicator does: it takes one event at a time, writes each copy from its
//! cache, and gives up on a conflict.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::{
    PATIENCE,
    store::{Delivery, Event, Network, Store, Tick, Watch, address_of, version_of},
};
use crate::{
    object::{Address, Kind},
    testing::{FROM_VERSION, REPLICATE_TO, merged, ours, secret},
};

pub struct Copier {
    watch: Watch,
    cache: BTreeMap<Address, Value>,
    /// Each a source and a namespace.
    work: VecDeque<(Event, String)>,
}

pub enum Request {
    Put { copy: Value, source: Address },
    Delete(Address),
}

impl Copier {
    pub fn new() -> Self {
        // One that stalls for longer than our patience cannot be told from one that will never write.
        Self { watch: Watch::new(Kind::secret(), PATIENCE / 2), cache: BTreeMap::new(), work: VecDeque::new() }
    }

    /// At most one a tick.
    pub fn next_request(&mut self, store: &Store, network: &mut Network, now: Tick) -> Option<Request> {
        loop {
            while self.work.is_empty() {
                match self.watch.next(store, network, now)? {
                    Delivery::Event(event) => self.handle(event),
                    Delivery::List(all) => self.replace(all),
                    Delivery::Broken => {}
                }
            }
            let (source, namespace) = self.work.pop_front()?;
            if let Some(request) = self.request_for(source, &namespace) {
                return Some(request);
            }
        }
    }

    fn replace(&mut self, all: Vec<Value>) {
        let listed: BTreeMap<_, _> = all.into_iter().map(|object| (address_of(&object), object)).collect();
        let mut gone = std::mem::take(&mut self.cache);
        gone.retain(|address, old| {
            listed.get(address).is_none_or(|new| new["metadata"]["uid"] != old["metadata"]["uid"])
        });
        gone.into_iter().for_each(|(address, object)| self.handle(Event { address, object, is_deletion: true }));
        listed.into_iter().for_each(|(address, object)| self.handle(Event { address, object, is_deletion: false }));
    }

    fn handle(&mut self, event: Event) {
        let number = |object: &Value| version_of(object).parse::<u64>().unwrap();
        if self.cache.get(&event.address).is_none_or(|cached| number(cached) <= number(&event.object)) {
            match event.is_deletion {
                true => self.cache.remove(&event.address),
                false => self.cache.insert(event.address.clone(), event.object.clone()),
            };
        }
        let namespaces = ours(&event.object, REPLICATE_TO).into_iter().flat_map(|list| list.split(','));
        self.work.extend(namespaces.map(|namespace| (event.clone(), namespace.into())));
    }

    fn request_for(&self, Event { address, object, is_deletion }: Event, namespace: &str) -> Option<Request> {
        let place = Address { namespace: namespace.into(), ..address.clone() };
        if is_deletion {
            return Some(Request::Delete(place));
        }
        let fresh = secret(json!({"namespace": namespace, "name": address.name}));
        let cached = self.cache.get(&place).unwrap_or(&fresh);
        if ours(cached, FROM_VERSION) == Some(version_of(&object)) {
            return None;
        }
        let changes = json!({"metadata": {"labels": null, "annotations": {FROM_VERSION: version_of(&object)}}, "data": object["data"]});
        Some(Request::Put { copy: merged(cached, changes), source: address })
    }

    /// It keeps the API server's answer to its own write.
    pub fn note_reply(&mut self, address: Address, stored: Option<&Value>) {
        match stored {
            Some(stored) => self.cache.insert(address, stored.clone()),
            None => self.cache.remove(&address),
        };
    }
}
