//! A copy against its source, field by field.

use super::Sighting;
use crate::{
    judge::{Cause, Content, Ground, SyncFault, verdict::Verdict},
    syncagent::Mutations,
};

pub(super) struct Compared<'a> {
    pub source: &'a Sighting,
    pub copy: &'a Sighting,
    pub mutations: &'a Mutations,
    /// The source as the agent last synced it.
    pub last_synced: Result<Option<&'a Content>, &'a Cause>,
}

fn is_status(field: &str) -> bool {
    field.split('.').next() == Some("status")
}

impl Compared<'_> {
    /// The agent updates neither end once one is being deleted, so nothing is compared then.
    pub fn deletion(&self) -> Option<SyncFault> {
        match self.copy.object.is_deleting() {
            true => Some(SyncFault::DeletionWaits(self.copy.object.finalizers.to_vec())),
            false => self.source.object.is_deleting().then_some(SyncFault::CopyNotDeleted),
        }
    }

    /// A field that only the copy has is a default, unless the agent once brought it from the source.
    pub fn content(&self) -> Verdict {
        let source = &self.source.content;
        let copy = &self.copy.content;
        let is_compared = |field: &String| !is_status(field) && !self.mutations.may_change(field);
        let Some(mut differing) = source.unmatched_in(copy) else { return Cause::ContentUnread.into() };
        differing.retain(is_compared);
        let mut extra = copy.lacking_in(source);
        extra.retain(is_compared);
        match self.last_synced {
            Ok(last) => {
                differing.extend(last.iter().flat_map(|it| it.lacking_in(source)).filter(|it| extra.contains(it)))
            }
            Err(doubt) if differing.is_empty() && !extra.is_empty() => return doubt.clone().into(),
            Err(_) => {}
        }
        match differing.is_empty() {
            false => Cause::from(SyncFault::FieldsDiffer(differing)).into(),
            true if self.mutations.may_change_content() => Ground::SourceExists.into(),
            true => Ground::ContentAgrees.into(),
        }
    }

    /// The agent copies the whole status the other way.
    pub fn status(&self, mutations: &Mutations) -> Option<SyncFault> {
        let mut differing = self.source.content.lacking_in(&self.copy.content);
        differing.extend(self.copy.content.unmatched_in(&self.source.content)?);
        differing.retain(|field| is_status(field) && !mutations.may_change(field));
        (!differing.is_empty()).then(|| SyncFault::StatusBehind(differing.into_iter().collect()))
    }
}
