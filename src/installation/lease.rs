//! Leader election. Every update is conditional on the resourceVersion, and expiry is judged by our
//! own clock from when we last saw the Lease change, so the replicas' clocks need not agree.

use std::{net::SocketAddr, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::{
    cluster::{Api, Error, found, named, unless_conflict},
    shared::{DedupedLog, Latch},
};

const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
pub enum Leadership {
    Leader,
    Follower,
}

/// What a replica does while it can neither read nor write the Lease.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutLease {
    StandDown,
    /// For work that is safe with two leaders, and that must outlast the API server which has the Lease.
    Lead,
}

/// Where a Lease is.
#[derive(Clone, Copy)]
pub struct Seat<'a> {
    pub api: &'a Api,
    pub namespace: &'a str,
    pub name: &'a str,
}

pub struct Election<'a> {
    pub seat: Seat<'a>,
    /// Unique among the running replicas.
    pub identity: &'a str,
    pub duration: Duration,
    pub without_lease: WithoutLease,
}

struct Elector<'a> {
    election: &'a Election<'a>,
    /// The Lease's resourceVersion, and when we first saw it.
    observed: Option<(Option<String>, Instant)>,
    log: DedupedLog,
}

/// No two live processes share a host and a port. A restarted one does, and so takes its Lease back at once.
pub fn identity(address: SocketAddr) -> String {
    format!("{}_{address}", gethostname::gethostname().to_string_lossy())
}

impl Seat<'_> {
    pub async fn get(&self) -> Result<Option<Lease>, Error> {
        found(self.api.without_retries().get_typed(self.namespace, self.name).await)
    }

    /// Who is renewing the Lease. Waits for the next renewal, or else for as long as the Lease lasts.
    pub async fn live_holder(&self) -> Result<Option<String>, Error> {
        let began = Instant::now();
        let first = self.get().await?;
        let mut current = first.clone();
        while let Some(spec) = current.as_ref().and_then(|lease| lease.spec.as_ref()) {
            if current != first {
                return Ok(spec.holder_identity.clone());
            }
            if !is_held_by_another(spec, "", began.elapsed()) {
                break;
            }
            sleep(POLL).await;
            current = self.get().await?;
        }
        Ok(None)
    }
}

impl Election<'_> {
    /// Runs `leader_tasks` whenever we hold the Lease, and drops them before anyone else may take over.
    /// Returns once `draining` is set.
    pub async fn run_while_leader<F: Future>(
        &self,
        draining: &Latch,
        report: impl Fn(Leadership),
        leader_tasks: impl Fn() -> F,
    ) {
        let mut elector = Elector { election: self, observed: None, log: DedupedLog::default() };
        let mut leadership = Leadership::Follower;
        let elect = async {
            loop {
                let acquired_at = elector.acquire().await;
                tracing::info!("leading");
                leadership = Leadership::Leader;
                report(leadership);
                tokio::select! {
                    _ = leader_tasks() => {}
                    () = elector.renew_until_lost(acquired_at) => tracing::warn!("lost the Lease"),
                }
                leadership = Leadership::Follower;
                report(leadership);
            }
        };
        draining.run_until_set(elect).await;
        if leadership == Leadership::Leader {
            report(Leadership::Follower);
            // If this fails, the Lease expires by itself.
            timeout(self.duration / 5, self.release()).await.ok();
        }
    }

    async fn release(&self) -> Result<(), Error> {
        let Some(mut lease) = self.seat.get().await? else { return Ok(()) };
        let holder = lease.spec.as_mut().and_then(|spec| spec.holder_identity.take());
        if holder.as_deref() == Some(self.identity) {
            self.seat.api.without_retries().replace_typed(self.seat.namespace, &lease).await?;
        }
        Ok(())
    }
}

impl Elector<'_> {
    /// Returns the time at which the successful attempt began. No other replica can have started to
    /// count the Lease's duration before then.
    async fn acquire(&mut self) -> Instant {
        let Election { duration, without_lease, .. } = *self.election;
        let mut answered_at = Instant::now();
        loop {
            let began = Instant::now();
            match self.attempt().await {
                Some(Leadership::Leader) => return began,
                Some(Leadership::Follower) => answered_at = Instant::now(),
                None if without_lease == WithoutLease::Lead && answered_at.elapsed() > duration => return began,
                None => {}
            }
            sleep(duration / 8).await;
        }
    }

    /// Standing down takes two thirds of the duration, so that our tasks stop before the Lease expires.
    async fn renew_until_lost(&mut self, mut renewed_at: Instant) {
        let Election { duration, without_lease, .. } = *self.election;
        loop {
            sleep(duration / 5).await;
            let renewal = match without_lease {
                WithoutLease::StandDown => timeout_at(renewed_at + duration * 2 / 3, self.acquire()).await.ok(),
                WithoutLease::Lead => (self.attempt().await != Some(Leadership::Follower)).then(Instant::now),
            };
            let Some(began) = renewal else { return };
            renewed_at = began;
        }
    }

    async fn attempt(&mut self) -> Option<Leadership> {
        let attempt = self.try_acquire_or_renew().await;
        self.log.ok_or_warn("cannot claim the Lease", attempt)
    }

    async fn try_acquire_or_renew(&mut self) -> Result<Leadership, Error> {
        let Election { seat, identity, duration, .. } = *self.election;
        let stored = seat.get().await?;
        let unchanged_for = self.observe(stored.as_ref().and_then(|lease| lease.metadata.resource_version.clone()));
        let current = stored.as_ref().map(|lease| lease.spec.clone().unwrap_or_default());
        if current.as_ref().is_some_and(|spec| is_held_by_another(spec, identity, unchanged_for)) {
            return Ok(Leadership::Follower);
        }
        let spec = Some(held_by(identity, current, duration, Timestamp::now()));
        let api = seat.api.without_retries();
        let written = match stored {
            Some(lease) => api.replace_typed(seat.namespace, &Lease { spec, ..lease }).await,
            None => api.create_typed(seat.namespace, &Lease { metadata: named(seat.name), spec }).await,
        };
        Ok(if unless_conflict(written)?.is_some() { Leadership::Leader } else { Leadership::Follower })
    }

    /// Returns for how long we have seen the Lease at this resourceVersion.
    fn observe(&mut self, version: Option<String>) -> Duration {
        let since = self.observed.take().filter(|(seen, _)| *seen == version).map_or_else(Instant::now, |(_, at)| at);
        self.observed = Some((version, since));
        since.elapsed()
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
