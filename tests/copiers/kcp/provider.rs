//! kcp, a service cluster with our server, and two APIExports, each with its agent and its `kcp-provider`.

use std::{fs, net::Ipv4Addr, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{
    lab::{Lab, assert_on_loopback, file_of, install},
    support::*,
};

pub struct Export {
    pub name: &'static str,
    /// Its agent's ServiceAccount in `kcp-system`.
    pub account: &'static str,
    /// API version and kind, on the service cluster and in kcp.
    pub local: (&'static str, &'static str),
    pub published: (&'static str, &'static str),
    /// Where its copies go.
    pub namespace: &'static str,
}

pub const DATABASES: Export = Export {
    name: "databases",
    account: "api-syncagent",
    local: ("example.org/v1", "Database"),
    published: ("db.example.com/v1", "Postgres"),
    namespace: "team-a",
};
pub const QUEUES: Export = Export {
    name: "queues",
    account: "queues",
    local: ("example.org/v1", "Queue"),
    published: ("example.org/v1", "Queue"),
    namespace: "team-b",
};
pub const BOTH: [Export; 2] = [DATABASES, QUEUES];

pub struct Provider {
    holders: Vec<Process>,
    /// Dropped in order, so the agents stop before kcp, and kcp before its etcd.
    others: Vec<Process>,
    ip: Ipv4Addr,
    authority: String,
    id: String,
    pub lab: Lab,
}

pub struct Consumer {
    pub id: String,
    pub client: Client,
    pub workspace: Value,
}

pub fn binding(export: &Export) -> Value {
    object("apis.kcp.io/v1alpha2", "APIBinding", export.name)
}

/// An example, for this export.
fn documents(file: &str, export: &Export) -> Vec<Value> {
    let text = fs::read_to_string(repository(&format!("examples/kcp/{file}.yaml"))).unwrap();
    serde_saphyr::from_multiple(
        &text.replace(DATABASES.name, export.name).replace(DATABASES.namespace, export.namespace),
    )
    .unwrap()
}

fn cluster_admin(subject: Value) -> Value {
    let name = subject["name"].as_str().unwrap();
    let body = json!({"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"}, "subjects": [subject]});
    merged(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name), body)
}

impl Provider {
    pub fn start() -> Self {
        let mut provider = Self::start_kcp();
        provider.client(&provider.id).create(&cluster_admin(json!({"kind": "User", "name": "api-syncagent"})));
        install(&provider.lab.cluster, &file_of("api-syncagent", "manifests.yaml"), "kcp-system");
        BOTH.iter().for_each(|export| provider.publish(export));
        provider.start_holding();
        provider.others.iter().for_each(|process| assert_on_loopback("kcp or an agent", process));
        provider
    }

    /// The export is as its agent would make it. No agent runs, and no `kcp-provider` yet.
    pub fn without_agent(export: &Export) -> Self {
        let provider = Self::start_kcp();
        let home = provider.client(&provider.id);
        let name = export.name;
        let mut spec = crd(export.published.0, export.published.1, "Namespaced")["spec"].take();
        spec["versions"][0]["schema"] = spec["versions"][0]["schema"]["openAPIV3Schema"].take();
        spec["names"]["singular"] = export.published.1.to_lowercase().into();
        spec["names"]["listKind"] = format!("{}List", export.published.1).into();
        let schema = format!("v1.{name}.{}", spec["group"].as_str().unwrap());
        home.create(&merged(&object("apis.kcp.io/v1alpha1", "APIResourceSchema", &schema), json!({"spec": spec})));
        let resources = [json!({"name": name, "group": spec["group"], "schema": schema, "storage": {"crd": {}}})];
        let claims = [json!({"resource": "secrets", "verbs": ["*"]})];
        let body = json!({"spec": {"resources": resources, "permissionClaims": claims}});
        home.create(&merged(&object("apis.kcp.io/v1alpha2", "APIExport", name), body));
        provider.offer(export);
        provider.others.iter().for_each(|process| assert_on_loopback("kcp", process));
        provider
    }

