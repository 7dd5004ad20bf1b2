//! Who may read all the metrics: a caller whose token the API server knows, and whom it allows to get `/metrics`.

use std::{
    collections::{HashMap, HashSet},
    net::IpAddr,
    time::{Duration, Instant},
};

use http::StatusCode;
use sha2::{Digest, Sha256};
use tokio::time::{sleep, timeout};

use crate::cluster::Api;

/// How long a reader is let in without asking again, and so how long a revoked right lasts.
const TRUST: Duration = Duration::from_secs(60);
/// After this long without a scrape, a reader queues like a stranger.
const MEMORY: Duration = Duration::from_secs(3600);
/// Strangers take turns, so that they can cause the API server no more than ten reviews a second.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub struct Readers {
    api: Api,
    /// When each token, by its digest, was last allowed.
    allowed_at: parking_lot::Mutex<HashMap<[u8; 32], Instant>>,
    strangers_turn: tokio::sync::Mutex<()>,
    /// Each address gets one place in the queue, so that a flood leaves room for a reader that we do not know yet.
    queued: parking_lot::Mutex<HashSet<IpAddr>>,
}

impl Readers {
    pub fn new(api: Api) -> Self {
        Self { api, allowed_at: Default::default(), strangers_turn: Default::default(), queued: Default::default() }
    }

    /// It must run to its end, or the peer keeps its place.
    pub async fn admit(&self, token: &str, peer: IpAddr) -> Result<(), StatusCode> {
        let digest = Sha256::digest(token).into();
        let known = self.allowed_at.lock().get(&digest).copied();
        if known.is_some_and(|at| at.elapsed() < TRUST) {
            return Ok(());
        }
        if known.is_some() {
            return self.check(token, digest, known).await;
        }
        if !self.queued.lock().insert(peer) {
            return Err(StatusCode::TOO_MANY_REQUESTS);
        }
        let outcome = match timeout(LONGEST_WAIT, self.strangers_turn.lock()).await {
            Ok(_turn) => self.check(token, digest, None).await,
            Err(_) => Err(StatusCode::TOO_MANY_REQUESTS),
        };
        self.queued.lock().remove(&peer);
        outcome
    }

    async fn check(&self, token: &str, digest: [u8; 32], known: Option<Instant>) -> Result<(), StatusCode> {
        let outcome = self.review(token).await;
        match outcome {
            Ok(()) => self.remember(digest),
            // While the API server is away, the metrics are needed most.
            Err(StatusCode::SERVICE_UNAVAILABLE) if known.is_some_and(|at| at.elapsed() < MEMORY) => return Ok(()),
            Err(_) => {
                self.allowed_at.lock().remove(&digest);
                sleep(PAUSE_AFTER_REFUSAL).await;
            }
        }
        outcome
    }

    fn remember(&self, digest: [u8; 32]) {
        let mut allowed_at = self.allowed_at.lock();
        allowed_at.retain(|_, at| at.elapsed() < MEMORY);
        allowed_at.insert(digest, Instant::now());
    }

    async fn review(&self, token: &str) -> Result<(), StatusCode> {
        let unavailable = |error| {
            tracing::warn!(%error, "cannot check a reader of the metrics");
            StatusCode::SERVICE_UNAVAILABLE
        };
        let user = self.api.user_of(token).await.map_err(unavailable)?.ok_or(StatusCode::UNAUTHORIZED)?;
        let is_allowed = self.api.user_may_get(user, "/metrics").await.map_err(unavailable)?;
        if is_allowed { Ok(()) } else { Err(StatusCode::FORBIDDEN) }
    }
}
