//! The real copiers, each under its own ServiceAccount and RBAC. CONTRIBUTING.md says how to provide them.

mod accurate;
mod by_name;
mod by_owner;
mod by_version;
mod image;
mod kapp;
mod kcp;
mod kyverno;
mod kyverno_programs;
mod lab;
mod leak;
mod life_cycle;
mod openreports;
mod operators;
mod races;
#[path = "../scenarios/mod.rs"]
mod scenarios;
mod stage;
#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "each target uses a part")]
mod support;
mod vault;
mod vcluster;
mod wishes;
