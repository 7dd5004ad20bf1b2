//! The secret in the webhook's path.
//!
//! It is `<key number>-<time of issue>-<tag>`, where the tag authenticates the first two parts under
//! that sealing key. So a replica can accept a new one before its own watch has brought it.

use std::fmt;

use crate::record::KeyRing;

const TAG_DIGITS: usize = 32;

/// Tokens are ordered by their key, and then by their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token {
    pub key: u32,
    /// In Unix seconds.
    pub issued: i64,
}

impl Token {
    /// It is later than `previous` even if the clock is not.
    pub fn after(previous: Option<Self>, keys: &KeyRing, now: i64) -> Self {
        let previous = previous.filter(|previous| previous.key == keys.active_id());
        Self {
            key: keys.active_id(),
            issued: previous.map_or(now, |previous| now.max(previous.issued.saturating_add(1))),
        }
    }

    /// A DNS label, as a Service's path must have. `None` if the ring lacks the key.
    pub fn sign(self, keys: &KeyRing) -> Option<String> {
        let tag = keys.tag(self.key, &self.purpose())?;
        Some(format!("{self}-{:0TAG_DIGITS$x}", u128::from_be_bytes(tag)))
    }

    /// It says nothing of whether the tag is right.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.splitn(3, '-');
        let token = Self { key: parts.next()?.parse().ok()?, issued: parts.next()?.parse().ok()? };
        (parts.next()?.len() == TAG_DIGITS).then_some(token)
    }

    pub fn verify(text: &str, keys: &KeyRing) -> Option<Self> {
        let token = Self::parse(text)?;
        super::is_same_secret(&token.sign(keys)?, text).then_some(token)
    }

    /// No record's associated data starts like this.
    fn purpose(self) -> String {
        format!("webhook path\0{self}")
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.key, self.issued)
    }
}

pub(super) fn is_same_secret(a: &str, b: &str) -> bool {
    aws_lc_rs::constant_time::verify_slices_are_equal(a.as_bytes(), b.as_bytes()).is_ok()
}
