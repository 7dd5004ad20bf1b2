//! Stored data keeps opening.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn what_version_1_stored_is_taken_up_unchanged() {
    let cluster = Cluster::start();
    let admin = &cluster.admin;
    cluster.namespaces(&["kube-provenance", "platform"]);
    cluster.opt_in(&["team-a"]);
    let mut text = std::fs::read_to_string(repository("tests/fixtures/v1/cluster.yaml")).unwrap();
    let mut bundle = String::new();
    for i in 0..3 {
        let authority = authority(&[]);
        let (certificate, key) = (authority.pem(), authority.key());
        text = text.replace(&format!("CERTIFICATE_{i}"), &json!(certificate).to_string());
        text = text.replace(&format!("KEY_{i}"), &json!(key.serialize_pem()).to_string());
        bundle += &certificate;
    }
    let stored: Vec<_> =
        serde_saphyr::from_multiple::<Value>(&text).unwrap().iter().map(|object| admin.create(object)).collect();
    let [policy, keys, _authority, _kinds, left_behind, copies @ ..] = stored.as_slice() else {
        panic!("the fixture has changed")
    };

    let _server = Server::beside(&cluster, &[]);
    cluster.await_ready(policy);
    let registered = &admin.get(&webhook_configuration())["webhooks"][0]["clientConfig"]["caBundle"];
    assert_eq!(*registered, json!(k8s_openapi::ByteString(bundle.into_bytes())));
    admin.when(left_behind, "released", |now| !has_marks(now));
    admin.when(policy, "counted", |now| now["status"]["copies"] == 3 && now["status"]["pending"] == 0);
    for object in copies.iter().chain([keys]) {
        assert_eq!(version(&admin.get(object)), version(object));
    }
    let report = cluster.cli(&["audit", "-A", "-o", "json"]).json();
    let links: Vec<_> = report["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|link| format!("{} {}", link["evidence"], link["source"]["name"]).replace('"', ""))
        .collect();
    assert_eq!(links, ["witnessed generated", "inferred new-key", "witnessed old-key"]);

    // Sealing the same entry gives the fixture's bytes, so the format has not drifted either.
    let source = merged(&recording("replicator-push-source"), json!({"metadata": {"name": "new-key"}}));
    let inputs = json!({"kind": "List", "items": [policy, keys, merged(&source, json!({"metadata": {"resourceVersion": "300"}})), pushed(&source, "team-a")]});
    std::fs::write(cluster.dir().join("inputs.json"), inputs.to_string()).unwrap();
    let sealed = cluster.cli(&["mutate", "--policy=inputs.json", "inputs.json", "-o", "object"]).ok();
    let sealed = serde_saphyr::from_multiple::<Value>(&sealed).unwrap().pop().unwrap();
    assert_eq!(ours(&sealed, "record"), ours(&copies[1], "record"));
}
