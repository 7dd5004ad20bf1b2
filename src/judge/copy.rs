//! The way in: from one stored object to its findings.

use smol_str::SmolStr;

use super::{
    Finding, HOME, Needs, Snapshot, State, bodies::BodyView, inquiry::Inquiry, operators::Operators, recorded, sealed,
    stubs, targets, unrecorded, verdict::States,
};
use crate::{
    decision::{
        World,
        locate::marker_digest,
        view::{Detail, Stored},
    },
    policy::Policy,
    record::{Entry, Opened, Source},
    syncagent::WORKSPACE_PATH,
};

/// How far a judgement goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Only to learn where a copy comes from. No body is asked for, so its verdict is not one to show.
    Lineage,
    /// Its rivals are searched for, within a budget.
    Copy,
    /// Every source has been listed, so [`Targets`](super::Targets) adds the rivals afterwards.
    Cluster,
}

impl Depth {
    pub(super) fn bodies(self, snapshot: &Snapshot) -> BodyView<'_> {
        BodyView::new((self != Self::Lineage).then_some(&snapshot.bodies))
    }
}

/// One for each agent; none if the object is not a copy. Also returns what they rest on.
pub fn findings(operators: &Operators<'_>, copy: Stored<'_>, depth: Depth) -> (Vec<Finding>, Needs) {
    let snapshot = operators.snapshot;
    let inquiry = Inquiry::new(snapshot, copy, depth.bodies(snapshot));
    let is_passed_through = copy.object.is_passed_through(copy.kind);
    let mut findings = match &inquiry.cx.stored {
        _ if is_passed_through => Vec::new(),
        Opened::Entries(entries) => entries.iter().map(|entry| recorded::judge(&inquiry, entry)).collect(),
        _ => unrecorded::judge(&inquiry),
    };
    stubs::add_findings(&inquiry, &mut findings);
    if depth == Depth::Copy {
        targets::search_for_rivals(&inquiry, &mut findings);
    }
    for finding in &mut findings {
        snapshot.explain_gaps(&mut finding.verdict, &HOME);
        finding.workspace_path =
            finding.remote.as_ref().and_then(|_| copy.object.annotations.get(WORKSPACE_PATH).cloned());
    }
    let mut needs = operators.amend(copy, &mut findings, depth);
    if inquiry.cx.has_unreadable_record() && !is_passed_through {
        sealed::amend(&inquiry, &mut findings);
    }
    needs.add(inquiry.take_needs());
    (findings, needs)
}

/// What the server says of one agent's copy.
#[derive(Debug, PartialEq)]
pub struct Summary {
    /// `None` without a record that opens.
    pub agent: Option<SmolStr>,
    /// As it is recorded.
    pub source: Option<Source>,
    pub states: States,
}

/// For the server's counts and its log. Anyone may read the counts, and anyone can type markers. So no
/// state depends on what markers point at, unless the record accounts for them.
pub fn summaries_by_metadata(world: &World, copy: Stored<'_>, detail: Detail<'_>) -> Vec<Summary> {
    let inquiry = Inquiry::by_metadata(world, copy, detail);
    let recorded = |entry: &Entry| Summary {
        agent: Some(entry.agent.clone()),
        source: entry.source.clone(),
        states: states_by_record(&inquiry, entry),
    };
    let unrecorded = |state| Summary { agent: None, source: None, states: States::from_slice(&[state]) };
    match &inquiry.cx.stored {
        _ if copy.object.is_passed_through(copy.kind) => Vec::new(),
        Opened::Entries(entries) => entries.iter().map(recorded).collect(),
        Opened::MissingKey(_) | Opened::UnknownKey | Opened::NewerFormat => vec![unrecorded(State::Unreadable)],
        Opened::Absent => {
            let state = inquiry.claims().first().map(|claim| detached_or(copy, claim.policy, State::Unmarked));
            Vec::from_iter(state.or_else(|| stubs::state_by_metadata(&inquiry)).map(unrecorded))
        }
    }
}

/// A copy whose markers have changed is not judged by them. Repair records them if their source permits it.
fn states_by_record(inquiry: &Inquiry<'_>, entry: &Entry) -> States {
    let cx = &inquiry.cx;
    let Some(policy) = recorded::listed_policy(cx, entry) else { return States::from_slice(&[State::Unresolved]) };
    if marker_digest(cx, &policy.profile, cx.object).is_some_and(|digest| digest != entry.markers) {
        return States::from_slice(&[detached_or(inquiry.copy(), policy, State::Unresolved)]);
    }
    let mut findings = [recorded::judge(inquiry, entry)];
    targets::search_for_rivals(inquiry, &mut findings);
    findings[0].states()
}

fn detached_or(copy: Stored<'_>, policy: &Policy, otherwise: State) -> State {
    if policy.profile.shows_detachment(&copy.kind.resource, copy.object) { State::Detached } else { otherwise }
}
