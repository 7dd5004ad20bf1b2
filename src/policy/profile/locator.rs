//! A locator is one way from a copy's markers to its source.

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    Dialect,
    spec::{Ownership, Part},
};
use crate::object::{Map, Object, Owner, Path, Resource, group_of};

/// A label or an annotation, or a piece of its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    pub map: Map,
    pub key: SmolStr,
    pub(super) json_field: Option<String>,
    pub(super) part: Option<Part>,
}

impl Marker {
    /// The whole value of the label or annotation.
    pub fn raw<'a>(&self, object: &'a Object) -> Option<&'a SmolStr> {
        object.keys(self.map).get(&self.key)
    }

    pub fn is_on(&self, object: &Object) -> bool {
        self.raw(object).is_some()
    }

    pub fn is_whole_value(&self) -> bool {
        self.json_field.is_none() && self.part.is_none()
    }

    /// `None` if the key is absent, or its value lacks the piece.
    pub fn read(&self, object: &Object) -> Option<SmolStr> {
        let raw = self.raw(object)?;
        let value = match &self.json_field {
            Some(field) => serde_json::from_str::<serde_json::Value>(raw).ok()?.get(field)?.as_str()?.into(),
            None => raw.clone(),
        };
        Some(match self.part {
            Some(Part::Namespace) => value.split_once('/')?.0.into(),
            Some(Part::Name) => value.split_once('/')?.1.into(),
            None => value,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Locator {
    pub method: Method,
    pub when: Vec<Marker>,
    pub unless: Vec<Marker>,
    /// A source in another namespace permits a copy if any of these holds, and all of `narrows`.
    pub permits: Vec<Permit>,
    pub narrows: Vec<Permit>,
    /// Where the source gives the one name that its copy may have.
    pub copy_name: Option<Path>,
    pub push: Option<Push>,
    pub unchecked_for: Vec<Resource>,
    pub unchecked_with: Option<String>,
    pub version_lags: bool,
}

/// The tool makes every copy that the locator's rules allow, without being asked for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Push {
    /// A copy of such a kind is made only if the source has a string at the path.
    pub only_if_set: Vec<(Resource, Path)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// Markers say which object the source is.
    Reference(Box<ReferenceLocator>),
    /// The source is the copy's namesake, in any namespace, that had the stated resourceVersion.
    SameName { version: Marker },
    /// Owner references lead to the source.
    Owner(OwnerLocator),
    /// The copy's controller is a request, whose body names the namespace of the copy's namesake.
    Import { request: Resource, namespace_path: Path },
    /// The source is in another cluster.
    Remote(Box<RemoteLocator>),
    /// The source is no object, and the copies' names are numbered.
    VersionedName(Family),
    /// The tool does not say what the source is.
    Agent,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReferenceLocator {
    /// `None` is the copy's own kind.
    pub resource: Option<Resource>,
    pub place: Place,
    /// Without it, the source is found by its uid if that is stated, and else has the copy's name.
    pub name: Option<Marker>,
    pub proof: Proof,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Namespace(Marker),
    SameNamespace,
    Cluster,
    AllNamespaces,
}

/// What shows that the object that the markers point at is the source.
#[derive(Clone, Debug, PartialEq)]
pub enum Proof {
    /// It has the uid or resourceVersion that they state, or both. At least one is given.
    Identity { uid: Option<Marker>, version: Option<Marker> },
    /// The agent itself wrote them.
    AgentsWord,
    /// Only the source's own permission: tenants can have the agent write these markers.
    Permit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OwnerLocator {
    pub resource: Resource,
    pub ownership: Ownership,
    /// Whether the chain may pass through Kubernetes' workloads.
    pub through_workloads: bool,
}

impl OwnerLocator {
    /// The next step of a chain of owners.
    pub fn above<'a>(&self, object: &'a Object) -> Option<&'a Owner> {
        if self.through_workloads { object.parent() } else { object.controller() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RemoteLocator {
    pub cluster: Marker,
    pub cluster_per_namespace: bool,
    pub namespace: Option<Marker>,
    pub name: Marker,
    pub uid: Option<Marker>,
    pub version: Option<Marker>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    pub separator: String,
    /// A label that all versions share.
    pub label: Option<String>,
}

impl Family {
    /// `creds-ver-10` is version 10 of `creds`.
    pub fn split<'a>(&self, name: &'a str) -> Option<(&'a str, u64)> {
        let (base, number) = name.rsplit_once(&self.separator)?;
        let is_plain = !base.is_empty() && number.bytes().all(|b| b.is_ascii_digit());
        Some((base, number.parse().ok().filter(|_| is_plain)?))
    }
}

/// One rule by which a source lets itself be copied. The fields mean what those of `PermitSpec` do.
#[derive(Clone, Debug, PartialEq)]
pub struct Permit {
    pub resource: Option<Resource>,
    pub for_copies_with: Option<Marker>,
    pub if_true: Option<Marker>,
    pub if_present: Option<Marker>,
    pub if_absent: Option<Marker>,
    pub same_name: bool,
    pub namespaces: Vec<RuleField>,
    pub selector: Option<RuleField>,
    pub except_namespaces: Vec<RuleField>,
    pub namespace_points_back: Vec<Marker>,
    pub all_if_unset: bool,
    pub wildcard_except: Option<Marker>,
    pub unevaluated: Vec<RuleField>,
}

/// Where a source keeps part of a rule.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleField {
    Marker(Marker),
    Body(Path),
}

impl RuleField {
    pub fn name(&self) -> &str {
        match self {
            Self::Marker(marker) => &marker.key,
            Self::Body(path) => path.as_str(),
        }
    }

    /// What the object has there. `None` if that part of its body was not read.
    pub fn values(&self, object: &Object) -> Option<Vec<Value>> {
        match self {
            Self::Marker(marker) => Some(Vec::from_iter(marker.read(object).map(|text| text.as_str().into()))),
            Self::Body(path) => object.field(path).map(<[Value]>::to_vec),
        }
    }

    /// The strings among [`Self::values`].
    pub fn texts(&self, object: &Object) -> Option<Vec<SmolStr>> {
        Some(match self {
            Self::Marker(marker) => Vec::from_iter(marker.read(object)),
            Self::Body(path) => object.field(path)?.iter().filter_map(|value| Some(value.as_str()?.into())).collect(),
        })
    }
}

impl Permit {
    /// Whether the conditions hold that do not depend on the copy.
    pub fn is_switched_on(&self, dialect: Dialect, grantor: &Object) -> bool {
        self.if_true.iter().all(|marker| marker.read(grantor).is_some_and(|value| dialect.is_true(&value)))
            && self.if_present.iter().all(|marker| marker.is_on(grantor))
            && !self.if_absent.iter().any(|marker| marker.is_on(grantor))
    }

    fn fields(&self) -> impl Iterator<Item = &RuleField> {
        self.lists().chain(&self.selector).chain(&self.unevaluated)
    }

    /// The fields that hold lists of namespaces.
    pub fn lists(&self) -> impl Iterator<Item = &RuleField> {
        self.namespaces.iter().chain(&self.except_namespaces)
    }

    /// The markers by which a source offers itself for copying.
    pub fn offer_markers(&self) -> impl Iterator<Item = &Marker> {
        self.if_true.iter().chain(&self.if_present).chain(self.fields().filter_map(|field| match field {
            RuleField::Marker(marker) => Some(marker),
            RuleField::Body(_) => None,
        }))
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.fields().filter_map(|field| match field {
            RuleField::Marker(_) => None,
            RuleField::Body(path) => Some(path),
        })
    }
}

impl ReferenceLocator {
    pub fn uid(&self) -> Option<&Marker> {
        if let Proof::Identity { uid, .. } = &self.proof { uid.as_ref() } else { None }
    }

    pub fn version(&self) -> Option<&Marker> {
        if let Proof::Identity { version, .. } = &self.proof { version.as_ref() } else { None }
    }

    pub fn is_by_uid(&self) -> bool {
        self.name.is_none() && self.uid().is_some()
    }
}

impl Locator {
    /// The marker that the locator goes by, if the source may be a namesake of the copy in any namespace.
    pub fn namesake_marker(&self) -> Option<&Marker> {
        match &self.method {
            Method::SameName { version } => Some(version),
            Method::Reference(reference) if reference.place == Place::AllNamespaces && reference.resource.is_none() => {
                reference.uid()
            }
            _ => None,
        }
    }

    /// The markers that say which object the source is. Their order is part of the record format.
    pub fn pointers(&self) -> impl Iterator<Item = &Marker> {
        let pointers = match &self.method {
            Method::Reference(reference) => {
                let namespace = if let Place::Namespace(marker) = &reference.place { Some(marker) } else { None };
                [None, namespace, reference.name.as_ref(), reference.uid(), reference.version()]
            }
            Method::SameName { version } => [None, None, None, None, Some(version)],
            Method::Remote(remote) => {
                let RemoteLocator { cluster, namespace, name, uid, version, .. } = &**remote;
                [Some(cluster), namespace.as_ref(), Some(name), uid.as_ref(), version.as_ref()]
            }
            Method::Owner(_) | Method::Import { .. } | Method::VersionedName(_) | Method::Agent => [None; 5],
        };
        pointers.into_iter().flatten()
    }

    /// The owner references that this locator starts from.
    pub fn owners<'a>(&self, object: &'a Object) -> impl Iterator<Item = &'a Owner> {
        let (controller, group) = match &self.method {
            Method::Owner(OwnerLocator { ownership: Ownership::Any, resource, .. }) => {
                (None, Some(resource.split_once('.').map_or("", |(_, group)| group)))
            }
            Method::Owner(owner) => (owner.above(object), None),
            Method::Import { .. } => (object.controller(), None),
            _ => (None, None),
        };
        controller
            .into_iter()
            .chain(object.owners.iter().filter(move |owner| group == Some(group_of(&owner.api_version))))
    }

    /// The marker with the resourceVersion of a source in this cluster.
    pub fn version(&self) -> Option<&Marker> {
        match &self.method {
            Method::Reference(reference) => reference.version(),
            Method::SameName { version } => Some(version),
            _ => None,
        }
    }

    /// The kind that the locator names, where that is not simply the copy's.
    pub fn resource(&self) -> Option<&Resource> {
        match &self.method {
            Method::Reference(reference) => reference.resource.as_ref(),
            Method::Owner(OwnerLocator { resource, .. }) | Method::Import { request: resource, .. } => Some(resource),
            _ => None,
        }
    }

    pub fn rules(&self) -> impl Iterator<Item = &Permit> {
        self.permits.iter().chain(&self.narrows)
    }

    /// Whether the object has every marker that this locator needs.
    pub fn fits(&self, object: &Object) -> bool {
        let has = |marker: &Marker| marker.is_on(object);
        let fits_method = || match &self.method {
            Method::Owner(_) | Method::Import { .. } => self.owners(object).next().is_some(),
            Method::VersionedName(family) => family.split(&object.name).is_some(),
            // A cluster-scoped source has no namespace.
            Method::Remote(remote) => has(&remote.cluster) && has(&remote.name),
            Method::Reference(_) | Method::SameName { .. } | Method::Agent => self.pointers().all(has),
        };
        self.when.iter().all(has) && !self.unless.iter().any(has) && fits_method()
    }

    /// Whether two objects show this locator the same markers.
    pub fn reads_alike(&self, a: &Object, b: &Object) -> bool {
        self.points_alike(a, b) && self.pointers().all(|marker| marker.raw(a) == marker.raw(b))
    }

    /// Whether two objects' markers point at the same source. Where they name it, they may state
    /// different versions of it.
    pub fn points_alike(&self, a: &Object, b: &Object) -> bool {
        let version = self.version().filter(|_| matches!(self.method, Method::Reference(_)));
        self.fits(a)
            && self.fits(b)
            && self.pointers().all(|marker| Some(marker) == version || marker.read(a) == marker.read(b))
            && self.owners(a).eq(self.owners(b))
    }

    /// With no marker to go by, only the agent's CREATE shows that an object is a copy.
    pub fn needs_creation(&self) -> bool {
        matches!(self.method, Method::Agent) && self.when.is_empty()
    }

    /// Whether the source is an object in this cluster.
    pub fn has_local_source(&self) -> bool {
        !matches!(self.method, Method::Remote(_) | Method::VersionedName(_) | Method::Agent)
    }

    pub(super) fn leaves_namespace(&self) -> bool {
        match &self.method {
            Method::Reference(reference) => !matches!(reference.place, Place::SameNamespace),
            _ => !self.permits.is_empty(),
        }
    }
}
