//! The command line: flags in, text out. One file a command, and what several of them share.

mod audit;
mod commands;
mod complete;
mod connect;
mod copies;
mod doctor;
mod durations;
mod exit;
mod explain;
mod find;
mod init;
mod input;
mod kcp_provider;
mod kubeconfig;
mod latest;
mod logging;
mod mutate;
mod origin;
mod output;
mod prune;
mod restore_key;
mod rollout;
mod rotate_key;
mod serve;
mod standalone;
mod target;
mod terminal;
mod trace;
mod uninstall;
mod value_file;
mod vouching;

use std::process::ExitCode;

use clap::Parser;
#[cfg(feature = "bench")]
pub use commands::runtime;

pub fn run() -> ExitCode {
    let words = Vec::from_iter(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    let outcome = match words.split_first() {
        Some((first, rest)) if first == complete::COMMAND => complete::run(rest).map(|()| ExitCode::SUCCESS),
        _ => commands::run(commands::Cli::parse()),
    };
    outcome.unwrap_or_else(|error| {
        terminal::note("error", &format!("{error:#}"));
        exit::FAILURE.into()
    })
}
