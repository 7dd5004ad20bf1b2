//! What holds for any policies and any writes, over seeded input.

use proptest::{
    collection::{btree_map, vec},
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use serde_json::{Value, json};

use crate::{decision::World, object::names, testing::*};

const KEYS: [&str; 6] = ["a", "b", "x.io/c", "x.io/d", "app.kubernetes.io/instance", "e_f.g"];
const OUR_KEYS: [&str; 4] =
    [names::RECORD, names::AGENT, names::LATEST, "replicator.v1.mittwald.de/replicated-from-name"];

fn keys(names: Vec<&'static str>, values: Vec<String>) -> impl Strategy<Value = Value> {
    btree_map(select(names), select(values), 0..4).prop_map(|map| json!(map))
}

fn plain_keys() -> impl Strategy<Value = Value> {
    keys(KEYS.into(), ["", "1", "2"].map(String::from).into())
}

fn any_annotations() -> impl Strategy<Value = Value> {
    let values = ["1".into(), "~/\"\n\\é{[".into(), "{{ x }}".into(), "x".repeat(130_500)];
    keys([&KEYS[..], &OUR_KEYS, &[LAST_APPLIED]].concat(), values.into())
}

fn patterns() -> impl Strategy<Value = Value> {
    let list = || vec(select(vec!["*", "x.io/*", "a", "app.kubernetes.io/instance"]), 0..2);
    (list(), list()).prop_map(|(labels, annotations)| json!({"labels": labels, "annotations": annotations}))
}

prop_compose! {
    fn any_spec(modes: &'static [&'static str])(
        mode in select(modes), labels in plain_keys(), annotations in plain_keys(),
        propagate in patterns(), remove in patterns(), holds in any::<bool>(), selects in any::<bool>(),
    ) -> Value {
        let selector = (selects && remove["labels"] == json!([])).then(|| json!({"matchExpressions": [{"key": "b", "operator": "NotIn", "values": ["1"]}]}));
        replicator(json!({
            "mode": mode, "template": {"metadata": {"labels": labels, "annotations": annotations}},
            "propagate": propagate, "remove": remove, "finalizer": holds.then(|| json!({})), "objectSelector": selector,
        }))
    }
}

prop_compose! {
    fn any_world(modes: &'static [&'static str])(specs in vec(any_spec(modes), 1..3), labels in plain_keys(), annotations in any_annotations()) -> (Vec<Value>, Value) {
        (specs, merged(&source(), json!({"metadata": {"labels": labels, "annotations": annotations}})))
    }
}

prop_compose! {
    /// Its author, whether it builds on the stored object, and its metadata.
    fn any_write()(
        user in select(vec![AGENT, AGENT, "tenant"]), builds_on in any::<bool>(),
        labels in keys([&KEYS[..], &OUR_KEYS].concat(), vec!["1".into(), "2".into()]), annotations in any_annotations(),
        version in select(vec![Some("7"), Some("8"), None]),
        finalizers in select(vec![json!(null), json!([]), json!(["x.io/theirs", "agent.kube-provenance.io/cloned"])]),
    ) -> (&'static str, bool, Value) {
        (user, builds_on, json!({"metadata": {"labels": labels, "annotations": merged(&annotations, json!({FROM_VERSION: version})), "finalizers": finalizers}}))
    }
}

