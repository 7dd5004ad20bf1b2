//! Which agents an object's record should list, with which policies, source and evidence.

use super::{
    Decision, Skip, Writer,
    case::{Case, Namespace},
    family,
    locate::{self, Lead, Sighting},
    permit::permits,
};
use crate::{
    policy::{CONTROLLER_ACCOUNT_PREFIX, CONTROLLER_MANAGER, Policy, User, WORKLOADS},
    record::{Digest, Entry, Evidence, Opened, Source},
};

pub struct Plan<'a> {
    /// Its `keys` are still the earlier ones.
    pub entry: Entry,
    /// The policies to apply now, in name order.
    pub policies: Vec<&'a Policy>,
    pub pace: Pace,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// Keys follow the policies.
    Follow,
    /// Some policy that made the entry is not in force, so nothing is retracted.
    Frozen,
    /// A change would make the copier mint a new version, so nothing is added or retracted.
    Quiet,
}

/// `None` leaves the stored record as it is.
pub fn plan<'a>(case: &Case<'a>, decision: &mut Decision) -> Option<Vec<Plan<'a>>> {
    if case.record_is_beyond_us() {
        decision.skips.push(Skip::UnreadableRecord);
        return None;
    }
    let mut plans = match (case.writer, &case.namespace) {
        (Writer::Subresource, _) | (_, Namespace::Unknown) => return None,
        // Only a record that opens here proves that we, and not some cloner, put the keys there.
        (_, Namespace::OptedOut) => return matches!(case.stored, Opened::Entries(_)).then(Vec::new),
        (Writer::User(user), _) => agents_write(case, user, decision)?,
        (Writer::Repair | Writer::Stamp, _) => repair(case)?,
    };
    plans.sort_by(|a, b| a.entry.agent.cmp(&b.entry.agent));
    Some(plans)
}

fn concerns(case: &Case<'_>, policy: &Policy) -> bool {
    case.namespace_suits(policy) && policy.covers(&case.kind.resource) && case.labels_suit(policy)
}

fn lists(entry: &Entry, policy: &Policy) -> bool {
    entry.policies.contains(&policy.name)
}

/// Whether the user writes for this policy's agent.
pub fn speaks_for(case: &Case<'_>, policy: &Policy, user: &User) -> bool {
    policy.identities.include(user) || is_workload_controller(case, policy, user)
}

/// A controller also adopts Pods that others made; those are not the agent's.
fn is_workload_controller(case: &Case<'_>, policy: &Policy, user: &User) -> bool {
    let Some(owner) = case.object.controller().filter(|_| policy.follows_workloads()) else { return false };
    let Some(workload) = WORKLOADS.iter().find(|w| owner.is(w.group, w.kind)) else {
        return false;
    };
    (user.username == CONTROLLER_MANAGER
        || user.username.strip_prefix(CONTROLLER_ACCOUNT_PREFIX) == Some(workload.controller))
        && (case.old.is_none() || case.stored.entries().iter().any(|entry| lists(entry, policy)))
}

fn agents_write<'a>(case: &Case<'a>, user: &User, decision: &mut Decision) -> Option<Vec<Plan<'a>>> {
    let stored = case.stored.entries();
    let mut policies = Vec::new();
    let mut origin: Option<Origin> = None;
    for policy in &case.world.policies {
        if !(speaks_for(case, policy, user) && concerns(case, policy) && case.is_in_force(policy)) {
            continue;
        }
        let earlier =
            stored.iter().find(|e| lists(e, policy)).or_else(|| stored.iter().find(|e| e.agent == policy.agent));
        let Some(found) = witness(case, policy, earlier) else { continue };
        policies.push(policy);
        if origin.as_ref().is_none_or(|origin| origin.source.is_none() && found.source.is_some()) {
            origin = Some(found);
        }
    }
    let (origin, agent) = (origin?, policies.first()?.agent.clone());
    if origin.evidence.is_none() {
        decision.skips.push(Skip::NoSource);
    }

    let is_replaced = |entry: &&Entry| entry.agent == agent || policies.iter().any(|policy| lists(entry, policy));
    let (replaced, others): (Vec<_>, Vec<_>) = stored.iter().partition(is_replaced);
    let mut entry = origin.into_entry(&policies);
    entry.keys = replaced.iter().flat_map(|entry| entry.keys.clone()).collect();
    let dormant: Vec<_> = replaced.iter().flat_map(|entry| dormant_policies(case, entry)).collect();
    let pace = if dormant.is_empty() { Pace::Follow } else { Pace::Frozen };
    entry.policies.extend(dormant.iter().map(|policy| policy.name.clone()));
    entry.policies.sort();

    // Retracting another agent's entry is left to repair, which first makes sure that it is up to date.
    let other = |entry| revisit(case, entry).unwrap_or_else(|| frozen(entry));
    let mut plans: Vec<_> = others.into_iter().map(other).collect();
    plans.push(Plan { entry, policies, pace });
    decision.agent = Some(agent);
    Some(plans)
}

