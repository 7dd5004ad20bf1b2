//! Keeps the key ring in step with its Secret. Of replicas that start together, the first to create
//! the Secret wins, and all use only what they have read back from it.

use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use serde_json::json;
use tokio::{sync::watch, time::timeout};

use super::{Context, RETRY_DELAY, changed, publish};
use crate::{
    cluster::{Mirror, item, unless_conflict},
    installation::keys,
    object::Kind,
    record::{KEY_SECRET, KeyRing},
    shared::DedupedLog,
};

pub async fn run(cx: &Context, has_keys: &watch::Sender<bool>) {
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

async fn reconcile(cx: &Context, mirror: &Mirror, has_keys: &watch::Sender<bool>) -> anyhow::Result<()> {
    let loaded = has_keys.borrow().then(|| cx.shared.world().keys.clone());
    let Some(secret) = mirror.object::<Secret>()? else {
        if mirror.in_sync {
            // A Secret that was deleted under a running server is put back from memory.
            let ring = loaded.map_or_else(|| KeyRing::generate(Timestamp::now().as_second()), Ok)?;
            unless_conflict(cx.api.create_typed(&cx.options.namespace, &keys::new_secret(&ring)).await)?;
        }
        return Ok(());
    };
    let (stored, mut ring) = match merge(&secret, loaded.as_ref()) {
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
    publish(has_keys, true);
    if !is_complete {
        unless_conflict(cx.api.patch(&item(&Kind::secret(), &cx.options.namespace, KEY_SECRET), &patch).await)?;
    }
    Ok(())
}

/// The stored ring, and what it should be. A backup that replaces the Secret lacks the keys that were made since.
fn merge(secret: &Secret, loaded: Option<&KeyRing>) -> anyhow::Result<(KeyRing, KeyRing)> {
    let stored = keys::ring(secret)?;
    let mut ring = stored.clone();
    ring.merge(loaded.unwrap_or(&stored))?;
    Ok((stored, ring))
}
