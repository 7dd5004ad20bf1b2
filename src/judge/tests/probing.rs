//! A tenant types markers that point at a source which does not permit the copy. Neither what becomes
//! of their object nor the server's counts may tell them whether that source exists.

use super::*;
use crate::testing::copiers;

/// The models whose source is in another namespace, each with ways in which it does not permit the copy.
fn hidden_sources() -> Vec<Model> {
    let is_elsewhere = |model: &Model| model.source().is_some_and(|s| s["metadata"]["namespace"] == "platform");
    let mut models = Vec::new();
    for name in copiers::all().into_iter().filter(is_elsewhere).map(|model| model.name) {
        let mut narrowed = copiers::named(name);
        narrowed.narrow();
        models.push(narrowed);
    }
    let mut not_understood = copiers::named("pull");
    let rule = json!({"replicator.v1.mittwald.de/replication-allowed-namespaces": r"\pL"});
    copiers::update(not_understood.rule_mut(), json!({"metadata": {"annotations": rule}}));
    models.push(not_understood);
    models
}

/// The tenant knows the source's name, and not its uid.
fn typed_markers(target: &Model) -> Value {
    let uid = target.source().unwrap()["metadata"]["uid"].as_str().unwrap();
    let metadata = &target.copy["metadata"];
    let markers = json!({"labels": metadata["labels"], "annotations": metadata["annotations"], "ownerReferences": metadata["ownerReferences"]});
    let markers: Value = serde_json::from_str(&markers.to_string().replace(uid, "a-guess")).unwrap();
    json!({"metadata": merged(&json!({}), markers)})
}

/// All that the tenant can observe.
fn outcome(probe: &Value, own: &Model, target: &Model) -> (Value, Vec<Summary>) {
    let with_finalizers = |model: &Model| policy(model.name, &merged(&model.spec, json!({"finalizer": {}})));
    let policies = vec![with_finalizers(own), with_finalizers(target), key_secret(), probe.clone()];
    let world = cluster(&[own.existing(), target.existing(), policies].concat()).world;
    (repair(&world, probe), summaries(&world, probe))
}

#[test]
fn typed_markers_do_not_tell_whether_a_source_exists() {
    let mut leaks = Vec::new();
    for mut target in hidden_sources() {
        let held = json!({"metadata": {"finalizers": [format!("agent.kube-provenance.io/{}", target.name)]}});
        let typed = merged(&typed_markers(&target), held);
        let mut probes = Vec::new();
        for name in ["push", "pull", "reflector", "owner"].into_iter().filter(|name| *name != target.name) {
            let unmarked = copiers::named(name);
            let marked = recorded(copiers::named(name));
            let mut orphaned = recorded(copiers::named(name));
            orphaned.delete_source();
            for own in [unmarked, marked, orphaned] {
                let bare =
                    secret(json!({"namespace": "team", "name": target.name, "creationTimestamp": copiers::CREATED}));
                for probe in [merged(&own.copy, typed.clone()), merged(&bare, typed.clone())] {
                    probes.push((outcome(&probe, &own, &target), probe, own.clone()));
                }
            }
        }
        target.delete_source();
        for (with_source, probe, own) in probes {
            let without = outcome(&probe, &own, &target);
            if with_source != without {
                let describe = |(object, states): &(Value, Vec<Summary>)| {
                    format!(
                        "{states:?}, {} annotations, finalizers {}",
                        object["metadata"]["annotations"].as_object().unwrap().len(),
                        object["metadata"]["finalizers"]
                    )
                };
                let name = &probe["metadata"]["name"];
                let with_source = describe(&with_source);
                let without = describe(&without);
                leaks.push(format!(
                    "{} typed on {name} beside {}: {with_source}, or else {without}",
                    target.name, own.name
                ));
            }
        }
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n"));
}
