//! The edits to a PublishedResource that would give more. `init` prints them, and `doctor` checks for them.

use std::fmt;

use serde_json::{Value, json};

use super::{Publication, Related, Side};
use crate::object::names;

pub const ALL_NAMESPACES: &str = "set the chart's allNamespaces, which runs `serve --all-namespaces`";
const ANNOTATIONS: &str = "metadata.annotations";
/// The markers of the profile `api-syncagent-related`, each with the CEL that gives its value.
const MARKERS: [(&str, &str); 2] = [
    ("syncagent.kube-provenance.io/cluster", r#"self.metadata.annotations["kcp.io/cluster"]"#),
    ("syncagent.kube-provenance.io/object", r#"self.metadata["namespace"] + "/" + self.metadata.name"#),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Lack {
    Watch,
    /// The markers on its copies are then whatever the consumer typed.
    Markers,
    /// Our annotations then travel to the consumer.
    Stripping,
}

/// What one related resource lacks.
pub struct Edit<'a> {
    pub lack: Lack,
    publication: &'a Publication,
    position: usize,
    pub related: &'a Related,
}

pub fn edits(publications: &[Publication]) -> Vec<Edit<'_>> {
    let mut edits = Vec::new();
    for publication in publications.iter().filter(|publication| publication.is_synced) {
        for (position, related) in publication.related.iter().enumerate() {
            let lacks = [Lack::Watch, Lack::Markers, Lack::Stripping].into_iter().filter(|lack| lack.is_in(related));
            edits.extend(lacks.map(|lack| Edit { lack, publication, position, related }));
        }
    }
    edits
}

fn path_of(annotation: &str) -> String {
    format!("{ANNOTATIONS}.{}", annotation.replace('.', r"\."))
}

impl Lack {
    fn is_in(self, Related { origin, mutations, is_watched, .. }: &Related) -> bool {
        let is_set = |(key, _): &(&str, &str)| mutations.has(&["cel", "template"], &path_of(key));
        let is_deleted = |path: &str| mutations.has(&["delete"], path);
        match (self, origin) {
            (Self::Watch, _) => !is_watched,
            (Self::Markers, Side::Kcp) => !MARKERS.iter().all(is_set),
            (Self::Stripping, Side::Service) => {
                !is_deleted(ANNOTATIONS) && !names::ANNOTATIONS.iter().all(|key| is_deleted(&path_of(key)))
            }
            (Self::Markers, Side::Service) | (Self::Stripping, Side::Kcp) => false,
        }
    }

    pub fn consequence(self) -> &'static str {
        match self {
            Self::Watch => "a change does not arrive until the synced object changes",
            Self::Markers => "the webhook cannot record a copy's source",
            Self::Stripping => "any annotations of ours would reach consumers",
        }
    }
}

impl Edit<'_> {
    /// For a shell. The name of an object needs no quoting, and the patch has no single quote.
    pub fn command(&self) -> String {
        format!("kubectl patch publishedresource {} --type=json -p '{}'", self.publication.name, self.patch())
    }

    fn patch(&self) -> Value {
        let base = format!("/spec/related/{}", self.position);
        let add = |path: &str, value| json!({"op": "add", "path": format!("{base}/{path}"), "value": value});
        let mutations = match self.lack {
            // On the service cluster, a selector would have the agent look at every copy after any Secret's change.
            Lack::Watch if self.related.origin == Side::Service => {
                return json!([add("watch", json!({"byOwner": {}}))]);
            }
            Lack::Watch => return json!([add("watch", json!({"bySelector": {}}))]),
            Lack::Markers => MARKERS.map(|(key, cel)| json!({"cel": {"path": path_of(key), "expression": cel}})).into(),
            Lack::Stripping => vec![json!({"delete": {"path": ANNOTATIONS}})],
        };
        match self.related.mutations.is_empty() {
            true => json!([add("mutation", json!({"spec": mutations}))]),
            false => mutations.into_iter().map(|mutation| add("mutation/spec/-", mutation)).collect(),
        }
    }
}

/// As `PUBLISHED-RESOURCE/IDENTIFIER`.
impl fmt::Display for Edit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.publication.name, self.related.identifier)
    }
}
