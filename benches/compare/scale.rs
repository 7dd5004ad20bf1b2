//! Memory, start-up, a wide push and `audit`, in a real cluster that grows to 50,000 Secrets.

use std::{fs, time::Instant};

use serde_json::{Value, json};

use crate::{in_parallel, judge, judge_growth, median, process::cost, support::*};

const NAMESPACES: usize = 1000;
const STARTS: usize = 3;
const COMMANDS: [&str; 9] = [
    "audit -A",
    "copies secret/registry -n platform --consumers",
    "trace secret/registry -n team-7",
    "explain secret/registry -n team-7",
    "latest secret/settings -n team-7",
    "prune -A --dry-run",
    "doctor",
    "init",
    "uninstall --dry-run",
];

/// As Helm and kubectl leave them. One in a hundred has 100 KB in its last-applied annotation.
fn ordinary(i: usize) -> Value {
    let last_applied = "x".repeat(if i.is_multiple_of(100) { 100_000 } else { 300 });
    let metadata = json!({
        "labels": {"app.kubernetes.io/name": format!("app-{}", i % 50), "app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": last_applied},
    });
    secret(&format!("team-{}/application-secret-{i}", i / 100 % NAMESPACES), metadata)
}

/// Memory is read once the server has led for a while, and the Lease is the leader's own clock.
fn await_lease_renewals(cluster: &Cluster, count: usize) {
    let lease = object("coordination.k8s.io/v1", "Lease", "kube-provenance/kube-provenance");
    for _ in 0..count {
        let before = cluster.admin.when(&lease, "created", |_| true);
        cluster.admin.when(&lease, "renewed", |now| now["spec"]["renewTime"] != before["spec"]["renewTime"]);
    }
}

/// Seconds until ready, and resident MiB once it leads and has seen every object.
fn start_up(cluster: &Cluster, server: &mut Server) -> (f64, f64) {
    let start = |_| {
        server.kill();
        let began = Instant::now();
        server.start();
        let seconds = began.elapsed().as_secs_f64();
        await_lease_renewals(cluster, 2);
        (seconds, server.memory_mib("VmRSS"))
    };
    let (seconds, memory): (Vec<_>, Vec<_>) = (0..STARTS).map(start).unzip();
    println!(
        "{} Secrets indexed: ready in {:.2} s, {:.1} MiB resident",
        server.metric("index_objects", "secrets"),
        median(&seconds),
        median(&memory)
    );
    (median(&seconds), median(&memory))
}

fn audit(cluster: &Cluster, copies: usize) {
    let calls = cluster.calls_by("admin").len();
    let began = Instant::now();
    let report = cluster.cli(&["audit", "-A", "-o", "json"]);
    let seconds = began.elapsed().as_secs_f64();
    let links = report.json()["items"].as_array().unwrap().clone();
    assert!(
        links.len() == copies
            && links.iter().all(|link| link["evidence"] == "witnessed" && link["states"] == json!(["current"]))
    );
    println!(
        "audit: {copies} copies, all witnessed, in {seconds:.2} s and {} API calls",
        cluster.calls_by("admin").len() - calls
    );
}

fn cpu_of_commands(cluster: &Cluster) -> [f64; COMMANDS.len()] {
    COMMANDS.map(|command| cost(cluster.command(BINARY.as_ref(), "admin").args(command.split(' '))).cpu_seconds)
}

fn audit_beside_kubectl(cluster: &Cluster) {
    let programs = [(BINARY.into(), &["audit", "-A"][..]), (tool("kubectl"), &["get", "secrets", "-A"])];
    let rounds = [(); 5]
        .map(|()| programs.each_ref().map(|(program, args)| cost(cluster.command(program, "admin").args(*args))));
    let [ours, kubectls] = [0, 1].map(|i| median(&rounds.map(|round| round[i].seconds)));
    println!("audit -A: {ours:.2} s and {:.0} MiB; kubectl get secrets -A: {kubectls:.2} s", rounds[0][0].peak_mib);
    judge("audit of 10,000 copies among 50,000 Secrets, over kubectl", ours / kubectls, 1.0);
}

pub fn run() {
    let dir = tempfile::TempDir::new().unwrap();
    let rules = json!([{"level": "Metadata", "users": ["provenance"]}, {"level": "Metadata", "users": ["admin"], "verbs": ["get", "list"]}]);
    let logged =
        json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules});
    fs::write(dir.path().join("audit.json"), logged.to_string()).unwrap();
    let mut cluster = Cluster::bare(&[
        "--audit-log-path=audit.log",
        &format!("--audit-policy-file={}/audit.json", dir.path().display()),
    ]);
    cluster.install_crd();
    cluster.namespaces(&["platform"]);
    let admin = cluster.admin.clone();
    let replicator = cluster.admin.account(REPLICATOR);
    let mut server = Server::beside(&cluster, &[]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    await_lease_renewals(&cluster, 3);
    judge("MiB resident when idle", server.memory_mib("VmRSS"), 15.0);

    in_parallel(0..NAMESPACES, |i| cluster.opt_in(&[&format!("team-{i}")]));
    let push = |name: &str| {
        let source = admin.create(&pushing(&format!("platform/{name}")));
        in_parallel(0..NAMESPACES, |i| {
            assert!(is_recorded(&replicator.create(&pushed(&source, &format!("team-{i}")))))
        });
    };
    let before = cluster.calls_by("provenance").len();
    push("registry");
    let mut calls = cluster.calls_by("provenance").split_off(before);
    calls.retain(|call| !call.ends_with(" leases"));
    println!("a push to {NAMESPACES} namespaces: our API calls meanwhile, the Lease aside: {calls:?}");
    audit(&cluster, NAMESPACES);

    let by_kapp = json!({"annotations": {"kapp.k14s.io/versioned": ""}, "labels": {"kapp.k14s.io/app": "1"}});
    admin.create(&secret("team-7/settings-ver-1", by_kapp));
    in_parallel(0..3996, |i| drop(admin.create(&ordinary(i))));
    let small = start_up(&cluster, &mut server);
    let commands_when_small = cpu_of_commands(&cluster);
    (1..10).for_each(|i| push(&format!("registry-{i}")));
    in_parallel(3996..39_987, |i| drop(admin.create(&ordinary(i))));
    println!("peak while the cluster grew: {:.1} MiB", server.memory_mib("VmHWM"));
    let large = start_up(&cluster, &mut server);
    judge("start-up time, 50,000 over 5,000", large.0 / small.0, 10.0);
    judge("memory, 50,000 over 5,000", large.1 / small.1, 10.0);
    for ((command, small), large) in COMMANDS.iter().zip(commands_when_small).zip(cpu_of_commands(&cluster)) {
        judge_growth(command, small, large);
    }
    admin.delete(&object("v1", "Secret", "team-7/settings-ver-1"));
    audit(&cluster, 10 * NAMESPACES);
    audit_beside_kubectl(&cluster);

    // A restarted API server cannot resume a watch from before a write that it missed.
    let listings = || server.log().matches("listed resource=\"secrets\"").count();
    let before = listings();
    server.signal("STOP");
    cluster.stop_apiserver();
    cluster.start_apiserver();
    admin.delete(&ordinary(1));
    cluster.stop_apiserver();
    cluster.start_apiserver();
    server.signal("CONT");
    until("a relist", || listings() > before);
    await_lease_renewals(&cluster, 3);
    judge("MiB at the peak, through a relist", server.memory_mib("VmHWM"), 48.0);
}
