//! An operator's children, with the real workload controllers.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

const FROM_THE_DATABASE: &str = "witnessed Database team-a/orders";

/// With the operator, and the Database `team-a/orders`.
fn start() -> (SharedCluster, Client, Value) {
    let cluster = Cluster::shared();
    cluster
        .serve("databases", merged(&example("owner")["spec"], json!({"mode": "debug", "finalizer": {"copies": true}})));
    let template = json!({"labels": {"tier": "gold", "app": "the-template"}, "annotations": {"note": "hello"}});
    let body = json!({
        "metadata": {"labels": {"example.com/cost": "7", "private": "x"}},
        "spec": {"template": {"metadata": template}},
    });
    let database = cluster.admin.create(&merged(&object("example.org/v1", "Database", "team-a/orders"), body));
    let operator = cluster.admin.account("databases/operator");
    (cluster, operator, database)
}

fn pod_template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "c", "image": "one"}]}})
}

fn workload(kind: &str, name: &str, metadata: Value) -> Value {
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod_template(name)});
    merged(&object("apps/v1", kind, &format!("team-a/{name}")), json!({"metadata": metadata, "spec": spec}))
}

fn deployment(owner: &Value) -> Value {
    workload("Deployment", "web", owned_by(owner))
}

fn stateful_set(owner: &Value) -> Value {
    merged(&workload("StatefulSet", "set", owned_by(owner)), json!({"spec": {"serviceName": "set"}}))
}

fn job_spec(app: &str) -> Value {
    json!({"template": merged(&pod_template(app), json!({"spec": {"restartPolicy": "Never"}}))})
}

fn job(owner: &Value) -> Value {
    merged(&object("batch/v1", "Job", "team-a/once"), json!({"metadata": owned_by(owner), "spec": job_spec("once")}))
}

fn first_pod(cluster: &Cluster, app: &str) -> Value {
    let path = format!("/api/v1/namespaces/team-a/pods?labelSelector=app%3D{app}");
    eventually(&format!("a Pod of {app}"), || cluster.admin.list(&path).pop().ok_or("none"))
}

fn patch_status(cluster: &Cluster, object: &Value, patch: &Value) -> Value {
    cluster.admin.expect("PATCH", &format!("{}/status", url_of(object)), "application/merge-patch+json", patch)
}

#[track_caller]
fn assert_pod_is_marked_at_creation(cluster: &Cluster, app: &str) {
    let pod = first_pod(cluster, app);
    assert_eq!(origin(&pod), FROM_THE_DATABASE);
    assert_eq!(["tier", "example.com/cost", "private"].map(|key| label(&pod, key)), [Some("gold"), Some("7"), None]);
    assert_eq!(annotation(&pod, "note"), Some("hello"));
    assert_eq!(cluster.repaired_in("team-a"), [""; 0]);
}

#[test]
fn a_custom_resources_metadata_reaches_the_pods_of_its_stateful_set() {
    let (cluster, operator, database) = start();
    operator.create(&stateful_set(&database));
    assert_pod_is_marked_at_creation(&cluster, "set");
}

#[test]
fn a_custom_resources_metadata_reaches_the_pods_of_its_deployment() {
    let (cluster, operator, database) = start();
    operator.create(&deployment(&database));
    assert_pod_is_marked_at_creation(&cluster, "web");
}

#[test]
fn a_custom_resources_metadata_reaches_the_pods_of_its_job() {
    let (cluster, operator, database) = start();
    operator.create(&job(&database));
    assert_pod_is_marked_at_creation(&cluster, "once");
}

#[test]
fn a_custom_resources_metadata_reaches_the_pods_of_its_cron_job() {
    let (cluster, operator, database) = start();
    let spec = json!({"schedule": "* * * * *", "jobTemplate": {"spec": job_spec("often")}});
    let body = json!({"metadata": owned_by(&database), "spec": spec});
    let cron_job = operator.create(&merged(&object("batch/v1", "CronJob", "team-a/often"), body));
    // A run that is overdue starts at once.
    let last_run = Timestamp::now() - Duration::from_secs(120);
    patch_status(&cluster, &cron_job, &json!({"status": {"lastScheduleTime": format!("{last_run:.0}")}}));
    assert_pod_is_marked_at_creation(&cluster, "often");
}

