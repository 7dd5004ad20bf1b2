//! The task pages, word for word on a real API server. The tests play the replicator and the kubelet.

use std::cell::RefCell;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// `afterwards` gets each command once it has run.
fn follow(page: &str, cluster: &Cluster, user: &str, afterwards: impl Fn(&str)) {
    let folder = TempDir::new().unwrap();
    for step in steps(page) {
        let shell = cluster.command("bash".as_ref(), user);
        step.within(folder.path()).follow(shell, &[tool("kubectl")]).unwrap_or_else(|error| panic!("{error}"));
        afterwards(&step.command);
    }
}

fn source() -> Value {
    pushing_to("platform/db", "team-a,team-b")
}

fn push_again(cluster: &Cluster, namespace: &str) {
    cluster.replicator().replace(&pushed(&cluster.admin.get(&source()), namespace));
}

/// Starts the Deployment's one Pod, once no other is left.
fn run_the_pod(cluster: &Cluster) {
    let pods = || cluster.admin.list("/api/v1/namespaces/team-a/pods");
    let is_new = |pod: &Value| pod["status"]["phase"] == "Pending";
    let pod = eventually("a new Pod", || pods().into_iter().find(is_new).ok_or("none"));
    cluster.run_pod(&pod, &format!("{:.0}", Timestamp::now()));
    await_next_second();
}

/// Kubernetes' times, and the numbers of our keys, are in whole seconds.
fn await_next_second() {
    let now = Timestamp::now().as_second();
    until("the next second", || Timestamp::now().as_second() > now);
}

#[test]
fn trying_it_without_installing() {
    let cluster = Cluster::bare(&[]);
    let admin = &cluster.admin;
    cluster.namespaces(&["platform", "team-a", "team-b", "team-c"]);
    let old = admin.create(&pushing("platform/db"));
    admin.create(&pushed(&old, "team-b"));
    admin.create(&pushed(&admin.patch(&old, new_data()), "team-a"));
    follow("docs/try.md", &cluster, "admin", |_| {});
}

#[test]
fn rotating() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    let stored = cluster.admin.create(&source());
    ["team-a", "team-b"].iter().for_each(|namespace| drop(cluster.push(&stored, namespace)));
    await_next_second();
    let web = workload_of("Deployment", "team-a/web", pod_spec_using("db"));
    cluster.admin.create(&merged(&web, json!({"spec": {"strategy": {"type": "Recreate"}}})));
    run_the_pod(&cluster);
    follow("docs/rotation.md", &cluster, "admin", |command| match command.split(' ').nth(1).unwrap() {
        "patch" => push_again(&cluster, "team-a"),
        "annotate" => ["team-a", "team-b"].iter().for_each(|namespace| push_again(&cluster, namespace)),
        "rollout" => run_the_pod(&cluster),
        _ => {}
    });
}

#[test]
fn cleaning_up() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    let source = cluster.admin.create(&pushing("platform/old-token"));
    ["team-a", "team-b"].iter().for_each(|namespace| drop(cluster.push(&source, namespace)));
    cluster.admin.create(&workload_of("Deployment", "team-b/export", pod_spec_using("old-token")));
    cluster.admin.delete(&source);
    follow("docs/clean-up.md", &cluster, "admin", |_| {});
}

#[test]
fn backing_up_and_restoring_the_key() {
    let (cluster, server) = Cluster::with_server(&[]);
    let server = RefCell::new(server);
    cluster.serve("replicator", replicator_spec(json!({})));
    cluster.push(&cluster.admin.create(&pushing_to("platform/db", "team-a")), "team-a");
    let lose_the_key = || {
        server.borrow_mut().kill();
        cluster.admin.delete(&object("v1", "Secret", "kube-provenance/kube-provenance-keys"));
        await_next_second();
        server.borrow_mut().start();
        assert_eq!(cluster.trace("secret/db", "team-a")[0]["states"], json!(["unreadable"]));
    };
    follow("docs/restore.md", &cluster, "admin", |command| _ = command.ends_with(">keys.yaml)").then(lose_the_key));
    assert_eq!(cluster.trace("secret/db", "team-a")[0]["evidence"], "witnessed");
}

#[test]
fn finding_out_whose_secret_this_is() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.serve(
        "replicator",
        replicator_spec(json!({"template": annotations(json!({"example.com/contact": "#platform-team"}))})),
    );
    cluster.push_new("db", "team-a");
    crate::production::warn_on_edit::turn_on(&cluster);
    let rules = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "patch"]}]);
    cluster.grant_tenant(Some("team-a"), rules);
    follow("docs/not-mine.md", &cluster, "tenant", |_| {});
}
