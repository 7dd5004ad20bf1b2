//! kapp is a command, so it does nothing between deploys. What matters is when it mints a version.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    lab::{Lab, file_of},
    life_cycle::{BOTH, save_if_asked},
    support::*,
};

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    With,
    Without,
}

struct Kapp {
    lab: Lab,
    kubeconfig: PathBuf,
}

impl Kapp {
    fn start() -> Self {
        file_of("kapp", "kapp");
        let lab = Lab::start(&[]);
        lab.apply(&object("v1", "ServiceAccount", "kube-system/deployer"));
        let subjects = [json!({"kind": "ServiceAccount", "namespace": "kube-system", "name": "deployer"})];
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": subjects});
        lab.apply(&merged(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "deployer"), binding));
        Self { kubeconfig: lab.cluster.kubeconfig(&lab.cluster.token_of("kube-system", "deployer")), lab }
    }

    fn run(&self, namespace: &str, app: &str, args: &[&str]) {
        let mut kapp = isolated(file_of("kapp", "kapp"), self.lab.cluster.dir());
        Ran::of(kapp.env("KUBECONFIG", &self.kubeconfig).args(args).args(["--yes", "-n", namespace, "-a", app])).ok();
    }

    /// The app has one versioned Secret of its own name. Returns the names of its versions.
    fn deploy(&self, namespace: &str, app: &str, body: &Value, rule: Rule) -> Vec<String> {
        let versioned = annotations(json!({"kapp.k14s.io/versioned": "", "kapp.k14s.io/num-versions": "2"}));
        let manifest = merged(&merged(&object("v1", "Secret", &format!("{namespace}/{app}")), versioned), body.clone());
        fs::write(self.lab.cluster.dir().join("app.yaml"), manifest.to_string()).unwrap();
        let config = format!("--file={}", repository("examples/kapp-config.yaml").display());
        let args = ["deploy", "--file=app.yaml", &config];
        self.run(namespace, app, &args[..if rule == Rule::With { 3 } else { 2 }]);
        self.versions(namespace, app)
    }

    fn versions(&self, namespace: &str, app: &str) -> Vec<String> {
        let secrets = self.lab.cluster.admin.list(&format!("/api/v1/namespaces/{namespace}/secrets"));
        let names = secrets
            .iter()
            .filter_map(|secret| secret["metadata"]["name"].as_str()?.strip_prefix(app)?.strip_prefix("-ver-"));
        names.map(String::from).collect()
    }

    fn await_unmarked(&self) {
        let secrets = || self.lab.cluster.admin.list("/api/v1/namespaces/team-a/secrets");
        until("the marks to go", || !secrets().iter().any(has_marks));
    }
}

fn data(password: &str) -> Value {
    json!({"data": {"password": password}})
}

#[test]
fn kapp() {
    let kapp = Kapp::start();
    let cluster = &kapp.lab.cluster;
    let recorder = Recorder::start(&kapp.lab.cluster, &[("v1", "Secret")]);
    kapp.lab.serve_with_and_without_extras("kapp", &example("kapp")["spec"]);
    for namespace in BOTH {
        let deploy = |password| kapp.deploy(namespace, "creds", &data(password), Rule::Without);
        let check = |number: u8, is_latest: bool| {
            let version = object("v1", "Secret", &format!("{namespace}/creds-ver-{number}"));
            let stored = cluster
                .admin
                .when(&version, "labelled", |now| label(now, "kube-provenance.io/latest").is_some() == is_latest);
            assert_eq!(holders(&stored).len(), usize::from(namespace == "team-b"));
            let chain = chain_of(cluster, &version);
            assert_eq!(chain, [format!("Secret {namespace}/creds-ver-{number} <- - witnessed current")]);
            recorder.expect(&version, &chain);
        };
        assert_eq!([deploy("b25l"), deploy("b25l")], [["1"], ["1"]]);
        check(1, true);
        assert_eq!(deploy("dHdv"), ["1", "2"]);
        check(1, false);
        check(2, true);
        deploy("dGVu");
        assert_eq!(deploy("dGVu"), ["2", "3"], "kapp trims the oldest version, also if we hold it");
        check(3, true);
        kapp.run(namespace, "creds", &["delete"]);
        assert_eq!(kapp.versions(namespace, "creds"), [""; 0]);
        recorder.expect(&object("v1", "Secret", &format!("{namespace}/creds-ver-3")), &[]);
    }
    save_if_asked(&recorder, "kapp.jsonl");
}

