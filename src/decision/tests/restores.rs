//! A record that comes back from a backup, or from a tenant who kept it.

use serde_json::{Value, json};

use crate::{
    decision::{AssumedOptIn, KnownPolicies, Seen, World},
    files::{self, Files},
    object::{Kind, names},
    record::{Evidence, KeyRing, Subject},
    testing::{clusters::private_ring, copiers, *},
};

const RESTORER: &str = "velero";

fn spec(more: Value) -> Value {
    let marks = json!({"backfill": false, "finalizer": {}, "propagate": {"annotations": ["corp/*"]}});
    merged(&merged(&template(json!({"tier": "gold"})), marks), more)
}

fn team(opt_in: Option<&str>) -> Value {
    let metadata = json!({"name": "team", "uid": "team-id", "labels": {names::OPT_IN_LABEL: opt_in}});
    merged(&json!({"apiVersion": "v1", "kind": "Namespace"}), json!({"metadata": metadata}))
}

/// As a server has it that has seen nothing but what is there.
fn server(specs: &[Value], objects: &[Value]) -> World {
    let mut world = World { keys: private_ring(), seen: Some(Seen::default()), ..world(specs, objects) };
    world.set_policies(world.policies.to_vec());
    world.note_opt_in("team");
    world
}

fn backup(spec: &Value) -> Value {
    admit(&server(std::slice::from_ref(spec), &[source()]), AGENT, &copy(), None)
}

fn owned_by_team_b(source: &Value) -> Value {
    annotated(source, json!({"corp/owner": "b"}))
}

fn closed_source() -> Value {
    annotated(&source(), json!({REPLICATE_TO: "elsewhere"}))
}

fn tier(object: &Value) -> Option<&str> {
    object["metadata"]["labels"]["tier"].as_str()
}

#[test]
fn a_restored_record_is_kept_as_inferred_with_its_keys_and_its_finalizer() {
    let world = server(&[spec(json!({}))], &[]);
    let saved = backup(&spec(json!({})));
    let restored = admit(&world, RESTORER, &saved, None);
    let [entry] = &entries_of(&world, &restored)[..] else { panic!("{restored}") };
    assert_eq!((entry.evidence, &entry.source), (Some(Evidence::Inferred), &entries_of(&world, &saved)[0].source));
    assert_eq!(annotated(&restored, json!({names::RECORD: ours(&saved, names::RECORD)})), saved);
    assert_eq!(repair(&world, &restored), restored);
    assert_eq!(admit(&world, RESTORER, &restored, None), restored, "a second call changes nothing");
}

#[test]
fn the_keys_of_a_restored_record_are_still_retracted() {
    let restored = admit(&server(&[spec(json!({}))], &[]), RESTORER, &backup(&spec(json!({}))), None);
    assert_eq!(tier(&repair(&server(&[spec(json!({"template": null}))], &[]), &restored)), None);
}

#[test]
fn every_profiles_record_survives_a_restore_with_or_without_its_owner() {
    for model in copiers::all() {
        let mut world = world_with(&[policy(model.name, &model.spec)], &model.existing());
        world.keys = private_ring();
        let saved = admit(&world, &model.agent(), &model.copy, None);
        let source_of = |object: &Value| entries_of(&world, object).pop().map(|entry| entry.source);
        assert!(source_of(&saved).is_some(), "{}", model.name);
        assert_eq!(source_of(&admit(&world, RESTORER, &saved, None)), source_of(&saved), "{}", model.name);
        if model.spec["profile"] == "external-secrets" {
            let disowned = merged(&saved, json!({"metadata": {"ownerReferences": null}}));
            assert_eq!(source_of(&admit(&world, RESTORER, &disowned, None)), source_of(&saved));
        }
    }
}

#[test]
fn a_record_that_does_not_fit_the_markers_goes_and_takes_its_keys_along() {
    let world = server(&[spec(json!({}))], &[source()]);
    for version in [Some("8"), None] {
        let restored =
            admit(&world, RESTORER, &annotated(&backup(&spec(json!({}))), json!({FROM_VERSION: version})), None);
        assert!(!metadata_of(&restored).is_marked() && tier(&restored).is_none(), "{restored}");
    }
}

#[test]
fn a_record_for_a_generated_name_cannot_be_moved_to_a_sibling() {
    let world = server(&[spec(json!({}))], &[source()]);
    let unnamed = merged(&copy(), json!({"metadata": {"name": null, "generateName": "x-"}}));
    let sibling = merged(&admit(&world, AGENT, &unnamed, None), json!({"metadata": {"name": "x-mine"}}));
    assert_eq!(entries_of(&world, &sibling).len(), 1);
    assert_eq!(ours(&admit(&world, "tenant", &sibling, None), names::RECORD), None);
}

