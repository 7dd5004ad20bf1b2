//! A `kubectl get -o yaml` dump, and how much of the cluster it can be taken to show.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use smol_str::SmolStr;

use super::{Document, Error, Files};
use crate::{
    decision::{KnownPolicies, World},
    index::Scope,
    judge::{Content, Snapshot},
    object::{Kind, Object, Resource},
    policy::{self, crd},
};

/// `policies` take the place of those in the dump.
pub fn snapshot(
    documents: &[Document],
    policies: Option<&[Document]>,
    default_namespace: &str,
    own_namespace: &str,
) -> Result<Snapshot, Error> {
    let files = Files::new(documents, default_namespace)?;
    let mut world = World::new(own_namespace);
    world.policies = match policies {
        Some(documents) => files.policies(documents)?,
        None => policy::compile_stored(stored_policies(documents).iter(), &files.catalog),
    }
    .into();
    if world.policies.is_empty() {
        world.known_policies = KnownPolicies::Some;
    }
    match files.keys(own_namespace)? {
        Some(ring) => world.keys = ring,
        None => world.keys.is_current = false,
    }
    let known_copiers = policy::known_copiers(&files.catalog);
    let profiles: Vec<_> = world.policies.iter().chain(&known_copiers).cloned().collect();
    files.fill(&mut world, &profiles);
    for (resource, scope) in listed_scopes(&files) {
        if let Some(table) = world.index.table_mut(&resource) {
            table.coverage.add(scope);
        }
    }
    let fields = policy::content_fields(&profiles);
    let content = |(kind, object, document): (&Kind, Object, &Document)| {
        (object.address(&kind.resource), Content::from_file(document.json(), &fields))
    };
    let contents = files.objects().map(content).collect();
    Ok(Snapshot { contents, catalog: files.catalog, world, known_copiers, targets: None })
}

pub fn stored_policies(documents: &[Document]) -> Vec<Value> {
    documents.iter().filter(|document| document.kind() == crd::KIND).map(Document::value).collect()
}

/// A dump does not say what was asked for. But kubectl lists one namespace or all of them, so a batch
/// that spans two is of all, for each kind that is in it. Batches of one namespace each, put together,
/// say nothing of the rest; neither does a single object, or one page of a list.
fn listed_scopes(files: &Files<'_>) -> Vec<(Resource, Scope)> {
    let (mut batches, mut scopes) = (BTreeMap::<_, Batch>::new(), Vec::new());
    for (kind, Object { namespace, name, .. }, document) in files.objects() {
        let alone = (kind.resource.clone(), Scope::object(&namespace, &name));
        if document.is_paged {
            scopes.push(alone);
            continue;
        }
        let batch = batches.entry(document.batch()).or_default();
        batch.single = (batch.places.is_empty() && document.batch().1.is_none()).then_some(alone);
        batch.places.insert((kind.resource.clone(), namespace));
    }
    for Batch { single, places } in batches.into_values() {
        let namespaces = BTreeSet::from_iter(places.iter().map(|(_, namespace)| namespace).filter(|n| !n.is_empty()));
        let scope = |namespace| if namespaces.len() > 1 { Scope::All } else { Scope::within(namespace) };
        match single {
            Some(single) => scopes.push(single),
            None => scopes.extend(places.iter().map(|(resource, namespace)| (resource.clone(), scope(namespace)))),
        }
    }
    scopes
}

#[derive(Default)]
struct Batch {
    /// Set if it is one object that is in no List.
    single: Option<(Resource, Scope)>,
    places: BTreeSet<(Resource, SmolStr)>,
}
