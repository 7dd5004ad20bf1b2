//! Many names, looked for in a text in one pass.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, BuildError};
use smol_str::SmolStr;

pub struct Words {
    words: Vec<SmolStr>,
    automaton: AhoCorasick,
}

impl Words {
    pub fn new<'a>(words: impl Iterator<Item = &'a SmolStr>) -> Result<Self, BuildError> {
        let words = Vec::from_iter(BTreeSet::from_iter(words.filter(|word| !word.is_empty()).cloned()));
        Ok(Self { automaton: AhoCorasick::new(words.iter().map(SmolStr::as_str))?, words })
    }

    /// Whether any may stand in a string of this JSON, which can write any letter as an escape.
    pub fn may_be_in(&self, json: &str) -> bool {
        let escaped = json.split("\\u00").skip(1).filter_map(|rest| u8::from_str_radix(rest.get(..2)?, 16).ok());
        self.automaton.is_match(json) || escaped.map(char::from).any(is_name_char)
    }

    /// Each time that one stands in the text and is no part of a longer name, with the text before it.
    pub fn whole_in<'t>(&self, text: &'t str) -> impl Iterator<Item = (&SmolStr, &'t str)> {
        self.automaton.find_overlapping_iter(text).filter_map(|found| {
            let before = text.get(..found.start())?;
            // A shell's default, as in `${NAME:-db}`.
            let starts = !before.ends_with(is_name_char) || before.ends_with(":-");
            let is_whole = starts && !text.get(found.end()..)?.starts_with(is_name_char);
            Some((self.words.get(found.pattern().as_usize())?, before)).filter(|_| is_whole)
        })
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_')
}

/// The name with which the text ends, if any.
pub fn last_word(text: &str) -> &str {
    text.rsplit(|c| !is_name_char(c)).next().unwrap_or_default()
}
