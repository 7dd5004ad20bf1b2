//! `copies --consumers`.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{cluster_with_copies, copies};
use crate::support::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const ENV_FROM: &str = "containers[*].envFrom[*].secretRef.name";

fn create(cluster: &Cluster, api_version: &str, kind: &str, place: &str, body: Value) -> Value {
    cluster.admin.create(&merged(&object(api_version, kind, place), body))
}

/// Returns its one Pod.
fn deploy(cluster: &Cluster) -> Value {
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod_spec_using("db")});
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template});
    create(cluster, "apps/v1", "Deployment", "team-a/web", json!({"spec": spec}));
    eventually("a Pod", || cluster.admin.list("/api/v1/namespaces/team-a/pods").pop().ok_or("none"))
}

/// It starts a second after the copy was made, and this returns in a later second still.
fn run_a_pod_with_all_keys_of(cluster: &Cluster, copy: &Value) {
    let pod = create(cluster, "v1", "Pod", "team-a/lone", json!({"spec": pod_spec_using("db")}));
    let started = creation_of(copy) + Duration::from_secs(1);
    cluster.run_pod(&pod, &started.to_string());
    await_second_after(started);
}

fn creation_of(object: &Value) -> Timestamp {
    object["metadata"]["creationTimestamp"].as_str().unwrap().parse().unwrap()
}

fn await_second_after(moment: Timestamp) {
    until("a later second", || Timestamp::now().as_second() > moment.as_second());
}

/// Of the copy in `team-a`.
fn consumers(cluster: &Cluster) -> Vec<Value> {
    copies(cluster, &["--consumers", "-o", "json"]).json()["items"][0]["consumers"].as_array().unwrap().clone()
}

fn kinds_and_fields(consumers: &[Value]) -> Vec<String> {
    consumers
        .iter()
        .map(|it| format!("{} {}", it["object"]["kind"].as_str().unwrap(), it["via"].as_str().unwrap()))
        .collect()
}

