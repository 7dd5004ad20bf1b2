//! The last look before a batch of deletes: at the place of its source, and at the Pods beside its copies.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::{
    objection::Objection,
    plan::{Entry, Plan},
};
use crate::{
    cluster::{Api, Error, Query, found, item},
    decision::view::Read,
    index::Scope,
    inventory::{Found, Live},
    object::{Address, Object},
};

/// When something was read. It is relied on for no longer than it took, so it is as fresh as it can be while half
/// of the time is left for deletes.
#[derive(Clone, Copy)]
pub struct Reading {
    ended: Instant,
    took: Duration,
}

impl Reading {
    pub fn since(began: Instant) -> Self {
        Self { ended: Instant::now(), took: began.elapsed() }
    }

    pub fn is_stale(self) -> bool {
        self.ended.elapsed() > self.took
    }
}

pub struct Recheck<'a> {
    /// While a throttled call waited for its turn, the plan would grow old.
    api: Api,
    plan: &'a Plan,
    /// By namespace.
    pods: BTreeMap<SmolStr, (Reading, Found)>,
}

impl<'a> Recheck<'a> {
    pub fn new(api: &Api, plan: &'a Plan) -> Self {
        Self { api: api.without_retries(), plan, pods: BTreeMap::new() }
    }

    /// The entries of a batch have the same places for their sources.
    pub async fn objections_to(&mut self, batch: &[&Entry]) -> Result<BTreeMap<Address, Objection>, Error> {
        let addresses = Vec::from_iter(batch.iter().map(|entry| entry.link.object.address()));
        for place in batch.first().into_iter().flat_map(|entry| &entry.source_places) {
            if self.has_changed(place).await? {
                return Ok(addresses.into_iter().map(|address| (address, Objection::ChangedSincePlan)).collect());
            }
        }
        self.read_pods(addresses.iter().map(|address| &address.namespace).collect()).await?;
        Ok(addresses.into_iter().filter_map(|it| self.use_by_a_pod(&it).map(|objection| (it, objection))).collect())
    }

    /// Whether an object has appeared or changed there since the plan was read. One that goes does not count.
    async fn has_changed(&self, read: &Read) -> Result<bool, Error> {
        let Some(place) = self.plan.places.get(read) else { return Ok(false) };
        let present = match &read.scope {
            Scope::Object { namespace, name } => {
                Vec::from_iter(found(self.api.get_metadata(&item(&place.kind, namespace, name)).await)?)
            }
            Scope::Name(name) => self.api.list_metadata(&Query::new(&place.kind, "").named(name)).await?,
            Scope::All | Scope::Namespace(_) => Vec::new(),
        };
        let is_known =
            |now: &Object| now.is_deleting() || place.versions.get(&now.namespace) == Some(&now.resource_version);
        Ok(!present.iter().all(is_known))
    }

    async fn read_pods(&mut self, namespaces: BTreeSet<&SmolStr>) -> Result<(), Error> {
        let Some(search) = &self.plan.pods else { return Ok(()) };
        let reader = Live::new(self.api.clone());
        self.pods.retain(|_, (reading, _)| !reading.is_stale());
        let read = async |namespace: &SmolStr| {
            let began = Instant::now();
            let found = search.run(&reader, namespace).await?;
            Ok::<_, Error>((namespace.clone(), (Reading::since(began), found)))
        };
        let unread = namespaces.into_iter().filter(|namespace| !self.pods.contains_key(*namespace));
        let lists = futures_util::future::try_join_all(unread.map(&read)).await?;
        self.pods.extend(lists);
        Ok(())
    }

    fn use_by_a_pod(&self, address: &Address) -> Option<Objection> {
        let (_, Found { referrers, unseen, .. }) = self.pods.get(&address.namespace)?;
        let used = referrers.surest_consumer_of(address).as_ref().map(Objection::for_use_by);
        used.or_else(|| unseen.first().cloned().map(Objection::ConsumersUnknown))
    }
}
