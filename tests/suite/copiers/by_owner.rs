//! Tools whose copies have a custom resource as their owner.

use serde_json::{Value, json};

use super::{Copier, Update, serve_example};
use crate::support::*;

const SECRETGEN: &str = "secretgen.carvel.dev/v1alpha1";

fn create(cluster: &Cluster, api_version: &str, kind: &str, place: &str, body: Value) -> Value {
    cluster.admin.create(&merged(&object(api_version, kind, place), body))
}

/// Creates the ExternalSecret `team-a/db`, and returns the Secret that its operator would write.
fn external_secret(cluster: &Cluster, body: Value) -> Value {
    secret("team-a/db", owned_by(&create(cluster, "external-secrets.io/v1", "ExternalSecret", "team-a/db", body)))
}

fn target_template(metadata: Value) -> Value {
    json!({"spec": {"target": {"template": {"metadata": metadata}}}})
}

#[test]
fn an_external_secrets_template_reaches_its_secret() {
    let operator = Copier::new("external-secrets", Update::MergePatch);
    let template = target_template(json!({"labels": {"tier": "gold"}, "annotations": {REPLICATE_TO: "team-b"}}));
    let stored =
        operator.assert_stable(&external_secret(&operator.cluster, template), "witnessed ExternalSecret team-a/db");
    assert_eq!(stored["metadata"]["labels"], json!({"tier": "gold"}));
    assert_eq!(annotation(&stored, REPLICATE_TO), Some("team-b"));
}

#[test]
fn unrendered_and_invalid_template_values_are_skipped_and_counted() {
    let operator = Copier::new("external-secrets", Update::MergePatch);
    let skips =
        || ["invalid_value", "unrendered_template"].map(|why| operator.cluster.server.metric("skips_total", why));
    let before = skips();
    let template = target_template(json!({"labels": {"tier": "gold", "rendered": "{{ .x }}", "bad": "not valid!"}}));
    let stored =
        operator.assert_stable(&external_secret(&operator.cluster, template), "witnessed ExternalSecret team-a/db");
    assert_eq!(stored["metadata"]["labels"], json!({"tier": "gold"}));
    assert!(skips().iter().zip(before).all(|(now, before)| *now > before));
}

#[test]
fn an_external_secret_without_a_template_gives_its_secret_only_the_record() {
    let cluster = Cluster::shared();
    cluster.serve("external-secrets", example("external-secrets")["spec"].clone());
    let operator = cluster.admin.account("external-secrets/external-secrets");
    let stored = operator.create(&external_secret(&cluster, labels(json!({"a": "b"}))));
    let keys: Vec<_> = stored["metadata"]["annotations"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["kube-provenance.io/record"]);
    assert!(stored["metadata"]["labels"].is_null());
}

/// The operator passes an ExternalSecret's keys on, and Argo CD then takes the Secret for its own.
#[test]
fn argo_cds_keys_can_be_removed_from_an_external_secrets_secret() {
    let cluster = Cluster::shared();
    let instance = "app.kubernetes.io/instance";
    let tracking = "argocd.argoproj.io/tracking-id";
    let remove = json!({"remove": {"labels": [instance], "annotations": [tracking]}});
    cluster.serve("external-secrets", merged(&example("external-secrets")["spec"], remove));
    let keys = json!({"metadata": {"labels": {instance: "app", "tier": "gold"}, "annotations": {tracking: "app"}}});
    let operator = cluster.admin.account("external-secrets/external-secrets");
    let stored = operator.create(&merged(&external_secret(&cluster, keys.clone()), keys));
    assert_eq!((&stored["metadata"]["labels"], annotation(&stored, tracking)), (&json!({"tier": "gold"}), None));
}

/// An ExternalSecret, its Secret, and the replicator's copy of that in `team-b`.
fn chain_of_two_copiers() -> SharedCluster {
    let Copier { cluster, agent, .. } = Copier::new("external-secrets", Update::MergePatch);
    serve_example(&cluster, "kubernetes-replicator");
    let template = target_template(json!({"annotations": {REPLICATE_TO: "team-b"}}));
    let copy = cluster.push(&agent.create(&external_secret(&cluster, template)), "team-b");
    assert_eq!(origin(&copy), "witnessed Secret team-a/db");
    cluster
}

#[test]
fn trace_follows_a_chain_of_two_copiers() {
    let links = chain_of_two_copiers().trace("secret/db", "team-b");
    let hops: Vec<_> = links.iter().map(|link| json!([link["agent"], link["source"]["kind"]])).collect();
    assert_eq!(hops, [json!(["replicator", "Secret"]), json!(["external-secrets", "ExternalSecret"])]);
}

