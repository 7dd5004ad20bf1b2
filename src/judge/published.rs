//! api-syncagent's markers give no kind, and the agent may publish a kind under another name. Its
//! PublishedResources, in the copy's cluster, say which.

use std::fmt;

use serde_json::Value;

use super::comparison::Mirroring;
use crate::{
    decode::items,
    object::{Catalog, Kind, Resource, names, resource_name},
};

pub const PUBLISHED_RESOURCES: &str = "publishedresources.syncagent.kcp.io";
const ANNOTATIONS: &str = "metadata.annotations";
const RELATED_MARKERS: [&str; 2] = ["syncagent.kube-provenance.io/cluster", "syncagent.kube-provenance.io/object"];

/// A kind that a copy's source may have.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceKind {
    name: KindName,
    pub mirroring: Mirroring,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum KindName {
    Kind { group: String, kind: String },
    Resource(Resource),
}

impl SourceKind {
    pub fn same_as(copy: &Kind) -> Self {
        Self { name: KindName::Resource(copy.resource.clone()), mirroring: Mirroring::Exact }
    }

    /// What each PublishedResource that syncs this kind from kcp calls it there.
    pub fn published(copy: &Kind, published: &[Value]) -> Vec<Self> {
        let specs = published.iter().map(|published| &published["spec"]);
        let related =
            specs.clone().flat_map(|spec| items(&spec["related"])).filter_map(|related| Self::related(copy, related));
        let mut kinds: Vec<_> = specs.filter_map(|spec| Self::primary(copy, spec)).chain(related).collect();
        // Of two that differ only in their mirroring, the one that compares less stays.
        kinds.sort();
        kinds.dedup_by(|a, b| a.name == b.name);
        kinds
    }

    fn primary(copy: &Kind, spec: &Value) -> Option<Self> {
        let is_it =
            text_or(&spec["resource"]["apiGroup"], "") == copy.group() && spec["resource"]["kind"] == *copy.kind;
        let group = text_or(&spec["projection"]["group"], copy.group());
        let kind = text_or(&spec["projection"]["kind"], &copy.kind);
        is_it.then(|| Self {
            name: KindName::Kind { group: group.into(), kind: kind.into() },
            mirroring: mirroring(spec),
        })
    }

    /// A related resource is named as it is at its origin, and projected at the other end.
    fn related(copy: &Kind, related: &Value) -> Option<Self> {
        let by_kind = Kind::guessed("v1", text_or(&related["kind"], ""), true);
        let plural = text_or(&related["resource"], by_kind.plural());
        let group = text_or(&related["group"], "");
        let projection = &related["projection"];
        let here = resource_name(text_or(&projection["resource"], plural), text_or(&projection["group"], group));
        (related["origin"] == "kcp" && here == copy.resource)
            .then(|| Self { name: KindName::Resource(resource_name(plural, group)), mirroring: mirroring(related) })
    }

    pub fn find_in<'a>(&self, catalog: &'a Catalog) -> Option<&'a Kind> {
        match &self.name {
            KindName::Kind { group, kind } => catalog.by_kind(group, kind),
            KindName::Resource(resource) => catalog.get(resource),
        }
    }
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            KindName::Kind { group, kind } => resource_name(kind, group).fmt(f),
            KindName::Resource(resource) => resource.fmt(f),
        }
    }
}

/// The related resources that carry our annotations to a consumer.
pub fn leaking_related(published: &[Value]) -> Vec<String> {
    related_where(published, "service", |related| {
        let is_deleted =
            |key: &&str| mutated_paths(related, &["delete"]).any(|path| [ANNOTATIONS, &path_of(key)].contains(&path));
        !names::ANNOTATIONS.iter().all(is_deleted)
    })
}

/// The related resources on which the markers of `api-syncagent-related` are whatever the consumer typed.
pub fn forgeable_related(published: &[Value]) -> Vec<String> {
    related_where(published, "kcp", |related| {
        let is_set = |key: &&str| mutated_paths(related, &["cel", "template"]).any(|path| path == path_of(key));
        !RELATED_MARKERS.iter().all(is_set)
    })
}

/// Each as `PUBLISHED-RESOURCE/IDENTIFIER`.
fn related_where(published: &[Value], origin: &str, holds: impl Fn(&Value) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    for resource in published {
        let related =
            items(&resource["spec"]["related"]).filter(|related| related["origin"] == origin && holds(related));
        let name = text_or(&resource["metadata"]["name"], "");
        found.extend(related.map(|related| format!("{name}/{}", text_or(&related["identifier"], ""))));
    }
    found
}

fn path_of(annotation: &str) -> String {
    format!("{ANNOTATIONS}.{}", annotation.replace('.', r"\."))
}

/// The paths that the mutations of a PublishedResource, or of a related resource, change by these methods.
fn mutated_paths<'a>(spec: &'a Value, methods: &'a [&str]) -> impl Iterator<Item = &'a str> {
    items(&spec["mutation"]["spec"])
        .flat_map(|mutation| methods.iter().filter_map(|method| mutation[method]["path"].as_str()))
}

fn mirroring(spec: &Value) -> Mirroring {
    match mutated_paths(spec, &["cel", "delete", "regex", "template"]).all(|path| path.starts_with("metadata.")) {
        true => Mirroring::Exact,
        false => Mirroring::Rewritten,
    }
}

fn text_or<'a>(value: &'a Value, default: &'a str) -> &'a str {
    value.as_str().filter(|text| !text.is_empty()).unwrap_or(default)
}
