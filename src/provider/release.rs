//! `--release`: the same work with nothing to hold, until it is done.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::bail;
use tokio::time::sleep;

use super::{Provider, state::State};
use crate::{cluster::attempts::BackOff, installation::lease::Leadership};

const POLL: Duration = Duration::from_millis(100);

pub struct Released {
    pub objects: usize,
    /// What could not be read or written, and what waits for that.
    pub left: Vec<String>,
}

impl Provider {
    /// Fails if a replica is running, since that would hold everything again. The inner error is why we cannot tell.
    pub async fn check_stopped(&self) -> anyhow::Result<Result<(), String>> {
        match self.seat().live_holder().await {
            Ok(Some(holder)) => {
                bail!("kcp-provider is running as {holder}, and would hold everything again; stop it first")
            }
            Err(error) if !error.is(403) => Err(error.into()),
            outcome => Ok(outcome.map(drop).map_err(|error| error.to_string())),
        }
    }

    pub async fn release(&self) -> anyhow::Result<Released> {
        self.update(|state| {
            state.released = Some(BTreeSet::new());
            state.set_leadership(Leadership::Leader);
        });
        let work = async { tokio::join!(self.keep_watching(), self.dispatch()) };
        let done = async {
            loop {
                sleep(POLL).await;
                if let Some(released) = outcome(&mut self.state.lock()).transpose() {
                    return released;
                }
            }
        };
        tokio::select! {
            _ = work => bail!("the work has ended early"),
            released = done => released,
        }
    }
}

/// `None` while something is under way.
fn outcome(state: &mut State) -> anyhow::Result<Option<Released>> {
    if state.outages().any(|(_, outage)| outage.cause.is_none()) {
        return Ok(None);
    }
    let mut left = state.troubles();
    if state.rules.is_none() && !left.is_empty() {
        bail!(left.join("; "));
    }
    state.plan_changes(Instant::now());
    let (Some(agenda), Some(_)) = (&state.agenda, &state.rules) else { return Ok(None) };
    for (key, back_off) in agenda.pending() {
        match back_off {
            None => return Ok(None),
            Some(BackOff::Failure(cause)) => left.push(format!("{key}: {cause}")),
            Some(BackOff::Reverted) => left.push(format!("{key}: someone keeps putting our marks back")),
        }
    }
    let waiting = state.memory.items().filter(|item| item.is_marked() && !agenda.has_job(&item.key));
    left.extend(waiting.map(|item| format!("{}: it stays held until the above is mended", item.key)));
    Ok(Some(Released { objects: state.released.iter().flatten().count(), left }))
}
