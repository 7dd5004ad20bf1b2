//! etcd, and its keys as its JSON gateway gives them.

use std::{collections::BTreeMap, net::Ipv4Addr, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Process, isolated, tool};

pub fn start_etcd(ip: Ipv4Addr, dir: &Path) -> Process {
    let clients = Etcd(ip).url();
    let peers = format!("http://{ip}:12380");
    let mut etcd = isolated(tool("etcd"), dir);
    etcd.args([
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        // It elects itself after this many milliseconds.
        "--election-timeout=250",
        "--heartbeat-interval=50",
        "--quota-backend-bytes=8000000000",
        &format!("--initial-cluster=default={peers}"),
    ]);
    etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients]);
    etcd.args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers]);
    Process::spawn(&mut etcd, &dir.join("etcd.log"))
}

pub struct Etcd(pub Ipv4Addr);

/// The most that etcd takes in one transaction.
const MOST_OPERATIONS: usize = 128;

impl Etcd {
    pub fn url(&self) -> String {
        format!("http://{}:12379", self.0)
    }

    /// Each key of Kubernetes', with the revision of its last change.
    pub fn keys(&self) -> BTreeMap<String, u64> {
        self.range(json!({"keys_only": true})).iter().map(|entry| (key_of(entry), revision_of(entry))).collect()
    }

    /// Each key of Kubernetes', with its value and the revision of its last change.
    pub fn contents(&self) -> BTreeMap<String, (Vec<u8>, u64)> {
        let entries = self.range(json!({}));
        entries.iter().map(|entry| (key_of(entry), (decoded(&entry["value"]), revision_of(entry)))).collect()
    }

    /// Returns the key's new revision.
    pub fn put(&self, key: &str, value: &[u8]) -> u64 {
        let answer =
            self.call("put", json!({"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(value)}));
        answer["header"]["revision"].as_str().unwrap().parse().unwrap()
    }

    pub fn delete(&self, keys: &[&String]) {
        let deletion = |key: &&String| json!({"requestDeleteRange": {"key": BASE64_STANDARD.encode(key)}});
        for batch in keys.chunks(MOST_OPERATIONS) {
            self.call("txn", json!({"success": Vec::from_iter(batch.iter().map(deletion))}));
        }
    }

    fn range(&self, mut request: Value) -> Vec<Value> {
        request["key"] = BASE64_STANDARD.encode("/registry/").into();
        request["range_end"] = BASE64_STANDARD.encode("/registry0").into();
        serde_json::from_value(self.call("range", request)["kvs"].take()).unwrap()
    }

    fn call(&self, method: &str, request: Value) -> Value {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let mut response = agent.post(format!("{}/v3/kv/{method}", self.url())).send(request.to_string()).unwrap();
        serde_json::from_slice(&response.body_mut().with_config().limit(1 << 30).read_to_vec().unwrap()).unwrap()
    }
}

fn decoded(field: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(field.as_str().unwrap_or_default()).unwrap()
}

fn key_of(entry: &Value) -> String {
    String::from_utf8(decoded(&entry["key"])).unwrap()
}

fn revision_of(entry: &Value) -> u64 {
    entry["mod_revision"].as_str().unwrap().parse().unwrap()
}
