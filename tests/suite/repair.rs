//! What admission does not see.

use serde_json::{Value, json};

use crate::support::*;

fn spec(more: Value) -> Value {
    let template = json!({"metadata": {"labels": {"tier": "gold"}}});
    merged(
        &replicator_spec(
            json!({"resources": ["secrets"], "mode": "debug", "template": template, "propagate": {"annotations": ["example.com/*"]}}),
        ),
        more,
    )
}

fn start(args: &[&str]) -> (Cluster, Server) {
    let cluster = Cluster::start();
    cluster.namespaces(&["platform", "elsewhere"]);
    cluster.opt_in(&["team-a", "team-b"]);
    let server = Server::beside(&cluster, args);
    (cluster, server)
}

#[test]
fn marks_follow_sources_policies_and_namespaces() {
    let (cluster, mut server) = start(&[]);
    let (admin, replicator) = (&cluster.admin, cluster.admin.account(REPLICATOR));
    let served = cluster.serve("replicator", spec(json!({})));
    let source = admin.create(&merged(&pushing("platform/registry"), annotations(json!({"example.com/owner": "ops"}))));
    let witnessed = replicator.create(&pushed(&source, "team-a"));

    server.kill();
    let missed = replicator.create(&pushed(&source, "team-b"));
    let closed = admin.create(&secret("platform/closed", json!({"annotations": {REPLICATE_TO: "somewhere-else"}})));
    let forged = admin
        .create(&merged(&pushed(&closed, "team-a"), annotations(json!({"kube-provenance.io/source-name": "lie"}))));
    let twins = ["platform/twin", "elsewhere/twin"].map(|place| admin.create(&pushing(place)));
    let ambiguous = replicator.create(&merged(&pushed(&twins[0], "team-a"), annotations(json!({FROM_VERSION: "1"}))));
    admin.patch(&source, labels(json!({"history": "lost"})));
    assert!(!has_marks(&missed));
    server.start();
    let marked = admin.when(&missed, "backfilled", is_recorded);
    assert_eq!((origin(&marked).as_str(), label(&marked, "tier")), ("inferred Secret platform/registry", Some("gold")));
    admin.when(&forged, "stripped", |now| !has_marks(now));
    admin.when(&served, "counted", |now| now["status"]["copies"] == 2 && now["status"]["pending"] == 0);
    assert_eq!(
        (version(&admin.get(&witnessed)), version(&admin.get(&ambiguous))),
        (version(&witnessed), version(&ambiguous))
    );

    admin.patch(&source, annotations(json!({"example.com/owner": "dev"})));
    admin.when(&witnessed, "the source's change", |now| annotation(now, "example.com/owner") == Some("dev"));

    // A source that bears no marker is indexed without its keys, until a policy asks for them.
    let bare = admin.create(&object("v1", "ConfigMap", "platform/bare"));
    let bare = admin.patch(&bare, labels(json!({"late": "yes"})));
    let maps = |more| merged(&replicator_spec(json!({"resources": ["configmaps"]})), more);
    cluster.serve("maps", maps(json!({})));
    let markers = annotations(json!({REPLICATE_FROM: "platform/bare", FROM_VERSION: version(&bare)}));
    let pulled = replicator.create(&merged(&object("v1", "ConfigMap", "team-a/pulled"), markers));
    cluster.serve("maps", maps(json!({"propagate": {"labels": ["late"]}})));
    admin.when(&pulled, "a key that was not kept before", |now| label(now, "late") == Some("yes"));

    // A backup comes back with old records and new uids, written by another account.
    let backup = merged(&admin.get(&missed), json!({"metadata": {"uid": null, "resourceVersion": null}}));
    admin.delete(&missed);
    assert!(!is_recorded(&admin.named("velero").create(&backup)));
    admin.when(&missed, "marked again", is_recorded);
    assert!(!cluster.cli(&["audit", "-n", "team-b"]).out.contains("orphaned"));

    let broken = admin.apply(
        "test",
        &policy("replicator", spec(json!({"template": {"metadata": {"labels": {"tier": "not valid"}}}}))),
    );
    admin.when(&broken, "unready", |now| ready(now)["status"] == "False");
    let before = admin.get(&witnessed);
    cluster.await_lease_renewals(2);
    assert_eq!(version(&admin.get(&witnessed)), version(&before));

    cluster.serve(
        "replicator",
        spec(json!({"mode": "private", "template": {"metadata": {"labels": {"tier": "silver"}}}})),
    );
    let private = admin.when(&witnessed, "private", |now| label(now, "tier") == Some("silver"));
    assert!(is_recorded(&private) && !private.to_string().contains("platform"), "{private}");
    assert_eq!(
        cluster.cli(&["trace", "secret/registry", "-n", "team-a", "-o", "json"]).json()["items"][0]["evidence"],
        "witnessed"
    );

    admin.patch(&namespace("team-b"), labels(json!({"kube-provenance.io/inject": null})));
    let left = admin.when(&missed, "retracted", |now| !has_marks(now));
    assert!(!left.to_string().contains("platform"), "{left}");
    admin.delete(&served);
    let bare = admin.when(&witnessed, "retracted", |now| !has_marks(now));
    assert_eq!((label(&bare, "tier"), annotation(&bare, "example.com/owner")), (None, None));
    for object in [marked, private, left, bare] {
        assert!(!object["metadata"]["managedFields"].to_string().contains("\"kube-provenance\""), "{object}");
    }
}

