//! A control plane: etcd and kube-apiserver. Service addresses are on loopback, so the API server dials nothing else.

use std::{fs, net::Ipv4Addr, path::Path};

use rcgen::{CertificateParams, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Network, Process, authority, etcd::Etcd, isolated, start_etcd, tool, until};

pub struct Plane {
    pub admin: Client,
    pub ip: Ipv4Addr,
    pub flags: Vec<String>,
    network: Network,
    first_service: Ipv4Addr,
    apiserver: Option<Process>,
    etcd: Process,
    dir: TempDir,
}

impl Plane {
    pub fn start(network: Network, flags: &[&str]) -> Self {
        let ip = network.address();
        let first_service = network.first_service();
        let dir = TempDir::new().unwrap();
        let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
        let authority = authority(&[]);
        let key = KeyPair::generate().unwrap();
        write("ca.crt", &authority.pem());
        let names = [ip, first_service].map(|address| address.to_string());
        write("tls.crt", &CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap().pem());
        write("tls.key", &key.serialize_pem());
        write(
            "tokens.csv",
            "admin,admin,admin,system:masters\nprovenance,provenance,provenance,system:masters\ntenant,tenant,tenant\n",
        );
        let rules = json!([{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}]);
        write("audit.json", &json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules}).to_string());

        let etcd = start_etcd(ip, dir.path());
        let admin = Client::new(&format!("https://{ip}:16443"), &authority.pem(), "admin");
        let flags = flags.iter().map(ToString::to_string).collect();
        let mut plane = Self { admin, ip, flags, network, first_service, apiserver: None, etcd, dir };
        plane.start_apiserver();
        plane
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn etcd(&self) -> Etcd {
        Etcd(self.ip)
    }

    pub fn pids(&self) -> impl Iterator<Item = u32> {
        self.apiserver.iter().chain([&self.etcd]).map(|process| process.0.id())
    }

    pub fn is_ready(&self) -> bool {
        self.admin.call("GET", "/readyz", "", &Value::Null).0 == 200
    }

    pub fn restart_etcd(&mut self, meanwhile: impl FnOnce(&Path)) {
        self.etcd.signal("TERM");
        self.etcd.0.wait().unwrap();
        meanwhile(self.dir());
        self.etcd = start_etcd(self.ip, self.dir());
    }

    pub fn stop_apiserver(&mut self) {
        self.apiserver = None;
    }

    pub fn start_apiserver(&mut self) {
        let mut command = isolated(tool("kube-apiserver"), self.dir());
        command.args([format!("--etcd-servers={}", self.etcd().url()), format!("--bind-address={}", self.ip)]);
        let [a, b, c, _] = self.first_service.octets();
        command.arg(format!("--service-cluster-ip-range={a}.{b}.{c}.0/24")).args(self.network.apiserver_flags());
        command.args([
            "--secure-port=16443",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://localhost",
            "--service-account-key-file=tls.crt",
            "--service-account-signing-key-file=tls.key",
        ]);
        let log = self.dir().join("apiserver.log");
        let mut process = Process::spawn(command.args(&self.flags), &log);
        until("the API server", || {
            assert!(process.0.try_wait().unwrap().is_none(), "{}", fs::read_to_string(&log).unwrap());
            self.is_ready()
        });
        self.apiserver = Some(process);
    }
}
