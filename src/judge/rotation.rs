//! Whether a source's present value has reached all of its copies.

use super::{
    Ground, Link,
    family::{Family, Node, Root},
};

/// What keeps a rotation from being done.
pub enum Holdup<'a> {
    /// A source that is deleted and made again has no copies in between, which is not the end.
    NoSource,
    /// Nothing has been made from the source, and nothing says that this is right.
    NoCopies,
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
    holdups.extend(family.nodes.iter().filter_map(|node| holdup_at(family, node)));
    holdups.extend((!family.unseen.is_empty()).then_some(Holdup::Unseen));
    holdups
}

fn holdup_at<'a>(family: &Family, node: &'a Node) -> Option<Holdup<'a>> {
    let link = &node.link;
    // An operator reports a sync once it has written what it owns.
    let is_owner_synced = link.grounds().contains(&Ground::OwnerExists)
        && family.parent_of(node).is_some_and(|owner| owner.grounds().contains(&Ground::OperatorSynced));
    if link.states().iter().any(|state| state.holds_up_a_rotation()) {
        Some(Holdup::Behind(link))
    } else if is_owner_synced || link.grounds().iter().any(|ground| ground.rules_out_an_old_value()) {
        None
    } else {
        Some(Holdup::Unproven(link))
    }
}

impl<'a> Holdup<'a> {
    pub fn link(&self) -> Option<&'a Link> {
        match self {
            Self::Behind(link) | Self::Unproven(link) => Some(link),
            Self::NoSource | Self::NoCopies | Self::Unseen => None,
        }
    }
}
