//! The cluster, or a dump of it, as far as this user may read it, in the form that decisions take.

mod content;
mod links;
mod load;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{
    connect::{Globals, read_keys},
    mutate::read_policies,
};
use crate::{
    cluster::{Api, Query},
    decision::World,
    files::{self, Document, Files},
    object::{Address, Catalog, Kind, Resource},
    policy::{self, Policy, crd, profile},
};

#[derive(clap::Args)]
pub struct Input {
    /// Read this `kubectl get -o yaml` dump and not the cluster; `-` is standard input
    #[arg(short = 'f', long = "filename", alias = "objects", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Use these policies and not the installed ones
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
}

impl Input {
    pub fn is_dump(&self) -> bool {
        !self.files.is_empty()
    }
}

enum Origin {
    Cluster(Api),
    Dump(std::collections::HashMap<Address, Value>),
}

pub struct Survey {
    origin: Origin,
    pub catalog: Catalog,
    pub world: World,
    /// The built-in profiles, by which copies are known where no policy speaks of them.
    pub fallback: Vec<Policy>,
    pub default_namespace: String,
    /// Why records cannot be opened, if they cannot.
    keyless: Option<String>,
    knows_policies: bool,
    /// (resource, namespace) that was read; an empty namespace means all.
    read: BTreeSet<(Resource, SmolStr)>,
    denied: BTreeSet<(Resource, SmolStr)>,
}

impl Survey {
    pub async fn open(input: &Input, globals: &Globals) -> anyhow::Result<Self> {
        let stated = if input.policy.is_empty() { None } else { Some(read_policies(&input.policy)?) };
        match input.is_dump() {
            true => Self::of_dump(&files::read(&input.files)?, stated.as_deref(), globals),
            false => Self::of_cluster(stated.as_deref(), globals).await,
        }
    }

    fn new(origin: Origin, catalog: Catalog, world: World, default_namespace: &str) -> Self {
        let compile =
            |name: &str| policy::compile(name, &json!({"profile": name, "agent": {"users": [name]}}), &catalog);
        let fallback =
            profile::FILES.iter().map(|(name, _)| compile(name)).filter(|policy| policy.problems.is_empty()).collect();
        let (read, denied) = Default::default();
        let default_namespace = default_namespace.into();
        Self { origin, catalog, world, fallback, default_namespace, keyless: None, knows_policies: true, read, denied }
    }

    async fn of_cluster(stated: Option<&[Document]>, globals: &Globals) -> anyhow::Result<Self> {
        let api = globals.connect().await?;
        let (catalog, home) = (api.discover().await?, globals.home(&api).await);
        let mut survey =
            Self::new(Origin::Cluster(api.clone()), catalog.clone(), World::new(&home), api.default_namespace());
        survey.world.policies = match stated {
            Some(documents) => Files { catalog, objects: Vec::new() }.policies(documents)?,
            None => match api.list_values(Query::new(&crd::kind(), "")).await {
                Ok(stored) => compile_all(stored.iter(), &catalog),
                Err(error) if error.is(403) || error.is(404) => {
                    survey.knows_policies = error.is(404);
                    Vec::new()
                }
                Err(error) => return Err(error.into()),
            },
        };
        match read_keys(&api, &home).await {
            Ok((_, ring)) => survey.world.keys = ring,
            Err(error) => survey.keyless = Some(format!("{error:#}")),
        }
        Ok(survey)
    }

    fn of_dump(documents: &[Document], stated: Option<&[Document]>, globals: &Globals) -> anyhow::Result<Self> {
        let (home, namespace) = (globals.stated_home(), globals.namespace.as_deref().unwrap_or("default"));
        anyhow::ensure!(!documents.is_empty(), "the dump holds no object");
        let files = Files::new(documents, namespace)?;
        let bodies = files
            .objects
            .iter()
            .map(|(kind, object, document)| (object.address(&kind.resource), document.value.clone()));
        let mut survey = Self::new(Origin::Dump(bodies.collect()), files.catalog.clone(), World::new(home), namespace);
        survey.world.policies = match stated {
            Some(documents) => files.policies(documents)?,
            None => compile_all(
                documents.iter().map(|d| &d.value).filter(|value| value["kind"] == crd::KIND),
                &files.catalog,
            ),
        };
        let profiles: Vec<_> = survey.profiles().cloned().collect();
        files.fill(&mut survey.world, &profiles);
        match files.keys(home)? {
            Some(ring) => survey.world.keys = ring,
            None => survey.keyless = Some(format!("the dump lacks Secret {home}/{}", crate::record::KEY_SECRET)),
        }
        // kubectl dumps one namespace or all, so a List that spans two is of all. Lists of one each,
        // put together, say nothing of the rest.
        let mut first_namespaces = BTreeMap::new();
        let mut is_whole = false;
        for (kind, object, document) in files.objects.iter().filter(|(kind, ..)| kind.namespaced) {
            is_whole |= *first_namespaces.entry(document.list()).or_insert(&object.namespace) != &object.namespace;
            survey.read.insert((kind.resource.clone(), object.namespace.clone()));
        }
        let whole = files.objects.iter().filter(|(kind, ..)| is_whole || !kind.namespaced);
        survey.read.extend(whole.map(|(kind, ..)| (kind.resource.clone(), SmolStr::default())));
        Ok(survey)
    }

    fn profiles(&self) -> impl Iterator<Item = &Policy> {
        self.world.policies.iter().chain(&self.fallback)
    }

    /// The kinds that copies can have.
    pub fn copy_kinds(&self) -> Vec<Kind> {
        let resources: BTreeSet<_> = self.profiles().flat_map(Policy::marked_resources).collect();
        resources.into_iter().filter_map(|resource| self.catalog.get(resource)).cloned().collect()
    }

    fn covers(&self, resource: &str, namespace: Option<&str>) -> bool {
        let namespaced = self.catalog.get(resource).is_none_or(|kind| kind.namespaced);
        let key = |namespace: &str| (resource.into(), if namespaced { namespace.into() } else { SmolStr::default() });
        // In a cluster, a kind that is gone has no objects left.
        let is_gone = !self.catalog.is_partial
            && self.catalog.resolve(resource).is_err_and(|e| matches!(e, crate::object::Unresolved::Unknown(_)));
        let here = key(namespace.unwrap_or_default());
        is_gone || self.read.contains(&here) || (self.read.contains(&key("")) && !self.denied.contains(&here))
    }
}

fn compile_all<'a>(stored: impl Iterator<Item = &'a Value>, catalog: &Catalog) -> Vec<Policy> {
    let compile = |value: &Value| {
        policy::compile(value["metadata"]["name"].as_str().unwrap_or_default(), &value["spec"], catalog)
    };
    let mut policies: Vec<_> = stored.map(|value| compile(value).activated()).collect();
    policies.sort_by(|a, b| a.name.cmp(&b.name));
    policies
}
