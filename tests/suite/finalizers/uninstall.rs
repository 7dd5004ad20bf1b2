//! `uninstall`, the way out that needs no server.

use serde_json::{Value, json};

use super::{held_copy, serve_holding_copies};
use crate::support::*;

/// A cluster whose server is gone, with a live copy and one that waits to be deleted.
fn without_a_server() -> (Cluster, Value, Value) {
    let (cluster, mut server) = Cluster::with_server(&[]);
    serve_holding_copies(&cluster);
    let live = held_copy(&cluster, "live");
    let deleted = held_copy(&cluster, "deleted");
    let finalizers = ["example.org/theirs", "agent.kube-provenance.io/replicator"];
    let live = cluster.admin.patch(&live, json!({"metadata": {"finalizers": finalizers}}));
    server.kill();
    cluster.admin.delete(&deleted);
    (cluster, live, deleted)
}

fn uninstall_answering(cluster: &Cluster, answer: &str) -> Ran {
    Ran::with_input(cluster.command(BINARY.as_ref(), "admin").arg("uninstall"), answer)
}

#[test]
fn a_wrong_namespace_a_dry_run_and_a_no_change_nothing() {
    let (cluster, live, _deleted) = without_a_server();
    cluster.cli(&["uninstall", "--yes", "-n", "team-b"]).fails_with("give -n kube-provenance");
    let plan = cluster.cli(&["uninstall", "--dry-run"]).ok();
    assert!(plan.contains("delete ProvenancePolicy replicator") && plan.contains("1 waiting to be deleted"), "{plan}");
    assert_eq!(uninstall_answering(&cluster, "n\n").code, 1);
    assert_eq!(version(&cluster.admin.get(&live)), version(&live));
}

#[test]
fn it_removes_our_keys_and_finalizers_and_no_others() {
    let (cluster, live, deleted) = without_a_server();
    let admin = &cluster.admin;
    let lookalike = json!({"labels": {"tier": "gold"}, "finalizers": ["example.org/theirs"]});
    let bystander = admin.create(&secret("team-a/bystander", lookalike));
    uninstall_answering(&cluster, "y\n").ok();

    assert!(admin.find(&deleted).is_none());
    let metadata = &admin.get(&live)["metadata"];
    assert_eq!(metadata["labels"], json!({"own": "label"}));
    assert_eq!(metadata["finalizers"], json!(["example.org/theirs"]));
    assert_eq!(metadata["annotations"], replicator_markers(&admin.get(&object("v1", "ConfigMap", "platform/live"))));
    assert_eq!(version(&admin.get(&bystander)), version(&bystander));
    assert_eq!(label(&admin.get(&namespace("team-a")), OPT_IN), Some("enabled"));
}

#[test]
fn a_run_that_may_not_list_every_kind_says_so_and_a_later_run_finishes() {
    let (cluster, live, deleted) = without_a_server();
    let admin = &cluster.admin;
    let rules = json!([
        {"apiGroups": ["kube-provenance.io", "admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"]},
    ]);
    cluster.grant_tenant(None, rules);
    let partial = cluster.cli_as("tenant", &["uninstall", "--yes"]);
    assert!(partial.code == 1 && partial.err.contains("cannot list configmaps"), "{partial:#?}");
    assert!(admin.find(&webhook_configuration()).is_none() && admin.find(&deleted).is_some());

    cluster.cli(&["uninstall", "--yes"]).ok();
    assert!(admin.find(&deleted).is_none() && !has_marks(&admin.get(&live)));
    assert_eq!(admin.get(&live)["metadata"]["labels"], json!({"own": "label"}));
    assert!(cluster.cli(&["uninstall", "--yes"]).ok().contains("nothing"));
}

#[test]
fn a_stuck_namespace_is_freed_and_nothing_else_changes() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let policy = super::serve_holding_copies(&cluster);
    let stuck = super::held_copy(&cluster, "stuck");
    let live = super::held_copy(&cluster, "live");
    let elsewhere = cluster.push(&cluster.admin.get(&object("v1", "ConfigMap", "platform/live")), "team-b");
    server.kill();
    cluster.admin.delete(&stuck);
    cluster.cli(&["uninstall", "--finalizers-only", "-n", "team-a", "--yes"]).ok();
    assert!(cluster.admin.find(&stuck).is_none());
    let live = cluster.admin.get(&live);
    assert!(holders(&live).is_empty() && is_recorded(&live));
    assert_eq!(holders(&cluster.admin.get(&elsewhere)), ["replicator"]);
    assert!(cluster.admin.find(&policy).is_some() && cluster.admin.find(&webhook_configuration()).is_some());
}

#[track_caller]
fn assert_incomplete(ran: &Ran, words: &str) {
    assert!(ran.code == 1 && ran.err.contains(words) && !ran.out.contains("Done"), "wanted {words:?}: {ran:#?}");
}

/// Its server is gone, and has left a finalizer on a Database.
fn with_a_held_database() -> (Cluster, Value) {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
    let spec = json!({"profile": "kapp", "agent": {"users": ["kapp"]}, "resources": ["databases.example.org"], "finalizer": {}});
    cluster.serve("kapp", spec);
    let version = object("example.org/v1", "Database", "team-a/db-ver-1");
    let held =
        cluster.admin.named("kapp").create(&merged(&version, annotations(json!({"kapp.k14s.io/versioned": ""}))));
    assert_eq!(holders(&held), ["kapp"]);
    server.kill();
    (cluster, held)
}

