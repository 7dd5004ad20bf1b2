//! An object as the resources that name it or own it see it. This adds to what its own record and markers say.

use std::collections::HashSet;

use super::{
    fault::{Fault, OperatorFault, Unproven},
    index::Operators,
    namings::{Naming, Namings, is_undisclosed},
    owners,
    saved::allow_for_saved_copy,
    statement::Statement,
};
use crate::{
    consumers::CONSUMED,
    decision::view::{Gap, Lookup, Stored},
    judge::{
        Cause, Depth, Finding, Ground, HOME, Needs, State,
        bodies::{Body, BodyView},
        verdict::Verdict,
    },
    object::Address,
    record::{Evidence, Source},
};

impl Operators<'_> {
    /// Returns what more the findings now rest on.
    pub fn amend(&self, copy: Stored<'_>, findings: &mut Vec<Finding>, depth: Depth) -> Needs {
        let view = self.snapshot.view();
        let bodies = depth.bodies(self.snapshot);
        let address = copy.address();
        let namings = self.namings(&address, Some(copy.object));
        if namings.all.iter().any(|naming| naming.terms.carries_metadata) {
            findings.retain(|finding| !may_be_inherited(finding));
        }
        for finding in findings.iter_mut() {
            self.check_name(copy, finding);
        }
        link_to_each(&namings, copy, findings);
        // Whoever only merges keys into an object has not made it.
        let only_merges = |finding: &Finding| namings.behind(finding).is_some_and(|it| it.is_shared && !it.is_owner);
        if findings.iter().all(only_merges) {
            findings.splice(..0, owners::judge(self.snapshot, &view, copy, depth));
        }
        let rivals = namings.rivals();
        for finding in findings {
            owners::name_unfound_owner(self.snapshot, copy, finding);
            allow_for_saved_copy(self, &bodies, copy, finding);
            let naming = namings.behind(finding);
            if let Some(statement) = naming.map(|it| it.by.statement).or_else(|| self.statement_behind(copy, finding)) {
                let is_idle = || statement.targets.iter().any(|it| it.terms.is_idle && it.may_be(&address));
                let is_frozen = naming.map_or_else(is_idle, |naming| naming.terms.is_frozen);
                self.add_report(statement, &address, finding, is_frozen.then_some(Unproven::Frozen));
            }
            match naming {
                Some(naming) => self.check_spec(naming, &address, finding),
                None => self.add_former_writers(&bodies, copy, finding),
            }
            if let Some(rivals) = rivals.as_ref().filter(|_| naming.is_some_and(|it| !it.is_shared)) {
                finding.verdict.add(Cause::SeveralTargeting(rivals.clone()));
            }
            self.snapshot.explain_gaps(&mut finding.verdict, &HOME);
        }
        Needs { reads: view.take_reads(), ..bodies.take_needs() }
    }

    /// For an address at which no object was found: one finding for each resource that should have made it.
    pub fn judge_absent(&self, address: &Address) -> (Vec<Finding>, Needs) {
        let view = self.snapshot.view();
        let namings = self.namings(address, None);
        let rivals = namings.rivals();
        let finding = |Naming { by, is_shared, .. }: Naming<'_, '_>| {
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
            rivals.iter().filter(|_| !is_shared).for_each(|it| verdict.add(Cause::SeveralTargeting(it.clone())));
            self.snapshot.explain_gaps(&mut verdict, &HOME);
            Finding { source: Some(source), ..Finding::by(by.policy, verdict) }
        };
        let due = namings.all.into_iter().filter(|naming| naming.is_due);
        (due.map(finding).collect(), Needs { reads: view.take_reads(), ..Needs::default() })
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
        let is_named = targets.iter().any(|target| target.may_be(&copy.address()));
        match unread_field {
            Some(_) if finding.verdict.is_unknown() => {}
            Some(field) => {
                finding.verdict.add(Cause::Gap(Gap::MissingField { object: object.address(), field: field.clone() }))
            }
            None if states_such_copies && !is_named => finding.verdict.add(fault(object, Fault::NamesAnother)),
            None => {}
        }
    }

    fn check_spec(&self, naming: Naming<'_, '_>, copy: &Address, finding: &mut Finding) {
        let Some(wanted) = naming.terms.spec.as_ref().filter(|_| naming.is_owner) else { return };
        let spec = self.snapshot.statements.get(copy).and_then(|statement| statement.spec.as_ref());
        if spec.is_some_and(|spec| !spec.has_all_of(wanted)) {
            finding.verdict.add(fault(&naming.by.statement.object, Fault::SpecNotPassedOn));
        }
    }

    /// Whether the object's field managers could name a resource that wrote it, and names it no longer.
    pub fn may_have_a_former_writer(&self, copy: &Address, finding: &Finding) -> bool {
        is_undisclosed(finding) && self.by_field_manager.contains_key(copy.namespace.as_str())
    }

    /// Anyone can write under any name, so these are only possible sources.
    fn add_former_writers(&self, bodies: &BodyView<'_>, copy: Stored<'_>, finding: &mut Finding) {
        if self.may_have_a_former_writer(&copy.address(), finding)
            && let Some(writers) = self.by_field_manager.get(copy.object.namespace.as_str())
            && let Body::Read(by) = bodies.authorship(copy)
        {
            finding.add_possible_sources(by.managers.keys().filter_map(|it| writers.get(it.as_str())).copied());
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

/// Makes sure that a finding stands for each resource, unless one already stands for its rival.
fn link_to_each(namings: &Namings<'_, '_>, copy: Stored<'_>, findings: &mut Vec<Finding>) {
    let linked = HashSet::<usize>::from_iter(findings.iter().flat_map(|finding| namings.positions_behind(finding)));
    let mut is_taken = linked.iter().any(|i| !namings.all[*i].is_shared);
    let mut added = Vec::new();
    for (_, naming) in namings.all.iter().enumerate().filter(|(i, _)| !linked.contains(i)) {
        if naming.is_shared || !std::mem::replace(&mut is_taken, true) {
            added.extend(link_to(*naming, namings, copy, findings));
        }
    }
    findings.append(&mut added);
}

/// Returns a new finding, unless one of the object's own can stand for this resource.
fn link_to(naming: Naming<'_, '_>, all: &Namings<'_, '_>, copy: Stored<'_>, own: &mut [Finding]) -> Option<Finding> {
    let source = &naming.by.statement.object;
    let is_confirmed = naming.is_confirmed_by(copy);
    let verdict: Verdict = match (is_confirmed, naming.is_owner) {
        (_, true) => Ground::OwnerExists.into(),
        (true, false) => Ground::SourceExists.into(),
        (false, false) => fault(source, Fault::MarkersLacking).into(),
    };
    let linked = Finding {
        evidence: is_confirmed.then_some(Evidence::Inferred),
        source: Some(source.clone()),
        way_to_source: Some("the resource that names it".into()),
        ..Finding::by(naming.by.policy, verdict)
    };
    // The same tool's markers that lead nowhere are outweighed by a resource that wants the object now.
    let is_open = |it: &&mut Finding| {
        it.copier == linked.copier && (it.source.is_none() || it.verdict.is_left_behind()) && all.behind(it).is_none()
    };
    let Some(open) = own.iter_mut().find(is_open) else { return Some(linked) };
    let agent = open.agent.take().or(linked.agent.clone());
    *open = Finding { agent, unmarked: std::mem::take(&mut open.unmarked), ..linked };
    None
}
