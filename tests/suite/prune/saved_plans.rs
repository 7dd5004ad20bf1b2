//! `--save-plan` and `--plan`.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{cluster_with_policy, orphan, orphan_in};
use crate::support::*;

fn save(cluster: &Cluster, more: &[&str]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    cluster.cli(&[&["prune", "-A", "--save-plan", file.path().to_str().unwrap()], more].concat()).ok();
    file
}

fn apply(cluster: &Cluster, plan: &NamedTempFile) -> Ran {
    cluster.cli(&["prune", "--plan", plan.path().to_str().unwrap(), "--yes", "-o", "json"])
}

#[test]
fn saving_deletes_nothing_and_writes_uids_and_no_data() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let text = fs::read_to_string(save(&cluster, &["--yes"]).path()).unwrap();
    assert!(text.contains(uid(&copy).unwrap()) && !text.contains("b25l"), "{text}");
    assert!(cluster.admin.find(&copy).is_some());
}

#[test]
fn only_what_is_listed_and_still_passes_every_guard_is_deleted() {
    let cluster = cluster_with_policy();
    let [_, _, gone, replaced, _] = ["listed", "used", "gone", "replaced", "wanted"].map(|name| orphan(&cluster, name));
    let plan = save(&cluster, &[]);
    let later = orphan(&cluster, "later");
    cluster
        .admin
        .create(&merged(&object("example.org/v1", "Queue", "team-a/late"), json!({"spec": {"login": "used"}})));
    cluster.admin.delete(&gone);
    cluster.admin.delete(&replaced);
    let replacement = orphan(&cluster, "replaced");
    let wanted = cluster.admin.create(&pushing_to("platform/wanted", "team-a"));
    cluster.replicator().replace(&pushed(&wanted, "team-a"));

    let ran = apply(&cluster, &plan);
    let expected = [
        ("team-a/listed", "deleted"),
        ("team-a/used", "ReferredTo"),
        ("team-a/gone", "AlreadyGone"),
        ("team-a/replaced", "AlreadyGone"),
        ("team-a/wanted", "NotLeftBehind"),
    ];
    assert_eq!((ran.code, prune_actions(&ran.json())), (1, state_map(&expected)));
    assert!(cluster.admin.find(&later).is_some() && cluster.admin.find(&replacement).is_some());
}

#[test]
fn a_plan_keeps_the_options_that_it_was_made_with_and_can_be_applied_again() {
    let cluster = cluster_with_policy();
    orphan_in(&cluster, "team-out", "old");
    let plan = save(&cluster, &["--include-unmarked"]);
    for action in ["deleted", "AlreadyGone"] {
        let ran = apply(&cluster, &plan);
        assert_eq!((ran.code, prune_actions(&ran.json())), (0, state_map(&[("team-out/old", action)])));
    }
}

#[test]
fn a_listed_copy_that_a_flag_leaves_out_is_shown_as_not_done() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    let plan = save(&cluster, &[]);
    let ran = cluster.cli(&["prune", "--plan", plan.path().to_str().unwrap(), "-n", "team-b", "--yes", "-o", "json"]);
    assert_eq!((ran.code, prune_actions(&ran.json())), (1, state_map(&[("team-a/old", "NotSelected")])));
}

#[test]
fn a_plan_of_version_1_opens_but_not_in_another_cluster() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let stored = fs::read_to_string(repository("tests/fixtures/v1/prune-plan.json")).unwrap();
    let mut stored: Value = serde_json::from_str(&stored).unwrap();
    stored["copies"][0]["uid"] = copy["metadata"]["uid"].clone();
    let plan = NamedTempFile::new().unwrap();
    fs::write(&plan, stored.to_string()).unwrap();
    apply(&cluster, &plan).fails_with("made for another cluster");

    stored["cluster"] = cluster.admin.get(&namespace("kube-system"))["metadata"]["uid"].take();
    fs::write(&plan, stored.to_string()).unwrap();
    let expected = state_map(&[("team-a/old", "deleted"), ("team-b/settings", "AlreadyGone")]);
    assert_eq!(prune_actions(&apply(&cluster, &plan).json()), expected);
}
