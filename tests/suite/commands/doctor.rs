//! What `doctor` warns of although every policy is ready.

use serde_json::json;

use super::setup::deploy_replicator;
use crate::support::*;

#[track_caller]
fn assert_warns(cluster: &Cluster, check: &str, words: &str) {
    let report = cluster.cli(&["doctor"]).ok();
    let is_it = |line: &str| {
        line.strip_prefix("warn").is_some_and(|rest| rest.trim_start().starts_with(check) && rest.contains(words))
    };
    assert!(report.lines().any(is_it), "{report}");
}

#[test]
fn it_names_the_account_that_should_be_in_place_of_a_missing_one() {
    let (cluster, _server) = Cluster::with_server(&[]);
    deploy_replicator(&cluster);
    cluster.serve("replicator", replicator_spec(json!({})));
    assert_warns(
        &cluster,
        "accounts",
        "kube-system/kubernetes-replicator, which does not exist, and the copier runs as tools/odd-name",
    );
    assert_warns(&cluster, "copiers", "kubernetes-replicator runs as tools/odd-name, which no policy names");
}

#[test]
fn it_notices_a_copier_with_no_policy() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    super::setup::deploy(&cluster, "team-a/operator", "default", "external-secrets:v2");
    assert_warns(&cluster, "copiers", "external-secrets runs as team-a/default, which no policy names");
}

#[test]
fn it_notices_copies_that_another_account_writes() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    let source = cluster.admin.create(&pushing("platform/db"));
    cluster.admin.named("elsewhere").create(&pushed(&source, "team-a"));
    assert_warns(&cluster, "writers", "such as secrets team-a/db");
    cluster.push(&source, "team-b");
    assert!(cluster.cli(&["doctor"]).ok().lines().any(|line| line.starts_with("ok") && line.contains("writers")));
}

#[test]
fn it_says_which_kinds_the_caller_cannot_search() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    assert!(cluster.cli(&["doctor"]).ok().contains("you can list every kind"));
    let served = cluster.admin.read("/apis");
    let named = served["groups"].as_array().unwrap().iter().map(|group| group["name"].as_str().unwrap());
    let groups = Vec::from_iter(named.filter(|group| *group != "example.org").chain([""]));
    cluster.grant_tenant(None, json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]));
    let report = cluster.cli_as("tenant", &["doctor"]).out;
    let problem = "you may not list 2 kinds in all namespaces: databases.example.org, queues.example.org";
    assert!(report.contains(problem) && report.contains("auditor.listEveryKind"), "{report}");
}

#[test]
fn its_own_forgery_is_not_counted_as_tampering() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    let counted = cluster
        .server
        .metric_increase("admissions_total", "", || assert!(cluster.cli(&["doctor"]).ok().contains("was patched")));
    assert_eq!(counted, 0.0);
}
