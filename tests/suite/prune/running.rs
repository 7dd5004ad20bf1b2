//! The question, the backup, the fresh read and the deletes.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::{cluster_with_policy, orphan, orphan_in};
use crate::support::*;

#[test]
fn nothing_is_deleted_without_a_yes() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    assert_eq!(cluster.cli(&["prune", "-A", "--dry-run", "--yes"]).code, 0);
    assert_eq!(cluster.cli(&["prune", "-A"]).code, 1);
    assert!(cluster.admin.find(&copy).is_some());
}

#[test]
fn only_the_namespace_that_was_named_is_pruned() {
    let cluster = cluster_with_policy();
    let copies = [orphan(&cluster, "old"), orphan_in(&cluster, "team-b", "other")];
    assert!(cluster.cli(&["prune", "-n", "team-a", "--yes"]).ok().ends_with("Deleted 1 copy.\n"));
    assert_eq!(copies.map(|copy| cluster.admin.find(&copy).is_some()), [false, true]);
}

#[test]
fn what_happens_while_the_question_is_open_counts() {
    let cluster = cluster_with_policy();
    let [referred, edited, untouched] = ["referred", "edited", "untouched"].map(|name| orphan(&cluster, name));
    let ran = cluster.cli_confirmed_after(&["prune", "-A"], || {
        cluster.admin.create(&merged(&object("v1", "Pod", "team-a/late"), json!({"spec": pod_spec_using("referred")})));
        cluster.replicator().patch(&edited, new_data());
        orphan(&cluster, "not-in-the-plan");
    });
    assert_eq!(ran.code, 1, "{ran:?}");
    let late = object("v1", "Secret", "team-a/not-in-the-plan");
    assert_eq!(
        [referred, edited, untouched, late].map(|copy| cluster.admin.find(&copy).is_some()),
        [true, true, false, true]
    );
}

/// Runs `prune`, and `meanwhile` in the middle of its first delete.
fn prune_with_interference(cluster: &Cluster, meanwhile: impl Fn(&Client) + Send + Sync + 'static) -> Ran {
    let admin = cluster.admin.clone();
    let once = std::sync::Once::new();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["secrets"]});
    let probed = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let seen = probed.clone();
    register_webhook(cluster, "interferes", json!({"rules": [rule]}), move |request| {
        seen.store(true, std::sync::atomic::Ordering::SeqCst);
        if request["dryRun"] != true {
            once.call_once(|| meanwhile(&admin));
        }
        json!([])
    });
    let probe = format!("{}?dryRun=All", url_of(&cluster.admin.create(&secret("platform/probe", json!({})))));
    until("the webhook", || {
        cluster.admin.call("DELETE", &probe, "", &serde_json::Value::Null);
        probed.load(std::sync::atomic::Ordering::SeqCst)
    });
    cluster.cli(&["prune", "-A", "--yes", "-o", "json"])
}

#[test]
fn the_source_is_looked_for_again_between_deletes() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    ["first", "second"].iter().for_each(|name| drop(orphan(&cluster, name)));
    let ran = prune_with_interference(&cluster, |admin| drop(admin.create(&pushing_to("platform/second", "team-a"))));
    assert_eq!(
        prune_actions(&ran.json()),
        state_map(&[("team-a/first", "deleted"), ("team-a/second", "ChangedSincePlan")])
    );
}

#[test]
fn a_write_just_before_the_delete_fails_its_precondition() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    let copy = orphan(&cluster, "old");
    let ran = prune_with_interference(&cluster, move |admin| drop(admin.named("tenant").patch(&copy, new_data())));
    assert_eq!(prune_actions(&ran.json()), state_map(&[("team-a/old", "ChangedSincePlan")]));
}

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
fn the_plans_calls_do_not_grow_with_copies() {
    let cluster = cluster_with_policy();
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    let calls_after_adding = |numbers: std::ops::Range<usize>| {
        numbers.for_each(|i| drop(orphan(&cluster, &format!("old-{i}"))));
        cluster.count_calls_of_tenant(&["prune", "-A", "--dry-run"]).0
    };
    let for_few = calls_after_adding(0..2);
    assert!(calls_after_adding(2..40) <= for_few);
}
