//! What consumers do, and what goes wrong while the agent or `kcp-provider` is down.

use serde_json::{Value, json};

use super::{
    provider::{DATABASES, Provider, QUEUES, login, secret_beside},
    serving_both,
    shards::{ROOT, Workspace, binding, create_patiently},
};
use crate::support::*;

/// The reasons of all that is synced with one object, in words.
fn reasons(provider: &Provider, consumer: &Workspace, name: &str) -> String {
    let links = provider.cli(&format!("trace postgres/{name} -n shop --workspace {} -o json", consumer.id)).json();
    let reasons = links["items"].as_array().unwrap().iter().flat_map(|link| link["reasons"].as_array().unwrap());
    String::from_iter(
        reasons.map(|it| format!("{}: {}\n", it["code"].as_str().unwrap(), it["message"].as_str().unwrap())),
    )
}

#[test]
fn each_reason_for_not_syncing_is_found() {
    let (mut provider, _server) = serving_both();
    let _holder = provider.hold(&DATABASES, &[]);
    let consumer = provider.customer("consumer", ROOT, &[DATABASES]);
    let client = &consumer.client;
    let admin = provider.cluster.admin.clone();
    let [copy, related] = provider.copies_of(&consumer, &DATABASES, "orders");

    println!("a Secret from the service cluster is followed in both directions");
    let connection = admin.create(&merged(&secret_beside(&copy, "connection"), json!({"metadata": owned_by(&copy)})));
    client.when(&secret("shop/orders-connection", json!({})), "carried back", |_| true);
    let name = connection["metadata"]["name"].as_str().unwrap();
    let tree = provider.cli(&format!("copies secret/{name} -n {} --wait --timeout 30s", consumer.id)).ok();
    assert!(tree.contains(&format!("Secret shop/orders-connection in cluster {}", consumer.id)), "{tree}");
    let chain =
        provider.cli(&format!("trace secret/orders-connection -n shop --workspace {} -o json", consumer.id)).json();
    assert_eq!(chain["items"][0]["source"]["uid"], connection["metadata"]["uid"], "{chain}");

    println!("the service cluster refuses the create");
    let refusal = deny_creation_of(&provider.cluster, &copy);
    let refused = client.create(&DATABASES.order("refused", "login"));
    client.when(&refused, "held", |now| held_by(now) == ["databases"]);
    assert!(reasons(&provider, &consumer, "refused").starts_with("NoCopy: the agent has seen the source"));
    assert!(provider.cli("audit -A --state missing").out.contains("Postgres shop/refused"));
    client.delete(&refused);
    client.when_gone(&refused);
    admin.delete(&refusal);

    client.patch(&DATABASES.orders(), json!({"spec": {"options": {"tls": {"mode": "strict"}, "pool": 2}}}));
    admin.when(&copy, "updated", |now| now["spec"]["options"]["pool"] == 2);
    admin.patch(&copy, json!({"spec": {"options": {"tls": {"default": true}}}}));
    provider.copies_of(&consumer, &DATABASES, "orders");
    assert_eq!(reasons(&provider, &consumer, "orders"), "", "a nested default counts");

    println!("with the agent down");
    provider.stop_agent(&DATABASES);
    client.patch(&DATABASES.orders(), json!({"spec": {"options": {"pool": null}}}));
    admin.expect(
        "PATCH",
        &format!("{}/status", url_of(&copy)),
        "application/merge-patch+json",
        &json!({"status": {"phase": "Ready"}}),
    );
    admin.delete(&related);
    client.create(&DATABASES.order("unseen", "login"));
    let expected = "\
ContentDiffers: it differs from the source at \"spec.options.pool\"
StatusBehind: the source's status is behind the copy's at \"status.phase\"
NoCopy: the source is a related resource, and the agent has no copy of it
";
    assert_eq!(reasons(&provider, &consumer, "orders"), expected);
    assert!(reasons(&provider, &consumer, "unseen").starts_with("NoCopy: the agent has not seen"));
    assert_eq!(
        provider.cli(&format!("copies secret/login -n shop --workspace {} --wait --timeout 0s", consumer.id)).code,
        1
    );
}

#[test]
fn no_deletion_or_withdrawal_by_a_consumer_leaves_anything_stuck_unsaid() {
    let (mut provider, _server) = serving_both();
    let mut holder = provider.hold(&DATABASES, &[]);
    let root = provider.kcp.client(ROOT);
    for outage in ["up", "down"] {
        println!("deletions while we are {outage}");
        let [by_object, by_binding, by_workspace] = ["object", "binding", "workspace"]
            .map(|what| provider.customer(&format!("{what}-{outage}"), ROOT, &[DATABASES]));
        if outage == "down" {
            holder.process.signal("KILL");
        }
        by_object.client.delete(&DATABASES.orders());
        by_binding.client.delete(&binding(DATABASES.name));
        root.delete(&by_workspace.object);
        if outage == "down" {
            by_object
                .client
                .when(&DATABASES.orders(), "held by us alone", |now| now["metadata"]["finalizers"][1].is_null());
            let doctor = provider.cli("doctor");
            assert!(doctor.code == 1 && doctor.out.contains("no replica renews the Lease"), "{doctor:#?}");
            holder = provider.hold(&DATABASES, &[]);
        }
        by_object.client.when_gone(&DATABASES.orders());
        by_binding.client.when_gone(&binding(DATABASES.name));
        for consumer in [&by_object, &by_binding] {
            assert_eq!(held_by(&consumer.client.get(&login())), [""; 0]);
        }
        root.when_gone(&by_workspace.object);
    }
    a_claim_is_withdrawn(&provider, &holder);
    a_workspace_is_forced_away_while_the_agent_is_down(&mut provider);
}

