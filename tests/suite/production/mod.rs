//! The shipped manifests, the shipped ServiceAccount's own token, and calls through the Service.

mod auditor;
mod callers;
mod change_log;
mod faults;
mod health;
mod image;
mod managed;
mod manifests;
mod monitoring;
mod random_run;
mod rbac;
mod release;
mod roll_out;
mod rotation;
pub mod warn_on_edit;
mod wishes;

use serde_json::{Value, json};

use crate::support::*;

/// The data of every Secret that [`push`] makes: `hunter2-marker`, in base64.
const DATA_MARKER: &str = "aHVudGVyMi1tYXJrZXI=";

fn apply_manifests(cluster: &Cluster) {
    cluster.run("kubectl", &["apply", "-k", repository("manifests").to_str().unwrap()]).ok();
}

/// Creates a Secret as `kubectl apply` would, and returns its copy in `team-a`.
fn push(cluster: &Cluster, name: &str) -> Value {
    let data = json!({"data": {"password": DATA_MARKER}});
    let last_applied = annotations(json!({"kubectl.kubernetes.io/last-applied-configuration": data.to_string()}));
    let source = cluster.admin.create(&merged(&merged(&pushing(&format!("platform/{name}")), data), last_applied));
    cluster.push(&source, "team-a")
}
