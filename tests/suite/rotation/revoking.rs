//! `rollout status`. The test plays the kubelet and the replicator.

use std::{collections::BTreeSet, fs, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::cluster_with_copies;
use crate::support::*;

const OLD: &str = "old-password";
const NEW: &str = "new-password";
const BEFORE: &str = "2020-01-01T00:00:00Z";
const AFTER: &str = "2999-01-01T00:00:00Z";
const STATUS: [&str; 5] = ["rollout", "status", "secret/db", "-n", "platform"];
const WITH_OLD: [&str; 1] = ["--old-value-file=old"];

fn receipt(cluster: &Cluster, more: &[&str]) -> Value {
    fs::write(cluster.dir().join("old"), format!("{OLD}\n")).unwrap();
    let ran = cluster.cli(&[&STATUS, more, &["--timeout=0s", "-o=json"]].concat());
    assert_eq!(ran.json()["done"], ran.code == 0, "{ran:#?}");
    ran.json()
}

/// For each thing that is left, its command or else the advice.
fn to_do(cluster: &Cluster, more: &[&str]) -> Vec<String> {
    let receipt = receipt(cluster, more);
    let left = receipt["left"].as_array().unwrap();
    assert_eq!(receipt["done"], left.is_empty(), "{receipt:#}");
    left.iter().map(|it| it["command"].as_str().or(it["remedy"].as_str()).unwrap().into()).collect()
}

fn run_lone_pod(cluster: &Cluster, place: &str, spec: Value, since: &str) -> Value {
    let pod = cluster.admin.create(&merged(&object("v1", "Pod", place), json!({"spec": spec})));
    cluster.run_pod(&pod, since);
    pod
}

fn run_deployment(cluster: &Cluster, namespace: &str, since: &str) {
    cluster.admin.create(&workload_of("Deployment", &format!("{namespace}/web"), pod_spec_using("db")));
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    cluster.run_pod(&eventually("a Pod", || cluster.admin.list(&pods).pop().ok_or("none")), since);
}

#[test]
fn a_secret_without_copies_is_done_and_the_verdict_says_what_it_cannot_know() {
    let cluster = Cluster::shared();
    cluster.admin.create(&secret_holding("platform/db", "password", NEW));
    assert!(cluster.cli(&STATUS).ok().contains("made by hand cannot be known without --old-value-file"));
}

#[test]
fn the_receipt_says_who_asked_which_cluster_and_on_what_grounds() {
    let (cluster, _) = cluster_with_copies();
    run_deployment(&cluster, "team-a", AFTER);
    let receipt = receipt(&cluster, &WITH_OLD);
    let sample: Value =
        serde_json::from_slice(&fs::read(repository("tests/fixtures/v1/rollout-status.json")).unwrap()).unwrap();
    let fields = |of: &Value| BTreeSet::from_iter(of.as_object().unwrap().keys().cloned());
    for pointer in ["", "/cluster", "/consumers/0", "/copies/0"] {
        assert!(
            fields(receipt.pointer(pointer).unwrap()).is_superset(&fields(sample.pointer(pointer).unwrap())),
            "{pointer}"
        );
    }
    assert!(receipt["cluster"]["server"].as_str().unwrap().contains(&cluster.address()));
    let told =
        ["/done", "/caller", "/copies/0/grounds/0/code", "/consumers/0/grounds/0/code"].map(|it| receipt.pointer(it));
    assert_eq!(json!(told), json!([true, "admin", "VersionAgrees", "TakenSinceWrite"]));
}

#[test]
fn a_restart_is_offered_only_where_it_is_needed_and_the_copy_is_new() {
    let (cluster, source) = cluster_with_copies();
    ["team-a", "team-b"].iter().for_each(|namespace| run_deployment(&cluster, namespace, BEFORE));
    cluster.replicator().replace(&pushed(&cluster.admin.patch(&source, new_data()), "team-a"));
    run_deployment(&cluster, "platform", AFTER);
    let mut to_do = to_do(&cluster, &[]);
    assert!(to_do.remove(0).starts_with("kubectl annotate --overwrite secret/db force-sync="));
    assert_eq!(to_do, ["kubectl rollout restart deployment.apps/web -n team-a", "mend Secret team-b/db first"]);
}

#[test]
fn a_pod_that_is_ending_counts_until_it_is_gone() {
    let (cluster, _) = cluster_with_copies();
    let on_a_node = merged(&pod_spec_using("db"), json!({"nodeName": "a"}));
    let pod = run_lone_pod(&cluster, "team-a/app", on_a_node, BEFORE);
    cluster.admin.delete(&pod);
    assert_eq!(to_do(&cluster, &[]), ["wait for it to end"]);
    cluster.run("kubectl", &["delete", "pod/app", "-n", "team-a", "--force"]).ok();
    assert!(to_do(&cluster, &[]).is_empty());
}

#[test]
fn reloads_clears_only_the_pods_that_it_selects() {
    let (cluster, _) = cluster_with_copies();
    let told_the_name = json!({"containers": [{"name": "app", "image": "app", "args": ["--secret=db"]}]});
    run_lone_pod(&cluster, "team-a/once", told_the_name.clone(), BEFORE);
    let watching = run_lone_pod(&cluster, "team-a/watching", told_the_name, BEFORE);
    cluster.admin.patch(&watching, labels(json!({"reloads": "true"})));
    assert_eq!(to_do(&cluster, &["--reloads=reloads=true"]), ["kubectl delete pod/once -n team-a"]);
    cluster.cli(&[&STATUS[..], &["--reloads="]].concat()).fails_with("the selector is empty");
}

#[test]
fn a_pod_keeps_the_old_value_after_a_copy_made_by_hand_is_mended_or_deleted() {
    let cluster = Cluster::shared();
    cluster.admin.create(&secret_holding("platform/db", "password", NEW));
    let by_hand = cluster.admin.create(&secret_holding("team-a/mine", "pass", OLD));
    let pod = run_lone_pod(&cluster, "team-a/app", pod_spec_using("mine"), BEFORE);
    assert_eq!(to_do(&cluster, &WITH_OLD), ["kubectl edit secret/mine -n team-a", "mend Secret team-a/mine first"]);
    cluster.admin.patch(&by_hand, secret_holding("team-a/mine", "pass", NEW));
    assert_eq!(to_do(&cluster, &WITH_OLD), ["kubectl delete pod/app -n team-a"]);
    cluster.admin.delete(&by_hand);
    assert_eq!(
        to_do(&cluster, &WITH_OLD),
        ["make Secret team-a/mine again or stop using it, then restart; or vouch for it with --ignore-object"]
    );
    assert_eq!(receipt(&cluster, &[WITH_OLD[0], "--ignore-object=team-a/mine"])["caveats"][0]["code"], "Ignored");
    cluster.admin.delete(&pod);
    assert!(to_do(&cluster, &WITH_OLD).is_empty());
}

#[test]
fn a_pod_keeps_a_value_that_is_taken_out_of_its_secret_during_the_wait() {
    let cluster = Cluster::shared();
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    cluster.admin.create(&secret_holding("platform/db", "password", NEW));
    let [trimmed, deleted] = ["trimmed", "deleted"].map(|name| {
        let secret = cluster.admin.create(&secret_holding(&format!("team-a/{name}"), "pass", OLD));
        let env_from = [json!({"secretRef": {"name": name, "optional": true}})];
        let spec = json!({"containers": [{"name": "app", "image": "app", "envFrom": env_from}]});
        let started = secret["metadata"]["creationTimestamp"].as_str().unwrap().parse::<Timestamp>().unwrap()
            + Duration::from_secs(1);
        run_lone_pod(&cluster, &format!("team-a/{name}"), spec, &started.to_string());
        until("the Pod's start", || Timestamp::now() > started + Duration::from_secs(1));
        secret
    });
    fs::write(cluster.dir().join("old"), OLD).unwrap();
    let log = cluster.dir().join("trimmed.log");
    let mut waiting = Process::spawn(cluster.command(BINARY.as_ref(), "tenant").args(STATUS).args(WITH_OLD), &log);
    let mut await_readings = |more: usize| {
        let readings = || cluster.calls_by("tenant").iter().filter(|call| *call == "list events").count();
        let before = readings();
        until("more readings", || waiting.0.try_wait().unwrap().is_some() || readings() >= before + more);
        assert_eq!(waiting.0.try_wait().unwrap(), None, "{}", fs::read_to_string(&log).unwrap());
    };
    await_readings(2);
    let pod = |name: &str| object("v1", "Pod", &format!("team-a/{name}"));
    cluster.admin.patch(&trimmed, json!({"data": {"pass": null}}));
    cluster.admin.patch(&pod("trimmed"), labels(json!({"written": "since"})));
    cluster.admin.delete(&deleted);
    cluster.admin.patch(&pod("deleted"), labels(json!({"written": "since"})));
    await_readings(3);
    cluster.admin.delete(&pod("trimmed"));
    await_readings(3);
    cluster.admin.delete(&pod("deleted"));
    assert!(waiting.0.wait().unwrap().success());
}

#[test]
fn a_shared_user_name_gets_no_restart_and_does_not_count_once_the_key_is_named() {
    let cluster = Cluster::shared();
    for (place, password) in [("platform/db", NEW), ("team-a/other", "unrelated")] {
        cluster
            .admin
            .create(&merged(&secret_holding(place, "password", password), secret_holding(place, "user", "postgres")));
    }
    run_lone_pod(&cluster, "team-a/app", pod_spec_using("other"), BEFORE);
    assert_eq!(to_do(&cluster, &WITH_OLD), ["name the rotated key with --key, since this may share only another"]);
    assert!(to_do(&cluster, &[WITH_OLD[0], "--key=password"]).is_empty());
}

#[test]
fn the_pods_of_a_paused_workload_are_to_be_deleted() {
    let (cluster, _) = cluster_with_copies();
    run_deployment(&cluster, "team-a", BEFORE);
    cluster.run("kubectl", &["rollout", "pause", "deployment/web", "-n", "team-a"]).ok();
    assert!(to_do(&cluster, &[])[0].starts_with("kubectl delete pod/web-"));
}

#[test]
fn a_printed_command_keeps_a_name_from_the_shell_and_goes_to_the_same_cluster() {
    let cluster = Cluster::bare(&[]);
    cluster.namespaces(&["platform", "team-a"]);
    cluster.admin.create(&secret_holding("platform/db", "password", NEW));
    let name = "a b';$(touch pwned)*";
    let role = object("rbac.authorization.k8s.io/v1", "Role", &format!("team-a/{name}"));
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": OLD});
    cluster.admin.create(&merged(&role, annotations(applied)));
    let flag = format!("--kubeconfig={}", cluster.kubeconfig("admin").display());
    let command = to_do(&cluster, &[WITH_OLD[0], &flag]).remove(0);
    let mut shell = isolated("bash", cluster.dir());
    Ran::of(
        shell
            .env("PATH", format!("{}:/usr/bin:/bin", tool("kubectl").parent().unwrap().display()))
            .args(["-c", &command]),
    )
    .ok();
    assert!(to_do(&cluster, &WITH_OLD).is_empty() && !cluster.dir().join("pwned").exists());
}

#[test]
fn it_is_not_done_while_pods_cannot_be_read() {
    let (cluster, _) = cluster_with_copies();
    let groups = ["apps", "batch", "kube-provenance.io", "external-secrets.io"];
    let rules = json!([
        {"apiGroups": [""], "resources": ["secrets", "configmaps", "namespaces"], "verbs": ["get", "list"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]},
    ]);
    cluster.grant_tenant(None, rules);
    let ran = cluster.cli_as("tenant", &[&STATUS[..], &["--timeout=0s", "-o=json"]].concat());
    assert!(ran.code == 1 && ran.json()["unseen"].to_string().contains("pods could not be read"), "{ran:#?}");
}

#[test]
fn it_shows_progress_on_a_terminal() {
    let (cluster, source) = cluster_with_copies();
    cluster.admin.patch(&source, new_data());
    let command = format!("stty cols 200; {BINARY} {} --timeout 8s", STATUS.join(" "));
    let log = cluster.dir().join("terminal.log");
    let mut terminal = cluster.command("script".as_ref(), "admin");
    let _waiting = Process::spawn(terminal.env("TERM", "xterm").args(["-qefc", &command, "/dev/null"]), &log);
    until("the progress line", || fs::read_to_string(&log).unwrap().contains("0/2 Secret team-a/db is stale"));
}

#[test]
fn it_outlasts_an_api_server_that_is_down_at_its_start_and_again_later() {
    let mut cluster = Cluster::start();
    cluster.namespaces(&["platform", "team-a"]);
    cluster.admin.create(&secret_holding("platform/db", "password", NEW));
    let by_hand = cluster.admin.create(&secret_holding("team-a/mine", "pass", OLD));
    fs::write(cluster.dir().join("old"), OLD).unwrap();
    let log = cluster.dir().join("rollout.log");
    cluster.stop_apiserver();
    let mut waiting = Process::spawn(cluster.command(BINARY.as_ref(), "tenant").args(STATUS).args(WITH_OLD), &log);
    until("a first failure", || fs::read_to_string(&log).unwrap().contains("trying again"));
    cluster.start_apiserver();
    // So it is, for a moment, until a starting server has loaded RBAC.
    until("a refusal", || fs::read_to_string(&log).unwrap().contains("cannot get resource"));
    cluster.grant_tenant(None, json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]));
    eventually("two readings", || {
        let readings = cluster.calls_by("tenant").iter().filter(|call| *call == "list events").count();
        if readings > 1 { Ok(()) } else { Err(fs::read_to_string(&log).unwrap()) }
    });
    cluster.stop_apiserver();
    cluster.start_apiserver();
    assert_eq!(waiting.0.try_wait().unwrap(), None);
    cluster.admin.delete(&by_hand);
    assert!(waiting.0.wait().unwrap().success(), "{}", fs::read_to_string(&log).unwrap());
}

#[test]
fn the_receipt_says_that_a_store_was_left_out() {
    let (cluster, _) = cluster_with_copies();
    let caveats = receipt(&cluster, &["--except-store", "Doppler"])["caveats"].to_string();
    assert!(caveats.contains("you have vouched for the store Doppler"), "{caveats}");
}
