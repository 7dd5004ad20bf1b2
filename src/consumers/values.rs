//! A walk over the values of an object of any kind, past those that are known to be no reference.

use std::cell::OnceCell;

use serde_json::Value;

use super::{
    pointer::CONSUMED,
    reach::{RULES, is_built_in},
};
use crate::{
    decode::items,
    object::{Map, names},
};

/// That of `namespace/name`. A key is a tenant's text, and is read again for each item of a list under it.
const LONGEST_KEY: usize = 317;
pub const ITEM: &str = "[*]";

/// A value, and where it stands.
pub struct Site<'a, 'w> {
    pub value: &'a Value,
    /// Such as `spec.tls[*].secretName`.
    pub path: &'w str,
    /// The last key of the path.
    pub key: &'a str,
    /// The map that has that key.
    pub holder: &'w Holder<'a>,
    /// The map of the metadata in which it is, if in any.
    pub map: Option<Map>,
}

pub struct Holder<'a> {
    pub value: &'a Value,
    /// The key under which it stands.
    pub key: &'a str,
    short_texts: OnceCell<String>,
    speaks_of_a_kind: OnceCell<bool>,
}

impl<'a> Holder<'a> {
    fn new(value: &'a Value, key: &'a str) -> Self {
        Self { value, key, short_texts: OnceCell::new(), speaks_of_a_kind: OnceCell::new() }
    }

    /// Whether its key has the word for a Secret or a ConfigMap in it.
    pub fn speaks_of_a_kind(&self) -> bool {
        *self.speaks_of_a_kind.get_or_init(|| {
            let key = self.key.to_ascii_lowercase();
            CONSUMED.iter().any(|resource| key.contains(resource.trim_end_matches('s')))
        })
    }

    /// Its short strings, and those of its lists, in lower case. A long one says nothing of its neighbours.
    pub fn short_texts(&self) -> &str {
        const MOST: usize = 64;
        const LONGEST: usize = 128;
        self.short_texts.get_or_init(|| {
            let values = self.value.as_object().into_iter().flatten().flat_map(|(_, it)| items(it).chain([it]));
            let texts = values.filter_map(Value::as_str).filter(|text| text.len() <= LONGEST).take(MOST);
            Vec::from_iter(texts).join(" ").to_lowercase()
        })
    }
}

/// Visits maps as well as strings. The object's own name and its owners are left out.
pub fn walk<'a>(resource: &str, body: &'a Value, visit: impl FnMut(&Site<'a, '_>)) {
    let mut walk = Walk { visit, is_built_in: is_built_in(resource), path: String::new(), map: None };
    let root = Holder::new(body, "");
    for (key, value) in body.as_object().into_iter().flatten() {
        if !["apiVersion", "kind", "metadata"].contains(&key.as_str()) {
            walk.enter(&root, key, value);
        }
    }
    for map in Map::BOTH {
        walk.path = "metadata".into();
        walk.map = Some(map);
        walk.enter(&root, map.field(), &body["metadata"][map.field()]);
    }
}

/// Whether these are the last steps of the path.
fn ends_with(path: &str, steps: &str) -> bool {
    path.strip_suffix(steps).is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

struct Walk<F> {
    visit: F,
    is_built_in: bool,
    path: String,
    map: Option<Map>,
}

impl<'a, F: FnMut(&Site<'a, '_>)> Walk<F> {
    fn enter(&mut self, holder: &Holder<'a>, key: &'a str, value: &'a Value) {
        if names::bears_data(key) || RULES.identity_keys.iter().any(|start| key.starts_with(start)) {
            return;
        }
        let key = key.get(..key.floor_char_boundary(LONGEST_KEY)).unwrap_or_default();
        let length = self.path.len();
        self.path.push_str(if length == 0 { "" } else { "." });
        self.path.push_str(key);
        self.descend(holder, key, value);
        self.path.truncate(length);
    }

    /// The parser has bounded the depth.
    fn descend(&mut self, holder: &Holder<'a>, key: &'a str, value: &'a Value) {
        if self.has_another_meaning(holder) {
            return;
        }
        (self.visit)(&Site { value, path: &self.path, key, holder, map: self.map });
        match value {
            Value::Array(items) => {
                self.path.push_str(ITEM);
                items.iter().for_each(|item| self.descend(holder, key, item));
                self.path.truncate(self.path.len() - ITEM.len());
            }
            Value::Object(map) => {
                let holder = Holder::new(value, key);
                map.iter().for_each(|(key, value)| self.enter(&holder, key, value));
            }
            _ => {}
        }
    }

    /// In some maps a user chooses the keys.
    fn has_another_meaning(&self, holder: &Holder<'_>) -> bool {
        self.is_built_in
            && !["annotations", "data", "labels", "options", "volumeAttributes"].contains(&holder.key)
            && RULES.other_meanings.iter().any(|steps| ends_with(&self.path, steps))
    }
}
