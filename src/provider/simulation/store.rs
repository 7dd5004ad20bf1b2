//! One workspace and the service cluster, with what kcp does about bindings and claims.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{
    cluster::Error,
    object::{Address, Kind, names},
    provider::row::Key,
    syncagent::marks::Prefix,
};

pub const WORKSPACE: &str = "consumer";
pub const NAMESPACE: &str = "shop";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Export {
    Databases,
    Queues,
}

impl Export {
    pub const BOTH: [Self; 2] = [Self::Databases, Self::Queues];

    /// The same on both sides.
    pub fn kind(self) -> Kind {
        Kind::guessed("example.org/v1", if self == Self::Databases { "Database" } else { "Queue" }, true)
    }

    /// Also that of its agent, and of the namespace of its copies.
    pub fn name(self) -> &'static str {
        if self == Self::Databases { "databases" } else { "queues" }
    }

    pub fn prefix(self) -> Prefix {
        Prefix::of_export("provider", self.name())
    }

    pub fn holds(self, object: &Value) -> bool {
        finalizers(object).iter().any(|name| self.prefix().owns(name))
    }

    pub fn source(self, name: &str) -> Key {
        in_workspace(&self.kind().resource, name)
    }

    pub fn copy(self, name: &str) -> Key {
        self.on_service_cluster(&self.kind().resource, name)
    }

    pub fn related_copy(self, name: &str) -> Key {
        self.on_service_cluster("secrets", &format!("{name}-login"))
    }

    fn on_service_cluster(self, resource: &str, name: &str) -> Key {
        Key::on_service_cluster(Address { resource: resource.into(), namespace: self.name().into(), name: name.into() })
    }
}

pub fn in_workspace(resource: &str, name: &str) -> Key {
    let address = Address { resource: resource.into(), namespace: NAMESPACE.into(), name: name.into() };
    Key { workspace: WORKSPACE.into(), address }
}

pub fn secret_named_by(object: &Value) -> Key {
    in_workspace("secrets", object["spec"]["secretName"].as_str().unwrap())
}

pub fn finalizers(object: &Value) -> Vec<String> {
    serde_json::from_value(object["metadata"]["finalizers"].clone()).unwrap_or_default()
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

#[derive(Clone)]
pub struct Event {
    pub key: Key,
    pub object: Value,
    pub is_gone: bool,
    /// Set if the object has only left this export's view.
    pub only_for: Option<Export>,
}

#[derive(Clone, Default)]
pub struct Store {
    pub objects: BTreeMap<Key, Value>,
    pub version: u64,
    pub events: Vec<Event>,
    pub deleted_bindings: BTreeSet<Export>,
    pub unbound: BTreeSet<Export>,
    pub withdrawn: BTreeSet<Export>,
}

fn refused(code: u16) -> Error {
    Error::Refused { code, message: String::new() }
}

impl Store {
    pub fn reaches(&self, export: Export, key: &Key) -> bool {
        let is_withheld = key.address.resource == "secrets" && self.withdrawn.contains(&export);
        key.workspace.is_empty() || !(self.unbound.contains(&export) || is_withheld)
    }

    pub fn get(&self, export: Export, key: &Key) -> Option<&Value> {
        self.objects.get(key).filter(|_| self.reaches(export, key))
    }

    pub fn sources(&self, export: Export) -> impl Iterator<Item = (&Key, &Value)> {
        self.objects.iter().filter(move |(key, _)| **key == export.source(&key.address.name))
    }

    pub fn create(&mut self, key: &Key, mut object: Value) {
        let created = format!("2026-01-01T00:{:02}:{:02}Z", self.version / 60, self.version % 60);
        let Address { namespace, name, .. } = &key.address;
        let metadata = json!({"namespace": namespace, "name": name, "uid": created, "creationTimestamp": created});
        json_patch::merge(&mut object, &json!({"metadata": metadata}));
        if !key.workspace.is_empty() {
            object["metadata"]["annotations"][names::KCP_CLUSTER] = WORKSPACE.into();
        }
        self.put(key, object);
    }

    pub fn patch(&mut self, key: &Key, patch: &Value) -> Result<(), Error> {
        let stored = self.objects.get(key).ok_or(refused(404))?;
        let mut object = stored.clone();
        json_patch::merge(&mut object, patch);
        if object["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"] {
            return Err(refused(409));
        }
        if is_deleting(stored) && finalizers(&object).iter().any(|name| !finalizers(stored).contains(name)) {
            return Err(refused(422));
        }
        if object != *stored {
            self.put(key, object);
        }
        Ok(())
    }

    pub fn patch_through(&mut self, export: Export, key: &Key, patch: &Value) -> Result<(), Error> {
        if self.reaches(export, key) { self.patch(key, patch) } else { Err(refused(403)) }
    }

    pub fn delete(&mut self, key: &Key) {
        self.patch(key, &json!({"metadata": {"deletionTimestamp": "2026-01-02T00:00:00Z"}})).ok();
    }

    /// The last event of an object has it as it was before.
    fn put(&mut self, key: &Key, object: Value) {
        let is_gone = is_deleting(&object) && finalizers(&object).is_empty();
        let mut object = self.objects.remove(key).filter(|_| is_gone).unwrap_or(object);
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.events.push(Event { key: key.clone(), object: object.clone(), is_gone, only_for: None });
        self.objects.extend((!is_gone).then(|| (key.clone(), object)));
    }

    /// kcp takes the claim's label off each Secret.
    pub fn hide_secrets_from(&mut self, export: Export) {
        let secrets = self.objects.iter().filter(|(key, _)| **key == in_workspace("secrets", &key.address.name));
        for (key, mut object) in Vec::from_iter(secrets.map(|(key, object)| (key.clone(), object.clone()))) {
            self.version += 1;
            object["metadata"]["resourceVersion"] = self.version.to_string().into();
            self.events.push(Event { key, object, is_gone: true, only_for: Some(export) });
        }
    }

    /// A binding that is being deleted deletes its objects, and goes after the last.
    pub fn finish_bindings(&mut self) {
        for export in self.deleted_bindings.clone() {
            let sources = Vec::from_iter(self.sources(export).map(|(key, _)| key.clone()));
            sources.iter().for_each(|key| self.delete(key));
            if sources.is_empty() && self.unbound.insert(export) {
                self.hide_secrets_from(export);
            }
        }
    }
}
