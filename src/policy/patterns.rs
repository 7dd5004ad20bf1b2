//! Lists of keys with wildcards.

use wildmatch::WildMatch;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns {
    exact: Vec<String>,
    wild: Vec<WildMatch>,
}

pub fn is_wild(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

impl Patterns {
    pub fn new<S: AsRef<str>>(patterns: impl IntoIterator<Item = S>) -> Self {
        let mut this = Self::default();
        for pattern in patterns {
            match pattern.as_ref() {
                pattern if is_wild(pattern) => this.wild.push(WildMatch::new(pattern)),
                pattern => this.exact.push(pattern.into()),
            }
        }
        this
    }

    pub fn texts(&self) -> impl Iterator<Item = String> {
        self.exact.iter().cloned().chain(self.wild.iter().map(WildMatch::pattern))
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.wild.is_empty()
    }

    pub fn names_exactly(&self, key: &str) -> bool {
        self.exact.iter().any(|exact| exact == key)
    }

    pub fn matches(&self, key: &str) -> bool {
        self.names_exactly(key) || self.wild.iter().any(|wild| wild.matches(key))
    }
}
