//! The finalizer that a copy gets for being a copy.

use serde_json::json;

use super::{held_copy, serve_holding_copies};
use crate::support::*;

#[test]
fn a_deleted_copy_is_released() {
    let cluster = Cluster::shared();
    serve_holding_copies(&cluster);
    let copy = held_copy(&cluster, "settings");
    cluster.admin.delete(&copy);
    cluster.admin.when_gone(&copy);
}

#[test]
fn an_agents_put_without_the_deletion_timestamp_adds_no_finalizer_to_a_dying_copy() {
    let cluster = Cluster::shared();
    serve_holding_copies(&cluster);
    let copy = held_copy(&cluster, "settings");
    let theirs = json!(["example.org/theirs"]);
    cluster.admin.patch(&copy, json!({"metadata": {"finalizers": [theirs[0], copy["metadata"]["finalizers"][0]]}}));
    cluster.admin.delete(&copy);
    let dying = cluster.admin.when(&copy, "released", |now| holders(now).is_empty());

    let afresh = merged(&dying, json!({"metadata": {"deletionTimestamp": null}}));
    assert_eq!(cluster.replicator().replace(&afresh)["metadata"]["finalizers"], theirs);
    cluster.admin.patch(&copy, json!({"metadata": {"finalizers": null}}));
}

#[test]
fn a_finalizer_cloned_into_a_namespace_that_has_not_opted_in_is_released() {
    let cluster = Cluster::shared();
    serve_holding_copies(&cluster);
    let finalizers = json!({"metadata": {"finalizers": held_copy(&cluster, "settings")["metadata"]["finalizers"]}});
    let clone = cluster.admin.create(&merged(&object("v1", "ConfigMap", "platform/cloned"), finalizers));
    assert_eq!(holders(&clone), ["replicator"]);
    cluster.admin.when(&clone, "released", |now| !has_marks(now));
}

#[test]
fn a_policy_deleted_while_no_server_runs_is_retracted_by_the_next() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let admin = &cluster.admin;
    let served = serve_holding_copies(&cluster);
    let deleted = held_copy(&cluster, "deleted");
    let live = held_copy(&cluster, "live");
    server.kill();
    admin.delete(&served);
    admin.delete(&deleted);
    let finalizers = json!({"metadata": {"finalizers": live["metadata"]["finalizers"]}});
    let clone = admin.create(&merged(&object("v1", "ConfigMap", "platform/cloned"), finalizers));
    assert!(admin.find(&deleted).is_some());

    server.start();
    admin.when_gone(&deleted);
    admin.when(&clone, "released", |now| !has_marks(now));
    let retracted = admin.when(&live, "retracted", |now| !has_marks(now));
    assert_eq!(retracted["metadata"]["labels"], json!({"own": "label"}));
}
