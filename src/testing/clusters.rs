//! Whole clusters with copies of every profile, for the property tests.

use fastrand::Rng;
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{
    copiers::{self, Model, kyverno_clone, update},
    *,
};
use crate::{
    decision::view::Read,
    index::Scope,
    inventory::{Dump, Inventory},
    judge::Snapshot,
    record::{KEY_SECRET, KeyRing},
};

/// So that a kind is known while it has no objects.
fn definitions() -> Vec<Value> {
    let define = |(group, kind): (&str, &str)| {
        let defined = Kind::guessed(&format!("{group}/v1"), kind, true);
        let names = json!({"kind": kind, "plural": defined.plural()});
        let spec = json!({"group": group, "scope": "Namespaced", "names": names, "versions": [{"name": "v1"}]});
        let metadata = json!({"name": defined.resource});
        let status = json!({"conditions": [{"type": "Established", "status": "True"}]});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec, "status": status})
    };
    let kinds = [
        ("external-secrets.io", "ExternalSecret"),
        ("kubernetes-client.io", "ExternalSecret"),
        ("amalthea.dev", "AmaltheaSession"),
        ("secretgen.carvel.dev", "SecretImport"),
        ("secretgen.carvel.dev", "SecretExport"),
        ("cert-manager.io", "Certificate"),
        ("bitnami.com", "SealedSecret"),
        ("secrets.hashicorp.com", "VaultStaticSecret"),
        ("secrets.hashicorp.com", "VaultDynamicSecret"),
        ("secrets.hashicorp.com", "VaultPKISecret"),
        ("trust.cert-manager.io", "Bundle"),
        ("clustersecret.io", "ClusterSecret"),
        ("external-secrets.io", "ClusterExternalSecret"),
        ("external-secrets.io", "ClusterSecretStore"),
        ("secrets.doppler.com", "DopplerSecret"),
        ("secrets.infisical.com", "InfisicalSecret"),
        ("kube-provenance.io", "ProvenancePolicy"),
        ("example.org", "Database"),
        ("example.org", "Certificate"),
        ("example.org", "VaultSecret"),
    ];
    kinds.map(define).into()
}

pub fn key_secret() -> Value {
    let metadata = json!({"namespace": "home", "name": KEY_SECRET, "uid": "keys", "resourceVersion": "1"});
    merged(&secret(metadata), json!({"data": private_ring().to_secret()}))
}

pub fn private_ring() -> KeyRing {
    let fields = json!({"active": "MQ==", "key-1": k8s_openapi::ByteString(vec![1; 64])});
    KeyRing::from_secret(&serde_json::from_value(fields).unwrap()).unwrap()
}

/// A dump of these objects, and of the CRDs of the models' kinds.
pub fn dump(objects: &[Value]) -> Dump {
    Dump::new(Document::list_of(&[objects, &definitions()].concat()), "default").unwrap()
}

/// The same objects, without our keys and finalizers.
pub fn unmarked(objects: &[Value]) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for object in objects.iter_mut().filter(|object| object["kind"] != "Namespace") {
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.remove("finalizers");
        for map in ["labels", "annotations"] {
            let keys = metadata.get_mut(map).and_then(Value::as_object_mut);
            keys.into_iter().for_each(|keys| keys.retain(|key, _| !names::is_ours(key)));
        }
    }
    objects
}

/// Nothing that reads a dump ever waits.
pub fn at_once<T>(future: impl Future<Output = T>) -> T {
    future.now_or_never().unwrap()
}

/// A cluster of these objects, all of which the reader has read.
pub fn cluster(objects: &[Value]) -> Snapshot {
    let mut inventory = at_once(Inventory::open(Box::new(dump(objects)), "home", None)).unwrap();
    let everything = inventory.ask(|snapshot, needs| {
        needs.reads.extend(
            snapshot.catalog.kinds.iter().map(|kind| Read { resource: kind.resource.clone(), scope: Scope::All }),
        );
        let shared = snapshot
            .world
            .index
            .table("clustersecrets.clustersecret.io")
            .into_iter()
            .flat_map(|table| table.objects().map(|it| it.address(&table.kind.resource)));
        needs.contents.extend(snapshot.addresses_in("").into_iter().chain(shared));
        needs.authorships.extend(snapshot.addresses_in("team"));
    });
    at_once(everything).unwrap();
    let mut snapshot = inventory.snapshot;
    snapshot.unread.clear();
    for kind in &snapshot.catalog.kinds {
        snapshot.world.index.open_table(kind).coverage.add(Scope::All);
    }
    snapshot
}

