//! Reads a write's preconditions from the API server, and waits until the index has caught up with them.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail, ensure};
use smol_str::SmolStr;
use tokio::{sync::watch, time::timeout};

use super::{job::Job, precondition::Precondition};
use crate::{
    cluster::{Parser, Query, found, item},
    controller::{
        Context,
        supervisor::{Revision, Served},
    },
    decode,
    index::Table,
    installation::keys,
    object::{Kind, Leaf, Object, Resource},
    policy::{
        Policy, Reference,
        crd::{self, StoredPolicy},
    },
    shared::barrier::{CATCH_UP_TIMEOUT, Syncs, catch_up},
};

/// No namespace has these names, so the checks that concern a whole kind have places of their own among the syncs.
const ALL_NAMESPACES: &str = "*";
const ANY_CHANGE: &str = "+";
const SCHEMA: &str = "#";

pub struct Barrier<'a> {
    cx: &'a Context,
    served: watch::Receiver<Option<Served>>,
    /// By resource and namespace.
    syncs: Syncs<(Resource, SmolStr)>,
}

impl<'a> Barrier<'a> {
    pub fn new(cx: &'a Context, served: watch::Receiver<Option<Served>>) -> Self {
        Self { cx, served, syncs: Syncs::default() }
    }

    /// After a restore of etcd the index is ahead of the API server, and describes a past that did not happen.
    pub async fn check_not_restored(&self, job: &Job, kind: &Kind) -> anyhow::Result<()> {
        let check = async {
            let seen = self.cx.shared.world().index.table(&kind.resource).map_or(0, Table::version);
            Ok(self.cx.api.check_not_restored(&Query::new(kind, ""), &seen.to_string()).await?)
        };
        self.unless_synced(job, kind, ALL_NAMESPACES, check).await
    }

    pub async fn wait(&self, job: &Job, preconditions: &[Precondition]) -> anyhow::Result<()> {
        let namespace = &job.address.namespace;
        for precondition in preconditions {
            match precondition {
                Precondition::Policies => self.unless_synced(job, &crd::kind(), "", self.sync_policies()).await?,
                Precondition::Keys => self.unless_synced(job, &Kind::secret(), "", self.sync_keys()).await?,
                Precondition::Namespace => {
                    self.unless_synced(job, &Kind::namespace(), namespace, self.sync_namespace(namespace)).await?
                }
                Precondition::LiveWatch(kind) => {
                    self.unless_synced(job, kind, ANY_CHANGE, self.sync_watch(kind)).await?
                }
                Precondition::Referrers(kind) => {
                    self.unless_synced(job, kind, SCHEMA, self.check_paths(kind)).await?;
                    self.unless_synced(job, kind, namespace, self.sync_referrers(kind, namespace)).await?
                }
            }
        }
        Ok(())
    }

    async fn unless_synced(
        &self,
        job: &Job,
        kind: &Kind,
        namespace: &str,
        sync: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        self.syncs.unless_synced((kind.resource.clone(), namespace.into()), job.found_at, sync).await
    }

    async fn sync_keys(&self) -> anyhow::Result<()> {
        let secret = self.cx.api.list_values(keys::query(&self.cx.options.namespace)).await?.pop();
        let live = secret.and_then(|secret| keys::ring(&decode::from_value(&secret).ok()?).ok());
        ensure!(live.as_ref() == Some(&self.cx.shared.world().keys), "the sealing keys are changing");
        Ok(())
    }

    async fn sync_policies(&self) -> anyhow::Result<()> {
        let parser: Parser<StoredPolicy> = std::sync::Arc::new(|json| serde_json::from_str(json).ok());
        let mut live = BTreeMap::new();
        let each =
            |page: Vec<StoredPolicy>| live.extend(page.iter().map(|p| (p.metadata.name.clone(), Revision::of(p))));
        // A 404 means that the CRD is gone, and with it every policy.
        found(self.cx.api.list(&Query::new(&crd::kind(), ""), &parser, each).await)?;
        let is_live = |served: &Served| served.policies.iter().map(|(name, (revision, _))| (name, revision)).eq(&live);
        let mut served = self.served.clone();
        let caught_up = timeout(CATCH_UP_TIMEOUT, served.wait_for(|served| served.as_ref().is_some_and(is_live))).await;
        caught_up.map(drop).map_err(|_| anyhow!("the policies are changing"))
    }

    async fn sync_namespace(&self, name: &str) -> anyhow::Result<()> {
        let kind = Kind::namespace();
        let live = found(self.cx.api.get_metadata(&item(&kind, "", name)).await)?;
        self.catch_up(&kind, live.as_slice()).await
    }

    async fn sync_referrers(&self, kind: &Kind, namespace: &str) -> anyhow::Result<()> {
        let live = self.cx.api.list_metadata(&Query::new(kind, namespace)).await?;
        self.catch_up(kind, &live).await
    }

    /// When a CRD loses a field, its objects lose it at once, and the supervisor only polls.
    async fn check_paths(&self, kind: &Kind) -> anyhow::Result<()> {
        let Some(schema) = self.cx.api.schema_in_crd(kind).await? else { return Ok(()) };
        let world = self.cx.shared.world();
        let references = world.policies.iter().filter(|policy| !policy.is_mistaken()).flat_map(Policy::references);
        for Reference { name_path, .. } in references.filter(|reference| reference.from == kind.resource) {
            if !schema.has(name_path, Leaf::Name) {
                self.cx.recheck_rbac.notify_one();
                bail!("the schema of {} has lost {}", kind.resource, name_path.as_str());
            }
        }
        Ok(())
    }

    async fn sync_watch(&self, kind: &Kind) -> anyhow::Result<()> {
        let seen = self.cx.shared.world().index.table(&kind.resource).map_or(0, Table::version);
        let next = self.cx.api.first_change_after(&Query::new(kind, ""), &seen.to_string()).await?;
        let next = next.map(|version| Object { resource_version: version.into(), ..Object::default() });
        self.catch_up(kind, next.as_slice()).await
    }

    /// Waits until the kind's watch has reached the resourceVersion of every one of these objects.
    async fn catch_up(&self, kind: &Kind, live: &[Object]) -> anyhow::Result<()> {
        let is_behind = || {
            let world = self.cx.shared.world();
            world
                .index
                .table(&kind.resource)
                .is_some_and(|table| live.iter().any(|object| table.is_behind(&object.resource_version)))
        };
        catch_up(self.cx.shared.changes(), &kind.resource, is_behind).await
    }
}
