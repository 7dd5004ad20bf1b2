//! One play of a scenario.

use std::time::Instant;

use serde_json::json;

use super::{
    Fault, Safeguard, Scenario, TICK, Tick,
    agent::Agent,
    promises::{self, Broken},
    replica::{Replica, Waiting, instant},
    store::{Export, Store, in_workspace},
};
use crate::{
    cluster::attempts::Outcome,
    provider::{
        agenda::Turn,
        plan::{Effect, Step},
    },
    shared::barrier::CATCH_UP_TIMEOUT,
};

/// For which a watch stalls or is down, and until another replica takes over.
const OUTAGE: Tick = 14;
/// With no change for this long a run has come to rest, and after the second it never will.
const QUIET: Tick = 2 * OUTAGE;
const LONGEST: Tick = 400;

#[derive(Clone, Copy)]
pub enum Action {
    CreateSecret(&'static str),
    /// These two are of the Secret `login`. The second makes it again as soon as it has gone.
    DeleteSecret,
    ReplaceSecret,
    /// It names `login`.
    Create(Export, &'static str),
    Name(Export, &'static str, &'static str),
    Delete(Export, &'static str),
    DeleteBinding(Export),
    WithdrawClaim(Export),
    DeleteWorkspace,
    SetDebug(bool),
}

pub struct Run<'a> {
    scenario: &'a Scenario,
    pub store: Store,
    agents: [Agent; 2],
    pub replicas: Vec<Replica>,
    pub is_debugging: bool,
    pub is_replacing: bool,
    start: Instant,
    tick: Tick,
    pub fault: Fault,
    /// These two count from the first action on.
    pub writes: usize,
    pub events: usize,
}

impl<'a> Run<'a> {
    pub fn play(scenario: &'a Scenario, offset: Tick, fault: Fault) -> Result<Self, Broken> {
        let has_watch = !scenario.agents_lack_watch;
        let mut run = Self {
            scenario,
            store: Store::default(),
            agents: Export::BOTH.map(|export| Agent { export, has_watch, due: Default::default() }),
            replicas: Vec::new(),
            is_debugging: false,
            is_replacing: false,
            start: Instant::now(),
            tick: 0,
            fault: Fault::None,
            writes: 0,
            events: 0,
        };
        run.act(&[Action::SetDebug(false)]);
        run.act(&scenario.given);
        run.come_to_rest()?;
        (run.fault, run.writes, run.events) = (fault, 0, 0);
        run.act(&scenario.first);
        (0..offset).try_for_each(|_| run.advance())?;
        run.act(&scenario.racing);
        run.come_to_rest()?;
        promises::check_at_rest(&run).map(|()| run)
    }

    fn now(&self) -> Instant {
        instant(self.start, self.tick)
    }

    fn act(&mut self, actions: &[Action]) {
        let login = in_workspace("secrets", "login");
        for action in actions {
            match *action {
                Action::CreateSecret(name) => self.store.create(&in_workspace("secrets", name), json!({})),
                Action::DeleteSecret => self.store.delete(&login),
                Action::ReplaceSecret => {
                    self.store.delete(&login);
                    self.is_replacing = true;
                }
                Action::Create(export, name) => {
                    self.store.create(&export.source(name), json!({"spec": {"secretName": "login"}}))
                }
                Action::Name(export, name, secret) => {
                    self.store.patch(&export.source(name), &json!({"spec": {"secretName": secret}})).unwrap()
                }
                Action::Delete(export, name) => self.store.delete(&export.source(name)),
                Action::DeleteBinding(export) => drop(self.store.deleted_bindings.insert(export)),
                Action::WithdrawClaim(export) => {
                    self.store.withdrawn.insert(export);
                    self.store.hide_secrets_from(export);
                }
                Action::DeleteWorkspace => {
                    let all =
                        Vec::from_iter(self.store.objects.keys().filter(|key| !key.workspace.is_empty()).cloned());
                    all.iter().for_each(|key| self.store.delete(key));
                }
                Action::SetDebug(is_debugging) => {
                    self.is_debugging = is_debugging;
                    let exports = Export::BOTH.into_iter().filter(|_| self.scenario.without != Some(Safeguard::Hold));
                    self.replicas =
                        exports.map(|export| Replica::start(export, is_debugging, self.tick, self.now())).collect();
                }
            }
        }
    }

    fn come_to_rest(&mut self) -> Result<(), Broken> {
        let mut changed = (self.store.version, self.tick);
        while self.tick < changed.1 + QUIET {
            self.advance()?;
            if self.store.version != changed.0 {
                changed = (self.store.version, self.tick);
            }
            if self.tick > LONGEST {
                return Err(Broken::Restless);
            }
        }
        Ok(())
    }

    fn advance(&mut self) -> Result<(), Broken> {
        self.tick += 1;
        self.store.finish_bindings();
        if self.is_replacing && !self.store.objects.contains_key(&in_workspace("secrets", "login")) {
            self.is_replacing = false;
            self.act(&[Action::CreateSecret("login")]);
        }
        // An agent takes its finalizer off a shared Secret, and the other puts it back, until the first is quicker.
        self.agents.reverse();
        self.agents.iter_mut().for_each(|agent| agent.step(&mut self.store, self.tick));
        for position in 0..self.replicas.len() {
            self.send_events();
            let now = self.now();
            self.replicas[position].receive(&self.store, self.tick, now);
            self.work(position)?;
        }
        self.send_events();
        Ok(())
    }

    fn send_events(&mut self) {
        let now = self.now();
        for event in std::mem::take(&mut self.store.events) {
            self.agents.iter_mut().for_each(|agent| agent.notice(&event, &self.store, self.tick));
            for replica in &mut self.replicas {
                let is_seen =
                    event.only_for.map_or(self.store.reaches(replica.export, &event.key), |it| it == replica.export);
                let Some(position) = replica.watches.iter().position(|it| is_seen && it.carries(&event.key)) else {
                    continue;
                };
                replica.watches[position].queue.push_back(event.clone());
                self.events += 1;
                if [Fault::Delay(self.events), Fault::Drop(self.events)].contains(&self.fault) {
                    replica.watches[position].silent_until = self.tick + OUTAGE;
                }
                if self.fault == Fault::Drop(self.events) {
                    replica.lose(position, now);
                }
            }
        }
    }

    /// As the worker does, with one job in each tick.
    fn work(&mut self, position: usize) -> Result<(), Broken> {
        let now = self.now();
        let replica = &mut self.replicas[position];
        let Some(waiting) = replica.waiting.take().or_else(|| {
            let job = replica.state.next_job(now)?;
            let asked = replica.state.planner()?.looks_before(&job.step);
            let found = asked.iter().map(|look| replica.look(look, &self.store)).collect();
            Some(Waiting { job, asked, found, since: self.tick })
        }) else {
            return Ok(());
        };
        let planner = replica.state.planner().unwrap();
        let mut looks =
            waiting.asked.iter().zip(&waiting.found).filter(|_| self.scenario.without != Some(Safeguard::Barrier));
        let key = waiting.job.step.key.clone();
        let turn = if !looks.any(|(look, found)| planner.is_behind(look, found)) {
            match planner.confirmed(&waiting.job.step, &waiting.asked) {
                Some(step) => match self.write(position, &step)? {
                    Some(outcome) => Turn::Tried(step, outcome),
                    None => return Ok(()),
                },
                None => Turn::Passed { not_before: now },
            }
        } else if TICK * (self.tick - waiting.since) < CATCH_UP_TIMEOUT {
            replica.waiting = Some(waiting);
            return Ok(());
        } else {
            Turn::Tried(waiting.job.step, Outcome::Failed("the watch is behind".into()))
        };
        self.replicas[position].state.agenda.as_mut().unwrap().finish(&key, turn, now);
        Ok(())
    }

    /// `None` if the replica has died.
    fn write(&mut self, position: usize, step: &Step) -> Result<Option<Outcome>, Broken> {
        if step.effect == Effect::Wake && self.scenario.without == Some(Safeguard::Waking) {
            return Ok(Some(Outcome::Written));
        }
        let export = self.replicas[position].export;
        self.writes += 1;
        let mut outcome = None;
        if self.fault != Fault::CrashBefore(self.writes) {
            let before = self.store.objects.get(&step.key).cloned();
            let written = self.store.patch_through(export, &step.key, &step.patch);
            if let (Some(before), Ok(())) = (before, &written) {
                promises::check_write(&self.store, export, &step.key, &before)?;
            }
            outcome = Some(written.map_or_else(|error| Outcome::of_failure(&error), |()| Outcome::Written));
        }
        if [Fault::CrashBefore(self.writes), Fault::CrashAfter(self.writes)].contains(&self.fault) {
            self.replicas[position] = Replica::start(export, self.is_debugging, self.tick + OUTAGE, self.now());
            return Ok(None);
        }
        Ok(outcome)
    }
}
