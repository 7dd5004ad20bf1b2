//! What spares a copy.

use serde_json::json;

use super::{cluster_with_policy, orphan, orphan_in, plan, push_as};
use crate::support::*;

#[track_caller]
fn assert_plan(cluster: &Cluster, more: &[&str], action: &str) {
    assert_eq!(plan(cluster, more), state_map(&[("team-a/old", action)]));
}

#[test]
fn a_copy_without_a_record_goes_only_when_that_is_asked_for() {
    let cluster = cluster_with_policy();
    orphan_in(&cluster, "team-out", "old");
    assert_eq!(plan(&cluster, &[])["team-out/old"], "NoRecord");
    assert_eq!(plan(&cluster, &["--include-unmarked"])["team-out/old"], "delete");
}

#[test]
fn an_untargeted_copy_goes_only_when_that_is_asked_for() {
    let cluster = cluster_with_policy();
    let source = cluster.admin.create(&pushing_to("platform/old", "team-a"));
    push_as(&cluster.replicator(), &source, "team-a");
    cluster.admin.patch(&source, annotations(json!({REPLICATE_TO: "nowhere"})));
    assert_eq!(plan(&cluster, &[]), state_map(&[]));
    cluster.cli(&["prune", "-A", "--yes", "--state", "orphaned,untargeted"]).ok();
    assert!(cluster.admin.find(&pushed(&source, "team-a")).is_none());
}

#[test]
fn a_tenants_label_spares_it() {
    let cluster = cluster_with_policy();
    cluster.admin.named("tenant").patch(&orphan(&cluster, "old"), labels(json!({"keep": "this"})));
    assert_plan(&cluster, &[], "OtherFieldManager");
}

#[test]
fn a_copy_whose_managed_fields_were_cleared_is_spared() {
    let cluster = cluster_with_policy();
    cluster.admin.patch(&orphan(&cluster, "old"), json!({"metadata": {"managedFields": [{}]}}));
    assert_plan(&cluster, &[], "AuthorshipUnknown");
}

#[test]
fn a_key_that_the_copier_does_not_list_spares_it_under_any_manager() {
    let cluster = cluster_with_policy();
    let disguised = cluster.admin.named("tenant").with_manager("kubernetes-replicator");
    disguised.patch(&orphan(&cluster, "old"), json!({"data": {"mine": "bWluZQ=="}}));
    assert_plan(&cluster, &[], "OtherKey");
}

#[test]
fn an_unknown_field_manager_is_believed_if_the_write_was_witnessed_or_the_user_vouches() {
    let cluster = cluster_with_policy();
    let source = cluster.admin.create(&pushing_to("platform/old", "team-a,team-out"));
    for namespace in ["team-a", "team-out"] {
        push_as(&cluster.replicator().with_manager("renamed"), &source, namespace);
    }
    cluster.admin.delete(&source);
    let expected = state_map(&[("team-a/old", "delete"), ("team-out/old", "OtherFieldManager")]);
    assert_eq!(plan(&cluster, &["--include-unmarked"]), expected);
    assert_eq!(plan(&cluster, &["--include-unmarked", "--copier-manager", "renamed"])["team-out/old"], "delete");
}

#[test]
fn a_profile_that_lists_no_field_manager_has_its_witnessed_copies_pruned() {
    let cluster = Cluster::shared();
    let by_annotation = json!({"by": "reference", "scope": "sameNamespace", "proof": "agent", "name": {"annotation": "example.org/of"}});
    let custom = json!({"resources": ["secrets"], "locators": [by_annotation]});
    cluster.serve("tool", json!({"profile": "custom", "custom": custom, "agent": {"users": ["tool"]}}));
    let source = cluster.admin.create(&secret("team-a/original", json!({})));
    for manager in ["tool", "kubectl-create"] {
        let copy = secret(&format!("team-a/by-{manager}"), json!({"annotations": {"example.org/of": "original"}}));
        cluster.admin.named("tool").with_manager(manager).create(&copy);
    }
    cluster.admin.delete(&source);
    let expected = [("team-a/by-tool", "delete"), ("team-a/by-kubectl-create", "OtherFieldManager")];
    assert_eq!(plan(&cluster, &[]), state_map(&expected));
}

#[test]
fn a_copy_that_another_source_now_targets_is_spared() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    cluster.admin.create(&pushing_to("elsewhere/old", "team-a"));
    assert_plan(&cluster, &[], "StillTargeted");
}

