//! A mistake in a policy releases nothing, and neither does a missing CRD of ours retract anything.

use serde_json::{Value, json};

use super::{held_copy, serve_holding_copies};
use crate::support::*;

fn holding(reference: Value) -> Value {
    let sound = json!({"from": "vaults.example.org", "to": "secrets", "namePath": "spec.secretRef.name"});
    replicator_spec(json!({"resources": ["secrets"], "finalizer": {"references": [merged(&sound, reference)]}}))
}

fn vault_definition() -> Value {
    let object = |properties| json!({"type": "object", "properties": properties});
    let mut definition = crd("example.org/v1", "Vault", "Namespaced");
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        object(json!({"spec": object(json!({"secretRef": object(json!({"name": {"type": "string"}}))}))}));
    definition
}

fn our_definition() -> Value {
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "provenancepolicies.kube-provenance.io")
}

/// With a Secret that is being deleted, and the Vault that holds it.
fn start() -> (Cluster, Server, Value, Value) {
    let (cluster, server) = Cluster::with_server(&[]);
    cluster.define(&vault_definition());
    cluster.serve("db", holding(json!({})));
    let held = cluster.admin.create(&secret("team-a/held", json!({})));
    let spec = json!({"spec": {"secretRef": {"name": "held"}}});
    let referrer = cluster.admin.create(&merged(&object("example.org/v1", "Vault", "team-a/vault"), spec));
    cluster.admin.when(&held, "held", |now| holders(now) == ["db"]);
    cluster.admin.delete(&held);
    (cluster, server, held, referrer)
}

#[test]
fn a_typo_in_a_reference_makes_the_policy_invalid_and_holds_until_it_is_mended() {
    let (cluster, mut server, held, referrer) = start();
    for (typo, words) in [
        (json!({"to": "secrest"}), "references[0].to"),
        (json!({"namePath": "spec.secretRef.nmae"}), "has no name at spec.secretRef.nmae"),
        (json!({"from": "pods", "namePath": "spec.volumes.secret.secretName"}), "the schema of pods has no name"),
        (json!({"from": "vaults.example.com"}), "references[0].from"),
    ] {
        let invalid = cluster.await_unready(&cluster.admin.apply("test", &policy("db", holding(typo))));
        assert!(ready(&invalid)["reason"] == "Invalid" && ready_message(&invalid).contains(words), "{invalid}");
        server.await_repair(&cluster, &held);
        assert_eq!(holders(&cluster.admin.get(&held)), ["db"], "{words}");
    }
    server.kill();
    server.start();
    server.await_repair(&cluster, &held);
    let trace = cluster.cli(&["trace", "secret/held", "-n", "team-a"]).ok();
    assert!(trace.contains("waits for the invalid policy db"), "{trace}");

    cluster.serve("db", holding(json!({})));
    cluster.admin.delete(&referrer);
    cluster.admin.when_gone(&held);
}

#[test]
fn an_edit_that_renames_the_agent_and_has_a_typo_keeps_the_old_finalizer() {
    let (cluster, server, held, _) = start();
    let edited = merged(&holding(json!({"to": "secrest"})), json!({"agent": {"name": "renamed"}}));
    cluster.await_unready(&cluster.admin.apply("test", &policy("db", edited)));
    server.await_repair(&cluster, &held);
    assert_eq!(holders(&cluster.admin.get(&held)), ["db"]);
}

#[test]
fn a_crd_that_loses_the_field_makes_the_policy_invalid_and_releases_nothing() {
    let (cluster, server, held, _) = start();
    let fields = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let patch = json!([{"op": "move", "from": format!("{fields}/secretRef"), "path": format!("{fields}/credentials")}]);
    cluster.admin.expect("PATCH", &url_of(&vault_definition()), "application/json-patch+json", &patch);
    let touch =
        || cluster.admin.try_patch(&object("example.org/v1", "Vault", "team-a/vault"), labels(json!({"a": "b"})));
    until("the field to be pruned", || touch().1["spec"] == json!({}));
    assert_eq!(ready(&cluster.await_unready(&policy("db", json!({}))))["reason"], "Invalid");
    server.await_repair(&cluster, &held);
    assert_eq!(holders(&cluster.admin.get(&held)), ["db"]);
}

#[test]
fn a_path_into_a_built_in_kind_is_found_in_its_schema() {
    let path = json!({"from": "pods", "namePath": "spec.volumes[*].secret.secretName"});
    assert_eq!(ready(&Cluster::shared().serve("pods", holding(path)))["reason"], "Serving");
}

#[test]
fn a_template_path_that_the_schema_lacks_is_invalid() {
    let cluster = Cluster::shared();
    let source = json!({"resource": "deployments.apps", "templatePath": "spec.templat.metadata"});
    let spec =
        json!({"profile": "owner", "agent": {"users": ["operator"]}, "resources": ["secrets"], "source": source});
    let invalid = cluster.await_unready(&cluster.admin.create(&policy("owner", spec)));
    assert!(ready_message(&invalid).starts_with("spec.source.templatePath: the schema of"), "{invalid}");
}

#[test]
fn a_stored_policy_that_the_crd_now_refuses_is_invalid_keeps_its_holds_and_can_be_deleted() {
    let (cluster, mut server, held, _) = start();
    let admin = &cluster.admin;
    server.kill();
    let mut stored = admin.get(&policy("db", json!({})));
    stored["spec"] = merged(&holding(json!({"namePath": "spec..name"})), json!({"agent": {"serviceAccounts": []}}));
    stored["metadata"]["generation"] = 2.into();
    stored["metadata"]["resourceVersion"].take();
    cluster.store_unvalidated("kube-provenance.io/provenancepolicies/db", &stored);
    admin.when(&stored, "stored", |now| now["metadata"]["generation"] == 2);

    server.start();
    assert_eq!(ready(&cluster.await_unready(&stored))["reason"], "Invalid");
    admin.patch(&stored, labels(json!({"still": "writable"})));
    server.await_repair(&cluster, &held);
    assert_eq!(holders(&admin.get(&held)), ["db"]);
    admin.delete(&stored);
    admin.when_gone(&held);
}

#[test]
fn a_server_that_starts_after_our_crd_was_deleted_releases_what_is_being_deleted_and_retracts_nothing() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let admin = &cluster.admin;
    serve_holding_copies(&cluster);
    let [live, deleted, later] = ["live", "deleted", "later"].map(|name| held_copy(&cluster, name));
    server.kill();
    admin.delete(&our_definition());
    admin.when_gone(&our_definition());
    admin.delete(&deleted);

    server.spawn();
    admin.when_gone(&deleted);
    admin.delete(&later);
    admin.when_gone(&later);
    until("an empty repair queue", || server.metric("repair_queue", "") == 0.0);
    assert_eq!(version(&admin.get(&live)), version(&live));
}
