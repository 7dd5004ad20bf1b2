use serde_json::{Value, json};

use crate::{
    consumers::{Consumer, History, Match, Referrers, Search, Vocabulary},
    inventory::Inventory,
    object::{Address, Kind, Object},
    testing::{
        clusters::{at_once, dump},
        merged, metadata_of,
    },
};

pub(super) fn db() -> Address {
    Address { resource: "secrets".into(), namespace: "team".into(), name: "db".into() }
}

pub(super) fn search() -> Search {
    let vocabulary = Vocabulary {
        namespaces: ["other", "secrets"].map(Into::into).into(),
        kinds: ["Secret", "ConfigMap", "Service"].map(Into::into).into(),
    };
    let labelled = Object { labels: [("app", "shop")].into_iter().collect(), ..Object::default() };
    Search::new(vec![(db(), Some(labelled))], vocabulary).unwrap()
}

/// Of the Secret `team/db`.
fn consumers_in(api_version: &str, kind: &str, namespace: &str, body: Value) -> Vec<Consumer> {
    let body = merged(&json!({"metadata": {"namespace": namespace, "name": "user"}}), body);
    let kind = Kind::guessed(api_version, kind, !namespace.is_empty());
    let referrer = search().examine(&kind, &metadata_of(&body), &body.to_string()).unwrap();
    Referrers::new(Vec::from_iter(referrer), Vec::new()).consumers_of(
        &db(),
        &History::default(),
        k8s_openapi::jiff::Timestamp::UNIX_EPOCH,
    )
}

fn match_in(namespace: &str, spec: Value) -> Option<Match> {
    consumers_in("example.org/v1", "Widget", namespace, json!({"spec": spec})).first().map(|it| it.found)
}

#[test]
fn a_name_counts_alone_with_its_namespace_in_a_list_and_in_an_argument() {
    for text in [
        "db",
        "team/db",
        "a,db,b",
        "--from=db",
        "a db",
        "x:\ndb\n",
        "secrets/db",
        "db/key",
        "[\"db\"]",
        "é db",
        "${X:-db}",
    ] {
        assert!(match_in("team", json!({"x": text})).is_some(), "{text}");
    }
}

#[test]
fn a_part_of_a_longer_name_does_not_count() {
    for text in ["db-2", "my-db", "db.example.org", "mariadb", "DB", "db_host"] {
        assert_eq!(match_in("team", json!({"x": text})), None, "{text}");
    }
}

#[test]
fn a_name_that_json_escapes_is_found() {
    let json = r#"{"metadata": {"name": "user"}, "spec": {"x": "\u0064\u0062"}}"#;
    let kind = Kind::guessed("example.org/v1", "Widget", false);
    assert!(search().examine(&kind, &Object::default(), json).unwrap().is_some());
}

#[test]
fn from_another_namespace_it_counts_only_beside_its_own() {
    let env = json!([{"name": "NAME", "value": "db"}, {"name": "NAMESPACE", "value": "team"}]);
    for spec in [json!({"x": "team/db"}), json!({"x": {"name": "db", "namespace": "team"}}), json!({"env": env})] {
        assert!(match_in("other", spec.clone()).is_some(), "{spec}");
    }
    assert_eq!(match_in("other", json!({"secretName": "db"})), None);
    let labelled = json!({"metadata": {"labels": {"owner": "team"}}, "spec": {"secretName": "db"}});
    assert!(consumers_in("example.org/v1", "Widget", "other", labelled).is_empty());
}

#[test]
fn a_name_that_is_given_another_namespace_means_another_object() {
    for namespace in ["team", ""] {
        assert_eq!(match_in(namespace, json!({"x": "other/db"})), None);
    }
    assert_eq!(match_in("", json!({"secretName": "db", "secretNamespace": "other"})), None);
}

#[test]
fn a_namespace_in_a_field_of_its_own_may_be_one_that_the_tool_ignores() {
    assert_eq!(match_in("team", json!({"secretName": "db", "secretNamespace": "other"})), Some(Match::BareName));
}

