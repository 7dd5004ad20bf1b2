//! Whether a Pod goes on with a value that its Secret or ConfigMap no longer has.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use super::history::History;

/// By default a kubelet updates a Pod's volumes at most 90 s after it last did.
pub(super) const VOLUME_LAG: SignedDuration = SignedDuration::from_secs(120);
/// A container gets its variables when it is created, which on a busy node is seconds before it starts.
const START_LAG: SignedDuration = SignedDuration::from_secs(10);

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
#[derive(Clone, Debug)]
pub enum Uptake {
    /// It has yet to, or does so at each use.
    Later,
    /// A container that has yet to start, as far as its Pod's status shows.
    Ahead {
        pod_created: Option<Timestamp>,
    },
    /// Nothing shows when, as where a running program reads the object itself. The earliest is at its Pod's start.
    Untold(Box<Delivery>),
    Delivered(Box<Delivery>),
}

/// What the kubelet has given to a Pod.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub route: Route,
    /// For a volume that is kept up to date: how a program that reads it only at its start comes by the value.
    pub first_read: Option<Route>,
    pub selection: Selection,
    /// When the kubelet took the Pod on.
    pub pod_started: Option<Timestamp>,
    pub pod_version: Option<u64>,
}

/// Each time is that of a container's start.
#[derive(Clone, Copy, Debug)]
pub enum Route {
    Environment(Option<Timestamp>),
    /// A volume's files once and for all: by a `subPath`, or to an init container that has finished. Before a
    /// container's first run, the kubelet need not have updated them since it took the Pod on.
    VolumeAsFilled(Option<Timestamp>),
    /// The same, for a later run.
    VolumeAtRestart(Option<Timestamp>),
    /// In a volume that the kubelet keeps up to date.
    Volume,
}

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `None` stands for all.
    pub keys: Option<Vec<SmolStr>>,
    /// Without one of these the container would not have started, and its volume is not updated at all.
    pub required: Vec<SmolStr>,
    /// The container would have started without the object.
    pub is_optional: bool,
}

/// Whose content a kubelet hands out under the object's name. It stops watching an immutable object, and keeps it
/// for as long as any Pod on its node refers to that name, also after the object is deleted and made again.
#[derive(Clone, Copy, PartialEq)]
pub enum NodeCache {
    Current,
    PerhapsEarlierObject,
}

impl Uptake {
    pub fn restart(&self, history: &History, cache: NodeCache, now: Timestamp) -> Restart {
        match self {
            Self::Later | Self::Ahead { .. } => Restart::NotNeeded,
            Self::Untold(_) => Restart::Unknown,
            Self::Delivered(delivery) if cache == NodeCache::Current => delivery.restart(history, now),
            Self::Delivered(delivery) => delivery.restart(history, now).max(Restart::Unknown),
        }
    }
}

impl Delivery {
    pub(super) fn restart(&self, history: &History, now: Timestamp) -> Restart {
        if self.selection.required.iter().any(|key| history.lacks(key)) {
            return Restart::Needed;
        }
        let suspects_removal = self.suspects_removal(history);
        let Some(keys) = &self.selection.keys else {
            let by_time = self.after_write(history.any_key_written, history, now);
            return if suspects_removal { by_time.max(Restart::Unknown) } else { by_time };
        };
        let by_key = |key: &SmolStr| match self.route {
            _ if !history.lacks(key) => self.after_write(history.key_written(key), history, now),
            Route::Volume if suspects_removal => Restart::Unknown,
            Route::Volume => self.after_write(history.content_written, history, now),
            _ if suspects_removal && !history.is_marked => Restart::Needed,
            // It is optional, so it may never have been there.
            _ => Restart::Unknown,
        };
        keys.iter().map(by_key).max().unwrap_or(Restart::Unknown)
    }

    /// `None` too for a volume that is kept up to date.
    fn container_started(&self) -> Option<Timestamp> {
        match self.route {
            Route::Environment(start) | Route::VolumeAsFilled(start) | Route::VolumeAtRestart(start) => start,
            Route::Volume => None,
        }
    }

    /// The object was written after the Pod last was, and no time shows it. Such a write only removed something,
    /// unless it was ours.
    fn suspects_removal(&self, history: &History) -> bool {
        let is_untimed = is_before(history.last_timed_write, self.container_started().or(self.pod_started));
        is_untimed && is_before(self.pod_version, history.version)
    }

    /// Times are in whole seconds, so within one second the order is unknown.
    fn after_write(&self, written: Option<Timestamp>, history: &History, now: Timestamp) -> Restart {
        let start = self.container_started();
        if is_before(start, written.max(history.created)) {
            return Restart::Needed;
        }
        let Some(written) = written.filter(|written| Some(*written) != start) else { return Restart::Unknown };
        let had_nothing_older = is_before(Some(written), self.pod_started) || Some(written) == history.created;
        let is_new_by = |moment: Timestamp, lag| had_nothing_older || moment.duration_since(written) > lag;
        let is_new = match self.route {
            // A rollout often begins in the second of the write, and the Pod's sandbox is made first.
            Route::Environment(Some(start)) => is_new_by(start, START_LAG) || Some(written) == self.pod_started,
            Route::VolumeAsFilled(Some(_)) => had_nothing_older,
            Route::VolumeAtRestart(Some(start)) => is_new_by(start, VOLUME_LAG),
            Route::Volume => is_new_by(now, VOLUME_LAG),
            Route::Environment(None) | Route::VolumeAsFilled(None) | Route::VolumeAtRestart(None) => false,
        };
        if is_new { Restart::NotNeeded } else { Restart::Unknown }
    }
}

/// False if either is unknown.
pub(super) fn is_before<T: Ord>(first: Option<T>, second: Option<T>) -> bool {
    first.zip(second).is_some_and(|(first, second)| first < second)
}
