//! An operator's children, with the real workload controllers.

use serde_json::{Value, json};

use crate::support::*;

fn pod_template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": "c", "image": "one"}]}})
}

fn workload(kind: &str, name: &str, metadata: Value) -> Value {
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": pod_template(name)});
    merged(&object("apps/v1", kind, &format!("team-a/{name}")), json!({"metadata": metadata, "spec": spec}))
}

fn pods(admin: &Client, app: &str) -> Vec<Value> {
    admin.list(&format!("/api/v1/namespaces/team-a/pods?labelSelector=app%3D{app}"))
}

fn first_pod(admin: &Client, app: &str) -> Value {
    eventually(&format!("a Pod of {app}"), || pods(admin, app).pop().ok_or("none"))
}

fn start() -> (Cluster, Server, Client, Value) {
    let mut cluster = Cluster::start();
    cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
    cluster.start_controllers();
    cluster.opt_in(&["team-a"]);
    let server = Server::beside(&cluster, &[]);
    cluster
        .serve("databases", merged(&example("owner")["spec"], json!({"mode": "debug", "finalizer": {"copies": true}})));
    let template = json!({"labels": {"tier": "gold", "app": "the-template"}, "annotations": {"note": "hello"}});
    let body = json!({"metadata": {"labels": {"example.com/cost": "7", "private": "x"}}, "spec": {"template": {"metadata": template}}});
    let database = cluster.admin.create(&merged(&object("example.org/v1", "Database", "team-a/orders"), body));
    let operator = cluster.admin.account("databases/operator");
    (cluster, server, operator, database)
}

