//! Restarts and rotations under `failurePolicy: Fail`, where any call that we miss fails a write.

use serde_json::{Value, json};

use super::push;
use crate::support::*;

pub(super) fn install(args: &[&str]) -> (Cluster, Installation) {
    let cluster = Cluster::bare(&[]);
    let values = "webhook.failurePolicy=Fail,webhook.timeoutSeconds=10";
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace", "--set", values]);
    let installation = Installation::start(&cluster, &cluster.address(), args);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"], "backfill": false})));
    installation.await_policy("replicator");
    (cluster, installation)
}

#[test]
fn a_rolling_restart_fails_no_write() {
    let (cluster, mut installation) = install(&["--shutdown-delay=3s"]);
    assert_no_write_fails_during(&cluster, || {
        for i in 0..2 {
            installation.replicas[i].signal("TERM");
            until("unreadiness", || installation.replicas[i].admin("/readyz").0 != 200);
            installation.update_endpoints();
            installation.replicas[i].await_clean_exit();
            installation.replicas[i].start();
            installation.update_endpoints();
        }
    });
}

#[test]
fn a_key_rotation_fails_no_write_and_leaves_old_records_readable() {
    let (cluster, installation) = install(&[]);
    let old = push(&cluster, "before");
    assert_no_write_fails_during(&cluster, || drop(cluster.cli(&["rotate-key", "--wait=1s"]).ok()));

    let new = pushed(&cluster.admin.get(&pushing("platform/registry")), "team-a");
    installation.with_each_replica(|replica| {
        await_a_call(&cluster, replica, &old);
        assert!(sealing_key_of(&cluster.replicator().dry_run(&new)) > sealing_key_of(&old));
    });
    assert_eq!(version(&cluster.admin.get(&old)), version(&old), "an unchanged record keeps its bytes");
    assert_eq!(cluster.trace("secret/before", "team-a")[0]["evidence"], "witnessed");
}

#[test]
fn a_key_that_changes_under_its_number_is_refused() {
    let (cluster, server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let copy = cluster.push_new("registry", "team-a");
    let keys = cluster.admin.get(&secret("kube-provenance/kube-provenance-keys", json!({})));

    let field = format!("key-{}", sealing_key_of(&copy));
    cluster.admin.patch(&keys, json!({"data": {field: k8s_openapi::ByteString(vec![7; 64])}}));
    until("the warning", || server.log().contains("has other bytes"));
    server.await_repair(&cluster, &copy);
    cluster.admin.patch(&keys, json!({"data": keys["data"]}));
    assert_eq!(version(&cluster.admin.get(&copy)), version(&copy));
    assert_eq!(cluster.trace("secret/registry", "team-a")[0]["evidence"], "witnessed");
}

#[test]
fn renewing_the_ca_by_age_fails_no_write() {
    let (cluster, installation) = install(&["--ca-lifetime=45s"]);
    assert_ca_is_replaced(&cluster, &installation, |first| {
        cluster.admin.when(first, "renewed, and its predecessor forgotten", |now| {
            now["data"]["ca.crt"] != first["data"]["ca.crt"] && now["data"]["previous.crt"].is_null()
        });
    });
}

#[test]
fn deleting_the_ca_secret_rotates_the_ca_and_fails_no_write() {
    let (cluster, installation) = install(&[]);
    assert_ca_is_replaced(&cluster, &installation, |first| {
        cluster.admin.delete(first);
        cluster.admin.when(first, "rotated", |now| now["data"]["ca.crt"] != first["data"]["ca.crt"]);
    });
}

/// `replace` is given the CA's Secret, and returns once that holds another CA.
fn assert_ca_is_replaced(cluster: &Cluster, installation: &Installation, replace: impl FnOnce(&Value)) {
    let copy = push(cluster, "before");
    let signers = |replica: &Server| replica.log().matches("\"has_new_signer\":true").count();
    assert_no_write_fails_during(cluster, || {
        replace(&cluster.admin.get(&object("v1", "Secret", "kube-provenance/kube-provenance-ca")));
        until("new certificates", || installation.replicas.iter().all(|replica| signers(replica) >= 2));
    });
    // Only a new connection shows whether a replica's new certificate is trusted.
    installation.with_each_replica(|replica| await_a_call(cluster, replica, &copy));
}

/// The first attempts may go down connections that have been cut.
fn await_a_call(cluster: &Cluster, replica: &Server, copy: &Value) {
    let write = || until("a call to this replica", || cluster.replicator().try_patch(copy, json!({})).0 == 200);
    assert!(replica.metric_increase("admissions_total", "", write) > 0.0);
}
