//! A tenant can neither forge provenance, nor remove it, nor use it to learn about other namespaces.

use serde_json::{Value, json};

use super::{FROM_NAME, cluster_with_policies};
use crate::support::*;

/// With a tenant, and a copy in the tenant's namespace.
fn start() -> (SharedCluster, Client, Value) {
    let cluster = cluster_with_policies(json!({"template": {"metadata": {"labels": {"tier": "gold"}}}}));
    let tenant = cluster.admin.named("mallory");
    let copy = cluster.push_new("registry", "team-debug");
    (cluster, tenant, copy)
}

/// Creates `platform/root`, which permits no copies, and returns the markers of a pull from it.
fn markers_of_a_forbidden_pull(cluster: &Cluster) -> Value {
    let source = cluster.admin.create(&secret("platform/root", json!({})));
    merged(&replicator_markers(&source), json!({REPLICATE_FROM: "platform/root"}))
}

#[test]
fn a_write_that_changes_none_of_our_keys_does_not_reach_the_server() {
    let (cluster, tenant, copy) = start();
    let markers = markers_of_a_forbidden_pull(&cluster);
    let calls = cluster.server.metric_increase("admissions_total", "", || {
        let unrelated = tenant.create(&secret("team-debug/mine", json!({"labels": {"a": "b"}})));
        tenant.patch(&unrelated, annotations(json!({"note": "x"})));
        tenant.patch(&copy, labels(json!({"mine": "too"})));
        tenant.create(&secret("team-debug/probe", json!({"annotations": markers})));
        tenant.create(&secret("team-debug/root", json!({"annotations": {FROM_VERSION: markers[FROM_VERSION]}})));
    });
    assert_eq!(calls, 0.0);
}

#[test]
fn marks_taken_from_a_copy_are_stripped_from_a_new_object() {
    let (_cluster, tenant, copy) = start();
    let marks =
        json!({"annotations": copy["metadata"]["annotations"], "labels": {"kube-provenance.io/latest": "true"}});
    let stolen = tenant.create(&secret("team-a/stolen", marks));
    assert!(!has_marks(&stolen) && annotation(&stolen, FROM_NAME).is_none(), "{stolen}");
}

#[test]
fn a_forgery_is_undone_on_a_copy_whose_data_is_six_times_as_large_on_the_wire() {
    let cluster = cluster_with_policies(json!({"resources": ["configmaps"]}));
    let source = object("v1", "ConfigMap", "platform/page");
    let source = cluster.admin.create(&merged(&source, annotations(json!({REPLICATE_TO: "team-.*"}))));
    let large = merged(&pushed(&source, "team-a"), json!({"data": {"page": "<".repeat(650_000)}}));
    let copy = cluster.replicator().create(&large);
    let forged = cluster.admin.named("mallory").patch(&copy, annotations(json!({"kube-provenance.io/agent": "lie"})));
    assert!(is_recorded(&forged) && ours(&forged, "agent").is_none(), "{}", forged["metadata"]);
}

#[test]
fn an_edit_of_our_annotations_is_undone() {
    let (_cluster, tenant, copy) = start();
    for forgery in [
        json!({"kube-provenance.io/source-name": "lie"}),
        json!({"kube-provenance.io/record": null}),
        json!({FROM_NAME: "lie"}),
        json!({"kube-provenance.io/source-cluster": "x"}),
    ] {
        let stored = tenant.patch(&copy, annotations(forgery));
        assert_eq!(stored["metadata"]["annotations"], copy["metadata"]["annotations"]);
    }
}

#[test]
fn replacing_a_copy_keeps_its_marks() {
    let (cluster, tenant, copy) = start();
    let replaced = tenant.replace(&pushed(&cluster.admin.get(&pushing("platform/registry")), "team-debug"));
    assert_eq!(replaced["metadata"]["annotations"], copy["metadata"]["annotations"]);
    assert_eq!(label(&replaced, "tier"), Some("gold"));
}

#[test]
fn using_our_field_manager_does_not_pass_for_repair() {
    let (_cluster, tenant, _copy) = start();
    let url = format!("{}?fieldManager=kube-provenance", url_of(&tenant.create(&secret("team-debug/mine", json!({})))));
    let forgery = annotations(json!({"kube-provenance.io/agent": "x"}));
    assert!(!has_marks(&tenant.expect("PATCH", &url, "application/merge-patch+json", &forgery)));
}

#[test]
fn typed_markers_name_no_source_when_the_replicator_empties_the_stub() {
    let (cluster, tenant, _copy) = start();
    let markers = markers_of_a_forbidden_pull(&cluster);
    let stub = tenant.create(&secret("team-debug/probe", json!({"annotations": markers})));
    assert_eq!(origin(&cluster.replicator().patch(&stub, json!({"data": null}))), "- - -/-");
    cluster.await_repair(&stub);
    assert_eq!(origin(&cluster.admin.get(&stub)), "- - -/-");
}

#[test]
fn typed_markers_do_not_change_the_source_of_a_copy() {
    let (cluster, tenant, copy) = start();
    tenant.patch(&copy, annotations(markers_of_a_forbidden_pull(&cluster)));
    cluster.await_repair(&copy);
    let stored = cluster.admin.get(&copy);
    assert_eq!(origin(&stored), "- - -/-", "they may as well be those of a write that was missed");
    let untyped = merged(&copy, json!({"metadata": {"resourceVersion": null}}));
    tenant.replace(&untyped);
    cluster.admin.when(&copy, "as it was", |now| origin(now) == "witnessed Secret platform/registry");
}

#[test]
fn guessing_the_name_and_version_of_a_secret_reveals_nothing() {
    let (cluster, tenant, _copy) = start();
    let hidden = cluster.admin.create(&secret("platform/root", json!({})));
    let guess = tenant.create(&pushed(&hidden, "team-debug"));
    assert!(!has_marks(&guess));
    cluster.assert_repair_leaves(&guess);
}
