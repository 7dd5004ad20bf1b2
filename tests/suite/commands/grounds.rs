//! What is said of a copy needs grounds, and what could not be seen is said to be so.

use serde_json::{Value, json};

use super::{cluster_with_policies, create_case};
use crate::support::*;

fn audit_all(cluster: &Cluster) -> Value {
    cluster.cli(&["audit", "-A", "-o", "json"]).json()
}

fn reading_secrets() -> Value {
    json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}])
}

#[test]
fn a_tenants_secret_that_the_replicator_has_let_go_of_is_detached_and_healthy() {
    let cluster = cluster_with_policies();
    let admin = &cluster.admin;
    let replicator = cluster.replicator();
    let own = admin.create(&merged(&object("v1", "Secret", "team-a/db"), json!({"data": {"own": "bWluZQ=="}})));
    let source = admin.create(&pushing("platform/db"));
    assert!(is_recorded(&replicator.patch(&own, merged(&json!({}), pushed(&source, "team-a")))));
    admin.delete(&source);
    replicator.patch(&own, json!({"data": {"password": null}, "metadata": {"annotations": {REPLICATED_KEYS: null}}}));

    let audit = cluster.cli(&["audit", "-A", "-o", "json"]);
    assert_eq!((audit.code, states(&audit.json())), (0, state_map(&[("team-a/db", "detached")])));
    until("the server's count", || cluster.server.metric("copies", "detached") == 1.0);
}

#[test]
fn a_copy_that_a_tenant_saved_under_another_name_is_not_orphaned() {
    let cluster = cluster_with_policies();
    let copy = cluster.push_new("db", "team-a");
    let saved = secret("team-a/db-backup", json!({"annotations": copy["metadata"]["annotations"]}));
    cluster.admin.named("mallory").create(&saved);
    let link = &cluster.trace("secret/db-backup", "team-a")[0];
    assert_eq!((&link["states"], &link["agent"]), (&json!(["unmarked", "unresolved"]), &Value::Null));
    assert_eq!(reason_codes(link)[0], "MarkersCopied");
}

#[test]
fn a_look_ahead_pattern_is_backfilled() {
    let cluster = Cluster::shared();
    cluster.serve("reflector", merged(&example("reflector")["spec"], json!({"mode": "debug"})));
    let key = |name: &str| format!("reflector.v1.k8s.emberstack.com/{name}");
    let rule = json!({key("reflection-allowed"): "true", key("reflection-allowed-namespaces"): "^(?!team-b$).*"});
    let source = cluster.admin.create(&secret("platform/tls", json!({"annotations": rule})));
    let markers = json!({"annotations": {key("reflects"): "platform/tls", key("reflected-version"): version(&source)}});
    let [excluded, permitted] =
        ["team-b/tls", "team-a/tls"].map(|place| cluster.admin.create(&secret(place, markers.clone())));
    assert_eq!(origin(&cluster.admin.when(&permitted, "backfilled", is_recorded)), "inferred Secret platform/tls");
    cluster.assert_repair_leaves(&excluded);
}

#[test]
fn a_secretgen_copy_with_the_old_password_is_diverged() {
    let cluster = Cluster::shared();
    let admin = &cluster.admin;
    let spec = example("secretgen")["spec"].clone();
    cluster.serve("secretgen", spec.clone());
    let carvel = |kind, place, spec| {
        admin.create(&merged(&object("secretgen.carvel.dev/v1alpha1", kind, place), json!({"spec": spec})))
    };
    let source = admin.create(&secret("platform/db", json!({})));
    carvel("SecretExport", "platform/db", json!({"toNamespace": "team-a"}));
    let import = carvel("SecretImport", "team-a/db", json!({"fromNamespace": "platform"}));
    admin
        .account(spec["agent"]["serviceAccounts"][0].as_str().unwrap())
        .create(&secret("team-a/db", owned_by(&import)));
    assert_eq!(cluster.trace("secret/db", "team-a")[0]["states"], json!(["current"]));
    admin.patch(&source, new_data());
    assert_eq!(cluster.trace("secret/db", "team-a")[0]["states"], json!(["diverged"]));
}

#[test]
fn copies_lists_an_unmarked_copy_that_its_source_no_longer_targets_as_a_possible_one() {
    let cluster = cluster_with_policies();
    cluster.push_new("db", "team-out");
    cluster.admin.patch(&pushing("platform/db"), annotations(json!({REPLICATE_TO: "team-a"})));
    let tree = cluster.cli(&["copies", "secret/db", "-n", "platform"]).ok();
    assert!(tree.contains("Secret team-out/db  (replicator, possible copy)"), "{tree}");
}

#[test]
fn copies_lists_an_unmarked_pull_of_a_relabelled_config_map_as_a_possible_one() {
    let cluster = Cluster::shared();
    let source = cluster.admin.create(&object("v1", "ConfigMap", "platform/ca"));
    let markers = merged(&replicator_markers(&source), json!({REPLICATE_FROM: "platform/ca"}));
    cluster.replicator().create(&merged(&object("v1", "ConfigMap", "team-out/trust"), annotations(markers)));
    cluster.admin.patch(&source, labels(json!({"a": "b"})));
    let link = &cluster.cli(&["copies", "cm/ca", "-n", "platform", "-o", "json"]).json()["items"][0];
    assert_eq!((&link["source"], &link["possibleSources"][0]["name"]), (&Value::Null, &json!("ca")));
}

