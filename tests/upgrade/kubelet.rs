//! Runs the Pods that the Deployment controller makes, and routes the Service to those that are ready.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::RELEASE;
use crate::support::*;

/// Those of all containers that run, ready or not.
pub type Addresses = Arc<Mutex<Vec<String>>>;

pub struct Kubelet<'a> {
    pub addresses: Addresses,
    cluster: &'a Cluster,
    released: &'a Path,
    service: Proxy,
    /// By the name of the Pod.
    running: BTreeMap<String, Container>,
}

struct Container {
    server: Server,
    image: String,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Starting,
    Ready,
    Terminating,
}

impl<'a> Kubelet<'a> {
    /// `released` is the program in the image of the last release.
    pub fn new(cluster: &'a Cluster, released: &'a Path) -> Self {
        Self {
            addresses: Addresses::default(),
            cluster,
            released,
            service: Proxy::as_service(cluster),
            running: BTreeMap::new(),
        }
    }

    /// Works until there are just two Pods, both ready and of this version.
    #[track_caller]
    pub fn roll_out(&mut self, version: &str) {
        until(&format!("the rollout of {version}"), || {
            let pods = self.cluster.admin.list("/api/v1/namespaces/kube-provenance/pods");
            pods.iter().for_each(|pod| self.sync(pod));
            *self.addresses.lock().unwrap() = self.servers().map(Server::address).collect();
            let is_wanted =
                |container: &Container| container.state == State::Ready && container.image.ends_with(version);
            pods.len() == 2 && self.running.len() == 2 && self.running.values().all(is_wanted)
        });
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.running.values().map(|container| &container.server)
    }

    fn sync(&mut self, pod: &Value) {
        let admin = &self.cluster.admin;
        let name = pod["metadata"]["name"].as_str().unwrap();
        let is_deleted = pod["metadata"]["deletionTimestamp"].is_string();
        let Some(container) = self.running.get_mut(name) else {
            return self.running.extend((!is_deleted).then(|| self.start(pod)).flatten().map(|c| (name.to_owned(), c)));
        };
        match container.state {
            State::Terminating if container.server.has_exited() => {
                self.running.remove(name);
                admin.call("DELETE", &url_of(pod), "application/json", &json!({"gracePeriodSeconds": 0}));
            }
            State::Starting | State::Ready if is_deleted => {
                container.state = State::Terminating;
                container.server.signal("TERM");
            }
            State::Starting if container.server.admin("/readyz").0 == 200 => {
                container.state = State::Ready;
                let status =
                    json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
                admin.expect("PATCH", &format!("{}/status", url_of(pod)), "application/merge-patch+json", &status);
            }
            _ => {}
        }
        let ready = self.running.values().filter(|container| container.state == State::Ready);
        self.service.route(ready.map(|container| container.server.address()));
    }

    /// A Pod that is bound to a node is deleted gracefully. `None` if it went before that.
    fn start(&self, pod: &Value) -> Option<Container> {
        let name = &pod["metadata"]["name"];
        let binding =
            json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": "node"}});
        if self.cluster.admin.call("POST", &format!("{}/binding", url_of(pod)), "application/json", &binding).0 != 201 {
            return None;
        }
        let spec = &pod["spec"]["containers"][0];
        let image = spec["image"].as_str().unwrap().to_owned();
        let program = if image.ends_with(super::OLD) { self.released } else { BINARY.as_ref() };
        let args: Vec<_> = spec["args"].as_array().unwrap().iter().skip(1).filter_map(Value::as_str).collect();
        let kubeconfig = self.cluster.kubeconfig(&self.cluster.token_of(RELEASE, RELEASE));
        let mut server = Server::of_program(program, Some(kubeconfig), &args);
        server.spawn();
        Some(Container { server, image, state: State::Starting })
    }
}
