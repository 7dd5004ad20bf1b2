//! The plan for a record and for each of its entries, and the steps that every planner takes.

use smol_str::SmolStr;

use crate::{
    decision::{
        Context,
        locate::{Recognition, locate_source, marker_digest},
        reason::Obstacle,
        trust::{Origin, Reading},
    },
    policy::Policy,
    record::Entry,
};

pub enum RecordPlan<'a> {
    /// The stored record stays as it is, and so do the keys that it lists.
    Keep,
    /// The object gets this record, which it came with and which we cannot open, and no keys of its own.
    Carry(SmolStr),
    /// With no entries, the record is retracted.
    Write { entries: Vec<EntryPlan<'a>>, writing_agent: Option<SmolStr> },
}

pub struct EntryPlan<'a> {
    /// Its `keys` are still those that were added before.
    pub entry: Entry,
    /// The policies to apply now, in name order.
    pub policies: Vec<&'a Policy>,
    pub key_update: KeyUpdate,
}

#[derive(Clone, Copy, PartialEq)]
pub enum KeyUpdate {
    /// Keys are added and retracted as the policies say.
    Sync,
    /// A policy that made the entry is not in force, so we cannot tell which keys it still wants.
    NoRetract,
    /// Any change would make the copier mint a new version.
    NoChange,
}

impl<'a> EntryPlan<'a> {
    pub(super) fn new(agent: SmolStr, origin: Origin, policies: Vec<&'a Policy>) -> Self {
        let Origin { evidence, markers, source, is_restored } = origin;
        let names = policies.iter().map(|policy| policy.name.clone()).collect();
        let entry = Entry { agent, policies: names, evidence, markers, source, keys: Vec::new(), is_restored };
        Self { entry, policies, key_update: KeyUpdate::Sync }
    }

    pub(super) fn unchanged(entry: &Entry) -> Self {
        Self { entry: entry.clone(), policies: Vec::new(), key_update: KeyUpdate::NoRetract }
    }
}

/// `None` if the object's markers do not make it a copy by the policy's profile.
pub(super) fn read_markers<'a>(
    cx: &Context<'_>,
    policy: &'a Policy,
    earlier: Option<&'a Entry>,
) -> Option<Reading<'a>> {
    match locate_source(cx, policy) {
        Recognition::Copy(located) => {
            return Some(Reading { policy, digest: marker_digest(cx, &policy.profile, cx.object)?, located, earlier });
        }
        Recognition::NotACopy => cx.note_stopped(policy, || Obstacle::NotACopy),
        Recognition::Unknown(gap) => cx.note_stopped(policy, || Obstacle::OwnerUnknown(gap)),
    }
    None
}

/// The policies that made the entry and cannot be applied now. What they added must stay.
pub(super) fn suspended_policies<'a>(cx: &Context<'a>, entry: &Entry) -> Vec<&'a Policy> {
    let is_suspended = |policy: &&Policy| {
        // A valid policy that no longer lists this kind is not suspended: it has let go.
        let has_let_go = policy.problems.is_empty() && !policy.observe && !policy.covers(&cx.kind.resource);
        !has_let_go && (!cx.is_in_force(policy) || cx.namespace_obstacle(policy) == Some(Obstacle::NamespaceUnknown))
    };
    entry.policies.iter().filter_map(|name| cx.policy(name)).filter(is_suspended).collect()
}

/// The first policy names the agent of a new copy. An existing copy keeps its agent's name for as
/// long as one of its policies has that name, so adding a policy renames nothing.
pub(super) fn agent_name<'a>(
    earlier: Option<&Entry>,
    mut policies: impl Iterator<Item = &'a Policy> + Clone,
) -> SmolStr {
    let recorded = policies.clone().find(|policy| earlier.is_some_and(|entry| entry.agent == policy.agent));
    recorded.or_else(|| policies.next()).map(|policy| policy.agent.clone()).unwrap_or_default()
}
