use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    Holding, Reference,
    export::finalizer_prefix,
    memory::Memory,
    place::Place,
    plan::{Phase, Planner},
};
use crate::{
    cluster::{WatchEvent, object_parser},
    object::{Catalog, Kind, Object},
};

const CLEANUP: &str = "syncagent.kcp.io/cleanup";
const OURS: &str = "0.agent.kube-provenance.io/db";

fn databases() -> Kind {
    Kind::guessed("example.org/v1", "Database", true)
}

fn holding(from: &str, to: &str) -> Holding {
    let reference = Reference { from: from.into(), name_path: "spec.secret".into(), to: to.into() };
    Holding::For { agent: "db".into(), references: vec![reference] }
}

fn planner_for(holding: &Holding) -> anyhow::Result<Planner> {
    let catalog = Catalog { kinds: vec![Kind::secret(), databases()], ..Catalog::default() };
    Planner::new(holding, &catalog, &[databases().resource].into(), "0.agent.kube-provenance.io/")
}

fn planner() -> Planner {
    planner_for(&holding("databases", "secrets")).unwrap()
}

fn parsed(kind: Kind, name: &str, finalizers: &[&str], deleted: Value) -> (Kind, Object) {
    let metadata =
        json!({"namespace": "shop", "name": name, "uid": name, "finalizers": finalizers, "deletionTimestamp": deleted});
    let body = json!({"metadata": metadata, "spec": {"secret": "login"}}).to_string();
    let object = object_parser(planner().extracts(&kind))(&body).unwrap();
    (kind, object)
}

fn database(finalizers: &[&str]) -> (Kind, Object) {
    parsed(databases(), "orders", finalizers, Value::Null)
}

fn secret(finalizers: &[&str]) -> (Kind, Object) {
    parsed(Kind::secret(), "login", finalizers, Value::Null)
}

fn deleted((kind, object): (Kind, Object)) -> (Kind, Object) {
    (kind, Object { deleted_at: Some(std::num::NonZeroU32::MIN), ..object })
}

fn plan_by(planner: &Planner, objects: &[(Kind, Object)]) -> Vec<(Phase, String)> {
    let objects: Vec<_> = objects.iter().map(|(kind, object)| (kind, object)).collect();
    planner.plan(&objects).iter().map(|change| (change.phase, change.finalizers.join(" "))).collect()
}

fn plan(objects: &[(Kind, Object)]) -> Vec<(Phase, String)> {
    plan_by(&planner(), objects)
}

#[test]
fn a_referrer_is_held_before_its_secret() {
    let expected = [(Phase::HoldBound, format!("{CLEANUP} {OURS}")), (Phase::HoldClaimed, OURS.into())];
    assert_eq!(plan(&[secret(&[]), database(&[CLEANUP])]), expected);
}

#[test]
fn a_referrer_is_released_after_its_secret() {
    let expected = [(Phase::ReleaseClaimed, String::new()), (Phase::ReleaseBound, String::new())];
    assert_eq!(plan(&[deleted(database(&[OURS])), secret(&[OURS])]), expected);
}

#[test]
fn an_object_that_the_agent_does_not_manage_holds_nothing() {
    assert_eq!(plan(&[database(&[]), secret(&[])]), []);
}

#[test]
fn the_agents_finalizer_on_a_claimed_object_may_be_another_agents() {
    assert_eq!(plan(&[secret(&[CLEANUP])]), []);
}

#[test]
fn a_deleted_secret_stays_held_while_it_is_referred_to() {
    assert_eq!(plan(&[database(&[CLEANUP, OURS]), deleted(secret(&[OURS]))]), []);
}

#[test]
fn finalizers_of_another_export_or_installation_stay() {
    let others = ["1.agent.kube-provenance.io/db", "agent.kube-provenance.io/db"];
    assert_eq!(plan(&[secret(&[others[0], OURS, others[1]])]), [(Phase::ReleaseClaimed, others.join(" "))]);
}

#[test]
fn a_renamed_agent_replaces_its_finalizer() {
    let before = database(&[CLEANUP, "0.agent.kube-provenance.io/old"]);
    assert_eq!(plan(&[before]), [(Phase::HoldBound, format!("{CLEANUP} {OURS}"))]);
}

#[test]
fn holding_nothing_releases_everything() {
    let planned = plan_by(&planner_for(&Holding::Nothing).unwrap(), &[database(&[CLEANUP, OURS]), secret(&[OURS])]);
    assert_eq!(planned, [(Phase::ReleaseClaimed, String::new()), (Phase::ReleaseBound, CLEANUP.into())]);
}

#[test]
fn a_reference_that_could_strand_a_finalizer_is_refused() {
    let error = |from, to| planner_for(&holding(from, to)).err().unwrap().to_string();
    assert_eq!(error("databases", "configmaps"), "--reference: the export does not claim configmaps");
    assert_eq!(error("secrets", "secrets"), "--reference: secrets is not one of the export's own kinds");
}

#[test]
fn the_prefix_of_an_export_never_changes() {
    assert_eq!(finalizer_prefix("1x2y3z", "databases"), "8e483ac5.agent.kube-provenance.io/");
}

fn remember(memory: &mut Memory, workspace: &str, (kind, object): (Kind, Object)) {
    let place = Place { workspace: workspace.into(), namespace: object.namespace.clone() };
    memory.apply(&kind.resource, WatchEvent::Applied { item: (place, object), version: String::new() });
}

#[test]
fn a_namesake_in_another_workspace_needs_no_write() {
    let mut memory = Memory::default();
    remember(&mut memory, "one", database(&[CLEANUP, OURS]));
    remember(&mut memory, "two", secret(&[]));
    assert_eq!(memory.next_due(&planner(), &BTreeSet::new()), None);
}

#[test]
fn a_busy_workspace_waits_while_the_others_go_on() {
    let mut memory = Memory::default();
    ["one", "two"].into_iter().for_each(|workspace| remember(&mut memory, workspace, database(&[CLEANUP])));
    let mut next = |busy: &str| memory.next_due(&planner(), &[busy.into()].into()).map(|place| place.workspace);
    assert_eq!([next("one"), next("one"), next("two")], [Some("two".into()), None, Some("one".into())]);
}

#[test]
fn a_new_version_that_changes_nothing_for_a_plan_is_not_planned_again() {
    let mut memory = Memory::default();
    let (kind, object) = database(&[CLEANUP]);
    remember(&mut memory, "one", (kind.clone(), object.clone()));
    assert!(memory.next_due(&planner(), &BTreeSet::new()).is_some());
    remember(&mut memory, "one", (kind, Object { resource_version: "later".into(), ..object }));
    assert_eq!(memory.next_due(&planner(), &BTreeSet::new()), None);
}
