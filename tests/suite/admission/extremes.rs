//! The largest and the most costly objects that a tenant can store.

use std::fs;

use serde_json::{Value, json};

use super::cluster_with_policies;
use crate::support::*;

/// Far more than any controller adds, and as many as etcd has room for beside the rest.
fn many_finalizers(prefix: &str) -> Vec<String> {
    (0..30_000).map(|i| format!("{prefix}/{i}")).collect()
}

/// A copy that we hold, with a tenant's finalizers beside ours.
fn crowded_copy(cluster: &Cluster) -> Value {
    let copy = cluster.push_new("registry", "team-a");
    let finalizers = [many_finalizers("a.io"), vec!["agent.kube-provenance.io/replicator".into()]].concat();
    cluster.admin.named("mallory").patch(&copy, json!({"metadata": {"finalizers": finalizers}}))
}

#[test]
fn a_forgery_is_undone_on_an_object_with_30_000_finalizers() {
    let cluster = cluster_with_policies(json!({"finalizer": {}}));
    let copy = crowded_copy(&cluster);
    let forged = cluster.admin.named("mallory").patch(&copy, annotations(json!({"kube-provenance.io/agent": "lie"})));
    assert!(is_recorded(&forged) && ours(&forged, "agent").is_none());
}

#[test]
fn an_object_with_30_000_finalizers_is_released() {
    let cluster = cluster_with_policies(json!({"finalizer": {}}));
    let copy = crowded_copy(&cluster);
    cluster.admin.delete(&copy);
    let released = cluster.admin.when(&copy, "released", |now| holders(now).is_empty());
    assert_eq!(released["metadata"]["finalizers"].as_array().unwrap().len(), 30_000);
}

#[test]
fn repair_takes_off_30_000_finalizers_that_are_forged_in_our_name() {
    let cluster = cluster_with_policies(json!({}));
    let forged = secret("team-a/forged", json!({"finalizers": many_finalizers("agent.kube-provenance.io")}));
    cluster.admin.when(&cluster.admin.create(&forged), "released", |now| holders(now).is_empty());
}

#[test]
fn audit_and_uninstall_read_an_object_with_30_000_finalizers() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"], "finalizer": {}})));
    let copy = crowded_copy(&cluster);
    server.kill();
    let dump = cluster.run("kubectl", &["get", "secrets,provenancepolicies,namespaces", "-A", "-o", "yaml"]).ok();
    fs::write(cluster.dir().join("dump.yaml"), dump).unwrap();
    for origin in [&["-A"][..], &["-A", "-f", "dump.yaml"]] {
        let report = cluster.cli(&[&["audit", "-o", "json"], origin].concat()).json();
        assert_eq!(states(&report)["team-a/registry"], "current");
    }
    cluster.cli(&["uninstall", "--yes"]).ok();
    assert!(!has_marks(&cluster.admin.get(&copy)));
}

/// The webhook's timeout is 2 s, so a write that had to wait for the patterns would be unmarked.
#[test]
fn costly_patterns_on_namesakes_hold_up_nobody_elses_copies() {
    let cluster = cluster_with_policies(json!({}));
    let admin = &cluster.admin;
    let source = admin.create(&pushing("platform/registry"));
    let earlier = pushed(&source, "team-debug");
    let source = admin.patch(&source, new_data());
    for tenant in 0..40 {
        admin.apply("test", &namespace(&format!("hostile-{tenant}")));
        let patterns: Vec<_> = (0..256).map(|i| format!("(?:.?){{{}}}x{tenant}x{i}", 60 + i % 61)).collect();
        let rule = json!({"annotations": {REPLICATE_TO: patterns.join(",")}});
        admin.create(&secret(&format!("hostile-{tenant}/registry"), rule.clone()));
        admin.create(&secret(&format!("hostile-{tenant}/bait"), rule));
    }
    // No object has this version, so each of the namesakes is a candidate.
    let bait =
        secret("team-b/bait", json!({"annotations": {FROM_VERSION: version(&admin.create(&namespace("late")))}}));
    admin.patch(&admin.create(&bait), labels(json!({"touched": "yes"})));
    cluster.await_repair(&bait);

    for round in 0..20 {
        assert!(is_recorded(
            &cluster.replicator().dry_run(&merged(&bait, json!({"metadata": {"namespace": "team-a"}})))
        ));
        assert_eq!(
            origin(&cluster.push_new(&format!("s{round}"), "team-debug")),
            format!("witnessed Secret platform/s{round}")
        );
        assert_eq!(cluster.server.admin("/healthz").0, 200);
    }
    assert_eq!(origin(&cluster.replicator().dry_run(&earlier)), "witnessed Secret platform/registry");
    admin.when(&admin.create(&pushed(&source, "team-debug")), "backfilled", is_recorded);
}

