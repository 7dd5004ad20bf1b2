//! What is held and annotated, and for how long.

use std::collections::BTreeMap;

use serde_json::json;

use super::{OURS, Provider, copy_of_login, login, order, published_resource, with_finalizers};
use crate::support::*;

#[test]
fn a_deleted_secret_waits_for_its_last_copy_and_no_longer() {
    let provider = Provider::synced(&["a", "b"]);
    let _holder = provider.hold("");
    let consumer = &provider.kcp.admin;
    consumer.delete(&login());
    provider.service.admin.delete(&copy_of_login("a"));
    consumer.patch(&login(), with_finalizers(&[OURS]));
    provider.await_later_work();
    assert_eq!(held_by(&consumer.get(&login())), ["databases"]);
    provider.service.admin.delete(&copy_of_login("b"));
    consumer.when_gone(&login());
}

#[test]
fn an_agent_that_does_not_notice_the_deletion_is_woken() {
    let provider = Provider::synced(&["a"]);
    let _holder = provider.hold("");
    let before = provider.await_hold(&order("a"));
    provider.kcp.admin.delete(&login());
    let after = provider.kcp.admin.when(&before, "written", |now| version(now) != version(&before));
    assert_eq!(
        [&before, &after].map(|it| it["metadata"]["finalizers"].clone()),
        [json!([CLEANUP, OURS]), json!([OURS, CLEANUP])]
    );
}

#[test]
fn where_the_copys_name_cannot_be_told_a_deletion_waits_only_for_the_agent() {
    let provider = Provider::synced(&["a"]);
    let related = json!([{"origin": "kcp", "resource": "secrets", "object": {"selector": {}}}]);
    provider.service.admin.patch(&published_resource(), json!({"spec": {"related": related}}));
    let _holder = provider.hold("");
    provider.kcp.admin.delete(&login());
    provider.kcp.admin.patch(&login(), with_finalizers(&[OURS]));
    provider.kcp.admin.when_gone(&login());
}

#[test]
fn finalizers_of_an_earlier_release_are_released_and_no_one_elses() {
    let provider = Provider::start();
    let consumer = &provider.kcp.admin;
    let others = ["11111111.agent.kube-provenance.io/databases", "agent.kube-provenance.io/databases"];
    let secret = consumer.create(&merged(&login(), with_finalizers(&[others[0], OURS, others[1]])));
    let deleted = consumer.create(&merged(&order("a"), with_finalizers(&[OURS])));
    consumer.delete(&deleted);
    let _holder = Holder::spawn(&mut provider.command("--agent=renamed"));
    consumer.when_gone(&deleted);
    assert_eq!(consumer.get(&secret)["metadata"]["finalizers"], json!(others));
}

#[test]
fn a_renamed_agent_replaces_its_finalizer() {
    let provider = Provider::start();
    let held = provider.kcp.admin.create(&merged(&order("a"), with_finalizers(&[CLEANUP, OURS])));
    let _holder = Holder::spawn(&mut provider.command("--agent=renamed"));
    provider.kcp.admin.when(&held, "renamed", |now| held_by(now) == ["renamed"]);
}

#[test]
fn debug_mode_says_what_an_object_became_and_takes_exactly_that_away() {
    let provider = Provider::synced(&["a"]);
    let consumer = &provider.kcp.admin;
    let before = consumer.patch(&login(), annotations(json!({"own": "stays"})));
    let holder = provider.hold("--debug-workspace=consumer");
    for (source, copy) in [(order("a"), "databases.example.org team-a/a"), (login(), "secrets team-a/a-login")] {
        consumer.when(&source, "annotated", |now| {
            debug_keys(now) == BTreeMap::from([("agent", "databases"), ("copy", copy)])
        });
    }
    holder.stop();
    let _holder = provider.hold("--debug-workspace=another");
    consumer.when(&login(), "as before", |now| now["metadata"]["annotations"] == before["metadata"]["annotations"]);
    consumer.when(&order("a"), "as before", |now| debug_keys(now).is_empty() && held_by(now) == ["databases"]);
}

#[test]
fn release_frees_the_workspace_that_it_is_given_and_is_refused_while_a_replica_runs() {
    let provider = Provider::synced(&["a"]);
    let holder = provider.hold("--debug");
    let release = |args: &str| Ran::of(&mut provider.command(&format!("--release {args}")));
    release("").fails_with("stop it first");
    drop(holder);
    assert_eq!(release("--workspace=another").ok(), "Released 0 objects.\n");
    assert_eq!(release("--workspace=consumer").ok(), "Released 2 objects.\n");
    for object in [order("a"), login()].map(|it| provider.kcp.admin.get(&it)) {
        assert_eq!((&object["metadata"]["finalizers"], debug_keys(&object).len()), (&json!([CLEANUP]), 0));
    }
}

#[test]
fn a_consumer_can_see_what_the_finalizer_waits_for_and_take_it_off() {
    let cluster = Cluster::shared();
    let held = cluster.admin.create(&secret("team-out/login", json!({"finalizers": [CLEANUP, OURS]})));
    let awaited = format!("{OURS} waits for its copies on the provider's service cluster");
    for command in ["trace", "explain"] {
        assert!(cluster.cli(&[command, "secret/login", "-n", "team-out"]).ok().contains(&awaited), "{command}");
    }
    cluster.cli(&["uninstall", "--finalizers-only", "-n", "team-out", "--yes"]).ok();
    assert_eq!(cluster.admin.get(&held)["metadata"]["finalizers"], json!([CLEANUP]));
}
