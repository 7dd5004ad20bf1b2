//! Only the API server gets a decision, however we are installed.

use std::{collections::BTreeSet, fs};

use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{apply_manifests, push, rotation::install};
use crate::support::*;

fn serve_secrets(cluster: &Cluster) -> Value {
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})))
}

fn start_serving(cluster: &Cluster) -> Installation {
    let installation = Installation::start(cluster, &cluster.address(), &[]);
    serve_secrets(cluster);
    installation.await_policy("replicator");
    installation
}

fn assert_only_the_api_server_is_answered(cluster: &Cluster, installation: &Installation) {
    installation.replicas.iter().for_each(|replica| assert_strangers_are_refused(cluster, replica));
    assert!(is_recorded(&push(cluster, "registry")));
}

/// As `ok strangers a call that`.
fn doctors_finding(cluster: &Cluster) -> String {
    let report = cluster.cli(&["doctor"]).out;
    report.lines().find(|line| line.contains("strangers")).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_stranger_is_refused_when_installed_with_helm() {
    let (cluster, installation) = install(&[]);
    assert_only_the_api_server_is_answered(&cluster, &installation);
}

#[test]
fn a_stranger_is_refused_when_installed_with_kustomize_and_applied_again() {
    let cluster = Cluster::bare(&[]);
    apply_manifests(&cluster);
    let installation = start_serving(&cluster);
    let path = registered_path(&cluster);
    apply_manifests(&cluster);
    assert_eq!(registered_path(&cluster), path);
    assert_only_the_api_server_is_answered(&cluster, &installation);
}

/// The test issues the certificate and injects its CA, in cert-manager's stead.
#[test]
fn a_stranger_is_refused_when_cert_manager_keeps_the_certificate() {
    let cluster = Cluster::bare(&[]);
    let authority = authority(&[]);
    ["Certificate", "Issuer"].iter().for_each(|kind| cluster.define(&crd("cert-manager.io/v1", kind, "Namespaced")));
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace", "--set=certManager.enabled=true"]);
    issue(&cluster.dir().join("tls"), &authority, "kube-provenance.kube-provenance.svc");
    let bundle = ByteString(authority.pem().into_bytes());
    let injection = json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}]);
    cluster.admin.expect("PATCH", &url_of(&webhook_configuration()), "application/json-patch+json", &injection);
    assert_only_the_api_server_is_answered(&cluster, &start_serving(&cluster));
}

#[test]
fn a_stranger_is_refused_by_a_server_outside_the_cluster_and_doctor_sees_that() {
    let cluster = Cluster::shared();
    serve_secrets(&cluster);
    assert_strangers_are_refused(&cluster, cluster.server);
    assert!(doctors_finding(&cluster).starts_with("ok"), "{}", doctors_finding(&cluster));
}

#[test]
fn doctor_calls_a_service_through_the_api_servers_proxy() {
    let (cluster, installation) = install(&[]);
    assert!(doctors_finding(&cluster).starts_with("warn"), "{}", doctors_finding(&cluster));

    let admin = &cluster.admin;
    let replica = &installation.replicas[0];
    let pod = admin.create(&pod(json!({})));
    let status = json!({"status": {"podIP": replica.ip, "podIPs": [{"ip": replica.ip}]}});
    admin.expect("PATCH", &format!("{}/status", url_of(&pod)), "application/merge-patch+json", &status);
    let address = json!({"ip": replica.ip, "targetRef": {"kind": "Pod", "namespace": RELEASE, "name": "replica"}});
    let subsets = json!({"subsets": [{"addresses": [address], "ports": [{"name": "webhook", "port": 18443}]}]});
    let endpoints = merged(&object("v1", "Endpoints", "kube-provenance/kube-provenance"), subsets);
    cluster.store_unvalidated("services/endpoints/kube-provenance/kube-provenance", &endpoints);

    let check = || assert!(doctors_finding(&cluster).starts_with("ok"), "{}", doctors_finding(&cluster));
    assert_eq!(replica.metric_increase("refused_requests_total", "unauthenticated", check), 1.0);
}

fn pod(labels: Value) -> Value {
    let body = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    merged(&object("v1", "Pod", "kube-provenance/replica"), body)
}

#[test]
fn no_pod_in_our_namespace_opens_the_webhook() {
    let (cluster, installation) = install(&["--path-lifetime=1s"]);
    let labels = json!({"app.kubernetes.io/name": "kube-provenance", "app.kubernetes.io/component": "webhook"});
    cluster.admin.create(&pod(labels));
    for _ in 0..2 {
        let before = registered_path(&cluster);
        assert!(before.starts_with("/mutate/"));
        until("the next path", || registered_path(&cluster) != before);
    }
    assert_only_the_api_server_is_answered(&cluster, &installation);
}

