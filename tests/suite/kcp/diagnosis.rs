//! "My object is not syncing", with a provider's own rights.

use serde_json::{Value, json};

use super::{
    Provider, binding, claim_on_secrets, copy_of, copy_of_login, in_workspace, login, order, published_resource,
    with_finalizers,
};
use crate::support::*;

const START: &str = "-n shop --workspace consumer";

/// Each link as its object's name, its states and its reasons.
fn lines(provider: &Provider, command: &str) -> Vec<String> {
    let ran = provider.cli(&format!("{command} -o json"));
    let line = |link: &Value| {
        let words = |list: &Value, pointer| {
            Vec::from_iter(
                list.as_array().unwrap().iter().map(|it| it.pointer(pointer).unwrap().as_str().unwrap().to_owned()),
            )
        };
        let name = link["object"]["name"].as_str().unwrap();
        [vec![name.into()], words(&link["states"], ""), words(&link["reasons"], "/code")].concat().join(" ")
    };
    let links = ran.json()["items"].take();
    let judged = links.as_array().unwrap().iter().filter(|link| link["states"] != json!([]));
    judged.map(line).collect()
}

fn traced(provider: &Provider) -> Vec<String> {
    lines(provider, &format!("trace postgres/a {START}"))
}

/// As the agent keeps it.
fn remember_as_synced(provider: &Provider, source: &Value) {
    let identity = json!({"apiVersion": "db.example.com/v1", "kind": "Postgres", "name": "a", "namespace": "shop"});
    let name = format!("platform/obj-state-consumer-{}", &sha1(&format!("{identity}\n"))[..20]);
    provider
        .service
        .admin
        .create(&merged(&object("v1", "Secret", &name), json!({"stringData": {"any": source.to_string()}})));
}

#[test]
fn an_object_that_syncs_is_current_with_its_secret_whatever_defaults_the_copy_has() {
    let provider = Provider::synced(&["a"]);
    let source = provider.kcp.admin.patch(&order("a"), json!({"spec": {"users": [{"name": "x"}]}}));
    remember_as_synced(&provider, &source);
    provider
        .service
        .admin
        .patch(&copy_of("a"), json!({"spec": {"users": [{"name": "x", "role": "default"}], "more": {"a": 1}}}));
    assert_eq!(traced(&provider), ["a current", "a-login current"]);
    assert_eq!(lines(&provider, "trace secret/a-login -n team-a"), ["a-login current"]);
    provider.cli(&format!("copies secret/login {START} --wait --timeout 0s")).ok();
    provider.cli("audit -A").ok();
}

