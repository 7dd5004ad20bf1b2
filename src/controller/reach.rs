//! Whether the API server really reaches us. The webhook fails open, so nothing else would show it.
//!
//! The leader patches a policy's status in a dry run, and sees whether the answer has our webhook's patch. That
//! stores nothing, and needs no namespace that has opted in, since a policy is in none.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::{
    Context, changed, publish,
    registration::{Matching, Registered},
    supervisor::Served,
};
use crate::{
    admission::probe,
    cluster::{Mirror, item},
    installation::registration::Registration,
    policy::crd,
    tls::ServingCertificate,
};

const INTERVAL: Duration = Duration::from_secs(30);
/// For the API server to load a new registration, and for the Service to get its endpoints.
const GRACE: Duration = Duration::from_secs(5);
const RETRY: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(2));

#[derive(Clone, PartialEq)]
pub enum Reached {
    Pending,
    /// An API server that has these very rules has called us.
    With(Matching),
    NotRegistered(String),
    Unreachable(String),
}

pub async fn run(
    cx: &Context,
    certificate: &ServingCertificate,
    mut served: watch::Receiver<Option<Served>>,
    mut configuration: watch::Receiver<Mirror>,
    mut registered: watch::Receiver<Registered>,
    reached: &watch::Sender<Reached>,
) {
    let mut damage = cx.damage.subscribe();
    let mut failing_since = None;
    loop {
        // Even rules that were reached before must be loaded anew once others have been registered.
        if registered.has_changed().unwrap_or_default() && matches!(*reached.borrow(), Reached::With(_)) {
            publish(reached, Reached::Pending);
        }
        let policy = served.borrow_and_update().as_ref().and_then(|served| served.policies.keys().next().cloned());
        let stored = Registration::from_mirror(&configuration.borrow_and_update());
        let cause_here = damage.borrow_and_update().values().next().cloned();
        let state = registered.borrow_and_update().clone();
        let mut pause = INTERVAL;
        match (state, policy.zip(stored)) {
            (Registered::Failed(cause), _) => publish(reached, Reached::NotRegistered(cause)),
            (Registered::Pending, _) => publish(reached, cause_here.map_or(Reached::Pending, Reached::Unreachable)),
            (Registered::With(matching), Some((policy, stored))) if !matching.rules.is_empty() => {
                match call(cx, &policy, &matching, &stored).await {
                    Ok(()) => {
                        failing_since = None;
                        publish(reached, Reached::With(matching));
                    }
                    Err(failure) => {
                        let failed_for = failing_since.get_or_insert_with(Instant::now).elapsed();
                        pause = (failed_for / 2).clamp(RETRY.0, RETRY.1);
                        if failed_for > GRACE {
                            let cause = cause_here.unwrap_or_else(|| failure.describe(&stored, certificate));
                            publish(reached, Reached::Unreachable(cause));
                        }
                    }
                }
            }
            (Registered::With(_), _) => {
                failing_since = None;
                publish(reached, Reached::Pending);
            }
        }
        let is_unreachable = matches!(*reached.borrow(), Reached::Unreachable(_) | Reached::NotRegistered(_));
        cx.shared.metrics.unreachable.set(is_unreachable.into());
        tokio::select! {
            () = changed(&mut served) => {}
            () = changed(&mut configuration) => {}
            () = changed(&mut registered) => registered.mark_changed(),
            () = changed(&mut damage) => {}
            () = sleep(pause) => {}
        }
    }
}

enum Failure {
    TimedOut,
    Unanswered,
    NotTried(String),
}

async fn call(cx: &Context, policy: &str, matching: &Matching, stored: &Registration) -> Result<(), Failure> {
    let url = format!("{}/status", item(&crd::kind(), "", policy));
    let began = Instant::now();
    match cx.api.dry_run_patch_as(&matching.probe_manager, &url, &json!({"status": {}})).await {
        Ok(answer) if probe::is_answered(&answer) => Ok(()),
        // Under `failurePolicy: Fail`, a failed call is a 500.
        Err(error) if !error.is(500) => Err(Failure::NotTried(error.to_string())),
        _ if began.elapsed() >= stored.timeout() => Err(Failure::TimedOut),
        _ => Err(Failure::Unanswered),
    }
}

impl Failure {
    fn describe(self, stored: &Registration, certificate: &ServingCertificate) -> String {
        let is_trusted = |bundle: String| certificate.is_trusted(&bundle, &stored.host());
        match self {
            Self::NotTried(cause) => format!("cannot try whether the API server reaches the webhook: {cause}"),
            Self::TimedOut => format!(
                "the API server's call to the webhook got no answer in {} s; \
                a firewall or a NetworkPolicy may be dropping it",
                stored.timeout().as_secs()
            ),
            Self::Unanswered if !stored.ca_bundle().is_some_and(is_trusted) => {
                format!("the registered caBundle does not vouch for our certificate as {}", stored.host())
            }
            Self::Unanswered => "the API server's call to the webhook was refused or not made; check the Service's \
                endpoints, --client-ca, and any objectSelector or matchConditions of yours in the registration"
                .into(),
        }
    }
}
