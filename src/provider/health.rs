//! `/healthz`, `/readyz` and `/metrics`. No name of a consumer's is in any of them.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    extract::State,
    response::{IntoResponse, Response},
    routing::get,
};
use http::{StatusCode, header};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

use super::{Provider, feed::Site};
use crate::shared::{Counters, Gauges, OPENMETRICS, add_metric};

/// The server's alerts would take a `leader` or a `held_objects` of ours for its own, so these have other names.
pub(super) struct Metrics {
    registry: Registry,
    pub writes: Counters,
    pub stranded: Counter,
    backed_off: Gauge,
    leader: Gauge,
    held: Gauges,
    held_since: Gauges,
    down_seconds: Gauges,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("kube_provenance");
        let r = &mut registry;
        Self {
            writes: Counters::of_repair_writes(r),
            stranded: add_metric(r, "kcp_stranded", "Held objects that have left our reach", Counter::default()),
            backed_off: add_metric(r, "repair_backed_off", "Objects that we have backed off from", Gauge::default()),
            leader: add_metric(r, "kcp_leader", "1 if this replica writes", Gauge::default()),
            held: Gauges::new(r, "kcp_held_objects", ["resource"], "Objects with our finalizer"),
            held_since: Gauges::new(
                r,
                "kcp_held_since_timestamp_seconds",
                ["resource"],
                "The oldest deletion that we hold up",
            ),
            down_seconds: Gauges::new(r, "kcp_watch_down_seconds", ["watch"], "For how long a watch has been down"),
            registry,
        }
    }
}

pub fn routes(provider: Arc<Provider>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readyz))
        .route("/metrics", get(metrics))
        .with_state(provider)
}

async fn readyz(State(provider): State<Arc<Provider>>) -> (StatusCode, String) {
    let state = provider.state.lock();
    match state.troubles().join("\n") {
        troubles if !troubles.is_empty() => (StatusCode::SERVICE_UNAVAILABLE, troubles + "\n"),
        _ if state.rules.is_none() => (StatusCode::SERVICE_UNAVAILABLE, "starting\n".into()),
        _ => (StatusCode::OK, "ok\n".into()),
    }
}

async fn metrics(State(provider): State<Arc<Provider>>) -> Response {
    let metrics = &provider.metrics;
    let state = provider.state.lock();
    let feeds = || state.memory.feeds().map(|(_, feed)| feed);
    let in_kcp = feeds().filter(|feed| feed.site != Site::Service);
    let mut held = BTreeMap::from_iter(in_kcp.map(|feed| (&feed.kind.resource, 0)));
    let mut held_since = BTreeMap::new();
    for item in state.memory.items().filter(|item| item.is_held) {
        let resource = &item.key.address.resource;
        *held.entry(resource).or_default() += 1;
        if let Some(since) = item.deleted_at.map(|time| i64::from(time.get())) {
            held_since.entry(resource).and_modify(|oldest| *oldest = since.min(*oldest)).or_insert(since);
        }
    }
    metrics.held.replace(held);
    metrics.held_since.replace(held_since);
    let down = state.outages().map(|(name, outage)| (name, outage.since.elapsed().as_secs() as i64));
    metrics.down_seconds.replace(feeds().map(|feed| (feed.name(), 0)).chain(down));
    metrics.leader.set(state.agenda.is_some().into());
    let pending = state.agenda.iter().flat_map(|agenda| agenda.pending());
    metrics.backed_off.set(pending.filter(|(_, back_off)| back_off.is_some()).count() as i64);

    let mut text = String::new();
    // Writing to a string cannot fail.
    encode(&mut text, &metrics.registry).ok();
    ([(header::CONTENT_TYPE, OPENMETRICS)], text).into_response()
}
