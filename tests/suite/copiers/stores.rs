//! From an ExternalSecret on to what external-secrets' kubernetes provider reads for it.

use serde_json::{Value, json};

use crate::support::*;

const API: &str = "external-secrets.io/v1";

/// The Secret `platform/upstream`, and the ExternalSecret `team-a/db` whose store has this provider.
fn reading(provider: Value, items: Value) -> SharedCluster {
    let cluster = Cluster::shared();
    cluster.admin.create(&secret("platform/upstream", json!({})));
    cluster.admin.create(&merged(&object(API, "SecretStore", "team-a/store"), json!({"spec": {"provider": provider}})));
    let spec = merged(&json!({"secretStoreRef": {"name": "store"}}), items);
    cluster.admin.create(&merged(&object(API, "ExternalSecret", "team-a/db"), json!({"spec": spec})));
    cluster
}

fn this_cluster() -> Value {
    json!({"kubernetes": {"remoteNamespace": "platform"}})
}

fn key(name: &str) -> Value {
    json!({"data": [{"remoteRef": {"key": name}}]})
}

fn links(cluster: &Cluster) -> Vec<Value> {
    cluster.trace("externalsecrets.external-secrets.io/db", "team-a")
}

#[test]
fn each_secret_that_is_read_is_a_source_once() {
    let items =
        merged(&key("upstream"), json!({"dataFrom": [{"extract": {"key": "upstream"}}, {"extract": {"key": "gone"}}]}));
    let links = links(&reading(this_cluster(), items));
    let found: Vec<_> = links.iter().map(|link| json!([link["source"]["name"], link["states"]])).collect();
    assert_eq!(found, [json!(["upstream", ["current"]]), json!(["gone", ["orphaned"]])]);
}

#[test]
fn a_namesake_here_is_not_taken_for_a_secret_of_another_server() {
    let provider = merged(&this_cluster(), json!({"kubernetes": {"server": {"url": "https://other.example"}}}));
    let links = links(&reading(provider, key("upstream")));
    assert_eq!(
        (&links[0]["source"]["cluster"], &links[0]["states"]),
        (&json!("https://other.example"), &json!(["remote"]))
    );
}

#[test]
fn a_search_names_no_source() {
    let links = links(&reading(this_cluster(), json!({"dataFrom": [{"find": {"name": {"regexp": "up.*"}}}]})));
    assert_eq!((&links[0]["source"], reason_codes(&links[0])), (&Value::Null, vec!["SourcesSearched"]));
}

#[test]
fn another_provider_ends_the_chain() {
    assert_eq!(links(&reading(json!({"vault": {}}), key("upstream")))[0]["states"], json!([]));
}

#[test]
fn a_store_that_may_not_be_read_is_unreadable() {
    let cluster = reading(this_cluster(), key("upstream"));
    let rule = json!({"apiGroups": ["", "external-secrets.io"], "resources": ["secrets", "externalsecrets"], "verbs": ["get", "list"]});
    cluster.grant_tenant(Some("team-a"), json!([rule]));
    let ran =
        cluster.cli_as("tenant", &["trace", "externalsecrets.external-secrets.io/db", "-n", "team-a", "-o", "json"]);
    assert_eq!(ran.json()["items"][0]["states"], json!(["unreadable"]), "{ran:#?}");
}

#[test]
fn copies_goes_from_the_secret_to_the_external_secret_that_reads_it() {
    let tree = reading(this_cluster(), key("upstream")).cli(&["copies", "secret/upstream", "-n", "platform"]).ok();
    let reader = "└── ExternalSecret team-a/db  (external-secrets, inferred)  current";
    assert_eq!(
        tree,
        format!("Secret platform/upstream\n{reader}\n    └── Secret team-a/db  (external-secrets)  missing\n")
    );
}

#[test]
fn a_dump_gives_the_same_source() {
    let cluster = reading(this_cluster(), key("upstream"));
    let kinds = "secrets,externalsecrets.external-secrets.io,secretstores";
    std::fs::write(cluster.dir().join("stores.json"), cluster.run("kubectl", &["get", kinds, "-A", "-o", "json"]).ok())
        .unwrap();
    let args = ["trace", "externalsecrets.external-secrets.io/db", "-n", "team-a", "-o", "json", "-f", "stores.json"];
    assert_eq!(cluster.cli(&args).json()["items"][0]["source"], links(&cluster)[0]["source"]);
}

const WAIT_ONCE: [&str; 7] = ["copies", "secret/upstream", "-n", "platform", "--wait", "--timeout", "0s"];

#[test]
fn a_rotation_is_not_done_until_the_external_secret_has_been_refreshed() {
    let cluster = reading(this_cluster(), key("upstream"));
    let ran = cluster.cli(&WAIT_ONCE);
    assert!(
        ran.code == 1 && ran.err.contains("ExternalSecret team-a/db is not known to have been refreshed"),
        "{ran:?}"
    );
    // The stand-in for the CRD has no status subresource, so this write makes the second generation.
    let ready = json!({"type": "Ready", "status": "True"});
    let status = json!({"refreshTime": "2999-01-01T00:00:00Z", "syncedResourceVersion": "2-0", "conditions": [ready]});
    let owner = cluster.admin.patch(&object(API, "ExternalSecret", "team-a/db"), json!({"status": status}));
    cluster.admin.create(&secret("team-a/db", owned_by(&owner)));
    cluster.cli(&WAIT_ONCE).ok();
}

#[test]
fn a_rotation_is_not_done_for_someone_who_cannot_see_external_secrets() {
    let cluster = reading(this_cluster(), key("upstream"));
    cluster.grant_tenant(
        None,
        json!([{"apiGroups": ["", "kube-provenance.io"], "resources": ["*"], "verbs": ["get", "list"]}]),
    );
    let ran = cluster.cli_as("tenant", &WAIT_ONCE);
    assert!(ran.code == 1 && ran.err.contains("externalsecrets.external-secrets.io"), "{ran:?}");
}
