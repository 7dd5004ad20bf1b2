//! Marks that are left off, because some tool could not bear them.

use serde_json::{Value, json};

use crate::{decision::World, object::names, testing::*};

const PROPAGATE: &str = "accurate.cybozu.com/propagate";
const FROM: &str = "accurate.cybozu.com/from";

fn namespace(name: &str, labels: Value) -> Value {
    let labels = merged(&labels, json!({names::OPT_IN_LABEL: names::OPT_IN_VALUE}));
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}

fn child_of(parent: &str) -> Value {
    namespace("child", json!({"accurate.cybozu.com/parent": parent}))
}

fn accurate(more: Value) -> Value {
    merged(&json!({"profile": "accurate", "agent": {"users": ["accurate"]}}), more)
}

/// What Accurate writes for a child namespace.
fn passed_down(parent: &Value, namespace: &str) -> Value {
    let from = &parent["metadata"];
    let child = secret(json!({"namespace": namespace, "name": from["name"], "annotations": from["annotations"]}));
    annotated(&child, json!({FROM: from["namespace"]}))
}

/// The replicator's marked copy in `team`, which Accurate passes on, and a world that has it.
fn marked_parent(specs: &[Value]) -> (World, Value) {
    let parent = admit(&world(specs, &[source()]), AGENT, &annotated(&copy(), json!({PROPAGATE: "update"})), None);
    (world(specs, &[source(), parent.clone(), child_of("team")]), parent)
}

#[test]
fn accurates_child_keeps_its_parents_record_with_or_without_a_policy_for_accurate() {
    let debug = replicator(json!({"mode": "debug"}));
    for specs in [vec![debug.clone()], vec![debug, accurate(json!({"mode": "debug"}))]] {
        let (world, parent) = marked_parent(&specs);
        let child = passed_down(&parent, "child");
        assert_eq!([admit(&world, "accurate", &child, None), repair(&world, &child)], [child.clone(), child]);
    }
}

#[test]
fn what_accurate_passes_on_has_a_record_and_no_debug_key() {
    let (world, parent) = marked_parent(&[replicator(json!({"mode": "debug"}))]);
    assert_eq!(entries_of(&world, &parent).len(), 1);
    assert!(!parent.to_string().contains("source-space"), "{parent}");
}

#[test]
fn debug_keys_go_in_the_write_that_hands_an_object_to_accurate() {
    let world = world(&[replicator(json!({"mode": "debug"}))], &[source()]);
    let stored = admit(&world, AGENT, &copy(), None);
    let handed = admit(&world, "tenant", &annotated(&stored, json!({PROPAGATE: "update"})), Some(&stored));
    assert!(stored.to_string().contains("source-space") && !handed.to_string().contains("source-space"), "{handed}");
}

fn child_with_its_own_record() -> (World, Value, Value) {
    let (world, parent) = marked_parent(&[replicator(json!({})), accurate(json!({}))]);
    let excluding = annotated(&passed_down(&parent, "child"), json!({names::RECORD: null}));
    let child = admit(&world, "accurate", &excluding, None);
    assert_eq!(entries_of(&world, &child).len(), 1);
    (world, parent, child)
}

#[test]
fn a_childs_own_record_stays_until_accurate_writes_the_parents_over_it() {
    let (world, parent, child) = child_with_its_own_record();
    assert_eq!(repair(&world, &child), child);
    let applied = passed_down(&parent, "child");
    assert_eq!(admit(&world, "accurate", &applied, Some(&child)), applied);
}

#[test]
fn a_tenant_cannot_wipe_a_record_by_claiming_to_inherit_one() {
    let (world, _, child) = child_with_its_own_record();
    assert_eq!(admit(&world, "tenant", &annotated(&child, json!({names::RECORD: "typed"})), Some(&child)), child);
}

#[test]
fn a_tenant_cannot_wipe_a_record_with_a_parent_of_their_own() {
    let typed = json!({names::RECORD: "typed", PROPAGATE: "update", FROM: "mine"});
    let parent = secret(json!({"namespace": "mine", "name": "x", "annotations": typed}));
    let world = world(&[replicator(json!({}))], &[source(), parent, namespace("team", json!({}))]);
    let stored = admit(&world, AGENT, &copy(), None);
    let attempt = admit(&world, "tenant", &annotated(&stored, typed), Some(&stored));
    assert_eq!(ours(&attempt, names::RECORD), ours(&stored, names::RECORD));
}

