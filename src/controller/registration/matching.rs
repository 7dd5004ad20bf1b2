//! Which writes the API server should send us: those of agents and of repair, and any that changes
//! one of our keys.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::admissionregistration::v1::{MatchCondition, MutatingWebhook, RuleWithOperations};
use serde::Serialize;
use serde_json::json;

use crate::{
    admission::probe,
    object::{Catalog, Kind, Resource, names},
    policy::{
        Activation, CONTROLLER_ACCOUNT_PREFIX, CONTROLLER_MANAGER, Policy, WORKLOAD_CHILDREN, WORKLOADS,
        annotations_that_bar_plain_keys, crd, profile::Marker,
    },
    record::Digest,
};

/// The API server refuses a CEL expression of more than 100,000 characters, and with it every policy's rules.
const MAX_AGENT_TERMS_BYTES: usize = 90_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matching {
    pub rules: Vec<RuleWithOperations>,
    pub condition: MatchCondition,
    /// The one field manager whose probe the condition lets through. It follows from the rest, so that a probe
    /// is answered only once the API server has loaded these very rules.
    pub probe_manager: String,
}

/// Who the server is, and where it runs.
#[derive(Clone, Default)]
pub struct Own {
    pub user: String,
    pub namespace: String,
}

impl Matching {
    /// `marked` holds the kinds that may carry marks already.
    pub fn new(policies: &[Policy], marked: &BTreeSet<Resource>, catalog: &Catalog, own: &Own) -> Self {
        let kinds = guarded_resources(policies, marked).into_iter().filter_map(|resource| catalog.get(resource));
        let mut rules: Vec<_> = kinds.map(rule).collect();
        let concerns_us = expression(policies, catalog, &own.user);
        let digest = Digest::of(&format!("{}{concerns_us}", json!(rules)));
        let probe_manager = format!("{}{}", probe::MANAGER_PREFIX, digest.to_hex());
        if !rules.is_empty() {
            rules.push(probe_rule());
        }
        // Our own namespace is left out here, since manifests do not know where kustomize will put them.
        let expression = format!(
            "request.resource.resource == '{}' ? request.?options.?fieldManager.orValue('') == '{probe_manager}' :\n\
            request.?namespace.orValue('') != {} && ({concerns_us})",
            crd::kind().plural(),
            literal(&own.namespace),
        );
        Self { rules, condition: MatchCondition { name: "agent-or-our-keys".into(), expression }, probe_manager }
    }

    /// The installer may have added match conditions of its own.
    pub fn is_in(&self, webhook: &MutatingWebhook) -> bool {
        webhook.rules.as_deref().unwrap_or_default() == self.rules
            && webhook.match_conditions.as_deref().unwrap_or_default().contains(&self.condition)
    }
}

/// A policy that is not in force still needs its existing marks guarded against tampering. If it is
/// invalid, we cannot tell which kinds it meant, so every marked kind is guarded.
fn guarded_resources<'a>(policies: &'a [Policy], marked: &'a BTreeSet<Resource>) -> BTreeSet<&'a Resource> {
    let mut guarded = BTreeSet::new();
    for policy in policies {
        let is_guarded =
            |resource: &&Resource| policy.activation(resource) > Activation::Inactive || marked.contains(*resource);
        guarded.extend(policy.marked_resources().filter(is_guarded));
        if !policy.problems.is_empty() {
            guarded.extend(marked);
        }
    }
    guarded
}

