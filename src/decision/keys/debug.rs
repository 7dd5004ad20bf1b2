//! Debug mode's plain keys, which name the agent and the source for anyone to read.

use smol_str::SmolStr;

use super::{Applier, Builder};
use crate::{
    decision::{
        harm::aversion_to,
        locate::marker_digest,
        plan::{EntryPlan, KeyUpdate},
        reason::{KeyOutcome, ValueFrom},
    },
    object::{Map, names},
    policy::Harm,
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
        for (key, value) in shown.into_iter().flat_map(|plan| plain_keys(&plan.entry)) {
            self.keys.annotations.set(SmolStr::new_static(key), value.into());
            self.note(&policy, Map::Annotations, key, KeyOutcome::Set(ValueFrom::DebugMode));
        }
        let mut changing: Vec<_> =
            plans.iter().enumerate().filter(|(_, plan)| plan.key_update != KeyUpdate::NoChange).collect();
        changing.sort_by_key(|(_, plan)| shown.is_none_or(|shown| shown.entry.agent != plan.entry.agent));
        for (entry, plan) in changing {
            plan.policies.iter().for_each(|&policy| self.add_profiles_debug_keys(Applier { entry, policy }));
        }
    }

    fn is_in_debug_mode(&self, plan: &EntryPlan<'_>) -> bool {
        let is_asked_for = plan.policies.iter().any(|policy| policy.debug);
        let was_on = self.cx.old_annotation(names::AGENT).is_some();
        match plan.key_update {
            KeyUpdate::Sync => is_asked_for,
            KeyUpdate::NoRetract => is_asked_for || was_on,
            KeyUpdate::NoChange => is_asked_for && was_on,
        }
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
