//! The chart and the image of a release, as a kubelet runs them.

use std::{fs, io::prelude::*};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    given,
    guest::{Node, get_page, is_ready},
    registry::{self, image},
    support::*,
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LAST_VERSION: &str = "0.2.0";
const LAST_RELEASE: &str = "KUBE_PROVENANCE_LAST_RELEASE";

fn boot_with_our_image() -> Node {
    let node = Node::boot();
    node.registry.push_layout(&given("KUBE_PROVENANCE_RELEASE", "image"), &format!("kube-provenance:{VERSION}"));
    node
}

/// By its own chart, but from our registry.
fn install_the_replicator(node: &Node) {
    let file = |name: &str| given("KUBE_PROVENANCE_COPIERS", &format!("kubernetes-replicator/{name}"));
    node.registry.push_program(&file("replicator"), &[], "kubernetes-replicator");
    let manifests = fs::read_to_string(file("manifests.yaml")).unwrap();
    for mut object in serde_saphyr::from_multiple::<Value>(&manifests).unwrap() {
        if let Some(its_image) = object.pointer_mut("/spec/template/spec/containers/0/image") {
            *its_image = image("kubernetes-replicator").into();
        }
        let mut kubectl = node.cluster.command(&tool("kubectl"), "admin");
        Ran::with_input(kubectl.args(["apply", "-n", "kube-system", "-f", "-"]), &object.to_string()).ok();
    }
    node.kubectl(&["rollout", "status", "deployment/kubernetes-replicator", "-n", "kube-system", "--timeout=5m"]);
}

/// The server's Pods, once there are just two, both ready and of this version. No probe has restarted one.
#[track_caller]
fn await_replicas(node: &Node, version: &str) -> Vec<Value> {
    let is_wanted = |pod: &Value| is_ready(pod) && pod["spec"]["containers"][0]["image"].to_string().contains(version);
    let pods = eventually(&format!("two replicas of {version}"), || {
        Some(node.pods(RELEASE)).filter(|pods| pods.len() == 2 && pods.iter().all(is_wanted)).ok_or("others")
    });
    pods.iter().for_each(|pod| assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0));
    pods
}

fn service_address(node: &Node, port: u16) -> String {
    let service = node.cluster.admin.get(&object("v1", "Service", "kube-provenance/kube-provenance"));
    format!("{}:{port}", service["spec"]["clusterIP"].as_str().unwrap())
}

#[test]
fn the_roll_out_works_word_for_word() {
    let node = boot_with_our_image();
    install_the_replicator(&node);
    let tools = ["kubectl", "helm"].map(tool);
    for step in steps("docs/roll-out.md") {
        if step.command.starts_with("helm uninstall") {
            await_replicas(&node, VERSION);
        }
        let mut shell = node.cluster.command("bash".as_ref(), "admin");
        shell.env("REGISTRY", registry::host());
        step.follow(shell, &tools).unwrap_or_else(|error| panic!("{error}"));
    }
    until("our Pods to go", || node.pods(RELEASE).is_empty());
}

#[test]
fn the_packaged_chart_runs_at_the_restricted_level_and_serves_metrics_through_its_service() {
    let node = boot_with_our_image();
    let cluster = &node.cluster;
    cluster.standard_namespaces();
    cluster.define(&crd("monitoring.coreos.com/v1", "ServiceMonitor", "Namespaced"));
    let chart = given("KUBE_PROVENANCE_RELEASE", &format!("kube-provenance-{VERSION}.tgz"));
    let values = format!("--set=image.repository={},serviceMonitor.enabled=true", image("kube-provenance"));
    helm(cluster, &["install", RELEASE, chart.to_str().unwrap(), "--create-namespace", &values]);
    await_replicas(&node, VERSION);
    let unrestricted = cluster.run("kubectl", &["run", "plain", "-n", RELEASE, "--image=any", "--dry-run=server"]);
    assert!(unrestricted.err.contains("violates PodSecurity \"restricted"), "{unrestricted:?}");

    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let open = get_page(&service_address(&node, 8080), "/metrics");
    assert!(open.0 == 200 && open.1.contains("kube_provenance_policy_ready"), "{open:?}");

    let decoded = |name: &str, key: &str| {
        let secret = object("v1", "Secret", &format!("{RELEASE}/{name}"));
        let mut filled = cluster.admin.when(&secret, "filled", |now| now["data"][key].is_string());
        serde_json::from_value::<ByteString>(filled["data"][key].take()).unwrap().0
    };
    let scrape = |token: &str| {
        let name = "kube-provenance.kube-provenance.svc";
        let authority = decoded("kube-provenance-ca", "ca.crt");
        let mut tls = connect_tls_to(&service_address(&node, 8444), name, &authority).unwrap();
        write!(tls, "GET /metrics HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
        let mut answer = String::new();
        tls.read_to_string(&mut answer).unwrap();
        answer
    };
    let guarded = scrape(&String::from_utf8(decoded("kube-provenance-metrics", "token")).unwrap());
    assert!(guarded.contains(" 200 ") && guarded.contains("kube_provenance_policy_ready"), "{guarded}");
    assert!(scrape("tenant").contains(" 403 "));
}

#[test]
fn an_upgrade_from_the_last_release_fails_no_write_and_the_hook_takes_every_mark_off() {
    let node = boot_with_our_image();
    let cluster = &node.cluster;
    let released = given(LAST_RELEASE, "target/debug/kube-provenance");
    node.registry.push_program(&released, &[], &format!("kube-provenance:{LAST_VERSION}"));
    cluster.standard_namespaces();
    let old_chart = given(LAST_RELEASE, "manifests/chart");
    let repository = format!("--set=image.repository={}", image("kube-provenance"));
    let values = "--set=webhook.failurePolicy=Fail,webhook.timeoutSeconds=10";
    helm(cluster, &["install", RELEASE, old_chart.to_str().unwrap(), "--create-namespace", &repository, values]);
    let old_pods = await_replicas(&node, LAST_VERSION);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"], "backfill": false, "finalizer": {}})));
    for pod in old_pods {
        let admin_port = format!("{}:8080", pod["status"]["podIP"].as_str().unwrap());
        until("the policy", || get_page(&admin_port, "/metrics").1.contains("policy_ready{policy=\"replicator\"} 1"));
    }
    let copy = cluster.push_new("before", "team-a");
    assert_eq!(holders(&copy), ["replicator"]);

    assert_no_write_fails_during(cluster, || {
        let mut kubectl = cluster.command(&tool("kubectl"), "admin");
        Ran::with_input(kubectl.args(["apply", "-f", "-"]), &cluster.cli(&["crd"]).ok()).ok();
        helm(cluster, &["upgrade", RELEASE, &chart(), "--reset-then-reuse-values"]);
        await_replicas(&node, VERSION);
    });
    assert_eq!(version(&cluster.admin.get(&copy)), version(&copy));
    assert_eq!(cluster.trace("secret/before", "team-a")[0]["evidence"], "witnessed");
    eventually("doctor to pass", || Some(cluster.cli(&["doctor"])).filter(|ran| ran.code == 0).ok_or("it fails"));

    helm(cluster, &["uninstall", RELEASE]);
    assert!(!has_marks(&cluster.admin.get(&copy)));
    assert_eq!(cluster.admin.find(&webhook_configuration()), None);
}
