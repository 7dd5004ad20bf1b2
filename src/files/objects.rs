//! The objects of some files, as a cluster would hold them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, value::RawValue};
use smol_str::SmolStr;

use super::{Document, Error, reduce};
use crate::{
    decision::{AssumedOptIn, World},
    decode,
    index::Scope,
    judge::is_redacted,
    object::{Catalog, Envelope, Extract, Kind, Object, fields, group_of},
    policy::{self, ListCompiler, Policy, crd},
    record::{KEY_SECRET, KeyRing},
};

/// So that `deployments` means `deployments.apps` even if the files hold none.
const WELL_KNOWN: [(&str, &str, &str); 15] = [
    ("v1", "Secret", ""),
    ("v1", "ConfigMap", "cm"),
    ("v1", "ServiceAccount", "sa"),
    ("v1", "Service", "svc"),
    ("v1", "PersistentVolumeClaim", "pvc"),
    ("v1", "Pod", "po"),
    ("apps/v1", "Deployment", "deploy"),
    ("apps/v1", "ReplicaSet", "rs"),
    ("apps/v1", "StatefulSet", "sts"),
    ("apps/v1", "DaemonSet", "ds"),
    ("batch/v1", "Job", ""),
    ("batch/v1", "CronJob", "cj"),
    ("networking.k8s.io/v1", "Ingress", "ing"),
    ("rbac.authorization.k8s.io/v1", "Role", ""),
    ("rbac.authorization.k8s.io/v1", "RoleBinding", ""),
];
/// So that these are not put in the default namespace.
const CLUSTER_SCOPED: [(&str, &str); 7] = [
    ("v1", "Namespace"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("trust.cert-manager.io/v1alpha1", "Bundle"),
    ("clustersecret.io/v1", "ClusterSecret"),
    ("external-secrets.io/v1", "ClusterExternalSecret"),
    ("external-secrets.io/v1", "ClusterSecretStore"),
    ("external-secrets.io/v1alpha1", "ClusterPushSecret"),
];

/// The objects of some files, and the kinds that they show.
pub struct Files<'a> {
    pub catalog: Catalog,
    /// Each with the position of its kind in the catalog.
    documents: Vec<(usize, &'a Document)>,
    default_namespace: SmolStr,
}

impl<'a> Files<'a> {
    /// An object that names no namespace is in `default_namespace`, as it is to kubectl.
    pub fn new(documents: impl IntoIterator<Item = &'a Document>, default_namespace: &str) -> Result<Self, Error> {
        let documents: Vec<_> = documents.into_iter().collect();
        let known = WELL_KNOWN.iter().map(|(api_version, kind, short)| Kind {
            short_names: short.split_whitespace().map(Into::into).collect(),
            ..Kind::guessed(api_version, kind, true)
        });
        let known =
            known.chain(CLUSTER_SCOPED.iter().map(|(api_version, kind)| Kind::guessed(api_version, kind, false)));
        let mut kinds: Vec<_> = known.chain([crd::kind()]).collect();
        let mut resources: BTreeSet<_> = kinds.iter().map(|kind| kind.resource.clone()).collect();
        let defined = documents.iter().filter_map(|document| defined_kind(document));
        kinds.extend(defined.filter(|kind| resources.insert(kind.resource.clone())));
        let mut catalog = Catalog { kinds, is_partial: true, ..Catalog::default() };
        let mut positions = BTreeMap::new();
        let mut objects = Vec::new();
        catalog
            .kinds
            .iter()
            .enumerate()
            .rev()
            .for_each(|(i, kind)| _ = positions.insert((kind.group().into(), kind.kind.clone()), i));
        for document in documents {
            let (api_version, name) = document.type_meta()?;
            let object = document.decode::<Envelope>()?.metadata;
            let position = positions.entry((SmolStr::from(group_of(api_version)), name.into())).or_insert_with(|| {
                // A manifest may leave its namespace out. What a server has given a uid does not.
                let is_namespaced = !object.namespace.is_empty() || object.uid.is_empty();
                catalog.kinds.push(Kind::guessed(api_version, name, is_namespaced));
                catalog.kinds.len() - 1
            });
            if object.name.is_empty() && object.generate_name.is_empty() {
                return Err(document.error("metadata.name", "missing"));
            }
            objects.push((*position, document));
        }
        Ok(Self { catalog, documents: objects, default_namespace: default_namespace.into() })
    }

    /// For policies that are to apply to a cluster.
    pub fn without_objects(catalog: Catalog) -> Self {
        Self { catalog, documents: Vec::new(), default_namespace: SmolStr::default() }
    }

    /// They are decoded anew each time, since all together take several times the room of their text.
    pub fn objects(&self) -> impl Iterator<Item = (&Kind, Object, &'a Document)> {
        self.documents.iter().map(|&(position, document)| {
            let kind = &self.catalog.kinds[position];
            let mut object = document.decode::<Envelope>().map(|envelope| envelope.metadata).unwrap_or_default();
            if !kind.namespaced {
                object.namespace = SmolStr::default();
            } else if object.namespace.is_empty() {
                object.namespace.clone_from(&self.default_namespace);
            }
            (kind, object, document)
        })
    }

    /// Compiles the policies in `documents`, and passes over other objects, such as a CRD beside them.
    /// A policy that would not be `Ready` is an error.
    pub fn policies(&self, documents: &[Document]) -> Result<Vec<Policy>, Error> {
        let mut policies: Vec<Policy> = Vec::new();
        for document in documents {
            let (api_version, kind) = document.type_meta()?;
            if kind != crd::KIND {
                continue;
            }
            if api_version != crd::API_VERSION {
                return Err(document.error("apiVersion", format!("expected {}", crd::API_VERSION)));
            }
            let value = document.value();
            let name = value["metadata"]["name"].as_str().unwrap_or_default();
            if name.is_empty() || policies.iter().any(|policy| policy.name == name) {
                return Err(document.error("metadata.name", "each policy needs a name of its own"));
            }
            let mut policy = policy::compile(name, &without_nulls(&value["spec"]), &self.catalog);
            policy.created = decode::text(&value["metadata"]["creationTimestamp"]).parse().ok();
            if let Some(problem) = policy.problems.first() {
                return Err(document.error(&problem.field, &problem.message));
            }
            policies.push(policy.activated());
        }
        policies.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(policies)
    }

    /// The key ring, if its Secret is among the objects and its data has not been taken out.
    pub fn keys(&self, own_namespace: &str) -> Result<Option<KeyRing>, Error> {
        let is_ring = |kind: &Kind, object: &Object| {
            kind.resource == "secrets" && object.name == KEY_SECRET && object.namespace == own_namespace
        };
        let Some((_, _, document)) = self.objects().find(|(kind, object, _)| is_ring(kind, object)) else {
            return Ok(None);
        };
        let secret = document.value();
        let mut values = secret["data"].as_object().into_iter().flat_map(|data| data.values());
        if secret["stringData"].is_null() && values.all(|value| value.as_str().is_none_or(is_taken_out)) {
            return Ok(None);
        }
        let data = decode::secret_data(&secret).map_err(|error| document.error(&error.field, error.message))?;
        KeyRing::from_secret(&data).map(Some).map_err(|error| document.error("data", error))
    }

    /// Puts the objects in the index, keeping of each what `policies` read. It claims no coverage.
    fn fill(&self, world: &mut World, policies: &[Policy]) {
        let retention = policy::retention(policies);
        world.assumed_opt_in = AssumedOptIn::Unread;
        for kind in &self.catalog.kinds {
            world.index.open_table(kind).retention = retention.get(&kind.resource).cloned().unwrap_or_default();
        }
        let mut compilers = BTreeMap::new();
        for (kind, object, document) in self.objects() {
            let extracts = retention.get(&kind.resource).map_or(&[][..], |keep| &keep.extracts);
            let table = world.index.open_table(kind);
            table.advance_past(&object);
            let mut object = with_fields(object, document.json(), extracts);
            let compiler = || ListCompiler::new(policy::list_fields(policies, &kind.resource));
            compilers.entry(&kind.resource).or_insert_with(compiler).compile_into(&mut object);
            table.apply(object);
        }
    }

    /// A world in which these objects are the whole cluster.
    pub fn world(&self, policies: &[Document], own_namespace: &str) -> Result<World, Error> {
        let mut world = World::new(own_namespace);
        let policies = self.policies(policies)?;
        self.fill(&mut world, &policies);
        self.catalog.kinds.iter().for_each(|kind| world.index.open_table(kind).coverage.add(Scope::All));
        world.policies = policies.into();
        world.keys = self.keys(own_namespace)?.unwrap_or_else(KeyRing::public);
        Ok(world)
    }
}

fn is_taken_out(value: &str) -> bool {
    value.is_empty() || is_redacted(value)
}

/// A file may give only an object's metadata, or a digest for a value. What is read there is then unknown, not unset.
pub fn with_fields(object: Object, body: &RawValue, extracts: &[Extract]) -> Object {
    let has_spec = || fields(body).is_some_and(|top| top.contains_key("spec"));
    let is_given = |Extract { path, is_template }: &&Extract| {
        (*is_template || !path.as_str().starts_with("spec.") || has_spec()) && !reduce::hides(body, path.as_str())
    };
    object.with_fields(body, &Vec::from_iter(extracts.iter().filter(is_given).cloned()))
}

/// The API server prunes a field that is written with no value.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => map.iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (k, without_nulls(v))).collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

fn defined_kind(document: &Document) -> Option<Kind> {
    let spec = (document.kind() == "CustomResourceDefinition").then(|| document.value()["spec"].take())?;
    let api_version = format!("{}/{}", spec["group"].as_str()?, spec["versions"][0]["name"].as_str()?);
    Some(Kind::new(
        &api_version,
        spec["names"]["kind"].as_str()?,
        spec["names"]["plural"].as_str()?,
        spec["scope"] == "Namespaced",
    ))
}
