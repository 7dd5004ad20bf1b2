//! `kubectl provenance`, as an administrator and as a tenant.

use std::{collections::BTreeMap, process::Stdio};

use serde_json::{Value, json};

use crate::support::*;

/// By `namespace/name`.
fn states(report: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let entry = |link: &Value| {
        let states: Vec<_> = link["states"].as_array().unwrap().iter().map(text).collect();
        (format!("{}/{}", text(&link["object"]["namespace"]), text(&link["object"]["name"])), states.join(","))
    };
    report["items"].as_array().unwrap().iter().map(entry).collect()
}

fn expected(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(place, states)| (place.to_string(), states.to_string())).collect()
}

#[test]
fn a_copy_in_each_state() {
    let cluster = Cluster::start();
    let (admin, replicator, server) =
        (&cluster.admin, cluster.admin.account(REPLICATOR), Server::beside(&cluster, &[]));
    cluster.namespaces(&["platform", "team-out"]);
    cluster.opt_in(&["team-a", "team-debug"]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    cluster.serve("show", replicator_spec(json!({"resources": ["secrets"], "mode": "debug", "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "team-debug"}}})));
    cluster.serve(
        "syncagent",
        json!({"profile": "api-syncagent", "agent": {"users": ["syncagent"]}, "resources": ["secrets"]}),
    );

    let names = ["current", "stale", "edited", "orphaned", "untargeted", "recreated"];
    let [current, stale, _, orphaned, untargeted, recreated] =
        names.map(|name| admin.create(&pushing(&format!("platform/{name}"))));
    for name in names {
        replicator.create(&merged(
            &pushed(&admin.get(&pushing(&format!("platform/{name}"))), "team-a"),
            labels(json!({"case": name})),
        ));
    }
    ["team-debug", "team-out"].iter().for_each(|namespace| drop(replicator.create(&pushed(&current, namespace))));
    admin.patch(&stale, json!({"data": {"password": "dHdv"}}));
    admin.patch(&pushing("team-a/edited"), json!({"data": {"password": "bWluZQ=="}}));
    admin.delete(&orphaned);
    admin.patch(&untargeted, annotations(json!({REPLICATE_TO: "team-b"})));
    admin.delete(&recreated);
    admin.create(&pushing("platform/recreated"));
    replicator.create(&secret("team-a/unresolved", json!({"annotations": {FROM_VERSION: "1"}})));
    let lagging = admin.create(&secret("platform/lagging", json!({"annotations": {"replicator.v1.mittwald.de/replication-allowed": "true", "replicator.v1.mittwald.de/replication-allowed-namespaces": "team-a"}})));
    replicator.create(&secret(
        "team-a/pulled",
        json!({"annotations": {REPLICATE_FROM: "platform/lagging", FROM_VERSION: version(&lagging)}}),
    ));
    admin.patch(&lagging, labels(json!({"only": "metadata"})));
    let remote = json!({"labels": {"syncagent.kcp.io/remote-object-cluster": "c1"}, "annotations": {"syncagent.kcp.io/remote-object-name": "evil\u{1b}[2J\"name"}});
    admin.named("syncagent").create(&secret("team-a/remote", remote));

    let all = expected(&[
        ("team-a/current", "current"),
        ("team-a/edited", "edited"),
        ("team-a/orphaned", "orphaned"),
        ("team-a/pulled", "current"),
        ("team-a/recreated", "recreated"),
        ("team-a/remote", "remote"),
        ("team-a/stale", "stale"),
        ("team-a/unresolved", "unresolved"),
        ("team-a/untargeted", "untargeted,stale"),
        ("team-debug/current", "current"),
        ("team-out/current", "unmarked"),
    ]);
    let report = cluster.cli(&["audit", "-A", "-o", "json"]);
    assert_eq!((report.code, states(&report.json())), (1, all.clone()));
    for (place, state) in &all {
        let (namespace, name) = place.split_once('/').unwrap();
        assert_eq!(
            &states(&cluster.cli(&["trace", "SECRET", name, "-n", namespace, "-o", "json"]).json())[place],
            state,
            "{place}"
        );
    }
    let source =
        json!({"apiVersion": "v1", "kind": "Secret", "namespace": "platform", "name": "current", "uid": uid(&current)});
    assert_eq!(report.json()["items"][0]["source"], source);
    until("counts by state", || {
        ["orphaned", "untargeted", "recreated", "unmarked", "unresolved", "remote"]
            .iter()
            .all(|state| server.metric("copies", state) == 1.0)
    });

    let table = cluster.cli(&["audit", "-A", "-o", "wide"]).out;
    assert!(
        table.contains("11 copies: 3 current, 1 remote") && !table.contains('\u{1b}') && !table.contains("b25l"),
        "{table}"
    );
    assert_eq!(
        cluster.cli(&["audit", "-n", "team-a", "--state", "orphaned,edited", "-o", "name"]).out,
        "secret/edited\nsecret/orphaned\n"
    );
    assert_eq!(
        cluster.cli(&["audit", "-n", "team-a", "-l", "case in (current)", "-o", "name"]).ok(),
        "secret/current\n"
    );
    let yaml: Value = serde_saphyr::from_str(&cluster.cli(&["audit", "-A", "-o", "yaml"]).out).unwrap();
    assert_eq!(yaml, report.json());

    let copies = |format| cluster.cli(&["copies", "secrets/current", "-n", "platform", "-o", format]);
    assert_eq!(
        states(&copies("json").json()),
        expected(&[("team-a/current", "current"), ("team-debug/current", "current"), ("team-out/current", "unmarked")])
    );
    assert!(
        copies("dot").ok().contains("n0 -> n3")
            && copies("mermaid")
                .ok()
                .contains("n0 -->|\"replicator, witnessed \"| n1[\"Secret team-a/current<br>current\"]")
    );
    assert!(cluster.cli(&["copies", "secret/orphaned", "-n", "platform"]).ok().contains("team-a/orphaned"));

    // A dump with the key is as good as the cluster, and one from before any installation still tells much.
    let dump = cluster.run("kubectl", &["get", "secrets,namespaces,provenancepolicies", "-A", "-o", "yaml"]).ok();
    let audit_dump = |dump: &str| {
        states(&Ran::with_input(isolated(BINARY, cluster.dir()).args(["audit", "-f", "-", "-o", "json"]), dump).json())
    };
    assert_eq!(audit_dump(&dump), all);
    let of = |namespace| cluster.run("kubectl", &["get", "secrets", "-n", namespace, "-o", "yaml"]).ok();
    assert_eq!(audit_dump(&[of("team-a"), of("team-out")].join("---\n"))["team-out/current"], "unmarked,unreadable");
    Ran::with_input(isolated(BINARY, cluster.dir()).args(["audit", "-f", "-"]), "").fails_with("holds no object");
    let virgin = audit_dump(&dump.replace("kube-provenance", "something-else").replace("ProvenancePolicy", "Other"));
    assert_eq!(
        [&virgin["team-a/orphaned"], &virgin["team-a/edited"], &virgin["team-a/stale"]],
        ["unmarked,orphaned", "unmarked,edited", "unmarked,stale"]
    );

    let reads = json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}]);
    ["team-a", "team-debug"].iter().for_each(|namespace| cluster.grant_tenant(Some(namespace), reads.clone()));
    let private = cluster.cli_as("tenant", &["trace", "secret/current", "-n", "team-a", "-o", "json"]);
    assert!(
        private.code == 0
            && !private.out.contains("platform")
            && private.err.contains("you may not read Secret kube-provenance/kube-provenance-keys"),
        "{private:#?}"
    );
    assert_eq!(states(&private.json()), expected(&[("team-a/current", "unreadable")]));
    let shown =
        &cluster.cli_as("tenant", &["trace", "secret/current", "-n", "team-debug", "-o", "json"]).json()["items"][0];
    assert_eq!((&shown["source"], &shown["states"]), (&source, &json!(["unreadable"])));
    let tenants = states(&cluster.cli_as("tenant", &["audit", "-n", "team-a", "-o", "json"]).json());
    assert!(tenants.len() == 9 && tenants.values().all(|state| state == "unreadable"), "{tenants:?}");

    cluster.cli_as("tenant", &["trace", "secret/current", "-n", "platform"]).fails_with("forbidden");
    cluster.cli_as("tenant", &["audit", "-A"]).fails_with("forbidden");
    cluster.cli_as("tenant", &["copies", "secret/current", "-n", "team-a"]).fails_with("forbidden");
    cluster.cli(&["trace", "widget/x"]).fails_with("doesn't have a resource type \"widget\"");
    cluster.cli(&["trace", "cm/absent"]).fails_with("configmaps \"absent\" not found in namespace default");
    cluster.cli(&["copies", "cm/absent"]).fails_with("not found");
    cluster.cli(&["latest", "cm/absent"]).fails_with("no kapp versions");
    cluster.cli(&["audit", "--context", "other"]).fails_with("other");
    Ran::of(isolated(BINARY, cluster.dir()).arg("audit")).fails_with("no cluster");
    let nowhere = cluster.kubeconfig_via("admin", &format!("{}:1", loopback()));
    cluster.cli(&["doctor", "--kubeconfig", nowhere.to_str().unwrap()]).fails_with("cannot reach the API server");

    let mut piped = cluster
        .command(BINARY.as_ref(), "admin")
        .args(["copies", "secret/current", "-n", "platform"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    drop(piped.stdout.take());
    assert!(piped.wait().unwrap().success(), "a closed pipe is no error");
}

#[test]
fn a_new_user_runs_init_applies_labels_and_traces() {
    let cluster = Cluster::bare(&[]);
    let admin = &cluster.admin;
    let plugin = |args: &[&str]| {
        let mut kubectl = cluster.command(&tool("kubectl"), "admin");
        Ran::of(
            kubectl
                .env("PATH", std::path::Path::new(env!("CARGO_BIN_EXE_kubectl-provenance")).parent().unwrap())
                .arg("provenance")
                .args(args),
        )
    };
    let failures = || {
        let ran = plugin(&["doctor"]);
        let failed: Vec<_> = ran
            .out
            .lines()
            .filter_map(|line| Some(line.strip_prefix("FAIL")?.trim_start().split("  ").next()?.to_owned()))
            .collect();
        assert!(
            ran.out.matches("to mend:").count() >= failed.len() && ran.code == i32::from(!failed.is_empty()),
            "{ran:#?}"
        );
        failed
    };
    assert_eq!(failures(), ["CRD", "server", "registration", "certificate", "policies", "namespaces", "round trip"]);

    cluster.namespaces(&["platform", "tools", "team-a"]);
    let running = |place: &str, account: &str, image: &str| {
        let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"serviceAccountName": account, "containers": [{"name": "c", "image": image}]}});
        admin.create(&merged(
            &object("apps/v1", "Deployment", place),
            json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}}),
        ));
    };
    running("tools/copier", "odd-name", "mittwald/kubernetes-replicator:v2.12.0");
    running("team-a/impostor", "default", "kubernetes-replicator");
    running("team-a/mirror", "default", "emberstack/kubernetes-reflector@sha256:00");
    running("team-a/web", "default", "nginx");
    cluster
        .run(
            "kubectl",
            &[
                "create",
                "clusterrolebinding",
                "copier",
                "--clusterrole=cluster-admin",
                "--serviceaccount=tools:odd-name",
            ],
        )
        .ok();
    cluster.install_crd();
    let mut server = Server::beside(&cluster, &[]);

    let policies = plugin(&["init"]).ok();
    Ran::with_input(cluster.command(&tool("kubectl"), "admin").args(["apply", "-f", "-"]), &policies).ok();
    let [replicator, reflector] = ["kubernetes-replicator", "reflector"]
        .map(|name| cluster.await_ready(&policy(name, json!({})))["spec"].clone());
    assert_eq!(
        replicator,
        json!({"profile": "kubernetes-replicator", "mode": "private", "agent": {"serviceAccounts": ["tools/odd-name"]}})
    );
    assert_eq!(reflector["observe"], true, "an account that reads no other namespace is not trusted");
    assert_eq!(failures(), ["namespaces", "round trip"]);

    cluster.run("kubectl", &["label", "namespace", "team-a", "kube-provenance.io/inject=enabled"]).ok();
    admin.account("tools/odd-name").create(&pushed(&admin.create(&pushing("platform/registry")), "team-a"));
    assert_eq!(failures(), [""; 0]);
    let table = "\
NAMESPACE   NAME              SOURCE                     AGENT                   EVIDENCE    STATE
team-a      secret/registry   Secret platform/registry   kubernetes-replicator   witnessed   current
";
    assert_eq!(plugin(&["trace", "secret/registry", "-n", "team-a"]).ok(), table);
    assert!(plugin(&["completion", "bash"]).ok().contains("rotate-key"));
    server.kill();
    assert!(failures().contains(&"round trip".to_owned()));
}

#[test]
fn an_api_server_whose_certificate_is_its_own_ca_is_trusted_as_kubectl_trusts_it() {
    let dir = tempfile::TempDir::new().unwrap();
    let [own, other] = [(); 2].map(|()| authority(&["own.test".into()]));
    for (name, pem) in [("own.crt", own.pem()), ("own.key", own.key().serialize_pem()), ("other.crt", other.pem())] {
        std::fs::write(dir.path().join(name), pem).unwrap();
    }
    let cluster = Cluster::bare(&[&format!("--tls-sni-cert-key={0}/own.crt,{0}/own.key", dir.path().display())]);
    let trusting = |file: &str| {
        let path = cluster.kubeconfig("admin");
        let mut config: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        json_patch::merge(
            &mut config["clusters"][0]["cluster"],
            &json!({"tls-server-name": "own.test", "certificate-authority": dir.path().join(file)}),
        );
        std::fs::write(&path, config.to_string()).unwrap();
        cluster.cli(&["audit", "--kubeconfig", path.to_str().unwrap()])
    };
    assert!(trusting("own.crt").ok().starts_with("No copies"));
    trusting("other.crt").fails_with("invalid peer certificate");
}
