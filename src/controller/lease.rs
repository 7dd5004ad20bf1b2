//! Leader election. Every update is conditional on the resourceVersion, and expiry is judged by our
//! own clock from when we last saw the Lease change, so the replicas' clocks need not agree.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Context;
use crate::{
    cluster::{Error, named, unless_conflict},
    installation::{LEASE, get_lease},
    shared::DedupedLog,
};

#[derive(Clone, Copy, PartialEq)]
enum Leadership {
    Leader,
    Follower,
}

struct Elector<'a> {
    cx: &'a Context,
    leadership: Leadership,
    /// The Lease's resourceVersion, and when we first saw it.
    observed: Option<(Option<String>, Instant)>,
    log: DedupedLog,
}

/// Runs `leader_tasks` whenever we hold the Lease, and drops them before anyone else may take over.
/// Returns at shutdown.
pub async fn run_while_leader<F: Future>(cx: &Context, leader_tasks: impl Fn() -> F) {
    let mut elector = Elector { cx, leadership: Leadership::Follower, observed: None, log: DedupedLog::default() };
    let elect = async {
        loop {
            let acquired_at = elector.acquire().await;
            tracing::info!("leading");
            elector.set_leadership(Leadership::Leader);
            tokio::select! {
                _ = leader_tasks() => {}
                () = elector.renew_until_lost(acquired_at) => tracing::warn!("lost the Lease"),
            }
            elector.set_leadership(Leadership::Follower);
        }
    };
    cx.shared.lifecycle.draining.run_until_set(elect).await;
    if elector.leadership == Leadership::Leader {
        elector.set_leadership(Leadership::Follower);
        // If this fails, the Lease expires by itself.
        timeout(cx.options.lease_duration / 5, elector.release()).await.ok();
    }
}

impl Elector<'_> {
    fn set_leadership(&mut self, leadership: Leadership) {
        self.leadership = leadership;
        self.cx.shared.metrics.leader.set((leadership == Leadership::Leader).into());
        // Only the leader looks, and a new one has yet to.
        self.cx.shared.metrics.unreachable.set(0);
    }

    /// Returns the time at which the successful attempt began. No other replica can have started to
    /// count the Lease's duration before then.
    async fn acquire(&mut self) -> Instant {
        loop {
            let began = Instant::now();
            let attempt = self.try_acquire_or_renew().await;
            if self.log.ok_or_warn("cannot claim the Lease", attempt) == Some(Leadership::Leader) {
                return began;
            }
            sleep(self.cx.options.lease_duration / 8).await;
        }
    }

    /// Gives up after two thirds of the duration, so that our tasks stop before the Lease expires.
    async fn renew_until_lost(&mut self, mut renewed_at: Instant) {
        let duration = self.cx.options.lease_duration;
        loop {
            let renewal = async {
                sleep(duration / 5).await;
                self.acquire().await
            };
            match timeout_at(renewed_at + duration * 2 / 3, renewal).await {
                Ok(began) => renewed_at = began,
                Err(_) => return,
            }
        }
    }

    async fn try_acquire_or_renew(&mut self) -> Result<Leadership, Error> {
        let api = &self.cx.api.without_retries();
        let options = &self.cx.options;
        let stored = get_lease(api, &options.namespace).await?;
        let unchanged_for = self.observe(stored.as_ref().and_then(|lease| lease.metadata.resource_version.clone()));
        let current = stored.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        if current.as_ref().is_some_and(|spec| is_held_by_another(spec, &options.lease_identity, unchanged_for)) {
            return Ok(Leadership::Follower);
        }
        let spec = Some(held_by(&options.lease_identity, current, options.lease_duration, Timestamp::now()));
        let written = match stored {
            Some(lease) => api.replace_typed(&options.namespace, &Lease { spec, ..lease }).await,
            None => api.create_typed(&options.namespace, &Lease { metadata: named(LEASE), spec }).await,
        };
        Ok(if unless_conflict(written)?.is_some() { Leadership::Leader } else { Leadership::Follower })
    }

    /// Returns for how long we have seen the Lease at this resourceVersion.
    fn observe(&mut self, version: Option<String>) -> Duration {
        let since = self.observed.take().filter(|(seen, _)| *seen == version).map_or_else(Instant::now, |(_, at)| at);
        self.observed = Some((version, since));
        since.elapsed()
    }

    async fn release(&self) -> Result<(), Error> {
        let api = &self.cx.api.without_retries();
        let options = &self.cx.options;
        let Some(mut lease) = get_lease(api, &options.namespace).await? else { return Ok(()) };
        let holder = lease.spec.as_mut().and_then(|spec| spec.holder_identity.take());
        if holder.as_ref() == Some(&options.lease_identity) {
            api.replace_typed(&options.namespace, &lease).await?;
        }
        Ok(())
    }
}

fn is_held_by_another(spec: &LeaseSpec, identity: &str, unchanged_for: Duration) -> bool {
    let holder = spec.holder_identity.as_deref().unwrap_or_default();
    let has_expired = unchanged_for.as_secs_f64() > spec.lease_duration_seconds.unwrap_or(0).into();
    !holder.is_empty() && holder != identity && !has_expired
}

fn held_by(identity: &str, current: Option<LeaseSpec>, duration: Duration, now: Timestamp) -> LeaseSpec {
    let now = Some(MicroTime(now));
    let transitions = current.as_ref().and_then(|spec| spec.lease_transitions).unwrap_or(0);
    let (acquire_time, transitions) = match current {
        Some(spec) if spec.holder_identity.as_deref() == Some(identity) => (spec.acquire_time, transitions),
        Some(_) => (now.clone(), transitions.saturating_add(1)),
        None => (now.clone(), 0),
    };
    LeaseSpec {
        holder_identity: Some(identity.into()),
        lease_duration_seconds: Some(duration.as_secs_f64().ceil() as i32),
        acquire_time,
        renew_time: now,
        lease_transitions: Some(transitions),
        ..LeaseSpec::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DURATION: Duration = Duration::from_secs(15);

    fn held_by_a() -> LeaseSpec {
        held_by("a", None, DURATION, Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn another_replica_s_lease_is_free_once_it_has_not_changed_for_its_duration() {
        assert!(is_held_by_another(&held_by_a(), "b", DURATION));
        assert!(!is_held_by_another(&held_by_a(), "b", DURATION + Duration::from_millis(1)));
    }

    #[test]
    fn a_released_lease_is_free_at_once() {
        assert!(!is_held_by_another(&LeaseSpec { holder_identity: None, ..held_by_a() }, "b", Duration::ZERO));
    }

    #[test]
    fn a_renewal_changes_only_the_renew_time() {
        let renewed = held_by("a", Some(held_by_a()), DURATION, Timestamp::MAX);
        assert_eq!(renewed, LeaseSpec { renew_time: Some(MicroTime(Timestamp::MAX)), ..held_by_a() });
    }

    #[test]
    fn a_takeover_counts_as_a_transition() {
        assert_eq!(held_by("b", Some(held_by_a()), DURATION, Timestamp::MAX).lease_transitions, Some(1));
    }
}