fn rule(kind: &Kind) -> RuleWithOperations {
    let mut resources = vec![kind.plural().to_owned()];
    if kind.has_status {
        resources.push(format!("{}/status", kind.plural()));
    }
    if kind.resource == "pods" {
        // A Binding's annotations are copied onto its Pod.
        resources.extend(["pods/binding".into(), "bindings".into()]);
    }
    RuleWithOperations {
        api_groups: Some(vec![kind.group().into()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
        resources: Some(resources),
        scope: Some("Namespaced".into()),
    }
}

fn probe_rule() -> RuleWithOperations {
    let kind = crd::kind();
    RuleWithOperations {
        api_groups: Some(vec![kind.group().into()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(vec!["UPDATE".into()]),
        resources: Some(vec![format!("{}/status", kind.plural())]),
        scope: Some("Cluster".into()),
    }
}

/// JSON with nothing but printable ASCII in it. That is a CEL literal too, so a name cannot inject CEL. It also
/// comes through the API server's YAML parser, which refuses some other characters and folds others.
fn literal(value: impl Serialize) -> String {
    let escape = |character: char| match character {
        ' '..='~' => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    json!(value).to_string().chars().map(escape).collect()
}

fn expression(policies: &[Policy], catalog: &Catalog, own_user: &str) -> String {
    let is_repair = format!(
        "request.userInfo.username == {} && request.?options.?fieldManager.orValue('').startsWith('{}')",
        literal(own_user),
        names::PRODUCT
    );
    let writers = writers_by_plurals(policies, catalog);
    let is_trusted = agent_terms(&writers).into_iter().chain([is_repair]).collect::<Vec<_>>().join(" ||\n  ");

    let debug_keys = policies.iter().flat_map(|policy| policy.profile.debug_keys.with_our_names()).map(|(key, _)| key);
    // An invalid policy's may be any text, of any length.
    let mut annotations: BTreeSet<_> = debug_keys.filter(|key| names::is_key(key)).chain(names::ANNOTATIONS).collect();
    if policies.iter().any(|policy| policy.debug || policy.has_numbered_versions()) {
        annotations_that_bar_plain_keys().for_each(|key| _ = annotations.insert(key));
    }
    format!(
        "request.?subResource.orValue('') == '' && (\n  {is_trusted}\n) ||\n{} ||\n{}",
        changes_any_of("annotations", &literal(annotations)),
        changes_any_of("labels", &literal(names::LABELS)),
    )
}

/// The longest lists of agents give way until the rest fit. Every write of their resources then reaches
/// us, and the decision tells the agents from the others.
fn agent_terms(writers: &BTreeMap<BTreeSet<&str>, Writers>) -> Vec<String> {
    let mut terms: Vec<_> = writers.iter().map(|(plurals, writers)| (writers.expression(plurals), plurals)).collect();
    for _ in 0..terms.len() {
        let length: usize = terms.iter().map(|(term, _)| term.len()).sum();
        let longest = terms.iter_mut().max_by_key(|(term, _)| term.len());
        let Some((term, plurals)) = longest.filter(|_| length > MAX_AGENT_TERMS_BYTES) else { break };
        *term = is_one_of(plurals);
    }
    terms.into_iter().map(|(term, _)| term).collect()
}

fn is_one_of(plurals: &BTreeSet<&str>) -> String {
    format!("request.resource.resource in {}", literal(plurals))
}

#[derive(Default)]
struct Writers {
    users: BTreeSet<String>,
    groups: BTreeSet<String>,
    /// Of the policies that take anyone's writes: a term that passes only objects with their markers.
    with_markers: BTreeSet<String>,
}

/// Policies that are in force for the same resources share one term of the expression.
fn writers_by_plurals<'a>(policies: &[Policy], catalog: &'a Catalog) -> BTreeMap<BTreeSet<&'a str>, Writers> {
    let mut writers = BTreeMap::<BTreeSet<&str>, Writers>::new();
    for policy in policies {
        let served = policy.resources.iter().filter(|resource| policy.activation(resource) > Activation::Inactive);
        let served: Vec<_> = served.filter_map(|resource| catalog.get(resource)).collect();
        let agent = writers.entry(served.iter().map(|kind| kind.plural()).collect()).or_default();
        if let Some(term) = has_markers_of(policy).filter(|_| policy.identities.are_all_catch_alls()) {
            agent.with_markers.insert(term);
        } else {
            agent.users.extend(policy.identities.users.iter().map(ToString::to_string));
            agent.groups.extend(policy.identities.groups.iter().map(ToString::to_string));
        }
        if policy.follows_workloads() {
            let children = served.iter().filter(|kind| WORKLOAD_CHILDREN.contains(&kind.resource.as_str()));
            let accounts =
                WORKLOADS.iter().map(|workload| format!("{CONTROLLER_ACCOUNT_PREFIX}{}", workload.controller));
            let controllers = writers.entry(children.map(|kind| kind.plural()).collect()).or_default();
            controllers.users.extend(accounts.chain([CONTROLLER_MANAGER.into()]));
        }
    }
    writers.retain(|plurals, _| !plurals.is_empty());
    writers
}

/// `None` unless each of the profile's locators needs some label or annotation.
fn has_markers_of(policy: &Policy) -> Option<String> {
    let has =
        |marker: &Marker| format!("object.?metadata.?{}[?{}].hasValue()", marker.map.field(), literal(&marker.key));
    let terms: Option<Vec<_>> = policy.profile.locators.iter().map(|locator| locator.when.first().map(has)).collect();
    Some(terms?.join(" || "))
}

impl Writers {
    fn expression(&self, plurals: &BTreeSet<&str>) -> String {
        let mut terms = Vec::from_iter(self.with_markers.iter().cloned());
        if !self.users.is_empty() {
            terms.push(format!("request.userInfo.username in {}", literal(&self.users)));
        }
        if !self.groups.is_empty() {
            terms.push(format!("request.userInfo.?groups.orValue([]).exists(g, g in {})", literal(&self.groups)));
        }
        format!("({}) && {}", terms.join(" || "), is_one_of(plurals))
    }
}

/// Compares a fixed list of keys. Scanning for our prefix takes seconds on an object with many keys.
fn changes_any_of(map: &str, keys: &str) -> String {
    format!("{keys}.exists(k, object.?metadata.?{map}[?k] != oldObject.?metadata.?{map}[?k])")
}
