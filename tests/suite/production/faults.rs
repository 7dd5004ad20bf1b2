//! A fault loses no mark, releases nothing wrongly and logs no data.

use serde_json::{Value, json};

use super::{DATA_MARKER, apply_manifests, push};
use crate::support::*;

/// An installation that reaches the API server through a proxy, and objects that no fault may change.
struct Fixture {
    installation: Installation,
    api_proxy: Proxy,
    cluster: Cluster,
    policy: Value,
    copy: Value,
    /// Deleted, and held by the ConfigMap `kept`.
    held: Value,
}

fn referrer(name: &str, secret: &str) -> Value {
    merged(&object("v1", "ConfigMap", &format!("team-a/{name}")), json!({"data": {"secret": secret}}))
}

/// A Secret that is deleted while a ConfigMap of the same name holds it.
fn deleted_and_held(cluster: &Cluster, name: &str) -> Value {
    let held = cluster.admin.create(&secret(&format!("team-a/{name}"), json!({})));
    cluster.admin.create(&referrer(name, name));
    cluster.admin.when(&held, "held", |now| !holders(now).is_empty());
    cluster.admin.delete(&held);
    held
}

impl Fixture {
    fn start(apiserver_flags: &[&str]) -> Self {
        let cluster = Cluster::bare(apiserver_flags);
        apply_manifests(&cluster);
        let address = format!("{}:16443", loopback());
        let api_proxy = Proxy::listen(&address);
        api_proxy.route([cluster.address()]);
        let installation = Installation::start(&cluster, &address, &["--log-level=trace"]);
        let references = json!([{"from": "configmaps", "to": "secrets", "namePath": "data.secret"}]);
        let finalizer = json!({"copies": true, "references": references});
        let spec = json!({"mode": "debug", "finalizer": finalizer, "propagate": {"annotations": ["*"]}});
        let policy = cluster.serve("replicator", replicator_spec(spec));
        installation.await_policy("replicator");
        let copy = push(&cluster, "steady");
        let held = deleted_and_held(&cluster, "kept");
        assert_eq!((origin(&copy).as_str(), holders(&copy)), ("witnessed Secret platform/steady", vec!["replicator"]));
        Self { installation, api_proxy, cluster, policy, copy, held }
    }

    fn reconnect(&self) {
        self.api_proxy.route([self.cluster.address()]);
    }

    /// `written` is a copy from during or just after the fault.
    #[track_caller]
    fn assert_recovers(&self, written: &Value) {
        let admin = &self.cluster.admin;
        let replicas = &self.installation.replicas;
        admin.when(written, "marked", |now| ours(now, "source-namespace") == Some("platform"));
        replicas[self.installation.leader()].await_repair(&self.cluster, written);
        assert_eq!(admin.get(&self.copy)["metadata"], self.copy["metadata"]);
        assert_eq!(holders(&admin.get(&self.held)), ["replicator"]);

        assert!(replicas.iter().any(|replica| replica.log().contains("admitted")));
        for replica in replicas {
            let output = replica.log() + &replica.admin("/metrics").1 + &admin.get(&self.policy).to_string();
            assert!(!output.contains(DATA_MARKER) && !output.contains("hunter2"));
        }
    }
}

#[test]
fn the_other_replica_marks_what_a_killed_leader_missed() {
    let mut fixture = Fixture::start(&[]);
    let leader = fixture.installation.leader();
    fixture.installation.replicas[leader].kill();
    fixture.installation.service.cut();
    let missed = push(&fixture.cluster, "missed");
    assert!(!is_recorded(&missed));
    fixture.installation.update_endpoints();
    fixture.assert_recovers(&missed);
}

#[test]
fn marking_goes_on_after_the_api_server_restarts() {
    let mut fixture = Fixture::start(&[]);
    fixture.cluster.stop_apiserver();
    until("the watches to notice", || fixture.installation.replicas[0].metric("index_stale_seconds", "secrets") > 0.0);
    fixture.cluster.start_apiserver();
    fixture.assert_recovers(&push(&fixture.cluster, "after"));
}

#[test]
fn a_replica_cut_off_from_the_api_server_admits_from_memory() {
    let fixture = Fixture::start(&[]);
    let replicator = fixture.cluster.replicator();
    let copy = pushed(&fixture.cluster.admin.create(&pushing("platform/known")), "team-a");
    let expected = "witnessed Secret platform/known";
    fixture.installation.with_each_replica(|_| {
        until("this replica to know the source", || origin(&replicator.dry_run(&copy)) == expected);
    });
    fixture.api_proxy.cut();
    assert_eq!(origin(&replicator.create(&copy)), expected);
}

