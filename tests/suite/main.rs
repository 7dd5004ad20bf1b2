//! The built program, over real TLS and against real API servers.

#[path = "../support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the benchmark uses some parts, and the tests others")]
mod support;

#[path = "../scenarios/mod.rs"]
mod scenarios;

mod across_clusters;
mod admission;
mod all_namespaces;
mod commands;
mod copiers;
mod docs;
mod finalizers;
mod formats;
mod kcp;
mod offline;
mod policies;
mod production;
mod prune;
mod registration;
mod repair;
mod restores;
mod rotation;
mod wire;
mod workloads;
