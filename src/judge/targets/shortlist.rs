//! The namespaces that a source may permit. Thousands of teams may each have a source of their own, and
//! asking every source about every namespace would take minutes.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
};

use serde_json::Value;

use crate::{
    decision::permission::selector_in,
    index::Table,
    object::{Map, Object},
    policy::profile::{Dialect, Locator, Permit, RuleField},
};

type ByKey<'a> = HashMap<(Map, &'a str), HashMap<&'a str, Vec<&'a Object>>>;

pub struct Namespaces<'a> {
    table: &'a Table,
    /// A source with a list of names has no use for it.
    by_key: OnceCell<ByKey<'a>>,
}

impl<'a> Namespaces<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self { table, by_key: OnceCell::new() }
    }

    fn index_by_key(&self) -> ByKey<'a> {
        let mut by_key = ByKey::new();
        for namespace in self.table.objects() {
            for map in Map::BOTH {
                for (key, value) in namespace.keys(map).iter() {
                    by_key.entry((map, key.as_str())).or_default().entry(value.as_str()).or_default().push(namespace);
                }
            }
        }
        by_key
    }

    /// The source surely permits no other namespace. In name order.
    pub fn shortlist(&self, dialect: Dialect, locator: &Locator, source: &Object) -> Vec<&'a Object> {
        let mut found = BTreeMap::new();
        for permit in &locator.permits {
            let reached = self.reached_by(dialect, permit, source).unwrap_or_else(|| self.table.objects().collect());
            found.extend(reached.into_iter().map(|namespace| (&namespace.name, namespace)));
        }
        for narrower in locator.narrows.iter().filter_map(|permit| self.reached_by(dialect, permit, source)) {
            found = narrower.into_iter().map(|n| (&n.name, n)).filter(|(name, _)| found.contains_key(name)).collect();
        }
        found.into_values().collect()
    }

    /// `None` if the rule may hold for any namespace.
    fn reached_by(&self, dialect: Dialect, permit: &Permit, source: &Object) -> Option<Vec<&'a Object>> {
        if permit.resource.is_some() || !permit.unevaluated.is_empty() {
            return None;
        }
        if !permit.is_switched_on(dialect, source) {
            return Some(Vec::new());
        }
        let pointers = &permit.namespace_points_back;
        if !pointers.is_empty() && pointers.iter().all(|marker| marker.is_whole_value()) {
            return Some(pointers.iter().flat_map(|m| self.having(m.map, &m.key, &source.namespace)).collect());
        }
        let lists = values(&permit.namespaces, source)?;
        let selectors = values(permit.selector.as_slice(), source)?;
        let is_unset = |value: &Value| value.as_str().is_some_and(|text| dialect.is_unset(text));
        if permit.all_if_unset && lists.iter().chain(&selectors).all(is_unset) {
            return None;
        }
        let mut reached = Vec::new();
        for text in lists.iter().filter_map(Value::as_str) {
            for prefix in source.namespace_list(dialect.patterns, &text.into()).prefixes() {
                reached.extend(self.starting_with(Some(prefix).filter(|prefix| !prefix.is_empty())?));
            }
        }
        for selector in &selectors {
            let selector = selector_in(dialect, selector)?;
            let (key, values) = selector.required_label()?;
            reached.extend(values.into_iter().flat_map(|value| self.having(Map::Labels, key, value)));
        }
        Some(reached)
    }

    fn starting_with(&self, prefix: &str) -> Vec<&'a Object> {
        let found = self.table.starting_with("", prefix);
        found.filter_map(|namespace| self.table.get("", &namespace.name)).collect()
    }

    fn having(&self, map: Map, key: &str, value: &str) -> Vec<&'a Object> {
        let by_key = self.by_key.get_or_init(|| self.index_by_key());
        by_key.get(&(map, key)).and_then(|by_value| by_value.get(value)).cloned().unwrap_or_default()
    }
}

fn values(fields: &[RuleField], source: &Object) -> Option<Vec<Value>> {
    fields.iter().map(|field| field.values(source)).collect::<Option<Vec<_>>>().map(|values| values.concat())
}

/// Whether the object offers itself, and has not switched the rules off.
pub fn may_permit_any(dialect: Dialect, locator: &Locator, source: &Object) -> bool {
    let is_on = |permit: &Permit| permit.resource.is_some() || permit.is_switched_on(dialect, source);
    let is_offered = |permit: &Permit| locator.resource().is_some() || permit.offer_markers().any(|m| m.is_on(source));
    locator.permits.iter().any(|permit| is_on(permit) && is_offered(permit)) && locator.narrows.iter().all(is_on)
}