#[test]
fn the_source_of_another_copy_is_spared() {
    let cluster = cluster_with_policy();
    let markers = merged(&replicator_markers(&orphan(&cluster, "old")), json!({REPLICATE_FROM: "team-a/old"}));
    cluster.replicator().create(&secret("team-b/pulled", json!({"annotations": markers})));
    assert_plan(&cluster, &[], "ReferredTo");
}

#[test]
fn the_owner_of_an_object_of_any_kind_is_spared() {
    let cluster = cluster_with_policy();
    let owned = json!({"metadata": owned_by(&orphan(&cluster, "old"))});
    cluster.admin.create(&merged(&object("example.org/v1", "Queue", "team-a/orders"), owned));
    assert_plan(&cluster, &[], "ReferredTo");
}

#[test]
fn a_copy_is_spared_if_a_kind_that_might_depend_on_it_cannot_be_listed() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let dependent = cluster
        .admin
        .create(&merged(&object("example.org/v1", "Queue", "team-a/orders"), json!({"metadata": owned_by(&copy)})));
    let served = cluster.admin.read("/apis");
    let named = served["groups"].as_array().unwrap().iter().map(|group| group["name"].as_str().unwrap());
    let groups = Vec::from_iter(named.filter(|group| *group != "example.org").chain([""]));
    cluster.grant_tenant(None, json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]));
    let ran = cluster.cli_as("tenant", &["prune", "-A", "--yes"]);
    assert!(ran.code == 1 && ran.err.contains("queues.example.org"), "{ran:?}");
    assert!(cluster.admin.find(&copy).is_some() && cluster.admin.find(&dependent).is_some());
}

#[test]
fn a_kind_whose_referrers_are_not_known_is_spared() {
    let cluster = cluster_with_policy();
    let source = merged(&object("v1", "ServiceAccount", "platform/old"), annotations(json!({REPLICATE_TO: "team-a"})));
    push_as(&cluster.replicator(), &cluster.admin.create(&source), "team-a");
    cluster.admin.delete(&source);
    assert_plan(&cluster, &[], "KindNotPruned");
}

#[test]
fn nothing_goes_while_the_policies_cannot_be_read() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    let groups = ["", "apps", "batch", "networking.k8s.io", "storage.k8s.io"];
    cluster.grant_tenant(None, json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]));
    assert_eq!(cluster.cli_as("tenant", &["prune", "-A", "--yes"]).code, 1);
    assert!(cluster.admin.find(&copy).is_some());
}

/// The plan of a user who may do anything in these API groups, and read Namespaces or not.
fn plan_of_tenant(cluster: &Cluster, core: &[&str], leaving_out: &str) -> Ran {
    let groups = [
        "apps",
        "batch",
        "external-secrets.io",
        "gateway.networking.k8s.io",
        "kube-provenance.io",
        "networking.k8s.io",
        "storage.k8s.io",
    ];
    let groups = Vec::from_iter(groups.into_iter().filter(|group| *group != leaving_out));
    let rule =
        |groups: &[&str], resources: &[&str]| json!({"apiGroups": groups, "resources": resources, "verbs": ["*"]});
    cluster.grant_tenant(None, json!([rule(&groups, &["*"]), rule(&[""], core)]));
    cluster.cli_as("tenant", &["prune", "-A", "--dry-run", "-o", "json"])
}

#[test]
fn a_secret_is_spared_if_an_external_secret_might_read_it() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    let ran = plan_of_tenant(&cluster, &["*"], "external-secrets.io");
    assert_eq!(prune_actions(&ran.json())["team-a/old"], "ConsumersNotRead");
    assert!(ran.code == 1 && ran.err.contains(" externalsecrets.external-secrets.io"), "{ran:?}");
}

#[test]
fn a_copy_is_spared_if_it_is_unknown_what_a_namesake_targets() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    cluster.admin.create(&secret(
        "elsewhere/old",
        json!({"annotations": {"replicator.v1.mittwald.de/replicate-to-matching": "a=b"}}),
    ));
    let ran = plan_of_tenant(&cluster, &["secrets", "configmaps"], "");
    assert_eq!(prune_actions(&ran.json())["team-a/old"], "TargetsUnknown");
}

#[test]
fn a_misspelt_reference_in_a_policy_spares_every_copy() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    let reference = json!({"from": "databases.exmaple.org", "to": "secrets", "namePath": "spec.secretName"});
    cluster.admin.create(&policy(
        "declares",
        replicator_spec(json!({"observe": true, "finalizer": {"references": [reference]}})),
    ));
    assert_plan(&cluster, &[], "ConsumersNotRead");
}
