//! The next write for one object in a consumer's workspace.
//!
//! A bound object is held for as long as the agent holds it. A claimed one is held while such an object names it,
//! and once it is being deleted, only until its copies are gone.
//!
//! When a binding is gone, its claimed objects are out of reach. But a binding waits for its bound objects. So
//! a workspace has a held bound object for as long as any claimed one has something of ours.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde_json::{Value, json};
use smol_str::{SmolStr, ToSmolStr};

use super::{
    feed::{Role, Site},
    memory::Memory,
    row::{DebugValues, Item, Key, Use},
    rules::Rules,
};
use crate::words::listed;

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A release that a deletion waits for.
    LetGo,
    Hold,
    Release,
    /// Only the keys of debug mode change.
    Annotate,
    /// Our finalizer only moves within the list, so that the agent looks at the object again.
    Wake,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub key: Key,
    pub effect: Effect,
    /// The resourceVersion that the patch applies to.
    pub version: SmolStr,
    pub patch: Value,
    /// A hash of the wanted result, to recognise a repeat.
    pub goal: u64,
}

impl Step {
    pub fn releases(&self) -> bool {
        matches!(self.effect, Effect::LetGo | Effect::Release)
    }
}

#[derive(Default, PartialEq)]
struct Wanted {
    is_held: bool,
    debug: DebugValues,
}

pub struct Planner<'a> {
    pub memory: &'a Memory,
    pub rules: &'a Rules,
}

impl<'a> Planner<'a> {
    /// `None` if the object needs nothing, or its watch is down.
    pub fn plan(&self, key: &Key) -> Option<Step> {
        let item = self.memory.item(key)?;
        let (_, feed) = self.memory.feed_of(key).filter(|(_, feed)| feed.is_in_sync())?;
        let wanted = match item.bound {
            Some(_) => self.for_bound(item, &feed.site),
            None => self.for_claimed(item, &feed.site),
        };
        let finalizers = self.finalizers(item, wanted.is_held);
        let effect = match (item.is_held, wanted.is_held) {
            (true, false) if item.is_deleting() => Effect::LetGo,
            (true, false) => Effect::Release,
            _ if *finalizers != *item.finalizers => Effect::Hold,
            _ if wanted.debug != item.debug => Effect::Annotate,
            _ => return self.wake(item),
        };
        let mut metadata = json!({"finalizers": finalizers});
        for ((key, value), old) in self.rules.prefix.debug_keys().iter().zip(&wanted.debug).zip(&item.debug) {
            if value != old {
                metadata["annotations"][key.as_str()] = json!(value);
            }
        }
        Some(step(item, effect, metadata, (wanted.is_held, &wanted.debug)))
    }

    /// Nothing can be added to an object that is being deleted, so that keeps the finalizer of an agent's old name.
    fn finalizers(&self, item: &Item, is_held: bool) -> Vec<SmolStr> {
        let prefix = &self.rules.prefix;
        let ours = self.rules.holding.agent().filter(|_| is_held && !item.is_deleting()).map(|it| prefix.finalizer(it));
        let stays = |name: &&SmolStr| !prefix.owns(name) || (is_held && ours.as_ref().is_none_or(|ours| ours == *name));
        let mut finalizers = Vec::from_iter(item.finalizers.iter().filter(stays).cloned());
        finalizers.extend(ours.filter(|ours| !item.finalizers.contains(ours)));
        finalizers
    }

    fn is_synced(&self, item: &Item) -> bool {
        self.rules.holding.agent().is_some() && item.has_agents_finalizer()
    }

    /// The synced objects that name this claimed one, each with a way in which it does.
    pub fn users_of(&self, key: &'a Key) -> impl Iterator<Item = (&'a Item, &'a Use)> {
        let users = self.memory.users_of(key).filter(|user| self.is_synced(user));
        users.flat_map(|user| user.uses().iter().filter(|it| it.address == key.address).map(move |it| (user, it)))
    }

    fn for_bound(&self, item: &Item, site: &Site) -> Wanted {
        if !self.is_synced(item) {
            return Wanted { is_held: item.is_held && self.must_outlast_others(item, site), ..Wanted::default() };
        }
        let copies = || self.memory.copy_of(item).map(|copy| copy.address.to_smolstr());
        Wanted { is_held: item.is_held || !item.is_deleting(), debug: self.debug_values(item, copies) }
    }

