//! `prune`: deletes copies that were left behind. Nothing else in the product deletes a user's object.

pub mod backup;
mod delete;
mod gather;
mod guards;
mod keepers;
mod objection;
mod outcome;
mod plan;
mod recheck;
mod request;
mod saved;

pub use delete::carry_out;
pub use gather::plan;
pub use objection::Objection;
pub use outcome::{Outcome, Outcomes};
pub use plan::Plan;
pub use request::{Listed, Options, Request};
pub use saved::SavedPlan;
