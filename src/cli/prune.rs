//! `prune`: shows which copies can go, asks, and says what became of each.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, ensure};
use serde::Serialize;

use super::{
    connect::Globals,
    exit::ATTENTION,
    output::{self, LinkJson, Reason, states_text},
    terminal::{self, NONE, clean},
};
use crate::{
    actions::prune::{self, Objection, Outcome, Plan, Request, backup},
    inventory::{Inventory, Live},
    judge::{Link, State},
    object::Address,
    policy::Selector,
    words::count,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance prune -A --dry-run
  kubectl provenance prune -A --backup pruned.json
  kubectl provenance prune -n team-a --state orphaned,untargeted --include-unmarked

A copy is deleted only if its copier wrote all of it, and no reference to it is found.")]
pub struct Args {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only copies with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Which copies to delete, separated by commas
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true, default_value = "orphaned")]
    states: Vec<LeftBehind>,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Also copies without a record, such as those that were orphaned before we were installed
    #[arg(long)]
    include_unmarked: bool,
    /// A field manager that is the copier's, besides those that its profile lists; may be repeated
    #[arg(long, value_name = "NAME")]
    copier_manager: Vec<String>,
    /// First write the copies, with their data, to this new file for `kubectl create -f`
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
    /// With --dry-run or --yes: print what becomes of each copy in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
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

/// A copy in the output.
#[derive(Serialize)]
struct Item<'a> {
    #[serde(flatten, serialize_with = "as_json")]
    link: &'a Link,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    because: Option<Reason>,
}

fn as_json<S: serde::Serializer>(link: &Link, serializer: S) -> Result<S::Ok, S::Error> {
    LinkJson::from(link).serialize(serializer)
}

#[derive(Serialize)]
struct Report<'a> {
    items: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unseen: Vec<Reason>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    ensure!(args.output.is_none() || args.dry_run || args.yes, "-o needs --dry-run or --yes");
    let api = globals.connect()?;
    let request = request(&args, globals.namespace.as_deref().unwrap_or(api.default_namespace()))?;
    let home = globals.home(&api).await?;
    let make_plan =
        async || prune::plan(Inventory::open(Box::new(Live::new(api.clone())), &home, None).await?, &request).await;
    let plan = make_plan().await?;
    if args.output.is_none() {
        terminal::print(&describe(&plan))?;
    }
    output::warn("some copies may be spared or missed: ", &plan.unseen);
    print_hints(&plan);

    let mut outcomes = BTreeMap::new();
    if !args.dry_run && plan.deletions().next().is_some() {
        if !args.yes && !terminal::confirm()? {
            terminal::note("cancelled", "nothing was deleted; --yes skips the question");
            return Ok(ATTENTION.into());
        }
        if let Some(path) = &args.backup {
            let written = backup::write(path, plan.deletions().map(|(_, entry)| entry));
            let written = written.with_context(|| format!("nothing was deleted: --backup {}", path.display()))?;
            terminal::note("backup", &format!("{} holds the copies, with their data", written.display()));
        }
        outcomes = prune::carry_out(&api, &plan, make_plan).await;
    }
    let report = Report { items: items(&plan, &outcomes), unseen: plan.unseen.iter().map(Into::into).collect() };
    terminal::print(&match args.output {
        Some(Output::Json) => terminal::json(&report)?,
        Some(Output::Yaml) => terminal::yaml(&report)?,
        None => describe_outcomes(&report.items, &outcomes),
    })?;
    let is_as_planned = outcomes.values().all(|outcome| matches!(outcome, Outcome::Deleted));
    Ok(if is_as_planned && plan.unseen.is_empty() { ExitCode::SUCCESS } else { ATTENTION.into() })
}

fn request(args: &Args, namespace: &str) -> anyhow::Result<Request> {
    ensure!(args.all_namespaces || !namespace.is_empty(), "the namespace is empty; -A means all of them");
    let state = |state: &LeftBehind| match state {
        LeftBehind::Orphaned => State::Orphaned,
        LeftBehind::Untargeted => State::Untargeted,
    };
    Ok(Request {
        namespace: if args.all_namespaces { String::new() } else { namespace.into() },
        selector: args.selector.clone(),
        states: args.states.iter().map(state).collect(),
        includes_unmarked: args.include_unmarked,
        field_managers: args.copier_manager.clone(),
    })
}

fn items<'a>(plan: &'a Plan, outcomes: &BTreeMap<Address, Outcome>) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    for (address, entry) in &plan.entries {
        let (action, because) = match (&entry.objection, outcomes.get(address)) {
            (Some(objection), _) | (None, Some(Outcome::Spared(objection))) => {
                ("spare", Some(Reason::new(objection.code(), objection.to_string())))
            }
            (None, None) => ("delete", None),
            (None, Some(Outcome::Deleted)) => ("deleted", None),
            (None, Some(Outcome::Failed(error))) => ("failed", Some(Reason::new("Failed", error))),
        };
        items.push(Item { link: &entry.link, action, because });
    }
    items.sort_by_key(|item| (item.because.is_some(), &item.link.object.namespace));
    items
}

fn describe(plan: &Plan) -> String {
    if plan.entries.is_empty() {
        return "Found no copies to prune.\n".into();
    }
    let row = |Item { link, action, because }: Item<'_>| {
        let source = link.source().map_or(NONE.into(), ToString::to_string);
        let why = because.map(|reason| reason.message).unwrap_or_default();
        let cells = [action, &link.object.namespace, &link.object.kubectl_name(), &source, &states_text(link), &why];
        cells.map(|cell| clean(cell).into_owned()).to_vec()
    };
    let header = ["ACTION", "NAMESPACE", "NAME", "SOURCE", "STATE", "WHY"].map(String::from).to_vec();
    let rows: Vec<_> = [header].into_iter().chain(items(plan, &BTreeMap::new()).into_iter().map(row)).collect();
    let deletions = plan.deletions().count();
    let caveat = match deletions {
        0 => "",
        _ => " No reference to them was found, but a program may still read one through the API.",
    };
    format!(
        "{}\n{} to delete, {} spared.{caveat}\n",
        terminal::table(&rows),
        count(deletions, "copy", "copies"),
        plan.entries.len() - deletions
    )
}

fn describe_outcomes(items: &[Item<'_>], outcomes: &BTreeMap<Address, Outcome>) -> String {
    if outcomes.is_empty() {
        return String::new();
    }
    let mut text = String::new();
    for Item { link, action, because } in items.iter().filter(|item| outcomes.contains_key(&item.link.object.address()))
    {
        if let Some(Reason { message, .. }) = because {
            let verb = if *action == "spare" { "was spared after all" } else { "could not be deleted" };
            text += &format!("{}\n", clean(&format!("{} {verb}: {message}", link.object)));
        }
    }
    let deleted = outcomes.values().filter(|outcome| matches!(outcome, Outcome::Deleted)).count();
    format!("{text}Deleted {}.\n", count(deleted, "copy", "copies"))
}

fn print_hints(plan: &Plan) {
    let objections = || plan.entries.values().filter_map(|entry| entry.objection.as_ref());
    if objections().any(|objection| matches!(objection, Objection::OtherManager { .. })) {
        terminal::note(
            "note",
            "if a field manager that spared a copy is the copier's own, give it with --copier-manager",
        );
    }
    if objections().any(|objection| matches!(objection, Objection::ConsumersUnknown(_))) {
        terminal::note(
            "note",
            "nothing is deleted that something unseen may refer to; run this as someone who may list every kind",
        );
    }
}
