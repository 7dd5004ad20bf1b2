//! The inventory of one cluster, and what is read before any question: the kinds, the policies and the key.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    kinds::Hidden,
    reader::{Origin, Reader},
    scan::{Scan, bodies},
};
use crate::{
    cluster::Error,
    decision::{AssumedOptIn, KnownPolicies, NamespaceMode, World, view::Read},
    decode,
    files::{Document, Files},
    index::{Retention, Scope},
    installation::registration::{self, Registration},
    judge::{Snapshot, Unseen, Why},
    object::{Catalog, Kind, Resource, names},
    policy::{self, KNOWN_COPIERS, Policy, crd},
    record::{KEY_SECRET, KeyRing},
};

pub struct Inventory {
    pub snapshot: Snapshot,
    /// Why records cannot be opened, if they cannot.
    pub keyless: Option<String>,
    pub(super) reader: Box<dyn Reader>,
    pub(super) hidden: Hidden,
    /// The installed policies as the API server has them, with their status. Empty under `--policy`.
    pub(super) stored_policies: Vec<Value>,
    pub(super) retention: BTreeMap<Resource, Retention>,
    /// The kinds that the API server has failed to serve. They are not asked for again.
    pub(super) broken: BTreeMap<Resource, Why>,
}

impl Inventory {
    /// `home` is the namespace that we are installed in. `policies` take the place of the installed ones.
    pub async fn open(reader: Box<dyn Reader>, home: &str, policies: Option<&[Document]>) -> anyhow::Result<Self> {
        let (catalog, hidden) = Hidden::find(&*reader).await?;
        let mut world = World::new(home);
        let mut stored_policies = Vec::new();
        match policies {
            Some(documents) => world.policies = Files::without_objects(catalog.clone()).policies(documents)?.into(),
            None => {
                (stored_policies, world.known_policies) = read_policies(&*reader, &catalog, &hidden).await?;
                world.policies = policy::compile_stored(stored_policies.iter(), &catalog).into();
            }
        }
        world.namespace_mode = read_namespace_mode(&*reader, &catalog).await?;
        let keyless = read_keys(&*reader, home).await?.map(|ring| world.keys = ring).err();
        world.keys.is_current = keyless.is_none();
        if !matches!(reader.origin(), Origin::Cluster(_)) {
            world.assumed_opt_in = AssumedOptIn::Unread;
        }

        let server = if let Origin::Cluster(url) = reader.origin() { Some(url.into()) } else { None };
        let mut snapshot = Snapshot::new(catalog, world, server, Timestamp::now());
        let retention = policy::retention(snapshot.profiles());
        for kind in &snapshot.catalog.kinds {
            snapshot.world.index.open_table(kind).retention =
                retention.get(&kind.resource).cloned().unwrap_or_default();
        }
        Ok(Self { snapshot, keyless, reader, hidden, stored_policies, retention, broken: BTreeMap::new() })
    }