/// With the record that its agent's write gets.
pub fn recorded(mut model: Model) -> Model {
    let mut world = world_with(&[policy(model.name, &model.spec)], &model.existing());
    world.keys = private_ring();
    model.copy = admit(&world, &model.agent(), &model.copy, None);
    model
}

/// One thing that happens to a source or its copy.
fn happen(model: &mut Model, random: &mut Rng) {
    let new_password = json!({"data": {"password": "dHdv"}});
    let later =
        json!({"metadata": {"uid": format!("later.{}", model.name), "creationTimestamp": "2026-02-01T00:00:00Z"}});
    let source = model.source().filter(|source| !source.is_null()).cloned();
    let mut change_source =
        |patch| model.source_mut().filter(|source| !source.is_null()).map(|source| update(source, patch));
    match random.u8(..13) {
        0 => _ = change_source(new_password),
        1 => _ = change_source(json!({"metadata": {"labels": {"touched": "yes"}}})),
        2 => _ = change_source(later),
        3 | 4 => model.delete_source(),
        5 | 6 => _ = model.narrow(),
        7 => update(&mut model.copy, new_password),
        8 => {
            let let_go = json!({"replicator.v1.mittwald.de/replicated-keys": null, "trust.cert-manager.io/hash": null});
            update(&mut model.copy, json!({"metadata": {"annotations": let_go}}));
        }
        9 => {
            let mut saved = merged(
                &model.copy,
                json!({"metadata": {"name": format!("saved-{}", model.name), "uid": format!("saved.{}", model.name), "creationTimestamp": later["metadata"]["creationTimestamp"]}}),
            );
            saved["metadata"]["resourceVersion"] =
                format!("{}1", model.copy["metadata"]["resourceVersion"].as_str().unwrap()).into();
            model.objects.push(saved);
        }
        10 => {
            let mut clone = kyverno_clone(&model.copy, "other");
            clone["metadata"]["resourceVersion"] =
                format!("{}2", model.copy["metadata"]["resourceVersion"].as_str().unwrap()).into();
            model.objects.push(merged(
                &clone,
                json!({"metadata": {"namespace": "team", "name": format!("clone-{}", model.name)}}),
            ));
        }
        _ => add_namesake(model, source.filter(|source| source["kind"] == "Secret"), random),
    }
}

/// A second source of the same name, which may overwrite the copy in a write that we miss.
fn add_namesake(model: &mut Model, source: Option<Value>, random: &mut Rng) {
    let Some(source) = source else { return };
    let version = format!("{}3", source["metadata"]["resourceVersion"].as_str().unwrap());
    let mut namesake = merged(
        &source,
        json!({"metadata": {"namespace": "other", "uid": format!("other.{}", model.name), "resourceVersion": version}}),
    );
    if model.spec["profile"] == "kubernetes-replicator" {
        namesake = annotated(&namesake, json!({REPLICATE_TO: "team"}));
        if random.bool() {
            update(&mut model.copy, json!({"metadata": {"annotations": {FROM_VERSION: version}}}));
        }
    }
    if random.bool() {
        update(&mut namesake, json!({}));
    }
    model.objects.push(namesake);
}

/// The model, marked or not, held or not, after up to three events.
pub fn any_history(mut model: Model, random: &mut Rng) -> Model {
    let references = json!([{"from": "configmaps", "to": "secrets", "namePath": "spec.secret"}]);
    let selector = random.bool().then(|| json!({"matchLabels": {"env": "prod"}}));
    let copies = random.bool() && model.spec["profile"] != "kyverno";
    let more = json!({"finalizer": {"references": references, "copies": copies}, "mode": random.choice(["private", "debug"]), "namespaceSelector": selector});
    model.spec = merged(&model.spec, more);
    if random.u8(..3) > 0 {
        model = recorded(model);
    }
    (0..random.u8(..4)).for_each(|_| happen(&mut model, random));
    if random.bool() {
        let metadata = json!({"namespace": "team", "name": model.name});
        let spec = json!({"secret": if random.bool() { model.name } else { "another" }});
        model.objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "spec": spec}));
        model.copy["metadata"]["finalizers"] = json!([format!("agent.kube-provenance.io/{}", model.name)]);
        model.copy["metadata"]["deletionTimestamp"] = random.bool().then_some(copiers::CREATED).into();
    }
    model
}

/// Every model, each with a history of its own.
pub fn any_cluster(random: &mut Rng) -> Vec<Value> {
    let mut objects = vec![key_secret()];
    for model in copiers::all().into_iter().map(|model| any_history(model, random)) {
        objects.extend(model.existing().into_iter().chain([policy(model.name, &model.spec), model.copy]));
    }
    objects
}
