//! `mutate` on recorded requests and on files as people save them.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Runs `mutate` with these texts as its policy, objects and input.
fn mutate(policy: &str, objects: &str, input: &str, args: &[&str]) -> Ran {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("policy.yaml"), policy).unwrap();
    fs::write(dir.path().join("objects.yaml"), objects).unwrap();
    fs::write(dir.path().join("input.yaml"), input).unwrap();
    Ran::of(
        isolated(BINARY, dir.path())
            .args(["mutate", "--policy=policy.yaml", "--objects=objects.yaml", "input.yaml"])
            .args(args),
    )
}

fn mutated(policy: &Value, objects: &[Value], input: &Value) -> Value {
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    serde_saphyr::from_str(
        &mutate(&policy.to_string(), &objects.to_string(), &input.to_string(), &["-o", "object"]).ok(),
    )
    .unwrap()
}

fn debug_replicator() -> Value {
    policy("replicator", replicator_spec(json!({"mode": "debug"})))
}

fn at_version(object: Value, version: &str) -> Value {
    merged(&object, json!({"metadata": {"resourceVersion": version, "uid": format!("uid-{version}")}}))
}

#[test]
fn the_replicators_recorded_requests() {
    let source = recording("replicator-push-source");
    let role = merged(
        &object("rbac.authorization.k8s.io/v1", "Role", "platform/viewer"),
        annotations(json!({REPLICATE_TO: "team-a"})),
    );
    let cases = [
        ("replicator-push-create", source.clone(), "witnessed Secret platform/registry"),
        ("replicator-push-update", at_version(source.clone(), "213"), "witnessed Secret platform/registry"),
        ("replicator-push-update", source.clone(), "inferred Secret platform/registry"),
        (
            "replicator-pull-update",
            at_version(object("v1", "ConfigMap", "platform/ca-bundle"), "215"),
            "witnessed ConfigMap platform/ca-bundle",
        ),
        ("replicator-pull-update", at_version(object("v1", "ConfigMap", "platform/ca-bundle"), "999"), "- - -/-"),
        ("replicator-role-create", at_version(role, "218"), "witnessed Role platform/viewer"),
    ];
    for (name, source, expected) in cases {
        let (review, decoy) = (
            recording(name),
            at_version(secret("elsewhere/registry", json!({"annotations": {REPLICATE_TO: "other"}})), "7"),
        );
        let copy = mutated(&debug_replicator(), &[decoy, source], &review);
        assert_eq!((origin(&copy).as_str(), ours(&copy, "agent")), (expected, Some("replicator")), "{name}");
        let without_annotations = |object| merged(object, json!({"metadata": {"annotations": null}}));
        assert_eq!(without_annotations(&copy), without_annotations(&review["request"]["object"]), "{name}");
    }
    let delete = recording("replicator-push-delete");
    let response = mutate(&debug_replicator().to_string(), "", &delete.to_string(), &["-o", "review"]).json();
    assert_eq!(response["response"], json!({"uid": delete["request"]["uid"], "allowed": true}));
}

#[test]
fn kapps_recorded_requests() {
    let family = |object: &Value| {
        ["original-name", "version", "latest"]
            .map(|key| label(object, &format!("kube-provenance.io/{key}")).unwrap_or("-").to_owned())
    };
    for name in ["kapp-versioned-create", "kapp-versioned-update"] {
        assert_eq!(family(&mutated(&example("kapp"), &[], &recording(name))), ["creds", "1", "true"], "{name}");
    }
    assert!(!has_marks(&mutated(&example("kapp"), &[], &recording("kapp-original-create"))));

    let create = recording("kapp-versioned-create");
    let named = |name: &str| merged(&create["request"]["object"], json!({"metadata": {"name": name}}));
    assert_eq!(
        family(&mutated(&example("kapp"), &[named("creds-ver-10")], &named("creds-ver-9"))),
        ["creds", "9", "-"]
    );
    // printf 'a%.0s' $(seq 64) | sha256sum
    let [shortened, ..] = family(&mutated(&example("kapp"), &[], &named(&format!("{}-ver-2", "a".repeat(64)))));
    assert_eq!(shortened, format!("{}-ffe054fe7ae0cb6d", "a".repeat(46)));
}

#[test]
fn the_workload_controllers_recorded_requests() {
    let template = json!({"spec": {"template": {"metadata": {"labels": {"tier": "gold"}}}}});
    let database = at_version(merged(&object("example.org/v1", "Database", "team-a/orders"), template), "1");
    let child = |kind, name: &str, uid: &str, owner| {
        merged(
            &object("apps/v1", kind, &format!("team-a/{name}")),
            json!({"metadata": merged(&owned_by(owner), json!({"uid": uid}))}),
        )
    };
    let deployment = child("Deployment", "web", "d", &database);
    let replica_set = child("ReplicaSet", "web-85d49fd46d", "e0278ba6-27e7-4a48-9f9a-63681382fab7", &deployment);
    let stateful_set = child("StatefulSet", "session", "d3b9e25c-0f10-4277-a8cd-d0eac12ffbf1", &database);
    let objects = [database.clone(), deployment.clone(), replica_set, stateful_set];
    for name in ["replicaset-pod-create", "statefulset-pod-create"] {
        assert_eq!(label(&mutated(&example("owner"), &objects, &recording(name)), "tier"), Some("gold"), "{name}");
    }
}

