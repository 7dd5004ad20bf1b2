//! The JSON Patch from an object to what a decision wants.
//!
//! A patch that does not apply fails the user's write even under `failurePolicy: Ignore`. So a key
//! is removed only if it is there, and a map that is absent, `null` or empty is written whole.

use json_patch::jsonptr::Token;

use super::json::Json;
use crate::{
    decision::Decision,
    object::{Map, Object},
};

/// The operations, as a JSON array.
pub fn patch(object: &Object, decision: &Decision) -> Vec<u8> {
    let mut json = Json::with_capacity(1024);
    json.raw("[");
    for (map, wanted) in decision.keys.iter().flat_map(|keys| Map::BOTH.map(|map| (map, &keys[map]))) {
        let actual = object.keys(map);
        if actual.is_empty() && !wanted.is_empty() {
            let pairs = wanted.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            begin(&mut json, "add", &[map.field()]).raw(r#","value":"#).map(pairs).raw("}");
            continue;
        }
        for (key, value) in actual.changes_to(wanted) {
            let token = Token::new(key);
            let path = [map.field(), "/", token.encoded()];
            match value {
                Some(value) => begin(&mut json, "add", &path).raw(r#","value":"#).string(value).raw("}"),
                None => begin(&mut json, "remove", &path).raw("}"),
            };
        }
    }
    if let Some(finalizers) = &decision.finalizers {
        begin(&mut json, "add", &["finalizers"]).raw(r#","value":["#);
        for finalizer in finalizers {
            json.comma().string(finalizer);
        }
        json.raw("]}");
    }
    json.raw("]");
    json.0
}

fn begin<'a>(json: &'a mut Json, op: &'static str, path: &[&str]) -> &'a mut Json {
    json.comma().raw(r#"{"op":""#).raw(op).raw(r#"","path":"/metadata/"#).escaped(path).raw("\"")
}
