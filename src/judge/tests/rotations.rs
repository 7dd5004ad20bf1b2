//! When a rotation that passes through operators is done.

use serde_json::{Value, json};

use crate::{
    inventory::{self, Clusters, Inventory},
    judge::{
        family::Family,
        rotation::{Holdup, holdups},
    },
    object::Address,
    testing::{clusters::*, merged},
};

const ESO: &str = "external-secrets.io/v1";
const BEFORE: &str = "2026-03-01T07:59:59Z";
const ROTATED: &str = "2026-03-01T08:00:00Z";
const AFTER: &str = "2026-03-01T08:00:01Z";
const OLD: &str = "b2xk";
const NEW: &str = "bmV3";
const DONE: [&str; 0] = [];

fn object(api_version: &str, kind: &str, place: &str, body: Value) -> Value {
    let (namespace, name) = place.split_once('/').unwrap_or(("", place));
    let metadata = json!({"namespace": namespace, "name": name, "uid": format!("{kind}{place}"), "resourceVersion": "1", "generation": 1});
    merged(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), body)
}

fn secret_by(manager: &str, place: &str, value: &str, written: &str) -> Value {
    let entry = json!({"manager": manager, "time": written, "fieldsV1": {"f:data": {"f:password": {}}}});
    let metadata = json!({"managedFields": [entry], "labels": {"reconcile.external-secrets.io/managed": "true"}});
    object("v1", "Secret", place, json!({"metadata": metadata, "data": {"password": value}}))
}

fn secret(place: &str, value: &str) -> Value {
    secret_by("operator", place, value, ROTATED)
}

fn source() -> Value {
    merged(&secret("platform/db", NEW), json!({"metadata": {"labels": null}}))
}

fn owned(owner: &Value, secret: &Value) -> Value {
    let Value::Object(metadata) = &owner["metadata"] else { unreachable!() };
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    merged(secret, json!({"metadata": {"labels": null, "ownerReferences": [reference]}}))
}

fn synced_at(time: &str) -> Value {
    json!({"refreshTime": time, "syncedResourceVersion": "1-0", "conditions": [{"type": "Ready", "status": "True"}]})
}

fn external_secret(store: &str, refreshed: &str, spec: Value) -> Value {
    let data = [json!({"secretKey": "password", "remoteRef": {"key": "db", "property": "password"}})];
    let usual = json!({"secretStoreRef": {"kind": "ClusterSecretStore", "name": store}, "data": data});
    object(ESO, "ExternalSecret", "team/db", json!({"spec": merged(&usual, spec), "status": synced_at(refreshed)}))
}

fn push_secret(store: &str, refreshed: &str, more: Value) -> Value {
    let spec = json!({
        "secretStoreRefs": [{"kind": "ClusterSecretStore", "name": store}],
        "selector": {"secret": {"name": "db"}},
        "data": [{"match": {"remoteRef": {"remoteKey": "db"}}}],
    });
    object(ESO, "PushSecret", "platform/db", json!({"spec": merged(&spec, more), "status": synced_at(refreshed)}))
}

fn failing(resource: &Value) -> Value {
    merged(resource, json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}))
}

fn clusters(objects: &[Value]) -> Clusters {
    let store = |name, provider| object(ESO, "ClusterSecretStore", name, json!({"spec": {"provider": provider}}));
    let always = [
        object("v1", "Namespace", "platform", json!({})),
        object("v1", "Namespace", "team", json!({})),
        store("platform", json!({"kubernetes": {"remoteNamespace": "platform"}})),
        store("team", json!({"kubernetes": {"remoteNamespace": "team"}})),
        store(
            "by-url",
            json!({"kubernetes": {"remoteNamespace": "platform", "server": {"url": "https://lb.example"}}}),
        ),
        store("vault", json!({"vault": {}})),
        source(),
    ];
    let inventory = at_once(Inventory::open(Box::new(dump(&[&always, objects].concat())), "home", None)).unwrap();
    Clusters::new(inventory, Vec::new(), None).unwrap()
}

fn describe(family: &Family) -> Vec<String> {
    let describe = |holdup| match holdup {
        Holdup::Behind(link) | Holdup::Upstream(link) => format!("{} {}", link.object, link.causes()[0].code()),
        Holdup::Unproven(link) => format!("{} {:?}", link.object, link.finding.as_ref().unwrap().unproven),
        Holdup::NoSource | Holdup::NoCopies | Holdup::Unseen => format!("{:?}", family.unseen),
    };
    holdups(family).into_iter().map(describe).collect()
}

