//! Objects that are held because another object names them.

use serde_json::{Value, json};

use crate::support::*;

fn referrer(kind: &str, place: &str, secret: &str) -> Value {
    merged(&object("example.org/v1", kind, place), json!({"spec": {"uses": [{"name": "unrelated"}, {"name": secret}]}}))
}

fn holding(from: &str, to: &str) -> Value {
    json!({
        "profile": "owner",
        "agent": {"users": [from]},
        "resources": ["secrets"],
        "source": {"resource": from},
        "finalizer": {"references": [{"from": from, "to": to, "namePath": "spec.uses[*].name"}]},
    })
}

/// The agent `db` holds the Secrets that a Database names, and `mq` those that a Queue names.
fn serve_policies(cluster: &Cluster) {
    cluster.serve("db", holding("databases.example.org", "secrets"));
    cluster.serve("mq", holding("queues.example.org", "secrets"));
}

fn start() -> SharedCluster {
    let cluster = Cluster::shared();
    serve_policies(&cluster);
    cluster
}

/// Creates a Secret in `team-a` and a referrer of the same name, and waits until the Secret is held.
fn held_secret(cluster: &Cluster, name: &str, referrer_kind: &str) -> Value {
    let place = format!("team-a/{name}");
    let held = cluster.admin.create(&secret(&place, json!({})));
    cluster.admin.create(&referrer(referrer_kind, &place, name));
    cluster.admin.when(&held, "held", |now| !holders(now).is_empty())
}

#[test]
fn holding_a_secret_adds_neither_a_record_nor_our_field_manager() {
    let held = held_secret(&start(), "password", "Database");
    assert_eq!(holders(&held), ["db"]);
    assert!(!is_recorded(&held) && !held["metadata"]["managedFields"].to_string().contains("kube-provenance"));
}

