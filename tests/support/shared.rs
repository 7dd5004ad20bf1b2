//! One control plane and one server for all the tests that need neither to themselves.
//!
//! Tests take turns, because policies are not independent of each other: one that wants more of a
//! kind makes the server list that kind again, and meanwhile it may not find another test's source.
//! Each turn starts with no policies and with empty namespaces.

use std::{
    ops::Deref,
    sync::{Condvar, LazyLock, Mutex},
};

use serde_json::{Value, json};

use super::{
    Cluster, OPT_IN, Reaper, Server, crd, eventually, labels, merged, namespace, object, until, url_of, version,
    webhook_configuration,
};

/// As API version, kind and scope. They are defined before the garbage collector starts.
const CUSTOM_KINDS: [(&str, &str, &str); 18] = [
    ("example.org/v1", "Database", "Namespaced"),
    ("example.org/v1", "Queue", "Namespaced"),
    ("amalthea.dev/v1alpha1", "AmaltheaSession", "Namespaced"),
    ("external-secrets.io/v1", "ExternalSecret", "Namespaced"),
    ("bitnami.com/v1alpha1", "SealedSecret", "Namespaced"),
    ("cert-manager.io/v1", "Certificate", "Namespaced"),
    ("clustersecret.io/v1", "ClusterSecret", "Cluster"),
    ("external-secrets.io/v1", "ClusterExternalSecret", "Cluster"),
    ("external-secrets.io/v1", "ClusterSecretStore", "Cluster"),
    ("external-secrets.io/v1", "SecretStore", "Namespaced"),
    ("secrets.hashicorp.com/v1beta1", "VaultDynamicSecret", "Namespaced"),
    ("secrets.hashicorp.com/v1beta1", "VaultPKISecret", "Namespaced"),
    ("secrets.hashicorp.com/v1beta1", "VaultStaticSecret", "Namespaced"),
    ("kubernetes-client.io/v1", "ExternalSecret", "Namespaced"),
    ("secretgen.carvel.dev/v1alpha1", "SecretExport", "Namespaced"),
    ("secretgen.carvel.dev/v1alpha1", "SecretImport", "Namespaced"),
    ("syncagent.kcp.io/v1alpha1", "PublishedResource", "Cluster"),
    ("trust.cert-manager.io/v1alpha1", "Bundle", "Cluster"),
];

/// Two, so that one test can work while the other waits for a process.
static ENVIRONMENTS: [LazyLock<Environment>; 2] = [const { LazyLock::new(Environment::start) }; 2];
/// The numbers of those that no test has. The last goes first, so a single test starts only one.
static FREE: LazyLock<Mutex<Vec<usize>>> = LazyLock::new(|| Mutex::new((0..ENVIRONMENTS.len()).collect()));
static FREED: Condvar = Condvar::new();

/// A test's turn on a shared cluster. A test that takes a second one may wait for ever.
pub struct SharedCluster {
    pub server: &'static Server,
    cluster: &'static Cluster,
    _turn: Turn,
}

struct Turn(usize);

impl Drop for Turn {
    fn drop(&mut self) {
        FREE.lock().unwrap().push(self.0);
        FREED.notify_one();
    }
}

impl Cluster {
    /// A cluster with a running server, the workload controllers, the custom kinds of all profiles
    /// and the [standard namespaces](Self::standard_namespaces).
    pub fn shared() -> SharedCluster {
        let turn = Turn(FREED.wait_while(FREE.lock().unwrap(), |free| free.is_empty()).unwrap().pop().unwrap());
        let environment = &ENVIRONMENTS[turn.0];
        let shared = SharedCluster { server: &environment.server, cluster: &environment.cluster, _turn: turn };
        // What a failed test left behind is removed like anything else.
        environment.reset();
        shared
    }
}

impl SharedCluster {
    /// See [`Server::await_repair`].
    #[track_caller]
    pub fn await_repair(&self, object: &Value) {
        self.server.await_repair(self.cluster, object);
    }

    /// Fails unless the object still has this resourceVersion once repair has looked at it.
    #[track_caller]
    pub fn assert_repair_leaves(&self, object: &Value) {
        self.await_repair(object);
        let now = self.admin.get(object);
        assert_eq!(version(&now), version(object), "it was written again: {}", now["metadata"]);
    }
}

impl Deref for SharedCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

impl Drop for SharedCluster {
    fn drop(&mut self) {
        self.server.check_log();
    }
}

struct Environment {
    cluster: Cluster,
    server: Server,
    /// The paths that list what a test may have created.
    collections: Vec<String>,
    _reaper: Reaper,
}

