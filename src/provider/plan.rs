//! The finalizers that the objects of one namespace of one workspace should have. Each plan is decided in
//! a world that holds nothing else, so a namesake in another workspace cannot be mistaken for anything.
//!
//! Once a binding is gone, its Secrets are out of reach. But a binding waits for its bound objects. So a
//! referrer gets our finalizer before the Secret that it holds, and loses it after.

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use serde_json::{Value, json};
use smol_str::{SmolStr, format_smolstr};

use super::Holding;
use crate::{
    decision::{World, Write, decide},
    index::Scope,
    object::{Catalog, Extract, Kind, Object, Resource, names},
    policy::{self, Policy},
};

pub struct Planner {
    /// Every kind that the virtual workspace serves and that we may ever have held.
    pub kinds: Vec<Kind>,
    /// The export's own. The other kinds are claimed.
    bound: BTreeSet<Resource>,
    policy: Option<Policy>,
    prefix: String,
}

/// In the order in which the writes are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    HoldBound,
    HoldClaimed,
    ReleaseClaimed,
    ReleaseBound,
}

impl Phase {
    /// A write is not made after one of this phase has failed.
    pub fn depends_on(self) -> Option<Self> {
        match self {
            Self::HoldClaimed => Some(Self::HoldBound),
            Self::ReleaseBound => Some(Self::ReleaseClaimed),
            Self::HoldBound | Self::ReleaseClaimed => None,
        }
    }
}

pub struct Change<'a> {
    pub phase: Phase,
    pub kind: &'a Kind,
    pub object: &'a Object,
    pub finalizers: Vec<SmolStr>,
}

impl Change<'_> {
    /// Whether this release must wait for that of a Secret which has been put off. The objects that name the
    /// Secret do. If none does, one other waits in their place, so that the binding stays.
    pub fn must_outlast(&self, put_off: &[&Change<'_>], all: &[Change<'_>]) -> bool {
        let bound = || all.iter().filter(|change| change.phase == Phase::ReleaseBound);
        let waits_for = |secret: &Change<'_>| match bound().any(|change| change.names(secret.object)) {
            true => self.names(secret.object),
            false => bound().next().is_some_and(|first| std::ptr::eq(first.object, self.object)),
        };
        self.phase == Phase::ReleaseBound
            && put_off.iter().copied().filter(|change| change.phase == Phase::ReleaseClaimed).any(waits_for)
    }

    fn names(&self, other: &Object) -> bool {
        self.object.fields.iter().flat_map(|(_, values)| values).any(|value| value == other.name.as_str())
    }
}

impl Planner {
    pub fn new(holding: &Holding, catalog: &Catalog, bound: &BTreeSet<Resource>, prefix: &str) -> anyhow::Result<Self> {
        let can_be_held = |kind: &&Kind| kind.namespaced && kind.is_stored && kind.kind != "Event";
        let kinds: Vec<_> = catalog.kinds.iter().filter(can_be_held).cloned().collect();
        let mut planner = Self { kinds, bound: bound.clone(), policy: None, prefix: prefix.into() };
        let Holding::For { agent, references } = holding else { return Ok(planner) };

        for reference in references {
            let from = catalog.resolve(&reference.from)?;
            let to = &reference.to;
            ensure!(planner.is_bound(from), "--reference: {} is not one of the export's own kinds", from.resource);
            ensure!(catalog.resolve(to).is_ok(), "--reference: the export does not claim {to}");
        }
        let resources: Vec<_> =
            planner.kinds.iter().filter(|kind| planner.is_bound(kind)).map(|kind| &kind.resource).collect();
        let references: Vec<_> =
            references.iter().map(|r| json!({"from": r.from, "namePath": r.name_path, "to": r.to})).collect();
        let spec = json!({
            "profile": "api-syncagent",
            "agent": {"users": [agent]},
            "resources": resources,
            "finalizer": {"copies": false, "references": references},
        });
        let policy = policy::compile(agent, &spec, catalog).activated();
        if let Some(problem) = policy.problems.first() {
            bail!("{}", problem.message);
        }
        planner.policy = Some(Policy { is_sole_agent: true, ..policy });
        Ok(planner)
    }

