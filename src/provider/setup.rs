//! Which kinds to watch and how to read them, by the export, the PublishedResources and the flags.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context as _, ensure};
use serde_json::{Value, json};

use super::{
    feed::Role,
    row::Reading,
    rules::{Holding, Reference, Rules},
};
use crate::{
    cluster::{Api, Query, kcp::Export},
    object::{Catalog, Kind, Leaf, Schema},
    syncagent::{PUBLISHED_RESOURCES, Publication, Side, publications},
};

/// A kind that the export offers, as the service cluster has it.
pub struct Published {
    pub publication: Arc<Publication>,
    pub local: Kind,
    pub schema: Option<Schema>,
}

pub struct Setup {
    pub rules: Rules,
    pub export: Export,
    published: Vec<Published>,
    service_catalog: Catalog,
}

/// Only their names and specs, so that a new status is no news.
pub async fn read_published(service: &Api) -> anyhow::Result<Vec<Value>> {
    let kind = Kind::guessed("syncagent.kcp.io/v1alpha1", "PublishedResource", false);
    let stored = service.list_values(Query::new(&kind, "")).await.context(PUBLISHED_RESOURCES)?;
    Ok(stored.iter().map(|it| json!({"metadata": {"name": it["metadata"]["name"]}, "spec": it["spec"]})).collect())
}

impl Setup {
    pub async fn read(
        holding: &Holding,
        export: &Export,
        service: Option<&Api>,
        stored: &[Value],
    ) -> anyhow::Result<Self> {
        let Some(service) = service else { return Ok(Self::new(holding, export, Vec::new(), Catalog::default())) };
        let catalog = service.discover_when_ready().await?;
        let mut published = Vec::new();
        for publication in publications(stored) {
            let Some(local) = publication.kind_in(Side::Service, &catalog).cloned() else { continue };
            if export.own.contains(&publication.resource_in_kcp(&local)) {
                let schema = if holding.references().is_empty() { None } else { service.schema_of(&local).await? };
                published.push(Published { publication: publication.into(), local, schema });
            }
        }
        Ok(Self::new(holding, export, published, catalog))
    }

    pub fn new(holding: &Holding, export: &Export, published: Vec<Published>, service_catalog: Catalog) -> Self {
        let mut related = published.iter().flat_map(|it| &it.publication.related);
        let crosses_namespaces = related.any(|it| it.origin == Side::Kcp && it.may_be_in_another_namespace());
        let rules = Rules { prefix: export.prefix.clone(), holding: holding.clone(), crosses_namespaces };
        Self { rules, export: export.clone(), published, service_catalog }
    }

    pub fn on_service_cluster(&self) -> Vec<Reading> {
        let related = self.published.iter().flat_map(|it| &it.publication.related);
        let related =
            BTreeSet::from_iter(related.filter(|it| it.origin == Side::Kcp).map(|it| it.resource(Side::Service)));
        let related = related.into_iter().filter_map(|resource| self.service_catalog.get(resource));
        let copies = self.published.iter().map(|it| it.reading(Role::Copies, &it.local));
        copies.chain(related.map(|kind| Reading::new(Role::RelatedCopies, kind))).collect()
    }

    /// Every kind that the virtual workspace serves and that we may ever have written. With a mistake in the flags
    /// nothing is watched, and so nothing is released.
    pub fn on_shard(&self, catalog: &Catalog) -> anyhow::Result<Vec<Reading>> {
        let mut readings = Vec::new();
        for resource in &self.export.own {
            // Without one kind of user, all that it holds would be released.
            let kind = catalog
                .get(resource)
                .with_context(|| format!("the virtual workspace does not serve {resource} yet"))?;
            let published = self.published_as(kind).map(|it| it.reading(Role::Bound, kind));
            readings.push(published.unwrap_or_else(|| Reading::new(Role::Bound, kind)));
        }
        for reference in self.rules.holding.references() {
            let (from, to) = self.resolve(reference, catalog).context("--reference")?;
            let readings = readings.iter_mut().filter(|reading| reading.kind == *from);
            readings.for_each(|reading| reading.references.push((reference.name_path.clone(), to.resource.clone())));
        }
        let claimed = catalog.kinds.iter().filter(|kind| self.export.claims(kind));
        Ok(readings.into_iter().chain(claimed.map(|kind| Reading::new(Role::Claimed, kind))).collect())
    }

    fn published_as(&self, kind: &Kind) -> Option<&Published> {
        self.published.iter().find(|it| it.publication.is_of(Side::Kcp, kind))
    }

    fn resolve<'a>(&self, reference: &Reference, catalog: &'a Catalog) -> anyhow::Result<(&'a Kind, &'a Kind)> {
        let Reference { from, name_path, to } = reference;
        let from = catalog.resolve(from)?;
        ensure!(self.export.own.contains(&from.resource), "{} is not one of the export's own kinds", from.resource);
        let claimed = catalog.resolve(to).ok().filter(|kind| self.export.claims(kind));
        let claimed = claimed.with_context(|| format!("the export does not claim {to}"))?;
        let published = self
            .published_as(from)
            .with_context(|| format!("no PublishedResource on the service cluster publishes {}", from.resource))?;
        let has_path = published.schema.as_ref().is_none_or(|schema| schema.has(name_path, Leaf::Name));
        ensure!(has_path, "the schema of {} has no name at {}", from.resource, name_path.as_str());
        Ok((from, claimed))
    }
}

impl Published {
    fn reading(&self, role: Role, kind: &Kind) -> Reading {
        Reading { published: Some((self.publication.clone(), self.local.resource.clone())), ..Reading::new(role, kind) }
    }
}
