//! Completion after `kubectl provenance`. kubectl runs `kubectl_complete-provenance` with the words so
//! far, and reads one candidate a line, and then a line of directions for the shell.

use std::{ffi::OsString, time::Duration};

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use clap_complete::engine::{self, ArgValueCandidates, CompletionCandidate};

use super::{
    commands::{Cli, runtime},
    connect::Globals,
    terminal,
};
use crate::{cluster::Query, object::Kind};

pub const COMMAND: &str = "__complete";
/// A shell that hangs is worse than one that offers nothing.
const PATIENCE: Duration = Duration::from_secs(3);
const TAKING_OBJECTS: [&str; 5] = ["trace", "copies", "find", "explain", "latest"];
/// The directions are bits, as cobra defines them.
const NO_SPACE: u8 = 2;
const NO_FILES: u8 = 4;

/// The last word is the one to complete.
pub fn run(words: &[String]) -> anyhow::Result<()> {
    let (current, earlier) = words.split_last().map_or(("", &[][..]), |(last, earlier)| (last.as_str(), earlier));
    let earlier = Vec::from_iter(["kube-provenance"].into_iter().chain(earlier.iter().map(String::as_str)));
    let line = Line {
        matches: Cli::command().ignore_errors(true).try_get_matches_from(&earlier).unwrap_or_default(),
        current: current.into(),
    };

    let mut command = Cli::command()
        .mut_arg("namespace", |arg| arg.add(line.offering(Wanted::Namespaces)))
        .mut_arg("context", |arg| arg.add(line.offering(Wanted::Contexts)));
    let offer_objects = |command: clap::Command| {
        let command = command.mut_arg("kind", |arg| arg.index(1).add(line.offering(Wanted::KindsAndNames)));
        command.mut_arg("name", |arg| arg.index(2).add(line.offering(Wanted::Names)))
    };
    for name in TAKING_OBJECTS {
        command = command.mut_subcommand(name, offer_objects);
    }
    command = command.mut_subcommand("rollout", |rollout| rollout.mut_subcommand("status", offer_objects));
    let args = Vec::from_iter(earlier.iter().chain([&current]).map(OsString::from));
    let candidates = engine::complete(&mut command, args, earlier.len(), None).unwrap_or_default();

    let values = candidates
        .iter()
        .filter(|candidate| !candidate.is_hide_set())
        .filter_map(|candidate| candidate.get_value().to_str());
    let mut values = Vec::from_iter(values.filter(|value| current.starts_with('-') || !value.starts_with('-')));
    // The shell has split `--namespace=te` at the sign.
    if current.starts_with("--") && current.contains('=') {
        values.iter_mut().for_each(|value| *value = value.split_once('=').map_or(*value, |(_, rest)| rest));
    }
    let directions = NO_FILES | if values.iter().any(|value| value.ends_with('/')) { NO_SPACE } else { 0 };
    let lines: String = values.iter().map(|value| format!("{}\n", terminal::clean(value))).collect();
    Ok(terminal::print(&format!("{lines}:{directions}\n"))?)
}

#[derive(Clone, Copy)]
enum Wanted {
    Contexts,
    Namespaces,
    /// `secret/`, and after the slash `secret/db`.
    KindsAndNames,
    Names,
}

#[derive(Clone)]
struct Line {
    /// Of the words before the current one.
    matches: ArgMatches,
    current: String,
}

impl Line {
    /// Nothing is read unless the current word is in that place. An error offers nothing.
    fn offering(&self, wanted: Wanted) -> ArgValueCandidates {
        let line = self.clone();
        ArgValueCandidates::new(move || {
            let look_up = || {
                runtime()
                    .ok()?
                    .block_on(async { tokio::time::timeout(PATIENCE, line.look_up(wanted)).await.ok()?.ok() })
            };
            look_up().into_iter().flatten().map(CompletionCandidate::new).collect()
        })
    }

    async fn look_up(&self, wanted: Wanted) -> anyhow::Result<Vec<String>> {
        let globals = Globals::from_arg_matches(&self.matches)?;
        let names = async |spelling: &str| -> anyhow::Result<Vec<String>> {
            let api = globals.connect()?;
            let kind = if spelling == "namespaces" {
                Kind::namespace()
            } else {
                api.discover().await?.resolve(spelling)?.clone()
            };
            let objects = api
                .list_metadata(&Query::new(&kind, globals.namespace.as_deref().unwrap_or(api.default_namespace())))
                .await?;
            Ok(objects.into_iter().map(|object| object.name.into()).collect())
        };
        match (wanted, self.current.split_once('/')) {
            (Wanted::Contexts, _) => {
                Ok(globals.cluster.read_files()?.contexts.into_iter().map(|context| context.name).collect())
            }
            (Wanted::Namespaces, _) => names("namespaces").await,
            (Wanted::KindsAndNames, Some((kind, _))) => {
                Ok(names(kind).await?.iter().map(|name| format!("{kind}/{name}")).collect())
            }
            (Wanted::KindsAndNames, None) => {
                let kinds = globals.connect()?.discover().await?.kinds;
                Ok(kinds.iter().filter(|kind| kind.is_stored).map(|kind| format!("{}/", kind.resource)).collect())
            }
            (Wanted::Names, _) => {
                let commands = std::iter::successors(Some(&self.matches), |it| Some(it.subcommand()?.1));
                let kind = commands.last().and_then(|matches| matches.try_get_one::<String>("kind").ok()?);
                names(kind.map_or("", String::as_str)).await
            }
        }
    }
}
