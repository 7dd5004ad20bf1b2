//! The chart's alerts under promtool, and its alerts and dashboard in a real Prometheus.

use std::{collections::BTreeSet, fs, path::Path};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn render(dir: &Path, values: &str) -> Value {
    let args = ["template", &chart(), "--set", values, "-s", "templates/monitoring.yaml"];
    serde_saphyr::from_str(&Ran::of(isolated(tool("helm"), dir).args(args)).ok()).unwrap()
}

/// Writes `rules.json`, and returns the rules.
fn write_rules(dir: &Path, is_by_namespace: bool) -> Vec<Value> {
    let spec =
        render(dir, &format!("prometheusRule.enabled=true,prometheusRule.byNamespace={is_by_namespace}"))["spec"]
            .take();
    fs::write(dir.join("rules.json"), spec.to_string()).unwrap();
    spec["groups"][0]["rules"].as_array().unwrap().clone()
}

fn promtool_test(name: &str, is_by_namespace: bool) -> (Vec<Value>, String) {
    let dir = TempDir::new().unwrap();
    let rules = write_rules(dir.path(), is_by_namespace);
    let tests = fs::read_to_string(repository(&format!("tests/fixtures/alerts/{name}.yaml"))).unwrap();
    fs::write(dir.path().join("tests.yaml"), &tests).unwrap();
    Ran::of(isolated(prometheus_tool("promtool"), dir.path()).args(["test", "rules", "tests.yaml"])).ok();
    (rules, tests)
}

#[test]
fn each_alert_fires_when_it_should_and_not_before() {
    let (rules, tests) = promtool_test("cluster-wide", false);
    rules.iter().for_each(|rule| assert!(tests.contains(rule["alert"].as_str().unwrap()), "{rule}"));
}

#[test]
fn alerts_can_carry_the_namespace_of_the_copies() {
    promtool_test("by-namespace", true);
}

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    /// It scrapes the API server, and the server as the Prometheus operator would by the chart's ServiceMonitor.
    fn start(cluster: &Cluster, server: &Server) -> Self {
        let monitor =
            cluster.admin.get(&object("monitoring.coreos.com/v1", "ServiceMonitor", "kube-provenance/kube-provenance"));
        let endpoint = &monitor["spec"]["endpoints"][0];
        let mount = |selector: &Value| {
            let [name, key] = ["name", "key"].map(|field| selector[field].as_str().unwrap());
            let secret = object("v1", "Secret", &format!("{RELEASE}/{name}"));
            let mut filled = cluster.admin.when(&secret, "filled", |now| now["data"][key].is_string());
            let k8s_openapi::ByteString(bytes) = serde_json::from_value(filled["data"][key].take()).unwrap();
            fs::write(cluster.dir().join(name), bytes).unwrap();
            name.to_owned()
        };
        assert_eq!(endpoint["port"], "metrics");
        let scrape = json!([
            {
                "job_name": "ours", "scheme": endpoint["scheme"],
                "authorization": {"credentials_file": mount(&endpoint["authorization"]["credentials"])},
                "tls_config": {"ca_file": mount(&endpoint["tlsConfig"]["ca"]["secret"]), "server_name": endpoint["tlsConfig"]["serverName"]},
                "static_configs": [{"targets": [format!("{}:18444", server.ip)], "labels": {"namespace": "kube-provenance"}}],
            },
            {
                "job_name": "apiserver", "scheme": "https", "bearer_token": "admin", "tls_config": {"ca_file": "ca.crt"},
                "scrape_interval": "3s", "scrape_timeout": "3s", "static_configs": [{"targets": [cluster.address()]}],
                "metric_relabel_configs": [{"source_labels": ["__name__"], "regex": ".*fail_open.*", "action": "keep"}],
            },
        ]);
        let config = json!({"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "rule_files": ["rules.json"], "scrape_configs": scrape});
        fs::write(cluster.dir().join("prometheus.json"), config.to_string()).unwrap();
        let address = format!("{}:19090", loopback());
        let mut command = isolated(prometheus_tool("prometheus"), cluster.dir());
        command.args(["--config.file=prometheus.json", "--storage.tsdb.path=tsdb", "--web.listen-address", &address]);
        Self { address, _process: Process::spawn(&mut command, &cluster.dir().join("prometheus.log")) }
    }

    /// The label sets of the result, once it has any with a number.
    fn await_series(&self, query: &str) -> Vec<Value> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        eventually(query, || {
            let request = agent.get(format!("http://{}/api/v1/query", self.address)).query("query", query);
            let text =
                request.call().and_then(|mut answer| answer.body_mut().read_to_string()).map_err(|e| e.to_string())?;
            let answer: Value = serde_json::from_str(&text).unwrap_or_default();
            let series = answer["data"]["result"].as_array().into_iter().flatten().filter(|it| it["value"][1] != "NaN");
            Some(Vec::from_iter(series.map(|it| it["metric"].clone()))).filter(|all| !all.is_empty()).ok_or(text)
        })
    }
}

