//! From planned entries to labels and annotations, and the sealed record that lists them.

mod debug;
mod from_source;
mod reset;

use smol_str::SmolStr;

use super::{
    Context,
    harm::aversion_to,
    plan::{EntryPlan, KeyUpdate},
    reason::{Hindrance, KeptBecause, KeyOutcome, Reason, Skip, ValueFrom},
    versions,
};
use crate::{
    object::{Keys, Map, names},
    policy::{ByMap, Harm, Policy},
    record::{AddedKey, Digest, Entry, KeyOrigin, Opened, Subject},
};
pub use debug::plain_keys;
use reset::MAX_KEYS_PER_AGENT;
pub use reset::reset;

/// The keys and the record for these plans, or `None` if not even the record has room.
pub fn mark<'a>(cx: &'a Context<'a>, plans: &'a [EntryPlan<'a>]) -> Option<(ByMap<Keys>, Vec<Entry>)> {
    let entries = plans.iter().map(|plan| Entry { keys: Vec::new(), ..plan.entry.clone() }).collect();
    let mut builder = Builder { cx, plans, keys: cx.own_keys().clone(), entries };

    let changing = plans.iter().enumerate().filter(|(_, plan)| plan.key_update != KeyUpdate::NoChange);
    let mut appliers: Vec<_> =
        changing.flat_map(|(entry, plan)| plan.policies.iter().map(move |&policy| Applier { entry, policy })).collect();
    appliers.sort_by_key(|applier| &applier.policy.name);

    appliers.iter().for_each(|&applier| builder.apply_remove(applier));
    (0..plans.len()).for_each(|entry| builder.keep_unless_synced(entry));
    for &applier in &appliers {
        builder.add_template(applier);
        builder.add_from_source(applier);
    }
    plans.iter().for_each(|plan| builder.add_version_labels(plan));
    builder.add_debug_keys();
    if builder.seal().is_none() {
        cx.note(|| Reason::RecordKept(Hindrance::NoRoom));
        return None;
    }
    Some((builder.keys, builder.entries))
}

/// The object's own keys, and this record.
pub fn with_record(cx: &Context<'_>, record: SmolStr) -> ByMap<Keys> {
    let mut keys = cx.own_keys().clone();
    keys.annotations.set(SmolStr::new_static(names::RECORD), record);
    keys
}

/// A policy, with the position of the entry that lists what it adds.
#[derive(Clone, Copy)]
struct Applier<'a> {
    entry: usize,
    policy: &'a Policy,
}

struct Builder<'a> {
    cx: &'a Context<'a>,
    plans: &'a [EntryPlan<'a>],
    keys: ByMap<Keys>,
    /// One for each plan.
    entries: Vec<Entry>,
}

