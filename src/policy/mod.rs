//! The ProvenancePolicy: its schema, its validation, and the form in which decisions read it.

mod aversions;
mod by_map;
mod compile;
mod compiled;
mod constraints;
pub mod crd;
mod identities;
mod keys;
mod lists;
mod patterns;
pub mod profile;
mod protected;
mod retention;
mod selector;
pub mod spec;
mod territory;
#[cfg(test)]
mod tests;
mod validator;
mod warnings;

use std::sync::LazyLock;

use crate::object::Catalog;
pub use aversions::{AVERSIONS, Aversion, Harm, Parent, annotations_that_bar_plain_keys};
pub use by_map::{ByMap, KeyLists};
pub use compile::{compile, compile_as_stored, compile_stored, known_copiers, lacks_referrer_kind};
pub use compiled::{Activation, Finalizers, Need, Policy, Problem, Reference, Role, StatedPath};
pub use identities::{
    CONTROLLER_ACCOUNT_PREFIX, CONTROLLER_MANAGER, EVERYONE, Identities, User, WORKLOAD_CHILDREN, WORKLOADS,
};
pub use lists::{ListCompiler, ListField, list_fields};
pub use patterns::Patterns;
pub use protected::{KeyList, is_acted_on, is_validated};
pub use retention::{lookup_keys, pruning, retention};
pub use selector::Selector;

/// [`known_copiers`], for any cluster.
pub static KNOWN_COPIERS: LazyLock<Vec<Policy>> =
    LazyLock::new(|| known_copiers(&Catalog { is_partial: true, ..Catalog::default() }));
