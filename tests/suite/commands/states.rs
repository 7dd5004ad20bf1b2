//! The states that the server counts, and objects that are not there. `tests/dumps` has what the commands print.

use std::process::Stdio;

use serde_json::json;

use super::{cluster_with_policies, create_case};
use crate::support::*;

#[test]
fn the_server_counts_copies_by_state() {
    let cluster = cluster_with_policies();
    let names = ["orphaned", "untargeted", "recreated", "unresolved", "remote"];
    names.iter().for_each(|name| create_case(&cluster, name));
    cluster.push_new("registry", "team-out");
    until("one copy in each state", || {
        names.iter().chain(&["unmarked"]).all(|state| cluster.server.metric("copies", state) == 1.0)
    });
}

#[test]
fn the_server_counts_the_missing_copies_that_audit_lists() {
    let cluster = cluster_with_policies();
    let admin = &cluster.admin;
    let both_count = |number: usize| {
        until(&format!("{number} missing"), || cluster.server.metric("copies", "missing") == number as f64);
        let listed = cluster.cli(&["audit", "-A", "--state=missing", "-o=json"]).json();
        assert_eq!(listed["items"].as_array().unwrap().len(), number, "{listed:#}");
    };
    let source = admin.create(&pushing_to("platform/db", "team-a,team-b,team-out"));
    both_count(3);
    let copy = cluster.push(&source, "team-a");
    admin.create(&secret("team-b/db", json!({})));
    admin.create(&pushing_to("elsewhere/db", "team-out"));
    both_count(2);
    admin.replace(&secret("team-a/db", json!({})));
    both_count(3);
    admin.delete(&copy);
    admin.patch(
        &source,
        annotations(json!({REPLICATE_TO: null, "replicator.v1.mittwald.de/replicate-to-matching": "no=such"})),
    );
    both_count(1);
}

#[test]
fn the_server_counts_a_stub_as_unfilled_whether_its_source_refuses_or_does_not_exist() {
    let cluster = cluster_with_policies();
    cluster.admin.create(&secret("platform/refusing", json!({})));
    for name in ["refusing", "absent"] {
        let request = json!({REPLICATE_FROM: format!("platform/{name}")});
        cluster.admin.create(&secret(&format!("team-a/{name}"), json!({"annotations": request})));
    }
    until("the count", || cluster.server.metric("copies", "unfilled") == 2.0);
}

#[test]
fn explain_says_which_source_targets_a_missing_copy_and_since_when() {
    let cluster = cluster_with_policies();
    let source = cluster.admin.create(&pushing_to("platform/db", "team-a"));
    let explanation = cluster.cli(&["explain", "secret/db", "-n", "team-a", "-o", "json"]).json();
    let link = &explanation["sources"][0];
    assert_eq!((&link["source"]["uid"], &link["states"]), (&source["metadata"]["uid"], &json!(["missing"])));
    assert_eq!(link["since"]["earliest"], source["metadata"]["creationTimestamp"]);
    assert!(link["since"]["latest"].as_str() >= link["since"]["earliest"].as_str());
    cluster.cli(&["explain", "secret/db", "-n", "team-b"]).fails_with("not found");
}

#[test]
fn explain_says_that_an_object_has_taken_the_name_of_a_copy() {
    let cluster = cluster_with_policies();
    cluster.admin.create(&pushing_to("platform/db", "team-a"));
    cluster.admin.create(&secret("team-a/db", json!({})));
    let explanation = cluster.cli(&["explain", "secret/db", "-n", "team-a", "-o", "json"]).json();
    assert_eq!(reason_codes(&explanation["sources"][0]), ["NameTaken"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "current");
    let mut command = cluster.command(BINARY.as_ref(), "admin");
    let mut child =
        command.args(["copies", "secret/current", "-n", "platform"]).stdout(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn an_unknown_kind_is_named() {
    Cluster::shared().cli(&["trace", "gadget/x"]).fails_with("doesn't have a resource type \"gadget\"");
}

#[test]
fn each_command_says_when_its_object_does_not_exist() {
    let cluster = Cluster::shared();
    cluster.cli(&["trace", "cm/absent"]).fails_with("configmaps \"absent\" not found in namespace default");
    cluster.cli(&["copies", "cm/absent"]).fails_with("not found");
    cluster.cli(&["explain", "cm/absent"]).fails_with("not found");
    cluster.cli(&["explain", "clusterrole/absent"]).fails_with("not found");
    cluster.cli(&["latest", "cm/absent"]).fails_with("no kapp versions");
}
