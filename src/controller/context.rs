//! What the loops share.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::sync::{Notify, watch};

use super::repair::Breakdown;
use crate::{
    cluster::Api,
    decision::{NamespaceMode, Seen, World},
    shared::Shared,
};

pub(super) const RETRY_DELAY: Duration = Duration::from_secs(1);

pub struct Options {
    pub namespace: String,
    pub namespace_mode: NamespaceMode,
    pub webhook_url: Option<String>,
    /// The names for a certificate from our own CA.
    pub hosts: Vec<String>,
    pub ca_lifetime: Duration,
    pub path_lifetime: Duration,
    pub lease_duration: Duration,
    /// Unique among the running replicas.
    pub lease_identity: String,
    /// Writes a second.
    pub repair_rate: u32,
    /// See [`crate::yielding`].
    pub copier_patience: Duration,
    pub breakdown: Breakdown,
}

pub struct Context {
    pub(super) api: Api,
    pub(super) shared: Arc<Shared>,
    pub(super) options: Options,
    /// Notified when repair meets a sign that our RBAC, or a schema, has changed.
    pub(super) recheck_rbac: Notify,
    /// Signalled when the world may have seen a new policy or opt-in.
    pub(super) has_seen_more: watch::Sender<()>,
    /// What is wrong with each of our Secrets that cannot be loaded.
    pub(super) damage: watch::Sender<BTreeMap<&'static str, String>>,
}

impl Context {
    pub fn new(api: Api, shared: Arc<Shared>, options: Options) -> Arc<Self> {
        shared.update(|world| world.seen = Some(Seen::default()));
        Arc::new(Self {
            api,
            shared,
            options,
            recheck_rbac: Notify::new(),
            has_seen_more: watch::Sender::default(),
            damage: watch::Sender::default(),
        })
    }

    /// For a change to the world that may show it a policy or an opt-in.
    pub(super) fn update_seen<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let count = |world: &World| (world.policies.len(), world.seen.as_ref().map(Seen::len));
        self.shared.update(|world| {
            let before = count(world);
            let result = change(world);
            if count(world) != before {
                self.has_seen_more.send_replace(());
            }
            result
        })
    }

    /// Passes on the outcome of loading one of our Secrets, and reports whether that is damaged.
    pub(super) fn check_secret<T>(&self, name: &'static str, outcome: anyhow::Result<T>) -> anyhow::Result<T> {
        self.shared.metrics.secret_damaged.set(name, outcome.is_err().into());
        let mut damage = self.damage.borrow().clone();
        match &outcome {
            Ok(_) => damage.remove(name),
            Err(error) => damage.insert(name, format!("{error:#}")),
        };
        publish(&self.damage, damage);
        outcome
    }
}

/// Waits for a change. Unlike `Receiver::changed`, it never resolves because the sender has gone.
pub(super) async fn changed<T>(receiver: &mut watch::Receiver<T>) {
    if receiver.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}

/// Wakes the receivers only if the value differs.
pub(super) fn publish<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|current| {
        let is_new = *current != value;
        *current = value;
        is_new
    });
}
