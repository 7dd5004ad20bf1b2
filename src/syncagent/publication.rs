//! A PublishedResource. The agent's markers give no kind, and say nothing of related resources. This does.

use serde_json::Value;

use super::naming::{Naming, Places, Subject, Untold, Workspace, steps};
use crate::{
    decode::{self, items, text},
    object::{Address, Catalog, Keys, Kind, Resource, names, resource_name},
    policy::Selector,
};

/// Two lists in one small object could name millions of places.
pub const MOST_PLACES: usize = 1024;
const DEFAULT_NAMESPACE: &str = "{{ .ClusterName }}";
const DEFAULT_NAME: &str = "{{ .Object.metadata.namespace | sha3short }}-{{ .Object.metadata.name | sha3short }}";
/// The placeholders of the agent's older syntax. One that begins as another does comes before that.
const PLACEHOLDERS: [(&str, &str); 5] = [
    ("$remoteClusterName", "{{ .ClusterName }}"),
    ("$remoteNamespaceHash", r#"{{ .Object.metadata.namespace | default "" | shortHash }}"#),
    ("$remoteNamespace", r#"{{ .Object.metadata.namespace | default "" }}"#),
    ("$remoteNameHash", "{{ .Object.metadata.name | shortHash }}"),
    ("$remoteName", "{{ .Object.metadata.name }}"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Kcp,
    Service,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Kcp => Self::Service,
            Self::Service => Self::Kcp,
        }
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Kcp => "kcp",
            Self::Service => "service",
        }
    }
}

#[derive(Clone)]
pub struct Publication {
    pub name: String,
    /// The group and the kind on each side.
    kinds: [(String, String); 2],
    /// In kcp, unless it is the same as on the service cluster.
    plural: Option<String>,
    /// Otherwise the kind is only offered, and the agent leaves its objects alone.
    pub is_synced: bool,
    resource_filter: Selector,
    pub namespace_filter: Selector,
    /// The namespace of the copies, unless that differs from one object to the next.
    pub fixed_namespace: Option<String>,
    namespace: Naming,
    copy_name: Naming,
    has_workspace_paths: bool,
    pub mutations: Mutations,
    pub status_mutations: Mutations,
    pub related: Vec<Related>,
}

#[derive(Clone)]
pub struct Related {
    pub identifier: String,
    pub origin: Side,
    /// On each side.
    resources: [Resource; 2],
    name: Naming,
    /// Without it, that of the synced object.
    namespace: Option<Naming>,
    pub mutations: Mutations,
    /// Otherwise a change arrives only when something else makes the agent look at the synced object.
    pub is_watched: bool,
}

/// Each as its method and its path.
#[derive(Clone, Default)]
pub struct Mutations(Vec<(String, String)>);

pub fn publications(objects: &[Value]) -> Vec<Publication> {
    objects.iter().map(Publication::of).collect()
}

fn text_or<'a>(value: &'a Value, default: &'a str) -> &'a str {
    value.as_str().filter(|text| !text.is_empty()).unwrap_or(default)
}

fn naming_of_copies(pattern: &str) -> Naming {
    let placeholders = PLACEHOLDERS.iter().filter(|_| !pattern.contains("{{"));
    Naming::template(&placeholders.fold(pattern.to_owned(), |text, (old, new)| text.replace(old, new)))
}

impl Publication {
    fn of(object: &Value) -> Self {
        let spec = &object["spec"];
        let group = text(&spec["resource"]["apiGroup"]);
        let kind = text(&spec["resource"]["kind"]);
        let projected = (text_or(&spec["projection"]["group"], group), text_or(&spec["projection"]["kind"], kind));
        let filter = |field: &str| decode::from_value(&spec["filter"][field]).unwrap_or_default();
        let namespace = text_or(&spec["naming"]["namespace"], DEFAULT_NAMESPACE);
        Self {
            name: text(&object["metadata"]["name"]).into(),
            kinds: [projected, (group, kind)].map(|(group, kind)| (group.into(), kind.into())),
            plural: match (text(&spec["projection"]["plural"]), text(&spec["projection"]["kind"])) {
                ("", "") => None,
                ("", kind) => Some(format!("{}s", kind.to_lowercase())),
                (plural, _) => Some(plural.into()),
            },
            is_synced: spec["synchronization"]["enabled"] != false,
            resource_filter: filter("resource"),
            namespace_filter: filter("namespace"),
            fixed_namespace: names::is_dns_label(namespace).then(|| namespace.into()),
            namespace: naming_of_copies(namespace),
            copy_name: naming_of_copies(text_or(&spec["naming"]["name"], DEFAULT_NAME)),
            has_workspace_paths: spec["enableWorkspacePaths"] == true,
            mutations: Mutations::of(&spec["mutation"]["spec"]),
            status_mutations: Mutations::of(&spec["mutation"]["status"]),
            related: items(&spec["related"]).map(Related::of).collect(),
        }
    }

    pub fn group_and_kind(&self, side: Side) -> (&str, &str) {
        let (group, kind) = &self.kinds[side as usize];
        (group, kind)
    }

    pub fn is_of(&self, side: Side, kind: &Kind) -> bool {
        self.group_and_kind(side) == (kind.group(), &kind.kind)
    }