#[test]
fn audit_shows_the_copies_of_a_copier_that_has_no_policy() {
    let cluster = Cluster::shared();
    cluster.serve("reflector", example("reflector")["spec"].clone());
    cluster.push_new("db", "team-a");
    assert_eq!(reason_codes(&audit_all(&cluster)["items"][0]), ["NoPolicy"]);
}

#[test]
fn a_tenants_audit_for_orphans_warns_and_fails_on_what_it_cannot_see() {
    let cluster = cluster_with_policies();
    create_case(&cluster, "orphaned");
    cluster.grant_tenant(Some("team-a"), reading_secrets());
    let ran = cluster.cli_as("tenant", &["audit", "-n", "team-a", "--state", "orphaned"]);
    assert!(ran.code == 1 && ran.err.contains("warning: 1 copy could not be judged"), "{ran:#?}");
}

#[test]
fn audit_in_a_namespace_that_does_not_exist_is_an_error() {
    Cluster::shared().cli(&["audit", "-n", "taem-a"]).fails_with("namespace \"taem-a\" not found");
}

#[test]
fn a_namesake_in_the_one_namespace_that_the_caller_can_list_is_not_the_sole_source() {
    let cluster = Cluster::shared();
    let copy = cluster.push_new("db", "team-out");
    cluster.admin.create(&pushing("elsewhere/db"));
    cluster.admin.patch(&pushing("platform/db"), labels(json!({"moved": "on"})));
    ["team-out", "elsewhere"].iter().for_each(|namespace| cluster.grant_tenant(Some(namespace), reading_secrets()));
    for command in [&["trace", "secret/db"][..], &["audit"]] {
        let link = &cluster.cli_as("tenant", &[command, &["-n", "team-out", "-o", "json"]].concat()).json()["items"][0];
        assert_eq!((link["object"]["uid"].as_str(), &link["source"]), (uid(&copy), &Value::Null));
        assert_eq!(link["states"], json!(["unmarked", "unreadable"]));
    }
}

#[test]
fn a_namesake_that_was_made_after_the_copied_version_is_not_backfilled_as_the_source() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let admin = &cluster.admin;
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    server.kill();
    let copy = cluster.push_new("db", "team-a");
    admin.delete(&pushing("platform/db"));
    // Creation times are in whole seconds.
    let is_later = |object: &Value| object["metadata"]["creationTimestamp"].as_str() > annotation(&copy, REPLICATED_AT);
    until("the API server's next second", || is_later(&admin.dry_run(&pushing("elsewhere/db"))));
    admin.create(&pushing("elsewhere/db"));
    server.start();
    server.await_repair(&cluster, &copy);
    assert!(!is_recorded(&admin.get(&copy)));
    assert_eq!(reason_codes(&cluster.trace("secret/db", "team-a")[0])[0], "OnlyANamesake");
}

#[test]
fn a_source_that_a_custom_agent_only_names_is_witnessed() {
    let cluster = Cluster::shared();
    let part = |part| json!({"annotation": "example.com/from", "part": part});
    let custom = json!({"resources": ["secrets"], "locators": [{"by": "reference", "namespace": part("namespace"), "name": part("name")}]});
    cluster.serve("mirror", json!({"profile": "custom", "custom": custom, "agent": {"users": ["mirror"]}}));
    cluster.admin.create(&secret("platform/db", json!({})));
    cluster
        .admin
        .named("mirror")
        .create(&secret("team-a/db", json!({"annotations": {"example.com/from": "platform/db"}})));
    let link = &cluster.trace("secret/db", "team-a")[0];
    assert_eq!((&link["evidence"], &link["states"]), (&json!("witnessed"), &json!(["current"])));
}

#[test]
fn a_second_policy_for_the_same_account_does_not_rename_the_agent() {
    let cluster = cluster_with_policies();
    let copy = cluster.push_new("db", "team-a");
    cluster.serve("aaa-labels", replicator_spec(json!({"template": {"metadata": {"labels": {"tier": "gold"}}}})));
    cluster.admin.when(&copy, "labelled", |now| label(now, "tier").is_some());
    assert_eq!(cluster.trace("secret/db", "team-a")[0]["agent"], "replicator");
}

#[test]
fn markers_that_name_no_possible_object_do_not_end_a_trace() {
    let cluster = Cluster::shared();
    let markers = json!({"annotations": {REPLICATE_FROM: "../%zz/../x?watch=1", FROM_VERSION: "1"}});
    cluster.admin.create(&secret("team-out/odd", markers));
    assert_eq!(cluster.trace("secret/odd", "team-out")[0]["source"], Value::Null);
}

#[test]
fn every_state_but_current_has_a_reason() {
    let report = audit_all(&super::cluster_with_every_state());
    for link in report["items"].as_array().unwrap() {
        assert_eq!(reason_codes(link).is_empty(), link["states"] == json!(["current"]), "{link}");
    }
}
