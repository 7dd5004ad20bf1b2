//! kapp's versions: which ones repair marks, and a policy that takes anyone's writes.

use serde_json::{Value, json};

use crate::{
    decision::{World, Write, Writer, decide},
    object::{Kind, names},
    policy::{EVERYONE, User},
    record::Evidence,
    testing::*,
};

const ANYONE: &str = "system:anonymous";
const POLICY_CREATED: &str = "2026-03-02T00:00:00Z";
const EARLIER: &str = "2026-03-01T00:00:00Z";
const LATER: &str = "2026-03-03T00:00:00Z";

fn version(number: u8, created: &str) -> Value {
    secret(json!({
        "namespace": "team",
        "name": format!("x-ver-{number}"),
        "uid": format!("version-{number}"),
        "creationTimestamp": created,
        "labels": {"kapp.k14s.io/app": "1"},
        "annotations": {"kapp.k14s.io/versioned": "", "kapp.k14s.io/original-diff-md5": "0"},
    }))
}

fn kapp(more: Value) -> Value {
    let spec = merged(&json!({"profile": "kapp", "agent": {"users": ["kapp"]}}), more);
    merged(&policy("kapp", &spec), json!({"metadata": {"creationTimestamp": POLICY_CREATED}}))
}

fn for_anyone() -> Value {
    kapp(json!({"agent": {"users": [ANYONE]}}))
}

fn is_latest(object: &Value) -> bool {
    object["metadata"]["labels"][names::LATEST] == "true"
}

#[test]
fn a_version_that_is_newer_than_the_policy_is_marked_without_backfill() {
    assert!(is_latest(&repair(&world_with(&[kapp(json!({"backfill": false}))], &[]), &version(1, LATER))));
}

#[test]
fn a_version_that_is_older_than_the_policy_takes_backfill() {
    let is_marked =
        |backfill| is_latest(&repair(&world_with(&[kapp(json!({"backfill": backfill}))], &[]), &version(1, EARLIER)));
    assert_eq!([is_marked(false), is_marked(true)], [false, true]);
}

/// A policy is younger than everything after a restore.
#[test]
fn a_version_that_takes_latest_from_a_marked_one_gets_it() {
    let first = admit(&world_with(&[kapp(json!({}))], &[]), "kapp", &version(1, EARLIER), None);
    let both = [first, version(2, EARLIER)];
    let world = world_with(&[kapp(json!({}))], &both);
    assert_eq!(both.map(|stored| is_latest(&repair(&world, &stored))), [false, true]);
}

#[test]
fn a_version_of_which_kapp_has_kept_no_original_is_backfilled_only_with_rebase_rules() {
    let without_original = annotated(&version(1, LATER), json!({"kapp.k14s.io/original-diff-md5": null}));
    let is_marked = |has_rules| {
        is_latest(&repair(
            &world_with(&[kapp(json!({"backfill": true, "rebaseRules": has_rules}))], &[]),
            &without_original,
        ))
    };
    assert_eq!([is_marked(false), is_marked(true)], [false, true]);
}

fn agents(world: &World, object: &Value) -> Vec<(String, Option<Evidence>)> {
    entries_of(world, object).into_iter().map(|entry| (entry.agent.into(), entry.evidence)).collect()
}

#[test]
fn anyones_write_is_marked_and_witnesses_nothing() {
    let world = world_with(&[for_anyone()], &[]);
    let created = admit(&world, ANYONE, &version(1, LATER), None);
    assert!(is_latest(&created));
    assert_eq!(agents(&world, &created), [("kapp".into(), Some(Evidence::Inferred))]);
    assert_eq!(admit(&world, ANYONE, &created, Some(&created)), created);
}

#[test]
fn a_namesake_outside_the_application_is_no_version() {
    let stray = merged(&version(99, LATER), json!({"metadata": {"labels": null}}));
    let world = world_with(&[for_anyone()], &[version(1, LATER)]);
    assert_eq!([admit(&world, ANYONE, &stray, None), repair(&world, &stray)], [stray.clone(), stray]);
}

#[test]
fn a_policy_for_anyone_does_not_name_a_known_agents_copy() {
    let rename = |object: &Value| merged(object, json!({"metadata": {"name": "x-ver-1"}}));
    let for_everyone = kapp(json!({"agent": {"users": null, "groups": [EVERYONE]}}));
    let world = world_with(&[for_everyone, policy("replicator", &replicator(json!({})))], &[rename(&source())]);
    let copy = metadata_of(&annotated(&rename(&copy()), json!({"kapp.k14s.io/versioned": ""})));
    let writer = Writer::User(&User::named(AGENT, [EVERYONE]));
    let decision = decide(Write { old: None, writer, ..Write::repair(&Kind::secret(), &copy) }, &world);
    assert_eq!(decision.writers_entry().unwrap().policies, ["replicator"]);
}
