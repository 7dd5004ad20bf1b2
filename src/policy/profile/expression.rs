//! How a profile picks values out of a custom resource's body.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use smol_str::{SmolStr, ToSmolStr};

use crate::object::Path;

/// A body, and the item of it that is being looked at.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub body: &'a Value,
    pub item: &'a Value,
}

impl<'a> Cursor<'a> {
    pub fn at_root(body: &'a Value) -> Self {
        Self { body, item: body }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Field {
    /// `None` for `.`, which is the item itself.
    path: Option<Path>,
    /// It was written with a dot before it.
    starts_at_item: bool,
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = (text != ".").then(|| Path::parse(text.strip_prefix('.').unwrap_or(&text))).transpose()?;
        Ok(Self { path, starts_at_item: text.starts_with('.') })
    }
}

impl Field {
    /// Without `null`, which the API server does not store.
    pub fn values<'a>(&self, at: Cursor<'a>) -> impl Iterator<Item = &'a Value> + use<'a> {
        let start = if self.starts_at_item { at.item } else { at.body };
        self.path
            .as_ref()
            .map_or_else(|| vec![start], |path| path.select(start))
            .into_iter()
            .filter(|value| !value.is_null())
    }

    /// Those of the values that are strings, numbers or booleans, and not empty.
    pub fn texts<'a>(&self, at: Cursor<'a>) -> impl Iterator<Item = SmolStr> + use<'a> {
        self.values(at).filter_map(|value| match value {
            Value::String(text) => (!text.is_empty()).then(|| text.into()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_smolstr()),
            Value::Null | Value::Array(_) | Value::Object(_) => None,
        })
    }

    /// Its path from the root, where `item` is that of the item.
    pub fn below(&self, item: Option<&Self>) -> String {
        let steps = item.filter(|_| self.starts_at_item).into_iter().chain([self]);
        Vec::from_iter(steps.filter_map(|field| field.path.as_ref()).map(Path::as_str)).join(".")
    }
}

// Text with fields in braces, such as `{spec.mount}/{spec.path}`. Of `{a|b}` the first that is set counts.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Text(Vec<Piece>);

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    Fixed(String),
    FirstOf(Vec<Field>),
}

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut parts = text.split('{');
        let mut pieces = Vec::from_iter(parts.next().map(|start| Piece::Fixed(start.into())));
        for part in parts {
            let (inside, after) = part.split_once('}').ok_or_else(|| format!("{text:?} has a {{ without its }}"))?;
            let fields = inside.split('|').map(|path| Field::try_from(path.to_owned()));
            pieces.extend([Piece::FirstOf(fields.collect::<Result<_, _>>()?), Piece::Fixed(after.into())]);
        }
        Ok(Self(pieces))
    }
}

impl Text {
    /// `None` if a field in it is not set.
    pub fn fill(&self, at: Cursor<'_>) -> Option<SmolStr> {
        let filled = self.0.iter().map(|piece| match piece {
            Piece::Fixed(text) => Some(SmolStr::from(text)),
            Piece::FirstOf(fields) => fields.iter().find_map(|field| field.texts(at).next()),
        });
        Some(filled.collect::<Option<Vec<_>>>()?.concat().into())
    }

    pub fn first_field(&self) -> Option<&Field> {
        self.0.iter().find_map(|piece| if let Piece::FirstOf(fields) = piece { fields.first() } else { None })
    }
}

/// With only a path, it holds if that is set.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Condition {
    pub path: Field,
    /// It holds if the value is one of these. One that is not set counts as "".
    #[serde(default)]
    pub is: Vec<String>,
    /// It holds if the value is none of these.
    #[serde(default)]
    pub is_not: Vec<String>,
}

impl Condition {
    pub fn holds(&self, at: Cursor<'_>) -> bool {
        if self.is.is_empty() && self.is_not.is_empty() {
            return self.path.values(at).any(|value| value != "");
        }
        let mut texts = Vec::from_iter(self.path.texts(at));
        texts.extend(texts.is_empty().then(SmolStr::default));
        let is_among = |listed: &[String]| listed.iter().any(|value| texts.iter().any(|text| text == value));
        (self.is.is_empty() || is_among(&self.is)) && !is_among(&self.is_not)
    }

    pub fn any(conditions: &[Self], at: Cursor<'_>) -> bool {
        conditions.iter().any(|condition| condition.holds(at))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Regex(pub regex_lite::Regex);

impl TryFrom<String> for Regex {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        regex_lite::Regex::new(&text).map(Self).map_err(|error| format!("{text:?} is no regular expression: {error}"))
    }
}

impl PartialEq for Regex {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fill(text: &str) -> Option<SmolStr> {
        let body = json!({"a": "x", "empty": "", "n": 3, "item": {"b": "{a}"}});
        Text::try_from(text.to_owned()).unwrap().fill(Cursor { body: &body, item: &body["item"] })
    }

    #[test]
    fn the_first_field_that_is_set_fills_a_place() {
        assert_eq!(fill("{absent|empty|a}/{n}").unwrap(), "x/3");
    }

    #[test]
    fn a_text_with_a_field_that_is_not_set_is_not_set() {
        assert_eq!(fill("{a}/{empty}"), None);
    }

    #[test]
    fn a_value_is_never_read_as_a_text_with_fields() {
        assert_eq!(fill("{.b}").unwrap(), "{a}");
    }

    #[test]
    fn a_text_that_does_not_parse_is_refused() {
        for text in ["{a", "{}", "{a|}", "{a b}", "{{a}}"] {
            assert!(Text::try_from(text.to_owned()).is_err(), "{text}");
        }
    }

    #[test]
    fn a_condition_takes_what_is_not_set_for_empty() {
        let body = json!({"flag": true});
        let holds = |condition| Condition::deserialize(condition).unwrap().holds(Cursor::at_root(&body));
        assert!(holds(json!({"path": "flag", "is": ["true"]})) && holds(json!({"path": "absent", "isNot": ["true"]})));
        assert!(!holds(json!({"path": "absent"})) && !holds(json!({"path": "absent", "isNot": [""]})));
    }
}
