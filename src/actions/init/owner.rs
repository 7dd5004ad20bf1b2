//! The kinds and the template of a policy for an operator that has no profile.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Note, role};
use crate::{
    inventory::operator::{Operator, usual_children},
    object::{Leaf, Map, Path, Resource},
    policy::WORKLOADS,
    words::{count, listed},
};

/// Where public CRDs keep metadata for all of a resource's children, and then for its Pods. Any other place is for
/// one child, such as an Ingress, and its keys could do harm on the rest.
const TEMPLATE_PATHS: [&str; 9] = [
    "spec.template.metadata",
    "spec.inheritedMetadata",
    "spec.inheritMetadata",
    "spec.commonMetadata",
    "spec.managedMetadata",
    "spec.ownedObjectsMetadata",
    "spec.metadata",
    "spec.podMetadata",
    "spec.podTemplate.metadata",
];

/// Those that were seen, the usual ones that the operator may create, and what Kubernetes makes of its workloads.
pub fn children(operator: &Operator) -> BTreeSet<Resource> {
    let usual = usual_children().filter(|resource| operator.creatable.contains(*resource)).map(Resource::from);
    let mut children = BTreeSet::from_iter(usual.chain(operator.seen.iter().cloned()));
    // A workload's children come before it in the table.
    for workload in WORKLOADS.iter().rev() {
        if children.contains(workload.resource) {
            children.insert(workload.children.into());
        }
    }
    children.retain(|resource| !role::is_withheld(resource));
    children
}

/// The first usual path that the schema lists. Where it allows any fields, the first that some owner fills.
pub fn template_path(operator: &Operator) -> Option<Path> {
    let usual = || TEMPLATE_PATHS.iter().filter_map(|text| Path::parse(text).ok());
    let in_schema = paths_in_schema(operator);
    let has_keys = |metadata: &&Value| Map::BOTH.iter().any(|map| metadata[map.field()].is_object());
    let is_filled = |path: &Path| operator.owners.iter().any(|owner| path.select(owner).iter().any(has_keys));
    usual().find(|path| in_schema.contains(path)).or_else(|| usual().find(is_filled))
}

fn paths_in_schema(operator: &Operator) -> Vec<Path> {
    operator.schema.as_ref().map(|schema| schema.metadata_paths()).unwrap_or_default()
}

fn joined<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> String {
    Vec::from_iter(resources.into_iter().map(Resource::as_str)).join(", ")
}

/// What was found of the children, and which of them a policy for `marked` leaves out.
pub fn about_children(operator: &Operator, marked: &[Resource]) -> Vec<Note> {
    let Operator { kind, owners, seen, shared, unseen, .. } = operator;
    let owners = count(owners.len(), &kind.kind, kind.plural());
    let mut notes = vec![Note::Found(match seen.is_empty() {
        true => format!("{owners}, and no children yet; run this again once there are some"),
        false => format!("{owners}, with children among the {}", joined(seen)),
    })];
    let expected = joined(children(operator).difference(seen));
    if !expected.is_empty() {
        notes.push(Note::Found(format!("by its rights, the operator may also bring about {expected}")));
    }
    let (withheld, left_out): (Vec<_>, Vec<_>) =
        seen.iter().filter(|resource| !marked.contains(resource)).partition(|resource| role::is_withheld(resource));
    let warnings = [
        (joined(left_out), "the policy does not list them; add each with --resource"),
        (joined(withheld), "marking them takes rbac.replicatedRoles, and then --resource"),
        (joined(shared), "those that have several owners and no controller have no one source, and are not marked"),
        (joined(unseen), "they could not be listed, so any children among them were not found"),
    ];
    let warnings = warnings.into_iter().filter(|(kinds, _)| !kinds.is_empty());
    notes.extend(warnings.map(|(kinds, why)| Note::Warning(format!("{kinds}: {why}"))));
    notes
}

/// `used` are the paths that the policy reads.
pub fn about_template(operator: &Operator, used: &[Path], propagates: bool) -> Vec<Note> {
    let resource = &operator.kind.resource;
    let is_possible = |path: &&Path| operator.schema.as_ref().is_none_or(|schema| schema.has(path, Leaf::Metadata));
    let in_schema = paths_in_schema(operator);
    let mut notes = vec![match used.iter().find(is_possible) {
        Some(path) if in_schema.contains(path) || template_path(operator).as_ref() == Some(path) => {
            Note::Found(format!("a template at {}", path.as_str()))
        }
        Some(path) => Note::Found(format!("no template yet; one can be written at {}", path.as_str())),
        None if propagates => Note::Found(format!("no template for all children in the schema of {resource}")),
        None => Note::Warning(format!(
            "the schema of {resource} has no template for all children, so they get only a record; \
             name the keys to pass on with --propagate-label or --propagate-annotation"
        )),
    }];
    let others = Vec::from_iter(in_schema.iter().filter(|path| !used.contains(path)).map(Path::as_str));
    if !others.is_empty() {
        notes.push(Note::Found(format!("other metadata, which --template-path can name: {}", listed(&others))));
    }
    notes
}
