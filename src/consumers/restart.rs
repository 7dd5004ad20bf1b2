//! Whether a Pod goes on with a value that its Secret or ConfigMap no longer has.

use k8s_openapi::jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::decode::{items, text};

/// In rising order of urgency. In JSON it is false, null or true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Restart {
    NotNeeded,
    Unknown,
    Needed,
}

impl Serialize for Restart {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (*self != Self::Unknown).then_some(*self == Self::Needed).serialize(serializer)
    }
}

/// How a consumer comes by the value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Uptake {
    /// It has yet to, or does so at each use.
    Later,
    /// A container did when it started, at this time if that is known.
    Once(Option<Timestamp>),
    /// The kubelet has kept a volume up to date since this time.
    Mounted(Option<Timestamp>),
}

/// What is known of when an object got its content.
#[derive(Clone, Copy, Default)]
pub struct Age {
    pub created: Option<Timestamp>,
    /// No later than this. The same write may have changed only metadata.
    pub content_written: Option<Timestamp>,
}

impl Uptake {
    /// Times are in whole seconds, so within one second the order is unknown.
    pub fn restart(self, Age { created, content_written }: Age) -> Restart {
        let is_before = |start: Timestamp, time: Option<Timestamp>| time.is_some_and(|time| start < time);
        match self {
            Self::Once(Some(start)) if is_before(start, content_written.max(created)) => Restart::Needed,
            Self::Once(Some(start)) if content_written.is_some_and(|written| written < start) => Restart::NotNeeded,
            Self::Once(_) => Restart::Unknown,
            // It mounted an earlier object of this name. If that was immutable, the kubelet stopped watching.
            Self::Mounted(Some(start)) if is_before(start, created) => Restart::Unknown,
            Self::Mounted(_) | Self::Later => Restart::NotNeeded,
        }
    }
}

/// The status of a Pod that has not ended, and is not about to.
#[derive(Clone, Copy)]
pub struct LivePod<'a>(&'a Value);

impl<'a> LivePod<'a> {
    pub fn of(resource: &str, body: &'a Value) -> Option<Self> {
        let has_ended = ["Succeeded", "Failed"].contains(&text(&body["status"]["phase"]));
        let is_live = resource == "pods" && !has_ended && body["metadata"]["deletionTimestamp"].is_null();
        is_live.then_some(Self(&body["status"]))
    }

    /// A program that is told of an object reads it itself, and nothing shows when.
    pub fn through_the_api(self) -> Uptake {
        if self.0["phase"] == "Pending" { Uptake::Later } else { Uptake::Once(None) }
    }

    /// For a value that this container takes at its start.
    pub fn at_start_of(self, container: &Value) -> Uptake {
        let status_in = |list: &str| items(&self.0[list]).find(|status| status["name"] == container["name"]);
        let as_init = status_in("initContainerStatuses");
        let Some(status) = as_init.or(status_in("containerStatuses")).or(status_in("ephemeralContainerStatuses"))
        else {
            return if self.0["phase"] == "Pending" { Uptake::Later } else { Uptake::Once(time(&self.0["startTime"])) };
        };
        // What an init container made of the value outlasts it.
        let finished = status["state"].get("terminated").filter(|_| as_init.is_some());
        status["state"]
            .get("running")
            .or(finished)
            .map_or(Uptake::Later, |state| Uptake::Once(time(&state["startedAt"])))
    }

    pub fn by_volume(self) -> Uptake {
        if self.0["phase"] == "Pending" { Uptake::Later } else { Uptake::Mounted(time(&self.0["startTime"])) }
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}
