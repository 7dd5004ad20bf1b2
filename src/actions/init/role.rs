//! The ClusterRole that gives the server what one policy needs beyond the chart's rules.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::manifest;
use crate::{
    decode::items,
    installation::rbac::{self, EscalationRule, Verbs},
    object::{Catalog, Kind, Resource, names},
    policy::Policy,
};

/// The chart gives the server these.
const GRANTED: [&str; 3] = ["configmaps", "namespaces", "secrets"];

pub fn name_for(policy: &str) -> String {
    format!("{}-for-{policy}", names::PRODUCT)
}

/// What a role is to grant on each resource.
pub type Needs = BTreeMap<Resource, Verbs>;

/// The stored role's rules, and those for the needs that it lacks. `None` if there are no rules at all.
pub fn role(policy: &str, needs: &Needs, stored: Option<&Value>, catalog: &Catalog) -> Option<Value> {
    let mut rules = Vec::from_iter(stored.into_iter().flat_map(|role| items(&role["rules"])).cloned());
    let mut lacking = BTreeMap::<(Verbs, &str), Vec<&str>>::new();
    for (resource, &verbs) in needs {
        if let Some(kind) = catalog.get(resource).filter(|kind| !rules.iter().any(|rule| grants(rule, kind, verbs))) {
            lacking.entry((verbs, kind.group())).or_default().push(kind.plural());
        }
    }
    for ((verbs, group), plurals) in lacking {
        rules.push(json!({"apiGroups": [group], "resources": plurals, "verbs": verbs.names()}));
    }
    let mut metadata = manifest::metadata(&name_for(policy), stored);
    if !needs.is_empty() {
        metadata["labels"][rbac::AGGREGATE_LABEL] = "true".into();
    }
    (!rules.is_empty()).then(|| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules})
    })
}

/// Marking Roles takes rights that amount to cluster-admin, which nobody should grant in passing.
pub fn is_withheld(resource: &str) -> bool {
    EscalationRule::of(resource).is_some()
}

pub fn needs(policy: &Policy) -> Needs {
    let mut needs = Needs::new();
    for required in rbac::requirements(policy) {
        let verbs = needs.entry(required.resource).or_insert(required.verbs);
        *verbs = required.verbs.max(*verbs);
    }
    needs.retain(|resource, _| !GRANTED.contains(&resource.as_str()) && !is_withheld(resource));
    needs
}

fn grants(rule: &Value, kind: &Kind, verbs: Verbs) -> bool {
    let lists = |field: &str, wanted: &str| items(&rule[field]).any(|item| item == wanted || item == "*");
    rule["resourceNames"].is_null()
        && lists("apiGroups", kind.group())
        && lists("resources", kind.plural())
        && verbs.names().iter().all(|verb| lists("verbs", verb))
}
