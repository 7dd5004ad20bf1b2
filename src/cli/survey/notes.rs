//! Telling the user why a result shows less than there is to know.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::{Origin, Survey};
use crate::{
    cli::{link::Link, terminal},
    decision::view::Gap,
    index::{Coverage, Scope, Table},
    judge::{Cause, State},
    object::Resource,
    policy::{KNOWN_COPIERS, Policy},
    record::{Opened, Source, Subject},
};

impl Survey {
    pub fn print_notes(&self, links: &[Link]) {
        if links.iter().any(|link| self.has_sealed_record(link)) {
            let why =
                self.keyless.as_deref().unwrap_or("they were sealed with a key or a format that is not known here");
            terminal::note(
                "note",
                &format!("sealed records cannot be opened: {why}. Shown is what the objects say openly, unverified"),
            );
        }
        let unread = links.iter().flat_map(|link| &link.causes).filter_map(|cause| match cause {
            Cause::Gap(Gap::Unread(read)) => Some(read.resource.as_str()),
            _ => None,
        });
        let unread = Vec::from_iter(unread.collect::<BTreeSet<_>>()).join(",");
        if !unread.is_empty() {
            let why = match self.is_dump() {
                true => format!("the dump does not hold all {unread}; add `kubectl get {unread} -A -o yaml`"),
                false => format!("you may not read all {unread}"),
            };
            terminal::note("note", &format!("some copies are unreadable, and their sources may well exist: {why}"));
        }
        if self.is_dump() && links.iter().any(|link| link.states.contains(&State::Orphaned)) {
            terminal::note("note", "orphaned means not in the dump, which is taken to be unfiltered");
        }
    }

    fn has_sealed_record(&self, link: &Link) -> bool {
        self.world().index.get(&link.object.address()).is_some_and(|(kind, object)| {
            matches!(
                self.world().keys.open(Subject { kind, object }),
                Opened::MissingKey(_) | Opened::UnknownKey | Opened::NewerFormat
            )
        })
    }

    /// The ways in which copies may have gone unrecognised, other than a kind that was refused.
    pub fn blind_spots(&self, namespace: &str) -> Vec<String> {
        let (world, catalog) = (self.world(), &self.snapshot.catalog);
        let mut spots = Vec::new();
        if !world.knows_all_policies() && !self.is_dump() {
            spots.push(
                "you may not read the policies, so unmarked copies are known only by the built-in profiles".to_owned(),
            );
        }
        for (policy, problem) in world.policies.iter().filter_map(|policy| Some((policy, policy.problems.first()?))) {
            spots.push(format!("policy {} is not ready, so its unmarked copies may be missed: {problem}", policy.name));
        }
        let is_needed = |group: &&SmolStr| {
            let mut needs = KNOWN_COPIERS.iter().flat_map(|copier| copier.needs());
            needs.any(|need| need.resource.split_once('.').is_some_and(|(_, needed)| needed == *group))
        };
        spots.extend(
            catalog
                .silent_groups
                .iter()
                .filter(is_needed)
                .map(|group| format!("the API group {group} is not answering")),
        );
        for table in world.index.tables() {
            let unreadable = table.unreadable().filter(|(its, _)| namespace.is_empty() || its == namespace);
            spots.extend(unreadable.map(|(its, name)| format!("{} {its}/{name} cannot be read", table.kind.resource)));
        }
        spots.extend(self.left_out_of_dump(namespace));
        spots
    }

    /// Why a copy may be missing without a link that says so, each with the source in doubt if there is one.
    pub fn unknown_targets(&self) -> Vec<(Option<&Source>, String)> {
        let doubts = self.snapshot.targets.iter().flat_map(|targets| &targets.doubts);
        let mut unknown: Vec<_> =
            doubts.map(|(source, gap)| (Some(source), format!("copies of {source} may be missing: {gap}"))).collect();
        let pushes = |policy: &&Policy| policy.profile.locators.iter().any(|locator| locator.push.is_some());
        let pushed =
            BTreeSet::from_iter(self.world().policies.iter().filter(pushes).flat_map(|policy| &policy.resources));
        // A kind of which nothing was read is reported as such.
        let is_partly_read =
            |table: &&Table| table.coverage != Coverage::default() && !table.coverage.includes(&Scope::All);
        let partly_read =
            pushed.into_iter().filter_map(|resource| self.world().index.table(resource)).filter(is_partly_read);
        let resources = Vec::from_iter(partly_read.map(|table| table.kind.resource.as_str())).join(",");
        if !resources.is_empty() {
            unknown.push((None, format!("copies may be missing: {resources} could not be read in all namespaces")));
        }
        unknown
    }

    fn left_out_of_dump(&self, namespace: &str) -> Vec<String> {
        let Origin::Dump(documents) = &self.origin else { return Vec::new() };
        let place = if namespace.is_empty() { String::new() } else { format!(" in namespace {namespace}") };
        let is_in_dump = |resource: &Resource| {
            self.world().index.table(resource).is_some_and(|table| match namespace {
                "" => table.len() > 0,
                _ => {
                    table.coverage.includes(&Scope::within(namespace))
                        || table.starting_with(namespace, "").next().is_some()
                }
            })
        };
        let mut gaps = Vec::new();
        if documents.iter().any(|document| document.is_paged) {
            gaps.push("the dump holds one page of a longer list".to_owned());
        }
        if !self.copy_kinds().iter().any(|kind| is_in_dump(&kind.resource)) {
            gaps.push(format!("the dump holds no object of a kind that is copied{place}"));
            return gaps;
        }
        for policy in &self.world().policies {
            let missing: Vec<_> = policy.resources.iter().filter(|r| !is_in_dump(r)).map(Resource::as_str).collect();
            if !missing.is_empty() {
                gaps.push(format!(
                    "policy {} covers {}, and the dump holds none{place}",
                    policy.name,
                    missing.join(",")
                ));
            }
        }
        gaps
    }
}
