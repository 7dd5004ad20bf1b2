//! The question, the fresh checks, the deletes and what is said of them.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
    mpsc,
};

use serde_json::{Value, json};

use super::{PRUNE, cluster_with_policy, orphan, orphan_in};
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

/// Runs `prune`. The first delete is answered by `first`, which may also change the cluster.
fn prune_after(cluster: &Cluster, first: impl Fn() -> Option<u16> + Sync) -> Ran {
    let is_first = AtomicBool::new(true);
    let fault = |path: &str| (path.starts_with("DELETE") && is_first.swap(false, SeqCst)).then(&first).flatten();
    cluster.cli_with_faults(&PRUNE, &fault)
}

#[test]
fn the_source_is_looked_for_again_between_deletes() {
    let cluster = cluster_with_policy();
    ["first", "second"].iter().for_each(|name| drop(orphan(&cluster, name)));
    let ran = prune_after(&cluster, || {
        cluster.admin.create(&pushing_to("platform/second", "team-a"));
        None
    });
    assert_eq!([0, 1].map(|i| ran.json()["items"][i]["action"].take()), ["deleted", "spare"], "{ran:#?}");
}

#[test]
fn a_write_just_before_the_delete_fails_its_precondition() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let ran = prune_after(&cluster, || {
        cluster.admin.named("tenant").patch(&copy, new_data());
        None
    });
    assert_eq!(prune_actions(&ran.json()), state_map(&[("team-a/old", "ChangedSincePlan")]));
}

#[test]
fn a_delete_that_was_throttled_or_timed_out_is_checked_again() {
    for status in [429, 504] {
        let cluster = cluster_with_policy();
        ["first", "second"].iter().for_each(|name| drop(orphan(&cluster, name)));
        let ran = prune_after(&cluster, || {
            let user = merged(&object("example.org/v1", "Queue", "team-a/late"), json!({"spec": {"login": "first"}}));
            cluster.admin.create(&user);
            Some(status)
        });
        let expected = state_map(&[("team-a/first", "ReferredTo"), ("team-a/second", "deleted")]);
        assert_eq!(prune_actions(&ran.json()), expected);
    }
}

#[test]
fn a_delete_that_the_api_server_holds_up_is_dropped_and_checked_again() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    let copy = orphan(&cluster, "old");
    let admin = cluster.admin.clone();
    let is_called = Arc::new(AtomicBool::new(false));
    let called = is_called.clone();
    let (release, released) = mpsc::channel::<()>();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["secrets"]});
    let failing_open = json!({"rules": [rule], "timeoutSeconds": 30, "failurePolicy": "Ignore"});
    register_webhook(&cluster, "slow", failing_open, move |request| {
        called.store(true, SeqCst);
        if request["dryRun"] != true {
            admin.create(&merged(&object("v1", "Pod", "team-a/late"), json!({"spec": pod_spec_using("old")})));
            released.recv().ok();
        }
        json!([])
    });
    until("the webhook", || {
        cluster.admin.call("DELETE", &format!("{}?dryRun=All", url_of(&copy)), "", &Value::Null);
        is_called.load(SeqCst)
    });
    assert_eq!(prune_actions(&cluster.cli(&PRUNE).json()), state_map(&[("team-a/old", "ReferredTo")]));
    drop(release);
    assert!(cluster.admin.find(&copy).is_some());
}

#[test]
fn a_delete_that_took_effect_without_an_answer_is_reported_as_done() {
    for status in [500, 504] {
        let cluster = cluster_with_policy();
        let copy = orphan(&cluster, "old");
        let ran = prune_after(&cluster, || {
            cluster.admin.delete(&copy);
            Some(status)
        });
        assert_eq!((ran.code, prune_actions(&ran.json())), (0, state_map(&[("team-a/old", "deleted")])));
    }
}

#[test]
fn a_pod_that_comes_between_two_deletes_spares_the_second_copy() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "first");
    orphan_in(&cluster, "team-b", "second");
    let ran = prune_after(&cluster, || {
        cluster.admin.create(&merged(&object("v1", "Pod", "team-b/late"), json!({"spec": pod_spec_using("second")})));
        None
    });
    assert_eq!(prune_actions(&ran.json()), state_map(&[("team-a/first", "deleted"), ("team-b/second", "ReferredTo")]));
}

#[test]
fn a_copy_that_someone_else_deletes_first_is_gone_already() {
    let cluster = cluster_with_policy();
    let early = orphan(&cluster, "early");
    let ran = cluster.cli_confirmed_after(&["prune", "-A"], || cluster.admin.delete(&early));
    assert!(ran.ok().ends_with("Secret team-a/early was gone already\nDeleted 0 copies.\n"));

    let late = orphan(&cluster, "late");
    let ran = prune_after(&cluster, || {
        cluster.admin.delete(&late);
        None
    });
    assert_eq!((ran.code, &ran.json()["items"][0]["action"]), (0, &json!("gone")));
}

#[test]
fn a_copy_that_our_finalizer_holds_is_deleted_only_while_the_server_runs() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({"finalizer": {}})));
    let [_, held] = [orphan(&cluster, "released"), orphan_in(&cluster, "team-b", "held")];
    assert!(cluster.cli(&["prune", "-n", "team-a", "--yes"]).ok().ends_with("Deleted 1 copy.\n"));

    server.kill();
    let ran = cluster.cli(&PRUNE);
    let item = &ran.json()["items"][0];
    assert_eq!((ran.code, &item["action"]), (1, &json!("terminating")), "{ran:#?}");
    assert_eq!(item["because"]["message"], "it waits for agent.kube-provenance.io/replicator");
    assert!(cluster.admin.find(&held).is_some());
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
