//! A *consumer* is an object that refers to a Secret or a ConfigMap. Kinds are an open set, so besides the fields
//! that we know, every value is searched for the name. A program can also read an object through the API with no
//! reference at all. So finding none never means that an object is unused.

mod exposure;
mod fields;
mod history;
mod known;
mod names;
mod node_cache;
mod pod;
mod pointer;
mod reach;
mod referrers;
mod restart;
mod search;
mod selectors;
#[cfg(test)]
mod tests;
mod values;
mod wanted;
mod words;

pub use exposure::{Exposure, Reading};
pub use history::History;
pub use known::{has_known_fields, has_pod_spec, kinds_with_known_fields, objects_taken_by};
pub use names::Vocabulary;
pub use pod::has_ended;
pub use pointer::{CONSUMED, Match, Pick, Pointer, compile_pattern};
pub use reach::{Reach, is_built_in};
pub use referrers::{Consumer, Referrer, Referrers};
pub use restart::{Restart, Uptake};
pub use search::Search;
