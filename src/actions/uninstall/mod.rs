//! `uninstall`: takes everything of ours off the cluster, with no server. It searches and cleans in turns, and
//! succeeds only on a complete search that finds nothing. So a run that was interrupted can be repeated.

mod cleaner;
mod key;
mod plan;
mod records;
mod run;
mod search;

pub use plan::{Plan, Reach};
pub use run::{Left, Request, Uninstall};
