//! A *consumer* is an object with a field that refers to a Secret or a ConfigMap. A program can also read
//! one through the API, which no field shows. So finding none never means that an object is unused.

mod fields;
mod referrers;
mod restart;
#[cfg(test)]
mod tests;
mod uses;

pub use fields::Mention;
pub use referrers::{Consumer, Referrer, Referrers};
pub use restart::{Age, Restart, Uptake};
pub use uses::{CONSUMED, Use, kinds_referring_to, uses};
