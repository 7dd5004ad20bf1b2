//! A list of links in each of the formats.

use console::style;

use super::json::{Items, Reason};
use crate::{
    cli::terminal::{self, NONE, clean},
    judge::{Link, Unseen},
    record::Evidence,
    words::listed,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Name,
}

/// For a command whose text has no other form.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Structured {
    Json,
    Yaml,
}

impl Structured {
    pub fn render(self, document: &impl serde::Serialize) -> anyhow::Result<String> {
        match self {
            Self::Json => terminal::json(document),
            Self::Yaml => terminal::yaml(document),
        }
    }
}

/// A table if there is no format.
pub fn render(links: &[&Link], unseen: &[Unseen], format: Option<Format>) -> anyhow::Result<String> {
    Ok(match format {
        Some(Format::Json) => terminal::json(&Items::new(links, unseen))?,
        Some(Format::Yaml) => terminal::yaml(&Items::new(links, unseen))?,
        Some(Format::Name) => names(links),
        _ if links.is_empty() => String::new(),
        None | Some(Format::Wide) => table(links, format),
    })
}

fn names(links: &[&Link]) -> String {
    let mut objects: Vec<_> = links.iter().map(|link| &link.object).collect();
    objects.dedup();
    if objects.iter().any(|object| object.namespace != objects[0].namespace) {
        terminal::note("warning", "these names are from several namespaces; -o json shows which");
    }
    if objects.iter().any(|object| !object.cluster.is_empty()) {
        terminal::note("warning", "some of these names are from other clusters; -o json shows which");
    }
    objects.iter().map(|object| format!("{}\n", clean(&object.kubectl_name()))).collect()
}

type Column = (&'static str, bool, fn(&Link) -> String);

fn table(links: &[&Link], format: Option<Format>) -> String {
    let is_wide = format == Some(Format::Wide);
    let spans_clusters = links.iter().any(|link| !link.object.cluster.is_empty());
    let has_rehearsal = links.iter().any(|link| !link.would_change.is_empty());
    let has_reader = links.iter().any(|link| link.object.is_custom_resource() && !link.external.is_empty());
    let all: [Column; 13] = [
        ("CLUSTER", spans_clusters, |link| cell(Some(&link.object.cluster))),
        ("NAMESPACE", true, |link| cell(Some(&link.object.namespace))),
        ("NAME", true, |link| cell(Some(link.object.kubectl_name()))),
        ("SOURCE", true, |link| cell(link.source_in_words())),
        ("AGENT", true, |link| cell(link.finding.as_ref().and_then(|finding| finding.agent.as_ref()))),
        ("EVIDENCE", true, |link| {
            cell(link.finding.as_ref().and_then(|finding| finding.evidence).map(Evidence::as_str))
        }),
        ("STATE", true, coloured_states),
        ("SOURCE UID", is_wide, |link| cell(link.source().map(|source| &source.uid))),
        ("SOURCE VERSION", is_wide, |link| cell(link.source().map(|source| &source.version))),
        ("WOULD CHANGE", has_rehearsal, |link| cell(Some(link.would_change.join(", ")))),
        ("STORE KEY", is_wide && has_reader, |link| cell(Some(listed(&link.external)))),
        ("GROUNDS", is_wide, |link| cell(Some(Vec::from_iter(link.grounds().iter().map(|it| it.code())).join(",")))),
        ("REASON", is_wide, |link| cell(Reason::all_of(link).next().map(|reason| reason.message))),
    ];
    let columns: Vec<_> = all.into_iter().filter(|(_, is_shown, _)| *is_shown).collect();
    let header = columns.iter().map(|(title, ..)| (*title).into()).collect();
    let rows = links.iter().map(|link| columns.iter().map(|(.., text_of)| text_of(link)).collect());
    terminal::table(&Vec::from_iter([header].into_iter().chain(rows)))
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).map_or(NONE.into(), |text| clean(&text).into())
}

pub fn states_text(link: &Link) -> String {
    Vec::from_iter(link.states().iter().map(|state| state.as_str())).join(",")
}

pub fn coloured_states(link: &Link) -> String {
    match states_text(link) {
        text if text.is_empty() => NONE.into(),
        text if link.exception.is_some() => format!("{text} (excepted)"),
        text if link.needs_attention() => style(text).yellow().to_string(),
        text => style(text).green().to_string(),
    }
}