#[test]
fn a_custom_resources_metadata_reaches_its_pods() {
    let (cluster, server, operator, database) = start();
    let (admin, owned) = (&cluster.admin, owned_by(&database));
    let job_spec = |app| json!({"template": merged(&pod_template(app), json!({"spec": {"restartPolicy": "Never"}}))});
    let set = operator
        .create(&merged(&workload("StatefulSet", "set", owned.clone()), json!({"spec": {"serviceName": "set"}})));
    let deployment = operator.create(&workload("Deployment", "web", owned.clone()));
    let job = operator.create(&merged(
        &object("batch/v1", "Job", "team-a/once"),
        json!({"metadata": owned, "spec": job_spec("once")}),
    ));
    let schedule = json!({"schedule": "* * * * *", "jobTemplate": {"spec": job_spec("often")}});
    let cron = operator
        .create(&merged(&object("batch/v1", "CronJob", "team-a/often"), json!({"metadata": owned, "spec": schedule})));
    // A run that is overdue starts at once.
    let overdue = k8s_openapi::jiff::Timestamp::now() - std::time::Duration::from_secs(120);
    let backdate = json!({"status": {"lastScheduleTime": format!("{overdue:.0}")}});
    admin.expect("PATCH", &format!("{}/status", url_of(&cron)), "application/merge-patch+json", &backdate);

    for app in ["set", "web", "once", "often"] {
        let pod = first_pod(admin, app);
        assert_eq!(origin(&pod), "witnessed Database team-a/orders", "{app}");
        let keys =
            (label(&pod, "tier"), label(&pod, "example.com/cost"), label(&pod, "private"), annotation(&pod, "note"));
        assert_eq!(keys, (Some("gold"), Some("7"), None, Some("hello")), "{app}");
    }
    assert_eq!(server.metric("repair_writes_total", ""), 0.0, "all was marked at its creation");
    for child in [&set, &deployment] {
        assert_eq!(label(child, "tier"), Some("gold"));
        assert_eq!(child["spec"]["template"]["metadata"]["labels"].as_object().unwrap().len(), 1);
    }

    let pod = first_pod(admin, "web");
    let name = format!("po/{}", pod["metadata"]["name"].as_str().unwrap());
    let chain = cluster.cli(&["trace", &name, "-n", "team-a", "-o", "json"]).json();
    let hops: Vec<_> = chain["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|link| format!("{} {}", link["object"]["kind"], link["source"]["kind"]))
        .collect();
    assert_eq!(hops, [r#""Pod" "Database""#, r#""Deployment" "Database""#]);
    let tree = cluster.cli(&["copies", "database/orders", "-n", "team-a"]).ok();
    assert!(
        tree.contains("── Deployment team-a/web  (databases, witnessed)  current\n│   └── Pod team-a/web-"),
        "{tree}"
    );

    // Subresources can carry annotations too.
    let forgery = annotations(json!({"kube-provenance.io/source-name": "lie"}));
    let via_status =
        admin.expect("PATCH", &format!("{}/status", url_of(&pod)), "application/merge-patch+json", &forgery);
    assert_eq!(origin(&via_status), "witnessed Database team-a/orders");
    let binding = merged(
        &merged(&object("v1", "Binding", &name.replace("po/", "team-a/")), forgery),
        json!({"target": {"name": "node"}}),
    );
    admin.expect("POST", &format!("{}/binding", url_of(&pod)), "application/json", &binding);
    assert_eq!(origin(&admin.get(&pod)), "witnessed Database team-a/orders");

    // Someone else's Pod is not the agent's, and a cycle of owners leads nowhere.
    let stray =
        merged(&object("v1", "Pod", "team-a/stray"), json!({"metadata": owned, "spec": pod_template("x")["spec"]}));
    assert!(!has_marks(&admin.dry_run(&stray)));
    admin.create(&workload("Deployment", "posing", owned.clone()));
    assert_eq!(origin(&first_pod(admin, "posing")), "inferred Database team-a/orders");
    let a = admin.create(&secret("team-a/a", json!({})));
    let b = admin.create(&secret("team-a/b", owned_by(&a)));
    assert!(!has_marks(&operator.patch(&a, json!({"metadata": owned_by(&b)}))));

    admin.patch(&database, json!({"spec": {"template": {"metadata": {"labels": {"tier": null, "zone": "b"}}}}}));
    admin.when(&first_pod(admin, "set"), "the new template", |pod| {
        (label(pod, "tier"), label(pod, "zone")) == (None, Some("b"))
    });

    cluster.serve(
        "databases",
        merged(
            &example("owner")["spec"],
            json!({"finalizer": {"copies": true}, "template": {"metadata": {"labels": {"changed": "yes"}}}}),
        ),
    );
    admin.delete_with(&job, "Foreground");
    admin.when_gone(&job);
}

#[test]
fn a_rollout_and_its_undo_go_as_they_do_without_us() {
    let (cluster, server, operator, database) = start();
    let admin = &cluster.admin;
    let history = |name: &str, deployment: Value| {
        let at_revision = |revision: &str| {
            admin.when(&deployment, "rolled out", |now| {
                annotation(now, "deployment.kubernetes.io/revision") == Some(revision)
                    && now["status"]["observedGeneration"] == now["metadata"]["generation"]
            })
        };
        at_revision("1");
        operator.patch(
            &deployment,
            json!({"spec": {"template": {"spec": {"containers": [{"name": "c", "image": "two"}]}}}}),
        );
        at_revision("2");
        cluster.run("kubectl", &["rollout", "undo", "-n", "team-a", &format!("deployment/{name}")]).ok();
        let undone = at_revision("3");
        cluster.await_lease_renewals(2);
        let sets = admin.list(&format!("/apis/apps/v1/namespaces/team-a/replicasets?labelSelector=app%3D{name}"));
        assert!(sets.iter().all(|set| holders(set).is_empty() && label(set, "tier").is_none()));
        let describe = |set: &Value| {
            format!(
                "{:?} {}",
                annotation(set, "deployment.kubernetes.io/revision"),
                set["spec"]["template"]["spec"]["containers"][0]["image"]
            )
        };
        let mut revisions: Vec<_> = sets.iter().map(describe).collect();
        revisions.sort();
        (revisions, undone)
    };
    let (plain, _) = history("plain", operator.create(&workload("Deployment", "plain", json!({}))));
    let (marked, undone) = history("marked", operator.create(&workload("Deployment", "marked", owned_by(&database))));
    assert_eq!(marked, plain);
    assert_eq!(origin(&undone), "witnessed Database team-a/orders");
    assert_eq!(server.metric("repair_writes_total", ""), 0.0);
}
