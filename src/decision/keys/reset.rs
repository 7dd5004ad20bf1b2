//! For a write that may not change our marks: puts back those that the stored object has.

use smol_str::SmolStr;

use crate::{
    decision::{Context, harm::aversion_to, reason::Skip},
    object::{Keys, Map, names},
    policy::{ByMap, Harm},
    record::{KeyOrigin, Opened},
};

/// `None` for repair, where the object is the stored one.
pub fn reset(cx: &Context<'_>) -> Option<ByMap<Keys>> {
    if cx.is_repair() {
        return None;
    }
    let mut keys = ByMap::build(|map| cx.object.keys(map).clone());
    for key in cx.inherited_debug_keys().filter(|key| cx.old_annotation(key) != cx.object.annotations.get(key)) {
        keys.annotations.remove(key);
    }
    // A saved manifest brings the keys that its record lists. They would pass for the object's own.
    for added in cx.incoming().into_iter().flat_map(Opened::entries).flat_map(|entry| &entry.keys) {
        let brought = added.value_in(&keys[added.map]);
        if brought.is_some() && brought != cx.old_keys(added.map).and_then(|old| old.get(&added.key)) {
            keys[added.map].remove(&added.key);
        }
    }
    Map::BOTH.into_iter().for_each(|map| keys[map].retain(|key, _| !names::is_ours(key)));
    let Some(old) = cx.old else { return Some(keys) };

    // The record goes first, since it matters most if room is short.
    if let Some(record) = old.annotations.get(names::RECORD) {
        restore(cx, &mut keys, Map::Annotations, &SmolStr::new_static(names::RECORD), record);
    }
    let takes_plain_keys = aversion_to(cx, Harm::PlainKeys).is_none();
    for map in Map::BOTH.into_iter().filter(|_| takes_plain_keys) {
        old.keys(map).ours().take(MAX_KEYS_PER_AGENT).for_each(|(key, value)| restore(cx, &mut keys, map, key, value));
    }
    for added in cx.stored.entries().iter().flat_map(|entry| &entry.keys) {
        let Some(value) = added.value_in(old.keys(added.map)) else { continue };
        // A writer may take over any key of ours but one that names the source.
        if added.from == KeyOrigin::Debug {
            keys[added.map].remove(&added.key);
        }
        if added.from != KeyOrigin::Debug || takes_plain_keys {
            restore(cx, &mut keys, added.map, &added.key, value);
        }
    }
    Some(keys)
}

/// Sets the key unless it is there, or would pass the limit on annotations.
fn restore(cx: &Context<'_>, keys: &mut ByMap<Keys>, map: Map, key: &SmolStr, value: &SmolStr) {
    if keys[map].contains(key) {
        return;
    }
    if map == Map::Annotations && keys[map].bytes() + key.len() + value.len() > names::MAX_ANNOTATION_BYTES {
        return cx.count_skip(Skip::SizeLimit);
    }
    keys[map].set(key.clone(), value.clone());
}

/// Bounds the record, and the work that a source with endless keys can cause.
pub(super) const MAX_KEYS_PER_AGENT: usize = 256;
