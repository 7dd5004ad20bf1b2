//! Accurate as its chart configures it, down a tree of namespaces, with us and without us.

use std::fs;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    by_version::SECRETS,
    lab::{Lab, Program},
    life_cycle::{Copier, Way},
    support::*,
};

const PROPAGATE: &str = "accurate.cybozu.com/propagate";
/// From the root down. The last has not opted in.
const TREE: [&str; 5] = ["root", "child", "grandchild", "great-grandchild", "team-out"];

fn program() -> Program {
    Program {
        tool: "accurate",
        name: "accurate-controller",
        deployment: "accurate/accurate-controller-manager",
        configure: |command, launch| {
            let cluster = &launch.lab.cluster;
            let config = cluster.admin.get(&object("v1", "ConfigMap", "accurate/accurate-config"));
            fs::write(cluster.dir().join("accurate.yaml"), config["data"]["config.yaml"].as_str().unwrap()).unwrap();
            command.args(["--config-file=accurate.yaml", "--metrics-addr=0", "--health-probe-addr=0"]);
            command.args(["--cert-dir", &launch.certificates(), &format!("--webhook-addr={}:9443", launch.ip)]);
        },
    }
}

fn labelled(name: &str, key: &str, value: &str) -> Value {
    merged(&namespace(name), labels(json!({format!("accurate.cybozu.com/{key}"): value})))
}

#[test]
fn accurate() {
    let propagated = Way::secret(
        "inherited",
        |_| vec!["Secret NS/inherited <- Secret platform/inherited witnessed current"],
        |_, wish| {
            vec![
                labelled("platform", "type", "root"),
                labelled("team-a", "parent", "platform"),
                labelled(
                    "team-b",
                    "parent",
                    if wish.namespaces.contains(&"team-b") { "platform" } else { "elsewhere" },
                ),
                wish.secret("inherited", json!({"annotations": {PROPAGATE: "update"}})),
            ]
        },
    );
    Copier::new("accurate", program(), SECRETS, vec![propagated]).live();
}

/// Returns, for each of three passwords, what Accurate made at each level, without our marks. The root's Secret
/// is the replicator's copy of one in `platform`, and is handed to Accurate after it was made.
fn work_under(policies: &[Value]) -> Vec<Value> {
    let mut lab = Lab::start(&[program()]);
    lab.cluster.opt_in(&TREE[..4]);
    lab.apply(&labelled(TREE[0], "type", "root"));
    TREE.windows(2).for_each(|pair| drop(lab.apply(&labelled(pair[1], "parent", pair[0]))));
    policies.iter().for_each(|spec| drop(lab.cluster.serve(spec["profile"].as_str().unwrap(), spec.clone())));
    lab.run(&program());

    let cluster = &lab.cluster;
    let mut made = Vec::new();
    let source = cluster.admin.create(&pushing_to("platform/db", TREE[0]));
    let root = cluster.admin.patch(&cluster.push(&source, TREE[0]), annotations(json!({PROPAGATE: "update"})));
    let copies = TREE.map(|namespace| secret(&format!("{namespace}/db"), json!({})));
    for password in ["one", "two", "three"] {
        let data = json!({"data": {"password": ByteString(password.into())}});
        let source = cluster.admin.patch(&source, data.clone());
        cluster.replicator().patch(&root, merged(&data, annotations(replicator_markers(&source))));
        for copy in &copies[1..] {
            let copy = cluster.admin.when(copy, password, |now| now["data"] == data["data"]);
            assert!(!copy.to_string().contains("platform"), "a debug key was inherited: {copy}");
            let keys = copy["metadata"]["annotations"].as_object().unwrap().keys();
            let keys = Vec::from_iter(keys.filter(|key| *key != "kube-provenance.io/record"));
            made.push(json!([copy["metadata"]["namespace"], copy["metadata"]["labels"], keys, copy["data"]]));
        }
    }
    let marked = copies.iter().filter(|copy| is_recorded(&cluster.admin.get(copy))).count();
    assert_eq!(marked > 0, !policies.is_empty());
    cluster.admin.delete(&root);
    copies.iter().for_each(|copy| cluster.admin.when_gone(copy));
    lab.assert_running_on_loopback();
    made
}

#[test]
fn accurate_does_the_same_with_us_as_without_whichever_policy_marks() {
    let debug = json!({"mode": "debug", "resources": ["secrets"], "finalizer": {}});
    let [for_accurate, for_the_root] =
        [example("accurate")["spec"].take(), replicator_spec(json!({}))].map(|spec| merged(&spec, debug.clone()));
    let without_us = work_under(&[]);
    for policies in [vec![for_accurate.clone()], vec![for_the_root.clone()], vec![for_accurate, for_the_root]] {
        assert_eq!(work_under(&policies), without_us);
    }
}
