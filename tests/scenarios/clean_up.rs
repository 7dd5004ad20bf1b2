//! Sources are deleted while the replicator is down. `prune` takes the true orphans, and nothing else.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Stage;
use crate::support::*;

const PUSHED: [&str; 7] = ["edited", "merged-seen", "merged-unseen", "orphan", "referred", "returns", "saved"];

fn in_team(name: &str) -> Value {
    object("v1", "Secret", &format!("team-a/{name}"))
}

fn source(name: &str) -> Value {
    pushing_to(&format!("platform/{name}"), "team-a")
}

fn names_in_teams(cluster: &Cluster) -> BTreeSet<String> {
    let secrets = ["team-a", "team-out"].map(|team| cluster.admin.list(&format!("/api/v1/namespaces/{team}/secrets")));
    secrets.concat().iter().map(|secret| secret["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn leave_copies_behind(stage: &impl Stage) {
    let cluster = stage.cluster();
    let admin = &stage.cluster().admin;
    let tenant = admin.named("tenant");
    cluster.serve("replicator", replicator_spec(json!({"resources": ["secrets"]})));
    for name in ["merged-seen", "merged-unseen"] {
        tenant.create(&merged(&in_team(name), json!({"data": {"mine": "bWluZQ=="}})));
    }
    // While it starts, the replicator does not know what there is to merge into.
    stage.catch_up();
    let allowed = json!({
        "replicator.v1.mittwald.de/replication-allowed": "true",
        "replicator.v1.mittwald.de/replication-allowed-namespaces": "team-a",
    });
    let others =
        [pushing_to("platform/unrecorded", "team-out"), secret("platform/pulled", json!({"annotations": allowed}))];
    let sources = Vec::from_iter(PUSHED.map(source).iter().chain(&others).map(|source| admin.create(source)));
    tenant.create(&merged(&in_team("stub"), annotations(json!({REPLICATE_FROM: "platform/pulled"}))));
    stage.catch_up();

    let original = admin.get(&in_team("saved"));
    let kept = json!({"metadata": {"annotations": original["metadata"]["annotations"]}, "data": original["data"]});
    tenant.create(&merged(&in_team("saved-for-later"), kept));
    tenant.patch(&in_team("edited"), json!({"data": {"password": "bWluZQ=="}}));
    let job =
        json!({"spec": {"template": {"spec": merged(&pod_spec_using("referred"), json!({"restartPolicy": "Never"}))}}});
    let idle = json!({"spec": {"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": job}});
    tenant.create(&merged(&object("batch/v1", "CronJob", "team-a/yearly"), idle));
    // config-syncer's write from another cluster is modelled.
    let origin = json!({"namespace": "platform", "name": "foreign", "uid": "in-the-hub", "resourceVersion": "7"});
    let markers = json!({"annotations": {"kubed.appscode.com/origin": origin.to_string()}, "labels": {"kubed.appscode.com/origin.cluster": "hub"}});
    admin.named("config-syncer").create(&secret("team-a/foreign", markers));
    admin.delete(&source("merged-seen"));
    stage.catch_up();

    stage.kill_replicator();
    sources.iter().filter(|source| source["metadata"]["name"] != "merged-seen").for_each(|source| admin.delete(source));
}

pub fn clean_up(stage: &impl Stage) {
    let cluster = stage.cluster();
    leave_copies_behind(stage);
    let mut remaining = names_in_teams(cluster);

    let mut plan =
        prune_actions(&cluster.cli(&["prune", "-A", "--dry-run", "--include-unmarked", "-o", "json"]).json());
    // Which guard comes first depends on whether it was saved within a second of the push.
    let saved = plan.remove("team-a/saved-for-later").unwrap();
    assert!(["MarkersCopied", "OtherFieldManager"].contains(&saved.as_str()), "{saved}");
    let expected = [
        ("team-a/edited", "OtherFieldManager"),
        ("team-a/foreign", "SourceMayBeRemote"),
        ("team-a/merged-seen", "CopierLetGo"),
        ("team-a/merged-unseen", "OtherFieldManager"),
        ("team-a/orphan", "delete"),
        ("team-a/referred", "ReferredTo"),
        ("team-a/returns", "delete"),
        ("team-a/saved", "delete"),
        ("team-a/stub", "Stub"),
        ("team-out/unrecorded", "delete"),
    ];
    assert_eq!(plan, state_map(&expected));

    let groups = ["", "apps", "kube-provenance.io", "networking.k8s.io", "rbac.authorization.k8s.io", "storage.k8s.io"];
    let all_but_cron_jobs = json!([
        {"apiGroups": groups, "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["*"]},
    ]);
    cluster.grant_tenant(None, all_but_cron_jobs);
    let blind = cluster.cli_as("tenant", &["prune", "-A", "--yes", "--include-unmarked"]);
    assert!(blind.code == 1 && blind.err.contains(" cronjobs.batch"), "{blind:#?}");
    assert_eq!(names_in_teams(cluster), remaining);

    let pruned = cluster.cli_confirmed_after(&["prune", "-A"], || drop(cluster.admin.create(&source("returns"))));
    assert!(pruned.out.contains("team-a/returns was spared after all"), "{pruned:#?}");
    remaining.retain(|name| name != "orphan" && name != "saved");
    assert_eq!(names_in_teams(cluster), remaining);

    cluster.cli(&["prune", "-A", "--yes", "--include-unmarked"]);
    remaining.remove("unrecorded");
    assert_eq!(names_in_teams(cluster), remaining);
}
