//! Whether a source's present value has reached all of its copies.

use super::{
    Cause, Link, Reference,
    cause::Unfilled,
    family::{Family, Root},
    operators::Unproven,
};
use crate::object::{group_of_resource, is_custom};

/// What keeps a rotation from being done.
pub enum Holdup<'a> {
    /// A source that is deleted and made again has no copies in between, which is not the end.
    NoSource,
    /// Nothing has been made from the source, and nothing says that this is right.
    NoCopies,
    /// The source itself may not have the newest value yet.
    Upstream(&'a Link),
    /// Its state says that it is behind, or that we cannot tell.
    Behind(&'a Link),
    /// Nothing stands against it, and nothing shows that it has the new value.
    Unproven(&'a Link),
    /// There may be more copies.
    Unseen,
}

/// Empty only if all could be seen, and every copy has a ground that rules out an old value.
pub fn holdups(family: &Family) -> Vec<Holdup<'_>> {
    let mut holdups = Vec::from_iter(match family.root_standing {
        Root::Gone => Some(Holdup::NoSource),
        Root::Exists if family.nodes.is_empty() => Some(Holdup::NoCopies),
        Root::Exists | Root::StatesItsTargets => None,
    });
    holdups.extend(family.upstream.iter().map(Holdup::Upstream));
    holdups.extend(family.links().filter_map(holdup_at));
    holdups.extend((!family.unseen.is_empty()).then_some(Holdup::Unseen));
    holdups
}

fn holdup_at(link: &Link) -> Option<Holdup<'_>> {
    // The copier gives it neither value, and any tenant can make one.
    if link.causes() == [Cause::Unfilled(Unfilled::NotPermitted)] {
        None
    } else if link.states().iter().any(|state| state.holds_up_a_rotation()) {
        Some(Holdup::Behind(link))
    } else if link.grounds().iter().any(|ground| ground.rules_out_an_old_value()) {
        None
    } else {
        Some(Holdup::Unproven(link))
    }
}

/// Whether an operator may have a newer value than this link, which is above the root, has been given.
pub fn may_withhold_a_value(link: &Link) -> bool {
    let is_of_an_operator = |source: &Reference| source.is_custom_resource() && source.cluster.is_empty();
    let unproven = link.finding.as_ref().and_then(|finding| finding.unproven);
    unproven.is_some_and(Unproven::awaits_a_sync)
        || link.causes().iter().any(|cause| match cause {
            Cause::Operator(fault) => fault.withholds_a_value(),
            Cause::Unseen(unseen) => unseen.resource().map(group_of_resource).is_some_and(is_custom),
            Cause::Gap(_) => link.source().is_some_and(is_of_an_operator),
            _ => false,
        })
}

impl<'a> Holdup<'a> {
    /// The copy that it is about.
    pub fn link(&self) -> Option<&'a Link> {
        match self {
            Self::Behind(link) | Self::Unproven(link) => Some(link),
            Self::NoSource | Self::NoCopies | Self::Upstream(_) | Self::Unseen => None,
        }
    }
}
