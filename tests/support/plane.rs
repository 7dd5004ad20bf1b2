//! A control plane: etcd and kube-apiserver. Service addresses are on loopback, so the API server dials nothing else.

use std::{fs, net::Ipv4Addr, path::Path};

use rcgen::{CertificateParams, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Client, Process, authority, etcd::Etcd, isolated, loopback, start_etcd, tool, until};

pub struct Plane {
    pub admin: Client,
    pub ip: Ipv4Addr,
    pub flags: Vec<String>,
    apiserver: Option<Process>,
    etcd: Process,
    dir: TempDir,
}

impl Plane {
    pub fn start(flags: &[&str]) -> Self {
        let ip = loopback();
        let dir = TempDir::new().unwrap();
        let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
        let authority = authority(&[]);
        let key = KeyPair::generate().unwrap();
        write("ca.crt", &authority.pem());
        write("tls.crt", &CertificateParams::new([ip.to_string()]).unwrap().signed_by(&key, &authority).unwrap().pem());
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
        let mut plane = Self { admin, ip, flags, apiserver: None, etcd, dir };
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
        command.args([
            "--advertise-address=127.0.0.1",
            "--secure-port=16443",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.96.0.0/16",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://localhost",
            "--service-account-key-file=tls.crt",
            "--service-account-signing-key-file=tls.key",
            "--disable-admission-plugins=ServiceAccount",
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
