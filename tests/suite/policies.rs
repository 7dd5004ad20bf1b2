//! The CRD, the Ready condition and the registration.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_bad_policy_says_why_and_stops_no_other() {
    let cluster = Cluster::bare(&[]);
    let admin = &cluster.admin;
    let mut server = Server::new(Some(cluster.kubeconfig("provenance")), &["--log-format=json"]);
    cluster.namespaces(&["kube-provenance", "platform"]);
    server.spawn();
    until("a hint about the CRD", || server.log().contains("kube-provenance crd"));
    assert_eq!((server.admin("/healthz").0, server.admin("/readyz").0), (200, 503));
    assert!(server.log().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    cluster.install_crd();
    server.await_ready();
    let early = admin.create(&policy("good", replicator_spec(json!({"resources": ["secrets"]}))));
    admin.when(&early, "unregistered", |policy| ready(policy)["reason"] == "NotRegistered");
    server.signal("TERM");
    server.await_clean_exit();
    let mut server = Server::beside(&cluster, &[]);

    for refused in
        [json!({"profile": "nope"}), json!({"mode": "loud"}), json!({"agent": {"serviceAccounts": ["no-slash"]}})]
    {
        assert_eq!(admin.try_create(&policy("refused", replicator_spec(refused))).0, 422);
    }
    let unready = [
        (json!({"agent": {"groups": ["system:authenticated"]}}), "spec.agent.groups[0]"),
        (json!({"resources": ["widgets.example.org"]}), "widgets.example.org"),
        (json!({"resources": ["nodes"]}), "not in a namespace"),
        (json!({"template": {"metadata": {"labels": {"a": "x".repeat(64)}}}}), "spec.template.metadata.labels.a"),
        (json!({"remove": {"annotations": [FROM_VERSION]}}), "spec.remove.annotations[0]"),
        (json!({"profile": "owner"}), "spec.source.resource"),
    ];
    for (i, (spec, words)) in unready.into_iter().enumerate() {
        let stored = admin.when(&admin.create(&policy(&format!("bad-{i}"), replicator_spec(spec))), "unready", |p| {
            ready(p)["status"] == "False"
        });
        assert!(ready(&stored)["message"].as_str().unwrap().contains(words), "{stored}");
    }
    cluster.define(&crd("example.org/v1", "Widget", "Namespaced"));
    cluster.await_ready(&policy("bad-1", json!({})));

    // A newer CRD can admit a field that this release does not know.
    let definition =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "provenancepolicies.kube-provenance.io");
    let widen = json!([{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/future", "value": {"type": "string"}}]);
    admin.expect("PATCH", &url_of(&definition), "application/json-patch+json", &widen);
    let newer = policy("newer", replicator_spec(json!({"future": "x"})));
    until("the wider schema", || admin.dry_run(&newer)["spec"]["future"] == "x");
    // A watch from before the change would still prune the field.
    server.kill();
    server.start();
    admin.when(&admin.create(&newer), "undecodable", |p| {
        ready(p)["message"].as_str().is_some_and(|m| m.contains("spec.future"))
    });

    let awkward = "a'b\"c\\d\n) || true || (";
    let warned = cluster.serve("quoted", replicator_spec(json!({"agent": {"serviceAccounts": null, "users": [awkward], "groups": [awkward, "copiers"]}, "finalizer": {}})));
    assert!(ready(&warned)["message"].as_str().unwrap().contains("warning: finalizer.copies"));
    cluster.opt_in(&["team-a"]);
    let source = admin.create(&pushing("platform/registry"));
    assert!(!has_marks(&admin.named("anyone").dry_run(&pushed(&source, "team-a"))));
    assert!(is_recorded(&admin.account(REPLICATOR).create(&pushed(&source, "team-a"))));
    let table = cluster.run("kubectl", &["get", "provenancepolicies"]).ok();
    assert!(
        table.contains("READY")
            && table.lines().any(|row| row.starts_with("good") && row.contains("private") && row.contains("True")),
        "{table}"
    );
}

#[test]
fn the_registration_is_kept_and_the_rest_left_alone() {
    let cluster = Cluster::start();
    let (admin, configuration) = (&cluster.admin, webhook_configuration());
    let _server = Server::beside(&cluster, &[]);
    let served = cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let before = admin.get(&configuration)["webhooks"][0].clone();
    assert_eq!(before["rules"][0]["resources"], json!(["secrets"]));

    let mut wiped = admin.get(&configuration);
    let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
    wiped["webhooks"][0] =
        merged(&before, json!({"rules": null, "matchConditions": null, "clientConfig": {"caBundle": null}}));
    wiped["webhooks"][0]["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap().push(term.clone());
    admin.replace(&wiped);
    let after =
        admin.when(&configuration, "reapplied", |now| now["webhooks"][0]["rules"] == before["rules"])["webhooks"][0]
            .clone();
    assert_eq!(
        (&after["matchConditions"], &after["clientConfig"]),
        (&before["matchConditions"], &before["clientConfig"])
    );
    assert_eq!(after["namespaceSelector"]["matchExpressions"][2], term);

    // A typo must not leave existing records unguarded, nor a deleted list of kinds stay deleted.
    let kinds = object("v1", "ConfigMap", "kube-provenance/kube-provenance-kinds");
    admin.delete(&kinds);
    admin.when(&kinds, "written again", |now| now["data"] == json!({"secrets": ""}));
    admin.when(&admin.patch(&served, json!({"spec": {"resources": ["secerts"]}})), "unready", |now| {
        ready(now)["status"] == "False"
    });
    let guarded =
        admin.when(&configuration, "changed", |now| now["webhooks"][0]["matchConditions"] != before["matchConditions"]);
    assert_eq!(guarded["webhooks"][0]["rules"], before["rules"]);

    admin.delete(&served);
    admin.when(&configuration, "without rules", |now| now["webhooks"][0]["rules"].is_null());
    admin.delete(&configuration);
    let orphan = admin.create(&policy("replicator", replicator_spec(json!({}))));
    admin.when(&orphan, "unregistered", |policy| ready(policy)["reason"] == "NotRegistered");
    assert!(admin.find(&configuration).is_none());
}

#[test]
fn an_observing_policy_changes_nothing_and_reports() {
    let cluster = Cluster::start();
    let (admin, server) = (&cluster.admin, Server::beside(&cluster, &[]));
    cluster.namespaces(&["platform"]);
    cluster.opt_in(&["team-a"]);
    let spec = replicator_spec(json!({"observe": true, "template": {"metadata": {"labels": {"tier": "gold"}}}}));
    let watching = cluster.serve("replicator", spec.clone());
    let copy = admin.account(REPLICATOR).create(&pushed(&admin.create(&pushing("platform/registry")), "team-a"));
    assert!(!has_marks(&copy));
    assert_eq!(server.metric("admissions_total", r#"policy="replicator",outcome="observed""#), 1.0);
    admin.when(&watching, "a count", |policy| policy["status"]["wouldChange"] == 1);
    let report = cluster.cli(&["audit", "-A", "-o", "json"]).json();
    assert_eq!(report["items"][0]["wouldChange"], json!(["+label tier", "+annotation kube-provenance.io/record"]));
    assert_eq!(version(&admin.get(&copy)), version(&copy));

    cluster.serve("replicator", merged(&spec, json!({"observe": false})));
    let marked = admin.when(&copy, "marked", is_recorded);
    cluster.serve("replicator", merged(&spec, json!({"template": null})));
    cluster.await_lease_renewals(2);
    assert_eq!(version(&admin.get(&copy)), version(&marked), "what was recorded under an observing policy must stay");
}
