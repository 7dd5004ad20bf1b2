//! The search of all kinds, and what happens when it cannot see one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::Mutex,
};

use serde_json::{Value, json};

use super::{PRUNE, cluster_with_policy, orphan, orphan_in, plan, push_as};
use crate::support::*;

const BUILT_IN: [&str; 5] =
    ["v1", "apps/v1", "admissionregistration.k8s.io/v1", "rbac.authorization.k8s.io/v1", "storage.k8s.io/v1"];

fn users_in(case: &Value) -> impl Iterator<Item = &Value> {
    case["by"].as_array().into_iter().flatten()
}

fn define_kinds_of<'a>(cluster: &Cluster, objects: impl Iterator<Item = &'a Value>) {
    let kind = |object: &'a Value| {
        let scope = if object["metadata"]["namespace"].is_null() { "Cluster" } else { "Namespaced" };
        (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap(), scope)
    };
    let approval = annotations(json!({"api-approved.kubernetes.io": "unapproved, a stand-in"}));
    for (api_version, kind, scope) in BTreeSet::from_iter(objects.map(kind).filter(|it| !BUILT_IN.contains(&it.0))) {
        cluster.define(&merged(&crd(api_version, kind, scope), approval.clone()));
    }
}

fn orphan_for(cluster: &Cluster, case: &Value) -> Value {
    let source = pushing_to(&format!("platform/{}", case["copy"].as_str().unwrap()), "team-a");
    let kind = case["kind"].as_str().unwrap_or("Secret");
    let source = cluster.admin.create(&merged(&source, json!({"kind": kind, "metadata": {"labels": case["labels"]}})));
    let copy = push_as(&cluster.replicator(), &source, "team-a");
    cluster.admin.delete(&source);
    copy
}

/// Why each copy is spared, or what is done with it.
fn reasons(report: &Value) -> BTreeMap<&str, &str> {
    let items = report["items"].as_array().unwrap().iter();
    let reason = |item: &'_ Value| if item["because"].is_null() { "/action" } else { "/because/message" };
    items
        .map(|it| (it["object"]["name"].as_str().unwrap(), it.pointer(reason(it)).unwrap().as_str().unwrap()))
        .collect()
}

#[test]
fn every_use_spares_its_copy_in_a_cluster_and_in_its_dump_and_the_others_go() {
    let cases: Vec<Value> = serde_saphyr::from_str(include_str!("../../fixtures/uses.yaml")).unwrap();
    let (cluster, _server) = Cluster::with_server(&[]);
    define_kinds_of(&cluster, cases.iter().flat_map(users_in));
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets", "configmaps"]})));
    for namespace in ["team-a", "team-b"] {
        cluster.admin.try_create(&object("v1", "ServiceAccount", &format!("{namespace}/default")));
    }
    let copies = Vec::from_iter(cases.iter().map(|case| orphan_for(&cluster, case)));
    cases.iter().flat_map(users_in).for_each(|user| drop(cluster.admin.create(user)));

    let planned = cluster.cli(&["prune", "-A", "--dry-run", "-o", "json"]).json();
    let kinds = cluster.run("kubectl", &["api-resources", "--verbs=list,create", "-o", "name"]).ok();
    let kinds = kinds.trim().replace('\n', ",");
    let dump = cluster.dir().join("dump.json");
    fs::write(&dump, cluster.run("kubectl", &["get", &kinds, "-A", "-o", "json", "--show-managed-fields"]).ok())
        .unwrap();
    let of_dump = cluster.cli(&["prune", "-f", dump.to_str().unwrap(), "--dry-run", "-o", "json"]);
    assert_eq!((of_dump.code, reasons(&of_dump.json())), (0, reasons(&planned)), "{}", of_dump.err);

    cluster.cli(&PRUNE).ok();
    for (case, copy) in cases.iter().zip(&copies) {
        let reason = reasons(&planned)[case["copy"].as_str().unwrap()];
        let user = users_in(case).last().map_or(&case["tool"], |user| &user["metadata"]["name"]);
        let expected =
            if case["match"].is_null() { "delete".into() } else { format!("{}, in ", user.as_str().unwrap()) };
        assert!(reason.contains(&expected), "{}: {reason}", case["copy"]);
        assert_eq!(cluster.admin.find(copy).is_some(), case["match"].is_string(), "{}", case["copy"]);
    }
}

#[test]
fn a_kind_whose_list_fails_spares_the_copy_and_is_named() {
    let cluster = cluster_with_policy();
    let copy = orphan(&cluster, "old");
    for status in [403, 410, 429, 500, 503] {
        let ran = cluster.cli_with_faults(&PRUNE, &|path| path.contains("/queues").then_some(status));
        assert_eq!((ran.code, prune_actions(&ran.json())["team-a/old"].as_str()), (1, "ConsumersNotRead"), "{ran:#?}");
        assert!(
            ran.err.contains("queues.example.org could not be read") && ran.err.contains("--ignore-kind"),
            "{ran:#?}"
        );
    }
    assert!(cluster.admin.find(&copy).is_some());
}

