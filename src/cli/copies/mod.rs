//! `copies`: everything that was made from a source.

mod consumers;
mod draw;
mod holdups;

use std::{process::ExitCode, time::Duration};

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::{
    connect::Globals,
    durations::duration_between,
    exit::ATTENTION,
    input::Input,
    output::{self, ConsumerJson, Format, Items, ReferenceJson},
    target::{Target, not_found},
    terminal,
};
use crate::{
    files::ConfigText,
    inventory::{self, Changed},
    judge::{
        Link, State, Unseen,
        family::{Family, Root},
    },
    policy::Selector,
    progress,
    words::count,
};

#[derive(clap::Args)]
#[command(mut_arg("kind", |arg| arg.required(false).required_unless_present("store_key")), after_help = "\
Examples:
  kubectl provenance copies secret/registry -n platform
  kubectl provenance copies secret/db -n platform --consumers          Who depends on this?
  kubectl provenance copies secret/db -n platform --wait --consumers   Is the rotation done, and what needs a restart?
  kubectl provenance copies --store-key prod/db                        What does this key in a store feed?
  kubectl provenance copies externalsecret db -n platform -o dot | dot -Tsvg > copies.svg")]
pub struct Args {
    #[command(flatten)]
    target: Option<Target>,
    /// In place of KIND/NAME: a key in a store outside the cluster, as operators' resources name it
    #[arg(long, value_name = "KEY", conflicts_with = "kind", value_parser = store_key)]
    store_key: Option<SmolStr>,
    /// Leave out what is read from this store, named as in the output, since the value is not there
    #[arg(long = "except-store", value_name = "STORE")]
    excepted_stores: Vec<SmolStr>,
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
    /// Wait until every copy is up to date and none is missing; exits 1 at the timeout
    #[arg(long, conflicts_with = "files")]
    wait: bool,
    /// How long to wait; 0s checks once
    #[arg(long, default_value = "5m", value_name = "DURATION", requires = "wait", value_parser = duration_between(0, 365 * 86_400))]
    timeout: Duration,
    /// With --store-key: a time by which the key had its new value, in RFC 3339 [default: when the wait begins]
    #[arg(long, value_name = "TIME", requires_all = ["wait", "store_key"], conflicts_with = "kind")]
    since_time: Option<Timestamp>,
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

fn store_key(text: &str) -> anyhow::Result<SmolStr> {
    ensure!(!text.trim_matches('/').is_empty(), "expected a key, such as prod/db");
    Ok(text.into())
}

impl Args {
    fn has_state_of(&self, link: &Link) -> bool {
        self.states.is_empty() || link.is_in_any(&self.states)
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let config_text = if args.consumers { ConfigText::Whole } else { ConfigText::Names };
    let changed = args.wait.then(|| args.since_time.map_or_else(|| Changed::Before(Timestamp::now()), Changed::By));
    let read = async || {
        let mut clusters = args.input.open_at_start(globals, config_text).await?;
        clusters.excepted_stores.clone_from(&args.excepted_stores);
        let family = match &args.target {
            Some(target) => {
                let (kind, root) = target.resolve(&clusters.home, &args.input.source.namespace(globals)?)?;
                inventory::family(&mut clusters, &kind, &root).await?
            }
            None => {
                inventory::family_of_key(&mut clusters, &args.store_key.clone().unwrap_or_default(), changed).await?
            }
        };
        anyhow::Ok((clusters, family))
    };
    let started = Instant::now();
    let (mut clusters, mut family) = read().await?;
    let no_root = not_found(&family.root.resource, Some(&family.root.name), &family.root.namespace);
    ensure!(family.root_standing != Root::Gone || !family.nodes.is_empty(), no_root);
    if args.wait {
        let bar = progress::bar("Up to date", 0);
        let show_progress = |family: &Family| holdups::show_progress(&bar, family);
        (clusters, family) =
            inventory::until_done((clusters, family), (started, args.timeout), read, show_progress).await;
    }
    if family.root_standing == Root::Gone && !family.nodes.is_empty() {
        terminal::note("warning", &format!("{no_root}, but copies of it remain"));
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
    for (pusher, key) in &family.pushers {
        terminal::note("note", &format!("{pusher} {key}, and would write over a change that is made in the store"));
    }
    if !args.wait {
        let faulty = family.upstream.iter().filter(|link| !link.causes().is_empty());
        faulty.for_each(|link| terminal::note("warning", &holdups::about_upstream(link)));
    } else if let Some(key) = family.root_keys.iter().find(|key| !key.is_pushed()) {
        let advice = "after a change there, wait with --store-key";
        terminal::note("note", &format!("this does not show whether {} has a newer value; {advice}", key.store));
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
