//! `prune`: shows which copies can go, asks, and says what became of each.

mod report;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context as _, ensure};
use clap::builder::NonEmptyStringValueParser;
use k8s_openapi::jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};

use super::{
    connect::Globals,
    exit::ATTENTION,
    input::{KcpFlags, Source},
    output, terminal,
};
use crate::{
    actions::prune::{self, Listed, Objection, Options, Outcome, Outcomes, Plan, Request, SavedPlan, backup},
    files::{self, ConfigText},
    inventory::Clusters,
    judge::State,
    policy::Selector,
};
use report::Report;

/// On Linux and on macOS.
const SIGXFSZ: i32 = 25;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance prune -A --dry-run
  kubectl provenance prune -A --save-plan plan.json
  kubectl provenance prune --plan plan.json --backup pruned.json
  kubectl provenance prune -n team-a --state orphaned,untargeted --include-unmarked

A copy is deleted only if its copier wrote all of it, and no reference to it is found.")]
pub struct Args {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only copies with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Which copies to delete, separated by commas [default: orphaned]
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true)]
    states: Vec<LeftBehind>,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Write the plan to this file, with uids and without data, and delete nothing
    #[arg(long, value_name = "FILE", conflicts_with = "backup")]
    save_plan: Option<PathBuf>,
    /// Delete only what this saved plan lists, as far as it still passes every guard
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Spare the copies that have an exception in this file, as for audit
    #[arg(long, value_name = "FILE")]
    except: Vec<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Also copies without a record, such as those that were orphaned before we were installed
    #[arg(long)]
    include_unmarked: bool,
    /// A field manager that is the copier's, besides those that its profile lists; may be repeated
    #[arg(long, value_name = "NAME")]
    copier_manager: Vec<String>,
    /// Do not read this kind or API group: you vouch that it refers to no copy; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = NonEmptyStringValueParser::new())]
    ignore_kind: Vec<String>,
    /// First write the copies, with their data, to this new file for `kubectl create -f`
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// With --dry-run, --save-plan or --yes: print what becomes of each copy in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    kcp: KcpFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LeftBehind {
    Orphaned,
    Untargeted,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
}

impl Args {
    fn only_plans(&self) -> bool {
        self.dry_run || self.save_plan.is_some()
    }

    /// The options of a saved plan hold as well. They can reach no copy but those that it lists.
    fn request(&self, globals: &Globals, saved: Option<&SavedPlan>) -> anyhow::Result<Request> {
        let is_everywhere = self.all_namespaces
            || self.kcp.spans_namespaces(globals)
            || (globals.namespace.is_none() && (saved.is_some() || self.source.is_dump()));
        let namespace = if is_everywhere { String::new() } else { self.source.namespace(globals)? };
        ensure!(is_everywhere || !namespace.is_empty(), "the namespace is empty; -A means all of them");
        let state = |state: &LeftBehind| match state {
            LeftBehind::Orphaned => State::Orphaned,
            LeftBehind::Untargeted => State::Untargeted,
        };
        let by_default = Options { states: vec![State::Orphaned], ..Options::default() };
        let mut options = saved.map_or(by_default, |saved| saved.options.clone());
        if !self.states.is_empty() {
            options.states = self.states.iter().map(state).collect();
        }
        options.include_unmarked |= self.include_unmarked;
        options.copier_managers.extend_from_slice(&self.copier_manager);
        options.ignored_kinds.extend_from_slice(&self.ignore_kind);
        let exceptions = files::read_exceptions(&self.except, Timestamp::now())?;
        Ok(Request {
            namespace,
            selector: self.selector.clone(),
            workspace: self.kcp.workspace.clone(),
            exceptions,
            options,
        })
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    ensure!(args.output.is_none() || args.only_plans() || args.yes, "-o needs --dry-run, --save-plan or --yes");
    ensure!(!args.source.is_dump() || args.only_plans(), "-f needs --dry-run or --save-plan");
    let saved = args.plan.as_deref().map(SavedPlan::read).transpose()?;
    let request = args.request(globals, saved.as_ref())?;
    let make_plan = async |listed: Option<&Listed>| {
        let home = args.source.open(globals, &[], ConfigText::Whole).await?;
        prune::plan(Clusters::new(home, Vec::new(), args.kcp.open(globals).await?)?, &request, listed).await
    };
    let plan = make_plan(saved.as_ref().map(SavedPlan::listed).as_ref()).await?;
    let is_misplaced = saved.as_ref().is_some_and(|saved| saved.is_for_another_cluster_than(&plan));
    ensure!(!is_misplaced, "the plan was made for another cluster");
    show(&args, &plan, &request)?;

    let mut outcomes = Outcomes::new();
    if let Some(path) = &args.save_plan {
        SavedPlan::of(&plan, &request.options)
            .write(path)
            .with_context(|| format!("--save-plan {}", path.display()))?;
        terminal::note("saved", &format!("nothing was deleted; `prune --plan {}` does that", path.display()));
    } else if !args.dry_run && plan.deletions().next().is_some() {
        if !args.yes && !terminal::confirm()? {
            terminal::note("cancelled", "nothing was deleted; --yes skips the question");
            return Ok(ATTENTION.into());
        }
        back_up(&args, &plan)?;
        outcomes = prune::carry_out(&globals.connect()?, &plan, async |listed| make_plan(Some(listed)).await).await;
    }
    let report = Report::new(&plan, &outcomes);
    terminal::print(&match args.output {
        Some(Output::Json) => terminal::json(&report)?,
        Some(Output::Yaml) => terminal::yaml(&report)?,
        None => report::describe_outcomes(&plan, &outcomes),
    })?;

    // A saved plan lists only deletions, so each copy that it now spares is one that does not happen.
    let departs_from_saved = saved.is_some() && plan.objections().any(|objection| *objection != Objection::Gone);
    let is_as_planned = outcomes.values().all(Outcome::is_gone) && !departs_from_saved;
    let is_sure = plan.unseen.is_empty() && request.exceptions.expired().next().is_none();
    Ok(if is_as_planned && is_sure { ExitCode::SUCCESS } else { ATTENTION.into() })
}

fn show(args: &Args, plan: &Plan, request: &Request) -> anyhow::Result<()> {
    if args.output.is_none() {
        terminal::print(&report::describe(plan))?;
    }
    output::warn("the plan may be incomplete: ", &plan.unseen);
    output::note_exceptions(&request.exceptions);
    report::print_hints(plan);
    if args.source.is_dump() {
        report::print_hints_for_a_dump(plan);
    }
    Ok(())
}

fn back_up(args: &Args, plan: &Plan) -> anyhow::Result<()> {
    let Some(path) = &args.backup else { return Ok(()) };
    // Past a limit on the size of files, this signal would end us, and leave a part of the data on disk.
    let _caught = signal(SignalKind::from_raw(SIGXFSZ))?;
    let written = backup::write(path, plan.deletions().filter_map(|(_, entry)| entry.restorable.as_ref()));
    let written = written.with_context(|| format!("nothing was deleted: --backup {}", path.display()))?;
    terminal::note("backup", &format!("{} holds the copies, with their data", written.display()));
    Ok(())
}