    fn offer(&self, export: &Export) {
        let home = self.client(&self.id);
        let slice = object("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", export.name);
        home.try_create(&merged(&slice, json!({"spec": {"export": {"name": export.name}}})));
        documents("rbac", export).iter().for_each(|document| drop(home.create(document)));
    }

    fn start_kcp() -> Self {
        file_of("kcp", "kcp");
        let lab = Lab::start(&[]);
        let ip = loopback();
        let authority = authority(&[]);
        let dir = lab.cluster.dir().join("kcp");
        issue(&dir, &authority, &ip.to_string());
        let chain = fs::read_to_string(dir.join("tls.crt")).unwrap() + &authority.pem();
        fs::write(dir.join("tls.crt"), chain).unwrap();
        let tokens = "admin,admin,admin,system:kcp:admin\nagent,api-syncagent,agent\nprovenance,kube-provenance,provenance\ntenant,tenant,tenant\n";
        fs::write(dir.join("tokens.csv"), tokens).unwrap();

        let etcd = start_etcd(ip, &dir);
        let mut kcp = isolated(file_of("kcp", "kcp"), &dir);
        kcp.args([
            "start",
            "--token-auth-file=tokens.csv",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
        ]);
        kcp.args([
            format!("--bind-address={ip}"),
            "--secure-port=16443".into(),
            format!("--etcd-servers=http://{ip}:12379"),
        ]);
        let others = vec![Process::spawn(&mut kcp, &lab.cluster.dir().join("kcp.log")), etcd];
        let mut provider = Self { holders: Vec::new(), others, ip, authority: authority.pem(), id: String::new(), lab };
        until("kcp", || provider.client("root").call("GET", "/readyz", "", &Value::Null).0 == 200);

        provider.id = provider.workspace("provider").id;
        provider
    }

    pub fn root(&self) -> Client {
        self.client("root")
    }

    /// Our CRD and our server in the provider's own workspace, with a client for that.
    pub fn install_server(&self) -> (Server, Client) {
        let home = self.client(&self.id);
        let definition = home.create(&serde_saphyr::from_str(&self.lab.cluster.cli(&["crd"]).ok()).unwrap());
        home.when(&definition, "established", |now| now["status"]["conditions"].to_string().contains("Established"));
        (Server::registering(self.kubeconfig("admin"), &[]), home)
    }

    fn client(&self, workspace: &str) -> Client {
        Client::new(&self.url(workspace), &self.authority, "admin")
    }

    fn url(&self, workspace: &str) -> String {
        format!("https://{}:16443/clusters/{workspace}", self.ip)
    }

    pub fn context(&self, workspace: &str, token: &'static str) -> Context {
        Context {
            server: self.url(workspace),
            authority: self.lab.cluster.dir().join("kcp/ca.crt"),
            token: token.into(),
        }
    }

    fn kubeconfig(&self, token: &'static str) -> PathBuf {
        self.lab.cluster.kubeconfig_of(&[("provider", self.context(&self.id, token))])
    }

    fn workspace(&self, name: &str) -> Consumer {
        let root = self.client("root");
        let workspace = object("tenancy.kcp.io/v1alpha1", "Workspace", name);
        eventually("the workspace", || {
            Some(root.try_create(&workspace)).filter(|(status, _)| *status == 201).ok_or("refused")
        });
        let workspace = root.when(&workspace, "ready", |now| now["status"]["phase"] == "Ready");
        let id = workspace["spec"]["cluster"].as_str().unwrap().to_owned();
        Consumer { client: self.client(&id), id, workspace }
    }

