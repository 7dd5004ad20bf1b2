//! `audit`: every copy and its state.

mod exceptions;

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::bail;
use k8s_openapi::jiff::Timestamp;

use super::{
    ATTENTION, FAILURE,
    connect::Globals,
    link::{self, Format, Link},
    survey::{Fleet, HOME, Input, Survey},
    terminal,
};
use crate::{
    decision::view::{Detail, Lookup, Read, View},
    index::{NAMESPACES, Scope},
    judge::State,
    policy::Selector,
};
use exceptions::Exceptions;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance audit -A
  kubectl provenance audit -n team-a --state orphaned -o wide
  kubectl provenance audit -A --fail-on orphaned,stale,conflict --except exceptions.yaml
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
    /// The states that make the exit code 1 [default: those of the copies shown that are not healthy]
    #[arg(long, value_name = "STATE", value_delimiter = ',', ignore_case = true)]
    fail_on: Vec<State>,
    /// Accept the findings that this file lists, each with a reason; an expired one makes the exit code 1
    #[arg(long, value_name = "FILE")]
    except: Vec<PathBuf>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    fn shows(&self, link: &Link) -> bool {
        self.states.is_empty() || link.is_in_any(&self.states)
    }

    /// A copy that cannot be judged may be in any state, so it always counts.
    fn fails_on(&self, state: State) -> bool {
        state.is_unknown() || if self.fail_on.is_empty() { !state.is_healthy() } else { self.fail_on.contains(&state) }
    }

    fn is_failed_by(&self, link: &Link) -> bool {
        let counts = !self.fail_on.is_empty() || self.shows(link);
        let fails = |state: &State| self.fails_on(*state) && (link.is_trouble(*state) || self.fail_on.contains(state));
        counts && link.exception.is_none() && link.states.iter().any(fails)
    }

    fn asks_about(&self, state: State) -> bool {
        self.fail_on.contains(&state)
            || self.states.contains(&state)
            || (self.fail_on.is_empty() && self.states.is_empty())
    }
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let mut exceptions = Exceptions::read(&args.except, Timestamp::now())?;
    let mut fleet = Fleet::open(&args.input, globals).await?;
    let survey = &mut fleet.home;
    let namespace = match &globals.namespace {
        _ if args.all_namespaces => String::new(),
        Some(namespace) => namespace.clone(),
        None if survey.is_dump() => String::new(),
        None => survey.default_namespace.clone(),
    };
    let refusals = survey.read_all(&namespace).await?;
    if let Some(refusal) = refusals.first().filter(|_| refusals.len() == survey.copy_kinds().len()) {
        bail!(refusal.error.clone());
    }
    let mut warnings: Vec<_> = refusals.iter().map(|refusal| format!("not audited: {}", refusal.error)).collect();
    warnings.extend(survey.blind_spots(&namespace));
    warnings.extend(check_namespace(survey, &namespace).await?);

    if args.asks_about(State::Missing) || args.asks_about(State::Conflict) {
        let mut unknown = survey.unknown_targets();
        unknown.retain(|(source, _)| !source.is_some_and(|source| exceptions.allow_missing_copies_of(source)));
        warnings.extend(terminal::abridged(unknown.into_iter().map(|(_, warning)| warning).collect()));
    }

    let mut all = survey.links(&survey.places_in(&namespace, args.selector.as_ref())).await?;
    fleet.follow(&HOME, &mut all).await?;
    all.iter_mut().for_each(|link| exceptions.apply(link, |state| args.fails_on(state)));
    let survey = &fleet.home;
    // Links are large, so they are neither cloned nor sorted through a buffer.
    all.sort_by_cached_key(|link| (!args.shows(link), link.object.namespace.clone()));
    let (shown, hidden) = all.split_at(all.partition_point(|link| args.shows(link)));
    warnings.extend(unknown_among(if args.fail_on.is_empty() { hidden } else { &all }));

    terminal::print(&link::render(shown, args.output)?)?;
    if matches!(args.output, None | Some(Format::Wide)) {
        terminal::print(&if shown.is_empty() { nothing_found(&args, &namespace, &warnings) } else { summary(shown) })?;
    }
    warnings.iter().for_each(|warning| terminal::note("warning", warning));
    survey.print_notes(&all);
    let expired = exceptions.expired();
    expired.iter().for_each(|exception| terminal::note("error", exception));
    exceptions.unused().for_each(|place| terminal::note("note", &format!("{place}: this exception was not needed")));
    if let count @ 1.. = hidden.iter().filter(|link| link.exception.is_none() && link.is_in_any(&args.fail_on)).count()
    {
        terminal::note(
            "note",
            &format!("--state hides {} that --fail-on names", terminal::count(count, "copy", "copies")),
        );
    }

    Ok(if refusals.iter().any(|refusal| survey.has_policy_for(&refusal.resource)) {
        FAILURE.into()
    } else if all.iter().any(|link| args.is_failed_by(link)) || !warnings.is_empty() || !expired.is_empty() {
        ATTENTION.into()
    } else {
        ExitCode::SUCCESS
    })
}

