//! What operators' custom resources say of themselves. A copy's markers are one end of a link, and this is the
//! other: a resource names what it writes, whether that is there, absent or without markers. It also says where
//! the values come from, and how the last sync went.
//!
//! `statement` and `report` reduce one resource to that, by its profile or by the usual conventions. `index` joins
//! the statements of a cluster. `written` judges what they write, and `readers` what they read.

mod fault;
mod index;
mod keys;
mod namings;
mod owners;
mod readers;
mod report;
mod saved;
mod spec;
mod statement;
mod stores;
mod supply;
mod written;

pub use fault::{OperatorFault, Unproven};
pub use index::Operators;
pub use keys::StoreKey;
pub use owners::custom_owners;
pub use statement::Statement;
pub use stores::STORE_KINDS;
pub use supply::Supply;
