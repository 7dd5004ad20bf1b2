//! Everything that talks to the cluster on the server's behalf.
//!
//! Every replica keeps its index, keys and certificate current. The one that holds the Lease also
//! registers the webhook, repairs objects and reports status.

mod access;
mod authority;
mod keys;
pub mod kinds;
pub mod lease;
mod readiness;
pub mod registration;
mod repair;
mod status;
mod supervisor;
mod watches;

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{Api, Error, Query, collection, item},
    object::Kind,
    policy::crd,
    server::{
        Phases, Shared,
        tls::{Directory, Identity},
    },
};
pub use repair::Removal;

const RETRY: Duration = Duration::from_secs(1);

pub struct Options {
    pub namespace: String,
    pub webhook_url: Option<String>,
    /// The names for a certificate from our own CA.
    pub hosts: Vec<String>,
    pub ca_lifetime: Duration,
    pub lease_duration: Duration,
    /// Unique among the running replicas.
    pub replica: String,
    /// Writes a second.
    pub repair_rate: u32,
}

pub struct Context {
    pub api: Api,
    pub shared: Arc<Shared>,
    pub options: Options,
    /// Rung when a watch or a write suggests that our access has changed.
    doubt: Notify,
}

impl Context {
    pub fn new(api: Api, shared: Arc<Shared>, options: Options) -> Arc<Self> {
        Arc::new(Self { api, shared, options, doubt: Notify::new() })
    }

    fn own(&self, kind: &Kind, name: &str) -> Query {
        Query::new(kind, &self.options.namespace).named(name)
    }
}

/// Cancels `in_sync` once admission can be served. At shutdown it gives up the Lease, keeps the
/// index current while the listener serves on, and then returns.
pub async fn run(cx: Arc<Context>, identity: &Identity, directory: Option<Directory>, in_sync: &CancellationToken) {
    let Phases { leaving, closing } = &cx.shared.phases;
    if leaving.run_until_cancelled(introduce(&cx)).await.is_none() {
        return;
    }
    let policies = cx.api.mirror(Query::new(&crd::kind(), ""));
    let configuration = cx.api.mirror(registration::query());
    let (served, has_keys) = (watch::Sender::new(None), watch::Sender::new(false));
    let bundle = directory.as_ref().map_or_else(|| watch::Sender::new(None), |directory| directory.bundle.clone());
    let is_own_authority = directory.is_none();

    let certificate = async {
        match directory {
            Some(directory) => directory.reload(identity, &cx.shared).await,
            None => authority::run(&cx, identity, &bundle, configuration.clone()).await,
        }
    };
    let lead = async || {
        let (registered, progress) = (watch::Sender::new(None), watch::Sender::new(None));
        tokio::join!(
            registration::run(&cx, served.subscribe(), bundle.subscribe(), configuration.clone(), &registered),
            repair::run(&cx, served.subscribe(), &progress),
            status::run(&cx, policies.clone(), served.subscribe(), registered.subscribe(), progress.subscribe()),
        );
    };
    let settle = async {
        // The senders live as long as this function does.
        has_keys.subscribe().wait_for(|has| *has).await.ok();
        bundle.subscribe().wait_for(|bundle| bundle.is_some() || !is_own_authority).await.ok();
        served.subscribe().wait_for(|served| served.as_ref().is_some_and(supervisor::Served::is_settled)).await.ok();
    };
    let serve = async {
        if leaving.run_until_cancelled(settle).await.is_some() {
            in_sync.cancel();
            lease::campaign(&cx, lead).await;
        }
        closing.cancelled().await;
    };
    tokio::select! {
        () = serve => {}
        _ = async { tokio::join!(certificate, keys::run(&cx, &has_keys), supervisor::run(&cx, policies.clone(), &served)) } => {}
    }
}

async fn introduce(cx: &Context) {
    let user = retry("cannot learn who we are", async || cx.api.username().await).await;
    tracing::info!(user, "connected to the cluster");
    cx.shared.own_user.get_or_init(|| user);
    if cx.options.webhook_url.is_some() {
        retry("cannot register --webhook-url", async || register_outside(cx).await).await;
    }
}

/// A server outside the cluster comes without manifests, so it makes what they would have.
async fn register_outside(cx: &Context) -> Result<(), Error> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": cx.options.namespace}});
    let url = item(&Kind::namespace(), "", &cx.options.namespace);
    if cx.api.get_metadata(&url).await.is_err_and(|error| error.is(404)) {
        cx.api.create(&collection(&Kind::namespace(), ""), &namespace).await?;
    }
    registration::point_at_url(cx).await
}

async fn retry<T, E: std::fmt::Display>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T, E>) -> T {
    let mut complaints = Complaints::default();
    loop {
        if let Some(value) = complaints.check(what, attempt().await) {
            return value;
        }
        sleep(RETRY).await;
    }
}

/// Logs a failure that repeats only once.
#[derive(Default)]
struct Complaints(Option<String>);

impl Complaints {
    fn check<T, E: std::fmt::Display>(&mut self, what: &str, result: Result<T, E>) -> Option<T> {
        let error = result.as_ref().err().map(ToString::to_string);
        if error.is_some() && error != self.0 {
            tracing::warn!(error, "{what}; retrying");
        }
        self.0 = error;
        result.ok()
    }
}

/// Waits for a change. Unlike `changed`, it never resolves because the sender has gone.
async fn next<T>(receiver: &mut watch::Receiver<T>) {
    if receiver.changed().await.is_err() {
        std::future::pending::<()>().await;
    }
}

fn publish<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|current| {
        let is_new = *current != value;
        *current = value;
        is_new
    });
}
