//! Debug mode's plain keys, which name the agent and the source for anyone to read.

use smol_str::SmolStr;

use super::{Applier, Builder};
use crate::{
    decision::{
        harm::aversion_to,
        locate::marker_digest,
        plan::{EntryPlan, KeyUpdate, restore},
        reason::{KeyOutcome, ValueFrom},
    },
    object::{Map, Object, names},
    policy::{Harm, Policy, profile::Method},
    record::Entry,
};

/// An entry in plain words, under the names that debug mode gives it.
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

impl Builder<'_> {
    pub(super) fn add_debug_keys(&mut self) {
        let plans = self.plans;
        let Some(asking) = plans.iter().find(|plan| self.is_in_debug_mode(plan)) else { return };
        let policy = asking.policies.iter().find(|policy| policy.debug).map(|policy| &policy.name);
        let policy = policy.or(asking.entry.policies.first()).cloned().unwrap_or_default();
        if let Some(aversion) = aversion_to(self.cx, Harm::PlainKeys) {
            return self.note(&policy, Map::Annotations, names::AGENT, KeyOutcome::LeftOff(aversion));
        }

        // There is one set of plain keys. It shows an agent that knows its source, and of several
        // the one whose markers the object carries.
        let shown = plans
            .iter()
            .min_by_key(|plan| (plan.entry.source.is_none(), plans.len() > 1 && !self.has_markers_of(plan)));
        let Some(shown) = shown else { return };
        let may_name_source = self.may_name_source(&shown.entry);
        for (key, value) in plain_keys(&shown.entry).filter(|(key, _)| may_name_source || *key == names::AGENT) {
            self.keys.annotations.set(SmolStr::new_static(key), value.into());
            self.note(&policy, Map::Annotations, key, KeyOutcome::Set(ValueFrom::DebugMode));
        }
        let mut changing: Vec<_> =
            plans.iter().enumerate().filter(|(_, plan)| plan.key_update != KeyUpdate::NoChange).collect();
        changing.sort_by_key(|(_, plan)| shown.entry.agent != plan.entry.agent);
        changing.retain(|(_, plan)| self.may_name_source(&plan.entry));
        for (entry, plan) in changing {
            plan.policies.iter().for_each(|&policy| self.add_profiles_debug_keys(Applier { entry, policy }));
        }
    }

    fn is_in_debug_mode(&self, plan: &EntryPlan<'_>) -> bool {
        let is_asked_for = plan.policies.iter().any(|policy| policy.debug);
        let is_private = |name| self.cx.policy(name).is_some_and(|policy| !policy.debug);
        let is_restored_with_it = self.cx.stored.entries().is_empty()
            && self.is_shown_already(&plan.entry)
            && !plan.entry.policies.iter().all(|name| is_private(name));
        let was_on = self.cx.old_annotation(names::AGENT).is_some() || is_restored_with_it;
        match plan.key_update {
            KeyUpdate::Sync => is_asked_for,
            KeyUpdate::NoRetract => is_asked_for || was_on,
            KeyUpdate::NoChange => is_asked_for && was_on,
        }
    }

    /// Markers that the record does not account for may be from a write that we missed, and from another source.
    /// What they point at must not matter, since a tenant can type them.
    pub(super) fn may_name_source(&self, entry: &Entry) -> bool {
        let cx = self.cx;
        let is_accounted_for = |digest| self.plans.iter().any(|plan| plan.entry.markers == digest);
        let policies = entry.policies.iter().filter_map(|name| cx.policy(name));
        // An import's digest covers its request, which we may be unable to see.
        let is_by_markers =
            |policy: &&Policy| !policy.profile.locators.iter().any(|l| matches!(l.method, Method::Import { .. }));
        let mut digests = policies
            .filter(is_by_markers)
            .filter_map(|policy| marker_digest(cx, &policy.profile, cx.object))
            .peekable();
        let has_other_markers = entry.source.is_some() && digests.peek().is_some() && !digests.any(is_accounted_for);
        !has_other_markers && (restore::may_draw_on_source(cx, entry) || self.is_shown_already(entry))
    }

    /// Whether the object has the entry's plain keys already. A restore changes only the evidence.
    fn is_shown_already(&self, entry: &Entry) -> bool {
        let shows = |object: &Object| {
            let mut keys = plain_keys(entry).filter(|(key, _)| *key != names::EVIDENCE);
            keys.all(|(key, value)| object.annotations.get(key).is_some_and(|shown| shown == value))
        };
        shows(self.cx.object) || self.cx.old.is_some_and(shows)
    }

    fn has_markers_of(&self, plan: &EntryPlan<'_>) -> bool {
        plan.policies
            .iter()
            .any(|policy| marker_digest(self.cx, &policy.profile, self.cx.object) == Some(plan.entry.markers))
    }

    /// Some profiles repeat the source under the copier's own prefix.
    fn add_profiles_debug_keys(&mut self, applier: Applier<'_>) {
        let entry = &self.plans[applier.entry].entry;
        for (key, ours) in applier.policy.profile.debug_keys.with_our_names() {
            let Some((_, value)) = plain_keys(entry).find(|(plain, _)| *plain == ours) else { continue };
            let is_listed = self.entries.iter().flat_map(|entry| &entry.keys).any(|added| added.key == key);
            if !is_listed && !self.was_written_by_copier(key, value) {
                self.keys.annotations.remove(key);
                self.add(applier, Map::Annotations, &key.into(), &value.into(), ValueFrom::DebugMode);
            }
        }
    }

    /// A value that a tenant planted on a stub was not, and is overwritten.
    fn was_written_by_copier(&self, key: &str, true_value: &str) -> bool {
        let Some(value) = self.keys.annotations.get(key) else { return false };
        let is_in_this_write = self.cx.old_annotation(key) != Some(value);
        let was_left_alone_before =
            self.cx.old_annotation(names::SOURCE_NAME).is_some() && self.cx.added_keys().all(|added| added.key != key);
        value == true_value || is_in_this_write || was_left_alone_before
    }
}