#[test]
fn a_field_that_differs_or_was_removed_is_named_without_its_value() {
    let provider = Provider::synced(&["a"]);
    remember_as_synced(&provider, &order("a"));
    provider.kcp.admin.patch(&order("a"), json!({"spec": {"size": null, "tier": {"name": "hunter2"}}}));
    provider.kcp.admin.patch(&login(), new_data());
    let explained = provider.cli(&format!("explain postgres/a {START}")).ok();
    assert!(
        explained.contains(r#"at "spec.tier.name", "spec.size""#) && explained.contains(r#"at "data.password""#),
        "{explained}"
    );
    assert!(!explained.contains("hunter2"));
    assert_eq!(provider.cli(&format!("copies secret/login {START} --wait --timeout 0s")).code, 1);
}

#[test]
fn audit_lists_a_synced_object_without_a_copy_unless_a_filter_leaves_it_out() {
    let provider = Provider::start();
    provider.kcp.admin.create(&merged(&order("a"), json!({"spec": {"secretName": null}})));
    let name = "f39597dce3aed80bee3d-80084bf2fba02475726f";
    assert_eq!(lines(&provider, "audit -A"), [format!("{name} missing NoCopy")]);
    assert_eq!(lines(&provider, "audit -n team-a"), [""; 0]);
    let filter = json!({"filter": {"resource": {"matchLabels": {"sync": "yes"}}}});
    provider.service.admin.patch(&published_resource(), json!({"spec": filter}));
    assert_eq!(lines(&provider, "audit -A"), [""; 0]);
    assert_eq!(traced(&provider), [format!("{name} missing LeftOutByFilter")]);
}

#[test]
fn a_secret_that_lacks_its_copy_or_does_not_exist_holds_up_a_wait() {
    let provider = Provider::synced(&["a"]);
    provider.service.admin.delete(&copy_of_login("a"));
    assert_eq!(traced(&provider), ["a current", "a-login missing NoCopy"]);
    assert_eq!(provider.cli(&format!("copies secret/login {START} --wait --timeout 0s")).code, 1);
    provider.kcp.admin.patch(&login(), with_finalizers(&[]));
    provider.kcp.admin.delete(&login());
    assert_eq!(traced(&provider), ["a current", "login missing RelatedResourceAbsent"]);
    assert_eq!(provider.cli(&format!("copies postgres/a {START} --wait --timeout 0s")).code, 1);
}

#[test]
fn a_deletion_says_what_it_waits_for() {
    let provider = Provider::synced(&["a"]);
    provider.service.admin.patch(&copy_of("a"), with_finalizers(&["example.org/backup"]));
    provider.kcp.admin.delete(&order("a"));
    let explain = || provider.cli(&format!("explain postgres/a {START}")).ok();
    assert!(explain().contains("waits for the agent to delete this copy"));
    provider.service.admin.delete(&copy_of("a"));
    assert!(explain().contains("waits for its finalizers: example.org/backup"));
}

#[test]
fn a_secret_from_the_service_cluster_is_followed_to_the_consumer_and_back() {
    let provider = Provider::synced(&["a"]);
    provider.service.admin.create(&secret("team-a/a-connection", json!({})));
    let onward = "copies secret/a-connection -n team-a";
    assert_eq!(lines(&provider, onward), ["a-connection missing NoCopy"]);
    provider.kcp.admin.create(&in_workspace(&secret("shop/a-connection", json!({}))));
    assert_eq!(lines(&provider, onward), ["a-connection current"]);
    assert!(
        provider
            .cli(&format!("trace secret/a-connection {START}"))
            .ok()
            .contains("Secret team-a/a-connection in cluster service")
    );
    let without_kcp = provider.service.cli(&["copies", "secret/a-connection", "-n", "team-a"]).ok();
    assert!(without_kcp.contains("in cluster consumer") && without_kcp.contains("remote"), "{without_kcp}");
}

#[test]
fn copies_are_orphaned_once_every_shard_says_that_their_workspace_is_unbound() {
    let provider = Provider::synced(&["a"]);
    let audit = || lines(&provider, "audit --workspace consumer");
    provider.kcp.admin.delete(&binding());
    assert_eq!(audit(), ["a orphaned WorkspaceUnbound", "a-login orphaned WorkspaceUnbound"]);
    let unreadable = ["a unreadable ClusterNotRead", "a-login unreadable ClusterNotRead"];
    let agent = |name: &str| labels(json!({"syncagent.kcp.io/agent-name": name}));
    provider.service.admin.patch(&copy_of("a"), agent("another"));
    assert_eq!(audit(), unreadable);
    provider.service.admin.patch(&copy_of("a"), agent("databases"));
    provider.add_dead_shard();
    assert_eq!(audit(), unreadable);
}

#[test]
fn a_secret_that_a_claim_hides_is_not_taken_to_be_gone() {
    let provider = Provider::synced(&["a"]);
    provider.kcp.admin.patch(&login(), with_finalizers(&[]));
    provider.kcp.admin.delete(&login());
    provider.kcp.admin.patch(&binding(), claim_on_secrets("Accepted", json!({"matchLabels": {"a": "b"}})));
    assert_eq!(traced(&provider), ["a current", "a-login unreadable NotRead"]);
    provider.kcp.admin.patch(&binding(), claim_on_secrets("Rejected", Value::Null));
    assert_eq!(traced(&provider), ["a current", "a-login unreadable ClaimNotAccepted"]);
}

#[test]
fn prune_deletes_the_copy_of_a_secret_that_is_gone_and_no_other() {
    let provider = Provider::synced(&["b"]);
    provider.service.serve("syncagent", example("api-syncagent")["spec"].clone());
    let agent = provider.service.admin.account("kcp-system/api-syncagent");
    let elsewhere = json!({"spec": {"secretName": "gone"}});
    provider.kcp.admin.create(&merged(&order("a"), elsewhere.clone()));
    [merged(&copy_of("a"), elsewhere), copy_of_login("a")].iter().for_each(|copy| drop(agent.create(copy)));
    provider.cli("prune --workspace consumer --yes").ok();
    assert_eq!(["a", "b"].map(|user| provider.service.admin.find(&copy_of_login(user)).is_some()), [false, true]);
}

#[test]
fn a_secrets_copy_is_not_left_behind_by_a_change_that_the_agent_has_yet_to_sync() {
    let provider = Provider::synced(&["a"]);
    provider.kcp.admin.patch(&order("a"), json!({"spec": {"secretName": "not-made-yet"}}));
    let audited = lines(&provider, "audit --workspace consumer");
    assert!(audited.contains(&"a-login unresolved SyncedObjectBehind".into()), "{audited:?}");
}

#[test]
fn the_path_of_a_workspace_stands_beside_its_id() {
    let cluster = Cluster::shared();
    cluster.serve("syncagent", example("api-syncagent")["spec"].clone());
    let path = annotations(json!({"syncagent.kcp.io/remote-object-workspace-path": "root:acme"}));
    cluster.admin.account("kcp-system/api-syncagent").create(&merged(&copy_of("a"), path));
    assert!(
        cluster.cli(&["trace", "database/a", "-n", "team-a"]).ok().contains("shop/a in cluster consumer (root:acme)")
    );
    assert_eq!(cluster.trace("database/a", "team-a")[0]["workspacePath"], "root:acme");
}
