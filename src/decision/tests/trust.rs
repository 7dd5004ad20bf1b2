//! One test for each row of the trust table, in the table's order, from a write to what is recorded.

use serde_json::{Value, json};

use crate::{
    admission::write_of,
    decision::{World, Write, explain, reason::Reason, trust_table::Rule},
    object::{Kind, names},
    testing::*,
};

const FROM: &str = "example.com/from";

fn debug(profile: &str) -> Value {
    replicator(json!({"profile": profile, "mode": "debug"}))
}

fn pushing(objects: &[Value]) -> World {
    world(&[debug("kubernetes-replicator")], objects)
}

/// A copier that writes only `from: namespace/name`.
fn naming(objects: &[Value]) -> World {
    let part = |part| json!({"annotation": FROM, "part": part});
    let permits = json!([{"namespaces": [{"annotation": REPLICATE_TO}]}]);
    let locator = json!({"by": "reference", "namespace": part("namespace"), "name": part("name"), "proof": "agent", "permits": permits});
    world(&[merged(&debug("custom"), json!({"custom": {"resources": ["secrets"], "locators": [locator]}}))], objects)
}

fn named_copy() -> Value {
    secret(json!({"namespace": "team", "name": "x", "annotations": {FROM: "source-space/x"}}))
}

fn closed_source() -> Value {
    annotated(&source(), json!({REPLICATE_TO: "elsewhere"}))
}

fn at_version(version: &str) -> Value {
    annotated(&copy(), json!({FROM_VERSION: version}))
}

fn other_source() -> Value {
    merged(&source(), json!({"metadata": {"namespace": "other", "uid": "other-id", "resourceVersion": "8"}}))
}

fn rule_of(write: Write<'_>, world: &World) -> Option<Rule> {
    explain(write, world)
        .reasons
        .into_iter()
        .find_map(|reason| if let Reason::Trust { rule, .. } = reason { Some(rule) } else { None })
}

/// The origin after the agent's write, which must come about by this rule.
#[track_caller]
fn written(rule: Rule, world: &World, object: &Value, old: Option<&Value>) -> String {
    let request = request(AGENT, object, old);
    assert_eq!(rule_of(write_of(&request, &Kind::secret(), None).unwrap(), world), Some(rule));
    origin(&admit(world, AGENT, object, old))
}

#[track_caller]
fn repaired(rule: Rule, world: &World, stored: &Value) -> String {
    assert_eq!(rule_of(Write::repair(&Kind::secret(), &metadata_of(stored)), world), Some(rule));
    origin(&repair(world, stored))
}

#[test]
fn the_record_follows_a_named_source_that_is_made_again() {
    let stored = admit(&naming(&[source()]), AGENT, &named_copy(), None);
    let world = naming(&[merged(&source(), json!({"metadata": {"uid": "new-id"}}))]);
    assert_eq!(written(Rule::FollowRecreatedSource, &world, &stored, Some(&stored)), "witnessed source-space/x");
    assert_eq!(ours(&admit(&world, AGENT, &stored, Some(&stored)), names::SOURCE_UID), Some("new-id"));
}

#[test]
fn a_restored_record_follows_its_named_source_to_a_new_uid_when_the_agent_writes() {
    let world = naming(&[merged(&source(), json!({"metadata": {"uid": "new-id"}}))]);
    let restored = admit(&world, "velero", &admit(&naming(&[source()]), AGENT, &named_copy(), None), None);
    assert_eq!(written(Rule::InferRecreatedSource, &world, &restored, Some(&restored)), "inferred source-space/x");
    assert_eq!(ours(&admit(&world, AGENT, &restored, Some(&restored)), names::SOURCE_UID), Some("new-id"));
}

#[test]
fn a_witnessed_origin_stays_while_its_markers_do() {
    let stored = admit(&pushing(&[source()]), AGENT, &copy(), None);
    assert_eq!(
        written(Rule::KeepWitnessed, &pushing(&[other_source()]), &copy(), Some(&stored)),
        "witnessed source-space/x"
    );
}

#[test]
fn markers_that_the_agent_writes_are_witnessed_without_the_sources_consent() {
    assert_eq!(
        written(Rule::WitnessAgentsMarkers, &pushing(&[closed_source()]), &copy(), None),
        "witnessed source-space/x"
    );
}

#[test]
fn a_source_that_the_agent_only_names_is_witnessed_on_its_word() {
    assert_eq!(
        written(Rule::WitnessAgentsMarkers, &naming(&[closed_source()]), &named_copy(), None),
        "witnessed source-space/x"
    );
}

#[test]
fn an_inferred_origin_stays_while_its_markers_do() {
    let world = pushing(&[source()]);
    let stored = repair(&world, &copy());
    assert_eq!(written(Rule::KeepInferred, &world, &stored, Some(&stored)), "inferred source-space/x");
}

#[test]
fn a_version_that_has_left_the_history_gives_the_sole_source_as_inferred() {
    assert_eq!(
        written(Rule::InferSoleSource, &pushing(&[source()]), &at_version("5"), None),
        "inferred source-space/x"
    );
}

#[test]
fn new_markers_that_lead_nowhere_leave_the_agent_without_a_source() {
    let stored = admit(&pushing(&[source()]), AGENT, &copy(), None);
    assert_eq!(written(Rule::RecordAgentOnly, &pushing(&[]), &at_version("9"), Some(&stored)), "- -/-");
}

