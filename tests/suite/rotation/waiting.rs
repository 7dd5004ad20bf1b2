//! `copies --wait`. The recorded rotation shows it returning once copies are mended.

use serde_json::json;

use super::{cluster_with_copies, copies};
use crate::support::*;

const ONCE: [&str; 3] = ["--wait", "--timeout", "0s"];

#[test]
fn a_filter_does_not_hide_a_laggard() {
    let (cluster, source) = cluster_with_copies();
    cluster.admin.patch(&source, new_data());
    let ran = copies(&cluster, &[&ONCE[..], &["--state", "current"]].concat());
    assert!(ran.code == 1 && ran.err.contains("2 of 2 copies not up to date"), "{ran:?}");
}

#[test]
fn a_copy_that_lacks_only_its_record_is_up_to_date() {
    let (cluster, _) = cluster_with_copies();
    cluster.push(&cluster.admin.create(&pushing_to("platform/out", "team-out")), "team-out");
    cluster.cli(&[&["copies", "secret/out", "-n", "platform"], &ONCE[..]].concat()).ok();
}

#[test]
fn an_unmarked_copy_with_the_old_value_is_not() {
    let (cluster, _) = cluster_with_copies();
    let source = cluster.admin.create(&pushing_to("platform/out", "team-out"));
    cluster.push(&source, "team-out");
    cluster.admin.patch(&source, new_data());
    assert_eq!(cluster.cli(&[&["copies", "secret/out", "-n", "platform"], &ONCE[..]].concat()).code, 1);
}

#[test]
fn it_does_not_succeed_while_a_missing_copy_could_not_be_seen() {
    let (cluster, _) = cluster_with_copies();
    let rules = json!([{"apiGroups": ["", "kube-provenance.io"], "resources": ["secrets", "configmaps", "provenancepolicies"], "verbs": ["get", "list"]}]);
    cluster.grant_tenant(None, rules);
    let ran = cluster.cli_as("tenant", &[&["copies", "secret/db", "-n", "platform"], &ONCE[..]].concat());
    assert!(ran.code == 1 && ran.err.contains("not every copy could be seen"), "{ran:?}");
}

#[test]
fn a_dump_cannot_be_waited_on() {
    let dir = tempfile::TempDir::new().unwrap();
    let ran = Ran::of(isolated(BINARY, dir.path()).args(["copies", "secret/db", "--wait", "-f", "dump.yaml"]));
    assert!(ran.code == 2 && ran.err.contains("--wait"), "{ran:?}");
}

#[test]
fn it_does_not_succeed_when_the_source_goes() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let source = cluster.admin.create(&pushing_to("platform/db", "team-a"));
    let log = cluster.dir().join("wait.log");
    let mut command = cluster.command(BINARY.as_ref(), "tenant");
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    let mut waiting =
        Process::spawn(command.args(["copies", "secret/db", "-n", "platform", "--wait", "--timeout", "5s"]), &log);
    until("the first reading", || cluster.calls_by("tenant").iter().any(|call| call == "list namespaces"));
    cluster.admin.delete(&source);
    let code = waiting.0.wait().unwrap().code();
    let report = std::fs::read_to_string(log).unwrap();
    assert!(code == Some(1) && report.contains("not done: "), "{report}");
}
