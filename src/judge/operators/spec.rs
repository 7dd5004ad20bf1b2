//! Whether a resource has the spec that another has for it. An operator passes a spec through its own types, which
//! drop empty values, add defaults and respell durations, so only the other values are compared.

use serde_json::Value;

use crate::record::Digest;

/// Each value with its path, and the length of each list. Sorted.
#[derive(Clone, Debug, Default)]
pub struct Spec(Box<[Digest]>);

impl Spec {
    pub fn of(spec: &Value) -> Self {
        let mut digests = Vec::new();
        add_values("", spec, &mut digests);
        digests.sort_by_key(|digest| digest.0);
        Self(digests.into())
    }

    pub fn has_all_of(&self, wanted: &Self) -> bool {
        wanted.0.iter().all(|digest| self.0.binary_search_by_key(&digest.0, |it| it.0).is_ok())
    }
}

fn add_values(path: &str, value: &Value, digests: &mut Vec<Digest>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, it)| add_values(&format!("{path}.{key}"), it, digests)),
        Value::Array(list) => {
            digests.extend((!list.is_empty()).then(|| Digest::of(&format!("{path}#{}", list.len()))));
            list.iter().enumerate().for_each(|(i, it)| add_values(&format!("{path}[{i}]"), it, digests));
        }
        Value::String(text) if !text.is_empty() && !may_be_a_duration(text) => {
            digests.push(Digest::of(&format!("{path}={text}")))
        }
        Value::Bool(true) => digests.push(Digest::of(path)),
        Value::String(_) | Value::Bool(false) | Value::Number(_) | Value::Null => {}
    }
}

fn may_be_a_duration(text: &str) -> bool {
    text == "0" || (text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(['h', 'm', 's']))
}