    pub fn origin(&self) -> Origin<'_> {
        self.reader.origin()
    }

    pub fn reader(&self) -> &dyn Reader {
        &*self.reader
    }

    pub fn is_dump(&self) -> bool {
        !matches!(self.origin(), Origin::Cluster(_))
    }

    /// Why a sealed record does not open.
    pub fn unseen_key(&self) -> Unseen {
        let otherwise = "they were sealed with a key or a format that is not known here";
        Unseen::Key(self.keyless.as_deref().unwrap_or(otherwise).into())
    }

    /// The kind that a user means.
    pub fn resolve(&self, spelling: &str) -> anyhow::Result<Kind> {
        match self.snapshot.catalog.resolve(spelling) {
            Err(error) if !self.hidden.is_server_ready() => anyhow::bail!("{error}, but it is not ready"),
            resolved => Ok(resolved?.clone()),
        }
    }

    /// `None` if the kind is served, or nothing suggests that it exists.
    pub(super) fn hidden_kind(&self, resource: &Resource) -> Option<Unseen> {
        let catalog = &self.snapshot.catalog;
        let why = self.hidden.sign_of(catalog, resource).filter(|_| catalog.get(resource).is_none())?;
        Some(match why {
            Why::ServerNotReady => Unseen::Discovery,
            why => Unseen::Objects(Read { resource: resource.clone(), scope: Scope::All }, why),
        })
    }

    /// Why there may be copies that no policy or built-in profile here recognises.
    pub(super) fn unknown_profiles(&self) -> Vec<Unseen> {
        let world = &self.snapshot.world;
        let mut unseen = Vec::from_iter((!world.knows_all_policies() && !self.is_dump()).then_some(Unseen::Policies));
        for (policy, problem) in world.policies.iter().filter_map(|policy| Some((policy, policy.problems.first()?))) {
            unseen.push(Unseen::InvalidPolicy { name: policy.name.clone(), problem: problem.to_string() });
        }
        let mut needed = BTreeSet::from_iter(KNOWN_COPIERS.iter().flat_map(Policy::needs).map(|need| need.resource));
        let described = KNOWN_COPIERS.iter().chain(world.policies.iter()).flat_map(|it| &it.profile.custom_resources);
        needed.extend(described.map(|described| Resource::from(&described.resource)));
        unseen.extend(needed.iter().filter_map(|resource| self.hidden_kind(resource)));
        unseen.extend((!self.hidden.is_server_ready()).then_some(Unseen::Discovery));
        unseen.dedup();
        unseen
    }

    /// The id of the kcp workspace that this is. In another cluster anyone can type kcp's annotation.
    pub(super) async fn workspace(&self) -> Result<Option<SmolStr>, Error> {
        let Some(kind) = self.snapshot.catalog.get("logicalclusters.core.kcp.io").filter(|_| !self.is_dump()) else {
            return Ok(None);
        };
        let mut objects = self.snapshot.world.index.tables().flat_map(|table| table.objects());
        if let Some(id) = objects.find_map(|object| object.annotations.get(names::KCP_CLUSTER)) {
            return Ok(Some(id.clone()));
        }
        let own = bodies(self.reader(), kind, Scope::object("", "cluster")).await?.kept.pop().unwrap_or_default();
        Ok(own["metadata"]["annotations"][names::KCP_CLUSTER].as_str().map(Into::into))
    }
}

async fn read_policies(
    reader: &dyn Reader,
    catalog: &Catalog,
    hidden: &Hidden,
) -> Result<(Vec<Value>, KnownPolicies), Error> {
    let kind = crd::kind();
    let Scan { kept, unseen } = bodies(reader, &kind, Scope::All).await?;
    let are_all = match reader.origin() {
        Origin::Cluster(_) if catalog.get(&kind.resource).is_some() => unseen.is_empty(),
        Origin::Cluster(_) => unseen.is_empty() || hidden.sign_of(catalog, &kind.resource).is_none(),
        Origin::Dump | Origin::EmptyDump => !kept.is_empty(),
    };
    Ok((kept, if are_all { KnownPolicies::All } else { KnownPolicies::Some }))
}

/// The opt-in, unless the registration can be read and says otherwise.
async fn read_namespace_mode(reader: &dyn Reader, catalog: &Catalog) -> Result<NamespaceMode, Error> {
    let Some(kind) = catalog.get(&registration::kind().resource) else { return Ok(NamespaceMode::OptIn) };
    let stored = bodies(reader, kind, Scope::object("", names::PRODUCT)).await?.kept.pop();
    let found = stored.and_then(|stored| Registration::find(decode::from_value(&stored).ok()?));
    Ok(found.map(|found| found.namespace_mode()).unwrap_or_default())
}

/// The inner error says why there is no key to be had. A reading that fails is not that.
async fn read_keys(reader: &dyn Reader, home: &str) -> Result<Result<KeyRing, String>, Error> {
    let Scan { mut kept, unseen } = bodies(reader, &Kind::secret(), Scope::object(home, KEY_SECRET)).await?;
    let secret = format!("Secret {home}/{KEY_SECRET}");
    let ring = |body| anyhow::Ok(KeyRing::from_secret(&decode::secret_data(&body)?)?);
    Ok(match (kept.pop(), reader.origin()) {
        (Some(body), _) => ring(body).map_err(|error| format!("{secret} holds no usable key: {error}")),
        (None, Origin::Dump | Origin::EmptyDump) => Err(format!("the dump lacks {secret}")),
        (None, Origin::Cluster(_)) if unseen.is_empty() => Err(format!("there is no {secret}")),
        (None, Origin::Cluster(_)) => Err(format!("you may not read {secret}")),
    })
}
