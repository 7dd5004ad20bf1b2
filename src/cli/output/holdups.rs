//! What a rotation is waiting for among the copies, in words.

use std::collections::BTreeMap;

use indicatif::ProgressBar;

use crate::{
    cli::{output::states_text, terminal},
    judge::{
        Link, Reference,
        family::Family,
        rotation::{Holdup, holdups},
    },
    words::{count, listed},
};

pub fn show_progress(bar: &ProgressBar, family: &Family) {
    let holdups = holdups(family);
    bar.set_length(family.nodes.len() as u64);
    bar.set_position((family.nodes.len() - holdups.iter().filter_map(Holdup::link).count()) as u64);
    let first = holdups.first().map(|holdup| format!("{} {}", subject(family, holdup), predicate(holdup, 1)));
    bar.set_message(terminal::clean(&first.unwrap_or_default()).into_owned());
}

/// One line for each cause, with the objects that it holds up.
pub fn lines(family: &Family) -> Vec<String> {
    let holdups = holdups(family);
    let mut by_cause = BTreeMap::<String, (&Holdup<'_>, Vec<String>)>::new();
    for holdup in holdups.iter().filter(|holdup| !matches!(holdup, Holdup::Unseen)) {
        by_cause
            .entry(predicate(holdup, 1))
            .or_insert((holdup, Vec::new()))
            .1
            .push(subject(family, holdup).to_string());
    }
    let line = |(holdup, objects): (&Holdup<'_>, Vec<String>)| {
        format!("{} {}", listed(&objects), predicate(holdup, objects.len()))
    };
    let mut lines = Vec::from_iter(by_cause.into_values().map(line));
    lines.sort();
    lines
}

pub fn about_upstream(link: &Link) -> String {
    format!("{} {}", link.object, predicate(&Holdup::Upstream(link), 1))
}

/// `None` if the rotation is done.
pub fn summary(family: &Family) -> Option<String> {
    let holdups = holdups(family);
    Some(match (holdups.iter().filter_map(Holdup::link).count(), holdups.first()?) {
        (0, Holdup::Unseen) => "not every copy could be seen".into(),
        (0, _) => "the rotation is not done".into(),
        (behind, _) => format!("{behind} of {} not up to date", count(family.nodes.len(), "copy", "copies")),
    })
}

pub fn subject<'a>(family: &'a Family, holdup: &Holdup<'a>) -> &'a Reference {
    let link = if let Holdup::Upstream(link) = holdup { Some(*link) } else { holdup.link() };
    link.map_or(&family.root, |link| &link.object)
}

/// For so many subjects.
pub fn predicate(holdup: &Holdup<'_>, number: usize) -> String {
    let is = if number == 1 { "is" } else { "are" };
    match holdup {
        Holdup::NoSource => "does not exist".into(),
        Holdup::NoCopies => "has no copy, and nothing says that it should have none".into(),
        Holdup::Unseen => "may have copies that could not be seen".into(),
        Holdup::Behind(link) | Holdup::Upstream(link) if let Some(cause) = link.causes().first() => {
            format!("{is} {}: {cause}", states_text(link))
        }
        Holdup::Behind(link) | Holdup::Upstream(link) | Holdup::Unproven(link) => {
            let since = match link.source().or(link.possible_sources().first()) {
                Some(source) => format!("{source} was written"),
                None if link.external.is_empty() => "its source was written".into(),
                None => "the key changed (see --since-time)".into(),
            };
            let why = link.finding.as_ref().and_then(|finding| finding.unproven).map(|why| format!(": {why}"));
            format!("{is} not known to have been refreshed since {since}{}", why.unwrap_or_default())
        }
    }
}
