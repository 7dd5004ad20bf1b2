//! Four copiers, a tenant who types any marker or key of ours, and two replicas that lag and crash.
//! After each seeded run, the promises must hold.

mod events;
mod promises;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const TENANT_NAMESPACES: [&str; 2] = ["team-a", "team-b"];
/// Each has a source of every name, which permits every kind of copy.
const SOURCE_NAMESPACES: [&str; 2] = ["platform", "elsewhere"];
/// Its Secrets permit nothing, and no agent copies them.
const VAULT: &str = "vault";
/// In an annotation of the vault's Secrets that the policies would propagate.
const HIDDEN: &str = "hidden-value";
const NAMES: [&str; 2] = ["s0", "s1"];
/// Each is the name of a policy, of its agent and of its user.
const AGENTS: [&str; 4] = ["kubernetes-replicator", "reflector", "kyverno", "owner"];
const STEPS: usize = 80;

/// `RANDOM_RUNS=200` searches further.
#[test]
fn the_promises_hold_after_any_run() {
    let runs = std::env::var("RANDOM_RUNS").map_or(6, |runs| runs.parse().unwrap());
    let mut run = Run::start();
    let all = BTreeSet::from(["held", "inferred", "witnessed"].map(String::from));
    // What a seed leads to also depends on timing, so more are tried until the checks have met everything.
    for seed in 1..=runs + 20 {
        if seed > runs && run.seen == all {
            break;
        }
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        (0..STEPS).for_each(|_| run.step(&mut random));
        run.settle();
        run.assert_no_wrong_origin();
        run.assert_private();
        run.assert_stable();
        run.assert_a_way_out();
    }
    assert_eq!(run.seen, all, "the runs are too tame");
}

struct Run {
    installation: Installation,
    /// From each replica to the API server.
    links: [Proxy; 2],
    cluster: Cluster,
    /// By `namespace/name` of the copy and by agent, the uid of each source that a record may name as witnessed.
    copied_from: BTreeMap<(String, &'static str), Copied>,
    /// Secrets that were deleted while held, by a referrer that has existed ever since.
    pinned: BTreeSet<String>,
    /// Records that the tenant has seen, and may type again.
    records: Vec<String>,
    /// What the checks have met, over all runs.
    seen: BTreeSet<String>,
}

#[derive(Default)]
struct Copied {
    ever: BTreeSet<String>,
    /// Since the last write that a replica is known to have answered. `None` once the tenant has edited the copy.
    lately: Option<BTreeSet<String>>,
}

fn source(namespace: &str, name: &str) -> Value {
    let permissions = json!({
        REPLICATE_TO: "team-.*",
        "replicator.v1.mittwald.de/replication-allowed": "true",
        "replicator.v1.mittwald.de/replication-allowed-namespaces": "team-.*",
        "reflector.v1.k8s.emberstack.com/reflection-allowed": "true",
    });
    let annotations = if namespace == VAULT { json!({"example.com/note": HIDDEN}) } else { permissions };
    secret(&format!("{namespace}/{name}"), json!({"annotations": annotations}))
}

fn database(place: &str) -> Value {
    merged(&object("example.org/v1", "Database", place), json!({"spec": {"secret": place.split('/').nth(1)}}))
}

fn spec(agent: &str, tier: &str, holds_copies: bool) -> Value {
    let spec = json!({
        "profile": agent,
        "agent": {"users": [agent]},
        "resources": ["secrets"],
        "template": labels(json!({format!("tier-{agent}"): tier})),
        "propagate": {"annotations": ["example.com/*"]},
        "finalizer": {"copies": holds_copies && agent != "kyverno"},
    });
    let references = json!([{"from": "databases.example.org", "to": "secrets", "namePath": "spec.secret"}]);
    let by_owner = json!({"source": {"resource": "databases.example.org"}, "finalizer": {"references": references}});
    if agent == "owner" { merged(&spec, by_owner) } else { spec }
}

impl Run {
    fn start() -> Self {
        let cluster = Cluster::bare(&[]);
        cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
        let rules = json!([{"apiGroups": ["example.org"], "resources": ["databases"], "verbs": ["list", "watch"]}]);
        helm(
            &cluster,
            &["install", RELEASE, &chart(), "--create-namespace", &format!("--set-json=rbac.extraRules={rules}")],
        );
        let addresses = [(); 2].map(|()| format!("{}:16443", loopback()));
        let links = addresses.each_ref().map(|address| Proxy::listen(address));
        links.iter().for_each(|link| link.route([cluster.address()]));
        let installation = Installation::start_via(&cluster, [&addresses[0], &addresses[1]], &["--repair-rate=500"]);

        cluster.namespaces(&[VAULT]);
        for namespace in SOURCE_NAMESPACES.into_iter().chain([VAULT]) {
            NAMES.iter().for_each(|name| drop(cluster.admin.create(&source(namespace, name))));
        }
        for agent in AGENTS {
            cluster.serve(agent, spec(agent, "gold", true));
            installation.await_policy(agent);
        }
        let (copied_from, pinned, records, seen) = Default::default();
        Self { installation, links, cluster, copied_from, pinned, records, seen }
    }

    fn secrets(&self) -> Vec<Value> {
        let list = |namespace| self.cluster.admin.list(&format!("/api/v1/namespaces/{namespace}/secrets"));
        TENANT_NAMESPACES.into_iter().flat_map(list).collect()
    }

    /// Ends every fault, and waits until repair has nothing left to do.
    fn settle(&mut self) {
        self.links.iter().for_each(|link| link.hold(false));
        self.installation.replicas.iter_mut().filter(|replica| replica.process.is_none()).for_each(Server::start);
        self.installation.update_endpoints();
        for policy in self.cluster.admin.list("/apis/kube-provenance.io/v1alpha1/provenancepolicies") {
            self.cluster.await_ready(&policy);
            self.installation.await_policy(policy["metadata"]["name"].as_str().unwrap());
        }
        self.await_repair();
    }

    fn await_repair(&self) {
        // Only the leader has a queue, and the Lease may still be moving.
        self.installation
            .replicas
            .iter()
            .for_each(|replica| replica.await_repair(&self.cluster, &source(VAULT, "any")));
    }
}
