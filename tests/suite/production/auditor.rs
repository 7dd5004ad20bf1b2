//! The chart's read-only role.

use serde_json::{Value, json};

use crate::support::*;

/// Gives the user `tenant` the role, under the name that the shared cluster cleans up.
fn bind_auditor(cluster: &Cluster, more: &[&str]) -> Value {
    let args = ["template", RELEASE, &chart(), "--set", "auditor.enabled=true", "-s", "templates/auditor.yaml"];
    let role: Value = serde_saphyr::from_str(&helm(cluster, &[&args, more].concat())).unwrap();
    cluster.grant_tenant(None, role["rules"].clone());
    role
}

#[track_caller]
fn assert_auditor_sees_all(chart_args: &[&str], commands: &[&[&str]]) {
    let cluster = Cluster::shared();
    cluster.serve("replicator", replicator_spec(json!({})));
    cluster.push(&cluster.admin.create(&pushing_to("platform/db", "team-a")), "team-a");
    cluster.admin.delete(&pushed(&cluster.push_new("old", "team-a"), "platform"));
    bind_auditor(&cluster, chart_args);
    for args in commands {
        let as_auditor = cluster.cli_as("tenant", args);
        assert_eq!((as_auditor.out, as_auditor.err.as_str()), (cluster.cli(args).out, ""));
    }
}

#[test]
fn the_auditor_sees_all_that_the_reading_commands_need() {
    let commands: [&[&str]; 3] = [
        &["audit", "-A"],
        &["copies", "secret/db", "-n", "platform", "--wait"],
        &["trace", "secret/db", "-n", "team-a"],
    ];
    assert_auditor_sees_all(&[], &commands);
}

#[test]
fn an_auditor_that_may_list_every_kind_finds_consumers_and_can_plan_a_prune() {
    let commands: [&[&str]; 2] =
        [&["copies", "secret/db", "-n", "platform", "--consumers"], &["prune", "-A", "--dry-run"]];
    assert_auditor_sees_all(&["--set", "auditor.listEveryKind=true"], &commands);
}

#[test]
fn the_auditor_can_only_read_even_the_extra_kinds() {
    let extra = json!([{"apiGroups": ["example.org"], "resources": ["databases"], "verbs": ["list", "patch"]}]);
    let role = bind_auditor(&Cluster::shared(), &["--set-json", &format!("rbac.extraRules={extra}")]);
    let rules = role["rules"].as_array().unwrap();
    assert_eq!(rules.last().unwrap()["resources"], json!(["databases"]));
    assert!(
        rules.iter().flat_map(|rule| rule["verbs"].as_array().unwrap()).all(|verb| verb == "get" || verb == "list")
    );
}

#[test]
fn the_auditor_may_list_every_kind_of_workload() {
    let role = bind_auditor(&Cluster::shared(), &[]);
    let fields: Value = serde_saphyr::from_str(include_str!("../../../src/consumers/fields.yaml")).unwrap();
    for resource in fields["podSpecs"].as_object().unwrap().keys() {
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let covers = |rule: &Value| {
            rule["apiGroups"][0] == group && rule["resources"].as_array().unwrap().contains(&plural.into())
        };
        assert!(role["rules"].as_array().unwrap().iter().any(covers), "{resource}");
    }
}

#[test]
fn the_example_cron_job_passes_under_the_auditor_until_a_copy_is_edited() {
    let (cluster, _server) = Cluster::with_server(&[]);
    cluster.serve("replicator", replicator_spec(json!({})));
    let copy = cluster.push(&cluster.admin.create(&pushing_to("platform/db", "team-a")), "team-a");
    let role =
        helm(&cluster, &["template", RELEASE, &chart(), "--set=auditor.enabled=true", "-s", "templates/auditor.yaml"]);
    let example = repository("examples/audit-cronjob.yaml");
    let mut apply = cluster.command(&tool("kubectl"), "admin");
    Ran::with_input(apply.args(["apply", "-f", "-", "-f"]).arg(example), &role).ok();

    let job = cluster.admin.get(&object("batch/v1", "CronJob", "kube-provenance/audit"))["spec"]["jobTemplate"].take();
    let args = container_args(&job);
    let token = cluster.token_of(RELEASE, "audit");
    let run = || cluster.cli_as(&token, &Vec::from_iter(args.iter().map(String::as_str)));
    until("the audit to pass", || run().code == 0);
    cluster.admin.patch(&copy, new_data());
    let failed = run();
    assert!(failed.code == 1 && failed.out.contains("edited"), "{failed:?}");
}
