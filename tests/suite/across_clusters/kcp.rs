//! api-syncagent. An ordinary API server stands for one workspace.

use serde_json::{Value, json};

use super::{Pair, current};
use crate::support::*;

const REMOTE: &str = "--remote 1x2y3z=sources";

fn published(spec: Value) -> Value {
    let projected = json!({"resource": {"apiGroup": "example.org", "kind": "Database"}, "projection": {"group": "db.example.com", "kind": "Store"}});
    merged(
        &object("syncagent.kcp.io/v1alpha1", "PublishedResource", "databases"),
        json!({"spec": merged(&projected, spec)}),
    )
}

fn order() -> Value {
    merged(&object("db.example.com/v1", "Store", "shop/orders"), json!({"spec": {"size": 1}}))
}

fn copy_from(workspace: &str, name: &str) -> Value {
    let metadata = json!({
        "labels": {"syncagent.kcp.io/remote-object-cluster": workspace},
        "annotations": {"syncagent.kcp.io/remote-object-namespace": "shop", "syncagent.kcp.io/remote-object-name": "orders"},
    });
    merged(
        &object("example.org/v1", "Database", &format!("team-a/{name}")),
        json!({"metadata": metadata, "spec": {"size": 1, "default": 2}}),
    )
}

/// The Store `shop/orders`, synced as the Database `team-a/hash`.
fn synced() -> (Pair, Client) {
    let (pair, agent) = Pair::serving("api-syncagent", json!({}));
    pair.sources.define(&crd("db.example.com/v1", "Store", "Namespaced"));
    pair.sources.admin.create(&order());
    pair.copies.admin.create(&published(json!({})));
    agent.create(&copy_from("1x2y3z", "hash"));
    (pair, agent)
}

#[test]
fn trace_leads_to_the_consumers_object_under_its_projected_kind() {
    let (pair, _) = synced();
    let table = "\
NAMESPACE   NAME                        SOURCE                                AGENT           EVIDENCE    STATE
team-a      database.example.org/hash   Store shop/orders in cluster 1x2y3z   api-syncagent   witnessed   current

Database team-a/hash is kept by api-syncagent, which may overwrite your edits.
";
    assert_eq!(pair.cli(&format!("trace database/hash -n team-a {REMOTE}")).ok(), table);
    let explained = pair.cli(&format!("explain database/hash -n team-a {REMOTE} -o json")).json();
    assert_eq!(explained["sources"][0]["source"]["uid"], pair.sources.admin.get(&order())["metadata"]["uid"]);
}

#[test]
fn copies_leads_from_the_consumers_object_to_its_copy_and_not_to_a_namesakes() {
    let (pair, agent) = synced();
    agent.create(&copy_from("other", "namesake"));
    let tree =
        pair.cli(&format!("copies store/orders -n shop --context sources --remote service=copies {REMOTE}")).ok();
    assert_eq!(
        tree,
        "Store shop/orders\n└── Database team-a/hash in cluster service  (api-syncagent, witnessed)  current\n"
    );
}

#[test]
fn audit_follows_the_source_as_it_moves_on_and_goes() {
    let (pair, _) = synced();
    assert_eq!(pair.audit(REMOTE), current());
    pair.sources.admin.patch(&order(), json!({"spec": {"size": 2}}));
    assert_eq!(pair.audit(REMOTE), json!([["diverged"], ["ContentDiffers"]]));
    pair.sources.admin.delete(&order());
    assert_eq!(pair.audit(REMOTE), json!([["orphaned"], ["SourceGone"]]));
}

#[test]
fn a_spec_that_the_agent_rewrites_is_not_compared() {
    let (pair, _) = synced();
    pair.sources.admin.patch(&order(), json!({"spec": {"size": 2}}));
    let mutation = json!({"mutation": {"spec": [{"delete": {"path": "spec.size"}}]}});
    pair.copies.admin.patch(&published(json!({})), json!({"spec": mutation}));
    assert_eq!(pair.audit(REMOTE), current());
}

#[test]
fn a_kind_that_is_no_longer_published_is_not_guessed() {
    let (pair, _) = synced();
    pair.copies.admin.delete(&published(json!({})));
    assert_eq!(pair.audit(REMOTE), json!([["unresolved"], ["KindNotPublished"]]));
}

