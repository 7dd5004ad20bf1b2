//! Building objects, and reading them.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};

use super::{client::plural_of, repository};

pub const OPT_IN: &str = "kube-provenance.io/inject";
pub const REPLICATOR: &str = "kube-system/kubernetes-replicator";
pub const REPLICATE_TO: &str = "replicator.v1.mittwald.de/replicate-to";
pub const REPLICATE_FROM: &str = "replicator.v1.mittwald.de/replicate-from";
pub const FROM_VERSION: &str = "replicator.v1.mittwald.de/replicated-from-version";
pub const REPLICATED_AT: &str = "replicator.v1.mittwald.de/replicated-at";
pub const REPLICATED_KEYS: &str = "replicator.v1.mittwald.de/replicated-keys";

/// By the rules of a JSON merge patch.
pub fn merged(object: &Value, patch: Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, &patch);
    object
}

/// `place` is `namespace/name`, or a name alone.
pub fn object(api_version: &str, kind: &str, place: &str) -> Value {
    let metadata = place
        .split_once('/')
        .map_or(json!({"name": place}), |(namespace, name)| json!({"namespace": namespace, "name": name}));
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

pub fn secret(place: &str, metadata: Value) -> Value {
    merged(&object("v1", "Secret", place), json!({"metadata": metadata, "data": {"password": "b25l"}}))
}

/// A Secret with this text under one key.
pub fn secret_holding(place: &str, key: &str, text: &str) -> Value {
    merged(&object("v1", "Secret", place), json!({"data": {key: k8s_openapi::ByteString(text.into())}}))
}

/// A workload with one Pod of this spec.
pub fn workload_of(kind: &str, place: &str, pod_spec: Value) -> Value {
    let labels = json!({"app": place.split_once('/').unwrap().1});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod_spec}});
    merged(&object("apps/v1", kind, place), json!({"spec": spec}))
}

pub fn annotations(keys: Value) -> Value {
    json!({"metadata": {"annotations": keys}})
}

pub fn labels(keys: Value) -> Value {
    json!({"metadata": {"labels": keys}})
}

/// A patch that changes the data of a [`secret`].
pub fn new_data() -> Value {
    json!({"data": {"password": "dHdv"}})
}

pub fn policy(name: &str, spec: Value) -> Value {
    merged(&object("kube-provenance.io/v1alpha1", "ProvenancePolicy", name), json!({"spec": spec}))
}

pub fn replicator_spec(more: Value) -> Value {
    merged(&json!({"profile": "kubernetes-replicator", "agent": {"serviceAccounts": [REPLICATOR]}}), more)
}

/// A replicator policy that turns on debug mode in `team-debug` alone.
pub fn debug_spec() -> Value {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "team-debug"}});
    replicator_spec(json!({"mode": "debug", "namespaceSelector": selector}))
}

pub fn example(profile: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(repository(&format!("examples/{profile}.yaml"))).unwrap()).unwrap()
}

pub fn recording(name: &str) -> Value {
    serde_json::from_slice(&fs::read(repository(&format!("tests/fixtures/recordings/{name}.json"))).unwrap()).unwrap()
}

/// A kind that takes any fields.
pub fn crd(api_version: &str, kind: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = plural_of(&kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions});
    merged(
        &object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}")),
        json!({"spec": spec}),
    )
}

pub fn owned_by(owner: &Value) -> Value {
    let name = &owner["metadata"]["name"];
    let uid = &owner["metadata"]["uid"];
    json!({"ownerReferences": [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true, "blockOwnerDeletion": true}]})
}

/// A source that the replicator would push to every `team-` namespace.
pub fn pushing(place: &str) -> Value {
    pushing_to(place, "team-.*")
}

pub fn pushing_to(place: &str, namespaces: &str) -> Value {
    secret(place, json!({"annotations": {REPLICATE_TO: namespaces}}))
}

/// A Pod's spec that takes its environment from the Secret.
pub fn pod_spec_using(secret: &str) -> Value {
    json!({"containers": [{"name": "app", "image": "app", "envFrom": [{"secretRef": {"name": secret}}]}]})
}

