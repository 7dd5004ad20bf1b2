//! What repair does first, and what it puts off.

use serde_json::json;

use super::{idle::await_lease_renewals, spec};
use crate::support::*;

#[test]
fn repair_backs_off_from_a_key_that_someone_keeps_removing() {
    let cluster = Cluster::shared();
    let served = cluster.serve("replicator", spec(json!({})));
    let admin = &cluster.admin;
    let copy = cluster.push_new("contested", "team-a");
    for _ in 0..4 {
        admin.patch(&copy, labels(json!({"tier": null})));
        admin.when(&copy, "put back", |now| label(now, "tier").is_some());
    }
    admin.patch(&copy, labels(json!({"tier": null})));
    admin.when(&served, "reported", |now| now["status"]["backedOff"] == 1);
    let log = cluster.server.log();
    assert!(log.lines().any(|line| line.contains("keeps changing this back") && line.contains("contested")), "{log}");
}

#[test]
fn a_release_goes_ahead_of_a_backlog() {
    let (cluster, server) = Cluster::with_server(&["--repair-rate=2"]);
    let served = cluster.serve("replicator", spec(json!({"finalizer": {}})));
    let admin = &cluster.admin;
    let held = cluster.push_new("zz-held", "team-b");
    assert_eq!(holders(&held), ["replicator"]);
    // These are not the agent's writes, so they are left to repair.
    for i in 0..200 {
        admin.create(&pushed(&admin.create(&pushing(&format!("platform/s{i}"))), "team-a"));
    }
    admin.when(&served, "a backlog", |now| now["status"]["pending"].as_i64() > Some(150));
    admin.delete(&held);
    admin.when_gone(&held);
    assert!(server.metric("repair_queue", "") > 100.0);
}

#[test]
fn refused_patches_die_down_are_quoted_and_land_once_they_are_allowed() {
    const COPIES: usize = 1000;
    let (cluster, server) = Cluster::with_server(&["--repair-rate=1000"]);
    let admin = &cluster.admin;
    let permission = json!({"replicator.v1.mittwald.de/replication-allowed": "true", "replicator.v1.mittwald.de/replication-allowed-namespaces": "team-a"});
    let source = admin.create(&secret("platform/registry", json!({"annotations": permission})));
    let markers = merged(&replicator_markers(&source), json!({REPLICATE_FROM: "platform/registry"}));
    (0..COPIES).for_each(|i| drop(admin.create(&secret(&format!("team-a/s{i}"), json!({"annotations": markers})))));
    let binding = deny_writes_by(&cluster, "provenance", &source);

    let served = cluster.serve("replicator", spec(json!({})));
    let backed_off = admin.when(&served, "backed off", |now| now["status"]["backedOff"] == COPIES);
    let message = ready_message(&backed_off);
    assert!(message.contains("warning: cannot repair secrets team-a/s0: ") && message.ends_with("frozen"), "{message}");
    // The Lease is the leader's own clock. At the full rate, one renewal would leave time for hundreds.
    let refusals = server.metric_increase("repair_writes_total", "failed", || await_lease_renewals(&cluster, 3));
    assert!(refusals < 20.0, "{refusals}");

    admin.delete(&binding);
    let done = admin.when(&served, "done", |now| now["status"]["copies"] == COPIES && now["status"]["pending"] == 0);
    assert_eq!(ready_message(&done), "serving");
}
