//! kapp's versioned resources.

use serde_json::{Value, json};

use super::{Copier, Update};
use crate::support::*;

fn versioned(name: &str) -> Value {
    let markers = json!({"labels": {"kapp.k14s.io/app": "1"}, "annotations": {"kapp.k14s.io/versioned": ""}});
    secret(&format!("team-a/{name}"), markers)
}

/// kapp creates an object, and then updates it to note what it applied.
#[track_caller]
fn deploy(kapp: &Copier, name: &str) -> Value {
    let with_original = || merged(&versioned(name), annotations(json!({"kapp.k14s.io/original": "{}"})));
    kapp.assert_stable_through(&versioned(name), with_original, "witnessed - -/-")
}

/// Versions 9 and 10 of `creds`, whose names sort the other way round.
fn two_versions() -> (Copier, Value, Value) {
    let kapp = Copier::new("kapp", Update::Replace);
    let nine = deploy(&kapp, "creds-ver-9");
    let ten = deploy(&kapp, "creds-ver-10");
    (kapp, nine, ten)
}

#[track_caller]
fn await_latest(cluster: &Cluster, name: &str) {
    let selector = "kube-provenance.io/original-name=creds,kube-provenance.io/latest=true";
    eventually(&format!("{name} alone to be the latest"), || {
        let found = cluster.run("kubectl", &["get", "secret", "-n", "team-a", "-o", "name", "-l", selector]).ok();
        (found == format!("secret/{name}\n")).then_some(()).ok_or(found)
    });
}

#[test]
fn an_original_without_a_version_is_not_marked() {
    assert!(!has_marks(&Copier::new("kapp", Update::Replace).agent.create(&versioned("creds"))));
}

#[test]
fn only_the_highest_version_is_labelled_latest() {
    let (kapp, _nine, ten) = two_versions();
    assert_eq!(label(&ten, "kube-provenance.io/version"), Some("10"));
    await_latest(&kapp.cluster, "creds-ver-10");
}

#[test]
fn the_latest_command_prints_the_highest_version() {
    let (kapp, ..) = two_versions();
    assert_eq!(kapp.cluster.cli(&["latest", "Secret", "creds", "-n", "team-a"]).ok(), "creds-ver-10\n");
}

#[test]
fn deleting_the_highest_version_makes_the_one_before_it_latest() {
    let (kapp, _nine, ten) = two_versions();
    await_latest(&kapp.cluster, "creds-ver-10");
    kapp.cluster.admin.delete(&ten);
    await_latest(&kapp.cluster, "creds-ver-9");
}

/// A change to the newest version would make kapp create another.
#[test]
fn a_policy_change_reaches_every_version_but_the_newest() {
    let (kapp, nine, ten) = two_versions();
    let template = json!({"mode": "debug", "template": labels(json!({"tier": "gold"}))});
    kapp.cluster.serve("kapp", merged(&example("kapp")["spec"], template));
    kapp.cluster.admin.when(&nine, "the template", |now| label(now, "tier").is_some());
    kapp.cluster.assert_repair_leaves(&ten);
}

#[test]
fn a_higher_number_outside_the_app_does_not_displace_the_newest_version() {
    let (kapp, _nine, ten) = two_versions();
    kapp.cluster.admin.create(&merged(&versioned("creds-ver-99"), json!({"metadata": {"labels": null}})));
    kapp.cluster.assert_repair_leaves(&ten);
    kapp.cluster.admin.delete(&ten);
    await_latest(&kapp.cluster, "creds-ver-9");
}

#[test]
fn a_version_that_was_written_during_an_outage_becomes_the_latest() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("kapp", example("kapp")["spec"].clone());
    let kapp = cluster.admin.account("kube-system/deployer");
    kapp.create(&versioned("creds-ver-1"));
    server.kill();
    let missed =
        kapp.create(&merged(&versioned("creds-ver-2"), annotations(json!({"kapp.k14s.io/original-diff-md5": "0"}))));
    assert!(!has_marks(&missed));
    server.start();
    await_latest(&cluster, "creds-ver-2");
}

#[test]
fn under_a_policy_for_anyone_only_versions_reach_the_webhook() {
    let cluster = Cluster::shared();
    cluster.apply_init(&["--profile", "kapp"]);
    cluster.await_ready(&policy("kapp", json!({})));
    let calls_for =
        |object: Value| cluster.server.metric_increase("admissions_total", "", || cluster.admin.create(&object));
    assert_eq!([calls_for(secret("team-a/plain", json!({}))), calls_for(versioned("creds-ver-1"))], [0.0, 1.0]);
    await_latest(&cluster, "creds-ver-1");
}
