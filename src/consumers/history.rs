//! When an object got its content, as far as its `managedFields` show. It holds no values.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{
    decode::{items, text, time},
    object::{
        managed::{content_keys, has_content, owned_keys},
        names::RECORD,
    },
};

/// Each time is an upper bound: the write that set it may have changed only another field of the same manager.
#[derive(Clone, Default)]
pub struct History {
    pub created: Option<Timestamp>,
    pub content_written: Option<Timestamp>,
    /// That, or a later time for a key that nobody owns.
    pub(super) any_key_written: Option<Timestamp>,
    /// Of any field. An update that only removes something moves no time.
    pub(super) last_timed_write: Option<Timestamp>,
    pub(super) version: Option<u64>,
    pub(super) is_immutable: bool,
    /// It has our record. Repair writes by an empty patch, which moves no time either.
    pub(super) is_marked: bool,
    /// When each key was written. `None` if it is not known which keys there are.
    keys: Option<BTreeMap<String, Option<Timestamp>>>,
}

impl History {
    pub fn of(body: &Value) -> Self {
        let metadata = &body["metadata"];
        let entries = || items(&metadata["managedFields"]);
        let last_timed_write = entries().filter_map(|entry| time(&entry["time"])).max();
        let mut owned = BTreeMap::<String, Option<Timestamp>>::new();
        for entry in entries() {
            for key in owned_keys(entry) {
                let written = owned.entry(key.into()).or_default();
                *written = time(&entry["time"]).max(*written);
            }
        }
        // Any write may have brought a key that nobody owns, as one that a webhook added.
        let with_time = |key: &str| (key.to_owned(), owned.get(key).copied().unwrap_or(last_timed_write));
        let present = BTreeMap::from_iter(content_keys(body).map(with_time));
        let content_written = entries().filter(|it| has_content(it)).filter_map(|it| time(&it["time"])).max();
        Self {
            created: time(&metadata["creationTimestamp"]),
            content_written,
            any_key_written: present.values().copied().fold(content_written, Option::max),
            last_timed_write,
            version: text(&metadata["resourceVersion"]).parse().ok(),
            is_immutable: body["immutable"] == true,
            is_marked: metadata["annotations"].get(RECORD).is_some(),
            // A dump may have been stripped of its data.
            keys: if present.is_empty() { last_timed_write.map(|_| owned) } else { Some(present) },
        }
    }

    /// For an object that was seen to change between two times. A write that only takes something out moves no time
    /// of its own, and nor does a deletion.
    pub fn changed_between(mut self, after: Timestamp, by: Timestamp) -> Self {
        if self.content_written.is_none_or(|written| written.as_second() < after.as_second()) {
            let times = self.keys.iter_mut().flat_map(BTreeMap::values_mut);
            times.chain([&mut self.content_written, &mut self.any_key_written]).for_each(|time| *time = Some(by));
        }
        self
    }

    pub(super) fn lacks(&self, key: &str) -> bool {
        self.keys.as_ref().is_some_and(|keys| !keys.contains_key(key))
    }

    /// `None` too for a key that is not there.
    pub(super) fn key_written(&self, key: &str) -> Option<Timestamp> {
        *self.keys.as_ref()?.get(key)?
    }
}
