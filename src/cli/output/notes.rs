//! Telling the user, on standard error, why a result shows less than there is to know.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    cli::terminal,
    inventory::{Clusters, Inventory},
    judge::{Cause, Link, State, Unseen, Why, exceptions::Exceptions},
    words::abridged,
};

const MOST_WARNINGS: usize = 12;

/// One line for each cause.
pub fn warn(lead: &str, unseen: &[Unseen]) {
    warnings(unseen).iter().for_each(|line| terminal::note("warning", &format!("{lead}{line}")));
}

pub fn warnings(unseen: &[Unseen]) -> Vec<String> {
    abridged(Unseen::summarize(unseen), MOST_WARNINGS)
}

/// Those that have expired, and those that fitted nothing.
pub fn note_exceptions(exceptions: &Exceptions) {
    expiries(exceptions).iter().for_each(|line| terminal::note("error", line));
    exceptions.unused().for_each(|it| terminal::note("note", &format!("{}: this exception was not needed", it.place)));
}

pub fn expiries(exceptions: &Exceptions) -> Vec<String> {
    let expired = exceptions.expired();
    expired
        .map(|it| format!("{}: expired on {}: {}", it.place, it.expires.as_deref().unwrap_or_default(), it.reason))
        .collect()
}

pub fn note_limits<'a>(clusters: &Clusters, links: impl IntoIterator<Item = &'a Link>) {
    limits(clusters, links).iter().for_each(|line| terminal::note("note", line));
}

/// What limits the verdicts on these links.
pub fn limits<'a>(clusters: &Clusters, links: impl IntoIterator<Item = &'a Link>) -> Vec<String> {
    let mut by_cluster = BTreeMap::<&str, Vec<&Link>>::new();
    links.into_iter().for_each(|link| by_cluster.entry(&link.object.cluster).or_default().push(link));
    by_cluster.iter().filter_map(|(cluster, links)| Some(limits_of(clusters.get(cluster)?, links))).flatten().collect()
}

fn limits_of(inventory: &Inventory, links: &[&Link]) -> Vec<String> {
    let mut lines = Vec::new();
    if links.iter().any(|link| inventory.snapshot.is_sealed(&link.object.address())) {
        lines.push(format!("{}. Shown is what the objects say openly, unverified", inventory.unseen_key()));
    }
    let unread = links.iter().flat_map(|link| link.causes()).filter_map(|cause| match cause {
        Cause::Unseen(unseen) => match &**unseen {
            Unseen::Objects(read, Why::Refused { .. } | Why::NotInDump | Why::OnePage) => Some(read.resource.as_str()),
            _ => None,
        },
        _ => None,
    });
    let unread = Vec::from_iter(BTreeSet::from_iter(unread));
    if !unread.is_empty() {
        let why = match inventory.is_dump() {
            true => format!("the dump does not hold all {}; {}", unread.join(","), Why::way_to_dump(unread.clone())),
            false => format!("you may not read all {}", unread.join(",")),
        };
        lines.push(format!("some copies are unreadable, and their sources may well exist: {why}"));
    }
    if inventory.is_dump() && links.iter().any(|link| link.is_in_any(&[State::Orphaned])) {
        lines.push("orphaned means not in the dump, which is taken to be unfiltered".into());
    }
    lines
}
