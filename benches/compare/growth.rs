//! Shapes of cluster on which a command or the server could be quadratic, each at two sizes.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    in_parallel, judge, judge_growth,
    process::{cost, cpu_seconds},
    support::*,
};

const CREATED: &str = "2026-01-01T10:00:00Z";

/// As an API server would have stored it, at this resourceVersion.
fn stored(object: &Value, version: usize) -> Value {
    let uid = format!("00000000-0000-4000-8000-{version:012}");
    merged(
        object,
        json!({"metadata": {"uid": uid, "resourceVersion": version.to_string(), "creationTimestamp": CREATED}}),
    )
}

fn namespaces(names: impl Iterator<Item = String>) -> impl Iterator<Item = Value> {
    names.map(|name| merged(&namespace(&name), labels(json!({OPT_IN: "enabled"}))))
}

fn teams(size: usize) -> impl Iterator<Item = Value> {
    namespaces((0..size).map(|i| format!("team-{i}")).chain(["platform".into()]))
}

fn copies_in_teams(source: &Value, size: usize) -> impl Iterator<Item = Value> {
    (0..size).map(move |i| stored(&pushed(source, &format!("team-{i}")), 1000 + i))
}

fn one_orphaned_name(size: usize) -> Vec<Value> {
    copies_in_teams(&stored(&pushing("platform/registry"), 1), size).chain(teams(size)).collect()
}

fn one_source_for_all(size: usize) -> Vec<Value> {
    let source = stored(&pushing("platform/registry"), 1);
    let user = |i| {
        stored(
            &merged(&object("v1", "Pod", &format!("team-{i}/app")), json!({"spec": pod_spec_using("registry")})),
            100_000 + i,
        )
    };
    copies_in_teams(&source, size).chain([source.clone()]).chain((0..size).map(user)).chain(teams(size)).collect()
}

/// Every other source has changed since it was copied, so that its version does not find it.
fn a_source_in_each_team(size: usize) -> Vec<Value> {
    let team = |i: usize| {
        let source = stored(&pushing_to(&format!("team-{i}/registry"), &format!("dev-{i}")), 10 * i + 1);
        [stored(&pushed(&source, &format!("dev-{i}")), 10 * i + 2), stored(&source, 10 * i + 1 + i % 2 * 5)]
    };
    (0..size).flat_map(team).chain(teams(size)).chain(namespaces((0..size).map(|i| format!("dev-{i}")))).collect()
}

fn clones_by_uid(size: usize) -> Vec<Value> {
    let pair = |i: usize| {
        let source = stored(&secret(&format!("platform/s{i}"), json!({})), 2 * i + 1);
        let markers =
            json!({"generate.kyverno.io/policy-name": "clone", "generate.kyverno.io/source-uid": uid(&source)});
        [stored(&secret(&format!("team-0/c{i}"), json!({"labels": markers})), 2 * i + 2), source]
    };
    (0..size).flat_map(pair).chain(teams(1)).collect()
}

/// The answer about `platform/registry` is small, though the cluster lacks the square of its size in copies.
fn many_sources_for_all(size: usize) -> Vec<Value> {
    let sources = (0..size).map(|i| stored(&pushing_to(&format!("platform/s{i}"), ".*"), 10 + i));
    let unrelated = stored(&pushing_to("platform/registry", "team-7"), 1);
    sources.chain([stored(&pushed(&unrelated, "team-7"), 2), unrelated]).chain(teams(size)).collect()
}

fn namesakes_for_all(size: usize) -> Vec<Value> {
    (0..size).map(|i| stored(&pushing_to(&format!("team-{i}/registry"), ".*"), 1 + i)).chain(teams(size)).collect()
}

fn kapp_versions(size: usize) -> Vec<Value> {
    let markers = json!({
        "labels": {"kapp.k14s.io/app": "1", "kapp.k14s.io/association": "v1.a"},
        "annotations": {"kapp.k14s.io/versioned": ""},
    });
    (1..=size).map(|i| stored(&secret(&format!("team-0/config-ver-{i}"), markers.clone()), i)).chain(teams(1)).collect()
}

/// A fifth are copies. Each has 1 KB of data.
fn config_maps(size: usize) -> Vec<Value> {
    let config_map = |secret: Value| {
        merged(&secret, json!({"kind": "ConfigMap", "type": null, "data": {"password": "x ".repeat(500).trim()}}))
    };
    let source = |i: usize| config_map(stored(&pushing(&format!("platform/shared-{i}")), i + 1));
    let item = |i: usize| match i % 5 {
        0 => pushed(&source(i / 5000), &format!("team-{}", i / 5 % 1000)),
        _ => config_map(object("v1", "Secret", &format!("team-{}/settings-{i}", i % 1000))),
    };
    (0..size).map(|i| stored(&item(i), 1000 + i)).chain((0..size / 5000).map(source)).chain(teams(1000)).collect()
}

/// Each of these objects is 100 KiB of YAML.
fn tiny_maps(size: usize) -> Vec<Value> {
    let spec = json!({"spec": {"rows": vec![json!({"a": 1}); 9300]}});
    (0..size)
        .map(|i| stored(&merged(&object("example.org/v1", "Table", &format!("team-0/t{i}")), spec.clone()), i + 1))
        .collect()
}

fn write_dump(path: &Path, items: Vec<Value>) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    fs::write(path, serde_saphyr::to_string(&list).unwrap()).unwrap();
}

type Shape = fn(usize) -> Vec<Value>;

