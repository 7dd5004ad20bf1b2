//! What the person who prunes has asked for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::objection::Objection;
use crate::{
    judge::{Cause, Excuse, Link, Pruning, Reference, Snapshot, State, exceptions::Exceptions},
    object::Address,
    policy::Selector,
};

/// The copies that an earlier plan lists, each with its uid.
pub type Listed = BTreeMap<Address, Reference>;

#[derive(Default)]
pub struct Request {
    /// Empty for all.
    pub namespace: String,
    pub selector: Option<Selector>,
    /// Only the copies of what this workspace in kcp has, or had.
    pub workspace: Option<SmolStr>,
    pub exceptions: Exceptions,
    pub options: Options,
}

/// What the guards go by. A saved plan has these too, so its field names are a stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Options {
    pub states: Vec<State>,
    pub include_unmarked: bool,
    /// Field managers that are the copier's, besides those that its profile lists.
    pub copier_managers: Vec<String>,
    /// Kinds and API groups that are vouched to refer to no copy.
    pub ignored_kinds: Vec<String>,
}

impl Request {
    pub(super) fn selects(&self, snapshot: &Snapshot, address: &Address) -> bool {
        let has_labels = |selector: &Selector| {
            snapshot.world.index.peek(address).is_some_and(|(_, it)| selector.matches(&it.labels))
        };
        (self.namespace.is_empty() || address.namespace == self.namespace)
            && self.selector.as_ref().is_none_or(has_labels)
    }

    /// An exception for any state in which it is left behind keeps it.
    pub(super) fn excuse(&self, link: &Link) -> Option<Excuse> {
        let mut left_behind = link.states().into_iter().filter(|state| state.pruning() == Pruning::Selects);
        left_behind.find_map(|state| self.exceptions.excuse(link, &[state]))
    }

    /// Whether the plan lists this copy: it is in a state that was asked for, or could be taken for an orphan.
    pub(super) fn concerns(&self, link: &Link) -> bool {
        let looks_orphaned = |cause: &Cause| {
            matches!(cause, Cause::MarkersCopied(_) | Cause::MarkersUnconfirmed | Cause::MayBeRemote(_))
        };
        link.is_in_any(&self.options.states)
            || link.is_in_any(&[State::Detached])
            || link.causes().iter().any(looks_orphaned)
    }

    pub(super) fn objection_to(&self, link: &Link) -> Option<Objection> {
        let is_asked_for =
            |cause: &Cause| cause.state().pruning() == Pruning::Selects && self.options.states.contains(&cause.state());
        // Whether its content is up to date does not matter.
        let spares = |cause: &&Cause| cause.state().pruning() == Pruning::Spares && **cause != Cause::ContentUnread;
        match link.causes().iter().find(spares) {
            None if link.causes().iter().any(is_asked_for) => None,
            None if link.is_in_any(&[State::Detached]) => Some(Objection::Detached),
            doubt => Some(Objection::NotLeftBehind(doubt.or(link.causes().first()).cloned().map(Box::new))),
        }
    }
}
