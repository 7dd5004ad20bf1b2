//! `serve --all-namespaces`, and switching to it and back.

use serde_json::{Value, json};

use crate::support::*;

const ALL: &str = "--all-namespaces";

fn serving(args: &[&str]) -> (Cluster, Server) {
    let (cluster, server) = Cluster::with_server(args);
    cluster.serve("replicator", replicator_spec(json!({"finalizer": {}})));
    (cluster, server)
}

fn opt_out() -> Value {
    labels(json!({OPT_IN: "disabled"}))
}

#[test]
fn a_namespace_is_covered_from_its_first_write_unless_it_opts_out_or_is_excluded() {
    let (cluster, _server) = serving(&[ALL]);
    let source = cluster.admin.create(&pushing_to("platform/registry", ".*"));
    for number in 0..20 {
        let name = format!("new-{number}");
        cluster.admin.create(&namespace(&name));
        assert!(is_recorded(&cluster.push(&source, &name)), "{name}");
    }
    cluster.admin.create(&merged(&namespace("out"), opt_out()));
    for name in ["out", "kube-system", "kube-provenance"] {
        assert!(!has_marks(&cluster.push(&source, name)), "{name}");
    }
}

#[test]
fn the_commands_follow_the_registration() {
    let (cluster, _server) = serving(&[ALL]);
    let copy = cluster.push_new("registry", "team-out");
    assert!(cluster.cli(&["doctor", "-n", "team-out"]).ok().contains("all that have not opted out"));
    let explain = || cluster.cli(&["explain", "secret/registry", "-n", "team-out", "-o", "json"]).json();
    assert_eq!((&explain()["reasons"], &explain()["repair"]), (&json!([]), &json!([])));

    cluster.admin.patch(&namespace("team-out"), opt_out());
    cluster.admin.when(&copy, "retracted", |now| !has_marks(now));
    assert_eq!(explain()["reasons"][0]["remedy"], format!("kubectl label namespace team-out {OPT_IN}-"));

    let other = cluster.push_new("other", "elsewhere");
    assert!(has_marks(&other));
    cluster.cli(&["uninstall", "--yes"]).ok();
    assert!(!has_marks(&cluster.admin.get(&other)));
}

#[test]
fn switching_marks_and_then_retracts_only_where_there_is_no_label() {
    let (cluster, mut server) = serving(&[]);
    let [labelled, unlabelled] = ["team-a", "team-out"].map(|namespace| cluster.push_new(namespace, namespace));
    server.kill();

    let mut server = Server::beside(&cluster, &[ALL, "--lease-duration=1s"]);
    cluster.admin.when(&unlabelled, "marked", is_recorded);
    until("the record of the opt-in", || {
        let seen = cluster.admin.get(&object("v1", "ConfigMap", "kube-provenance/kube-provenance-seen"));
        seen["data"]["optIns"].as_str().unwrap().contains(uid(&cluster.admin.get(&namespace("team-out"))).unwrap())
    });
    server.kill();

    let _server = Server::beside(&cluster, &[]);
    cluster.admin.when(&unlabelled, "retracted", |now| !has_marks(now));
    assert_eq!(version(&cluster.admin.get(&labelled)), version(&labelled));
}

#[test]
fn during_a_rollout_of_the_chart_an_old_replica_keeps_what_a_new_one_marks() {
    let cluster = Cluster::bare(&[]);
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace"]);
    let old = Installation::start(&cluster, &cluster.address(), &[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    let copy = cluster.push_new("registry", "team-out");

    helm(&cluster, &["upgrade", RELEASE, &chart(), "--set=allNamespaces=true"]);
    let deployment = cluster.admin.get(&object("apps/v1", "Deployment", "kube-provenance/kube-provenance"));
    assert!(container_args(&deployment).contains(&ALL.into()));
    let marked = cluster.admin.when(&copy, "marked", is_recorded);
    old.replicas[old.leader()].await_repair(&cluster, &marked);
    assert!(is_recorded(&cluster.admin.get(&copy)));
}

#[test]
fn the_flag_without_the_selector_is_reported() {
    let cluster = Cluster::bare(&[]);
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace"]);
    let _installation = Installation::start(&cluster, &cluster.address(), &[ALL]);
    let stored = cluster.admin.create(&policy("replicator", replicator_spec(json!({}))));
    cluster.admin.when(&stored, "not ready", |now| ready(now)["message"].to_string().contains("allNamespaces"));
}
