//! Finalizers in the workspaces of a kcp provider's consumers, from one process for each APIExport.
//!
//! kcp calls no webhook of a provider's for a consumer's Secret. So this is no webhook: it watches and
//! patches through the export's virtual workspace, and so holds nothing that it cannot reach again.

mod endpoint;
mod export;
mod holding;
mod memory;
mod place;
mod plan;
#[cfg(test)]
mod tests;

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::shared::{DedupedLog, Latch, Shared};
use endpoint::Unfinished;
use export::Export;
pub use export::Provider;
pub use holding::{Holding, Reference};

/// The export is polled, since its kinds and shards change rarely.
const POLL: Duration = Duration::from_secs(5);

impl Provider {
    /// Never returns. While the export cannot be read, work goes on by what was last read.
    pub async fn run(&self, shared: &Shared) {
        let mut export = self.next_export(None).await;
        loop {
            let endpoints = export.endpoints.iter().map(|endpoint| (endpoint, Latch::default())).collect::<Vec<_>>();
            let work = join_all(endpoints.iter().map(|(endpoint, listed)| endpoint.keep_holding(shared, listed)));
            let report_ready = async {
                join_all(endpoints.iter().map(|(_, listed)| listed.wait())).await;
                shared.lifecycle.ready.set();
                tracing::info!(endpoints = endpoints.len(), "holding");
                std::future::pending().await
            };
            export = tokio::select! {
                changed = self.next_export(Some(&export)) => changed,
                (_, never) = async { tokio::join!(work, report_ready) } => never,
            };
        }
    }

    async fn next_export(&self, last: Option<&Export>) -> Export {
        let mut log = DedupedLog::default();
        loop {
            let read = Export::read(self).await.map_err(|error| format!("{error:#}"));
            match log.ok_or_warn("cannot read the APIExport", read) {
                Some(export) if last.is_none_or(|last| !last.is_like(&export)) => return export,
                _ => sleep(POLL).await,
            }
        }
    }

    /// One pass over every workspace, and more where a copy waits for its copier. Returns the number of objects that were changed, and the failures.
    pub async fn run_once(&self) -> anyhow::Result<(usize, Vec<String>)> {
        let mut changed = 0;
        let mut failures = Vec::new();
        for endpoint in &Export::read(self).await?.endpoints {
            let mut places = endpoint.places_with_holds().await?;
            while !places.is_empty() {
                for (place, held) in std::mem::take(&mut places) {
                    match endpoint.reconcile(&place, &held, Duration::MAX, &mut changed).await {
                        Ok(()) => {}
                        Err(Unfinished::Yielded) => drop(places.insert(place, held)),
                        Err(error) => failures.push(format!("{place}: {error}")),
                    }
                }
                if !places.is_empty() {
                    sleep(self.patience).await;
                }
            }
        }
        Ok((changed, failures))
    }
}
