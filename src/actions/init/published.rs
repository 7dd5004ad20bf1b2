//! What api-syncagent's PublishedResources say for its policy, and the edits to them that would give more.

use std::collections::BTreeSet;

use super::{Note, gather::Findings};
use crate::{
    decision::NamespaceMode,
    object::Resource,
    syncagent::{
        Side,
        advice::{self, ALL_NAMESPACES},
    },
};

/// Those that the agent creates on this cluster, as far as we can mark them.
pub fn copied_kinds(Findings { published, catalog, .. }: &Findings) -> BTreeSet<&Resource> {
    let synced = published.iter().filter(|publication| publication.is_synced);
    let related = synced.clone().flat_map(|publication| &publication.related).filter(|it| it.origin == Side::Kcp);
    let related = related.filter_map(|related| catalog.get(related.resource(Side::Service)));
    let kinds = synced.filter_map(|publication| publication.kind_in(Side::Service, catalog)).chain(related);
    kinds.filter(|kind| kind.namespaced).map(|kind| &kind.resource).collect()
}

pub fn notes(findings: &Findings) -> Vec<Note> {
    let mut notes = Vec::new();
    let makes_namespaces = findings.published.iter().any(|it| it.is_synced && it.fixed_namespace.is_none());
    if makes_namespaces && findings.namespace_mode == NamespaceMode::OptIn {
        notes.push(Note::Warning(format!(
            "the agent makes namespaces itself, so we would miss their first copies; {ALL_NAMESPACES}"
        )));
    }
    for edit in advice::edits(&findings.published) {
        notes.push(Note::Info(format!("for {edit}, {}. To mend: {}", edit.lack.consequence(), edit.command())));
    }
    notes
}
