//! Dumps that are too large, too deep or too oddly encoded to keep in `tests/dumps`.

use serde_json::{Value, json};

use super::run_on;
use crate::support::*;

fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)}).to_string()
}

fn stored(place: &str, version: usize, metadata: Value) -> Value {
    let identity = json!({"uid": format!("uid-{version}"), "resourceVersion": version.to_string()});
    secret(place, merged(&identity, metadata))
}

/// Each Secret is Kyverno's clone of the one before.
fn chain(length: usize) -> String {
    let markers = |i: usize| json!({"labels": {"generate.kyverno.io/policy-name": "p", "generate.kyverno.io/source-uid": format!("uid-{}", i - 1)}});
    list((0..=length).map(|i| stored(&format!("n{i}/x"), i, if i == 0 { json!({}) } else { markers(i) })))
}

#[test]
fn a_deep_chain_is_listed_whole() {
    let count = |args: &[&str]| run_on(&chain(300), args).json()["items"].as_array().unwrap().len();
    assert_eq!(count(&["copies", "secret/x", "-n", "n0", "-o", "json"]), 300);
    assert_eq!(count(&["trace", "secret/x", "-n", "n300", "-o", "json"]), 300);
}

#[test]
fn the_tree_of_a_deep_chain_says_that_it_is_cut() {
    let tree = run_on(&chain(300), &["copies", "secret/x", "-n", "n0"]).ok();
    assert!(tree.ends_with("The tree is cut at depth 256; -o wide also lists the 44 below that.\n"));
}

#[test]
fn a_selector_keeps_the_copies_that_lead_to_a_match() {
    let args = ["copies", "secret/x", "-n", "n0", "-l", "generate.kyverno.io/source-uid=uid-1", "-o", "json"];
    assert_eq!(Vec::from_iter(states(&run_on(&chain(4), &args).json()).into_keys()), ["n1/x", "n2/x"]);
}

/// A Secret and its copy, each as one line of JSON.
fn two_lines() -> [String; 2] {
    let source = merged(
        &pushing_to("platform/db", "team-a"),
        serde_json::json!({"metadata": {"uid": "u", "resourceVersion": "5"}}),
    );
    [source.to_string(), pushed(&source, "team-a").to_string()]
}

#[test]
fn a_stream_of_json_objects_is_read_in_utf_8_and_in_utf_16() {
    let expected = run_on(&two_lines().join("\n---\n"), &["audit"]).out;
    assert!(expected.contains("Secret platform/db"), "{expected}");
    assert_eq!(run_on(&two_lines().join("\n"), &["audit"]).out, expected);

    let dir = tempfile::TempDir::new().unwrap();
    let as_powershell_saves_it = format!("\u{feff}{}\r\n", two_lines().join("\r\n"));
    std::fs::write(
        dir.path().join("dump"),
        Vec::from_iter(as_powershell_saves_it.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    assert_eq!(Ran::of(isolated(BINARY, dir.path()).args(["audit", "-f", "dump"])).out, expected);
}

#[test]
fn an_object_that_is_nested_a_hundred_levels_deep_does_not_spoil_a_dump() {
    let deep = merged(&object("example.org/v1", "Database", "team-a/deep"), json!({"spec": "DEEP"}));
    let as_json = [two_lines().join("\n"), deep.to_string()].join("\n");
    let as_yaml = format!("---\n{}", as_json.replace('\n', "\n---\n"));
    for dump in [as_json, as_yaml] {
        for nesting in [r#"{"a":"#.repeat(100) + "1" + &"}".repeat(100), "[".repeat(100) + &"]".repeat(100)] {
            let report = run_on(&dump.replace("\"DEEP\"", &nesting), &["audit", "-A", "-o", "json"]).json();
            assert_eq!(states(&report), state_map(&[("team-a/db", "unmarked")]));
        }
    }
}

#[test]
fn deeper_nesting_is_refused_with_its_place_and_the_limit() {
    let deep = "[".repeat(1_000_000);
    run_on(&deep, &["audit"]).fails_with("dump.yaml:1");
    run_on(&format!(r#"{{"a": {deep}"#), &["audit"]).fails_with("dump.yaml:1: nested deeper than the limit");
    run_on(&format!("kind: A\na: {deep}"), &["audit"]).fails_with("dump.yaml:2: nested deeper than the limit");
}

#[test]
fn a_thousand_nested_merge_keys_are_refused() {
    let dump = format!("kind: A\na: {}{{}}{}\n", "{<<: ".repeat(1000), "}".repeat(1000));
    run_on(&dump, &["audit"]).fails_with("the limit");
}

#[test]
fn aliases_that_are_spread_over_documents_are_refused() {
    let document = format!("kind: A\na: &a {}\nb: [{}]\n---\n", "x".repeat(250_000), "*a, ".repeat(90));
    run_on(&document.repeat(16), &["audit"]).fails_with("the limit");
}

#[test]
fn a_small_file_is_read_within_a_gibibyte_of_address_space() {
    let dir = tempfile::TempDir::new().unwrap();
    let mut shell = isolated("sh", dir.path());
    shell.args(["-c", r#"ulimit -v 1048576 && exec "$0" audit -f -"#, BINARY]);
    assert!(Ran::with_input(&mut shell, &two_lines().join("\n---\n")).out.contains("Secret platform/db"));
}

#[test]
fn a_huge_annotation_does_not_widen_the_table() {
    let huge = "x".repeat(100_000);
    let keys = ["agent", "source-name", "source-namespace", "source-uid"]
        .map(|key| (format!("kube-provenance.io/{key}"), json!(huge)));
    let mut typed = Value::from_iter(keys);
    typed["kube-provenance.io/record"] = "v9.typed".into();
    let dump = format!("{}\n{}", two_lines().join("\n"), stored("team-a/typed", 9, json!({"annotations": typed})));
    let table = run_on(&dump, &["audit", "-o", "wide"]).out;
    assert!(table.contains("secret/typed") && table.lines().all(|line| line.len() < 2000), "{}", table.len());
}

#[test]
fn an_error_far_into_a_dump_has_its_objects_line() {
    let good =
        format!("- {{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: {}}}}}\n", "x".repeat(1 << 20));
    let dump =
        format!("kind: List\nitems:\n{good}- apiVersion: v1\n  kind: Secret\n  metadata: {{name: b, labels: 7}}\n");
    run_on(&dump, &["audit"]).fails_with("dump.yaml:4: items[1].metadata.labels");
}

#[test]
fn each_holder_in_a_list_of_several_batches_is_found() {
    let value_of = |i: usize| if i % 500 == 499 { "leaked-value".into() } else { format!("{i:2000}") };
    let dump = list((0..2000).map(|i| secret_holding(&format!("team/s{i}"), "a", &value_of(i))));
    let found = run_on(&dump, &["find", "secret/s499", "-n", "team", "-o", "json"]).json();
    let names = Vec::from_iter(found["items"].as_array().unwrap().iter().map(|it| &it["object"]["name"]));
    assert_eq!(names, ["s1499", "s1999", "s999", "s499"]);
}