#[test]
fn a_kind_that_the_user_vouches_for_is_not_read() {
    let cluster = cluster_with_policy();
    for spelling in ["queue", "queues.example.org", "example.org"] {
        orphan(&cluster, "old");
        let args = [&PRUNE[..], &["--ignore-kind", spelling]].concat();
        let ran = cluster.cli_with_faults(&args, &|path| path.contains("/queues").then_some(500));
        assert_eq!((ran.code, prune_actions(&ran.json())["team-a/old"].as_str()), (0, "deleted"), "{ran:#?}");
    }
}

#[test]
fn stores_that_cannot_be_read_can_be_vouched_for_too() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    let spec = json!({"secretStoreRef": {"name": "vault"}, "data": [{"remoteRef": {"key": "login"}}]});
    cluster
        .admin
        .create(&merged(&object("external-secrets.io/v1", "ExternalSecret", "team-b/login"), json!({"spec": spec})));
    let action_with = |more: &[&str]| {
        let ran =
            cluster.cli_with_faults(&[&PRUNE, more].concat(), &|path| path.contains("/secretstores").then_some(403));
        prune_actions(&ran.json())["team-a/old"].clone()
    };
    assert_eq!([action_with(&[]), action_with(&["--ignore-kind", "secretstores"])], ["ConsumersNotRead", "deleted"]);
}

#[test]
fn a_kind_that_stays_in_its_namespace_spares_only_the_copies_where_it_is_unseen() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    orphan_in(&cluster, "team-b", "other");
    let ran = cluster.cli_with_faults(&PRUNE, &|path| path.contains("/team-b/resourcequotas").then_some(403));
    assert_eq!(
        prune_actions(&ran.json()),
        state_map(&[("team-a/old", "deleted"), ("team-b/other", "ConsumersNotRead")])
    );
}

#[test]
fn the_search_reads_no_events_and_no_namespace_that_cannot_matter() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    let paths = Mutex::new(Vec::new());
    let note = |path: &str| {
        paths.lock().unwrap().push(path.split('?').next().unwrap().to_owned());
        None
    };
    cluster.cli_with_faults(&["prune", "-A", "--dry-run"], &note).ok();
    let mut paths = paths.into_inner().unwrap();
    paths.retain(|path| path.ends_with("/events") || path.ends_with("/endpoints"));
    assert_eq!(paths, ["/api/v1/namespaces/team-a/endpoints"]);
}

#[test]
fn a_group_that_hangs_is_given_up_and_spares_the_copy() {
    let cluster = cluster_with_policy();
    orphan(&cluster, "old");
    let hang = |path: &str| {
        if path.contains("/example.org/") {
            // The command has given up by then.
            std::thread::sleep(std::time::Duration::from_secs(4));
        }
        None
    };
    let ran = cluster.cli_with_faults(&[&PRUNE[..], &["--request-timeout=3s"]].concat(), &hang);
    assert_eq!(prune_actions(&ran.json())["team-a/old"], "ConsumersNotRead");
    assert!(ran.err.contains("example.org") && ran.err.contains("not answering"), "{ran:#?}");
}

/// An aggregated API whose Service does not exist.
fn register_a_dead_api(cluster: &Cluster, group: &str) {
    let service = json!({"namespace": "platform", "name": "absent"});
    let spec = json!({"group": group, "version": "v1", "service": service, "insecureSkipTLSVerify": true, "groupPriorityMinimum": 1, "versionPriority": 1});
    cluster.admin.create(&merged(
        &object("apiregistration.k8s.io/v1", "APIService", &format!("v1.{group}")),
        json!({"spec": spec}),
    ));
}

#[test]
fn an_api_that_is_down_or_not_served_spares_the_copy_unless_it_has_only_figures() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    let definition = crd("example.org/v1", "Vault", "Cluster");
    cluster.define(&definition);
    orphan(&cluster, "old");

    register_a_dead_api(&cluster, "metrics.k8s.io");
    register_a_dead_api(&cluster, "widgets.example.com");
    let is_named = |words: &str| cluster.cli(&["prune", "-A", "--dry-run"]).err.contains(words);
    until("the dead API to be named", || is_named("the API group widgets.example.com is not answering"));
    assert_eq!(plan(&cluster, &[])["team-a/old"], "ConsumersNotRead");
    assert!(cluster.cli(&["doctor"]).out.contains("the API group widgets.example.com is not answering"));
    let vouched = ["--ignore-kind", "widgets.example.com"];
    assert_eq!(plan(&cluster, &vouched)["team-a/old"], "delete");

    let unserved = merged(&definition["spec"]["versions"][0], json!({"served": false}));
    cluster.admin.patch(&definition, json!({"spec": {"versions": [unserved]}}));
    until("the kind to be named", || {
        is_named("vaults.example.org could not be read in all namespaces: the kind is not served")
    });
    assert_eq!(plan(&cluster, &vouched)["team-a/old"], "ConsumersNotRead");
}
