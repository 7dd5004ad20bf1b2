//! A check asks the cluster what the policies' names mean and what we may do. It has six stages,
//! each of which waits for one reply. Stages 2, 3, 4 and 6 are skipped if they have nothing to ask.
//!
//! 1. Discover the kinds.
//! 2. Probe the watched kinds that discovery no longer lists.
//! 3. If a kind of referrer is missing, or our own, find the CRDs that are defined but not served.
//! 4. Compile the policies, and look up the paths that they state in their kinds' schemas.
//! 5. Check our access to the resources that they need.
//! 6. Remember the kinds that are about to get their first marks.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::{
    access::{AccessCheck, Method},
    paths::{Finding, PathInKind, PathResults},
    state::{Action, Check, Compiled, Reply, State},
    update::Revision,
};
use crate::{
    cluster::Error,
    decision::KnownPolicies,
    installation::rbac::{self, Verbs},
    object::{Catalog, Kind, Resource},
    policy::{
        self, Policy, Problem, StatedPath,
        crd::{self},
    },
};

/// How long a kind that no policy needs stays watched. A replica that has yet to see the policy's
/// deletion can still mark objects, and those marks must be retracted too.
pub const LINGER: Duration = Duration::from_secs(60);

impl State {
    pub fn start_check(&mut self, now: Instant) -> Option<Action> {
        let stored = self.stored.as_ref().filter(|_| self.check.is_none())?;
        let revisions = stored.iter().map(|policy| (policy.metadata.name.clone(), Revision::of(policy))).collect();
        let is_edit = revisions != self.compiled.revisions;
        let is_periodic = self.schedule.is_due(now);
        if !is_edit && !is_periodic {
            return None;
        }
        let result = Compiled { revisions, ..Compiled::default() };
        self.check = Some(Check { is_edit, is_periodic, stored: stored.clone(), result });
        Some(Action::Discover)
    }

    pub fn continue_check(&mut self, reply: Reply, now: Instant) -> Vec<Action> {
        let Some(mut check) = self.check.take() else { return Vec::new() };
        match reply {
            Reply::Discovered(Ok(catalog)) => {
                check.result.catalog = catalog;
                self.probe_undiscovered(check)
            }
            Reply::Discovered(Err(error)) => self.fail(error, now),
            Reply::Probed(outcomes) => {
                let may_exist = outcomes.into_iter().filter(|(_, outcome)| !outcome.as_ref().is_err_and(|e| e.is(404)));
                check.result.catalog.kinds.extend(may_exist.map(|(kind, _)| kind));
                self.find_unserved(check)
            }
            Reply::FoundUnserved(unserved) => {
                check.result.catalog.unserved = unserved;
                self.compile(check)
            }
            Reply::PathsChecked(results) => self.apply_paths(check, &results),
            Reply::AccessChecked(results) => {
                self.rights.extend(results.rights);
                match results.error {
                    Some(error) => self.fail(error, now),
                    None => self.remember_new_kinds(check, now),
                }
            }
            Reply::Remembered(written) => {
                self.remember_error = written.map(|kinds| self.remembered.extend(kinds)).err();
                self.pass(check, now)
            }
        }
    }

    fn await_reply(&mut self, check: Check, action: Action) -> Vec<Action> {
        self.check = Some(check);
        vec![action]
    }

    /// A watched kind is gone only if listing it gives a 404. Discovery can be behind, and if a kind
    /// of referrers were wrongly taken as gone, everything that they hold would be released.
    fn probe_undiscovered(&mut self, check: Check) -> Vec<Action> {
        let is_undiscovered = |kind: &&Kind| {
            self.watches.contains_key(&kind.resource) && check.result.catalog.get(&kind.resource).is_none()
        };
        let kinds: Vec<_> = self.compiled.catalog.kinds.iter().filter(is_undiscovered).cloned().collect();
        if kinds.is_empty() { self.find_unserved(check) } else { self.await_reply(check, Action::Probe(kinds)) }
    }

    fn find_unserved(&mut self, check: Check) -> Vec<Action> {
        let catalog = &check.result.catalog;
        if !self.lacks_policy_kind
            && !check.stored.iter().any(|stored| policy::lacks_referrer_kind(&stored.spec, catalog))
        {
            return self.compile(check);
        }
        let action = Action::FindUnserved(catalog.clone());
        self.await_reply(check, action)
    }

    fn compile(&mut self, mut check: Check) -> Vec<Action> {
        let Compiled { catalog, policies, known_policies, .. } = &mut check.result;
        policies.extend(check.stored.iter().map(|stored| policy::compile_as_stored(stored, catalog)));
        let policy_kind = crd::kind().resource;
        *known_policies = match self.lacks_policy_kind {
            false => KnownPolicies::All,
            true if catalog.get(&policy_kind).is_some() || catalog.may_hide(&policy_kind) => KnownPolicies::Some,
            true => KnownPolicies::KindDeleted,
        };

        let stated = policies.iter().flat_map(|policy| policy.stated_paths.iter().chain(&policy.assumed_paths));
        let mut unchecked: BTreeMap<_, _> = stated.filter_map(|stated| in_its_kind(stated, catalog)).collect();
        unchecked.retain(|path, _| !self.compiled.sound_paths.contains(path));
        if unchecked.is_empty() {
            return self.apply_paths(check, &PathResults::new());
        }
        let action = Action::CheckPaths(unchecked.into_iter().map(|(path, kind)| (kind.clone(), path)).collect());
        self.await_reply(check, action)
    }

