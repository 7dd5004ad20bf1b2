//! When a rotation that passes through operators is done.

use serde_json::{Value, json};

use crate::{
    inventory::{self, Changed, Clusters, Inventory},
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
const LATER: &str = "2026-03-01T08:00:02Z";
const UNSURE: &str = "ExternalSecret team/db Some(OrderUnknown)";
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
    ];
    let is_source = |it: &Value| it["metadata"]["uid"] == source()["metadata"]["uid"];
    let source = Vec::from_iter((!objects.iter().any(is_source)).then(source));
    let inventory =
        at_once(Inventory::open(Box::new(dump(&[&always, &source[..], objects].concat())), "home", None)).unwrap();
    Clusters::new(inventory, Vec::new(), None).unwrap()
}

fn describe(family: &Family) -> Vec<String> {
    let describe = |holdup| match holdup {
        Holdup::Behind(link) | Holdup::Upstream(link) if let Some(cause) = link.causes().first() => {
            format!("{} {}", link.object, cause.code())
        }
        Holdup::Behind(link) | Holdup::Upstream(link) | Holdup::Unproven(link) => {
            format!("{} {:?}", link.object, link.finding.as_ref().unwrap().unproven)
        }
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
    waiting_on_key_in(clusters(objects), Changed::Before(ROTATED.parse().unwrap()))
}

fn waiting_on_key_in(mut clusters: Clusters, changed: Changed) -> Vec<String> {
    describe(&at_once(inventory::family_of_key(&mut clusters, &"db".into(), Some(changed))).unwrap())
}

fn at_version(object: &Value, version: &str) -> Value {
    merged(object, json!({"metadata": {"resourceVersion": version}}))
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
        assert_eq!(waiting(OLD), [UNSURE]);
    }
}

#[test]
fn content_does_not_agree_while_a_key_that_the_source_lost_is_still_there() {
    let reader = external_secret("platform", ROTATED, json!({"data": null, "dataFrom": [{"extract": {"key": "db"}}]}));
    let target = merged(&secret("team/db", NEW), json!({"data": {"leaked": OLD}}));
    assert_eq!(waiting_on_source(&[reader, target]), [UNSURE]);
}

#[test]
fn a_search_holds_a_rotation_up_only_if_it_may_find_the_source() {
    let waiting = |find, refreshed| {
        let reader = external_secret("platform", refreshed, json!({"data": null, "dataFrom": [{"find": find}]}));
        waiting_on_source(&[reader, secret("team/db", OLD)])
    };
    assert_eq!(waiting(json!({"name": {"regexp": "^d"}}), BEFORE), [UNSURE]);
    assert_eq!(waiting(json!({"name": {"regexp": "^d"}}), AFTER), DONE);
    assert_eq!(waiting(json!({"name": {"regexp": "^x"}}), BEFORE), DONE);
    assert_eq!(waiting(json!({"tags": {"no": "such"}}), BEFORE), DONE);
}

