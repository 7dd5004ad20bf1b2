//! Everything that talks to the cluster on the server's behalf.
//!
//! Every replica keeps its index, keys and certificate current. The one that holds the Lease also
//! registers the webhook, repairs objects and reports status.

mod ca;
mod context;
mod keys;
mod reach;
mod registration;
mod repair;
mod seen;
mod status;
mod supervisor;

use std::{convert::Infallible, sync::Arc};

use k8s_openapi::api::core::v1::Namespace;
use smol_str::SmolStr;
use tokio::{sync::watch, time::sleep};

use crate::{
    cluster::{Error, Query, item, named},
    decision::KnownPolicies,
    installation::{
        self, LEASE,
        lease::{Election, Leadership, Seat, WithoutLease},
    },
    object::{Kind, names},
    policy::crd,
    shared::{DedupedLog, Latch, Lifecycle},
    tls::{CertificateDirectory, ServingCertificate},
};
pub use context::{Context, Options};
use context::{RETRY_DELAY, changed, publish};
pub use repair::Breakdown;
use supervisor::Served;

/// Sets `in_sync` once admission can be served. At shutdown it gives up the Lease, keeps the index
/// current while the listener drains, and then returns.
pub async fn run(
    cx: Arc<Context>,
    certificate: &ServingCertificate,
    directory: Option<CertificateDirectory>,
    in_sync: &Latch,
) {
    let Lifecycle { draining, stopping, .. } = &cx.shared.lifecycle;
    if draining.run_until_set(bootstrap(&cx)).await.is_none() {
        return;
    }
    let policies = cx.api.mirror(Query::new(&crd::kind(), ""));
    let configuration = cx.api.mirror(installation::registration::query());
    let seen = cx.api.mirror(installation::seen::query(&cx.options.namespace));
    let served = watch::Sender::new(None);
    let has_keys = watch::Sender::new(None);
    let bundle = directory.as_ref().map_or_else(|| watch::Sender::new(None), |directory| directory.ca_bundle.clone());
    let has_own_ca = directory.is_none();

    let renew_certificate = async {
        match directory {
            Some(directory) => directory.keep_reloading(certificate, &cx.shared.metrics).await,
            None => ca::run(&cx, certificate, &bundle, configuration.clone()).await,
        }
    };
    let replica_tasks = async {
        tokio::join!(
            renew_certificate,
            keys::run(&cx, &has_keys),
            seen::run(&cx, seen::Role::Recall, seen.clone(), has_keys.subscribe()),
            registration::path::follow(&cx, configuration.clone()),
            registration::follow_namespace_mode(&cx, configuration.clone()),
            supervisor::run(&cx, policies.clone(), &served),
        );
    };
    // Waiting on a channel cannot fail here: the senders live as long as this function does.
    let keys_loaded = async || drop(has_keys.subscribe().wait_for(Option::is_some).await);
    let leader_tasks = async || {
        let registered = watch::Sender::new(registration::Registered::Pending);
        let reached = watch::Sender::new(reach::Reached::Pending);
        let progress = watch::Sender::new(None);
        let listed = watch::Sender::default();
        let with_keys = async {
            keys_loaded().await;
            tokio::join!(
                registration::run(&cx, served.subscribe(), bundle.subscribe(), configuration.clone(), &registered),
                repair::run(&cx, served.subscribe(), &progress),
                seen::run(&cx, seen::Role::RecallAndRecord(&listed), seen.clone(), has_keys.subscribe()),
            );
        };
        tokio::join!(
            with_keys,
            reach::run(&cx, certificate, served.subscribe(), configuration.clone(), registered.subscribe(), &reached),
            status::run(
                &cx,
                policies.clone(),
                served.subscribe(),
                reached.subscribe(),
                listed.subscribe(),
                progress.subscribe()
            ),
        );
    };
    let secrets_loaded = async || {
        keys_loaded().await;
        bundle.subscribe().wait_for(|bundle| bundle.is_some() || !has_own_ca).await.ok();
    };
    let initial_sync = async {
        // A replica with a damaged Secret admits nothing, but as the leader it can say why.
        let mut damage = cx.damage.subscribe();
        tokio::select! {
            () = secrets_loaded() => {}
            _ = damage.wait_for(|damage| !damage.is_empty()) => {}
        }
        configuration.clone().wait_for(|mirror| mirror.is_loaded || mirror.error.is_some()).await.ok();
        served.subscribe().wait_for(|served| served.as_ref().is_some_and(Served::is_settled)).await.ok();
    };
    let admit = async {
        secrets_loaded().await;
        admit_once_policies_are_known(served.subscribe(), in_sync).await
    };
    let until_stopped = async {
        if draining.run_until_set(initial_sync).await.is_some() {
            tokio::select! {
                () = run_while_leader(&cx, leader_tasks) => {}
                never = admit => match never {},
            }
        }
        stopping.wait().await;
    };
    tokio::select! {
        () = until_stopped => {}
        () = replica_tasks => {}
    }
}

