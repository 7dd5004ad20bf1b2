//! From planned entries to labels and annotations.

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    Skip,
    case::Case,
    family,
    locate::{self, Lead},
    permit,
    plan::{Pace, Plan},
};
use crate::{
    object::{Keys, Map, Object, names},
    policy::{ByMap, Policy, is_validated},
    record::{AddedKey, Digest, Entry, KeyOrigin, Source, Subject},
};

/// Bounds the record, and the work that a source with endless keys can cause.
const MAX_KEYS_PER_AGENT: usize = 256;
/// Go templates (external-secrets) and lodash templates (kubernetes-external-secrets).
const TEMPLATE_OPENERS: [&str; 2] = ["{{", "<%"];

/// The provenance in plain words, under the names that debug mode gives it.
pub fn plain_keys(entry: &Entry) -> impl Iterator<Item = (&'static str, &str)> {
    let source = entry.source.iter().flat_map(|source| {
        [
            (names::SOURCE_KIND, source.kind.as_str()),
            (names::SOURCE_NAMESPACE, &source.namespace),
            (names::SOURCE_NAME, &source.name),
            (names::SOURCE_UID, &source.uid),
            (names::SOURCE_VERSION, &source.version),
            (names::SOURCE_CLUSTER, &source.cluster),
        ]
    });
    let evidence = entry.evidence.map(|evidence| (names::EVIDENCE, evidence.as_str()));
    [(names::AGENT, entry.agent.as_str())]
        .into_iter()
        .chain(evidence)
        .chain(source)
        .filter(|(_, value)| !value.is_empty())
}

/// For a write that may not change our marks: puts back what the stored object has.
pub fn reset(case: &Case<'_>, skips: &mut Vec<Skip>) -> Option<ByMap<Keys>> {
    if case.is_repair() {
        return None;
    }
    let mut keys = ByMap::build(|map| case.object.keys(map).clone());
    for key in case.inherited_debug_keys().filter(|key| case.old_annotation(key) != case.object.annotations.get(key)) {
        keys.annotations.remove(key);
    }
    Map::BOTH.into_iter().for_each(|map| keys[map].retain(|key, _| !names::is_ours(key)));
    let Some(old) = case.old else { return Some(keys) };

    let mut restore = |map: Map, key: &SmolStr, value: &SmolStr, replaces: bool| {
        if !replaces && keys[map].contains(key) {
            return;
        }
        keys[map].remove(key);
        if map == Map::Annotations && keys[map].bytes() + key.len() + value.len() > names::MAX_ANNOTATION_BYTES {
            return skips.push(Skip::SizeLimit);
        }
        keys[map].set(key.clone(), value.clone());
    };
    // The record goes first, since it matters most if room is short.
    if let Some(record) = old.annotations.get(names::RECORD) {
        restore(Map::Annotations, &SmolStr::new_static(names::RECORD), record, true);
    }
    for map in Map::BOTH {
        old.keys(map).ours().take(MAX_KEYS_PER_AGENT).for_each(|(key, value)| restore(map, key, value, false));
    }
    for added in case.stored.entries().iter().flat_map(|entry| &entry.keys) {
        if let Some(value) = added.value_in(old.keys(added.map)) {
            restore(added.map, &added.key, value, added.from == KeyOrigin::Debug);
        }
    }
    Some(keys)
}