#[test]
fn every_profile_has_an_example_that_compiles() {
    let crd: Value = serde_saphyr::from_str(&Ran::of(isolated(BINARY, &repository("")).arg("crd")).ok()).unwrap();
    let profiles =
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["profile"]["enum"];
    assert_eq!(profiles.as_array().unwrap().len(), 13);
    for profile in profiles.as_array().unwrap() {
        let example = example(profile.as_str().unwrap());
        assert_eq!(example["spec"]["profile"], *profile);
        assert!(!has_marks(&mutated(&example, &[], &object("v1", "Service", "team-a/no-copy"))));
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let policy = fs::read_to_string(repository("examples/standalone/policy.yaml")).unwrap();
    let (source, copy) =
        (recording("replicator-push-source"), recording("replicator-push-create")["request"]["object"].clone());
    let yaml = |value: &Value| serde_saphyr::to_string(value).unwrap();
    let clean = mutate(&policy, &yaml(&source), &yaml(&copy), &[]).ok();
    assert!(
        clean.contains("+    kube-provenance.io/source-namespace: \"platform\"") && !clean.contains("ZXhhbXBsZQ"),
        "{clean}"
    );

    let windows = |text: &str| format!("\u{feff}---\r\n# nothing\r\n---\r\n{}\r\n---\r\n", text.replace('\n', "\r\n"));
    assert_eq!(mutate(&windows(&policy), &windows(&yaml(&source)), &windows(&yaml(&copy)), &[]).ok(), clean);
    let untyped = merged(&source, json!({"kind": null, "apiVersion": null}));
    let typed_list =
        serde_json::to_string_pretty(&json!({"apiVersion": "v1", "kind": "SecretList", "items": [untyped]})).unwrap();
    assert_eq!(
        mutate(&policy, &format!("\u{feff}{}", typed_list.replace("  ", "\t")), &copy.to_string(), &[]).ok(),
        clean
    );
    let dump = yaml(&json!({"apiVersion": "v1", "kind": "List", "items": [source, copy]}));
    assert_eq!(mutate(&policy, "", &dump, &[]).ok(), clean);
    assert_eq!(mutate(&policy, "", &dump, &["--as", "mallory"]).ok(), "");
    let mut from_stdin = isolated(BINARY, &repository(""));
    assert_eq!(
        Ran::with_input(from_stdin.args(["mutate", "--policy", "examples/standalone/policy.yaml", "-"]), &dump).ok(),
        clean
    );
}

#[test]
fn a_bad_file_is_named_with_its_line_and_field_and_never_quoted() {
    let head = "# a comment\n---\napiVersion: kube-provenance.io/v1alpha1\nkind: ProvenancePolicy\nmetadata: {name: p}\nspec:\n  profile: reflector\n  agent: {users: [u]}\n";
    let input = object("v1", "Secret", "a/b").to_string();
    for (tail, words) in [
        ("  mode: loud\n", "policy.yaml:9: spec.mode: unknown variant"),
        ("  tempalte: {}\n", "policy.yaml:9: spec.tempalte: unknown field"),
        (
            "  template:\n    metadata:\n      labels:\n        a.io/b: true\n",
            "policy.yaml:12: spec.template.metadata.labels.a.io/b: expected a string",
        ),
        (
            "  remove:\n    labels:\n      - fine\n      - kube-provenance.io/latest\n",
            "policy.yaml:12: spec.remove.labels[1]: ",
        ),
        ("  profile: kapp\n", "policy.yaml:9: "),
        ("  resources: [\n", "policy.yaml:"),
    ] {
        mutate(&format!("{head}{tail}"), "", &input, &[]).fails_with(words);
    }
    mutate("", "", &input, &[]).fails_with("no ProvenancePolicy");

    let secret = "apiVersion: v1\nkind: Secret\n";
    for (text, words) in [
        (format!("{secret}metadata: hunter2\n"), "input.yaml:3: metadata: expected"),
        (format!("{secret}metadata: {{name: a}}\nstringData: {{a: \"hunter2}}\n"), "input.yaml:4"),
        (format!("{secret}metadata: {{name: a}}\nstringData:\n  a: *hunter2\n"), "input.yaml:5"),
        (format!("{secret}metadata: {{name: a}}\nstringData:\n  a: !hunter2\n  b: !!int hunter2\n"), "input.yaml:"),
        ("kind: List\nitems:\n- {apiVersion: v1, kind: Secret, metadata: {name: a}}\n- apiVersion: v1\n  kind: Secret\n  metadata:\n    labels: hunter2\n".into(), "input.yaml:7: items[1].metadata.labels"),
        ("hunter2".into(), "not a Kubernetes object"),
        ("[".repeat(100_000), "input.yaml"),
    ] {
        let ran = mutate(head, "", &text, &[]);
        ran.fails_with(words);
        assert!(!ran.err.contains("hunter2"), "{ran:?}");
    }
}
