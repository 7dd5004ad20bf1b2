//! Links and what could not be seen, for people and for programs.

mod json;
mod notes;
mod table;

pub use json::{ConsumerJson, FinalizerJson, Items, LinkJson, Reason, ReferenceJson};
pub use notes::{note_exceptions, note_limits, warn};
pub use table::{Format, coloured_states, render, states_text};
