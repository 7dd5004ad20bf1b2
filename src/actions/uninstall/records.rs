//! Which keys on an object are ours. Outside our prefix, only a record can tell.

use std::collections::HashMap;

use smol_str::SmolStr;

use super::{Plan, Reach};
use crate::{
    decision::{World, Write, decide},
    installation::Removal,
    object::{Kind, Map, Object, names},
    policy::AVERSIONS,
    record::{AddedKey, KeyRing, Opened, Subject},
};

/// Kubernetes' controllers copy a workload's annotations onto these, and never take one off again.
pub const REVISIONS: [&str; 2] = ["replicasets.apps", "controllerrevisions.apps"];

/// The kind and the name of the workload whose annotations a revision has.
pub fn workload_above(kind: &Kind, object: &Object) -> Option<(Kind, SmolStr)> {
    let owner = object.controller().filter(|_| REVISIONS.contains(&kind.resource.as_str()))?;
    Some((Kind::guessed(&owner.api_version, &owner.kind, true), owner.name.clone()))
}

pub struct Records {
    /// With no policies, so that it decides to retract everything.
    world: World,
    /// The keys that each record lists, by its text. A copier may have passed both on to other objects.
    listed: HashMap<SmolStr, Vec<AddedKey>>,
}

impl Records {
    pub fn new(keys: KeyRing) -> Self {
        Self { world: World { keys, ..World::without_policies() }, listed: HashMap::new() }
    }

    pub fn learn(&mut self, plan: &Plan) {
        for (kind, object) in plan.objects() {
            if let (Some(text), Opened::Entries(entries)) =
                (object.annotations.get(names::RECORD), self.open(kind, object))
            {
                self.listed.insert(text.clone(), entries.into_iter().flat_map(|entry| entry.keys).collect());
            }
        }
    }

    pub fn open(&self, kind: &Kind, object: &Object) -> Opened {
        let own = self.world.keys.open(Subject { kind, object });
        let Some((kind, name)) = workload_above(kind, object).filter(|_| own.entries().is_empty()) else { return own };
        self.world.keys.open(Subject { kind: &kind, object: &Object { name, ..object.clone() } })
    }

    pub fn has_opened_any(&self) -> bool {
        !self.listed.is_empty()
    }

    /// Whether the object has a record that should open with the right key, and does not.
    pub fn is_locked_out_of(&self, object: &Object) -> bool {
        let is_inherited = AVERSIONS.iter().any(|aversion| aversion.parent.is_some() && aversion.fits_keys_of(object));
        !is_inherited && object.annotations.get(names::RECORD).is_some_and(|text| !self.listed.contains_key(text))
    }

    /// The keys that its record lists, and whatever has one of our names, even where repair would hold back.
    pub fn removal(&self, reach: &Reach, kind: &Kind, object: &Object) -> Removal {
        let mut removal = Removal { finalizers: reach.finalizers_on(object).cloned().collect(), keys: Vec::new() };
        if *reach != Reach::Everything {
            return removal;
        }
        let decision = decide(Write::repair(kind, object), &self.world);
        let listed = object.annotations.get(names::RECORD).and_then(|text| self.listed.get(text));
        let listed = listed.into_iter().flatten().filter(|added| added.value_in(object.keys(added.map)).is_some());
        removal.keys.extend(listed.map(|added| (added.map, added.key.clone())));
        for map in Map::BOTH {
            let is_retracted = |key: &str| names::is_ours(key) || !decision.keys_of(object, map).contains(key);
            let keys = object.keys(map).iter().filter(|(key, _)| is_retracted(key) && *key != names::OPT_IN_LABEL);
            removal.keys.extend(keys.map(|(key, _)| (map, key.clone())));
        }
        removal
    }
}
