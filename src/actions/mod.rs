//! The commands that lead to a change in a cluster. Each has a plan, which is a value that can be shown and tested.
//! `init` leaves its plan to kubectl. The others have an executor that checks its preconditions before every write.

pub mod init;
pub mod prune;
pub mod uninstall;
