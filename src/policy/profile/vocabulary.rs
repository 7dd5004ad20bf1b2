//! The keys that a tool knows under its own prefix. Any other key there is most likely a typo, which the tool ignores.

use std::fmt;

use super::spec::ProfileSpec;
use crate::{
    object::Map,
    policy::{by_map::KeyLists, patterns::Patterns},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Vocabulary {
    tool: String,
    prefixes: Patterns,
    markers: Patterns,
    instructions: KeyLists,
}

/// A key under a tool's prefix that the tool is not known to read or to write.
#[derive(Debug, PartialEq)]
pub struct Unread<'a> {
    tool: &'a str,
    map: Map,
    pub key: &'a str,
    /// The most similar key that it does read.
    nearest: Option<(Map, &'a str)>,
}

impl Vocabulary {
    /// `None` unless the profile lists what its tool reads.
    pub fn of(tool: &str, profile: &ProfileSpec) -> Option<Self> {
        Some(Self {
            tool: tool.into(),
            instructions: profile.instructions.clone()?,
            prefixes: Patterns::new(profile.own_keys.iter().filter(|key| key.ends_with('*'))),
            markers: Patterns::new(profile.markers()),
        })
    }

    /// Whether the wildcard matches keys that the tool reads, but only in the other map.
    pub fn has_only_elsewhere(&self, map: Map, pattern: &str) -> bool {
        let wildcard = Patterns::new([pattern]);
        let is_in = |map: Map| self.instructions[map].iter().any(|key| wildcard.matches(key));
        self.prefixes.matches(pattern) && !is_in(map) && Map::BOTH.into_iter().any(is_in)
    }

    pub fn unread<'a>(&'a self, map: Map, key: &'a str) -> Option<Unread<'a>> {
        let is_known = || self.markers.matches(key) || self.instructions[map].iter().any(|known| known == key);
        if !self.prefixes.matches(key) || is_known() {
            return None;
        }
        let known =
            Map::BOTH.into_iter().flat_map(|map| self.instructions[map].iter().map(move |it| (map, it.as_str())));
        let nearest = known.min_by_key(|(_, known)| strsim::levenshtein(known, key));
        Some(Unread { tool: &self.tool, map, key, nearest })
    }
}

impl fmt::Display for Unread<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = |map: Map| map.field().trim_end_matches('s');
        write!(f, "{} is not known to read the {} {}", self.tool, noun(self.map), self.key)?;
        match self.nearest {
            Some((map, key)) => write!(f, "; the nearest that it reads is the {} {key}", noun(map)),
            None => Ok(()),
        }
    }
}
