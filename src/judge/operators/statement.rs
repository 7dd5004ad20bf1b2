//! All that we keep of one custom resource's body. It holds no value of a Secret.

use std::sync::{Arc, LazyLock};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;

use super::{
    keys::{Keys, Pattern},
    report::Report,
    spec::Spec,
    stores::{STORE_KINDS, Store, StoreRef},
};
use crate::{
    consumers::Pick,
    object::{Address, Kind, Object, Resource, fields},
    policy::{
        Selector,
        profile::{
            Condition, Cursor, Field, Text,
            custom_resource::{Access, CustomResource, DataKeys, Search, Write},
        },
    },
    record::Source,
};

/// For a kind that no profile describes.
static USUAL: LazyLock<CustomResource> = LazyLock::new(CustomResource::default);

pub struct Statement {
    pub object: Source,
    pub is_deleting: bool,
    /// A part of the body that is lacking or does not decode. It may then name more than is here.
    pub unread_field: Option<SmolStr>,
    pub report: Report,
    pub targets: Vec<Target>,
    pub reads: Vec<Entry>,
    pub pushes: Vec<Entry>,
    pub demands: Option<SmolStr>,
    pub store: Option<Store>,
    /// The name under which its operator writes for it alone.
    pub field_manager: Option<SmolStr>,
    /// The annotation whose change makes its operator sync it.
    pub sync_annotation: Option<SmolStr>,
    /// Only if it has a controller, which may have a spec for it.
    pub spec: Option<Spec>,
}

/// An object that it has its operator write.
#[derive(Clone, Debug)]
pub struct Target {
    pub resource: Resource,
    pub name: SmolStr,
    pub namespace: Option<SmolStr>,
    /// The operator passes over one that does not exist.
    pub listed_namespaces: Vec<SmolStr>,
    pub namespace_selectors: Vec<Selector>,
    pub terms: Terms,
}

/// How the operator treats one target. The fields mean what those of [`Write`] do.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub is_shared: bool,
    pub is_frozen: bool,
    pub is_idle: bool,
    pub is_markerless: bool,
    /// The object gets the labels and annotations of the Secret that is pushed.
    pub carries_metadata: bool,
    pub invited_by: Option<SmolStr>,
    pub on_demand_of: Option<Resource>,
    pub spec: Option<Arc<Spec>>,
}

/// Some keys that it reads or pushes.
#[derive(Clone, Debug)]
pub struct Entry {
    pub place: Place,
    pub namespace: Option<SmolStr>,
    pub keys: Keys,
    /// A search by labels, which only objects in a cluster can be tried with.
    pub labels: Option<Pick>,
    pub is_pinned: bool,
    pub mapping: Option<Mapping>,
    /// The path of the field.
    pub via: String,
}

#[derive(Clone, Debug)]
pub enum Place {
    Cluster(Resource),
    Named { store: SmolStr, mount: SmolStr },
    Referred(StoreRef),
}

/// Which value is taken and where it is put, if the operator does not change it. `None` stands for the whole.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub from: Option<SmolStr>,
    pub to: Option<SmolStr>,
}

/// Whether a body without a spec has none.
#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    Whole,
    MayBeStripped,
}

impl Statement {
    pub fn from_cluster(kind: &Kind, object: &Object, json: &RawValue, described: Option<&CustomResource>) -> Self {
        Self::of(kind, object, json, described, Bodies::Whole)
    }

    pub fn from_file(kind: &Kind, object: &Object, json: &RawValue, described: Option<&CustomResource>) -> Self {
        Self::of(kind, object, json, described, Bodies::MayBeStripped)
    }

