//! Which agents an object's record should list, and with which policies and origin.

mod agent;
mod repair;
pub mod restore;

use smol_str::SmolStr;

use super::{
    Context, OptIn, Writer,
    harm::keeps_inherited_record,
    locate::{Recognition, locate_source, marker_digest},
    reason::{Hindrance, Obstacle, Reason, Skip},
    trust::{Origin, Reading},
};
use crate::{
    object::names,
    policy::Policy,
    record::{Entry, Opened},
};
pub use agent::writes_for_agent;
pub use repair::{may_be_copy, newer_origin};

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
    fn new(agent: SmolStr, origin: Origin, policies: Vec<&'a Policy>) -> Self {
        let Origin { evidence, markers, source, is_restored } = origin;
        let names = policies.iter().map(|policy| policy.name.clone()).collect();
        let entry = Entry { agent, policies: names, evidence, markers, source, keys: Vec::new(), is_restored };
        Self { entry, policies, key_update: KeyUpdate::Sync }
    }

    fn unchanged(entry: &Entry) -> Self {
        Self { entry: entry.clone(), policies: Vec::new(), key_update: KeyUpdate::NoRetract }
    }
}

pub fn plan<'a>(cx: &Context<'a>) -> RecordPlan<'a> {
    let keep = |hindrance| {
        cx.note(|| Reason::RecordKept(hindrance));
        RecordPlan::Keep
    };
    // Anyone can type a record of a missing key, and the key may never come. So an agent may replace it.
    let may_be_replaced =
        matches!((cx.writer, &cx.stored), (Writer::User(_), Opened::MissingKey(_))) && cx.keys.is_current;
    if cx.has_unreadable_record() && !may_be_replaced {
        cx.count_skip(Skip::UnreadableRecord);
        return keep(Hindrance::UnreadableRecord);
    }
    if cx.is_explained() && cx.stored.entries().iter().any(|entry| cx.awaited_policies(entry).next().is_some()) {
        cx.note(|| Reason::RecordKept(Hindrance::PolicyNotBack));
    }
    let inherited = keeps_inherited_record(cx).inspect(|why| cx.note(|| Reason::RecordKept(Hindrance::Harm(why))));
    let mut plan = match (cx.writer, &cx.opt_in) {
        (Writer::Subresource, _) => keep(Hindrance::Subresource),
        // The API server calls us only where a namespace has opted in, and a restore may be ahead of our watch.
        (Writer::User(_), OptIn::Unknown) => restore::plan(cx),
        (_, OptIn::Unknown) => RecordPlan::Keep,
        (_, OptIn::NotBack) => keep(Hindrance::OptInNotBack),
        // Only a record that opens here proves that we, and not some cloner, put the keys there.
        (_, OptIn::No | OptIn::Excluded) if matches!(cx.stored, Opened::Entries(_)) => {
            RecordPlan::Write { entries: Vec::new(), writing_agent: None }
        }
        (_, OptIn::No | OptIn::Excluded) => RecordPlan::Keep,
        (Writer::User(_), _) if !cx.knows_all_policies => {
            cx.note(|| Reason::RecordKept(Hindrance::PoliciesUnknown));
            restore::plan(cx)
        }
        _ if !cx.knows_all_policies => keep(Hindrance::PoliciesUnknown),
        _ if let Some(record) = cx.object.annotations.get(names::RECORD).filter(|_| inherited.is_some()) => {
            RecordPlan::Carry(record.clone())
        }
        (Writer::User(user), _) => agent::plan(cx, user).unwrap_or_else(|| restore::plan(cx)),
        (Writer::Repair | Writer::Stamp { .. }, _) => repair::plan(cx),
    };
    if let RecordPlan::Write { entries, .. } = &mut plan {
        // The leader retracts a record by a patch of its own. This replica may only be behind.
        if entries.is_empty() && matches!((cx.writer, &cx.stored), (Writer::Stamp { .. }, Opened::Entries(_))) {
            return RecordPlan::Keep;
        }
        entries.sort_by(|a, b| a.entry.agent.cmp(&b.entry.agent));
    }
    plan
}

/// `None` if the object's markers do not make it a copy by the policy's profile.
fn read_markers<'a>(cx: &Context<'_>, policy: &'a Policy, earlier: Option<&'a Entry>) -> Option<Reading<'a>> {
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
fn suspended_policies<'a>(cx: &Context<'a>, entry: &Entry) -> Vec<&'a Policy> {
    let is_suspended = |policy: &&Policy| {
        // A valid policy that no longer lists this kind is not suspended: it has let go.
        let has_let_go = policy.problems.is_empty() && !policy.observe && !policy.covers(&cx.kind.resource);
        !has_let_go && (!cx.is_in_force(policy) || cx.namespace_obstacle(policy) == Some(Obstacle::NamespaceUnknown))
    };
    entry.policies.iter().filter_map(|name| cx.policy(name)).filter(is_suspended).collect()
}

/// The first policy names the agent of a new copy. An existing copy keeps its agent's name for as
/// long as one of its policies has that name, so adding a policy renames nothing.
fn agent_name<'a>(earlier: Option<&Entry>, mut policies: impl Iterator<Item = &'a Policy> + Clone) -> SmolStr {
    let recorded = policies.clone().find(|policy| earlier.is_some_and(|entry| entry.agent == policy.agent));
    recorded.or_else(|| policies.next()).map(|policy| policy.agent.clone()).unwrap_or_default()
}
