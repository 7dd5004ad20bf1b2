//! The scenarios, with the real replicator.

use std::{cell::Cell, env};

use serde_json::json;

use crate::{
    by_version::{SECRETS, replicator},
    lab::Lab,
    scenarios::{self, Stage},
    support::*,
};

struct Live {
    lab: Lab,
    recorder: Recorder,
    sentinels: Cell<usize>,
}

impl Stage for Live {
    fn cluster(&self) -> &Cluster {
        &self.lab.cluster
    }

    /// The replicator takes the events of one kind in order, so a later push comes after all that.
    fn catch_up(&self) {
        let name = format!("sentinel-{}", self.sentinels.replace(self.sentinels.get() + 1));
        self.cluster().admin.create(&pushing_to(&format!("kube-public/{name}"), "default"));
        self.cluster().admin.when(&object("v1", "Secret", &format!("default/{name}")), "pushed", |_| true);
        self.recorder.end_part();
    }

    fn kill_replicator(&self) {
        self.lab.kill_programs();
    }
}

fn play(name: &str, scenario: fn(&Live)) {
    let mut lab = Lab::start(&[replicator()]);
    let user = lab.run(&replicator());
    let mut stage = Live { recorder: Recorder::start(&lab.cluster, SECRETS).only(&user), lab, sentinels: Cell::new(0) };
    stage.lab.assert_running_on_loopback();
    scenario(&stage);
    if env::var_os("RECORD").is_some() {
        stage.recorder.save(&repository(&format!("tests/fixtures/scenarios/{name}.jsonl")));
    }
}

#[test]
fn rotation() {
    play("rotation", scenarios::rotation);
}

#[test]
fn clean_up() {
    play("clean-up", scenarios::clean_up);
}

#[test]
fn a_copy_from_prunes_backup_follows_its_source_when_that_targets_it_again() {
    let mut lab = Lab::start(&[replicator()]);
    lab.run(&replicator());
    let cluster = &lab.cluster;
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let source = cluster.admin.create(&pushing_to("platform/db", "team-a"));
    let copy = cluster.admin.when(&object("v1", "Secret", "team-a/db"), "pushed", is_recorded);
    cluster.admin.patch(&source, annotations(json!({REPLICATE_TO: "nowhere"})));

    cluster.cli(&["prune", "-A", "--yes", "--state", "untargeted", "--backup", "pruned.json"]).ok();
    assert!(cluster.admin.find(&copy).is_none());
    cluster.run("kubectl", &["create", "-f", "pruned.json"]).ok();
    cluster.admin.patch(&source, merged(&annotations(json!({REPLICATE_TO: "team-a"})), new_data()));
    cluster.cli(&["copies", "secret/db", "-n", "platform", "--wait", "--timeout", "60s"]).ok();
    assert_eq!(cluster.admin.get(&copy)["data"], new_data()["data"]);
}
