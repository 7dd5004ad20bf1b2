//! Whether a mark would change what some tool does with this object. If so it is left off.

use super::{Context, view::Lookup};
use crate::{
    index::NAMESPACES,
    object::names,
    policy::{AVERSIONS, Aversion, Harm, Parent},
    record::Opened,
};

/// The first reason not to do this to the object.
pub fn aversion_to(cx: &Context<'_>, harm: Harm) -> Option<&'static Aversion> {
    AVERSIONS.iter().find(|aversion| {
        aversion.harms.contains(&harm)
            && aversion.fits_keys_of(cx.object)
            && aversion.parent.as_ref().is_none_or(|parent| is_child(cx, parent))
            && (!aversion.is_large || cx.is_large_and_unrecorded())
            && (!aversion.is_backfill || (cx.is_repair() && cx.stored.entries().is_empty()))
            && aversion.above_namespaces_labelled.as_ref().is_none_or(|suffix| has_descendants(cx, suffix))
    })
}

fn is_child(cx: &Context<'_>, parent: &Parent) -> bool {
    let named = parent.marker.read(cx.object).filter(|named| **named != cx.object.namespace);
    let own = cx.view.namespace(&cx.object.namespace).found();
    let is_child = own.zip(named).is_some_and(|(own, named)| parent.is_confirmed_by(&own.object.labels, named));
    if !is_child && cx.old.is_none() {
        // The copier may have seen the namespace's new label before we do.
        cx.view.wait_for(NAMESPACES, None);
    }
    is_child
}

/// A namespace in such a tree has its own label too, so other clusters are spared the search.
fn has_descendants(cx: &Context<'_>, suffix: &str) -> bool {
    let name = &cx.object.namespace;
    let label = [name, suffix].concat();
    cx.view.namespace(name).found().is_some_and(|own| own.object.labels.contains(&label))
        && cx.view.list(NAMESPACES, "").items.iter().any(|other| other.name != *name && other.labels.contains(&label))
}

/// Set if the object carries a record that was sealed for its parent, and its copier insists on that. Such a
/// record opens nowhere but on the parent, so it says nothing, and the object is judged by its markers.
pub fn keeps_inherited_record(cx: &Context<'_>) -> Option<&'static Aversion> {
    let record = cx.object.annotations.get(names::RECORD)?;
    let aversion = aversion_to(cx, Harm::OwnRecord).filter(|_| !cx.has_own_record())?;
    // Nothing is lost by taking a writer's word, and our watch may be behind the copier's. Repair checks later.
    if !cx.is_repair() && !matches!(cx.stored, Opened::Entries(_)) {
        return Some(aversion);
    }
    let is_parents =
        match cx.view.get(&cx.kind.resource, aversion.parent.as_ref()?.marker.read(cx.object)?, &cx.object.name) {
            Lookup::Found(parent) => parent.object.annotations.get(names::RECORD) == Some(record),
            Lookup::Absent => false,
            Lookup::Unknown(_) => cx.is_repair(),
        };
    if !is_parents && !cx.is_repair() {
        cx.view.wait_for(&cx.kind.resource, None);
    }
    is_parents.then_some(aversion)
}
