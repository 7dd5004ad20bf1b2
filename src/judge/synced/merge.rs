//! Joins what both ends say to what a copy's own record and markers say.

use std::collections::{BTreeMap, BTreeSet};

use crate::judge::{Cause, Finding, Link, Location, Reference};

/// What becomes of a link for an object that has none yet.
#[derive(Clone, Copy, PartialEq)]
pub enum Unlinked {
    Added,
    Dropped,
}

pub fn merge(links: &mut Vec<Link>, synced: Vec<Link>, unlinked: Unlinked) {
    let of_agent = links.iter().enumerate().filter(|(_, link)| link.finding.as_ref().is_none_or(may_be_the_agents));
    let mut positions: BTreeMap<Location, usize> = of_agent.map(|(i, link)| (link.object.location(), i)).collect();
    for link in without_repeats(synced) {
        match positions.remove(&link.object.location()).filter(|_| !link.is_missing) {
            Some(i) => links[i].finding = link.finding.map(|new| joined(links[i].finding.take(), new)),
            None if unlinked == Unlinked::Added => links.push(link),
            None => {}
        }
    }
}

fn may_be_the_agents(finding: &Finding) -> bool {
    let knows_no_source =
        |cause: &Cause| matches!(cause, Cause::InOtherCluster | Cause::SourceUndisclosed | Cause::RecordSealed);
    finding.remote.is_some() || finding.verdict.causes().iter().any(knows_no_source)
}

/// Synced objects may share a related resource. One that still names it outweighs one that is gone.
fn without_repeats(mut links: Vec<Link>) -> Vec<Link> {
    let is_left_behind = |link: &Link| link.finding.as_ref().is_some_and(|it| it.verdict.is_left_behind());
    let wanted = BTreeSet::from_iter(links.iter().filter(|it| !is_left_behind(it)).map(|it| it.object.location()));
    let mut seen = BTreeSet::new();
    links.retain(|link| {
        let object = link.object.location();
        !(is_left_behind(link) && wanted.contains(&object))
            && seen.insert((object, link.source().map(Reference::location)))
    });
    links
}

/// The agent is the record's, and so is the evidence for the same source. Where only the record knows the source,
/// its verdict stands, unless the copy has been left behind.
fn joined(recorded: Option<Finding>, new: Finding) -> Finding {
    let Some(recorded) = recorded else { return new };
    let place = |it: &Finding| it.source.as_ref().map(|source| (source.namespace.clone(), source.name.clone()));
    if recorded.source.is_some() && new.source.is_none() {
        let is_new_worse = new.verdict.is_left_behind() && !recorded.verdict.is_left_behind();
        return if is_new_worse { Finding { verdict: new.verdict, ..recorded } } else { recorded };
    }
    let evidence = if place(&recorded) == place(&new) { recorded.evidence.or(new.evidence) } else { new.evidence };
    let Finding { agent, copier, remote, unmarked, .. } = recorded;
    Finding { agent, copier, evidence, remote, unmarked, ..new }
}
