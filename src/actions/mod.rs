//! The commands that change a cluster. Each has a plan, which is a value that can be shown and tested, and an
//! executor that checks its preconditions before every write.

pub mod prune;
pub mod uninstall;
