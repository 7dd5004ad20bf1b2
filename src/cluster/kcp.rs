//! What a provider may read of kcp: its APIExport, and through that the workspaces that bind it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context as _;
use serde_json::Value;
use smol_str::SmolStr;

use super::{Api, Error, Query, item};
use crate::{
    decode::{items, text},
    object::{Catalog, Kind, Resource, names, resource_name},
    syncagent::{self, marks::Prefix},
};

#[derive(Clone, PartialEq)]
pub struct Export {
    pub prefix: Prefix,
    /// The name of the api-syncagent that fills it, if it says.
    pub agent: Option<SmolStr>,
    /// The kinds that it offers. Any other kind in its virtual workspace is claimed.
    pub own: BTreeSet<Resource>,
    /// The names of their schemas. A schema never changes.
    schemas: Vec<String>,
}

/// An APIExportEndpointSlice.
pub struct Slice {
    pub export: Export,
    /// The URL of the virtual workspace on each shard that has a binding.
    pub endpoints: BTreeSet<SmolStr>,
    /// Whether it is valid and covers every shard, so that no binding is anywhere else.
    pub is_complete: bool,
}

/// A slice, with what each of its shards says.
pub struct Offer {
    pub name: String,
    pub slice: Slice,
    pub shards: Vec<Shard>,
    /// Why the others could not be read.
    pub outages: Vec<String>,
}

/// The virtual workspace on one shard.
pub struct Shard {
    pub api: Api,
    pub catalog: Catalog,
    /// By the id of their workspace.
    pub bindings: BTreeMap<SmolStr, Claims>,
}

/// The claims that a binding has accepted.
pub type Claims = BTreeMap<Resource, Claim>;

#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    OnAll,
    /// A label selector hides the other objects from the provider.
    OnSome,
}

impl Offer {
    pub async fn read(api: &Api, name: &str) -> anyhow::Result<Self> {
        let slice = Slice::read(api, name).await?;
        let mut shards = Vec::new();
        let mut outages = Vec::new();
        for url in &slice.endpoints {
            match Shard::read(api, url).await {
                Ok(shard) => shards.push(shard),
                Err(error) => outages.push(format!("{url}: {error}")),
            }
        }
        Ok(Self { name: name.into(), slice, shards, outages })
    }

    pub fn binding_in(&self, workspace: &str) -> Option<(&Shard, &Claims)> {
        self.shards.iter().find_map(|shard| Some((shard, shard.bindings.get(workspace)?)))
    }

    /// Whether every shard has said that this workspace has no binding.
    pub fn is_surely_unbound_in(&self, workspace: &str) -> bool {
        self.slice.is_complete && self.outages.is_empty() && self.binding_in(workspace).is_none()
    }
}

impl Shard {
    async fn read(api: &Api, url: &str) -> Result<Self, Error> {
        let api = api.at(url)?;
        let catalog = api.all_workspaces().discover().await?;
        let kind = Kind::guessed("apis.kcp.io/v1alpha2", "APIBinding", false);
        let bindings = api.all_workspaces().list_values(Query::new(&kind, "")).await?;
        let by_workspace =
            |it: &Value| (text(&it["metadata"]["annotations"][names::KCP_CLUSTER]).into(), claims_of(it));
        Ok(Self { api, catalog, bindings: bindings.iter().map(by_workspace).collect() })
    }
}

fn claims_of(binding: &Value) -> Claims {
    let accepted = items(&binding["spec"]["permissionClaims"]).filter(|claim| claim["state"] == "Accepted");
    let extent = |claim: &Value| if claim["selector"]["matchAll"] == true { Claim::OnAll } else { Claim::OnSome };
    accepted.map(|claim| (resource_name(text(&claim["resource"]), text(&claim["group"])), extent(claim))).collect()
}

impl Slice {
    /// `api` is for the workspace that has the slice. The export may be in another.
    pub async fn read(api: &Api, name: &str) -> anyhow::Result<Self> {
        let kind = Kind::guessed("apis.kcp.io/v1alpha1", "APIExportEndpointSlice", false);
        let slice: Value = api.get(&item(&kind, "", name)).await?;
        let reference = &slice["spec"]["export"];
        let home = match text(&reference["path"]) {
            "" => api.clone(),
            path => api.workspace_at(path).with_context(|| format!("{path:?} is not the path of a workspace"))?,
        };
        let kind = Kind::guessed("apis.kcp.io/v1alpha2", "APIExport", false);
        let export = Export::of(&home.get(&item(&kind, "", text(&reference["name"]))).await?);

        let conditions = Vec::from_iter(items(&slice["status"]["conditions"]));
        let is_valid = !conditions.is_empty() && conditions.iter().all(|condition| condition["status"] == "True");
        Ok(Self {
            export,
            endpoints: items(&slice["status"]["endpoints"]).map(|endpoint| text(&endpoint["url"]).into()).collect(),
            is_complete: is_valid && text(&slice["spec"]["partition"]).is_empty(),
        })
    }
}

impl Export {
    /// Whether `kcp-provider` may hold objects of this kind of its virtual workspace, though it is not its own.
    pub fn claims(&self, kind: &Kind) -> bool {
        kind.namespaced && kind.is_stored && kind.kind != "Event" && !self.own.contains(&kind.resource)
    }

    pub fn of(export: &Value) -> Self {
        let annotations = &export["metadata"]["annotations"];
        let resources = || items(&export["spec"]["resources"]);
        Self {
            prefix: Prefix::of_export(text(&annotations[names::KCP_CLUSTER]), text(&export["metadata"]["name"])),
            agent: annotations[syncagent::AGENT_NAME].as_str().map(Into::into),
            own: resources().map(|own| resource_name(text(&own["name"]), text(&own["group"]))).collect(),
            schemas: resources().map(|own| text(&own["schema"]).into()).collect(),
        }
    }
}