#[test]
fn a_saved_manifest_that_is_applied_over_a_copy_strands_no_key() {
    let without_template = spec(json!({"template": null}));
    let applied = admit(
        &server(std::slice::from_ref(&without_template), &[]),
        RESTORER,
        &backup(&spec(json!({}))),
        Some(&backup(&without_template)),
    );
    assert_eq!(tier(&applied), None);
}

#[test]
fn a_restored_copy_follows_a_source_that_permits_it_and_no_other() {
    let owner_after_repair = |source: &Value| {
        let world = server(&[spec(json!({}))], &[owned_by_team_b(source)]);
        let restored = admit(&world, "tenant", &backup(&spec(json!({}))), None);
        ours(&repair(&world, &restored), "corp/owner").map(String::from)
    };
    assert_eq!([source(), closed_source()].map(|source| owner_after_repair(&source)), [Some("b".into()), None]);
}

#[test]
fn a_replay_gets_nothing_from_a_source_that_its_tool_never_asks_until_the_agent_writes() {
    let spec = json!({"profile": "kyverno", "agent": {"users": [AGENT]}, "propagate": {"annotations": ["corp/*"]}});
    let clone = copiers::kyverno_clone(&source(), "team");
    let saved = admit(&server(std::slice::from_ref(&spec), &[source()]), AGENT, &clone, None);
    let world = server(&[spec], &[owned_by_team_b(&source())]);
    assert_eq!(ours(&repair(&world, &saved), "corp/owner"), Some("b"));

    let replayed = repair(&world, &admit(&world, "tenant", &saved, None));
    assert_eq!(ours(&replayed, "corp/owner"), None);
    assert_eq!(ours(&admit(&world, AGENT, &replayed, Some(&replayed)), "corp/owner"), Some("b"));
}

#[test]
fn a_replay_does_not_vouch_for_markers_whose_source_was_never_found() {
    let saved = admit(&server(&[spec(json!({}))], &[]), AGENT, &copy(), None);
    let world = server(&[spec(json!({"mode": "debug"}))], &[closed_source()]);
    assert_eq!(origin(&repair(&world, &saved)), "inferred source-space/x");
    assert_eq!(origin(&repair(&world, &admit(&world, "tenant", &saved, None))), "- -/-");
}

#[test]
fn debug_mode_names_a_replays_source_only_if_it_was_named_before() {
    let debug = spec(json!({"mode": "debug"}));
    let world = server(std::slice::from_ref(&debug), &[closed_source()]);
    let after_restore = |saved: &Value| origin(&repair(&world, &admit(&world, "tenant", saved, None)));
    assert_eq!(after_restore(&backup(&debug)), "inferred source-space/x");
    assert_eq!(after_restore(&backup(&spec(json!({})))), "- -/-");
}

#[test]
fn plain_keys_that_come_with_a_replay_do_not_turn_debug_mode_on() {
    let world = server(&[spec(json!({}))], &[source()]);
    let forged = annotated(&backup(&spec(json!({}))), json!({names::AGENT: "p0"}));
    for brought in [forged, backup(&spec(json!({"mode": "debug"})))] {
        let admitted = admit(&world, "tenant", &brought, None).to_string();
        assert!(!admitted.contains(names::SOURCE_NAMESPACE), "{admitted}");
    }
}

#[test]
fn marks_wait_for_a_policy_that_has_never_been_here_and_go_with_one_that_has() {
    let saved = backup(&spec(json!({})));
    let mut world = server(&[], &[]);
    world.recall(Seen { policies: ["another".into()].into(), ..Seen::default() });
    assert_eq!(repair(&world, &saved), saved);
    world.recall(Seen { policies: ["p0".into()].into(), ..Seen::default() });
    assert!(!metadata_of(&repair(&world, &saved)).is_marked());
}

#[test]
fn an_agents_write_keeps_the_keys_of_a_policy_that_is_not_back() {
    let both = [replicator(json!({})), spec(json!({}))];
    let saved = admit(&server(&both, &[source()]), AGENT, &copy(), None);
    let world = server(&both[..1], &[source()]);
    let rewritten = admit(&world, AGENT, &copy(), Some(&saved));
    assert_eq!((tier(&rewritten), entries_of(&world, &rewritten)), (Some("gold"), entries_of(&world, &saved)));
}

