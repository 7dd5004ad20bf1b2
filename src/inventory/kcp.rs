//! The ways into kcp's workspaces: an administrator's, or a provider's through the virtual workspaces of exports.

use std::collections::BTreeSet;

use anyhow::{Context as _, bail};
use smol_str::SmolStr;

use super::{
    Live,
    reader::{Discovery, Origin, Page, Pending, Reader, Request, Visit},
};
use crate::{
    cluster::{
        Api,
        kcp::{Claim, Claims, Offer, Shard},
    },
    judge::Why,
    object::{Catalog, Kind, Object},
    syncagent::{AGENT_NAME, CLUSTER_LABEL, Publication},
};

pub struct Kcp {
    pub api: Api,
    /// With none, each workspace is read directly.
    pub offers: Vec<Offer>,
}

impl Kcp {
    /// `api` is for the workspace that has the slices.
    pub async fn open(api: Api, slices: &[String]) -> anyhow::Result<Self> {
        let mut offers = Vec::new();
        for name in slices {
            offers.push(Offer::read(&api, name).await.with_context(|| format!("--kcp-export {name}"))?);
        }
        Ok(Self { api, offers })
    }

    pub(super) fn bound_workspaces(&self) -> BTreeSet<SmolStr> {
        self.offers.iter().flat_map(|offer| &offer.shards).flat_map(|shard| shard.bindings.keys().cloned()).collect()
    }

    /// Why there may be more of those.
    pub(super) fn outages(&self) -> impl Iterator<Item = &String> {
        self.offers.iter().flat_map(|offer| &offer.outages)
    }

    /// Whether nothing can be left in the workspace of what this PublishedResource syncs. `copy` is of that, or one
    /// of its related resources. Another agent may publish the same kind, for another export or another kcp.
    pub(super) fn is_surely_unbound(
        &self,
        workspace: &str,
        (publication, local): (&Publication, &Kind),
        copy: &Object,
    ) -> bool {
        let is_its_agent = |offer: &Offer| match copy.labels.get(AGENT_NAME) {
            None if copy.labels.contains(CLUSTER_LABEL) => false,
            None => true,
            agent => agent == offer.slice.export.agent.as_ref(),
        };
        let offering =
            || self.offers.iter().filter(|offer| offer.slice.export.own.contains(&publication.resource_in_kcp(local)));
        offering().any(is_its_agent) && offering().all(|offer| offer.is_surely_unbound_in(workspace))
    }

    /// Whether the workspace binds an export that serves this kind, and has not accepted the claim on it.
    pub(super) fn withholds(&self, workspace: &str, resource: &str) -> bool {
        let mut bindings = self.offers.iter().filter_map(|offer| offer.binding_in(workspace));
        bindings.any(|(shard, claims)| shard.catalog.get(resource).is_some() && !claims.contains_key(resource))
    }

    /// The id is a DNS label.
    pub(super) fn reader(&self, id: &str) -> anyhow::Result<Box<dyn Reader>> {
        let within = |api: &Api| api.workspace(id).map(Live::new).context("that is not the id of a workspace");
        if self.offers.is_empty() {
            return Ok(Box::new(within(&self.api)?));
        }
        let mut views = Vec::new();
        for offer in &self.offers {
            if let Some((shard, claims)) = offer.binding_in(id) {
                views.push(View::new(offer, shard, claims, within(&shard.api)?));
            }
        }
        match self.outages().next() {
            _ if !views.is_empty() => Ok(Box::new(Exported(views))),
            Some(outage) => bail!("it may be on a shard that cannot be read: {outage}"),
            None => bail!("it binds none of the exports that --kcp-export names"),
        }
    }
}

/// One workspace, as one export shows it.
struct View {
    live: Live,
    kinds: Vec<(Kind, Claim)>,
}

impl View {
    fn new(offer: &Offer, shard: &Shard, claims: &Claims, live: Live) -> Self {
        let extent = |kind: &Kind| match offer.slice.export.own.contains(&kind.resource) {
            true => Some(Claim::OnAll),
            false => claims.get(&kind.resource).copied(),
        };
        Self {
            live,
            kinds: shard.catalog.kinds.iter().filter_map(|kind| Some((kind.clone(), extent(kind)?))).collect(),
        }
    }
}

/// One workspace, as all the exports that it binds show it. There is at least one.
struct Exported(Vec<View>);

impl Reader for Exported {
    fn origin(&self) -> Origin<'_> {
        self.0.first().map_or(Origin::Cluster(""), |view| view.live.origin())
    }

    fn discover(&self) -> Pending<'_, Discovery> {
        let mut catalog = Catalog::default();
        for (kind, _) in self.0.iter().flat_map(|view| &view.kinds) {
            if catalog.get(&kind.resource).is_none() {
                catalog.kinds.push(kind.clone());
            }
        }
        Box::pin(async { Ok(Discovery { catalog, is_ready: true }) })
    }

    fn read<'a>(&'a self, request: Request<'a>, visit: Visit) -> Pending<'a, Page> {
        let hidden = |message: &str| Some(Why::Refused { status: 403, message: message.into() });
        let showing = |claim| {
            let shows = |(kind, its): &(Kind, Claim)| kind.resource == request.kind.resource && *its == claim;
            self.0.iter().find(|view| view.kinds.iter().any(shows))
        };
        let views = (showing(Claim::OnAll), showing(Claim::OnSome));
        Box::pin(async move {
            match views {
                (Some(view), _) => view.live.read(request, visit).await,
                (None, Some(view)) => {
                    let page = view.live.read(request, visit).await?;
                    Ok(Page { gap: page.gap.or(hidden("the workspace has accepted the claim only on some")), ..page })
                }
                (None, None) => Ok(Page { gap: hidden("the export does not reach this kind"), ..Page::default() }),
            }
        })
    }
}
