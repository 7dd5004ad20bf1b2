//! The leader's log of copies whose source or state has changed.
//!
//! Only copies with a record are in it, so that typed markers write no lines. What happens between two
//! visits is one change.

use std::hash::{BuildHasher, RandomState};

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::visit::Visit;
use crate::{
    judge::{self, State},
    object::Address,
    record::Source,
};

#[derive(Default)]
pub struct ChangeLog {
    hasher: RandomState,
    /// Writing can block, so it waits until the world's lock is free.
    unwritten: Vec<Line>,
}

/// What was last logged of each agent's copy in one object, as hashes.
pub type LoggedSummaries = SmallVec<[Summary; 1]>;

#[derive(Clone, Copy, PartialEq)]
pub struct Summary {
    /// The object's uid and the agent.
    copy: u32,
    source: u32,
    /// A bit for each state.
    states: u32,
}

struct Line {
    copy: Address,
    agent: SmolStr,
    source: Option<Source>,
    before: Option<Summary>,
    now: Summary,
}

impl ChangeLog {
    pub fn summarize(&self, visit: &Visit) -> LoggedSummaries {
        let summary = |judge::Summary { agent, source, states }: &judge::Summary| {
            let source = source.as_ref().map(|source| (source.address(), &source.uid, &source.cluster));
            Some(Summary {
                copy: self.hasher.hash_one((&visit.uid, agent.as_ref()?)) as u32,
                source: self.hasher.hash_one(source) as u32,
                states: states.iter().fold(0, |bits, state| bits | 1 << *state as u32),
            })
        };
        visit.summaries.iter().filter_map(summary).collect()
    }

    /// `now` is the summary of `visit`.
    pub fn note(&mut self, visit: &Visit, earlier: &[Summary], now: &[Summary]) {
        let recorded = visit.summaries.iter().filter_map(|summary| Some((summary.agent.as_ref()?, &summary.source)));
        for ((agent, source), &now) in recorded.zip(now).filter(|(_, now)| !earlier.contains(now)) {
            let before = earlier.iter().find(|before| before.copy == now.copy).copied();
            let copy = visit.address.clone();
            let agent = agent.clone();
            let source = source.clone();
            self.unwritten.push(Line { copy, agent, source, before, now });
        }
    }

    pub fn write(&mut self) {
        for Line { copy, agent, source, before, now } in self.unwritten.drain(..) {
            let change = match before {
                None => "new",
                Some(before) if before.source != now.source => "source",
                Some(_) => "state",
            };
            tracing::info!(
                resource = copy.resource.as_str(),
                namespace = copy.namespace.as_str(),
                name = copy.name.as_str(),
                agent = agent.as_str(),
                change,
                source = source.as_ref().map(ToString::to_string).unwrap_or_default(),
                state = names(now.states),
                was = before.map(|before| names(before.states)).unwrap_or_default(),
                "copy changed"
            );
        }
    }
}

fn names(bits: u32) -> String {
    let states = State::counted_by_the_server().filter(|state| bits & 1 << *state as u32 != 0);
    Vec::from_iter(states.map(State::as_str)).join(",")
}
