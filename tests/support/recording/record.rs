//! Making a recording.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use k8s_openapi::ByteString;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{API_SERVER, IDENTIFIERS, NOW, WRITE_TIME};
use crate::support::{
    Client, Cluster, client::collection_of, merged, namespace, object, register_webhook, until, url_of,
};

const NAMESPACES: [&str; 3] = ["platform", "team-a", "team-b"];
/// Longer values outside the metadata are keys, certificates and ciphertext. Only their equality matters.
const LONGEST_VALUE: usize = 120;

#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Log>>);

#[derive(Default)]
struct Log {
    /// For a scenario: the one user whose writes are kept, all of them and in any namespace but `default`.
    copier: Option<String>,
    steps: Vec<Value>,
    /// By object and operation, to leave out what a polling tool sends again.
    last: BTreeMap<(String, String), Value>,
    /// By user, including the writes that were left out.
    writes: BTreeMap<String, usize>,
}

impl Recorder {
    /// `kinds` are API versions and kinds. Namespaces and policies are always recorded.
    pub fn start(cluster: &Cluster, kinds: &[(&str, &str)]) -> Self {
        let always = [("v1", "Namespace"), ("kube-provenance.io/v1alpha1", "ProvenancePolicy")];
        let collections: Vec<_> =
            kinds.iter().chain(&always).map(|(api, kind)| collection_of(&object(api, kind, "any"))).collect();
        let resources: Vec<_> = collections.iter().map(|path| path.rsplit('/').next()).collect();
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": resources});
        let recorder = Self::default();
        let admin = cluster.admin.clone();
        let log = recorder.0.clone();
        register_webhook(cluster, "0-recorder", json!({"rules": [rule]}), move |request| {
            log.lock().unwrap().add(request, &admin, &collections);
            json!([])
        });
        until("the recorder", || {
            cluster.admin.named("probe").patch(&namespace("platform"), json!({}));
            recorder.writes_by("probe") > 0
        });
        recorder.0.lock().unwrap().steps.clear();
        recorder
    }

    pub fn only(self, copier: &str) -> Self {
        self.0.lock().unwrap().copier = Some(copier.into());
        self
    }

    pub fn end_part(&self) {
        self.0.lock().unwrap().steps.push(Value::Null);
    }

    pub fn writes_by(&self, user: &str) -> usize {
        self.0.lock().unwrap().writes.get(user).copied().unwrap_or(0)
    }

    pub fn expect(&self, object: &Value, chain: &[String]) {
        self.0.lock().unwrap().steps.push(json!({"trace": identity(object), "chain": chain}));
    }

    pub fn save(&self, path: &Path) {
        let line = |step: &Value| if step.is_null() { "\n".into() } else { format!("{step}\n") };
        fs::write(path, self.0.lock().unwrap().steps.iter().map(line).collect::<String>()).unwrap();
    }
}

fn identity(object: &Value) -> Value {
    let metadata = json!({"namespace": object["metadata"]["namespace"], "name": object["metadata"]["name"]});
    merged(&json!({"apiVersion": object["apiVersion"], "kind": object["kind"]}), json!({"metadata": metadata}))
}

impl Log {
    fn add(&mut self, request: &Value, admin: &Client, collections: &[String]) {
        let user = request["userInfo"]["username"].as_str().unwrap();
        let operation = request["operation"].as_str().unwrap();
        let subject = if operation == "DELETE" { &request["oldObject"] } else { &request["object"] };
        let is_kept = match (&self.copier, request["namespace"].as_str()) {
            (Some(copier), namespace) => copier == user && namespace != Some("default"),
            (None, namespace) => namespace.is_none_or(|namespace| NAMESPACES.contains(&namespace)),
        };
        if !is_kept {
            return;
        }
        *self.writes.entry(user.into()).or_default() += 1;
        // Kubernetes' controllers and our server run in a replay too.
        let is_replayed =
            user == "provenance" || (user.starts_with("system:serviceaccount:kube-system:") && is_kubernetes(user));
        if is_replayed || request["dryRun"] == true || subject["metadata"]["name"].is_null() || will_conflict(request) {
            return;
        }
        let existing: Vec<_> = collections.iter().flat_map(|collection| admin.list(collection)).collect();
        let subject = &without_other_owners(subject, collections);
        let url = url_of(subject);
        let object = if operation == "DELETE" { identity(subject) } else { portable(subject) };
        let mut text = object.to_string().replace(&admin.base, API_SERVER);
        existing.iter().for_each(|other| text = with_placeholders(&text, other));
        let mut step =
            json!({"by": user, "operation": operation, "object": serde_json::from_str::<Value>(&text).unwrap()});
        if operation == "CREATE" && existing.iter().any(|other| url_of(other) == url) {
            step["exists"] = true.into();
        }
        if let Some(manager) = field_manager(request) {
            step["manager"] = manager;
        }
        if self.copier.is_some() {
            self.steps.push(for_scenario(step, request));
        } else if self.last.get(&(url.clone(), operation.into())) != Some(&step) {
            self.last
                .retain(|(other, _), earlier| *other != url || earlier["exists"] == true || step["exists"] == true);
            self.last.insert((url, operation.into()), step.clone());
            self.steps.push(step);
        }
    }
}

