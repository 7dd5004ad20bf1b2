//! Label selectors, in their structured and their string form.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::object::{Keys, names, or_default};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    #[serde(deserialize_with = "or_default")]
    #[schemars(with = "BTreeMap<String, String>")]
    match_labels: Keys,
    #[serde(deserialize_with = "or_default")]
    match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn matches(&self, labels: &Keys) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key).is_some_and(|v| v == value))
            && self.match_expressions.iter().all(|r| r.matches(labels))
    }

    /// As kubectl's form, but empty terms and values are skipped, and of two `key=value` terms for one
    /// key the last counts.
    pub fn parse_leniently(text: &str) -> Option<Self> {
        let mut equalities = Vec::new();
        let mut match_expressions = Vec::new();
        for term in terms(text).filter(|term| !term.is_empty()) {
            let mut requirement = Requirement::parse(term)?;
            if term.ends_with(')') {
                requirement.values.retain(|value| !value.is_empty());
            } else if requirement.operator == Operator::In {
                equalities.push((requirement.key, requirement.values.pop()?));
                continue;
            }
            match_expressions.push(requirement);
        }
        let selector = Self { match_labels: equalities.into_iter().collect(), match_expressions };
        let is_only_commas = selector == Self::default() && !text.trim().is_empty();
        (!is_only_commas && selector.validate().is_ok()).then_some(selector)
    }

    /// A label that whatever matches must have, with the values that it may have.
    pub fn required_label(&self) -> Option<(&str, Vec<&str>)> {
        let equality = self.match_labels.iter().next().map(|(key, value)| (key.as_str(), vec![value.as_str()]));
        let set = self.match_expressions.iter().find(|requirement| requirement.operator == Operator::In);
        equality.or(set.map(|set| (set.key.as_str(), set.values.iter().map(String::as_str).collect())))
    }

    pub fn is_empty(&self) -> bool {
        self.keys().next().is_none()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.match_labels
            .iter()
            .map(|(key, _)| key.as_str())
            .chain(self.match_expressions.iter().map(|r| r.key.as_str()))
    }

    pub fn validate(&self) -> Result<(), String> {
        if let Some(key) = self.keys().find(|key| !names::is_key(key)) {
            return Err(format!("{key:?} is not a valid label key"));
        }
        let listed = self.match_expressions.iter().flat_map(|r| &r.values).map(String::as_str);
        let mut values = self.match_labels.iter().map(|(_, value)| value.as_str()).chain(listed);
        if let Some(value) = values.find(|value| !names::is_label_value(value)) {
            return Err(format!("{value:?} is not a valid label value"));
        }
        let takes_values = |r: &Requirement| matches!(r.operator, Operator::In | Operator::NotIn);
        match self.match_expressions.iter().find(|r| takes_values(r) == r.values.is_empty()) {
            Some(r) if takes_values(r) => Err(format!("{:?} on {:?} needs values", r.operator, r.key)),
            Some(r) => Err(format!("{:?} on {:?} takes no values", r.operator, r.key)),
            None => Ok(()),
        }
    }
}

/// Reads kubectl's form: `a=b,c!=d,e in (f,g),!h`.
impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let terms = terms(text).filter(|_| !text.trim().is_empty());
        let match_expressions = terms.map(Requirement::parse).collect::<Option<_>>();
        let match_expressions = match_expressions.ok_or_else(|| format!("{text:?} is not a label selector"))?;
        let selector = Self { match_expressions, ..Self::default() };
        selector.validate().map(|()| selector)
    }
}

/// Splits at the commas that are not in a list of values.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_list = false;
    let is_separator = move |c| {
        in_list = (in_list || c == '(') && c != ')';
        c == ',' && !in_list
    };
    text.split(is_separator).map(str::trim)
}

impl Requirement {
    fn parse(term: &str) -> Option<Self> {
        let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
            let (key, word) = head.trim_end().rsplit_once(char::is_whitespace)?;
            let operator = [("in", Operator::In), ("notin", Operator::NotIn)].iter().find(|(w, _)| *w == word)?.1;
            (key, operator, list.strip_suffix(')')?.split(',').collect())
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Operator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
            (key, Operator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Operator::DoesNotExist, vec![])
        } else {
            (term, Operator::Exists, vec![])
        };
        Some(Self { key: key.trim().into(), operator, values: values.iter().map(|v| v.trim().into()).collect() })
    }

    fn matches(&self, labels: &Keys) -> bool {
        let value = labels.get(&self.key);
        let is_listed = || value.is_some_and(|value| self.values.iter().any(|v| v == value));
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_string_form_means_what_it_does_to_kubectl() {
        let labels: Keys = [("env", "prod"), ("tier", "web")].into_iter().collect();
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in ["", "env", "env=prod, tier==web", "env in (dev, prod),!gone", "x!=y", "x notin (y)"] {
            assert!(matches(text), "{text}");
        }
        for text in ["!env", "env=dev", "env notin (prod)", "env=prod,x"] {
            assert!(!matches(text), "{text}");
        }
        for text in ["a b", "a in (b", "a=b,", "=b", "a within (b)", "a=b=c"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