#[test]
fn typed_debug_keys_do_not_pass_with_an_inherited_record() {
    let (world, parent) = marked_parent(&[replicator(json!({}))]);
    let child = passed_down(&parent, "child");
    assert_eq!(admit(&world, "tenant", &annotated(&child, json!({names::SOURCE_NAME: "lie"})), None), child);
}

#[test]
fn an_inherited_record_goes_once_the_parent_has_none() {
    let (_, parent) = marked_parent(&[replicator(json!({}))]);
    let unmarked = annotated(&parent, json!({names::RECORD: null}));
    let world = world(&[replicator(json!({}))], &[unmarked.clone(), source(), child_of("team")]);
    assert_eq!(repair(&world, &passed_down(&parent, "child")), passed_down(&unmarked, "child"));
}

#[test]
fn nothing_that_accurate_insists_on_is_removed() {
    let parent = secret(json!({"namespace": "root", "name": "x", "annotations": {PROPAGATE: "update", "note": "a"}}));
    let world = world(&[accurate(json!({"remove": {"annotations": ["note"]}}))], &[parent.clone(), child_of("root")]);
    assert_eq!(ours(&admit(&world, "accurate", &passed_down(&parent, "child"), None), "note"), Some("a"));
}

fn is_marked_by_kapp(more: Value, version: &Value) -> bool {
    let world = world(&[merged(&json!({"profile": "kapp", "agent": {"users": ["kapp"]}}), more)], &[]);
    metadata_of(&admit(&world, "kapp", version, None)).is_marked()
}

#[test]
fn a_version_of_which_kapp_keeps_no_original_is_marked_only_with_rebase_rules() {
    let plain = secret(json!({"namespace": "team", "name": "x-ver-1", "annotations": {"kapp.k14s.io/versioned": ""}}));
    assert!(is_marked_by_kapp(json!({}), &plain));
    let disabled = annotated(&plain, json!({"kapp.k14s.io/disable-original": ""}));
    for version in [disabled, merged(&plain, json!({"data": {"a": "x".repeat(names::MAX_ANNOTATION_BYTES)}}))] {
        assert!(!is_marked_by_kapp(json!({"finalizer": {}}), &version));
        assert!(is_marked_by_kapp(json!({"rebaseRules": true}), &version));
    }
}

fn holding(copies: Option<bool>) -> Value {
    let references = [json!({"from": "configmaps", "to": "secrets", "namePath": "spec.secret"})];
    replicator(json!({"finalizer": {"copies": copies, "references": references}}))
}

fn referrer() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "team", "name": "r"}, "spec": {"secret": "x"}})
}

fn is_held(object: &Value) -> bool {
    metadata_of(object).holders().next().is_some()
}

#[test]
fn a_policy_with_references_holds_a_copy_only_if_it_says_so() {
    let holds_copy = |copies| is_held(&admit(&world(&[holding(copies)], &[source()]), AGENT, &copy(), None));
    assert_eq!([None, Some(true)].map(holds_copy), [false, true]);
}

#[test]
fn a_generating_policys_clone_is_not_held() {
    let labels = json!({"generate.kyverno.io/policy-name": "p", "generate.kyverno.io/source-uid": "u"});
    let by_generating_policy = secret(json!({"namespace": "team", "name": "x", "labels": labels}));
    let by_rule =
        merged(&by_generating_policy, json!({"metadata": {"labels": {"generate.kyverno.io/source-namespace": "n"}}}));
    let world = world(&[holding(None)], &[referrer()]);
    assert_eq!([by_generating_policy, by_rule].map(|clone| is_held(&repair(&world, &clone))), [false, true]);
}

fn under_hnc(has_child: bool) -> World {
    let depth = |depth: &str| json!({"team.tree.hnc.x-k8s.io/depth": depth});
    let child = namespace("child", if has_child { depth("1") } else { json!({}) });
    world(&[holding(Some(true))], &[source(), referrer(), namespace("team", depth("0")), child])
}

#[test]
fn nothing_is_held_in_a_namespace_that_hnc_copies_from() {
    assert_eq!(
        [false, true].map(|has_child| is_held(&admit(&under_hnc(has_child), AGENT, &copy(), None))),
        [true, false]
    );
}

#[test]
fn a_hold_under_hnc_ends_unless_it_is_all_that_keeps_the_object() {
    let held = admit(&under_hnc(false), AGENT, &copy(), None);
    let dying = merged(&held, json!({"metadata": {"deletionTimestamp": copiers::CREATED}}));
    assert_eq!([held, dying].map(|object| is_held(&repair(&under_hnc(true), &object))), [false, true]);
}
