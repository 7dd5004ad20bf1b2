//! Checks the paths that policies state against the schemas of their kinds. A path with a typo finds nothing,
//! which would otherwise look just like a referrer that has let go, or a template that was emptied.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::{
    cluster::Api,
    object::{Kind, Leaf, Path, Resource},
};

/// A kind's next version may have another schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathInKind {
    pub resource: Resource,
    pub api_version: SmolStr,
    pub path: Path,
    pub leaf: Leaf,
}

pub enum Finding {
    /// The kind is built in, and so does not change.
    Sound,
    /// A CRD can lose the field at any time, and a schema that is withheld may yet be shown.
    SoundForNow,
    Absent,
    /// This concerns only the policies that need the schema.
    Unreadable(String),
}

pub type PathResults = BTreeMap<PathInKind, Finding>;

impl Finding {
    /// `None` if nothing is wrong.
    pub fn complaint(&self, PathInKind { resource, path, leaf, .. }: &PathInKind) -> Option<String> {
        let path = path.as_str();
        match (self, leaf) {
            (Self::Sound | Self::SoundForNow, _) => None,
            (Self::Unreadable(message), _) => Some(message.clone()),
            (Self::Absent, Leaf::Name) => Some(format!("the schema of {resource} has no name at {path}")),
            (Self::Absent, Leaf::Metadata) => Some(format!(
                "the schema of {resource} has no metadata at {path}, so the API server would prune a template there; \
                use spec.propagate for the source's own keys, or name another path"
            )),
        }
    }
}

pub async fn check_all(api: &Api, paths: Vec<(Kind, PathInKind)>) -> PathResults {
    let mut results = PathResults::new();
    for of_kind in paths.chunk_by(|(a, _), (b, _)| a == b) {
        let schema = api.schema_of(&of_kind[0].0).await;
        for (_, wanted @ PathInKind { resource, path, leaf, .. }) in of_kind {
            let finding = match &schema {
                Ok(Some(schema)) if !schema.has(path, *leaf) => Finding::Absent,
                Ok(Some(schema)) if !schema.is_from_a_crd() => Finding::Sound,
                Ok(_) => Finding::SoundForNow,
                Err(error) => Finding::Unreadable(format!("cannot read the schema of {resource}: {error}")),
            };
            results.insert(wanted.clone(), finding);
        }
    }
    results
}
