//! The cluster, or a dump of it, as far as this user may read it.

mod abroad;
mod bodies;
mod consumers;
mod fleet;
mod links;
mod load;
mod load_content;
mod notes;
mod published;
mod stores;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::PathBuf,
};

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    connect::{Globals, Target, read_keys},
    mutate::read_policies,
};
use crate::{
    cluster::{Api, Error, Query, item},
    decision::{KnownPolicies, World, view::Read},
    files::{self, Document, Files},
    index::{Retention, Scope},
    installation::seen,
    judge::{Contents, Snapshot},
    object::{Address, Envelope, Kind, Object, Resource, names},
    policy::{self, Policy, crd},
};

pub use bodies::Extent;
pub use consumers::Consumer;
pub use fleet::{Fleet, HOME};
pub use load::Refusal;
pub use published::{PUBLISHED_RESOURCES, forgeable_related, leaking_related};

#[derive(clap::Args)]
pub struct Input {
    /// Read this `kubectl get -o yaml` dump and not the cluster; `-` is standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Use these policies and not the installed ones
    #[arg(long, value_name = "FILE")]
    policy: Vec<PathBuf>,
    #[command(flatten)]
    remotes: fleet::Remotes,
}

enum Origin {
    Cluster(Box<Api>),
    Dump(Vec<Document>),
}

pub struct Survey {
    origin: Origin,
    pub snapshot: Snapshot,
    pub default_namespace: String,
    /// The installed policies as the API server has them, with their status. Empty under `--policy`.
    pub stored_policies: Vec<Value>,
    /// Why records cannot be opened, if they cannot.
    keyless: Option<String>,
    retention: BTreeMap<Resource, Retention>,
    /// What has been asked of the API server, so that a refusal is not asked for again.
    attempted: BTreeSet<Read>,
    attempted_content: HashSet<Address>,
    /// What the profiles of other clusters compare.
    foreign_content_fields: BTreeSet<String>,
}

impl Survey {
    async fn open(input: &Input, globals: &Globals) -> anyhow::Result<Self> {
        let stated = if input.policy.is_empty() { None } else { Some(read_policies(&input.policy)?) };
        match input.files.as_slice() {
            [] => {
                let api = globals.connect()?;
                let home = globals.home(&api).await;
                Self::of_cluster(api, &home, stated.as_deref()).await
            }
            paths => Self::of_dump(files::read_dump(paths)?, stated.as_deref(), globals),
        }
    }

    fn new(
        origin: Origin,
        snapshot: Snapshot,
        default_namespace: &str,
        stored_policies: Vec<Value>,
        keyless: Option<String>,
    ) -> Self {
        Self {
            origin,
            retention: policy::retention(snapshot.profiles()),
            snapshot,
            default_namespace: default_namespace.into(),
            stored_policies,
            keyless,
            attempted: BTreeSet::new(),
            attempted_content: HashSet::new(),
            foreign_content_fields: BTreeSet::new(),
        }
    }

    /// `home` is the namespace that we are installed in there.
    pub async fn of_cluster(api: Api, home: &str, stated: Option<&[Document]>) -> anyhow::Result<Self> {
        let mut catalog = api.discover().await?;
        let (mut world, mut stored) = (World::new(home), Vec::new());
        match stated {
            Some(documents) => world.policies = Files::without_objects(catalog.clone()).policies(documents)?.into(),
            None => {
                match api.list_values(Query::new(&crd::kind(), "")).await {
                    Err(error) if error.is(403) => world.known_policies = KnownPolicies::Some,
                    Err(error) if error.is(404) => {}
                    listed => stored = listed?,
                }
                if stored.iter().any(|policy| policy::lacks_referrer_kind(&policy["spec"], &catalog)) {
                    catalog.unserved = api.find_unserved(&catalog).await;
                }
                world.policies = policy::compile_stored(stored.iter(), &catalog).into();
            }
        }
        let keyless = read_keys(&api, home).await.map(|(_, ring)| world.keys = ring).err();
        world.keys.is_current = keyless.is_none();

        let known_copiers = policy::known_copiers(&catalog);
        let snapshot = Snapshot { catalog, world, known_copiers, contents: Contents::new(), targets: None };
        let (namespace, keyless) = (api.default_namespace().to_owned(), keyless.map(|error| format!("{error:#}")));
        let mut survey = Self::new(Origin::Cluster(Box::new(api)), snapshot, &namespace, stored, keyless);
        for kind in &survey.snapshot.catalog.kinds {
            let retention = survey.retention.get(&kind.resource).cloned().unwrap_or_default();
            survey.snapshot.world.index.open_table(kind).retention = retention;
        }
        Ok(survey)
    }

