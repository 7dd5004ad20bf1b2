//! The chart of `kcp-provider`.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use super::{Provider, login};
use crate::support::*;

const VALUES: &str =
    "slice=databases,kubeconfigSecret=kcp,references={postgres:spec.secretName},kinds={databases.example.org,secrets}";

fn render(more: &str) -> Ran {
    let dir = TempDir::new().unwrap();
    let mut helm = isolated(tool("helm"), dir.path());
    helm.args(["template", "databases", "-n", "platform"]).arg(repository("manifests/kcp-provider"));
    Ran::of(helm.args(["--set", VALUES, "--set", more]))
}

fn of_kind(manifests: &str, kind: &str) -> Value {
    serde_saphyr::from_multiple::<Value>(manifests).unwrap().into_iter().find(|it| it["kind"] == kind).unwrap()
}

#[test]
fn a_replica_works_with_the_charts_arguments_and_rights_and_its_hook_releases() {
    let provider = Provider::synced(&["a"]);
    let service = &provider.service;
    let manifests = render("debug=true").ok();
    let applied = |kind| service.admin.create(&of_kind(&manifests, kind));
    let [account, role, role_binding] = ["ServiceAccount", "ClusterRole", "ClusterRoleBinding"].map(applied);
    let with_args_of = |kind| {
        let workload = service.admin.dry_run(&of_kind(&manifests, kind));
        let kubeconfig = provider.kubeconfig().display().to_string();
        let mut command = isolated(BINARY, provider.kcp.dir());
        command.args(container_args(&workload).iter().map(|arg| arg.replace("/kcp/kubeconfig", &kubeconfig)));
        command
    };
    let token = service.token_of("platform", account["metadata"]["name"].as_str().unwrap());
    let holder =
        Holder::spawn(with_args_of("Deployment").arg("--service-kubeconfig").arg(service.kubeconfig(&token))).ready();
    provider
        .kcp
        .admin
        .when(&login(), "held and annotated", |now| held_by(now) == ["databases"] && debug_keys(now).len() == 2);
    holder.stop();
    assert_eq!(Ran::of(&mut with_args_of("Job")).ok(), "Released 2 objects.\n");
    [role, role_binding].iter().for_each(|object| service.admin.delete(object));
}

#[test]
fn without_references_or_debug_mode_it_gets_no_rights_and_no_token() {
    let manifests = render("references=null").ok();
    assert!(!manifests.contains("ClusterRole") && !manifests.contains("automountServiceAccountToken: true"));
}

#[test]
fn values_that_cannot_work_are_refused() {
    for (values, named) in [
        ("kinds=null", "kinds"),
        ("slice=", "slice"),
        ("prometheusRule.enabled=true", "podMonitor"),
        ("debgu=true", "debgu"),
    ] {
        let refused = render(values);
        assert!(refused.code != 0 && refused.err.contains(named), "{refused:?}");
    }
}

#[test]
fn each_alert_fires_when_it_should_and_not_before() {
    let dir = TempDir::new().unwrap();
    let spec =
        of_kind(&render("podMonitor.enabled=true,prometheusRule.enabled=true").ok(), "PrometheusRule")["spec"].take();
    let tests = fs::read_to_string(repository("tests/fixtures/alerts/kcp-provider.yaml")).unwrap();
    fs::write(dir.path().join("rules.json"), spec.to_string()).unwrap();
    fs::write(dir.path().join("tests.yaml"), &tests).unwrap();
    Ran::of(isolated(prometheus_tool("promtool"), dir.path()).args(["test", "rules", "tests.yaml"])).ok();
    let rules = spec["groups"][0]["rules"].as_array().unwrap();
    rules.iter().for_each(|rule| assert!(tests.contains(rule["alert"].as_str().unwrap()), "{rule}"));
}