    fn of(kind: &Kind, object: &Object, json: &RawValue, described: Option<&CustomResource>, bodies: Bodies) -> Self {
        let needs_spec = described.is_some() || STORE_KINDS.contains(&kind.resource.as_str());
        let Decoded { body, edited, undecodable } = decode(object, json, |field| field == "status" || needs_spec);
        let spec = described.and(object.controller()).and(body.get("spec")).map(Spec::of);
        let described = described.unwrap_or(&USUAL);
        let is_stripped = bodies == Bodies::MayBeStripped && !described.writes.is_empty() && body["spec"].is_null();
        let unread_field = undecodable.or(is_stripped.then(|| "spec".into()));
        let writes = described.writes.iter().filter(|_| unread_field.is_none());
        let entries = |accesses: &[Access]| accesses.iter().flat_map(|it| Entry::all(it, object, &body)).collect();
        let force_sync = described.force_sync.iter().find(|it| !Condition::any(&it.unless, Cursor::at_root(&body)));
        Self {
            object: Source::of(kind, object),
            is_deleting: object.is_deleting(),
            report: Report::of(&described.status, &body, edited),
            targets: writes.flat_map(|write| Target::all(write, object, &body)).collect(),
            reads: entries(&described.reads),
            pushes: entries(&described.pushes),
            demands: fill(&described.demands, Cursor::at_root(&body)),
            store: Store::of(&kind.resource, &body),
            field_manager: fill(&described.field_manager, Cursor::at_root(&body)),
            sync_annotation: force_sync.map(|it| it.annotation.as_str().into()),
            spec,
            unread_field,
        }
    }
}

struct Decoded {
    /// The wanted top-level fields. Most of an object's size is in its metadata, so little of that is kept.
    body: Value,
    /// When anything but the status was last written.
    edited: Option<Timestamp>,
    /// The first field that is nested too deep to decode.
    undecodable: Option<SmolStr>,
}

fn decode(object: &Object, json: &RawValue, is_wanted: impl Fn(&str) -> bool) -> Decoded {
    #[derive(Default, serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        generation: Option<i64>,
        managed_fields: Option<Vec<Manager>>,
    }
    #[derive(serde::Deserialize)]
    struct Manager {
        time: Option<SmolStr>,
        subresource: Option<SmolStr>,
    }
    let mut all = fields(json).unwrap_or_default();
    let metadata = all.remove("metadata").and_then(|it| serde_json::from_str(it.get()).ok());
    let Metadata { generation, managed_fields } = metadata.unwrap_or_default();
    let editors = managed_fields.into_iter().flatten().filter(|manager| manager.subresource.is_none());
    let edited = editors.filter_map(|manager| manager.time?.parse().ok()).max();
    let mut body = json!({"metadata": {"name": object.name, "namespace": object.namespace, "generation": generation}});
    let mut undecodable = None;
    for (field, value) in all.into_iter().filter(|(field, _)| is_wanted(field)) {
        match serde_json::from_str(value.get()) {
            Ok(value) => body[field.as_str()] = value,
            Err(_) => undecodable = undecodable.or(Some(field)),
        }
    }
    Decoded { body, edited, undecodable }
}

fn fill(text: &Option<Text>, at: Cursor<'_>) -> Option<SmolStr> {
    text.as_ref()?.fill(at)
}

impl Target {
    fn all(write: &Write, object: &Object, body: &Value) -> Vec<Self> {
        write.r#for.of(body).into_iter().filter_map(|(_, at)| Self::at(write, object, at)).collect()
    }

    fn at(write: &Write, object: &Object, at: Cursor<'_>) -> Option<Self> {
        let own = Some(object.namespace.clone()).filter(|namespace| !namespace.is_empty());
        let listed = write.namespaces.iter().flat_map(|field| field.texts(at));
        let selectors = write.namespace_selectors.iter().flat_map(|field| field.values(at));
        Some(Self {
            resource: write.resource.as_deref().unwrap_or("secrets").into(),
            name: write.name.fill(at)?,
            namespace: fill(&write.namespace, at).or(own),
            listed_namespaces: listed.collect(),
            namespace_selectors: selectors.filter_map(|selector| crate::decode::from_value(selector).ok()).collect(),
            terms: Terms {
                is_shared: Condition::any(&write.shared_if, at),
                is_frozen: Condition::any(&write.frozen_if, at),
                is_idle: Condition::any(&write.idle_if, at),
                is_markerless: Condition::any(&write.markerless_if, at),
                carries_metadata: false,
                invited_by: write.invited_by.as_ref().map(Into::into),
                on_demand_of: write.on_demand_of.as_ref().map(Into::into),
                spec: write.spec.as_ref().and_then(|field| field.values(at).next()).map(|it| Spec::of(it).into()),
            },
        })
    }

