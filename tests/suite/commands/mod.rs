//! `kubectl provenance`, as an administrator and as a tenant.

mod agreement;
mod completion;
mod connection;
mod doctor;
mod explain;
mod grounds;
mod kubeconfig;
mod refusals;
mod scalars;
pub mod setup;
mod states;
mod tenants;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

/// Copies in `team-a` are private, and those in `team-debug` are not.
fn cluster_with_policies() -> SharedCluster {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    cluster.serve("show", merged(&debug_spec(), json!({"resources": ["secrets"]})));
    let syncagent = json!({"profile": "api-syncagent", "agent": {"users": ["syncagent"]}, "resources": ["secrets"]});
    cluster.serve("syncagent", syncagent);
    cluster
}

/// The name of a copy in `team-a`, which says what happened to it, and the states that follow.
const CASES: [(&str, &str); 9] = [
    ("current", "current"),
    ("edited", "edited"),
    ("orphaned", "orphaned"),
    ("pulled", "current"),
    ("recreated", "recreated"),
    ("remote", "remote"),
    ("stale", "stale"),
    ("unresolved", "unresolved"),
    ("untargeted", "untargeted,stale"),
];

/// Makes one of the [`CASES`].
fn create_case(cluster: &Cluster, name: &str) {
    create_case_targeting(cluster, name, "team-a");
}

fn create_case_targeting(cluster: &Cluster, name: &str, targets: &str) {
    let admin = &cluster.admin;
    let replicator = cluster.replicator();
    let push = || {
        let source = admin.create(&pushing_to(&format!("platform/{name}"), targets));
        // On a busy machine the modelled time can be seconds early, as that of a saved copy is.
        let metadata = json!({"labels": {"case": name}, "annotations": {REPLICATED_AT: null}});
        replicator.create(&merged(&pushed(&source, "team-a"), json!({"metadata": metadata})));
        source
    };
    match name {
        "current" => drop(push()),
        "stale" => drop(admin.patch(&push(), new_data())),
        "edited" => drop(admin.patch(&pushed(&push(), "team-a"), json!({"data": {"password": "bWluZQ=="}}))),
        "orphaned" => admin.delete(&push()),
        "untargeted" => drop(admin.patch(&push(), annotations(json!({REPLICATE_TO: "nowhere"})))),
        "recreated" => {
            admin.delete(&push());
            admin.create(&pushing_to("platform/recreated", "team-a"));
        }
        "unresolved" => {
            let source = merged(&pushing("platform/unresolved"), json!({"metadata": {"resourceVersion": "1"}}));
            cluster.push(&source, "team-a");
        }
        "pulled" => pull_and_relabel_the_source(cluster),
        "remote" => {
            let markers = json!({
                "labels": {"syncagent.kcp.io/remote-object-cluster": "c1"},
                "annotations": {"syncagent.kcp.io/remote-object-name": "evil\u{1b}[2J\"name"},
            });
            admin.named("syncagent").create(&secret("team-a/remote", markers));
        }
        _ => panic!("no case is named {name}"),
    }
}

/// The replicator does not pull again for a change to metadata, so the copy's version lags.
fn pull_and_relabel_the_source(cluster: &Cluster) {
    let permission = json!({
        "replicator.v1.mittwald.de/replication-allowed": "true",
        "replicator.v1.mittwald.de/replication-allowed-namespaces": "team-a",
    });
    let source = cluster.admin.create(&secret("platform/lagging", json!({"annotations": permission})));
    let markers = merged(&replicator_markers(&source), json!({REPLICATE_FROM: "platform/lagging"}));
    cluster.replicator().create(&secret("team-a/pulled", json!({"annotations": markers})));
    cluster.admin.patch(&source, labels(json!({"only": "metadata"})));
}

/// All the [`CASES`], and copies of `platform/current` in `team-debug` and `team-out`.
fn cluster_with_every_state() -> SharedCluster {
    let cluster = cluster_with_policies();
    create_case_targeting(&cluster, "current", "team-a,team-debug,team-out");
    CASES[1..].iter().for_each(|(name, _)| create_case(&cluster, name));
    let source = cluster.admin.get(&pushing("platform/current"));
    cluster.push(&source, "team-debug");
    cluster.push(&source, "team-out");
    cluster
}

/// The states of the copies of [`cluster_with_every_state`].
fn every_state() -> BTreeMap<String, String> {
    let mut all = state_map(&[("team-debug/current", "current"), ("team-out/current", "unmarked")]);
    all.extend(CASES.map(|(name, states)| (format!("team-a/{name}"), states.into())));
    all
}

/// Fails unless the link's source is `platform/current`.
#[track_caller]
fn assert_source_is_current(cluster: &Cluster, link: &Value) {
    let source = cluster.admin.get(&pushing("platform/current"));
    let expected =
        json!({"apiVersion": "v1", "kind": "Secret", "namespace": "platform", "name": "current", "uid": uid(&source)});
    assert_eq!(link["source"], expected);
}
