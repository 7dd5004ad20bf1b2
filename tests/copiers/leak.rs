//! A password has leaked, in a cluster with the real replicator, external-secrets and Helm. The test plays the kubelet.

use std::{collections::BTreeSet, fs};

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{
    by_owner::{external_secrets_operator, kubernetes_store},
    by_version::replicator,
    lab::Lab,
    operators::{reading, typed},
    support::*,
};

const ESO: &str = "external-secrets.io/v1";
const OLD: &str = "s3cr3t/p@ss&<1>";
const NEW: &str = "n3w-p@ssword";
/// It differs in one bit.
const DECOY: &str = "s3cr3t/p@ss&<1?";
const GATE: &str = "rollout status secret/db -n platform --old-value-file old.txt";

fn source(value: &str) -> Value {
    let keys = json!({REPLICATE_TO: "team-a", "replicator.v1.mittwald.de/replication-allowed": "true", "replicator.v1.mittwald.de/replication-allowed-namespaces": "team-b"});
    merged(&secret_holding("platform/db", "password", value), annotations(keys))
}

fn start() -> Lab {
    let programs = [replicator(), external_secrets_operator()];
    let mut lab = Lab::start(&programs);
    programs.iter().for_each(|program| drop(lab.run(program)));
    lab.init_and_apply("kubernetes-replicator", &[]);
    kubernetes_store(&lab).iter().for_each(|object| drop(lab.apply(object)));
    lab.apply(&source(OLD));
    let chart = lab.cluster.dir().join("chart");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  password: {{ .Values.password | b64enc }}\n";
    fs::write(chart.join("templates/secret.yaml"), secret).unwrap();
    fs::write(lab.cluster.dir().join("old.txt"), OLD).unwrap();
    lab
}

fn helm_upgrade(lab: &Lab, release: &str, driver: &str, password: &str) {
    let mut helm = lab.cluster.command(&tool("helm"), "admin");
    helm.args(["upgrade", "--install", release, "./chart", "-n", "team-b", "--set-literal"]);
    Ran::of(helm.arg(format!("password={password}")).env("HELM_DRIVER", driver)).ok();
}

fn external_secret(lab: &Lab, name: &str, target: Value) {
    let data = [json!({"secretKey": "password", "remoteRef": {"key": "db", "property": "password"}})];
    let place = format!("team-b/{name}");
    lab.apply(&typed(ESO, "ExternalSecret", &place, reading("local", "1h", json!({"data": data, "target": target}))));
    lab.cluster.admin.when(&object("v1", "Secret", &place), "written", |_| true);
}

fn kubectl(lab: &Lab, words: &str) {
    lab.cluster.run("kubectl", &Vec::from_iter(words.split(' '))).ok();
}

fn cli(lab: &Lab, words: &str) -> Ran {
    lab.cluster.cli(&Vec::from_iter(words.split(' ')))
}

fn next_second() {
    let now = Timestamp::now().as_second();
    until("a later second", || Timestamp::now().as_second() > now);
}

/// Starts each Pod, until every workload has rolled out and no other Pod is left.
fn settle(lab: &Lab) {
    let admin = &lab.cluster.admin;
    next_second();
    until("the workloads", || {
        let pods = admin.list("/api/v1/pods");
        for pod in pods.iter().filter(|pod| pod["status"]["phase"] == "Pending") {
            let now = format!("{:.0}", Timestamp::now());
            let container = json!({"name": "app", "image": "app", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {"startedAt": now}}});
            let status = json!({"phase": "Running", "startTime": now, "containerStatuses": [container], "conditions": [{"type": "Ready", "status": "True"}]});
            admin.call(
                "PATCH",
                &format!(
                    "/api/v1/namespaces/{}/pods/{}/status",
                    pod["metadata"]["namespace"].as_str().unwrap(),
                    pod["metadata"]["name"].as_str().unwrap()
                ),
                "application/merge-patch+json",
                &json!({"status": status}),
            );
        }
        let mut workloads = ["deployments", "statefulsets"]
            .into_iter()
            .flat_map(|kind| admin.list(&format!("/apis/apps/v1/namespaces/team-a/{kind}")));
        workloads.all(|it| {
            let status = &it["status"];
            status["observedGeneration"] == it["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|count| status[count] == 1)
        })
    });
    next_second();
}

