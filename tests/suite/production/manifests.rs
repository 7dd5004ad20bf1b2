//! The chart, and the manifests that are generated from it.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{apply_manifests, push};
use crate::support::*;

#[test]
fn the_generated_manifests_are_current() {
    let dir = TempDir::new().unwrap();
    let copy = dir.path().join("manifests");
    Ran::of(isolated("cp", dir.path()).arg("-r").arg(repository("manifests")).arg(&copy)).ok();
    let mut generate = isolated("bash", dir.path());
    generate.arg(repository("scripts/generate-manifests")).arg(&copy);
    Ran::of(generate.env("KUBE_PROVENANCE", BINARY).env("HELM", tool("helm"))).ok();
    for file in ["generated.yaml", "chart/crds/provenancepolicies.yaml"] {
        let is_current = fs::read(copy.join(file)).unwrap() == fs::read(repository("manifests").join(file)).unwrap();
        assert!(is_current, "manifests/{file} is stale: run scripts/generate-manifests");
    }
}

#[test]
fn the_generated_manifests_have_no_wildcard() {
    assert!(!fs::read_to_string(repository("manifests/generated.yaml")).unwrap().contains("\"*\""));
}

#[test]
fn the_chart_refuses_an_unknown_value() {
    let dir = TempDir::new().unwrap();
    let refused = Ran::of(isolated(tool("helm"), dir.path()).args(["template", &chart(), "--set", "replcas=3"]));
    assert!(refused.code != 0 && refused.err.contains("replcas"), "{refused:?}");
}

#[test]
fn the_api_server_accepts_the_chart_with_cert_manager_and_replicated_roles() {
    let cluster = Cluster::bare(&[]);
    ["Certificate", "Issuer"].iter().for_each(|kind| cluster.define(&crd("cert-manager.io/v1", kind, "Namespaced")));
    cluster.namespaces(&[RELEASE]);
    let values = "certManager.enabled=true,rbac.replicatedRoles=true,webhook.clientCAConfigMap=ca";
    let manifests = helm(&cluster, &["template", RELEASE, &chart(), "--set", values]);
    let mut kubectl = cluster.command(&tool("kubectl"), "admin");
    Ran::with_input(kubectl.args(["apply", "--dry-run=server", "-f", "-"]), &manifests).ok();
}

