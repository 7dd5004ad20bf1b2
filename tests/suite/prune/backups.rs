//! `--backup`.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::{cluster_with_policy, orphan, orphan_in};
use crate::support::*;

#[test]
fn the_backup_is_private_and_kubectl_restores_from_it() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let dir = tempfile::TempDir::new().unwrap();
    let path = dir.path().join("pruned.json");
    let ran = cluster.cli(&["prune", "-A", "--yes", "--backup", path.to_str().unwrap()]);
    assert!(ran.code == 0 && !format!("{ran:?}").contains("b25l") && cluster.admin.find(&copy).is_none(), "{ran:?}");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    cluster.run("kubectl", &["create", "-f", path.to_str().unwrap()]).ok();
    assert_eq!(cluster.admin.get(&copy)["data"], copy["data"]);
}

#[test]
fn nothing_is_deleted_if_the_backup_cannot_be_written() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    cluster.cli(&["prune", "-A", "--yes", "--backup", "no-such-folder/pruned.json"]).fails_with("nothing was deleted");
    assert!(cluster.admin.find(&copy).is_some());
}

#[test]
fn a_second_run_finishes_the_job_and_keeps_the_first_backup() {
    let cluster = cluster_with_policy();
    let [_, refused] = ["first", "second"].map(|name| orphan(&cluster, name));
    let dir = tempfile::TempDir::new().unwrap();
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["first"], "verbs": ["delete"]},
    ]);
    cluster.grant_tenant(None, rules);
    let path = dir.path().join("pruned.json");
    let args = ["prune", "-A", "--yes", "--backup", path.to_str().unwrap()];
    let stopped = cluster.cli_as("tenant", &args);
    assert!(stopped.code == 1 && stopped.out.contains("team-a/second could not be deleted"), "{stopped:?}");
    let first_backup = fs::read(&path).unwrap();

    assert!(cluster.cli(&args).err.contains("pruned.1.json"));
    assert!(cluster.admin.find(&refused).is_none() && fs::read(&path).unwrap() == first_backup);
}

#[test]
fn a_disk_that_fills_leaves_no_file_and_deletes_nothing() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let dir = tempfile::TempDir::new().unwrap();
    // Past this limit on a file's size, a write fails as it does on a full disk.
    let script = "ulimit -f 1; exec \"$0\" prune -A --yes --backup pruned.json";
    let ran = Ran::of(cluster.command("sh".as_ref(), "admin").current_dir(&dir).args(["-c", script, BINARY]));
    ran.fails_with("nothing was deleted");
    assert!(fs::read_dir(&dir).unwrap().next().is_none() && cluster.admin.find(&copy).is_some());
}

fn prune_and_restore(cluster: &Cluster) {
    let dir = tempfile::TempDir::new().unwrap();
    let path = dir.path().join("pruned.json");
    let path = path.to_str().unwrap();
    assert!(cluster.cli(&["prune", "-A", "--yes", "--include-unmarked", "--backup", path]).ok().contains("Deleted"));
    cluster.run("kubectl", &["create", "-f", path]).ok();
}

#[test]
fn a_restored_copy_is_an_orphan_again_and_is_not_pruned_again() {
    let cluster = cluster_with_policy();
    for copy in [orphan(&cluster, "recorded"), orphan_in(&cluster, "team-out", "unrecorded")] {
        let created = &copy["metadata"]["creationTimestamp"];
        cluster.replicator().patch(&copy, annotations(json!({REPLICATED_AT: created})));
    }
    let now = || k8s_openapi::jiff::Timestamp::now().as_second();
    let pushed_at = now();
    until("a time at which they could pass for saved copies", || now() > pushed_at + 1);
    prune_and_restore(&cluster);
    let expected = state_map(&[("team-a/recorded", "orphaned"), ("team-out/unrecorded", "unmarked,orphaned")]);
    assert_eq!(states(&cluster.cli(&["audit", "-A", "-o", "json"]).json()), expected);
    assert!(super::plan(&cluster, &["--include-unmarked"]).values().all(|action| action == "OtherFieldManager"));
}

#[test]
fn a_restored_copy_that_had_an_owner_is_an_ordinary_object() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.define(&crd("external-secrets.io/v1", "ExternalSecret", "Namespaced"));
    cluster.serve("operator", json!({"profile": "external-secrets", "agent": {"users": ["operator"]}}));
    let owner = cluster.admin.create(&object("external-secrets.io/v1", "ExternalSecret", "team-a/old"));
    let metadata = merged(&owned_by(&owner), json!({"labels": {"reconcile.external-secrets.io/managed": "true"}}));
    let copy = cluster.admin.named("operator").create(&secret("team-a/old", metadata));
    cluster.admin.delete(&owner);
    prune_and_restore(&cluster);
    let restored = cluster.admin.get(&copy);
    assert!(uid(&restored) != uid(&copy) && restored["data"] == copy["data"], "{restored}");
    assert_eq!(states(&cluster.cli(&["audit", "-A", "-o", "json"]).json()), state_map(&[]));
}
