//! What the server and the controller share: the world that decisions read, the metrics, and the
//! stage of the process's life.

pub mod barrier;
mod deduped_log;
mod lifecycle;
mod metrics;

use std::sync::OnceLock;

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::watch;

use crate::{caller::Gate, decision::World, index::Table};
pub use deduped_log::DedupedLog;
pub use lifecycle::{Latch, Lifecycle};
pub use metrics::{Audience, Counters, Gauges, Metrics, OPENMETRICS, add_metric};

pub struct Shared {
    world: RwLock<World>,
    changes: watch::Sender<()>,
    /// Never take the world's lock while this is borrowed.
    pub gate: watch::Sender<Gate>,
    pub metrics: Metrics,
    /// Our username at the API server. Unset without a cluster.
    pub own_user: OnceLock<String>,
    pub lifecycle: Lifecycle,
}

impl Shared {
    pub fn new(world: World) -> Self {
        Self {
            world: RwLock::new(world),
            changes: watch::Sender::new(()),
            gate: watch::Sender::default(),
            metrics: Metrics::new(),
            own_user: OnceLock::new(),
            lifecycle: Lifecycle::default(),
        }
    }

    /// Hold the guard briefly, and never take a second: a writer that waits for it blocks every new
    /// reader, admission included.
    pub fn world(&self) -> RwLockReadGuard<'_, World> {
        self.world.read()
    }

    /// Admission waits for as long as `change` runs.
    pub fn update<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.world.write());
        self.changes.send_replace(());
        result
    }

    /// Frees what look-ups have unpacked beyond their allowance. No decision changes by it.
    pub fn trim(&self) {
        while self.world().index.tables().any(Table::needs_trim) {
            self.world.write().index.trim();
        }
    }

    /// Signalled after each `update`.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
