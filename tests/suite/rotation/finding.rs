//! `find` on a cluster. `tests/dumps/leak` has the kinds of place.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const VALUE: &str = "hunter2-hunter2";

fn find_value(cluster: &Cluster, user: &str, more: &[&str]) -> Ran {
    Ran::with_input(cluster.command(BINARY.as_ref(), user).args(["find", "--value-file=-"]).args(more), VALUE)
}

fn places(ran: &Ran) -> Vec<String> {
    let place = |it: &Value| format!("{}/{} {}", it["object"]["namespace"], it["object"]["name"], it["traced"]);
    ran.json()["items"].as_array().unwrap().iter().map(|item| place(item).replace('"', "")).collect()
}

#[test]
fn a_copy_is_traced_and_one_made_by_hand_is_not() {
    let cluster = Cluster::shared();
    let source =
        merged(&secret_holding("platform/db", "password", VALUE), annotations(json!({REPLICATE_TO: "team-a"})));
    cluster.push(&cluster.admin.create(&source), "team-a");
    let find = || cluster.cli(&["find", "secret/db", "-n", "platform", "-o", "json"]);
    find().ok();
    cluster.admin.create(&secret_holding("team-b/mine", "url", &format!("db://app:{VALUE}@db")));
    let ran = find();
    assert_eq!(
        (ran.code, places(&ran)),
        (1, ["team-b/mine false", "platform/db true", "team-a/db true"].map(String::from).into())
    );
}

#[test]
fn a_value_from_a_file_is_sought_in_one_namespace_if_that_is_given() {
    let cluster = Cluster::shared();
    cluster.admin.create(&secret_holding("team-b/mine", "a", VALUE));
    assert_eq!(find_value(&cluster, "admin", &["-n", "team-a"]).ok(), "The value was not found in namespace team-a.\n");
    assert_eq!(find_value(&cluster, "admin", &[]).code, 1);
    find_value(&cluster, "admin", &["-n", "team-typo"]).fails_with("namespace team-typo not found");
}

#[test]
fn a_value_is_not_gone_while_a_kind_could_not_be_read() {
    let cluster = Cluster::shared();
    cluster.grant_tenant(None, json!([{"apiGroups": [""], "resources": ["*"], "verbs": ["get", "list"]}]));
    let ran = find_value(&cluster, "tenant", &[]);
    assert!(
        ran.code == 1 && ran.out.contains("in what could be searched") && ran.err.contains("deployments.apps"),
        "{ran:#?}"
    );
}

#[test]
fn neither_the_value_nor_a_digest_is_printed_or_sent_in_any_output_or_at_any_log_level() {
    let cluster = Cluster::shared();
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    let source =
        merged(&secret_holding("platform/db", "password", VALUE), annotations(json!({REPLICATE_TO: "team-a"})));
    cluster.admin.create(&source);
    let in_every_part = json!({"metadata": {"labels": {VALUE: VALUE}}, "data": {VALUE: VALUE}});
    cluster.admin.create(&merged(&object("v1", "ConfigMap", &format!("team-a/named-{VALUE}")), in_every_part));
    fs::write(cluster.dir().join("old"), VALUE).unwrap();
    fs::write(cluster.dir().join("broken.yaml"), format!("kind: Secret\n{VALUE}\n- : [")).unwrap();
    let dump = cluster.run("kubectl", &["get", "secrets,configmaps,namespaces", "-A", "-o", "yaml"]).ok();
    fs::write(cluster.dir().join("dump.yaml"), dump).unwrap();

    let gate = "rollout status secret/db -n platform --old-value-file old --timeout 0s";
    let searches =
        ["find secret/db -n platform", "find --value-file old", "find secret/db -n platform -f dump.yaml", gate];
    let in_each_format =
        searches.iter().flat_map(|it| ["", " -o json", " -o yaml"].map(|format| (format!("{it}{format}"), 1)));
    let mistakes =
        ["find --value-file {}", "find secret/db -n platform --key {}", "find --value-file old -f broken.yaml"];
    let mistakes = mistakes.map(|command| (command.replace("{}", VALUE), 2));
    let mut seen = String::new();
    let mut levels = ["trace", "debug", "info", "warn", "error"].into_iter().cycle();
    for (command, code) in in_each_format.chain(mistakes) {
        let level = levels.next().unwrap();
        let mut program = cluster.command(BINARY.as_ref(), "tenant");
        program.envs([("KUBE_PROVENANCE_LOG_LEVEL", level), ("RUST_LOG", "trace"), ("RUST_BACKTRACE", "full")]);
        let ran = Ran::of(program.args(command.split(' ')).arg("-v=9"));
        assert_eq!(ran.code, code, "{command}: {ran:#?}");
        seen += &(ran.out + &ran.err);
    }
    assert!(seen.contains("named-<value>") && !seen.contains("edit configmap"));
    // An entry is written after its answer, so this waits for those before it.
    cluster.count_calls_of_tenant(&["copies", "secret/db", "-n", "platform"]);
    let calls = Vec::from_iter(cluster.audit_log().into_iter().filter(|event| event["user"]["username"] == "tenant"));
    seen.extend(calls.iter().map(Value::to_string));
    let is_a_read =
        |call: &String| call.starts_with("get ") || call.starts_with("list ") || call == "create selfsubjectreviews";
    assert_eq!(cluster.calls_by("tenant").iter().find(|call| !is_a_read(call)), None);

    let encoded = STANDARD_NO_PAD.encode(VALUE);
    let mut forms = vec![VALUE.into(), encoded.clone()];
    for digest in [VALUE, &encoded, &format!("\"{encoded}\"")].map(Sha256::digest) {
        let start = u64::from_be_bytes(digest[..8].try_into().unwrap());
        forms.extend([format!("{:08x}", start >> 32), start.to_string(), STANDARD_NO_PAD.encode(&digest[..6])]);
    }
    assert_eq!(forms.iter().find(|form| seen.contains(*form)), None, "{seen}");
}
