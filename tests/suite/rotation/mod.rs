//! Before and after a rotation: who depends on a source, and whether all of its copies have followed.

mod consumers;
mod finding;
mod revoking;
mod targets;
mod waiting;

use serde_json::{Value, json};

use crate::support::*;

/// `platform/db`, and its copies in `team-a` and `team-b`.
fn cluster_with_copies() -> (SharedCluster, Value) {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let source = cluster.admin.create(&pushing_to("platform/db", "team-a,team-b"));
    ["team-a", "team-b"].iter().for_each(|namespace| drop(cluster.push(&source, namespace)));
    (cluster, source)
}

fn copies(cluster: &Cluster, more: &[&str]) -> Ran {
    cluster.cli(&[&["copies", "secret/db", "-n", "platform"], more].concat())
}
