//! What the commands say when a real API server does not answer some request.

use std::{collections::BTreeSet, sync::Mutex};

use serde_json::json;

use super::{cluster_with_policies, create_case};
use crate::support::*;

const KEY: &str = "kube-provenance-keys";

fn wait_for(source: &str) -> [&str; 7] {
    ["copies", source, "-n", "platform", "--wait", "--timeout", "0s"]
}

/// Fails each request in turn.
#[track_caller]
fn assert_same_or_incomplete(cluster: &Cluster, args: &[&str]) {
    let args = [args, &["-o", "json"]].concat();
    let paths = Mutex::new(BTreeSet::new());
    let note = |path: &str| {
        paths.lock().unwrap().insert(path.to_owned());
        None
    };
    let whole = cluster.cli_with_faults(&args, &note);
    assert!(whole.code < 2 && whole.json()["items"][0].is_object(), "{whole:#?}");
    // The statuses take turns, since the property tests try each on every request.
    for (failing, status) in paths.into_inner().unwrap().iter().zip([500, 403].into_iter().cycle()) {
        let ran = cluster.cli_with_faults(&args, &|path| (path == failing).then_some(status));
        let is_same = (ran.code, &ran.out) == (whole.code, &whole.out);
        assert!(is_same || (ran.code != 0 && !ran.err.is_empty()), "{status} for {failing}: {ran:#?}");
    }
}

#[test]
fn an_audit_is_the_same_or_incomplete_whichever_request_fails() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "orphaned");
    assert_same_or_incomplete(&cluster, &["audit", "-A"]);
}

#[test]
fn a_wait_is_the_same_or_incomplete_whichever_request_fails() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "stale");
    assert_same_or_incomplete(&cluster, &wait_for("secret/stale"));
}

#[test]
fn a_rotation_is_not_done_while_a_sealed_copy_lies_where_the_source_targets() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "recreated");
    for status in [403, 500] {
        let ran = cluster.cli_with_faults(&wait_for("secret/recreated"), &|path| path.contains(KEY).then_some(status));
        assert!(ran.code != 0 && !ran.err.is_empty(), "{status}: {ran:#?}");
    }
}

#[test]
fn a_server_error_on_the_key_is_a_failed_reading() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "current");
    cluster.cli_with_faults(&["audit", "-A"], &|path| path.contains(KEY).then_some(500)).fails_with("answered 500");
}

#[test]
fn a_rotation_is_not_done_while_the_api_server_is_starting() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "current");
    cluster.cli_with_faults(&wait_for("secret/current"), &|_| None).ok();
    let ran = cluster.cli_with_faults(&wait_for("secret/current"), &|path| path.starts_with("/readyz").then_some(500));
    assert!(ran.code != 0 && ran.err.contains("not ready"), "{ran:#?}");
}

#[test]
fn a_source_without_copies_is_done_only_if_it_should_have_none() {
    let cluster = cluster_with_policies();
    cluster.admin.create(&pushing_to("platform/db", "nowhere"));
    cluster.cli(&wait_for("secret/db")).ok();
    cluster.admin.create(&merged(&object("example.org/v1", "Database", "platform/db"), json!({"spec": {}})));
    let ran = cluster.cli(&wait_for("database/db"));
    assert!(ran.code == 1 && ran.err.contains("has no copy"), "{ran:#?}");
}

#[test]
fn prune_spares_a_copy_whose_record_it_cannot_open() {
    let cluster = cluster_with_policies();
    let source = cluster.admin.create(&pushing_to("platform/old", "team-debug"));
    cluster.push(&source, "team-debug");
    cluster.admin.delete(&source);
    let args = ["prune", "-A", "--dry-run", "--include-unmarked", "-o", "json"];
    let ran = cluster.cli_with_faults(&args, &|path| path.contains(KEY).then_some(403));
    assert_eq!((ran.code, prune_actions(&ran.json())["team-debug/old"].as_str()), (1, "RecordSealed"), "{ran:#?}");
}
