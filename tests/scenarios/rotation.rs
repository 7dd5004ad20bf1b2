//! A rotation over 50 namespaces, with one immutable copy, one deleted copy and one rival source.

use std::fs;

use serde_json::{Value, json};

use super::Stage;
use crate::support::*;

const COPIES: [&str; 4] = ["copies", "secret/db", "-n", "platform"];

fn copy_in(namespace: &str) -> Value {
    object("v1", "Secret", &format!("{namespace}/db"))
}

pub fn rotation(stage: &impl Stage) {
    let cluster = stage.cluster();
    let admin = &stage.cluster().admin;
    let tenant = admin.named("tenant");
    let copies = |more: &[&str]| cluster.cli(&[&COPIES, more].concat());
    let shops = Vec::from_iter((0..50).map(|i| format!("shop-{i:02}")));
    cluster.opt_in(&Vec::from_iter(shops.iter().map(String::as_str)));
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let source = admin.create(&pushing_to("platform/db", "shop-.*"));
    stage.catch_up();
    assert_eq!(states(&copies(&["--wait", "-o", "json"]).json()).len(), 50);

    let pod = tenant.create(&merged(&object("v1", "Pod", "shop-01/app"), json!({"spec": pod_spec_using("db")})));
    cluster.run_pod(&pod, "2020-01-01T00:00:00Z");
    tenant.patch(&copy_in("shop-07"), json!({"immutable": true}));
    stage.catch_up();
    admin.patch(&source, new_data());
    stage.catch_up();
    tenant.delete(&copy_in("shop-13"));
    let rival =
        admin.create(&merged(&pushing_to("elsewhere/db", "shop-21"), json!({"data": {"password": "cml2YWw="}})));
    stage.catch_up();

    let mut expected = state_map(&[("shop-07/db", "stale"), ("shop-13/db", "missing"), ("shop-21/db", "conflict")]);
    assert_eq!(states(&copies(&["--state", "stale,missing,conflict", "-o", "json"]).json()), expected);
    shops.iter().for_each(|shop| _ = expected.entry(format!("{shop}/db")).or_insert("current".into()));
    assert_eq!(states(&copies(&["-o", "json"]).json()), expected);
    let timed_out = copies(&["--wait", "--timeout", "1s"]);
    let laggards =
        Vec::from_iter(timed_out.err.lines().filter_map(|line| line.strip_prefix("not done: Secret ")?.get(..7)));
    assert_eq!((timed_out.code, laggards), (1, vec!["shop-07", "shop-13", "shop-21"]), "{timed_out:?}");

    let log = cluster.dir().join("wait.log");
    let mut command = cluster.command(BINARY.as_ref(), "admin");
    let mut waiting = Process::spawn(command.args(COPIES).args(["--wait", "--consumers"]), &log);
    admin.delete(&copy_in("shop-07"));
    admin.delete(&rival);
    stage.catch_up();
    assert!(waiting.0.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
    admin.patch(&source, annotations(json!({"example.com/pushed-again": "1"})));
    stage.catch_up();
    let status = eventually("--wait to return", || waiting.0.try_wait().unwrap().ok_or("it has not"));
    let report = fs::read_to_string(log).unwrap();
    assert!(status.success() && report.contains("Pod shop-01/app needs a restart"), "{report}");
    assert!(shops.iter().all(|shop| admin.get(&copy_in(shop))["data"] == new_data()["data"]));
}
