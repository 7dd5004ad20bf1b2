//! Two shards and two agents, from a binding to the deletion of its workspace.

use serde_json::{Value, json};

use super::{
    provider::{BOTH, DATABASES, Provider, QUEUES, login},
    serving_both,
    shards::{ROOT, SECOND, Workspace, create_patiently},
};
use crate::support::*;

#[test]
fn two_shards_and_two_agents_leave_nothing_stuck_orphaned_or_released_early() {
    let (mut provider, _server) = serving_both();
    provider.add_second_shard(&BOTH);
    let mut holders = vec![provider.hold(&DATABASES, &[]), provider.hold(&DATABASES, &[])];
    let queues = provider.hold(&QUEUES, &[]);

    println!("bind and sync");
    let one = provider.customer("one", ROOT, &BOTH);
    let two = provider.customer("two", SECOND, &BOTH);
    await_audit(&provider, 8);

    for consumer in [&one, &two] {
        rotate(&provider, consumer);
        replace_the_secret(&provider, consumer);
    }
    the_secret_waits_for_an_agent_that_is_down(&mut provider, &two);

    holders.drain(..).for_each(Holder::stop);
    debug_mode_comes_and_goes(&provider, &two, &one);
    holders.extend([provider.hold(&DATABASES, &[]), provider.hold(&DATABASES, &[])]);
    the_leader_dies_during_a_deletion(&provider, &two, &mut holders);
    one_shard_stops(&mut provider, &one, &holders[0]);

    println!("delete a workspace");
    let copies = BOTH.map(|export| provider.copies_of(&two, &export, "orders")).concat();
    provider.kcp.client(ROOT).delete(&two.object);
    provider.kcp.client(ROOT).when_gone(&two.object);
    copies.iter().for_each(|copy| assert_eq!(provider.cluster.admin.find(copy), None));
    await_audit(&provider, 6);
    provider.cli("doctor").ok();
    assert_eq!([&holders[0], &queues].map(|holder| holder.metric("kcp_stranded_total", "")), [0.0; 2]);
}

fn await_audit(provider: &Provider, copies: usize) {
    eventually("a clean audit", || {
        let ran = provider.cli("audit -A -o wide");
        let is_clean = ran.code == 0 && ran.out.contains(&format!("{copies} copies: {copies} current."));
        is_clean.then_some(()).ok_or(ran.out + &ran.err)
    });
}

fn await_copies_of_login(provider: &Provider, consumer: &Workspace) {
    let tree =
        provider.cli(&format!("copies secret/login -n shop --workspace {} --wait --timeout 1m", consumer.id)).ok();
    assert_eq!(tree.lines().count(), 3, "{tree}");
    for export in &BOTH {
        assert_eq!(provider.copies_of(consumer, export, "orders")[1]["data"], consumer.client.get(&login())["data"]);
    }
}

fn rotate(provider: &Provider, consumer: &Workspace) {
    println!("rotate");
    consumer.client.patch(&login(), new_data());
    await_copies_of_login(provider, consumer);
}

pub fn kubectl_replace(provider: &Provider, consumer: &Workspace, secret: &Value) {
    let mut kubectl = isolated(tool("kubectl"), provider.cluster.dir());
    kubectl.env(
        "KUBECONFIG",
        provider.cluster.kubeconfig_of(&[("consumer", provider.kcp.context(&consumer.id, "admin"))]),
    );
    Ran::with_input(kubectl.args(["replace", "--force", "--timeout=60s", "-f", "-"]), &secret.to_string()).ok();
}

fn replace_the_secret(provider: &Provider, consumer: &Workspace) {
    println!("replace the shared Secret");
    let before = BOTH.map(|export| provider.copies_of(consumer, &export, "orders")[1].take());
    kubectl_replace(provider, consumer, &login());
    await_copies_of_login(provider, consumer);
    before.iter().for_each(|copy| assert_ne!(uid(&provider.cluster.admin.get(copy)), uid(copy)));
    consumer.client.when(&login(), "held again", |now| held_by(now).len() == 2);
}

fn the_secret_waits_for_an_agent_that_is_down(provider: &mut Provider, consumer: &Workspace) {
    println!("delete the shared Secret while one agent is down");
    let [_, copy] = provider.copies_of(consumer, &QUEUES, "orders");
    provider.stop_agent(&QUEUES);
    consumer.client.delete(&login());
    consumer.client.when(&login(), "held for one copy alone", |now| {
        held_by(now) == ["queues"] && now["metadata"]["finalizers"][1].is_null()
    });
    let traced = provider.cli(&format!("trace secret/login -n shop --workspace {} -o wide", consumer.id)).ok();
    assert!(
        traced.contains("waits for the agent to delete this copy") && traced.contains("/queues waits for its copies"),
        "{traced}"
    );
    assert!(consumer.client.find(&login()).is_some());

    provider.start_agent(&QUEUES);
    consumer.client.when_gone(&login());
    assert_eq!(provider.cluster.admin.find(&copy), None);
    consumer.client.create(&login());
    await_copies_of_login(provider, consumer);
}