    /// A path without a result was found sound before.
    fn apply_paths(&mut self, mut check: Check, results: &PathResults) -> Vec<Action> {
        let Compiled { catalog, policies, sound_paths, .. } = &mut check.result;
        let mut complaint_about = |stated: &StatedPath| {
            let (path, _) = in_its_kind(stated, catalog)?;
            let finding = results.get(&path).unwrap_or(&Finding::Sound);
            if matches!(finding, Finding::Sound) {
                sound_paths.insert(path.clone());
            }
            Some(Problem::new(&stated.field, finding.complaint(&path)?))
        };
        for policy in policies {
            for problem in Vec::from_iter(policy.stated_paths.iter().filter_map(&mut complaint_about)) {
                policy.add_problem(problem);
            }
            // The assumed paths are alternatives, so one is enough.
            let complaints = Vec::from_iter(policy.assumed_paths.iter().map(&mut complaint_about));
            let about_all: Option<Vec<_>> = complaints.into_iter().collect();
            policy.warnings.extend(about_all.unwrap_or_default().first().map(Problem::to_string));
        }
        let checks = self.access_checks(&check);
        self.await_reply(check, Action::CheckAccess(checks))
    }

    fn access_checks(&self, check: &Check) -> Vec<AccessCheck> {
        let Compiled { catalog, policies, .. } = &check.result;
        let patched = patched_resources(policies);
        let mut resources: BTreeSet<_> = policy::retention(policies).into_keys().collect();
        resources.extend(self.remembered.iter().cloned());

        let mut checks = Vec::new();
        for kind in resources.iter().filter_map(|resource| catalog.get(resource)) {
            let rights = self.rights.get(&kind.resource).copied().unwrap_or_default();
            let has_needed_verbs = rights.read && (rights.patch || !patched.contains(&kind.resource));
            let method = match check.is_periodic {
                true if has_needed_verbs && !self.schedule.rbac_may_have_changed => Method::Probe,
                false if has_needed_verbs && rights.passes_escalation => continue,
                _ => Method::Review,
            };
            checks.push(AccessCheck { kind: kind.clone(), method });
        }
        checks
    }

    fn remember_new_kinds(&mut self, check: Check, now: Instant) -> Vec<Action> {
        let mut new = patched_resources(&check.result.policies);
        new.retain(|kind| self.rights.get(kind).is_some_and(|rights| rights.patch) && !self.remembered.contains(kind));
        if new.is_empty() { self.pass(check, now) } else { self.await_reply(check, Action::Remember(new)) }
    }

    fn pass(&mut self, check: Check, now: Instant) -> Vec<Action> {
        self.compiled = check.result;
        let update = self.next_update(now);
        if check.is_edit {
            self.schedule.check_soon(now);
        } else {
            self.schedule.back_off(update.as_ref().map(|update| &update.served), now);
        }
        let mut actions = vec![Action::LogCheck(Ok(()))];
        actions.extend(self.lingered_kinds(now).into_iter().map(Action::ForgetIfUnmarked));
        actions.extend(update.map(Action::Serve));
        actions
    }

    /// The policies of the last check that passed are served on, with any rights learned since.
    fn fail(&mut self, error: Error, now: Instant) -> Vec<Action> {
        self.schedule.check_soon(now);
        let mut actions = vec![Action::LogCheck(Err(error))];
        actions.extend(self.next_update(now).map(Action::Serve));
        actions
    }

    /// The remembered kinds that no policy has needed for longer than `LINGER`.
    fn lingered_kinds(&mut self, now: Instant) -> Vec<Resource> {
        let needed = policy::retention(&self.compiled.policies);
        let unneeded = self.remembered.iter().filter(|kind| !needed.contains_key(*kind));
        self.unneeded_since =
            unneeded.map(|kind| (kind.clone(), self.unneeded_since.get(kind).copied().unwrap_or(now))).collect();
        let lingered = self.unneeded_since.iter().filter(|(_, since)| now.duration_since(**since) > LINGER);
        lingered.map(|(kind, _)| kind.clone()).collect()
    }
}

fn in_its_kind<'a>(stated: &StatedPath, catalog: &'a Catalog) -> Option<(PathInKind, &'a Kind)> {
    let StatedPath { resource, path, leaf, .. } = stated.clone();
    let kind = catalog.get(&resource)?;
    Some((PathInKind { resource, api_version: kind.api_version.clone(), path, leaf }, kind))
}

fn patched_resources(policies: &[Policy]) -> BTreeSet<Resource> {
    let required = policies.iter().filter(|policy| policy.problems.is_empty()).flat_map(rbac::requirements);
    required.filter(|required| required.verbs == Verbs::ReadAndPatch).map(|required| required.resource).collect()
}
