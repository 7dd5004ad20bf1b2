//! What `docker build` is given. The image itself takes too long to build here; CONTRIBUTING.md has that tier.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::support::*;

/// A copy of the files that `.dockerignore` lets through.
fn build_context() -> TempDir {
    let ignore = fs::read_to_string(repository(".dockerignore")).unwrap();
    let mut rules = ignore.lines().filter(|line| !line.starts_with('#'));
    assert_eq!(rules.next(), Some("*"));
    let kept = rules.map(|rule| rule.strip_prefix('!').expect("after `*`, each rule lets one path through"));
    let context = TempDir::new().unwrap();
    Ran::of(isolated("cp", &repository("")).args(["-r", "--parents"]).args(kept).arg(context.path())).ok();
    context
}

#[test]
fn cargo_reads_the_manifest_in_the_build_context() {
    let context = build_context();
    let args = ["metadata", "--locked", "--offline", "--no-deps", "--format-version=1"];
    Ran::of(Command::new(env!("CARGO")).current_dir(context.path()).args(args)).ok();
}

/// rustc lists every file that it reads, included text too, beside the library that these tests were built with.
#[test]
fn the_build_context_has_every_file_that_the_program_is_compiled_from() {
    let context = build_context();
    let folder = fs::read_dir(Path::new(BINARY).with_file_name("deps")).unwrap().map(|entry| entry.unwrap().path());
    let is_ours = |path: &Path| path.file_name().unwrap().to_str().unwrap().starts_with("libkube_provenance-");
    let libraries = folder.filter(|path| is_ours(path) && path.extension().unwrap() == "rlib");
    let newest = libraries.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap();
    let listing = newest.with_file_name(&newest.file_name().unwrap().to_str().unwrap()["lib".len()..]);
    let listing = fs::read_to_string(listing.with_extension("d")).unwrap();

    let read: Vec<_> = listing.lines().filter_map(|line| line.strip_suffix(':')).collect();
    assert!(read.iter().any(|file| file.ends_with("standalone/policy.yaml")), "{listing}");
    assert_eq!(Vec::from_iter(read.into_iter().filter(|file| !context.path().join(file).exists())), [""; 0]);
}

#[test]
fn the_images_labels_agree_with_the_manifest() {
    let dockerfile = fs::read_to_string(repository("Dockerfile")).unwrap();
    let wanted = [
        ("title", env!("CARGO_PKG_NAME")),
        ("description", env!("CARGO_PKG_DESCRIPTION")),
        ("version", env!("CARGO_PKG_VERSION")),
        ("licenses", env!("CARGO_PKG_LICENSE")),
    ];
    for (label, value) in wanted {
        assert!(dockerfile.contains(&format!("org.opencontainers.image.{label}={value:?}")), "{label}");
    }
}