/// An orphaned, a stale, a conflicting and a missing copy, a held deletion, a repair and a refused caller.
fn cause_trouble(cluster: &Cluster, server: &Server) {
    let admin = &cluster.admin;
    let [orphaned, stale, _, held] = ["orphaned", "stale", "contested", "held"].map(|name| {
        let source = admin.create(&pushing_to(&format!("platform/{name}"), "team-a"));
        cluster.push(&source, "team-a");
        source
    });
    admin.delete(&orphaned);
    admin.patch(&stale, new_data());
    admin.create(&pushing_to("elsewhere/contested", "team-a"));
    admin.create(&pushing_to("platform/missing", "team-a"));
    admin.create(&merged(&object("v1", "Pod", "team-a/holder"), json!({"spec": pod_spec_using("held")})));
    admin.when(&pushed(&held, "team-a"), "held", |copy| !holders(copy).is_empty());
    admin.delete(&pushed(&held, "team-a"));
    assert_strangers_are_refused(cluster, server);
}

#[test]
fn every_query_has_data_in_a_prometheus_that_scrapes_the_server() {
    let mut cluster = Cluster::bare(&[]);
    cluster.define(&crd("monitoring.coreos.com/v1", "ServiceMonitor", "Namespaced"));
    cluster.start_controllers();
    let rules =
        r#"rbac.extraRules=[{"apiGroups": ["", "apps", "batch"], "resources": ["*"], "verbs": ["list", "watch"]}]"#;
    let values = "--set=serviceMonitor.enabled=true,prometheusRule.byNamespace=true";
    helm(&cluster, &["install", RELEASE, &chart(), "--create-namespace", values, "--set-json", rules]);
    let installation = Installation::start(&cluster, &cluster.address(), &[]);
    let server = &installation.replicas[installation.leader()];
    installation.service.route([server.address()]);
    let reference =
        json!({"from": "pods", "to": "secrets", "namePath": "spec.containers[*].envFrom[*].secretRef.name"});
    cluster.serve(
        "replicator",
        replicator_spec(json!({"resources": ["secrets"], "finalizer": {"copies": false, "references": [reference]}})),
    );
    write_rules(cluster.dir(), true);
    let prometheus = Prometheus::start(&cluster, server);
    prometheus.await_series("kube_provenance_admission_duration_seconds_count");
    cause_trouble(&cluster, server);
    server.signal("STOP");
    cluster.push_new("unmarked", "team-b");
    server.signal("CONT");

    let dashboard = render(cluster.dir(), "grafanaDashboard.enabled=true");
    assert_eq!(label(&dashboard, "grafana_dashboard"), Some("1"));
    let dashboard: Value = serde_json::from_str(dashboard["data"]["kube-provenance.json"].as_str().unwrap()).unwrap();
    let targets = Vec::from_iter(
        dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap()),
    );
    assert!(targets.len() > 12);
    for target in targets {
        let series = prometheus.await_series(&target["expr"].as_str().unwrap().replace("$__rate_interval", "5m"));
        let legend = target["legendFormat"].as_str().unwrap();
        let named = legend.split("{{").skip(1).map(|rest| rest.split_once("}}").unwrap().0);
        named.for_each(|label| assert!(series.iter().any(|labels| labels[label].is_string()), "{target}: {series:?}"));
    }

    let by_team = BTreeSet::from([
        "KubeProvenanceCopiesInConflict",
        "KubeProvenanceCopiesMissing",
        "KubeProvenanceCopiesOrphaned",
        "KubeProvenanceCopiesStale",
    ]);
    by_team
        .iter()
        .for_each(|name| drop(prometheus.await_series(&format!(r#"ALERTS{{alertname="{name}",namespace="team-a"}}"#))));
    prometheus.await_series(r#"ALERTS{alertname="KubeProvenanceFailedOpen",alertstate="firing"}"#);
    prometheus.await_series(
        r#"time() - kube_provenance_namespace_held_since_timestamp_seconds{object_namespace="team-a"} < 600"#,
    );
}

#[test]
fn the_metrics_name_no_namespace_unless_asked_to() {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    cluster.admin.delete(&pushed(&cluster.push_new("old", "team-a"), "platform"));
    until("the count", || cluster.server.metric("copies", "orphaned") == 1.0);
    assert!(!cluster.server.metrics_for("admin").1.contains("team-a"));
}

#[test]
fn counts_that_depend_on_sources_need_an_authorised_caller() {
    let cluster = Cluster::shared();
    let server = cluster.server;
    cluster.serve("replicator", replicator_spec(json!({})));
    cluster.push(&merged(&pushing("platform/none"), json!({"metadata": {"resourceVersion": "1"}})), "team-a");
    until("the counts", || server.metric("copies", "") == 1.0 && server.metric("skips_total", "no_source") > 0.0);

    let (_, open) = server.admin("/metrics");
    assert!(
        open.contains("kube_provenance_leader 1") && !open.contains("_copies") && !open.contains("_skips"),
        "{open}"
    );
    assert_eq!(["", "guess", "tenant"].map(|token| server.metrics_for(token).0), [401, 401, 403]);
}
