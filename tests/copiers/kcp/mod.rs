//! api-syncagent between a real kcp and a service cluster. kcp is slow to start, so each test has several parts.

mod provider;

use serde_json::{Value, json};

use crate::{life_cycle::save_if_asked, support::*};
use provider::{BOTH, Consumer, DATABASES, Export, Provider, QUEUES, binding};

fn login() -> Value {
    secret("shop/login", json!({}))
}

fn order(export: &Export) -> Value {
    let spec = json!({"spec": {"secretName": "login", "size": 1}});
    merged(&object(export.published.0, export.published.1, "shop/orders"), spec)
}

/// The agents that the finalizers of `kcp-provider` name.
fn held_by(object: &Value) -> Vec<&str> {
    let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
    let mut agents: Vec<_> =
        finalizers.filter_map(|name| Some(name.as_str()?.split_once(".agent.kube-provenance.io/")?.1)).collect();
    agents.sort_unstable();
    agents
}

fn place_order(consumer: &Consumer, export: &Export) {
    eventually("the bound kind", || {
        Some(consumer.client.try_create(&order(export))).filter(|(status, _)| *status == 201).ok_or("refused")
    });
    consumer.client.when(&order(export), "held", |now| held_by(now) == [export.name]);
}

/// Its Secret is held for one object of each export.
fn customer(provider: &Provider, name: &str, exports: &[Export]) -> Consumer {
    let consumer = provider.consumer(name, exports);
    consumer.client.create(&login());
    exports.iter().for_each(|export| place_order(&consumer, export));
    consumer.client.when(&login(), "held", |now| held_by(now).len() == exports.len());
    consumer
}

/// The consumer's object and Secret, as the agent has copied them.
fn copies_of(provider: &Provider, consumer: &Consumer, export: &Export) -> [Value; 2] {
    let admin = &provider.lab.cluster.admin;
    let plural = format!("/apis/{}/{}", export.local.0, export.name);
    let is_its = |copy: &Value| label(copy, "syncagent.kcp.io/remote-object-cluster") == Some(&consumer.id);
    let copy = eventually("the copy", || admin.list(&plural).into_iter().find(is_its).ok_or("none"));
    let related =
        secret(&format!("{}/{}-login", export.namespace, copy["metadata"]["name"].as_str().unwrap()), json!({}));
    [copy, admin.when(&related, "copied", |_| true)]
}

fn serve_policies(cluster: &Cluster) {
    for (export, mode) in [(DATABASES, "debug"), (QUEUES, "private")] {
        let agent = json!({"name": export.name, "serviceAccounts": [format!("kcp-system/{}", export.account)]});
        let resources = [format!("{}.example.org", export.name), "secrets".into()];
        let own = json!({"agent": agent, "mode": mode, "finalizer": null});
        cluster.serve(
            export.name,
            merged(&merged(&example("api-syncagent")["spec"], own.clone()), json!({"resources": resources})),
        );
        cluster.serve(&format!("{}-related", export.name), merged(&example("api-syncagent-related")["spec"], own));
    }
}

