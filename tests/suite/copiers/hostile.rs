//! Tools that refuse others' writes, or that a finalizer harms.

use serde_json::{Value, json};

use crate::support::*;

fn mirror(profile: Value, more: Value) -> Value {
    merged(&merged(&example("custom")["spec"], json!({"custom": profile})), more)
}

fn mirrored(cluster: &Cluster) -> Value {
    let permission = json!({"annotations": {"example.com/mirror-to": "team-a"}});
    let source = cluster.admin.create(&secret("platform/db", permission));
    secret(
        "team-a/db",
        json!({"annotations": {"example.com/from": "platform/db", "example.com/version": version(&source)}}),
    )
}

#[test]
fn without_repair_a_copy_is_marked_as_the_agent_writes_it() {
    let cluster = Cluster::shared();
    cluster.serve("mirror", mirror(json!({"repair": false}), json!({})));
    assert!(is_recorded(&cluster.admin.account("tools/mirror").create(&mirrored(&cluster))));
}

#[test]
fn without_repair_a_copy_that_we_missed_is_left_alone_and_explain_says_why() {
    let cluster = Cluster::shared();
    let copy = cluster.admin.account("tools/mirror").create(&mirrored(&cluster));
    cluster.serve("mirror", mirror(json!({"repair": false}), json!({})));
    cluster.assert_repair_leaves(&copy);
    let report = cluster.cli(&["explain", "secret/db", "-n", "team-a", "-o", "json"]).json();
    assert_eq!(reason_codes(&report["policies"][0]), ["RepairOff"]);
}

#[test]
fn without_repair_a_policy_change_waits_for_the_agents_next_write() {
    let cluster = Cluster::shared();
    let agent = cluster.admin.account("tools/mirror");
    cluster.serve("mirror", mirror(json!({"repair": false}), json!({})));
    let copy = agent.create(&mirrored(&cluster));
    cluster.serve("mirror", mirror(json!({"repair": false}), json!({"template": labels(json!({"tier": "gold"}))})));
    cluster.assert_repair_leaves(&copy);
    assert_eq!(label(&agent.patch(&copy, new_data()), "tier"), Some("gold"));
}

#[test]
fn a_profile_that_refuses_finalizers_holds_no_copy_by_default() {
    let cluster = Cluster::shared();
    let references = [json!({"from": "databases.example.org", "to": "secrets", "namePath": "spec.secret"})];
    cluster.serve("mirror", mirror(json!({"finalizers": false}), json!({"finalizer": {"references": references}})));
    let copy = cluster.admin.account("tools/mirror").create(&mirrored(&cluster));
    assert!(is_recorded(&copy) && holders(&copy).is_empty(), "{copy}");
}

#[test]
fn asking_such_a_profile_for_a_finalizer_is_invalid() {
    let cluster = Cluster::shared();
    let spec = mirror(json!({"finalizers": false}), json!({"finalizer": {}}));
    let refused = cluster.await_unready(&cluster.admin.create(&policy("mirror", spec)));
    assert!(ready_message(&refused).contains("spec.finalizer.copies"), "{refused}");
}

fn explained(cluster: &Cluster, object: &str, namespace: &str) -> Value {
    cluster.cli(&["explain", object, "-n", namespace, "-o", "json"]).json()
}

#[test]
fn what_hnc_may_copy_is_not_held_and_explain_says_why() {
    let cluster = Cluster::shared();
    let served = cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"], "finalizer": {}})));
    let copy = cluster.push_new("registry", "team-a");
    assert_eq!(holders(&copy), ["replicator"]);
    for (name, depth) in [("team-a", "0"), ("team-out", "1")] {
        cluster.admin.patch(&namespace(name), labels(json!({"team-a.tree.hnc.x-k8s.io/depth": depth})));
    }
    cluster.admin.when(&copy, "released", |now| holders(now).is_empty() && is_recorded(now));
    let omitted = &explained(&cluster, "secret/registry", "team-a")["omitted"][0];
    assert!(omitted["code"] == "WouldHarm" && omitted["message"].to_string().contains("HNC"), "{omitted}");
    assert!(!ready_message(&served).contains("HNC"));
}

#[test]
fn a_copy_that_inherits_its_record_from_accurate_is_judged_by_its_markers() {
    let cluster = Cluster::shared();
    let admin = &cluster.admin;
    let agent = cluster.admin.account("accurate/accurate-controller-manager");
    assert_eq!(ready_message(&cluster.serve("accurate", example("accurate")["spec"].clone())), "serving");
    let mut parent =
        admin.create(&secret("platform/db", json!({"annotations": {"accurate.cybozu.com/propagate": "update"}})));
    for (from, to) in [("platform", "team-a"), ("team-a", "team-b")] {
        admin.patch(&namespace(to), labels(json!({"accurate.cybozu.com/parent": from})));
        let passed_on = merged(&parent["metadata"]["annotations"], json!({"accurate.cybozu.com/from": from}));
        parent = agent.create(&secret(&format!("{to}/db"), json!({"annotations": passed_on})));
        assert_eq!(merged(&parent, annotations(passed_on)), parent, "Accurate would stop here");
    }
    cluster.assert_repair_leaves(&parent);
    let expected = [
        "Secret team-b/db <- Secret team-a/db inferred unmarked",
        "Secret team-a/db <- Secret platform/db witnessed current",
    ];
    assert_eq!(chain_of(&cluster, &parent), expected);
    assert_eq!(reason_codes(&explained(&cluster, "secret/db", "team-b")["policies"][0]), ["WouldHarm"]);
    cluster.cli(&["audit", "-A"]).ok();
}

#[test]
fn a_version_without_an_original_is_not_marked_and_explain_says_how_it_could_be() {
    let cluster = Cluster::shared();
    cluster.serve("kapp", example("kapp")["spec"].clone());
    let markers = json!({"annotations": {"kapp.k14s.io/versioned": "", "kapp.k14s.io/disable-original": ""}});
    assert!(!has_marks(&cluster.admin.account("kube-system/deployer").create(&secret("team-a/db-ver-1", markers))));
    let reason = &explained(&cluster, "secret/db-ver-1", "team-a")["policies"][0]["reasons"][0];
    assert!(reason["code"] == "WouldHarm" && reason["remedy"].to_string().contains("rebaseRules"), "{reason}");
}
