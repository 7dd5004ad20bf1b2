//! `prune` beside `kubectl get`, in a real cluster of 200 custom kinds and 200,000 objects.

use serde_json::{Value, json};

use crate::{in_parallel, judge, median, process::cost, support::*};

const KINDS: usize = 200;
const OBJECTS: usize = 200_000;
const NAMESPACES: usize = 100;
/// Each has an orphan in every namespace. Objects name all but the last.
const SOURCES: [&str; 4] = ["tls", "registry", "login", "unused"];
const ROUNDS: usize = 3;
const PLAN: [&str; 3] = ["prune", "-A", "--dry-run"];

fn api_version(kind: usize) -> String {
    format!("group-{}.example.org/v1", kind % 40)
}

/// About 1.5 KB with its managedFields. Each has a selector, so each is decoded, and one in ten names a copy.
fn custom_object(i: usize) -> Value {
    let kind = i % KINDS;
    let row = i / KINDS;
    let app = format!("app-{i}");
    let secret = if kind.is_multiple_of(10) { SOURCES[kind / 10 % 3] } else { &app };
    let settings: Value = (0..12).map(|n| (format!("setting-{n}"), format!("value {n} of {app}"))).collect();
    let spec = json!({"selector": {"matchLabels": {"app": app}}, "auth": {"secretRef": {"name": secret, "key": "token"}}, "settings": settings});
    let named = object(&api_version(kind), &format!("Kind{kind}"), &format!("team-{}/{app}", row % NAMESPACES));
    merged(&named, json!({"metadata": {"labels": {"app": app}}, "spec": spec}))
}

fn leave_orphans(cluster: &Cluster) {
    let _server = Server::beside(cluster, &[]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    for name in SOURCES {
        let source = cluster.admin.create(&pushing(&format!("platform/{name}")));
        in_parallel(0..NAMESPACES, |i| drop(cluster.push(&source, &format!("team-{i}"))));
        cluster.admin.delete(&source);
    }
}

pub fn run() {
    let cluster = Cluster::bare(&[]);
    cluster.install_crd();
    cluster.namespaces(&["platform"]);
    in_parallel(0..NAMESPACES, |i| cluster.opt_in(&[&format!("team-{i}")]));
    leave_orphans(&cluster);
    in_parallel(0..KINDS, |kind| cluster.define(&crd(&api_version(kind), &format!("Kind{kind}"), "Namespaced")));
    in_parallel(0..OBJECTS, |i| drop(cluster.admin.create(&custom_object(i))));

    let actions = prune_actions(&cluster.cli(&[&PLAN[..], &["-o", "json"]].concat()).json());
    let expected = |place: &str| if place.ends_with("/unused") { "delete" } else { "ReferredTo" };
    assert!(actions.len() == SOURCES.len() * NAMESPACES && actions.iter().all(|(place, it)| it == expected(place)));
    let on_a_terminal = ["-qec", &format!("{BINARY} {}", PLAN.join(" ")), "/dev/null"];
    let shown = Ran::of(cluster.command("script".as_ref(), "admin").env("TERM", "xterm").args(on_a_terminal)).ok();
    println!("the progress line was drawn {} times on a terminal", shown.matches("Looking for references").count());

    let kinds = Vec::from_iter((0..KINDS).map(|kind| format!("kind{kind}s"))).join(",");
    let programs = [(BINARY.into(), &PLAN[..]), (tool("kubectl"), &["get", &kinds, "-A"])];
    let round = || programs.each_ref().map(|(program, args)| cost(cluster.command(program, "admin").args(*args)));
    let rounds = [(); ROUNDS].map(|()| round());
    let [ours, kubectls] = [0, 1].map(|i| median(&rounds.map(|round| round[i].seconds)));
    let [our_peak, kubectls_peak] = [0, 1].map(|i| rounds.iter().map(|round| round[i].peak_mib).fold(0.0, f64::max));
    println!("prune -A --dry-run: {ours:.1} s; kubectl get: {kubectls:.1} s and {kubectls_peak:.0} MiB");
    judge("prune of 200 kinds and 200,000 objects, over kubectl", ours / kubectls, 1.0);
    judge("its MiB at the peak", our_peak, 256.0);
}
