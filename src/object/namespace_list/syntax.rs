//! The dialects in which tools read a list of namespaces.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::object::names;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Syntax {
    #[default]
    Whole,
    GoAnchored,
    DotNet,
    PythonPrefix,
    Names,
}

impl Syntax {
    pub(super) fn split(self, list: &str) -> impl Iterator<Item = (&str, Pattern)> {
        let is_one_pattern = self == Self::PythonPrefix;
        let patterns = list.split(move |character| character == ',' && !is_one_pattern);
        let patterns = patterns.map(move |pattern| if is_one_pattern { pattern } else { pattern.trim() });
        let patterns = patterns.filter(move |pattern| is_one_pattern || !pattern.is_empty());
        patterns.map(move |pattern| (pattern, self.classify(pattern)))
    }

    fn classify(self, pattern: &str) -> Pattern {
        match self {
            _ if pattern == ".*" => Pattern::Any,
            Self::PythonPrefix if names::is_dns_label(pattern) => Pattern::Prefix,
            Self::PythonPrefix => Pattern::Regex,
            _ if names::is_dns_label(pattern) => Pattern::Name,
            Self::DotNet if pattern.starts_with(['*', '+', '?']) => Pattern::Rejected,
            _ if pattern == "*" => Pattern::Wildcard,
            _ => Pattern::Regex,
        }
    }
}

#[derive(PartialEq)]
pub(super) enum Pattern {
    Any,
    Name,
    Prefix,
    Wildcard,
    Rejected,
    Regex,
}
