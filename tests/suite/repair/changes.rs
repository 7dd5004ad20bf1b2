//! Marks follow their source, their policy and their namespace.

use serde_json::{Value, json};

use super::{assert_not_managed_by_us, spec};
use crate::support::*;

const OWNER: &str = "example.com/owner";

/// With the source `platform/registry` and its copy in `team-a`.
fn start() -> (SharedCluster, Value, Value) {
    let cluster = Cluster::shared();
    cluster.serve("replicator", spec(json!({})));
    let source = cluster.admin.create(&merged(&pushing("platform/registry"), annotations(json!({OWNER: "ops"}))));
    let copy = cluster.push(&source, "team-a");
    assert_eq!((label(&copy, "tier"), annotation(&copy, OWNER)), (Some("gold"), Some("ops")));
    (cluster, source, copy)
}

#[test]
fn a_propagated_key_follows_the_source() {
    let (cluster, source, copy) = start();
    cluster.admin.patch(&source, annotations(json!({OWNER: "dev"})));
    cluster.admin.when(&copy, "the source's change", |now| annotation(now, OWNER) == Some("dev"));
}

/// A source that bears no marker is indexed without its keys, until a policy asks for them.
#[test]
fn a_key_that_the_index_did_not_keep_is_propagated_once_a_policy_names_it() {
    let cluster = Cluster::shared();
    let admin = &cluster.admin;
    let source = admin.create(&merged(&object("v1", "ConfigMap", "platform/bare"), labels(json!({"late": "yes"}))));
    let spec = replicator_spec(json!({"resources": ["configmaps"]}));
    cluster.serve("replicator", spec.clone());
    let markers = merged(&replicator_markers(&source), json!({REPLICATE_FROM: "platform/bare"}));
    let copy = cluster.replicator().create(&merged(&object("v1", "ConfigMap", "team-a/pulled"), annotations(markers)));
    cluster.serve("replicator", merged(&spec, json!({"propagate": {"labels": ["late"]}})));
    admin.when(&copy, "the label", |now| label(now, "late") == Some("yes"));
}

#[test]
fn a_changed_template_reaches_existing_copies() {
    let (cluster, _source, copy) = start();
    cluster.serve("replicator", spec(json!({"template": labels(json!({"tier": "silver"}))})));
    assert_not_managed_by_us(&cluster.admin.when(&copy, "the new label", |now| label(now, "tier") == Some("silver")));
}

#[test]
fn a_policy_that_turns_invalid_leaves_its_marks() {
    let (cluster, _source, copy) = start();
    let invalid = spec(json!({"template": labels(json!({"not valid": "gold"}))}));
    cluster.await_unready(&cluster.admin.apply("test", &policy("replicator", invalid)));
    cluster.assert_repair_leaves(&copy);
}

#[test]
fn a_change_to_private_mode_hides_the_source_and_keeps_the_evidence() {
    let (cluster, _source, copy) = start();
    cluster.serve("replicator", spec(json!({"mode": "private"})));
    let private = cluster.admin.when(&copy, "private", |now| ours(now, "agent").is_none());
    assert!(is_recorded(&private) && !private.to_string().contains("platform"), "{private}");
    assert_eq!(cluster.trace("secret/registry", "team-a")[0]["evidence"], "witnessed");
    assert_not_managed_by_us(&private);
}

#[test]
fn opting_a_namespace_out_retracts_its_marks() {
    let (cluster, _source, copy) = start();
    cluster.admin.patch(&namespace("team-a"), labels(json!({OPT_IN: null})));
    let retracted = cluster.admin.when(&copy, "retracted", |now| !has_marks(now));
    assert!(!retracted.to_string().contains("platform"), "{retracted}");
    assert_not_managed_by_us(&retracted);
}

#[test]
fn deleting_a_policy_retracts_all_that_it_added() {
    let (cluster, _source, copy) = start();
    cluster.admin.delete(&policy("replicator", json!({})));
    let retracted = cluster.admin.when(&copy, "retracted", |now| !has_marks(now));
    assert_eq!((label(&retracted, "tier"), annotation(&retracted, OWNER)), (None, None));
    assert_not_managed_by_us(&retracted);
}

#[test]
fn deleting_one_agents_policy_takes_only_its_entry_out_of_a_record() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", spec(json!({})));
    let other = json!({"profile": "kapp", "agent": {"users": ["kapp"]}, "resources": ["secrets"], "template": labels(json!({"by": "kapp"}))});
    let other = cluster.serve("kapp", other);
    let copy = cluster.push_new("registry-ver-1", "team-a");
    let both = cluster.admin.named("kapp").patch(&copy, annotations(json!({"kapp.k14s.io/versioned": ""})));
    assert_eq!(label(&both, "by"), Some("kapp"));

    cluster.admin.delete(&other);
    let left = cluster.admin.when(&copy, "retracted", |now| label(now, "by").is_none());
    assert_eq!(ours(&left, "record"), ours(&copy, "record"));
    assert!(!left["metadata"]["managedFields"].to_string().contains("\"kube-provenance-retract"));
}

#[test]
fn a_forged_record_that_claims_a_newer_format_is_replaced() {
    let cluster = Cluster::shared();
    let source = cluster.admin.create(&pushing("platform/registry"));
    // With no policy yet, admission does not strip these.
    until("no rules", || cluster.admin.get(&webhook_configuration())["webhooks"][0]["rules"].is_null());
    let forgery = json!({"kube-provenance.io/record": "v3.forged", "kube-provenance.io/source-name": "lie"});
    let forged = cluster.admin.create(&merged(&pushed(&source, "team-a"), annotations(forgery)));
    assert_eq!(ours(&forged, "record"), Some("v3.forged"));
    cluster.serve("replicator", spec(json!({})));
    cluster.admin.when(&forged, "corrected", |now| origin(now) == "inferred Secret platform/registry");
}
