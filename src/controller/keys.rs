//! Keeps the key ring in step with its Secret. Of replicas that start together, the first to create
//! the Secret wins, and all use only what they have read back from it.

use std::time::Duration;

use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{Context, RETRY_DELAY, changed, publish};
use crate::{
    cluster::{Mirror, item, unless_conflict},
    installation::keys,
    object::Kind,
    record::{KEY_SECRET, KeyRing},
    shared::DedupedLog,
};

#[derive(Clone, PartialEq)]
pub struct LoadedKeys {
    pub secret_uid: String,
}

pub async fn run(cx: &Context, has_keys: &watch::Sender<Option<LoadedKeys>>) {
    let mut secret = cx.api.mirror(keys::query(&cx.options.namespace));
    let mut log = DedupedLog::default();
    loop {
        let mirror = secret.borrow_and_update().clone();
        match log.ok_or_warn("cannot load the sealing keys", reconcile(cx, &mirror, has_keys).await) {
            Some(()) => changed(&mut secret).await,
            None => drop(timeout(RETRY_DELAY, changed(&mut secret)).await),
        }
    }
}

async fn reconcile(cx: &Context, mirror: &Mirror, has_keys: &watch::Sender<Option<LoadedKeys>>) -> anyhow::Result<()> {
    let loaded = has_keys.borrow().is_some().then(|| cx.shared.world().keys.clone());
    let Some(secret) = mirror.object::<Secret>()? else {
        if mirror.in_sync {
            // A Secret that was deleted under a running server is put back from memory.
            let ring = match loaded {
                Some(ring) => ring,
                None => fresh_ring().await?,
            };
            unless_conflict(cx.api.create_typed(&cx.options.namespace, &keys::new_secret(&ring)).await)?;
        }
        return Ok(());
    };
    let (stored, mut ring) = match cx.check_secret(KEY_SECRET, merge(&secret, loaded.as_ref())) {
        Ok(both) => both,
        Err(error) => {
            // The refused Secret may also hold keys that we lack.
            cx.shared.update(|world| world.set_keys(world.keys.clone().out_of_date()));
            return Err(error);
        }
    };
    let is_complete = ring == stored;
    let patch = json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": ring.to_secret()});
    ring.is_current = mirror.in_sync;
    cx.shared.update(|world| world.set_keys(ring));
    publish(has_keys, Some(LoadedKeys { secret_uid: secret.metadata.uid.unwrap_or_default() }));
    if !is_complete {
        unless_conflict(cx.api.patch(&item(&Kind::secret(), &cx.options.namespace, KEY_SECRET), &patch).await)?;
    }
    Ok(())
}

/// A key is numbered by its second. It is stored only once that is over, so no backup has the number of a later one.
async fn fresh_ring() -> anyhow::Result<KeyRing> {
    let now = Timestamp::now();
    sleep(Duration::from_secs(1) - Duration::from_nanos(now.subsec_nanosecond().unsigned_abs().into())).await;
    Ok(KeyRing::generate(now.as_second())?)
}

/// The stored ring, and what it should be. A backup that replaces the Secret lacks the keys that were made since.
fn merge(secret: &Secret, loaded: Option<&KeyRing>) -> anyhow::Result<(KeyRing, KeyRing)> {
    let stored = keys::ring(secret)?;
    let mut ring = stored.clone();
    ring.merge(loaded.unwrap_or(&stored))?;
    Ok((stored, ring))
}
