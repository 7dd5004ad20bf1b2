//! From the last release to this tree, under writes and with `failurePolicy: Fail`.
//! The release is built from the repository's history.

mod kubelet;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "each target uses a part")]
mod support;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use kubelet::{Addresses, Kubelet};
use serde_json::json;
use support::*;

const OLD: &str = "0.2.0";
const NEW: &str = env!("CARGO_PKG_VERSION");
const RELEASE: &str = "kube-provenance";

/// The released tree, with its program built.
static RELEASED: LazyLock<PathBuf> = LazyLock::new(|| {
    let tree = Path::new(env!("CARGO_TARGET_TMPDIR")).join("last-release");
    Ran::of(Command::new(repository("scripts/build-last-release")).arg(&tree).env("CARGO", env!("CARGO"))).ok();
    tree
});
static RELEASED_PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| RELEASED.join("target/debug/kube-provenance"));

/// Calls each running replica without the secret until `is_done`, and returns how many calls were refused.
fn call_as_a_stranger(cluster: &Cluster, addresses: &Addresses, is_done: &AtomicBool) -> usize {
    let mut refused = 0;
    for _ in (0..MOST_CALLS).take_while(|_| !is_done.load(Ordering::SeqCst)) {
        assert!(registered_path(cluster).starts_with("/mutate/"), "the registered path has no secret");
        let running = addresses.lock().unwrap().clone();
        for (address, path) in running.iter().flat_map(|address| [(address, "/mutate"), (address, "/")]) {
            // A replica that is starting or has stopped gives no answer at all.
            let response = post_as_stranger_to(cluster, address, path);
            assert!(response.is_empty() || response.starts_with("HTTP/1.1 403"), "{path}: {response}");
            refused += usize::from(!response.is_empty());
        }
    }
    refused
}

#[test]
fn an_upgrade_fails_no_write_leaves_none_unmarked_and_never_answers_a_stranger() {
    LazyLock::force(&RELEASED);
    let mut cluster = Cluster::bare(&[]);
    cluster.start_controllers();
    cluster.standard_namespaces();
    let helm = |args: &[&str]| cluster.run("helm", &[args, &["-n", RELEASE]].concat()).ok();
    let [old_chart, new_chart] = [RELEASED.join("manifests/chart"), repository("manifests/chart")];
    let values = "--set=webhook.failurePolicy=Fail,webhook.timeoutSeconds=10,extraArgs={--shutdown-delay=3s}";
    helm(&["install", RELEASE, old_chart.to_str().unwrap(), "--create-namespace", values]);
    let mut kubelet = Kubelet::new(&cluster, &RELEASED_PROGRAM);
    kubelet.roll_out(OLD);
    let spec = json!({"resources": ["secrets"], "backfill": false, "finalizer": {}});
    let served = cluster.serve("replicator", replicator_spec(spec));
    until("both replicas", || kubelet.servers().all(|server| server.metric("policy_ready", "") == 1.0));
    let copy = cluster.push_new("before", "team-a");

    let addresses = kubelet.addresses.clone();
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let stranger = scope.spawn(|| call_as_a_stranger(&cluster, &addresses, &is_done));
        assert_no_write_fails_during(&cluster, || {
            let mut kubectl = cluster.command(&tool("kubectl"), "admin");
            Ran::with_input(kubectl.args(["apply", "-f", "-"]), &cluster.cli(&["crd"]).ok()).ok();
            helm(&["upgrade", RELEASE, new_chart.to_str().unwrap(), "--reset-then-reuse-values"]);
            kubelet.roll_out(NEW);
            until("a new leader", || kubelet.servers().any(|server| server.metric("leader", "") == 1.0));
        });
        assert!(!stranger.is_finished(), "the stranger stopped early");
        is_done.store(true, Ordering::SeqCst);
        assert!(stranger.join().unwrap() > 0);
    });

    assert_eq!(version(&cluster.admin.get(&copy)), version(&copy));
    assert_eq!(cluster.trace("secret/before", "team-a")[0]["evidence"], "witnessed");
    eventually("doctor to pass", || Some(cluster.cli(&["doctor"])).filter(|ran| ran.code == 0).ok_or("it fails"));
    cluster.admin.delete(&served);
    cluster.admin.when(&copy, "retracted", |now| !has_marks(now));
}
