//! A *holder* is an object that has a value somewhere in its body, whoever put it there. Nothing here does I/O, and
//! nothing that leaves this module has a value in it, or a digest of one.
//!
//! `values` is what is sought. `layers` looks for it in one text, under each encoding. `body` does that for every
//! text of an object, and `holder` says what to do about a find.

mod body;
mod holder;
mod layers;
mod probes;
mod sieve;
#[cfg(test)]
mod tests;
mod values;

pub use body::{Examined, Origin, examine};
pub use holder::Holder;
pub use probes::SHORTEST;
pub use sieve::{Keeps, Sieve};
pub use values::{Sought, Values};
