//! Which marks some tool cannot bear, and on which objects. Unlike a profile, this holds whether or not a policy
//! names the tool: one policy's copy can be another tool's source.

use std::sync::LazyLock;

use serde::Deserialize;
use smol_str::SmolStr;

use crate::object::{Keys, Object};

/// The file is part of the program, and a test parses it. An empty list in its place would do harm.
pub static AVERSIONS: LazyLock<Vec<Aversion>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("aversions.yaml")).expect("aversions.yaml parses"));

/// Something that we could do to an object.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Harm {
    /// Debug keys and version labels, which describe this very object.
    PlainKeys,
    /// Putting a record of its own in place of the one that it inherited from its `parent`.
    OwnRecord,
    /// A policy's `remove`.
    Removal,
    /// Marking a numbered version at all, unless the policy has `rebaseRules`.
    MarksWithoutRebaseRules,
    CopyFinalizer,
    ReferenceFinalizer,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aversion {
    #[serde(default)]
    when: Vec<Sign>,
    #[serde(default)]
    unless: Vec<Sign>,
    /// Only an object that inherits the keys of its namesake in such a namespace.
    pub parent: Option<Parent>,
    /// Only an object that is too large to be kept in an annotation.
    #[serde(default)]
    pub is_large: bool,
    /// Only a stored object that has no record.
    #[serde(default)]
    pub is_backfill: bool,
    /// Only in a namespace whose name, with this after it, is a label of another namespace.
    pub above_namespaces_labelled: Option<String>,
    pub harms: Vec<Harm>,
    /// Completes "left off:".
    pub because: String,
}

/// A tenant can type the marker. So the object's Namespace must agree, in one of two ways.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Parent {
    /// Gives the parent namespace.
    pub marker: Sign,
    /// Labels whose value is the parent's name.
    #[serde(default)]
    named_by: Vec<String>,
    /// After the parent's name, this makes the key of a label.
    label_suffix: Option<String>,
}

impl Parent {
    pub fn is_confirmed_by(&self, namespace_labels: &Keys, parent: &str) -> bool {
        self.named_by.iter().any(|key| namespace_labels.get(key).is_some_and(|named| named == parent))
            || self.label_suffix.iter().any(|suffix| namespace_labels.contains(&[parent, suffix].concat()))
    }
}

/// A label or an annotation, with any value or with this one.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    label: Option<String>,
    annotation: Option<String>,
    value: Option<SmolStr>,
}

impl Sign {
    pub fn read<'a>(&self, object: &'a Object) -> Option<&'a SmolStr> {
        let found = match &self.label {
            Some(key) => object.labels.get(key),
            None => object.annotations.get(self.annotation.as_ref()?),
        };
        found.filter(|found| self.value.as_ref().is_none_or(|wanted| wanted == *found))
    }
}

impl Aversion {
    pub fn fits_keys_of(&self, object: &Object) -> bool {
        self.when.iter().chain(self.parent.iter().map(|parent| &parent.marker)).all(|sign| sign.read(object).is_some())
            && self.unless.iter().all(|sign| sign.read(object).is_none())
    }
}

/// A write that adds one of these must reach us, so that our plain keys are gone before the tool sees the object.
pub fn annotations_that_bar_plain_keys() -> impl Iterator<Item = &'static str> {
    let barring = AVERSIONS.iter().filter(|aversion| aversion.harms.contains(&Harm::PlainKeys));
    barring.flat_map(|aversion| &aversion.when).filter_map(|sign| sign.annotation.as_deref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_parses() {
        assert!(!serde_saphyr::from_str::<Vec<Aversion>>(include_str!("aversions.yaml")).unwrap().is_empty());
    }
}
