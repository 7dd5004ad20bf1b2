//! The pages under docs/wishes, with the real tools.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    by_owner::{amalthea_operator, external_secrets_operator},
    by_version::replicator,
    lab::{Lab, Program, file_of},
    scenarios::wishes::{self, Tools},
    support::*,
};

struct Real(Vec<PathBuf>);

impl Tools for Real {
    fn programs(&self) -> Vec<PathBuf> {
        self.0.clone()
    }
}

fn follow(page: &str, programs: &[Program], commands: Vec<PathBuf>) {
    let mut lab = Lab::without_us(programs);
    programs.iter().for_each(|program| drop(lab.run(program)));
    let installation = wishes::install(&lab.cluster);
    wishes::follow(page, &lab.cluster, &installation, &Real(commands));
    lab.assert_running_on_loopback();
}

/// It has no profile.
fn prometheus_operator() -> Program {
    Program {
        tool: "prometheus-operator",
        name: "operator",
        deployment: "monitoring/prometheus-operator",
        configure: |command, launch| _ = command.arg(format!("--web.listen-address={}:0", launch.ip)),
    }
}

#[test]
fn a_pushed_copy_names_its_source() {
    follow("replicator", &[replicator()], Vec::new());
}

#[test]
fn an_external_secrets_keys_reach_its_secret_and_the_replicator_pushes_that_on() {
    follow("external-secrets", &[external_secrets_operator(), replicator()], Vec::new());
}

#[test]
fn a_custom_resources_keys_reach_its_pods() {
    follow("operator", &[prometheus_operator(), amalthea_operator()], Vec::new());
}

#[test]
fn one_selector_finds_kapps_newest_version() {
    follow("kapp", &[], vec![file_of("kapp", "kapp")]);
}

/// The policy comes first here, so `init` has only the operator's rights to go by. `team-out` has not opted in.
#[test]
fn a_new_pod_has_the_keys_at_once_and_its_operator_makes_what_it_would_without_us() {
    let mut lab = Lab::start(&[prometheus_operator()]);
    lab.run(&prometheus_operator());
    let flags =
        ["--owner=alertmanagers", "--service-account=monitoring/prometheus-operator", "--propagate-label=cost-center"];
    lab.init_and_apply("alertmanagers", &flags);
    let admin = &lab.cluster.admin;
    let [with_us, without_us] = ["team-a", "team-out"].map(|namespace| {
        let body = json!({"metadata": {"labels": {"cost-center": "42"}}, "spec": {"replicas": 1}});
        let owner =
            lab.apply(&merged(&object("monitoring.coreos.com/v1", "Alertmanager", &format!("{namespace}/main")), body));
        let pod = admin.when(&object("v1", "Pod", &format!("{namespace}/alertmanager-main-0")), "created", |_| true);
        (owner, pod, admin.get(&object("apps/v1", "StatefulSet", &format!("{namespace}/alertmanager-main"))))
    });
    let (owner, pod, set) = with_us;
    assert_eq!([label(&pod, "cost-center"), label(&without_us.1, "cost-center")], [Some("42"), None]);
    assert_eq!(
        chain_of(&lab.cluster, &pod)[0],
        "Pod team-a/alertmanager-main-0 <- Alertmanager team-a/main witnessed current"
    );
    assert_eq!(set["spec"].to_string(), without_us.2["spec"].to_string().replace("team-out", "team-a"));

    admin.patch(&owner, labels(json!({"cost-center": "43"})));
    let relabelled = admin.when(&pod, "relabelled", |now| label(now, "cost-center") == Some("43"));
    assert_eq!((uid(&relabelled), &admin.get(&set)["spec"]), (uid(&pod), &set["spec"]));
}