/// Deploys a Secret with `data` and one with `stringData`, lets something happen, and deploys both unchanged.
/// Returns which of the two got a new version.
fn mints_after(before: Rule, event: fn(&Kapp), after: Rule) -> [bool; 2] {
    let kapp = Kapp::start();
    kapp.lab.cluster.serve("kapp", example("kapp")["spec"].clone());
    let apps = [("plain", data("b25l")), ("strings", json!({"stringData": {"password": "one"}}))];
    apps.iter().for_each(|(app, body)| assert_eq!(kapp.deploy("team-a", app, body, before), ["1"]));
    event(&kapp);
    apps.map(|(app, body)| kapp.deploy("team-a", app, &body, after) != ["1"])
}

fn opt_out(kapp: &Kapp) {
    kapp.lab.cluster.admin.patch(&namespace("team-a"), labels(json!({OPT_IN: null})));
    kapp.await_unmarked();
}

fn uninstall(kapp: &Kapp) {
    kapp.lab.cluster.cli(&["uninstall", "--yes"]).ok();
    kapp.await_unmarked();
}

#[test]
fn with_the_rule_opting_out_mints_no_version() {
    assert_eq!(mints_after(Rule::With, opt_out, Rule::With), [false, false]);
}

#[test]
fn with_the_rule_uninstall_mints_no_version() {
    assert_eq!(mints_after(Rule::With, uninstall, Rule::With), [false, false]);
}

#[test]
fn adding_the_rule_mints_a_version_only_of_what_the_api_server_rewrites() {
    assert_eq!(mints_after(Rule::Without, |_| {}, Rule::With), [false, true]);
}

#[test]
fn dropping_the_rule_mints_a_version() {
    assert_eq!(mints_after(Rule::With, |_| {}, Rule::Without), [true, true]);
}

#[test]
fn without_the_rule_uninstall_mints_a_version() {
    assert_eq!(mints_after(Rule::Without, uninstall, Rule::Without), [true, true]);
}

/// The versions of each app after three unchanged deploys, a change, and one more.
fn versions_made(kapp: &Kapp, namespace: &str, rule: Rule) -> Vec<Vec<String>> {
    let disabled = annotations(json!({"kapp.k14s.io/disable-original": ""}));
    let large = json!({"data": {"padding": "AAAA".repeat(70_000)}});
    let nearly_large = json!({"data": {"padding": "AAAA".repeat(50_000)}});
    let mut versions = Vec::new();
    for (app, body) in [("plain", json!({})), ("disabled", disabled), ("large", large), ("nearly", nearly_large)] {
        // Or kapp would take the API server's default for a change, with us or without.
        let body = merged(&body, json!({"type": "Opaque"}));
        let deploy = |password| kapp.deploy(namespace, app, &merged(&body, data(password)), rule);
        versions.extend(["b25l", "b25l", "b25l", "dHdv", "dHdv"].map(deploy));
    }
    assert_eq!(versions.last().unwrap(), &["1", "2"]);
    versions
}

fn marked_apps(kapp: &Kapp) -> Vec<String> {
    kapp.lab.server().await_repair(&kapp.lab.cluster, &object("v1", "Secret", "team-a/any"));
    let newest =
        kapp.lab.cluster.admin.list("/api/v1/namespaces/team-a/secrets?labelSelector=kube-provenance.io/version=2");
    newest.iter().filter_map(|secret| Some(label(secret, "kube-provenance.io/original-name")?.to_owned())).collect()
}

/// `team-out` has not opted in.
#[test]
fn kapp_makes_the_same_versions_with_us_as_without() {
    let kapp = Kapp::start();
    kapp.lab.cluster.serve("kapp", example("kapp")["spec"].clone());
    assert_eq!(versions_made(&kapp, "team-a", Rule::Without), versions_made(&kapp, "team-out", Rule::Without));
    assert_eq!(marked_apps(&kapp), ["nearly", "plain"]);
}

