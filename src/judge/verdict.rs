//! How a copy stands toward its source.

use smallvec::{SmallVec, smallvec};

use super::{Cause, Ground, State};

pub type States = SmallVec<[State; 8]>;

/// It can be made only from a ground or a cause, and no cause leaves it but for another. So a verdict with
/// nothing against it has a ground.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    grounds: SmallVec<[Ground; 8]>,
    causes: Vec<Cause>,
}

impl From<Ground> for Verdict {
    fn from(ground: Ground) -> Self {
        Self { grounds: smallvec![ground], causes: Vec::new() }
    }
}

impl From<Cause> for Verdict {
    fn from(cause: Cause) -> Self {
        Self { grounds: SmallVec::new(), causes: vec![cause] }
    }
}

impl Verdict {
    /// `None` without a cause.
    pub fn against(causes: impl IntoIterator<Item = Cause>) -> Option<Self> {
        causes.into_iter().map(Self::from).reduce(Self::and)
    }

    pub fn and(mut self, more: impl Into<Self>) -> Self {
        self.add(more);
        self
    }

    pub fn add(&mut self, more: impl Into<Self>) {
        let Self { grounds, causes } = more.into();
        self.grounds.extend(grounds);
        self.grounds.sort();
        self.causes.reserve_exact(causes.len());
        self.causes.extend(causes);
    }

    pub fn restate_causes(&mut self, restate: impl Fn(&Cause) -> Option<Cause>) {
        for cause in &mut self.causes {
            if let Some(restated) = restate(cause) {
                *cause = restated;
            }
        }
    }

    pub fn grounds(&self) -> &[Ground] {
        &self.grounds
    }

    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    pub fn states(&self) -> States {
        let mut states = States::new();
        for state in self.causes.iter().map(Cause::state) {
            if !states.contains(&state) {
                states.push(state);
            }
        }
        if states.is_empty() {
            states.push(if self.grounds.contains(&Ground::CopierLetGo) { State::Detached } else { State::Current });
        }
        states
    }

    pub fn is(&self, state: State) -> bool {
        self.states().contains(&state)
    }

    pub fn is_unknown(&self) -> bool {
        self.causes.iter().any(|cause| cause.state().is_unknown())
    }

    /// Whether it says that no source wants this copy.
    pub fn is_left_behind(&self) -> bool {
        self.is(State::Orphaned) || self.is(State::Untargeted)
    }
}
