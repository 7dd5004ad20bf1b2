//! One run of one scenario: an administrator, the copier, a replica that admits and another that leads, each
//! with a turn in every tick.

use std::{collections::BTreeMap, time::Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    Fault, PATIENCE, Safeguard, TICK,
    copier::{Copier, Request},
    leader::Leader,
    promises::{Broken, Witness},
    replica::Replica,
    scenarios::{Action, Scenario},
    store::{Network, Store, Tick, address_of, kind_of, version_of},
};
use crate::{
    admission::{self, evaluate},
    cluster::attempts::Outcome,
    controller::repair::step::Effect,
    object::{Address, Kind, Map, names},
    policy::crd,
    testing::{AGENT, apply, merged, metadata_of},
};

const US: &str = "provenance";
const DOWNTIME: Tick = PATIENCE / 2;
/// So long without a write, and with nothing left to do, is the end.
const QUIET: Tick = 3 * PATIENCE;
const LONGEST_RUN: Tick = 100 * PATIENCE;

#[derive(Clone)]
struct Writer<'a> {
    user: &'a str,
    field_manager: &'a str,
}

struct Server {
    admitting: Replica,
    leading: Replica,
    leader: Leader,
}

pub struct Run {
    pub store: Store,
    pub network: Network,
    /// Since the scenario's setup.
    pub writes: usize,
    fault: Fault,
    without: Option<Safeguard>,
    server: Option<Server>,
    restarts_at: Tick,
    copier: Copier,
    witness: Witness,
    /// Who last wrote each object.
    writers: BTreeMap<Address, String>,
    random: Rng,
    began: Instant,
    now: Tick,
}

impl Run {
    /// `offset` is the tick of the scenario's racing action, and the seed orders the turns within each tick.
    pub fn play(
        scenario: &Scenario,
        offset: Tick,
        seed: u64,
        fault: Fault,
        without: Option<Safeguard>,
    ) -> Result<Self, Broken> {
        let mut run = Self {
            store: Store::default(),
            network: Network::default(),
            writes: 0,
            fault: Fault::None,
            without,
            server: None,
            restarts_at: 0,
            copier: Copier::new(),
            witness: Witness::default(),
            writers: BTreeMap::new(),
            random: Rng::with_seed(seed),
            began: Instant::now(),
            now: 0,
        };
        for stage in &scenario.setup {
            run.until_quiet(stage.iter().map(|action| (0, action)).collect(), 2)?;
        }
        run.writes = 0;
        run.fault = fault;
        run.network.is_unreliable = true;
        if let Fault::OnEvent(number, mishap) = fault {
            run.network.mishap = Some((number, mishap));
        }
        let script = scenario.script.iter().map(|(tick, action)| (*tick, action));
        run.until_quiet(script.chain(scenario.racing.iter().map(|action| (offset, action))).collect(), QUIET)?;
        run.witness.check_end(&run.store, scenario)?;
        Ok(run)
    }

    fn until_quiet(&mut self, mut script: Vec<(Tick, &Action)>, quiet: Tick) -> Result<(), Broken> {
        let start = self.now;
        let mut busy_at = start;
        while !script.is_empty() || self.now < busy_at + quiet {
            if self.now > start + LONGEST_RUN {
                return Err(Broken::NeverQuiet);
            }
            let stored = self.store.log.len();
            let elapsed = self.now - start;
            let due: Vec<_> = script.extract_if(.., |(tick, _)| *tick <= elapsed).collect();
            self.tick(&due)?;
            if self.store.log.len() > stored || self.server.as_ref().is_none_or(|server| !server.leader.is_idle()) {
                busy_at = self.now;
            }
        }
        Ok(())
    }

    fn tick(&mut self, actions: &[(Tick, &Action)]) -> Result<(), Broken> {
        if self.server.is_none() && self.now >= self.restarts_at {
            let [admitting, leading] = [(); 2].map(|()| Replica::start(&self.store, self.without));
            self.server = Some(Server { admitting, leading, leader: Leader::new(self.without) });
        }
        let mut turns = [0, 1, 2, 3];
        self.random.shuffle(&mut turns);
        for turn in turns {
            match turn {
                0 => actions.iter().try_for_each(|(_, action)| self.act(action))?,
                1 => self.copy()?,
                2 => self.repair()?,
                _ => self.receive(),
            }
        }
        self.now += 1;
        Ok(())
    }

    fn receive(&mut self) {
        for replica in self.server.iter_mut().flat_map(|server| [&mut server.admitting, &mut server.leading]) {
            replica.receive(&self.store, &mut self.network, self.now);
        }
    }

    fn act(&mut self, action: &Action) -> Result<(), Broken> {
        match action {
            Action::Apply(object) => {
                let stored = self.store.objects.get(&address_of(object)).cloned().unwrap_or(json!({}));
                self.write(&Writer { user: "admin", field_manager: "" }, merged(&stored, object.clone())).map(drop)
            }
            Action::Delete(object) => self.delete(&address_of(object)),
        }
    }