#[derive(Default)]
struct Origin {
    evidence: Option<Evidence>,
    markers: Digest,
    source: Option<Source>,
}

impl Origin {
    fn of(entry: &Entry) -> Self {
        Self { evidence: entry.evidence, markers: entry.markers, source: entry.source.clone() }
    }

    fn new(evidence: Evidence, markers: Digest, source: Option<Source>) -> Self {
        Self { evidence: Some(evidence), markers, source }
    }

    fn into_entry(self, policies: &[&Policy]) -> Entry {
        Entry {
            agent: policies.first().map(|policy| policy.agent.clone()).unwrap_or_default(),
            policies: policies.iter().map(|policy| policy.name.clone()).collect(),
            evidence: self.evidence,
            markers: self.markers,
            source: self.source,
            keys: Vec::new(),
        }
    }
}

/// The origin of what the agent is writing, or `None` if that is no copy by this policy's profile.
fn witness(case: &Case<'_>, policy: &Policy, earlier: Option<&Entry>) -> Option<Origin> {
    let markers = locate::markers(&case.world.index, policy, case.object);
    let settled = earlier.filter(|entry| Some(entry.markers) == markers && entry.evidence.is_some());
    if let Some(entry) = settled.filter(|entry| entry.evidence == Some(Evidence::Witnessed)) {
        return Some(Origin::of(entry));
    }
    let (Some(markers), Some(Sighting { locator, lead })) = (markers, locate::sight(case, policy)) else {
        let is_created = case.old.is_none() && policy.profile.locators.iter().any(|locator| locator.needs_creation());
        return match earlier.filter(|entry| lists(entry, policy)) {
            // Some updates lack the tool's own markers.
            Some(entry) => Some(Origin::of(entry)),
            None => (is_created && !locate::is_excluded(policy, case.object)).then(Origin::default),
        };
    };
    // Some tools pass on markers that a tenant typed: the replicator when it empties a stub, and
    // api-syncagent when it puts its finalizer on a consumer's object.
    let is_unchanged = case.old.is_some_and(|old| locate::markers(&case.world.index, policy, old) == Some(markers));
    let is_restated = is_unchanged && locator.version.is_some();
    let is_consumers = || {
        policy.profile.finalizer.iter().any(|f| case.old.into_iter().chain([case.object]).any(|o| o.has_finalizer(f)))
    };
    let origin = match lead {
        Lead::Stated(source) if !is_restated || permits(case, locator, &source) => {
            Origin::new(Evidence::Witnessed, markers, Some(source))
        }
        Lead::Remote(_) if is_unchanged && (earlier.is_some_and(|entry| entry.source.is_some()) || is_consumers()) => {
            return earlier.map(Origin::of);
        }
        Lead::Remote(source) => Origin::new(Evidence::Witnessed, markers, Some(source)),
        Lead::Outside => Origin::new(Evidence::Witnessed, markers, None),
        Lead::Likely(source) if !is_restated || earlier.is_none_or(|entry| entry.source.is_none()) => {
            let version = locate::read(&locator.version, case.object).filter(|_| !is_restated).unwrap_or_default();
            Origin::new(Evidence::Inferred, markers, Some(Source { version, ..source }))
        }
        _ if is_restated => earlier.map(Origin::of).unwrap_or_default(),
        _ => Origin { markers, ..Origin::default() },
    };
    let uid = |source: &Option<Source>| source.as_ref().map(|source| source.uid.clone());
    Some(match settled {
        Some(entry) if origin.evidence != Some(Evidence::Witnessed) || uid(&origin.source) != uid(&entry.source) => {
            Origin::of(entry)
        }
        _ => origin,
    })
}

fn repair<'a>(case: &Case<'a>) -> Option<Vec<Plan<'a>>> {
    let stored = case.stored.entries();
    let mut plans: Vec<Plan<'_>> = Vec::new();
    for plan in stored.iter().filter_map(|entry| revisit(case, entry)) {
        // Two agents that were given one name become one.
        if plans.iter().all(|other| other.entry.agent != plan.entry.agent) {
            plans.push(plan);
        }
    }
    if plans.is_empty() {
        plans.extend(backfill(case));
    }
    let is_frozen = plans.len() == stored.len() && plans.iter().all(|plan| plan.pace == Pace::Frozen);
    let is_nothing = plans.is_empty() && !case.object.is_marked();
    (!is_nothing && (plans.is_empty() || !is_frozen)).then_some(plans)
}

