//! A fake cluster and clock that answer the supervisor's actions, in place of the driver.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    cluster::Error,
    controller::{
        registration::Own,
        supervisor::{
            Readiness,
            access::{AccessCheck, AccessResults, Method, Rights},
            state::{Action, Event, Reply, State},
            update::{Update, WatchAction},
            watch_status::WatchReport,
        },
    },
    object::{Catalog, Kind, Resource},
    policy::Activation,
};

pub const ALL_RIGHTS: Rights = Rights { read: true, patch: true, passes_escalation: true };

pub struct FakeCluster {
    state: State,
    now: Instant,
    generation: i64,

    pub discovery: Result<Vec<Kind>, Error>,
    pub probe: Result<(), Error>,
    pub config_map_write: Result<(), Error>,
    /// A resource that is not listed has all rights.
    pub rights: BTreeMap<Resource, Rights>,

    pub served: Option<Update>,
    pub checked_at: Vec<Instant>,
    pub reviews: usize,
    pub remembered: BTreeSet<Resource>,
    pub forgotten: BTreeSet<Resource>,
}

impl FakeCluster {
    pub fn new() -> Self {
        let now = Instant::now();
        Self {
            state: State::new(Own { user: "provenance".into(), namespace: "home".into() }, now),
            now,
            generation: 0,
            discovery: Ok(vec![Kind::namespace(), Kind::secret(), Kind::config_map()]),
            probe: Ok(()),
            config_map_write: Ok(()),
            rights: BTreeMap::new(),
            served: None,
            checked_at: Vec::new(),
            reviews: 0,
            remembered: BTreeSet::new(),
            forgotten: BTreeSet::new(),
        }
    }

    /// With one policy for Secrets, which is ready.
    pub fn serving() -> Self {
        let mut cluster = Self::new();
        cluster.apply_policy(json!({}));
        cluster.report_watch("namespaces", Ok(()));
        cluster.report_watch("secrets", Ok(()));
        cluster
    }

    /// Creates or edits the one policy. `fields` replace those of a policy for Secrets.
    pub fn apply_policy(&mut self, fields: Value) {
        let mut spec = json!({"profile": "kubernetes-replicator", "agent": {"users": ["a"]}, "resources": ["secrets"]});
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.generation += 1;
        let policy = json!({"metadata": {"name": "policy", "uid": "1", "generation": self.generation}, "spec": spec});
        self.send(Event::Policies(vec![serde_json::from_value(policy).unwrap()]));
    }

    pub fn report_watch(&mut self, resource: &str, outcome: Result<(), Error>) {
        self.send(Event::Watches(vec![WatchReport { resource: resource.into(), outcome, at: self.now }]));
    }

    /// Ticks once a second.
    pub fn advance(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            self.send(Event::Tick);
        }
    }

    pub fn send(&mut self, event: Event) {
        let mut actions = VecDeque::from(self.state.step(event, self.now));
        while let Some(action) = actions.pop_front() {
            if let Some(reply) = self.perform(action) {
                actions.extend(self.state.step(Event::Reply(reply), self.now));
            }
        }
    }

    fn perform(&mut self, action: Action) -> Option<Reply> {
        match action {
            Action::Discover => {
                self.checked_at.push(self.now);
                let catalog = self.discovery.clone().map(|kinds| Catalog { kinds, ..Catalog::default() });
                return Some(Reply::Discovered(catalog));
            }
            Action::Probe(kinds) => {
                return Some(Reply::Probed(kinds.into_iter().map(|kind| (kind, self.probe.clone())).collect()));
            }
            Action::FindUnserved(_) => return Some(Reply::FoundUnserved(Default::default())),
            Action::CheckPaths(_) => return Some(Reply::PathsChecked(Default::default())),
            Action::CheckAccess(checks) => return Some(Reply::AccessChecked(self.check_access(checks))),
            Action::Remember(kinds) => {
                if self.config_map_write.is_ok() {
                    self.remembered.extend(kinds.clone());
                }
                return Some(Reply::Remembered(self.config_map_write.clone().map(|()| kinds)));
            }
            Action::ForgetIfUnmarked(resource) => _ = self.forgotten.insert(resource),
            Action::LogCheck(_) => {}
            Action::Serve(update) => self.served = Some(update),
        }
        None
    }

    fn check_access(&mut self, checks: Vec<AccessCheck>) -> AccessResults {
        let mut results = AccessResults::default();
        for AccessCheck { kind, method } in checks {
            let rights = self.rights.get(&kind.resource).copied().unwrap_or(ALL_RIGHTS);
            if !rights.read {
                results.rights.push((kind.resource, Rights::default()));
            } else if method == Method::Review {
                self.reviews += 1;
                results.rights.push((kind.resource, rights));
            }
        }
        results
    }

    pub fn update(&self) -> &Update {
        self.served.as_ref().expect("something is served")
    }

    pub fn readiness(&self) -> &Readiness {
        &self.update().served.policies["policy"].1
    }

    pub fn activation(&self, resource: &str) -> Activation {
        self.update().policies[0].activation(resource)
    }

    /// What the last update did with this resource's watch; `None` if it has none.
    pub fn watch(&self, resource: &str) -> Option<WatchAction> {
        self.update().tables.iter().find(|(spec, _)| spec.kind.resource == resource).map(|(_, action)| *action)
    }

    /// The seconds from each check to the next.
    pub fn intervals(&self) -> Vec<u64> {
        self.checked_at.windows(2).map(|pair| (pair[1] - pair[0]).as_secs()).collect()
    }
}
