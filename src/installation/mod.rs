//! Our own objects in the cluster and the access that we need: what the controller maintains, and
//! what `doctor`, `uninstall` and `rotate-key` read or remove.

pub mod ca;
pub mod keys;
pub mod lookout;
pub mod marked_kinds;
pub mod rbac;
pub mod registration;
mod removal;
pub mod seen;

use k8s_openapi::api::coordination::v1::Lease;

use crate::{
    cluster::{Api, Error, found},
    object::names,
};
pub use removal::Removal;

pub const LEASE: &str = names::PRODUCT;

pub async fn get_lease(api: &Api, namespace: &str) -> Result<Option<Lease>, Error> {
    found(api.get_typed(namespace, LEASE).await)
}
