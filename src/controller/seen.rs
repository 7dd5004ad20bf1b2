//! Keeps [`crate::decision::Seen`] and its ConfigMap in step. Every replica takes in what is stored, and the
//! leader stores what it has seen.

use std::{collections::BTreeSet, time::Duration};

use smol_str::SmolStr;
use tokio::{sync::watch, time::sleep};

use super::{Context, RETRY_DELAY, changed, keys::LoadedKeys, publish};
use crate::{
    cluster::{Error, Mirror, Query},
    installation::seen::{self, Stored},
    object::Kind,
    policy::crd,
    shared::DedupedLog,
};

/// A cluster that opts many namespaces in causes no more than one write in this time.
const REST: Duration = Duration::from_millis(200);

/// The policies that the ConfigMap lists, whose removal a later server would recognise.
#[derive(Clone, Default, PartialEq)]
pub struct Recorded {
    pub policies: BTreeSet<SmolStr>,
    /// Why it cannot list more.
    pub failure: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    Recall,
    RecallAndRecord(&'a watch::Sender<Recorded>),
}

/// It makes no call while nothing changes.
pub async fn run(
    cx: &Context,
    role: Role<'_>,
    mut config_map: watch::Receiver<Mirror>,
    mut keys: watch::Receiver<Option<LoadedKeys>>,
) {
    let mut log = DedupedLog::default();
    let mut news = cx.has_seen_more.subscribe();
    loop {
        news.mark_unchanged();
        let mirror = config_map.borrow_and_update().clone();
        let loaded = keys.borrow_and_update().clone();
        let outcome = match loaded.filter(|_| mirror.in_sync) {
            Some(loaded) => {
                let stored = mirror.object().ok().flatten().and_then(Stored::from_config_map);
                reconcile(cx, role, stored, &loaded.secret_uid).await.map_err(|error| error.to_string())
            }
            None => mirror.error.map_or(Ok(()), |error| Err(error.to_string())),
        };
        if let Role::RecallAndRecord(recorded) = role {
            let policies = recorded.borrow().policies.clone();
            publish(recorded, Recorded { policies, failure: outcome.clone().err() });
        }
        if log.ok_or_warn("cannot keep what we have seen", outcome).is_none() {
            sleep(RETRY_DELAY).await;
            continue;
        }
        // The leader rests only after a write, since a new policy's `Ready` waits for the next.
        if matches!(role, Role::Recall) {
            sleep(REST).await;
        }
        tokio::select! {
            () = changed(&mut config_map) => {}
            () = changed(&mut keys) => {}
            () = changed(&mut news) => {}
        }
    }
}

async fn reconcile(cx: &Context, role: Role<'_>, stored: Option<Stored>, key_secret: &str) -> Result<(), Error> {
    // While our CRD is gone, nothing counts as removed that we did not see go.
    let Some(definition) = definition_uid(cx).await? else { return Ok(()) };
    let installation = format!("{definition} {key_secret}");
    let of_this_installation = stored.clone().filter(|stored| stored.installation == installation);
    let (seen, has_policies) = cx.shared.update(|world| {
        world.recall(of_this_installation.map(|stored| stored.seen).unwrap_or_default());
        (world.seen.clone().unwrap_or_default(), !world.policies.is_empty())
    });
    let Role::RecallAndRecord(recorded) = role else { return Ok(()) };
    let wanted = Stored { installation, seen };
    // With no policy left, a ConfigMap that is gone stays so, or a running server would undo `uninstall`.
    if stored.is_none() && !has_policies {
        publish(recorded, Recorded::default());
        return Ok(());
    }
    let is_due = stored.as_ref() != Some(&wanted);
    if is_due {
        seen::write(&cx.api, &cx.options.namespace, &wanted).await?;
    }
    publish(recorded, Recorded { policies: wanted.seen.policies, failure: None });
    if is_due {
        sleep(REST).await;
    }
    Ok(())
}

async fn definition_uid(cx: &Context) -> Result<Option<String>, Error> {
    let query = Query::new(&Kind::definition(), "").named(&crd::kind().resource);
    Ok(cx.api.list_metadata(&query).await?.pop().map(|definition| definition.uid.into()))
}
