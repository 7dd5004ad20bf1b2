//! `prune`. The recorded clean-up has the cases that need the real replicator's writes.

mod backups;
mod guards;
mod random_histories;
mod running;
mod saved_plans;
mod uses;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

fn cluster_with_policy() -> SharedCluster {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets", "configmaps", "serviceaccounts"]})));
    cluster
}

/// The replicator's copy, with a time that holds however busy the machine is.
fn push_as(writer: &Client, source: &Value, namespace: &str) -> Value {
    writer.create(&merged(&pushed(source, namespace), annotations(json!({REPLICATED_AT: "2999-01-01T00:00:00Z"}))))
}

fn orphan_in(cluster: &Cluster, namespace: &str, name: &str) -> Value {
    let source = cluster.admin.create(&pushing_to(&format!("platform/{name}"), namespace));
    let copy = push_as(&cluster.replicator(), &source, namespace);
    cluster.admin.delete(&source);
    copy
}

fn orphan(cluster: &Cluster, name: &str) -> Value {
    orphan_in(cluster, "team-a", name)
}

/// The arguments of a run that deletes, and reports in JSON.
const PRUNE: [&str; 5] = ["prune", "-A", "--yes", "-o", "json"];

fn plan(cluster: &Cluster, more: &[&str]) -> BTreeMap<String, String> {
    prune_actions(&cluster.cli(&[&["prune", "-A", "--dry-run", "-o", "json"], more].concat()).json())
}
