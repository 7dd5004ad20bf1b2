//! Whose entries a record lists, and whose finalizers an object has.

use serde_json::{Value, json};

use crate::{
    decision::{Write, Writer, decide},
    object::{Kind, Object, names},
    record::KeyRing,
    testing::*,
};

fn with_record_in_format_2() -> Value {
    annotated(&copy(), json!({names::RECORD: "v3.later", "kube-provenance.io/new": "x"}))
}

#[test]
fn a_record_in_a_newer_format_is_left_alone_if_a_newer_release_has_run() {
    let mut world = world(&[template(json!({"a": "1"}))], &[source()]);
    let stored = with_record_in_format_2();
    let mut secret = world.keys.to_secret();
    secret.insert("newest-format".into(), k8s_openapi::ByteString(b"3".into()));
    world.keys = KeyRing::from_secret(&KeyRing::from_secret(&secret).unwrap().to_secret()).unwrap();
    assert_eq!(admit(&world, AGENT, &copy(), Some(&stored)), stored);
    assert_eq!(repair(&world, &stored), stored);
}

#[test]
fn a_record_in_a_newer_format_is_left_alone_while_the_key_secret_cannot_be_watched() {
    let mut world = world(&[template(json!({"a": "1"}))], &[source()]);
    let stored = with_record_in_format_2();
    world.keys.is_current = false;
    assert_eq!(repair(&world, &stored), stored);
}

#[test]
fn a_replica_that_has_yet_to_see_the_policy_strips_no_record_on_repairs_empty_patch() {
    let stored = metadata_of(&admit(&world(&[template(json!({"a": "1"}))], &[source()]), AGENT, &copy(), None));
    let behind = world(&[], &[source()]);
    let kind = Kind::secret();
    assert!(decide(Write::repair(&kind, &stored), &behind).changes_anything());
    assert!(
        !decide(Write { writer: Writer::Stamp { retracting: None }, ..Write::repair(&kind, &stored) }, &behind)
            .changes_anything()
    );
}

#[test]
fn repairs_empty_patch_drops_only_the_entry_that_the_leader_names() {
    let stored = metadata_of(&written_by_both());
    let kind = Kind::secret();
    let agents_after = |retracting| {
        let stamp = Write { writer: Writer::Stamp { retracting }, ..Write::repair(&kind, &stored) };
        let entries = decide(stamp, &world(&two_agents()[..1], &[source()])).entries;
        Vec::from_iter(entries.into_iter().map(|entry| entry.agent))
    };
    assert_eq!(agents_after(None), ["p0", "p1"]);
    assert_eq!(agents_after(Some("p1")), ["p0"]);
}

#[test]
fn our_finalizer_is_never_restored_on_a_dying_object() {
    let world = world(&[replicator(json!({"finalizer": {}}))], &[source()]);
    let dying = merged(
        &admit(&world, AGENT, &copy(), None),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
    );
    let released = merged(&dying, json!({"metadata": {"finalizers": null}}));
    assert_eq!(admit(&world, AGENT, &released, Some(&dying)), released);
}

fn two_agents() -> [Value; 2] {
    let syncagent = json!({"profile": "api-syncagent", "agent": {"users": ["other"]}, "finalizer": {}, "template": {"metadata": {"labels": {"b": "2"}}}});
    [merged(&template(json!({"a": "1"})), json!({"finalizer": {}})), syncagent]
}

fn written_by_both() -> Value {
    let both = world(&two_agents(), &[source()]);
    repair(&both, &admit(&both, AGENT, &copy(), Some(&admit(&both, "other", &copy(), None))))
}

#[test]
fn two_agents_each_keep_their_keys_and_finalizer() {
    let metadata = &written_by_both()["metadata"];
    assert_eq!(metadata["labels"], json!({"a": "1", "b": "2"}));
    assert_eq!(metadata["finalizers"].as_array().unwrap().len(), 2);
}

#[test]
fn deleting_one_agents_policy_leaves_the_others_marks() {
    let metadata = &repair(&world(&two_agents()[..1], &[source()]), &written_by_both())["metadata"];
    assert_eq!(
        (&metadata["labels"], &metadata["finalizers"]),
        (&json!({"a": "1"}), &json!(["agent.kube-provenance.io/p0"]))
    );
}

#[test]
fn backfill_does_not_choose_between_two_agents() {
    let rival = replicator(json!({"agent": {"users": ["rival"]}}));
    assert_eq!(repair(&world(&[replicator(json!({})), rival], &[source()]), &copy()), copy());
}

#[test]
fn backfill_takes_two_policies_of_one_account_for_one_agent() {
    assert_ne!(repair(&world(&[replicator(json!({})), replicator(json!({}))], &[source()]), &copy()), copy());
}

#[test]
fn backfill_can_be_turned_off() {
    assert_eq!(repair(&world(&[replicator(json!({"backfill": false}))], &[source()]), &copy()), copy());
}

#[test]
fn adding_a_policy_that_sorts_first_does_not_rename_the_agent() {
    let takes_all_marks =
        |model: &copiers::Model| !["kyverno", "accurate"].contains(&model.spec["profile"].as_str().unwrap());
    for model in copiers::all().into_iter().filter(takes_all_marks) {
        let first = policy("copier", &merged(&model.spec, json!({"mode": "debug", "finalizer": {}})));
        let second =
            policy("aaa-labels", &merged(&model.spec, json!({"template": {"metadata": {"labels": {"a": "1"}}}})));
        let stored =
            admit(&world_with(std::slice::from_ref(&first), &model.objects), &model.agent(), &model.copy, None);
        let world = world_with(&[first, second], &model.objects);
        for marked in [repair(&world, &stored), admit(&world, &model.agent(), &model.copy, Some(&stored))] {
            assert_eq!(ours(&marked, names::AGENT), Some("copier"), "{}", model.name);
            assert_eq!(marked["metadata"]["finalizers"], json!(["agent.kube-provenance.io/copier"]), "{}", model.name);
        }
    }
}

#[test]
fn a_new_agent_name_in_the_policy_does_rename_it() {
    let stored = admit(&world(&[replicator(json!({"mode": "debug"}))], &[source()]), AGENT, &copy(), None);
    let renamed = replicator(json!({"mode": "debug", "agent": {"name": "new"}}));
    assert_eq!(ours(&repair(&world(&[renamed], &[source()]), &stored), names::AGENT), Some("new"));
}

#[test]
fn a_referrer_that_cannot_be_decoded_holds_its_namespace_only() {
    let references = json!([{"from": "configmaps", "to": "secrets", "namePath": "data.secret"}]);
    let mut world = world(&[replicator(json!({"finalizer": {"references": references}}))], &[]);
    let faulty = json!({"metadata": {"namespace": "team", "name": "faulty", "labels": 7}}).to_string();
    world.index.table_mut("configmaps").unwrap().apply(Object::unreadable(&faulty));
    let is_held_in = |namespace: &str| {
        let held =
            secret(json!({"namespace": namespace, "name": "any", "finalizers": ["agent.kube-provenance.io/p0"]}));
        repair(&world, &held) == held
    };
    assert_eq!([is_held_in("team"), is_held_in("other")], [true, false]);
}
