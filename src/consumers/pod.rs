//! What a Pod's spec and status say of when it took a value, and of which keys.

use std::path::Path;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use super::restart::{Delivery, Route, Selection, Uptake};
use crate::decode::{items, text, time};

const STATUS_LISTS: [&str; 3] = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];

/// A Pod that has not ended.
#[derive(Clone, Copy)]
pub struct LivePod<'a> {
    status: &'a Value,
    version: Option<u64>,
    created: Option<Timestamp>,
}

/// Where a container is in its life.
#[derive(Clone, Copy)]
enum Run {
    /// It will take the value when it starts.
    Ahead,
    Since(Option<Timestamp>),
    /// An init container, which started then. What it made of the value outlasts it.
    Finished(Option<Timestamp>),
}

impl<'a> LivePod<'a> {
    pub fn of(resource: &str, body: &'a Value) -> Option<Self> {
        let is_live = resource == "pods" && !has_ended(&body["status"]);
        let created = time(&body["metadata"]["creationTimestamp"]);
        let version = text(&body["metadata"]["resourceVersion"]).parse().ok();
        is_live.then_some(Self { status: &body["status"], version, created })
    }

    pub fn through_the_api(self) -> Uptake {
        if self.is_pending() { Uptake::Later } else { self.untold() }
    }

    pub fn untold(self) -> Uptake {
        Uptake::Untold(
            self.delivery(Route::VolumeAsFilled(time(&self.status["startTime"])), Selection::default()).into(),
        )
    }

    /// `reference` is that of an entry of `env` or `envFrom`.
    pub fn by_environment(self, container: &Value, reference: &Value) -> Uptake {
        let (Run::Since(start) | Run::Finished(start)) = self.run_of(container) else { return self.ahead() };
        let key = reference["key"].as_str().map(SmolStr::from);
        let selection = selection_of(key.into_iter().collect(), reference);
        Uptake::Delivered(self.delivery(Route::Environment(start), selection).into())
    }

    /// `source` is the volume's `secret` or `configMap`, or that of one of its projections.
    pub fn by_mount(self, container: &Value, mount: &Value, volume: &Value, source: &Value) -> Uptake {
        let has_sub_path = ["subPath", "subPathExpr"].into_iter().any(|field| !text(&mount[field]).is_empty());
        let was_restarted = self.status_of(container).is_some_and(|status| restarts(status) > 0);
        let once = |start| if was_restarted { Route::VolumeAtRestart(start) } else { Route::VolumeAsFilled(start) };
        let (route, first_read) = match self.run_of(container) {
            Run::Since(start) if !has_sub_path => (Route::Volume, (!container.is_null()).then(|| once(start))),
            Run::Since(start) | Run::Finished(start) => (once(start), None),
            // The kubelet has filled the volume all the same.
            Run::Ahead if !self.is_pending() => (Route::Volume, None),
            Run::Ahead => return self.ahead(),
        };
        let selection = files_at(text(&mount["subPath"]), volume, source);
        Uptake::Delivered(Delivery { first_read, ..self.delivery(route, selection) }.into())
    }

    fn delivery(self, route: Route, selection: Selection) -> Delivery {
        let pod_started = time(&self.status["startTime"]);
        Delivery { route, first_read: None, selection, pod_started, pod_version: self.version }
    }

    fn ahead(self) -> Uptake {
        Uptake::Ahead { pod_created: self.created }
    }

    fn is_pending(self) -> bool {
        self.status["phase"] == "Pending"
    }

    fn status_in(self, list: &str, container: &Value) -> Option<&'a Value> {
        items(&self.status[list]).find(|status| status["name"] == container["name"])
    }

    fn status_of(self, container: &Value) -> Option<&'a Value> {
        STATUS_LISTS.into_iter().find_map(|list| self.status_in(list, container))
    }

    fn run_of(self, container: &Value) -> Run {
        let Some(status) = self.status_of(container) else {
            return if self.is_pending() { Run::Ahead } else { Run::Since(time(&self.status["startTime"])) };
        };
        let runs_once =
            self.status_in("initContainerStatuses", container).is_some() && container["restartPolicy"] != "Always";
        match (status["state"].get("running"), status["state"].get("terminated")) {
            (Some(running), _) => Run::Since(time(&running["startedAt"])),
            (None, Some(ended)) if runs_once && ended["exitCode"].as_i64().unwrap_or(0) == 0 => {
                Run::Finished(time(&ended["startedAt"]))
            }
            (None, _) => Run::Ahead,
        }
    }
}

/// By when each container that has run had first started, or a time before that. One that waited for an object
/// started after it was made, whatever the others did.
pub fn first_run(status: &Value) -> Option<Timestamp> {
    let containers = Vec::from_iter(items(&status["initContainerStatuses"]).chain(items(&status["containerStatuses"])));
    let first_start = |container: &&Value| match restarts(container) {
        0 => start_in(&container["state"]).or(start_in(&container["lastState"])),
        1 if container["state"]["running"].is_object() => {
            start_in(&container["lastState"]).or(time(&status["startTime"]))
        }
        _ => time(&status["startTime"]),
    };
    if containers.is_empty() { time(&status["startTime"]) } else { containers.iter().filter_map(first_start).max() }
}

/// `None` for a Pod that has not ended.
pub fn end(status: &Value) -> Option<Timestamp> {
    let containers = STATUS_LISTS.into_iter().flat_map(|list| items(&status[list]));
    containers.filter_map(|it| time(&it["state"]["terminated"]["finishedAt"])).max().filter(|_| has_ended(status))
}

pub fn has_ended(status: &Value) -> bool {
    ["Succeeded", "Failed"].contains(&text(&status["phase"]))
}

fn restarts(container_status: &Value) -> u64 {
    container_status["restartCount"].as_u64().unwrap_or(0)
}

/// A container that could not be started has the time 0.
fn start_in(state: &Value) -> Option<Timestamp> {
    let start = time(&state["running"]["startedAt"]).or(time(&state["terminated"]["startedAt"]));
    start.filter(|start| *start > Timestamp::UNIX_EPOCH)
}

/// No keys stand for all.
fn selection_of(keys: Vec<SmolStr>, reference: &Value) -> Selection {
    let is_optional = reference["optional"] == true;
    let required = if is_optional { Vec::new() } else { keys.clone() };
    Selection { keys: Some(keys).filter(|keys| !keys.is_empty()), required, is_optional }
}

/// Where the path does not show which keys are under it, any may be.
fn files_at(sub_path: &str, volume: &Value, source: &Value) -> Selection {
    let listed = Vec::from_iter(items(&source["items"]));
    let key_of = |item: &&Value| SmolStr::from(text(&item["key"]));
    if listed.is_empty() {
        // In a projected volume, the file may be another source's.
        let is_a_key = volume.get("projected").is_none() && is_key(sub_path);
        return selection_of(Vec::from_iter(is_a_key.then(|| sub_path.into())), source);
    }
    let whole = selection_of(listed.iter().map(key_of).collect(), source);
    let under = listed.iter().filter(|item| Path::new(text(&item["path"])).starts_with(sub_path));
    let keys = Vec::from_iter(under.map(key_of));
    if keys.is_empty() { whole } else { Selection { keys: Some(keys), ..whole } }
}

/// The kubelet's own entries in a volume begin with two dots.
fn is_key(sub_path: &str) -> bool {
    !(["", "."].contains(&sub_path) || sub_path.starts_with("..") || sub_path.contains('/'))
}
