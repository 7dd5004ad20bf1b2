//! What can happen in a run.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{AGENTS, HIDDEN, NAMES, Run, SOURCE_NAMESPACES, TENANT_NAMESPACES, VAULT, database, source, spec};
use crate::support::*;

const MERGE_PATCH: &str = "application/merge-patch+json";
const OUR_ANNOTATIONS: [&str; 5] = ["agent", "evidence", "source-name", "source-namespace", "source-uid"];

fn pick<'a>(random: &mut Rng, items: &[&'a str]) -> &'a str {
    items[random.usize(..items.len())]
}

/// The metadata that the agent puts on a copy of this source.
fn markers(agent: &str, source: &Value, is_pull: bool) -> Value {
    let from = &source["metadata"];
    let place = format!("{}/{}", from["namespace"].as_str().unwrap(), from["name"].as_str().unwrap());
    match agent {
        "kubernetes-replicator" => {
            json!({"annotations": merged(&replicator_markers(source), json!({REPLICATE_FROM: is_pull.then_some(place)}))})
        }
        "reflector" => json!({"annotations": {
            "reflector.v1.k8s.emberstack.com/reflects": place,
            "reflector.v1.k8s.emberstack.com/reflected-version": version(source),
        }}),
        "kyverno" => json!({"labels": {
            "generate.kyverno.io/policy-name": "clone",
            "generate.kyverno.io/source-namespace": from["namespace"],
            "generate.kyverno.io/source-uid": from["uid"],
        }}),
        _ => owned_by(source),
    }
}

impl Run {
    pub(super) fn step(&mut self, random: &mut Rng) {
        let name = pick(random, &NAMES);
        let agent = pick(random, &AGENTS);
        let place = format!("{}/{name}", pick(random, &TENANT_NAMESPACES));
        let admin = self.cluster.admin.clone();
        match random.u8(..24) {
            0..=6 => self.copy(random, agent, &place),
            7 => drop(self.write(agent, &place, json!({"labels": {"touched": random.u16(..).to_string()}}))),
            8..=10 => self.type_markers(random, agent, &place),
            11 | 12 => self.type_our_keys(random, agent, &place),
            13 | 14 => {
                let note = annotations(json!({"example.com/note": random.u16(..).to_string()}));
                admin.patch(&source(pick(random, &SOURCE_NAMESPACES), name), note);
            }
            15 => self.delete_secret(&place),
            16 | 17 => drop(admin.try_create(&database(&place))),
            18 => {
                self.pinned.remove(&place);
                admin.call("DELETE", &url_of(&database(&place)), "", &Value::Null);
            }
            19 => {
                drop(admin.apply("test", &policy(agent, spec(agent, pick(random, &["gold", "silver"]), random.bool()))))
            }
            20 if random.bool() => {
                drop(admin.call("DELETE", &url_of(&policy("reflector", json!({}))), "", &Value::Null))
            }
            20 => drop(admin.apply("test", &policy("reflector", spec("reflector", "gold", true)))),
            21 | 22 => self.links[random.usize(..2)].hold(random.bool()),
            _ => self.crash_or_start(random.usize(..2)),
        }
    }

    /// Promise 1: a write fails only if it would without us. Returns the stored object.
    fn send(&mut self, user: &str, method: &str, object: &Value) -> Option<Value> {
        let client = self.cluster.admin.named(user);
        let (status, answer) = match method {
            "POST" => client.try_create(object),
            "PUT" => client.call(method, &url_of(object), "application/json", object),
            _ => client.call(method, &url_of(object), MERGE_PATCH, object),
        };
        println!("{user} {method} {}: {status}", object["metadata"]);
        assert!([200, 201, 404, 409].contains(&status), "{status} {answer}");
        assert!(!answer.to_string().contains(HIDDEN), "{answer}");
        self.records.extend(ours(&answer, "record").map(String::from));
        (status < 300).then_some(answer)
    }

    fn write(&mut self, user: &str, place: &str, metadata: Value) -> Option<Value> {
        self.send(user, "PATCH", &merged(&secret(place, json!({})), json!({"metadata": metadata})))
    }

