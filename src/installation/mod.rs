//! Our own objects in the cluster and the access that we need: what the controller maintains, and
//! what `doctor`, `uninstall` and `rotate-key` read or remove.

pub mod ca;
pub mod keys;
pub mod lease;
pub mod lookout;
pub mod marked_kinds;
pub mod rbac;
pub mod registration;
mod removal;
pub mod seen;

pub use removal::Removal;

pub const LEASE: &str = crate::object::names::PRODUCT;