fn waiting_on(kind: &str, place: &str, objects: &[Value]) -> Vec<String> {
    let mut clusters = clusters(objects);
    let kind = clusters.home.resolve(kind).unwrap();
    let (namespace, name) = place.split_once('/').unwrap();
    let root = Address { resource: kind.resource.clone(), namespace: namespace.into(), name: name.into() };
    describe(&at_once(inventory::family(&mut clusters, &kind, &root)).unwrap())
}

fn waiting_on_source(objects: &[Value]) -> Vec<String> {
    waiting_on("secret", "platform/db", objects)
}

fn waiting_on_key(objects: &[Value]) -> Vec<String> {
    describe(&at_once(inventory::family_of_key(&mut clusters(objects), &"db".into(), ROTATED.parse().ok())).unwrap())
}

#[test]
fn an_operators_resource_is_done_once_it_reports_a_sync_of_its_present_spec() {
    let resource = external_secret("vault", BEFORE, json!({}));
    let waiting = |resource| waiting_on("externalsecret", "team/db", &[resource, secret("team/db", NEW)]);
    assert_eq!(waiting(resource.clone()), DONE);
    assert_eq!(waiting(failing(&resource)), ["Secret team/db OperatorFailed"]);
    let edited = merged(&resource, json!({"metadata": {"generation": 2}}));
    assert_eq!(waiting(edited), ["Secret team/db GenerationNotObserved"]);
}

#[test]
fn an_owner_without_a_profile_is_done_only_by_a_report_of_its_present_generation() {
    let ready = |status| json!([{"type": "Ready", "status": status}]);
    for (status, holdups) in [
        (json!({"conditions": ready("True"), "observedGeneration": 2}), &DONE[..]),
        (json!({"conditions": ready("True")}), &["Secret team/db Some(NoGeneration)"]),
        (json!({"conditions": ready("True"), "observedGeneration": 7}), &["Secret team/db Some(NoGeneration)"]),
        (json!({"conditions": ready("Unknown"), "observedGeneration": 2}), &["Secret team/db Some(NoReport)"]),
        (json!({"conditions": "Ready", "message": "Healthy"}), &["Secret team/db Some(NoReport)"]),
    ] {
        let owner =
            object("example.org/v1", "Database", "team/db", json!({"metadata": {"generation": 2}, "status": status}));
        let objects = [owned(&owner, &secret("team/db", NEW)), owner];
        assert_eq!(waiting_on("database", "team/db", &objects), holdups, "{status}");
    }
}

#[test]
fn a_secret_is_not_done_while_an_operator_above_it_fails() {
    let objects = [failing(&external_secret("vault", AFTER, json!({}))), secret("team/db", OLD)];
    assert_eq!(waiting_on("secret", "team/db", &objects), ["Secret team/db OperatorFailed"]);
}

#[test]
fn a_reader_holds_a_rotation_up_under_every_creation_policy_until_it_has_read_again() {
    for policy in ["Owner", "Orphan", "Merge"] {
        let reader = |refreshed| external_secret("platform", refreshed, json!({"target": {"creationPolicy": policy}}));
        let behind = waiting_on_source(&[reader(BEFORE), secret("team/db", OLD)]);
        assert_eq!(behind, ["ExternalSecret team/db SourceChanged"], "{policy}");
        assert_eq!(waiting_on_source(&[reader(AFTER), secret("team/db", "c2hhcGVk")]), DONE, "{policy}");
    }
}

#[test]
fn a_refresh_in_the_second_of_the_change_is_judged_by_content() {
    let extract = json!({"data": null, "dataFrom": [{"extract": {"key": "db"}}]});
    for spec in [json!({}), extract] {
        let waiting =
            |value| waiting_on_source(&[external_secret("platform", ROTATED, spec.clone()), secret("team/db", value)]);
        assert_eq!(waiting(NEW), DONE);
        assert_eq!(waiting(OLD), ["ExternalSecret team/db None"]);
    }
}

#[test]
fn content_does_not_agree_while_a_key_that_the_source_lost_is_still_there() {
    let reader = external_secret("platform", ROTATED, json!({"data": null, "dataFrom": [{"extract": {"key": "db"}}]}));
    let target = merged(&secret("team/db", NEW), json!({"data": {"leaked": OLD}}));
    assert_eq!(waiting_on_source(&[reader, target]), ["ExternalSecret team/db None"]);
}

#[test]
fn a_search_holds_a_rotation_up_only_if_it_may_find_the_source() {
    let waiting = |find, refreshed| {
        let reader = external_secret("platform", refreshed, json!({"data": null, "dataFrom": [{"find": find}]}));
        waiting_on_source(&[reader, secret("team/db", OLD)])
    };
    assert_eq!(waiting(json!({"name": {"regexp": "^d"}}), BEFORE), ["ExternalSecret team/db None"]);
    assert_eq!(waiting(json!({"name": {"regexp": "^d"}}), AFTER), DONE);
    assert_eq!(waiting(json!({"name": {"regexp": "^x"}}), BEFORE), DONE);
    assert_eq!(waiting(json!({"tags": {"no": "such"}}), BEFORE), DONE);
}