/// The keys and the record for these plans, or `None` if not even the record has room.
pub fn mark(case: &Case<'_>, plans: &[Plan<'_>], skips: &mut Vec<Skip>) -> Option<(ByMap<Keys>, Vec<Entry>)> {
    let entries = plans.iter().map(|plan| Entry { keys: Vec::new(), ..plan.entry.clone() }).collect();
    let mut marks = Marks { case, plans, keys: case.own().clone(), entries, skips };

    let adding = plans.iter().enumerate().filter(|(_, plan)| plan.pace != Pace::Quiet);
    let mut applied: Vec<_> =
        adding.flat_map(|(i, plan)| plan.policies.iter().map(move |&policy| (i, policy))).collect();
    applied.sort_by_key(|(_, policy)| &policy.name);
    applied.iter().for_each(|&(i, policy)| marks.remove(i, policy));
    for (i, plan) in plans.iter().enumerate().filter(|(_, plan)| plan.pace != Pace::Follow) {
        // Debug keys name the source, so they are written afresh whenever a policy is there to do it.
        marks.keep(i, |added| added.from != KeyOrigin::Debug || plan.policies.is_empty());
    }
    for &(i, policy) in &applied {
        marks.add_template(i, policy);
        marks.add_from_source(i, policy);
    }
    plans.iter().for_each(|plan| marks.add_version_labels(plan));
    if plans.iter().any(|plan| is_debug(case, plan)) {
        marks.add_debug_keys();
    }
    marks.seal()?;
    Some((marks.keys, marks.entries))
}

fn is_debug(case: &Case<'_>, plan: &Plan<'_>) -> bool {
    let (is_asked, was) =
        (plan.policies.iter().any(|policy| policy.debug), case.old_annotation(names::AGENT).is_some());
    match plan.pace {
        Pace::Follow => is_asked,
        Pace::Frozen => is_asked || was,
        Pace::Quiet => is_asked && was,
    }
}

struct Marks<'a> {
    case: &'a Case<'a>,
    plans: &'a [Plan<'a>],
    keys: ByMap<Keys>,
    /// One for each plan.
    entries: Vec<Entry>,
    skips: &'a mut Vec<Skip>,
}

impl<'a> Marks<'a> {
    /// Whatever is there already wins.
    fn add(&mut self, agent: usize, map: Map, key: &SmolStr, value: &SmolStr, from: KeyOrigin) {
        let listed = &mut self.entries[agent].keys;
        if self.keys[map].contains(key) {
            return;
        }
        if listed.len() >= MAX_KEYS_PER_AGENT && from != KeyOrigin::Debug {
            return self.skips.push(Skip::TooManyKeys);
        }
        listed.push(AddedKey { map, key: key.clone(), digest: Digest::of(value), from });
        self.keys[map].set(key.clone(), value.clone());
    }

    /// Carries earlier keys over, from the stored object if the writer dropped them.
    fn keep(&mut self, agent: usize, wanted: impl Fn(&AddedKey) -> bool) {
        let case = self.case;
        for added in self.plans[agent].entry.keys.iter().filter(|added| wanted(added)) {
            let value =
                added.value_in(case.object.keys(added.map)).or_else(|| added.value_in(case.old_keys(added.map)?));
            match value {
                Some(value) => self.add(agent, added.map, &added.key, value, added.from),
                // Unlisting it would be a write, which such an entry must not cause.
                None if self.plans[agent].pace == Pace::Quiet => self.entries[agent].keys.push(added.clone()),
                None => {}
            }
        }
    }

