//! `kcp-provider`, and a provider's view. The tests play the agent, and a stand-in plays kcp's URLs.
//! `tests/copiers/kcp` has the real ones.

mod chart;
mod diagnosis;
mod hold;
mod service;
mod setup;
mod stand_in;

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::support::*;
use stand_in::{StandIn, VIRTUAL_WORKSPACE};

const WORKSPACE: &str = "consumer";
/// As e9555ad wrote it for this export.
const OURS: &str = "8e483ac5.agent.kube-provenance.io/databases";

struct Provider {
    /// The workspaces of the provider and of one consumer.
    kcp: Cluster,
    stand_in: StandIn,
    service: SharedCluster,
}

fn published_resource() -> Value {
    serde_saphyr::from_str(&fs::read_to_string(repository("examples/kcp/published-resource.yaml")).unwrap()).unwrap()
}

fn slice() -> Value {
    object("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", "databases")
}

fn binding() -> Value {
    object("apis.kcp.io/v1alpha2", "APIBinding", "databases")
}

fn claim_on_secrets(state: &str, selector: Value) -> Value {
    json!({"spec": {"permissionClaims": [{"resource": "secrets", "state": state, "selector": selector}]}})
}

fn in_workspace(object: &Value) -> Value {
    merged(object, annotations(json!({"kcp.io/cluster": WORKSPACE})))
}

fn with_finalizers(finalizers: &[&str]) -> Value {
    json!({"metadata": {"finalizers": finalizers}})
}

fn login() -> Value {
    in_workspace(&secret("shop/login", json!({})))
}

/// With the agent's finalizer.
fn order(name: &str) -> Value {
    let order = in_workspace(&object("db.example.com/v1", "Postgres", &format!("shop/{name}")));
    merged(&merged(&order, with_finalizers(&[CLEANUP])), json!({"spec": {"secretName": "login", "size": 1}}))
}

fn copy_of(name: &str) -> Value {
    let copy = object("example.org/v1", "Database", &format!("team-a/{name}"));
    merged(&copy, json!({"metadata": syncagent_markers(WORKSPACE, name), "spec": order(name)["spec"]}))
}

fn copy_of_login(user: &str) -> Value {
    secret(&format!("team-a/{user}-login"), json!({}))
}

impl Provider {
    fn start() -> Self {
        let service = Cluster::shared();
        let kcp = Cluster::start();
        let stand_in = StandIn::start(&kcp);
        for (version, kind) in
            [("v1alpha1", "APIExportEndpointSlice"), ("v1alpha2", "APIExport"), ("v1alpha2", "APIBinding")]
        {
            kcp.define(&crd(&format!("apis.kcp.io/{version}"), kind, "Cluster"));
        }
        kcp.define(&crd("db.example.com/v1", "Postgres", "Namespaced"));
        kcp.namespaces(&["shop"]);
        let keys = json!({"kcp.io/cluster": "1x2y3z", "syncagent.kcp.io/agent-name": "databases"});
        let export = json!({"metadata": {"annotations": keys}, "spec": {"resources": [{"name": "postgreses", "group": "db.example.com"}]}});
        kcp.admin.create(&merged(&object("apis.kcp.io/v1alpha2", "APIExport", "databases"), export));
        let endpoints = [json!({"url": format!("{}{VIRTUAL_WORKSPACE}", stand_in.url)})];
        let status = json!({"conditions": [{"status": "True"}], "endpoints": endpoints});
        kcp.admin.create(&merged(
            &slice(),
            json!({"spec": {"export": {"name": "databases", "path": "root:provider"}}, "status": status}),
        ));
        kcp.admin.create(&in_workspace(&merged(&binding(), claim_on_secrets("Accepted", json!({"matchAll": true})))));
        service.admin.create(&published_resource());
        Self { kcp, stand_in, service }
    }

    /// `login`, these objects that name it, and the copies of them all.
    fn synced(names: &[&str]) -> Self {
        let provider = Self::start();
        provider.kcp.admin.create(&merged(&login(), with_finalizers(&[CLEANUP])));
        for name in names {
            provider.kcp.admin.create(&order(name));
            [copy_of(name), copy_of_login(name)].iter().for_each(|copy| drop(provider.service.admin.create(copy)));
        }
        provider
    }

    /// Adds the endpoint of a shard that refuses connections.
    fn add_dead_shard(&self) {
        let urls = [format!("http://{}:9", loopback()), self.stand_in.url.clone()];
        let endpoints = urls.map(|url| json!({"url": format!("{url}{VIRTUAL_WORKSPACE}")}));
        self.kcp.admin.patch(&slice(), json!({"status": {"endpoints": endpoints}}));
    }

    fn context(&self) -> Context {
        Context { server: format!("{}/clusters/1x2y3z", self.stand_in.url), ..self.kcp.context("provenance") }
    }

    fn kubeconfig(&self) -> PathBuf {
        self.kcp.kubeconfig_of(&[("provider", self.context())])
    }

    fn command(&self, args: &str) -> Command {
        let mut command = isolated(BINARY, self.kcp.dir());
        command.env("KUBECONFIG", self.kubeconfig()).args(["kcp-provider", "databases"]).args(args.split_whitespace());
        command
    }

    fn spawn(&self, args: &str) -> Holder {
        let mut command = self.command(&format!("--agent=databases --lease-duration=2s {args}"));
        Holder::spawn(command.arg("--service-kubeconfig").arg(self.service.kubeconfig("admin")))
    }

    /// Returns once `login` is held.
    fn hold(&self, args: &str) -> Holder {
        let holder = self.spawn(&format!("--reference=postgres:spec.secretName {args}"));
        self.await_hold(&login());
        holder
    }

    fn await_hold(&self, object: &Value) -> Value {
        self.kcp.admin.when(object, "held", |now| held_by(now) == ["databases"])
    }

    /// Gives the leader later work, and waits until that is done.
    fn await_later_work(&self) {
        let later = self.kcp.admin.create(&merged(&order("zz"), json!({"spec": null})));
        self.await_hold(&later);
        self.kcp.admin.patch(&later, with_finalizers(&[OURS]));
        self.kcp.admin.delete(&later);
        self.kcp.admin.when_gone(&later);
    }

    fn cli(&self, line: &str) -> Ran {
        let line = format!("{line} --kcp-context provider --kcp-export databases");
        let contexts = [("service", self.service.context("admin")), ("provider", self.context())];
        self.service.cli_among(&contexts, &Vec::from_iter(line.split(' ')))
    }
}
