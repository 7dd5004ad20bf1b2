//! Copies that were written without passing through admission as the agent's.

use serde_json::json;

use super::{assert_not_managed_by_us, spec};
use crate::support::*;

#[test]
fn a_copy_written_while_no_server_runs_is_marked_as_inferred() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", spec(json!({})));
    server.kill();
    let missed = cluster.push_new("registry", "team-a");
    assert!(!has_marks(&missed));
    // The next server never sees the version that was copied.
    cluster.admin.patch(&pushing("platform/registry"), labels(json!({"changed": "yes"})));
    server.start();
    let marked = cluster.admin.when(&missed, "backfilled", is_recorded);
    assert_eq!((origin(&marked).as_str(), label(&marked, "tier")), ("inferred Secret platform/registry", Some("gold")));
    assert_not_managed_by_us(&marked);
}

#[test]
fn a_witnessed_copy_is_left_alone_by_a_server_that_never_saw_its_version() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", spec(json!({})));
    let copy = cluster.push_new("registry", "team-a");
    assert_eq!(origin(&copy), "witnessed Secret platform/registry");
    server.signal("TERM");
    server.await_clean_exit();
    cluster.admin.patch(&pushing("platform/registry"), labels(json!({"changed": "yes"})));
    server.start();
    server.await_repair(&cluster, &copy);
    assert_eq!(version(&cluster.admin.get(&copy)), version(&copy));
}

#[test]
fn a_mark_forged_while_no_server_runs_is_stripped() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let admin = &cluster.admin;
    cluster.serve("replicator", spec(json!({})));
    server.kill();
    let source = admin.create(&secret("platform/closed", json!({"annotations": {REPLICATE_TO: "somewhere-else"}})));
    let forgery = annotations(json!({"kube-provenance.io/source-name": "lie"}));
    let forged = admin.create(&merged(&pushed(&source, "team-a"), forgery));
    assert!(has_marks(&forged));
    server.start();
    admin.when(&forged, "stripped", |now| !has_marks(now));
}

#[test]
fn a_copy_that_two_sources_could_have_made_is_left_alone() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", spec(json!({})));
    let twins = ["platform/twin", "elsewhere/twin"].map(|place| cluster.admin.create(&pushing(place)));
    let copy = merged(&pushed(&twins[0], "team-a"), annotations(json!({FROM_VERSION: "1"})));
    cluster.assert_repair_leaves(&cluster.admin.create(&copy));
}

#[test]
fn an_immutable_copy_is_backfilled() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", spec(json!({})));
    let source = cluster.admin.create(&pushing("platform/frozen"));
    let copy = cluster.admin.named("restorer").create(&merged(&pushed(&source, "team-a"), json!({"immutable": true})));
    cluster.admin.when(&copy, "backfilled", is_recorded);
}

#[test]
fn the_policys_status_counts_witnessed_and_backfilled_copies() {
    let cluster = Cluster::shared();
    let served = cluster.serve("replicator", spec(json!({})));
    let source = cluster.admin.create(&pushing("platform/registry"));
    cluster.push(&source, "team-a");
    cluster.admin.create(&pushed(&source, "team-b"));
    cluster.admin.when(&served, "counted", |now| now["status"]["copies"] == 2 && now["status"]["pending"] == 0);
}
