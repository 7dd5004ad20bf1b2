//! `latest`: the newest kapp version of a name. It goes by names, so it is right even where the
//! `latest` label has yet to move, or no policy is installed.

use anyhow::Context;

use super::{connect::Globals, input::Source, output::ReferenceJson, target::Target, terminal};
use crate::{
    decision::newest_version,
    files::ConfigText,
    index::Scope,
    judge::Reference,
    object::Address,
    policy::{KNOWN_COPIERS, Selector},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance latest secret/creds -n team-a
  kubectl get -n team-a \"$(kubectl provenance latest secret/creds -n team-a -o name)\"")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Only versions with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// [default: the bare name]
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Output>,
    #[command(flatten)]
    source: Source,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Name,
    Json,
    Yaml,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut inventory = args.source.open(globals, &[], ConfigText::Names).await?;
    let (kind, address) = args.target.resolve(&inventory, &args.source.namespace(globals)?)?;
    let Address { namespace, name, .. } = &address;
    let objects = inventory.read_named(&kind, Scope::within(namespace), args.selector.as_ref()).await?;

    let kapp = KNOWN_COPIERS.iter().find(|copier| copier.name == "kapp");
    let locator = kapp.and_then(|kapp| kapp.profile.locators.first()).context("the kapp profile is missing")?;
    let newest = newest_version(locator, name, &objects);
    let newest =
        newest.with_context(|| format!("no kapp versions of {} {name:?} in namespace {namespace}", kind.resource))?;
    let reference = Reference::to(&kind, newest);
    Ok(terminal::print(&match args.output {
        None => format!("{}\n", terminal::clean(&newest.name)),
        Some(Output::Name) => format!("{}\n", terminal::clean(&reference.kubectl_name())),
        Some(Output::Json) => terminal::json(&ReferenceJson::from(&reference))?,
        Some(Output::Yaml) => terminal::yaml(&ReferenceJson::from(&reference))?,
    })?)
}