/// Without the random parts of a name.
fn name_of(object: &Value) -> String {
    let [kind, namespace, name] = ["kind", "namespace", "name"].map(|field| object[field].as_str().unwrap());
    let is_generated = ["Pod", "ReplicaSet", "ControllerRevision"].contains(&kind);
    format!("{kind} {namespace}/{}", if is_generated { name.split('-').next().unwrap() } else { name })
}

fn with_container(more: Value) -> Value {
    json!({"containers": [merged(&json!({"name": "app", "image": "app"}), more)]})
}

fn config_map(name: &str, body: Value) -> Value {
    merged(&object("v1", "ConfigMap", &format!("team-a/{name}")), body)
}

/// Objects that hold the value, and are mended by being applied again. Each name starts with `prefix`.
fn by_hand(prefix: &str, value: &str) -> Vec<Value> {
    let place = |name: &str| format!("team-a/{prefix}{name}");
    let config = |name: &str, body| config_map(&format!("{prefix}{name}"), body);
    let url = format!("postgres://app:{}@db:5432/shop", utf8_percent_encode(value, NON_ALPHANUMERIC));
    let login = json!({"auths": {"registry.example": {"auth": STANDARD.encode(format!("robot:{value}"))}}});
    let as_go_writes = json!({"password": value}).to_string().replace('&', r"\u0026").replace('<', r"\u003c");
    let job =
        merged(&with_container(json!({"args": [format!("--password={value}")]})), json!({"restartPolicy": "Never"}));
    let cron = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": {"template": {"spec": job}}}});
    let header = json!({"example.com/header": format!("Basic {}", STANDARD.encode(format!("app:{value}")))});
    let original = json!({"kapp.k14s.io/original": secret_holding("team-a/x", "password", value).to_string()});
    let fake = json!({"provider": {"fake": {"data": [{"key": "db", "value": value}]}}});
    vec![
        secret_holding(&place("renamed"), "pass", &format!("{value}\n")),
        secret_holding(&place("url"), "url", &url),
        secret_holding(&place("registry"), ".dockerconfigjson", &login.to_string()),
        config("properties", json!({"data": {"app.properties": format!("user=app\npassword={value}\n")}})),
        config("json", json!({"data": {"config.json": as_go_writes}})),
        config("binary", json!({"binaryData": {"store": STANDARD.encode([b"\0\xff\x01", value.as_bytes()].concat())}})),
        config("by-kapp", annotations(original)),
        typed("batch/v1", "CronJob", &place("report"), cron),
        merged(&object("v1", "ServiceAccount", &place("annotated")), annotations(header)),
        typed(ESO, "SecretStore", &place("custom"), fake),
    ]
}

fn with_literals(value: &str) -> [Value; 2] {
    [
        workload_of(
            "Deployment",
            "team-a/literal",
            with_container(json!({"env": [{"name": "PASSWORD", "value": value}]})),
        ),
        workload_of("StatefulSet", "team-a/cache", with_container(json!({"command": ["run", value]}))),
    ]
}

