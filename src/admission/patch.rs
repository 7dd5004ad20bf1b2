//! The JSON Patch from an object to what a decision wants.
//!
//! A patch that does not apply fails the user's write even under `failurePolicy: Ignore`. So a key
//! is removed only if it is there, and a map that is absent, `null` or empty is written whole.

use json_patch::jsonptr::Token;
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use crate::{
    decision::Decision,
    object::{Keys, Map, Object},
};

#[derive(Debug, Serialize)]
pub struct Operation<'a> {
    op: &'static str,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Content<'a>>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    #[serde(serialize_with = "whole_map")]
    Map(&'a Keys),
    List(&'a [SmolStr]),
}

fn whole_map<S: Serializer>(keys: &&Keys, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(keys.iter())
}

impl<'a> Operation<'a> {
    fn add(path: String, value: Content<'a>) -> Self {
        Self { op: "add", path, value: Some(value) }
    }

    fn remove(path: String) -> Self {
        Self { op: "remove", path, value: None }
    }
}

pub fn patch<'a>(object: &Object, decision: &'a Decision) -> Vec<Operation<'a>> {
    let mut operations = Vec::new();
    for (map, wanted) in decision.keys.iter().flat_map(|keys| Map::BOTH.map(|map| (map, &keys[map]))) {
        let actual = object.keys(map);
        let path = |key: &str| ["/metadata/", map.field(), "/", Token::new(key).encoded()].concat();
        if actual.is_empty() && !wanted.is_empty() {
            operations.push(Operation::add(["/metadata/", map.field()].concat(), Content::Map(wanted)));
            continue;
        }
        operations.extend(actual.changes_to(wanted).map(|(key, value)| match value {
            Some(value) => Operation::add(path(key), Content::Text(value)),
            None => Operation::remove(path(key)),
        }));
    }
    if let Some(finalizers) = &decision.finalizers {
        operations.push(Operation::add("/metadata/finalizers".into(), Content::List(finalizers)));
    }
    operations
}
