//! The same job beside the real Kyverno: find a pushed copy's source by its version, and name it on the copy.

use std::{ops::Range, time::Instant};

use serde_json::{Value, json};

use crate::{
    judge, kyverno_programs,
    lab::Lab,
    median,
    process::{cpu_seconds, memory_mib},
    support::*,
};

const SOURCES: usize = 100;
/// Each source is pushed to this many namespaces, as a dry run, so that the cluster stays small for Kyverno.
const ROUNDS: usize = 5;
const SOURCE_KEY: &str = "example.com/source-namespace";

/// Kyverno can ask the API server for each write, or keep all Secrets in a cache.
const WAYS: [&str; 2] = ["asking", "caching"];

fn kyverno_policy(way: &str) -> Value {
    let is_source =
        format!("[?metadata.resourceVersion=='{{{{request.object.metadata.annotations.\"{FROM_VERSION}\"}}}}']");
    let mut context = match way {
        "asking" => {
            let url = "/api/v1/secrets?fieldSelector=metadata.name={{request.object.metadata.name}}";
            json!({"apiCall": {"urlPath": url, "jmesPath": format!("items{is_source}.metadata.namespace | [0]")}})
        }
        _ => {
            json!({"globalReference": {"name": "secrets", "jmesPath": format!("{is_source}.metadata.namespace | [0]")}})
        }
    };
    context["name"] = "source".into();
    let copies = json!({"kinds": ["Secret"], "operations": ["CREATE", "UPDATE"], "namespaceSelector": {"matchLabels": {"by": way}}});
    let rule = json!({
        "name": "name-the-source",
        "match": {"any": [{"resources": copies}]},
        "context": [context],
        "mutate": {"patchStrategicMerge": annotations(json!({SOURCE_KEY: "{{source}}"}))},
    });
    merged(&object("kyverno.io/v1", "ClusterPolicy", way), json!({"spec": {"background": false, "rules": [rule]}}))
}

/// Kyverno's webhook would otherwise be called for the others' writes too.
fn confine_kyverno(lab: &Lab) {
    let selector =
        json!({"namespaceSelector": {"matchExpressions": [{"key": "by", "operator": "In", "values": WAYS}]}});
    lab.cluster
        .admin
        .patch(&object("v1", "ConfigMap", "kyverno/kyverno"), json!({"data": {"webhooks": selector.to_string()}}));
}

fn is_done(by: &str, copy: &Value) -> bool {
    match by {
        "nobody" => !has_marks(copy) && annotation(copy, SOURCE_KEY).is_none(),
        "us" => ours(copy, "source-namespace") == Some("platform"),
        _ => annotation(copy, SOURCE_KEY) == Some("platform"),
    }
}

struct Race {
    lab: Lab,
    sources: Vec<Value>,
}

impl Race {
    /// The median milliseconds for each writer. They take turns.
    fn write(&self, writers: &[&str], rounds: Range<usize>) -> Vec<f64> {
        let replicator = self.lab.cluster.replicator();
        let mut times = vec![Vec::new(); writers.len()];
        for (round, source) in rounds.flat_map(|round| self.sources.iter().map(move |source| (round, source))) {
            for (by, times) in writers.iter().zip(&mut times) {
                let copy = pushed(source, &format!("{by}-{round}"));
                let began = Instant::now();
                let stored = replicator.dry_run(&copy);
                times.push(began.elapsed().as_secs_f64() * 1000.0);
                assert!(is_done(by, &stored), "{by}: {stored}");
            }
        }
        times.iter().map(|times| median(times)).collect()
    }

    /// In milliseconds for each write.
    fn cpu(&self, by: &str, pid: u32) -> f64 {
        let before = cpu_seconds(pid);
        (0..4).for_each(|_| drop(self.write(&[by], 0..ROUNDS)));
        (cpu_seconds(pid) - before) * 1000.0 / (4 * ROUNDS * SOURCES) as f64
    }
}

pub fn run() {
    let [_, admission] = kyverno_programs::programs();
    let mut lab = Lab::start(std::slice::from_ref(&admission));
    lab.apply(&kyverno_programs::right_to_secrets());
    confine_kyverno(&lab);
    let writers = ["nobody", "us", WAYS[0], WAYS[1]];
    for (by, round) in writers.into_iter().flat_map(|by| (0..ROUNDS).map(move |round| (by, round))) {
        let keys = json!({"by": by, OPT_IN: (by == "us").then_some("enabled")});
        lab.cluster.admin.create(&merged(&namespace(&format!("{by}-{round}")), labels(keys)));
    }
    let sources = Vec::from_iter((0..SOURCES).map(|i| lab.cluster.admin.create(&pushing(&format!("platform/s{i}")))));
    lab.cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"], "mode": "debug"})));
    lab.run(&admission);
    let cache = json!({"spec": {"kubernetesResource": {"group": "", "version": "v1", "resource": "secrets"}}});
    lab.apply(&merged(&object("kyverno.io/v2alpha1", "GlobalContextEntry", "secrets"), cache));
    WAYS.iter().for_each(|way| drop(lab.apply(&kyverno_policy(way))));
    for by in writers {
        eventually(by, || {
            let copy = pushed(&sources[0], &format!("{by}-0"));
            let url = format!("{}?dryRun=All", url_of(&copy).rsplit_once('/').unwrap().0);
            let (_, answer) = lab.cluster.replicator().call("POST", &url, "application/json", &copy);
            if answer["kind"] == "Secret" && is_done(by, &answer) { Ok(()) } else { Err(answer) }
        });
    }
    lab.assert_running_on_loopback();

    let us = lab.server().pid();
    let kyverno = lab.pid_of(&admission);
    let race = Race { lab, sources };
    race.write(&writers, 0..1);
    let times = race.write(&writers, 0..ROUNDS);
    let cpu = [race.cpu("us", us), race.cpu(WAYS[0], kyverno), race.cpu(WAYS[1], kyverno)];
    println!("with no webhook a write takes {:.2} ms", times[0]);
    for ((by, time), cpu) in writers.iter().zip(&times).skip(1).zip(cpu) {
        println!("  {by:8} adds {:.2} ms, and takes {cpu:.2} ms of CPU", time - times[0]);
    }
    let [our_memory, its_memory] = [us, kyverno].map(|pid| memory_mib(pid, "VmRSS"));
    println!("  resident: {our_memory:.1} MiB, and Kyverno {its_memory:.1} MiB");
    judge(
        "added latency, over Kyverno's better way",
        (times[1] - times[0]) / (times[2].min(times[3]) - times[0]),
        1.0 / 3.0,
    );
    judge("CPU, over Kyverno's better way", cpu[0] / cpu[1].min(cpu[2]), 0.1);
    judge("memory, over Kyverno's", our_memory / its_memory, 0.1);
}