#[test]
fn with_rebase_rules_it_does_so_although_every_version_is_marked() {
    let kapp = Kapp::start();
    kapp.lab.cluster.serve("kapp", merged(&example("kapp")["spec"], json!({"rebaseRules": true})));
    assert_eq!(versions_made(&kapp, "team-a", Rule::With), versions_made(&kapp, "team-out", Rule::With));
    assert_eq!(marked_apps(&kapp), ["disabled", "large", "nearly", "plain"]);
}

fn await_latest(kapp: &Kapp, name: &str) {
    let path = "/api/v1/namespaces/team-a/secrets?labelSelector=kube-provenance.io/latest=true";
    eventually(&format!("{name} alone to be the latest"), || {
        let found = Vec::from_iter(kapp.lab.cluster.admin.list(path).iter().map(|it| it["metadata"]["name"].clone()));
        (found == [name]).then_some(()).ok_or(format!("{found:?}"))
    });
}

/// The newest version after each of three unchanged deploys.
fn redeploys(kapp: &Kapp, password: &str, rule: Rule) -> [String; 3] {
    [(); 3].map(|()| kapp.deploy("team-a", "creds", &data(password), rule).pop().unwrap())
}

#[test]
fn a_version_from_an_outage_is_found_and_costs_one_more() {
    let mut kapp = Kapp::start();
    kapp.lab.cluster.serve("kapp", example("kapp")["spec"].clone());
    kapp.deploy("team-a", "creds", &data("b25l"), Rule::Without);
    kapp.lab.kill_server();
    kapp.deploy("team-a", "creds", &data("dHdv"), Rule::Without);
    kapp.lab.server.as_mut().unwrap().start();
    await_latest(&kapp, "creds-ver-2");
    assert_eq!(redeploys(&kapp, "dHdv", Rule::Without), ["3"; 3]);
    await_latest(&kapp, "creds-ver-3");
}

fn redeploys_of_an_older_version(flags: &[&str], rule: Rule) -> (bool, [String; 3]) {
    let kapp = Kapp::start();
    kapp.deploy("team-a", "creds", &data("b25l"), rule);
    let first = kapp.lab.cluster.admin.get(&object("v1", "Secret", "team-a/creds-ver-1"));
    // Timestamps have whole seconds.
    until("a later second", || {
        kapp.lab.cluster.admin.dry_run(&secret("team-a/now", json!({})))["metadata"]["creationTimestamp"]
            != first["metadata"]["creationTimestamp"]
    });
    kapp.lab.init_and_apply("kapp", &[&["--profile=kapp"], flags].concat());
    kapp.lab.server().await_repair(&kapp.lab.cluster, &first);
    (has_marks(&kapp.lab.cluster.admin.get(&first)), redeploys(&kapp, "b25l", rule))
}

#[test]
fn labelling_an_older_version_costs_one_more() {
    assert_eq!(redeploys_of_an_older_version(&[], Rule::Without), (true, ["2"; 3].map(String::from)));
}

#[test]
fn with_the_rule_labelling_an_older_version_costs_nothing() {
    assert_eq!(redeploys_of_an_older_version(&["--rebase-rules"], Rule::With), (true, ["1"; 3].map(String::from)));
}

#[test]
fn without_backfill_an_older_version_is_left_alone() {
    assert_eq!(
        redeploys_of_an_older_version(&["--backfill=false"], Rule::Without),
        (false, ["1"; 3].map(String::from))
    );
}

#[test]
fn under_inits_policy_kapp_makes_the_same_versions_as_without_us() {
    let kapp = Kapp::start();
    kapp.lab.init_and_apply("kapp", &["--profile=kapp"]);
    assert_eq!(versions_made(&kapp, "team-a", Rule::Without), versions_made(&kapp, "team-out", Rule::Without));
    assert_eq!(marked_apps(&kapp), ["nearly", "plain"]);
}
