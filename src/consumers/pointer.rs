//! What a value refers to, before it is known which objects there are.

use std::collections::BTreeSet;

use regex_lite::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::restart::Uptake;
use crate::{
    object::{Keys, Resource},
    policy::Selector,
};

/// A pattern is a tenant's text.
const MAX_COMPILED_PATTERN_BYTES: usize = 64 << 10;

/// `None` for a pattern that we cannot compile, and that may therefore match anything.
pub fn compile_pattern(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).size_limit(MAX_COMPILED_PATTERN_BYTES).build().ok()
}

/// The kinds to which any object may refer.
pub const CONSUMED: [&str; 2] = ["secrets", "configmaps"];

/// How a consumer was found. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    /// A field that is known to refer to this kind.
    Field,
    /// A label, a pattern or a convention.
    Selector,
    /// The name stands in a value, and something beside it speaks of this kind.
    LikelyName,
    /// The name stands in a value.
    BareName,
}

impl Match {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Field => "field",
            Self::Selector => "selector",
            Self::LikelyName | Self::BareName => "name",
        }
    }

    pub fn is_likely(self) -> bool {
        self != Self::BareName
    }

    /// As in "it is used by".
    pub fn verb(self) -> &'static str {
        match self {
            Self::Field => "used",
            Self::Selector => "selected",
            Self::LikelyName => "named",
            Self::BareName => "perhaps named",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Pointer {
    pub resource: Resource,
    /// `None` if the value does not say, so that it may mean any.
    pub namespace: Option<SmolStr>,
    pub pick: Pick,
    /// The path of the value.
    pub via: String,
    pub found: Match,
    pub uptake: Uptake,
}

impl Pointer {
    /// Each pattern or selector is tried on every wanted object, and a tenant can write any number. So of one
    /// object's, those past a limit are taken to pick all that they could.
    pub(super) fn bounded(pointers: Vec<Self>) -> Vec<Self> {
        const MOST_TRIED: usize = 64;
        let (mut kept, mut broad): (Vec<_>, Vec<_>) =
            pointers.into_iter().partition(|it| matches!(it.pick, Pick::Name(_)));
        let mut places = BTreeSet::new();
        for pointer in broad.split_off(MOST_TRIED.min(broad.len())) {
            if places.insert((pointer.resource.clone(), pointer.namespace.clone())) {
                broad.push(Self { pick: Pick::Labels(Selector::default()), ..pointer });
            }
        }
        kept.extend(broad);
        kept
    }
}

/// Which of the objects there.
#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Name(SmolStr),
    /// A regular expression. One that we cannot compile may match any name.
    Pattern(String),
    /// A name with variables such as `${pvc.name}`. The second text is the namespace, as it was given.
    Template(String, String),
    Labels(Selector),
}

impl Pick {
    pub fn may_take(&self, name: &str, labels: &Keys) -> bool {
        match self {
            Self::Name(wanted) => wanted == name,
            Self::Pattern(pattern) => compile_pattern(pattern).is_none_or(|regex| regex.is_match(name)),
            Self::Template(..) => true,
            Self::Labels(selector) => selector.matches(labels),
        }
    }

    /// How sure a known field is that picks so.
    pub fn by_known_field(&self) -> Match {
        if matches!(self, Self::Name(_)) { Match::Field } else { Match::Selector }
    }

    /// From a selector in either of its forms, or from a plain map of labels. One that does not parse may match anything.
    pub fn by_selector(value: &Value) -> Self {
        let plain = || {
            let labels: Value =
                value.as_object()?.iter().filter(|(_, it)| it.is_string()).map(|(k, v)| (k, v.clone())).collect();
            Selector::deserialize(json!({"matchLabels": labels})).ok()
        };
        let selector = match value {
            Value::String(text) => text.parse().ok(),
            _ if value.get("matchLabels").is_none() && value.get("matchExpressions").is_none() => plain(),
            _ => Selector::deserialize(value).ok(),
        };
        Self::Labels(selector.unwrap_or_default())
    }
}
