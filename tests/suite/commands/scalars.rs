//! A seeded round trip of strings that YAML could take for something else, through the real kubectl.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const STRINGS: usize = 3000;
const WHOLE: &str = "123e456 -1e999 1e3 .5 5. +1 0x1F 0X1f 0o17 017 089 0b1 1_000 _1 1__ 1:30 190:20:30.15 .inf -.Inf .NaN inf nan infinity \
    y N yes No on OFF true tRuE yEs oN False null nULL Null ~ << = 2026-01-02 2026-01-02T10:00:00Z 18446744073709551616 --- ... {} [] - ? | > !";
/// Separated by `/`. The first 13 make what looks like a number.
const PIECES: &str = "0/1/9/e/E/x/o/b/_/./+/-/:/ /  /\n/\r/\t/#/'/\"/\\/{/}/[/,/&/*/!/%/@/|/>/é/\u{a0}/\u{2028}/\u{feff}/\u{1b}/😀/\
    a long run of words that kubectl may fold at eighty columns ";

fn odd_strings() -> Vec<String> {
    let mut random = Rng::with_seed(1);
    let pieces = Vec::from_iter(PIECES.split('/'));
    let mut any = |_| {
        let pieces = if random.bool() { &pieces[..13] } else { &pieces };
        (0..random.usize(..6)).map(|_| *random.choice(pieces).unwrap()).collect::<String>()
    };
    WHOLE.split(' ').map(String::from).chain((0..STRINGS).map(&mut any)).collect()
}

/// The strings are its values, and where they can be, its keys.
fn odd_config_map(strings: &[String]) -> Value {
    let is_key = |text: &&String| {
        !text.is_empty()
            && !text.starts_with('.')
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let values = strings.iter().enumerate().map(|(i, text)| (format!("key-{i}"), text.clone()));
    let keys = strings.iter().filter(is_key).map(|text| (text.clone(), "key".to_owned()));
    merged(&object("v1", "ConfigMap", "team-a/123e456"), json!({"data": Value::from_iter(values.chain(keys))}))
}

#[track_caller]
fn assert_same_data(read: &Value, written: &Value) {
    let data = written["data"].as_object().unwrap();
    let changed = Vec::from_iter(
        data.iter()
            .filter(|(key, value)| read["data"][key] != **value)
            .map(|(key, value)| (key, value, &read["data"][key])),
    );
    assert_eq!(changed, []);
}

fn assert_round_trip(format: &str, strings: &[String]) {
    let cluster = Cluster::shared();
    let written = odd_config_map(strings);
    cluster.admin.create(&written);
    let printed = cluster.run("kubectl", &["get", "configmap", "123e456", "-n", "team-a", "-o", format]).ok();
    fs::write(cluster.dir().join("printed"), printed).unwrap();
    let policy = repository("examples/standalone/policy.yaml");
    let ours = cluster.cli(&["mutate", "--policy", policy.to_str().unwrap(), "-o", "object", "printed"]).ok();
    fs::write(cluster.dir().join("ours.yaml"), ours).unwrap();
    let read = cluster.run("kubectl", &["create", "--dry-run=client", "-o", "json", "-f", "ours.yaml"]).json();
    assert_same_data(&read, &written);
}

#[test]
fn kubectls_json_is_read_and_kubectl_reads_the_same_from_our_yaml() {
    assert_round_trip("json", &odd_strings());
}

/// Without the one character that docs/cli.md names as a limit of our parser.
#[test]
fn kubectls_yaml_is_read_and_kubectl_reads_the_same_from_ours() {
    let mut strings = odd_strings();
    strings.retain(|text| !text.contains('\u{2028}'));
    assert_round_trip("yaml", &strings);
}
