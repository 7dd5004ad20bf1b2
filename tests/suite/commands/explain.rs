//! `explain`: each thing that keeps an object from being marked is told apart from the others.

use serde_json::{Value, json};

use crate::support::*;

fn explain(cluster: &Cluster, object: &str, namespace: &str) -> Value {
    cluster.cli(&["explain", object, "-n", namespace, "-o", "json"]).json()
}

/// The first reason of the only policy, which must not apply.
#[track_caller]
fn obstacle(cluster: &Cluster, object: &str, namespace: &str) -> Value {
    let explanation = explain(cluster, object, namespace);
    assert_eq!(explanation["policies"][0]["applies"], false, "{explanation:#}");
    explanation["policies"][0]["reasons"][0].clone()
}

#[track_caller]
fn assert_reason(reason: &Value, code: &str, words: &str) {
    assert!(
        reason["code"] == code && format!("{} {}", reason["message"], reason["remedy"]).contains(words),
        "{reason:#}"
    );
}

fn with_replicator(more: Value) -> SharedCluster {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(merged(&json!({"resources": ["secrets"]}), more)));
    cluster
}

/// As `name policy code`.
fn rows(marks: &Value) -> Vec<String> {
    let row = |mark: &Value| format!("{} {} {}", mark["name"], mark["policy"], mark["code"]).replace('"', "");
    marks.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn a_namespace_that_has_not_opted_in() {
    let cluster = with_replicator(json!({}));
    cluster.push_new("db", "team-out");
    assert_reason(&obstacle(&cluster, "secret/db", "team-out"), "NotOptedIn", "kubectl label namespace team-out");
}

#[test]
fn a_copier_that_has_no_policy() {
    let cluster = Cluster::shared();
    cluster.push_new("db", "team-a");
    assert_reason(&explain(&cluster, "secret/db", "team-a")["reasons"][0], "NoPolicy", "kubectl provenance init");
}

#[test]
fn a_policy_that_is_not_ready() {
    let cluster = Cluster::shared();
    let invalid = replicator_spec(json!({"template": {"metadata": {"labels": {"a tier": "gold"}}}}));
    cluster.await_unready(&cluster.admin.create(&policy("replicator", invalid)));
    cluster.push_new("db", "team-a");
    assert_reason(&obstacle(&cluster, "secret/db", "team-a"), "PolicyNotReady", "spec.template.metadata.labels.a tier");
}

#[test]
fn a_policy_that_no_server_has_seen() {
    let cluster = Cluster::start();
    cluster.standard_namespaces();
    cluster.admin.create(&policy("replicator", replicator_spec(json!({}))));
    cluster.push_new("db", "team-a");
    assert_reason(&obstacle(&cluster, "secret/db", "team-a"), "PolicyNotReady", "no server has reported");
}

#[test]
fn a_kind_that_the_server_lacks_rbac_for() {
    let cluster = Cluster::bare(&[]);
    cluster.run("kubectl", &["apply", "-k", repository("manifests").to_str().unwrap()]).ok();
    cluster.standard_namespaces();
    let _server = Server::registering(cluster.kubeconfig(&cluster.token_of("kube-provenance", "kube-provenance")), &[]);
    let source =
        merged(&object("v1", "ServiceAccount", "platform/robot"), annotations(json!({REPLICATE_TO: "team-a"})));
    cluster.push(&cluster.admin.create(&source), "team-a");

    let by_default = cluster.serve("replicator", replicator_spec(json!({})));
    assert_reason(&obstacle(&cluster, "sa/robot", "team-a"), "MissingPermission", "resources: [serviceaccounts]");
    cluster.await_unready(&cluster.admin.patch(&by_default, json!({"spec": {"resources": ["serviceaccounts"]}})));
    assert_reason(&obstacle(&cluster, "sa/robot", "team-a"), "MissingPermission", "rbac.extraRules");
}

#[test]
fn another_writer() {
    let cluster = with_replicator(json!({"backfill": false}));
    let source = cluster.admin.create(&pushing("platform/db"));
    cluster.admin.account("tools/other").apply("other-copier", &pushed(&source, "team-a"));
    assert_reason(&obstacle(&cluster, "secret/db", "team-a"), "OtherWriter", "other-copier");
}

#[test]
fn a_copy_that_was_backfilled_is_said_not_to_have_been_witnessed() {
    let cluster = with_replicator(json!({}));
    let source = cluster.admin.create(&pushing("platform/db"));
    cluster.admin.when(&cluster.admin.create(&pushed(&source, "team-a")), "backfilled", is_recorded);
    let report = &explain(&cluster, "secret/db", "team-a")["policies"][0];
    assert_eq!((&report["applies"], reason_codes(report)), (&json!(true), vec!["OtherWriter"]));
}

#[test]
fn a_source_that_does_not_permit_the_copy() {
    let cluster = with_replicator(json!({}));
    let source = cluster.admin.create(&secret("platform/db", json!({"annotations": {REPLICATE_TO: "team-b"}})));
    cluster.admin.create(&pushed(&source, "team-a"));
    assert_reason(&obstacle(&cluster, "secret/db", "team-a"), "SourceDoesNotPermit", REPLICATE_TO);
}

#[test]
fn an_object_that_is_no_copy() {
    let cluster = with_replicator(json!({}));
    cluster.admin.create(&secret("team-a/own", json!({})));
    assert_reason(&obstacle(&cluster, "secret/own", "team-a"), "NotACopy", FROM_VERSION);
}

fn with_keys() -> SharedCluster {
    let template = json!({"metadata": {"labels": {"tier": "gold", "own": "ours"}}});
    let cluster = with_replicator(json!({"template": template, "propagate": {"annotations": ["*"]}, "finalizer": {}}));
    let keys = json!({"labels": {"own": "theirs"}, "annotations": {"owner": "ops", "raw": "{{ x }}"}});
    cluster.push(&cluster.admin.create(&merged(&pushing("platform/db"), json!({"metadata": keys}))), "team-a");
    cluster
}

#[test]
fn each_mark_has_its_policy_and_where_its_value_came_from() {
    let expected = [
        "tier replicator FromTemplate",
        "owner replicator Propagated",
        "kube-provenance.io/record replicator Record",
        "agent.kube-provenance.io/replicator replicator HeldAsCopy",
    ];
    assert_eq!(rows(&explain(&with_keys(), "secret/db", "team-a")["marks"]), expected);
}

#[test]
fn each_key_that_was_wanted_in_vain_has_its_reason() {
    let protected = format!("{REPLICATE_TO} replicator Protected");
    let expected = ["own replicator ObjectsOwnValue", "raw replicator UnrenderedTemplate", &protected];
    assert_eq!(rows(&explain(&with_keys(), "secret/db", "team-a")["omitted"]), expected);
}

#[test]
fn what_repair_would_change_under_other_policies() {
    let cluster = with_keys();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, policy("replicator", replicator_spec(json!({}))).to_string()).unwrap();
    let args = ["explain", "secret/db", "-n", "team-a", "-o", "json", "--policy", file.path().to_str().unwrap()];
    let expected = [
        "-label tier",
        "-annotation owner",
        "+annotation kube-provenance.io/record",
        "-finalizer agent.kube-provenance.io/replicator",
    ];
    assert_eq!(cluster.cli(&args).json()["repair"], json!(expected));
}

#[test]
fn a_tenant_is_told_nothing_of_the_source_and_nothing_as_sure() {
    let cluster = with_keys();
    cluster
        .grant_tenant(Some("team-a"), json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}]));
    let ran = cluster.cli_as("tenant", &["explain", "secret/db", "-n", "team-a"]);
    assert!(
        ran.code == 0 && ran.out.contains("Cannot be told") && !format!("{ran:?}").contains("platform"),
        "{ran:#?}"
    );
}

#[test]
fn a_dump_is_explained_as_the_cluster_is() {
    let cluster = with_keys();
    let dump = cluster.run("kubectl", &["get", "secrets,namespaces,provenancepolicies", "-A", "-o", "yaml"]).ok();
    let args = ["explain", "secret/db", "-n", "team-a"];
    let offline = Ran::with_input(isolated(BINARY, cluster.dir()).args(args).args(["-f", "-"]), &dump).ok();
    assert_eq!(offline, cluster.cli(&args).ok());
    assert!(!offline.contains("b25l"), "{offline}");
}
