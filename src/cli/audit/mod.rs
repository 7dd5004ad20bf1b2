//! `audit`: every copy and its state.

mod forest;
mod html;
mod openreport;
mod report;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use k8s_openapi::jiff::Timestamp;

use super::{
    connect::Globals,
    exit::{ATTENTION, FAILURE},
    input::Input,
    output::{self, Format},
    terminal,
};
use crate::{
    files::{self, ConfigText},
    inventory::{self, Audited},
    judge::{
        Link, State,
        audit::{Audit, Criteria, Outcome},
    },
    policy::Selector,
    words::count,
};
use report::Report;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance audit -A
  kubectl provenance audit -n team-a --state orphaned -o wide
  kubectl provenance audit -A --fail-on orphaned,stale,conflict --except exceptions.yaml
  kubectl provenance audit -A -o html > report.html
  kubectl get secrets,configmaps,namespaces -A -o yaml | kubectl provenance audit -f -")]
pub struct Args {
    /// Look in every namespace, as is the default for a dump
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only copies with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Show only copies in one of these states, separated by commas
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true)]
    states: Vec<State>,
    /// The states that make the exit code 1 [default: those of the copies shown that need attention]
    #[arg(long, value_name = "STATE", value_delimiter = ',', ignore_case = true)]
    fail_on: Vec<State>,
    /// Accept the findings that this file lists, each with a reason; an expired one makes the exit code 1
    #[arg(long, value_name = "FILE")]
    except: Vec<PathBuf>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Wide,
    Json,
    Yaml,
    Name,
    Html,
    Openreport,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let exceptions = files::read_exceptions(&args.except, Timestamp::now())?;
    let criteria = Criteria { shown: args.states.clone(), fail_on: args.fail_on.clone(), exceptions };
    let mut clusters = args.input.open(globals, ConfigText::Names).await?;
    let is_everywhere = args.all_namespaces
        || args.input.kcp.spans_namespaces(globals)
        || (args.input.source.is_dump() && globals.namespace.is_none());
    let namespace = if is_everywhere { String::new() } else { args.input.source.namespace(globals)? };
    let audited = Audited {
        namespace: &namespace,
        selector: args.selector.as_ref(),
        workspace: args.input.kcp.workspace.as_ref(),
    };
    let audit = criteria.judge(inventory::audit(&mut clusters, audited).await?);

    let report = Report {
        audit: &audit,
        criteria: &criteria,
        clusters: &clusters,
        namespace: &namespace,
        narrowed_by: args.narrowing(),
    };
    let list = |format| output::render(&Vec::from_iter(audit.shown()), &audit.unseen, format);
    let table = |format| {
        let last =
            if audit.shown().is_empty() { nothing_found(&args, &namespace, &audit) } else { summary(audit.shown()) };
        anyhow::Ok(list(format)? + &last)
    };
    terminal::print(&match args.output {
        None => table(None)?,
        Some(Output::Wide) => table(Some(Format::Wide))?,
        Some(Output::Json) => list(Some(Format::Json))?,
        Some(Output::Yaml) => list(Some(Format::Yaml))?,
        Some(Output::Name) => list(Some(Format::Name))?,
        Some(Output::Html) => html::render(&report)?,
        Some(Output::Openreport) => openreport::render(&report)?,
    })?;
    output::warn("", &audit.unseen);
    report.notes().iter().for_each(|note| terminal::note("note", note));
    output::note_exceptions(&criteria.exceptions);
    report.hidden_failures().inspect(|note| terminal::note("note", note));
    Ok(match audit.outcome {
        Outcome::Passed => ExitCode::SUCCESS,
        Outcome::NeedsAttention => ATTENTION.into(),
        Outcome::Failed => FAILURE.into(),
    })
}

impl Args {
    fn narrowing(&self) -> Vec<String> {
        let states = Vec::from_iter(self.states.iter().map(|state| state.as_str())).join(",");
        let flags = [
            (!states.is_empty()).then(|| format!("--state {states}")),
            self.selector.as_ref().map(|_| "a label selector".into()),
            self.input.kcp.workspace.as_ref().map(|id| format!("--workspace {id}")),
        ];
        flags.into_iter().flatten().collect()
    }
}

fn nothing_found(args: &Args, namespace: &str, audit: &Audit) -> String {
    let states: Vec<_> = args.states.iter().map(|state| state.as_str()).collect();
    let which = if states.is_empty() { String::new() } else { format!("{} ", states.join(" or ")) };
    let place =
        if namespace.is_empty() { String::new() } else { format!(" in namespace {}", terminal::clean(namespace)) };
    let limit = if audit.unseen.is_empty() { "" } else { ", as far as could be seen" };
    format!("No {which}copies found{place}{limit}.\n")
}

/// A copy in several states is counted once, under all of them together, so the counts add up.
fn summary(links: &[Link]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for link in links.iter().filter(|link| link.finding.is_some()) {
        *counts.entry(link.states()).or_default() += 1;
    }
    let names = |states: &[State]| states.iter().map(|state| state.as_str()).collect::<Vec<_>>().join("+");
    let states: Vec<_> = counts.iter().map(|(states, count)| format!("{count} {}", names(states))).collect();
    let states = if states.is_empty() { String::new() } else { format!(": {}", states.join(", ")) };
    let copies = count(counts.values().sum(), "copy", "copies");
    let troubled = count(links.iter().filter(|link| link.needs_attention()).count(), "needs", "need");
    let observed = match links.iter().filter(|link| !link.would_change.is_empty()).count() {
        0 => String::new(),
        number => format!(" Observing policies would change {number}."),
    };
    let excepted = match links.iter().filter(|link| link.exception.is_some()).count() {
        0 => String::new(),
        number => format!(" {} excepted.", count(number, "is", "are")),
    };
    format!("\n{copies}{states}. {troubled} attention.{excepted}{observed}\n")
}
