use serde_json::{Value, json};

use super::{marks::*, naming::Untold, *};

const WORKSPACE: Workspace<'_> = Workspace { id: "1x2y3z", path: None };

fn publication(spec: Value) -> Publication {
    publications(&[json!({"metadata": {"name": "databases"}, "spec": spec})]).remove(0)
}

fn order() -> Value {
    let spec = json!({"secretName": "login", "users": [{"secret": "a"}, {"secret": ""}, {"secret": "b"}]});
    json!({"metadata": {"namespace": "shop", "name": "orders", "labels": {"a.b/c": "dotted"}}, "spec": spec})
}

fn names_by(object: Value, side: Side) -> Result<Vec<String>, Untold> {
    let publication = publication(json!({"related": [{"origin": "kcp", "resource": "secrets", "object": object}]}));
    let places = publication.related_places(side, Some(&order()), WORKSPACE).remove(0)?;
    Ok(places.iter().map(|it| it.as_ref().map_or("-".into(), |it| format!("{}/{}", it.namespace, it.name))).collect())
}

fn by_template(template: &str) -> Value {
    json!({"template": {"template": template}})
}

/// The hashes are those that the real agent gave.
#[test]
fn a_copy_has_the_agents_default_place() {
    let place = publication(json!({})).place_of_copy(&order(), WORKSPACE);
    assert_eq!(place, ["1x2y3z", "f39597dce3aed80bee3d-fe3e9668e34e13e2a6cd"]);
}

#[test]
fn the_older_placeholders_name_a_copy_too() {
    let naming = json!({"naming": {"namespace": "$remoteClusterName-$remoteNamespace", "name": "$remoteName"}});
    assert_eq!(publication(naming).place_of_copy(&order(), WORKSPACE), ["1x2y3z-shop", "orders"]);
}

#[test]
fn a_template_gives_a_name_for_each_side() {
    let template = r#"{{ if eq .Side "kcp" }}{{ .Object.spec.secretName }}{{ else }}{{ .Object.metadata.name | trunc 3 }}-x{{ end }}"#;
    let names = [Side::Kcp, Side::Service].map(|side| names_by(by_template(template), side).unwrap());
    assert_eq!(names, [["shop/login"], ["shop/ord-x"]]);
}

#[test]
fn a_field_that_is_not_set_names_nothing() {
    assert_eq!(names_by(by_template("{{ .Object.spec.other }}-x"), Side::Kcp).unwrap(), ["-"]);
}

#[test]
fn a_reference_keeps_the_position_of_each_name() {
    let names = names_by(json!({"reference": {"path": "spec.users.#.secret"}}), Side::Kcp);
    assert_eq!(names.unwrap(), ["shop/a", "-", "shop/b"]);
}

#[test]
fn a_reference_may_have_a_dot_in_a_key_a_regex_and_a_namespace() {
    let reference =
        json!({"path": r"metadata.labels.a\.b/c", "regex": {"pattern": "^(dot).*", "replacement": "${1}s"}});
    let object = json!({"reference": reference, "namespace": by_template("{{ .ClusterName }}")});
    assert_eq!(names_by(object, Side::Kcp).unwrap(), ["1x2y3z/dots"]);
}

#[test]
fn what_we_cannot_evaluate_is_not_guessed() {
    let unknown = [
        json!({"selector": {"matchLabels": {"a": "b"}}}),
        json!({"reference": {"path": "spec.users.#(secret==a).secret"}}),
        by_template("{{ .Object.metadata.name | b64enc }}"),
        by_template("{{ trunc -2 .Object.metadata.name }}"),
        by_template("{{ if }}"),
    ];
    for object in unknown {
        assert!(names_by(object.clone(), Side::Kcp).is_err(), "{object}");
    }
}

#[test]
fn a_mutation_covers_its_path_and_what_is_within() {
    let mutation = json!({"spec": [{"delete": {"path": "spec.size"}}, {"regex": {"path": "spec.users.#.secret"}}]});
    let mutations = publication(json!({"mutation": mutation})).mutations;
    let fields = ["spec.size", "spec.size.disk", "spec.sizes", "spec.users.0.secret", "spec.name"];
    assert_eq!(fields.map(|field| mutations.may_change(field)), [true, true, false, true, false]);
}

#[test]
fn the_prefix_of_an_export_never_changes() {
    let finalizer = Prefix::of_export("1x2y3z", "databases").finalizer("db");
    assert_eq!(finalizer, "8e483ac5.agent.kube-provenance.io/db");
    assert_eq!(
        [&finalizer, "agent.kube-provenance.io/db", "my.agent.kube-provenance.io/db"].map(is_providers),
        [true, false, false]
    );
}
