//! What holds for every command that reads, over seeded clusters with a copy of each profile. `RANDOM_RUNS`
//! sets how many clusters each model gets.

mod answers;
mod failures;
mod hiding;
mod installing;
mod stage;

use fastrand::Rng;

use super::copiers;
use stage::Stage;

/// Seeds on which a longer run has found a fault.
const FINDS: [u64; 6] = [84, 87, 168, 378, 412, 595];

/// Each with a generator that is seeded for it.
fn stages(default_runs: u64) -> impl Iterator<Item = (Stage, Rng)> {
    let runs = std::env::var("RANDOM_RUNS").map_or(default_runs, |runs| runs.parse().unwrap());
    let models = copiers::all();
    let usual = 0..runs * models.len() as u64;
    usual.clone().chain(FINDS.into_iter().filter(move |seed| !usual.contains(seed))).map(move |seed| {
        let mut random = Rng::with_seed(seed);
        (Stage::new(models[seed as usize % models.len()].clone(), seed, &mut random), random)
    })
}
