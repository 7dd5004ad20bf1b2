//! Searching every text of one object. Its kind does not matter, so one that we have never heard of hides nothing.

use std::fmt::{self, Write};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use smol_str::SmolStr;

use super::{
    layers::{Encoding, Found, Layers, MOST_LAYERS, MOST_UNPACKED_MIB},
    values::Values,
};
use crate::judge::is_redacted;

/// Of one value in one object. A tenant can write any number.
const MOST_PATHS: usize = 32;
/// That of a key of an annotation.
const LONGEST_STEP: usize = 317;
/// Longer base64 is not decoded a second time to see that it is none.
const LONGEST_PLACEHOLDER: usize = 32;
/// It repeats the names of other fields, and has none of their values.
const SKIPPED: &str = "metadata.managedFields";

pub struct Examined {
    pub hits: Vec<Hit>,
    pub doubt: Option<Doubt>,
    pub outline: Outline,
}

/// What the object says of itself. What it does not say is empty.
#[derive(Default)]
pub struct Outline {
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub namespace: SmolStr,
    pub name: SmolStr,
    pub has_data: bool,
    /// It is a List, of which more is to come.
    pub is_a_page: bool,
}

impl Outline {
    /// One that does not state its kind may be, in a list straight from the API server.
    pub fn is_a_secret(&self) -> bool {
        ["Secret", ""].contains(&self.kind.as_str())
    }
}

pub struct Hit {
    /// The position of the value among those that are sought.
    pub value: usize,
    pub via: String,
    /// The outermost comes first. That of a Secret's `data` is left out.
    pub encodings: Vec<Encoding>,
}

/// Why an object may hold more than was found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    TooLarge,
    TooManyLayers,
    Damaged,
    Redacted,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "it unpacks to more than the limit of {MOST_UNPACKED_MIB} MiB"),
            Self::TooManyLayers => write!(f, "it has more than the limit of {MOST_LAYERS} encodings on each other"),
            Self::Damaged => write!(f, "it has gzip data that does not unpack to its end"),
            Self::Redacted => write!(f, "the dump has a placeholder for some of its data"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Cluster,
    /// Someone may have taken values out.
    File,
}

/// `kind` is for an object that may not state its own.
pub fn examine(values: &Values, json: &str, kind: &str, origin: Origin) -> serde_json::Result<Examined> {
    let mut walk = Walk {
        layers: Layers::new(values),
        origin,
        path: String::new(),
        hits: Vec::new(),
        paths_by_value: Vec::new(),
        outline: Outline { kind: kind.into(), ..Outline::default() },
        has_a_placeholder: false,
    };
    (&mut walk).deserialize(&mut serde_json::Deserializer::from_str(json))?;
    let Walk { layers, mut hits, outline, has_a_placeholder, .. } = walk;
    let is_secret = outline.is_a_secret();
    for hit in hits.iter_mut().filter(|hit| hit.encodings.first() == Some(&Encoding::Base64)) {
        if hit.via.starts_with("binaryData.") || (is_secret && hit.via.starts_with("data.")) {
            hit.encodings.remove(0);
        }
    }
    let doubt = layers.doubt.or((is_secret && has_a_placeholder).then_some(Doubt::Redacted));
    Ok(Examined { hits, doubt, outline })
}

struct Walk<'a> {
    layers: Layers<'a>,
    origin: Origin,
    /// As `spec.containers[0].args[1]`.
    path: String,
    hits: Vec<Hit>,
    paths_by_value: Vec<usize>,
    outline: Outline,
    has_a_placeholder: bool,
}

impl Walk<'_> {
    fn search(&mut self, text: &str) {
        let Found { values, base64_of } = self.layers.search(text);
        self.add(values);
        if self.path.starts_with("data.") || self.path.starts_with("stringData.") {
            self.outline.has_data = true;
        }
        if self.origin == Origin::File && self.path.starts_with("data.") && base64_of <= Some(LONGEST_PLACEHOLDER) {
            self.has_a_placeholder |= is_redacted(text);
        }
    }

    fn add(&mut self, found: impl IntoIterator<Item = (usize, Vec<Encoding>)>) {
        for (value, encodings) in found {
            self.paths_by_value.resize(self.paths_by_value.len().max(value + 1), 0);
            self.paths_by_value[value] += 1;
            if self.paths_by_value[value] <= MOST_PATHS {
                self.hits.push(Hit { value, via: self.path.clone(), encodings });
            }
        }
    }

    /// A key that holds a value does not come into the path.
    fn enter(&mut self, key: &str) {
        let found = self.layers.search(key).values;
        self.path.extend((!self.path.is_empty()).then_some('.'));
        self.path += if found.is_empty() { &key[..key.floor_char_boundary(LONGEST_STEP)] } else { "<key>" };
        self.add(found);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<(), D::Error> {
        if self.path == SKIPPED { d.deserialize_ignored_any(IgnoredAny).map(drop) } else { d.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for &mut Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.search(&number.to_string());
        Ok(())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.search(&number.to_string());
        Ok(())
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.search(&number.to_string());
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        match self.path.as_str() {
            "apiVersion" => self.outline.api_version = text.into(),
            "kind" => self.outline.kind = text.into(),
            "metadata.namespace" => self.outline.namespace = text.into(),
            "metadata.name" => self.outline.name = text.into(),
            "metadata.continue" => self.outline.is_a_page = !text.is_empty(),
            _ => {}
        }
        self.search(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let length = self.path.len();
        for i in 0_usize.. {
            write!(self.path, "[{i}]").ok();
            let item = list.next_element_seed(&mut *self)?;
            self.path.truncate(length);
            if item.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let length = self.path.len();
        while let Some(key) = map.next_key::<SmolStr>()? {
            self.enter(&key);
            map.next_value_seed(&mut *self)?;
            self.path.truncate(length);
        }
        Ok(())
    }
}