#[test]
fn releases_go_first_and_a_fight_is_given_up() {
    let (cluster, mut server) = start(&["--repair-rate=2"]);
    let (admin, replicator) = (&cluster.admin, cluster.admin.account(REPLICATOR));
    let served = cluster.serve("replicator", spec(json!({"finalizer": {}})));
    let held = replicator.create(&pushed(&admin.create(&pushing("platform/zz-held")), "team-b"));
    let contested = replicator.create(&pushed(&admin.create(&pushing("platform/contested")), "team-b"));
    for _ in 0..4 {
        admin.patch(&contested, labels(json!({"tier": null})));
        admin.when(&contested, "put back", |now| label(now, "tier").is_some());
    }
    admin.patch(&contested, labels(json!({"tier": null})));
    admin.when(&served, "reported", |now| now["status"]["backedOff"] == 1);
    assert!(server.log().contains("keeps changing this back"));

    server.kill();
    (0..200)
        .for_each(|i| drop(replicator.create(&pushed(&admin.create(&pushing(&format!("platform/s{i}"))), "team-a"))));
    server.start();
    admin.when(&served, "a backlog", |now| now["status"]["pending"].as_i64() > Some(150));
    admin.delete(&held);
    admin.when_gone(&held);
    assert!(server.metric("repair_queue", "") > 100.0);
}

#[test]
fn a_settled_cluster_gets_no_writes_but_the_lease() {
    let (cluster, mut first) = start(&[]);
    let admin = &cluster.admin;
    let served = cluster.serve("replicator", spec(json!({"finalizer": {}})));
    let source = admin.create(&pushing("platform/registry"));
    admin.account(REPLICATOR).create(&pushed(&source, "team-a"));
    admin.when(&admin.create(&pushed(&source, "team-b")), "backfilled", is_recorded);
    admin.when(&served, "counted", |now| now["status"]["held"] == 2 && now["status"]["pending"] == 0);
    cluster.await_lease_renewals(2);

    let writes = || {
        let is_write =
            |call: &String| ["create", "update", "patch", "delete"].iter().any(|verb| call.starts_with(verb));
        cluster
            .calls_by("provenance")
            .into_iter()
            .filter(|call| is_write(call) && !call.ends_with(" leases"))
            .collect::<Vec<_>>()
    };
    let before = writes().len();
    cluster.await_lease_renewals(5);
    assert_eq!(writes().len(), before);

    first.kill();
    first.start();
    let second = Server::new(Some(cluster.kubeconfig("provenance")), &[]).started();
    cluster.await_lease_renewals(3);
    first.kill();
    until("a new leader", || second.metric("leader", "") == 1.0);
    cluster.await_lease_renewals(3);
    // A starting server asks who it is and what it may do. Those are POSTs, but store nothing.
    let stored: Vec<_> = writes().split_off(before).into_iter().filter(|call| !call.contains(" selfsubject")).collect();
    assert_eq!(stored, [""; 0]);
}