    /// The profile's permits say whether a selector still takes the namespace in.
    pub fn may_be(&self, Address { resource, namespace, name }: &Address) -> bool {
        let is_stated = self.namespace.iter().chain(&self.listed_namespaces).any(|it| it == namespace);
        (&self.resource, &self.name) == (resource, name) && (is_stated || !self.namespace_selectors.is_empty())
    }
}

impl Entry {
    fn all(access: &Access, object: &Object, body: &Value) -> Vec<Self> {
        let mut entries = Vec::new();
        for (item, at) in access.r#for.of(body) {
            let labels = access.search.as_ref().and_then(|search| search.labels.as_ref()?.values(at).next());
            let telling_field = access.key.as_ref().and_then(Text::first_field);
            let telling_field = telling_field.or(access.r#for.when.first().map(|condition| &condition.path));
            for keys in keys(access, at) {
                entries.extend(places(access, object, at).into_iter().map(|place| {
                    Self {
                        place,
                        namespace: fill(&access.namespace, at),
                        keys: keys.clone(),
                        labels: labels.map(Pick::by_selector),
                        is_pinned: Condition::any(&access.pinned_if, at),
                        mapping: access
                            .data_keys
                            .as_ref()
                            .map(|DataKeys { from, to }| Mapping { from: fill(from, at), to: fill(to, at) }),
                        via: telling_field.or(item).map(|field| field.below(item)).unwrap_or_default(),
                    }
                }));
            }
        }
        entries
    }

    /// Which objects of a cluster it means.
    pub fn pick(&self) -> Pick {
        match (&self.labels, &self.keys) {
            (Some(labels), _) => labels.clone(),
            (None, Keys::One(name) | Keys::Folder(name)) => Pick::Name(name.clone()),
            (None, Keys::Search { pattern, .. }) => Pick::Pattern(pattern.text.to_string()),
        }
    }
}

fn keys(access: &Access, at: Cursor<'_>) -> Vec<Keys> {
    let search = |under: Option<SmolStr>, pattern: Option<SmolStr>| Keys::Search {
        under: under.unwrap_or_default(),
        pattern: Pattern::new(pattern.unwrap_or_default()),
    };
    if let Some(Search { under, pattern, .. }) = &access.search {
        return vec![search(fill(under, at), fill(pattern, at))];
    }
    let stated = if access.folder { Keys::Folder } else { Keys::One };
    let Some(pattern) = &access.key_pattern else { return Vec::from_iter(fill(&access.key, at).map(stated)) };
    let text = fill(&access.key, at).unwrap_or_default();
    let found =
        Vec::from_iter(pattern.0.captures_iter(&text).filter_map(|it| Some(stated(it.get(1)?.as_str().into()))));
    // A format that we fail to read may hold any key.
    if found.is_empty() { vec![search(None, None)] } else { found }
}

fn places(access: &Access, object: &Object, at: Cursor<'_>) -> Vec<Place> {
    if let Some(resource) = &access.resource {
        return vec![Place::Cluster(resource.into())];
    }
    if let Some(store) = &access.store {
        let store = store.fill(at).unwrap_or_else(|| "a store".into());
        return vec![Place::Named { store, mount: fill(&access.mount, at).unwrap_or_default() }];
    }
    let referred = |field: &Field| Vec::from_iter(field.values(at).map(|it| StoreRef::of(it, &object.namespace)));
    let references = access.store_ref.iter().map(referred).find(|references| !references.is_empty());
    references.into_iter().flatten().map(Place::Referred).collect()
}

impl Mapping {
    /// What a push and a read of the pushed key come to. `None` if the read takes another part.
    pub fn then(&self, read: &Self) -> Option<Self> {
        match self {
            Self { from: None, to: None } => Some(read.clone()),
            Self { from, to } => (*to == read.from).then(|| Self { from: from.clone(), to: read.to.clone() }),
        }
    }
}
