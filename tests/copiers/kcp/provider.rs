//! kcp, a service cluster, and the provider's APIExports, each with its agent.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::shards::{Kcp, ROOT, SECOND, Workspace, create_patiently, export};
use crate::{
    lab::{assert_on_loopback, file_of, install},
    support::*,
};

pub struct Export {
    pub name: &'static str,
    /// Its agent's ServiceAccount in `kcp-system`.
    pub account: &'static str,
    /// API version and kind, on the service cluster and in kcp.
    pub local: (&'static str, &'static str),
    pub published: (&'static str, &'static str),
}

pub const DATABASES: Export = Export {
    name: "databases",
    account: "api-syncagent",
    local: ("example.org/v1", "Database"),
    published: ("db.example.com/v1", "Postgres"),
};
pub const QUEUES: Export = Export {
    name: "queues",
    account: "queues",
    local: ("example.org/v1", "Queue"),
    published: ("example.org/v1", "Queue"),
};
pub const BOTH: [Export; 2] = [DATABASES, QUEUES];

pub struct Provider {
    agents: BTreeMap<&'static str, Vec<Process>>,
    /// What follows the export's name in that of each slice that gets an agent.
    slice_suffixes: Vec<String>,
    pub home: Workspace,
    pub kcp: Kcp,
    pub cluster: Cluster,
}

pub fn login() -> Value {
    secret("shop/login", json!({}))
}

impl Export {
    pub fn order(&self, name: &str, secret: &str) -> Value {
        let spec = json!({"spec": {"secretName": secret, "size": 1}});
        merged(&object(self.published.0, self.published.1, &format!("shop/{name}")), spec)
    }

    pub fn orders(&self) -> Value {
        self.order("orders", "login")
    }

    pub fn documents(&self, example: &str) -> Vec<Value> {
        let text = fs::read_to_string(repository(&format!("examples/kcp/{example}.yaml"))).unwrap();
        serde_saphyr::from_multiple(&text.replace(DATABASES.name, self.name)).unwrap()
    }

    /// The example. Two agents' copies of related resources must not have one name.
    pub fn published_resource(&self) -> Value {
        let published = merged(&self.documents("published-resource")[0], labels(json!({"export": self.name})));
        let naming = json!({"namespace": "{{ .ClusterName }}-queues"});
        match self.local == self.published {
            true => merged(
                &published,
                json!({"spec": {"resource": {"kind": self.local.1}, "projection": null, "naming": naming}}),
            ),
            false => published,
        }
    }

    /// The example, as someone who has not heard of us would write it.
    pub fn unedited_resource(&self) -> Value {
        let mut published = self.published_resource();
        for related in published["spec"]["related"].as_array_mut().unwrap() {
            *related = merged(related, json!({"watch": null, "mutation": null}));
        }
        published
    }

    pub fn definition(&self, scope: &str) -> Value {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let fields =
            json!({"secretName": {"type": "string"}, "size": {"type": "integer", "maximum": 100}, "options": open});
        let schema =
            json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}, "status": open}});
        let mut definition = crd(self.local.0, self.local.1, scope);
        let version = json!({"schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}});
        definition["spec"]["versions"][0] = merged(&json!({"name": "v1", "served": true, "storage": true}), version);
        definition
    }
}

fn cluster_admin(subject: Value) -> Value {
    let name = subject["name"].as_str().unwrap();
    let body = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [subject]});
    merged(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name), body)
}

impl Provider {
    pub fn start(cluster: Cluster) -> Self {
        let kcp = Kcp::start();
        let home = kcp.workspace("provider", ROOT);
        for user in ["api-syncagent", "owner"] {
            create_patiently(&home.client, &cluster_admin(json!({"kind": "User", "name": user})));
        }
        install(&cluster, &file_of("api-syncagent", "manifests.yaml"), "kcp-system");
        Self { agents: BTreeMap::new(), slice_suffixes: vec![String::new()], home, kcp, cluster }
    }

    /// Starts the export's agent, and waits until that has filled the export.
    pub fn publish(&mut self, its: &Export, scope: &str, published: &Value) {
        self.home.client.create(&export(its.name));
        self.home.client.when(&object("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", its.name), "made", |_| true);
        self.cluster.define(&its.definition(scope));
        self.cluster.admin.create(published);
        self.cluster.admin.create(&object("v1", "ServiceAccount", &format!("kcp-system/{}", its.account)));
        self.cluster
            .admin
            .create(&cluster_admin(json!({"kind": "ServiceAccount", "namespace": "kcp-system", "name": its.account})));
        self.start_agent(its);
        self.home.client.when(&export(its.name), "filled", |now| now["spec"]["resources"].is_array());
        assert_on_loopback("the agent", &self.agents[its.name][0]);
    }

    pub fn grant(&self, its: &Export) {
        its.documents("rbac").iter().for_each(|document| drop(self.home.client.create(document)));
    }

    /// Before 0.6, an agent serves only the first endpoint of its slice. So each gets a process and a slice for each
    /// shard, while we go on with the slice for all.
    pub fn add_second_shard(&mut self, exports: &[Export]) {
        self.kcp.start_second_shard();
        for shard in [ROOT, SECOND] {
            let selector = json!({"spec": {"selector": {"matchLabels": {"name": shard}}}});
            self.home.client.create(&merged(&object("topology.kcp.io/v1alpha1", "Partition", shard), selector));
            for its in exports {
                let slice = object("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", &format!("{}-{shard}", its.name));
                let spec = json!({"export": {"path": self.home.id, "name": its.name}, "partition": shard});
                self.home.client.create(&merged(&slice, json!({"spec": spec})));
            }
        }
        self.slice_suffixes = [ROOT, SECOND].map(|shard| format!("-{shard}")).into();
        exports.iter().for_each(|its| self.start_agent(its));
    }

