//! Copies of every profile, in each state.

mod hiding;
mod lineage;
mod probing;
mod rotations;
mod rules;
mod states;
mod targets;

use serde_json::{Value, json};

use super::{Depth, Finding, Snapshot, State, Summary, findings, operators::Operators, summaries_by_metadata};
use crate::{
    decision::{
        World,
        view::{Detail, Stored},
    },
    object::Kind,
    testing::{clusters::*, copiers::Model, *},
};

fn findings_in(snapshot: &Snapshot, copy: &Value) -> Vec<Finding> {
    findings(&Operators::of(snapshot), Stored { kind: &Kind::secret(), object: &metadata_of(copy) }, Depth::Copy).0
}

/// As the server counts it.
fn summaries(world: &World, copy: &Value) -> Vec<Summary> {
    summaries_by_metadata(world, Stored { kind: &Kind::secret(), object: &metadata_of(copy) }, Detail::ResultOnly)
}

#[track_caller]
fn finding_among(model: &Model, more: &[Value]) -> Finding {
    let objects =
        [model.existing(), vec![policy(model.name, &model.spec), key_secret(), model.copy.clone()], more.to_vec()]
            .concat();
    let mut findings = findings_in(&cluster(&objects), &model.copy);
    assert_eq!(findings.len(), 1, "{}: {findings:?}", model.name);
    findings.remove(0)
}

#[track_caller]
fn finding(model: &Model) -> Finding {
    finding_among(model, &[])
}

#[track_caller]
fn assert_states(model: &Model, expected: &[State]) {
    let finding = finding(model);
    assert_eq!(finding.states()[..], *expected, "{}: {finding:?}", model.name);
}

fn codes(finding: &Finding) -> Vec<&'static str> {
    finding
        .verdict
        .causes()
        .iter()
        .map(|cause| cause.code())
        .chain(finding.unmarked.iter().map(|it| it.code()))
        .collect()
}
