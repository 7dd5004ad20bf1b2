//! What is concluded about one agent's copy.

use smol_str::SmolStr;

use super::{
    Cause, State, Unmarked,
    operators::Unproven,
    verdict::{States, Verdict},
};
use crate::{
    decision::locate::{Fit, SourceMatch},
    policy::Policy,
    record::{Evidence, Source},
};

#[derive(Clone, Debug)]
pub struct Finding {
    pub agent: Option<SmolStr>,
    /// The name of the profile by which it was found. Empty if there is none.
    pub copier: SmolStr,
    pub evidence: Option<Evidence>,
    pub source: Option<Source>,
    /// Where there is no `source`: objects that may be it.
    pub possible_sources: Vec<Source>,
    /// Where to look, if the source is or may be in another cluster.
    pub remote: Option<Box<RemoteSource>>,
    /// The path of the source's workspace in kcp, if the copy says.
    pub workspace_path: Option<SmolStr>,
    /// What the profile goes by, in words.
    pub way_to_source: Option<String>,
    /// Why it has no record. Empty if it has one.
    pub unmarked: Vec<Unmarked>,
    pub verdict: Verdict,
    /// Why its operator gives no ground that rules out an old value, where there is more to say than that.
    pub unproven: Option<Unproven>,
}

/// Where the record or the markers place a source that is not in the copy's cluster.
#[derive(Clone, Debug)]
pub struct RemoteSource {
    /// Without its kind. `cluster` is empty if the copier gives no id.
    pub stated: Source,
    policy: SmolStr,
    profile: String,
}

impl RemoteSource {
    pub(super) fn new(policy: &Policy, stated: Source) -> Box<Self> {
        Self { stated, policy: policy.name.clone(), profile: policy.profile.name.clone() }.into()
    }

    /// `policies` are those of the copy's cluster.
    pub fn policy<'a>(&self, mut policies: impl Iterator<Item = &'a Policy>) -> Option<&'a Policy> {
        policies.find(|policy| policy.name == self.policy && policy.profile.name == self.profile)
    }
}

impl Finding {
    pub fn new(verdict: impl Into<Verdict>) -> Self {
        Self {
            agent: None,
            copier: SmolStr::default(),
            evidence: None,
            source: None,
            possible_sources: Vec::new(),
            remote: None,
            workspace_path: None,
            way_to_source: None,
            unmarked: Vec::new(),
            verdict: verdict.into(),
            unproven: None,
        }
    }

    pub fn by(policy: &Policy, verdict: impl Into<Verdict>) -> Self {
        Self { agent: Some(policy.agent.clone()), copier: policy.profile.name.as_str().into(), ..Self::new(verdict) }
    }

    /// `unmarked` comes first, and takes the place of `current`.
    pub fn states(&self) -> States {
        let mut states = self.verdict.states();
        if !self.unmarked.is_empty() {
            states.retain(|state| *state != State::Current);
            states.insert(0, State::Unmarked);
        }
        states
    }

    /// Whether being in this state is something to mend.
    pub fn is_troubled_by(&self, state: State) -> bool {
        match state {
            State::Unmarked => self.unmarked.iter().any(Unmarked::needs_attention),
            _ => !state.is_healthy(),
        }
    }

    /// The sources that are in conflict over this name.
    pub fn rivals(&self) -> &[Source] {
        let rivals = self.verdict.causes().iter().find_map(|cause| match cause {
            Cause::SeveralTargeting(sources) => Some(&sources[..]),
            _ => None,
        });
        rivals.unwrap_or_default()
    }

    /// Says this instead. The named source, if any, becomes one of the possible ones.
    pub(super) fn withdraw_for(&mut self, verdict: impl Into<Verdict>) {
        self.evidence = None;
        self.remote = None;
        self.possible_sources.extend(self.source.take());
        self.verdict = verdict.into();
    }

    /// Those that can have had the version that was copied.
    pub(super) fn add_candidates(&mut self, found: &SourceMatch) {
        let fitting = found.candidates().iter().filter(|candidate| candidate.fit != Fit::OtherHistory);
        self.add_possible_sources(found.local_source().into_iter().chain(fitting.map(|candidate| &candidate.source)));
    }

    /// `sources` differ from each other.
    pub(super) fn add_possible_sources<'a>(&mut self, sources: impl Iterator<Item = &'a Source>) {
        let known: std::collections::HashSet<_> = self.possible_sources.iter().map(Source::address).collect();
        self.possible_sources.extend(sources.filter(|source| !known.contains(&source.address())).cloned());
    }
}
