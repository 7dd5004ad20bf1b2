//! The JSON Patch from an object to what a decision wants.
//!
//! A patch that does not apply fails the user's write even under `failurePolicy: Ignore`. So a key
//! is removed only if it is there, and a map that is absent, `null` or empty is written whole.

use json_patch::{
    AddOperation, Patch, PatchOperation, RemoveOperation,
    jsonptr::{Pointer, PointerBuf},
};
use serde_json::Value;

use crate::{
    decision::Decision,
    object::{Map, Object},
};

pub fn patch(object: &Object, decision: &Decision) -> Patch {
    let mut operations = Vec::new();
    for (map, wanted) in decision.keys.iter().flat_map(|keys| Map::BOTH.map(|map| (map, &keys[map]))) {
        let actual = object.keys(map);
        if actual.is_empty() && !wanted.is_empty() {
            let whole = wanted.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
            operations.push(add(pointer_to(map).to_buf(), whole));
            continue;
        }
        for (key, value) in actual.changes_to(wanted) {
            let path = pointer_to(map).with_trailing_token(key);
            operations.push(match value {
                Some(value) => add(path, value.into()),
                None => PatchOperation::Remove(RemoveOperation { path }),
            });
        }
    }
    if let Some(finalizers) = &decision.finalizers {
        let list = finalizers.iter().map(|finalizer| finalizer.as_str()).collect();
        operations.push(add(PointerBuf::from_tokens(["metadata", "finalizers"]), list));
    }
    Patch(operations)
}

fn pointer_to(map: Map) -> &'static Pointer {
    match map {
        Map::Labels => const { Pointer::from_static("/metadata/labels") },
        Map::Annotations => const { Pointer::from_static("/metadata/annotations") },
    }
}

pub(super) fn add(path: PointerBuf, value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path, value })
}