#[test]
fn a_workload_is_labelled_and_its_pod_template_is_not() {
    let (_cluster, operator, database) = start();
    for child in [stateful_set(&database), deployment(&database)] {
        let stored = operator.create(&child);
        assert_eq!(label(&stored, "tier"), Some("gold"));
        assert_eq!(stored["spec"]["template"]["metadata"]["labels"], child["spec"]["template"]["metadata"]["labels"]);
    }
}

#[test]
fn a_change_to_the_custom_resources_template_reaches_existing_pods() {
    let (cluster, operator, database) = start();
    operator.create(&stateful_set(&database));
    let pod = first_pod(&cluster, "set");
    cluster.admin.patch(&database, json!({"spec": {"template": labels(json!({"tier": null, "zone": "b"}))}}));
    cluster.admin.when(&pod, "the new template", |now| (label(now, "tier"), label(now, "zone")) == (None, Some("b")));
}

#[test]
fn trace_leads_from_a_pod_through_its_deployment() {
    let (cluster, operator, database) = start();
    operator.create(&deployment(&database));
    let pod = format!("po/{}", first_pod(&cluster, "web")["metadata"]["name"].as_str().unwrap());
    let links = cluster.trace(&pod, "team-a");
    let hops: Vec<_> = links.iter().map(|link| json!([link["object"]["kind"], link["source"]["kind"]])).collect();
    assert_eq!(hops, [json!(["Pod", "Database"]), json!(["Deployment", "Database"])]);
}

#[test]
fn copies_shows_a_pod_under_its_deployment() {
    let (cluster, operator, database) = start();
    operator.create(&deployment(&database));
    operator.create(&stateful_set(&database));
    first_pod(&cluster, "web");
    let tree = cluster.cli(&["copies", "database/orders", "-n", "team-a"]).ok();
    let branch = "── Deployment team-a/web  (databases, witnessed)  current\n│   └── Pod team-a/web-";
    assert!(tree.contains(branch), "{tree}");
}

fn forgery() -> Value {
    annotations(json!({"kube-provenance.io/source-name": "lie"}))
}

#[test]
fn a_forgery_through_a_pods_status_is_undone() {
    let (cluster, operator, database) = start();
    operator.create(&deployment(&database));
    assert_eq!(origin(&patch_status(&cluster, &first_pod(&cluster, "web"), &forgery())), FROM_THE_DATABASE);
}

#[test]
fn a_forgery_through_a_pods_binding_is_undone() {
    let (cluster, operator, database) = start();
    operator.create(&deployment(&database));
    let pod = first_pod(&cluster, "web");
    let binding = object("v1", "Binding", &format!("team-a/{}", pod["metadata"]["name"].as_str().unwrap()));
    let binding = merged(&merged(&binding, forgery()), json!({"target": {"name": "node"}}));
    cluster.admin.expect("POST", &format!("{}/binding", url_of(&pod)), "application/json", &binding);
    assert_eq!(origin(&cluster.admin.get(&pod)), FROM_THE_DATABASE);
}

#[test]
fn a_pod_that_someone_else_creates_is_not_marked_at_admission() {
    let (cluster, _operator, database) = start();
    let body = json!({"metadata": owned_by(&database), "spec": pod_template("x")["spec"]});
    assert!(!has_marks(&cluster.admin.dry_run(&merged(&object("v1", "Pod", "team-a/stray"), body))));
}

#[test]
fn the_pods_of_someone_elses_deployment_are_only_inferred() {
    let (cluster, _operator, database) = start();
    cluster.admin.create(&deployment(&database));
    assert_eq!(origin(&first_pod(&cluster, "web")), "inferred Database team-a/orders");
}

