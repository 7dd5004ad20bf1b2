//! A marked cluster is backed up and restored, as a restore tool does it: by creating each object anew.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Copies,
    Sources,
    Policies,
    Keys,
    /// Of the server.
    Start,
    OptIn,
}
use Part::*;

const PARTS: [Part; 6] = [Copies, Sources, Policies, Keys, Start, OptIn];

struct Backup {
    copy: Value,
    source: Value,
    policy: Value,
    keys: Value,
    /// Our two ConfigMaps.
    lists: [Value; 2],
}

fn own(kind: &str, name: &str) -> Value {
    object("v1", kind, &format!("kube-provenance/kube-provenance-{name}"))
}

/// Without backfill, a record that is lost stays lost.
fn spec() -> Value {
    let marks = json!({"template": labels(json!({"tier": "gold"})), "finalizer": {}});
    merged(&replicator_spec(json!({"resources": ["secrets"], "backfill": false})), marks)
}

fn as_saved(object: &Value) -> Value {
    let assigned = json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null});
    merged(object, json!({"metadata": assigned, "status": null}))
}

fn back_up(cluster: &Cluster) -> Backup {
    let admin = &cluster.admin;
    let policy = cluster.serve("replicator", spec());
    let source = admin.create(&pushing("platform/db"));
    let copy = cluster.push(&source, "team-a");
    let seen = admin.when(&own("ConfigMap", "seen"), "written", |now| now["data"]["policies"] == "replicator\n");
    Backup {
        copy: as_saved(&copy),
        source: as_saved(&source),
        policy: as_saved(&policy),
        keys: as_saved(&admin.get(&own("Secret", "keys"))),
        lists: [as_saved(&admin.get(&own("ConfigMap", "kinds"))), as_saved(&seen)],
    }
}

fn restore_key(cluster: &Cluster, keys: &Value) {
    fs::write(cluster.dir().join("keys.json"), keys.to_string()).unwrap();
    cluster.cli(&["restore-key", "keys.json"]).ok();
}

/// Before the first policy, only a sentinel that is being deleted is released.
fn await_repair(cluster: &Cluster, server: &Server) {
    let sentinel =
        cluster.admin.create(&secret("default/sentinel", json!({"finalizers": ["agent.kube-provenance.io/nobody"]})));
    cluster.admin.delete(&sentinel);
    cluster.admin.when_gone(&sentinel);
    until("an empty repair queue", || server.metric("repair_queue", "") == 0.0);
}

/// The server gets the time to do harm after each step.
fn restore(cluster: &Cluster, server: &mut Server, backup: &Backup, order: &[Part]) {
    let admin = &cluster.admin;
    for part in order {
        match part {
            Copies => drop(admin.create(&backup.copy)),
            Sources => drop(admin.create(&backup.source)),
            Policies => drop(admin.create(&backup.policy)),
            OptIn => cluster.opt_in(&["team-a"]),
            Start => server.start(),
            Keys if admin.try_create(&backup.keys).0 == 409 => restore_key(cluster, &backup.keys),
            Keys => {}
        }
        if server.process.is_some() {
            await_repair(cluster, server);
        }
    }
    cluster.await_ready(&backup.policy);
    await_repair(cluster, server);
}

#[track_caller]
fn assert_nothing_was_lost(cluster: &Cluster, backup: &Backup, order: &[Part]) {
    let admin = &cluster.admin;
    let copy = admin.get(&backup.copy);
    assert_eq!((label(&copy, "tier"), holders(&copy)), (Some("gold"), vec!["replicator"]), "{order:?}");
    let link = &cluster.trace("secret/db", "team-a")[0];
    assert_eq!([&link["agent"], &link["source"]["namespace"]], ["replicator", "platform"], "{order:?}");

    admin.patch(&backup.policy, json!({"spec": {"template": null}}));
    admin.when(&copy, &format!("rid of the template's label after {order:?}"), |now| label(now, "tier").is_none());
}

/// What is left is the CRD, the registration, the CA and our ConfigMaps.
fn lose_everything(cluster: &Cluster, server: &mut Server, backup: &Backup) {
    let admin = &cluster.admin;
    server.kill();
    admin.patch(&backup.copy, json!({"metadata": {"finalizers": null}}));
    [&backup.copy, &backup.source, &backup.policy, &backup.keys].into_iter().for_each(|object| admin.delete(object));
    admin.patch(&namespace("team-a"), labels(json!({OPT_IN: null})));
}

fn all_orders(parts: &[Part]) -> Vec<Vec<Part>> {
    if parts.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |first: &Part| {
        let rest = Vec::from_iter(parts.iter().copied().filter(|part| part != first));
        Vec::from_iter(all_orders(&rest).into_iter().map(|order| [vec![*first], order].concat()))
    };
    parts.iter().flat_map(starting_with).collect()
}

/// Each part comes last once, after the server and the copies. `RESTORE_ORDERS=120` plays every order of the
/// first five, with the opt-in at each place in turn.
#[test]
fn the_order_of_a_restore_loses_no_origin_and_strands_no_key() {
    let mut orders = vec![
        vec![Start, Keys, Sources, OptIn, Copies, Policies],
        vec![Start, Policies, OptIn, Copies, Sources, Keys],
        vec![Keys, Start, Policies, Copies, Sources, OptIn],
        vec![Keys, Policies, OptIn, Start, Copies, Sources],
        vec![Copies, OptIn, Sources, Policies, Keys, Start],
    ];
    let more = std::env::var("RESTORE_ORDERS").map_or(0, |count| count.parse().unwrap());
    for (number, mut order) in all_orders(&PARTS[..5]).into_iter().enumerate().take(more) {
        order.insert(number % PARTS.len(), OptIn);
        orders.push(order);
    }
    let (cluster, mut server) = Cluster::with_server(&[]);
    let backup = back_up(&cluster);
    for order in orders {
        lose_everything(&cluster, &mut server, &backup);
        restore(&cluster, &mut server, &backup, &order);
        assert_nothing_was_lost(&cluster, &backup, &order);
    }
}