#[test]
fn a_server_outside_the_cluster_takes_over_the_shipped_registration() {
    let cluster = Cluster::bare(&[]);
    apply_manifests(&cluster);
    cluster.standard_namespaces();
    let _server = Server::registering(cluster.kubeconfig(&cluster.token_of(RELEASE, RELEASE)), &[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    assert!(is_recorded(&push(&cluster, "registry")));
}

#[test]
fn a_kustomize_overlay_can_move_the_installation_to_another_namespace() {
    let cluster = Cluster::bare(&[]);
    let admin = &cluster.admin;
    Ran::of(isolated("cp", cluster.dir()).arg("-r").arg(repository("manifests")).arg("base")).ok();
    fs::create_dir(cluster.dir().join("overlay")).unwrap();
    fs::write(cluster.dir().join("overlay/kustomization.yaml"), "namespace: tools\nresources: [../base]").unwrap();
    cluster.run("kubectl", &["apply", "-k", "overlay"]).ok();
    cluster.opt_in(&["team-a", RELEASE]);
    admin.patch(&namespace("tools"), labels(json!({OPT_IN: "enabled"})));
    cluster.namespaces(&["platform"]);

    let deployment = admin.get(&object("apps/v1", "Deployment", "tools/kube-provenance"));
    let variable = &deployment["spec"]["template"]["spec"]["containers"][0]["env"][0];
    assert_eq!(variable["valueFrom"]["fieldRef"]["fieldPath"], "metadata.namespace");
    let args = container_args(&deployment);
    let server = Server::new(
        Some(cluster.kubeconfig(&cluster.token_of("tools", RELEASE))),
        &Vec::from_iter(args[1..].iter().map(String::as_str)),
    );
    let server = server.with_variable(variable["name"].as_str().unwrap(), "tools").started();
    let service = admin.get(&object("v1", "Service", "tools/kube-provenance"));
    let proxy = Proxy::listen(&format!("{}:8443", service["spec"]["clusterIP"].as_str().unwrap()));
    proxy.route([server.address()]);

    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    assert!(is_recorded(&cluster.push_new("db", RELEASE)), "the default namespace is one like any other");
    assert_eq!(server.metric_increase("admissions_total", "", || cluster.push_new("own", "tools")), 0.0);
    cluster.cli(&["doctor"]).ok();
}

#[test]
fn helm_install_upgrade_rollback_and_uninstall() {
    let (cluster, _installation) = install_with_a_policy();
    let admin = &cluster.admin;
    let held = push(&cluster, "installed");
    assert_eq!(holders(&held), ["replicator"]);

    let before = fields_that_the_server_owns(&cluster);
    let values = "webhook.timeoutSeconds=3,networkPolicy.enabled=true,networkPolicy.webhookFrom[0].ipBlock.cidr=127.0.0.0/8,\
        serviceMonitor.enabled=true,serviceMonitor.labels.a=b,prometheusRule.enabled=true";
    helm(&cluster, &["upgrade", RELEASE, &chart(), "--reset-then-reuse-values", "--set", values]);
    assert_eq!(fields_that_the_server_owns(&cluster), before);
    assert!(is_recorded(&push(&cluster, "upgraded")));

    helm(&cluster, &["rollback", RELEASE, "1"]);
    assert_eq!(fields_that_the_server_owns(&cluster), before);
    assert!(is_recorded(&push(&cluster, "rolled-back")));
    cluster.cli(&["doctor"]).ok();

    let not_in_the_chart = cluster.serve("by-hand", replicator_spec(json!({"resources": ["configmaps"]})));
    helm_uninstall(&cluster);
    assert!(!has_marks(&admin.get(&held)) && admin.find(&not_in_the_chart).is_none());
}

#[test]
fn the_uninstall_hook_cleans_revisions_although_the_server_may_not_touch_them() {
    let mut cluster = Cluster::bare(&[]);
    cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
    cluster.start_controllers();
    let rule = |group, resource| json!({"apiGroups": [group], "resources": [resource], "verbs": ["get", "list", "watch", "patch"]});
    let rules = format!(
        "rbac.extraRules={}",
        json!([rule("apps", "deployments"), rule("apps", "statefulsets"), rule("example.org", "databases")])
    );
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace", "--set-json", &rules]);
    let installation = Installation::start(&cluster, &cluster.address(), &[]);
    let marking = json!({"resources": ["deployments.apps", "statefulsets.apps"], "template": annotations(json!({"note": "from-the-template"}))});
    cluster.serve("owner", merged(&example("owner")["spec"], marking));
    installation.await_policy("owner");

    let database = cluster.admin.create(&object("example.org/v1", "Database", "team-a/orders"));
    let pod = json!({"metadata": {"labels": {"app": "web"}}, "spec": pod_spec_using("none")});
    let spec = json!({"metadata": owned_by(&database), "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": pod}});
    for kind in ["Deployment", "StatefulSet"] {
        cluster
            .admin
            .account("databases/operator")
            .create(&merged(&object("apps/v1", kind, "team-a/web"), spec.clone()));
    }
    let list = |plural| cluster.admin.list(&format!("/apis/apps/v1/namespaces/team-a/{plural}"));
    let revisions = || ["replicasets", "controllerrevisions"].map(list).concat();
    until("two revisions with their workloads' records", || {
        revisions().iter().filter(|it| is_recorded(it)).count() == 2
    });

    helm_uninstall(&cluster);
    assert!(revisions().iter().all(|left| !has_marks(left) && annotation(left, "note").is_none()));
}

#[test]
fn the_uninstall_hook_succeeds_where_no_server_ever_ran() {
    let mut cluster = Cluster::bare(&[]);
    cluster.start_controllers();
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace"]);
    helm_uninstall(&cluster);
    assert!(cluster.admin.find(&webhook_configuration()).is_none());
}

fn install_with_a_policy() -> (Cluster, Installation) {
    let mut cluster = Cluster::bare(&[]);
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        cluster.define(&crd("monitoring.coreos.com/v1", kind, "Namespaced"));
    }
    cluster.start_controllers();
    cluster.run("kubectl", &["create", "-f", repository("manifests/namespace.yaml").to_str().unwrap()]).ok();
    let policies = format!("policies={}", json!({"replicator": replicator_spec(json!({"finalizer": {}}))}));
    helm(&cluster, &["install", RELEASE, &chart(), "--set-json", &policies]);
    until("Pods that pass the restricted level", || {
        cluster.admin.list("/api/v1/namespaces/kube-provenance/pods").len() == 2
    });
    let installation = Installation::start(&cluster, &cluster.address(), &[]);
    cluster.await_ready(&policy("replicator", json!({})));
    installation.await_policy("replicator");
    (cluster, installation)
}

fn fields_that_the_server_owns(cluster: &Cluster) -> [Value; 3] {
    let webhook = &cluster.admin.get(&webhook_configuration())["webhooks"][0];
    [&webhook["rules"], &webhook["matchConditions"], &webhook["clientConfig"]].map(Value::clone)
}

/// Helm waits for the chart's Job, so this runs the Job's command in the kubelet's stead.
pub(super) fn helm_uninstall(cluster: &Cluster) {
    let admin = &cluster.admin;
    let log = cluster.dir().join("helm.log");
    let mut command = cluster.command(&tool("helm"), "admin");
    let mut helm = Process::spawn(command.args(["uninstall", RELEASE, "--namespace", RELEASE]), &log);
    let job = object("batch/v1", "Job", "kube-provenance/kube-provenance-uninstall");
    let job = admin.when(&job, "running", |now| now["status"]["active"] == 1);
    let token = cluster.token_of(RELEASE, job["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap());
    Ran::of(cluster.command(BINARY.as_ref(), &token).args(container_args(&job))).ok();
    let pod = admin.list("/api/v1/namespaces/kube-provenance/pods?labelSelector=job-name").remove(0);
    let succeeded = json!({"status": {"phase": "Succeeded"}});
    admin.expect("PATCH", &format!("{}/status", url_of(&pod)), "application/merge-patch+json", &succeeded);
    assert!(helm.0.wait().unwrap().success(), "{}", fs::read_to_string(log).unwrap());
}
