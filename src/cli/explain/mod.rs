//! `explain`: why an object has the marks that it has, or none.

mod explanation;
mod marks;
mod policies;
mod text;
mod unchanged;

use anyhow::{Context as _, ensure};

use super::{
    connect::Globals,
    input::Input,
    output,
    target::{Target, not_found},
    terminal,
};
use crate::{files::ConfigText, index::Scope, inventory};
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
    output: Option<Output>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Json,
    Yaml,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut clusters = args.input.open_at_start(globals, ConfigText::Names).await?;
    let (kind, address) = args.target.resolve(&clusters.home, &args.input.source.namespace(globals)?)?;
    let found = clusters.home.read_named(&kind, Scope::object(&address.namespace, &address.name), None).await?;
    ensure!(!found.is_empty(), not_found(&kind.resource, Some(&address.name), &address.namespace));
    let facts = inventory::facts_about(&mut clusters, &kind, &address).await?;
    let stored = clusters.home.snapshot.get(&address).context("the object has just been deleted")?;
    let explanation = Explanation::new(&clusters.home, stored, &facts);
    terminal::print(&match args.output {
        None => text::render(&explanation),
        Some(Output::Json) => terminal::json(&explanation)?,
        Some(Output::Yaml) => terminal::yaml(&explanation)?,
    })?;
    output::warn("the explanation may be incomplete: ", &facts.unseen);
    output::note_limits(&clusters, &facts.links);
    Ok(())
}
