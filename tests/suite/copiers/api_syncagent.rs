//! kcp's api-syncagent, whose sources are in another cluster.

use serde_json::{Value, json};

use super::{Copier, Update};
use crate::support::*;

const CLEANUP: &str = "syncagent.kcp.io/cleanup";
const OUR_FINALIZER: &str = "agent.kube-provenance.io/syncagent";

fn syncagent() -> Copier {
    Copier::new("api-syncagent", Update::MergePatch)
}

/// The agent's markers, and one of our keys that it relays from the other cluster.
fn markers() -> Value {
    json!({
        "labels": {"syncagent.kcp.io/remote-object-cluster": "1x2y3z"},
        "annotations": {
            "syncagent.kcp.io/remote-object-namespace": "shop",
            "syncagent.kcp.io/remote-object-name": "orders",
            "kube-provenance.io/agent": "relayed",
        },
    })
}

fn database(spec: Value) -> Value {
    merged(&object("example.org/v1", "Database", "team-a/hash"), json!({"metadata": markers(), "spec": spec}))
}

/// In kcp, the agent's finalizer goes on the consumer's own object, which is no copy.
fn consumers_object(syncagent: &Copier) -> Value {
    let secret = syncagent.cluster.admin.create(&secret("team-b/consumers", json!({})));
    syncagent.agent.patch(&secret, json!({"metadata": {"finalizers": [CLEANUP]}}))
}

#[test]
fn the_policy_warns_that_marks_reach_other_clusters() {
    let served = syncagent().cluster.admin.get(&policy("syncagent", json!({})));
    assert!(ready_message(&served).contains("other clusters"), "{served}");
}

#[test]
fn a_synced_object_names_its_remote_source() {
    let stored = syncagent().assert_stable_through(
        &database(json!({})),
        || database(json!({"size": 2})),
        "witnessed - shop/orders",
    );
    assert_eq!((ours(&stored, "source-cluster"), ours(&stored, "agent")), (Some("1x2y3z"), Some("syncagent")));
}

#[test]
fn the_spec_of_a_synced_object_is_stored_as_written() {
    let syncagent = syncagent();
    syncagent.agent.create(&database(json!({"big": i64::MAX, "unknown": {}})));
    let stored = syncagent.write(&database(json!({"size": 2})));
    assert!(is_recorded(&stored));
    assert_eq!(stored["spec"], json!({"big": i64::MAX, "unknown": {}, "size": 2}));
}

#[test]
fn an_update_without_the_markers_keeps_the_source() {
    let syncagent = syncagent();
    let stored = syncagent.agent.create(&database(json!({})));
    let updated = syncagent.agent.patch(&stored, json!({"metadata": {"annotations": null}}));
    assert_eq!(origin(&updated), "witnessed - shop/orders");
}

#[test]
fn a_related_resource_names_the_agent_and_no_source() {
    let related = syncagent().assert_stable(&secret("team-a/related", json!({})), "- - -/-");
    assert_eq!(ours(&related, "agent"), Some("syncagent"));
}

#[test]
fn the_agents_state_secret_is_not_marked() {
    let metadata = merged(&markers(), json!({"labels": {"syncagent.kcp.io/object-state": "true"}}));
    assert!(!has_marks(&syncagent().agent.create(&secret("team-a/obj-state", metadata))));
}

#[test]
fn our_finalizer_is_added_with_the_agents_and_without_a_record() {
    let held = consumers_object(&syncagent());
    assert_eq!(held["metadata"]["finalizers"], json!([CLEANUP, OUR_FINALIZER]));
    assert!(!is_recorded(&held));
}

#[test]
fn our_finalizer_stays_until_the_update_that_removes_the_agents() {
    let syncagent = syncagent();
    let admin = &syncagent.cluster.admin;
    let held = consumers_object(&syncagent);
    admin.delete(&held);
    syncagent.cluster.await_repair(&held);
    assert_eq!(holders(&admin.get(&held)), ["syncagent"]);
    syncagent.agent.patch(&held, json!({"metadata": {"finalizers": [OUR_FINALIZER]}}));
    assert!(admin.find(&held).is_none());
}

#[test]
fn the_record_follows_a_related_resources_markers_whichever_policy_comes_first() {
    for name in ["a-related", "z-related"] {
        let syncagent = syncagent();
        syncagent.cluster.serve(name, merged(&example("api-syncagent-related")["spec"], json!({"mode": "debug"})));
        let naming = |place| {
            annotations(
                json!({"syncagent.kube-provenance.io/cluster": "1x2y3z", "syncagent.kube-provenance.io/object": place}),
            )
        };
        let copy = syncagent.agent.create(&merged(&secret("team-a/related", json!({})), naming("shop/old")));
        assert_eq!(origin(&syncagent.agent.patch(&copy, naming("shop/new"))), "witnessed - shop/new", "{name}");
        assert_eq!(origin(&syncagent.agent.patch(&copy, new_data())), "witnessed - shop/new", "{name}");
    }
}
