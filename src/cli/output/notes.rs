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
    for exception in exceptions.expired() {
        let date = exception.expires.as_deref().unwrap_or_default();
        terminal::note("error", &format!("{}: expired on {date}: {}", exception.place, exception.reason));
    }
    exceptions.unused().for_each(|it| terminal::note("note", &format!("{}: this exception was not needed", it.place)));
}

/// What limits the verdicts on these links.
pub fn note_limits<'a>(clusters: &Clusters, links: impl IntoIterator<Item = &'a Link>) {
    let mut by_cluster = BTreeMap::<&str, Vec<&Link>>::new();
    links.into_iter().for_each(|link| by_cluster.entry(&link.object.cluster).or_default().push(link));
    for (cluster, links) in by_cluster {
        clusters.get(cluster).inspect(|inventory| note_limits_of(inventory, &links));
    }
}

fn note_limits_of(inventory: &Inventory, links: &[&Link]) {
    if links.iter().any(|link| inventory.snapshot.is_sealed(&link.object.address())) {
        terminal::note(
            "note",
            &format!("{}. Shown is what the objects say openly, unverified", inventory.unseen_key()),
        );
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
        terminal::note("note", &format!("some copies are unreadable, and their sources may well exist: {why}"));
    }
    if inventory.is_dump() && links.iter().any(|link| link.is_in_any(&[State::Orphaned])) {
        terminal::note("note", "orphaned means not in the dump, which is taken to be unfiltered");
    }
}
