//! Operators' resources on a real API server: who may see what, and what it costs to read them.

use serde_json::{Value, json};

use crate::support::*;

const MESSAGE: &str = "the password for db-7 was refused";

fn failing_database(cluster: &Cluster, place: &str) -> Value {
    let status = json!({"conditions": [{"type": "Ready", "status": "False", "message": MESSAGE}]});
    let owner = cluster.admin.create(&merged(&object("example.org/v1", "Database", place), json!({"status": status})));
    cluster.admin.create(&secret(place, owned_by(&owner)))
}

fn may_read(group: &str, resources: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list"]})
}

fn calls_of_tenant_on(cluster: &Cluster, resource: &str) -> usize {
    // It waits for the audit log to catch up.
    cluster.count_calls_of_tenant(&["crd"]);
    cluster.calls_by("tenant").iter().filter(|call| call.ends_with(resource)).count()
}

#[test]
fn a_tenant_sees_an_operators_message_only_if_they_may_read_its_resource() {
    let cluster = Cluster::shared();
    failing_database(&cluster, "team-a/db");
    let trace = || cluster.cli_as("tenant", &["trace", "secret/db", "-n", "team-a", "-o", "json"]);
    cluster.grant_tenant(Some("team-a"), json!([may_read("", &["secrets"])]));
    let blind = trace();
    assert!(blind.json()["items"][0]["states"] == json!(["unreadable"]) && !format!("{blind:?}").contains(MESSAGE));

    let role = object("rbac.authorization.k8s.io/v1", "Role", "team-a/tenant");
    cluster.admin.patch(&role, json!({"rules": [may_read("", &["secrets"]), may_read("example.org", &["databases"])]}));
    let link = eventually("the right", || {
        Some(trace().json()["items"][0].take()).filter(|it| it["states"][0] == "failing").ok_or("not yet")
    });
    assert!(link["reasons"][0]["message"].as_str().unwrap().contains(MESSAGE), "{link}");
}

#[test]
fn a_marked_copy_shows_nothing_of_its_operators_status() {
    let cluster = Cluster::shared();
    let spec = json!({"profile": "owner", "mode": "debug", "resources": ["secrets"], "agent": {"users": ["admin"]}});
    cluster.serve("databases", merged(&spec, json!({"source": {"resource": "databases.example.org"}})));
    let copy = cluster.admin.when(&failing_database(&cluster, "team-a/db"), "marked", is_recorded);
    assert_eq!(cluster.trace("secret/db", "team-a")[0]["states"], json!(["failing"]));
    assert!(!copy.to_string().contains(MESSAGE) && !cluster.server.log().contains(MESSAGE));
}

#[test]
fn audit_reads_a_kind_of_owner_once_whether_it_may_or_not() {
    for (rules, state) in [(may_read("*", &["*"]), "failing"), (may_read("", &["*"]), "unreadable")] {
        let cluster = Cluster::shared();
        for place in ["team-a/one", "team-a/two", "team-b/one", "platform/one"] {
            failing_database(&cluster, place);
        }
        cluster.grant_tenant(None, json!([rules]));
        let report = cluster.cli_as("tenant", &["audit", "-A", "-o", "json"]).json();
        assert_eq!(Vec::from_iter(states(&report).into_values()), [state; 4]);
        assert_eq!(calls_of_tenant_on(&cluster, "databases"), 1, "{state}");
    }
}

#[test]
fn an_owner_whose_conversion_webhook_is_down_is_unreadable_and_ends_no_command() {
    let cluster = Cluster::start();
    cluster.namespaces(&["team-a"]);
    let definition = crd("example.org/v1", "Database", "Namespaced");
    cluster.define(&definition);
    failing_database(&cluster, "team-a/db");
    let stored = &definition["spec"]["versions"][0];
    let versions = [merged(stored, json!({"served": false})), merged(stored, json!({"name": "v2", "storage": false}))];
    let webhook =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": format!("https://{}:9", loopback())}});
    let conversion = json!({"strategy": "Webhook", "webhook": webhook});
    cluster.admin.patch(&definition, json!({"spec": {"versions": versions, "conversion": conversion}}));

    let report = eventually("the conversion to fail", || {
        let ran = cluster.cli(&["audit", "-A", "-o", "json"]);
        assert_eq!(ran.code, 1, "{ran:#?}");
        if ran.out.contains("example.org/v2") { Ok(ran.json()) } else { Err(ran.out) }
    });
    println!("{report}");
    assert_eq!(report["items"][0]["states"], json!(["unreadable"]));
}

#[test]
fn init_reads_the_namespaces_that_a_copier_leaves_out_and_a_wait_then_ends() {
    let (cluster, _server) = Cluster::with_server(&[]);
    crate::commands::setup::deploy_replicator(&cluster);
    let deployment = object("apps/v1", "Deployment", "tools/copier");
    let mut pod = cluster.admin.get(&deployment)["spec"]["template"].take();
    pod["spec"]["containers"][0]["args"] = json!(["-exclude-namespaces=^team-b$,debug"]);
    cluster.admin.patch(&deployment, json!({"spec": {"template": pod}}));
    let source = cluster.admin.create(&pushing_to("platform/db", "team-a,team-b,team-debug"));
    cluster.push(&source, "team-a");
    let wait = || cluster.cli(&["copies", "secret/db", "-n", "platform", "--wait", "--timeout", "0s"]);
    assert!(wait().err.contains("Secret team-b/db, Secret team-debug/db are missing"));

    cluster.apply_init(&[]);
    let policy = cluster.await_ready(&policy("kubernetes-replicator", json!({})));
    assert_eq!(policy["spec"]["agent"]["excludeNamespaces"], json!(["^team-b$", "debug"]));
    wait().ok();
}
