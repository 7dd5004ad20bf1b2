//! What the barriers of repair and of `kcp-provider` share. A barrier reads from the API server what a write
//! rests on, and waits until the watches have come as far.

use std::{
    collections::HashMap,
    hash::Hash,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{sync::watch, time::timeout};

pub const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_CACHED_SYNCS: usize = 4096;

/// When the last successful sync of each thing began. It holds for every job that was found before then.
pub struct Syncs<K>(Mutex<HashMap<K, Instant>>);

impl<K> Default for Syncs<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> Syncs<K> {
    pub async fn unless_synced(
        &self,
        key: K,
        found_at: Instant,
        sync: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let began = Instant::now();
        if self.0.lock().get(&key).is_some_and(|at| *at > found_at) {
            return Ok(());
        }
        sync.await?;
        let mut synced_at = self.0.lock();
        if synced_at.len() >= MAX_CACHED_SYNCS {
            synced_at.clear();
        }
        synced_at.insert(key, began);
        Ok(())
    }
}

/// Asks again after each of the `changes`, and fails if the watch on `resource` stays behind.
pub async fn catch_up(
    mut changes: watch::Receiver<()>,
    resource: &str,
    is_behind: impl Fn() -> bool,
) -> anyhow::Result<()> {
    let wait = async { while is_behind() && changes.changed().await.is_ok() {} };
    timeout(CATCH_UP_TIMEOUT, wait).await.map_err(|_| anyhow::anyhow!("the watch on {resource} is behind"))
}
