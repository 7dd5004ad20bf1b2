//! The AdmissionReview on the wire, and JSON Patch.

mod patch;
pub mod probe;
mod response;
mod review;
mod room;

pub use patch::patch;
pub use response::respond;
pub use review::{Request, Undecodable};
pub use room::{Omission, saved_by_escape};

use crate::{
    decision::{Decision, World, Write, Writer, decide, rehearse},
    index::Awaited,
    object::{Kind, Map, Object, names},
    record::Entry,
};

/// What a review comes to.
#[derive(Default)]
pub struct Verdict {
    pub decision: Decision,
    /// The decision if observing policies were in force, where that differs.
    pub rehearsal: Option<Decision>,
    /// The write is repair's request for marks.
    pub is_stamp: bool,
}

/// `own_user` is the identity that repair writes as.
pub fn evaluate(request: &Request, world: &World, own_user: Option<&str>) -> Verdict {
    let kind = request.kind();
    let Some(write) = write_of(request, &kind, own_user) else { return Verdict::default() };
    let decision = decide(write, world);
    let rehearsal = matches!(write.writer, Writer::User(_)).then(|| rehearse(write, world, &decision)).flatten();
    let decision = match request.room {
        Some(room) => room::fit(decision, write, room),
        None => decision,
    };
    Verdict { decision, rehearsal, is_stamp: matches!(write.writer, Writer::Stamp { .. }) }
}

/// `None` if the request is to pass unchanged.
pub fn write_of<'a>(request: &'a Request, kind: &'a Kind, own_user: Option<&str>) -> Option<Write<'a>> {
    let (object, old) = request.objects()?;
    let retracting = request.field_manager().strip_prefix(names::RETRACTING_MANAGER_PREFIX);
    let is_own = own_user == Some(request.user.username.as_str())
        && (request.field_manager() == names::PRODUCT || retracting.is_some());
    let writer = match old {
        _ if request.is_subresource() => Writer::Subresource,
        Some(old) if is_own && has_same_marks(object, old) => Writer::Stamp { retracting },
        // A retraction, or our own answer to a stamp when the API server calls us a second time.
        Some(_) if is_own => return None,
        _ => Writer::User(&request.user),
    };
    Some(Write { kind, object, old, writer, is_large: request.is_large, rehearse: false })
}

/// Only our own names count: an earlier webhook may have added anything else to repair's empty patch.
fn has_same_marks(a: &Object, b: &Object) -> bool {
    a.holders().eq(b.holders()) && Map::BOTH.iter().all(|&map| a.keys(map).ours().eq(b.keys(map).ours()))
}

impl Verdict {
    /// The entry of the agent that made the write, or that would have if no policy only observed.
    pub fn writers_entry(&self) -> Option<&Entry> {
        self.decision.writers_entry().or_else(|| self.rehearsal.as_ref()?.writers_entry())
    }

    /// Empty unless deciding again, once a watch has come further, could give a better answer.
    pub fn waits_for(&self) -> impl Iterator<Item = &Awaited> {
        self.decision.waits_for.iter().chain(self.rehearsal.iter().flat_map(|rehearsal| &rehearsal.waits_for))
    }
}
