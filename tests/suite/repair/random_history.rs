//! Random writes, policy changes and crashes, compared with a model of what must result.

use fastrand::Rng;
use serde_json::{Value, json};

use super::spec;
use crate::support::*;

const NAMESPACES: [&str; 2] = ["team-a", "team-b"];
const NAMES: [&str; 3] = ["s0", "s1", "s2"];
const STEP: &str = "example.com/step";

/// An empty queue shows that the decision function wants nothing more than the model does.
#[test]
fn any_history_converges_on_the_model() {
    let mut history = History::new();
    for seed in 1..=8 {
        let mut random = Rng::with_seed(seed);
        (0..30).for_each(|step| history.step(&mut random, &format!("{seed}.{step}")));
        if history.server.process.is_none() {
            history.server.start();
        }
        eventually(&format!("seed {seed} to converge"), || {
            for namespace in 0..NAMESPACES.len() {
                NAMES.iter().try_for_each(|name| history.compare_with_model(namespace, name))?;
            }
            let is_idle =
                history.server.metric("leader", "") == 1.0 && history.server.metric("repair_queue", "") == 0.0;
            is_idle.then_some(()).ok_or("repair still has work".to_owned())
        });
    }
}

struct History {
    server: Server,
    cluster: Cluster,
    /// The spec of the policy, or null while there is none.
    spec: Value,
    opted_in: [bool; 2],
}

fn source(name: &str) -> Value {
    pushing(&format!("platform/{name}"))
}

fn random_spec(random: &mut Rng) -> Value {
    let references = json!([{"from": "databases.example.org", "to": "secrets", "namePath": "spec.secret"}]);
    let finalizer = random.bool().then(|| json!({"copies": random.bool(), "references": references}));
    let template = labels(json!({"tier": random.choice(["gold", "silver"])}));
    spec(json!({"mode": random.choice(["debug", "private"]), "template": template, "finalizer": finalizer}))
}

impl History {
    fn new() -> Self {
        let (cluster, server) = Cluster::with_server(&["--repair-rate=500"]);
        cluster.define(&crd("example.org/v1", "Database", "Namespaced"));
        NAMES.iter().for_each(|name| drop(cluster.admin.create(&source(name))));
        Self { server, cluster, spec: Value::Null, opted_in: [true; 2] }
    }

    fn step(&mut self, random: &mut Rng, step: &str) {
        let admin = &self.cluster.admin;
        let replicator = self.cluster.replicator();
        let n = random.usize(..NAMESPACES.len());
        let name = NAMES[random.usize(..NAMES.len())];
        let place = format!("{}/{name}", NAMESPACES[n]);
        let copy = secret(&place, json!({}));
        let database = merged(&object("example.org/v1", "Database", &place), json!({"spec": {"secret": name}}));
        let delete_if_present = |object: &Value| drop(admin.call("DELETE", &url_of(object), "", &Value::Null));
        match random.u8(..16) {
            0..=4 => {
                let fresh = pushed(&admin.get(&source(name)), NAMESPACES[n]);
                if replicator.try_create(&fresh).0 == 409 {
                    replicator.call("PUT", &url_of(&fresh), "application/json", &fresh);
                }
            }
            5 | 6 => drop(admin.patch(&source(name), annotations(json!({STEP: step})))),
            7 => {
                let forgery = json!({"labels": {"tier": null}, "annotations": {"kube-provenance.io/agent": "lie"}});
                admin.try_patch(&copy, json!({"metadata": forgery}));
            }
            8 => delete_if_present(&copy),
            9 => drop(admin.try_create(&database)),
            10 => delete_if_present(&database),
            11 | 12 => {
                self.spec = random_spec(random);
                admin.apply("test", &policy("replicator", self.spec.clone()));
            }
            13 if random.u8(..3) == 0 => delete_if_present(&policy("replicator", self.spec.take())),
            14 => {
                self.opted_in[n] = random.u8(..4) > 0;
                admin.patch(&namespace(NAMESPACES[n]), labels(json!({OPT_IN: self.opted_in[n].then_some("enabled")})));
            }
            15 if self.server.process.is_some() => self.server.kill(),
            _ if self.server.process.is_none() => self.server.start(),
            _ => {}
        }
    }

    fn compare_with_model(&self, namespace: usize, name: &str) -> Result<(), String> {
        let admin = &self.cluster.admin;
        let place = format!("{}/{name}", NAMESPACES[namespace]);
        let Some(copy) = admin.find(&secret(&place, json!({}))) else { return Ok(()) };
        let spec = if self.opted_in[namespace] { &self.spec } else { &Value::Null };
        let is_deleted = !copy["metadata"]["deletionTimestamp"].is_null();
        let has_referrer =
            spec["finalizer"].is_object() && admin.find(&object("example.org/v1", "Database", &place)).is_some();
        let is_held = has_referrer || (spec["finalizer"]["copies"] == true && !is_deleted);
        let source = admin.get(&source(name));
        let wanted = (
            !spec.is_null(),
            label(&spec["template"], "tier"),
            annotation(&source, STEP).filter(|_| !spec.is_null()),
            (spec["mode"] == "debug").then_some(("replicator", "platform")),
        );
        let found = (
            is_recorded(&copy),
            label(&copy, "tier"),
            annotation(&copy, STEP),
            ours(&copy, "agent").map(|agent| (agent, ours(&copy, "source-namespace").unwrap_or("-"))),
        );
        if holders(&copy).len() != usize::from(is_held) || (!is_deleted && found != wanted) {
            return Err(format!("{place} under {spec}: held {is_held}, wanted {wanted:?}, found {}", copy["metadata"]));
        }
        Ok(())
    }
}
