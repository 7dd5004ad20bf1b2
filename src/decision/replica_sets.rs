//! The Deployment controller copies a Deployment's annotations onto its ReplicaSet, and never takes one off. A
//! rollback would bring ours back from there, as if they were the Deployment's own.

use super::{Context, World};
use crate::{
    object::{Keys, Map, names},
    policy::ByMap,
    record::Subject,
};

/// A ReplicaSet's keys without those that it got from us, once its Deployment has none. `None` to leave it alone.
pub(super) fn without_leftovers(cx: &Context<'_>, world: &World) -> Option<ByMap<Keys>> {
    let may_clean = cx.is_repair() && world.marked_kinds.contains(&cx.kind.resource);
    let owner = cx.object.controller().filter(|_| may_clean && cx.object.annotations.contains(names::RECORD))?;
    let deployment = cx.view.owner(&cx.object.namespace, owner).found().filter(|it| !it.object.is_marked())?;

    // The record was sealed for the Deployment.
    let mut as_it_was = deployment.object.clone();
    as_it_was.annotations.clone_from(&cx.object.annotations);
    let opened = cx.keys.open(Subject { kind: deployment.kind, object: &as_it_was });
    let mut keys = ByMap::build(|map| cx.object.keys(map).clone());
    for added in opened.entries().iter().flat_map(|entry| &entry.keys) {
        let is_copied = added.map == Map::Annotations && added.value_in(&keys.annotations).is_some();
        // The controller would put back a key that the Deployment still has.
        if is_copied && !deployment.object.annotations.contains(&added.key) {
            keys.annotations.remove(&added.key);
        }
    }
    keys.annotations.retain(|key, _| !names::is_ours(key));
    (!opened.entries().is_empty()).then_some(keys)
}
