//! Which agents an object's record should list, and with which policies and origin.

mod agent;
mod entry;
mod repair;
pub mod restore;

use super::{
    Context, OptIn, Writer,
    harm::keeps_inherited_record,
    reason::{Hindrance, Reason, Skip},
};
use crate::{object::names, record::Opened};
pub use entry::{EntryPlan, KeyUpdate, RecordPlan};
use entry::{agent_name, read_markers, suspended_policies};
pub use repair::{may_be_copy, newer_origin};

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