/// The objects are compared with the test's own model. An empty queue then shows that the decision
/// function wants nothing more either.
#[test]
fn a_random_history_settles() {
    let (cluster, mut server) = start(&["--repair-rate=500"]);
    let (admin, replicator) = (&cluster.admin, cluster.admin.account(REPLICATOR));
    cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
    let (namespaces, names) = (["team-a", "team-b"], ["s0", "s1", "s2"]);
    let sources = names.map(|name| admin.create(&pushing(&format!("platform/{name}"))));
    let references = json!([{"from": "databases.example.org", "to": "secrets", "namePath": "spec.secret"}]);
    let (mut current, mut opted_in) = (None::<Value>, [true; 2]);

    for seed in 1..=8 {
        let mut random = fastrand::Rng::with_seed(seed);
        for step in 0..30 {
            let (n, s) = (random.usize(..2), random.usize(..3));
            let place = format!("{}/{}", namespaces[n], names[s]);
            let (copy, database) = (
                secret(&place, json!({})),
                merged(&object("example.org/v1", "Database", &place), json!({"spec": {"secret": names[s]}})),
            );
            let discard = |object: &Value| drop(admin.call("DELETE", &url_of(object), "", &Value::Null));
            match random.u8(..16) {
                0..=4 => {
                    let fresh = pushed(&admin.get(&sources[s]), namespaces[n]);
                    if replicator.try_create(&fresh).0 == 409 {
                        replicator.call("PUT", &url_of(&fresh), "application/json", &fresh);
                    }
                }
                5 | 6 => {
                    drop(admin.patch(&sources[s], annotations(json!({"example.com/step": format!("{seed}.{step}")}))))
                }
                7 => drop(admin.try_patch(
                    &copy,
                    json!({"metadata": {"labels": {"tier": null}, "annotations": {"kube-provenance.io/agent": "lie"}}}),
                )),
                8 => discard(&copy),
                9 => drop(admin.try_create(&database)),
                10 => discard(&database),
                11 | 12 => {
                    let finalizer = random.bool().then(|| json!({"copies": random.bool(), "references": references}));
                    let template = json!({"metadata": {"labels": {"tier": random.choice(["gold", "silver"])}}});
                    let spec = spec(
                        json!({"mode": random.choice(["debug", "private"]), "template": template, "finalizer": finalizer}),
                    );
                    admin.apply("test", &policy("replicator", spec.clone()));
                    current = Some(spec);
                }
                13 if random.u8(..3) == 0 => discard(&policy("replicator", current.take().unwrap_or_default())),
                14 => {
                    opted_in[n] = random.u8(..4) > 0;
                    admin.patch(
                        &namespace(namespaces[n]),
                        labels(json!({"kube-provenance.io/inject": opted_in[n].then_some("enabled")})),
                    );
                }
                15 if server.process.is_some() => server.kill(),
                _ if server.process.is_none() => server.start(),
                _ => {}
            }
        }
        if server.process.is_none() {
            server.start();
        }

        eventually(&format!("seed {seed} to settle"), || {
            for (n, s) in (0..2).flat_map(|n| (0..3).map(move |s| (n, s))) {
                let place = format!("{}/{}", namespaces[n], names[s]);
                let Some(copy) = admin.find(&secret(&place, json!({}))) else { continue };
                let spec = current.as_ref().filter(|_| opted_in[n]).unwrap_or(&Value::Null);
                let is_dying = !copy["metadata"]["deletionTimestamp"].is_null();
                let is_referred = spec["finalizer"].is_object()
                    && admin.find(&object("example.org/v1", "Database", &place)).is_some();
                let is_held = is_referred || (spec["finalizer"]["copies"] == true && !is_dying);
                let source = admin.get(&sources[s]);
                let wanted = (
                    !spec.is_null(),
                    spec["template"]["metadata"]["labels"]["tier"].as_str(),
                    annotation(&source, "example.com/step").filter(|_| !spec.is_null()),
                    (spec["mode"] == "debug").then_some(("replicator", "platform")),
                );
                let found = (
                    is_recorded(&copy),
                    label(&copy, "tier"),
                    annotation(&copy, "example.com/step"),
                    ours(&copy, "agent").map(|agent| (agent, ours(&copy, "source-namespace").unwrap_or("-"))),
                );
                if holders(&copy).len() != usize::from(is_held) || (!is_dying && found != wanted) {
                    return Err(format!(
                        "{place} under {spec}: held {is_held}, wanted {wanted:?}, found {}",
                        copy["metadata"]
                    ));
                }
            }
            let is_idle = server.metric("leader", "") == 1.0 && server.metric("repair_queue", "") == 0.0;
            is_idle.then_some(()).ok_or("repair still has work".to_owned())
        });
    }
}