fn cli(provider: &Provider, current: Context, args: &[&str]) -> Ran {
    let cluster = &provider.lab.cluster;
    let contexts = [
        ("current", current),
        ("service", cluster.context("admin")),
        ("kcp", provider.context("root", "admin")),
        ("kcp-tenant", provider.context("root", "tenant")),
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
    cli(provider, provider.lab.cluster.context("admin"), &args).json()["items"][0].take()
}

#[test]
fn api_syncagent_marks_and_chains() {
    let provider = Provider::start();
    let cluster = &provider.lab.cluster;
    let recorder = Recorder::start(cluster, &[("v1", "Secret"), DATABASES.local, QUEUES.local]);
    serve_policies(cluster);
    let consumers = ["one", "two"].map(|name| customer(&provider, name, &BOTH));

    println!("each copy leads to its own workspace's object, although the names are the same");
    for (consumer, export) in consumers.iter().flat_map(|consumer| BOTH.map(|export| (consumer, export))) {
        for (copy, source) in copies_of(&provider, consumer, &export).iter().zip([order(&export), login()]) {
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
    let [database, secret] = copies_of(&provider, one, &DATABASES);
    assert_eq!(trace(&provider, &database, "kcp-tenant")["states"], json!(["unreadable"]));
    copies_lead_back(&provider, one);
    a_consumer_cannot_choose_the_recorded_source(&provider, one, &two.id, &secret);
    nothing_is_carried_back(&provider, one, &database);
    assert!(cluster.cli(&["doctor"]).out.contains("none carries our annotations"));

    two.client.delete(&order(&DATABASES));
    let [gone, related] = copies_of(&provider, two, &QUEUES);
    two.client.delete(&order(&QUEUES));
    [gone, related].iter().for_each(|copy| {
        cluster.admin.when_gone(copy);
        recorder.expect(copy, &[]);
    });
    save_if_asked(&recorder, "api-syncagent.jsonl");
}

fn copies_lead_back(provider: &Provider, consumer: &Consumer) {
    let args = ["copies", "secret/login", "-n", "shop", "--remote", "service=service"];
    let ran = cli(provider, provider.context(&consumer.id, "admin"), &args);
    println!("{}{}", ran.out, ran.err);
    let copies = BOTH.map(|export| copies_of(provider, consumer, &export)[1]["metadata"]["name"].take());
    assert_eq!(ran.out.lines().count(), 3);
    assert!(copies.iter().all(|name| ran.out.contains(&format!("{} in cluster service", name.as_str().unwrap()))));
}

fn a_consumer_cannot_choose_the_recorded_source(provider: &Provider, consumer: &Consumer, other: &str, copy: &Value) {
    let forged = json!({"syncagent.kube-provenance.io/cluster": other, "kube-provenance.io/source-cluster": other, "seen": "yes"});
    consumer.client.patch(&login(), annotations(forged));
    consumer.client.patch(&order(&DATABASES), json!({"spec": {"size": 2}}));
    let copy = provider.lab.cluster.admin.when(copy, "updated", |now| annotation(now, "seen").is_some());
    assert_eq!(ours(&copy, "source-cluster"), Some(consumer.id.as_str()));
}

/// An operator answers the Database with a Secret, which we mark in debug mode.
fn nothing_is_carried_back(provider: &Provider, consumer: &Consumer, database: &Value) {
    let cluster = &provider.lab.cluster;
    let source = json!({"resource": "databases.example.org"});
    cluster.serve("operator", json!({"profile": "owner", "agent": {"users": ["operator"]}, "mode": "debug", "source": source, "resources": ["secrets"]}));
    let place = format!("team-a/{}-connection", database["metadata"]["name"].as_str().unwrap());
    let connection = cluster.admin.named("operator").create(&secret(&place, owned_by(database)));
    assert!(is_recorded(&connection) && ours(&connection, "source-name").is_some());
    consumer.client.patch(&order(&DATABASES), json!({"spec": {"size": 3}}));

    let carried = consumer.client.when(&secret("shop/orders-connection", json!({})), "carried back", |_| true);
    for object in [carried, consumer.client.get(&order(&DATABASES))] {
        let keys = json!([object["metadata"]["labels"], object["metadata"]["annotations"]]).to_string();
        assert!(!keys.contains("kube-provenance"), "{object}");
    }
}

/// The steps of docs/kcp.md that `Provider::start` has not taken, with the examples as they are.
#[test]
fn the_guide_leads_to_a_first_trace() {
    let provider = Provider::start();
    let cluster = &provider.lab.cluster;
    for (file, name) in [("api-syncagent", "syncagent"), ("api-syncagent-related", "syncagent-related")] {
        cluster.run("kubectl", &["apply", "-f", repository(&format!("examples/{file}.yaml")).to_str().unwrap()]).ok();
        cluster.await_ready(&policy(name, json!({})));
    }
    cluster.cli(&["doctor"]).ok();
    let consumer = customer(&provider, "consumer", &[DATABASES]);
    copies_of(&provider, &consumer, &DATABASES);
    let audit = cli(&provider, cluster.context("admin"), &["audit", "-n", "team-a", "--kcp-context", "kcp"]).ok();
    let guide = std::fs::read_to_string(repository("docs/kcp.md")).unwrap();
    for line in audit.replace(&consumer.id, "1zx1yr2a47uaq3yj").lines() {
        assert!(guide.contains(line), "the guide lacks this output:\n{audit}");
    }
}

#[test]
fn api_syncagent_finalizers() {
    let mut provider = Provider::start();
    a_shared_secret_stays_until_the_last_lets_go(&provider);
    for outage in ["up", "down"] {
        println!("deletions while we are {outage}");
        let [by_object, by_binding, by_workspace] = ["object", "binding", "workspace"]
            .map(|what| customer(&provider, &format!("{what}-{outage}"), &[DATABASES]));
        if outage == "down" {
            provider.stop_holding();
        }
        by_object.client.delete(&order(&DATABASES));
        by_binding.client.delete(&binding(&DATABASES));
        provider.root().delete(&by_workspace.workspace);
        if outage == "down" {
            for consumer in [&by_object, &by_binding] {
                consumer
                    .client
                    .when(&order(&DATABASES), "held by us alone", |now| now["metadata"]["finalizers"][1].is_null());
            }
            provider.start_holding();
        }
        by_object.client.when_gone(&order(&DATABASES));
        by_binding.client.when_gone(&binding(&DATABASES));
        for consumer in [&by_object, &by_binding] {
            assert_eq!(held_by(&consumer.client.get(&login())), [""; 0]);
        }
        provider.root().when_gone(&by_workspace.workspace);
    }

    println!("--release works without a running process");
    let consumer = customer(&provider, "released", &BOTH);
    provider.stop_holding();
    Ran::of(provider.kcp_provider(&DATABASES).arg("--release")).ok();
    let left =
        [order(&DATABASES), order(&QUEUES), login()].map(|object| held_by(&consumer.client.get(&object)).join(","));
    assert_eq!(left, ["", "queues", "queues"]);
}

fn a_shared_secret_stays_until_the_last_lets_go(provider: &Provider) {
    let bystander = provider.consumer("bystander", &[DATABASES]);
    bystander.client.create(&login());
    let Consumer { client, .. } = customer(provider, "shared", &BOTH);
    client.delete(&login());
    client.delete(&order(&DATABASES));
    client.when_gone(&order(&DATABASES));
    assert_eq!(held_by(&client.get(&login())), ["queues"]);
    assert_eq!(held_by(&bystander.client.get(&login())), [""; 0], "a namesake in another workspace was held");
    client.delete(&order(&QUEUES));
    client.when_gone(&login());
}

/// The test plays the agent, which only adds its finalizer, and the consumer's own replicator.
#[test]
fn kcp_provider_yields_to_a_copier_in_the_consumers_workspace() {
    let mut provider = Provider::without_agent(&QUEUES);
    let Consumer { client, .. } = provider.consumer("consumer", &[QUEUES]);
    client.create(&namespace("platform"));
    let source = client.create(&pushing_to("platform/copied", "shop"));
    let cached = client.create(&pushed(&source, "shop"));
    client.create(&login());
    let orders = ["copied", "login"].map(|name| {
        let metadata = json!({"name": name, "finalizers": ["syncagent.kcp.io/cleanup"]});
        let order = merged(&order(&QUEUES), json!({"metadata": metadata, "spec": {"secretName": name}}));
        eventually("the bound kind", || {
            Some(client.try_create(&order)).filter(|(status, _)| *status == 201).ok_or("refused")
        })
        .1
    });

    provider.start_holding_for(&QUEUES, &["--copier-patience=1h"]);
    client.when(&login(), "held", |now| held_by(now) == ["queues"]);
    let source = client.patch(&source, new_data());
    let cached = client.replace(&merged(&cached, merged(&annotations(replicator_markers(&source)), new_data())));

    provider.stop_holding();
    provider.start_holding_for(&QUEUES, &[]);
    client.when(&cached, "held once the copier is quiet", |now| held_by(now) == ["queues"]);
    client.patch(&orders[1], json!({"metadata": {"finalizers": null}}));
    client.when(&login(), "released", |now| held_by(now).is_empty());

    provider.stop_holding();
    Ran::of(provider.kcp_provider(&QUEUES).arg("--release")).ok();
    assert!([&cached, &orders[0]].iter().all(|object| held_by(&client.get(object)).is_empty()));
}

#[test]
fn a_server_in_a_workspace_turns_ready_and_marks_copies_there() {
    let provider = Provider::without_agent(&QUEUES);
    let (_server, home) = provider.install_server();
    home.create(&namespace("platform"));
    home.create(&merged(&namespace("shop"), labels(json!({OPT_IN: "enabled"}))));
    let served =
        home.create(&policy("replicator", json!({"profile": "kubernetes-replicator", "agent": {"users": ["admin"]}})));
    home.when(&served, "ready", |now| ready(now)["status"] == "True");

    let source = home.create(&pushing_to("platform/copied", "shop"));
    assert!(has_marks(&home.create(&pushed(&source, "shop"))));
}