/// Returns the objects that hold the value, and whether each is traced.
fn plant(lab: &Lab) -> BTreeSet<(String, bool)> {
    let admin = &lab.cluster.admin;
    let pull = json!({"replicator.v1.mittwald.de/replicate-from": "platform/db"});
    let stub = admin.create(&merged(&object("v1", "Secret", "team-b/pulled"), annotations(pull)));
    for copy in [stub, object("v1", "Secret", "team-a/db")] {
        admin.when(&copy, "filled", |it| it["data"]["password"].is_string());
    }
    external_secret(lab, "synced", json!({}));
    external_secret(lab, "shaped", json!({"template": {"data": {"url": "db://app:{{ .password | urlquery }}@db"}}}));
    let planted = by_hand("", OLD);
    for object in planted.iter().chain(&by_hand("decoy-", DECOY)).chain(&with_literals(OLD)) {
        lab.apply(object);
    }
    lab.apply(&workload_of("Deployment", "team-a/web", pod_spec_using("db")));
    lab.apply(&typed("v1", "Pod", "team-a/debug", with_container(json!({"args": [OLD]}))));
    fs::write(lab.cluster.dir().join("applied.json"), secret_holding("team-a/applied", "password", OLD).to_string())
        .unwrap();
    kubectl(lab, "apply -f applied.json");
    admin.patch(&object("v1", "Secret", "team-a/applied"), secret_holding("team-a/applied", "password", "another"));
    [OLD, DECOY, OLD].iter().for_each(|password| helm_upgrade(lab, "shop", "secret", password));
    [OLD, DECOY].iter().for_each(|password| helm_upgrade(lab, "legacy", "configmap", password));
    settle(lab);

    let traced = ["platform/db", "team-a/db", "team-b/pulled", "team-b/synced", "team-b/shaped"];
    let others = [
        "Deployment team-a/literal",
        "ReplicaSet team-a/literal",
        "Pod team-a/literal",
        "StatefulSet team-a/cache",
        "ControllerRevision team-a/cache",
        "Pod team-a/cache",
        "Pod team-a/debug",
        "Secret team-a/applied",
        "Secret team-b/shop",
        "Secret team-b/sh.helm.release.v1.shop.v1",
        "Secret team-b/sh.helm.release.v1.shop.v3",
        "ConfigMap team-b/sh.helm.release.v1.legacy.v1",
    ];
    let others = planted
        .iter()
        .map(|it| name_of(&merged(&it["metadata"], json!({"kind": it["kind"]}))))
        .chain(others.map(Into::into));
    others.map(|name| (name, false)).chain(traced.map(|place| (format!("Secret {place}"), true))).collect()
}

/// It fails unless the gate is shut, and for this object among others.
#[track_caller]
fn assert_left(lab: &Lab, object: &str) -> Value {
    let ran = cli(lab, &format!("{GATE} --timeout 0s -o json"));
    let mut receipt = ran.json();
    let left = receipt["left"].as_array_mut().unwrap().iter_mut().find(|it| name_of(&it["object"]) == object);
    assert!(ran.code == 1 && left.is_some(), "{object}: {ran:#?}");
    left.unwrap().take()
}

#[track_caller]
fn mend_as_printed(lab: &Lab, object: &str) {
    let left = assert_left(lab, object);
    kubectl(lab, left["command"].as_str().unwrap().strip_prefix("kubectl ").unwrap());
    settle(lab);
}

#[test]
fn every_holder_is_found_and_the_gate_stays_shut_until_the_last_is_mended() {
    let mut lab = start();
    let expected = plant(&lab);
    let found = |ran: Ran| {
        let items = ran.json()["items"].as_array().unwrap().clone();
        assert_eq!((ran.code, &ran.json()["unseen"]), (1, &Value::Null));
        BTreeSet::from_iter(items.iter().map(|it| (name_of(&it["object"]), it["traced"] == true)))
    };
    assert_eq!((expected.len(), found(cli(&lab, "find secret/db -n platform -o json"))), (27, expected.clone()));
    let kinds = "secrets,cm,ns,sa,pods,deploy,rs,sts,controllerrevisions,cronjobs,externalsecrets,secretstores,clustersecretstores";
    for format in ["json", "yaml"] {
        let dump = lab.cluster.run("kubectl", &["get", kinds, "-A", "-o", format]).ok();
        fs::write(lab.cluster.dir().join("dump"), dump).unwrap();
        assert_eq!(found(cli(&lab, "find secret/db -n platform -f dump -o json")), expected, "{format}");
    }

    assert_left(&lab, "Secret platform/db");
    lab.apply(&source(NEW));
    settle(&lab);
    ["ExternalSecret team-b/synced", "ExternalSecret team-b/shaped"].iter().for_each(|it| mend_as_printed(&lab, it));
    cli(&lab, "copies secret/db -n platform --wait --timeout 60s").ok();

    for object in by_hand("", NEW).iter().chain(&with_literals(NEW)) {
        assert_left(&lab, &name_of(&merged(&object["metadata"], json!({"kind": object["kind"]}))));
        lab.apply(object);
    }
    settle(&lab);
    assert_left(&lab, "Pod team-a/debug");
    kubectl(&lab, "delete pod/debug -n team-a");
    assert_left(&lab, "Secret team-b/shop");
    helm_upgrade(&lab, "shop", "secret", NEW);
    for object in [
        "ReplicaSet team-a/literal",
        "ControllerRevision team-a/cache",
        "Secret team-a/applied",
        "Secret team-b/sh.helm.release.v1.shop.v1",
        "Secret team-b/sh.helm.release.v1.shop.v3",
        "ConfigMap team-b/sh.helm.release.v1.legacy.v1",
    ] {
        mend_as_printed(&lab, object);
    }
    cli(&lab, "find --value-file old.txt").ok();
    mend_as_printed(&lab, "Deployment team-a/web");
    cli(&lab, &format!("{GATE} --timeout 30s")).ok();
    lab.cluster.run("helm", &["history", "shop", "-n", "team-b"]).ok();
    lab.assert_running_on_loopback();
}