/// The API server drops managedFields to make an object fit, so the largest one is found by trying.
#[test]
fn the_largest_custom_resource_that_can_be_stored_is_admitted_unmarked() {
    let cluster = Cluster::shared();
    let spec =
        json!({"profile": "kapp", "agent": {"users": ["kapp"]}, "resources": ["queues.example.org"], "finalizer": {}});
    cluster.serve("kapp", merged(&spec, json!({"rebaseRules": true})));
    let create = |namespace: &str, bytes: usize| {
        let queue = object("example.org/v1", "Queue", &format!("{namespace}/q{bytes}-ver-1"));
        let body =
            json!({"metadata": {"annotations": {"kapp.k14s.io/versioned": ""}}, "spec": {"a": "x".repeat(bytes)}});
        cluster.admin.named("kapp").try_create(&merged(&queue, body))
    };
    let limit = 3 << 19;
    let largest = (0..40).map(|step| limit - 100 * step).find(|&bytes| create("team-out", bytes).0 == 201).unwrap();
    assert!(largest < limit, "etcd has another limit");

    let (status, stored) = create("team-a", largest);
    assert_eq!((status, has_marks(&stored)), (201, false));
    assert!(is_recorded(&create("team-a", largest - 8000).1));
}

#[test]
fn patterns_that_compile_to_megabytes_take_little_memory() {
    let cluster = cluster_with_policies(json!({}));
    let before = cluster.server.memory_mib("VmRSS");
    for i in 0..15 {
        let patterns: Vec<_> = (0..4).map(|j| format!("(?=a{i}x{j}){}", r"|\w".repeat(670))).collect();
        let rule = json!({"reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces": patterns.join(",")});
        cluster.admin.create(&secret(&format!("team-out/s{i}"), json!({"annotations": rule})));
    }
    cluster.await_repair(&secret("team-out/any", json!({})));
    assert!(cluster.server.memory_mib("VmRSS") < before + 20.0);
}

/// The limit of 1 MiB on a Secret's data does not count its keys.
#[test]
fn the_largest_secret_that_can_be_stored_is_admitted_unmarked() {
    let cluster = cluster_with_policies(json!({}));
    let create = |namespace: &str, bytes: usize| {
        let source = cluster.admin.apply("test", &pushing(&format!("platform/s{bytes}")));
        let mut data: Value = (0..4000).map(|i| (format!("{i:0>250}"), "")).collect();
        data["large"] = json!(k8s_openapi::ByteString(vec![0; bytes]));
        cluster.replicator().try_create(&merged(&pushed(&source, namespace), json!({"data": data})))
    };
    let mut fits = 500_000;
    let mut too_large = 600_000;
    while too_large - fits > 200 {
        let middle = (fits + too_large) / 2;
        *(if create("team-out", middle).0 == 201 { &mut fits } else { &mut too_large }) = middle;
    }
    let (status, stored) = create("team-a", fits);
    assert_eq!((status, has_marks(&stored)), (201, false));
}

#[test]
fn base64_on_the_wire_does_not_make_a_secret_seem_too_large_for_its_record() {
    let cluster = cluster_with_policies(json!({}));
    let copy = pushed(&cluster.admin.create(&pushing("platform/large")), "team-a");
    let large = json!({"data": {"large": k8s_openapi::ByteString(vec![0; 1_040_000])}});
    let padding = annotations(json!({"padding": "x".repeat(240_000)}));
    assert!(is_recorded(&cluster.replicator().create(&merged(&merged(&copy, large), padding))));
}

#[test]
fn escapes_on_the_wire_do_not_make_an_object_seem_too_large_for_its_record() {
    let cluster = cluster_with_policies(json!({}));
    let source = merged(&object("v1", "ServiceAccount", "platform/app"), annotations(json!({REPLICATE_TO: "team-a"})));
    let copy = cluster.push(&cluster.admin.create(&source), "team-a");
    let padding = json!({"imagePullSecrets": [{"name": "<".repeat(262_000)}, {"name": "<".repeat(300_000)}]});
    let erasure = merged(&padding, json!({"metadata": {"annotations": {"kube-provenance.io/record": "gone"}}}));
    assert_eq!(ours(&cluster.admin.named("mallory").patch(&copy, erasure), "record"), ours(&copy, "record"));
}