#[test]
fn a_cycle_of_owners_leads_to_no_source() {
    let (cluster, operator, _database) = start();
    let a = cluster.admin.create(&secret("team-a/a", json!({})));
    let b = cluster.admin.create(&secret("team-a/b", owned_by(&a)));
    assert!(!has_marks(&operator.patch(&a, json!({"metadata": owned_by(&b)}))));
}

#[test]
fn a_held_job_is_deleted_in_the_foreground_while_its_policy_changes() {
    let (cluster, operator, database) = start();
    let job = operator.create(&job(&database));
    assert_eq!(holders(&first_pod(&cluster, "once")), ["databases"]);
    let changes = json!({"finalizer": {"copies": true}, "template": labels(json!({"changed": "yes"}))});
    cluster.serve("databases", merged(&example("owner")["spec"], changes));
    cluster.admin.delete_with(&job, "Foreground");
    cluster.admin.when_gone(&job);
}

/// Rolls out a second image, undoes that, and returns the Deployment's ReplicaSets.
fn roll_out_and_undo(cluster: &SharedCluster, operator: &Client, deployment: &Value) -> Vec<Value> {
    let name = deployment["metadata"]["name"].as_str().unwrap();
    let await_revision = |revision| {
        cluster.admin.when(deployment, "rolled out", |now| {
            annotation(now, "deployment.kubernetes.io/revision") == Some(revision)
                && now["status"]["observedGeneration"] == now["metadata"]["generation"]
        })
    };
    await_revision("1");
    operator
        .patch(deployment, json!({"spec": {"template": {"spec": {"containers": [{"name": "c", "image": "two"}]}}}}));
    await_revision("2");
    cluster.run("kubectl", &["rollout", "undo", "-n", "team-a", &format!("deployment/{name}")]).ok();
    await_revision("3");
    let path = format!("/apis/apps/v1/namespaces/team-a/replicasets?labelSelector=app%3D{name}");
    cluster.await_repair(deployment);
    cluster.await_repair(&cluster.admin.list(&path)[0]);
    cluster.admin.list(&path)
}

/// Each ReplicaSet's revision and image, sorted.
fn revisions(replica_sets: &[Value]) -> Vec<String> {
    let describe = |set: &Value| {
        let image = &set["spec"]["template"]["spec"]["containers"][0]["image"];
        format!("{:?} {image}", annotation(set, "deployment.kubernetes.io/revision"))
    };
    let mut revisions: Vec<_> = replica_sets.iter().map(describe).collect();
    revisions.sort();
    revisions
}

#[test]
fn a_rollout_and_its_undo_go_as_they_do_without_us() {
    let (cluster, operator, database) = start();
    let plain = operator.create(&workload("Deployment", "plain", json!({})));
    let marked = operator.create(&deployment(&database));
    let [without_us, with_us] = [&plain, &marked].map(|deployment| roll_out_and_undo(&cluster, &operator, deployment));
    assert_eq!(revisions(&with_us), revisions(&without_us));
    assert!(with_us.iter().chain(&without_us).all(|set| holders(set).is_empty() && label(set, "tier").is_none()));
    assert_eq!(origin(&cluster.admin.get(&marked)), FROM_THE_DATABASE);
    assert_eq!(cluster.repaired_in("team-a"), [""; 0]);
}

#[test]
fn a_rollback_annotation_in_the_sources_template_is_skipped() {
    const ROLLBACK_TO: &str = "deprecated.deployment.rollback.to";
    let (cluster, operator, _) = start();
    let template = annotations(json!({ROLLBACK_TO: "no number", "note": "hello"}));
    let database =
        merged(&object("example.org/v1", "Database", "team-a/other"), json!({"spec": {"template": template}}));
    let created = operator.create(&deployment(&cluster.admin.create(&database)));
    assert_eq!((annotation(&created, "note"), annotation(&created, ROLLBACK_TO)), (Some("hello"), None));
}