#[test]
fn a_store_with_another_url_may_read_this_cluster() {
    let objects = [external_secret("by-url", BEFORE, json!({})), secret("team/db", OLD)];
    assert_eq!(waiting_on_source(&objects), ["ExternalSecret team/db None"]);
}

#[test]
fn an_immutable_target_is_never_done_although_its_operator_reports_a_sync() {
    let reader = external_secret("platform", AFTER, json!({"target": {"immutable": true}}));
    assert_eq!(waiting_on_source(&[reader, secret("team/db", OLD)]), ["Secret team/db Some(Frozen)"]);
}

#[test]
fn a_reader_that_states_no_time_cannot_be_told_to_have_caught_up() {
    let sources = json!({"spec": {"sources": [{"secret": {"name": "db"}}]}});
    let bundle = object("trust.cert-manager.io/v1alpha1", "Bundle", "roots", sources);
    assert_eq!(waiting_on_source(&[bundle]), ["Bundle roots Some(NoSyncTime)"]);
    let from = json!({"data": {"valueFrom": {"secretKeyRef": {"namespace": "platform", "name": "db"}}}, "matchNamespace": ["none"]});
    let shared = object("clustersecret.io/v1", "ClusterSecret", "shared", from);
    assert_eq!(waiting_on_source(&[shared]), ["ClusterSecret shared Some(NoSyncTime)"]);
}

#[test]
fn a_push_holds_a_rotation_up_until_it_has_been_repeated() {
    assert_eq!(waiting_on_source(&[push_secret("vault", BEFORE, json!({}))]), ["PushSecret platform/db SourceChanged"]);
    assert_eq!(waiting_on_source(&[push_secret("vault", AFTER, json!({}))]), DONE);
    assert_eq!(
        waiting_on_source(&[failing(&push_secret("vault", AFTER, json!({})))]),
        ["PushSecret platform/db OperatorFailed"]
    );
    assert_eq!(waiting_on_source(&[push_secret("team", ROTATED, json!({})), secret("team/db", NEW)]), DONE);
}

#[test]
fn a_push_that_leaves_what_is_there_is_never_done() {
    let once = push_secret("vault", AFTER, json!({"updatePolicy": "IfNotExists"}));
    assert_eq!(waiting_on_source(&[once]), ["PushSecret platform/db Some(Pinned)"]);
}

#[test]
fn a_reader_of_a_pushed_key_must_read_it_after_the_push() {
    let waiting = |refreshed| {
        let reader = external_secret("vault", refreshed, json!({}));
        waiting_on_source(&[push_secret("vault", AFTER, json!({})), reader, secret("team/db", OLD)])
    };
    assert_eq!(waiting(AFTER), ["ExternalSecret team/db None"]);
    assert_eq!(waiting("2026-03-01T08:00:02Z"), DONE);
}

#[test]
fn a_key_is_done_once_each_reader_has_synced_since_it_changed() {
    let waiting =
        |refreshed, spec| waiting_on_key(&[external_secret("vault", refreshed, spec), secret("team/db", NEW)]);
    assert_eq!(waiting(ROTATED, json!({})), ["ExternalSecret team/db None"]);
    assert_eq!(waiting(AFTER, json!({})), DONE);
    let pinned = json!({"data": [{"secretKey": "password", "remoteRef": {"key": "db", "version": "3"}}]});
    assert_eq!(waiting(AFTER, pinned), ["ExternalSecret team/db Some(Pinned)"]);
}

#[test]
fn a_reader_of_a_key_that_states_no_time_goes_by_its_own_write() {
    let spec = json!({"mount": "kv", "path": "db", "destination": {"name": "db", "create": true}});
    let status = json!({"lastGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]});
    let reader = object(
        "secrets.hashicorp.com/v1beta1",
        "VaultStaticSecret",
        "team/db",
        json!({"spec": spec, "status": status}),
    );
    let waiting = |manager, written| {
        waiting_on_key(&[reader.clone(), owned(&reader, &secret_by(manager, "team/db", NEW, written))])
    };
    assert_eq!(waiting("vault-secrets-operator", AFTER), DONE);
    for (manager, written) in [("vault-secrets-operator", BEFORE), ("kubectl-edit", AFTER)] {
        assert_eq!(waiting(manager, written), ["VaultStaticSecret team/db Some(NoSyncTime)"]);
    }
}