/// The annotations that the replicator writes on a copy of this version of the source, pushed or
/// pulled. The time is that of the source's last write, so one version always gives the same bytes.
pub fn replicator_markers(source: &Value) -> Value {
    let from = &source["metadata"];
    let writes = from["managedFields"].as_array().into_iter().flatten().map(|entry| &entry["time"]);
    let time = writes.chain([&from["creationTimestamp"]]).filter_map(Value::as_str).max();
    let maps = ["data", "binaryData"].into_iter().filter_map(|field| source[field].as_object());
    let mut keys: Vec<_> = maps.flat_map(|map| map.keys().map(String::as_str)).collect();
    keys.sort();
    let keys = (source["kind"] == "Secret" || source["kind"] == "ConfigMap").then(|| keys.join(","));
    // Merging drops the nulls.
    merged(&json!({}), json!({FROM_VERSION: from["resourceVersion"], REPLICATED_AT: time, REPLICATED_KEYS: keys}))
}

/// What the replicator writes for a push of this version of the source.
pub fn pushed(source: &Value, namespace: &str) -> Value {
    let from = &source["metadata"];
    let markers = replicator_markers(source);
    merged(
        &merged(source, json!({"metadata": null})),
        json!({"metadata": {"namespace": namespace, "name": from["name"], "labels": from["labels"], "annotations": markers}}),
    )
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

/// An annotation under our prefix.
pub fn ours<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    annotation(object, &format!("kube-provenance.io/{name}"))
}

pub fn is_recorded(object: &Value) -> bool {
    ours(object, "record").is_some()
}

/// The number of the key that sealed its record.
pub fn sealing_key_of(object: &Value) -> u32 {
    ours(object, "record").unwrap().split('.').nth(1).unwrap().parse().unwrap()
}

/// Whether any key or finalizer has one of our names.
pub fn has_marks(object: &Value) -> bool {
    ["labels", "annotations", "finalizers"]
        .iter()
        .any(|field| object["metadata"][field].to_string().contains("kube-provenance.io/"))
}

/// As debug mode shows it: `witnessed Secret platform/registry`.
pub fn origin(object: &Value) -> String {
    let [evidence, kind, namespace, name] =
        ["evidence", "source-kind", "source-namespace", "source-name"].map(|key| ours(object, key).unwrap_or("-"));
    format!("{evidence} {kind} {namespace}/{name}")
}

/// The agents whose finalizers are on the object, sorted.
pub fn holders(object: &Value) -> Vec<&str> {
    let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
    let mut agents: Vec<_> =
        finalizers.filter_map(|name| name.as_str()?.strip_prefix("agent.kube-provenance.io/")).collect();
    agents.sort();
    agents
}

pub fn version(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap()
}

pub fn uid(object: &Value) -> Option<&str> {
    object["metadata"]["uid"].as_str()
}

/// The Ready condition, or null if there is none for this generation.
pub fn ready(policy: &Value) -> &Value {
    let condition = &policy["status"]["conditions"][0];
    if condition["observedGeneration"] == policy["metadata"]["generation"] { condition } else { &Value::Null }
}

pub fn ready_message(policy: &Value) -> &str {
    ready(policy)["message"].as_str().unwrap_or_default()
}

/// The states in a command's JSON output, joined by commas, by `namespace/name`.
pub fn states(report: &Value) -> BTreeMap<String, String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let entry = |link: &Value| {
        let states: Vec<_> = link["states"].as_array().unwrap().iter().map(text).collect();
        (format!("{}/{}", text(&link["object"]["namespace"]), text(&link["object"]["name"])), states.join(","))
    };
    report["items"].as_array().unwrap().iter().map(entry).collect()
}

pub fn reason_codes(link: &Value) -> Vec<&str> {
    link["reasons"].as_array().unwrap().iter().map(|reason| reason["code"].as_str().unwrap()).collect()
}

/// What to compare [`states`] with.
pub fn state_map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(place, states)| (place.to_string(), states.to_string())).collect()
}

pub fn webhook_configuration() -> Value {
    object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "kube-provenance")
}

/// What `prune -o json` does with each copy, or the code of why it does not, by `namespace/name`.
pub fn prune_actions(report: &Value) -> BTreeMap<String, String> {
    let entry = |item: &Value| {
        let place = ["namespace", "name"].map(|field| item["object"][field].as_str().unwrap()).join("/");
        (place, item["because"]["code"].as_str().or(item["action"].as_str()).unwrap().to_owned())
    };
    report["items"].as_array().unwrap().iter().map(entry).collect()
}