#[test]
fn marks_wait_for_an_opt_in_that_has_never_been_here_and_go_with_one_that_has() {
    let saved = backup(&spec(json!({})));
    let mut world = server(&[spec(json!({}))], &[team(None)]);
    assert_eq!(repair(&world, &saved), saved);
    world.recall(Seen { opt_ins: ["team-id".into()].into(), ..Seen::default() });
    assert!(!metadata_of(&repair(&world, &saved)).is_marked());
}

#[test]
fn a_hold_without_a_record_waits_for_the_first_policy() {
    let held = secret(json!({"namespace": "team", "name": "x", "finalizers": [names::finalizer("db")]}));
    assert_eq!(repair(&server(&[], &[]), &held), held);
}

fn with_a_fresh_key(spec: Value) -> World {
    World { keys: KeyRing::generate(1_800_000_000).unwrap(), ..server(&[spec], &[source()]) }
}

#[test]
fn a_stored_record_of_a_missing_key_is_left_as_it_is_even_by_backfill() {
    let saved = backup(&spec(json!({})));
    assert_eq!(repair(&with_a_fresh_key(spec(json!({"backfill": true}))), &saved), saved);
}

#[test]
fn a_record_that_comes_before_its_key_opens_as_restored_once_the_key_is_back() {
    let saved = backup(&spec(json!({})));
    let without_key = with_a_fresh_key(spec(json!({})));
    let with_key = server(&[spec(json!({}))], &[]);
    for old in [None, Some(&copy())] {
        let restored = admit(&without_key, RESTORER, &saved, old);
        assert_eq!(entries_of(&with_key, &restored), entries_of(&with_key, &admit(&with_key, RESTORER, &saved, None)));
        assert_eq!(annotated(&restored, json!({names::RECORD: ours(&saved, names::RECORD)})), saved);
        assert_eq!(admit(&without_key, "tenant", &saved, Some(&restored)), restored, "the flag cannot be taken off");
    }
}

#[test]
fn a_record_survives_a_restore_that_is_ahead_of_our_watches() {
    let saved = backup(&spec(json!({})));
    let without_namespace = World { assumed_opt_in: AssumedOptIn::None, ..server(&[spec(json!({}))], &[]) };
    let without_policies = World { known_policies: KnownPolicies::Some, ..server(&[], &[]) };
    for world in [without_namespace, without_policies] {
        assert!(entries_of(&world, &admit(&world, RESTORER, &saved, None))[0].is_restored);
    }
}

#[test]
fn plain_keys_cannot_be_forged_beside_a_record_of_a_missing_key() {
    let forged = annotated(&backup(&spec(json!({}))), json!({names::SOURCE_NAME: "forged"}));
    assert_eq!(ours(&admit(&with_a_fresh_key(spec(json!({}))), "tenant", &forged, None), names::SOURCE_NAME), None);
}

#[test]
fn an_agents_write_replaces_a_record_of_a_missing_key_only_with_new_markers_and_takes_its_keys_over() {
    let saved = backup(&spec(json!({})));
    let world = with_a_fresh_key(spec(json!({})));
    assert_eq!(
        admit(&world, AGENT, &copy(), Some(&saved))["metadata"]["annotations"],
        saved["metadata"]["annotations"]
    );
    let rewritten = admit(&world, AGENT, &annotated(&saved, json!({FROM_VERSION: "8"})), Some(&saved));
    assert_eq!(entries_of(&world, &rewritten)[0].keys[0].key, "tier");
}

#[test]
fn backfill_replaces_the_records_of_a_key_that_was_given_up() {
    let mut world = with_a_fresh_key(spec(json!({"backfill": true, "mode": "debug"})));
    world.keys.give_up(1);
    assert_eq!(origin(&repair(&world, &backup(&spec(json!({}))))), "inferred source-space/x");
}

#[test]
fn a_stored_record_of_a_restore_opens_as_one_and_is_sealed_to_the_same_bytes() {
    let documents = files::parse("fixture", include_str!("../../../tests/fixtures/v2/restored.yaml")).unwrap();
    let keys = Files::new(&documents, "default").unwrap().keys(names::PRODUCT).unwrap().unwrap();
    let object = metadata_of(&documents[1].value());
    let subject = Subject { kind: &Kind::secret(), object: &object };
    let entries = keys.open(subject).entries().to_vec();
    assert_eq!((entries[0].evidence, entries[0].is_restored), (Some(Evidence::Inferred), true));
    assert_eq!(keys.seal(subject, &entries).as_ref(), object.annotations.get(names::RECORD));
}
