//! Stored data keeps opening.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// What an installation of format version 1 has stored.
struct Stored {
    policy: Value,
    keys: Value,
    /// An object of a kind that no policy names any more.
    left_behind: Value,
    copies: Vec<Value>,
    ca_bundle: String,
}

impl Stored {
    /// The fixture has placeholders for its CAs, since certificates expire.
    fn load(store: impl Fn(&Value) -> Value) -> Self {
        let mut text = fs::read_to_string(repository("tests/fixtures/v1/cluster.yaml")).unwrap();
        let mut ca_bundle = String::new();
        for i in 0..3 {
            let authority = authority(&[]);
            text = text.replace(&format!("CERTIFICATE_{i}"), &json!(authority.pem()).to_string());
            text = text.replace(&format!("KEY_{i}"), &json!(authority.key().serialize_pem()).to_string());
            ca_bundle += &authority.pem();
        }
        let objects: Vec<_> = serde_saphyr::from_multiple::<Value>(&text).unwrap().iter().map(store).collect();
        let [policy, keys, _authority, _kinds, left_behind, copies @ ..] = objects.as_slice() else {
            panic!("the fixture has changed")
        };
        let policy = policy.clone();
        let keys = keys.clone();
        let left_behind = left_behind.clone();
        Self { policy, keys, left_behind, copies: copies.to_vec(), ca_bundle }
    }
}

fn cluster_of_version_1() -> (Cluster, Stored) {
    let cluster = Cluster::start();
    cluster.namespaces(&["kube-provenance", "platform"]);
    cluster.opt_in(&["team-a"]);
    let stored = Stored::load(|object| cluster.admin.create(object));
    (cluster, stored)
}

#[test]
fn a_server_takes_over_what_version_1_stored() {
    let (cluster, stored) = cluster_of_version_1();
    let admin = &cluster.admin;
    let server = Server::beside(&cluster, &[]);
    cluster.await_ready(&stored.policy);
    let registered = &admin.get(&webhook_configuration())["webhooks"][0]["clientConfig"]["caBundle"];
    assert_eq!(*registered, json!(k8s_openapi::ByteString(stored.ca_bundle.into_bytes())));
    admin.when(&stored.left_behind, "released", |now| !has_marks(now));
    admin.when(&stored.policy, "counted", |now| now["status"]["copies"] == 3 && now["status"]["pending"] == 0);
    let keys = admin.when(&stored.keys, "raised to format 2", |now| now["data"]["newest-format"] == "Mg==");
    assert_eq!(keys["data"], merged(&stored.keys["data"], json!({"newest-format": "Mg=="})));
    until("format 2", || ours(&new_copy(&cluster), "record").is_some_and(|record| record.starts_with("v2.")));
    server.await_repair(&cluster, &stored.keys);
    for object in &stored.copies {
        assert_eq!(version(&admin.get(object)), version(object));
    }
}

fn new_copy(cluster: &Cluster) -> Value {
    let source = cluster.admin.apply("test", &pushing_to("platform/new", "team-a"));
    cluster.replicator().dry_run(&pushed(&source, "team-a"))
}

#[test]
fn audit_opens_the_records_of_version_1() {
    let (cluster, _stored) = cluster_of_version_1();
    let report = cluster.cli(&["audit", "-A", "-o", "json"]).json();
    let describe = |link: &Value| format!("{} {}", link["evidence"], link["source"]["name"]).replace('"', "");
    let links: Vec<_> = report["items"].as_array().unwrap().iter().map(describe).collect();
    assert_eq!(links, ["witnessed generated", "inferred new-key", "witnessed old-key"]);
}

/// The record that `mutate` gives the fixtures' copy `new-key` with this key Secret.
fn sealed_with(keys: &Value) -> String {
    let stored = Stored::load(Value::clone);
    let dir = tempfile::TempDir::new().unwrap();
    let source = merged(&recording("replicator-push-source"), json!({"metadata": {"name": "new-key"}}));
    let changed_source = merged(&source, json!({"metadata": {"resourceVersion": "300"}}));
    let items = [stored.policy, keys.clone(), changed_source, pushed(&source, "team-a")];
    fs::write(dir.path().join("inputs.json"), json!({"kind": "List", "items": items}).to_string()).unwrap();
    let args = ["mutate", "--policy=inputs.json", "inputs.json", "-o", "object"];
    let output = Ran::of(isolated(BINARY, dir.path()).args(args)).ok();
    let sealed = serde_saphyr::from_multiple::<Value>(&output).unwrap().pop().unwrap();
    ours(&sealed, "record").unwrap().to_owned()
}

const VERSION_2: &str = "tests/fixtures/v2/records.yaml";

#[test]
fn sealing_the_same_entry_gives_the_bytes_of_version_2() {
    let stored: Vec<Value> = serde_saphyr::from_multiple(&fs::read_to_string(repository(VERSION_2)).unwrap()).unwrap();
    assert_eq!(sealed_with(&stored[0]), ours(&stored[1], "record").unwrap());
}

#[test]
fn audit_opens_the_records_of_version_2() {
    let dir = tempfile::TempDir::new().unwrap();
    // With these the dump stands for a whole cluster, so the markers cannot mean a source that it lacks.
    let rest = [namespace("kube-provenance"), namespace("team-a")].map(|object| object.to_string());
    fs::write(dir.path().join("rest.json"), rest.concat()).unwrap();
    let args = ["audit", "-o", "json", "-f", "rest.json", "-f"];
    let report = Ran::of(isolated(BINARY, dir.path()).args(args).arg(repository(VERSION_2))).json();
    let describe =
        |link: &Value| json!([link["agent"], link["evidence"], link["source"]["apiVersion"], link["source"]["uid"]]);
    let uid = recording("replicator-push-source")["metadata"]["uid"].take();
    let expected = json!([
        ["replicator", "inferred", "v1", uid],
        ["external-secrets", "witnessed", "external-secrets.io/v1", "no-uuid"],
        ["replicator", "witnessed", "v1", uid],
    ]);
    assert_eq!(Value::from_iter(report["items"].as_array().unwrap().iter().map(describe)), expected);
}
