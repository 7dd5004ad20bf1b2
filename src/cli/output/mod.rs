//! Links and what could not be seen, for people and for programs.

pub mod holdups;
mod json;
mod keepers;
mod notes;
mod remedies;
mod table;

pub use json::{ConsumerJson, FinalizerJson, Items, LinkJson, Reason, ReferenceJson};
pub use keepers::about_keepers;
pub use notes::{expiries, limits, note_exceptions, note_limits, warn, warnings};
pub use remedies::{Discreet, HolderJson, RemedyJson, Shell};
pub use table::{Format, Structured, coloured_states, render, states_text};