#[test]
fn a_registered_path_without_a_secret_is_refused_while_no_leader_can_replace_it() {
    let (cluster, installation) = install(&[]);
    let account = "system:serviceaccount:kube-provenance:kube-provenance";
    let rules = json!([{"apiGroups": ["admissionregistration.k8s.io"], "resources": ["mutatingwebhookconfigurations"], "verbs": ["list", "watch"]}]);
    cluster.admin.patch(&object("rbac.authorization.k8s.io/v1", "ClusterRole", RELEASE), json!({"rules": rules}));
    let may_patch = ["auth", "can-i", "patch", "mutatingwebhookconfigurations/kube-provenance", "--as", account];
    until("the right to go", || cluster.run("kubectl", &may_patch).code != 0);

    let opening = json!([{"op": "add", "path": "/webhooks/0/clientConfig/service/path", "value": "/mutate"}]);
    cluster.admin.expect("PATCH", &url_of(&webhook_configuration()), "application/json-patch+json", &opening);
    let leader = &installation.replicas[installation.leader()];
    until("the leader to see it", || leader.log().contains("cannot register the webhook"));
    assert_eq!(registered_path(&cluster), "/mutate");
    assert!(post_as_stranger(&cluster, leader, "/mutate").starts_with("HTTP/1.1 403"));
}

#[test]
fn the_secret_rotates_without_a_failed_call_and_is_never_shown() {
    let (cluster, installation) = install(&["--path-lifetime=1s", "--log-level=trace"]);
    let first = registered_path(&cluster);
    let mut paths = BTreeSet::new();
    assert_no_write_fails_during(&cluster, || {
        until("the first path to be refused", || {
            paths.insert(registered_path(&cluster));
            let is_refused = |replica| post_as_stranger(&cluster, replica, &first).starts_with("HTTP/1.1 403");
            installation.replicas.iter().all(is_refused)
        });
    });
    assert!(paths.len() > 2);

    let mut shown = format!("{:?}{}", cluster.cli(&["doctor"]), cluster.admin.get(&policy("replicator", json!({}))));
    shown.extend(installation.replicas.iter().flat_map(|replica| [replica.log(), replica.admin("/metrics").1]));
    assert!(!shown.contains("/mutate/"));
    assert!(!paths.iter().any(|path| shown.contains(path.rsplit('-').next().unwrap())));
}

#[test]
fn a_replica_that_cannot_see_the_registration_accepts_the_next_secret() {
    let (cluster, installation) = install(&["--path-lifetime=1s"]);
    let address = format!("{}:16443", loopback());
    let link = Proxy::listen(&address);
    link.route([cluster.address()]);
    let cut_off = Server::new(Some(cluster.kubeconfig_via("provenance", &address)), &[]).started();
    link.cut();
    let last_seen = registered_path(&cluster);
    until("a new secret", || registered_path(&cluster) != last_seen);

    installation.service.cut();
    installation.service.route([cut_off.address()]);
    let write = || until("a call", || cluster.replicator().try_create(&secret("team-a/any", json!({}))).0 == 201);
    assert!(cut_off.metric_increase("admissions_total", "", write) > 0.0);
}

#[test]
fn with_a_client_ca_even_the_secret_path_needs_a_certificate_and_a_new_ca_needs_no_restart() {
    let dir = TempDir::new().unwrap();
    let file = |name: &str| dir.path().join(name).display().to_string();
    issue(dir.path(), &authority(&[]), "apiserver");
    let user = json!({"name": "*", "user": {"client-certificate": file("tls.crt"), "client-key": file("tls.key")}});
    fs::write(file("kubeconfig"), json!({"apiVersion": "v1", "kind": "Config", "users": [user]}).to_string()).unwrap();
    let typed = |kind: &str, body| merged(&json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": kind}), body);
    let webhooks = typed("WebhookAdmissionConfiguration", json!({"kubeConfigFile": file("kubeconfig")}));
    let plugins = json!({"plugins": [{"name": "MutatingAdmissionWebhook", "configuration": webhooks}]});
    fs::write(file("admission"), typed("AdmissionConfiguration", plugins).to_string()).unwrap();

    let cluster = Cluster::bare(&[&format!("--admission-control-config-file={}", file("admission"))]);
    cluster.install_crd();
    cluster.standard_namespaces();
    fs::write(file("trusted.crt"), authority(&[]).pem()).unwrap();
    let server = Server::beside(&cluster, &["--client-ca", &file("trusted.crt")]);
    let served = cluster.admin.create(&policy("replicator", replicator_spec(json!({"resources": ["secrets"]}))));
    let refusals = || server.metric("refused_requests_total", "unauthenticated");
    until("the API server to be refused", || refusals() > 0.0);
    fs::copy(file("ca.crt"), file("trusted.crt")).unwrap();
    cluster.await_ready(&served);
    let before = refusals();
    assert!(is_recorded(&push(&cluster, "registry")));
    assert_eq!(post_as_stranger(&cluster, &server, &registered_path(&cluster)), "");
    until("the count", || refusals() == before + 1.0);
    // The reset of the connection can overtake the TLS alert, and then doctor says that it cannot tell.
    until("doctor to see the refusal", || doctors_finding(&cluster).starts_with("ok"));
}

#[test]
fn a_client_ca_without_a_certificate_is_an_error() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("empty.pem"), "").unwrap();
    let listen = format!("--listen={}:18443", loopback());
    let ran = Ran::of(isolated(BINARY, dir.path()).args(["serve", "--standalone", &listen, "--client-ca=empty.pem"]));
    assert!(ran.code == 2 && ran.err.contains("--client-ca: empty.pem holds no PEM certificate"), "{ran:?}");
}