fn a_claim_is_withdrawn(provider: &Provider, holder: &Holder) {
    println!("a claim is withdrawn");
    let consumer = provider.customer("withdrawing", ROOT, &[DATABASES]);
    let mut claims = consumer.client.get(&binding(DATABASES.name))["spec"]["permissionClaims"].take();
    claims
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter(|it| it["resource"] == "secrets")
        .for_each(|it| it["state"] = "Rejected".into());
    consumer.client.patch(&binding(DATABASES.name), json!({"spec": {"permissionClaims": claims}}));
    until("the report", || holder.metric("kcp_stranded_total", "") == 1.0);
    assert!(holder.log().contains("kubectl provenance uninstall --finalizers-only -n shop"));
    assert!(provider.cli("doctor").out.contains(&format!("a claim is not accepted in {}", consumer.id)));
    assert!(reasons(provider, &consumer, "orders").contains("ClaimNotAccepted"));

    let own = [("own", provider.kcp.context(&consumer.id, "admin"))];
    let traced = provider.cluster.cli_among(&own, &["trace", "secret/login", "-n", "shop"]).ok();
    assert!(traced.contains("/databases waits for"), "{traced}");
    provider.cluster.cli_among(&own, &["uninstall", "--finalizers-only", "-n", "shop", "--yes"]);
    assert_eq!(held_by(&consumer.client.get(&login())), [""; 0]);
}

fn a_workspace_is_forced_away_while_the_agent_is_down(provider: &mut Provider) {
    println!("a workspace is deleted while the agent is down");
    let consumer = provider.customer("forced", ROOT, &[DATABASES]);
    let copies = provider.copies_of(&consumer, &DATABASES, "orders");
    provider.stop_agent(&DATABASES);
    for source in [DATABASES.orders(), login()] {
        consumer.client.patch(&source, json!({"metadata": {"finalizers": null}}));
    }
    provider.kcp.client(ROOT).delete(&consumer.object);
    provider.kcp.client(ROOT).when_gone(&consumer.object);
    eventually("orphans", || {
        let ran = provider.cli(&format!("audit --workspace {} -o wide", consumer.id));
        ran.out.contains("2 copies: 2 orphaned").then_some(()).ok_or(ran.out)
    });
    provider.cli(&format!("prune --workspace {} --yes", consumer.id));
    assert_eq!(copies.map(|copy| provider.cluster.admin.find(&copy).is_some()), [true, false]);
}

#[test]
fn a_cluster_scoped_kind_is_held_and_traced_through_a_slice_in_another_workspace() {
    let mut provider = Provider::start(Cluster::start());
    let published = json!({"spec": {"related": null, "enableWorkspacePaths": true, "naming": {"name": "{{ .ClusterName }}-{{ .Object.metadata.name }}"}}});
    provider.publish(&QUEUES, "Cluster", &merged(&QUEUES.published_resource(), published));
    let elsewhere = provider.kcp.workspace("elsewhere", ROOT);
    let slice = json!({"spec": {"export": {"path": provider.home.id, "name": QUEUES.name}}});
    create_patiently(
        &elsewhere.client,
        &merged(&object("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", "remote"), slice),
    );
    let mut command = isolated(BINARY, provider.cluster.dir());
    command.env("KUBECONFIG", provider.cluster.kubeconfig_of(&[("kcp", provider.kcp.context(&elsewhere.id, "admin"))]));
    let _holder = Holder::spawn(command.args(["kcp-provider", "remote", "--agent", "queues"])).ready();

    let consumer = provider.consumer("consumer", ROOT, &[QUEUES]);
    let order: Value = merged(&QUEUES.orders(), json!({"metadata": {"namespace": null}}));
    create_patiently(&consumer.client, &order);
    consumer.client.when(&order, "held", |now| held_by(now) == ["queues"]);
    provider.copy_of(&consumer, &QUEUES, "orders");
    let traced = provider.cli(&format!("trace queue/{}-orders", consumer.id)).ok();
    assert!(
        traced.contains(&format!("Queue orders in cluster {} (root:consumer)", consumer.id))
            && traced.contains("current"),
        "{traced}"
    );
    assert!(provider.cluster.cli(&["trace", &format!("queue/{}-orders", consumer.id)]).ok().contains("remote"));
    consumer.client.delete(&order);
    consumer.client.when_gone(&order);
}
