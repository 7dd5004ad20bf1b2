//! `explain`: why an object has the marks that it has, or none; or why it should exist.

mod explanation;
mod marks;
mod policies;
mod text;
mod unchanged;

use anyhow::{Context as _, bail};

use super::{
    connect::Globals,
    input::Input,
    output::{self, Structured},
    target::{Target, not_found},
    terminal,
};
use crate::{
    files::ConfigText,
    index::Scope,
    inventory::{self, Clusters},
    judge::Unseen,
    object::Address,
};
use explanation::Explanation;
pub use unchanged::Unchanged;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance explain secret/registry -n team-a
  kubectl provenance explain secret/registry -n team-a -f dump.yaml --policy policy.yaml")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Structured>,
    #[command(flatten)]
    input: Input,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut clusters = args.input.open_at_start(globals, ConfigText::Names).await?;
    let (kind, address) = args.target.resolve(&clusters.home, &args.input.source.namespace(globals)?)?;
    let found = clusters.home.read_named(&kind, Scope::object(&address.namespace, &address.name), None).await?;
    if found.is_empty() {
        return explain_absence(&mut clusters, &address, args.output).await;
    }
    let facts = inventory::facts_about(&mut clusters, &kind, &address).await?;
    let stored = clusters.home.snapshot.get(&address).context("the object has just been deleted")?;
    print(&Explanation::new(&clusters.home, stored, &facts), args.output, &facts.unseen)?;
    output::note_limits(&clusters, &facts.links);
    Ok(())
}

async fn explain_absence(clusters: &mut Clusters, address: &Address, format: Option<Structured>) -> anyhow::Result<()> {
    let absence = clusters.home.absence(address).await?;
    let Some(explanation) = Explanation::of_absent(&absence) else {
        output::warn("a source may target this name: ", &absence.unseen);
        bail!(not_found(&address.resource, Some(&address.name), &address.namespace));
    };
    print(&explanation, format, &absence.unseen)
}

fn print(explanation: &Explanation<'_>, format: Option<Structured>, unseen: &[Unseen]) -> anyhow::Result<()> {
    terminal::print(&format.map_or_else(|| Ok(text::render(explanation)), |format| format.render(explanation))?)?;
    output::warn("the explanation may be incomplete: ", unseen);
    Ok(())
}
