//! `audit` of 50,000 Secrets, before and after operators' resources come to own a part of them.

use std::{env, path::PathBuf};

use serde_json::{Value, json};

use crate::{BASELINE, in_parallel, judge, median, process::cost, support::*};

const NAMESPACES: usize = 1000;
const ESO: &str = "external-secrets.io/v1";
const ROUNDS: usize = 5;

fn place(name: &str, i: usize) -> String {
    format!("team-{}/{name}-{}", i % NAMESPACES, i / NAMESPACES)
}

fn external_secret(i: usize) -> Value {
    let data = [json!({"secretKey": "password", "remoteRef": {"key": format!("prod/db-{i}"), "property": "password"}})];
    let spec = json!({"secretStoreRef": {"kind": "ClusterSecretStore", "name": "vault"}, "data": data});
    let status = json!({"syncedResourceVersion": "1-0", "conditions": [{"type": "Ready", "status": "True"}]});
    merged(&object(ESO, "ExternalSecret", &place("external", i)), json!({"spec": spec, "status": status}))
}

fn database(i: usize) -> Value {
    let status = json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]});
    merged(&object("example.org/v1", "Database", &place("database", i)), json!({"status": status}))
}

fn time_audit(cluster: &Cluster, shape: &str, copies: usize) {
    let report = cluster.cli(&["audit", "-A", "-o", "json"]);
    assert_eq!((report.code, report.json()["items"].as_array().unwrap().len()), (0, copies));
    let programs = Vec::from_iter([PathBuf::from(BINARY)].into_iter().chain(env::var_os(BASELINE).map(Into::into)));
    let audit = |program: &PathBuf| cost(cluster.command(program, "admin").args(["audit", "-A"]));
    let rounds = [(); ROUNDS].map(|()| Vec::from_iter(programs.iter().map(audit)));
    let seconds = |i: usize| median(&rounds.each_ref().map(|round| round[i].seconds));
    println!("{shape}: {:.2} s and {:.0} MiB", seconds(0), rounds[0][0].peak_mib);
    if programs.len() > 1 {
        println!("the baseline: {:.2} s and {:.0} MiB", seconds(1), rounds[0][1].peak_mib);
        judge("over the baseline", seconds(0) / seconds(1), 1.5);
    }
}

pub fn run() {
    let cluster = Cluster::bare(&[]);
    let admin = &cluster.admin;
    cluster.define(&crd(ESO, "ExternalSecret", "Namespaced"));
    cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
    cluster.namespaces(&["platform"]);
    in_parallel(0..NAMESPACES, |i| cluster.namespaces(&[&format!("team-{i}")]));
    for i in 0..10 {
        let source = admin.create(&pushing(&format!("platform/registry-{i}")));
        in_parallel(0..NAMESPACES, |i| drop(admin.create(&pushed(&source, &format!("team-{i}")))));
    }
    for (name, number) in [("external", 10_000), ("database", 5000), ("plain", 24_990)] {
        in_parallel(0..number, |i| drop(admin.create(&secret(&place(name, i), json!({})))));
    }
    time_audit(&cluster, "10,000 of the replicator's copies", 10_000);

    let adopt = |owner: Value| {
        let owner = admin.create(&owner);
        let secret = merged(&owner, json!({"apiVersion": "v1", "kind": "Secret"}));
        admin.patch(&secret, json!({"metadata": owned_by(&owner)}));
    };
    in_parallel(0..10_000, |i| adopt(external_secret(i)));
    time_audit(&cluster, "and 10,000 of ExternalSecrets", 20_000);
    in_parallel(0..5000, |i| adopt(database(i)));
    time_audit(&cluster, "and 5,000 of a kind without a profile", 25_000);
    let by_key = cost(cluster.command(BINARY.as_ref(), "admin").args(["copies", "--store-key", "prod/db-7"]));
    println!("copies --store-key: {:.2} s and {:.0} MiB", by_key.seconds, by_key.peak_mib);
}
