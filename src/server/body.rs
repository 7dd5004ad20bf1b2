//! Reading a request's body, within limits on its size, its time and the memory of all bodies together.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::skim::Skimmer;
use crate::{admission::Omission, object::names::MAX_OBJECT_JSON_BYTES};

/// An UPDATE carries two objects and an envelope.
const MAX_BODY_BYTES: usize = 2 * MAX_OBJECT_JSON_BYTES + (1 << 20);
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// Larger bodies share a budget, so that memory is bounded and they cannot hold up small ones.
const SMALL_BODY_BYTES: usize = 32 << 10;
static LARGE_BODY_BUDGET: Semaphore = Semaphore::const_new(48 << 20);

#[derive(Debug)]
pub enum Refusal {
    TooLarge,
    TooSlow,
    Truncated,
    Malformed(String),
}

impl Refusal {
    /// The status, the metric's `reason` label and the message.
    pub(super) fn into_parts(self) -> (StatusCode, &'static str, String) {
        match self {
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is larger than 37 MiB".into()),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "too_slow", "the body did not arrive within 5 s".into()),
            Self::Truncated => (StatusCode::BAD_REQUEST, "truncated", "the body broke off".into()),
            Self::Malformed(cause) => {
                (StatusCode::BAD_REQUEST, "malformed", format!("not an AdmissionReview: {cause}"))
            }
        }
    }
}

pub struct Skimmed {
    pub bytes: Bytes,
    pub omissions: Vec<Omission>,
}

/// The permit is the body's share of the budget.
pub async fn read_body(mut body: Body) -> Result<(Skimmed, Option<SemaphorePermit<'static>>), Refusal> {
    let declared = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let read = async {
        if declared.is_some_and(|bytes| bytes > MAX_BODY_BYTES) {
            return Err(Refusal::TooLarge);
        }
        let permit = match declared.unwrap_or(MAX_BODY_BYTES) {
            ..=SMALL_BODY_BYTES => None,
            bytes => LARGE_BODY_BUDGET.acquire_many(bytes as u32).await.ok(),
        };
        let mut skimmer = None;
        let mut received = 0;
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Refusal::Truncated)?.into_data() else { continue };
            if Some(data.len()) == declared {
                return Ok((Skimmed { bytes: data, omissions: Vec::new() }, permit));
            }
            received += data.len();
            if received > MAX_BODY_BYTES {
                return Err(Refusal::TooLarge);
            }
            skimmer.get_or_insert_with(|| Skimmer::with_capacity(declared.unwrap_or(0))).feed(&data);
        }
        let (kept, omissions) = skimmer.unwrap_or_default().finish();
        Ok((Skimmed { bytes: kept.into(), omissions }, permit))
    };
    let outcome = timeout(BODY_TIMEOUT, read).await.unwrap_or(Err(Refusal::TooSlow));
    if matches!(outcome, Err(Refusal::TooLarge)) {
        tokio::spawn(discard(body));
    }
    outcome
}

/// A client that sends its whole body before it reads would otherwise get a reset, not our answer.
pub async fn discard(mut body: Body) {
    timeout(BODY_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await.ok();
}