#[test]
fn a_key_may_be_the_name_or_the_namespace() {
    assert!(match_in("team", json!({"secretMounts": {"db": "/etc"}})).is_some());
    assert!(match_in("other", json!({"refs": {"team/db": 1}})).is_some());
    assert!(match_in("other", json!({"namespaces": {"team": {"secretName": "db"}}})).is_some());
    assert_eq!(match_in("team", json!({"db": {"port": 1}})), None);
}

#[test]
fn a_namesake_does_not_refer_by_describing_itself() {
    let metadata = json!({"name": "db", "labels": {"app": "db"}, "annotations": {"note": "db for team"}});
    for namespace in ["team", "other"] {
        assert!(consumers_in("v1", "ConfigMap", namespace, json!({"metadata": metadata})).is_empty());
    }
}

#[test]
fn a_selector_counts_in_each_of_its_forms() {
    let forms = |value: &str| {
        let structured = json!({"matchLabels": {"app": value}});
        [
            json!({"secretSelector": format!("app={value}")}),
            json!({"secretSelector": {"app": value}}),
            json!({"secretSelectors": [structured]}),
            json!({"secretRef": {"labelSelector": structured}}),
            json!({"from": {"kind": "Secret", "selector": structured}}),
        ]
    };
    assert_eq!(forms("shop").map(|spec| match_in("team", spec)), [Some(Match::Selector); 5]);
    assert_eq!(forms("another").map(|spec| match_in("team", spec)), [None; 5]);
    assert_eq!(match_in("team", json!({"secretStoreRef": {"labelSelector": {}}, "selector": {}})), None);
}

#[test]
fn a_selector_reaches_the_namespaces_that_are_given_beside_it() {
    let reaches = |more| match_in("other", merged(&json!({"secretSelector": {}}), more)).is_some();
    let given =
        [json!({}), json!({"namespace": "third"}), json!({"namespace": "team"}), json!({"namespaceSelector": {}})];
    assert_eq!(given.map(reaches), [false, false, true, true]);
}

#[test]
fn a_variable_that_is_no_labels_key_selects_nothing() {
    let selects = |value| {
        let spec = json!({"containers": [{"env": [{"name": "LABEL", "value": value}]}]});
        !consumers_in("v1", "Pod", "other", json!({"spec": spec})).is_empty()
    };
    assert_eq!(["app", "My App", "", "$(KEY)"].map(selects), [true, false, false, false]);
}

#[test]
fn a_clone_list_without_a_selector_picks_its_whole_namespace() {
    let picks = |namespace| {
        let spec = json!({"rules": [{"generate": {"cloneList": {"namespace": namespace}}}]});
        let kind = Kind::new("kyverno.io/v1", "ClusterPolicy", "clusterpolicies", false);
        search().examine(&kind, &Object::default(), &json!({"spec": spec}).to_string()).unwrap().is_some()
    };
    assert_eq!(["team", "other"].map(picks), [true, false]);
}

#[test]
fn a_word_that_is_not_known_as_a_namespace_or_a_kind_rules_nothing_out() {
    for spec in [json!({"name": "db", "namespace": "of-vault"}), json!({"name": "db", "kind": "Opaque"})] {
        assert!(match_in("team", spec).is_some());
    }
}

#[test]
fn a_reference_to_another_kind_does_not_count() {
    let of_kind = |kind| match_in("team", json!({"kind": kind, "name": "db"}));
    assert_eq!(["Secret", "ConfigMap", "Service"].map(of_kind), [Some(Match::LikelyName), None, None]);
}

#[test]
fn a_name_is_likely_where_something_beside_it_speaks_of_the_kind() {
    let specs =
        [json!({"secretRef": {"name": "db"}}), json!({"args": ["--secret", "db"]}), json!({"secrets": {"db": {}}})];
    assert_eq!(specs.map(|spec| match_in("team", spec)), [Some(Match::LikelyName); 3]);
    assert_eq!(match_in("team", json!({"engine": "db"})), Some(Match::BareName));
}

#[test]
fn its_own_name_and_what_it_once_was_are_no_references() {
    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": "db", "kube-provenance.io/source-name": "db"});
    let metadata = json!({"name": "db", "annotations": annotations, "ownerReferences": [{"name": "db"}], "managedFields": [{"manager": "db"}]});
    assert!(consumers_in("example.org/v1", "Widget", "team", json!({"metadata": metadata})).is_empty());
}

