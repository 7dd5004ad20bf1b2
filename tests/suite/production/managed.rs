//! The chart's values for managed clusters. No cloud is at hand, so these look at what is rendered.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn helm_without_a_cluster(args: &[&str]) -> String {
    let dir = TempDir::new().unwrap();
    Ran::of(isolated(tool("helm"), dir.path()).args(args)).ok()
}

fn rendered(kind: &str, flags: &[&str]) -> Value {
    let text = helm_without_a_cluster(&[&["template", RELEASE, &chart()], flags].concat());
    serde_saphyr::from_multiple::<Value>(&text).unwrap().into_iter().find(|object| object["kind"] == kind).unwrap()
}

#[test]
fn the_server_listens_on_the_ports_that_the_values_give() {
    let deployment = rendered("Deployment", &["--set=ports.webhook=9443,ports.admin=9090"]);
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        container["ports"],
        json!([{"name": "webhook", "containerPort": 9443}, {"name": "admin", "containerPort": 9090}, {"name": "metrics", "containerPort": 8444}])
    );

    let ip = loopback();
    let dir = TempDir::new().unwrap();
    let mut command = isolated(BINARY, dir.path());
    // Without a cluster there is no port for the guarded metrics.
    let has_port = |variable: &&Value| variable["value"].as_str().is_some_and(|value| !value.ends_with(":8444"));
    for variable in container["env"].as_array().unwrap().iter().filter(has_port) {
        let port = variable["value"].as_str().unwrap().strip_prefix("[::]:").expect("both address families");
        command.env(variable["name"].as_str().unwrap(), format!("{ip}:{port}"));
    }
    let _server = Process::spawn(command.args(["serve", "--standalone"]), &dir.path().join("log"));
    [9443, 9090].into_iter().for_each(|port| drop(eventually("the port", || std::net::TcpStream::connect((ip, port)))));
}

#[test]
fn on_the_hosts_network_an_old_pod_makes_room_for_a_new_one() {
    let spec = rendered("Deployment", &["--set=hostNetwork=true"])["spec"].take();
    assert_eq!(spec["template"]["spec"]["hostNetwork"], true);
    assert_eq!(spec["strategy"]["rollingUpdate"], json!({"maxUnavailable": 1, "maxSurge": 0}));
}

#[test]
fn the_registration_keeps_the_enforcer_of_aks_away_unless_told_otherwise() {
    let annotations = |flags| rendered("MutatingWebhookConfiguration", flags)["metadata"]["annotations"].take();
    assert_eq!(annotations(&[]), json!({"admissions.enforcer/disabled": "true"}));
    let own = r#"--set-json=webhook.annotations={"admissions.enforcer/disabled": "false", "a": "b"}"#;
    assert_eq!(annotations(&[own]), json!({"admissions.enforcer/disabled": "false", "a": "b"}));
}

#[test]
fn the_documented_peers_are_the_konnectivity_pods_of_kube_system() {
    let page = std::fs::read_to_string(repository("docs/managed-clusters.md")).unwrap();
    let values = page
        .split("```yaml\n")
        .filter_map(|block| block.split("```").next())
        .find(|block| block.starts_with("networkPolicy:"));
    let values: Value = serde_saphyr::from_str(values.unwrap()).unwrap();
    let policy = rendered("NetworkPolicy", &[&format!("--set-json=networkPolicy={}", values["networkPolicy"])]);
    let rule = policy["spec"]["ingress"]
        .as_array()
        .unwrap()
        .iter()
        .find(|rule| rule["ports"][0]["port"] == "webhook")
        .unwrap();
    let peer = |label: &str| {
        let namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}});
        json!({"namespaceSelector": namespace, "podSelector": {"matchLabels": {label: "konnectivity-agent"}}})
    };
    assert_eq!(rule["from"], json!([peer("k8s-app"), peer("app")]));
}

#[test]
fn the_chart_refuses_a_network_policy_that_would_protect_nothing() {
    let dir = TempDir::new().unwrap();
    for values in ["hostNetwork=false", "hostNetwork=true,networkPolicy.webhookFrom[0].ipBlock.cidr=192.0.2.0/24"] {
        let args = ["template", &chart(), "--set=networkPolicy.enabled=true", "--set", values];
        let refused = Ran::of(isolated(tool("helm"), dir.path()).args(args));
        assert!(refused.code != 0 && refused.err.contains("would protect nothing"), "{refused:?}");
    }
}

#[test]
fn the_default_port_is_one_that_a_managed_control_plane_may_call_unless_the_kubelet_has_it() {
    let port = |flags| {
        rendered("Deployment", flags)["spec"]["template"]["spec"]["containers"][0]["ports"][0]["containerPort"].take()
    };
    assert_eq!([port(&[]), port(&["--set=hostNetwork=true"])], [10250, 8443]);
}