#[test]
fn the_page_leads_from_the_first_command_to_exit_0() {
    let lab = start();
    fs::remove_file(lab.cluster.dir().join("old.txt")).unwrap();
    lab.cluster.admin.when(&object("v1", "Secret", "team-a/db"), "pushed", |_| true);
    external_secret(&lab, "db", json!({}));
    lab.apply(&config_map(
        "settings",
        json!({"data": {"url": format!("postgres://app:{}@db", utf8_percent_encode(OLD, NON_ALPHANUMERIC))}}),
    ));
    lab.apply(&workload_of("Deployment", "team-a/web", pod_spec_using("db")));
    helm_upgrade(&lab, "shop", "secret", OLD);
    settle(&lab);
    fs::write(lab.cluster.dir().join("new.txt"), NEW).unwrap();
    let tools = ["kubectl", "helm"].map(tool);
    for step in steps("docs/leak.md") {
        let step = step.within(lab.cluster.dir());
        step.follow(lab.cluster.command("bash".as_ref(), "admin"), &tools).unwrap_or_else(|error| panic!("{error}"));
        settle(&lab);
    }
}

#[test]
fn a_key_in_a_store_is_rolled_out_by_the_printed_commands_alone() {
    let lab = start();
    kubectl(&lab, "delete secret/db -n platform");
    let store = |value: &str| {
        let fake = json!({"provider": {"fake": {"data": [{"key": "prod/db", "value": value}]}}});
        lab.apply(&typed(ESO, "ClusterSecretStore", "fake", fake));
    };
    store(OLD);
    let data = json!({"data": [{"secretKey": "password", "remoteRef": {"key": "prod/db"}}]});
    lab.apply(&typed(ESO, "ExternalSecret", "team-a/vault", reading("fake", "1h", data)));
    lab.cluster.admin.when(&object("v1", "Secret", "team-a/vault"), "written", |_| true);
    lab.apply(&workload_of("Deployment", "team-a/web", pod_spec_using("vault")));
    settle(&lab);
    store(NEW);
    let gate = format!("rollout status --store-key prod/db --since-time {} --timeout 0s -o json", Timestamp::now());
    next_second();
    for verb in ["annotate", "rollout"] {
        let receipt = cli(&lab, &gate).json();
        let commands =
            Vec::from_iter(receipt["left"].as_array().unwrap().iter().filter_map(|it| it["command"].as_str()));
        assert!(commands.len() == 1 && commands[0].starts_with(&format!("kubectl {verb}")), "{receipt:#}");
        kubectl(&lab, commands[0].strip_prefix("kubectl ").unwrap());
        settle(&lab);
    }
    cli(&lab, &gate).ok();
    cli(&lab, "find --value-file old.txt").ok();
}
