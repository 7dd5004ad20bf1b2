//! Objects, policies and writes for the unit tests. Objects are JSON, and every copy is a Secret.

pub mod clusters;
pub mod copiers;
mod properties;

use serde_json::{Value, json};

use crate::{
    admission::{Request, evaluate, patch},
    decision::{World, Write, decide},
    files::{Document, Files},
    object::{Envelope, Kind, Object, names},
    policy::crd,
    record::{Entry, Subject},
};

pub const AGENT: &str = "copier";
pub const FROM_VERSION: &str = "replicator.v1.mittwald.de/replicated-from-version";
pub const REPLICATE_TO: &str = "replicator.v1.mittwald.de/replicate-to";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn merged(base: &Value, more: Value) -> Value {
    let mut value = base.clone();
    json_patch::merge(&mut value, &more);
    value
}

pub fn replicator(more: Value) -> Value {
    merged(&json!({"profile": "kubernetes-replicator", "agent": {"users": [AGENT]}}), more)
}

pub fn template(labels: Value) -> Value {
    replicator(json!({"template": {"metadata": {"labels": labels}}}))
}

pub fn secret(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
}

pub fn source() -> Value {
    secret(
        json!({"namespace": "source-space", "name": "x", "uid": "source-id", "resourceVersion": "7", "annotations": {REPLICATE_TO: "team"}}),
    )
}

pub fn copy() -> Value {
    secret(json!({"namespace": "team", "name": "x", "annotations": {FROM_VERSION: "7"}}))
}

pub fn policy(name: &str, spec: &Value) -> Value {
    json!({"apiVersion": crd::API_VERSION, "kind": crd::KIND, "metadata": {"name": name}, "spec": spec})
}

/// The policies are named p0, p1 and so on.
pub fn world(specs: &[Value], objects: &[Value]) -> World {
    let policies: Vec<_> = specs.iter().enumerate().map(|(i, spec)| policy(&format!("p{i}"), spec)).collect();
    world_with(&policies, objects)
}

pub fn world_with(policies: &[Value], objects: &[Value]) -> World {
    Files::new(&Document::list_of(objects), "default").unwrap().world(&Document::list_of(policies), "home").unwrap()
}

pub fn metadata_of(object: &Value) -> Object {
    serde_json::from_value::<Envelope>(object.clone()).unwrap().metadata
}

pub fn request(user: &str, object: &Value, old: Option<&Value>) -> Request {
    let request = json!({
        "uid": "1", "kind": {"version": "v1", "kind": "Secret"}, "resource": {"resource": "secrets"},
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "userInfo": {"username": user}, "object": object, "oldObject": old,
    });
    Request::decode(json!({"request": request}).to_string().as_bytes()).unwrap()
}

pub fn operations(world: &World, user: &str, object: &Value, old: Option<&Value>) -> Value {
    let request = request(user, object, old);
    json!(patch(request.objects().unwrap().0, &evaluate(&request, world, None).decision))
}

pub fn apply(object: &Value, operations: Value) -> Value {
    let mut object = object.clone();
    json_patch::patch(&mut object, &serde_json::from_value::<json_patch::Patch>(operations).unwrap()).unwrap();
    object
}

pub fn admit(world: &World, user: &str, object: &Value, old: Option<&Value>) -> Value {
    apply(object, operations(world, user, object, old))
}

pub fn repair(world: &World, stored: &Value) -> Value {
    let object = metadata_of(stored);
    apply(stored, json!(patch(&object, &decide(Write::repair(&Kind::secret(), &object), world))))
}

pub fn ours<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// What the Secret's record says. Nothing, if it does not open there.
pub fn entries_of(world: &World, object: &Value) -> Vec<Entry> {
    world.keys.open(Subject { kind: &Kind::secret(), object: &metadata_of(object) }).entries().to_vec()
}

pub fn annotated(object: &Value, annotations: Value) -> Value {
    merged(object, json!({"metadata": {"annotations": annotations}}))
}

/// As debug mode shows it: `witnessed platform/x`.
pub fn origin(object: &Value) -> String {
    let [evidence, namespace, name] =
        [names::EVIDENCE, names::SOURCE_NAMESPACE, names::SOURCE_NAME].map(|key| ours(object, key).unwrap_or("-"));
    format!("{evidence} {namespace}/{name}")
}
