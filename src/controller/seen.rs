//! Keeps [`crate::decision::Seen`] and its ConfigMap in step. Every replica takes in what is stored, and the leader stores what
//! it has seen.

use std::time::Duration;

use tokio::{sync::watch, time::sleep};

use super::{Context, RETRY_DELAY, changed, keys::LoadedKeys};
use crate::{
    cluster::{Error, Mirror, Query},
    installation::seen::{self, Stored},
    object::Kind,
    policy::crd,
    shared::DedupedLog,
};

/// A cluster that opts many namespaces in causes no more than one write in this time.
const REST: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Recall,
    RecallAndRecord,
}

/// It makes no call while nothing changes.
pub async fn run(
    cx: &Context,
    role: Role,
    mut config_map: watch::Receiver<Mirror>,
    mut keys: watch::Receiver<Option<LoadedKeys>>,
) {
    let mut log = DedupedLog::default();
    let mut news = cx.has_seen_more.subscribe();
    loop {
        news.mark_unchanged();
        let mirror = config_map.borrow_and_update().clone();
        let loaded = keys.borrow_and_update().clone();
        if let Some(loaded) = loaded.filter(|_| mirror.in_sync) {
            let stored = mirror.object().ok().flatten().and_then(Stored::from_config_map);
            let outcome = reconcile(cx, role, stored, &loaded.secret_uid).await;
            if log.ok_or_warn("cannot keep what we have seen", outcome).is_none() {
                sleep(RETRY_DELAY).await;
                continue;
            }
        }
        sleep(REST).await;
        tokio::select! {
            () = changed(&mut config_map) => {}
            () = changed(&mut keys) => {}
            () = changed(&mut news) => {}
        }
    }
}

async fn reconcile(cx: &Context, role: Role, stored: Option<Stored>, key_secret: &str) -> Result<(), Error> {
    // While our CRD is gone, nothing counts as removed that we did not see go.
    let Some(definition) = definition_uid(cx).await? else { return Ok(()) };
    let installation = format!("{definition} {key_secret}");
    let of_this_installation = stored.clone().filter(|stored| stored.installation == installation);
    let (seen, has_policies) = cx.shared.update(|world| {
        world.recall(of_this_installation.map(|stored| stored.seen).unwrap_or_default());
        (world.seen.clone().unwrap_or_default(), !world.policies.is_empty())
    });
    let wanted = Stored { installation, seen };
    // With no policy left, a ConfigMap that is gone stays so, or a running server would undo `uninstall`.
    let is_due = stored.map_or(has_policies, |stored| stored != wanted);
    if role == Role::RecallAndRecord && is_due {
        seen::write(&cx.api, &cx.options.namespace, &wanted).await?;
    }
    Ok(())
}

async fn definition_uid(cx: &Context) -> Result<Option<String>, Error> {
    let query = Query::new(&Kind::definition(), "").named(&crd::kind().resource);
    Ok(cx.api.list_metadata(&query).await?.pop().map(|definition| definition.uid.into()))
}