#[test]
fn keys_that_kubernetes_acts_on_are_not_taken_from_the_sources_template() {
    let (cluster, operator, _) = start();
    let acted_on = [
        "deployment.kubernetes.io/desired-replicas",
        "pod.beta.kubernetes.io/init-containers",
        "autoscaling.alpha.kubernetes.io/behavior",
        "pv.kubernetes.io/bind-completed",
        "kubernetes.io/legacy-token-invalid-since",
        "controller-revision-hash",
    ];
    let keys: Value = acted_on.into_iter().chain(["note"]).map(|key| (key, "1")).collect();
    let template = json!({"metadata": {"labels": keys, "annotations": keys}});
    let database =
        merged(&object("example.org/v1", "Database", "team-a/other"), json!({"spec": {"template": template}}));
    let created = operator.create(&deployment(&cluster.admin.create(&database)));
    assert_eq!((label(&created, "note"), annotation(&created, "note")), (Some("1"), Some("1")));
    assert_eq!(acted_on.map(|key| label(&created, key).or(annotation(&created, key))), [None; 6]);
}

#[test]
fn the_pods_of_someone_elses_workload_are_only_inferred_where_its_kind_is_not_marked() {
    let (cluster, _operator, database) = start();
    cluster.serve("databases", merged(&example("owner")["spec"], json!({"mode": "debug", "resources": ["pods"]})));
    cluster.admin.create(&job(&database));
    assert_eq!(origin(&first_pod(&cluster, "once")), "inferred Database team-a/orders");
}

#[test]
fn an_only_owner_counts_although_it_is_no_controller() {
    let (cluster, operator, database) = start();
    let mut child = stateful_set(&database);
    child["metadata"]["ownerReferences"][0]["controller"] = false.into();
    assert_eq!(origin(&operator.create(&child)), FROM_THE_DATABASE);
    assert_pod_is_marked_at_creation(&cluster, "set");
}

#[test]
fn a_child_that_gets_a_second_owner_loses_the_keys_of_the_first() {
    let (cluster, operator, database) = start();
    let other = cluster.admin.create(&object("example.org/v1", "Database", "team-a/other"));
    let [first, second] =
        [database, other].map(|it| merged(&owned_by(&it)["ownerReferences"][0], json!({"controller": null})));
    let shared = operator.create(&secret("team-a/shared", json!({"ownerReferences": [first]})));
    assert_eq!(label(&shared, "tier"), Some("gold"));
    operator.patch(&shared, json!({"metadata": {"ownerReferences": [first, second]}}));
    cluster.admin.when(&shared, "unmarked", |now| !has_marks(now) && label(now, "tier").is_none());
    assert!(cluster.cli(&["explain", "secret/shared", "-n", "team-a"]).ok().contains("SeveralOwners"));
}

/// A rollback would bring back whatever stayed on a ReplicaSet.
#[test]
fn without_its_policy_a_deployment_and_its_replica_sets_are_as_they_were() {
    let cluster = Cluster::shared();
    let operator = cluster.admin.account("databases/operator");
    let database =
        merged(&object("example.org/v1", "Database", "team-a/orders"), annotations(json!({"note": "hello"})));
    let web = operator.create(&deployment(&cluster.admin.create(&database)));
    first_pod(&cluster, "web");
    let keys = || {
        let all = ["deployments", "replicasets"]
            .map(|kind| cluster.admin.list(&format!("/apis/apps/v1/namespaces/team-a/{kind}")));
        Vec::from_iter(all.concat().iter().map(|it| json!([it["metadata"]["labels"], it["metadata"]["annotations"]])))
    };
    cluster.admin.when(&web, "a revision", |now| annotation(now, "deployment.kubernetes.io/revision").is_some());
    let before = keys();

    let kinds = ["deployments.apps", "replicasets.apps", "pods"];
    let more = json!({"resources": kinds, "mode": "debug", "finalizer": null, "propagate": {"annotations": ["note"]}});
    let served = cluster.serve("databases", merged(&example("owner")["spec"], more));
    until("the annotation on both", || keys().iter().all(|keys| keys[1]["note"] == "hello"));
    cluster.admin.delete(&served);
    eventually("the keys to go", || (keys() == before).then_some(()).ok_or_else(|| json!(keys())));
}
