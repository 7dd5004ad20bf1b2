//! Checks the labels and annotations that a policy sets, propagates and removes.

use super::{
    ByMap, KeyList, KeyLists, Policy,
    patterns::is_wild,
    protected::{is_marker, is_validated},
    spec::Spec,
    validator::Validator,
};
use crate::object::{Keys, Map, names};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Propagate,
    Remove,
}

impl Section {
    pub fn field(self, map: Map, position: usize) -> String {
        let name = if self == Self::Propagate { "propagate" } else { "remove" };
        format!("spec.{name}.{}[{position}]", map.field())
    }
}

impl Validator<'_> {
    fn key(&mut self, field: &str, key: &str, policy: &Policy) {
        if names::is_ours(key) {
            self.fail(field, format!("{key:?} is reserved for kube-provenance"));
        } else if !is_wild(key) && policy.control_keys.matches(key) {
            self.fail(field, format!("{key:?} belongs to the copier itself"));
        } else if is_validated(key) {
            self.fail(field, format!("the API server checks {key:?}, so changing it could fail a write"));
        } else if !is_wild(key) && !names::is_key(key) {
            self.fail(field, format!("{key:?} is not a valid key"));
        }
    }

    pub(super) fn template(&mut self, map: Map, spec: &Spec, policy: &Policy) -> Keys {
        let section = format!("spec.template.metadata.{}", map.field());
        for (key, value) in &spec.template.metadata[map] {
            let field = format!("{section}.{key}");
            self.key(&field, key, policy);
            if is_wild(key) || names::bears_data(key) {
                self.fail(field, format!("{key:?} cannot be set"));
            } else if map == Map::Labels && !names::is_label_value(value) {
                self.fail(field, format!("{value:?} is not a valid label value"));
            }
        }
        let keys: Keys = spec.template.metadata[map].iter().collect();
        if keys.bytes() > names::MAX_ANNOTATION_BYTES {
            self.fail(section, "larger than the 256 KiB that an object can hold");
        }
        keys
    }

    pub(super) fn key_lists(&mut self, section: Section, lists: &KeyLists, policy: &Policy) -> ByMap<KeyList> {
        ByMap::build(|map| {
            for (i, pattern) in lists[map].iter().enumerate() {
                let field = section.field(map, i);
                let earlier_problems = self.problems.len();
                self.key(&field, pattern, policy);
                if self.problems.len() == earlier_problems
                    && let Some(reason) = why_fruitless(section, pattern, policy)
                {
                    self.fail(field, format!("{pattern:?} can match nothing: {reason}"));
                }
            }
            KeyList::new(&lists[map])
        })
    }
}

/// Keys that stand for all that the pattern matches. No list of ours has a name with these letters, so if such a key
/// is barred, it is by a rule that bars the pattern's other keys too.
fn samples(pattern: &str) -> impl Iterator<Item = String> {
    ["qz", "", "qz/qz"].map(|filling| pattern.replace('*', filling).replace('?', "q")).into_iter()
}

/// `None` if the pattern can get some key.
fn why_fruitless(section: Section, pattern: &str, policy: &Policy) -> Option<String> {
    let list = KeyList::new(&[pattern]);
    let obstacle = |key: String| {
        Some(match section {
            _ if policy.control_keys.matches(&key) => {
                format!("such keys belong to {}, the policy's own copier", policy.profile.name)
            }
            Section::Propagate if names::bears_data(&key) => "it holds the source's data, and is never copied".into(),
            _ if list.selects(&key) => return None,
            _ if is_marker(&key) => "a copier's markers must each be named exactly".into(),
            _ => "Kubernetes or another tool acts on such keys; spell out their prefix, or name each exactly".into(),
        })
    };
    let obstacles: Option<Vec<_>> = samples(pattern).filter(|key| names::is_key(key)).map(obstacle).collect();
    Some(obstacles?.into_iter().next().unwrap_or("no valid key has that form".into()))
}
