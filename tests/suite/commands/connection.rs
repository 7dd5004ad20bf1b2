//! Finding the API server, and trusting it.

use std::{fs, io::Write};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn a_missing_kubeconfig_is_reported() {
    let dir = TempDir::new().unwrap();
    Ran::of(isolated(BINARY, dir.path()).arg("audit")).fails_with("no cluster");
}

#[test]
fn an_unknown_context_is_named() {
    Cluster::shared().cli(&["audit", "--context", "other"]).fails_with("other");
}

#[test]
fn an_api_server_that_does_not_answer_is_reported() {
    let cluster = Cluster::shared();
    let nowhere = cluster.kubeconfig_via("admin", &format!("{}:1", loopback()));
    cluster.cli(&["doctor", "--kubeconfig", nowhere.to_str().unwrap()]).fails_with("cannot reach the API server");
}

#[test]
fn an_api_server_whose_certificate_is_its_own_ca_is_refused_with_the_way_around_that() {
    let dir = TempDir::new().unwrap();
    let [own, other] = [(); 2].map(|()| authority(&["own.test".into()]));
    for (name, pem) in [("own.crt", own.pem()), ("own.key", own.key().serialize_pem()), ("other.crt", other.pem())] {
        fs::write(dir.path().join(name), pem).unwrap();
    }
    let cluster = Cluster::bare(&[&format!("--tls-sni-cert-key={0}/own.crt,{0}/own.key", dir.path().display())]);
    let audit_trusting = |file: &str| {
        let path = cluster.kubeconfig("admin");
        let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let trust = json!({"tls-server-name": "own.test", "certificate-authority": dir.path().join(file)});
        json_patch::merge(&mut config["clusters"][0]["cluster"], &trust);
        fs::write(&path, config.to_string()).unwrap();
        cluster.cli(&["audit", "--kubeconfig", path.to_str().unwrap()])
    };
    audit_trusting("own.crt").fails_with("run `kubectl proxy`");
    assert_eq!(audit_trusting("other.crt").code, 2);
}

/// At a priority level with no seats, one call that is under way has all others rejected.
#[test]
fn a_call_that_gets_a_429_is_made_again() {
    let cluster = Cluster::start();
    let typed = |kind, spec| merged(&object("flowcontrol.apiserver.k8s.io/v1", kind, "jail"), json!({"spec": spec}));
    let limits =
        json!({"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    cluster.admin.create(&typed("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limits})));
    let lists =
        json!({"verbs": ["*"], "apiGroups": ["apps"], "resources": ["*"], "clusterScope": true, "namespaces": ["*"]});
    let rule = json!({"subjects": [{"kind": "User", "user": {"name": "tenant"}}], "resourceRules": [lists]});
    let schema = typed(
        "FlowSchema",
        json!({"priorityLevelConfiguration": {"name": "jail"}, "matchingPrecedence": 100, "rules": [rule]}),
    );
    cluster.admin.create(&schema);
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "create"]}]));
    cluster.admin.when(&schema, "not dangling", |now| now["status"]["conditions"][0]["status"] == "False");
    let address = cluster.address();
    let authority = fs::read(cluster.dir().join("ca.crt")).unwrap();
    let mut stalled = connect_tls_to(&address, address.split(':').next().unwrap(), &authority).unwrap();
    let headers = "Host: x\r\nAuthorization: Bearer tenant\r\nContent-Type: application/json\r\nContent-Length: 9";
    write!(stalled, "POST /apis/apps/v1/namespaces/default/deployments HTTP/1.1\r\n{headers}\r\n\r\n{{").unwrap();
    until("the call to take its seat", || {
        let metrics = cluster.admin.read("/metrics");
        metrics.as_str().unwrap().contains(r#"current_executing_requests{flow_schema="jail",priority_level="jail"} 1"#)
    });

    let is_rejection = |event: &Value| {
        event["responseStatus"]["code"] == 429
            && event["userAgent"].as_str().is_some_and(|a| a.starts_with("kube-provenance"))
    };
    std::thread::scope(|scope| {
        let init = scope.spawn(|| cluster.cli_as("tenant", &["init"]));
        until("a rejection", || cluster.audit_log().iter().any(is_rejection));
        drop(stalled);
        let init = init.join().unwrap();
        assert!(init.code != 2 && !init.err.contains("429"), "{init:?}");
    });
}
