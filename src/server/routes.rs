//! `/mutate` on the webhook's port, health and the open metrics on the plain one, and all metrics on a third.

use std::{
    net::SocketAddr,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::FutureExt;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use hyper::body::Incoming;
use serde_json::json;
use tokio::time::{timeout, timeout_at};
use tower::service_fn;

use super::{
    body::{Refusal, discard, read_body},
    listener::Routes,
    readers::Readers,
};
use crate::{
    admission::{Request, Undecodable, Verdict, evaluate, probe, respond},
    caller::{NO_PATH, OPEN_PATH, REFUSAL},
    cluster::Api,
    shared::{Audience, OPENMETRICS, Shared},
};

/// How long a write waits for our watch to see what it refers to.
const WATCH_GRACE: Duration = Duration::from_millis(250);
/// The metric's `reason` for a caller that lacks the secret path or a client certificate.
pub const STRANGER: &str = "unauthenticated";

/// It has one route, and a router would cost a twentieth of a review.
pub fn webhook(shared: Arc<Shared>) -> impl Routes {
    service_fn(move |request: http::Request<Incoming>| mutate(shared.clone(), request.map(Body::new)).map(Ok))
}

/// `audience` says which metrics a caller gets here, where nobody is asked who they are.
pub fn admin(shared: Arc<Shared>, audience: Audience) -> Router {
    let open_metrics = async move |State(shared): State<Arc<Shared>>| metrics(&shared, audience);
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(open_metrics))
        .with_state(shared)
}

/// To be served over TLS only, since callers send a token.
pub fn guarded_metrics(shared: Arc<Shared>, api: Api) -> Router {
    Router::new().route("/metrics", get(all_metrics)).with_state((shared, Arc::new(Readers::new(api))))
}

async fn all_metrics(
    State((shared, readers)): State<(Arc<Shared>, Arc<Readers>)>,
    Extension(peer): Extension<SocketAddr>,
    headers: HeaderMap,
) -> Response {
    let token = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let Some(token) = token.map(String::from) else { return refuse_reader(StatusCode::UNAUTHORIZED) };
    // A caller who hangs up must not cut short the pause after their refusal.
    match tokio::spawn(async move { readers.admit(&token, peer.ip()).await }).await {
        Ok(Ok(())) => metrics(&shared, Audience::Authorised),
        Ok(Err(status)) => refuse_reader(status),
        Err(_) => refuse_reader(StatusCode::INTERNAL_SERVER_ERROR),
    }
}

fn refuse_reader(status: StatusCode) -> Response {
    (status, "this takes the bearer token of someone who may get the non-resource URL /metrics\n").into_response()
}

async fn readyz(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.lifecycle.draining.is_set() {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if shared.lifecycle.ready.is_set() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "starting; the log says what it waits for\n")
    }
}

fn metrics(shared: &Shared, audience: Audience) -> Response {
    ([(header::CONTENT_TYPE, OPENMETRICS)], shared.metrics.render(audience)).into_response()
}

/// The API server may see the first token, or one of a new key, a moment before we do.
async fn is_api_server(shared: &Shared, path: &str) -> bool {
    if shared.gate.borrow().is_registered(path) {
        return true;
    }
    let mut gate = shared.gate.subscribe();
    let keys = shared.world().keys.clone();
    let admitted = gate.wait_for(|gate| gate.admits(path, &keys, Instant::now()));
    timeout(WATCH_GRACE, admitted).await.is_ok_and(|admitted| admitted.is_ok())
}

/// The body is in the form of a Kubernetes Status, so that an API server and `doctor` show its message.
fn refuse_stranger(shared: &Shared, body: Body) -> Response {
    shared.metrics.count_refusal(STRANGER);
    tokio::spawn(discard(body));
    let status = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 403, "message": REFUSAL});
    (StatusCode::FORBIDDEN, [(header::CONNECTION, "close")], json(status.to_string())).into_response()
}

fn is_our_route(path: &str) -> bool {
    path == NO_PATH || path.strip_prefix(OPEN_PATH).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

async fn mutate(shared: Arc<Shared>, request: http::Request<Body>) -> Response {
    let (head, body) = request.into_parts();
    if !is_our_route(head.uri.path()) {
        return StatusCode::NOT_FOUND.into_response();
    }
    if head.method != Method::POST {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    }
    if !is_api_server(&shared, head.uri.path()).await {
        return refuse_stranger(&shared, body);
    }
    let mut response = match admit(&shared, body).await {
        Ok(review) => json(review),
        Err(refusal) => {
            let (status, reason, message) = refusal.into_parts();
            shared.metrics.count_refusal(reason);
            (status, message + "\n").into_response()
        }
    };
    if shared.lifecycle.draining.is_set() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

pub fn json(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Resolves when one of the watches that the verdict waits for has come far enough.
async fn watch_progress(shared: &Shared, verdict: &Verdict) {
    let mut changes = shared.changes();
    while !verdict.waits_for().any(|awaited| shared.world().index.has_reached(awaited)) {
        changes.changed().await.ok();
    }
}

async fn admit(shared: &Shared, body: Body) -> Result<Vec<u8>, Refusal> {
    // The decoded request can be larger than the body, so the budget is held for as long as that lives.
    let (body, _budget) = read_body(body).await?;
    let started = Instant::now();
    let request = match Request::decode_skimmed(&body.bytes, &body.omissions) {
        Ok(request) => request,
        Err(Undecodable { uid: Some(uid), error }) => {
            tracing::warn!(
                uid = uid.as_str(),
                cause = error.to_string(),
                "admitting a review that cannot be understood"
            );
            shared.metrics.count_admission("", "undecodable");
            return Ok(respond(&uid, None));
        }
        Err(Undecodable { uid: None, error }) => return Err(Refusal::Malformed(error.to_string())),
    };
    drop(body);
    if let Some(answer) = probe::answer(&request) {
        return Ok(answer);
    }

    let own_user = shared.own_user.get().map(String::as_str);
    let consult = || catch_unwind(AssertUnwindSafe(|| evaluate(&request, &shared.world(), own_user))).ok();
    let mut verdict = consult();
    let deadline = started + WATCH_GRACE;
    while let Some(waiting) = verdict.as_ref().filter(|v| v.waits_for().next().is_some() && Instant::now() < deadline) {
        timeout_at(deadline.into(), watch_progress(shared, waiting)).await.ok();
        verdict = consult();
    }
    // A bug of ours must not fail someone's write.
    let Some(verdict) = verdict else {
        shared.metrics.count_admission("", "failed");
        return Ok(respond(&request.uid, None));
    };

    let object = request.objects().map(|(object, _)| object);
    let response = respond(&request.uid, object.map(|object| (object, &verdict)));
    let outcome = shared.metrics.count_verdict(&request, &verdict, started.elapsed());
    tracing::debug!(
        uid = request.uid.as_str(),
        user = request.user.username.as_str(),
        object = object.map(|object| object.address(&request.kind().resource).to_string()),
        outcome,
        "admitted",
    );
    Ok(response)
}