#[test]
fn a_cluster_that_refuses_or_is_down_makes_the_copy_unreadable() {
    let (mut pair, _) = synced();
    let unreadable = json!([["unreadable"], ["ClusterNotRead"]]);
    assert_eq!(pair.audit("--remote 1x2y3z=tenant"), unreadable);
    pair.sources.stop_apiserver();
    assert_eq!([pair.audit(REMOTE), pair.audit("--kcp-context sources")], [unreadable.clone(), unreadable]);
}

#[test]
fn no_context_is_used_unless_it_is_named_for_that_id() {
    let (pair, _) = synced();
    assert_eq!(pair.audit("--remote another=sources"), json!([["remote"], ["SourceInOtherCluster"]]));
    assert_eq!(pair.sources.calls_by("provenance"), [""; 0]);
}

#[test]
fn a_hostile_cluster_id_causes_no_call() {
    let (pair, _) = Pair::serving("api-syncagent-related", json!({}));
    let ids = ["*", "..", "root:org", "x/../../api/v1/secrets?", "a%2fb", "\u{1b}[2J"];
    for (number, id) in ids.iter().enumerate() {
        let markers =
            json!({"syncagent.kube-provenance.io/cluster": id, "syncagent.kube-provenance.io/object": "shop/login"});
        pair.copies.admin.create(&secret(&format!("team-a/typed-{number}"), json!({"annotations": markers})));
    }
    let links = pair.links("audit -n team-a --kcp-context sources");
    assert_eq!(links.iter().filter(|link| reason_codes(link).contains(&"ClusterIdInvalid")).count(), ids.len());
    assert_eq!(pair.sources.calls_by("provenance"), [""; 0]);
    assert!(!pair.cli("audit -n team-a --kcp-context sources -o wide").out.contains('\u{1b}'));
}

#[test]
fn a_context_that_the_kubeconfig_lacks_is_an_error() {
    Cluster::shared().cli(&["audit", "--remote", "id=missing"]).fails_with("--remote id=missing");
}

/// A server in a provider's workspace, as far as it can tell.
fn in_workspace() -> (Cluster, Server, Client) {
    let cluster = Cluster::start();
    cluster.standard_namespaces();
    cluster.admin.create(&merged(&namespace("kube-provenance"), annotations(json!({"kcp.io/cluster": "provider"}))));
    let server = Server::beside(&cluster, &[]);
    cluster.serve("syncagent", merged(&example("api-syncagent")["spec"], json!({"resources": ["secrets"]})));
    let agent = cluster.admin.account("kcp-system/api-syncagent");
    (cluster, server, agent)
}

fn of_workspace(workspace: &str, finalizers: Value) -> Value {
    secret(
        &format!("team-a/{workspace}"),
        json!({"annotations": {"kcp.io/cluster": workspace}, "finalizers": finalizers}),
    )
}

#[test]
fn a_server_in_kcp_marks_nothing_of_another_workspace() {
    let (_cluster, _server, agent) = in_workspace();
    let is_marked =
        |workspace| has_marks(&agent.dry_run(&of_workspace(workspace, json!(["syncagent.kcp.io/cleanup"]))));
    assert_eq!(["provider", "consumer"].map(is_marked), [true, false]);
}

#[test]
fn a_finalizer_of_an_earlier_release_in_another_workspace_goes_with_the_agents() {
    let (_cluster, _server, agent) = in_workspace();
    let ours = "agent.kube-provenance.io/syncagent";
    let held = agent.create(&of_workspace("consumer", json!(["syncagent.kcp.io/cleanup", ours])));
    assert_eq!(holders(&held), ["syncagent"]);
    assert_eq!(holders(&agent.patch(&held, json!({"metadata": {"finalizers": [ours]}}))), [""; 0]);
}

#[test]
fn a_kind_that_the_workspace_does_not_serve_is_not_taken_for_a_source_that_is_gone() {
    let (pair, _) = synced();
    pair.copies.admin.patch(&published(json!({})), json!({"spec": {"projection": {"kind": "Unbound"}}}));
    assert_eq!(pair.audit(REMOTE), json!([["unreadable"], ["ClusterNotRead"]]));
}
