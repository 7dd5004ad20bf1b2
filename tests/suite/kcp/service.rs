//! `kcp-provider` as a service: mistakes, outages, replicas and cost.

use std::{fs, os::unix::fs::PermissionsExt, sync::atomic::Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{OURS, Provider, copy_of_login, login, order, published_resource, with_finalizers};
use crate::support::*;

#[test]
fn what_takes_the_service_cluster_is_refused_without_it() {
    let dir = TempDir::new().unwrap();
    for flag in ["--reference=postgres:spec.secretName", "--debug", "--debug-workspace=a"] {
        let args = ["kcp-provider", "databases", "--agent=databases", flag];
        Ran::of(isolated(BINARY, dir.path()).args(args)).fails_with("--service-kubeconfig");
    }
}

#[test]
fn a_mistake_in_a_reference_is_reported_and_releases_nothing() {
    let provider = Provider::synced(&["a"]);
    // Every Deployment's schema is strict.
    provider
        .service
        .admin
        .patch(&published_resource(), json!({"spec": {"resource": {"apiGroup": "apps", "kind": "Deployment"}}}));
    let held = provider.kcp.admin.patch(&login(), with_finalizers(&[OURS]));
    for (reference, problem) in [
        ("postgres:spec.secretNmae", "has no name at spec.secretNmae"),
        ("postgres:metadata.name:configmaps", "does not claim configmaps"),
        ("secrets:metadata.name", "not one of the export's own kinds"),
    ] {
        let holder = provider.spawn(&format!("--reference={reference}"));
        holder.await_readyz(503, problem);
        assert!(!holder.is_leader());
    }
    assert_eq!(provider.kcp.admin.get(&held), held);
}

#[test]
fn a_shard_that_is_down_shows_and_stops_no_other() {
    let provider = Provider::synced(&["a"]);
    provider.add_dead_shard();
    let holder = provider.hold("");
    holder.await_readyz(503, ":9/services");
    until("the metric", || holder.metric("kcp_watch_down_seconds", ":9/services") > 0.0);
    holder.stop();
    let released = Ran::of(&mut provider.command("--release"));
    assert_eq!((released.code, released.out.as_str()), (1, "Released 2 objects.\n"));
}

#[test]
fn work_goes_on_while_the_providers_workspace_and_its_lease_are_down() {
    let provider = Provider::synced(&["a"]);
    let leader = provider.hold("");
    let follower = provider.hold("").ready();
    provider.stand_in.is_home_down.store(true, Ordering::Relaxed);
    leader.await_readyz(503, "the APIExport");
    drop(leader);
    provider.await_later_work();
    assert!(follower.is_leader());
}

#[test]
fn one_replica_writes_and_another_takes_over_when_it_dies() {
    let provider = Provider::synced(&["a"]);
    let leader = provider.hold("");
    let follower = provider.hold("").ready();
    provider.await_later_work();
    assert_eq!((leader.is_leader(), follower.metric("repair_writes_total", "")), (true, 0.0));
    drop(leader);
    provider.await_later_work();
}

#[test]
fn the_metrics_show_what_is_held_and_the_oldest_deletion() {
    let provider = Provider::synced(&["a", "b"]);
    let holder = provider.hold("");
    until("the counts", || ["postgreses", "secrets"].map(|kind| holder.metric("kcp_held_objects", kind)) == [2.0, 1.0]);
    assert_eq!(holder.metric("kcp_held_since_timestamp_seconds", ""), 0.0);
    provider.kcp.admin.delete(&login());
    until("the deletion", || holder.metric("kcp_held_since_timestamp_seconds", "secrets") > 0.0);
}

#[test]
fn doctor_fails_once_objects_are_held_and_no_replica_runs() {
    let provider = Provider::synced(&["a"]);
    let holder = provider.hold("");
    assert!(provider.cli("doctor").out.contains("leads, and holds 2 objects"));
    holder.stop();
    provider.kcp.admin.delete(&login());
    let report = provider.cli("doctor").out;
    let is_it =
        |line: &str| line.starts_with("FAIL") && line.contains("it holds 2 objects, and 1 deletion waits for it");
    assert!(report.lines().any(is_it), "{report}");
}

#[test]
fn an_object_that_comes_and_goes_causes_no_list_of_its_namespace() {
    let provider = Provider::start();
    let mut command = provider.command("--agent=databases");
    provider.kcp.admin.create(&order("a"));
    let _holder = Holder::spawn(&mut command).ready();
    provider.await_hold(&order("a"));
    provider.await_later_work();
    let calls = provider.kcp.audit_log();
    let in_shop = calls
        .iter()
        .filter(|call| call["user"]["username"] == "provenance" && call["objectRef"]["namespace"] == "shop");
    let verbs = Vec::from_iter(in_shop.map(|call| json!([call["verb"], call["objectRef"]["name"]])));
    assert!(verbs.contains(&json!(["patch", "zz"])) && verbs.iter().all(|call| call[1].is_string()), "{verbs:?}");
}

#[test]
fn the_release_of_a_deleted_secret_causes_no_search_of_the_service_cluster() {
    let provider = Provider::synced(&["a"]);
    let _holder = provider.hold("").ready();
    provider.kcp.admin.delete(&login());
    provider.kcp.admin.patch(&login(), with_finalizers(&[OURS]));
    provider.service.admin.delete(&copy_of_login("a"));
    provider.kcp.admin.when_gone(&login());
    let calls = provider.service.audit_log();
    let any_with = |selector| calls.iter().any(|call| call["requestURI"].to_string().contains(selector));
    assert_eq!([any_with("metadata.name%3Da-login"), any_with("remote-object-cluster%3D")], [true, false]);
}

#[test]
fn a_credential_plugin_runs_once_for_all_endpoints() {
    let provider = Provider::synced(&["a"]);
    provider.add_dead_shard();
    let dir = provider.kcp.dir();
    let status = json!({"token": "provenance", "expirationTimestamp": "2999-01-01T00:00:00Z"});
    let answer = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    fs::write(dir.join("plugin"), format!("#!/bin/sh\necho run >> runs\necho '{answer}'\n")).unwrap();
    fs::set_permissions(dir.join("plugin"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = provider.kubeconfig();
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config["users"][0]["user"] = json!({"exec": {"apiVersion": answer["apiVersion"], "command": "./plugin"}});
    fs::write(&path, config.to_string()).unwrap();

    let holder = Holder::spawn(provider.command("--agent=databases").env("KUBECONFIG", path));
    provider.await_hold(&order("a"));
    until("several polls", || holder.metric("kcp_watch_down_seconds", ":9/services") > 2.0);
    assert_eq!(fs::read_to_string(dir.join("runs")).unwrap(), "run\n");
}
