//! From the supervisor's state to what it serves: the tables to watch, how far each policy is in
//! force, and what to register.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{
    readiness::{self, Readiness, ResourceAccess},
    state::{Compiled, State},
    update::{Served, Update, WatchAction},
    watch_status::{Load, TableSpec, WatchStatus},
};
use crate::{
    controller::registration::Matching,
    index::NAMESPACES,
    installation::{
        marked_kinds,
        rbac::{self, EscalationRule, Requirement, Verbs},
    },
    policy::{
        self, Policy,
        crd::{self},
    },
};

/// How long a first list may keep failing before the server starts without it.
pub const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(60);

impl State {
    /// `None` until a check has passed.
    pub fn next_update(&mut self, now: Instant) -> Option<Update> {
        self.compiled.catalog.get(NAMESPACES)?;
        let tables = self.plan_watches(now);
        let mut policies = self.compiled.policies.clone();
        let mut reports = BTreeMap::new();
        for policy in &mut policies {
            let revision = self.compiled.revisions.get(policy.name.as_str()).cloned().unwrap_or_default();
            reports.insert(policy.name.to_string(), (revision, self.assess(policy, now)));
        }
        let served = Served {
            policies: reports,
            matching: Matching::new(&policies, &self.remembered, &self.compiled.catalog, &self.own),
            known_policies: self.compiled.known_policies,
            has_listed_namespaces: self.watches.get(NAMESPACES).is_some_and(|watch| watch.load != Load::FirstList),
        };
        Some(Update { tables, policies, marked_kinds: self.remembered.clone(), served })
    }

    fn plan_watches(&mut self, now: Instant) -> Vec<(TableSpec, WatchAction)> {
        let wanted = self.wanted_tables();
        let mut running = std::mem::take(&mut self.watches);
        let mut tables = Vec::new();
        for spec in wanted {
            let (status, action) = match running.remove(&spec.kind.resource) {
                Some(status) if status.spec.reads_like(&spec) => (status, WatchAction::Keep),
                replaced => (WatchStatus::starting(spec.clone(), replaced.as_ref(), now), WatchAction::Start),
            };
            self.watches.insert(spec.kind.resource.clone(), status);
            tables.push((spec, action));
        }
        tables
    }

    fn wanted_tables(&self) -> Vec<TableSpec> {
        let Compiled { catalog, policies, .. } = &self.compiled;
        let mut wanted = policy::retention(policies);
        for resource in &self.remembered {
            wanted.entry(resource.clone()).or_default();
        }
        // A table outlives our right to read it, so that admission can go on from memory.
        wanted.retain(|name, _| {
            self.rights.get(name).is_some_and(|rights| rights.read) || self.watches.contains_key(name)
        });
        wanted.entry(NAMESPACES.into()).or_default();

        let mut tables = Vec::new();
        for (resource, mut retention) in wanted {
            retention.keys = policy::lookup_keys(policies, &resource);
            retention.pruning = policy::pruning(policies, &resource);
            let lists = policy::list_fields(policies, &resource);
            tables.extend(catalog.get(&resource).map(|kind| TableSpec { kind: kind.clone(), retention, lists }));
        }
        tables
    }

    /// Also sets the policy's activations.
    fn assess(&mut self, policy: &mut Policy, now: Instant) -> Readiness {
        let mut accesses = Vec::new();
        for required in rbac::requirements(policy) {
            let access = self.access(&required, now);
            if matches!(access, ResourceAccess::Available | ResourceAccess::Relisting) {
                self.once_available.insert((required.resource.clone(), required.verbs));
            }
            accesses.push((required, access));
        }
        policy.activations = readiness::activations(policy, &accesses);
        readiness::assess(policy, &accesses, self.escalation_warnings(policy))
    }

    fn access(&self, Requirement { resource, verbs, .. }: &Requirement, now: Instant) -> ResourceAccess {
        let was_available = self.once_available.contains(&(resource.clone(), *verbs));
        let unavailable = |reason, message| ResourceAccess::Unavailable { reason, message, was_available };

        let Some(kind) = self.compiled.catalog.get(resource) else {
            return unavailable("MissingResource", format!("the server doesn't have a resource type {resource:?}"));
        };
        let Some(rights) = self.rights.get(resource) else { return ResourceAccess::Pending };
        if !rights.allow(*verbs) {
            return unavailable(crd::MISSING_PERMISSION, verbs.missing_rule(kind));
        }
        if *verbs == Verbs::ReadAndPatch && !self.remembered.contains(resource) {
            if let Some(error) = &self.remember_error {
                let message = format!("cannot write ConfigMap {}: {error}", marked_kinds::CONFIG_MAP);
                return unavailable(crd::MISSING_PERMISSION, message);
            }
            if !was_available {
                return ResourceAccess::Pending;
            }
        }
        let Some(watch) = self.watches.get(resource) else { return ResourceAccess::Pending };
        match (watch.load, &watch.error) {
            (Load::Relist, None) => ResourceAccess::Relisting,
            (Load::Relist | Load::Done, _) => ResourceAccess::Available,
            // Other errors may only mean a busy API server, which is no reason to admit without an index.
            (Load::FirstList, Some(error))
                if error.is(403) || error.is(404) || watch.down_for(now) > FIRST_LIST_TIMEOUT =>
            {
                unavailable("NotInSync", format!("cannot list {resource}: {error}"))
            }
            (Load::FirstList, _) => ResourceAccess::Pending,
        }
    }

    fn escalation_warnings(&self, policy: &Policy) -> Vec<String> {
        policy.resources.iter().filter_map(|resource| self.escalation_warning(resource)).collect()
    }

    fn escalation_warning(&self, resource: &str) -> Option<String> {
        self.rights.get(resource).filter(|rights| rights.patch && !rights.passes_escalation)?;
        let plural = self.compiled.catalog.get(resource)?.plural();
        let rule = EscalationRule::of(resource)?.missing_rule();
        Some(format!("{plural} are marked as they are written, but the escalation check can stop their repair: {rule}"))
    }
}