fn annotation_bytes(object: &Value) -> usize {
    object["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| key.len() + value.as_str().unwrap().len())
        .sum()
}

/// Plays the writes, calling `check` with each writer, incoming object, stored object and patch.
fn play(
    world: &World,
    writes: Vec<(&str, bool, Value)>,
    mut check: impl FnMut(&str, &Value, Option<&Value>, Value),
) -> Option<Value> {
    let mut stored: Option<Value> = None;
    for (user, builds_on, metadata) in writes {
        let object = merged(
            stored.as_ref().filter(|_| builds_on).unwrap_or(&secret(json!({"namespace": "team", "name": "x"}))),
            metadata,
        );
        if annotation_bytes(&object) <= names::MAX_ANNOTATION_BYTES {
            let operations = operations(world, user, &object, stored.as_ref());
            check(user, &object, stored.as_ref(), operations.clone());
            stored = Some(apply(&object, operations));
        }
    }
    stored
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn every_patch_applies_leaves_valid_metadata_and_needs_no_second((specs, source) in any_world(&["private", "debug"]), writes in vec(any_write(), 1..4)) {
        let world = world(&specs, &[source]);
        let stored = play(&world, writes, |user, object, old, first| {
            let patched = apply(object, first);
            let entries = |field: &str| patched["metadata"][field].as_object().cloned().unwrap_or_default();
            assert!(entries("labels").iter().all(|(key, value)| names::is_key(key) && names::is_label_value(value.as_str().unwrap())));
            assert!(entries("annotations").keys().all(|key| names::is_key(key)));
            assert!(annotation_bytes(&patched) <= names::MAX_ANNOTATION_BYTES);
            assert_eq!(ours(&patched, LAST_APPLIED).map(str::len), ours(object, LAST_APPLIED).map(str::len));
            assert_eq!(operations(&world, user, &patched, old), json!([]));
            let relabelled = merged(&patched, json!({"metadata": {"labels": {"by-another-webhook.kubernetes.io/x": "1"}}}));
            assert_eq!(operations(&world, user, &relabelled, old), json!([]));
        });
        if let Some(stored) = stored {
            let repaired = repair(&world, &stored);
            prop_assert!(repair(&world, &repaired) == repaired);
        }
    }

    #[test]
    fn a_private_patch_names_no_source((specs, source) in any_world(&["private"]), writes in vec(any_write(), 1..4)) {
        let named = |object: &Value| merged(object, json!({"metadata": {"name": "source-called"}}));
        let writes = writes.into_iter().map(|(user, builds_on, metadata)| (user, builds_on, named(&metadata))).collect();
        play(&world(&specs, &[named(&source)]), writes, |_, _, _, operations| {
            let text = operations.to_string();
            assert!(["source-space", "source-called", "source-id"].iter().all(|word| !text.contains(word)), "{text}");
        });
    }

    #[test]
    fn a_tenant_cannot_change_the_record((specs, source) in any_world(&["private", "debug"]), writes in vec(any_write(), 1..4)) {
        play(&world(&specs, &[source]), writes, |user, object, old, operations| {
            let patched = apply(object, operations);
            if user != AGENT && annotation_bytes(object) < 200_000 {
                for key in names::ANNOTATIONS {
                    assert_eq!(ours(&patched, key), old.and_then(|old| ours(old, key)));
                }
            }
        });
    }
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    /// An explained decision tries every policy for the namespace, and admission only those on its shortlist.
    #[test]
    fn the_shortlist_of_policies_changes_no_decision(
        specs in vec((any_spec(&["private", "debug"]), any_namespace_selector()), 1..5),
        labels in plain_keys(),
    ) {
        let specs = Vec::from_iter(specs.into_iter().map(|(spec, selector)| merged(&spec, json!({"namespaceSelector": selector}))));
        let labels = merged(&labels, json!({names::OPT_IN_LABEL: names::OPT_IN_VALUE}));
        let team = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": labels}});
        let world = world(&specs, &[source(), team]);
        let request = request(AGENT, &copy(), None);
        let kind = request.kind();
        let write = crate::admission::write_of(&request, &kind, None).unwrap();
        let [quick, explained] = [crate::decision::decide, crate::decision::explain].map(|decide| decide(write, &world));
        prop_assert_eq!((quick.keys, quick.finalizers), (explained.keys, explained.finalizers));
    }
}

fn any_namespace_selector() -> impl Strategy<Value = Value> {
    let term = (select(&KEYS[..2]), select(vec!["In", "NotIn"]));
    let term = term.prop_map(|(key, operator)| json!({"key": key, "operator": operator, "values": ["1", "2"]}));
    (btree_map(select(&KEYS[..2]), select(vec!["1", "2"]), 0..2), vec(term, 0..2))
        .prop_map(|(labels, terms)| json!({"matchLabels": labels, "matchExpressions": terms}))
}
