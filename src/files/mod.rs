//! Files in place of a cluster: policies, manifests, `kubectl get -o yaml` dumps and `audit`'s exceptions.

mod document;
mod exceptions;
mod json;
mod objects;
mod parse;
mod place;
mod read;
mod reduce;
mod transcode;

pub use document::Document;
pub use exceptions::read_exceptions;
pub use objects::{Files, with_fields};
pub use place::Error;
pub use read::{Folders, expand, parse, read, read_dump, read_policies, read_settings, read_sifted};
pub use reduce::ConfigText;
