//! `find`: every object that holds a value, whoever put it there.

mod report;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context as _, bail, ensure};

use super::{
    connect::Globals,
    exit::ATTENTION,
    input::Input,
    output::{Discreet, Structured},
    target::{Target, not_found},
    terminal, value_file,
    vouching::Vouching,
};
use crate::{
    consumers::CONSUMED,
    holders::{Keeps, SHORTEST, Sieve, Sought, Values},
    inventory::{self, Clusters, Range},
    judge::{Reference, Unseen},
    object::{Address, Kind},
    words::listed,
};
use report::Report;

#[derive(clap::Args)]
#[command(mut_arg("kind", |arg| arg.required(false).required_unless_present("value_file")), after_help = "\
Examples:
  kubectl provenance find secret/db -n platform --key password   Where else is it?
  kubectl provenance find --value-file old.txt                   Is it gone?
  kubectl provenance find --value-file old.txt -f dump.json")]
pub struct Args {
    #[command(flatten)]
    target: Option<Target>,
    /// Only the value of this key; may be repeated
    #[arg(long = "key", value_name = "KEY", conflicts_with = "value_file")]
    keys: Vec<String>,
    /// In place of KIND/NAME: the value in this file, or with - on standard input. Then -n narrows the search
    #[arg(long, value_name = "FILE", conflicts_with = "kind")]
    value_file: Option<PathBuf>,
    /// Search every namespace, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[command(flatten)]
    vouching: Vouching,
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Structured>,
    #[command(flatten)]
    input: Input,
}

/// What is sought.
struct Question {
    values: Vec<Sought>,
    source: Option<(Kind, Address)>,
    /// What had to be opened for it, if that can be searched too.
    opened: Option<Clusters>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<ExitCode> {
    let question = match (&args.target, &args.value_file) {
        (Some(target), _) => of_object(&args, target, globals).await?,
        (None, path) => of_file(&args, path.as_deref().context("give KIND/NAME or --value-file")?)?,
    };
    // A user name is often the source's own name too, which the user has typed.
    let typed = question.source.as_ref().map(|(_, source)| source.to_string()).unwrap_or_default();
    let discreet = Discreet::about(question.values.iter().filter(|value| !value.is_in(&typed)).cloned().collect());
    let report = search(&args, question, globals).await.map_err(|error| discreet.error(&error))?;
    let shell = args.input.shell(globals, &discreet);
    terminal::print(&match args.output {
        Some(format) => format.render(&discreet.document(&report.document(&shell))?)?,
        None => discreet.text(&report.text()),
    })?;
    report.warn(&discreet);
    if args.input.source.is_dump() {
        terminal::note("note", "only the objects in the dump were searched");
    }
    Ok(if report.needs_attention() { ATTENTION.into() } else { ExitCode::SUCCESS })
}

fn of_file(args: &Args, path: &Path) -> anyhow::Result<Question> {
    let is_shared = path == Path::new("-") && args.input.source.reads_standard_input();
    ensure!(!is_shared, "standard input can give the value or the dump, and not both");
    Ok(Question { values: vec![value_file::read("--value-file", path)?], source: None, opened: None })
}

/// A dump in files is read twice, so that no more of it is kept than the source and then its holders.
async fn of_object(args: &Args, target: &Target, globals: &Globals) -> anyhow::Result<Question> {
    let is_read_again = args.input.source.can_be_read_again();
    let name = serde_json::Value::from(target.split()?.1.unwrap_or_default()).to_string();
    let name = memchr::memmem::Finder::new(&name).into_owned();
    let may_be_it = move |json: &str| !is_read_again || name.find(json.as_bytes()).is_some();
    let clusters = args.input.open_sifted(globals, may_be_it).await?;
    let (kind, source) = target.resolve(&clusters.home, &args.input.source.namespace(globals)?)?;
    ensure!(CONSUMED.contains(&source.resource.as_str()), "give a Secret or a ConfigMap, or --value-file");
    let data = clusters.home.data_of(&source).await?;
    let mut data = data.with_context(|| not_found(&source.resource, Some(&source.name), &source.namespace))?;
    // What was typed is not repeated, since it may be the value.
    if args.keys.iter().any(|wanted| data.iter().all(|(key, _)| key != wanted)) {
        bail!("--key names no key of {source}, which has {}", listed(&Vec::from_iter(data.iter().map(|it| &it.0))));
    }
    data.retain(|(key, _)| args.keys.is_empty() || args.keys.iter().any(|wanted| wanted == key));
    let values = Vec::from_iter(data.iter().filter_map(|(key, value)| Sought::new(key, value)));
    ensure!(
        !values.is_empty(),
        "{source} has no such value of {SHORTEST} bytes or more; a shorter one would be found by chance"
    );
    for (key, _) in data.iter().filter(|(key, value)| Sought::new(key, value).is_none()) {
        terminal::note("warning", &format!("{key} is under {SHORTEST} bytes, and was not searched for"));
    }
    Ok(Question { values, source: Some((kind, source)), opened: (!is_read_again).then_some(clusters) })
}

async fn search(
    args: &Args,
    Question { values, source, opened }: Question,
    globals: &Globals,
) -> anyhow::Result<Report> {
    let values = Arc::new(Values::new(values));
    let namespace = globals.namespace.as_deref().filter(|_| source.is_none() && !args.all_namespaces);
    let (mut clusters, mut unseen) = match opened {
        Some(clusters) => (clusters, Vec::new()),
        None => {
            let keeps = if source.is_some() { Keeps::AlsoLineage } else { Keeps::Holders };
            open(args, Sieve::new(values.clone(), keeps, namespace), globals).await?
        }
    };
    let range = Range { namespace: namespace.unwrap_or_default(), vouched: &args.vouching.vouched() };
    if let Some(namespace) = namespace.filter(|_| !clusters.home.is_dump()) {
        clusters.home.ensure_namespace(namespace).await?;
    }
    let mut holders = inventory::holders(&mut clusters, &values, range).await?;
    holders.unseen.append(&mut unseen);
    let mut root = None::<Reference>;
    if let Some((kind, source)) = source {
        // Someone who may not read every copy still learns of the holders that they can see.
        match inventory::family(&mut clusters, &kind, &source).await {
            Ok(family) => {
                holders.mark_traced(&family);
                root = Some(family.root);
            }
            Err(error) => holders.unseen.push(Unseen::Cluster(format!("nothing could be traced: {error:#}"))),
        }
    }
    Ok(Report {
        keys: values.sought.iter().map(|it| it.key.clone()).collect(),
        root,
        holders,
        namespace: namespace.map(Into::into),
    })
}

async fn open(args: &Args, sieve: Sieve, globals: &Globals) -> anyhow::Result<(Clusters, Vec<Unseen>)> {
    let sieve = Arc::new(sieve);
    let sifting = sieve.clone();
    let clusters = args.input.open_sifted(globals, move |json| sifting.passes(json)).await?;
    Ok((clusters, if args.input.source.is_dump() { sieve.unseen() } else { Vec::new() }))
}
