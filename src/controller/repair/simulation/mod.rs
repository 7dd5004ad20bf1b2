//! Looks for races by system. Admission, two replicas' watches, repair and a copier that never retries take
//! turns on a simulated clock, around the real decision, tracker and queue.
//!
//! Each scenario is played with its racing action at every tick. Then, with that action at a tick that the seed
//! picks, it is played once for each fault: a crash before and after every write, and every event delayed,
//! overtaken and dropped. The promises are checked at each write and at the end.
//!
//! A request takes no time here. So the moment between repair's last look and its write is not explored.

mod copier;
mod leader;
mod promises;
mod replica;
mod run;
mod scenarios;
mod store;

use std::time::Duration;

use fastrand::Rng;

use promises::Broken;
use run::Run;
use scenarios::Scenario;
use store::{Mishap, Tick};

const TICK: Duration = Duration::from_millis(250);
const PATIENCE: Tick = 8;
/// The racing action happens before this, and so at any point of repair's wait and of its writes.
const OFFSETS: Tick = 2 * PATIENCE;
const MISHAPS: [Mishap; 3] = [Mishap::Delay(1), Mishap::Delay(2 * PATIENCE), Mishap::Drop(PATIENCE)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    /// Both replicas die just before this write reaches the API server, or just after it is stored.
    CrashBefore(usize),
    CrashAfter(usize),
    OnEvent(usize, Mishap),
}

/// Each can be taken out, to show that the simulation notices.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Safeguard {
    Patience,
    LastLookAtSource,
    Barrier,
    InvalidPolicyKeeps,
}

/// The first broken promise, with the run that shows it.
fn explore(scenario: &Scenario, seeds: u64, without: Option<Safeguard>) -> Result<(), (Broken, String)> {
    for seed in 0..seeds {
        let play = |offset, fault| {
            Run::play(scenario, offset, seed, fault, without)
                .map_err(|broken| (broken, format!("seed {seed}, offset {offset}, {fault:?}")))
        };
        (0..OFFSETS).try_for_each(|offset| play(offset, Fault::None).map(drop))?;

        let offset = Rng::with_seed(seed).u32(..OFFSETS);
        let faultless = play(offset, Fault::None)?;
        let crashes = (1..=faultless.writes).flat_map(|write| [Fault::CrashBefore(write), Fault::CrashAfter(write)]);
        let mishaps = (1..=faultless.network.deliveries).flat_map(|event| MISHAPS.map(|it| Fault::OnEvent(event, it)));
        crashes.chain(mishaps).try_for_each(|fault| play(offset, fault).map(drop))?;
    }
    Ok(())
}

#[track_caller]
fn assert_promises_hold(scenario: Scenario) {
    let seeds = std::env::var("RANDOM_RUNS").map_or(1, |runs| runs.parse().unwrap());
    assert_eq!(explore(&scenario, seeds, None), Ok(()));
}

#[track_caller]
fn what_breaks(scenario: Scenario, without: Safeguard) -> Broken {
    explore(&scenario, 8, Some(without)).unwrap_err().0
}

#[test]
fn a_propagated_key_costs_no_rotation() {
    assert_promises_hold(scenarios::propagation());
}

#[test]
fn a_changed_policy_costs_no_rotation() {
    assert_promises_hold(scenarios::changed_policy());
}

#[test]
fn backfill_costs_no_rotation() {
    assert_promises_hold(scenarios::backfill());
}

#[test]
fn a_deleted_policy_costs_no_rotation() {
    assert_promises_hold(scenarios::deleted_policy());
}

#[test]
fn opting_out_costs_no_rotation() {
    assert_promises_hold(scenarios::opt_out());
}

#[test]
fn a_copy_at_the_end_of_a_long_queue_gets_its_rotation() {
    assert_promises_hold(scenarios::long_queue());
}

#[test]
fn copies_follow_a_source_that_moves() {
    assert_promises_hold(scenarios::moved_source());
}

#[test]
fn typos_release_nothing() {
    assert_promises_hold(scenarios::typos());
}

#[test]
fn a_replaced_referrer_goes_on_holding() {
    assert_promises_hold(scenarios::replaced_referrer());
}

#[test]
fn a_referrer_that_comes_in_time_holds() {
    assert_promises_hold(scenarios::returning_referrer());
}

#[test]
fn a_renamed_agent_goes_on_holding() {
    assert_promises_hold(scenarios::renamed_agent());
}

#[test]
fn a_replaced_policy_goes_on_holding() {
    assert_promises_hold(scenarios::replaced_policy());
}

#[test]
fn without_patience_a_rotation_is_lost() {
    assert!(matches!(what_breaks(scenarios::propagation(), Safeguard::Patience), Broken::LostUpdate(_)));
}

#[test]
fn without_the_last_look_at_the_source_a_rotation_is_lost() {
    assert!(matches!(what_breaks(scenarios::changed_policy(), Safeguard::LastLookAtSource), Broken::LostUpdate(_)));
}

#[test]
fn if_an_invalid_policy_keeps_nothing_a_secret_is_released_early() {
    assert!(matches!(what_breaks(scenarios::typos(), Safeguard::InvalidPolicyKeeps), Broken::EarlyRelease(_)));
}

#[test]
fn without_the_barrier_a_secret_is_released_early() {
    assert!(matches!(what_breaks(scenarios::returning_referrer(), Safeguard::Barrier), Broken::EarlyRelease(_)));
}
