//! Looks for races by system, as repair's simulation does. A consumer, kcp, and two exports' agents and providers
//! take turns on a simulated clock, around the real memory, plan, looks and agenda.
//!
//! Each scenario is played with its racing action at every tick. Then it is played once for each fault: a crash
//! before and after every write of ours, and every event delayed and dropped.

mod agent;
mod promises;
mod replica;
mod run;
mod store;

use std::time::Duration;

use promises::Broken;
use run::{Action, Run};
use store::Export::{Databases, Queues};

type Tick = u32;
const TICK: Duration = Duration::from_millis(250);
/// The racing action happens at this tick or before.
const LAST_OFFSET: Tick = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    CrashBefore(usize),
    CrashAfter(usize),
    /// The watch stalls at this event, and says nothing.
    Delay(usize),
    /// The watch fails at this event, and later lists again.
    Drop(usize),
}

/// Each can be taken out, to show that the simulation notices.
#[derive(Clone, Copy, PartialEq)]
enum Safeguard {
    Barrier,
    Waking,
    Hold,
}

#[derive(Clone, Default)]
struct Scenario {
    /// These come to rest before the rest begins.
    given: Vec<Action>,
    first: Vec<Action>,
    racing: Vec<Action>,
    agents_lack_watch: bool,
    without: Option<Safeguard>,
}

/// The first broken promise, with the run that shows it.
fn explore(scenario: &Scenario) -> Result<(), (Broken, String)> {
    let play =
        |offset, fault| Run::play(scenario, offset, fault).map_err(|it| (it, format!("offset {offset}, {fault:?}")));
    (0..LAST_OFFSET).try_for_each(|offset| play(offset, Fault::None).map(drop))?;
    let faultless = play(LAST_OFFSET, Fault::None)?;
    let crashes = (1..=faultless.writes).flat_map(|write| [Fault::CrashBefore(write), Fault::CrashAfter(write)]);
    let mishaps = (1..=faultless.events).flat_map(|event| [Fault::Delay(event), Fault::Drop(event)]);
    crashes.chain(mishaps).try_for_each(|fault| play(LAST_OFFSET, fault).map(drop))
}

/// Two objects of one export and one of the other name one Secret.
fn shared(first: &[Action], racing: &[Action]) -> Scenario {
    let orders = [(Databases, "a"), (Databases, "b"), (Queues, "q")].map(|(export, name)| Action::Create(export, name));
    let given = [Action::CreateSecret("login"), Action::CreateSecret("other")].into_iter().chain(orders).collect();
    Scenario { given, first: first.into(), racing: racing.into(), ..Scenario::default() }
}

fn replacement() -> Scenario {
    shared(&[Action::Create(Databases, "c")], &[Action::ReplaceSecret])
}

/// Only the agent whose object is deleted looks at the Secret, and it takes off the finalizer that both rely on.
fn one_agent_lets_go_first() -> Scenario {
    Scenario { agents_lack_watch: true, ..shared(&[Action::DeleteSecret], &[Action::Delete(Queues, "q")]) }
}

#[track_caller]
fn assert_promises_hold(scenario: Scenario) {
    assert_eq!(explore(&scenario), Ok(()));
}

#[track_caller]
fn what_breaks(scenario: Scenario, without: Safeguard) -> Broken {
    explore(&Scenario { without: Some(without), ..scenario }).unwrap_err().0
}

#[test]
fn a_shared_secret_can_be_replaced_while_another_object_comes() {
    assert_promises_hold(replacement());
}

#[test]
fn it_can_be_replaced_although_the_agents_have_no_watch() {
    assert_promises_hold(Scenario { agents_lack_watch: true, ..shared(&[], &[Action::ReplaceSecret]) });
}

#[test]
fn a_shared_secret_leaves_no_copy_when_one_agent_lets_go_first() {
    assert_promises_hold(one_agent_lets_go_first());
}

#[test]
fn an_object_that_takes_anothers_place_goes_on_holding() {
    assert_promises_hold(shared(&[Action::Delete(Queues, "q")], &[Action::Create(Queues, "r")]));
}

#[test]
fn a_deleted_binding_strands_no_secret_that_was_named_before() {
    assert_promises_hold(shared(&[Action::Name(Queues, "q", "other")], &[Action::DeleteBinding(Queues)]));
}

#[test]
fn a_binding_that_is_deleted_at_once_strands_nothing() {
    let first = [Action::Create(Queues, "r"), Action::Name(Queues, "r", "other")];
    assert_promises_hold(shared(&first, &[Action::DeleteBinding(Queues)]));
}

#[test]
fn a_deleted_workspace_goes() {
    assert_promises_hold(shared(&[Action::SetDebug(true)], &[Action::DeleteWorkspace]));
}

#[test]
fn a_withdrawn_claim_is_reported_and_holds_up_no_deletion() {
    assert_promises_hold(shared(&[Action::WithdrawClaim(Queues)], &[Action::Delete(Queues, "q")]));
}

#[test]
fn debug_mode_comes_and_goes_without_a_loop() {
    assert_promises_hold(shared(&[Action::SetDebug(true)], &[Action::SetDebug(false)]));
}

#[test]
fn without_the_barrier_a_secret_is_released_early() {
    assert!(matches!(what_breaks(replacement(), Safeguard::Barrier), Broken::EarlyRelease(_)));
}

#[test]
fn without_waking_the_agent_a_replacement_is_stuck() {
    let scenario = Scenario { agents_lack_watch: true, ..shared(&[], &[Action::ReplaceSecret]) };
    assert!(matches!(what_breaks(scenario, Safeguard::Waking), Broken::Stuck(_)));
}

#[test]
fn without_the_hold_a_copy_is_left_behind() {
    assert!(matches!(what_breaks(one_agent_lets_go_first(), Safeguard::Hold), Broken::Orphan(_)));
}
