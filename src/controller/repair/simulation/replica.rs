//! One replica's world, as its watches fill it.

use std::collections::BTreeMap;

use serde_json::{Value, value::to_raw_value};

use super::{
    Safeguard,
    store::{Delivery, Event, Network, Store, Tick, Watch, address_of, version_of},
};
use crate::{
    decision::{Seen, World},
    decode,
    index::Coverage,
    object::{Address, Catalog, Kind, names},
    policy::{self, Policy, crd},
    testing::{clusters::private_ring, metadata_of},
};

pub fn databases() -> Kind {
    Kind::guessed("example.org/v1", "Database", true)
}

/// What the leader has recorded. That record is not played, and is taken to be complete.
fn seen_before(store: &Store) -> Seen {
    let mut seen = Seen::default();
    for Event { address, object, .. } in &store.log {
        let object = metadata_of(object);
        if address.resource == crd::kind().resource {
            seen.policies.insert(object.name);
        } else if object.labels.contains(names::OPT_IN_LABEL) {
            seen.opt_ins.insert(object.uid);
        }
    }
    seen
}

pub struct Replica {
    pub world: World,
    pub stored_policies: BTreeMap<Address, Value>,
    watches: Vec<Watch>,
    without: Option<Safeguard>,
}

impl Replica {
    /// It has listed everything.
    pub fn start(store: &Store, without: Option<Safeguard>) -> Self {
        let kinds = [crd::kind(), Kind::namespace(), Kind::secret(), databases()];
        let watches = kinds.map(|kind| Watch::new(kind, Tick::MAX)).into();
        let world = World { keys: private_ring(), seen: Some(seen_before(store)), ..World::new("home") };
        let mut replica = Self { world, stored_policies: BTreeMap::new(), watches, without };
        replica.receive(store, &mut Network::default(), 0);
        replica
    }

    pub fn receive(&mut self, store: &Store, network: &mut Network, now: Tick) {
        for position in 0..self.watches.len() {
            while let Some(delivery) = self.watches[position].next(store, network, now) {
                match self.watches[position].kind.clone() {
                    kind if kind == crd::kind() => self.apply_to_policies(delivery),
                    kind => self.apply_to_table(&kind, delivery, store),
                }
            }
        }
    }

    fn apply_to_policies(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Broken => return,
            Delivery::List(all) => self.stored_policies = all.into_iter().map(|one| (address_of(&one), one)).collect(),
            Delivery::Event(Event { address, is_deletion: true, .. }) => drop(self.stored_policies.remove(&address)),
            Delivery::Event(Event { address, object, .. }) => drop(self.stored_policies.insert(address, object)),
        }
        let policies: Vec<_> = self.stored_policies.values().map(|stored| self.compile(stored)).collect();
        // As the supervisor does, it lists a kind again when the policies read other parts of it.
        let mut retention = policy::retention(&policies);
        for watch in self.watches.iter_mut().filter(|watch| watch.kind != crd::kind()) {
            let mut wanted = retention.remove(&watch.kind.resource).unwrap_or_default();
            wanted.keys = policy::lookup_keys(&policies, &watch.kind.resource);
            let table = self.world.index.open_table(&watch.kind);
            if table.retention != wanted {
                table.retention = wanted;
                table.set_coverage(Coverage::default());
                watch.list_again();
            }
        }
        self.world.set_policies(policies);
    }

    fn compile(&self, stored: &Value) -> Policy {
        let catalog = Catalog { kinds: vec![Kind::namespace(), Kind::secret(), databases()], ..Catalog::default() };
        let mut policy = policy::compile_as_stored(&decode::from_value(stored).unwrap(), &catalog).activated();
        policy.has_outlived_kinds |= self.without == Some(Safeguard::InvalidPolicyKeeps);
        policy
    }

    fn apply_to_table(&mut self, kind: &Kind, delivery: Delivery, store: &Store) {
        let table = self.world.index.open_table(kind);
        let extracts = table.retention.extracts.clone();
        let decode = |object: &Value| metadata_of(object).with_fields(&to_raw_value(object).unwrap(), &extracts);
        match delivery {
            Delivery::Broken => table.set_coverage(Coverage::default()),
            Delivery::List(all) => {
                table.begin_listing();
                all.iter().for_each(|object| table.apply(decode(object)));
                while table.drop_unlisted() {}
                table.advance_to(&store.log.len().to_string());
                table.set_coverage(Coverage::Watched);
            }
            Delivery::Event(Event { address, object, is_deletion }) => {
                match is_deletion {
                    true => table.remove(&address.namespace, &address.name),
                    false => table.apply(decode(&object)),
                }
                table.advance_to(version_of(&object));
                self.world.note_opt_in(&address.name);
            }
        }
    }
}