impl Environment {
    fn start() -> Self {
        let mut cluster = Cluster::start();
        for (api_version, kind, scope) in CUSTOM_KINDS {
            cluster.define(&crd(api_version, kind, scope));
        }
        cluster.start_controllers();
        cluster.standard_namespaces();
        let server = Server::beside(&cluster, &[]);
        // On a busy machine a debug build can take over 2 s for a large review, and the write would then fail open.
        let longest_timeout = json!([{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 30}]);
        cluster.admin.expect(
            "PATCH",
            &url_of(&webhook_configuration()),
            "application/json-patch+json",
            &longest_timeout,
        );
        let reaper = Reaper::of(cluster.pids().chain([server.pid()]), &[cluster.dir(), server.dir()]);
        Self { collections: collections(&cluster), _reaper: reaper, cluster, server }
    }

    fn reset(&self) {
        let Self { cluster, server, .. } = self;
        assert_eq!(server.admin("/readyz").0, 200, "an earlier test broke the shared server");
        let delete = |path: &str| cluster.admin.call("DELETE", path, "", &Value::Null);
        delete("/apis/kube-provenance.io/v1alpha1/provenancepolicies");
        for kind in ["ClusterRoleBinding", "ClusterRole"] {
            delete(&url_of(&object("rbac.authorization.k8s.io/v1", kind, "tenant")));
        }

        // A controller may replace an object until its owner has gone too.
        let keys = cluster.stored_keys().concat();
        let mut occupied = self.collections.clone();
        occupied.retain(|collection| keys.contains(&format!("/{}/", name_in_etcd(collection))));
        eventually("the last test's objects to go", || {
            occupied.retain(|collection| self.delete_all(collection) > 0);
            occupied.is_empty().then_some(()).ok_or_else(|| occupied.join(", "))
        });
        self.reset_namespaces();
        until("the server to drop the last test's policies", || !server.admin("/metrics").1.contains("policy_ready{"));
        cluster.clear_audit_log();
    }

    /// Returns how many objects there were.
    fn delete_all(&self, collection: &str) -> usize {
        let admin = &self.cluster.admin;
        let mut objects = admin.list(collection);
        objects.retain(|object| !object["metadata"]["namespace"].as_str().is_some_and(is_system_namespace));
        for object in &objects {
            let options = json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"});
            admin.call("DELETE", &url_of(object), "application/json", &options);
            if object["metadata"]["finalizers"].is_array() {
                admin.try_patch(object, json!({"metadata": {"finalizers": null}}));
            }
        }
        objects.len()
    }

    /// Namespaces are kept, since deleting one takes seconds. They lose their labels and annotations.
    fn reset_namespaces(&self) {
        let admin = &self.cluster.admin;
        for stored in admin.list("/api/v1/namespaces") {
            let name = stored["metadata"]["name"].as_str().unwrap();
            let opt_in = Cluster::OPTED_IN.contains(&name).then_some("enabled");
            let wanted = merged(&namespace(name), labels(json!({"kubernetes.io/metadata.name": name, OPT_IN: opt_in})));
            let differs = |field: &str| stored["metadata"][field] != wanted["metadata"][field];
            let is_active = stored["status"]["phase"] == "Active";
            if is_active && !is_system_namespace(name) && (differs("labels") || differs("annotations")) {
                admin.replace(&wanted);
            }
        }
    }
}

fn name_in_etcd(collection: &str) -> &str {
    match collection.rsplit('/').next().unwrap() {
        "ingresses" => "ingress",
        "replicationcontrollers" => "controllers",
        plural => plural,
    }
}

fn is_system_namespace(name: &str) -> bool {
    name == "default" || name.starts_with("kube-")
}

/// Every namespaced kind but events, and the cluster-scoped ones of [`CUSTOM_KINDS`].
fn collections(cluster: &Cluster) -> Vec<String> {
    let groups = cluster.admin.read("/apis");
    let groups = groups["groups"].as_array().unwrap().iter();
    let roots = groups.map(|group| format!("/apis/{}", group["preferredVersion"]["groupVersion"].as_str().unwrap()));
    let mut collections = Vec::new();
    for root in roots.chain(["/api/v1".into()]) {
        for resource in cluster.admin.read(&root)["resources"].as_array().unwrap() {
            let is_custom = CUSTOM_KINDS.iter().any(|(_, kind, _)| resource["kind"] == *kind);
            let is_listable = resource["verbs"].as_array().unwrap().contains(&json!("list"));
            if (resource["namespaced"] == true || is_custom) && is_listable && resource["name"] != "events" {
                collections.push(format!("{root}/{}", resource["name"].as_str().unwrap()));
            }
        }
    }
    collections
}