    /// As the APIExport lists it. `local` is the kind on the service cluster.
    pub fn resource_in_kcp(&self, local: &Kind) -> Resource {
        resource_name(self.plural.as_deref().unwrap_or(local.plural()), self.group_and_kind(Side::Kcp).0)
    }

    /// `catalog` is that side's.
    pub fn kind_in<'a>(&self, side: Side, catalog: &'a Catalog) -> Option<&'a Kind> {
        let (group, kind) = self.group_and_kind(side);
        catalog.by_kind(group, kind)
    }

    /// Those whose copies on the service cluster have this kind.
    pub fn related_from_kcp(&self, resource: &str) -> impl Iterator<Item = &Related> {
        self.related.iter().filter(move |it| it.origin == Side::Kcp && it.resource(Side::Service) == resource)
    }

    /// Whether the agent syncs an object with these labels, provided that its namespace passes too.
    pub fn selects(&self, labels: &Keys) -> bool {
        self.is_synced && self.resource_filter.matches(labels)
    }

    fn subject<'a>(&self, side: Side, body: &'a Value, workspace: Workspace<'a>) -> Subject<'a> {
        let path = if self.has_workspace_paths { workspace.path } else { Some("") };
        Subject { body, side: side.as_str(), workspace: Workspace { path, ..workspace } }
    }

    /// The namespace and the name that the agent would give a new copy. Each is empty if we cannot tell.
    pub fn place_of_copy(&self, source: &Value, workspace: Workspace<'_>) -> [String; 2] {
        let subject = self.subject(Side::Kcp, source, workspace);
        [&self.namespace, &self.copy_name].map(|naming| naming.names(&subject).unwrap_or_default().concat())
    }

    /// Where each related resource is on one side, by the synced object or its copy on that side.
    pub fn related_places(&self, side: Side, body: Option<&Value>, workspace: Workspace<'_>) -> Vec<Places> {
        let places =
            |related: &Related| related.places(side, &self.subject(side, body.ok_or(Untold::Depth)?, workspace));
        self.related.iter().map(places).collect()
    }
}

impl Related {
    /// It is named as it is at its origin, and projected at the other end.
    fn of(spec: &Value) -> Self {
        let origin = if spec["origin"] == Side::Kcp.as_str() { Side::Kcp } else { Side::Service };
        let by_kind = Kind::guessed("v1", text(&spec["kind"]), true);
        let plural = text_or(&spec["resource"], by_kind.plural());
        let group = text(&spec["group"]);
        let projection = &spec["projection"];
        let projected = resource_name(text_or(&projection["resource"], plural), text_or(&projection["group"], group));
        let mut resources = [projected.clone(), projected];
        resources[origin as usize] = resource_name(plural, group);
        Self {
            identifier: text(&spec["identifier"]).into(),
            origin,
            resources,
            name: spec["object"].clone().into(),
            namespace: spec["object"].get("namespace").cloned().map(Naming::from),
            mutations: Mutations::of(&spec["mutation"]["spec"]),
            is_watched: spec["watch"].is_object(),
        }
    }

    pub fn resource(&self, side: Side) -> &Resource {
        &self.resources[side as usize]
    }

    pub fn may_be_in_another_namespace(&self) -> bool {
        self.namespace.is_some()
    }

    /// Why we can tell its names for no object at all.
    pub fn untold(&self) -> Option<&Untold> {
        let mut namings = [&self.name].into_iter().chain(&self.namespace);
        namings.find_map(|naming| if let Naming::Untold(why) = naming { Some(why) } else { None })
    }

    fn places(&self, side: Side, subject: &Subject<'_>) -> Places {
        let names = self.name.names(subject)?;
        let namespaces = match &self.namespace {
            Some(naming) => naming.names(subject)?,
            None => vec![text(&subject.body["metadata"]["namespace"]).into()],
        };
        if namespaces.len() * names.len() > MOST_PLACES {
            return Err(Untold::TooMany);
        }
        let place = |namespace: &String, name: &String| {
            let address =
                Address { resource: self.resource(side).clone(), namespace: namespace.into(), name: name.into() };
            (!namespace.is_empty() && !name.is_empty()).then_some(address)
        };
        Ok(namespaces.iter().flat_map(|namespace| names.iter().map(move |name| place(namespace, name))).collect())
    }
}

impl Mutations {
    fn of(list: &Value) -> Self {
        let methods = items(list).filter_map(Value::as_object).flatten();
        Self(methods.map(|(method, spec)| (method.clone(), text(&spec["path"]).into())).collect())
    }

    pub fn has(&self, methods: &[&str], path: &str) -> bool {
        self.0.iter().any(|(its_method, its_path)| methods.contains(&its_method.as_str()) && its_path == path)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn may_change_content(&self) -> bool {
        self.0.iter().any(|(_, path)| !path.starts_with("metadata."))
    }

    /// Whether they may change the value at this dotted path. One that we do not understand may change any.
    pub fn may_change(&self, field: &str) -> bool {
        let covers = |keys: Vec<String>| {
            let start = Vec::from_iter(keys.into_iter().take_while(|key| key != "#" && key != "-1")).join(".");
            let is_within = |inner: &str, outer: &str| {
                inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('.'))
            };
            is_within(field, &start) || is_within(&start, field)
        };
        self.0.iter().any(|(_, path)| steps(path).is_none_or(covers))
    }
}
