//! A new user's first commands, run as a kubectl plugin.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn plugin(cluster: &Cluster, args: &[&str]) -> Ran {
    let directory = Path::new(env!("CARGO_BIN_EXE_kubectl-provenance")).parent().unwrap();
    Ran::of(cluster.command(&tool("kubectl"), "admin").env("PATH", directory).arg("provenance").args(args))
}

/// The checks that `doctor` fails. Each must come with advice, and the exit code must agree.
#[track_caller]
fn failed_checks(cluster: &Cluster) -> Vec<String> {
    let ran = plugin(cluster, &["doctor"]);
    let check = |line: &str| Some(line.strip_prefix("FAIL")?.trim_start().split("  ").next()?.to_owned());
    let failed: Vec<_> = ran.out.lines().filter_map(check).collect();
    assert!(ran.out.matches("to mend:").count() >= failed.len(), "{ran:#?}");
    assert_eq!(ran.code, i32::from(!failed.is_empty()), "{ran:#?}");
    failed
}

pub fn deploy(cluster: &Cluster, place: &str, account: &str, image: &str) {
    let pod = json!({"serviceAccountName": account, "containers": [{"name": "c", "image": image}]});
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": pod});
    let spec = json!({"selector": {"matchLabels": {"a": "b"}}, "template": template});
    cluster.admin.create(&merged(&object("apps/v1", "Deployment", place), json!({"spec": spec})));
}

/// The replicator, as `tools/odd-name`, which may read every namespace.
pub fn deploy_replicator(cluster: &Cluster) {
    cluster.namespaces(&["tools"]);
    deploy(cluster, "tools/copier", "odd-name", "mittwald/kubernetes-replicator:v2.12.0");
    let args =
        ["create", "clusterrolebinding", "copier", "--clusterrole=cluster-admin", "--serviceaccount=tools:odd-name"];
    cluster.run("kubectl", &args).ok();
}

/// Applies what `init` prints, and returns the spec of the named policy once that is ready.
fn init_and_apply(cluster: &Cluster, name: &str) -> Value {
    cluster.apply_init(&[]);
    cluster.await_ready(&policy(name, json!({})))["spec"].clone()
}

#[test]
fn doctor_leads_a_new_user_from_an_empty_cluster_to_a_first_trace() {
    let cluster = Cluster::bare(&[]);
    let everything = [
        "CRD",
        "server",
        "registration",
        "certificate",
        "strangers",
        "sealing key",
        "policies",
        "namespaces",
        "round trip",
    ];
    assert_eq!(failed_checks(&cluster), everything);

    cluster.namespaces(&["platform", "team-a"]);
    deploy_replicator(&cluster);
    cluster.install_crd();
    let _server = Server::beside(&cluster, &[]);
    init_and_apply(&cluster, "kubernetes-replicator");
    assert_eq!(failed_checks(&cluster), ["namespaces", "round trip"]);

    cluster.run("kubectl", &["label", "namespace", "team-a", "kube-provenance.io/inject=enabled"]).ok();
    let source = cluster.admin.create(&pushing("platform/registry"));
    cluster.admin.account("tools/odd-name").create(&pushed(&source, "team-a"));
    assert_eq!(failed_checks(&cluster), [""; 0]);
    let table = "\
NAMESPACE   NAME              SOURCE                     AGENT                   EVIDENCE    STATE
team-a      secret/registry   Secret platform/registry   kubernetes-replicator   witnessed   current

Secret team-a/registry is kept by kubernetes-replicator, which may overwrite your edits.
";
    assert_eq!(plugin(&cluster, &["trace", "secret/registry", "-n", "team-a"]).ok(), table);
}

#[test]
fn doctor_fails_the_round_trip_when_the_server_is_down() {
    let (cluster, mut server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    assert_eq!(failed_checks(&cluster), [""; 0]);
    server.kill();
    assert!(failed_checks(&cluster).contains(&"round trip".to_owned()));
}

#[test]
fn init_trusts_the_copier_that_may_read_other_namespaces_and_not_an_impostor() {
    let (cluster, _server) = Cluster::with_server(&[]);
    deploy_replicator(&cluster);
    deploy(&cluster, "team-a/impostor", "default", "kubernetes-replicator");
    deploy(&cluster, "team-a/web", "default", "nginx");
    assert_eq!(
        init_and_apply(&cluster, "kubernetes-replicator"),
        json!({"profile": "kubernetes-replicator", "mode": "private", "agent": {"serviceAccounts": ["tools/odd-name"]}})
    );
}

#[test]
fn init_only_observes_a_copier_that_may_read_no_other_namespace() {
    let cluster = Cluster::shared();
    deploy(&cluster, "team-a/mirror", "default", "emberstack/kubernetes-reflector@sha256:00");
    assert_eq!(init_and_apply(&cluster, "reflector")["observe"], true);
}

#[test]
fn the_completion_script_lists_the_commands() {
    assert!(plugin(&Cluster::shared(), &["completion", "bash"]).ok().contains("rotate-key"));
}

#[test]
fn init_offers_a_tools_second_profile_only_once_it_has_a_source() {
    let cluster = Cluster::shared();
    deploy(&cluster, "team-a/operator", "default", "external-secrets/external-secrets:v2");
    let is_offered = || plugin(&cluster, &["init"]).ok().contains("profile: cluster-external-secret");
    assert!(!is_offered());
    cluster.admin.create(&object("external-secrets.io/v1", "ClusterExternalSecret", "everywhere"));
    assert!(is_offered());
}

#[test]
fn init_finds_a_copier_that_runs_as_a_cron_job() {
    let cluster = Cluster::shared();
    cluster
        .run(
            "kubectl",
            &["create", "cronjob", "mirror", "-n", "team-a", "--image=kubernetes-reflector", "--schedule=0 0 1 1 *"],
        )
        .ok();
    assert!(plugin(&cluster, &["init"]).ok().contains("profile: reflector"));
}

#[test]
fn init_can_propose_policies_that_only_observe_and_may_only_read() {
    let cluster = Cluster::shared();
    deploy(&cluster, "team-a/operator", "default", "amalthea-sessions");
    let documents: Vec<Value> = serde_saphyr::from_multiple(&plugin(&cluster, &["init", "--observe"]).ok()).unwrap();
    let [role, policy] = documents.as_slice() else { panic!("{documents:?}") };
    assert_eq!(policy["spec"]["observe"], true);
    assert!(role["rules"].as_array().unwrap().iter().all(|rule| rule["verbs"] == json!(["list", "watch"])), "{role}");
}

#[test]
fn init_keeps_what_an_earlier_run_and_an_edit_chose() {
    let cluster = Cluster::shared();
    deploy(&cluster, "team-a/operator", "default", "external-secrets");
    cluster.apply_init(&["--mode", "debug", "--propagate-label", "on", "--propagate-annotation", "*"]);
    let edited = cluster.admin.patch(&policy("external-secrets", json!({})), json!({"spec": {"finalizer": {}}}));
    assert_eq!(edited["spec"]["propagate"], json!({"labels": ["on"], "annotations": ["*"]}));
    assert!(cluster.apply_init(&[]).contains("exists, and stays as it is"));
    assert_eq!(cluster.admin.get(&edited)["spec"], edited["spec"]);
    cluster.admin.delete(&object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "kube-provenance-for-external-secrets",
    ));
}

#[test]
fn init_prints_nothing_for_someone_who_may_not_read_the_policies() {
    let cluster = Cluster::shared();
    cluster.grant_tenant(None, json!([{"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["list"]}]));
    cluster.cli_as("tenant", &["init", "--profile", "kapp"]).fails_with("might undo what they say");
}
