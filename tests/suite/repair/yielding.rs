//! A copier that writes from its cache and never retries. Our patience outlasts these tests, so they show who
//! waits without depending on time.

use serde_json::{Value, json};

use super::spec;
use crate::support::*;

const PATIENT: &str = "--copier-patience=1h";
const OWNER: &str = "example.com/owner";

/// Writes the source's new data over the copy as the copier last saw it. A conflict fails the test.
#[track_caller]
fn push_from_cache(cluster: &Cluster, source: &Value, cached: &Value) -> Value {
    let update = json!({"metadata": {"annotations": replicator_markers(source)}, "data": source["data"]});
    cluster.replicator().replace(&merged(cached, update))
}

#[track_caller]
fn await_pending(cluster: &Cluster, count: i64) {
    cluster.admin.when(&policy("replicator", json!({})), "pending", |now| {
        now["status"]["observedGeneration"] == now["metadata"]["generation"] && now["status"]["pending"] == count
    });
}

#[test]
fn a_propagated_key_waits_for_the_copiers_own_write_and_comes_with_it() {
    let (cluster, _server) = Cluster::with_server(&[PATIENT]);
    cluster.serve("replicator", spec(json!({})));
    let cached = cluster.push_new("registry", "team-a");
    let source =
        cluster.admin.patch(&pushing("platform/registry"), merged(&new_data(), annotations(json!({OWNER: "ops"}))));
    await_pending(&cluster, 1);
    assert_eq!(annotation(&push_from_cache(&cluster, &source, &cached), OWNER), Some("ops"));
    await_pending(&cluster, 0);
}

#[test]
fn a_hold_on_a_copy_that_no_policy_marks_waits_too_and_its_release_at_deletion_does_not() {
    let (cluster, _server) = Cluster::with_server(&[PATIENT]);
    let admin = &cluster.admin;
    let references = [json!({"from": "serviceaccounts", "to": "secrets", "namePath": "secrets[*].name"})];
    cluster.serve(
        "replicator",
        json!({"profile": "kapp", "agent": {"users": ["kapp"]}, "finalizer": {"references": references}}),
    );
    let cached = cluster.push_new("registry", "team-a");
    let plain = admin.create(&secret("team-a/plain", json!({})));
    let names = json!({"secrets": [{"name": "registry"}, {"name": "plain"}]});
    admin.create(&merged(&object("v1", "ServiceAccount", "team-a/app"), names));
    admin.when(&plain, "held", |now| !holders(now).is_empty());
    await_pending(&cluster, 1);
    push_from_cache(&cluster, &admin.patch(&pushing("platform/registry"), new_data()), &cached);

    admin.patch(&cached, json!({"metadata": {"finalizers": ["agent.kube-provenance.io/gone"]}}));
    admin.delete(&object("v1", "ServiceAccount", "team-a/app"));
    admin.delete(&cached);
    admin.when_gone(&cached);
}

#[test]
fn uninstall_frees_what_is_being_deleted_and_leaves_a_live_copy_to_its_copier() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", spec(json!({"finalizer": {}})));
    let [cached, deleted] = ["registry", "deleted"].map(|name| cluster.push_new(name, "team-a"));
    server.kill();
    cluster.admin.delete(&deleted);

    let ran = cluster.cli(&["uninstall", "--yes", "--timeout=1s", PATIENT]);
    assert!(ran.code == 1 && ran.err.contains("team-a/registry still waits for its copier"), "{ran:#?}");
    assert!(cluster.admin.find(&deleted).is_none());
    push_from_cache(&cluster, &cluster.admin.patch(&pushing("platform/registry"), new_data()), &cached);
}