#[test]
fn it_waits_for_an_api_server_that_is_starting() {
    let (mut cluster, held) = with_a_held_database();
    cluster.stop_apiserver();
    let mut uninstall = cluster.command(BINARY.as_ref(), "admin");
    uninstall.args(["uninstall", "--yes"]);
    let first_to_connect = move || {
        eventually("a connection", || match Ran::of(&mut uninstall) {
            ran if ran.err.contains("cannot reach the API server") => Err(ran.err),
            ran => Ok(ran),
        })
    };
    let running = std::thread::spawn(first_to_connect);
    cluster.start_apiserver();
    running.join().unwrap().ok();
    assert!(!has_marks(&cluster.admin.get(&held)) && cluster.admin.find(&policy("kapp", json!({}))).is_none());
}

#[test]
fn a_kind_that_is_not_served_is_named_and_cleaned_once_it_is() {
    let (cluster, held) = with_a_held_database();
    let set_served = |is_served: bool| {
        let patch = json!([{"op": "replace", "path": "/spec/versions/0/served", "value": is_served}]);
        let url = url_of(&crd("example.org/v1", "Database", "Namespaced"));
        cluster.admin.expect("PATCH", &url, "application/json-patch+json", &patch);
        until("the change", || (cluster.admin.call("GET", &url_of(&held), "", &Value::Null).0 == 200) == is_served);
    };
    set_served(false);
    for reach in [&[][..], &["--marked-kinds"]] {
        assert_incomplete(&cluster.cli(&[&["uninstall", "--yes"], reach].concat()), "databases.example.org");
    }
    set_served(true);
    cluster.cli(&["uninstall", "--yes", "--marked-kinds"]).ok();
    assert!(!has_marks(&cluster.admin.get(&held)));
}

#[test]
fn without_the_list_of_marked_kinds_it_looks_at_all() {
    let (cluster, held) = with_a_held_database();
    cluster.admin.delete(&object("v1", "ConfigMap", "kube-provenance/kube-provenance-kinds"));
    cluster.cli(&["uninstall", "--yes", "--marked-kinds"]).ok();
    assert!(!has_marks(&cluster.admin.get(&held)));
}

#[test]
fn an_object_whose_namespace_was_finalized_by_force_is_named_with_a_remedy_that_works() {
    let (cluster, live, deleted) = without_a_server();
    let admin = &cluster.admin;
    admin.delete(&namespace("team-a"));
    let forced = merged(&admin.get(&namespace("team-a")), json!({"spec": {"finalizers": []}}));
    admin.expect("PUT", "/api/v1/namespaces/team-a/finalize", "application/json", &forced);
    until("writes to fail", || admin.try_patch(&live, json!({})).0 == 404);
    assert_incomplete(&cluster.cli(&["uninstall", "--yes"]), "kubectl create namespace team-a");

    cluster.namespaces(&["team-a"]);
    cluster.cli(&["uninstall", "--yes"]).ok();
    assert!(admin.find(&deleted).is_none() && !has_marks(&admin.get(&live)));
}

#[test]
fn a_key_that_opens_no_record_stops_it_unless_it_is_told_to_go_on() {
    let (cluster, live, _deleted) = without_a_server();
    let other_key = json!({"data": {format!("key-{}", sealing_key_of(&live)): k8s_openapi::ByteString(vec![7; 64])}});
    cluster.admin.patch(&object("v1", "Secret", "kube-provenance/kube-provenance-keys"), other_key);
    cluster.cli(&["uninstall", "--yes"]).fails_with("does not open 2 records");
    assert_eq!(version(&cluster.admin.get(&live)), version(&live));

    let ran = cluster.cli(&["uninstall", "--yes", "--without-key"]);
    assert!(ran.code == 0 && ran.err.contains("will stay") && !has_marks(&cluster.admin.get(&live)), "{ran:#?}");
}

#[test]
fn a_policy_that_will_not_go_is_not_called_done() {
    let (cluster, ..) = without_a_server();
    cluster.admin.patch(&policy("replicator", json!({})), json!({"metadata": {"finalizers": ["example.org/keep"]}}));
    assert_incomplete(&cluster.cli(&["uninstall", "--yes"]), "replicator is still there");
}

#[test]
fn a_ring_of_copies_that_are_each_others_sources_is_cleaned() {
    let cluster = Cluster::start();
    cluster.standard_namespaces();
    let ring = Vec::from_iter((0..20).map(|i| {
        let markers = json!({REPLICATE_FROM: format!("team-out/s{}", (i + 1) % 20), FROM_VERSION: "1", "kube-provenance.io/agent": "typed"});
        cluster.admin.create(&secret(&format!("team-out/s{i}"), json!({"annotations": markers})))
    }));
    cluster.cli(&["uninstall", "--yes"]).ok();
    assert!(!ring.iter().any(|secret| has_marks(&cluster.admin.get(secret))));
}