    fn copy(&mut self) -> Result<(), Broken> {
        let address = match self.copier.next_request(&self.store, &mut self.network, self.now) {
            None => return Ok(()),
            Some(Request::Delete(address)) => self.delete(&address).map(|()| address)?,
            Some(Request::Put { copy, source }) => {
                let address = address_of(&copy);
                self.witness.note_copying(&address, source);
                if !self.write(&Writer { user: AGENT, field_manager: "" }, copy)? {
                    return if self.writers[&address] == US { Err(Broken::LostUpdate(address)) } else { Ok(()) };
                }
                address
            }
        };
        self.copier.note_reply(address.clone(), self.store.objects.get(&address));
        Ok(())
    }

    fn repair(&mut self) -> Result<(), Broken> {
        let now = self.began + TICK * self.now;
        let Some(server) = &mut self.server else { return Ok(()) };
        let Some((address, step)) = server.leader.next_write(&server.leading, &self.store, now) else { return Ok(()) };
        let patched = self.store.objects.get(&address).map(|stored| merged(stored, step.patch.clone()));
        let writer = Writer { user: US, field_manager: &step.field_manager };
        let is_accepted = patched.map(|patched| self.write(&writer, patched)).transpose()?.unwrap_or(false);
        let is_unchanged = self.store.objects.get(&address).map(version_of) == Some(&step.version);
        let outcome = match is_accepted {
            false => Outcome::Conflict,
            true if step.effect == Effect::Stamp && is_unchanged => Outcome::Failed("nothing changed".into()),
            true => Outcome::Written,
        };
        if let Some(server) = &mut self.server {
            server.leader.finish(&address, step, outcome, now);
        }
        Ok(())
    }

    fn delete(&mut self, address: &Address) -> Result<(), Broken> {
        let Some(stored) = self.store.objects.get(address) else { return Ok(()) };
        self.store.commit(merged(stored, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})));
        self.writers.insert(address.clone(), "admin".into());
        Ok(())
    }

    /// Returns whether it was accepted, and no conflict.
    fn write(&mut self, writer: &Writer<'_>, object: Value) -> Result<bool, Broken> {
        self.writes += 1;
        if self.fault == Fault::CrashBefore(self.writes) {
            self.crash();
        }
        let address = address_of(&object);
        let old = self.store.objects.get(&address).cloned();
        let admitted = self.admit(writer, object, old.as_ref());
        let is_accepted = old.as_ref().map_or("", version_of) == version_of(&admitted);
        if is_accepted && old.as_ref() != Some(&admitted) {
            self.witness.check_write(&self.store, old.as_ref(), &admitted)?;
            self.store.commit(admitted);
            self.writers.insert(address, writer.user.into());
        }
        if self.fault == Fault::CrashAfter(self.writes) {
            self.crash();
        }
        Ok(is_accepted)
    }

    fn crash(&mut self) {
        self.server = None;
        self.restarts_at = self.now + DOWNTIME;
    }

    /// Under `failurePolicy: Ignore`.
    fn admit(&mut self, writer: &Writer<'_>, object: Value, old: Option<&Value>) -> Value {
        let is_matched = self.is_matched(writer, &object, old);
        let Some(Server { admitting, .. }) = self.server.as_mut().filter(|_| is_matched) else { return object };
        let review = json!({"request": {
            "uid": "1", "kind": {"version": "v1", "kind": "Secret"}, "resource": {"resource": "secrets"},
            "operation": if old.is_some() { "UPDATE" } else { "CREATE" }, "userInfo": {"username": writer.user},
            "options": {"fieldManager": writer.field_manager}, "object": object, "oldObject": old,
        }});
        let request = admission::Request::decode(review.to_string().as_bytes()).unwrap();
        let mut summary = evaluate(&request, &admitting.world, Some(US));
        if summary.waits_for().next().is_some() {
            admitting.receive(&self.store, &mut self.network, self.now);
            summary = evaluate(&request, &admitting.world, Some(US));
        }
        apply(&object, json!(admission::patch(request.objects().unwrap().0, &summary.decision)))
    }

    /// What the registration's rules, selector and match condition let through.
    fn is_matched(&self, writer: &Writer<'_>, object: &Value, old: Option<&Value>) -> bool {
        let our_keys = |object: &Value| {
            let metadata = metadata_of(object);
            Map::BOTH
                .map(|map| Vec::from_iter(metadata.keys(map).ours().map(|(key, value)| (key.clone(), value.clone()))))
        };
        let is_its_namespace = |namespace: &&Value| namespace["metadata"]["name"] == object["metadata"]["namespace"];
        let has_opted_in =
            |namespace: &Value| namespace["metadata"]["labels"][names::OPT_IN_LABEL] == names::OPT_IN_VALUE;
        kind_of(object) == Kind::secret()
            && self.store.list(&crd::kind().resource).next().is_some()
            && self.store.list("namespaces").find(is_its_namespace).is_some_and(has_opted_in)
            && ([AGENT, US].contains(&writer.user) || our_keys(object) != old.map(our_keys).unwrap_or_default())
    }
}
