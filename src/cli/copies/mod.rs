//! `copies`: everything that was made from a source.

mod consumers;
mod draw;

use std::{process::ExitCode, time::Duration};

use serde::Serialize;
use tokio::time::Instant;

use super::{
    connect::Globals,
    durations::duration_between,
    exit::ATTENTION,
    input::Input,
    origin::{self, Origin},
    output::{self, ConsumerJson, Format, Items, ReferenceJson, holdups},
    terminal,
};
use crate::{
    files::ConfigText,
    inventory,
    judge::{
        Link, State, Unseen,
        family::{Family, Root},
        rotation,
    },
    policy::Selector,
    progress,
    words::count,
};

#[derive(clap::Args)]
#[command(mut_arg("since_time", |arg| arg.requires("wait")), after_help = "\
Examples:
  kubectl provenance copies secret/registry -n platform
  kubectl provenance copies secret/db -n platform --consumers          Who depends on this?
  kubectl provenance copies secret/db -n platform --wait --consumers   Have the copies arrived, and what needs a restart?
  kubectl provenance copies --store-key prod/db                        What does this key in a store feed?
  kubectl provenance copies externalsecret db -n platform -o dot | dot -Tsvg > copies.svg")]
pub struct Args {
    #[command(flatten)]
    origin: Origin,
    /// Accepted for habit's sake: copies are always looked for in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only the copies with these labels, and those that lead to them
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// Show only the copies in one of these states, separated by commas
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', ignore_case = true)]
    states: Vec<State>,
    /// Also show what refers to the source and to each copy, and which Pods need a restart
    #[arg(long)]
    consumers: bool,
    /// Wait until every copy is up to date; exits 1 at the timeout. Before you revoke, use `rollout status`
    #[arg(long, conflicts_with = "files")]
    wait: bool,
    /// How long to wait; 0s checks once
    #[arg(long, default_value = "5m", value_name = "DURATION", requires = "wait", value_parser = duration_between(0, 365 * 86_400))]
    timeout: Duration,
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
    Dot,
    Mermaid,
}

impl Args {
    fn has_state_of(&self, link: &Link) -> bool {
        self.states.is_empty() || link.is_in_any(&self.states)
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let config_text = if args.consumers { ConfigText::Whole } else { ConfigText::Names };
    let changed = args.wait.then(|| args.origin.changed());
    let read = async || {
        let mut clusters = args.input.open_at_start(globals, config_text).await?;
        let family = args.origin.family(&mut clusters, (&args.input, globals), changed).await?;
        anyhow::Ok((clusters, family))
    };
    let started = Instant::now();
    let (mut clusters, mut family) = read().await?;
    origin::ensure_found(&family)?;
    if args.wait {
        let bar = progress::bar("Up to date", 0);
        let is_done = |(_, family): &(_, Family)| rotation::holdups(family).is_empty();
        let show_progress = |(_, family): &(_, Family)| holdups::show_progress(&bar, family);
        let first = ((clusters, family), started.elapsed());
        let failure;
        ((clusters, family), failure) =
            inventory::until_done(first, started + args.timeout, read, is_done, show_progress).await;
        family.unseen.extend(failure);
    }
    if family.root_standing == Root::Gone && !family.nodes.is_empty() {
        terminal::note("warning", &format!("{}, but copies of it remain", origin::no_root(&family)));
    }
    let unfinished = holdups::summary(&family).filter(|_| args.wait).map(|summary| (summary, holdups::lines(&family)));

    family.narrow(|link| {
        args.has_state_of(link) && args.selector.as_ref().is_none_or(|it| clusters.is_selected(link, it))
    });
    if args.consumers {
        inventory::add_consumers(&mut clusters, &mut family).await?;
    }
    let links: Vec<_> = family.links().filter(|link| args.has_state_of(link)).collect();
    let unseen_copies = [&family.unseen[..], &family.unseen_elsewhere].concat();
    terminal::print(&render(&args, &family, &links, &[&unseen_copies[..], &family.unseen_consumers].concat())?)?;
    output::warn("the list may be incomplete: ", &unseen_copies);
    output::warn("there may be more references: ", &family.unseen_consumers);
    note_links(&args, &links);
    note_sources(&args, &family);
    output::note_limits(&clusters, family.links());

    let Some((summary, lines)) = unfinished else { return Ok(ExitCode::SUCCESS) };
    lines.iter().for_each(|line| terminal::note("not done", line));
    terminal::note("timed out", &format!("after {}, {summary}", humantime::format_duration(args.timeout)));
    Ok(ATTENTION.into())
}

fn render(args: &Args, family: &Family, links: &[&Link], unseen: &[Unseen]) -> anyhow::Result<String> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Report<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        source: Option<Source<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pushed_by: Vec<ReferenceJson<'a>>,
        #[serde(flatten)]
        items: Items<'a>,
    }
    #[derive(Serialize)]
    struct Source<'a> {
        object: ReferenceJson<'a>,
        consumers: Vec<ConsumerJson<'a>>,
    }
    let of_root = family.root_consumers.as_ref().map(|consumers| consumers.iter().map(Into::into).collect());
    let source = of_root.map(|consumers| Source { object: (&family.root).into(), consumers });
    let pushed_by = family.pushers.iter().map(|(pusher, _)| pusher.into()).collect();
    let report = Report { source, pushed_by, items: Items::new(links, unseen) };
    Ok(match args.output {
        None => draw::tree(family) + &consumers::restarts(family, links),
        Some(Output::Dot) => draw::dot(family),
        Some(Output::Mermaid) => draw::mermaid(family),
        Some(Output::Wide) if args.consumers => {
            output::render(links, unseen, Some(Format::Wide))? + &consumers::table(family, links)
        }
        Some(Output::Wide) => output::render(links, unseen, Some(Format::Wide))?,
        Some(Output::Name) => output::render(links, unseen, Some(Format::Name))?,
        Some(Output::Json) => terminal::json(&report)?,
        Some(Output::Yaml) => terminal::yaml(&report)?,
    })
}

/// What lies above the root, and so outside the answer.
fn note_sources(args: &Args, family: &Family) {
    origin::about_pushers(family).for_each(|note| terminal::note("note", &note));
    if !args.wait {
        let faulty = family.upstream.iter().filter(|link| !link.causes().is_empty());
        faulty.for_each(|link| terminal::note("warning", &holdups::about_upstream(link)));
    } else if let Some(caveat) = origin::caveat_about_store(family) {
        terminal::note("note", &caveat);
    }
}

fn note_links(args: &Args, links: &[&Link]) {
    if args.consumers && links.iter().any(|link| link.consumers.is_none()) {
        terminal::note("note", "references are known only to Secrets, ConfigMaps and the kinds that policies declare");
    }
    // A reader that may take the source says so in its own line.
    let is_reader = |link: &Link| link.object.is_custom_resource() && !link.is_unknown();
    match links.iter().filter(|link| link.source().is_none() && !link.is_missing && !is_reader(link)).count() {
        _ if links.is_empty() && !args.states.is_empty() => terminal::note("note", "no copies found in these states"),
        _ if links.is_empty() => terminal::note("note", "no copies found"),
        0 => {}
        possible => terminal::note(
            "note",
            &format!("{} only possibly from this source; -o wide says why", count(possible, "is", "are")),
        ),
    }
}
