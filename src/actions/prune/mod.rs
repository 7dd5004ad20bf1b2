//! `prune`: deletes copies that were left behind. Nothing else in the product deletes a user's object.

pub mod backup;
mod delete;
mod gather;
mod guards;
mod plan;

pub use delete::{Outcome, carry_out};
pub use gather::plan;
pub use guards::{Objection, Request};
pub use plan::{Entry, Plan};
