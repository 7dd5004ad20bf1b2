//! `init`: whole policies for what the user asks, and the roles that they need.
//!
//! A stored policy is the starting point for its tool's, and only a flag changes it. So applying the plan undoes
//! nothing that an earlier run or the user chose.

mod choices;
mod draft;
mod first;
mod gather;
mod manifest;
mod note;
mod notes;
mod owner;
mod plan;
mod published;
mod role;
mod territory;
#[cfg(test)]
mod tests;

pub use choices::{ACCOUNTS, Choices, RESOURCES, Setting};
pub use gather::{Scope, gather};
pub use note::Note;
pub use plan::plan;
