//! For each key and finalizer of ours, which policy put it there and why; and for each key that a
//! policy wants in vain, what became of it.

use std::collections::HashSet;

use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    cli::output::Reason,
    decision::{
        Decision, HeldBy,
        reason::{self, Hindrance, KeptBecause, KeyOutcome, Skip, ValueFrom},
    },
    inventory::awaited,
    judge::Snapshot,
    object::{Kind, Map, Object, names},
    record::{Opened, Subject},
};

#[derive(Serialize)]
pub struct Mark {
    /// `label`, `annotation` or `finalizer`.
    pub r#type: &'static str,
    pub name: SmolStr,
    pub policy: Option<SmolStr>,
    #[serde(flatten)]
    pub reason: Reason,
}

/// The marks, and the keys that are omitted.
pub fn describe(snapshot: &Snapshot, kind: &Kind, object: &Object, decision: &Decision) -> (Vec<Mark>, Vec<Mark>) {
    let mut marks = Vec::<Mark>::new();
    let mut omitted = Vec::new();
    for reason in &decision.reasons {
        if let reason::Reason::FinalizerLeftOff { policy, agent, aversion } = reason {
            let name = names::finalizer(agent);
            let reason = about(&KeyOutcome::LeftOff(aversion));
            omitted.push(Mark { r#type: "finalizer", name, policy: policy.clone(), reason });
        }
        let reason::Reason::Key { policy, map, key, outcome } = reason else { continue };
        let mark = Mark { r#type: map.noun(), name: key.clone(), policy: Some(policy.clone()), reason: about(outcome) };
        match outcome {
            KeyOutcome::Set(_) | KeyOutcome::Kept(_) if !decision.keys_of(object, *map).contains(key) => {}
            KeyOutcome::Set(_) | KeyOutcome::Kept(_) if is_among(&marks, *map, key) => {}
            KeyOutcome::Set(_) | KeyOutcome::Kept(_) => marks.push(mark),
            KeyOutcome::Withheld(_) if object.keys(*map).contains(key) => {}
            _ => omitted.push(mark),
        }
    }
    let stored = snapshot.world.keys.open(Subject { kind, object });
    for (map, key, policy) in stored_keys(object, &stored) {
        if !is_among(&marks, map, &key) {
            let reason = match &stored {
                _ if !decision.keys_of(object, map).contains(&key) => unwanted(),
                Opened::Entries(_) => {
                    Reason::new("Kept", "kept as it was: the policies that the record lists cannot be applied here")
                }
                _ if decision.reasons.iter().any(is_inheritance) => Reason::new(
                    "Inherited",
                    "it came with the copy, and opens only on the object that it was sealed for",
                ),
                Opened::Absent => Reason::new("Unverified", "no record backs it, and repair leaves this object alone"),
                Opened::MissingKey(_) | Opened::UnknownKey | Opened::NewerFormat => {
                    Reason::new("RecordSealed", "only the record could tell, and it cannot be opened here")
                }
            };
            marks.push(Mark { r#type: map.noun(), name: key, policy, reason });
        }
    }
    marks.extend(finalizers(snapshot, object, decision));
    (marks, omitted)
}

fn is_inheritance(reason: &reason::Reason) -> bool {
    matches!(reason, reason::Reason::RecordKept(Hindrance::Harm(_)))
}

fn is_among(marks: &[Mark], map: Map, key: &str) -> bool {
    marks.iter().any(|mark| mark.r#type == map.noun() && mark.name == key)
}

/// The keys on the object that have our prefix or that its record lists, each with the entry's first policy.
fn stored_keys(object: &Object, record: &Opened) -> Vec<(Map, SmolStr, Option<SmolStr>)> {
    let first_policy = record.entries().first().and_then(|entry| entry.policies.first());
    let mut keys = Vec::new();
    for map in Map::BOTH {
        keys.extend(object.keys(map).ours().map(|(key, _)| (map, key.clone(), first_policy.cloned())));
    }
    for entry in record.entries() {
        let present = entry.keys.iter().filter(|added| added.value_in(object.keys(added.map)).is_some());
        keys.extend(present.map(|added| (added.map, added.key.clone(), entry.policies.first().cloned())));
    }
    keys
}

fn unwanted() -> Reason {
    Reason::new("Unwanted", "no policy wants it, so repair takes it off")
}

fn finalizers(snapshot: &Snapshot, object: &Object, decision: &Decision) -> Vec<Mark> {
    let present: HashSet<_> = object.finalizers.iter().collect();
    let added = decision.finalizers_of(object).iter().filter(|name| !present.contains(name));
    let mut marks = Vec::new();
    for name in object.finalizers.iter().chain(added) {
        let Some(agent) = names::agent_of_finalizer(name) else { continue };
        let mark = |policy, reason| Mark { r#type: "finalizer", name: name.clone(), policy, reason };
        let known = marks.len();
        for hold in decision.holds.iter().filter(|hold| hold.agent == agent) {
            let reason = match (&hold.by, awaited(snapshot, &hold.by)) {
                (_, Some(awaited)) => Reason::new("Held", format!("it waits for {awaited}")),
                (HeldBy::Copy, _) => {
                    Reason::new("HeldAsCopy", "spec.finalizer.copies; it is released when the object is deleted")
                }
                _ => Reason::new(
                    "Undecided",
                    "whether it is the agent's copy cannot be told; it is released when the object is deleted",
                ),
            };
            marks.push(mark(hold.policy.clone(), reason));
        }
        if marks.len() == known {
            marks.push(mark(None, unwanted()));
        }
    }
    marks
}

fn about(outcome: &KeyOutcome) -> Reason {
    let because = |because: &KeptBecause| match because {
        KeptBecause::PolicyNotInForce => "a policy that the record lists is not in force",
        KeptBecause::NewestVersion => "a change to the newest version would make the copier mint another",
        KeptBecause::SourceUnavailable => "the source is unknown, gone or unreadable, or does not permit the copy",
    };
    let (code, message) = match outcome {
        KeyOutcome::Kept(why) => return Reason::new("Kept", format!("kept as it was: {}", because(why))),
        KeyOutcome::Withheld(why) => return Reason::new("Withheld", format!("not added: {}", because(why))),
        KeyOutcome::LeftOff(why) => return Reason::new("WouldHarm", format!("left off: {}", why.because)),
        KeyOutcome::LeftOn(why) => return Reason::new("WouldHarm", format!("not removed: {}", why.because)),
        KeyOutcome::Set(ValueFrom::Template) => ("FromTemplate", "from the policy's spec.template"),
        KeyOutcome::Set(ValueFrom::SourceTemplate) => {
            ("FromSourceTemplate", "from the metadata template in the source")
        }
        KeyOutcome::Set(ValueFrom::Propagation) => ("Propagated", "from the source's own key, by spec.propagate"),
        KeyOutcome::Set(ValueFrom::DebugMode) => ("DebugMode", "from the record, by spec.mode: debug"),
        KeyOutcome::Set(ValueFrom::VersionedName) => ("VersionedName", "from the object's versioned name"),
        KeyOutcome::Set(ValueFrom::Record) => {
            ("Record", "the sealed record of the agent, the source and the keys that we added")
        }
        KeyOutcome::LostToObject => ("ObjectsOwnValue", "the object has this key itself, and its own value wins"),
        KeyOutcome::LostToEarlier => ("SetEarlier", "an earlier policy, or a higher precedence in this one, sets it"),
        KeyOutcome::Protected => {
            ("Protected", "it belongs to a tool or holds data; a wildcard never matches such a key")
        }
        KeyOutcome::Removed => ("Removed", "spec.remove names it"),
        KeyOutcome::Skipped(Skip::InvalidValue) => ("InvalidValue", "the key or its value is not valid here"),
        KeyOutcome::Skipped(Skip::UnrenderedTemplate) => {
            ("UnrenderedTemplate", "its text has {{ or <%, which only the copier can render")
        }
        KeyOutcome::Skipped(Skip::ReservedKey) => {
            ("ReservedKey", "it is ours or the copier's, or the API server checks its value")
        }
        KeyOutcome::Skipped(Skip::SizeLimit) => ("SizeLimit", "the annotations would pass their limit of 256 KiB"),
        KeyOutcome::Skipped(Skip::TooManyKeys) => ("TooManyKeys", "an agent adds at most 256 keys"),
        KeyOutcome::Skipped(Skip::NoSource | Skip::UnreadableRecord) => {
            ("NoSource", "its value depends on a source that is not known")
        }
    };
    Reason::new(code, message)
}
