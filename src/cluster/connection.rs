//! kube's client, with what it takes to treat credentials and `Retry-After` as kubectl does.

use std::{fs, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use http::{Request, Response, StatusCode, header};
use kube::{
    Client, Config,
    client::{Body, ClientBuilder, ConfigExt, middleware::AuthLayer, retry::RetryPolicy},
};
use tower::{BoxError, ServiceExt, buffer::BufferLayer, retry::Retry, service_fn, util::option_layer};

use super::Error;

const QUEUED_CALLS: usize = 1024;
/// As many as kubectl makes.
const MAX_RETRIES: u32 = 10;
/// Without `Retry-After`. An aggregated API that is down answers 503 for as long as we care to ask.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(5), Duration::from_millis(50));

#[derive(Clone, Copy, PartialEq)]
pub enum Retries {
    /// After a 429, 503 or 504, and after any 5xx with `Retry-After`.
    WhenAsked,
    Never,
}

pub struct Connection {
    pub config: Config,
    /// Holds what a credential plugin gave when the connection was opened, and renews it when it expires.
    authorization: Option<Arc<AuthLayer>>,
    client: ArcSwap<Client>,
    /// So that calls that fail together run a credential plugin once.
    renewal: tokio::sync::Mutex<()>,
}

impl Connection {
    pub fn open(config: Config) -> Result<Self, Error> {
        Self::authorized(authorization(&config)?, config)
    }

    /// To another URL, without running a credential plugin again.
    pub fn to(&self, cluster_url: http::Uri) -> Result<Self, Error> {
        let mut config = self.config.clone();
        config.cluster_url = cluster_url;
        Self::authorized(self.authorization.clone(), config)
    }

    fn authorized(authorization: Option<Arc<AuthLayer>>, config: Config) -> Result<Self, Error> {
        let client = ArcSwap::from_pointee(client(authorization.as_deref(), config.clone())?);
        Ok(Self { config, authorization, client, renewal: Default::default() })
    }

    /// `limit` is for each attempt.
    pub async fn send(
        &self,
        request: impl Fn() -> Result<Request<Body>, Error>,
        retries: Retries,
        limit: Duration,
    ) -> Result<Response<Body>, Error> {
        let used = self.client.load_full();
        let response = send_with(&used, request()?, retries, limit).await?;
        let can_renew = self.config.auth_info.exec.is_some() || self.config.auth_info.token_file.is_some();
        if response.status() != StatusCode::UNAUTHORIZED || !can_renew {
            return Ok(response);
        }
        send_with(&*self.renew(&used).await?, request()?, retries, limit).await
    }

    /// kube renews only a token that states its expiry, and never a certificate.
    async fn renew(&self, refused: &Arc<Client>) -> Result<Arc<Client>, Error> {
        let _turn = self.renewal.lock().await;
        if Arc::ptr_eq(&self.client.load(), refused) {
            let config = self.config.clone();
            let renewed = tokio::task::spawn_blocking(|| client(authorization(&config)?.as_deref(), config)).await;
            self.client.store(renewed.map_err(|error| Error::unreachable(&error))??.into());
        }
        Ok(self.client.load_full())
    }
}

/// kube's builder runs a credential plugin three times, and each run may ask a person to log in.
fn authorization(config: &Config) -> Result<Option<Arc<AuthLayer>>, Error> {
    let mut config = config.clone();
    let user = &mut config.auth_info;
    // kube would send the line break at the end of a token file.
    let in_file = user.token_file.as_ref().and_then(|path| fs::read_to_string(path).ok());
    user.token = user.token.take().or(in_file.filter(|text| text.trim() != text).map(|text| text.trim().into()));
    let layer = config.auth_layer().map_err(|error| Error::from_kube(&error, config.auth_info.exec.as_ref()))?;
    Ok(layer.map(Arc::new))
}

fn client(authorization: Option<&AuthLayer>, mut config: Config) -> Result<Client, Error> {
    let plugin = config.auth_info.exec.clone();
    let from_kube = |error| Error::from_kube(&error, plugin.as_ref());
    if authorization.is_some() {
        config.auth_info.exec = None;
        config.auth_info.token = None;
        config.auth_info.token_file = None;
        config.auth_info.auth_provider = None;
    }
    config.default_retry = false;
    let builder = ClientBuilder::try_from(config).map_err(from_kube)?;
    Ok(builder.with_layer(&BufferLayer::new(QUEUED_CALLS)).with_layer(&option_layer(authorization)).build())
}

async fn send_with(
    client: &Client,
    request: Request<Body>,
    retries: Retries,
    limit: Duration,
) -> Result<Response<Body>, Error> {
    let client = client.clone();
    let once = service_fn(move |request| attempt(client.clone(), request, limit));
    let most = if retries == Retries::WhenAsked { MAX_RETRIES } else { 0 };
    let policy = RetryPolicy::new(BACKOFF.0, BACKOFF.1, most, true).map_err(|error| Error::unreachable(&error))?;
    let outcome = Retry::new(policy, once).oneshot(request).await;
    outcome.map_err(|error| error.downcast().map_or(Error::Timeout, |error| Error::from_kube(&error, None)))
}

async fn attempt(client: Client, request: Request<Body>, limit: Duration) -> Result<Response<Body>, BoxError> {
    let mut response = tokio::time::timeout(limit, client.send(request)).await??;
    // kube does not retry the API server's own timeout, a 500 with `Retry-After`. The body keeps the true code.
    if response.status().is_server_error() && response.headers().contains_key(header::RETRY_AFTER) {
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
    }
    Ok(response)
}
