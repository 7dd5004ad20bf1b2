//! The docs: their links lead somewhere, and their `console` blocks show what the commands print.

mod flag_reference;
mod links;
mod tasks;

use std::{fs, os::unix::fs::symlink};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::support::*;

/// Each has a test of its own, with a cluster.
const NEED_A_CLUSTER: [&str; 9] = [
    "docs/clean-up.md",
    "docs/kcp.md",
    "docs/leak.md",
    "docs/not-mine.md",
    "docs/restore.md",
    "docs/roll-out.md",
    "docs/rotation.md",
    "docs/try.md",
    "docs/wishes/",
];

/// Each with its text.
fn pages() -> Vec<(String, String)> {
    let root = repository("");
    let in_docs = WalkDir::new(root.join("docs")).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    let others = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "certs/README.md"].map(repository);
    let paths = in_docs.chain(others).filter(|path| path.extension().is_some_and(|it| it == "md"));
    paths
        .map(|path| (path.strip_prefix(&root).unwrap().display().to_string(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn every_page_that_needs_no_cluster_shows_what_its_commands_print() {
    let home = TempDir::new().unwrap();
    symlink(repository("examples"), home.path().join("examples")).unwrap();
    let mut pages = pages();
    pages.retain(|(name, text)| text.contains("```console\n") && !NEED_A_CLUSTER.iter().any(|it| name.starts_with(it)));
    assert!(pages.len() >= 4);
    for step in pages.iter().flat_map(|(name, _)| steps(name)) {
        step.within(home.path()).follow(isolated("bash", home.path()), &[]).unwrap_or_else(|error| panic!("{error}"));
    }
}
