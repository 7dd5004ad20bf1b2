//! A release on a real node. `scripts/test-node` runs these, one at a time, in a network namespace of its own.

mod guest;
mod readers;
mod registry;
mod release;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "each target uses a part")]
mod support;

use std::{env, path::PathBuf};

/// A file in the folder that a variable names.
fn given(variable: &str, file: &str) -> PathBuf {
    let folder = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; see CONTRIBUTING.md"));
    let path = PathBuf::from(folder).join(file);
    assert!(path.exists(), "{} is missing; see CONTRIBUTING.md", path.display());
    path
}
