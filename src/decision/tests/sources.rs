//! Finding a source, by each kind of locator.

use serde_json::{Value, json};

use crate::{
    admission::evaluate,
    decision::{World, Write, decide, explain, view::Read},
    index::{Coverage, Scope},
    object::Kind,
    testing::*,
};

#[test]
fn a_replica_that_has_lost_its_history_keeps_source_evidence_and_keys() {
    let spec = replicator(json!({"mode": "debug", "propagate": {"labels": ["tier"]}}));
    let source = merged(&source(), json!({"metadata": {"labels": {"tier": "gold"}}}));
    let stored = admit(&world(std::slice::from_ref(&spec), std::slice::from_ref(&source)), AGENT, &copy(), None);
    let decoy = merged(&source, json!({"metadata": {"namespace": "decoy", "uid": "other", "resourceVersion": "9"}}));
    let forgetful = world(&[spec], &[decoy]);
    assert_eq!(admit(&forgetful, AGENT, &copy(), Some(&stored)), stored);
    assert_eq!(repair(&forgetful, &stored), stored);
}

#[test]
fn a_consumers_forged_remote_markers_are_not_witnessed() {
    let world = world(&[replicator(json!({"profile": "api-syncagent"}))], &[]);
    let markers = json!({"labels": {"syncagent.kcp.io/remote-object-cluster": "c"}, "annotations": {"syncagent.kcp.io/remote-object-name": "n"}});
    let forged = merged(&copy(), json!({"metadata": markers}));
    let held = merged(&forged, json!({"metadata": {"finalizers": ["syncagent.kcp.io/cleanup"]}}));
    assert_eq!(admit(&world, AGENT, &held, Some(&forged)), held);
}

fn debug_world(spec: &Value, objects: &[Value]) -> World {
    world(&[merged(spec, json!({"mode": "debug"}))], objects)
}

fn pushing(objects: &[Value]) -> World {
    debug_world(&replicator(json!({})), objects)
}

fn watched(mut world: World) -> World {
    world.index.table_mut("secrets").unwrap().coverage = Coverage::Watched;
    world
}

fn created(object: &Value, time: &str) -> Value {
    merged(object, json!({"metadata": {"creationTimestamp": format!("2026-01-01T{time}Z")}}))
}

/// Copied at ten o'clock, from a version that nothing has any more.
fn older_copy() -> Value {
    created(&annotated(&copy(), json!({FROM_VERSION: "5"})), "10:00:00")
}

#[test]
fn every_copiers_write_is_witnessed_with_its_source() {
    for model in copiers::all() {
        let world = debug_world(&model.spec, &model.objects);
        let entry = entries_of(&world, &admit(&world, &model.agent(), &model.copy, None)).remove(0);
        assert_eq!(entry.evidence.map(|evidence| evidence.as_str()), model.evidence, "{}", model.name);
        let source = model.source().filter(|_| model.evidence.is_some());
        assert_eq!(
            entry.source.as_ref().map(|source| source.uid.as_str()).filter(|uid| !uid.is_empty()),
            source.and_then(|source| source["metadata"]["uid"].as_str()),
            "{}",
            model.name
        );
    }
}

#[test]
fn admission_waits_for_a_watch_that_is_behind_the_stated_version() {
    let world = watched(pushing(&[source()]));
    let ahead = annotated(&copy(), json!({FROM_VERSION: "99"}));
    assert_eq!(evaluate(&request(AGENT, &ahead, None), &world, None).waits_for().count(), 1);
    assert_eq!(origin(&admit(&world, AGENT, &ahead, None)), "- -/-");
}

#[test]
fn admission_does_not_wait_for_files() {
    let ahead = annotated(&copy(), json!({FROM_VERSION: "99"}));
    assert_eq!(evaluate(&request(AGENT, &ahead, None), &pushing(&[source()]), None).waits_for().count(), 0);
}

#[test]
fn a_namesake_that_was_there_before_the_copy_is_inferred() {
    assert_eq!(origin(&repair(&pushing(&[created(&source(), "09:00:00")]), &older_copy())), "inferred source-space/x");
}

#[test]
fn a_namesake_that_was_made_after_the_copy_is_not_inferred() {
    assert_eq!(repair(&pushing(&[created(&source(), "10:00:01")]), &older_copy()), older_copy());
}

#[test]
fn a_source_that_is_newer_than_the_object_that_it_was_pushed_into_is_inferred() {
    let merged_into =
        annotated(&older_copy(), json!({"replicator.v1.mittwald.de/replicated-at": "2026-01-01T12:00:00+01:00"}));
    assert_eq!(origin(&repair(&pushing(&[created(&source(), "10:30:00")]), &merged_into)), "inferred source-space/x");
}

#[test]
fn a_namesake_of_unknown_age_is_not_inferred() {
    assert_eq!(repair(&pushing(&[source()]), &older_copy()), older_copy());
}

#[test]
fn a_namesake_that_the_watch_saw_created_after_the_stated_version_is_not_inferred() {
    let mut world = watched(pushing(&[]));
    let table = world.index.table_mut("secrets").unwrap();
    table.apply(metadata_of(&created(&source(), "10:00:00")));
    table.advance_to("7");
    assert_eq!(repair(&world, &older_copy()), older_copy());
    assert_eq!(origin(&admit(&world, AGENT, &older_copy(), None)), "- -/-");
}

