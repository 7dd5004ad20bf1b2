//! Label and annotation maps.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, MapAccess, Visitor},
};
use smol_str::{SmolStr, ToSmolStr};

use super::names;

/// In protobuf a pair takes six bytes and its key. There are too few short keys for their average to be below two.
const MAX_KEYS: usize = names::MAX_OBJECT_BYTES / 8;
const FEW_KEYS: usize = 16;

/// The order of the variants is part of the record format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Map {
    Labels,
    Annotations,
}

impl Map {
    pub const BOTH: [Self; 2] = [Self::Labels, Self::Annotations];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Labels => "label",
            Self::Annotations => "annotation",
        }
    }

    pub fn field(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }
}

/// A map sorted by key. Of an annotation that embeds the object's data it keeps only the length, in
/// place of the value, so that data can be neither cached nor copied nor logged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys(Vec<(SmolStr, SmolStr)>);

impl Keys {
    fn position(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(k, _)| k.as_str().cmp(key))
    }

    pub fn get(&self, key: &str) -> Option<&SmolStr> {
        // Keys share long prefixes, and most differ in length, so among a few a scan is faster.
        match self.0.len() {
            ..=FEW_KEYS => self.iter().find(|(k, _)| k.as_str() == key).map(|(_, value)| value),
            _ => self.position(key).ok().map(|i| &self.0[i].1),
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn set(&mut self, key: SmolStr, value: SmolStr) {
        match self.position(&key) {
            Ok(i) => self.0[i].1 = value,
            Err(i) => self.0.insert(i, (key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Ok(i) = self.position(key) {
            self.0.remove(i);
        }
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&SmolStr, &SmolStr) -> bool) {
        self.0.retain(|(k, v)| keep(k, v));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SmolStr, &SmolStr)> {
        self.0.iter().map(|(k, v)| (k, v))
    }

    /// The pairs under our prefix.
    pub fn ours(&self) -> impl Iterator<Item = (&SmolStr, &SmolStr)> {
        self.iter().filter(|(k, _)| names::is_ours(k))
    }

    /// Each key that differs in `wanted`, with its new value or `None` for a removal.
    pub fn changes_to<'a, 'b>(&'a self, wanted: &'b Self) -> impl Iterator<Item = (&'a str, Option<&'b str>)>
    where
        'b: 'a,
    {
        let removed = self.iter().filter(|(key, _)| !wanted.contains(key)).map(|(key, _)| (key.as_str(), None));
        let set = wanted.iter().filter(|(key, value)| self.get(key) != Some(value));
        removed.chain(set.map(|(key, value)| (key.as_str(), Some(value.as_str()))))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The size that the API server holds against its annotation limit.
    pub fn bytes(&self) -> usize {
        let value_bytes = |k: &str, v: &str| if names::bears_data(k) { v.parse().unwrap_or(0) } else { v.len() };
        self.iter().map(|(k, v)| k.len() + value_bytes(k, v)).sum()
    }

    fn sorted(mut pairs: Vec<(SmolStr, SmolStr)>) -> Self {
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            // Of a repeated key, the last wins.
            pairs.reverse();
            pairs.sort_by(|a, b| a.0.cmp(&b.0));
            pairs.dedup_by(|a, b| a.0 == b.0);
        }
        Self(pairs)
    }
}

impl<K: Into<SmolStr>, V: Into<SmolStr>> FromIterator<(K, V)> for Keys {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self::sorted(pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect())
    }
}

impl<'de> Deserialize<'de> for Keys {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        d.deserialize_map(KeysVisitor)
    }
}

struct KeysVisitor;

impl<'de> Visitor<'de> for KeysVisitor {
    type Value = Keys;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Keys, A::Error> {
        let mut pairs = Vec::new();
        while let Some(key) = map.next_key::<SmolStr>()? {
            if pairs.len() == MAX_KEYS {
                return Err(A::Error::custom(format_args!("more than {MAX_KEYS} keys")));
            }
            // To the API server, null is the empty string.
            let value = match names::bears_data(&key) {
                true => map.next_value::<Option<Length>>()?.map_or(0, |length| length.0).to_smolstr(),
                false => map.next_value::<Option<SmolStr>>()?.unwrap_or_default(),
            };
            pairs.push((key, value));
        }
        Ok(Keys::sorted(pairs))
    }
}

struct Length(usize);

impl<'de> Deserialize<'de> for Length {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        d.deserialize_any(Length(0))
    }
}

impl Visitor<'_> for Length {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(text.len()))
    }

    /// A dump keeps only the length.
    fn visit_u64<E>(self, length: u64) -> Result<Self, E> {
        Ok(Self(length.min(names::MAX_OBJECT_BYTES as u64) as usize))
    }
}
