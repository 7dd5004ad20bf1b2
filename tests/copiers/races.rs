//! The real replicator through many rotations, with us and without us. It never retries a conflict, so a copy
//! that has the old password once the replicator has moved on is an update lost.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{by_version::replicator, lab::Lab, support::*};

const COPIES: usize = 30;
const OWNER: &str = "corp.example/owner";

fn start() -> Lab {
    let mut lab = Lab::start(&[replicator()]);
    (0..COPIES).for_each(|i| lab.cluster.opt_in(&[&format!("tenant-{i}")]));
    lab.run(&replicator());
    lab
}

fn copies(cluster: &Cluster) -> Vec<Value> {
    let mut all = cluster.admin.list("/api/v1/secrets?fieldSelector=metadata.name=db");
    all.retain(|secret| secret["metadata"]["namespace"] != "platform");
    all
}

/// One write changes the data and an annotation. Returns how many copies the replicator left behind.
fn rotate(cluster: &Cluster, number: usize) -> usize {
    let data = json!({"password": ByteString(number.to_string().into())});
    let change = merged(&annotations(json!({OWNER: number.to_string()})), json!({"data": data}));
    cluster.admin.apply("test", &merged(&pushing_to("platform/db", "tenant-.*"), change));
    // The replicator takes the events of one kind in order, so a later push comes after all of these.
    let sentinel = format!("sentinel-{number}");
    cluster.admin.create(&pushing_to(&format!("kube-public/{sentinel}"), "default"));
    cluster.admin.when(&object("v1", "Secret", &format!("default/{sentinel}")), "pushed", |_| true);
    COPIES - copies(cluster).iter().filter(|copy| copy["data"] == data).count()
}

/// A replicator that is starting pushes from its watch on namespaces too, and so in no order.
fn push(cluster: &Cluster) {
    rotate(cluster, 0);
    until("the first copies", || copies(cluster).len() == COPIES);
}

/// `meanwhile` is called again and again for as long as the rotations last.
fn lost_updates(cluster: &Cluster, mut meanwhile: impl FnMut(usize) + Send) -> usize {
    let rotations = env::var("ROTATIONS").map_or(100, |count| count.parse().unwrap());
    push(cluster);
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        let calls = scope.spawn(|| (0..).take_while(|_| !is_over.load(Ordering::Relaxed)).map(&mut meanwhile).count());
        let rotating = scope.spawn(|| (1..=rotations).map(|number| rotate(cluster, number)).sum());
        let lost = rotating.join();
        is_over.store(true, Ordering::Relaxed);
        let lost = lost.unwrap();
        println!("{lost} of {} updates lost, beside {} other actions", rotations * COPIES, calls.join().unwrap());
        lost
    })
}

fn idle(_: usize) {
    thread::sleep(Duration::from_secs(1));
}

fn with_tier(tier: usize) -> Value {
    let template = annotations(json!({"tier": tier.to_string()}));
    replicator_spec(json!({"resources": ["secrets"], "template": template, "finalizer": {}}))
}

#[test]
fn without_us_no_update_is_lost() {
    let mut lab = start();
    lab.kill_server();
    assert_eq!(lost_updates(&lab.cluster, idle), 0);
}

#[test]
fn with_propagation_no_update_is_lost() {
    let lab = start();
    lab.cluster.serve("replicator", replicator_spec(json!({"propagate": {"annotations": ["corp.example/*"]}})));
    assert_eq!(lost_updates(&lab.cluster, idle), 0);
    let owner = lab.cluster.admin.get(&pushing("platform/db"))["metadata"]["annotations"][OWNER].take();
    assert!(copies(&lab.cluster).iter().all(|copy| copy["metadata"]["annotations"][OWNER] == owner));
}

/// The pauses are no multiple of a rotation's length, so the changes fall at every point of one.
#[test]
fn with_a_changing_policy_no_update_is_lost() {
    let lab = start();
    let mut last = 0;
    let change = |tier| {
        lab.cluster.serve("replicator", with_tier(tier));
        last = tier;
        thread::sleep(Duration::from_millis(2300));
    };
    assert_eq!(lost_updates(&lab.cluster, change), 0);
    let tier = last.to_string();
    until("the last change", || copies(&lab.cluster).iter().all(|copy| annotation(copy, "tier") == Some(&tier)));
}

#[test]
fn with_uninstall_running_no_update_is_lost() {
    let mut lab = start();
    let Lab { cluster, server, .. } = &mut lab;
    let install_and_uninstall = |tier| {
        server.as_mut().unwrap().kill();
        server.as_mut().unwrap().start();
        cluster.serve("replicator", with_tier(tier));
        until("marks", || copies(cluster).iter().all(is_recorded));
        cluster.cli(&["uninstall", "--yes"]).ok();
        assert!(!copies(cluster).iter().any(has_marks));
    };
    assert_eq!(lost_updates(cluster, install_and_uninstall), 0);
}

/// The times are printed, and not asserted.
#[test]
fn a_propagated_key_arrives_whether_or_not_the_copier_writes() {
    let lab = start();
    let cluster = &lab.cluster;
    cluster.serve("replicator", replicator_spec(json!({"propagate": {"annotations": ["corp.example/*"]}})));
    push(cluster);
    for (owner, is_copier_running) in [("first", true), ("second", false)] {
        if !is_copier_running {
            lab.kill_programs();
        }
        cluster.admin.patch(&pushing("platform/db"), annotations(json!({OWNER: owner})));
        let began = Instant::now();
        until("the key", || copies(cluster).iter().all(|copy| annotation(copy, OWNER) == Some(owner)));
        println!("copier running: {is_copier_running}; on all copies after {:?}", began.elapsed());
    }
}