fn dormant_policies<'a>(case: &Case<'a>, entry: &Entry) -> Vec<&'a Policy> {
    let listed = entry.policies.iter().filter_map(|name| case.world.policy(name));
    // A sound policy that has dropped this kind is not dormant for it: it has let go.
    let has_let_go =
        |policy: &Policy| policy.problems.is_empty() && !policy.observe && !policy.covers(&case.kind.resource);
    listed.filter(|policy| !case.is_in_force(policy) && !has_let_go(policy)).collect()
}

fn frozen<'a>(entry: &Entry) -> Plan<'a> {
    Plan { entry: entry.clone(), policies: Vec::new(), pace: Pace::Frozen }
}

/// What becomes of an entry when its agent is not the writer. `None` retracts it.
fn revisit<'a>(case: &Case<'a>, entry: &Entry) -> Option<Plan<'a>> {
    if !dormant_policies(case, entry).is_empty() {
        return Some(frozen(entry));
    }
    let listed: Vec<_> = entry.policies.iter().filter_map(|name| case.world.policy(name)).collect();
    // The policies that the agent's next write would meet, so that admission and repair agree.
    let is_same_agent = |policy: &Policy| {
        (policy.agent == entry.agent && listed.is_empty())
            || listed.iter().any(|other| policy.identities.cover(&other.identities))
    };
    let is_recorded_elsewhere = |policy: &Policy| case.stored.entries().iter().any(|other| lists(other, policy));
    let joins = |policy: &Policy| {
        is_same_agent(policy) && !is_recorded_elsewhere(policy) && locate::sight(case, policy).is_some()
    };
    let applies = |policy: &&Policy| {
        case.is_in_force(policy) && concerns(case, policy) && (lists(entry, policy) || joins(policy))
    };
    let policies: Vec<_> = case.world.policies.iter().filter(applies).collect();
    if policies.is_empty() {
        // A policy that replaces the listed ones takes the entry over once it is in force.
        let is_successor = |policy: &Policy| {
            listed.is_empty()
                && policy.agent == entry.agent
                && !policy.observe
                && policy.covers(&case.kind.resource)
                && !case.is_in_force(policy)
        };
        return case.world.policies.iter().any(is_successor).then(|| frozen(entry));
    }
    if policies.iter().all(|policy| !policy.backfill) && policies.iter().any(|policy| family::is_newest(case, policy)) {
        return Some(Plan { entry: entry.clone(), policies, pace: Pace::Quiet });
    }
    // Markers that some entry already accounts for, perhaps another agent's, are no news.
    let is_news = |policy: &Policy| {
        let markers = locate::markers(&case.world.index, policy, case.object);
        case.is_repair()
            && !case.stored.entries().iter().any(|any| any.evidence.is_some() && Some(any.markers) == markers)
    };
    let is_settled = entry.evidence.is_some() && !policies.iter().all(|policy| is_news(policy));
    let found = policies
        .iter()
        .filter(|policy| !is_settled && is_news(policy))
        .find_map(|policy| infer(case, policy, Some(entry)));
    let entry = Entry { keys: entry.keys.clone(), ..found.unwrap_or_else(|| Origin::of(entry)).into_entry(&policies) };
    Some(Plan { entry, policies, pace: Pace::Follow })
}

/// An origin from markers that anyone may have typed.
fn infer(case: &Case<'_>, policy: &Policy, earlier: Option<&Entry>) -> Option<Origin> {
    let markers = locate::markers(&case.world.index, policy, case.object)?;
    let Sighting { locator, lead } = locate::sight(case, policy)?;
    let source = match lead {
        // The agent itself wrote these markers, before the index had the source.
        Lead::Stated(source) if earlier.is_some_and(|entry| entry.markers == markers) => Some(source),
        Lead::Stated(source) if permits(case, locator, &source) => Some(source),
        // A recorded source gives way only to an exact match.
        Lead::Likely(source) if earlier.is_none_or(|entry| entry.source.is_none()) => Some(source),
        Lead::Outside => None,
        _ => return None,
    };
    Some(Origin::new(Evidence::Inferred, markers, source))
}

fn backfill<'a>(case: &Case<'a>) -> Option<Plan<'a>> {
    if case.object.deleting {
        return None;
    }
    let candidates = case.world.policies.iter().filter(|policy| case.is_in_force(policy) && concerns(case, policy));
    let (policies, origins): (Vec<_>, Vec<_>) =
        candidates.filter_map(|policy| Some((policy, infer(case, policy, None)?))).unzip();
    let first = policies.first()?;
    let is_one_agent =
        policies.iter().all(|policy| policy.agent == first.agent || policy.identities == first.identities);
    if !is_one_agent || policies.iter().all(|policy| !policy.backfill) {
        return None;
    }
    Some(Plan { entry: origins.into_iter().next()?.into_entry(&policies), policies, pace: Pace::Follow })
}