#[test]
fn each_sort_of_consumer_is_found_with_its_field() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.define(&merged(
        &crd("gateway.networking.k8s.io/v1", "Gateway", "Namespaced"),
        annotations(json!({"api-approved.kubernetes.io": "unapproved, a stand-in"})),
    ));
    cluster.push(&cluster.admin.create(&pushing_to("platform/db", "team-a")), "team-a");
    let job = json!({"spec": {"template": {"spec": merged(&pod_spec_using("db"), json!({"restartPolicy": "Never"}))}}});
    create(
        &cluster,
        "batch/v1",
        "CronJob",
        "team-a/idle",
        json!({"spec": {"schedule": "0 0 1 1 *", "jobTemplate": job}}),
    );
    create(&cluster, "v1", "ServiceAccount", "team-a/puller", json!({"imagePullSecrets": [{"name": "db"}]}));
    create(&cluster, "v1", "ServiceAccount", "team-b/namesake", json!({"imagePullSecrets": [{"name": "db"}]}));
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    create(
        &cluster,
        "networking.k8s.io/v1",
        "Ingress",
        "team-a/web",
        json!({"spec": {"defaultBackend": backend, "tls": [{"secretName": "db"}]}}),
    );
    let reference = json!({"name": "db", "namespace": "team-a"});
    let gateway = merged(
        &object("gateway.networking.k8s.io/v1", "Gateway", "elsewhere/edge"),
        json!({"spec": {"listeners": [{"tls": {"certificateRefs": [reference]}}]}}),
    );
    cluster.admin.create(&gateway);
    let csi = json!({"driver": "example.org", "volumeHandle": "1", "nodeStageSecretRef": reference});
    create(
        &cluster,
        "v1",
        "PersistentVolume",
        "disk",
        json!({"spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi}}),
    );
    let expected = [
        &format!("CronJob spec.jobTemplate.spec.template.spec.{ENV_FROM}"),
        "Gateway spec.listeners[*].tls.certificateRefs[*].name",
        "Ingress spec.tls[*].secretName",
        "PersistentVolume spec.csi.nodeStageSecretRef.name",
        "ServiceAccount imagePullSecrets[*].name",
    ];
    assert_eq!(kinds_and_fields(&consumers(&cluster)), expected);
}

#[test]
fn a_referrer_that_a_policy_declares_is_a_consumer() {
    let (cluster, _) = cluster_with_copies();
    let reference = json!({"from": "databases.example.org", "to": "secrets", "namePath": "spec.secretName"});
    cluster.serve("declares", replicator_spec(json!({"observe": true, "finalizer": {"references": [reference]}})));
    create(&cluster, "example.org/v1", "Database", "team-a/orders", json!({"spec": {"secretName": "db"}}));
    assert_eq!(kinds_and_fields(&consumers(&cluster)), ["Database spec.secretName"]);
}

#[test]
fn a_kind_that_nothing_declares_is_searched_for_the_name() {
    let (cluster, _) = cluster_with_copies();
    create(&cluster, "example.org/v1", "Database", "team-a/a", json!({"spec": {"engine": "db"}}));
    create(&cluster, "example.org/v1", "Queue", "team-a/b", json!({"spec": {"secretName": "db"}}));
    let found = Vec::from_iter(consumers(&cluster).iter().map(|it| json!([it["via"], it["match"], it["likely"]])));
    assert_eq!(found, [json!(["spec.secretName", "name", true]), json!(["spec.engine", "name", false])]);
}

#[test]
fn the_tree_has_pods_under_their_workload_and_says_what_to_restart() {
    let (cluster, _) = cluster_with_copies();
    let pod = deploy(&cluster);
    cluster.run_pod(&pod, LONG_AGO);
    let expected = format!(
        "\
Secret platform/db  no reference found
├── Secret team-a/db  (replicator, witnessed)  current
│   └── used by Deployment team-a/web  (spec.template.spec.{ENV_FROM})
│       └── Pod team-a/{}  (spec.{ENV_FROM})  needs a restart
└── Secret team-b/db  (replicator, witnessed)  current  no reference found

Deployment team-a/web needs a restart (1 Pod).
",
        pod["metadata"]["name"].as_str().unwrap()
    );
    assert_eq!(copies(&cluster, &["--consumers"]).ok(), expected);
}

#[test]
fn a_pod_needs_a_restart_from_the_moment_that_the_content_changes() {
    let (cluster, source) = cluster_with_copies();
    let copy = cluster.admin.get(&pushed(&source, "team-a"));
    run_a_pod_with_all_keys_of(&cluster, &copy);

    cluster.admin.named("tenant").patch(&copy, labels(json!({"only": "metadata"})));
    assert_eq!(consumers(&cluster)[0]["needsRestart"], false);
    cluster.replicator().patch(&copy, new_data());
    assert_eq!(consumers(&cluster)[0]["needsRestart"], true);
}

#[test]
fn a_pod_is_not_cleared_once_a_write_only_removes_a_key_of_its_marked_copy() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let two_keys = json!({"data": {"user": "b2xk", "password": "b2xk"}});
    let source = cluster.admin.create(&merged(&pushing_to("platform/db", "team-a"), two_keys));
    let copy = cluster.push(&source, "team-a");
    assert!(is_recorded(&copy));
    run_a_pod_with_all_keys_of(&cluster, &copy);

    assert_eq!(consumers(&cluster)[0]["needsRestart"], false);
    cluster.replicator().patch(&copy, json!({"data": {"user": null}}));
    assert_eq!(consumers(&cluster)[0].get("needsRestart"), Some(&Value::Null));
}

/// Whether it is immutable is not in its metadata.
#[test]
fn a_pod_may_need_a_restart_if_its_template_is_older_than_an_immutable_secret() {
    let cluster = Cluster::shared();
    let template = json!({"metadata": labels(json!({"app": "web"}))["metadata"], "spec": pod_spec_using("db")});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    let older = create(&cluster, "apps/v1", "ReplicaSet", "platform/web", json!({"spec": spec}));
    let since = creation_of(&older);
    await_second_after(since);
    cluster.admin.create(&merged(&secret("platform/db", json!({})), json!({"immutable": true})));
    let pod = create(&cluster, "v1", "Pod", "platform/new", json!({"spec": pod_spec_using("db")}));
    cluster.run_pod(&pod, &(since + Duration::from_secs(3600)).to_string());

    let report = copies(&cluster, &["--consumers", "-o", "json"]).json();
    let of_pod = report["source"]["consumers"].as_array().unwrap().iter().find(|it| it["object"]["kind"] == "Pod");
    assert_eq!(of_pod.unwrap().get("needsRestart"), Some(&Value::Null));
}

