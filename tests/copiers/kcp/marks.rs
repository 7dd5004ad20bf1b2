//! The webhook's marks on the agent's copies, and our programs beside other tools within a workspace.

use serde_json::{Value, json};

use super::{
    provider::{BOTH, DATABASES, Provider, QUEUES, login},
    serve_policies,
    shards::{ROOT, Workspace, create_patiently},
};
use crate::{life_cycle::save_if_asked, support::*};

fn cli(provider: &Provider, current: Context, args: &[&str]) -> Ran {
    let cluster = &provider.cluster;
    let contexts = [
        ("current", current),
        ("service", cluster.context("admin")),
        ("kcp", provider.kcp.context("root", "admin")),
        ("kcp-tenant", provider.kcp.context("root", "tenant")),
    ];
    cluster.cli_among(&contexts, args)
}

fn trace(provider: &Provider, copy: &Value, kcp_context: &str) -> Value {
    let target = format!("{}/{}", copy["kind"].as_str().unwrap(), copy["metadata"]["name"].as_str().unwrap());
    let args = [
        "trace",
        &target,
        "-n",
        copy["metadata"]["namespace"].as_str().unwrap(),
        "--kcp-context",
        kcp_context,
        "-o",
        "json",
    ];
    cli(provider, provider.cluster.context("admin"), &args).json()["items"][0].take()
}

#[test]
fn api_syncagent_marks_and_chains() {
    let (cluster, _server) = Cluster::with_server(&[]);
    let mut provider = Provider::start(cluster);
    // A recording has the standard namespaces alone.
    for (export, namespace) in BOTH.iter().zip(["team-a", "team-b"]) {
        let name =
            "{{ .ClusterName }}-{{ .Object.metadata.namespace | sha3short }}-{{ .Object.metadata.name | sha3short }}";
        let naming = json!({"spec": {"naming": {"namespace": namespace, "name": name}}});
        provider.publish(export, "Namespaced", &merged(&export.published_resource(), naming));
        provider.grant(export);
    }
    let _holders = BOTH.map(|export| provider.hold(&export, &[]));
    let cluster = &provider.cluster;
    let recorder = Recorder::start(cluster, &[("v1", "Secret"), DATABASES.local, QUEUES.local]);
    serve_policies(cluster);
    let consumers = ["one", "two"].map(|name| provider.customer(name, ROOT, &BOTH));

    println!("each copy leads to its own workspace's object, although the names are the same");
    for (consumer, export) in consumers.iter().flat_map(|consumer| BOTH.map(|export| (consumer, export))) {
        for (copy, source) in provider.copies_of(consumer, &export, "orders").iter().zip([export.orders(), login()]) {
            let link = trace(&provider, copy, "kcp");
            let source = consumer.client.get(&source);
            let expected = json!({
                "apiVersion": source["apiVersion"], "kind": source["kind"], "cluster": consumer.id,
                "namespace": "shop", "name": source["metadata"]["name"], "uid": uid(&source),
            });
            assert_eq!(
                json!([link["source"], link["evidence"], link["states"]]),
                json!([expected, "witnessed", ["current"]]),
                "{link}"
            );
            let shown = ["cluster", "namespace", "name"].map(|part| ours(copy, &format!("source-{part}")));
            let plain = [Some(consumer.id.as_str()), Some("shop"), source["metadata"]["name"].as_str()];
            assert_eq!(shown, if export.name == DATABASES.name { plain } else { [None; 3] });
            recorder.expect(copy, &chain_of(cluster, copy));
        }
    }
    let [one, two] = &consumers;
    let [database, secret] = provider.copies_of(one, &DATABASES, "orders");
    assert_eq!(trace(&provider, &database, "kcp-tenant")["states"], json!(["unreadable"]));
    copies_lead_back(&provider, one);
    a_consumer_cannot_choose_the_recorded_source(&provider, one, &two.id, &secret);
    nothing_is_carried_back(&provider, one, &database);
    the_record_follows_the_secrets_name(&provider, one, &secret);
    assert!(cluster.cli(&["doctor"]).out.contains("none carries our annotations"));

    two.client.delete(&DATABASES.orders());
    let [gone, related] = provider.copies_of(two, &QUEUES, "orders");
    two.client.delete(&QUEUES.orders());
    [gone, related].iter().for_each(|copy| {
        cluster.admin.when_gone(copy);
        recorder.expect(copy, &[]);
    });
    save_if_asked(&recorder, "api-syncagent.jsonl");
}

fn copies_lead_back(provider: &Provider, consumer: &Workspace) {
    let args = ["copies", "secret/login", "-n", "shop", "--remote", "service=service"];
    let ran = cli(provider, provider.kcp.context(&consumer.id, "admin"), &args);
    println!("{}{}", ran.out, ran.err);
    let copies = BOTH.map(|export| provider.copies_of(consumer, &export, "orders")[1]["metadata"]["name"].take());
    assert_eq!(ran.out.lines().count(), 3);
    assert!(copies.iter().all(|name| ran.out.contains(&format!("{} in cluster service", name.as_str().unwrap()))));
}