    fn must_outlast_others(&self, item: &Item, site: &Site) -> bool {
        let mut named = item.uses().iter().filter_map(|it| self.memory.item(&item.key.beside(&it.address)));
        named.any(|claimed| claimed.is_marked() && self.for_claimed(claimed, site) == Wanted::default())
            || (self.memory.other_held(&item.key).is_none() && self.memory.has_marked_claimed(&item.key.workspace))
    }

    fn for_claimed(&self, item: &Item, site: &Site) -> Wanted {
        let mut bound_kinds = self.memory.feeds().filter(|(_, feed)| feed.site == *site && feed.role == Role::Bound);
        if self.rules.holding.agent().is_some() && !bound_kinds.all(|(_, feed)| feed.is_in_sync()) {
            return Wanted { is_held: item.is_held, debug: item.debug.clone() };
        }
        let users = || self.users_of(&item.key).filter(|(user, _)| user.is_held || item.is_marked());
        let mut holders = users().filter(|(_, used)| used.is_to_be_held);
        let is_held = match item.is_deleting() {
            true => item.is_held && holders.any(|(user, used)| self.may_have_a_copy(item, user, used)),
            false => holders.next().is_some(),
        };
        if users().next().is_none() || (item.is_deleting() && !is_held) {
            return Wanted::default();
        }
        let copies = || {
            let places = users().filter_map(|(user, used)| self.memory.place_of_related_copy(user, used));
            let copies = BTreeSet::from_iter(places.filter(|place| self.memory.has_related_copy(place)));
            (!copies.is_empty()).then(|| listed(&Vec::from_iter(copies)).into())
        };
        Wanted { is_held, debug: self.debug_values(item, copies) }
    }

    /// Where we cannot tell the copy's place, we wait only as long as the agent does, which delays nothing.
    fn may_have_a_copy(&self, claimed: &Item, user: &Item, used: &Use) -> bool {
        match self.memory.place_of_related_copy(user, used) {
            _ if !self.sees_service_cluster() => true,
            Some(place) => self.memory.has_related_copy(place),
            None => claimed.has_agents_finalizer(),
        }
    }

    fn sees_service_cluster(&self) -> bool {
        self.memory.feeds().all(|(_, feed)| feed.site != Site::Service || feed.is_in_sync())
    }

    /// The agent carries these to the copy. They depend only on which copies exist, so that changes nothing here.
    fn debug_values(&self, item: &Item, copies: impl Fn() -> Option<SmolStr>) -> DebugValues {
        match self.rules.holding.shown_agent(&item.key.workspace) {
            None => DebugValues::default(),
            Some(_) if item.is_deleting() || !self.sees_service_cluster() => item.debug.clone(),
            Some(agent) => [Some(agent.clone()), copies()],
        }
    }

    /// An agent without a `watch` notices neither that a Secret is being deleted, nor that it has been made again.
    /// Our hold would then last until the synced object next changes.
    fn wake(&self, item: &Item) -> Option<Step> {
        if !self.is_synced(item) || !item.is_held || item.is_deleting() || !self.sees_service_cluster() {
            return None;
        }
        let unnoticed = |used: &Use| {
            let claimed = self.memory.item(&item.key.beside(&used.address)).filter(|it| it.is_held)?;
            let has_copy = self.memory.has_related_copy(self.memory.place_of_related_copy(item, used)?);
            let is_behind = if claimed.is_deleting() { has_copy } else { !has_copy && claimed.created > item.created };
            is_behind.then_some((&claimed.uid, has_copy))
        };
        let unnoticed = Vec::from_iter(item.uses().iter().filter(|used| used.is_to_be_held).filter_map(unnoticed));
        if unnoticed.is_empty() {
            return None;
        }
        let is_last = item.finalizers.last().is_some_and(|name| self.rules.prefix.owns(name));
        let mut finalizers = item.finalizers.to_vec();
        finalizers.sort_by_key(|name| self.rules.prefix.owns(name) != is_last);
        Some(step(item, Effect::Wake, json!({"finalizers": finalizers}), unnoticed))
    }
}

fn step(item: &Item, effect: Effect, mut metadata: Value, result: impl Hash) -> Step {
    let mut goal = DefaultHasher::new();
    (&item.uid, result).hash(&mut goal);
    metadata["resourceVersion"] = item.version.as_str().into();
    let patch = json!({"metadata": metadata});
    Step { key: item.key.clone(), effect, version: item.version.clone(), patch, goal: goal.finish() }
}
