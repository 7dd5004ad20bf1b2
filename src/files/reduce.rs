//! What is kept of a dump's objects. A value that is not kept has a number in its place, which no such
//! value can be.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use crate::{
    judge::{Encoding, stand_in_for},
    object::{Fields, fields, names},
    record::KEY_SECRET,
};

const DATA: [&str; 3] = ["data", "binaryData", "stringData"];
/// A ConfigMap's value may be a name that a policy follows, if it is no longer than this, with its quotes.
const LONGEST_NAME: usize = 255;

/// How much of a ConfigMap's values a command needs.
#[derive(Clone, Copy)]
pub enum ConfigText {
    Names,
    /// It searches them for references.
    Whole,
}

/// `None` for what is no object.
pub fn without_data(json: &str, config_text: ConfigText) -> Option<String> {
    let object: Fields<'_> = serde_json::from_str(json).ok()?;
    let metadata = fields(object.get("metadata")?)?;
    let is = |fields: &Fields<'_>, field: &str, text: &str| {
        fields.get(field).map(|raw| raw.get().trim_matches('"')) == Some(text)
    };
    let longest_kept = match object.contains_key("kind") {
        _ if is(&metadata, "name", KEY_SECRET) => None,
        true if is(&object, "kind", "Secret") => Some(0),
        true if !is(&object, "kind", "ConfigMap") => None,
        // An item of a typed list does not say what it is.
        _ => Some(match config_text {
            ConfigText::Names => LONGEST_NAME,
            ConfigText::Whole => usize::MAX,
        }),
    };
    let digest = |field: &str, value: &RawValue| {
        let is_base64 = field == "binaryData" || (field == "data" && longest_kept == Some(0));
        let encoding = if is_base64 { Encoding::Base64 } else { Encoding::Text };
        let is_kept =
            value.get().starts_with('{') || (value.get().starts_with('"') && Some(value.get().len()) <= longest_kept);
        (!is_kept).then(|| to_raw_value(&stand_in_for(value, encoding)).ok()).flatten()
    };
    let length = |key: &str, value: &RawValue| {
        let text: String =
            Some(value).filter(|_| names::bears_data(key)).and_then(|value| serde_json::from_str(value.get()).ok())?;
        to_raw_value(&text.len()).ok()
    };
    let metadata =
        replacing(&metadata, |field, value| replacing(&fields(value).filter(|_| field == "annotations")?, length))?;
    let reduced = replacing(&object, |field, value| match field {
        "metadata" => Some(metadata.clone()),
        _ if DATA.contains(&field) && longest_kept.is_some() => {
            replacing(&fields(value)?, |_, value| digest(field, value))
        }
        _ => None,
    });
    reduced.map(|reduced| Box::<str>::from(reduced).into())
}

/// The map, with each value replaced for which `replacement` has another.
fn replacing(
    map: &Fields<'_>,
    replacement: impl Fn(&str, &RawValue) -> Option<Box<RawValue>>,
) -> Option<Box<RawValue>> {
    let replaced: BTreeMap<_, _> =
        map.iter().filter_map(|(key, value)| Some((key, replacement(key, value)?))).collect();
    let pairs = map.iter().map(|(key, value)| (key, replaced.get(key).map_or(*value, AsRef::as_ref)));
    to_raw_value(&BTreeMap::from_iter(pairs)).ok()
}

/// Whether a digest stands at this dotted path, or above it.
pub fn hides(object: &RawValue, path: &str) -> bool {
    let mut steps = path.split('.');
    let field = steps.next().filter(|field| DATA.contains(field));
    let key = steps.next();
    let value = || fields(fields(object)?.remove(field?)?)?.remove(key?.trim_end_matches("[*]"));
    field.is_some() && value().is_some_and(|value| value.get().parse::<u64>().is_ok())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::LAST_APPLIED;

    fn reduced(object: Value) -> Value {
        serde_json::from_str(&without_data(&object.to_string(), ConfigText::Names).unwrap()).unwrap()
    }

    #[test]
    fn nothing_of_a_secrets_data_is_kept() {
        let metadata = json!({"name": "x", "annotations": {LAST_APPLIED: "hunter2", "note": "stays"}});
        let secret = reduced(
            json!({"kind": "Secret", "metadata": metadata, "data": {"a": "hunter2"}, "stringData": {"b": "hunter2"}}),
        );
        assert!(!secret.to_string().contains("hunter2") && secret["data"]["a"].is_u64());
        assert_eq!(secret["metadata"]["annotations"], json!({LAST_APPLIED: 7, "note": "stays"}));
    }

    #[test]
    fn a_config_map_keeps_what_may_be_a_name() {
        let data = json!({"secret": "db", "script": "x".repeat(300)});
        let config_map = to_raw_value(&reduced(json!({"kind": "ConfigMap", "metadata": {}, "data": data}))).unwrap();
        assert_eq!(
            ["data.secret", "data.script", "data.absent"].map(|path| hides(&config_map, path)),
            [false, true, false]
        );
    }

    #[test]
    fn another_kinds_data_is_kept() {
        let object = json!({"kind": "ClusterSecret", "metadata": {}, "data": {"a": "x".repeat(300)}});
        assert_eq!(reduced(object.clone()), object);
    }
}
