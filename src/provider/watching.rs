//! Follows the export, and keeps a watch on each kind at each site. One site's failure stops no other.

use std::{
    collections::{BTreeMap, BTreeSet},
    future::pending,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{
    StreamExt,
    future::{AbortHandle, abortable, join_all},
    stream::FuturesUnordered,
};
use serde_json::Value;
use tokio::time::sleep;

use super::{
    Provider,
    feed::{Feed, Outage, Site},
    row::{Item, Reading},
    setup::{Setup, read_published},
    state::Prerequisite,
};
use crate::{
    cluster::{Api, WatchEvent, kcp::Slice},
    shared::DedupedLog,
    syncagent::marks::command_to_free,
};

/// The export and the PublishedResources are polled, since they change rarely.
const POLL: Duration = Duration::from_secs(2);
const REDISCOVERY: Duration = Duration::from_secs(15);

/// What was last read. While that fails, work goes on by it.
#[derive(Default)]
struct Known {
    slice: Option<Slice>,
    /// With the PublishedResources that it was made from.
    setup: Option<(Arc<Setup>, Vec<Value>)>,
}

impl Provider {
    /// Never returns.
    pub(super) async fn keep_watching(&self) {
        let mut known = Known::default();
        let mut running = FuturesUnordered::new();
        let mut sites = BTreeMap::<Site, AbortHandle>::new();
        let mut pause = Duration::ZERO;
        self.begin(Prerequisite::Export);
        loop {
            let poll = async {
                sleep(std::mem::replace(&mut pause, POLL)).await;
                self.poll(&mut known).await
            };
            let keep_running = async {
                while running.next().await.is_some() {}
                pending().await
            };
            let is_new_setup: bool = tokio::select! { is_new = poll => is_new, never = keep_running => never };
            let (Some((setup, ..)), Some(slice)) = (&known.setup, &known.slice) else { continue };

            let service = self.options.service.iter().map(|_| Site::Service);
            let wanted = BTreeSet::from_iter(slice.endpoints.iter().cloned().map(Site::Shard).chain(service));
            for (site, stop) in sites.extract_if(.., |site, _| is_new_setup || !wanted.contains(site)) {
                stop.abort();
                let items = self.close(&site);
                if !wanted.contains(&site) {
                    self.report_stranded(items);
                }
            }
            self.update(|state| state.rules = Some(setup.rules.clone()));
            for site in wanted {
                sites.entry(site.clone()).or_insert_with(|| {
                    self.begin(Prerequisite::Kinds(site.clone()));
                    let (work, stop) = abortable(self.watch_site(site, setup.clone()));
                    running.push(work);
                    stop
                });
            }
            if slice.endpoints.is_empty() {
                self.is_fit_to_lead.set();
            }
        }
    }

    /// Returns whether there is a new setup.
    async fn poll(&self, known: &mut Known) -> bool {
        let options = &self.options;
        if let Some(slice) = self.note(Prerequisite::Export, Slice::read(&options.kcp, &options.slice).await) {
            known.slice = Some(slice);
        }
        let Some(export) = known.slice.as_ref().map(|slice| &slice.export) else { return false };
        let read = async {
            let published = match &options.service {
                Some(service) => read_published(service).await?,
                None => Vec::new(),
            };
            if known.setup.as_ref().is_some_and(|(setup, its)| setup.export == *export && *its == published) {
                return Ok(false);
            }
            let setup = Setup::read(&options.holding, export, options.service.as_ref(), &published).await?;
            known.setup = Some((setup.into(), published));
            Ok(true)
        };
        self.note(Prerequisite::PublishedResources, read.await).unwrap_or_default()
    }

    /// Never returns.
    async fn watch_site(&self, site: Site, setup: Arc<Setup>) {
        let mut api = self.options.service.clone().filter(|_| site == Site::Service);
        let mut next = None;
        loop {
            let readings = match next.take() {
                Some(readings) => readings,
                None => self.next_readings(&site, &setup, &mut api, None).await,
            };
            let Some(own) = api.clone() else { continue };
            let all = if site == Site::Service { own.clone() } else { own.all_workspaces() };
            self.close(&site);
            self.update(|state| state.apis.insert(site.clone(), own));
            let watches = join_all(Vec::from_iter(readings.iter().map(|it| self.watch(&site, &all, it, &setup))));
            if site != Site::Service {
                self.is_fit_to_lead.set();
            }
            let keep_watching = async {
                watches.await;
                pending().await
            };
            next = tokio::select! {
                changed = self.next_readings(&site, &setup, &mut api, Some(&readings)) => Some(changed),
                never = keep_watching => never,
            };
        }
    }

    /// Returns once they can be had, and differ from the `current` ones. A shard may serve a new claim late.
    async fn next_readings(
        &self,
        site: &Site,
        setup: &Setup,
        api: &mut Option<Api>,
        current: Option<&[Reading]>,
    ) -> Vec<Reading> {
        let kinds = |readings: &[Reading]| Vec::from_iter(readings.iter().map(|reading| reading.kind.clone()));
        let mut pause = current.map_or(Duration::ZERO, |_| REDISCOVERY);
        loop {
            sleep(pause).await;
            let read = async {
                let Site::Shard(url) = site else { return Ok(setup.on_service_cluster()) };
                let connected = api.take().map_or_else(|| self.options.kcp.at(url), Ok)?;
                setup.on_shard(&api.insert(connected).all_workspaces().discover().await?)
            };
            pause = match self.note(Prerequisite::Kinds(site.clone()), read.await) {
                Some(readings) if current.is_none_or(|current| kinds(current) != kinds(&readings)) => return readings,
                Some(_) => REDISCOVERY,
                None => POLL,
            };
        }
    }

    /// The feed is open when this returns, so that no plan is made while a kind is still unknown to the memory.
    fn watch<'a>(
        &'a self,
        site: &'a Site,
        api: &'a Api,
        reading: &Reading,
        setup: &Setup,
    ) -> impl Future<Output = ()> + use<'a> {
        let feed = Feed::new(site.clone(), reading.role, reading.kind.clone(), Instant::now());
        let id = self.update(|state| state.memory.open(feed));
        let resource = reading.kind.resource.clone();
        let mut log = DedupedLog::default();
        api.list_and_watch(reading.query(), reading.clone().parser(setup.rules.clone()), move |event| {
            if let WatchEvent::Failed(error) = &event {
                log.warn("watch lost", format!("{resource} at {site}: {error}"));
            }
            self.report_stranded(self.update(|state| state.memory.apply(id, event, Instant::now())));
        })
    }

    fn close(&self, site: &Site) -> Vec<Item> {
        self.update(|state| {
            state.lacking.remove(&Prerequisite::Kinds(site.clone()));
            state.apis.remove(site);
            state.memory.close(site)
        })
    }

    fn report_stranded(&self, left: Vec<Item>) {
        for item in left.iter().filter(|item| item.is_stranded_by_leaving()) {
            if self.state.lock().agenda.is_some() {
                self.metrics.stranded.inc();
                let remedy = command_to_free(&item.key.address.namespace);
                tracing::warn!(
                    object = item.key.to_string(),
                    remedy,
                    "a held object has left our reach; its consumer must free it"
                );
            }
        }
    }

    fn begin(&self, what: Prerequisite) {
        self.update(|state| state.lacking.insert(what, Outage::beginning(Instant::now())));
    }

    /// A failure is logged once, however often it is repeated.
    fn note<T>(&self, what: Prerequisite, outcome: anyhow::Result<T>) -> Option<T> {
        let cause = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.update(|state| {
            let earlier = state.lacking.remove(&what);
            let Some(error) = &cause else { return };
            if earlier.as_ref().is_none_or(|earlier| earlier.cause != cause) {
                tracing::warn!(error, "cannot read {what}; retrying");
            }
            let since = earlier.map_or_else(Instant::now, |earlier| earlier.since);
            state.lacking.insert(what, Outage { since, cause });
        });
        outcome.ok()
    }
}
