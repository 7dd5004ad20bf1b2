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
    /// A schema that cannot be read concerns only the policies that need it.
    Wrong(String),
}

pub type PathResults = BTreeMap<PathInKind, Finding>;

pub async fn check_all(api: &Api, paths: Vec<(Kind, PathInKind)>) -> PathResults {
    let mut results = PathResults::new();
    for of_kind in paths.chunk_by(|(a, _), (b, _)| a == b) {
        let schema = api.schema_of(&of_kind[0].0).await;
        for (_, wanted @ PathInKind { resource, path, leaf, .. }) in of_kind {
            let noun = if *leaf == Leaf::Name { "name" } else { "metadata" };
            let finding = match &schema {
                Ok(Some(schema)) if !schema.has(path, *leaf) => {
                    Finding::Wrong(format!("the schema of {resource} has no {noun} at {}", path.as_str()))
                }
                Ok(Some(schema)) if !schema.is_from_a_crd() => Finding::Sound,
                Ok(_) => Finding::SoundForNow,
                Err(error) => Finding::Wrong(format!("cannot read the schema of {resource}: {error}")),
            };
            results.insert(wanted.clone(), finding);
        }
    }
    results
}
