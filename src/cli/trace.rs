//! `trace`: from a copy back to its first source.

use std::collections::{BTreeSet, VecDeque};

use anyhow::{bail, ensure};

use super::{
    connect::{Globals, Target},
    link::{self, Format, Link, Reference},
    survey::{Input, Survey},
    terminal,
};
use crate::{object::Address, policy::Selector};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance trace secret/registry -n team-a
  kubectl provenance trace pods -l app=web -o wide")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Look for the object in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Trace the objects of the kind that have these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    input: Input,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut survey = Survey::open(&args.input, globals).await?;
    let mut pending: VecDeque<_> = starting_points(&args, globals, &mut survey).await?.into();
    let asked: BTreeSet<_> = pending.iter().cloned().collect();
    let (mut seen, mut chain) = (BTreeSet::new(), Vec::new());
    while let Some(address) = pending.pop_front() {
        let found = survey.world.index.get(&address).filter(|_| seen.insert(address.clone()));
        let Some((kind, object)) = found.map(|(kind, object)| (kind.clone(), object.clone())) else { continue };
        survey.fetch_around(&kind, &object).await?;
        let mut links = survey.links(std::slice::from_ref(&address)).await?;
        if links.is_empty() && asked.contains(&address) {
            links.push(Link { object: Reference::of(&kind, &object), ..Link::default() });
        }
        if let Some(first) = links.first_mut() {
            first.finalizers = survey.finalizers(&kind, &object);
        }
        // A source with a new uid is not what this copy was made from.
        let sources = links.iter().filter_map(|link| link.source.as_ref());
        let sources = sources.filter(|source| {
            survey.world.index.get(&source.address()).is_some_and(|(_, found)| found.uid == source.uid)
        });
        let next: Vec<_> =
            owners_between(&survey, &address, &links).into_iter().chain(sources.map(Reference::address)).collect();
        next.into_iter().rev().for_each(|address| pending.push_front(address));
        chain.extend(links);
    }

    terminal::print(&link::render(&chain, args.output)?)?;
    if matches!(args.output, None | Some(Format::Wide)) {
        terminal::print(&finalizers(&chain))?;
        if let [Link { object, states, .. }] = chain.as_slice()
            && states.is_empty()
        {
            terminal::note("note", &format!("{object} is not a copy by any copier that is known here"));
        }
    }
    survey.explain_limits(&chain);
    Ok(())
}

async fn starting_points(args: &Args, globals: &Globals, survey: &mut Survey) -> anyhow::Result<Vec<Address>> {
    let (spelling, name) = args.target.split()?;
    ensure!(name.is_some() || args.selector.is_some(), "give a name, as {spelling}/NAME, or a selector with -l");
    let kind = survey.catalog.resolve(spelling)?.clone();
    let namespace = globals.namespace.clone().unwrap_or(survey.default_namespace.clone());
    let namespace = if args.all_namespaces || !kind.namespaced { "" } else { &namespace };
    match name {
        Some(name) if !args.all_namespaces => survey.fetch(&kind, namespace, name).await?,
        _ => survey.list(&kind, namespace, name).await?,
    }
    let objects = survey.world.index.table(&kind.resource).into_iter().flat_map(|table| table.objects());
    let objects = objects
        .filter(|o| (namespace.is_empty() || o.namespace == namespace) && name.is_none_or(|name| o.name == name));
    let objects =
        objects.filter(|object| args.selector.as_ref().is_none_or(|selector| selector.matches(&object.labels)));
    let addresses: Vec<_> = objects.map(|object| object.address(&kind.resource)).collect();
    if addresses.is_empty() {
        bail!(not_found(&kind.resource, name, namespace));
    }
    Ok(addresses)
}

pub fn not_found(resource: &str, name: Option<&str>, namespace: &str) -> String {
    let what = name.map_or_else(|| format!("{resource} with these labels"), |name| format!("{resource} {name:?}"));
    if namespace.is_empty() {
        format!("{what} not found")
    } else {
        format!("{what} not found in namespace {namespace}")
    }
}

/// The controllers between an object and its source, nearest first: a Pod's ReplicaSet and Deployment.
pub fn owners_between(survey: &Survey, address: &Address, links: &[Link]) -> Vec<Address> {
    let index = &survey.world.index;
    let parent = |(_, child): &(_, &crate::object::Object)| index.owner(&address.namespace, child.controller()?);
    let owners = std::iter::successors(index.get(address), parent).skip(1).take(crate::decision::MAX_OWNER_DEPTH);
    let mut owners: Vec<_> = owners.map(|(kind, owner)| owner.address(&kind.resource)).collect();
    let is_source =
        |owner: &Address| links.iter().filter_map(|link| link.source.as_ref()).any(|source| source.address() == *owner);
    owners.truncate(owners.iter().position(is_source).unwrap_or(0));
    owners
}

fn finalizers(chain: &[Link]) -> String {
    let mut text = String::new();
    for (link, finalizer) in
        chain.iter().flat_map(|link| link.finalizers.iter().map(move |finalizer| (link, finalizer)))
    {
        let waits = match finalizer.waiting_for.as_slice() {
            [] => "waits for nothing, and is released on deletion".into(),
            awaited => format!("waits for {}", awaited.join(", ")),
        };
        text += &terminal::clean(&format!("{}: finalizer {} {waits}", link.object, finalizer.name));
        text.push('\n');
    }
    if text.is_empty() { text } else { format!("\n{text}") }
}
