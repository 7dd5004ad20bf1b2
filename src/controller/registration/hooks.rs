//! Which writes the API server should send us: those of agents and of repair, and any that changes
//! our keys. Nothing else leaves it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    object::{Catalog, Kind, Resource, names},
    policy::{CONTROLLER_ACCOUNT_PREFIX, CONTROLLER_MANAGER, Policy, Standing, WORKLOAD_CHILDREN, WORKLOADS},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Hooks {
    pub rules: Vec<Value>,
    pub condition: Value,
}

#[derive(Default)]
struct Writers {
    users: BTreeSet<String>,
    groups: BTreeSet<String>,
}

impl Hooks {
    pub fn new(policies: &[Policy], marked: &BTreeSet<Resource>, catalog: &Catalog, own_user: &str) -> Self {
        // What a policy that is not in force has recorded is still guarded, even if a typo now hides
        // which kinds those are.
        let named = policies.iter().flat_map(|policy| {
            policy
                .marked_resources()
                .filter(|resource| policy.standing(resource) > Standing::Dormant || marked.contains(*resource))
        });
        let has_invalid = policies.iter().any(|policy| !policy.problems.is_empty());
        let guarded = named.chain(marked.iter().filter(|_| has_invalid));
        let kinds = guarded.collect::<BTreeSet<_>>().into_iter().filter_map(|resource| catalog.get(resource));
        let rules = kinds.map(rule).collect();

        let mut writers = BTreeMap::<BTreeSet<&str>, Writers>::new();
        for policy in policies {
            let served = policy.resources.iter().filter(|resource| policy.standing(resource) > Standing::Dormant);
            let served: Vec<_> = served.filter_map(|resource| catalog.get(resource)).collect();
            let agent = writers.entry(served.iter().map(|kind| kind.plural()).collect()).or_default();
            agent.users.extend(policy.identities.users.iter().map(ToString::to_string));
            agent.groups.extend(policy.identities.groups.iter().map(ToString::to_string));
            if policy.follows_workloads() {
                let children = served.iter().filter(|kind| WORKLOAD_CHILDREN.contains(&kind.resource.as_str()));
                let accounts =
                    WORKLOADS.iter().map(|workload| format!("{CONTROLLER_ACCOUNT_PREFIX}{}", workload.controller));
                let controllers = writers.entry(children.map(|kind| kind.plural()).collect()).or_default();
                controllers.users.extend(accounts.chain([CONTROLLER_MANAGER.into()]));
            }
        }
        let debug_keys = policies.iter().flat_map(|policy| policy.profile.debug_keys.twins()).map(|(key, _)| key);
        let annotations: BTreeSet<_> = names::ANNOTATIONS.into_iter().chain(debug_keys).collect();

        // A JSON string is a CEL string too, so users' text stays text.
        let is_repair = format!(
            "request.userInfo.username == {} && request.?options.?fieldManager.orValue('') == '{}'",
            json!(own_user),
            names::PRODUCT
        );
        let agents =
            writers.iter().filter(|(plurals, _)| !plurals.is_empty()).map(|(plurals, writers)| writers.test(plurals));
        let trusted = agents.chain([is_repair]).collect::<Vec<_>>().join(" ||\n  ");
        let expression = format!(
            "request.?subResource.orValue('') == '' && (\n  {trusted}\n) ||\n{} ||\n{}",
            changes("annotations", &json!(annotations)),
            changes("labels", &json!(names::LABELS)),
        );
        Self { rules, condition: json!({"name": "agent-or-our-keys", "expression": expression}) }
    }
}

impl Writers {
    fn test(&self, plurals: &BTreeSet<&str>) -> String {
        let by_name = (!self.users.is_empty()).then(|| format!("request.userInfo.username in {}", json!(self.users)));
        let by_group = format!("request.userInfo.?groups.orValue([]).exists(g, g in {})", json!(self.groups));
        let tests: Vec<_> = by_name.into_iter().chain((!self.groups.is_empty()).then_some(by_group)).collect();
        format!("({}) && request.resource.resource in {}", tests.join(" || "), json!(plurals))
    }
}

/// Compares a fixed list of keys. Scanning for our prefix takes seconds on an object with many keys.
fn changes(map: &str, keys: &Value) -> String {
    format!("{keys}.exists(k, object.?metadata.?{map}[?k] != oldObject.?metadata.?{map}[?k])")
}

fn rule(kind: &Kind) -> Value {
    let mut resources = vec![kind.plural().to_owned()];
    if kind.has_status {
        resources.push(format!("{}/status", kind.plural()));
    }
    if kind.resource == "pods" {
        // A Binding's annotations are copied onto its Pod.
        resources.extend(["pods/binding".into(), "bindings".into()]);
    }
    json!({
        "apiGroups": [kind.group()],
        "apiVersions": ["*"],
        "operations": ["CREATE", "UPDATE"],
        "resources": resources,
        "scope": "Namespaced",
    })
}
