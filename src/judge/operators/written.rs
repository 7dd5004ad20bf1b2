//! An object as the resources that name it or own it see it. This adds to what its own record and markers say.

use std::sync::Arc;

use super::{
    fault::{Fault, OperatorFault, Unproven},
    index::{Naming, Operators},
    owners,
    saved::allow_for_saved_copy,
    statement::Statement,
};
use crate::{
    consumers::CONSUMED,
    decision::view::{Gap, Lookup, Stored},
    judge::{Cause, Depth, Finding, Ground, HOME, Needs, State, verdict::Verdict},
    object::Address,
    policy::profile::{Locator, Method},
    record::{Evidence, Source},
};

impl Operators<'_> {
    /// Returns what more the findings now rest on.
    pub fn amend(&self, copy: Stored<'_>, findings: &mut Vec<Finding>, depth: Depth) -> Needs {
        let view = self.snapshot.view();
        let bodies = depth.bodies(self.snapshot);
        let namings = self.namings(&copy.address());
        if namings.iter().any(|naming| naming.terms.carries_metadata) {
            findings.retain(|finding| !may_be_inherited(finding));
        }
        for finding in findings.iter_mut() {
            self.check_name(copy, finding);
        }
        for naming in &namings {
            link_to(*naming, &namings, copy, findings);
        }
        if findings.is_empty() {
            findings.extend(owners::judge(self.snapshot, &view, copy, depth));
        }
        let rivals = rivals_among(&namings);
        for finding in findings {
            allow_for_saved_copy(self, &bodies, copy, finding);
            let naming = namings.iter().find(|naming| stands_for(finding, **naming, copy));
            if let Some(statement) = naming.map(|it| it.by.statement).or_else(|| self.statement_behind(copy, finding)) {
                let is_frozen = naming.is_some_and(|naming| naming.terms.is_frozen);
                self.add_report(statement, &copy.address(), finding, is_frozen.then_some(Unproven::Frozen));
            }
            if let Some(rivals) = rivals.as_ref().filter(|_| naming.is_some_and(|it| !it.terms.is_shared)) {
                finding.verdict.add(Cause::SeveralTargeting(rivals.clone()));
            }
            self.snapshot.explain_gaps(&mut finding.verdict, &HOME);
        }
        Needs { reads: view.take_reads(), ..bodies.take_needs() }
    }

    /// For an address at which no object was found: one finding for each resource that should have made it.
    pub fn judge_absent(&self, address: &Address) -> (Vec<Finding>, Needs) {
        let view = self.snapshot.view();
        let mut namings = self.namings(address);
        namings.retain(|naming| self.is_due(*naming));
        let rivals = rivals_among(&namings);
        let finding = |Naming { by, terms }: Naming<'_, '_>| {
            let source = by.statement.object.clone();
            let mut verdict = Verdict::from(match view.get(&address.resource, &address.namespace, &address.name) {
                Lookup::Unknown(gap) => Cause::Gap(gap),
                Lookup::Absent | Lookup::Found(_) => fault(&source, Fault::NotMade),
            });
            let faults = by.statement.report.faults(&address.namespace, self.snapshot.now);
            faults
                .into_iter()
                .filter(|it| matches!(it, Fault::Failed(_)))
                .for_each(|it| verdict.add(fault(&source, it)));
            rivals.iter().filter(|_| !terms.is_shared).for_each(|it| verdict.add(Cause::SeveralTargeting(it.clone())));
            self.snapshot.explain_gaps(&mut verdict, &HOME);
            Finding { source: Some(source), ..Finding::by(by.policy, verdict) }
        };
        (namings.into_iter().map(finding).collect(), Needs { reads: view.take_reads(), ..Needs::default() })
    }

    /// That of the very object that the finding names. An operator's status says little of a Pod or a Service.
    fn statement_behind(&self, copy: Stored<'_>, finding: &Finding) -> Option<&Statement> {
        let source = finding.source.as_ref().filter(|source| source.cluster.is_empty())?;
        let is_concerned =
            CONSUMED.contains(&copy.kind.resource.as_str()) || self.resources.contains_key(&source.address());
        self.snapshot.statements.get(&source.address()).filter(|it| is_concerned && it.object.uid == source.uid)
    }

    /// A source that says what it writes has left behind whatever it does not name.
    fn check_name(&self, copy: Stored<'_>, finding: &mut Finding) {
        let Some(statement) = self.statement_behind(copy, finding).filter(|_| !is_closed(finding)) else { return };
        let Statement { object, unread_field, targets, .. } = statement;
        let states_such_copies = self.snapshot.description_of(&object.resource).is_some_and(|described| {
            described.writes.iter().any(|write| write.resource.as_deref().unwrap_or("secrets") == copy.kind.resource)
        });
        // The profile's permits say whether a selector still takes the namespace in.
        let is_named = targets.iter().any(|target| {
            (&target.resource, &target.name) == (&copy.kind.resource, &copy.object.name)
                && (target.namespaces.contains(&copy.object.namespace) || !target.namespace_selectors.is_empty())
        });
        match unread_field {
            Some(_) if finding.verdict.is_unknown() => {}
            Some(field) => {
                finding.verdict.add(Cause::Gap(Gap::MissingField { object: object.address(), field: field.clone() }))
            }
            None if states_such_copies && !is_named => finding.verdict.add(fault(object, Fault::NamesAnother)),
            None => {}
        }
    }

    /// `obstacle` is why even a good report would prove nothing.
    pub(super) fn add_report(&self, by: &Statement, copy: &Address, finding: &mut Finding, obstacle: Option<Unproven>) {
        if is_closed(finding) {
            return;
        }
        let faults = by.report.faults(&copy.namespace, self.snapshot.now);
        let is_its_copy =
            finding.source.as_ref().is_some_and(|it| (it.address(), &it.uid) == (by.object.address(), &by.object.uid))
                && !finding.verdict.is_unknown();
        match obstacle.map_or_else(|| by.report.proves_a_sync(), Err) {
            _ if !faults.is_empty() || !is_its_copy => {}
            Ok(()) => finding.verdict.add(Ground::OperatorSynced),
            Err(why) => finding.unproven = Some(why),
        }
        faults.into_iter().for_each(|what| finding.verdict.add(fault(&by.object, what)));
    }
}

