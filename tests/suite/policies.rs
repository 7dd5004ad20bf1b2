//! The CRD, the Ready condition and observing policies.

use serde_json::{Value, json};

use crate::support::*;

/// A server on a cluster without our CRD, once it has said so.
fn server_without_the_crd(args: &[&str]) -> (Cluster, Server) {
    let cluster = Cluster::bare(&[]);
    cluster.namespaces(&["kube-provenance"]);
    let mut server = Server::new(Some(cluster.kubeconfig("provenance")), args);
    server.spawn();
    until("a hint about the CRD", || server.log().contains("kube-provenance crd"));
    (cluster, server)
}

#[test]
fn a_server_is_healthy_but_unready_until_the_crd_is_installed() {
    let (cluster, mut server) = server_without_the_crd(&[]);
    assert_eq!((server.admin("/healthz").0, server.admin("/readyz").0), (200, 503));
    cluster.install_crd();
    server.await_ready();
}

#[test]
fn every_line_of_a_json_log_is_json() {
    let (_cluster, server) = server_without_the_crd(&["--log-format=json"]);
    let log = server.log();
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
}

#[test]
fn the_api_server_refuses_a_policy_that_breaks_the_schema() {
    let cluster = Cluster::shared();
    let reference = |path| json!({"references": [{"from": "pods", "to": "secrets", "namePath": path}]});
    for (spec, field) in [
        (json!({"profile": "nope"}), "spec.profile"),
        (json!({"mode": "loud"}), "spec.mode"),
        (json!({"agent": {"serviceAccounts": ["no-slash"]}}), "spec.agent.serviceAccounts[0]"),
        (json!({"agent": {"serviceAccounts": []}}), "spec.agent"),
        (json!({"profile": "custom"}), "spec.custom"),
        (json!({"resources": ["apps/v1"]}), "spec.resources[0]"),
        (json!({"template": labels(json!({"a": "x".repeat(64)}))}), "spec.template.metadata.labels.a"),
        (json!({"finalizer": reference("spec.volumes[0].name")}), "spec.finalizer.references[0].namePath"),
        (json!({"profile": "kyverno", "finalizer": {}}), "spec.finalizer"),
    ] {
        let (status, answer) = cluster.admin.try_create(&policy("refused", replicator_spec(spec)));
        assert!(status == 422 && answer["details"]["causes"][0]["field"] == field, "{field}: {answer}");
    }
    cluster.admin.dry_run(&policy(
        "accepted",
        replicator_spec(json!({"profile": "kyverno", "finalizer": reference("spec.a[*].b")})),
    ));
}

/// Returns each policy with the words that its Ready condition must have.
fn create_invalid_policies(cluster: &Cluster) -> Vec<(Value, &'static str)> {
    let cases = [
        (json!({"agent": {"groups": ["system:authenticated"]}}), "spec.agent.groups[0]"),
        (json!({"resources": ["gadgets.example.org"]}), "gadgets.example.org"),
        (json!({"resources": ["nodes"]}), "not in a namespace"),
        (json!({"template": labels(json!({"a b": "x"}))}), "spec.template.metadata.labels.a b"),
        (json!({"remove": {"annotations": [FROM_VERSION]}}), "spec.remove.annotations[0]"),
        (json!({"propagate": {"annotations": ["replicator.v1.mittwald.de/*"]}}), "can match nothing"),
        (json!({"profile": "owner"}), "spec.source.resource"),
    ];
    let create = |i, spec| cluster.admin.create(&policy(&format!("bad-{i}"), replicator_spec(spec)));
    cases.into_iter().enumerate().map(|(i, (spec, words))| (create(i, spec), words)).collect()
}

#[test]
fn an_invalid_policy_says_what_is_wrong() {
    let cluster = Cluster::shared();
    for (invalid, words) in create_invalid_policies(&cluster) {
        let stored = cluster.await_unready(&invalid);
        assert!(ready_message(&stored).contains(words), "{stored}");
    }
}

#[test]
fn an_invalid_policy_stops_no_other() {
    let cluster = Cluster::shared();
    create_invalid_policies(&cluster);
    cluster.serve("good", replicator_spec(json!({"resources": ["secrets"]})));
    let source = cluster.admin.create(&pushing("platform/registry"));
    assert!(!has_marks(&cluster.admin.named("anyone").dry_run(&pushed(&source, "team-a"))));
    assert!(is_recorded(&cluster.push(&source, "team-a")));
}

#[test]
fn an_agent_may_have_any_characters_in_its_name() {
    let cluster = Cluster::shared();
    let names = ["del\u{7f}", "next\u{85}line", "JÃ¼rgen Ã\u{96}", "line\u{2028}\u{feff}", "\u{1f600}\"']"];
    let odd =
        cluster.admin.create(&policy("odd", replicator_spec(json!({"agent": {"users": names, "groups": names}}))));
    cluster.serve("good", replicator_spec(json!({"resources": ["secrets"]})));
    let source = cluster.admin.create(&pushing("platform/registry"));
    assert!(is_recorded(&cluster.push(&source, "team-a")));
    cluster.await_ready(&odd);
}

#[test]
fn a_policy_turns_ready_when_its_kind_is_defined() {
    let cluster = Cluster::shared();
    let early =
        cluster.admin.create(&policy("widgets", replicator_spec(json!({"resources": ["widgets.example.org"]}))));
    cluster.await_unready(&early);
    cluster.define(&crd("example.org/v1", "Widget", "Namespaced"));
    cluster.await_ready(&early);
}

