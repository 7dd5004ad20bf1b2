//! The states that the server counts, and objects that are not there. `tests/dumps` has what the commands print.

use std::process::Stdio;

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
    cluster.cli(&["latest", "cm/absent"]).fails_with("no kapp versions");
}
