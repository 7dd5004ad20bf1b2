//! When we may write to a copy without getting in its copier's way.
//!
//! Any write of ours moves the copy's resourceVersion. A copier that updates from its cache then gets a
//! conflict, and some never try again. So every writer of ours asks here first, for every profile, and waits
//! until the copier has nothing to do. Meanwhile the copier's own write usually carries our keys.
//!
//! `standing` says what the copier may have left to do, and `waiting` how long that keeps us off.

mod standing;
#[cfg(test)]
mod tests;
mod waiting;

pub use standing::{Progress, Standing, Upstream};
pub use waiting::{Activity, Wait};
