//! Which source a copy is given, and where that shows.

use serde_json::{Value, json};

use super::{FROM_NAME, cluster_with_policies};
use crate::support::*;

#[test]
fn a_debug_copy_names_its_agent_and_source() {
    let cluster = cluster_with_policies(json!({}));
    let source = cluster.admin.create(&pushing("platform/registry"));
    cluster.admin.create(&pushing("elsewhere/registry"));
    let copy = cluster.push(&source, "team-debug");
    assert_eq!(origin(&copy), "witnessed Secret platform/registry");
    assert_eq!((ours(&copy, "agent"), ours(&copy, "source-uid")), (Some("replicator"), uid(&source)));
}

#[test]
fn a_debug_copy_also_names_its_source_under_the_replicators_prefix() {
    let cluster = cluster_with_policies(json!({}));
    let source = cluster.admin.create(&pushing("platform/registry"));
    let copy = cluster.push(&source, "team-debug");
    for (key, value) in [("name", "registry"), ("namespace", "platform"), ("uid", uid(&source).unwrap())] {
        assert_eq!(annotation(&copy, &format!("replicator.v1.mittwald.de/replicated-from-{key}")), Some(value));
    }
}

#[test]
fn a_dry_run_gets_the_same_annotations_as_the_write() {
    let cluster = cluster_with_policies(json!({}));
    let copy = pushed(&cluster.admin.create(&pushing("platform/registry")), "team-debug");
    let dry_run = cluster.replicator().dry_run(&copy);
    let stored = cluster.replicator().create(&copy);
    assert!(is_recorded(&stored));
    assert_eq!(dry_run["metadata"]["annotations"], stored["metadata"]["annotations"]);
}

#[test]
fn a_private_copy_gets_only_the_sealed_record() {
    let cluster = cluster_with_policies(json!({}));
    let copy = cluster.push_new("registry", "team-a");
    let keys: Vec<_> = copy["metadata"]["annotations"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["kube-provenance.io/record", REPLICATED_AT, FROM_VERSION, REPLICATED_KEYS]);
    assert!(!copy.to_string().contains("platform"));
}

#[test]
fn the_audit_log_names_the_source_of_a_private_copy() {
    let cluster = cluster_with_policies(json!({}));
    cluster.push_new("registry", "team-a");
    let names_the_source = |event: &Value| {
        event["objectRef"]["namespace"] == "team-a"
            && event["annotations"]["mark.kube-provenance.io/source-namespace"] == "platform"
    };
    until("provenance in the audit log", || cluster.audit_log().iter().any(names_the_source));
}

#[test]
fn a_marked_copy_is_counted_under_its_policy() {
    let cluster = cluster_with_policies(json!({}));
    let series = r#"policy="a-replicator",outcome="marked""#;
    let push = || cluster.push_new("registry", "team-debug");
    assert_eq!(cluster.server.metric_increase("admissions_total", series, push), 1.0);
}

#[test]
fn a_copy_in_a_namespace_that_has_not_opted_in_is_not_marked() {
    let cluster = cluster_with_policies(json!({}));
    assert!(!has_marks(&cluster.push_new("registry", "team-out")));
}

#[test]
fn a_copy_written_right_after_its_namespace_is_marked() {
    let cluster = cluster_with_policies(json!({}));
    let source = cluster.admin.create(&pushing("platform/registry"));
    cluster.opt_in(&["team-new"]);
    assert!(is_recorded(&cluster.push(&source, "team-new")));
}

#[test]
fn a_copy_of_a_version_that_the_source_has_left_behind_is_witnessed() {
    let cluster = cluster_with_policies(json!({}));
    let source = cluster.admin.create(&pushing("platform/registry"));
    cluster.admin.create(&pushing("elsewhere/registry"));
    cluster.push(&source, "team-debug");
    let versions: Vec<_> = (0..30).map(|n| cluster.admin.patch(&source, labels(json!({"n": n.to_string()})))).collect();
    for earlier in &versions {
        let copy = cluster.replicator().replace(&pushed(earlier, "team-debug"));
        assert_eq!(origin(&copy), "witnessed Secret platform/registry");
        assert_eq!(ours(&copy, "source-version"), Some(version(earlier)));
    }
}

#[test]
fn a_copy_overwritten_from_another_source_names_that_one() {
    let cluster = cluster_with_policies(json!({}));
    let other = cluster.admin.create(&pushing("elsewhere/registry"));
    cluster.push_new("registry", "team-debug");
    let copy = cluster.replicator().replace(&pushed(&other, "team-debug"));
    assert_eq!(origin(&copy), "witnessed Secret elsewhere/registry");
}

/// A tenant's stub that asks for `platform/ca`, once the replicator has filled it.
fn pull(cluster: &Cluster) -> Value {
    let source = cluster.admin.create(&secret("platform/ca", json!({})));
    let request = json!({"annotations": {REPLICATE_FROM: "platform/ca", FROM_NAME: "planted"}});
    let stub = cluster.admin.create(&secret("team-debug/trust", request));
    cluster.replicator().patch(&stub, annotations(replicator_markers(&source)))
}

#[test]
fn a_pulled_copy_names_the_source_that_its_stub_asked_for() {
    let cluster = cluster_with_policies(json!({}));
    let copy = pull(&cluster);
    assert_eq!(origin(&copy), "witnessed Secret platform/ca");
    assert_eq!(annotation(&copy, FROM_NAME), Some("ca"));
}

#[test]
fn a_push_onto_a_stub_names_the_source_that_was_pushed() {
    let cluster = cluster_with_policies(json!({}));
    let stub = pull(&cluster);
    let source = cluster.admin.create(&pushing("elsewhere/trust"));
    let copy = cluster.replicator().patch(&stub, annotations(replicator_markers(&source)));
    assert_eq!(origin(&copy), "witnessed Secret elsewhere/trust");
}

#[test]
fn every_kind_that_the_replicator_copies_is_marked() {
    let cluster = cluster_with_policies(json!({}));
    let rbac = "rbac.authorization.k8s.io/v1";
    let binding = json!({"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "x"}});
    for (api_version, kind, body) in [
        ("v1", "ConfigMap", json!({})),
        ("v1", "ServiceAccount", json!({})),
        (rbac, "Role", json!({})),
        (rbac, "RoleBinding", binding),
    ] {
        let source = merged(&object(api_version, kind, "platform/x"), body);
        let source = cluster.admin.create(&merged(&source, annotations(json!({REPLICATE_TO: "team-.*"}))));
        assert_eq!(origin(&cluster.push(&source, "team-debug")), format!("witnessed {kind} platform/x"));
    }
}

#[test]
fn a_long_source_name_is_shown_in_full() {
    let cluster = cluster_with_policies(json!({}));
    let name = ["n".repeat(63).as_str(); 3].join(".");
    assert_eq!(ours(&cluster.push_new(&name, "team-debug"), "source-name"), Some(name.as_str()));
}
