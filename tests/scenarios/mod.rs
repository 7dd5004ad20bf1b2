//! Stories that `tests/copiers` plays with the real replicator, and the default suite with its recorded writes.

mod clean_up;
mod rotation;
pub mod wishes;

pub use clean_up::clean_up;
pub use rotation::rotation;

use crate::support::Cluster;

pub trait Stage {
    fn cluster(&self) -> &Cluster;

    /// Returns once the replicator has done all that it will do about the writes so far.
    fn catch_up(&self);

    fn kill_replicator(&self);
}