    pub fn start_agent(&mut self, its: &Export) {
        self.stop_agent(its);
        let processes = self.slice_suffixes.iter().map(|suffix| self.agent(its, &format!("{}{suffix}", its.name)));
        self.agents.insert(its.name, processes.collect());
    }

    fn agent(&self, Export { name, account, .. }: &Export, slice: &str) -> Process {
        let cluster = &self.cluster;
        let mut agent = isolated(file_of("api-syncagent", "api-syncagent"), cluster.dir());
        agent.args(["--agent-name", name, "--apiexportendpointslice-ref", slice, "--namespace=kcp-system"]);
        agent.args(["--enable-leader-election=false", "--health-address=0", "--metrics-address=0"]);
        agent.arg(format!("--published-resource-selector=export={name}"));
        agent.arg("--kcp-kubeconfig").arg(self.kubeconfig("agent"));
        agent.arg("--kubeconfig").arg(cluster.kubeconfig(&cluster.token_of("kcp-system", account)));
        Process::spawn(&mut agent, &cluster.dir().join(format!("agent-{name}.log")))
    }

    pub fn stop_agent(&mut self, its: &Export) {
        self.agents.remove(its.name);
    }

    /// For the provider's workspace.
    pub fn kubeconfig(&self, token: &str) -> PathBuf {
        self.cluster.kubeconfig_of(&[("provider", self.kcp.context(&self.home.id, token))])
    }

    /// The contexts of someone who administers the service cluster, and in kcp only the provider's workspace.
    pub fn contexts(&self) -> [(&'static str, Context); 2] {
        [("service", self.cluster.context("admin")), ("provider", self.kcp.context(&self.home.id, "owner"))]
    }

    /// With a provider's own rights, through every export.
    pub fn cli(&self, line: &str) -> Ran {
        let exports = self.home.client.list("/apis/apis.kcp.io/v1alpha2/apiexports");
        let exports = String::from_iter(
            exports.iter().map(|it| format!(" --kcp-export {}", it["metadata"]["name"].as_str().unwrap())),
        );
        let line = format!("{line} --kcp-context provider{exports}");
        self.cluster.cli_among(&self.contexts(), &Vec::from_iter(line.split(' ')))
    }

    pub fn kcp_provider(&self, its: &Export) -> Command {
        let mut command = isolated(BINARY, self.cluster.dir());
        command.env("KUBECONFIG", self.kubeconfig("provenance")).args(["kcp-provider", its.name]);
        command
    }

    pub fn hold(&self, its: &Export, args: &[&str]) -> Holder {
        let mut command = self.kcp_provider(its);
        command.args(["--agent", its.name, "--reference", &format!("{}:spec.secretName", its.published.1)]);
        command.arg("--service-kubeconfig").arg(self.cluster.kubeconfig("provenance"));
        Holder::spawn(command.arg("--lease-duration=6s").args(args)).ready()
    }

    pub fn consumer(&self, name: &str, shard: &str, exports: &[Export]) -> Workspace {
        self.kcp.consumer(name, shard, &self.home, &Vec::from_iter(exports.iter().map(|it| it.name)))
    }

    /// Its Secret is held for one object of each export, and all of them have their copies.
    pub fn customer(&self, name: &str, shard: &str, exports: &[Export]) -> Workspace {
        let consumer = self.consumer(name, shard, exports);
        consumer.client.create(&login());
        exports.iter().for_each(|its| drop(create_patiently(&consumer.client, &its.orders())));
        consumer.client.when(&login(), "held", |now| held_by(now).len() == exports.len());
        exports.iter().for_each(|its| drop(self.copies_of(&consumer, its, "orders")));
        consumer
    }

    pub fn copy_of(&self, consumer: &Workspace, its: &Export, name: &str) -> Value {
        let plural = format!("/apis/{}/{}", its.local.0, its.name);
        let is_its = |copy: &Value| {
            label(copy, "syncagent.kcp.io/remote-object-cluster") == Some(&consumer.id)
                && annotation(copy, "syncagent.kcp.io/remote-object-name") == Some(name)
        };
        eventually("the copy", || self.cluster.admin.list(&plural).into_iter().find(is_its).ok_or("none"))
    }

    /// The consumer's object and its Secret, as the agent has copied them.
    pub fn copies_of(&self, consumer: &Workspace, its: &Export, name: &str) -> [Value; 2] {
        let copy = self.copy_of(consumer, its, name);
        let related = self.cluster.admin.when(&secret_beside(&copy, "login"), "copied", |_| true);
        [copy, related]
    }
}

pub fn secret_beside(copy: &Value, suffix: &str) -> Value {
    let [namespace, name] = ["namespace", "name"].map(|field| copy["metadata"][field].as_str().unwrap());
    secret(&format!("{namespace}/{name}-{suffix}"), json!({}))
}

impl Drop for Provider {
    fn drop(&mut self) {
        for name in self.agents.keys().filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.cluster.dir().join(format!("agent-{name}.log"))).unwrap_or_default();
            eprintln!(
                "log of {name}:\n{}",
                Vec::from_iter(log.lines().skip(log.lines().count().saturating_sub(4))).join("\n")
            );
        }
    }
}
