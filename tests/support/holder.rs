//! One replica of `kcp-provider`, and reading what it writes.

use std::{collections::BTreeMap, fs, net::Ipv4Addr, process::Command};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{
    Process, eventually, loopback,
    server::{admin_page, sum_of_series},
};

pub const CLEANUP: &str = "syncagent.kcp.io/cleanup";
const INFIX: &str = ".agent.kube-provenance.io/";

pub struct Holder {
    pub process: Process,
    ip: Ipv4Addr,
    log: NamedTempFile,
}

impl Holder {
    pub fn spawn(command: &mut Command) -> Self {
        let ip = loopback();
        let log = NamedTempFile::new().unwrap();
        Self { process: Process::spawn(command.arg(format!("--admin-listen={ip}:18080")), log.path()), ip, log }
    }

    pub fn ready(self) -> Self {
        self.await_readyz(200, "");
        self
    }

    #[track_caller]
    pub fn await_readyz(&self, status: u16, words: &str) {
        eventually("/readyz", || match admin_page(self.ip, "/readyz") {
            (its, text) if its == status && text.contains(words) => Ok(()),
            (its, text) => Err(format!("{its} {text}")),
        })
    }

    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        sum_of_series(&admin_page(self.ip, "/metrics").1, name, labels)
    }

    pub fn is_leader(&self) -> bool {
        self.metric("kcp_leader", "") == 1.0
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    /// It gives the Lease up.
    pub fn stop(mut self) {
        self.process.signal("TERM");
        assert!(self.process.0.wait().unwrap().success());
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("log of kcp-provider:\n{}", self.log());
        }
    }
}

/// The agents that the finalizers of `kcp-provider` name.
pub fn held_by(object: &Value) -> Vec<&str> {
    let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
    let mut agents: Vec<_> = finalizers.filter_map(|name| Some(name.as_str()?.split_once(INFIX)?.1)).collect();
    agents.sort_unstable();
    agents
}

/// The annotations of debug mode, without their prefix. The object has those of one export at most.
pub fn debug_keys(object: &Value) -> BTreeMap<&str, &str> {
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.filter_map(|(key, value)| Some((key.split_once(INFIX)?.1, value.as_str()?))).collect()
}
