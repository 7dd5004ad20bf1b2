//! What the links of a cluster come to: which are shown, and whether the audit passes.

use super::{Link, State, Unseen, exceptions::Exceptions};

/// What the person who audits has asked for.
#[derive(Default)]
pub struct Criteria {
    /// Empty for all.
    pub shown: Vec<State>,
    /// Empty for whatever needs attention among the copies that are shown.
    pub fail_on: Vec<State>,
    pub exceptions: Exceptions,
}

/// What was found in one cluster.
pub struct Evidence {
    pub links: Vec<Link>,
    /// Why there may be more copies.
    pub unseen: Vec<Unseen>,
    /// Why more copies may be missing or in conflict.
    pub unknown_targets: Vec<Unseen>,
    /// A kind that a policy covers could not be listed.
    pub lacks_a_covered_kind: bool,
}

pub struct Audit {
    /// Those that are shown come first.
    pub links: Vec<Link>,
    shown: usize,
    pub unseen: Vec<Unseen>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    NeedsAttention,
    /// It could not do what it is for.
    Failed,
}

impl Audit {
    pub fn shown(&self) -> &[Link] {
        &self.links[..self.shown]
    }

    pub fn hidden(&self) -> &[Link] {
        &self.links[self.shown..]
    }
}

impl Criteria {
    /// It passes only if all could be seen, and no copy fails.
    pub fn judge(&self, Evidence { mut links, mut unseen, unknown_targets, lacks_a_covered_kind }: Evidence) -> Audit {
        if self.asks_about(State::Missing) || self.asks_about(State::Conflict) {
            unseen.extend(unknown_targets.into_iter().filter(|doubt| !self.exceptions.accept(doubt)));
        }
        for link in &mut links {
            link.exception = self.exceptions.excuse(link, &self.failures_of(link));
        }
        // Links are large, so they are neither cloned nor sorted through a buffer.
        links.sort_by_cached_key(|link| (!self.shows(link), link.object.namespace.clone()));
        let shown = links.partition_point(|link| self.shows(link));

        // A copy that cannot be judged may be in the very state that was asked for.
        let unreported = if self.fail_on.is_empty() { &links[shown..] } else { &links };
        let unjudged = unreported.iter().filter(|link| link.exception.is_none() && link.is_unknown()).count();
        unseen.extend((unjudged > 0).then_some(Unseen::States(unjudged)));

        let counting = if self.fail_on.is_empty() { &links[..shown] } else { &links };
        let has_failure = counting.iter().any(|link| link.exception.is_none() && !self.failures_of(link).is_empty());
        let outcome = match has_failure || !unseen.is_empty() || self.exceptions.expired().next().is_some() {
            _ if lacks_a_covered_kind => Outcome::Failed,
            true => Outcome::NeedsAttention,
            false => Outcome::Passed,
        };
        Audit { links, shown, unseen, outcome }
    }

    fn shows(&self, link: &Link) -> bool {
        self.shown.is_empty() || link.is_in_any(&self.shown)
    }

    /// A copy that cannot be judged may be in any state, so it always fails.
    pub fn failures_of(&self, link: &Link) -> Vec<State> {
        let fails = |state: &State| match self.fail_on.as_slice() {
            [] => link.is_troubled_by(*state),
            named => state.is_unknown() || named.contains(state),
        };
        link.states().into_iter().filter(fails).collect()
    }

    fn asks_about(&self, state: State) -> bool {
        self.fail_on.contains(&state)
            || self.shown.contains(&state)
            || (self.fail_on.is_empty() && self.shown.is_empty())
    }
}
