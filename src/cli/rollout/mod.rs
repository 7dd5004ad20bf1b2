//! `rollout status`: may the old credential be revoked?

mod report;

use std::{cell::RefCell, collections::BTreeSet, path::PathBuf, process::ExitCode, time::Duration};

use tokio::time::{Instant, sleep};

use super::{
    connect::Globals,
    durations::duration_between,
    exit::ATTENTION,
    input::Input,
    origin::{self, Origin},
    output::{Discreet, Structured},
    terminal, value_file,
    vouching::Vouching,
};
use crate::{
    cluster::{Api, Error},
    files::ConfigText,
    inventory::{self, Gate, SHORTEST_PAUSE},
    judge::rollout::Rollout,
    policy::Selector,
    progress,
};
use report::Report;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Wait until the old value may be revoked; at the timeout, say what would mend the rest and exit 1
    Status(Args),
}

#[derive(clap::Args)]
#[command(mut_arg("files", |arg| arg.hide(true)), mut_arg("recursive", |arg| arg.hide(true)), after_help = "\
Examples:
  kubectl provenance rollout status secret/db -n platform --old-value-file old.txt
  kubectl provenance rollout status --store-key prod/db --reloads reloads-secrets=true --timeout 15m")]
pub struct Args {
    #[command(flatten)]
    origin: Origin,
    /// Also wait until no object holds the value in this file, or with - on standard input
    #[arg(long, value_name = "FILE")]
    old_value_file: Option<PathBuf>,
    /// The key that was rotated, by whose new value a copy made by hand is known; may be repeated [default: all]
    #[arg(long = "key", value_name = "KEY", requires = "old_value_file")]
    keys: Vec<String>,
    /// The Pods whose programs read their volumes again, and so need no restart for those
    #[arg(long, value_name = "SELECTOR")]
    reloads: Option<Selector>,
    #[command(flatten)]
    vouching: Vouching,
    /// How long to wait; 0s checks once
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration_between(0, 365 * 86_400))]
    timeout: Duration,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Structured>,
    #[command(flatten)]
    input: Input,
}

pub async fn run(Command::Status(args): Command, globals: &Globals) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(!args.input.source.is_dump(), "a dump cannot show that a value may be revoked now; leave out -f");
    // It would match every Pod, and a pipeline gives one when its variable is not set.
    anyhow::ensure!(!args.reloads.as_ref().is_some_and(Selector::is_empty), "--reloads: the selector is empty");
    let old_value =
        args.old_value_file.as_deref().map(|path| value_file::read("--old-value-file", path)).transpose()?;
    let discreet = Discreet::about(Vec::from_iter(old_value.clone()));
    let gate = Gate {
        old_value,
        keys: args.keys.clone(),
        reloads: args.reloads.clone(),
        vouched: args.vouching.vouched(),
        former_holders: RefCell::default(),
    };
    let rollout = wait(&args, &gate, &discreet, globals).await.map_err(|error| discreet.error(&error))?;
    let report = Report {
        rollout: &rollout,
        shell: args.input.shell(globals, &discreet),
        gate: &gate,
        excepted_stores: &args.origin.excepted_stores,
    };
    terminal::print(&match args.output {
        Some(format) => {
            let api = globals.connect()?;
            let cluster = report::Cluster { server: api.url.to_string(), context: globals.cluster.context_name() };
            format.render(&discreet.document(&report.document(cluster, api.username().await.ok()))?)?
        }
        None => discreet.text(&report.text()),
    })?;
    origin::about_pushers(&rollout.family).for_each(|note| discreet.note("note", &note));
    if rollout.is_done() {
        return Ok(ExitCode::SUCCESS);
    }
    terminal::note(
        "timed out",
        &format!("after {}; do not revoke the old value", humantime::format_duration(args.timeout)),
    );
    Ok(ATTENTION.into())
}

async fn wait(args: &Args, gate: &Gate, discreet: &Discreet, globals: &Globals) -> anyhow::Result<Rollout> {
    let deadline = Instant::now() + args.timeout;
    let changed = args.origin.changed();
    let read = async || {
        let mut clusters = args.input.open_at_start(globals, ConfigText::Names).await?;
        let family = args.origin.family(&mut clusters, (&args.input, globals), Some(changed)).await?;
        origin::ensure_found(&family)?;
        inventory::rollout(&mut clusters, family, gate).await
    };
    let api = globals.connect()?;
    let mut warnings = BTreeSet::new();
    let first = loop {
        let began = Instant::now();
        let error = match read().await {
            Ok(rollout) => break (rollout, began.elapsed()),
            Err(error) => error,
        };
        // A server that is coming back may give any answer.
        if Instant::now() >= deadline || (warnings.is_empty() && !is_an_outage(&api, &error).await) {
            return Err(error);
        }
        if warnings.insert(format!("{error:#}")) {
            discreet.note("warning", &format!("{error:#}; trying again until the timeout"));
        }
        sleep(SHORTEST_PAUSE).await;
    };
    let bar = progress::bar("Up to date", 0);
    let show_progress = |rollout: &Rollout| report::show_progress(&bar, rollout, discreet);
    let (mut rollout, failure) = inventory::until_done(first, deadline, read, Rollout::is_done, show_progress).await;
    rollout.unseen.extend(failure);
    Ok(rollout)
}

/// Whether a restart of the API server would explain the error. One that is starting refuses even discovery.
async fn is_an_outage(api: &Api, error: &anyhow::Error) -> bool {
    let is_outage = |error: &Error| {
        matches!(error, Error::Unreachable(_) | Error::Timeout | Error::Undecodable(_))
            || error.status().is_some_and(|status| matches!(status, 403 | 410) || status >= 500)
    };
    error.downcast_ref().is_some_and(is_outage) || api.check_ready().await.is_err_and(|error| is_outage(&error))
}