pub(super) fn fault(resource: &Source, what: Fault) -> Cause {
    Cause::Operator(OperatorFault { resource: resource.clone(), what }.into())
}

/// Whether its source is done with it, so that nothing which the source says now is about it.
fn is_closed(finding: &Finding) -> bool {
    finding.verdict.is_left_behind() || finding.verdict.is(State::Detached)
}

/// Markers that lead nowhere, on an object that gets its metadata from another.
fn may_be_inherited(finding: &Finding) -> bool {
    !finding.unmarked.is_empty() && (finding.source.is_none() || finding.verdict.is_left_behind())
}

/// `None` unless several each claim the whole object.
fn rivals_among(namings: &[Naming<'_, '_>]) -> Option<Arc<[Source]>> {
    let rivals = namings.iter().filter(|naming| !naming.terms.is_shared).map(|it| it.by.statement.object.clone());
    Some(Arc::from_iter(rivals)).filter(|rivals: &Arc<[Source]>| rivals.len() > 1)
}

fn is_owned_by(naming: Naming<'_, '_>, copy: Stored<'_>) -> bool {
    let uid = &naming.by.statement.object.uid;
    copy.object.owners.iter().any(|owner| owner.uid == *uid && !uid.is_empty())
}

/// Whether the finding is about this resource's work. An import owns a copy whose source is another object.
fn stands_for(finding: &Finding, naming: Naming<'_, '_>, copy: Stored<'_>) -> bool {
    let address = naming.by.statement.object.address();
    finding.source.iter().chain(&finding.possible_sources).any(|it| it.cluster.is_empty() && it.address() == address)
        || (finding.copier == naming.by.policy.profile.name && is_owned_by(naming, copy) && !is_undisclosed(finding))
}

fn is_undisclosed(finding: &Finding) -> bool {
    finding.source.is_none() && finding.verdict.causes().contains(&Cause::SourceUndisclosed)
}

/// Whether the object shows that this resource's operator writes it.
fn points_back(naming: Naming<'_, '_>, copy: Stored<'_>) -> bool {
    let Naming { by, terms } = naming;
    let goes_by_markers = |locator: &Locator| !matches!(locator.method, Method::Owner(_) | Method::Import { .. });
    terms.is_markerless
        || is_owned_by(naming, copy)
        || terms.invited_by.as_ref().is_some_and(|key| copy.object.annotations.get(key).is_some())
        || by.policy.profile.locators_for(copy.object).any(goes_by_markers)
}

/// Makes sure that a finding stands for this resource, unless one already stands for its rival.
fn link_to(naming: Naming<'_, '_>, all: &[Naming<'_, '_>], copy: Stored<'_>, findings: &mut Vec<Finding>) {
    let is_linked = |naming: &Naming<'_, '_>| findings.iter().any(|finding| stands_for(finding, *naming, copy));
    let has_lost = !naming.terms.is_shared && all.iter().any(|rival| !rival.terms.is_shared && is_linked(rival));
    if is_linked(&naming) || has_lost {
        return;
    }
    let source = &naming.by.statement.object;
    let points_back = points_back(naming, copy);
    // The record may name another source, which only the key would show.
    if let Some(sealed) = findings.iter_mut().find(|it| points_back && it.verdict.causes() == [Cause::RecordSealed])
        && !naming.terms.is_markerless
    {
        return sealed.add_possible_sources([source].into_iter());
    }
    let verdict: Verdict = match (points_back, is_owned_by(naming, copy)) {
        (_, true) => Ground::OwnerExists.into(),
        (true, false) => Ground::SourceExists.into(),
        (false, false) => fault(source, Fault::MarkersLacking).into(),
    };
    let linked = Finding {
        evidence: points_back.then_some(Evidence::Inferred),
        source: Some(source.clone()),
        way_to_source: Some("the resource that names it".into()),
        ..Finding::by(naming.by.policy, verdict)
    };
    // The same tool's markers that lead nowhere are outweighed by a resource that wants the object now.
    let is_open = |it: &&mut Finding| {
        it.copier == linked.copier
            && (it.source.is_none() || it.verdict.is_left_behind())
            && !all.iter().any(|other| stands_for(it, *other, copy))
    };
    match findings.iter_mut().find(is_open) {
        Some(open) => {
            let agent = open.agent.take().or(linked.agent.clone());
            *open = Finding { agent, unmarked: std::mem::take(&mut open.unmarked), ..linked };
        }
        None => findings.push(linked),
    }
}