#[test]
fn a_store_with_another_url_may_read_this_cluster() {
    let objects = [external_secret("by-url", BEFORE, json!({})), secret("team/db", OLD)];
    assert_eq!(waiting_on_source(&objects), [UNSURE]);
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
    assert_eq!(waiting(LATER), DONE);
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

#[test]
fn a_write_that_moves_no_time_holds_a_reader_up_until_it_has_synced_at_a_later_version() {
    let reader = external_secret("platform", AFTER, json!({"data": null, "dataFrom": [{"extract": {"key": "db"}}]}));
    let target = merged(&secret("team/db", NEW), json!({"data": {"leaked": OLD}}));
    let waiting = |reader| waiting_on_source(&[at_version(&source(), "5"), reader, target.clone()]);
    assert_eq!(waiting(at_version(&reader, "4")), [UNSURE]);
    assert_eq!(waiting(at_version(&reader, "6")), DONE);
    let annotated = json!({"metadata": {"managedFields": [{"manager": "kubectl-annotate", "time": LATER}]}});
    assert_eq!(waiting(merged(&at_version(&reader, "6"), annotated)), [UNSURE]);
}

#[test]
fn a_key_is_not_done_while_a_resource_that_pushes_it_fails_or_is_behind() {
    let waiting =
        |pusher| waiting_on_key(&[pusher, external_secret("vault", LATER, json!({})), secret("team/db", OLD)]);
    assert_eq!(waiting(push_secret("vault", BEFORE, json!({}))), ["PushSecret platform/db SourceChanged"]);
    assert_eq!(waiting(failing(&push_secret("vault", AFTER, json!({})))), ["PushSecret platform/db OperatorFailed"]);
    assert_eq!(waiting(push_secret("vault", AFTER, json!({}))), DONE);
}

#[test]
fn a_key_has_its_value_only_from_the_last_push_unless_the_user_gives_a_time() {
    let objects =
        [push_secret("vault", LATER, json!({})), external_secret("vault", AFTER, json!({})), secret("team/db", OLD)];
    assert_eq!(waiting_on_key(&objects), ["ExternalSecret team/db None"]);
    assert_eq!(waiting_on_key_in(clusters(&objects), Changed::By(ROTATED.parse().unwrap())), DONE);
}

#[test]
fn a_repeated_push_does_not_undo_a_rotation_whose_value_has_arrived() {
    let one_value = json!({"data": [{"match": {"secretKey": "password", "remoteRef": {"remoteKey": "db"}}}]});
    let whole_key = json!({"data": [{"secretKey": "password", "remoteRef": {"key": "db"}}]});
    for (pushed, read) in [(json!({}), json!({})), (one_value, whole_key)] {
        let resources = [push_secret("vault", LATER, pushed), external_secret("vault", AFTER, read)];
        let waiting = |value| waiting_on_source(&[&resources[..], &[secret("team/db", value)]].concat());
        assert_eq!(waiting(NEW), DONE);
        assert_eq!(waiting(OLD), ["ExternalSecret team/db None"]);
    }
}

#[test]
fn a_push_through_another_url_is_followed_into_this_cluster() {
    let to_other_name = json!({"data": [{"match": {"remoteRef": {"remoteKey": "pushed"}}}]});
    let onward = json!({"data": [{"secretKey": "password", "remoteRef": {"key": "pushed", "property": "password"}}]});
    let objects = [
        push_secret("by-url", AFTER, to_other_name),
        merged(&secret("platform/pushed", NEW), json!({"metadata": {"labels": null}})),
        external_secret("platform", BEFORE, onward),
        secret("team/db", OLD),
    ];
    assert_eq!(waiting_on_source(&objects), ["ExternalSecret team/db SourceChanged"]);
}

#[test]
fn a_secret_is_not_done_before_its_operator_has_seen_its_resource() {
    let unseen = merged(&external_secret("vault", AFTER, json!({})), json!({"status": null}));
    let waiting = waiting_on("secret", "team/db", &[unseen, secret("team/db", OLD)]);
    assert!(waiting.contains(&"Secret team/db Some(NotSeen)".into()), "{waiting:?}");
}

#[test]
fn a_secret_is_not_done_while_an_edit_has_not_reached_the_resource_above_it() {
    let resource = external_secret("vault", AFTER, json!({"refreshInterval": "1h0m0s"}));
    let waiting = |edit| {
        let spec = json!({"namespaces": ["team"], "externalSecretSpec": merged(&resource["spec"], edit)});
        let parent = object(ESO, "ClusterExternalSecret", "db", json!({"spec": spec}));
        let mut waiting = waiting_on("secret", "team/db", &[owned(&parent, &resource), parent, secret("team/db", OLD)]);
        waiting.retain(|it| it.starts_with("ExternalSecret"));
        waiting
    };
    assert_eq!(waiting(json!({"refreshInterval": "1h", "target": {"immutable": false}})), DONE);
    let other_store = json!({"secretStoreRef": {"name": "new"}});
    assert_eq!(waiting(other_store), ["ExternalSecret team/db GenerationNotObserved"]);
}

#[test]
fn a_reader_whose_store_is_gone_may_have_read_a_secret_of_that_name() {
    assert_eq!(waiting_on_source(&[external_secret("deleted", BEFORE, json!({})), secret("team/db", OLD)]), [UNSURE]);
}

#[test]
fn a_secret_that_its_resource_wrote_under_an_earlier_name_holds_a_rotation_up() {
    let reader = external_secret("platform", AFTER, json!({"target": {"creationPolicy": "Orphan"}}));
    let waiting = |resource| {
        let former = secret_by(&format!("externalsecrets.external-secrets.io/{resource}"), "team/former", OLD, BEFORE);
        waiting_on_source(&[reader.clone(), secret("team/db", NEW), former])
    };
    assert_eq!(waiting("db"), ["Secret team/former SourceUndisclosed"]);
    assert_eq!(waiting("another"), DONE);
}

#[test]
fn a_secret_that_its_resource_has_stopped_writing_is_never_done_and_not_left_behind() {
    let idle = external_secret("vault", AFTER, json!({"target": {"creationPolicy": "None"}}));
    let objects = [owned(&idle, &secret("team/db", OLD)), idle];
    assert_eq!(waiting_on("externalsecret", "team/db", &objects), ["Secret team/db Some(Frozen)"]);
}

#[test]
fn a_reader_of_an_excepted_store_holds_nothing_up() {
    let by_token = object("secrets.doppler.com/v1alpha1", "DopplerSecret", "team/env", json!({"spec": {}}));
    let objects = [by_token, external_secret("vault", AFTER, json!({})), secret("team/db", NEW)];
    assert_eq!(waiting_on_key(&objects), ["DopplerSecret team/env Some(NoSyncTime)"]);
    let mut clusters = clusters(&objects);
    clusters.excepted_stores.push("Doppler".into());
    assert_eq!(waiting_on_key_in(clusters, Changed::Before(ROTATED.parse().unwrap())), DONE);
}

#[test]
fn a_stub_that_the_source_refuses_holds_nothing_up() {
    let asking = json!({"metadata": {"annotations": {"replicator.v1.mittwald.de/replicate-from": "platform/db"}}});
    assert_eq!(waiting_on_source(&[object("v1", "Secret", "team/stub", asking)]), DONE);
}
