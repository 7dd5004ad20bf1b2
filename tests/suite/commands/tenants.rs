//! What someone sees who may read only the Secrets of their own namespace.

use serde_json::json;

use super::{CASES, assert_source_is_current, cluster_with_every_state};
use crate::support::*;

fn cluster_with_tenant_of(namespace: &str) -> SharedCluster {
    let cluster = cluster_with_every_state();
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}]);
    cluster.grant_tenant(Some(namespace), rules);
    cluster
}

#[test]
fn a_private_copy_does_not_show_its_source() {
    let cluster = cluster_with_tenant_of("team-a");
    let trace = cluster.cli_as("tenant", &["trace", "secret/current", "-n", "team-a", "-o", "json"]);
    assert!(trace.code == 0 && !trace.out.contains("platform"), "{trace:#?}");
    assert_eq!(states(&trace.json()), state_map(&[("team-a/current", "unreadable")]));
}

#[test]
fn a_tenant_learns_which_tool_keeps_their_copy_and_whom_to_ask() {
    let cluster = Cluster::shared();
    let template = annotations(json!({"example.com/contact": "#the-platform-team"}));
    cluster.serve("an-agent", replicator_spec(json!({"template": template})));
    cluster.push_new("db", "team-a");
    cluster
        .grant_tenant(Some("team-a"), json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}]));
    let trace = cluster.cli_as("tenant", &["trace", "secret/db", "-n", "team-a"]).ok();
    let told = "Secret team-a/db is kept by kubernetes-replicator, which may overwrite your edits.\n\
        Its contact is \"#the-platform-team\".\n";
    assert!(trace.ends_with(told) && !trace.contains("an-agent") && !trace.contains("platform/"), "{trace}");
    let link = &cluster.cli_as("tenant", &["trace", "secret/db", "-n", "team-a", "-o", "json"]).json()["items"][0];
    assert_eq!([&link["copier"], &link["contact"]], ["kubernetes-replicator", "#the-platform-team"]);
}

#[test]
fn a_debug_copy_of_an_operators_secret_shows_its_source_without_evidence() {
    let cluster = cluster_with_tenant_of("team-debug");
    let of_operator = labels(json!({"reconcile.external-secrets.io/managed": "true"}));
    let source = cluster.admin.create(&merged(&pushing("platform/chained"), of_operator.clone()));
    cluster.replicator().create(&merged(&pushed(&source, "team-debug"), of_operator));
    let link =
        &cluster.cli_as("tenant", &["trace", "secret/chained", "-n", "team-debug", "-o", "json"]).json()["items"][0];
    assert_eq!((&link["source"]["uid"], &link["evidence"]), (&source["metadata"]["uid"], &json!(null)));
}

#[test]
fn a_note_names_the_key_secret_that_the_tenant_may_not_read() {
    let cluster = cluster_with_tenant_of("team-a");
    let trace = cluster.cli_as("tenant", &["trace", "secret/current", "-n", "team-a", "-o", "json"]);
    assert!(trace.err.contains("kube-provenance-keys"), "{trace:#?}");
}

#[test]
fn a_debug_copy_shows_its_source_as_unreadable() {
    let cluster = cluster_with_tenant_of("team-debug");
    let report = cluster.cli_as("tenant", &["trace", "secret/current", "-n", "team-debug", "-o", "json"]).json();
    assert_source_is_current(&cluster, &report["items"][0]);
    assert_eq!(report["items"][0]["states"], json!(["unreadable"]));
}

#[test]
fn audit_calls_every_private_copy_unreadable_whose_source_is_in_this_cluster() {
    let cluster = cluster_with_tenant_of("team-a");
    let mut found = states(&cluster.cli_as("tenant", &["audit", "-n", "team-a", "-o", "json"]).json());
    assert_eq!(found.remove("team-a/remote").unwrap(), "remote");
    assert!(found.len() == CASES.len() - 1 && found.values().all(|state| state == "unreadable"), "{found:?}");
}

#[test]
fn a_command_that_must_read_other_namespaces_is_forbidden() {
    let cluster = cluster_with_tenant_of("team-a");
    cluster.cli_as("tenant", &["trace", "secret/current", "-n", "platform"]).fails_with("forbidden");
    cluster.cli_as("tenant", &["audit", "-A"]).fails_with("forbidden");
    cluster.cli_as("tenant", &["copies", "secret/current", "-n", "team-a"]).fails_with("forbidden");
}

#[test]
fn an_unrelated_orphan_does_not_hold_up_a_wait_for_someone_without_the_key() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    cluster.push(&cluster.admin.create(&pushing_to("platform/db", "team-a")), "team-a");
    cluster.admin.delete(&pushed(&cluster.push_new("old", "team-a"), "platform"));
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": ["db", "old"]},
    ]);
    cluster.grant_tenant(None, rules);
    let wait = cluster.cli_as("tenant", &["copies", "secret/db", "-n", "platform", "--wait", "--timeout=0s"]);
    assert!(wait.code == 0 && wait.out.contains("inferred") && wait.err.contains("kube-provenance-keys"), "{wait:#?}");
}
