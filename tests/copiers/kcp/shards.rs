//! A real kcp: one or two shards on one etcd, behind its front proxy.

use std::{fs, net::Ipv4Addr, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    lab::{assert_on_loopback, file_of},
    support::*,
};

pub const ROOT: &str = "root";
pub const SECOND: &str = "second";
const FRONT_PORT: u16 = 16443;
/// `owner` administers the provider's workspace, and no other.
const TOKENS: &str = "admin,admin,admin,system:kcp:admin\nshards,shards,shards,system:masters\n\
    agent,api-syncagent,agent\nprovenance,kube-provenance,provenance\nowner,owner,owner\ntenant,tenant,tenant\n";

pub struct Kcp {
    second: Option<Process>,
    /// Dropped in order, so etcd stops last.
    processes: Vec<Process>,
    ip: Ipv4Addr,
    authority: String,
    dir: TempDir,
}

pub struct Workspace {
    pub id: String,
    /// An administrator's.
    pub client: Client,
    pub object: Value,
}

pub fn binding(export: &str) -> Value {
    object("apis.kcp.io/v1alpha2", "APIBinding", export)
}

pub fn export(name: &str) -> Value {
    object("apis.kcp.io/v1alpha2", "APIExport", name)
}

/// A new kind, or a new workspace, takes a moment to accept objects.
pub fn create_patiently(client: &Client, object: &Value) -> Value {
    eventually("the creation", || match client.try_create(object) {
        (201, created) => Ok(created),
        (_, refusal) => Err(refusal),
    })
}

impl Kcp {
    pub fn start() -> Self {
        let ip = loopback();
        let dir = TempDir::new().unwrap();
        let authority = authority(&[]);
        issue(dir.path(), &authority, &ip.to_string());
        let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
        write("tls.crt", &(fs::read_to_string(dir.path().join("tls.crt")).unwrap() + &authority.pem()));
        write("tokens.csv", TOKENS);
        for (name, port) in [("root", FRONT_PORT + 1), ("front", FRONT_PORT)] {
            let cluster = json!({"server": format!("https://{ip}:{port}"), "certificate-authority": "ca.crt"});
            let contexts = ["shard-base", "system:admin"]
                .map(|name| json!({"name": name, "context": {"cluster": "kcp", "user": "kcp"}}));
            let config = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "shard-base", "contexts": contexts,
                "clusters": [{"name": "kcp", "cluster": cluster}], "users": [{"name": "kcp", "user": {"token": "shards"}}],
            });
            write(&format!("{name}.kubeconfig"), &config.to_string());
        }
        let mapping = json!([{
            "path": "/clusters/", "backend": format!("https://{ip}:{}", FRONT_PORT + 1),
            "backend_server_ca": "ca.crt", "proxy_client_cert": "tls.crt", "proxy_client_key": "tls.key",
        }]);
        write("mapping.json", &mapping.to_string());

        let processes = vec![start_etcd(ip, dir.path())];
        let mut kcp = Self { second: None, processes, ip, authority: authority.pem(), dir };
        kcp.processes.insert(0, kcp.run(ROOT, FRONT_PORT + 1, &mut kcp.shard(ROOT, FRONT_PORT + 1)));
        let mut proxy = isolated(file_of("kcp", "kcp-front-proxy"), kcp.dir.path());
        proxy.args([
            "--mapping-file=mapping.json",
            "--root-kubeconfig=root.kubeconfig",
            "--shards-kubeconfig=root.kubeconfig",
        ]);
        kcp.processes.insert(0, kcp.run("proxy", FRONT_PORT, &mut proxy));
        kcp
    }

    pub fn start_second_shard(&mut self) {
        let mut shard = self.shard(SECOND, FRONT_PORT + 2);
        shard.args(["--root-shard-kubeconfig-file=root.kubeconfig", "--cache-kubeconfig=root.kubeconfig"]);
        self.second = Some(self.run(SECOND, FRONT_PORT + 2, &mut shard));
    }

    pub fn stop_second_shard(&mut self) {
        self.second = None;
    }

    fn shard(&self, name: &str, port: u16) -> Command {
        let ip = self.ip;
        let mut shard = isolated(file_of("kcp", "kcp"), self.dir.path());
        shard.args(["start", "--token-auth-file=tokens.csv", "--shard-virtual-workspace-ca-file=ca.crt"]);
        shard.args([
            "--logical-cluster-admin-kubeconfig=root.kubeconfig",
            "--external-logical-cluster-admin-kubeconfig=front.kubeconfig",
        ]);
        shard.args([
            format!("--shard-name={name}"),
            format!("--etcd-servers=http://{ip}:12379"),
            format!("--etcd-prefix=/{name}"),
            format!("--shard-base-url=https://{ip}:{port}"),
            format!("--shard-external-url=https://{ip}:{FRONT_PORT}"),
        ]);
        shard
    }

    fn run(&self, name: &str, port: u16, command: &mut Command) -> Process {
        command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"]);
        command.args([
            format!("--root-directory={name}"),
            format!("--bind-address={}", self.ip),
            format!("--secure-port={port}"),
        ]);
        let process = Process::spawn(command, &self.dir.path().join(format!("{name}.log")));
        let client = Client::new(&format!("https://{}:{port}", self.ip), &self.authority, "shards");
        until(name, || client.call("GET", "/readyz", "", &Value::Null).0 == 200);
        assert_on_loopback(name, &process);
        process
    }

    fn url(&self, workspace: &str) -> String {
        format!("https://{}:{FRONT_PORT}/clusters/{workspace}", self.ip)
    }

    pub fn client(&self, workspace: &str) -> Client {
        Client::new(&self.url(workspace), &self.authority, "admin")
    }

    pub fn context(&self, workspace: &str, token: &str) -> Context {
        Context { server: self.url(workspace), authority: self.dir.path().join("ca.crt"), token: token.into() }
    }

    pub fn workspace(&self, name: &str, shard: &str) -> Workspace {
        let root = self.client(ROOT);
        let spec = json!({"spec": {"location": {"selector": {"matchLabels": {"name": shard}}}}});
        let created = create_patiently(&root, &merged(&object("tenancy.kcp.io/v1alpha1", "Workspace", name), spec));
        let object = root.when(&created, "ready", |now| now["status"]["phase"] == "Ready");
        let id = object["spec"]["cluster"].as_str().unwrap().to_owned();
        Workspace { client: self.client(&id), id, object }
    }

    /// A workspace with the namespace `shop`, which binds these exports and accepts all that they claim.
    pub fn consumer(&self, name: &str, shard: &str, provider: &Workspace, exports: &[&str]) -> Workspace {
        let consumer = self.workspace(name, shard);
        create_patiently(&consumer.client, &namespace("shop"));
        for name in exports {
            let stored = provider.client.get(&export(name));
            let accept = |claim| merged(claim, json!({"state": "Accepted", "selector": {"matchAll": true}}));
            let claims: Vec<_> = stored["spec"]["permissionClaims"].as_array().unwrap().iter().map(accept).collect();
            let spec =
                json!({"reference": {"export": {"path": provider.id, "name": name}}, "permissionClaims": claims});
            let bound = create_patiently(&consumer.client, &merged(&binding(name), json!({"spec": spec})));
            consumer.client.when(&bound, "bound", |now| now["status"]["phase"] == "Bound");
        }
        consumer
    }
}
