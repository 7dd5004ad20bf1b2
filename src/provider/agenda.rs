//! Whose turn it is. Workspaces take turns, and each has one write in flight, so a consumer whose writes are slow
//! holds up no other. Each shard has places of its own, so one that is down holds up no other.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound::{Excluded, Unbounded},
    time::{Duration, Instant},
};

use smol_str::SmolStr;

use super::{
    feed::Site,
    plan::{Effect, Planner, Step},
    row::Key,
};
use crate::cluster::attempts::{Attempts, BackOff, Outcome, Purpose, Write};

const WRITES_FOR_EACH_SHARD: usize = 8;
/// A job that is still wanted after its turn is offered again after this long.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The pause before each time that the agent is woken for one cause. An agent with a `watch` needs less than the
/// first, and one that was down looks at everything when it starts.
const WAKE_AFTER: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(15), Duration::from_secs(120)];

#[derive(Clone)]
pub struct Job {
    pub step: Step,
    pub site: Site,
    pub found_at: Instant,
}

pub enum Turn {
    Tried(Step, Outcome),
    /// The job has changed, or waits for a copier.
    Passed {
        not_before: Instant,
    },
}

struct Waking {
    goal: u64,
    times: usize,
    since: Instant,
}

#[derive(Default)]
pub struct Agenda {
    jobs: BTreeMap<Key, Job>,
    /// By workspace. An entry may have outlived its job.
    due: BTreeMap<SmolStr, BTreeSet<(Effect, Key)>>,
    postponed: BTreeSet<(Instant, Key)>,
    in_flight: BTreeMap<SmolStr, Site>,
    last_workspace: SmolStr,
    wakings: BTreeMap<Key, Waking>,
    attempts: Attempts<Key>,
    tidied_at: Option<Instant>,
}

impl Agenda {
    pub fn follow(&mut self, planner: &Planner<'_>, changed: BTreeSet<Key>, now: Instant) {
        for key in changed {
            let Some((step, (_, feed))) = planner.plan(&key).zip(planner.memory.feed_of(&key)) else {
                self.jobs.remove(&key);
                self.wakings.remove(&key);
                continue;
            };
            if step.effect == Effect::Wake && self.wakings.get(&key).is_none_or(|waking| waking.goal != step.goal) {
                self.wakings.insert(key.clone(), Waking { goal: step.goal, times: 0, since: now });
            }
            self.jobs.insert(key.clone(), Job { step, site: feed.site.clone(), found_at: now });
            self.offer(key);
        }
    }

    fn offer(&mut self, key: Key) {
        if let Some(job) = self.jobs.get(&key) {
            self.due.entry(key.workspace.clone()).or_default().insert((job.step.effect, key));
        }
    }

    /// `finish` must follow.
    pub fn next(&mut self, now: Instant) -> Option<Job> {
        self.tidy(now);
        while let Some((_, key)) = self.postponed.first().filter(|(due, _)| *due <= now).cloned() {
            self.postponed.pop_first();
            self.offer(key);
        }
        loop {
            let key = self.pop()?;
            let Some(job) = self.jobs.get(&key).cloned() else { continue };
            let not_before = match self.waking_of(&job.step) {
                None => now,
                Some(waking) => match WAKE_AFTER.get(waking.times) {
                    Some(pause) => waking.since + *pause,
                    None => continue,
                },
            };
            if not_before > now {
                self.postponed.insert((not_before, key));
            } else if self.attempts.begin(&key, &self.write_of(&job.step), now) {
                self.in_flight.insert(key.workspace, job.site.clone());
                return Some(job);
            } else {
                self.postponed.insert((now + RETRY_AFTER, key));
            }
        }
    }

    /// The most urgent job of the next workspace that may have one.
    fn pop(&mut self) -> Option<Key> {
        let has_room = |site: &Site| self.in_flight.values().filter(|its| *its == site).count() < WRITES_FOR_EACH_SHARD;
        let is_free = |(workspace, keys): &(&SmolStr, &BTreeSet<(Effect, Key)>)| {
            let job = keys.first().and_then(|(_, key)| self.jobs.get(key));
            !self.in_flight.contains_key(*workspace) && job.is_none_or(|job| has_room(&job.site))
        };
        let later = self.due.range::<SmolStr, _>((Excluded(&self.last_workspace), Unbounded));
        self.last_workspace = later.chain(&self.due).find(is_free)?.0.clone();
        let keys = self.due.get_mut(&self.last_workspace)?;
        let (_, key) = keys.pop_first()?;
        if keys.is_empty() {
            self.due.remove(&self.last_workspace);
        }
        Some(key)
    }

    pub fn finish(&mut self, key: &Key, turn: Turn, now: Instant) {
        self.in_flight.remove(&key.workspace);
        let not_before = match turn {
            Turn::Passed { not_before } => not_before,
            Turn::Tried(step, outcome) => {
                let write = self.write_of(&step);
                let has_woken = step.effect == Effect::Wake && matches!(outcome, Outcome::Written);
                if let Some(waking) = self.wakings.get_mut(key).filter(|waking| has_woken && waking.goal == step.goal) {
                    waking.times += 1;
                    waking.since = now;
                }
                self.attempts.finish(key, write, outcome, now);
                now + RETRY_AFTER
            }
        };
        self.postponed.insert((not_before, key.clone()));
    }

    fn waking_of(&self, step: &Step) -> Option<&Waking> {
        self.wakings.get(&step.key).filter(|_| step.effect == Effect::Wake)
    }

    /// Waking the agent once more is no sign that someone has undone a write.
    fn write_of(&self, step: &Step) -> Write {
        let times = self.waking_of(step).map_or(0, |waking| waking.times as u64);
        let purpose = if step.releases() { Purpose::Release } else { Purpose::Other };
        Write { goal: step.goal.wrapping_add(times), version: step.version.clone(), purpose }
    }

    fn tidy(&mut self, now: Instant) {
        if self.tidied_at.is_none_or(|at| now >= at + RETRY_AFTER) {
            self.tidied_at = Some(now);
            self.attempts.forget_settled(|key| self.jobs.contains_key(key), now);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.postponed.first().map(|(due, _)| *due)
    }

    pub fn has_job(&self, key: &Key) -> bool {
        self.jobs.contains_key(key)
    }

    /// Each object that needs a write, and why we have backed off from it, if so.
    pub fn pending(&self) -> impl Iterator<Item = (&Key, Option<BackOff>)> {
        self.jobs.keys().map(|key| (key, self.attempts.back_off(key)))
    }
}
