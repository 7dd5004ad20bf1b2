//! The chart's `warnOnEdit`, with the real kubectl.

use serde_json::{Value, json};

use crate::support::*;

const WARNING: &str = "may overwrite your change";

/// With the copy `team-a/db`.
fn cluster_that_warns() -> (Cluster, Server, Value) {
    let (cluster, server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets", "configmaps"]})));
    let copy = cluster.push_new("db", "team-a");
    turn_on(&cluster);
    (cluster, server, copy)
}

/// The cluster must have that copy.
pub fn turn_on(cluster: &Cluster) {
    let args = ["template", RELEASE, &chart(), "--set=warnOnEdit=true", "-s", "templates/warn-on-edit.yaml"];
    kubectl(cluster, &["apply", "-f", "-"], &helm(cluster, &args)).ok();
    until("the policy to be in force", || {
        warnings(&patch(cluster, "secret/db", new_data(), &["--dry-run=server"])) > 0
    });
}

fn kubectl(cluster: &Cluster, args: &[&str], input: &str) -> Ran {
    let mut kubectl = cluster.command(&tool("kubectl"), "admin");
    Ran::with_input(kubectl.env("KUBE_EDITOR", "sed -i s/password:.*/password:\\\\x20ZWRpdGVk/").args(args), input)
}

fn patch(cluster: &Cluster, object: &str, patch: Value, flags: &[&str]) -> Ran {
    kubectl(cluster, &[&["patch", object, "-n", "team-a", "-p", &patch.to_string()], flags].concat(), "")
}

/// Of a write that succeeds.
#[track_caller]
fn warnings(ran: &Ran) -> usize {
    assert_eq!(ran.code, 0, "{ran:?}");
    ran.err.matches(WARNING).count()
}

#[test]
fn a_person_who_edits_or_applies_a_copys_content_gets_one_warning_that_names_no_source() {
    let (cluster, _server, copy) = cluster_that_warns();
    let edit = kubectl(&cluster, &["edit", "secret/db", "-n", "team-a"], "");
    assert_eq!((warnings(&edit), &cluster.admin.get(&copy)["data"]["password"]), (1, &json!("ZWRpdGVk")));
    assert!(!edit.err.contains("platform"), "{edit:?}");
    for (value, flags) in [("one", &[][..]), ("two", &["--server-side", "--force-conflicts"])] {
        let manifest = secret_holding("team-a/db", "password", value).to_string();
        assert_eq!(warnings(&kubectl(&cluster, &[&["apply", "-f", "-"], flags].concat(), &manifest)), 1, "{flags:?}");
    }
    assert_eq!(warnings(&patch(&cluster, "secret/db", json!({"data": null}), &[])), 1);

    let settings = merged(&pushing("platform/settings"), json!({"kind": "ConfigMap", "type": null}));
    assert!(is_recorded(&cluster.push(&cluster.admin.create(&settings), "team-a")));
    assert_eq!(warnings(&patch(&cluster, "configmap/settings", json!({"binaryData": {"b": "AA=="}}), &[])), 1);
}

#[test]
fn no_warning_goes_to_a_controller_or_for_metadata_or_for_an_object_that_is_no_copy() {
    let (cluster, _server, copy) = cluster_that_warns();
    let as_user = |user: &str, change| {
        warnings(&patch(&cluster, "secret/db", change, &[&format!("--as={user}"), "--as-group=system:masters"]))
    };
    assert_eq!(as_user("system:serviceaccount:team-a:operator", json!({"stringData": {"a": "1"}})), 0);
    assert_eq!(as_user("system:kube-controller-manager", json!({"stringData": {"a": "2"}})), 0);
    assert_eq!(as_user("system:admin", json!({"stringData": {"a": "3"}})), 1, "that is a person");
    assert_eq!(as_user("alice", labels(json!({"mine": "yes"}))), 0);
    assert_eq!(as_user("alice", json!({"stringData": {"a": "3"}})), 0, "that changes nothing");

    cluster.serve("outside", json!({"profile": "kubernetes-replicator", "agent": {"users": ["outside"]}}));
    let source = cluster.admin.patch(&pushing("platform/db"), new_data());
    assert_eq!(as_user("outside", merged(&new_data(), annotations(replicator_markers(&source)))), 0);
    assert_eq!(cluster.admin.get(&copy)["data"]["password"], source["data"]["password"]);

    cluster.admin.create(&secret("team-a/own", json!({})));
    assert_eq!(warnings(&patch(&cluster, "secret/own", new_data(), &[])), 0);
}
