//! `trace`: from a copy back to its first source.

use std::collections::BTreeSet;

use anyhow::ensure;

use super::{
    connect::Globals,
    input::Input,
    output::{self, Format},
    target::{Target, not_found},
    terminal,
};
use crate::{
    consumers::CONSUMED,
    files::ConfigText,
    index::Scope,
    inventory::{self, Inventory},
    judge::{HOME, Link},
    object::Address,
    policy::Selector,
};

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
    let mut clusters = args.input.open_at_start(globals, ConfigText::Names).await?;
    let start = starting_points(&args, globals, &mut clusters.home).await?;
    let chain = inventory::chain(&mut clusters, &start).await?;

    terminal::print(&output::render(&Vec::from_iter(&chain.links), &chain.unseen, args.output)?)?;
    if matches!(args.output, None | Some(Format::Wide)) {
        if let [asked] = start.as_slice() {
            let own = chain.links.iter().filter(|link| link.object.location() == (HOME, asked.clone()));
            terminal::print(&paragraph(output::about_keepers(own)))?;
        }
        terminal::print(&paragraph(store_keys(&chain.links)))?;
        terminal::print(&paragraph(finalizers(&chain.links)))?;
        if let [Link { object, finding: None, external, .. }] = chain.links.as_slice()
            && external.is_empty()
        {
            terminal::note(
                "note",
                &format!("{object} is not a copy by any copier that is known here; `explain` says why"),
            );
        }
    }
    output::warn("the chain may be incomplete: ", &chain.unseen);
    output::note_limits(&clusters, &chain.links);
    Ok(())
}

async fn starting_points(args: &Args, globals: &Globals, inventory: &mut Inventory) -> anyhow::Result<Vec<Address>> {
    let (spelling, name) = args.target.split()?;
    ensure!(name.is_some() || args.selector.is_some(), "give a name, as {spelling}/NAME, or a selector with -l");
    let kind = inventory.resolve(spelling)?;
    let namespace = args.input.source.namespace(globals)?;
    let namespace = if args.all_namespaces || !kind.namespaced { "" } else { &namespace };
    let scope = match name {
        Some(name) if namespace.is_empty() && kind.namespaced => Scope::Name(name.into()),
        Some(name) => Scope::object(namespace, name),
        None => Scope::within(namespace),
    };
    let objects = inventory.read_named(&kind, scope, args.selector.as_ref()).await?;
    let may_be_missing = name.is_some() && !namespace.is_empty() && CONSUMED.contains(&kind.resource.as_str());
    let hint = if may_be_missing { "; `explain` says whether a source targets that name" } else { "" };
    ensure!(!objects.is_empty(), "{}{hint}", not_found(&kind.resource, name, namespace));
    Ok(objects.iter().map(|object| object.address(&kind.resource)).collect())
}

/// Where the chain leaves the cluster. A link has the keys of its source, or else its object's own.
fn store_keys(chain: &[Link]) -> Vec<String> {
    let mut lines = Vec::new();
    for link in chain {
        let resource = link.source().filter(|_| !link.object.is_custom_resource()).unwrap_or(&link.object);
        lines.extend(link.external.iter().map(|key| format!("{resource} {key}")));
    }
    let mut seen = BTreeSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}

fn finalizers(chain: &[Link]) -> Vec<String> {
    let of_link =
        |link: &Link| Vec::from_iter(link.finalizers.iter().map(|it| format!("{}: finalizer {it}", link.object)));
    chain.iter().flat_map(of_link).collect()
}

fn paragraph(lines: Vec<String>) -> String {
    let text = String::from_iter(lines.iter().map(|line| format!("{}\n", terminal::clean(line))));
    if text.is_empty() { text } else { format!("\n{text}") }
}