impl Builder<'_> {
    fn note(&self, policy: &SmolStr, map: Map, key: &str, outcome: KeyOutcome) {
        if let KeyOutcome::Skipped(skip) = outcome {
            self.cx.count_skip(skip);
        }
        self.cx.note(|| Reason::Key { policy: policy.clone(), map, key: key.into(), outcome });
    }

    /// For a key that no one policy asks for: the first of the entry's is named.
    fn note_for_entry(&self, entry: usize, map: Map, key: &str, outcome: KeyOutcome) {
        self.note(self.entries[entry].policies.first().unwrap_or(&SmolStr::default()), map, key, outcome);
    }

    /// Whatever is there already wins. The error says why the key was not added.
    fn insert(
        &mut self,
        entry: usize,
        map: Map,
        key: &SmolStr,
        value: &SmolStr,
        from: KeyOrigin,
    ) -> Result<(), KeyOutcome> {
        if self.is_taken(map, key, value) {
            return Err(self.loss(map, key));
        }
        let listed = &mut self.entries[entry].keys;
        if listed.len() >= MAX_KEYS_PER_AGENT && from != KeyOrigin::Debug {
            return Err(KeyOutcome::Skipped(Skip::TooManyKeys));
        }
        listed.push(AddedKey { map, key: key.clone(), digest: Digest::of(value), from });
        self.keys[map].set(key.clone(), value.clone());
        Ok(())
    }

    /// A key that has the wanted value already is free if the record that we replace cannot be opened: that
    /// most likely listed it, and nothing else would ever retract it.
    fn is_taken(&self, map: Map, key: &str, value: &SmolStr) -> bool {
        let Some(present) = self.keys[map].get(key) else { return false };
        let mut listed = self.entries.iter().flat_map(|entry| &entry.keys);
        !matches!(self.cx.stored, Opened::MissingKey(_) | Opened::UnknownKey)
            || present != value
            || listed.any(|added| added.map == map && added.key == key)
    }

    fn loss(&self, map: Map, key: &str) -> KeyOutcome {
        let is_objects = self.cx.own_keys()[map].get(key) == self.keys[map].get(key);
        if is_objects { KeyOutcome::LostToObject } else { KeyOutcome::LostToEarlier }
    }

    fn add(&mut self, applier: Applier<'_>, map: Map, key: &SmolStr, value: &SmolStr, from: ValueFrom) {
        let origin = match from {
            ValueFrom::SourceTemplate | ValueFrom::Propagation => KeyOrigin::Source,
            ValueFrom::DebugMode => KeyOrigin::Debug,
            ValueFrom::Template | ValueFrom::VersionedName | ValueFrom::Record => KeyOrigin::Policy,
        };
        let outcome = self.insert(applier.entry, map, key, value, origin).err().unwrap_or(KeyOutcome::Set(from));
        self.note(&applier.policy.name, map, key, outcome);
    }

    fn keep_unless_synced(&mut self, entry: usize) {
        let plan = &self.plans[entry];
        let because = match plan.key_update {
            KeyUpdate::Sync => return,
            KeyUpdate::NoRetract => KeptBecause::PolicyNotInForce,
            KeyUpdate::NoChange => KeptBecause::NewestVersion,
        };
        if self.cx.is_explained() && plan.key_update == KeyUpdate::NoChange {
            plan.policies.iter().for_each(|policy| self.note_withheld_template(policy));
        }
        // Debug keys name the source, so they are written afresh whenever a policy is there to do it.
        let keeps_debug_keys = plan.policies.is_empty() && self.may_name_source(&plan.entry);
        self.keep(entry, because, |added| added.from != KeyOrigin::Debug || keeps_debug_keys);
    }

    fn note_withheld_template(&self, policy: &Policy) {
        for map in Map::BOTH {
            for (key, _) in policy.template[map].iter().filter(|(key, _)| !self.cx.object.keys(map).contains(key)) {
                self.note(&policy.name, map, key, KeyOutcome::Withheld(KeptBecause::NewestVersion));
            }
        }
    }

    /// Carries earlier keys over, from the stored object if the writer dropped them.
    fn keep(&mut self, entry: usize, because: KeptBecause, is_wanted: impl Fn(&AddedKey) -> bool) {
        let cx = self.cx;
        let plan = &self.plans[entry];
        for added in plan.entry.keys.iter().filter(|added| is_wanted(added)) {
            match added.value_in(cx.object.keys(added.map)).or_else(|| added.value_in(cx.old_keys(added.map)?)) {
                Some(value) => {
                    let outcome = self.insert(entry, added.map, &added.key, value, added.from).err();
                    self.note_for_entry(entry, added.map, &added.key, outcome.unwrap_or(KeyOutcome::Kept(because)));
                }
                // Taking it off the list would change the record, and this entry must cause no write.
                None if plan.key_update == KeyUpdate::NoChange => self.entries[entry].keys.push(added.clone()),
                None => {}
            }
        }
    }

    fn add_template(&mut self, applier: Applier<'_>) {
        for map in Map::BOTH {
            for (key, value) in applier.policy.template[map].iter() {
                self.add(applier, map, key, value, ValueFrom::Template);
            }
        }
    }

    fn add_version_labels(&mut self, plan: &EntryPlan<'_>) {
        if plan.policies.is_empty() {
            let stored = self.cx.old_keys(Map::Labels).into_iter().flat_map(Keys::ours).take(names::LABELS.len());
            stored.for_each(|(key, value)| self.keys.labels.set(key.clone(), value.clone()));
        }
        for policy in &plan.policies {
            for (key, value) in versions::labels(self.cx, policy) {
                if let Some(aversion) = aversion_to(self.cx, Harm::PlainKeys) {
                    self.note(&policy.name, Map::Labels, key, KeyOutcome::LeftOff(aversion));
                    continue;
                }
                self.keys.labels.set(SmolStr::new_static(key), value);
                self.note(&policy.name, Map::Labels, key, KeyOutcome::Set(ValueFrom::VersionedName));
            }
        }
    }

    /// Adds the record, dropping other additions until the annotations fit.
    fn seal(&mut self) -> Option<()> {
        if self.entries.is_empty() {
            return Some(());
        }
        let cx = self.cx;
        self.entries.iter_mut().for_each(|entry| entry.keys.sort_by(|a, b| (a.map, &a.key).cmp(&(b.map, &b.key))));
        loop {
            let unchanged = cx.old_annotation(names::RECORD).filter(|_| self.entries == cx.stored.entries());
            let subject = Subject { kind: cx.kind, object: cx.object };
            let record = unchanged.cloned().or_else(|| cx.keys.seal(subject, &self.entries))?;
            self.keys.annotations.set(SmolStr::new_static(names::RECORD), record);
            if self.keys.annotations.bytes() <= names::MAX_ANNOTATION_BYTES {
                self.note_for_entry(0, Map::Annotations, names::RECORD, KeyOutcome::Set(ValueFrom::Record));
                return Some(());
            }
            self.make_room()?;
        }
    }

    /// Drops the largest added annotation, else the plain keys, else a label and its line in the record.
    fn make_room(&mut self) -> Option<()> {
        let too_large = KeyOutcome::Skipped(Skip::SizeLimit);
        let size = |added: &AddedKey| (added.map, self.keys[added.map].get(&added.key).map(SmolStr::len));
        let added = self.entries.iter().enumerate().flat_map(|(i, entry)| entry.keys.iter().map(move |key| (i, key)));
        match added.max_by_key(|(_, added)| size(added)).map(|(entry, added)| (entry, added.clone())) {
            Some((entry, largest))
                if largest.map == Map::Annotations || !self.keys.annotations.contains(names::AGENT) =>
            {
                self.note_for_entry(entry, largest.map, &largest.key, too_large);
                self.keys[largest.map].remove(&largest.key);
                self.entries.iter_mut().for_each(|entry| entry.keys.retain(|added| *added != largest));
                Some(())
            }
            _ if self.keys.annotations.contains(names::AGENT) => {
                self.note_for_entry(0, Map::Annotations, names::AGENT, too_large);
                self.keys.annotations.retain(|key, _| !names::is_ours(key));
                Some(())
            }
            _ => {
                self.note_for_entry(0, Map::Annotations, names::RECORD, too_large);
                None
            }
        }
    }
}