    fn copy(&mut self, random: &mut Rng, agent: &'static str, place: &str) {
        let is_pull = random.bool();
        let name =
            if is_pull || agent != "kubernetes-replicator" { pick(random, &NAMES) } else { &place[place.len() - 2..] };
        let from = if agent == "owner" { database(place) } else { source(pick(random, &SOURCE_NAMESPACES), name) };
        let Some(from) = self.cluster.admin.find(&from) else { return };
        let copy = secret(place, markers(agent, &from, is_pull));

        let before = self.cluster.admin.find(&copy);
        let is_dying = before.as_ref().is_some_and(|before| before["metadata"]["deletionTimestamp"].is_string());
        let method = match &before {
            None => "POST",
            Some(_) if is_dying || random.bool() => "PATCH",
            Some(_) => "PUT",
        };
        let Some(stored) = self.send(agent, method, &copy) else { return };
        let copied = self.copied_from.entry((place.into(), agent)).or_default();
        // Reflector's policy comes and goes, so a replica may answer without knowing it.
        if method != "PATCH" && is_recorded(&stored) && agent != "reflector" {
            copied.lately = Some([].into());
        }
        let uid = uid(&from).unwrap();
        [Some(&mut copied.ever), copied.lately.as_mut()]
            .into_iter()
            .flatten()
            .for_each(|set| _ = set.insert(uid.into()));
    }

    fn as_tenant(&mut self, place: &str, metadata: Value) {
        if self.write("tenant", place, metadata.clone()).is_none() {
            self.send("tenant", "POST", &secret(place, metadata));
        }
        self.copied_from.iter_mut().filter(|((at, _), _)| at == place).for_each(|(_, copied)| copied.lately = None);
    }

    /// The tenant knows even the uid and the resourceVersion of what is in the vault.
    fn type_markers(&mut self, random: &mut Rng, agent: &str, place: &str) {
        let namespace = pick(random, &[VAULT, VAULT, SOURCE_NAMESPACES[0]]);
        let target = if agent == "owner" { database(place) } else { source(namespace, pick(random, &NAMES)) };
        if let Some(target) = self.cluster.admin.find(&target) {
            self.as_tenant(place, markers(agent, &target, random.bool()));
        }
    }

    fn type_our_keys(&mut self, random: &mut Rng, agent: &str, place: &str) {
        let seen = (!self.records.is_empty()).then(|| self.records[random.usize(..self.records.len())].clone());
        let record = [seen, Some("v3.forged".into()), Some("v2.9.n.AAAA".into()), None][random.usize(..4)].clone();
        let stored = self.cluster.admin.find(&secret(place, json!({}))).unwrap_or_default();
        let mut finalizers = stored["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        let finalizer = json!(format!("agent.kube-provenance.io/{}", pick(random, &[agent, "nobody"])));
        let metadata = match random.u8(..4) {
            0 => json!({"annotations": {"kube-provenance.io/record": record}}),
            1 => json!({"annotations": {format!("kube-provenance.io/{}", pick(random, &OUR_ANNOTATIONS)): "forged"}}),
            2 if stored["metadata"]["deletionTimestamp"].is_null() && !finalizers.contains(&finalizer) => {
                finalizers.push(finalizer);
                json!({"finalizers": finalizers})
            }
            _ => json!({"labels": {"kube-provenance.io/latest": "true", format!("tier-{agent}"): null}}),
        };
        // Merging would drop the nulls that take a key off.
        self.cluster.admin.named("tenant").try_patch(&secret(place, json!({})), json!({"metadata": metadata}));
        self.as_tenant(place, metadata);
    }

    fn delete_secret(&mut self, place: &str) {
        let admin = &self.cluster.admin;
        let (_, left) = admin.call("DELETE", &url_of(&secret(place, json!({}))), "", &Value::Null);
        if holders(&left).contains(&"owner") && admin.find(&database(place)).is_some() {
            self.pinned.insert(place.into());
        }
    }

    fn crash_or_start(&mut self, replica: usize) {
        self.links[replica].hold(false);
        let server = &mut self.installation.replicas[replica];
        if server.process.is_some() {
            server.kill()
        } else {
            server.start()
        }
        self.installation.update_endpoints();
    }
}
