//! What holds for every command that reads, over seeded clusters with a copy of each profile. `RANDOM_RUNS`
//! sets how many clusters each model gets.

mod answers;
mod failures;
mod hiding;
mod stage;

use fastrand::Rng;

use super::copiers;
use stage::Stage;

/// Each with a generator that is seeded for it.
fn stages(default_runs: u64) -> impl Iterator<Item = (Stage, Rng)> {
    let runs = std::env::var("RANDOM_RUNS").map_or(default_runs, |runs| runs.parse().unwrap());
    let models = copiers::all();
    (0..runs * models.len() as u64).map(move |seed| {
        let mut random = Rng::with_seed(seed);
        (Stage::new(models[seed as usize % models.len()].clone(), seed, &mut random), random)
    })
}