    fn of_dump(documents: Vec<Document>, stated: Option<&[Document]>, globals: &Globals) -> anyhow::Result<Self> {
        let (home, namespace) = (globals.stated_home(), globals.namespace.as_deref().unwrap_or("default"));
        anyhow::ensure!(!documents.is_empty(), "the dump holds no object");
        let snapshot = files::snapshot(&documents, stated, namespace, home)?;
        let keyless = (!snapshot.world.keys.is_current)
            .then(|| format!("the dump lacks Secret {home}/{}", crate::record::KEY_SECRET));
        let stored = if stated.is_none() { files::stored_policies(&documents) } else { Vec::new() };
        Ok(Self::new(Origin::Dump(documents), snapshot, namespace, stored, keyless))
    }

    /// Reads the one object that the command line names, if it exists.
    pub async fn read_target(&mut self, target: &Target, globals: &Globals) -> anyhow::Result<(Kind, Address)> {
        let (spelling, name) = target.named()?;
        let kind = self.snapshot.catalog.resolve(spelling)?.clone();
        let namespace = globals.namespace.clone().unwrap_or(self.default_namespace.clone());
        let namespace = if kind.namespaced { namespace.as_str() } else { "" };
        self.read(&kind, Scope::object(namespace, name)).await?;
        let address = Address { resource: kind.resource.clone(), namespace: namespace.into(), name: name.into() };
        Ok((kind, address))
    }

    /// The id of the kcp workspace that this is. In another cluster anyone can type kcp's annotation.
    pub async fn workspace(&self) -> Option<SmolStr> {
        let (Origin::Cluster(api), Some(kind)) =
            (&self.origin, self.snapshot.catalog.get("logicalclusters.core.kcp.io"))
        else {
            return None;
        };
        let mut objects = self.world().index.tables().flat_map(|table| table.objects());
        let id_on = |object: &Object| object.annotations.get(names::KCP_CLUSTER).cloned();
        match objects.find_map(id_on) {
            None => id_on(&api.get_metadata(&item(kind, "", "cluster")).await.ok()?),
            id => id,
        }
    }

    pub fn is_dump(&self) -> bool {
        matches!(self.origin, Origin::Dump(_))
    }

    /// So that a decision tells a removal from an unfinished restore as the server does.
    pub async fn recall_what_the_server_has_seen(&mut self) {
        let Origin::Cluster(api) = &self.origin else { return };
        let world = &mut self.snapshot.world;
        world.seen = seen::read(api, &world.own_namespace).await.ok().flatten();
        let present = world.policies.iter().map(|policy| policy.name.clone());
        if let Some(seen) = &mut world.seen {
            seen.policies.extend(present);
        }
    }

    pub fn world(&self) -> &World {
        &self.snapshot.world
    }

    pub fn has_policy_for(&self, resource: &Resource) -> bool {
        self.world().policies.iter().flat_map(Policy::marked_resources).any(|marked| marked == resource)
    }

    /// The kinds that copies can have.
    pub fn copy_kinds(&self) -> Vec<&Kind> {
        let resources: BTreeSet<_> = self.snapshot.profiles().flat_map(Policy::marked_resources).collect();
        resources.into_iter().filter_map(|resource| self.snapshot.catalog.get(resource)).collect()
    }

    /// The names in an object's `managedFields`. A client chooses its own, so they are only hints.
    pub async fn field_managers(&self, kind: &Kind, address: &Address) -> Result<BTreeSet<String>, Error> {
        let managers = |body: &Value| {
            let entries = crate::decode::items(&body["metadata"]["managedFields"]);
            entries.filter_map(|entry| Some(entry["manager"].as_str()?.to_owned())).collect()
        };
        let is_the_object = |document: &&Document| {
            let is_there = |Envelope { metadata }| metadata.address(&kind.resource) == *address;
            document.is(kind) && document.decode().is_ok_and(is_there)
        };
        Ok(match &self.origin {
            Origin::Cluster(api) => managers(&api.get(&item(kind, &address.namespace, &address.name)).await?),
            Origin::Dump(documents) => {
                documents.iter().find(is_the_object).map(|found| managers(&found.value())).unwrap_or_default()
            }
        })
    }
}
