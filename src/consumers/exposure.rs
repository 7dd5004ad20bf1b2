//! Whether a process may still have an old value. That is a wider question than whether its Pod needs a restart: a
//! Pod that is ending has the value until it is gone, and a program may have read its volume only once.

use k8s_openapi::jiff::Timestamp;

use super::{
    history::History,
    restart::{Delivery, NodeCache, Restart, Route, Selection, Uptake, VOLUME_LAG, is_before},
};

/// In rising order of what it takes to mend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exposure {
    NotTaken,
    TakenSince,
    Reloaded,
    VolumeBehind,
    SharesAValue,
    ReadOnce,
    OrderUnknown,
    ObjectGone,
    Old,
    CachedOnNode,
    ObjectBehind,
}

/// What the user says of a Pod's program.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    MayBeOnce,
    Again,
}

impl Exposure {
    /// `None` where it may have.
    pub fn has_old_value(self) -> Option<bool> {
        (self <= Self::Reloaded || self == Self::Old).then_some(self == Self::Old)
    }

    pub fn is_clear(self) -> bool {
        self.has_old_value() == Some(false)
    }

    /// A code for programs, and the same in words.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::NotTaken => ("NotTaken", "no running process has been given the value"),
            Self::TakenSince => ("TakenSinceWrite", "it took the value after the last write"),
            Self::Reloaded => ("Reloads", "it can read the new value, and --reloads says that it does"),
            Self::VolumeBehind => ("VolumeBehind", "the kubelet may not have caught up with the write"),
            Self::SharesAValue => ("SharesAValue", "that has a value of the source, and may have been written since"),
            Self::ReadOnce => ("MayHaveReadOnce", "it may have read the value only once, before the write"),
            Self::OrderUnknown => ("OrderUnknown", "nothing shows that it took the value after the last write"),
            Self::ObjectGone => ("ObjectGone", "that has been deleted, and may have held the old value"),
            Self::Old => ("TakenBeforeWrite", "it took the value before the write"),
            Self::CachedOnNode => ("CachedOnNode", "its node may hand out an earlier, immutable object of that name"),
            Self::ObjectBehind => ("ObjectBehind", "that is not known to have the new value yet"),
        }
    }
}

fn lacks_a_key(delivery: &Delivery, history: &History) -> bool {
    delivery.selection.keys.iter().flatten().any(|key| history.key_written(key).is_none())
}

impl Uptake {
    pub(super) fn exposure(&self, history: &History, cache: NodeCache, now: Timestamp, reading: Reading) -> Exposure {
        let is_settling = history.any_key_written.is_some_and(|written| now.duration_since(written) <= VOLUME_LAG);
        let if_read_once = |first: &Delivery| match reading {
            _ if first.restart(history, now) == Restart::NotNeeded => Exposure::TakenSince,
            Reading::Again => Exposure::Reloaded,
            Reading::MayBeOnce => Exposure::ReadOnce,
        };
        match self {
            Self::Ahead { pod_created } if is_settling && !is_before(history.any_key_written, *pod_created) => {
                Exposure::VolumeBehind
            }
            Self::Later | Self::Ahead { .. } => Exposure::NotTaken,
            Self::Untold(at_start) => if_read_once(at_start),
            Self::Delivered(_) if cache == NodeCache::PerhapsEarlierObject && history.is_immutable => {
                Exposure::CachedOnNode
            }
            // An optional key that is not there would be in doubt for good, in every new Pod too.
            Self::Delivered(delivery) if delivery.selection.is_optional && lacks_a_key(delivery, history) => {
                let selection = Selection { keys: None, ..delivery.selection.clone() };
                Self::Delivered(Delivery { selection, ..*delivery.clone() }.into())
                    .exposure(history, cache, now, reading)
            }
            Self::Delivered(delivery) => {
                let delivered = match (self.restart(history, cache, now), delivery.route) {
                    (Restart::Needed, _) => Exposure::Old,
                    (Restart::Unknown, Route::Volume) if is_settling => Exposure::VolumeBehind,
                    (Restart::Unknown, _) => Exposure::OrderUnknown,
                    (Restart::NotNeeded, _) => Exposure::TakenSince,
                };
                let first = delivery.first_read.map(|route| Delivery { route, ..*delivery.clone() });
                first.as_ref().map_or(delivered, |first| delivered.max(if_read_once(first)))
            }
        }
    }

    /// Whether a process has been given the content of an object that had to exist for that.
    pub(super) fn proves_an_object(&self) -> bool {
        matches!(self, Self::Delivered(delivery) if !delivery.selection.is_optional)
    }
}
