//! A Kubernetes mutating admission webhook that marks each copied resource with where it came from.
//!
//! This crate is a program. Its interface is the command line, described in the README;
//! docs/architecture.md is the map of the modules.

mod actions;
mod admission;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub mod bench;
mod caller;
mod cli;
mod cluster;
mod consumers;
mod controller;
mod decision;
mod decode;
mod doctor;
mod files;
#[cfg(feature = "fuzz")]
#[doc(hidden)]
pub mod fuzz;
mod holders;
mod index;
mod installation;
mod inventory;
mod judge;
mod object;
mod policy;
mod progress;
mod provider;
mod record;
mod remedy;
mod server;
mod shared;
mod syncagent;
#[cfg(test)]
mod testing;
mod tls;
mod words;
mod yielding;

/// Runs the command that the process's arguments name.
pub fn run() -> std::process::ExitCode {
    cli::run()
}