#[test]
fn the_sources_own_consumers_are_in_the_json() {
    let (cluster, _) = cluster_with_copies();
    create(&cluster, "v1", "Pod", "platform/admin", json!({"spec": pod_spec_using("db")}));
    let report = copies(&cluster, &["--consumers", "-o", "json"]).json();
    assert_eq!(report["source"]["consumers"][0]["object"]["name"], "admin");
}

#[test]
fn the_graphs_have_the_consumers() {
    let (cluster, _) = cluster_with_copies();
    deploy(&cluster);
    let dot = copies(&cluster, &["--consumers", "-o", "dot"]).ok();
    assert!(
        dot.contains("c0 [label=\"Deployment team-a/web") && dot.contains("n1 -> c0") && dot.contains("c0 -> c1"),
        "{dot}"
    );
    let mermaid = copies(&cluster, &["--consumers", "-o", "mermaid"]).ok();
    assert!(mermaid.contains("n1 -.->") && mermaid.contains("c0(\"Deployment team-a/web"), "{mermaid}");
}

#[test]
fn a_kind_that_cannot_be_read_is_named() {
    let (cluster, _) = cluster_with_copies();
    cluster.grant_tenant(
        None,
        json!([{"apiGroups": ["", "kube-provenance.io"], "resources": ["*"], "verbs": ["get", "list"]}]),
    );
    let ran = cluster.cli_as("tenant", &["copies", "secret/db", "-n", "platform", "--consumers"]);
    let warning = ran.err.lines().find(|line| line.contains("there may be more references"));
    assert!(warning.is_some_and(|line| line.contains("forbidden") && line.contains("deployments.apps")), "{ran:?}");
    assert!(ran.out.contains("references unknown") && !ran.out.contains("no reference found"), "{ran:?}");
}

#[test]
fn a_dump_gives_its_consumers_and_names_the_kinds_that_it_lacks() {
    let (cluster, _) = cluster_with_copies();
    create(&cluster, "v1", "Pod", "team-a/lone", json!({"spec": pod_spec_using("db")}));
    let dump = cluster.run("kubectl", &["get", "secrets,namespaces,pods", "-A", "-o", "yaml"]).ok();
    let mut command = cluster.command(BINARY.as_ref(), "admin");
    let ran = Ran::with_input(command.args(["copies", "secret/db", "-n", "platform", "--consumers", "-f", "-"]), &dump);
    assert!(ran.out.contains("used by Pod team-a/lone") && ran.err.contains("may lack some cronjobs.batch"), "{ran:?}");
}

#[test]
fn calls_do_not_grow_with_copies_and_no_data_is_printed() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    let source = cluster.admin.create(&pushing_to("platform/db", "shop-.*"));
    let calls_after_adding = |shops: std::ops::Range<usize>| {
        for shop in shops.map(|i| format!("shop-{i}")) {
            cluster.namespaces(&[&shop]);
            cluster.push(&source, &shop);
            let pod = create(&cluster, "v1", "Pod", &format!("{shop}/app"), json!({"spec": pod_spec_using("db")}));
            cluster.run_pod(&pod, LONG_AGO);
        }
        let (calls, out) = cluster.count_calls_of_tenant(&[
            "copies",
            "secret/db",
            "-n",
            "platform",
            "--consumers",
            "--wait",
            "-o",
            "yaml",
        ]);
        assert!(!out.contains("b25l"), "{out}");
        calls
    };
    let for_few = calls_after_adding(0..6);
    assert!(calls_after_adding(6..36) <= for_few);
}
