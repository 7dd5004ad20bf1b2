//! `copies`: everything that was made from a source.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use termtree::Tree;

use super::{
    audit::copies_in,
    connect::{Globals, Target},
    link::{self, Format, Link, Reference},
    survey::{Input, Survey},
    terminal::{self, clean},
    trace::{not_found, owners_between},
};
use crate::{object::Address, policy::Selector, record::Source};

/// Far more than any real chain, and few enough for the stack.
const MAX_DEPTH: usize = 256;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kubectl provenance copies secret/registry -n platform
  kubectl provenance copies externalsecret db -n platform -o dot | dot -Tsvg > copies.svg")]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Accepted for habit's sake: copies are always looked for in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only the copies with these labels, and those that lead to them
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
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

struct Branch {
    link: Link,
    children: Vec<Branch>,
}

pub async fn run(args: Args, globals: &Globals) -> anyhow::Result<()> {
    let mut survey = Survey::open(&args.input, globals).await?;
    let (spelling, name) = args.target.named()?;
    let kind = survey.catalog.resolve(spelling)?.clone();
    let namespace = globals.namespace.clone().unwrap_or(survey.default_namespace.clone());
    let namespace = if kind.namespaced { namespace.as_str() } else { "" };
    survey.fetch(&kind, namespace, name).await?;
    let root = Reference::from(Source::new(&kind, &namespace.into(), &name.into(), &Default::default()));

    // A list that silently lacks copies would be worse than none, before a rotation.
    let refusals = survey.list_all("").await?;
    if let Some(refusal) = refusals.first().filter(|_| refusals.len() == survey.copy_kinds().len()) {
        bail!("copies can be in any namespace, and {refusal}");
    }
    refusals.iter().for_each(|refusal| terminal::note("warning", &format!("the list may be incomplete: {refusal}")));
    let all = copies_in(&survey, "", None);
    let all = survey.links(&all).await?;

    let mut by_parent = BTreeMap::<Address, Vec<&Link>>::new();
    let copies: BTreeSet<_> = all.iter().map(|link| link.object.address()).collect();
    for link in &all {
        let mut owners = owners_between(&survey, &link.object.address(), std::slice::from_ref(link)).into_iter();
        if let Some(parent) =
            owners.find(|owner| copies.contains(owner)).or(link.source.as_ref().map(Reference::address))
        {
            by_parent.entry(parent).or_default().push(link);
        }
    }
    let is_selected = |link: &Link| {
        let object = survey.world.index.get(&link.object.address());
        args.selector.as_ref().is_none_or(|selector| object.is_some_and(|(_, object)| selector.matches(&object.labels)))
    };
    let branches = grow(&root.address(), &mut by_parent, &is_selected, MAX_DEPTH);
    if survey.world.index.get(&root.address()).is_none() {
        let missing = not_found(&kind.resource, Some(name), namespace);
        if branches.is_empty() {
            bail!(missing);
        }
        terminal::note("warning", &format!("{missing}, but copies of it remain"));
    }

    let mut edges = Vec::new();
    flatten(&branches, 0, &mut edges);
    let links: Vec<_> = edges.iter().map(|(_, link)| (*link).clone()).collect();
    terminal::print(&match args.output {
        None => tree(clean(&root.to_string()).into(), &branches).to_string(),
        Some(Output::Dot) => dot(&root, &edges),
        Some(Output::Mermaid) => mermaid(&root, &edges),
        Some(Output::Wide) => link::render(&links, Some(Format::Wide))?,
        Some(Output::Json) => link::render(&links, Some(Format::Json))?,
        Some(Output::Yaml) => link::render(&links, Some(Format::Yaml))?,
        Some(Output::Name) => link::render(&links, Some(Format::Name))?,
    })?;
    if links.is_empty() {
        terminal::note("note", "no copies found");
    }
    survey.explain_limits(&all);
    Ok(())
}

/// Each parent's children are taken once, which also ends a cycle.
fn grow(
    parent: &Address,
    by_parent: &mut BTreeMap<Address, Vec<&Link>>,
    is_selected: &dyn Fn(&Link) -> bool,
    depth: usize,
) -> Vec<Branch> {
    let links = by_parent.remove(parent).filter(|_| depth > 0).unwrap_or_default();
    let branch = |link: &Link| Branch {
        link: link.clone(),
        children: grow(&link.object.address(), by_parent, is_selected, depth - 1),
    };
    links.into_iter().map(branch).filter(|branch| is_selected(&branch.link) || !branch.children.is_empty()).collect()
}

/// Each link with the number of its parent: 0 is the root, and n the n-th link.
fn flatten<'a>(branches: &'a [Branch], parent: usize, edges: &mut Vec<(usize, &'a Link)>) {
    for branch in branches {
        edges.push((parent, &branch.link));
        flatten(&branch.children, edges.len(), edges);
    }
}

fn how(link: &Link) -> String {
    link.agent
        .as_deref()
        .into_iter()
        .chain(link.evidence.map(|evidence| evidence.as_str()))
        .collect::<Vec<_>>()
        .join(", ")
}

fn tree(label: String, branches: &[Branch]) -> Tree<String> {
    let leaf = |Branch { link, children }: &Branch| {
        tree(format!("{}  {}", clean(&format!("{}  ({})", link.object, how(link))), link.coloured_states()), children)
    };
    Tree::new(label).with_leaves(branches.iter().map(leaf))
}

fn dot(root: &Reference, edges: &[(usize, &Link)]) -> String {
    let quote = |text: &str| clean(text).replace('\\', r"\\").replace('"', "\\\"");
    let mut text = format!(
        "digraph copies {{\n  rankdir=LR;\n  node [shape=box];\n  n0 [label=\"{}\"];\n",
        quote(&root.to_string())
    );
    for (node, (parent, link)) in (1..).zip(edges) {
        let colour = if link.needs_attention() { ", color=orange" } else { "" };
        text +=
            &format!("  n{node} [label=\"{}\\n{}\"{colour}];\n", quote(&link.object.to_string()), link.states_text());
        text += &format!("  n{parent} -> n{node} [label=\"{}\"];\n", quote(&how(link)));
    }
    text + "}\n"
}

fn mermaid(root: &Reference, edges: &[(usize, &Link)]) -> String {
    let entity =
        |c: char| if c.is_ascii_alphanumeric() || " ,./-".contains(c) { c.into() } else { format!("#{};", c as u32) };
    let quote = |text: &str| text.chars().map(entity).collect::<String>();
    let mut text = format!("flowchart LR\n  n0[\"{}\"]\n", quote(&root.to_string()));
    for (node, (parent, link)) in (1..).zip(edges) {
        let (how, object) = (quote(&how(link)), quote(&link.object.to_string()));
        text += &format!("  n{parent} -->|\"{how} \"| n{node}[\"{object}<br>{}\"]\n", link.states_text());
    }
    text
}
