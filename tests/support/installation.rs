//! The server as the shipped manifests run it: with their arguments and ServiceAccount, behind their Service.
//! There is no kubelet, so this starts the Deployment's command itself, and plays kube-proxy.

use serde_json::Value;

use super::{Cluster, Proxy, Server, eventually, object, repository, until};

/// The name of the release, and of its namespace and ServiceAccount.
pub const RELEASE: &str = "kube-provenance";

pub fn helm(cluster: &Cluster, args: &[&str]) -> String {
    cluster.run("helm", &[args, &["--namespace", RELEASE]].concat()).ok()
}

pub fn chart() -> String {
    repository("manifests/chart").to_str().unwrap().into()
}

pub fn container_args(workload: &Value) -> Vec<String> {
    serde_json::from_value(workload["spec"]["template"]["spec"]["containers"][0]["args"].clone()).unwrap()
}

pub struct Installation {
    pub replicas: [Server; 2],
    pub service: Proxy,
}

impl Installation {
    /// Both replicas start at the same instant.
    pub fn start(cluster: &Cluster, api_address: &str, more_args: &[&str]) -> Self {
        Self::start_via(cluster, [api_address; 2], more_args)
    }

    /// Each replica has its own address for the API server.
    pub fn start_via(cluster: &Cluster, api_addresses: [&str; 2], more_args: &[&str]) -> Self {
        cluster.standard_namespaces();
        Self::run_replicas(cluster, api_addresses, more_args)
    }

    /// Without the standard namespaces.
    pub fn start_bare(cluster: &Cluster) -> Self {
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
    pub fn await_policy(&self, name: &str) {
        let serves = |replica: &Server| replica.metric("policy_ready", &format!("policy=\"{name}\"")) == 1.0;
        until("every replica to serve the policy", || self.replicas.iter().all(serves));
    }

    pub fn update_endpoints(&self) {
        self.service
            .route(self.replicas.iter().filter(|replica| replica.admin("/readyz").0 == 200).map(Server::address));
    }

    /// Runs the check once for each replica, with the API server's calls going to that one alone, on
    /// new connections.
    pub fn with_each_replica(&self, check: impl Fn(&Server)) {
        for replica in &self.replicas {
            self.service.cut();
            self.service.route([replica.address()]);
            check(replica);
        }
        self.update_endpoints();
    }

    pub fn leader(&self) -> usize {
        eventually("a leader", || {
            self.replicas.iter().position(|replica| replica.metric("leader", "") == 1.0).ok_or("none")
        })
    }
}
