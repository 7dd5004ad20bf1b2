//! Holding objects, and every way of letting them go.

mod copies;
mod mistakes;
mod references;
mod uninstall;

use serde_json::{Value, json};

use crate::support::*;

/// Serves a policy that holds and labels the replicator's ConfigMaps.
fn serve_holding_copies(cluster: &Cluster) -> Value {
    let template = labels(json!({"tier": "gold"}));
    let spec = json!({"resources": ["configmaps"], "mode": "debug", "finalizer": {}, "template": template});
    cluster.serve("replicator", replicator_spec(spec))
}

/// A ConfigMap in `team-a`, with a label of its own.
fn held_copy(cluster: &Cluster, name: &str) -> Value {
    let source = object("v1", "ConfigMap", &format!("platform/{name}"));
    let source = cluster.admin.create(&merged(&source, annotations(json!({REPLICATE_TO: "team-.*"}))));
    let copy = cluster.replicator().create(&merged(&pushed(&source, "team-a"), labels(json!({"own": "label"}))));
    assert_eq!(holders(&copy), ["replicator"]);
    copy
}
