//! Turns what a parser reads into JSON text, which takes a hundredth of the room that a tree of small maps does.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

const NO_SUCH_FLOAT: &str = "non-finite float `";
/// The words beyond YAML 1.2's that are booleans to kubectl, unless they are quoted. `oN` is none of them.
const TRUE: [&str; 8] = ["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"];
const FALSE: [&str; 8] = ["n", "N", "no", "No", "NO", "off", "Off", "OFF"];

/// One value of a file, as JSON text.
pub trait Node: for<'de> Deserialize<'de> {
    fn into_json(self) -> String;
}

pub struct JsonNode(String);

pub struct YamlNode {
    json: String,
    pub line: usize,
}

impl Node for JsonNode {
    fn into_json(self) -> String {
        self.0
    }
}

impl Node for YamlNode {
    fn into_json(self) -> String {
        self.json
    }
}

impl<'de> Deserialize<'de> for JsonNode {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        d.deserialize_any(Transcoder::<Self>(PhantomData)).map(Self)
    }
}

impl<'de> Deserialize<'de> for YamlNode {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        let Spanned { value: YamlValue(json), referenced, defined } = Spanned::deserialize(d)?;
        let is_bare = |word: &&str| json.trim_matches('"') == *word && defined.span().len() == word.len() as u64;
        let json = match (TRUE.iter().any(is_bare), FALSE.iter().any(is_bare)) {
            (true, _) => "true".into(),
            (_, true) => "false".into(),
            _ => json,
        };
        Ok(Self { json, line: referenced.line() as usize })
    }
}

struct YamlValue(String);

impl<'de> Deserialize<'de> for YamlValue {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        // To kubectl `123e456` is a string, since no float is that large. The parser has read past it, and
        // only its refusal still has the text.
        let as_text = |error: D::Error| {
            let message = error.to_string();
            to_json(message.strip_prefix(NO_SUCH_FLOAT).and_then(|rest| rest.split('`').next()).ok_or(error)?)
        };
        d.deserialize_any(Transcoder::<YamlNode>(PhantomData)).or_else(as_text).map(Self)
    }
}

pub fn to_json<E: Error>(value: impl Serialize) -> Result<String, E> {
    serde_json::to_string(&value).map_err(E::custom)
}

/// Ends a list or a map, each of whose members was followed by a comma.
pub fn closed(mut json: String, bracket: char) -> String {
    json.truncate(json.trim_end_matches(',').len());
    json.push(bracket);
    json
}

pub struct Transcoder<N>(pub PhantomData<N>);

impl<'de, N: Node> Visitor<'de> for Transcoder<N> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: Error>(self) -> Result<String, E> {
        to_json(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<String, E> {
        to_json(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<String, E> {
        to_json(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<String, E> {
        to_json(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<String, E> {
        to_json(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<String, E> {
        to_json(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<String, A::Error> {
        let mut json = String::from("[");
        while let Some(item) = seq.next_element::<N>()? {
            json.extend([&item.into_json(), ","]);
        }
        Ok(closed(json, ']'))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<String, A::Error> {
        let mut json = String::from("{");
        while let Some((key, value)) = map.next_entry::<String, N>()? {
            json.extend([&to_json::<A::Error>(key)?, ":", &value.into_json(), ","]);
        }
        Ok(closed(json, '}'))
    }
}
