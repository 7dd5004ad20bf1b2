//! api-syncagent 0.7, modelled from its source. It takes one step for one object in each tick.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{
    Tick,
    store::{Event, Export, NAMESPACE, Store, WORKSPACE, finalizers, is_deleting, secret_named_by},
};
use crate::{
    object::names,
    provider::row::Key,
    syncagent::{CLEANUP, Tag},
};

const REQUEUE: Tick = 4;

#[derive(Clone)]
pub struct Agent {
    pub export: Export,
    pub has_watch: bool,
    /// When to look at each synced object.
    pub due: BTreeMap<SmolStr, Tick>,
}

impl Agent {
    pub fn notice(&mut self, Event { key, .. }: &Event, store: &Store, now: Tick) {
        let name = &key.address.name;
        if [self.export.source(name), self.export.copy(name)].contains(key) {
            self.due.insert(name.clone(), now);
        } else if self.has_watch && key.address.resource == "secrets" && !key.workspace.is_empty() {
            self.due.extend(store.sources(self.export).map(|(key, _)| (key.address.name.clone(), now)));
        }
    }

    pub fn step(&mut self, store: &mut Store, now: Tick) {
        let Some((name, _)) = self.due.iter().filter(|(_, due)| **due <= now).min_by_key(|(_, due)| **due) else {
            return;
        };
        let name = name.clone();
        self.due.remove(&name);
        if self.reconcile(store, &name) {
            self.due.insert(name, now + REQUEUE);
        }
    }

    /// This and the next two return whether they have changed something.
    fn reconcile(&self, store: &mut Store, name: &str) -> bool {
        let source = self.export.source(name);
        let copy = self.export.copy(name);
        let Some(object) = store.get(self.export, &source).cloned() else { return false };
        let secret = secret_named_by(&object);
        let related = self.export.related_copy(name);
        if is_deleting(&object) {
            return (store.objects.contains_key(&copy) && self.clean_up(store, &secret, &related))
                || self.clean_up(store, &source, &copy);
        }
        let labels = Tag::of_source(&WORKSPACE.into(), NAMESPACE, name).labels();
        self.sync(store, &source, &copy, labels) || self.sync(store, &secret, &related, Value::Null)
    }

    fn sync(&self, store: &mut Store, source: &Key, copy: &Key, labels: Value) -> bool {
        let Some(object) = store.get(self.export, source).cloned() else { return false };
        if is_deleting(&object) {
            return self.clean_up(store, source, copy);
        }
        let mut all = finalizers(&object);
        if !all.iter().any(|name| name == CLEANUP) {
            all.push(CLEANUP.into());
            all.sort();
            return store.patch(source, &json!({"metadata": {"finalizers": all}})).is_ok();
        }
        let mut annotations = object["metadata"]["annotations"].clone();
        annotations.as_object_mut().unwrap().remove(names::KCP_CLUSTER);
        let wanted = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": object["spec"]});
        let Some(stored) = store.objects.get(copy) else {
            store.create(copy, wanted);
            return true;
        };
        let carried =
            |it: &Value| json!({"metadata": {"annotations": it["metadata"]["annotations"]}, "spec": it["spec"]});
        let mut patch = carried(&wanted);
        let is_behind = carried(stored) != patch;
        for key in stored["metadata"]["annotations"].as_object().unwrap().keys() {
            patch["metadata"]["annotations"][key] = annotations[key].clone();
        }
        is_behind && store.patch(copy, &patch).is_ok()
    }

    fn clean_up(&self, store: &mut Store, source: &Key, copy: &Key) -> bool {
        let Some(mut all) = store.get(self.export, source).map(finalizers) else { return false };
        if store.objects.contains_key(copy) {
            store.delete(copy);
            return true;
        }
        all.extract_if(.., |name| name == CLEANUP).count() > 0
            && store.patch(source, &json!({"metadata": {"finalizers": all}})).is_ok()
    }
}
