//! An audit as one page that loads nothing. The template escapes every value, and the page's
//! Content-Security-Policy lets only its own style and script act.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;
use base64::{Engine, engine::general_purpose::STANDARD};
use sha2::{Digest, Sha256};

use super::{
    forest,
    report::{Report, Standing, why},
};
use crate::{
    cli::terminal::clean,
    judge::{Link, State},
    words::count,
};

const STYLE: &str = include_str!("../../../templates/audit.css");
const SCRIPT: &str = include_str!("../../../templates/audit.js");
/// Rows and trees past this many start hidden, so that the browser lays out few of them.
const PAGE_SIZE: usize = 100;
/// A tree with more copies starts closed.
const LARGEST_OPEN_TREE: usize = 12;
const NO_PROFILE: &str = "no profile";

#[derive(Template)]
#[template(path = "audit.html")]
struct Page {
    headline: String,
    is_well: bool,
    scope: String,
    gaps: Vec<String>,
    notes: Vec<String>,
    /// Each state that occurs, with the number of copies in it.
    states: BTreeMap<State, usize>,
    excepted: usize,
    namespaces: BTreeSet<String>,
    copiers: BTreeSet<String>,
    troubled: Vec<Row>,
    trees: Vec<Tree>,
}

struct Row {
    kind: String,
    namespace: String,
    /// With the cluster, if it is another.
    object: String,
    source: String,
    copier: String,
    evidence: &'static str,
    states: Vec<&'static str>,
    standing: Standing,
    why: String,
}

struct Tree {
    title: String,
    copies: usize,
    troubled: usize,
    /// Depth first.
    branches: Vec<Branch>,
}

struct Branch {
    row: Row,
    has_children: bool,
    /// How many lists of children end after it.
    closes: usize,
}

pub fn render(report: &Report<'_>) -> anyhow::Result<String> {
    let copies = Vec::from_iter(report.copies());
    let needs_attention = |link: &&&Link| report.standing(link).needs_attention();
    let mut troubled = Vec::from_iter(copies.iter().filter(needs_attention).map(|link| Row::of(report, link)));
    troubled.sort_by_key(|row| row.standing);
    let mut trees = Vec::from_iter(forest::of(&copies, report.clusters).iter().map(|tree| Tree::of(report, tree)));
    trees.sort_by_key(|tree| tree.troubled == 0);
    let mut states = BTreeMap::new();
    copies.iter().flat_map(|link| link.states()).for_each(|state| *states.entry(state).or_default() += 1);
    let gaps = cleaned(report.gaps());
    let page = Page {
        headline: headline(copies.len(), troubled.len(), &gaps),
        is_well: !copies.is_empty() && troubled.is_empty() && gaps.is_empty(),
        scope: clean(&scope(report)).into(),
        gaps,
        notes: cleaned(report.notes()),
        states,
        excepted: copies.iter().filter(|link| link.exception.is_some()).count(),
        namespaces: copies.iter().map(|link| clean(&link.object.namespace).into()).collect(),
        copiers: copies.iter().map(|link| copier(link)).collect(),
        troubled,
        trees,
    };
    Ok(page.render()? + "\n")
}

fn headline(copies: usize, troubled: usize, gaps: &[String]) -> String {
    let all = count(copies, "copy", "copies");
    let limit = if gaps.is_empty() { "" } else { ", but the audit did not pass" };
    match (copies, troubled) {
        (0, _) => format!("No copies found{limit}"),
        (_, 0) => format!("{all}, and none needs attention{limit}"),
        (_, 1) => format!("1 of {all} needs attention"),
        (_, _) => format!("{troubled} of {all} need attention"),
    }
}

/// A dump does not say when it was made.
fn scope(report: &Report<'_>) -> String {
    let place = match report.namespace {
        "" => "All namespaces".into(),
        namespace => format!("Namespace {namespace}"),
    };
    let origin = match report.server() {
        Some(server) => format!("{server}, at {:.0}", report.time()),
        None => "a dump".into(),
    };
    format!("{place} of {origin}{}", report.narrowing().map(|it| format!("; {it}")).unwrap_or_default())
}

fn cleaned(lines: Vec<String>) -> Vec<String> {
    lines.iter().map(|line| clean(line).into()).collect()
}

fn copier(link: &Link) -> String {
    link.copier().map_or(NO_PROFILE.into(), |name| clean(name).into())
}

/// By which the Content-Security-Policy names a style or a script.
fn digest(text: &str) -> String {
    STANDARD.encode(Sha256::digest(text))
}

impl Row {
    fn of(report: &Report<'_>, link: &Link) -> Self {
        let cluster = Some(&link.object.cluster).filter(|id| !id.is_empty()).map(|id| format!(" in cluster {id}"));
        let namespace = Some(&link.object.namespace).filter(|it| !it.is_empty()).map(|it| format!("{it}/"));
        let object = format!("{}{}{}", namespace.unwrap_or_default(), link.object.name, cluster.unwrap_or_default());
        Self {
            kind: clean(&link.object.kind).into(),
            namespace: clean(&link.object.namespace).into(),
            object: clean(&object).into(),
            source: clean(&link.source_in_words().unwrap_or("not known".into())).into(),
            copier: copier(link),
            evidence: link.finding.as_ref().and_then(|it| it.evidence).map_or("", |it| it.as_str()),
            states: link.states().iter().map(|state| state.as_str()).collect(),
            standing: report.standing(link),
            why: clean(&why(link)).into(),
        }
    }

    fn class(&self) -> &'static str {
        match self.standing {
            Standing::Fails | Standing::Tolerated => "bad",
            Standing::NotJudged => "unknown",
            Standing::Excepted => "excepted",
            Standing::Healthy => "good",
        }
    }
}

impl Tree {
    fn of(report: &Report<'_>, tree: &forest::Tree<'_>) -> Self {
        let next_depths = tree.nodes.iter().skip(1).map(|(_, depth)| *depth).chain([0]);
        let branch = |((link, depth), next): (&(&Link, usize), usize)| Branch {
            row: Row::of(report, link),
            has_children: next > *depth,
            closes: depth.saturating_sub(next),
        };
        let branches = Vec::from_iter(tree.nodes.iter().zip(next_depths).map(branch));
        Self {
            title: clean(tree.root.as_deref().unwrap_or("Copies with no known source")).into(),
            copies: branches.len(),
            troubled: branches.iter().filter(|branch| branch.row.standing.needs_attention()).count(),
            branches,
        }
    }
}
