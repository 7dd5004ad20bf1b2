//! The HTTP side: the listener, `/mutate`, and the health and metrics routes.

pub mod body;
mod listener;
mod readers;
pub mod routes;
mod seats;
mod skim;

pub use listener::{Listener, Tls};
#[cfg(feature = "fuzz")]
pub use skim::Skimmer;
