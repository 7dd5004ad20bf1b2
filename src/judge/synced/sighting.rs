//! What is kept of the objects on either side. Of their content, that is digests.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, value::RawValue};
use smol_str::SmolStr;

use crate::{
    decode,
    judge::{Cause, Content, Reference},
    object::{Address, Kind, Object, Resource},
    syncagent::{Places, Publication, Side, Workspace},
};

pub struct Sighting {
    pub reference: Reference,
    pub object: Object,
    pub content: Content,
    /// The rest is only for a synced object or its copy. This has one entry for each related resource.
    pub related: Vec<Places>,
    /// Those that its spec names outright. Any other may be optional.
    pub asked_for: BTreeSet<SmolStr>,
    /// The namespace and the name that a new copy would get.
    pub place_of_copy: [String; 2],
}

impl Sighting {
    pub fn new(cluster: &SmolStr, kind: &Kind, object: Object, content: Content) -> Self {
        let reference = Reference { cluster: cluster.clone(), ..Reference::to(kind, &object) };
        Self {
            reference,
            object,
            content,
            related: Vec::new(),
            asked_for: BTreeSet::new(),
            place_of_copy: Default::default(),
        }
    }

    pub fn published(mut self, publication: &Publication, side: Side, json: &str, workspace: Workspace<'_>) -> Self {
        let body = serde_json::from_str::<Value>(json).ok();
        self.related = publication.related_places(side, body.as_ref(), workspace);
        if let Some(body) = body.filter(|_| side == Side::Kcp) {
            let names = self.related_addresses().map(|address| address.name.clone());
            self.asked_for = names.filter(|name| has_text(&body["spec"], name)).collect();
            self.place_of_copy = publication.place_of_copy(&body, workspace);
        }
        self
    }

    pub fn related_addresses(&self) -> impl Iterator<Item = &Address> {
        self.related.iter().flatten().flatten().flatten()
    }
}

fn has_text(value: &Value, wanted: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_text(item, wanted)),
        Value::Object(fields) => fields.values().any(|field| has_text(field, wanted)),
        _ => value == wanted,
    }
}

/// The related resources of one cluster that were asked for.
#[derive(Default)]
pub struct Shelf {
    pub cluster: SmolStr,
    pub kinds: BTreeMap<Resource, Kind>,
    pub found: BTreeMap<Address, Sighting>,
    /// Why an object of this kind may exist although it was not found.
    pub doubts: BTreeMap<Resource, Cause>,
    /// On the service cluster, what the agent last synced: by its state Secret, and by kind, namespace and name.
    pub states: BTreeMap<SmolStr, BTreeMap<[SmolStr; 3], Content>>,
    pub states_doubt: Option<Cause>,
}

impl Shelf {
    pub(super) fn get(&self, address: &Address) -> Result<Option<&Sighting>, &Cause> {
        match self.found.get(address) {
            None => self.doubts.get(&address.resource).map_or(Ok(None), Err),
            found => Ok(found),
        }
    }

    /// For an object that was not found.
    pub(super) fn reference(&self, Address { resource, namespace, name }: &Address) -> Reference {
        let kind =
            self.kinds.get(resource).cloned().unwrap_or_else(|| Kind { resource: resource.clone(), ..Kind::default() });
        Reference { cluster: self.cluster.clone(), ..Reference::new(&kind, namespace, name, &SmolStr::default()) }
    }

    /// What a state Secret says. A value that is no object is left out, as the agent does.
    pub fn states_in(secret: &Value) -> BTreeMap<[SmolStr; 3], Content> {
        #[derive(serde::Deserialize)]
        struct Synced {
            kind: SmolStr,
            metadata: Object,
        }
        let state = |bytes: &[u8]| {
            let body: &RawValue = serde_json::from_slice(bytes).ok()?;
            let Synced { kind, metadata } = serde_json::from_slice(bytes).ok()?;
            let content = Content::from_cluster(&metadata, body);
            Some(([kind, metadata.namespace, metadata.name], content))
        };
        decode::secret_data(secret).unwrap_or_default().values().filter_map(|value| state(&value.0)).collect()
    }
}
