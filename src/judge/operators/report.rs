//! What a custom resource's status says of its last sync.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use super::fault::{Fault, Quote, Unproven};
use crate::{
    decode::{items, text},
    policy::profile::{
        Cursor, Field,
        custom_resource::{ConditionStatus, Status},
    },
};

#[derive(Clone, Debug)]
pub struct Report {
    progress: Progress,
    /// Empty if a failure concerns all.
    failed_namespaces: Vec<SmolStr>,
    expires_at: Option<Timestamp>,
    pub synced_at: Option<Timestamp>,
    /// Nothing but its status has been written since then, as far as `managedFields` show.
    pub is_untouched_since_sync: bool,
}

#[derive(Clone, Debug)]
enum Progress {
    /// The last sync succeeded, and was of the present spec.
    Synced,
    Faulty(Box<Fault>),
    Unproven(Unproven),
}

impl Report {
    /// `edited` is the time of the last write of anything but the status.
    pub fn of(status: &Status, body: &Value, edited: Option<Timestamp>) -> Self {
        let root = Cursor::at_root(body);
        let time_at = |field: &Option<Field>| field.as_ref()?.texts(root).next().as_deref().and_then(time);
        let synced_at = time_at(&status.synced_at);
        Self {
            progress: progress(status, body),
            failed_namespaces: status.failed_namespaces.iter().flat_map(|field| field.texts(root)).collect(),
            expires_at: time_at(&status.expires_at),
            synced_at,
            is_untouched_since_sync: edited <= synced_at,
        }
    }

    /// What is wrong with its copy in this namespace.
    pub fn faults(&self, namespace: &SmolStr, now: Timestamp) -> Vec<Fault> {
        let is_concerned = self.failed_namespaces.is_empty() || self.failed_namespaces.contains(namespace);
        let expired = self.expires_at.filter(|time| *time < now).map(Fault::Expired);
        let reported = match &self.progress {
            Progress::Faulty(fault) if expired.is_none() || matches!(**fault, Fault::Failed(_)) => Some(&**fault),
            Progress::Faulty(_) | Progress::Synced | Progress::Unproven(_) => None,
        };
        expired.into_iter().chain(reported.filter(|_| is_concerned).cloned()).collect()
    }

    /// `Ok` if the operator says that it has written the present spec.
    pub fn proves_a_sync(&self) -> Result<(), Unproven> {
        match self.progress {
            Progress::Synced => Ok(()),
            Progress::Faulty(_) => Err(Unproven::NoReport),
            Progress::Unproven(why) => Err(why),
        }
    }
}

/// Go writes 0 for a time that is not set.
fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| Timestamp::from_second(text.parse().ok().filter(|seconds| *seconds > 0)?).ok())
}

fn progress(status: &Status, body: &Value) -> Progress {
    let all = Vec::from_iter(items(&body["status"]["conditions"]));
    let telling = Vec::from_iter(all.iter().copied().filter(|it| status.conditions.iter().any(|t| it["type"] == **t)));
    let any_of = |listed: &[ConditionStatus]| {
        all.iter()
            .copied()
            .find(|it| listed.iter().any(|want| it["type"] == want.r#type && it["status"] == want.status))
    };
    let failed = telling.iter().copied().find(|it| it["status"] == "False").or_else(|| any_of(&status.failed));
    if let Some(quote) = failed.map(quote).or_else(|| failure_without_conditions(status, body)) {
        return Progress::Faulty(Fault::Failed(quote).into());
    }
    let current = body["metadata"]["generation"].as_i64();
    let seen = generations_seen(status, body, &telling);
    if let Some((&seen, current)) = seen.iter().max().zip(current).filter(|(seen, current)| *seen < current) {
        return Progress::Faulty(Fault::GenerationUnseen { seen, current }.into());
    }
    if let Some(busy) = any_of(&status.busy) {
        return Progress::Faulty(Fault::Busy(quote(busy)).into());
    }
    let reports_success = match &status.synced_if {
        Some(condition) => condition.holds(Cursor::at_root(body)),
        None => !telling.is_empty() && telling.iter().all(|it| it["status"] == "True"),
    };
    // A spec that has never changed is the only one that a report can be about.
    let is_of_this_spec =
        if seen.is_empty() { current == Some(1) } else { seen.iter().all(|seen| Some(*seen) == current) };
    match (reports_success, is_of_this_spec) {
        (true, true) => Progress::Synced,
        (true, false) => Progress::Unproven(Unproven::NoGeneration),
        (false, _) if seen.is_empty() && status.observed_generation.is_some() => Progress::Unproven(Unproven::NotSeen),
        (false, _) => Progress::Unproven(Unproven::NoReport),
    }
}

fn failure_without_conditions(status: &Status, body: &Value) -> Option<Quote> {
    let root = Cursor::at_root(body);
    let condition = status.synced_if.as_ref().filter(|condition| !condition.holds(root))?;
    Some(Quote { words: condition.path.texts(root).next()?.into(), part: format!("in {}", condition.path.below(None)) })
}

/// Go writes 0 for a generation that is not set.
fn generations_seen(status: &Status, body: &Value, conditions: &[&Value]) -> Vec<i64> {
    let number = |value: &Value| value.as_i64().or_else(|| text(value).split('-').next()?.parse().ok());
    let overall = match &status.observed_generation {
        Some(field) => field.values(Cursor::at_root(body)).next(),
        None => body["status"].get("observedGeneration"),
    };
    let of_conditions = conditions.iter().map(|condition| &condition["observedGeneration"]);
    overall.into_iter().chain(of_conditions).filter_map(number).filter(|generation| *generation != 0).collect()
}

fn quote(condition: &Value) -> Quote {
    let words = ["reason", "message"].map(|field| text(&condition[field]));
    Quote {
        part: format!("{}={}", text(&condition["type"]), text(&condition["status"])),
        words: Vec::from_iter(words.into_iter().filter(|it| !it.is_empty())).join(": "),
    }
}