    fn publish(&mut self, export: &Export) {
        let cluster = &self.lab.cluster;
        let home = self.client(&self.id);
        let name = export.name;
        home.create(&object("apis.kcp.io/v1alpha2", "APIExport", name));
        self.offer(export);

        cluster.define(&crd(export.local.0, export.local.1, "Namespaced"));
        let mut published = merged(&documents("published-resource", export)[0], labels(json!({"export": name})));
        if export.local == export.published {
            published = merged(&published, json!({"spec": {"resource": {"kind": export.local.1}, "projection": null}}));
        }
        cluster.admin.create(&published);
        cluster.admin.create(&object("v1", "ServiceAccount", &format!("kcp-system/{}", export.account)));
        cluster.admin.create(&cluster_admin(
            json!({"kind": "ServiceAccount", "namespace": "kcp-system", "name": export.account}),
        ));

        let mut agent = isolated(file_of("api-syncagent", "api-syncagent"), cluster.dir());
        agent.args(["--agent-name", name, "--apiexportendpointslice-ref", name, "--namespace=kcp-system"]);
        agent.args(["--enable-leader-election=false", "--health-address=0", "--metrics-address=0"]);
        agent.arg(format!("--published-resource-selector=export={name}"));
        agent.arg("--kcp-kubeconfig").arg(self.kubeconfig("agent"));
        agent.arg("--kubeconfig").arg(cluster.kubeconfig(&cluster.token_of("kcp-system", export.account)));
        self.others.insert(0, Process::spawn(&mut agent, &cluster.dir().join(format!("agent-{name}.log"))));
        home.when(&object("apis.kcp.io/v1alpha2", "APIExport", name), "filled", |now| {
            now["spec"]["resources"].is_array()
        });
    }

    pub fn kcp_provider(&self, export: &Export) -> Command {
        let mut command = isolated(BINARY, self.lab.cluster.dir());
        command.env("KUBECONFIG", self.kubeconfig("provenance")).args(["kcp-provider", export.name]);
        command
    }

    pub fn start_holding(&mut self) {
        BOTH.iter().for_each(|export| self.start_holding_for(export, &[]));
    }

    pub fn start_holding_for(&mut self, export: &Export, args: &[&str]) {
        let mut command = self.kcp_provider(export);
        command.args(["--agent", export.name, "--reference", &format!("{}:spec.secretName", export.published.1)]);
        command.arg(format!("--admin-listen={}:18080", loopback())).args(args);
        self.holders.push(Process::spawn(&mut command, &self.lab.cluster.dir().join("holders.log")));
    }

    pub fn stop_holding(&mut self) {
        self.holders.clear();
    }

    /// A workspace with the namespace `shop`, which binds these exports and accepts all that they claim.
    pub fn consumer(&self, name: &str, exports: &[Export]) -> Consumer {
        let consumer = self.workspace(name);
        consumer.client.create(&namespace("shop"));
        for export in exports {
            let stored = self.client(&self.id).get(&object("apis.kcp.io/v1alpha2", "APIExport", export.name));
            let accept = |claim| merged(claim, json!({"state": "Accepted", "selector": {"matchAll": true}}));
            let claims: Vec<_> = stored["spec"]["permissionClaims"].as_array().unwrap().iter().map(accept).collect();
            let spec =
                json!({"reference": {"export": {"path": self.id, "name": export.name}}, "permissionClaims": claims});
            let bound = consumer.client.create(&merged(&binding(export), json!({"spec": spec})));
            consumer.client.when(&bound, "bound", |now| now["status"]["phase"] == "Bound");
        }
        consumer
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        for name in ["kcp", "agent-databases", "agent-queues", "holders"].iter().filter(|_| std::thread::panicking()) {
            let log = fs::read_to_string(self.lab.cluster.dir().join(format!("{name}.log"))).unwrap_or_default();
            eprintln!(
                "log of {name}:\n{}",
                Vec::from_iter(log.lines().skip(log.lines().count().saturating_sub(12))).join("\n")
            );
        }
    }
}