#[test]
fn a_source_that_turns_up_after_the_agents_write_is_inferred_without_its_consent() {
    let stored = admit(&pushing(&[]), AGENT, &copy(), None);
    assert_eq!(repaired(Rule::InferLateSource, &pushing(&[closed_source()]), &stored), "inferred source-space/x");
}

#[test]
fn an_exact_match_that_permits_the_copy_replaces_a_recorded_source() {
    let world = pushing(&[source(), other_source()]);
    let missed = annotated(&admit(&world, AGENT, &copy(), None), json!({FROM_VERSION: "8"}));
    assert_eq!(repaired(Rule::InferPermittedMatch, &world, &missed), "inferred other/x");
}

#[test]
fn markers_that_the_agent_only_carries_over_are_never_witnessed() {
    assert_eq!(
        written(Rule::InferPermittedMatch, &pushing(&[source()]), &copy(), Some(&copy())),
        "inferred source-space/x"
    );
}

#[test]
fn a_named_source_that_permits_the_copy_fills_an_empty_record() {
    assert_eq!(repaired(Rule::InferPermittedCandidate, &naming(&[source()]), &named_copy()), "inferred source-space/x");
}

fn kapp_version() -> Value {
    secret(
        json!({"namespace": "team", "name": "x-ver-1", "annotations": {"kapp.k14s.io/versioned": "", "kapp.k14s.io/original-diff-md5": "0"}}),
    )
}

#[test]
fn a_version_of_a_manifest_is_witnessed_at_any_write_by_the_agent() {
    let world = world(&[debug("kapp")], &[]);
    assert_eq!(written(Rule::WitnessManifest, &world, &kapp_version(), Some(&kapp_version())), "witnessed -/-");
}

#[test]
fn a_stored_version_of_a_manifest_is_inferred() {
    let world = world(&[merged(&debug("kapp"), json!({"backfill": true}))], &[]);
    assert_eq!(repaired(Rule::InferManifest, &world, &kapp_version()), "inferred -/-");
}

fn synced() -> Value {
    let markers = json!({"labels": {"syncagent.kcp.io/remote-object-cluster": "c"}, "annotations": {"syncagent.kcp.io/remote-object-name": "n"}});
    merged(&copy(), json!({"metadata": markers}))
}

#[test]
fn remote_markers_that_the_agent_carries_over_are_inferred() {
    assert_eq!(
        written(Rule::InferRemote, &world(&[debug("api-syncagent")], &[]), &synced(), Some(&synced())),
        "inferred -/n"
    );
}

#[test]
fn typed_markers_reveal_no_source_that_does_not_permit_the_copy() {
    for (world, typed) in [(pushing(&[closed_source()]), copy()), (naming(&[closed_source()]), named_copy())] {
        assert_eq!(repaired(Rule::IgnoreUnvouchedMarkers, &world, &typed), "- -/-");
        assert_eq!(written(Rule::IgnoreUnvouchedMarkers, &world, &typed, Some(&typed)), "- -/-");
    }
}

#[test]
fn typed_markers_with_a_uid_and_no_version_prove_nothing_either() {
    let model = copiers::named("kyverno");
    let world = world(&[debug("kyverno")], &model.objects);
    assert_eq!(written(Rule::IgnoreUnvouchedMarkers, &world, &model.copy, Some(&model.copy)), "- -/-");
}

#[test]
fn markers_that_a_tenant_edited_do_not_unseat_a_recorded_source() {
    let world = pushing(&[source()]);
    let edited = annotated(&admit(&world, AGENT, &copy(), None), json!({FROM_VERSION: "1"}));
    let origin_in = |object: &Value| entries_of(&world, object).pop().map(|entry| (entry.evidence, entry.source));
    for after in [repair(&world, &edited), admit(&world, AGENT, &edited, Some(&edited))] {
        assert_eq!(origin_in(&after), origin_in(&edited));
    }
    // The same markers could be those of a write that we missed, so debug mode names no source.
    assert_eq!(repaired(Rule::IgnoreUnvouchedMarkers, &world, &edited), "- -/-");
    assert_eq!(written(Rule::IgnoreUnvouchedMarkers, &world, &edited, Some(&edited)), "- -/-");
}

#[test]
fn a_guess_at_a_hidden_sources_name_and_version_is_answered_alike_whether_or_not_it_is_right() {
    let timed = |object: Value| merged(&object, json!({"metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"}}));
    let hidden = secret(json!({"namespace": "vault", "name": "root", "uid": "hidden-id", "resourceVersion": "5"}));
    let guess = timed(annotated(&at_version("5"), json!({"replicator.v1.mittwald.de/replicate-from": "vault/root"})));
    let if_wrong = repair(&pushing(&[timed(source())]), &guess);
    assert_eq!(repair(&pushing(&[timed(source()), hidden]), &guess), if_wrong);
}

#[test]
fn stored_remote_markers_are_never_inferred() {
    let world = world(&[merged(&debug("api-syncagent"), json!({"backfill": true}))], &[]);
    assert_eq!(repaired(Rule::IgnoreUnvouchedMarkers, &world, &synced()), "- -/-");
}
