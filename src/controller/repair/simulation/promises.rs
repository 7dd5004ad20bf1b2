//! What must hold at each write and at the end. All of it is judged by the store, and nothing by what a replica knows.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    replica::{Replica, databases},
    scenarios::Scenario,
    store::{Store, address_of},
};
use crate::{
    controller::repair::step::Step,
    object::{Address, Kind},
    policy::crd,
    record::Subject,
    testing::{clusters::private_ring, metadata_of},
};

#[derive(Debug, PartialEq)]
pub enum Broken {
    LostUpdate(Address),
    EarlyRelease(Address),
    WrongOrigin(Address),
    /// It is being deleted and nothing holds it, or repair has yet to do something about it.
    Stuck(Address),
    NeverQuiet,
    /// The scenario's own expectation fails on this object.
    Unexpected(Address),
}

#[derive(Default)]
pub struct Witness {
    /// For each copy, the sources that the copier has written it from, in order.
    sources: BTreeMap<Address, Vec<Address>>,
}

impl Witness {
    pub fn note_copying(&mut self, copy: &Address, source: Address) {
        self.sources.entry(copy.clone()).or_default().push(source);
    }

    pub fn check_write(&self, store: &Store, old: Option<&Value>, new: &Value) -> Result<(), Broken> {
        let address = address_of(new);
        let is_held = |object: &Value| metadata_of(object).holders().next().is_some();
        if old.is_some_and(is_held) && !is_held(new) && is_wanted_by_a_referrer(store, &address) {
            return Err(Broken::EarlyRelease(address));
        }
        let true_sources = self.sources.get(&address).map_or(&[][..], Vec::as_slice);
        match recorded_sources(new).iter().all(|source| true_sources.contains(source)) {
            true => Ok(()),
            false => Err(Broken::WrongOrigin(address)),
        }
    }

    pub fn check_end(&self, store: &Store, scenario: &Scenario) -> Result<(), Broken> {
        let all_knowing = Replica::start(store, None).world;
        for object in store.list("secrets") {
            let address = address_of(object);
            let source = self.sources.get(&address).and_then(|sources| sources.last());
            let is_dying = metadata_of(object).is_deleting();
            if source
                .and_then(|source| store.objects.get(source))
                .is_some_and(|source| source["data"] != object["data"])
            {
                return Err(Broken::LostUpdate(address));
            }
            if recorded_sources(object).iter().any(|recorded| Some(recorded) != source) {
                return Err(Broken::WrongOrigin(address));
            }
            if (is_dying && !is_wanted_by_a_referrer(store, &address)) || Step::plan(&all_knowing, &address).is_some() {
                return Err(Broken::Stuck(address));
            }
            if address.namespace.starts_with("team") && !(scenario.expects)(object) {
                return Err(Broken::Unexpected(address));
            }
        }
        Ok(())
    }
}

/// In these scenarios a policy with references, valid or not, means to hold what a Database names.
fn is_wanted_by_a_referrer(store: &Store, address: &Address) -> bool {
    let names_it = |referrer: &Value| {
        referrer["metadata"]["namespace"] == address.namespace.as_str()
            && referrer["spec"]["secret"] == address.name.as_str()
    };
    store.list(&crd::kind().resource).any(|policy| policy["spec"]["finalizer"]["references"].is_array())
        && store.list(&databases().resource).any(names_it)
}

fn recorded_sources(object: &Value) -> Vec<Address> {
    let record = private_ring().open(Subject { kind: &Kind::secret(), object: &metadata_of(object) });
    record.entries().iter().filter_map(|entry| Some(entry.source.as_ref()?.address())).collect()
}
