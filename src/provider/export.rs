//! What the provider's workspace says of its APIExport: the kinds, and one virtual workspace for each shard.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context as _, ensure};
use serde_json::Value;

use super::{Holding, endpoint::Endpoint, plan::Planner};
use crate::{
    cluster::{Api, item},
    decode::{items, text},
    object::{Kind, Resource, names, resource_name},
    record::Digest,
};

pub struct Provider {
    /// For the provider's workspace. Its credentials also serve the virtual workspace.
    pub config: kube::Config,
    /// The name of the APIExportEndpointSlice.
    pub slice: String,
    pub holding: Holding,
    /// See [`crate::yielding`].
    pub patience: Duration,
}

pub struct Export {
    pub endpoints: Vec<Endpoint>,
}

impl Export {
    pub async fn read(provider: &Provider) -> anyhow::Result<Self> {
        let api = Api::new(provider.config.clone())?;
        let slices = Kind::guessed("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", false);
        let slice: Value = api.get(&item(&slices, "", &provider.slice)).await?;
        let name = text(&slice["spec"]["export"]["name"]);
        let export: Value =
            api.get(&item(&Kind::guessed("apis.kcp.io/v1alpha2", "APIExport", false), "", name)).await?;

        let own: BTreeSet<Resource> = items(&export["spec"]["resources"])
            .map(|own| resource_name(text(&own["name"]), text(&own["group"])))
            .collect();
        let prefix = finalizer_prefix(text(&export["metadata"]["annotations"][names::KCP_CLUSTER]), name);
        let mut endpoints = Vec::new();
        for url in items(&slice["status"]["endpoints"]).map(|endpoint| text(&endpoint["url"])) {
            let mut config = provider.config.clone();
            config.cluster_url = url.parse().with_context(|| format!("the endpoint {url:?}"))?;
            let api = Api::new(config)?;
            let catalog = api.all_workspaces().discover().await?;
            // Without a kind of referrer, all that it holds would be released.
            for resource in &own {
                ensure!(catalog.get(resource).is_some(), "the virtual workspace does not serve {resource} yet");
            }
            let planner = Planner::new(&provider.holding, &catalog, &own, &prefix)?;
            endpoints.push(Endpoint { api, planner, patience: provider.patience, lookouts: Default::default() });
        }
        Ok(Self { endpoints })
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let essence = |export: &Self| {
            Vec::from_iter(
                export.endpoints.iter().map(|endpoint| (endpoint.api.url.clone(), endpoint.planner.kinds.clone())),
            )
        };
        essence(self) == essence(other)
    }
}

/// Several exports, and an installation of the consumer's own, may hold one Secret. Each takes only the
/// finalizers with its own prefix for its own. This is a stored format.
pub fn finalizer_prefix(workspace: &str, export: &str) -> String {
    let digest: String = Digest::of(&format!("{workspace}/{export}")).to_hex().chars().take(8).collect();
    format!("{digest}.{}", names::FINALIZER_PREFIX)
}
