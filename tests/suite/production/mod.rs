//! The shipped manifests, the shipped ServiceAccount's own token, and calls through the Service.
//! There is no kubelet: the tests start the Deployment's command themselves, and play kube-proxy.

mod auditor;
mod callers;
mod change_log;
mod faults;
mod health;
mod image;
mod managed;
mod manifests;
mod monitoring;
mod random_run;
mod rbac;
mod release;
mod rotation;
mod walkthroughs;

use serde_json::{Value, json};

use crate::support::*;

/// The name of the release, and of its namespace and ServiceAccount.
const RELEASE: &str = "kube-provenance";
/// The data of every Secret that [`push`] makes: `hunter2-marker`, in base64.
const DATA_MARKER: &str = "aHVudGVyMi1tYXJrZXI=";

fn helm(cluster: &Cluster, args: &[&str]) -> String {
    cluster.run("helm", &[args, &["--namespace", RELEASE]].concat()).ok()
}

fn chart() -> String {
    repository("manifests/chart").to_str().unwrap().into()
}

fn apply_manifests(cluster: &Cluster) {
    cluster.run("kubectl", &["apply", "-k", repository("manifests").to_str().unwrap()]).ok();
}

fn container_args(workload: &Value) -> Vec<String> {
    serde_json::from_value(workload["spec"]["template"]["spec"]["containers"][0]["args"].clone()).unwrap()
}

/// Creates a Secret as `kubectl apply` would, and returns its copy in `team-a`.
fn push(cluster: &Cluster, name: &str) -> Value {
    let data = json!({"data": {"password": DATA_MARKER}});
    let last_applied = annotations(json!({"kubectl.kubernetes.io/last-applied-configuration": data.to_string()}));
    let source = cluster.admin.create(&merged(&merged(&pushing(&format!("platform/{name}")), data), last_applied));
    cluster.push(&source, "team-a")
}

struct Installation {
    replicas: [Server; 2],
    service: Proxy,
}

impl Installation {
    /// Both replicas start at the same instant.
    fn start(cluster: &Cluster, api_address: &str, more_args: &[&str]) -> Self {
        Self::start_via(cluster, [api_address; 2], more_args)
    }

    /// Each replica has its own address for the API server.
    fn start_via(cluster: &Cluster, api_addresses: [&str; 2], more_args: &[&str]) -> Self {
        cluster.standard_namespaces();
        Self::run_replicas(cluster, api_addresses, more_args)
    }

    /// Without the standard namespaces.
    fn start_bare(cluster: &Cluster) -> Self {
        Self::run_replicas(cluster, [&cluster.address(); 2], &[])
    }

    fn run_replicas(cluster: &Cluster, api_addresses: [&str; 2], more_args: &[&str]) -> Self {
        let deployment = cluster.admin.get(&object("apps/v1", "Deployment", "kube-provenance/kube-provenance"));
        let volume = format!("={}/tls", cluster.dir().display());
        let args: Vec<_> = container_args(&deployment).iter().map(|arg| arg.replace("=/tls", &volume)).collect();
        let flag = |arg: &str| arg.split('=').next().map(str::to_owned);
        let shipped = args.iter().skip(1).filter(|arg| more_args.iter().all(|more| flag(more) != flag(arg)));
        let args: Vec<_> = shipped.map(String::as_str).chain(more_args.iter().copied()).collect();
        let token = cluster.token_of(RELEASE, RELEASE);
        let mut replicas =
            api_addresses.map(|address| Server::new(Some(cluster.kubeconfig_via(&token, address)), &args));
        replicas.iter_mut().for_each(Server::spawn);
        replicas.iter_mut().for_each(Server::await_ready);
        let installation = Self { replicas, service: Proxy::as_service(cluster) };
        installation.update_endpoints();
        installation
    }

    /// The Ready condition is the leader's word, and the other replica may be behind.
    fn await_policy(&self, name: &str) {
        let serves = |replica: &Server| replica.metric("policy_ready", &format!("policy=\"{name}\"")) == 1.0;
        until("every replica to serve the policy", || self.replicas.iter().all(serves));
    }

    fn update_endpoints(&self) {
        self.service
            .route(self.replicas.iter().filter(|replica| replica.admin("/readyz").0 == 200).map(Server::address));
    }

    /// Runs the check once for each replica, with the API server's calls going to that one alone, on
    /// new connections.
    fn with_each_replica(&self, check: impl Fn(&Server)) {
        for replica in &self.replicas {
            self.service.cut();
            self.service.route([replica.address()]);
            check(replica);
        }
        self.update_endpoints();
    }

    fn leader(&self) -> usize {
        eventually("a leader", || {
            self.replicas.iter().position(|replica| replica.metric("leader", "") == 1.0).ok_or("none")
        })
    }
}
