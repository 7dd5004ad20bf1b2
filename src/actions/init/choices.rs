//! What the flags ask of a policy's spec.

use std::fmt;

use serde_json::{Value, json};

use crate::decode::items;

pub const ACCOUNTS: &str = "agent.serviceAccounts";
pub const RESOURCES: &str = "resources";

#[derive(Default)]
pub struct Choices {
    /// Each as `namespace/name`.
    pub accounts: Vec<String>,
    pub settings: Vec<Setting>,
}

/// One flag. A field is a dotted path under `spec`.
#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Set(&'static str, Value),
    Add(&'static str, String),
    Drop(&'static str, String),
}

impl Setting {
    /// As in `kubectl label`, a final `-` takes the item out. No key or kind ends in one.
    pub fn of_list(field: &'static str, item: &str) -> Self {
        item.strip_suffix('-').map_or_else(|| Self::Add(field, item.into()), |item| Self::Drop(field, item.into()))
    }

    pub fn applied_to(&self, spec: &Value) -> Value {
        let mut spec = spec.clone();
        let (Self::Set(field, _) | Self::Add(field, _) | Self::Drop(field, _)) = self;
        let present = field.split('.').fold(&spec, |parent, name| &parent[name]);
        let listed = Vec::from_iter(items(present));
        let value = match self {
            Self::Set(_, value) => value.clone(),
            Self::Add(_, item) if !listed.contains(&&json!(item)) => json!([listed, vec![&json!(item)]].concat()),
            Self::Drop(_, item) if listed.contains(&&json!(item)) => {
                listed.into_iter().filter(|other| *other != item).cloned().collect()
            }
            Self::Add(..) | Self::Drop(..) => return spec,
        };
        json_patch::merge(&mut spec, &field.rsplit('.').fold(value, |inner, name| json!({name: inner})));
        spec
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set(field, value) => write!(f, "{field}: {}", value.as_str().map_or(value.to_string(), Into::into)),
            Self::Add(field, item) => write!(f, "{item} in {field}"),
            Self::Drop(field, item) => write!(f, "no {item} in {field}"),
        }
    }
}