    fn source_of(&self, agent: usize, policy: &Policy) -> Option<&'a Object> {
        let recorded = self.plans[agent].entry.source.as_ref()?;
        let can_be = |locator| policy.source_resources(locator).contains(&recorded.resource.as_str());
        if policy.profile.locators.iter().any(can_be) {
            return self.find(recorded);
        }
        // A second policy of one agent may follow the same chain to another owner.
        match locate::sight(self.case, policy)?.lead {
            Lead::Stated(source) | Lead::Likely(source) if source.namespace == self.case.object.namespace => {
                self.find(&source)
            }
            _ => None,
        }
    }

    fn find(&self, source: &Source) -> Option<&'a Object> {
        let table = self.case.world.index.table(&source.resource)?;
        table.get(&source.namespace, &source.name).filter(|object| object.uid == source.uid)
    }

    fn remove(&mut self, agent: usize, policy: &Policy) {
        for map in Map::BOTH.into_iter().filter(|&map| !policy.remove[map].is_empty()) {
            // What was there before this write, and is not the source's, is the object's own.
            let source = self.source_of(agent, policy);
            let is_brought = |key: &str, value: &SmolStr| {
                self.case.old_keys(map).and_then(|old| old.get(key)) != Some(value)
                    || source.map_or(!self.case.is_repair(), |source| source.keys(map).get(key) == Some(value))
            };
            // Removing it would change which policies match, and so the next decision.
            let is_selected_on = |key: &str| {
                let mut others =
                    self.case.world.policies.iter().filter(|other| other.identities.overlap(&policy.identities));
                map == Map::Labels
                    && others.any(|other| !other.observe && other.object_selector.keys().any(|k| k == key))
            };
            let mut keys = std::mem::take(&mut self.keys[map]);
            keys.retain(|key, value| {
                let is_listed = policy.remove[map].selects(key) && !policy.own_keys.matches(key);
                !(is_listed && is_brought(key, value) && !is_selected_on(key))
            });
            self.keys[map] = keys;
        }
    }

    fn add_template(&mut self, agent: usize, policy: &Policy) {
        for map in Map::BOTH {
            policy.template[map].iter().for_each(|(key, value)| self.add(agent, map, key, value, KeyOrigin::Policy));
        }
    }

    fn add_from_source(&mut self, agent: usize, policy: &Policy) {
        if policy.template_paths.is_empty() && Map::BOTH.iter().all(|&map| policy.propagate[map].is_empty()) {
            return;
        }
        // A copy that its source has let go of learns nothing more from it.
        let is_withdrawn = || {
            self.plans[agent]
                .entry
                .source
                .as_ref()
                .is_some_and(|source| permit::is_withdrawn(self.case, policy, source))
        };
        let source = self.source_of(agent, policy).filter(|_| !(self.case.is_repair() && is_withdrawn()));
        let templates =
            source.and_then(|s| policy.template_paths.iter().map(|path| s.field(path)).collect::<Option<Vec<_>>>());
        let (Some(source), Some(templates)) = (source, templates) else {
            // A failed look-up is no reason to drop what an earlier one found.
            let has_template = !policy.template_paths.is_empty();
            return self.keep(agent, |k| {
                k.from == KeyOrigin::Source && (has_template || policy.propagate[k.map].selects(&k.key))
            });
        };
        let template = templates.into_iter().find_map(<[Value]>::first);
        for map in Map::BOTH {
            for (key, value) in template.and_then(|t| t[map.field()].as_object()).into_iter().flatten() {
                match value.as_str() {
                    Some(value) => self.add_checked(agent, policy, map, &key.into(), &value.into()),
                    None => self.skips.push(Skip::InvalidValue),
                }
            }
            let is_wanted = |key: &str| {
                policy.propagate[map].selects(key) && !names::bears_data(key) && !policy.own_keys.matches(key)
            };
            for (key, value) in source.keys(map).iter().filter(|(key, _)| is_wanted(key)) {
                self.add_checked(agent, policy, map, key, value);
            }
        }
    }

    fn add_checked(&mut self, agent: usize, policy: &Policy, map: Map, key: &SmolStr, value: &SmolStr) {
        if self.keys[map].contains(key) || policy.remove[map].selects(key) {
            return;
        }
        if TEMPLATE_OPENERS.iter().any(|opener| key.contains(opener) || value.contains(opener)) {
            self.skips.push(Skip::UnrenderedTemplate);
        } else if names::is_ours(key) || policy.own_keys.matches(key) || is_validated(key) {
            self.skips.push(Skip::ReservedKey);
        } else if !names::is_key(key) || (map == Map::Labels && !names::is_label_value(value)) {
            self.skips.push(Skip::InvalidValue);
        } else {
            self.add(agent, map, key, value, KeyOrigin::Source);
        }
    }

    fn add_version_labels(&mut self, plan: &Plan<'_>) {
        if plan.policies.is_empty() {
            for (key, value) in
                self.case.old_keys(Map::Labels).into_iter().flat_map(Keys::ours).take(names::LABELS.len())
            {
                self.keys.labels.set(key.clone(), value.clone());
            }
        }
        plan.policies.iter().for_each(|policy| family::label(self.case, policy, &mut self.keys.labels));
    }

    fn add_debug_keys(&mut self) {
        let plans = self.plans;
        let (index, object) = (&self.case.world.index, self.case.object);
        let fits = |plan: &Plan<'_>| {
            plan.policies.iter().any(|policy| locate::markers(index, policy, object) == Some(plan.entry.markers))
        };
        let shown = plans.iter().min_by_key(|plan| (plan.entry.source.is_none(), plans.len() > 1 && !fits(plan)));
        for (key, value) in shown.into_iter().flat_map(|plan| plain_keys(&plan.entry)) {
            self.keys.annotations.set(SmolStr::new_static(key), value.into());
        }
        let mut writers: Vec<_> = plans.iter().enumerate().filter(|(_, plan)| plan.pace != Pace::Quiet).collect();
        writers.sort_by_key(|(_, plan)| shown.is_none_or(|shown| shown.entry.agent != plan.entry.agent));
        for (agent, plan) in writers {
            for (key, twin) in plan.policies.iter().flat_map(|policy| policy.profile.debug_keys.twins()) {
                let Some((_, value)) = plain_keys(&plan.entry).find(|(plain, _)| *plain == twin) else { continue };
                let is_listed = self.entries.iter().flat_map(|entry| &entry.keys).any(|added| added.key == key);
                if !is_listed && !self.is_the_copiers(key, value) {
                    self.keys.annotations.remove(key);
                    self.add(agent, Map::Annotations, &key.into(), &value.into(), KeyOrigin::Debug);
                }
            }
        }
    }

    /// Whether a debug key under the copier's prefix was written by the copier. One that a tenant
    /// planted on a stub is not, and is overwritten.
    fn is_the_copiers(&self, key: &str, truth: &str) -> bool {
        let Some(value) = self.keys.annotations.get(key) else { return false };
        let is_in_this_write = self.case.old_annotation(key) != Some(value);
        let was_left_before =
            self.case.old_annotation(names::SOURCE_NAME).is_some() && self.case.claims().all(|claim| claim.key != key);
        value == truth || is_in_this_write || was_left_before
    }

    /// Adds the record, shedding other additions until the annotations fit.
    fn seal(&mut self) -> Option<()> {
        if self.entries.is_empty() {
            return Some(());
        }
        let case = self.case;
        self.entries.iter_mut().for_each(|entry| entry.keys.sort_by(|a, b| (a.map, &a.key).cmp(&(b.map, &b.key))));
        loop {
            let unchanged = case.old_annotation(names::RECORD).filter(|_| self.entries == case.stored.entries());
            let subject = Subject { kind: case.kind, object: case.object };
            let record = unchanged.cloned().or_else(|| case.world.keys.seal(subject, &self.entries))?;
            self.keys.annotations.set(SmolStr::new_static(names::RECORD), record);
            if self.keys.annotations.bytes() <= names::MAX_ANNOTATION_BYTES {
                return Some(());
            }
            self.skips.push(Skip::SizeLimit);
            self.shed()?;
        }
    }

    /// Gives up the largest added annotation, else the plain keys, else a label's place in the record.
    fn shed(&mut self) -> Option<()> {
        let size = |added: &AddedKey| (added.map, self.keys[added.map].get(&added.key).map(SmolStr::len));
        let largest = self.entries.iter().flat_map(|entry| &entry.keys).max_by_key(|added| size(added)).cloned();
        if largest.as_ref().is_none_or(|added| added.map == Map::Labels) && self.keys.annotations.contains(names::AGENT)
        {
            self.keys.annotations.retain(|key, _| !names::is_ours(key));
            return Some(());
        }
        let largest = largest?;
        self.keys[largest.map].remove(&largest.key);
        self.entries.iter_mut().for_each(|entry| entry.keys.retain(|added| *added != largest));
        Some(())
    }
}