fn debug_mode_comes_and_goes(provider: &Provider, chosen: &Workspace, other: &Workspace) {
    println!("debug on and off");
    let admin = &provider.cluster.admin;
    let sources = [DATABASES.orders(), login()].map(|source| chosen.client.get(&source));
    let copies = provider.copies_of(chosen, &DATABASES, "orders");
    let holder = provider.hold(&DATABASES, &["--debug-workspace", &chosen.id]);
    for (source, copy) in sources.iter().zip(&copies) {
        let shown = chosen.client.when(source, "annotated", |now| debug_keys(now).len() == 2);
        assert_eq!(debug_keys(&shown)["agent"], "databases");
        assert!(debug_keys(&shown)["copy"].ends_with(&format!(
            "{}/{}",
            chosen.id,
            copy["metadata"]["name"].as_str().unwrap()
        )));
        admin.when(copy, "carried over", |now| debug_keys(now) == debug_keys(&shown));
    }
    // The agent looks at an object again five seconds after it has changed it, and a loop would show by then.
    let versions =
        || [sources.clone().map(|it| chosen.client.get(&it)), copies.clone().map(|it| admin.get(&it))].concat();
    let settled = versions();
    let later = create_patiently(&other.client, &DATABASES.order("later", "login"));
    provider.copies_of(other, &DATABASES, "later");
    other.client.delete(&later);
    other.client.when_gone(&later);
    assert_eq!(versions(), settled);
    assert!([DATABASES.orders(), login()].iter().all(|it| debug_keys(&other.client.get(it)).is_empty()));

    holder.stop();
    let holder = provider.hold(&DATABASES, &[]);
    for (source, copy) in sources.iter().zip(&copies) {
        chosen
            .client
            .when(source, "as before", |now| now["metadata"]["annotations"] == source["metadata"]["annotations"]);
        admin.when(copy, "as before", |now| now["metadata"]["annotations"] == copy["metadata"]["annotations"]);
    }
    await_audit(provider, 8);
    holder.stop();
}

fn the_leader_dies_during_a_deletion(provider: &Provider, consumer: &Workspace, holders: &mut Vec<Holder>) {
    println!("kill the leader during a deletion");
    let admin = &provider.cluster.admin;
    let own = consumer.client.create(&secret("shop/own", json!({})));
    let order = consumer.client.create(&DATABASES.order("doomed", "own"));
    let [copy, related] = provider.copies_of(consumer, &DATABASES, "doomed");
    consumer.client.when(&own, "held", |now| held_by(now) == ["databases"]);
    admin.patch(&copy, json!({"metadata": {"finalizers": ["example.org/backup"]}}));
    consumer.client.delete(&order);
    admin.when(&copy, "being deleted", |now| now["metadata"]["deletionTimestamp"].is_string());
    let traced = provider.cli(&format!("trace postgres/doomed -n shop --workspace {} -o wide", consumer.id)).ok();
    assert!(traced.contains("waits for its finalizers: example.org/backup"), "{traced}");

    let leader = eventually("a leader", || holders.iter().position(Holder::is_leader).ok_or("none"));
    drop(holders.remove(leader));
    assert_eq!(held_by(&consumer.client.get(&order)), ["databases"]);
    admin.patch(&copy, json!({"metadata": {"finalizers": null}}));
    consumer.client.when_gone(&order);
    assert_eq!((held_by(&consumer.client.get(&own)).len(), admin.find(&related)), (0, None));
}

fn one_shard_stops(provider: &mut Provider, on_the_other: &Workspace, holder: &Holder) {
    println!("stop one shard");
    provider.kcp.stop_second_shard();
    holder.await_readyz(503, ":16445");
    until("the metric", || holder.metric("kcp_watch_down_seconds", ":16445") > 0.0);
    let audit = provider.cli("audit -A");
    assert!(audit.code == 1 && audit.out.contains("4 current, 4 unreadable"), "{audit:#?}");
    assert_eq!(provider.cli("doctor").code, 1);

    let order = on_the_other.client.create(&DATABASES.order("meanwhile", "login"));
    on_the_other.client.when(&order, "held", |now| held_by(now) == ["databases"]);
    provider.kcp.start_second_shard();
    holder.await_readyz(200, "");
    await_audit(provider, 10);
}
