//! Dotted paths into an object's body, such as `spec.volumes[*].secret.secretName`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;

use super::{Map, names};

/// A source's selector is a tenant's text, and is parsed during a decision.
pub const MAX_SELECTOR_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Path(SmolStr);

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl Path {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_field = |step: &str| {
            let field = step.strip_suffix("[*]").unwrap_or(step);
            !field.is_empty() && field.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        if !text.split('.').all(is_field) {
            return Err(format!("{text:?} is not a dotted path such as spec.volumes[*].name"));
        }
        Ok(Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Each field, with whether it is walked as a list.
    pub(super) fn steps(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.split('.').map(|step| step.strip_suffix("[*]").map_or((step, false), |field| (field, true)))
    }

    pub fn select<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        self.0.split('.').fold(vec![root], |values, step| {
            let values = values.into_iter();
            match step.strip_suffix("[*]") {
                Some(name) => values.filter_map(|value| value.get(name)?.as_array()).flatten().collect(),
                None => values.filter_map(|value| value.get(step)).collect(),
            }
        })
    }

    /// Reads one level at a time and skips the rest, so the depth of the body does not matter.
    fn find<'a>(&self, root: &'a RawValue) -> Vec<&'a RawValue> {
        self.0.split('.').fold(vec![root], |values, step| {
            let values = values.into_iter();
            match step.strip_suffix("[*]") {
                Some(name) => values.filter_map(|value| parse::<Vec<_>>(field(value, name)?)).flatten().collect(),
                None => values.filter_map(|value| field(value, step)).collect(),
            }
        })
    }
}

/// `None` if the value is of another type.
fn parse<'a, T: Deserialize<'a>>(value: &'a RawValue) -> Option<T> {
    serde_json::from_str(value.get()).ok()
}

/// One level of a JSON map.
pub type Fields<'a> = BTreeMap<SmolStr, &'a RawValue>;

pub fn fields(object: &RawValue) -> Option<Fields<'_>> {
    parse(object)
}

fn field<'a>(object: &'a RawValue, name: &str) -> Option<&'a RawValue> {
    fields(object)?.remove(name)
}

/// A part of a body that the index keeps.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extract {
    pub path: Path,
    /// Keep only the labels and annotations found there.
    pub is_template: bool,
}

impl Extract {
    /// Whatever the path selects, only names, selectors and metadata maps are kept.
    pub(super) fn take(&self, body: &RawValue) -> Vec<Value> {
        let found = self.path.find(body).into_iter();
        if self.is_template {
            return found.map(template).collect();
        }
        found.filter_map(|value| parse(value).map(Value::String).or_else(|| selector(value))).collect()
    }
}

/// A part that is too large or too deep becomes `false`, which no selector accepts.
fn selector(value: &RawValue) -> Option<Value> {
    let fields = fields(value)?;
    let part = |name: &str| match fields.get(name) {
        Some(part) if part.get().len() > MAX_SELECTOR_BYTES => Value::Bool(false),
        Some(part) => parse(part).unwrap_or(Value::Bool(false)),
        None => Value::Null,
    };
    Some(json!({"matchLabels": part("matchLabels"), "matchExpressions": part("matchExpressions")}))
}

/// A value that is no string becomes `null`.
fn template(metadata: &RawValue) -> Value {
    let maps = Map::BOTH.into_iter().filter_map(|map| {
        let pairs = fields(field(metadata, map.field())?)?.into_iter().filter(|(key, _)| !names::bears_data(key));
        Some((map.field(), pairs.map(|(key, value)| (key, parse::<String>(value))).collect::<Value>()))
    });
    maps.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(path: &str, is_template: bool, body: &str) -> Value {
        let extract = Extract { path: Path::parse(path).unwrap(), is_template };
        extract.take(serde_json::from_str(body).unwrap()).into()
    }

    fn deep() -> String {
        "[".repeat(10_000) + &"]".repeat(10_000)
    }

    #[test]
    fn names_are_found_beside_the_deepest_nesting_that_can_be_stored() {
        let body =
            format!(r#"{{"deep": {0}, "uses": [{{"name": "a"}}, {0}, {{"name": {0}}}, {{"name": "b"}}]}}"#, deep());
        assert_eq!(take("uses[*].name", false, &body), json!(["a", "b"]));
    }

    #[test]
    fn a_selector_that_cannot_be_read_does_not_become_an_empty_one() {
        let body = format!(r#"{{"selector": {{"matchLabels": {}}}}}"#, deep());
        assert_eq!(take("selector", false, &body), json!([{"matchLabels": false, "matchExpressions": null}]));
    }

    #[test]
    fn a_template_keeps_its_strings_beside_values_of_other_types() {
        let body = format!(r#"{{"metadata": {{"name": "x", "labels": {{"a": "b", "c": {}}}}}}}"#, deep());
        assert_eq!(take("metadata", true, &body), json!([{"labels": {"a": "b", "c": null}}]));
    }
}
