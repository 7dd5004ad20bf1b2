//! The commands that need no cluster, on recorded requests, dumps, and files as people save them.

mod files;
mod limits;
mod real_node;
mod recordings;
mod released_records;
mod reports;
mod stripped_key;
mod transcripts;

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Runs `mutate` with these texts as its policy, objects and input.
fn mutate(policy: &str, objects: &str, input: &str, args: &[&str]) -> Ran {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("policy.yaml"), policy).unwrap();
    fs::write(dir.path().join("objects.yaml"), objects).unwrap();
    fs::write(dir.path().join("input.yaml"), input).unwrap();
    Ran::of(
        isolated(BINARY, dir.path())
            .args(["mutate", "--policy=policy.yaml", "--objects=objects.yaml", "input.yaml"])
            .args(args),
    )
}

/// Runs a command with this text as its dump.
fn run_on(dump: &str, args: &[&str]) -> Ran {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("dump.yaml"), dump).unwrap();
    Ran::of(isolated(BINARY, dir.path()).args(args).arg("--filename=dump.yaml"))
}

fn mutated(policy: &Value, objects: &[Value], input: &Value) -> Value {
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    serde_saphyr::from_str(
        &mutate(&policy.to_string(), &objects.to_string(), &input.to_string(), &["-o", "object"]).ok(),
    )
    .unwrap()
}
