//! The files that `mutate` reads, good and bad.

use std::fs;

use serde_json::{Value, json};

use super::{mutate, mutated};
use crate::support::*;

const POLICY_FILE: &str = "examples/standalone/policy.yaml";

#[test]
fn every_profile_has_an_example_that_compiles() {
    let crd: Value = serde_saphyr::from_str(&Ran::of(isolated(BINARY, &repository("")).arg("crd")).ok()).unwrap();
    let profiles =
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["profile"]["enum"];
    assert_eq!(profiles.as_array().unwrap().len(), 25);
    for profile in profiles.as_array().unwrap() {
        let example = example(profile.as_str().unwrap());
        assert_eq!(example["spec"]["profile"], *profile);
        assert!(!has_marks(&mutated(&example, &[], &object("v1", "Service", "team-a/no-copy"))));
    }
}

fn policy_text() -> String {
    fs::read_to_string(repository(POLICY_FILE)).unwrap()
}

fn source() -> Value {
    recording("replicator-push-source")
}

fn copy() -> Value {
    recording("replicator-push-create")["request"]["object"].clone()
}

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn list_of_both() -> String {
    yaml(&json!({"apiVersion": "v1", "kind": "List", "items": [source(), copy()]}))
}

/// The output for plain YAML files, with one object each.
fn plain_diff() -> String {
    mutate(&policy_text(), &yaml(&source()), &yaml(&copy()), &[]).ok()
}

#[test]
fn the_diff_shows_added_keys_and_no_data() {
    let diff = plain_diff();
    assert!(diff.contains("+    kube-provenance.io/source-namespace: \"platform\""), "{diff}");
    assert!(!diff.contains("ZXhhbXBsZQ"), "{diff}");
}

#[test]
fn yaml_with_a_byte_order_mark_crlf_and_empty_documents_is_read() {
    let saved = |text: &str| format!("\u{feff}---\r\n# nothing\r\n---\r\n{}\r\n---\r\n", text.replace('\n', "\r\n"));
    let diff = mutate(&saved(&policy_text()), &saved(&yaml(&source())), &saved(&yaml(&copy())), &[]).ok();
    assert_eq!(diff, plain_diff());
}

#[test]
fn a_typed_json_list_with_a_byte_order_mark_and_tabs_is_read() {
    let item = merged(&source(), json!({"kind": null, "apiVersion": null}));
    let list =
        serde_json::to_string_pretty(&json!({"apiVersion": "v1", "kind": "SecretList", "items": [item]})).unwrap();
    let saved = format!("\u{feff}{}", list.replace("  ", "\t"));
    assert_eq!(mutate(&policy_text(), &saved, &copy().to_string(), &[]).ok(), plain_diff());
}

#[test]
fn the_source_may_be_in_the_same_list_as_the_copy() {
    assert_eq!(mutate(&policy_text(), "", &list_of_both(), &[]).ok(), plain_diff());
}

#[test]
fn the_input_may_come_from_standard_input() {
    let mut command = isolated(BINARY, &repository(""));
    assert_eq!(
        Ran::with_input(command.args(["mutate", "--policy", POLICY_FILE, "-"]), &list_of_both()).ok(),
        plain_diff()
    );
}

#[test]
fn a_write_as_someone_who_is_no_agent_changes_nothing() {
    assert_eq!(mutate(&policy_text(), "", &list_of_both(), &["--as", "mallory"]).ok(), "");
}

/// Eight lines, to which a test appends a ninth.
const GOOD_POLICY: &str = "\
# a comment
---
apiVersion: kube-provenance.io/v1alpha1
kind: ProvenancePolicy
metadata: {name: p}
spec:
  profile: reflector
  agent: {users: [u]}
";

#[test]
fn a_bad_policy_is_named_with_its_line_and_field() {
    let input = object("v1", "Secret", "a/b").to_string();
    for (tail, words) in [
        ("  mode: loud\n", "policy.yaml:9: spec.mode: unknown value"),
        ("  template: loud\n", "policy.yaml:9: spec.template: expected a map"),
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
        mutate(&format!("{GOOD_POLICY}{tail}"), "", &input, &[]).fails_with(words);
    }
}

#[test]
fn a_policy_file_without_a_policy_is_an_error() {
    mutate("", "", &object("v1", "Secret", "a/b").to_string(), &[]).fails_with("no ProvenancePolicy");
}

#[test]
fn a_bad_object_is_named_with_its_line_and_never_quoted() {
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
        let ran = mutate(GOOD_POLICY, "", &text, &[]);
        ran.fails_with(words);
        assert!(!ran.err.contains("hunter2"), "{ran:?}");
    }
}

#[test]
fn mutate_names_the_writer_that_is_not_the_agent() {
    let policy = example("kubernetes-replicator").to_string();
    let ran = mutate(&policy, "", &recording("replicator-push-create").to_string(), &["--as", "mallory"]);
    assert!(ran.err.contains("OtherWriter: the write is by mallory"), "{ran:#?}");
}

#[test]
fn mutate_names_the_markers_that_an_object_lacks() {
    let ran = mutate(&example("reflector").to_string(), "", &secret("team-a/plain", json!({})).to_string(), &[]);
    assert!(ran.err.contains("NotACopy") && ran.err.contains("reflector.v1.k8s.emberstack.com/reflects"), "{ran:#?}");
}