#[test]
fn copies_shows_a_chain_of_two_copiers_as_a_tree() {
    let tree = chain_of_two_copiers().cli(&["copies", "externalsecrets.external-secrets.io/db", "-n", "team-a"]).ok();
    let expected = "\
ExternalSecret team-a/db
└── Secret team-a/db  (external-secrets, witnessed)  current
    └── Secret team-b/db  (replicator, witnessed)  current
";
    assert_eq!(tree, expected);
}

#[test]
fn kubernetes_external_secrets_templates_are_read_in_both_forms() {
    let operator = Copier::new("kubernetes-external-secrets", Update::Replace);
    for (place, field) in [("team-a/new-form", "spec"), ("team-a/old-form", "secretDescriptor")] {
        let body = json!({field: {"template": {"metadata": {"labels": {"form": field}}}}});
        let owner = create(&operator.cluster, "kubernetes-client.io/v1", "ExternalSecret", place, body);
        let stored =
            operator.assert_stable(&secret(place, owned_by(&owner)), &format!("witnessed ExternalSecret {place}"));
        assert_eq!(label(&stored, "form"), Some(field));
    }
}

/// Creates a Bundle for `team-a` alone, and returns a target of it.
fn bundle_target(cluster: &Cluster, place: &str) -> Value {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "team-a"}});
    let body = json!({"spec": {"target": {"namespaceSelector": selector}}});
    let bundle = create(cluster, "trust.cert-manager.io/v1alpha1", "Bundle", "roots", body);
    secret(place, merged(&owned_by(&bundle), json!({"labels": {"trust.cert-manager.io/bundle": "roots"}})))
}

#[test]
fn a_forged_target_in_a_namespace_that_the_bundle_does_not_select_is_not_marked() {
    let Copier { cluster, .. } = Copier::new("trust-manager", Update::Apply);
    let forged = cluster.admin.create(&bundle_target(&cluster, "team-b/roots"));
    // Repair has seen the Bundle once it has marked a target that the Bundle does select.
    let selected = merged(&forged, json!({"metadata": {"namespace": "team-a", "uid": null, "resourceVersion": null}}));
    cluster.admin.when(&cluster.admin.create(&selected), "backfilled", is_recorded);
    cluster.await_repair(&forged);
    assert!(!has_marks(&cluster.admin.get(&forged)));
}

/// Creates a Secret and its SecretExport.
fn export(cluster: &Cluster, place: &str, spec: Value) {
    cluster.admin.create(&secret(place, json!({})));
    create(cluster, SECRETGEN, "SecretExport", place, json!({"spec": spec}));
}

/// Creates a SecretImport from `platform`, and returns the Secret that secretgen would write.
fn import(cluster: &Cluster, place: &str) -> Value {
    let request = create(cluster, SECRETGEN, "SecretImport", place, json!({"spec": {"fromNamespace": "platform"}}));
    secret(place, owned_by(&request))
}

#[test]
fn a_secretgen_import_that_the_export_does_not_cover_names_no_source() {
    let Copier { cluster, agent, .. } = Copier::new("secretgen", Update::Replace);
    export(&cluster, "platform/shared", json!({"toNamespaces": ["team-a"]}));
    cluster.admin.when(&agent.create(&import(&cluster, "team-a/shared")), "marked", |now| {
        ours(now, "source-namespace") == Some("platform")
    });
    assert_eq!(origin(&agent.create(&import(&cluster, "team-b/shared"))), "- - -/-");
}

#[test]
fn a_secretgen_import_from_another_namespace_changes_the_source() {
    let Copier { cluster, agent, .. } = Copier::new("secretgen", Update::Replace);
    for place in ["team-b/moved", "platform/moved"] {
        export(&cluster, place, json!({"toNamespace": "*"}));
    }
    let copy = agent.create(&import(&cluster, "team-a/moved"));
    cluster
        .admin
        .patch(&object(SECRETGEN, "SecretImport", "team-a/moved"), json!({"spec": {"fromNamespace": "team-b"}}));
    cluster.admin.when(&copy, "the import's new source", |now| ours(now, "source-namespace") == Some("team-b"));
}

#[test]
fn an_amalthea_child_gets_its_owners_labels_and_keeps_its_own() {
    let operator = Copier::new("amalthea", Update::Replace);
    let name = "app.kubernetes.io/name";
    let body =
        merged(&labels(json!({"renku.io/project": "p"})), json!({"spec": {"template": labels(json!({name: "mine"}))}}));
    let owner = create(&operator.cluster, "amalthea.dev/v1alpha1", "AmaltheaSession", "team-a/s", body);
    let child = secret("team-a/s", merged(&owned_by(&owner), json!({"labels": {name: "AmaltheaSession"}})));
    let child = operator.assert_stable(&child, "witnessed AmaltheaSession team-a/s");
    assert_eq!(child["metadata"]["labels"], json!({name: "AmaltheaSession", "renku.io/project": "p"}));
}