    pub fn is_bound(&self, kind: &Kind) -> bool {
        self.bound.contains(&kind.resource)
    }

    /// The fields that a plan reads from this kind.
    pub fn extracts(&self, kind: &Kind) -> Vec<Extract> {
        policy::retention(&self.policy).remove(&kind.resource).map(|retention| retention.extracts).unwrap_or_default()
    }

    pub fn is_held(&self, object: &Object) -> bool {
        self.holders(object).next().is_some()
    }

    fn holders<'a>(&self, object: &'a Object) -> impl Iterator<Item = &'a str> {
        object.finalizers.iter().filter_map(|name| name.strip_prefix(&self.prefix))
    }

    /// `objects` are all that the namespace has of `kinds`.
    pub fn plan<'a>(&self, objects: &[(&'a Kind, &'a Object)]) -> Vec<Change<'a>> {
        let mut world = World { policies: Vec::from_iter(self.policy.clone()).into(), ..World::without_policies() };
        let mut retention = policy::retention(&self.policy);
        for kind in &self.kinds {
            let table = world.index.open_table(kind);
            table.coverage.add(Scope::All);
            table.retention = retention.remove(&kind.resource).unwrap_or_default();
        }
        // Only what the agent manages gets our finalizer, so nothing else may hold a Secret.
        let managed = objects.iter().filter(|(kind, object)| self.is_bound(kind) && self.may_be_managed(object));
        let values = managed.clone().flat_map(|(_, object)| &object.fields).flat_map(|(_, values)| values);
        let named: BTreeSet<_> = values.filter_map(Value::as_str).collect();
        managed.for_each(|(kind, object)| world.index.open_table(kind).apply((*object).clone()));

        let may_change = |(kind, object): &&(&Kind, &Object)| {
            self.is_bound(kind) || self.is_held(object) || named.contains(object.name.as_str())
        };
        let mut changes: Vec<_> =
            objects.iter().filter(may_change).filter_map(|(kind, object)| self.change(&world, kind, object)).collect();
        changes.sort_by_key(|change| change.phase);
        changes
    }

    fn agents_finalizer(&self) -> Option<&str> {
        self.policy.as_ref()?.profile.finalizer.as_deref()
    }

    fn may_be_managed(&self, object: &Object) -> bool {
        object.is_unreadable || self.agents_finalizer().is_some_and(|name| object.has_finalizer(name))
    }

    /// The decision sees this export's finalizers under the usual prefix, and no other installation's.
    fn change<'a>(&self, world: &World, kind: &'a Kind, object: &'a Object) -> Option<Change<'a>> {
        let agents = self.agents_finalizer().filter(|name| object.has_finalizer(name)).map(SmolStr::from);
        let seen =
            Object { finalizers: self.holders(object).map(names::finalizer).chain(agents).collect(), ..object.clone() };
        let decided = decide(Write::repair(kind, &seen), world).finalizers.filter(|_| !object.is_unreadable)?;
        let ours: Vec<_> = decided.iter().filter_map(|name| names::agent_of_finalizer(name)).collect();

        let others = object.finalizers.iter().filter(|name| !name.starts_with(&self.prefix)).cloned();
        let finalizers = others.chain(ours.iter().map(|agent| format_smolstr!("{}{agent}", self.prefix))).collect();
        let phase = match (self.is_bound(kind), ours.is_empty()) {
            (true, false) => Phase::HoldBound,
            (false, false) => Phase::HoldClaimed,
            (false, true) => Phase::ReleaseClaimed,
            (true, true) => Phase::ReleaseBound,
        };
        Some(Change { phase, kind, object, finalizers })
    }
}