async fn run_while_leader<F: Future>(cx: &Context, leader_tasks: impl Fn() -> F) {
    let election = Election {
        seat: Seat { api: &cx.api, namespace: &cx.options.namespace, name: LEASE },
        identity: &cx.options.lease_identity,
        duration: cx.options.lease_duration,
        without_lease: WithoutLease::StandDown,
    };
    let report = |leadership| {
        cx.shared.metrics.leader.set((leadership == Leadership::Leader).into());
        // Only the leader looks, and a new one has yet to.
        cx.shared.metrics.unreachable.set(0);
    };
    election.run_while_leader(&cx.shared.lifecycle.draining, report, leader_tasks).await;
}

/// Without our CRD there is nothing to admit, but a leader still has finalizers to release.
async fn admit_once_policies_are_known(mut served: watch::Receiver<Option<Served>>, in_sync: &Latch) -> Infallible {
    let is_admitting = |served: &Served| served.known_policies == KnownPolicies::All && served.is_settled();
    served.wait_for(|served| served.as_ref().is_some_and(is_admitting)).await.ok();
    in_sync.set();
    std::future::pending().await
}

/// Retries until the API server answers.
async fn bootstrap(cx: &Context) {
    let user = retry("cannot learn who we are", async || cx.api.username().await).await;
    tracing::info!(user, "connected to the cluster");
    cx.shared.own_user.get_or_init(|| user);
    if cx.options.webhook_url.is_some() {
        retry("cannot register --webhook-url", async || install_outside_cluster(cx).await).await;
    }
    let workspace = retry("cannot read our namespace", async || own_workspace(cx).await).await;
    cx.shared.update(|world| world.workspace = workspace);
}

/// `None` outside kcp.
async fn own_workspace(cx: &Context) -> Result<Option<SmolStr>, Error> {
    match cx.api.get_metadata(&item(&Kind::namespace(), "", &cx.options.namespace)).await {
        Err(error) if error.is(403) || error.is(404) => Ok(None),
        read => Ok(read?.annotations.get(names::KCP_CLUSTER).cloned()),
    }
}

/// A server outside the cluster comes without manifests, so it creates its namespace and its
/// registration itself.
async fn install_outside_cluster(cx: &Context) -> Result<(), Error> {
    let url = item(&Kind::namespace(), "", &cx.options.namespace);
    if cx.api.get_metadata(&url).await.is_err_and(|error| error.is(404)) {
        cx.api.create_typed("", &Namespace { metadata: named(&cx.options.namespace), ..Namespace::default() }).await?;
    }
    registration::point_at_url(cx).await
}

async fn retry<T, E: std::fmt::Display>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T, E>) -> T {
    let mut log = DedupedLog::default();
    loop {
        if let Some(value) = log.ok_or_warn(what, attempt().await) {
            return value;
        }
        sleep(RETRY_DELAY).await;
    }
}
