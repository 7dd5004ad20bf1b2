//! TLS, routes, metrics and shutdown.

pub mod certificates;
mod listener;
pub mod metrics;
pub mod routes;
mod skim;
pub mod tls;

use std::sync::OnceLock;

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::decision::World;
pub use listener::{Listener, Phases};
use metrics::Metrics;

/// What admission shares with whatever feeds it.
pub struct Shared {
    world: RwLock<World>,
    changes: watch::Sender<()>,
    pub metrics: Metrics,
    /// Who we are to the API server. Unset without a cluster, where there is no watch to wait for.
    pub own_user: OnceLock<String>,
    /// Cancelled once the index is in sync and the port is open.
    pub ready: CancellationToken,
    pub phases: Phases,
}

impl Shared {
    pub fn new(world: World) -> Self {
        Self {
            world: RwLock::new(world),
            changes: watch::Sender::new(()),
            metrics: Metrics::new(),
            own_user: OnceLock::new(),
            ready: CancellationToken::new(),
            phases: Phases::default(),
        }
    }

    /// Hold it briefly: a waiting writer makes admission wait too.
    pub fn world(&self) -> RwLockReadGuard<'_, World> {
        self.world.read()
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.world.write());
        self.changes.send_replace(());
        result
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