#[test]
fn a_restore_into_an_empty_cluster_loses_nothing_and_doctor_says_what_is_not_back() {
    let backup = back_up(&Cluster::with_server(&[]).0);
    let cluster = Cluster::start();
    let admin = &cluster.admin;
    cluster.namespaces(&["kube-provenance", "platform"]);
    cluster.opt_in(&["team-a"]);
    backup.lists.iter().chain([&backup.copy]).for_each(|object| drop(admin.create(object)));
    let server = Server::beside(&cluster, &[]);
    let assert_doctor_says = |words: &str| {
        await_repair(&cluster, &server);
        eventually(words, || {
            let report = cluster.cli(&["doctor"]).out;
            report.lines().any(|line| line.starts_with("FAIL") && line.contains(words)).then_some(()).ok_or(report)
        });
    };
    assert_doctor_says(&format!("key {} is missing", sealing_key_of(&backup.copy)));

    restore_key(&cluster, &backup.keys);
    assert_doctor_says("policy replicator has never been here");
    assert!(cluster.cli(&["explain", "secret/db", "-n", "team-a"]).ok().contains("PolicyNotBack"));

    admin.create(&backup.source);
    cluster.await_ready(&admin.create(&backup.policy));
    cluster.cli(&["doctor"]).ok();
    assert_nothing_was_lost(&cluster, &backup, &[]);
}

#[test]
fn a_copy_that_is_restored_under_a_running_server_is_inferred() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", spec());
    let copy = cluster.push_new("db", "team-a");
    cluster.admin.delete(&copy);
    cluster.admin.when_gone(&copy);
    let restored = cluster.admin.create(&as_saved(&copy));
    cluster.assert_repair_leaves(&restored);
    let link = &cluster.trace("secret/db", "team-a")[0];
    assert_eq!(
        json!([link["evidence"], link["source"]["namespace"], link["states"]]),
        json!(["inferred", "platform", ["current"]])
    );
}

#[test]
fn a_backup_that_replaces_the_key_secret_is_merged_with_the_keys_made_since() {
    let (cluster, server) = Cluster::with_server(&[]);
    let backup = back_up(&cluster);
    cluster.cli(&["rotate-key", "--wait=0s"]).ok();
    let rotated = cluster.admin.get(&backup.keys);
    let copy = pushed(&cluster.admin.get(&backup.source), "team-b");
    until("the new key", || sealing_key_of(&cluster.replicator().dry_run(&copy)) > sealing_key_of(&backup.copy));
    let copy = cluster.replicator().create(&copy);

    cluster.admin.replace(&backup.keys);
    cluster.admin.when(&rotated, "merged", |now| now["data"] == rotated["data"]);
    server.await_repair(&cluster, &copy);
    assert_eq!(version(&cluster.admin.get(&copy)), version(&copy));
}

#[test]
fn the_copies_of_a_key_that_is_given_up_are_marked_again() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let backup = back_up(&cluster);
    let lost = sealing_key_of(&backup.copy);
    cluster.await_ready(&cluster.admin.patch(&backup.policy, json!({"spec": {"backfill": true}})));
    server.kill();
    cluster.admin.delete(&backup.keys);
    server.start();
    server.await_repair(&cluster, &backup.copy);
    assert_eq!(sealing_key_of(&cluster.admin.get(&backup.copy)), lost);

    cluster.cli(&["restore-key", "--lost", &lost.to_string()]).ok();
    cluster.admin.when(&backup.copy, "marked again", |now| is_recorded(now) && sealing_key_of(now) > lost);
    cluster.cli(&["doctor"]).ok();
}

#[test]
fn a_policy_or_an_opt_in_that_is_removed_while_no_server_runs_is_retracted_by_the_next() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    let backup = back_up(&cluster);
    let opting_out = cluster.push_new("other", "team-b");
    server.kill();
    cluster.admin.patch(&namespace("team-b"), labels(json!({OPT_IN: null})));
    server.start();
    cluster.admin.when(&opting_out, "retracted", |now| !has_marks(now));
    server.kill();
    cluster.admin.delete(&backup.policy);
    server.start();
    cluster.admin.when(&backup.copy, "retracted", |now| !has_marks(now) && label(now, "tier").is_none());
}

#[test]
fn debug_keys_do_not_go_on_naming_a_source_after_a_write_from_another_was_missed() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", debug_spec());
    let copy = cluster.push_new("db", "team-debug");
    server.kill();
    let other = cluster.admin.create(&pushing("elsewhere/db"));
    cluster.replicator().patch(&copy, annotations(replicator_markers(&other)));
    // The version that the copy states can then no longer be matched.
    cluster.admin.patch(&other, new_data());
    server.start();
    let repaired = cluster.admin.when(&copy, "without its old source", |now| origin(now) == "- - -/-");
    assert!(is_recorded(&repaired) && !repaired["metadata"]["annotations"].to_string().contains("platform"));
}

#[test]
fn a_policy_that_cannot_be_listed_as_seen_turns_ready_with_a_warning() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.admin.create(&merged(&own("ConfigMap", "seen"), json!({"immutable": true})));
    let served = cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    let message = ready(&served)["message"].to_string();
    assert!(message.contains("warning: cannot list it in the ConfigMap kube-provenance-seen"), "{message}");
}