#[test]
fn held_objects_are_counted_by_agent() {
    let cluster = start();
    held_secret(&cluster, "password", "Queue");
    until("the metric", || cluster.server.metric("held_objects", r#"agent="mq""#) == 1.0);
}

#[test]
fn trace_lists_the_referrers_that_a_finalizer_waits_for() {
    let cluster = start();
    held_secret(&cluster, "one", "Database");
    cluster.admin.create(&referrer("Database", "team-a/two", "one"));
    let trace = cluster.cli(&["trace", "secret", "one", "-n", "team-a"]).ok();
    assert!(
        trace.contains("agent.kube-provenance.io/db waits for Database team-a/one, Database team-a/two"),
        "{trace}"
    );
}

#[test]
fn a_shared_secret_stays_until_its_last_referrer_goes_in_any_order() {
    let cluster = start();
    let admin = &cluster.admin;
    for (round, order) in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].into_iter().enumerate() {
        let name = format!("shared-{round}");
        let shared = admin.create(&secret(&format!("team-a/{name}"), json!({})));
        let mut referrers = [("Database", "db", "one"), ("Database", "db", "two"), ("Queue", "mq", "three")]
            .map(|(kind, agent, own)| Some((agent, admin.create(&referrer(kind, &format!("team-a/{own}"), &name)))));
        admin.when(&shared, "held by both", |now| holders(now) == ["db", "mq"]);
        admin.delete(&shared);
        for i in order {
            let (_, deleted) = referrers[i].take().unwrap();
            admin.delete(&deleted);
            let mut left: Vec<_> = referrers.iter().flatten().map(|(agent, _)| *agent).collect();
            left.dedup();
            if left.is_empty() {
                admin.when_gone(&shared);
            } else {
                cluster.await_repair(&deleted);
                admin.when(&shared, "held by those that are left", |now| holders(now) == left);
            }
        }
    }
}

#[test]
fn a_finalizer_removed_by_hand_from_a_deleted_object_is_not_put_back() {
    let cluster = start();
    let held = held_secret(&cluster, "by-hand", "Queue");
    assert_eq!(holders(&held), ["mq"]);
    cluster.admin.delete(&held);
    cluster.admin.named("queues.example.org").patch(&held, json!({"metadata": {"finalizers": null}}));
    assert!(cluster.admin.find(&held).is_none());
}

#[test]
fn a_referrer_does_not_hold_the_secret_that_owns_it() {
    let cluster = start();
    let admin = &cluster.admin;
    let owner = admin.create(&secret("team-a/owner", json!({})));
    let owned =
        admin.create(&merged(&referrer("Queue", "team-a/owned", "owner"), json!({"metadata": owned_by(&owner)})));
    cluster.await_repair(&owned);
    cluster.assert_repair_leaves(&owner);
    admin.delete_with(&owner, "Foreground");
    admin.when_gone(&owner);
}

#[test]
fn a_namespace_full_of_held_objects_finishes_deleting() {
    let cluster = start();
    let admin = &cluster.admin;
    cluster.opt_in(&["full"]);
    cluster.serve("mq", merged(&holding("queues.example.org", "secrets"), json!({"finalizer": {"copies": true}})));
    cluster.serve("cycle", holding("databases.example.org", "databases.example.org"));
    let cycle =
        [("full/a", "b"), ("full/b", "a")].map(|(place, other)| admin.create(&referrer("Database", place, other)));
    let mut held = cycle.to_vec();
    for i in 0..20 {
        held.push(admin.create(&secret(&format!("full/s{i}"), json!({}))));
        let queue = admin.create(&referrer("Queue", &format!("full/q{i}"), &format!("s{i}")));
        held.push(admin.named("queues.example.org").create(&secret(&format!("full/child{i}"), owned_by(&queue))));
    }
    held.iter().for_each(|object| drop(admin.when(object, "held", |now| !holders(now).is_empty())));

    admin.delete_with(&referrer("Queue", "full/q0", ""), "Foreground");
    admin.delete_with(&cycle[0], "Foreground");
    admin.delete(&namespace("full"));
    admin.when_gone(&namespace("full"));
}

/// With two deleted Secrets, which a Database and a Queue hold.
fn own_cluster_with_held_secrets() -> (Cluster, Server, [Value; 2]) {
    let (cluster, server) = Cluster::with_server(&[]);
    ["Database", "Queue"].iter().for_each(|kind| cluster.define(&crd("example.org/v1", kind, "Namespaced")));
    serve_policies(&cluster);
    let held = [held_secret(&cluster, "a", "Database"), held_secret(&cluster, "b", "Queue")];
    held.iter().for_each(|secret| cluster.admin.delete(secret));
    (cluster, server, held)
}

#[test]
fn a_deeply_nested_referrer_holds_what_it_names_and_nothing_else() {
    let (cluster, server, [held, _]) = own_cluster_with_held_secrets();
    let patch = |spec: &str| {
        let patch = format!(r#"{{"spec": {{{spec}}}}}"#);
        cluster.run("kubectl", &["patch", "database", "a", "-n", "team-a", "--type=merge", "-p", &patch]).ok();
    };
    patch(&format!(r#""deep": {}1{}"#, "[".repeat(5000), "]".repeat(5000)));
    server.await_repair(&cluster, &referrer("Database", "default/any", "any"));
    server.await_repair(&cluster, &held);
    assert_eq!(holders(&cluster.admin.get(&held)), ["db"]);

    patch(r#""uses": []"#);
    cluster.admin.when_gone(&held);
}

#[test]
fn a_kind_that_is_not_served_goes_on_holding_also_after_a_restart() {
    let (cluster, mut server, [held, _]) = own_cluster_with_held_secrets();
    let admin = &cluster.admin;
    let definition = crd("example.org/v1", "Database", "Namespaced");
    let set_served = |is_served: bool| {
        let patch = json!([{"op": "replace", "path": "/spec/versions/0/served", "value": is_served}]);
        admin.expect("PATCH", &url_of(&definition), "application/json-patch+json", &patch);
    };
    set_served(false);
    admin.when(&policy("db", json!({})), "invalid", |now| ready(now)["reason"] == "Invalid");
    server.await_repair(&cluster, &held);
    server.kill();
    server.start();
    server.await_repair(&cluster, &held);
    assert_eq!(holders(&admin.get(&held)), ["db"]);

    set_served(true);
    cluster.await_ready(&policy("db", json!({})));
    admin.delete(&referrer("Database", "team-a/a", "a"));
    admin.when_gone(&held);
}

fn delete_kind(cluster: &Cluster, kind: &str) {
    let definition = crd("example.org/v1", kind, "Namespaced");
    cluster.admin.delete(&definition);
    cluster.admin.when_gone(&definition);
}

#[test]
fn deleting_a_kind_releases_only_what_its_objects_held() {
    let (cluster, _server, [by_database, by_queue]) = own_cluster_with_held_secrets();
    delete_kind(&cluster, "Database");
    cluster.admin.when_gone(&by_database);
    cluster.await_unready(&policy("db", json!({})));
    assert_eq!(holders(&cluster.admin.get(&by_queue)), ["mq"]);
}

#[test]
fn a_kind_deleted_while_no_server_runs_holds_nothing() {
    let (cluster, mut server, [_, by_queue]) = own_cluster_with_held_secrets();
    server.kill();
    delete_kind(&cluster, "Queue");
    server.start();
    cluster.admin.when_gone(&by_queue);
}
