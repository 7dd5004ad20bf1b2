//! The shipped manifests, the shipped ServiceAccount's own token, and calls through the Service.
//! There is no kubelet: the tests start the Deployment's command themselves, and play kube-proxy.

use std::{
    fs,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use serde_json::{Value, json};

use crate::support::*;

const HOME: &str = "kube-provenance";
const DATA_MARKER: &str = "aHVudGVyMi1tYXJrZXI=";

fn helm(cluster: &Cluster, args: &[&str]) -> String {
    cluster.run("helm", &[args, &["--namespace", HOME]].concat()).ok()
}

fn chart() -> String {
    repository("manifests/chart").to_str().unwrap().into()
}

struct Installation {
    replicas: [Server; 2],
    service: Proxy,
}

impl Installation {
    /// Both replicas start at the same instant.
    fn start(cluster: &Cluster, api_address: &str, more_args: &[&str]) -> Self {
        cluster.namespaces(&["platform"]);
        cluster.opt_in(&["team-a"]);
        let deployment = cluster.admin.get(&object("apps/v1", "Deployment", "kube-provenance/kube-provenance"));
        let args = container_args(&deployment);
        let args: Vec<_> = args.iter().skip(1).map(String::as_str).chain(more_args.iter().copied()).collect();
        let kubeconfig = cluster.kubeconfig_via(&cluster.token_of(HOME, HOME), api_address);
        let mut replicas = [(); 2].map(|()| Server::new(Some(kubeconfig.clone()), &args));
        replicas.iter_mut().for_each(Server::spawn);
        replicas.iter_mut().for_each(Server::await_ready);
        let spec = &cluster.admin.get(&object("v1", "Service", "kube-provenance/kube-provenance"))["spec"];
        let service = Proxy::listen(&format!("{}:{}", spec["clusterIP"].as_str().unwrap(), spec["ports"][0]["port"]));
        let installation = Self { replicas, service };
        installation.update_endpoints();
        installation
    }

    fn update_endpoints(&self) {
        self.service
            .route(self.replicas.iter().filter(|replica| replica.admin("/readyz").0 == 200).map(Server::address));
    }

    fn leader(&self) -> usize {
        eventually("a leader", || {
            self.replicas.iter().position(|replica| replica.metric("leader", "") == 1.0).ok_or("none")
        })
    }
}

fn container_args(workload: &Value) -> Vec<String> {
    serde_json::from_value(workload["spec"]["template"]["spec"]["containers"][0]["args"].clone()).unwrap()
}

fn push(cluster: &Cluster, name: &str) -> Value {
    let data = json!({"data": {"password": DATA_MARKER}});
    let last_applied = annotations(json!({"kubectl.kubernetes.io/last-applied-configuration": data.to_string()}));
    let source = cluster.admin.create(&merged(&merged(&pushing(&format!("platform/{name}")), data), last_applied));
    cluster.admin.account(REPLICATOR).create(&pushed(&source, "team-a"))
}

#[test]
fn the_generated_manifests_are_current() {
    let dir = tempfile::TempDir::new().unwrap();
    let copy = dir.path().join("manifests");
    Ran::of(isolated("cp", dir.path()).arg("-r").arg(repository("manifests")).arg(&copy)).ok();
    let mut generate = isolated("bash", dir.path());
    Ran::of(
        generate
            .arg(repository("scripts/generate-manifests"))
            .arg(&copy)
            .env("KUBE_PROVENANCE", BINARY)
            .env("HELM", tool("helm")),
    )
    .ok();
    for file in ["generated.yaml", "chart/crds/provenancepolicies.yaml"] {
        let is_current = fs::read(copy.join(file)).unwrap() == fs::read(repository("manifests").join(file)).unwrap();
        assert!(is_current, "manifests/{file} is stale: run scripts/generate-manifests");
    }
    assert!(!fs::read_to_string(copy.join("generated.yaml")).unwrap().contains("\"*\""), "a wildcard in RBAC");
    let refused = Ran::of(isolated(tool("helm"), dir.path()).args(["template", &chart(), "--set", "replcas=3"]));
    assert!(refused.code != 0 && refused.err.contains("replcas"), "{refused:?}");
}

#[test]
fn helm_install_upgrade_rollback_and_uninstall() {
    let mut cluster = Cluster::bare(&[]);
    for (api_version, kind) in [
        ("cert-manager.io/v1", "Certificate"),
        ("cert-manager.io/v1", "Issuer"),
        ("monitoring.coreos.com/v1", "ServiceMonitor"),
        ("monitoring.coreos.com/v1", "PrometheusRule"),
    ] {
        cluster.define(&crd(api_version, kind, "Namespaced"));
    }
    cluster.start_controllers();
    let admin = &cluster.admin;
    admin
        .create(&serde_saphyr::from_str(&fs::read_to_string(repository("manifests/namespace.yaml")).unwrap()).unwrap());
    let policies = format!("policies={}", json!({"replicator": replicator_spec(json!({"finalizer": {}}))}));
    helm(&cluster, &["install", HOME, &chart(), "--set-json", &policies]);
    until("Pods that pass the restricted level", || admin.list("/api/v1/namespaces/kube-provenance/pods").len() == 2);
    let _installation = Installation::start(&cluster, &cluster.address(), &[]);
    let served = cluster.await_ready(&policy("replicator", json!({})));
    assert!(
        ready(&served)["message"].as_str().unwrap().contains("not covering serviceaccounts: missing RBAC rule"),
        "{served}"
    );
    let held = push(&cluster, "installed");
    assert_eq!(holders(&held), ["replicator"]);

    let owned_by_the_server = || {
        let webhook = &admin.get(&webhook_configuration())["webhooks"][0];
        [&webhook["rules"], &webhook["matchConditions"], &webhook["clientConfig"]["caBundle"]].map(Value::clone)
    };
    let before = owned_by_the_server();
    let options = "webhook.timeoutSeconds=3,serviceMonitor.enabled=true,prometheusRule.enabled=true,networkPolicy.enabled=true,serviceMonitor.labels.a=b";
    helm(&cluster, &["upgrade", HOME, &chart(), "--reuse-values", "--set", options]);
    assert!(owned_by_the_server() == before && is_recorded(&push(&cluster, "upgraded")));
    helm(&cluster, &["rollback", HOME, "1"]);
    assert!(owned_by_the_server() == before && is_recorded(&push(&cluster, "rolled-back")));
    let with_cert_manager =
        helm(&cluster, &["template", HOME, &chart(), "--set", "certManager.enabled=true,rbac.replicatedRoles=true"]);
    Ran::with_input(
        cluster.command(&tool("kubectl"), "admin").args(["apply", "--dry-run=server", "-f", "-"]),
        &with_cert_manager,
    )
    .ok();
    cluster.cli(&["doctor"]).ok();

    // A kind beyond the shipped rules, granted through the aggregated role.
    let role = |place, rules| {
        merged(
            &object("rbac.authorization.k8s.io/v1", "Role", place),
            json!({"metadata": {"annotations": {REPLICATE_TO: "team-a"}}, "rules": rules}),
        )
    };
    let unmarked = admin.create(&pushed(
        &admin
            .create(&role("platform/nodes", json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["delete"]}]))),
        "team-a",
    ));
    let roles = admin.create(&policy("roles", replicator_spec(json!({"resources": ["roles"]}))));
    let message = |policy: &Value| ready(policy)["message"].as_str().unwrap_or_default().to_owned();
    let unready = admin.when(&roles, "unready", |now| ready(now)["status"] == "False");
    assert_eq!(
        message(&unready),
        r#"missing RBAC rule {apiGroups: ["rbac.authorization.k8s.io"], resources: [roles], verbs: [get, list, watch, patch]}"#
    );
    assert!(cluster.cli(&["doctor"]).out.contains("kube-provenance.io/aggregate=true"));
    let grant = |verbs: &[&str]| {
        let body = json!({"metadata": {"labels": {"kube-provenance.io/aggregate": "true"}}, "rules": [{"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["roles"], "verbs": verbs}]});
        admin.apply("test", &merged(&object("rbac.authorization.k8s.io/v1", "ClusterRole", "more"), body));
    };
    grant(&["get", "list", "watch", "patch"]);
    assert!(message(&cluster.await_ready(&roles)).contains("verbs: [escalate]"));
    assert!(!is_recorded(&admin.get(&unmarked)));
    // A release must not share a patch with anything that the escalation check would refuse.
    let stuck = merged(&role("platform/stuck", unmarked["rules"].clone()), json!({"metadata": {"annotations": null}}));
    let marks = json!({"namespace": "team-a", "finalizers": ["agent.kube-provenance.io/gone"], "labels": {"kube-provenance.io/stray": "x"}});
    let stuck = admin.create(&merged(&stuck, json!({"metadata": marks})));
    admin.delete(&stuck);
    admin.when_gone(&stuck);
    grant(&["get", "list", "watch", "patch", "escalate"]);
    admin.when(&unmarked, "backfilled", is_recorded);

    let mut uninstall = cluster.command(&tool("helm"), "admin");
    let mut uninstall =
        Process::spawn(uninstall.args(["uninstall", HOME, "--namespace", HOME]), &cluster.dir().join("helm.log"));
    let job = admin.when(&object("batch/v1", "Job", "kube-provenance/kube-provenance-uninstall"), "running", |job| {
        job["status"]["active"] == 1
    });
    let token = cluster.token_of(HOME, job["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap());
    Ran::of(cluster.command(BINARY.as_ref(), &token).args(container_args(&job))).ok();
    let pod = admin.list("/api/v1/namespaces/kube-provenance/pods?labelSelector=job-name").remove(0);
    admin.expect(
        "PATCH",
        &format!("{}/status", url_of(&pod)),
        "application/merge-patch+json",
        &json!({"status": {"phase": "Succeeded"}}),
    );
    assert!(uninstall.0.wait().unwrap().success(), "{}", fs::read_to_string(cluster.dir().join("helm.log")).unwrap());
    assert!(!has_marks(&admin.get(&held)) && !has_marks(&admin.get(&unmarked)) && admin.find(&roles).is_none());
}

#[test]
fn restarts_and_rotations_fail_no_write() {
    let cluster = Cluster::bare(&[]);
    let admin = &cluster.admin;
    helm(
        &cluster,
        &[
            "install",
            HOME,
            &chart(),
            "--create-namespace",
            "--set",
            "webhook.failurePolicy=Fail,webhook.timeoutSeconds=10",
        ],
    );
    let mut installation =
        Installation::start(&cluster, &cluster.address(), &["--ca-lifetime=45s", "--shutdown-delay=3s"]);
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"], "backfill": false})));
    let before_rotation = push(&cluster, "before");
    let source = admin.create(&pushing("platform/registry"));
    let authority = object("v1", "Secret", "kube-provenance/kube-provenance-ca");
    let signer = || admin.when(&authority, "present", |_| true)["data"]["ca.crt"].clone();
    let (is_done, writes) = (AtomicBool::new(false), AtomicUsize::new(0));

    std::thread::scope(|scope| {
        let write = || {
            // Bounded, so that it ends even if the test's own thread has failed.
            for _ in (0..12_000).take_while(|_| !is_done.load(SeqCst)) {
                assert!(is_recorded(&admin.account(REPLICATOR).dry_run(&pushed(&source, "team-a"))));
                let copy = admin.account(REPLICATOR).replace(&merged(
                    &pushed(&source, "team-b"),
                    labels(json!({"n": writes.fetch_add(1, SeqCst).to_string()})),
                ));
                assert!(is_recorded(&copy));
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        };
        cluster.opt_in(&["team-b"]);
        admin.account(REPLICATOR).create(&pushed(&source, "team-b"));
        let writers = [scope.spawn(write), scope.spawn(write)];

        let first = signer();
        for i in 0..2 {
            installation.replicas[i].signal("TERM");
            until("unreadiness", || installation.replicas[i].admin("/readyz").0 != 200);
            installation.update_endpoints();
            installation.replicas[i].await_clean_exit();
            installation.replicas[i].start();
            installation.update_endpoints();
        }
        cluster.cli(&["rotate-key", "--wait=1s"]).ok();
        admin.when(&authority, "renewed by age, and its predecessor forgotten", |now| {
            now["data"]["ca.crt"] != first && now["data"]["previous.crt"].is_null()
        });
        let second = signer();
        admin.delete(&authority);
        admin.when(&authority, "rotated on request", |now| now["data"]["ca.crt"] != second);
        until("new certificates", || {
            installation.replicas.iter().all(|replica| replica.log().matches("\"has_new_signer\":true").count() >= 3)
        });
        cluster.await_lease_renewals(2);
        assert!(writers.iter().all(|writer| !writer.is_finished()), "the writes stopped early");
        is_done.store(true, SeqCst);
    });
    println!("{} writes", 2 * writes.load(SeqCst));

    // Only a new connection shows whether each replica's new certificate is trusted.
    installation.service.cut();
    for replica in &installation.replicas {
        installation.service.route([replica.address()]);
        let calls = replica.metric("admissions_total", "");
        until("a call to this replica", || admin.account(REPLICATOR).try_patch(&before_rotation, json!({})).0 == 200);
        assert!(replica.metric("admissions_total", "") > calls);
        assert!(
            ours(&admin.account(REPLICATOR).dry_run(&pushed(&source, "team-a")), "record")
                .unwrap()
                .starts_with("v1.2.")
        );
        installation.service.cut();
    }
    assert_eq!(version(&admin.get(&before_rotation)), version(&before_rotation), "an unchanged record keeps its bytes");
    assert_eq!(
        cluster.cli(&["trace", "secret/before", "-n", "team-a", "-o", "json"]).json()["items"][0]["evidence"],
        "witnessed"
    );
}

#[test]
fn faults_lose_no_mark_and_release_nothing_wrongly() {
    // Without the watch cache, a compaction in etcd expires a watch's version at once.
    let mut cluster = Cluster::bare(&["--watch-cache=false", "--etcd-compaction-interval=1s"]);
    let manifests = repository("manifests");
    let apply = |cluster: &Cluster| cluster.run("kubectl", &["apply", "-k", manifests.to_str().unwrap()]).ok();
    apply(&cluster);
    let link_address = format!("{}:16443", loopback());
    let link = Proxy::listen(&link_address);
    link.route([cluster.address()]);
    let mut installation = Installation::start(&cluster, &link_address, &["--log-level=trace"]);
    let admin = cluster.admin.clone();

    let references = json!([{"from": "configmaps", "to": "secrets", "namePath": "data.secret"}]);
    let served = cluster.serve(
        "replicator",
        replicator_spec(
            json!({"mode": "debug", "finalizer": {"references": references}, "propagate": {"annotations": ["*"]}}),
        ),
    );
    let steady = push(&cluster, "steady");
    let referrer = |name: &str, secret: &str| {
        merged(&object("v1", "ConfigMap", &format!("team-a/{name}")), json!({"data": {"secret": secret}}))
    };
    let [kept, freed] = ["kept", "freed"].map(|name| {
        let held = admin.create(&secret(&format!("team-a/{name}"), json!({})));
        admin.create(&referrer(name, name));
        admin.when(&held, "held", |now| !holders(now).is_empty());
        admin.delete(&held);
        held
    });
    let recovers = |cluster: &Cluster, missed: &Value| {
        cluster.admin.when(missed, "marked", |now| ours(now, "source-namespace") == Some("platform"));
        assert_eq!(version(&cluster.admin.get(&steady)), version(&steady));
        assert_eq!(holders(&cluster.admin.get(&kept)), ["replicator"]);
    };

    let leader = installation.leader();
    installation.replicas[leader].kill();
    installation.service.cut();
    let missed = push(&cluster, "leader-killed");
    assert!(!is_recorded(&missed));
    installation.update_endpoints();
    recovers(&cluster, &missed);
    installation.replicas[leader].start();
    installation.update_endpoints();

    cluster.stop_apiserver();
    until("the watches to notice", || installation.replicas[0].metric("index_stale_seconds", "secrets") > 0.0);
    cluster.start_apiserver();
    recovers(&cluster, &push(&cluster, "api-server-restarted"));

    // Cut off from the API server, admission goes on from memory while the watches expire.
    let known = admin.create(&pushing("platform/known"));
    until("every replica to be in sync", || {
        installation.replicas.iter().all(|replica| replica.metric("index_stale_seconds", "") == 0.0)
    });
    cluster.await_lease_renewals(1);
    link.cut();
    assert_eq!(origin(&admin.account(REPLICATOR).create(&pushed(&known, "team-a"))), "witnessed Secret platform/known");
    let unseen = push(&cluster, "watch-expired");
    admin.delete(&referrer("freed", ""));
    admin.create(&referrer("kept-too", "kept"));
    admin.delete(&referrer("kept", ""));
    until("a compaction", || {
        admin.patch(&namespace("platform"), annotations(json!({"tick": format!("{:?}", std::time::Instant::now())})));
        admin
            .call(
                "GET",
                &format!("/api/v1/secrets?resourceVersion={}&resourceVersionMatch=Exact", version(&unseen)),
                "",
                &Value::Null,
            )
            .0
            == 410
    });
    link.route([cluster.address()]);
    recovers(&cluster, &unseen);
    admin.when_gone(&freed);

    admin.delete(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "kube-provenance-kinds"));
    link.cut();
    link.route([cluster.address()]);
    admin.when(&served, "unready", |now| ready(now)["reason"] == "MissingPermission");
    let blind = push(&cluster, "rbac-revoked");
    assert_eq!((ours(&blind, "agent"), holders(&blind)), (Some("replicator"), vec![]));
    apply(&cluster);
    recovers(&cluster, &blind);
    cluster.await_ready(&served);

    assert!(installation.replicas.iter().any(|replica| replica.log().contains("admitted")));
    for replica in &installation.replicas {
        let said = replica.log() + &replica.admin("/metrics").1 + &admin.get(&served).to_string();
        assert!(!said.contains(DATA_MARKER) && !said.contains("hunter2"));
    }
}

#[test]
fn a_server_outside_the_cluster_takes_over_the_shipped_registration() {
    let cluster = Cluster::bare(&[]);
    cluster.run("kubectl", &["apply", "-k", repository("manifests").to_str().unwrap()]).ok();
    cluster.namespaces(&["platform"]);
    cluster.opt_in(&["team-a"]);
    let _server = Server::registering(cluster.kubeconfig(&cluster.token_of(HOME, HOME)), &[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    assert!(is_recorded(&push(&cluster, "registry")));
}
