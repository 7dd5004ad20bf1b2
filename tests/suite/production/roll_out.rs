//! docs/roll-out.md, word for word.

use serde_json::json;

use crate::support::*;

/// The test plays the kubelet, and the replicator's one push.
#[test]
fn the_roll_out_leads_from_the_install_to_a_first_trace_and_out_again() {
    let mut cluster = Cluster::bare(&[]);
    cluster.start_controllers();
    super::wishes::deploy(&cluster, REPLICATOR, "kubernetes-replicator");
    let tools = ["kubectl", "helm"].map(tool);
    let mut installation = None;
    for step in steps("docs/roll-out.md") {
        let mut shell = cluster.command("bash".as_ref(), "admin");
        shell.env("REGISTRY", "registry.test");
        if step.command.starts_with("helm uninstall") {
            super::manifests::helm_uninstall(&cluster);
            continue;
        }
        step.follow(shell, &tools).unwrap_or_else(|error| panic!("{error}"));
        match Vec::from_iter(step.command.split(' ').take(3)).as_slice() {
            ["helm", "install", _] => installation = Some(Installation::start_bare(&cluster)),
            ["kubectl", "wait", _] => installation.as_ref().unwrap().await_policy("kubernetes-replicator"),
            ["kubectl", "annotate", _] => {
                drop(cluster.push(&cluster.admin.get(&secret("platform/db", json!({}))), "team-a"))
            }
            _ => {}
        }
    }
}