#[test]
fn a_namesake_that_never_reached_the_stated_version_is_not_inferred() {
    let later =
        merged(&older_copy(), json!({"metadata": {"resourceVersion": "21", "annotations": {FROM_VERSION: "20"}}}));
    assert_eq!(repair(&pushing(&[created(&source(), "09:00:00"), later.clone()]), &later), later);
}

#[test]
fn no_source_is_the_only_one_in_part_of_a_list() {
    let mut world = pushing(&[created(&source(), "09:00:00")]);
    world.index.table_mut("secrets").unwrap().coverage = Coverage::Listed([Scope::within("source-space")].into());
    assert_eq!(repair(&world, &older_copy()), older_copy());
}

#[test]
fn no_source_is_the_only_one_beside_a_rule_that_is_not_understood() {
    let rival = merged(
        &source(),
        json!({"metadata": {"namespace": "other", "resourceVersion": "8", "annotations": {REPLICATE_TO: r"\pL+"}}}),
    );
    let world = pushing(&[source(), rival].map(|object| created(&object, "09:00:00")));
    assert_eq!(repair(&world, &older_copy()), older_copy());
}

#[test]
fn backfill_does_not_go_by_markers_that_another_copier_brought_along() {
    let parent = merged(&copy(), json!({"metadata": {"namespace": "parent", "uid": "parent-id"}}));
    let clone = copiers::kyverno_clone(&parent, "team");
    for objects in [vec![source(), parent], vec![source()]] {
        assert_eq!(repair(&pushing(&objects), &clone), clone);
    }
}

#[test]
fn backfill_goes_by_its_own_markers_beside_ones_that_it_brought_along() {
    let cloned_source =
        copiers::kyverno_clone(&merged(&source(), json!({"metadata": {"namespace": "gone"}})), "source-space");
    let cloned_source = merged(&cloned_source, json!({"metadata": {"resourceVersion": "7"}}));
    let pushed = merged(&copy(), json!({"metadata": {"labels": cloned_source["metadata"]["labels"]}}));
    assert_eq!(origin(&repair(&pushing(&[cloned_source]), &pushed)), "inferred source-space/x");
}

#[test]
fn a_generating_policys_clone_of_a_clone_is_found_despite_the_inherited_namespace() {
    let model = copiers::named("kyverno");
    let clone =
        merged(&model.copy, json!({"metadata": {"labels": {"generate.kyverno.io/source-namespace": "grandparents"}}}));
    let marked = admit(&debug_world(&model.spec, &model.objects), &model.agent(), &clone, None);
    assert_eq!(origin(&marked), "witnessed platform/kyverno");
}

#[test]
fn a_namespace_that_is_excepted_from_a_wildcard_export_is_not_backfilled() {
    let mut model = copiers::named("secretgen");
    *model.rule_mut() = merged(model.rule_mut(), json!({"spec": {"toNamespaces": ["*"]}}));
    assert_eq!(origin(&repair(&debug_world(&model.spec, &model.objects), &model.copy)), "inferred platform/secretgen");
    model.objects[0] =
        annotated(&model.objects[0], json!({"secretgen.carvel.dev/excluded-from-wildcard-matching": ""}));
    assert_eq!(repair(&debug_world(&model.spec, &model.objects), &model.copy), model.copy);
}

#[test]
fn an_explained_decision_lists_what_it_read() {
    let reads = explain(Write::repair(&Kind::secret(), &metadata_of(&copy())), &pushing(&[source()])).reads;
    let read = |resource: &str, scope| Read { resource: resource.into(), scope };
    let expected = [
        read("namespaces", Scope::object("", "team")),
        read("secrets", Scope::Name("x".into())),
        read("secrets", Scope::object("source-space", "x")),
    ];
    assert_eq!(reads, expected.into());
}

#[test]
fn a_plain_decision_is_the_explained_one_without_reads_and_reasons() {
    for model in copiers::all() {
        let world = debug_world(&model.spec, &model.objects);
        let object = metadata_of(&model.copy);
        let kind = Kind::secret();
        let [plain, explained] = [decide, explain].map(|run| run(Write::repair(&kind, &object), &world));
        assert!(plain.reads.is_empty() && plain.reasons.is_empty() && !explained.reasons.is_empty(), "{}", model.name);
        assert_eq!((plain.keys, plain.finalizers), (explained.keys, explained.finalizers), "{}", model.name);
    }
}

#[test]
fn a_reference_that_has_permits_names_no_source_that_refuses_unless_its_proof_is_the_agent() {
    let mut model = copiers::named("on-word");
    model.narrow();
    let origin_under = |spec: &Value| {
        let world = world_with(&[policy(model.name, &merged(spec, json!({"mode": "debug"})))], &model.existing());
        ours(&admit(&world, &model.agent(), &model.copy, None), "kube-provenance.io/source-name").map(String::from)
    };
    assert_eq!(origin_under(&model.spec).as_deref(), Some("on-word"));
    let mut by_default = model.spec.clone();
    by_default["custom"]["locators"][0].as_object_mut().unwrap().remove("proof");
    assert_eq!(origin_under(&by_default), None);
}

#[test]
fn a_reference_without_permits_is_witnessed_on_the_agents_word() {
    let model = copiers::named("on-word");
    let mut spec = merged(&model.spec, json!({"mode": "debug"}));
    spec["custom"]["locators"][0].as_object_mut().unwrap().retain(|field, _| field != "proof" && field != "permits");
    let world = world_with(&[policy(model.name, &spec)], &model.existing());
    assert_eq!(origin(&admit(&world, &model.agent(), &model.copy, None)), "witnessed platform/on-word");
}
