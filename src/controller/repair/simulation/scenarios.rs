//! The stories that are played. In each, something gives repair work while something else races with it.

use serde_json::{Value, json};

use super::{PATIENCE, store::Tick};
use crate::{object::names, testing::*};

const TEAMS: [&str; 3] = ["team-a", "team-b", "team-c"];
const OWNER: &str = "corp.example/owner";

pub enum Action {
    /// Creates the object, or merges this into it.
    Apply(Value),
    Delete(Value),
}
use Action::{Apply, Delete};

pub struct Scenario {
    /// Without faults. Each stage begins once the one before has come to rest.
    pub setup: Vec<Vec<Action>>,
    pub script: Vec<(Tick, Action)>,
    /// These happen together, at a tick that differs from run to run.
    pub racing: Vec<Action>,
    /// Of each Secret that is left in a team's namespace.
    pub expects: fn(&Value) -> bool,
}

fn namespace(name: &str, opt_in: Option<&str>) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {names::OPT_IN_LABEL: opt_in}}})
}

fn namespaces() -> Vec<Action> {
    let teams = TEAMS.map(|name| namespace(name, Some(names::OPT_IN_VALUE)));
    teams.into_iter().chain(["platform", "other"].map(|name| namespace(name, None))).map(Apply).collect()
}

fn source(namespace: &str, name: &str, password: &str) -> Value {
    let annotations = json!({REPLICATE_TO: TEAMS.join(","), OWNER: password});
    merged(
        &secret(json!({"namespace": namespace, "name": name, "annotations": annotations})),
        json!({"data": {"password": password}}),
    )
}

fn rotate(password: &str) -> Action {
    Apply(source("platform", "db", password))
}

fn copying(more: Value) -> Value {
    policy("copies", &replicator(merged(&json!({"resources": ["secrets"]}), more)))
}

fn tier(value: &str) -> Value {
    copying(json!({"template": {"metadata": {"annotations": {"tier": value}}}}))
}

/// The source `platform/db` has been pushed under this policy, and is rotated at some point of the script.
fn rotating(policy: Option<Value>, script: Vec<(Tick, Action)>, expects: fn(&Value) -> bool) -> Scenario {
    let setup = vec![namespaces().into_iter().chain(policy.map(Apply)).collect(), vec![rotate("one")]];
    Scenario { setup, script, racing: vec![rotate("two")], expects }
}

fn is_unmarked(object: &Value) -> bool {
    !metadata_of(object).is_marked()
}

pub fn propagation() -> Scenario {
    let policy = copying(json!({"propagate": {"annotations": ["corp.example/*"]}}));
    rotating(Some(policy), vec![(0, rotate("first"))], |copy| ours(copy, OWNER) == copy["data"]["password"].as_str())
}

pub fn changed_policy() -> Scenario {
    rotating(Some(tier("gold")), vec![(0, Apply(tier("silver")))], |copy| ours(copy, "tier") == Some("silver"))
}

pub fn backfill() -> Scenario {
    rotating(None, vec![(0, Apply(tier("gold")))], |copy| ours(copy, "tier") == Some("gold"))
}

pub fn deleted_policy() -> Scenario {
    let policy = copying(json!({"finalizer": {}, "mode": "debug"}));
    rotating(Some(policy.clone()), vec![(0, Delete(policy))], is_unmarked)
}

pub fn opt_out() -> Scenario {
    let script = TEAMS.map(|name| (0, Apply(namespace(name, None))));
    rotating(Some(copying(json!({"finalizer": {}}))), script.into(), is_unmarked)
}

/// The copier has more than our patience of other work before it comes to the last source.
pub fn long_queue() -> Scenario {
    let all = |password| Vec::from_iter(["a", "b", "c", "d"].map(|name| Apply(source("platform", name, password))));
    let setup = vec![namespaces().into_iter().chain([Apply(tier("gold"))]).collect(), all("one")];
    let script = vec![(0, Apply(tier("silver")))];
    Scenario { setup, script, racing: all("two"), expects: |copy| ours(copy, "tier") == Some("silver") }
}

/// A namesake in another namespace takes the copies over.
pub fn moved_source() -> Scenario {
    let stop = secret(json!({"namespace": "platform", "name": "db", "annotations": {REPLICATE_TO: null}}));
    let moved =
        rotating(Some(tier("gold")), vec![(0, Apply(tier("silver")))], |copy| copy["data"]["password"] == "moved");
    Scenario { racing: vec![Apply(stop), Apply(source("other", "db", "moved"))], ..moved }
}

fn holding(agent: &str, damage: Value) -> Value {
    let reference = json!({"from": "databases.example.org", "to": "secrets", "namePath": "spec.secret"});
    copying(json!({"agent": {"name": agent}, "finalizer": {"references": [merged(&reference, damage)]}}))
}

fn database(name: &str) -> Value {
    json!({"apiVersion": "example.org/v1", "kind": "Database", "metadata": {"namespace": "team-a", "name": name}, "spec": {"secret": "held"}})
}

fn held() -> Value {
    secret(json!({"namespace": "team-a", "name": "held"}))
}

/// The Database `first` holds a Secret, which is deleted at some point of the script.
fn deleting(script: Vec<(Tick, Action)>, expects: fn(&Value) -> bool) -> Scenario {
    let policy = Apply(holding("db", json!({})));
    let setup = vec![namespaces().into_iter().chain([policy]).collect(), vec![Apply(held()), Apply(database("first"))]];
    Scenario { setup, script, racing: vec![Delete(held())], expects }
}

pub fn typos() -> Scenario {
    let edits =
        [json!({"to": "secrest"}), json!({"from": "databases.example.com"}), json!({"namePath": "spec..x"}), json!({})];
    let edits = (0..).step_by(3).zip(edits.map(|damage| Apply(holding("db", damage))));
    deleting(edits.chain([(2 * PATIENCE, Delete(database("first")))]).collect(), |_| false)
}

pub fn replaced_referrer() -> Scenario {
    let script = vec![(2, Apply(database("second"))), (2, Delete(database("first")))];
    deleting(script, |secret| metadata_of(secret).holders().eq(["db"]))
}

/// A second referrer comes just after the first has gone.
pub fn returning_referrer() -> Scenario {
    let script = vec![(2, Delete(database("first"))), (3, Apply(database("second")))];
    deleting(script, |secret| !is_unmarked(secret))
}

pub fn renamed_agent() -> Scenario {
    deleting(vec![(2, Apply(holding("renamed", json!({})))), (2 * PATIENCE, Delete(database("first")))], |_| false)
}

/// The hold moves to a new policy, which is made before the old one is deleted.
pub fn replaced_policy() -> Scenario {
    let successor = merged(&holding("db", json!({})), json!({"metadata": {"name": "successor"}}));
    deleting(vec![(2, Apply(successor)), (2, Delete(holding("db", json!({}))))], |secret| !is_unmarked(secret))
}
