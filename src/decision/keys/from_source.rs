//! The keys that depend on the source: its template, `propagate`, and `remove`.

use serde_json::Value;
use smol_str::SmolStr;

use super::{Applier, Builder};
use crate::{
    decision::{
        harm::aversion_to,
        locate::locate_source,
        permission::tool_would_copy,
        plan::restore,
        reason::{KeptBecause, KeyOutcome, Skip, ValueFrom},
        view::Answer,
    },
    object::{Map, Object, names},
    policy::{Harm, is_acted_on, is_validated},
    record::{AddedKey, KeyOrigin, Source},
};

/// Go templates (external-secrets) and lodash templates (kubernetes-external-secrets).
const TEMPLATE_OPENERS: [&str; 2] = ["{{", "<%"];

impl<'a> Builder<'a> {
    fn source_object(&self, Applier { entry, policy }: Applier<'_>) -> Option<&'a Object> {
        let entry = &self.plans[entry].entry;
        let recorded = entry.source.as_ref().filter(|_| restore::may_draw_on_source(self.cx, entry))?;
        if policy.profile.locators.iter().any(|locator| policy.source_resources(locator).contains(&recorded.resource)) {
            return self.find(recorded);
        }
        // A second policy of one agent may follow the same chain of owners to another kind.
        let located = locate_source(self.cx, policy).copy()?;
        self.find(located.found.local_source().filter(|source| source.namespace == self.cx.object.namespace)?)
    }

    fn find(&self, source: &Source) -> Option<&'a Object> {
        let found = self.cx.view.get(&source.resource, &source.namespace, &source.name).found()?;
        (found.object.uid == source.uid).then_some(found.object)
    }

    pub(super) fn apply_remove(&mut self, applier: Applier<'_>) {
        let cx = self.cx;
        let policy = applier.policy;
        for map in Map::BOTH.into_iter().filter(|&map| !policy.remove[map].is_empty()) {
            let source = self.source_object(applier);
            // A key that was there before this write, and is not the source's, is the object's own.
            let was_brought_by_copier = |key: &str, value: &SmolStr| {
                cx.old_keys(map).and_then(|old| old.get(key)) != Some(value)
                    || source.map_or(!cx.is_repair(), |source| source.keys(map).get(key) == Some(value))
            };
            // Removing it would change which policies match, and so the next decision.
            let is_selected_on = |key: &str| {
                let mut others = cx.policies.iter().filter(|other| other.identities.overlap(&policy.identities));
                map == Map::Labels
                    && others.any(|other| !other.observe && other.object_selector.keys().any(|k| k == key))
            };
            let aversion = aversion_to(cx, Harm::Removal);
            let mut keys = std::mem::take(&mut self.keys[map]);
            keys.retain(|key, value| {
                let is_listed = policy.remove[map].selects(key) && !policy.control_keys.matches(key);
                let is_removed = is_listed && was_brought_by_copier(key, value) && !is_selected_on(key);
                if is_removed {
                    self.note(&policy.name, map, key, aversion.map_or(KeyOutcome::Removed, KeyOutcome::LeftOn));
                }
                !is_removed || aversion.is_some()
            });
            self.keys[map] = keys;
        }
    }

    pub(super) fn add_from_source(&mut self, applier: Applier<'_>) {
        let policy = applier.policy;
        if policy.template_paths.is_empty() && Map::BOTH.iter().all(|&map| policy.propagate[map].is_empty()) {
            return;
        }
        let source = self.source_object(applier).filter(|_| self.may_learn_from_source(applier));
        let templates =
            source.and_then(|s| policy.template_paths.iter().map(|path| s.field(path)).collect::<Option<Vec<_>>>());
        let (Some(source), Some(templates)) = (source, templates) else {
            for map in Map::BOTH.into_iter().filter(|_| self.cx.is_explained()) {
                let withheld = KeyOutcome::Withheld(KeptBecause::SourceUnavailable);
                policy.propagate[map]
                    .patterns
                    .texts()
                    .for_each(|pattern| self.note(&policy.name, map, &pattern, withheld.clone()));
            }
            // A failed look-up is no reason to drop what an earlier one found.
            let is_still_wanted = |added: &AddedKey| {
                added.from == KeyOrigin::Source
                    && (!policy.template_paths.is_empty() || policy.propagate[added.map].selects(&added.key))
            };
            return self.keep(applier.entry, KeptBecause::SourceUnavailable, is_still_wanted);
        };
        let template = templates.into_iter().find_map(<[Value]>::first);
        for map in Map::BOTH {
            for (key, value) in template.and_then(|t| t[map.field()].as_object()).into_iter().flatten() {
                match value.as_str() {
                    Some(value) => {
                        self.add_checked(applier, map, &key.into(), &value.into(), ValueFrom::SourceTemplate)
                    }
                    None => self.note(&policy.name, map, key, KeyOutcome::Skipped(Skip::InvalidValue)),
                }
            }
            self.propagate(applier, map, source);
        }
    }

    /// Outside its agent's writes, a copy learns from its source only while that still permits it.
    fn may_learn_from_source(&self, Applier { entry, policy }: Applier<'_>) -> bool {
        let is_permitted = |source| tool_would_copy(self.cx, &policy.profile, source) == Answer::Yes;
        !self.cx.is_repair() || self.plans[entry].entry.source.as_ref().is_none_or(is_permitted)
    }

    fn propagate(&mut self, applier: Applier<'_>, map: Map, source: &Object) {
        let policy = applier.policy;
        for (key, value) in source.keys(map).iter().filter(|(key, _)| policy.propagate[map].patterns.matches(key)) {
            if policy.propagate[map].selects(key) && !names::bears_data(key) && !policy.control_keys.matches(key) {
                self.add_checked(applier, map, key, value, ValueFrom::Propagation);
            } else if !names::is_ours(key) {
                self.note(&policy.name, map, key, KeyOutcome::Protected);
            }
        }
    }

    /// A source's keys are a tenant's text, and an invalid one would fail the write.
    fn add_checked(&mut self, applier: Applier<'_>, map: Map, key: &SmolStr, value: &SmolStr, from: ValueFrom) {
        let policy = applier.policy;
        let outcome = if self.is_taken(map, key, value) {
            self.loss(map, key)
        } else if policy.remove[map].selects(key) {
            KeyOutcome::Removed
        } else if TEMPLATE_OPENERS.iter().any(|opener| key.contains(opener) || value.contains(opener)) {
            KeyOutcome::Skipped(Skip::UnrenderedTemplate)
        } else if names::is_ours(key) || policy.control_keys.matches(key) || is_validated(key) {
            KeyOutcome::Skipped(Skip::ReservedKey)
        } else if from == ValueFrom::SourceTemplate && is_acted_on(key) {
            // Only an administrator may ask for one of these, by its exact name.
            KeyOutcome::Skipped(Skip::ReservedKey)
        } else if !names::is_key(key) || (map == Map::Labels && !names::is_label_value(value)) {
            KeyOutcome::Skipped(Skip::InvalidValue)
        } else {
            return self.add(applier, map, key, value, from);
        };
        self.note(&policy.name, map, key, outcome);
    }
}