/// A second write within one second changes no entry, and is then taken for the last writer's.
fn field_manager(request: &Value) -> Option<Value> {
    let entries = |of: &str| request[of]["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
    let rank = |entry: &Value| {
        (!entries("oldObject").contains(entry), entry["time"].to_string(), entry["fieldsV1"].to_string().len())
    };
    Some(entries("object").into_iter().max_by_key(rank)?["manager"].take())
}

/// Adds what `prune` and a rotation depend on: the time, and that a write will be refused.
fn for_scenario(mut step: Value, request: &Value) -> Value {
    let new = &request["object"];
    let old = &request["oldObject"];
    let (placeholder, pointer) = WRITE_TIME;
    if let Some(time) = step["object"].pointer_mut(pointer) {
        let is_kept = Some(&*time) == old.pointer(pointer);
        *time = if is_kept { format!("${{{placeholder} {}}}", url_of(old)) } else { NOW.into() }.into();
    }
    if old["immutable"] == true && new.is_object() && new["data"] != old["data"] {
        step["refused"] = true.into();
    }
    step
}

/// A replay lacks an owner of a kind that is not recorded, so the garbage collector would delete the object.
fn without_other_owners(subject: &Value, collections: &[String]) -> Value {
    let mut subject = subject.clone();
    if let Some(owners) = subject.pointer_mut("/metadata/ownerReferences").and_then(Value::as_array_mut) {
        owners.retain(|owner| collections.contains(&collection_of(owner)));
    }
    subject
}

fn is_kubernetes(account: &str) -> bool {
    account.ends_with("-controller") || account.ends_with("-garbage-collector")
}

/// Admission comes before the check of the resourceVersion.
fn will_conflict(request: &Value) -> bool {
    let [sent, stored] = ["object", "oldObject"].map(|field| request[field]["metadata"]["resourceVersion"].as_str());
    sent.zip(stored).is_some_and(|(sent, stored)| sent != stored)
}

/// Without what the API server sets.
fn portable(object: &Value) -> Value {
    let set = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "managedFields",
    ];
    let metadata: Value = set.into_iter().map(|field| (field, Value::Null)).collect();
    let mut object = merged(object, json!({"metadata": metadata, "status": null}));
    if object["kind"] == "Service" {
        object = merged(&object, json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
    }
    object
        .as_object_mut()
        .unwrap()
        .iter_mut()
        .filter(|(field, _)| *field != "metadata")
        .for_each(|(_, value)| shorten(value));
    object
}

fn shorten(value: &mut Value) {
    match value {
        Value::String(text) if text.len() > LONGEST_VALUE => {
            *value = json!(ByteString(Sha256::digest(text)[..12].into()))
        }
        Value::Array(items) => items.iter_mut().for_each(shorten),
        Value::Object(map) => map.values_mut().for_each(shorten),
        _ => {}
    }
}

/// A value is replaced where it is a whole string, also inside JSON in an annotation.
fn with_placeholders(text: &str, other: &Value) -> String {
    let mut text = text.to_owned();
    for (name, pointer) in IDENTIFIERS {
        let Some(value) = other.pointer(pointer).and_then(Value::as_str) else { continue };
        for end in ["\"", "\\\""] {
            text = text.replace(&format!("\"{value}{end}"), &format!("\"${{{name} {}}}{end}", url_of(other)));
        }
    }
    text
}
