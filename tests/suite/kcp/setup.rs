//! `init` and `doctor` beside a PublishedResource.

use serde_json::{Value, json};

use super::published_resource;
use crate::support::*;

const INIT: [&str; 5] = ["init", "--profile", "api-syncagent", "--service-account", "kcp-system/api-syncagent"];

fn unedited() -> Value {
    let mut published = published_resource();
    for related in published["spec"]["related"].as_array_mut().unwrap() {
        *related = merged(related, json!({"watch": null, "mutation": null}));
    }
    published
}

/// The line of one check, as its mark and its text.
fn check(cluster: &Cluster, name: &str) -> String {
    let report = cluster.cli(&["doctor"]).out;
    let (mark, text) = report.lines().find_map(|line| line.split_once(&format!(" {name} "))).unwrap();
    format!("{} {}", mark.trim(), text.trim())
}

#[test]
fn init_covers_the_published_kinds_and_its_edits_give_the_example() {
    let cluster = Cluster::shared();
    cluster.admin.create(&unedited());
    let init = cluster.cli(&INIT);
    assert!(init.err.contains("allNamespaces"), "{init:#?}");
    let documents: Vec<Value> = serde_saphyr::from_multiple(&init.out).unwrap();
    assert_eq!(documents.last().unwrap()["spec"]["resources"], json!(["databases.example.org", "secrets"]));
    for edit in init.err.lines().filter_map(|line| Some(line.split_once("To mend: kubectl")?.1)) {
        let script = format!(r#""$0"{edit}"#);
        Ran::of(cluster.command("sh".as_ref(), "admin").args(["-c", &script]).arg(tool("kubectl"))).ok();
    }
    let edited = cluster.admin.get(&unedited())["spec"].to_string().replace(r#"\""#, "'");
    assert_eq!(edited, published_resource()["spec"].to_string().replace(r#"\""#, "'"));
}

#[test]
fn doctor_fails_while_the_agents_namespaces_are_not_covered() {
    let cluster = Cluster::shared();
    let published = cluster.admin.create(&published_resource());
    assert!(check(&cluster, "synced kinds").starts_with("warn no policy marks"));
    cluster.serve("syncagent", example("api-syncagent")["spec"].clone());
    assert!(check(&cluster, "synced kinds").starts_with("FAIL the agent makes the namespaces"));
    for (namespace, mark) in [("team-out", "FAIL"), ("team-a", "ok")] {
        cluster.admin.patch(&published, json!({"spec": {"naming": {"namespace": namespace}}}));
        assert!(check(&cluster, "synced kinds").starts_with(mark), "{namespace}");
    }
}

#[test]
fn doctor_warns_of_a_missing_watch_and_fails_a_missing_mutation_once_a_policy_needs_it() {
    let cluster = Cluster::shared();
    cluster.admin.create(&unedited());
    assert!(
        check(&cluster, "related resources").starts_with("warn databases/login, databases/connection without `watch`")
    );
    cluster.serve("replicator", replicator_spec(json!({})));
    assert_eq!(
        check(&cluster, "related resources"),
        "FAIL our annotations would reach consumers on databases/connection"
    );
    cluster.serve("related", example("api-syncagent-related")["spec"].clone());
    assert_eq!(
        check(&cluster, "related resources"),
        "FAIL a consumer can choose the recorded source of databases/login"
    );
    cluster.admin.patch(&unedited(), published_resource());
    assert!(check(&cluster, "related resources").starts_with("ok"));
}