fn on_dumps() {
    let audit = "audit -f";
    let mutate = "mutate --policy policy.json";
    let [trace, explain] = ["trace", "explain"].map(|command| format!("{command} secret/registry -n team-7 -f"));
    let copies = "copies secret/registry -n platform --consumers -f";
    let team_copies = "copies secret/registry -n team-7 -f";
    let with_rivals = [audit, team_copies].map(|command| command.replace("-f", "-o json -f"));
    let trace_all = "trace secrets -A -l !absent -f";
    let of_kapp = ["mutate --policy kapp.json", "latest secret/config -n team-0 -f", audit];
    let shapes: [(&str, Shape, usize, &[&str]); 9] = [
        (
            "one orphaned name in each namespace",
            one_orphaned_name,
            1000,
            &[audit, &trace, &explain, team_copies, mutate],
        ),
        (
            "one source for each namespace",
            one_source_for_all,
            1000,
            &[audit, copies, trace_all, mutate, "audit -o html -f", "audit -o openreport -f"],
        ),
        ("a source of one name in each team", a_source_in_each_team, 500, &[audit, team_copies, mutate]),
        ("sources that each target every namespace", many_sources_for_all, 100, &[copies, &trace, &explain]),
        (
            "a namesake in each namespace that targets all",
            namesakes_for_all,
            40,
            &[&with_rivals[0], &with_rivals[1], mutate],
        ),
        ("kapp versions of one name", kapp_versions, 500, &of_kapp),
        ("clones that are found by uid", clones_by_uid, 1000, &[audit]),
        ("ConfigMaps of 1 KB", config_maps, 5000, &[audit]),
        ("tiny YAML maps", tiny_maps, 9, &[audit]),
    ];
    let dir = tempfile::TempDir::new().unwrap();
    fs::write(dir.path().join("policy.json"), policy("replicator", replicator_spec(json!({}))).to_string()).unwrap();
    fs::write(dir.path().join("kapp.json"), example("kapp").to_string()).unwrap();
    for (name, shape, size, commands) in shapes {
        [("small.yaml", size), ("large.yaml", 10 * size)]
            .into_iter()
            .for_each(|(file, size)| write_dump(&dir.path().join(file), shape(size)));
        let mebibytes = fs::metadata(dir.path().join("large.yaml")).unwrap().len() as f64 / f64::from(1 << 20);
        println!("{name}: {size}, then {} ({mebibytes:.0} MiB)", 10 * size);
        for command in commands {
            let [small, large] = ["small.yaml", "large.yaml"]
                .map(|file| cost(isolated(BINARY, dir.path()).args(command.split(' ')).arg(file)));
            let [short, long] = ["small.yaml", "large.yaml"]
                .map(|file| Ran::of(isolated(BINARY, dir.path()).args(command.split(' ')).arg(file)).out.len());
            let answer_growth = long as f64 / short.max(1) as f64;
            let what = format!("{command} ({:.0} MiB at peak)", large.peak_mib);
            if answer_growth > 15.0 {
                let what = format!("{what}, whose answer grows {answer_growth:.0} times");
                judge(&what, large.cpu_seconds / small.cpu_seconds, 1.5 * answer_growth);
            } else {
                judge_growth(&what, small.cpu_seconds, large.cpu_seconds);
            }
            if name.starts_with("ConfigMaps") {
                judge("MiB to audit a dump of 50,000 ConfigMaps", large.peak_mib, 96.0);
            }
        }
    }
}

/// The CPU from a start until the leader has decided about every object.
fn referrers_in_one_namespace() {
    let cluster = Cluster::start();
    cluster.opt_in(&["team-a"]);
    let mut server = Server::beside(&cluster, &[]);
    let reference = json!({"from": "configmaps", "to": "secrets", "namePath": "data.secret"});
    let spec = json!({"resources": ["secrets"], "observe": true, "finalizer": {"references": [reference]}});
    let policy = cluster.serve("replicator", replicator_spec(spec));
    let [small, large] = [0..400, 400..4000].map(|range| {
        server.kill();
        in_parallel(range.clone(), |i| {
            cluster.admin.create(&secret(&format!("team-a/s{i}"), json!({})));
            let referrer = object("v1", "ConfigMap", &format!("team-a/c{i}"));
            cluster.admin.create(&merged(&referrer, json!({"data": {"secret": format!("s{i}")}})));
        });
        server.start();
        cluster.admin.when(&policy, "counted", |now| now["status"]["wouldChange"] == range.end);
        cpu_seconds(server.pid())
    });
    judge_growth("the server, with 400 and 4,000 Secrets and referrers in one namespace", small, large);
}

fn tiny_annotations() {
    let cluster = Cluster::start();
    cluster.opt_in(&["team-a"]);
    let mut server = Server::beside(&cluster, &[]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let keys = Value::from_iter((0..4096).map(|i| (format!("{i:03x}"), "")).chain([(FROM_VERSION.into(), "1")]));
    let [small, large] = [0..69, 69..693].map(|range| {
        server.kill();
        in_parallel(range.clone(), |i| {
            drop(cluster.admin.create(&secret(&format!("team-a/s{i}"), json!({"annotations": keys}))))
        });
        server.start();
        until("a count", || server.metric("copies", "") == range.end as f64);
        cpu_seconds(server.pid())
    });
    let name = format!(
        "the server, with 69 and 693 Secrets of tiny annotations ({:.0} MiB at peak)",
        server.memory_mib("VmHWM")
    );
    judge_growth(&name, small, large);
}

pub fn run() {
    on_dumps();
    referrers_in_one_namespace();
    tiny_annotations();
}