fn a_consumer_cannot_choose_the_recorded_source(provider: &Provider, consumer: &Workspace, other: &str, copy: &Value) {
    let forged = json!({"syncagent.kube-provenance.io/cluster": other, "kube-provenance.io/source-cluster": other, "seen": "yes"});
    consumer.client.patch(&login(), annotations(forged));
    consumer.client.patch(&DATABASES.orders(), json!({"spec": {"size": 2}}));
    let copy = provider.cluster.admin.when(copy, "updated", |now| annotation(now, "seen").is_some());
    assert_eq!(ours(&copy, "source-cluster"), Some(consumer.id.as_str()));
}

fn the_record_follows_the_secrets_name(provider: &Provider, consumer: &Workspace, copy: &Value) {
    consumer.client.create(&secret("shop/other", json!({})));
    consumer.client.patch(&DATABASES.orders(), json!({"spec": {"secretName": "other"}}));
    let is_renamed = |now: &Value| annotation(now, "syncagent.kube-provenance.io/object") == Some("shop/other");
    assert_eq!(origin(&provider.cluster.admin.when(copy, "given new markers", is_renamed)), "witnessed - shop/other");
}

/// An operator answers the Database with a Secret, which we mark in debug mode.
fn nothing_is_carried_back(provider: &Provider, consumer: &Workspace, database: &Value) {
    let cluster = &provider.cluster;
    let source = json!({"resource": "databases.example.org"});
    cluster.serve("operator", json!({"profile": "owner", "agent": {"users": ["operator"]}, "mode": "debug", "source": source, "resources": ["secrets"]}));
    let place = format!("team-a/{}-connection", database["metadata"]["name"].as_str().unwrap());
    let connection = cluster.admin.named("operator").create(&secret(&place, owned_by(database)));
    assert!(is_recorded(&connection) && ours(&connection, "source-name").is_some());
    consumer.client.patch(&DATABASES.orders(), json!({"spec": {"size": 3}}));

    let carried = consumer.client.when(&secret("shop/orders-connection", json!({})), "carried back", |_| true);
    for object in [carried, consumer.client.get(&DATABASES.orders())] {
        let keys = json!([object["metadata"]["labels"], object["metadata"]["annotations"]]).to_string();
        assert!(!keys.contains("kube-provenance"), "{object}");
    }
}

/// The test plays the agent, which only adds its finalizer, and the consumer's own replicator.
#[test]
fn kcp_provider_yields_to_a_copier_in_the_consumers_workspace() {
    let mut provider = Provider::start(Cluster::start());
    provider.publish(&QUEUES, "Namespaced", &QUEUES.published_resource());
    provider.stop_agent(&QUEUES);
    provider.grant(&QUEUES);
    let Workspace { client, .. } = provider.consumer("consumer", ROOT, &[QUEUES]);
    client.create(&namespace("platform"));
    let source = client.create(&pushing_to("platform/copied", "shop"));
    let cached = client.create(&pushed(&source, "shop"));
    client.create(&login());
    let orders = ["copied", "login"].map(|name| {
        let metadata = json!({"name": name, "finalizers": ["syncagent.kcp.io/cleanup"]});
        let order = merged(&QUEUES.orders(), json!({"metadata": metadata, "spec": {"secretName": name}}));
        create_patiently(&client, &order)
    });

    let holder = provider.hold(&QUEUES, &["--copier-patience=1h"]);
    client.when(&login(), "held", |now| held_by(now) == ["queues"]);
    let source = client.patch(&source, new_data());
    let cached = client.replace(&merged(&cached, merged(&annotations(replicator_markers(&source)), new_data())));

    holder.stop();
    let holder = provider.hold(&QUEUES, &[]);
    client.when(&cached, "held once the copier is quiet", |now| held_by(now) == ["queues"]);
    client.patch(&orders[1], json!({"metadata": {"finalizers": null}}));
    client.when(&login(), "released", |now| held_by(now).is_empty());

    holder.stop();
    Ran::of(provider.kcp_provider(&QUEUES).arg("--release")).ok();
    assert!([&cached, &orders[0]].iter().all(|object| held_by(&client.get(object)).is_empty()));
}

#[test]
fn a_server_in_a_workspace_turns_ready_and_marks_copies_there() {
    let provider = Provider::start(Cluster::start());
    let home = &provider.home.client;
    let definition = home.create(&serde_saphyr::from_str(&provider.cluster.cli(&["crd"]).ok()).unwrap());
    home.when(&definition, "established", |now| now["status"]["conditions"].to_string().contains("Established"));
    let _server = Server::registering(provider.kubeconfig("admin"), &[]);
    home.create(&namespace("platform"));
    home.create(&merged(&namespace("shop"), labels(json!({OPT_IN: "enabled"}))));
    let served =
        home.create(&policy("replicator", json!({"profile": "kubernetes-replicator", "agent": {"users": ["admin"]}})));
    home.when(&served, "ready", |now| ready(now)["status"] == "True");

    let source = home.create(&pushing_to("platform/copied", "shop"));
    assert!(has_marks(&home.create(&pushed(&source, "shop"))));
}