#[test]
fn a_field_of_a_known_meaning_counts_only_in_a_kind_that_we_do_not_know() {
    let body = json!({"spec": {"volumes": [{"name": "db"}]}});
    assert!(consumers_in("v1", "Pod", "team", body.clone()).is_empty());
    assert_eq!(consumers_in("example.org/v1", "Widget", "team", body)[0].via, "spec.volumes[*].name");
}

#[test]
fn a_pattern_or_a_selector_that_we_cannot_read_may_pick_anything() {
    let reloaded = json!({"metadata": {"annotations": {"secret.reloader.stakater.com/reload": r"\pL+"}}});
    assert_eq!(consumers_in("apps/v1", "Deployment", "team", reloaded)[0].found, Match::Selector);
    assert_eq!(match_in("team", json!({"secretSelector": {"newer": {"form": 1}}})), Some(Match::Selector));
}

#[test]
fn a_name_in_very_many_values_is_kept_with_a_few_paths() {
    let spec: Value = (0..10_000).map(|i| (format!("key-{i}"), "db")).collect();
    assert_eq!(consumers_in("example.org/v1", "Widget", "team", json!({"spec": spec})).len(), 4);
}

#[test]
fn selectors_past_the_limit_pick_everything_once() {
    let uses_with = |number| {
        let spec: Value = (0..number).map(|i| (format!("key-{i}"), json!({"secretSelector": "app=another"}))).collect();
        consumers_in("example.org/v1", "Widget", "team", json!({"spec": spec})).len()
    };
    assert_eq!([64, 1000].map(uses_with), [0, 1]);
}

#[test]
fn a_body_too_deep_to_read_is_an_error_only_if_the_name_is_in_it() {
    let kind = Kind::guessed("example.org/v1", "Widget", true);
    let examine = |name| {
        let json = format!(r#"{{"spec": {}"{name}"{}}}"#, "[".repeat(1000), "]".repeat(1000));
        search().examine(&kind, &Object::default(), &json).is_ok()
    };
    assert_eq!(["db", "x", r"\u003c"].map(examine), [false, true, true]);
}

fn consumers_among(objects: &[Value], wanted: &Address) -> Vec<Consumer> {
    at_once(async {
        let mut inventory = Inventory::open(Box::new(dump(objects)), "home", None).await.unwrap();
        inventory.list_all("", crate::judge::Depth::Lineage).await.unwrap();
        inventory.consumers_of(&[wanted.clone()].into()).await.unwrap().0.remove(wanted).unwrap()
    })
}

#[test]
fn each_use_in_the_fixture_is_found_in_its_own_way() {
    let cases: Vec<Value> = serde_saphyr::from_str(include_str!("../../../tests/fixtures/uses.yaml")).unwrap();
    let mut objects = Vec::from_iter(cases.iter().flat_map(|case| crate::decode::items(&case["by"])).cloned());
    objects.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team-b"}}));
    for case in &cases {
        let kind = Kind::guessed("v1", case["kind"].as_str().unwrap_or("Secret"), true);
        let metadata = json!({"namespace": "team-a", "name": case["copy"], "labels": case["labels"]});
        let copy = json!({"apiVersion": "v1", "kind": kind.kind, "metadata": metadata});
        let address = metadata_of(&copy).address(&kind.resource);
        let found = consumers_among(&[&objects[..], &[copy]].concat(), &address);
        assert_eq!(
            Vec::from_iter(found.iter().map(|it| it.found.as_str())),
            Vec::from_iter(case["match"].as_str()),
            "{address}"
        );
    }
}

#[test]
fn a_source_does_not_consume_its_copy_but_another_of_its_name_does() {
    let owner = json!({"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "db", "uid": "first", "controller": true});
    let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "team", "name": "db", "ownerReferences": [owner]}});
    let consumers_with = |uid| {
        let metadata = json!({"namespace": "team", "name": "db", "uid": uid});
        let source = json!({"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "metadata": metadata, "spec": {"target": {"name": "db"}}});
        consumers_among(&[copy.clone(), source], &db()).len()
    };
    assert_eq!(["first", "second"].map(consumers_with), [0, 1]);
}