#[test]
fn a_field_from_a_newer_crd_is_named_as_unknown() {
    let cluster = Cluster::start();
    let admin = &cluster.admin;
    let definition =
        object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "provenancepolicies.kube-provenance.io");
    let path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/future";
    let patch = json!([{"op": "add", "path": path, "value": {"type": "string"}}]);
    admin.expect("PATCH", &url_of(&definition), "application/json-patch+json", &patch);
    let newer = policy("newer", replicator_spec(json!({"future": "x"})));
    // The API server answers 503 while it swaps the kind's storage.
    let url = "/apis/kube-provenance.io/v1alpha1/provenancepolicies?dryRun=All";
    until("the wider schema", || admin.call("POST", url, "application/json", &newer).1["spec"]["future"] == "x");
    // A watch from before the change would still prune the field.
    let _server = Server::beside(&cluster, &[]);
    admin.when(&admin.create(&newer), "undecodable", |now| ready_message(now).contains("spec.future"));
}

#[test]
fn a_policy_that_holds_the_replicators_copies_carries_a_warning() {
    let served = Cluster::shared().serve("replicator", replicator_spec(json!({"finalizer": {}})));
    assert!(ready_message(&served).contains("warning: finalizer.copies"), "{served}");
}

#[test]
fn kubectl_shows_a_policys_mode_and_readiness() {
    let cluster = Cluster::shared();
    cluster.serve("good", replicator_spec(json!({})));
    let table = cluster.run("kubectl", &["get", "provenancepolicies"]).ok();
    let is_its_row = |row: &str| row.starts_with("good") && row.contains("private") && row.contains("True");
    assert!(table.contains("READY") && table.lines().any(is_its_row), "{table}");
}

fn observing() -> Value {
    replicator_spec(json!({"observe": true, "template": labels(json!({"tier": "gold"}))}))
}

#[test]
fn an_observing_policy_changes_nothing() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", observing());
    let copy = cluster.push_new("registry", "team-a");
    assert!(!has_marks(&copy));
    cluster.assert_repair_leaves(&copy);
}

#[test]
fn an_observing_policy_counts_what_it_would_change() {
    let cluster = Cluster::shared();
    let served = cluster.serve("replicator", observing());
    let series = r#"policy="replicator",outcome="observed""#;
    let push = || cluster.push_new("registry", "team-a");
    assert_eq!(cluster.server.metric_increase("admissions_total", series, push), 1.0);
    cluster.admin.when(&served, "a count", |now| now["status"]["wouldChange"] == 1);
}

#[test]
fn audit_lists_what_an_observing_policy_would_change() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", observing());
    cluster.push_new("registry", "team-a");
    let report = cluster.cli(&["audit", "-A", "-o", "json"]).json();
    assert_eq!(report["items"][0]["wouldChange"], json!(["+label tier", "+annotation kube-provenance.io/record"]));
}

#[test]
fn a_policy_that_stops_observing_marks_the_copies_that_exist() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", observing());
    let copy = cluster.push_new("registry", "team-a");
    cluster.serve("replicator", merged(&observing(), json!({"observe": false})));
    cluster.admin.when(&copy, "marked", is_recorded);
}

#[test]
fn a_policy_that_starts_observing_leaves_its_marks() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", merged(&observing(), json!({"observe": false})));
    let copy = cluster.push_new("registry", "team-a");
    assert_eq!(label(&copy, "tier"), Some("gold"));
    cluster.serve("replicator", merged(&observing(), json!({"template": null})));
    cluster.assert_repair_leaves(&copy);
}

#[test]
fn debug_mode_warns_where_a_push_secret_could_carry_its_keys_away() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.define(&crd("external-secrets.io/v1alpha1", "PushSecret", "Namespaced"));
    let warns = |name, spec| ready_message(&cluster.serve(name, spec)).contains("PushSecret");
    assert_eq!([warns("private", replicator_spec(json!({}))), warns("debug", debug_spec())], [false, true]);
}

/// Its generator has left the fields of `metadata` out, as controller-gen does by default.
#[test]
fn ready_says_that_the_api_server_would_prune_the_template() {
    let (cluster, _server) = Cluster::with_server(&[]);
    let fields = |fields: Value| json!({"type": "object", "properties": fields});
    let mut caches = crd("example.org/v1", "Cache", "Namespaced");
    caches["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        fields(json!({"spec": fields(json!({"template": fields(json!({"metadata": {"type": "object"}}))}))}));
    cluster.define(&caches);
    let template = json!({"spec": {"template": labels(json!({"a": "b"}))}});
    let stored = cluster.admin.create(&merged(&object("example.org/v1", "Cache", "team-a/one"), template));
    assert_eq!(stored["spec"]["template"]["metadata"], json!({}));

    let spec =
        json!({"profile": "owner", "agent": {"users": ["operator"]}, "source": {"resource": "caches.example.org"}});
    let says_so = |policy: &Value| {
        ["no metadata at spec.template.metadata", "spec.propagate"]
            .iter()
            .all(|words| ready_message(policy).contains(words))
    };
    assert!(says_so(&cluster.serve("assumed", spec.clone())));
    let stated = policy("stated", merged(&spec, json!({"source": {"templatePath": "spec.template.metadata"}})));
    assert!(says_so(&cluster.await_unready(&cluster.admin.create(&stated))));
    assert_eq!(
        ready_message(&cluster.serve("propagating", merged(&spec, json!({"propagate": {"labels": ["a"]}})))),
        "serving"
    );
}
