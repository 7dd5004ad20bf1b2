//! The label selectors, in an object of any kind, whose place says that they are for Secrets or ConfigMaps.

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    fields::FIELDS,
    pointer::{Match, Pick, Pointer},
    restart::Uptake,
    values::{Site, walk},
};
use crate::{decode::text, object::names};

/// `own_namespace` is `None` for an object that is in none.
pub fn selectors(resource: &str, own_namespace: Option<&SmolStr>, body: &Value) -> Vec<Pointer> {
    let mut pointers = Vec::new();
    walk(resource, body, |site| {
        let Some(subjects) = subjects_of(site) else { return };
        let is_about = |word: &String| subjects.iter().any(|subject| subject.eq_ignore_ascii_case(word));
        for (resource, _) in FIELDS.selectors.iter().filter(|(_, words)| words.iter().any(is_about)) {
            pointers.extend(namespaces_of(site, own_namespace).into_iter().map(|namespace| Pointer {
                resource: resource.clone(),
                namespace,
                pick: Pick::by_selector(site.value),
                via: site.path.into(),
                found: Match::Selector,
                uptake: Uptake::Later,
            }));
        }
    });
    pointers
}

/// The words that say what it selects. `None` for a value that is no selector.
fn subjects_of<'a>(Site { key, value, holder, .. }: &Site<'a, '_>) -> Option<[&'a str; 2]> {
    let endings = ["LabelSelector", "labelSelector", "Selector", "selector"];
    let start = endings.into_iter().find_map(|ending| key.strip_suffix('s').unwrap_or(key).strip_suffix(ending))?;
    let subjects = if start.is_empty() { [holder.key, text(&holder.value["kind"])] } else { [start, start] };
    (value.is_object() || !text(value).is_empty()).then_some(subjects)
}

/// The object's own, and any that a field in or beside the selector gives. One that we cannot read may give all.
fn namespaces_of(Site { value, holder, .. }: &Site<'_, '_>, own: Option<&SmolStr>) -> Vec<Option<SmolStr>> {
    const KEYS: [&str; 5] = ["namespace", "namespaces", "namespaceSelector", "allNamespaces", "anyNamespace"];
    let fields = [*value, holder.value].into_iter().flat_map(|map| KEYS.map(|key| &map[key]));
    let given = fields.filter(|field| !field.is_null() && **field != false);
    let given = given.map(|field| field.as_str().filter(|name| names::is_dns_label(name)).map(SmolStr::from));
    given.chain([own.cloned()]).collect()
}
