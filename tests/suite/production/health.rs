//! Nothing says that the installation works when it does not.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::apply_manifests;
use crate::support::*;

fn own_secret(name: &str) -> Value {
    object("v1", "Secret", &format!("kube-provenance/kube-provenance-{name}"))
}

#[track_caller]
fn await_unreachable(cluster: &Cluster, policy: &Value, cause: &str) {
    cluster
        .admin
        .when(policy, cause, |now| ready(now)["reason"] == "Unreachable" && ready_message(now).contains(cause));
}

#[track_caller]
fn assert_doctor_fails(cluster: &Cluster, check: &str, words: &str) {
    let report = cluster.cli(&["doctor"]);
    let is_it = |line: &str| line.starts_with("FAIL") && line.contains(check) && line.contains(words);
    assert!(report.code == 1 && report.out.lines().any(is_it), "{}", report.out);
}

/// No namespace has opted in.
#[test]
fn a_policy_is_ready_only_once_the_api_server_has_reached_us_and_says_what_stops_it() {
    let cluster = Cluster::bare(&[]);
    apply_manifests(&cluster);
    let installation = Installation::start_bare(&cluster);
    installation.service.cut();
    let policy = cluster.admin.create(&policy("replicator", replicator_spec(json!({}))));
    await_unreachable(&cluster, &policy, "was refused");
    assert_eq!(installation.replicas[installation.leader()].metric("unreachable", ""), 1.0);

    installation.service.hold(true);
    installation.update_endpoints();
    await_unreachable(&cluster, &policy, "got no answer in 2 s");

    installation.service.hold(false);
    assert_eq!(cluster.await_ready(&policy)["status"]["observedGeneration"], 1, "the probe's answer was stored");
}

#[test]
fn a_policy_turns_unready_when_the_registered_ca_does_not_vouch_for_us() {
    let cluster = Cluster::start();
    let folder = cluster.dir().join("tls");
    let server = Server::new(Some(cluster.kubeconfig("provenance")), &["--tls-dir", folder.to_str().unwrap()]);
    issue(&folder, &authority(&[]), &server.ip.to_string());
    let url = server.url();
    let _server = server.with_variable("KUBE_PROVENANCE_WEBHOOK_URL", &url).started();
    let policy = cluster.serve("replicator", replicator_spec(json!({})));
    std::fs::write(folder.join("ca.crt"), authority(&[]).pem()).unwrap();
    await_unreachable(&cluster, &policy, "caBundle does not vouch for our certificate");
}

#[test]
fn a_ca_key_that_does_not_fit_is_reported_at_once_and_after_a_restart() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let policy = cluster.serve("replicator", replicator_spec(json!({})));
    let other_key = ByteString(authority(&[]).key().serialize_pem().into_bytes());
    cluster.admin.patch(&own_secret("ca"), json!({"data": {"ca.key": other_key}}));
    until("the gauge", || server.metric("secret_damaged", "kube-provenance-ca") == 1.0);
    assert_doctor_fails(&cluster, "CA Secret", "kube-provenance-ca: ca.key does not fit ca.crt");
    assert!(is_recorded(&cluster.push_new("from-memory", "team-a")));

    server.kill();
    server.spawn();
    await_unreachable(&cluster, &policy, "ca.key does not fit ca.crt");
    assert_eq!(server.admin("/readyz").0, 503);
    cluster.admin.delete(&own_secret("ca"));
    cluster.await_ready(&policy);
}

#[test]
fn a_damaged_key_secret_is_reported_and_deleting_it_brings_the_loaded_keys_back() {
    let (cluster, server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    let field = format!("key-{}", sealing_key_of(&cluster.push_new("db", "team-a")));
    let damages = [(3, "with 64 bytes"), (64, "has other bytes than the server has loaded")];
    for (length, words) in damages {
        cluster.admin.patch(&own_secret("keys"), json!({"data": {&field: ByteString(vec![7; length])}}));
        until("the gauge", || server.metric("secret_damaged", "kube-provenance-keys") == 1.0);
        assert_doctor_fails(&cluster, "kube-provenance-keys", words);
        cluster.admin.delete(&own_secret("keys"));
        until("the keys to be back", || server.metric("secret_damaged", "") == 0.0);
    }
    cluster.cli(&["doctor"]).ok();
    assert_eq!(cluster.trace("secret/db", "team-a")[0]["evidence"], "witnessed");
}

#[test]
fn idle_connections_to_every_port_keep_no_write_from_being_marked_and_no_health_check_waiting() {
    rlimit::increase_nofile_limit(8192).unwrap();
    let cluster = Cluster::shared();
    let server = cluster.server;
    cluster.serve("replicator", replicator_spec(json!({"backfill": false})));
    let ByteString(authority) =
        serde_json::from_value(cluster.admin.get(&own_secret("ca"))["data"]["ca.crt"].take()).unwrap();
    // Each makes one request, after which a connection may stay idle for two minutes.
    let request = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n";
    let to_webhook = |_| {
        let mut tls = connect_tls_to(&server.address(), &server.ip.to_string(), &authority).unwrap();
        std::io::Write::write_all(&mut tls, request).unwrap();
        tls.sock
    };
    let to_admin = |_| {
        let mut socket = std::net::TcpStream::connect((server.ip, 18080)).unwrap();
        std::io::Write::write_all(&mut socket, request).unwrap();
        socket
    };
    let _idle = Vec::from_iter((0..2100).map(to_webhook).chain((0..2100).map(to_admin)));
    assert_eq!(server.admin("/healthz").0, 200);
    assert!(
        post_as_stranger(&cluster, server, &registered_path(&cluster)).contains(r#""patch":"#),
        "on a new connection"
    );
    assert!(is_recorded(&cluster.push_new("db", "team-a")));
}