/// A list in a namespace that does not exist is empty, which would pass for a clean audit.
pub async fn check_namespace(survey: &mut Survey, namespace: &str) -> anyhow::Result<Option<String>> {
    if namespace.is_empty() || !survey.places_in(namespace, None).is_empty() {
        return Ok(None);
    }
    survey.read_missing([Read { resource: NAMESPACES.into(), scope: Scope::object("", namespace) }].into()).await?;
    match View::new(&survey.world().index, Detail::ResultOnly).namespace(namespace) {
        Lookup::Found(_) => Ok(None),
        _ if survey.is_dump() => bail!("the dump holds nothing of namespace {namespace:?}"),
        Lookup::Absent => bail!("namespace {namespace:?} not found"),
        Lookup::Unknown(_) => {
            Ok(Some(format!("namespace {namespace} is empty or does not exist; you may not read which")))
        }
    }
}

/// A copy that cannot be judged may be in the very state that was asked for.
fn unknown_among(links: &[Link]) -> Option<String> {
    let is_unknown = |link: &&Link| link.exception.is_none() && link.states.iter().any(|state| state.is_unknown());
    let unknown = links.iter().filter(is_unknown).count();
    let copies = terminal::count(unknown, "copy", "copies");
    (unknown > 0).then(|| format!("{copies} could not be judged; see --state unresolved,unreadable -o wide"))
}

fn nothing_found(args: &Args, namespace: &str, warnings: &[String]) -> String {
    let states: Vec<_> = args.states.iter().map(|state| state.as_str()).collect();
    let which = if states.is_empty() { String::new() } else { format!("{} ", states.join(" or ")) };
    let place =
        if namespace.is_empty() { String::new() } else { format!(" in namespace {}", terminal::clean(namespace)) };
    let limit = if warnings.is_empty() { "" } else { ", as far as could be seen" };
    format!("No {which}copies found{place}{limit}.\n")
}

/// A copy in several states is counted once, under all of them together, so the counts add up.
fn summary(links: &[Link]) -> String {
    let mut counts = BTreeMap::<&[State], usize>::new();
    for link in links.iter().filter(|link| !link.states.is_empty()) {
        *counts.entry(&link.states).or_default() += 1;
    }
    let names = |states: &[State]| states.iter().map(|state| state.as_str()).collect::<Vec<_>>().join("+");
    let states: Vec<_> = counts.iter().map(|(states, count)| format!("{count} {}", names(states))).collect();
    let states = if states.is_empty() { String::new() } else { format!(": {}", states.join(", ")) };
    let copies = terminal::count(counts.values().sum(), "copy", "copies");
    let troubled = terminal::count(links.iter().filter(|link| link.needs_attention()).count(), "needs", "need");
    let observed = match links.iter().filter(|link| !link.would_change.is_empty()).count() {
        0 => String::new(),
        count => format!(" Observing policies would change {count}."),
    };
    let excepted = match links.iter().filter(|link| link.exception.is_some()).count() {
        0 => String::new(),
        count => format!(" {} excepted.", terminal::count(count, "is", "are")),
    };
    format!("\n{copies}{states}. {troubled} attention.{excepted}{observed}\n")
}
