//! The API server: calls with deadlines, paged lists, watches and discovery.

mod api;
pub mod attempts;
mod connection;
mod discovery;
mod error;
pub mod kcp;
mod list;
mod mirror;
mod schema;
mod typed;
mod url;
mod watch;

pub use api::Api;
use api::{JSON, METADATA};
pub use discovery::is_established;
pub use error::{Error, found, unless_conflict};
pub use list::{Parser, object_parser};
pub use mirror::Mirror;
pub use typed::{kind_of, named};
pub use url::{Query, collection, item};
pub use watch::WatchEvent;
