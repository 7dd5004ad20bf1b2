//! The checks of `doctor`: each link of the path from a write to a patch, and how to mend it.

mod agents;
mod check;
mod examine;
mod kcp_provider;
mod path;
mod published;
mod rbac;
mod records;
mod secrets;
mod sight;
mod stranger;

pub use check::Finding;
pub use examine::examine;
