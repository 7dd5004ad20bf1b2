//! docs/kcp.md, word for word, with the rights of someone who administers only the provider's workspace.

use std::fs;

use serde_json::json;

use super::{
    provider::{DATABASES, Provider, login},
    scenario::kubectl_replace,
    shards::ROOT,
};
use crate::support::*;

const SHOWN_ID: &str = "1zx1yr2a47uaq3yj";

/// A Pod's account cannot be played, so the replica gets that account's token in a file.
fn start_replica(provider: &Provider) -> Holder {
    let cluster = &provider.cluster;
    let deployment = cluster.admin.get(&object("apps/v1", "Deployment", "kcp-system/databases-kcp-provider"));
    let account = deployment["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap();
    let mut command = isolated(BINARY, cluster.dir());
    command.args(container_args(&deployment).iter().map(|arg| arg.replace("/kcp/kubeconfig", "provider.kubeconfig")));
    command.arg("--service-kubeconfig").arg(cluster.kubeconfig(&cluster.token_of("kcp-system", account)));
    Holder::spawn(&mut command).ready()
}

#[test]
fn the_guide_works_with_a_published_resource_that_nobody_has_edited() {
    let mut cluster = Cluster::bare(&[]);
    cluster.start_controllers();
    let mut provider = Provider::start(cluster);
    provider.publish(&DATABASES, "Namespaced", &DATABASES.unedited_resource());
    let cluster = &provider.cluster;
    fs::copy(provider.kubeconfig("provenance"), cluster.dir().join("provider.kubeconfig")).unwrap();
    let kubeconfig = cluster.kubeconfig_of(&provider.contexts());
    let shell = || {
        let mut shell = isolated("bash", cluster.dir());
        shell.env("KUBECONFIG", &kubeconfig);
        shell
    };
    let tools = [tool("kubectl"), tool("helm")];

    let steps = steps("docs/kcp.md");
    let installs = steps.iter().rposition(|step| step.command.starts_with("helm install")).unwrap();
    steps[0].follow(shell(), &tools).unwrap();
    let _webhook = Installation::start_bare(cluster);
    steps[1..=installs].iter().for_each(|step| step.follow(shell(), &tools).unwrap_or_else(|error| panic!("{error}")));
    let replicas = [start_replica(&provider), start_replica(&provider)];
    let consumer = provider.customer("consumer", ROOT, &[DATABASES]);
    for step in &steps[installs + 1..] {
        if step.command.contains("postgres/broken") {
            consumer.client.create(&DATABASES.order("broken", "typo"));
            provider.copy_of(&consumer, &DATABASES, "broken");
        }
        step.replacing(SHOWN_ID, &consumer.id).follow(shell(), &tools).unwrap_or_else(|error| panic!("{error}"));
    }

    println!("markers that the consumer types are no source, and the Secret can be replaced without the agent's watch");
    let typed = json!({"syncagent.kube-provenance.io/cluster": "other", "syncagent.kube-provenance.io/object": "a/b"});
    let [_, before] = provider.copies_of(&consumer, &DATABASES, "orders");
    kubectl_replace(&provider, &consumer, &merged(&merged(&login(), new_data()), annotations(typed)));
    cluster.admin.when(&before, "back", |now| now["data"] == new_data()["data"]);
    let name = before["metadata"]["name"].as_str().unwrap();
    let recorded = cluster.trace(&format!("secret/{name}"), &consumer.id).remove(0);
    assert_eq!(json!([recorded["agent"], recorded["source"]]), json!(["api-syncagent", null]));

    println!("after the edits that init prints, a rotation arrives");
    assert!(provider.cli("doctor").ok().contains("without `watch`"));
    let notes =
        cluster.cli(&["init", "--profile", "api-syncagent", "--service-account", "kcp-system/api-syncagent"]).err;
    let edits = Vec::from_iter(notes.lines().filter_map(|line| Some(line.split_once("To mend: ")?.1)));
    assert_eq!(edits.len(), 4, "{notes}");
    let path = std::env::join_paths([tool("kubectl").parent().unwrap(), "/usr/bin".as_ref(), "/bin".as_ref()]).unwrap();
    edits.iter().for_each(|edit| drop(Ran::of(shell().env("PATH", &path).args(["-c", edit])).ok()));
    cluster.admin.when(&before, "given its markers", |now| {
        annotation(now, "syncagent.kube-provenance.io/cluster") == Some(&consumer.id)
    });
    consumer.client.patch(&login(), json!({"data": {"more": "eA=="}}));
    provider.cli(&format!("copies secret/login -n shop --workspace {} --wait --timeout 1m", consumer.id)).ok();
    assert!(provider.cli("doctor").ok().contains("each is watched"));

    println!("the chart's hook releases everything, once the replicas have stopped");
    let hook = cluster.run("helm", &["get", "hooks", "databases", "-n", "kcp-system"]).ok();
    let args = container_args(&serde_saphyr::from_str(&hook).unwrap());
    let release = || {
        Ran::of(
            isolated(BINARY, cluster.dir())
                .args(args.iter().map(|arg| arg.replace("/kcp/kubeconfig", "provider.kubeconfig"))),
        )
    };
    release().fails_with("stop it first");
    replicas.into_iter().for_each(Holder::stop);
    assert_eq!(release().ok(), "Released 3 objects.\n");
    assert!([DATABASES.orders(), login()].iter().all(|object| held_by(&consumer.client.get(object)).is_empty()));
}
