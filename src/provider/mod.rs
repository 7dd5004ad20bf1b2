//! Finalizers in the workspaces of a kcp provider's consumers, from one service for each APIExport.
//!
//! kcp calls no webhook of a provider's for a consumer's Secret. So this is no webhook: it watches and
//! patches through the export's virtual workspace, and so holds nothing that it cannot reach again.
//!
//! `watching` fills the `memory`. `plan` says what one object needs, `agenda` whose turn it is, and `looks` what
//! to read before a release. Those four have no I/O. The `worker` makes the writes.

mod agenda;
mod feed;
pub mod health;
mod looks;
mod memory;
mod plan;
mod release;
mod row;
mod rules;
mod setup;
#[cfg(test)]
mod simulation;
mod state;
mod watching;
mod worker;

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    cluster::Api,
    installation::lease::{Election, Seat, WithoutLease},
    shared::Latch,
    syncagent::marks::lease_name,
};
use health::Metrics;
pub use release::Released;
pub use rules::{DebugMode, Holding, Reference};
use state::State;

pub struct Options {
    /// For the provider's workspace. Its credentials also serve the virtual workspace.
    pub kcp: Api,
    pub service: Option<Api>,
    /// The name of the APIExportEndpointSlice.
    pub slice: String,
    /// In the provider's workspace, for the Lease.
    pub namespace: String,
    pub holding: Holding,
    /// See [`crate::yielding`].
    pub patience: Duration,
}

pub struct Provider {
    options: Options,
    lease: String,
    state: Mutex<State>,
    /// Signalled after each change to the state.
    changes: watch::Sender<()>,
    /// Set once the flags have been found to fit the export, or while nobody binds it.
    is_fit_to_lead: Latch,
    metrics: Metrics,
}

impl Provider {
    pub fn new(options: Options) -> Self {
        Self {
            lease: lease_name(&options.slice),
            options,
            state: Mutex::default(),
            changes: watch::Sender::default(),
            is_fit_to_lead: Latch::default(),
            metrics: Metrics::new(),
        }
    }

    /// Every replica watches, and the leader writes. Returns once `draining` is set.
    pub async fn run(&self, identity: &str, lease_duration: Duration, draining: &Latch) {
        // Each write is guarded by a resourceVersion, and each release by a barrier. So a second leader does no
        // harm, while having none would let the shard that has the Lease stop the work on all others.
        let election =
            Election { seat: self.seat(), identity, duration: lease_duration, without_lease: WithoutLease::Lead };
        let report = |leadership| self.update(|state| state.set_leadership(leadership));
        let lead = async {
            draining.run_until_set(self.is_fit_to_lead.wait()).await;
            election.run_while_leader(draining, report, || self.dispatch()).await;
        };
        tokio::select! {
            () = self.keep_watching() => {}
            () = lead => {}
        }
    }

    fn seat(&self) -> Seat<'_> {
        Seat { api: &self.options.kcp, namespace: &self.options.namespace, name: &self.lease }
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changes.send_replace(());
        result
    }
}
