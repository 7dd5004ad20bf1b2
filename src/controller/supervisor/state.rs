//! The supervisor's state, the events that change it and the actions that it asks for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use super::{
    access::{AccessCheck, AccessResults, Rights},
    paths::{PathInKind, PathResults},
    schedule::Schedule,
    update::{Revision, Update},
    watch_status::{WatchReport, WatchStatus},
};
use crate::{
    cluster::Error,
    controller::registration::Own,
    decision::KnownPolicies,
    installation::rbac::Verbs,
    object::{Catalog, Kind, Resource, Unserved},
    policy::{Policy, crd::StoredPolicy},
};

pub enum Event {
    /// All the policies that exist, in name order.
    Policies(Vec<StoredPolicy>),
    /// The policies have never been listed, because the API server does not know their kind.
    PolicyKindMissing,
    /// All the kinds that the ConfigMap lists.
    MarkedKinds(BTreeSet<Resource>),
    Watches(Vec<WatchReport>),
    /// One of repair's writes got a 403.
    WriteForbidden,
    /// Only time has passed.
    Tick,
    Reply(Reply),
}

/// The first six are the calls of a check, in their order. The driver answers each with a [`Reply`]
/// before it sends any other event.
pub enum Action {
    Discover,
    /// Try a list of each of these kinds.
    Probe(Vec<Kind>),
    /// List the CRDs, for those that this catalog lacks.
    FindUnserved(Catalog),
    /// Sorted, so that the paths of one kind are together.
    CheckPaths(Vec<(Kind, PathInKind)>),
    CheckAccess(Vec<AccessCheck>),
    /// Add these kinds to the ConfigMap.
    Remember(BTreeSet<Resource>),
    /// Take this kind out of the ConfigMap, if the index shows that none of its objects is marked.
    ForgetIfUnmarked(Resource),
    LogCheck(Result<(), Error>),
    Serve(Update),
}

pub enum Reply {
    Discovered(Result<Catalog, Error>),
    Probed(Vec<(Kind, Result<(), Error>)>),
    FoundUnserved(Unserved),
    PathsChecked(PathResults),
    AccessChecked(AccessResults),
    Remembered(Result<BTreeSet<Resource>, Error>),
}

/// The result of a check that passed.
#[derive(Default)]
pub struct Compiled {
    pub revisions: BTreeMap<String, Revision>,
    pub catalog: Catalog,
    pub policies: Vec<Policy>,
    pub known_policies: KnownPolicies,
    /// The stated paths that their kinds will always have.
    pub sound_paths: BTreeSet<PathInKind>,
}

pub struct State {
    pub own: Own,
    /// `None` until the policies have been listed.
    pub stored: Option<Vec<StoredPolicy>>,
    /// `stored` is empty only because there is no such kind.
    pub lacks_policy_kind: bool,
    /// What is served. It stays in force until another check passes.
    pub compiled: Compiled,
    /// The check that waits for a reply.
    pub check: Option<Check>,
    pub schedule: Schedule,
    pub rights: BTreeMap<Resource, Rights>,
    pub watches: BTreeMap<Resource, WatchStatus>,
    /// Access that has worked at some time since we started, so that the index has those objects.
    pub once_available: BTreeSet<(Resource, Verbs)>,
    /// The kinds in the ConfigMap.
    pub remembered: BTreeSet<Resource>,
    /// Why the last write to the ConfigMap failed.
    pub remember_error: Option<Error>,
    /// For each remembered kind that no policy needs: since when.
    pub unneeded_since: BTreeMap<Resource, Instant>,
}

impl State {
    pub fn new(own: Own, now: Instant) -> Self {
        Self {
            own,
            stored: None,
            lacks_policy_kind: false,
            compiled: Compiled::default(),
            check: None,
            schedule: Schedule::new(now),
            rights: BTreeMap::new(),
            watches: BTreeMap::new(),
            once_available: BTreeSet::new(),
            remembered: BTreeSet::new(),
            remember_error: None,
            unneeded_since: BTreeMap::new(),
        }
    }

    pub fn step(&mut self, event: Event, now: Instant) -> Vec<Action> {
        let changes_readiness = matches!(event, Event::Watches(_));
        match event {
            Event::Reply(reply) => return self.continue_check(reply, now),
            Event::Policies(stored) => {
                if std::mem::take(&mut self.lacks_policy_kind) {
                    self.schedule.check_now(now);
                }
                self.stored = Some(stored);
            }
            Event::PolicyKindMissing => {
                self.lacks_policy_kind = true;
                self.stored = Some(Vec::new());
            }
            Event::MarkedKinds(kinds) if kinds != self.remembered => {
                self.remembered = kinds;
                self.schedule.check_now(now);
            }
            Event::Watches(reports) => reports.into_iter().for_each(|report| self.record(report, now)),
            Event::WriteForbidden => self.schedule.recheck_rbac(now),
            Event::MarkedKinds(_) | Event::Tick => {}
        }
        if let Some(action) = self.start_check(now) {
            vec![action]
        } else if changes_readiness {
            self.next_update(now).map(Action::Serve).into_iter().collect()
        } else {
            Vec::new()
        }
    }

    fn record(&mut self, report: WatchReport, now: Instant) {
        if report.outcome.as_ref().is_err_and(|error| error.is(403) || error.is(404)) {
            self.schedule.recheck_rbac(now);
        }
        if let Some(status) = self.watches.get_mut(&report.resource) {
            status.record(report.outcome, report.at);
        }
    }
}

pub struct Check {
    /// The policies differ from those that are served.
    pub is_edit: bool,
    /// The schedule called for this check, so it covers every resource.
    pub is_periodic: bool,
    pub stored: Vec<StoredPolicy>,
    /// Filled in stage by stage.
    pub result: Compiled,
}
