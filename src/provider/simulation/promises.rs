//! What must hold at each write of ours, and once a run has come to rest.

use serde_json::Value;

use super::{
    Fault,
    run::Run,
    store::{Export, Store, finalizers, is_deleting, secret_named_by},
};
use crate::{provider::row::Key, syncagent::CLEANUP};

/// Each with the object.
#[derive(Debug, PartialEq)]
pub enum Broken {
    EarlyRelease(String),
    Stuck(String),
    Orphan(String),
    NoCopy(String),
    /// It has our marks and should not, or the other way round.
    WronglyMarked(String),
    Unreported,
    Restless,
}

fn is_synced(object: &Value) -> bool {
    finalizers(object).iter().any(|name| name == CLEANUP)
}

/// The names of the synced objects that name this Secret.
fn users<'a>(store: &'a Store, export: Export, secret: &'a Key) -> impl Iterator<Item = &'a str> {
    let users = store.sources(export).filter(|(_, source)| is_synced(source) && secret_named_by(source) == *secret);
    users.map(|(key, _)| key.address.name.as_str())
}

pub fn check_write(store: &Store, export: Export, key: &Key, before: &Value) -> Result<(), Broken> {
    let is_released = export.holds(before) && store.objects.get(key).is_none_or(|after| !export.holds(after));
    let is_needed = match key.address.resource.as_str() {
        "secrets" if is_deleting(before) => {
            users(store, export, key).any(|user| store.objects.contains_key(&export.related_copy(user)))
        }
        "secrets" => users(store, export, key).next().is_some(),
        _ => is_synced(before),
    };
    if is_released && is_needed { Err(Broken::EarlyRelease(key.to_string())) } else { Ok(()) }
}

pub fn check_at_rest(run: &Run<'_>) -> Result<(), Broken> {
    let store = &run.store;
    let ensure =
        |holds: bool, broken: fn(String) -> Broken, key: &Key| holds.then_some(()).ok_or(broken(key.to_string()));
    store.objects.iter().try_for_each(|(key, object)| ensure(!is_deleting(object), Broken::Stuck, key))?;
    let in_reach = || Export::BOTH.into_iter().filter(|export| !store.withdrawn.contains(export));
    for export in in_reach() {
        for (key, source) in store.sources(export) {
            let has_secret = store.objects.contains_key(&secret_named_by(source));
            let has_copy = store.objects.contains_key(&export.related_copy(&key.address.name));
            ensure(has_secret == has_copy, if has_copy { Broken::Orphan } else { Broken::NoCopy }, key)?;
        }
    }
    for export in in_reach() {
        for (key, object) in store.objects.iter().filter(|(key, _)| !key.workspace.is_empty()) {
            let is_to_be_held = *key == export.source(&key.address.name) || users(store, export, key).next().is_some();
            let is_annotated = object["metadata"]["annotations"][export.prefix().debug_keys()[0].as_str()].is_string();
            let is_right = (export.holds(object), is_annotated) == (is_to_be_held, is_to_be_held && run.is_debugging);
            ensure(is_right, Broken::WronglyMarked, key)?;
        }
    }
    // A replica that starts later cannot know. `doctor` then reports it from the binding.
    let has_crashed = matches!(run.fault, Fault::CrashBefore(_) | Fault::CrashAfter(_));
    let mut withdrawn = run.replicas.iter().filter(|replica| store.withdrawn.contains(&replica.export));
    if has_crashed || withdrawn.all(|replica| replica.has_reported_stranding) {
        Ok(())
    } else {
        Err(Broken::Unreported)
    }
}
