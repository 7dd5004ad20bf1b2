//! What repair would decide about a stored object, with all that this takes fetched.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::{Inventory, scan::bodies};
use crate::{
    cluster::Error,
    decision::{Decision, HeldBy, World, Write, decide, explain, rehearse},
    decode,
    index::Scope,
    installation::seen,
    judge::{Finalizer, Needs, Reference, Snapshot, Unseen},
    object::{Address, Kind, Map, Object, names},
    policy::crd::StoredPolicy,
    syncagent::marks,
};

/// Why the server does not serve a policy for some kind.
pub enum Unready {
    NotReported,
    /// With the reason of a `Ready` condition, and its message.
    Reported(String, String),
}

impl Inventory {
    /// If policies observe, what they would consult is fetched too.
    pub async fn decision(&mut self, address: &Address) -> Result<Decision, Error> {
        let question = |snapshot: &Snapshot, needs: &mut Needs| {
            let Some(stored) = snapshot.get(address) else { return Decision::default() };
            let write = Write::repair(stored.kind, stored.object);
            if snapshot.has_observers() {
                needs.reads.extend(explain(Write { rehearse: true, ..write }, &snapshot.world).reads);
            }
            let decision = explain(write, &snapshot.world);
            needs.reads.extend(decision.reads.clone());
            decision
        };
        self.ask(question).await
    }

    /// Our finalizers on the object, each with what would keep it there if the object were deleted.
    pub async fn finalizers(&mut self, address: &Address) -> Result<Vec<Finalizer>, Error> {
        let agents: Vec<String> =
            self.snapshot.get(address).iter().flat_map(|it| it.object.holders()).map(Into::into).collect();
        let of_providers = self.providers_finalizers(address);
        if agents.is_empty() {
            return Ok(of_providers);
        }
        let holds = self.decision(address).await?.holds;
        let describe = |agent: String| {
            let own = holds.iter().filter(|hold| hold.agent == agent);
            let mut waiting_for: Vec<_> = own.filter_map(|hold| awaited(&self.snapshot, &hold.by)).collect();
            waiting_for.dedup();
            Finalizer { name: names::finalizer(&agent), waiting_for }
        };
        Ok(agents.into_iter().map(describe).chain(of_providers).collect())
    }

    /// Those of a `kcp-provider`, in a consumer's workspace.
    pub fn providers_finalizers(&self, address: &Address) -> Vec<Finalizer> {
        let Some(stored) = self.snapshot.get(address) else { return Vec::new() };
        let awaited = marks::awaited(stored.kind, stored.object);
        let names = stored.object.finalizers.iter().filter(|name| marks::is_providers(name));
        names.map(|name| Finalizer { name: name.clone(), waiting_for: vec![awaited.clone()] }).collect()
    }

    /// From now on a decision about this resource is the server's: it tells a removal from an unfinished restore
    /// as that does, and applies no policy that the server does not serve. Returns those, by name.
    pub async fn decide_as_the_server(&mut self, resource: &str) -> Result<BTreeMap<SmolStr, Unready>, Error> {
        if !self.is_dump() {
            let scope = Scope::object(&self.snapshot.world.own_namespace, seen::CONFIG_MAP);
            let mut found = bodies(self.reader(), &Kind::config_map(), scope).await?;
            if let Some(Unseen::Objects(read, why)) = found.unseen.pop() {
                self.snapshot.unread.insert(read, why);
            }
            let stored = found.kept.pop().and_then(|it| seen::Stored::from_config_map(decode::from_value(&it).ok()?));
            let world = &mut self.snapshot.world;
            world.seen = stored.map(|stored| stored.seen);
            world
                .seen
                .iter_mut()
                .for_each(|seen| seen.policies.extend(world.policies.iter().map(|it| it.name.clone())));
        }
        let stored = self.stored_policies.iter().filter_map(|value| decode::from_value::<StoredPolicy>(value).ok());
        // A policy in a file may never have met a server.
        let reported = stored.filter(|policy| !self.is_dump() || !policy.status.is_null());
        let unready: BTreeMap<SmolStr, _> = reported
            .filter_map(|policy| Some((policy.metadata.name.as_str().into(), why_unready(&policy, resource)?)))
            .collect();
        unready.keys().for_each(|name| self.snapshot.world.policies.suspend(name));
        Ok(unready)
    }
}

fn why_unready(policy: &StoredPolicy, resource: &str) -> Option<Unready> {
    let status = policy.status();
    let Some(ready) = status.ready().filter(|ready| ready.observed_generation == policy.metadata.generation) else {
        return Some(Unready::NotReported);
    };
    if ready.status != "True" {
        return Some(Unready::Reported(ready.reason.clone(), ready.message.clone()));
    }
    let warning = status.warnings.iter().find(|warning| warning.uncovered == resource)?;
    Some(Unready::Reported(warning.reason.clone(), warning.message.clone()))
}

/// `None` for a hold that ends with the object's deletion.
pub fn awaited(snapshot: &Snapshot, by: &HeldBy) -> Option<String> {
    match by {
        HeldBy::Copy | HeldBy::Undecided => None,
        HeldBy::ToolsFinalizer(theirs) => Some(format!("the finalizer {theirs}")),
        HeldBy::Referrer(address) => snapshot.get(address).map(|it| Reference::to(it.kind, it.object).to_string()),
        HeldBy::UnreadReferrers(resource) => Some(format!("perhaps some {resource}, which cannot be read")),
        HeldBy::InvalidPolicy(policy) => Some(format!("the invalid policy {policy} to be mended or deleted")),
        HeldBy::UnreadPolicies => Some("whatever the policies say, which cannot be read".into()),
    }
}

/// What the observing policies would do.
pub(super) fn would_change(world: &World, kind: &Kind, object: &Object) -> Vec<String> {
    let write = Write::repair(kind, object);
    let actual = decide(write, world);
    rehearse(write, world, &actual).map(|rehearsal| changes(object, &actual, &rehearsal)).unwrap_or_default()
}

/// What `after` does to the object and `before` does not, such as `+label tier`.
pub fn changes(object: &Object, before: &Decision, after: &Decision) -> Vec<String> {
    let mut changes = Vec::new();
    for map in Map::BOTH {
        let keys = before.keys_of(object, map).changes_to(after.keys_of(object, map));
        changes.extend(
            keys.map(|(key, value)| format!("{}{} {key}", if value.is_some() { '+' } else { '-' }, map.noun())),
        );
    }
    let held_before = before.finalizers_of(object);
    let held_after = after.finalizers_of(object);
    changes.extend(held_after.iter().filter(|it| !held_before.contains(it)).map(|name| format!("+finalizer {name}")));
    changes.extend(held_before.iter().filter(|it| !held_after.contains(it)).map(|name| format!("-finalizer {name}")));
    changes
}
