//! How a stored copy stands toward its source. The CLI and the server's counts both ask here.
//!
//! Like the decision, this has no I/O and sees the cluster through a view. `orphaned`, `untargeted`
//! and `stale` each take positive evidence, so knowing less never leads to one of them; it leads to
//! `unresolved` or `unreadable`, with the cause.
//!
//! `recorded`, `sealed` and `unrecorded` find out what an object is a copy of. `comparison` then judges it
//! against that source, and `unmatched` says what it means if there is none. `targets` starts from the sources.

mod abroad;
mod authorship;
mod cause;
mod comparison;
mod content;
mod finding;
pub mod guards;
mod recorded;
mod sealed;
mod state;
mod targets;
#[cfg(test)]
mod tests;
mod unmatched;
mod unrecorded;

use std::{cell::RefCell, collections::BTreeSet};

use smol_str::SmolStr;

use crate::{
    decision::{
        Context, World, Write,
        locate::Located,
        view::{Detail, Read},
    },
    object::{Address, Catalog, Kind, Object},
    policy::{Policy, profile::Profile},
    record::{Entry, Opened, Source},
};
pub use abroad::{Lead, Mirroring};
pub use authorship::Authorship;
pub use cause::Cause;
pub use content::{Content, Contents};
pub use finding::Finding;
pub use state::State;
pub use targets::Targets;
pub use unmatched::causes_of;

/// What there is to judge by.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub world: &'a World,
    /// Profiles by which to recognise a copy where no policy speaks of its copier.
    pub known_copiers: &'a [Policy],
    pub contents: &'a Contents,
    /// Without it, each copy's rivals are searched for, within a budget.
    pub targets: Option<&'a Targets>,
}

/// What a reader has of a cluster, at one moment.
pub struct Snapshot {
    pub catalog: Catalog,
    pub world: World,
    pub known_copiers: Vec<Policy>,
    pub contents: Contents,
    /// Set once all that can be read has been.
    pub targets: Option<Targets>,
}

impl Snapshot {
    pub fn judge(&self) -> Judge<'_> {
        let Self { world, known_copiers, contents, targets, .. } = self;
        Judge { world, known_copiers, contents, targets: targets.as_ref() }
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Policy> + Clone {
        self.world.policies.iter().chain(&self.known_copiers)
    }
}

pub struct Judgement {
    /// One for each agent; none if the object is not a copy.
    pub findings: Vec<Finding>,
    /// What was consulted. Reading what the index lacks of it may turn an unknown into an answer.
    pub reads: BTreeSet<Read>,
    /// The objects whose content was consulted.
    pub content_reads: Vec<Address>,
}

impl<'a> Judge<'a> {
    /// The policies, and then the built-in profiles.
    fn profiles(self) -> impl Iterator<Item = &'a Policy> + Clone {
        self.world.policies.iter().chain(self.known_copiers)
    }

    pub fn judge(self, kind: &Kind, object: &Object) -> Judgement {
        let inquiry = Inquiry::new(self, kind, object, Detail::Explained);
        let findings = inquiry.findings();
        Judgement { findings, reads: inquiry.cx.view.take_reads(), content_reads: inquiry.content_reads.take() }
    }
}

/// What the server says of one agent's copy.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    /// `None` without a record that opens.
    pub agent: Option<SmolStr>,
    /// As it is recorded.
    pub source: Option<Source>,
    pub states: Vec<State>,
}

/// For the server's counts and its log. Anyone may read the counts, and anyone can type markers. So no
/// state depends on what markers point at, unless the record accounts for them.
pub fn verdicts_by_metadata(world: &World, kind: &Kind, object: &Object, detail: Detail<'_>) -> Vec<Verdict> {
    let judge = Judge { world, known_copiers: &[], contents: &Contents::new(), targets: None };
    let inquiry = Inquiry::new(judge, kind, object, detail);
    let recorded = |entry: &Entry| Verdict {
        agent: Some(entry.agent.clone()),
        source: entry.source.clone(),
        states: inquiry.states_by_record(entry),
    };
    let unrecorded = |state| Verdict { agent: None, source: None, states: vec![state] };
    match &inquiry.cx.stored {
        _ if object.is_passed_through(kind) => Vec::new(),
        Opened::Entries(entries) => entries.iter().map(recorded).collect(),
        Opened::MissingKey(_) | Opened::UnknownKey | Opened::NewerFormat => vec![unrecorded(State::Unreadable)],
        Opened::Absent => Vec::from_iter(inquiry.state_by_markers_alone().map(unrecorded)),
    }
}

/// The judging of one object.
struct Inquiry<'a> {
    judge: Judge<'a>,
    cx: Context<'a>,
    content_reads: RefCell<Vec<Address>>,
}

impl<'a> Inquiry<'a> {
    fn new(judge: Judge<'a>, kind: &'a Kind, object: &'a Object, detail: Detail<'a>) -> Self {
        Self {
            judge,
            cx: Context::new(Write::repair(kind, object), judge.world, detail),
            content_reads: RefCell::default(),
        }
    }

    fn findings(&self) -> Vec<Finding> {
        let cx = &self.cx;
        let mut findings = match &cx.stored {
            _ if cx.object.is_passed_through(cx.kind) => Vec::new(),
            Opened::Entries(entries) => entries.iter().map(|entry| self.recorded(entry)).collect(),
            Opened::Absent => self.unrecorded(),
            Opened::MissingKey(_) | Opened::UnknownKey | Opened::NewerFormat => vec![self.sealed()],
        };
        self.note_conflict(&mut findings);
        findings
    }

    fn profiles(&self) -> impl Iterator<Item = &'a Policy> + Clone + use<'a> {
        self.judge.profiles()
    }

    fn note_locator(&self, located: &Located<'_>, finding: &mut Finding) {
        finding.way_to_source = self.cx.is_explained().then(|| cause::way_to_source(located.locator));
    }

    /// An object that its copier has let go of is not left behind, whatever became of the source.
    fn allow_for_detachment(&self, profile: &Profile, finding: &mut Finding) {
        if !profile.shows_detachment(&self.cx.kind.resource, self.cx.object) {
            return;
        }
        // The markers alone do not prove it: older releases of a tool may look the same.
        let is_blind = |cause: &Cause| matches!(cause, Cause::Gap(_)) || cause.state() == State::Unreadable;
        if finding.causes.iter().any(is_blind) {
            finding.causes.retain(is_blind);
        } else if finding.is_left_behind() || finding.is(State::Unresolved) {
            (finding.causes, finding.possible_sources) = (vec![Cause::CopierLetGo], Vec::new());
        }
    }
}
