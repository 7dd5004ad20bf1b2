//! The MutatingWebhookConfiguration, and the ConfigMap that lists the marked kinds.

use serde_json::{Value, json};

use crate::support::*;

fn serve_secrets(cluster: &Cluster) -> Value {
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})))
}

fn webhook(cluster: &Cluster) -> Value {
    cluster.admin.get(&webhook_configuration())["webhooks"][0].clone()
}

#[track_caller]
fn webhook_when(cluster: &Cluster, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    cluster.admin.when(&webhook_configuration(), what, |now| holds(&now["webhooks"][0]))["webhooks"][0].clone()
}

#[test]
fn the_rules_name_the_policys_resources_and_go_with_the_policy() {
    let cluster = Cluster::shared();
    let served = serve_secrets(&cluster);
    assert_eq!(webhook(&cluster)["rules"][0]["resources"], json!(["secrets"]));
    cluster.admin.delete(&served);
    webhook_when(&cluster, "without rules", |now| now["rules"].is_null());
}

#[test]
fn an_agents_name_cannot_change_the_meaning_of_the_match_condition() {
    let cluster = Cluster::shared();
    let awkward = "a'b\"c\\d\n) || true || (";
    let agent = json!({"serviceAccounts": null, "users": [awkward], "groups": [awkward, "copiers"]});
    cluster.serve("quoted", replicator_spec(json!({"agent": agent})));
    serve_secrets(&cluster);
    let source = cluster.admin.create(&pushing("platform/registry"));
    let write = || assert!(!has_marks(&cluster.admin.named("anyone").dry_run(&pushed(&source, "team-a"))));
    assert_eq!(cluster.server.metric_increase("admissions_total", "", write), 0.0);
    assert!(is_recorded(&cluster.push(&source, "team-a")));
}

#[test]
fn a_policy_with_more_agents_than_a_match_condition_can_list_is_served_beside_the_others() {
    let cluster = Cluster::shared();
    let accounts: Vec<_> = (0..2000).map(|i| format!("tenant-number-{i}/kubernetes-replicator")).collect();
    let spec = json!({"resources": ["configmaps"], "agent": {"serviceAccounts": accounts}, "backfill": false});
    cluster.serve("many", replicator_spec(spec));
    serve_secrets(&cluster);
    assert!(is_recorded(&cluster.push_new("registry", "team-a")));

    let source = merged(&object("v1", "ConfigMap", "platform/settings"), annotations(json!({REPLICATE_TO: "team-a"})));
    let copy = pushed(&cluster.admin.create(&source), "team-a");
    assert!(is_recorded(&cluster.admin.account(&accounts[1999]).dry_run(&copy)));
    assert!(!has_marks(&cluster.admin.named("anyone").dry_run(&copy)));
}

#[test]
fn our_fields_are_put_back_and_an_administrators_are_kept() {
    let (cluster, _server) = Cluster::with_server(&[]);
    serve_secrets(&cluster);
    let before = webhook(&cluster);
    let mut edited =
        merged(&before, json!({"rules": null, "matchConditions": null, "clientConfig": {"caBundle": null}}));
    let term = json!({"key": "control-plane", "operator": "DoesNotExist"});
    edited["namespaceSelector"]["matchExpressions"].as_array_mut().unwrap().push(term.clone());
    cluster.admin.patch(&webhook_configuration(), json!({"webhooks": [edited]}));

    let after = webhook_when(&cluster, "reapplied", |now| now["rules"] == before["rules"]);
    assert_eq!(after["matchConditions"], before["matchConditions"]);
    assert_eq!(after["clientConfig"], before["clientConfig"]);
    assert_eq!(after["namespaceSelector"]["matchExpressions"][2], term);
}

#[test]
fn a_typo_in_a_policy_leaves_its_records_guarded() {
    let (cluster, _server) = Cluster::with_server(&[]);
    let served = serve_secrets(&cluster);
    let before = webhook(&cluster);
    cluster.await_unready(&cluster.admin.patch(&served, json!({"spec": {"resources": ["secerts"]}})));
    let after = webhook_when(&cluster, "changed", |now| now["matchConditions"] != before["matchConditions"]);
    assert_eq!(after["rules"], before["rules"]);
}

#[test]
fn a_deleted_list_of_marked_kinds_is_written_again() {
    let cluster = Cluster::shared();
    serve_secrets(&cluster);
    let kinds = object("v1", "ConfigMap", "kube-provenance/kube-provenance-kinds");
    cluster.admin.delete(&kinds);
    cluster.admin.when(&kinds, "written again", |now| now["data"] == json!({"secrets": ""}));
}

#[test]
fn a_policy_is_unready_until_a_server_registers() {
    let cluster = Cluster::start();
    cluster.namespaces(&["kube-provenance"]);
    let mut without_a_url = Server::new(Some(cluster.kubeconfig("provenance")), &[]).started();
    let early = cluster.admin.create(&policy("replicator", replicator_spec(json!({}))));
    cluster.admin.when(&early, "unregistered", |now| ready(now)["reason"] == "NotRegistered");
    without_a_url.signal("TERM");
    without_a_url.await_clean_exit();
    let _server = Server::beside(&cluster, &[]);
    cluster.await_ready(&early);
}

#[test]
fn a_deleted_registration_is_reported_and_not_created_again() {
    let (cluster, _server) = Cluster::with_server(&[]);
    let admin = &cluster.admin;
    admin.delete(&serve_secrets(&cluster));
    webhook_when(&cluster, "without rules", |now| now["rules"].is_null());
    admin.delete(&webhook_configuration());
    let late = admin.create(&policy("replicator", replicator_spec(json!({}))));
    admin.when(&late, "unregistered", |now| ready(now)["reason"] == "NotRegistered");
    assert!(admin.find(&webhook_configuration()).is_none());
}

#[test]
fn the_api_server_calls_a_server_that_listens_on_ipv6() {
    let cluster = Cluster::start();
    cluster.standard_namespaces();
    let address =
        std::net::TcpListener::bind("[::1]:0").expect("this test needs IPv6 on loopback").local_addr().unwrap();
    let flags = [format!("--listen={address}"), format!("--webhook-url=https://{address}/mutate")];
    let _server = Server::new(Some(cluster.kubeconfig("provenance")), &flags.each_ref().map(String::as_str)).started();
    serve_secrets(&cluster);
    assert!(is_recorded(&cluster.push_new("db", "team-a")));
}