#[test]
fn changes_made_while_the_watches_expire_are_caught_up_with() {
    // Without the watch cache, a compaction in etcd expires a watch's version at once.
    let fixture = Fixture::start(&["--watch-cache=false", "--etcd-compaction-interval=1s"]);
    let admin = &fixture.cluster.admin;
    let freed = deleted_and_held(&fixture.cluster, "freed");
    fixture.api_proxy.cut();
    let unseen = push(&fixture.cluster, "unseen");
    admin.delete(&referrer("freed", ""));
    admin.create(&referrer("kept-too", "kept"));
    admin.delete(&referrer("kept", ""));
    await_compaction(admin, version(&unseen));
    fixture.reconnect();
    fixture.assert_recovers(&unseen);
    admin.when_gone(&freed);
}

fn await_compaction(admin: &Client, version: &str) {
    let path = format!("/api/v1/secrets?resourceVersion={version}&resourceVersionMatch=Exact");
    let mut writes = 0;
    until("a compaction", || {
        writes += 1;
        admin.patch(&namespace("platform"), annotations(json!({"writes": writes.to_string()})));
        admin.call("GET", &path, "", &Value::Null).0 == 410
    });
}

#[test]
fn a_policy_that_loses_its_rbac_marks_without_finalizers_until_it_is_restored() {
    let fixture = Fixture::start(&[]);
    let cluster = &fixture.cluster;
    cluster.admin.delete(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "kube-provenance-kinds"));
    // An open watch is not authorized again.
    fixture.api_proxy.cut();
    fixture.reconnect();
    cluster.admin.when(&fixture.policy, "unready", |now| ready(now)["reason"] == "MissingPermission");
    until("every replica to notice", || {
        fixture.installation.replicas.iter().all(|replica| replica.metric("policy_ready", "") == 0.0)
    });
    let copy = push(cluster, "unheld");
    assert_eq!((ours(&copy, "agent"), holders(&copy)), (Some("replicator"), vec![]));
    apply_manifests(cluster);
    fixture.assert_recovers(&copy);
    cluster.await_ready(&fixture.policy);
}

#[test]
fn a_restore_of_etcd_is_noticed_and_releases_nothing_early() {
    let mut fixture = Fixture::start(&[]);
    fixture.cluster.back_up_etcd();
    let admin = &fixture.cluster.admin;
    admin.delete(&referrer("kept", "kept"));
    admin.when_gone(&fixture.held);
    // More writes than the rest of the test makes, so that the versions do not catch up by themselves.
    for round in 0..500 {
        admin.patch(&pushing("platform/steady"), labels(json!({"round": round.to_string()})));
    }
    let leader = &fixture.installation.replicas[fixture.installation.leader()];
    leader.await_repair(&fixture.cluster, &fixture.copy);

    fixture.cluster.restore_etcd();
    for replica in &fixture.installation.replicas {
        until("the warning", || replica.log().contains("as after a restore of etcd"));
    }
    fixture.assert_recovers(&push(&fixture.cluster, "after"));
    fixture.cluster.admin.delete(&referrer("kept", "kept"));
    fixture.cluster.admin.when_gone(&fixture.held);
}

/// The watches stay open and hear nothing, while the index has a referrer gone that is back in etcd.
#[test]
fn repair_notices_a_restore_that_closed_no_watch_before_it_releases_anything() {
    let mut fixture = Fixture::start(&["--watch-cache=false"]);
    fixture.cluster.back_up_etcd();
    let admin = fixture.cluster.admin.clone();
    let leader = fixture.installation.leader();
    // The release stays pending, and is tried again and again.
    deny_writes_by(&fixture.cluster, "system:serviceaccount:kube-provenance:kube-provenance", &fixture.copy);
    admin.delete(&referrer("kept", "kept"));
    for round in 0..500 {
        admin.patch(&pushing("platform/steady"), labels(json!({"round": round.to_string()})));
    }
    until("a refusal", || fixture.installation.replicas[leader].log().contains("frozen"));

    fixture.cluster.restore_etcd_under_the_apiserver();
    let replicas = &fixture.installation.replicas;
    let reviews = || replicas.iter().map(|replica| replica.metric("admissions_total", "")).sum::<f64>();
    let before = reviews();
    until("the warning", || replicas[leader].log().contains("as after a restore of etcd"));
    assert_eq!(reviews(), before, "the release was tried again");

    // The API server's own watches are deaf too.
    fixture.cluster.stop_apiserver();
    fixture.cluster.start_apiserver();
    fixture.assert_recovers(&push(&fixture.cluster, "after"));
}
