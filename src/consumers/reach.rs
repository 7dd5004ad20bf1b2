//! How much of each kind the search reads, as search.yaml says.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::object::{Resource, group_of_resource};

/// The file is part of the program, and a test parses it.
pub static RULES: LazyLock<Rules> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("search.yaml")).expect("search.yaml parses"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rules {
    skipped: Vec<String>,
    metadata_only: Vec<String>,
    local: Vec<String>,
    pub identity_keys: Vec<String>,
    built_in_groups: Vec<String>,
    pub other_meanings: Vec<String>,
    pub hints: BTreeMap<Resource, Vec<String>>,
}

/// Where the objects of a kind can hold a reference.
#[derive(Clone, Copy)]
pub struct Reach {
    pub is_metadata_only: bool,
    /// They refer to nothing outside their own namespace.
    pub is_local: bool,
}

impl Reach {
    /// `None` for a kind that refers to nothing. `*.GROUP` asks about all kinds of an API group.
    pub fn of(resource: &str) -> Option<Self> {
        let is_in = |patterns: &[String]| patterns.iter().any(|pattern| WildMatch::new(pattern).matches(resource));
        (!is_in(&RULES.skipped))
            .then(|| Self { is_metadata_only: is_in(&RULES.metadata_only), is_local: is_in(&RULES.local) })
    }
}

/// Whether it is of an API group of which we know every field.
pub fn is_built_in(resource: &str) -> bool {
    RULES.built_in_groups.iter().any(|group| group == group_of_resource(resource))
}
