//! The pages under docs/wishes, with a model of each tool. `tests/copiers` follows them with the real ones.

use serde_json::{Value, json};

use crate::{
    scenarios::wishes::{self, Tools},
    support::*,
};

const EXTERNAL_SECRETS: &str = "external-secrets/external-secrets";
const PROMETHEUS: &str = "monitoring/prometheus-operator";
const AMALTHEA: &str = "renku/amalthea-sessions-controller-manager";

/// A Deployment of the image under the account, which may read and write the kinds that these tools do.
pub fn deploy(cluster: &Cluster, account: &str, image: &str) {
    let (namespace_name, name) = account.split_once('/').unwrap();
    cluster.admin.apply("test", &namespace(namespace_name));
    for line in [
        format!("create serviceaccount {name} -n {namespace_name}"),
        format!("create deployment {name} -n {namespace_name} --image={image} --replicas=0"),
        format!("set serviceaccount deployment/{name} {name} -n {namespace_name}"),
        format!("create clusterrole {name} --verb=* --resource=secrets,configmaps,services,statefulsets"),
        format!("create clusterrolebinding {name} --clusterrole={name} --serviceaccount={namespace_name}:{name}"),
    ] {
        cluster.run("kubectl", &Vec::from_iter(line.split(' '))).ok();
    }
}

/// Makes what the tools would have made by now. Nothing on the pages makes them write an object twice.
struct Models;

impl Tools for Models {
    fn catch_up(&self, cluster: &Cluster) {
        let all = |path: &str| {
            cluster.admin.call("GET", path, "", &Value::Null).1["items"].as_array().cloned().unwrap_or_default()
        };
        let ensure = |account: &str, object: Value| {
            if cluster.admin.find(&object).is_none() {
                cluster.admin.account(account).create(&object);
            }
        };
        for source in all("/apis/external-secrets.io/v1/externalsecrets") {
            let metadata = merged(&source["spec"]["target"]["template"]["metadata"], owned_by(&source));
            ensure(EXTERNAL_SECRETS, secret(&place_of(&source, ""), metadata));
        }
        for source in cluster.admin.list("/api/v1/secrets") {
            annotation(&source, REPLICATE_TO).into_iter().for_each(|to| ensure(REPLICATOR, pushed(&source, to)));
        }
        for owner in all("/apis/monitoring.coreos.com/v1/alertmanagers") {
            alertmanagers_children(&owner).into_iter().for_each(|child| ensure(PROMETHEUS, child));
        }
        for owner in all("/apis/amalthea.dev/v1alpha1/amaltheasessions") {
            let keys = &owner["spec"]["template"]["metadata"]["labels"];
            ensure(AMALTHEA, stateful_set(&owner, "renku/lab", keys, keys));
            ensure(AMALTHEA, service(&owner, "renku/lab", keys));
        }
    }

    fn play(&self, cluster: &Cluster, step: &PageStep) -> bool {
        let is_deploy = step.command.starts_with("kapp deploy");
        if is_deploy {
            let number = cluster.admin.list("/api/v1/namespaces/team-a/secrets").len() + 1;
            let keys = json!({"kapp.k14s.io/app": "1", "kapp.k14s.io/association": "v1"});
            let version = json!({"labels": keys, "annotations": {"kapp.k14s.io/versioned": ""}});
            let created = cluster.admin.create(&secret(&format!("team-a/creds-ver-{number}"), version));
            cluster.admin.patch(&created, annotations(json!({"kapp.k14s.io/original-diff-md5": "0"})));
        }
        is_deploy
    }
}

fn place_of(object: &Value, prefix: &str) -> String {
    let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap());
    format!("{namespace}/{prefix}{name}")
}

fn alertmanagers_children(owner: &Value) -> [Value; 3] {
    let place = place_of(owner, "alertmanager-");
    let its_own = json!({"app.kubernetes.io/managed-by": "prometheus-operator"});
    let [of_owner, of_pods] =
        [&owner["metadata"], &owner["spec"]["podMetadata"]].map(|it| merged(&it["labels"], its_own.clone()));
    // All Alertmanagers of a namespace share the Service, so none is its controller.
    let mut shared = service(owner, "team-a/alertmanager-operated", &its_own);
    shared["metadata"]["ownerReferences"][0]["controller"] = false.into();
    [stateful_set(owner, &place, &of_owner, &of_pods), shared, secret(&place, owned_by(owner))]
}

fn child(owner: &Value, bare: Value, keys: &Value, spec: Value) -> Value {
    merged(&merged(&bare, labels(keys.clone())), json!({"metadata": owned_by(owner), "spec": spec}))
}

fn stateful_set(owner: &Value, place: &str, keys: &Value, of_pods: &Value) -> Value {
    let template = json!({"metadata": {"labels": of_pods}, "spec": {"containers": [{"name": "c", "image": "one"}]}});
    let spec = json!({"selector": {"matchLabels": of_pods}, "template": template});
    child(owner, object("apps/v1", "StatefulSet", place), keys, spec)
}

fn service(owner: &Value, place: &str, keys: &Value) -> Value {
    child(owner, object("v1", "Service", place), keys, json!({"clusterIP": "None"}))
}

fn follow(page: &str, kinds: &[Value], workloads: &[(&str, &str)]) {
    let mut cluster = Cluster::bare(&[]);
    kinds.iter().for_each(|kind| cluster.define(kind));
    cluster.start_controllers();
    workloads.iter().for_each(|(account, image)| deploy(&cluster, account, image));
    wishes::follow(page, &cluster, &wishes::install(&cluster), &Models);
}

#[test]
fn a_pushed_copy_names_its_source() {
    follow("replicator", &[], &[(REPLICATOR, "kubernetes-replicator")]);
}

#[test]
fn an_external_secrets_keys_reach_its_secret_and_the_replicator_pushes_that_on() {
    let kinds = ["ExternalSecret", "SecretStore"].map(|kind| crd("external-secrets.io/v1", kind, "Namespaced"));
    follow(
        "external-secrets",
        &kinds,
        &[(EXTERNAL_SECRETS, "external-secrets"), (REPLICATOR, "kubernetes-replicator")],
    );
}

#[test]
fn a_custom_resources_keys_reach_its_pods() {
    let kinds = [("monitoring.coreos.com/v1", "Alertmanager"), ("amalthea.dev/v1alpha1", "AmaltheaSession")];
    let kinds = kinds.map(|(api_version, kind)| crd(api_version, kind, "Namespaced"));
    follow("operator", &kinds, &[(PROMETHEUS, "prometheus-operator"), (AMALTHEA, "amalthea-sessions")]);
}

#[test]
fn one_selector_finds_kapps_newest_version() {
    follow("kapp", &[], &[]);
}
