//! The consumers of a family of copies, for people.

use std::collections::BTreeMap;

use console::style;
use termtree::Tree;

use crate::{
    cli::terminal::{self, NONE, clean},
    consumers::{Consumer, Match, Restart},
    judge::{Link, Location, Reference, family::Family},
    words::count,
};

/// A common name stands in many values, which would bury the others.
const MOST_UNLIKELY: usize = 3;

/// An object, or the tool that reads it for its label.
pub type Identity = (Location, Option<&'static str>);

/// An object that refers, with all of its fields that do. A workload is here for its members' sake too.
pub struct User<'a> {
    object: &'a Reference,
    tool: Option<&'static str>,
    /// The surest of its own matches and its members'.
    found: Match,
    pub fields: Vec<&'a str>,
    pub restart: Restart,
    pub members: Vec<User<'a>>,
}

impl<'a> User<'a> {
    /// The surest come first. Pods are under their workload, and the ReplicaSets and Jobs between are left out if
    /// it refers itself.
    pub fn grouped(consumers: Option<&'a [Consumer]>) -> Vec<Self> {
        let mut groups = BTreeMap::<Identity, Self>::new();
        for Consumer { object, tool, via, found, needs_restart, workload, .. } in consumers.unwrap_or_default() {
            let new = |object| Self {
                object,
                tool: *tool,
                found: *found,
                fields: Vec::new(),
                restart: Restart::NotNeeded,
                members: Vec::new(),
            };
            let top = workload.as_ref().unwrap_or(object);
            let group = groups.entry((top.location(), *tool)).or_insert_with(|| new(top));
            if workload.is_some() && group.members.last().is_none_or(|last| last.object != object) {
                group.members.push(new(object));
            }
            let user = match group.members.last_mut() {
                Some(member) if workload.is_some() => member,
                _ => group,
            };
            user.fields.push(via);
            user.restart = user.restart.max(if found.is_likely() { *needs_restart } else { Restart::NotNeeded });
        }
        for group in groups.values_mut().filter(|group| !group.fields.is_empty()) {
            group.members.retain(|member| member.object.kind == "Pod" && member.found.is_likely());
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| group.found);
        groups
    }

    pub fn identity(&self) -> Identity {
        (self.object.location(), self.tool)
    }

    pub fn name(&self) -> String {
        self.tool.map_or_else(|| self.object.to_string(), String::from)
    }

    /// For the tree.
    pub fn branches(consumers: Option<&'a [Consumer]>) -> Vec<Tree<String>> {
        let users = Self::grouped(consumers);
        let shown = users.partition_point(|user| user.found.is_likely()) + MOST_UNLIKELY;
        let branches = users.iter().take(shown).map(|user| user.branch(&format!("{} by ", user.found.verb())));
        let rest = users.len().checked_sub(shown).filter(|rest| *rest > 0);
        branches
            .chain(rest.map(|rest| Tree::new(format!("perhaps named by {rest} more; -o wide lists them"))))
            .collect()
    }

    fn branch(&self, lead: &str) -> Tree<String> {
        let fields = if self.fields.is_empty() { String::new() } else { format!("  ({})", self.fields.join(", ")) };
        let line = clean(&format!("{lead}{}{fields}", self.name())).into_owned();
        let line = if self.restart == Restart::NotNeeded {
            line
        } else {
            format!("{line}  {}", style(verdict(self.restart)).yellow())
        };
        Tree::new(line).with_leaves(self.members.iter().map(|member| member.branch("")))
    }
}

pub fn verdict(restart: Restart) -> &'static str {
    match restart {
        Restart::NotNeeded => "",
        Restart::Unknown => "may need a restart",
        Restart::Needed => "needs a restart",
    }
}

/// Only a complete search has found no reference.
pub fn nothing_found(family: &Family) -> &'static str {
    if family.unseen_consumers.is_empty() { "no reference found" } else { "references unknown" }
}

/// The root and each link, with what refers to it.
fn all_of<'a>(family: &'a Family, links: &'a [&Link]) -> impl Iterator<Item = (&'a Reference, &'a Consumer)> {
    let all =
        [(&family.root, &family.root_consumers)].into_iter().chain(links.iter().map(|l| (&l.object, &l.consumers)));
    all.flat_map(|(object, consumers)| consumers.iter().flatten().map(move |consumer| (object, consumer)))
}

pub fn table(family: &Family, links: &[&Link]) -> String {
    let row = |(object, consumer): (&Reference, &Consumer)| {
        let Consumer { via, found, needs_restart, workload, .. } = consumer;
        let workload = workload.as_ref().map_or(NONE.into(), ToString::to_string);
        let found = format!("{}{}", found.as_str(), if found.is_likely() { "" } else { "?" });
        let cells = [&object.to_string(), &consumer.name(), &workload, via, &found, verdict(*needs_restart)];
        cells.map(|cell| clean(cell).into_owned()).to_vec()
    };
    let mut rows: Vec<_> = all_of(family, links).map(row).collect();
    if rows.is_empty() {
        return if family.unseen_consumers.is_empty() { "\nNo reference found.\n" } else { "\nReferences unknown.\n" }
            .into();
    }
    rows.insert(0, ["OBJECT", "CONSUMER", "WORKLOAD", "VIA", "MATCH", "RESTART"].map(String::from).to_vec());
    format!("\n{}", terminal::table(&rows))
}

/// One line for each workload, or lone Pod, that goes on with an old value or may.
pub fn restarts(family: &Family, links: &[&Link]) -> String {
    let mut by_workload = BTreeMap::<String, BTreeMap<Location, Restart>>::new();
    let consumers = all_of(family, links).map(|(_, consumer)| consumer);
    for consumer in consumers.filter(|it| it.needs_restart != Restart::NotNeeded && it.found.is_likely()) {
        let pods = by_workload.entry(consumer.workload.as_ref().unwrap_or(&consumer.object).to_string()).or_default();
        let restart = pods.entry(consumer.object.location()).or_insert(consumer.needs_restart);
        *restart = consumer.needs_restart.max(*restart);
    }
    let line = |(workload, pods): (String, BTreeMap<Location, Restart>)| {
        let restart = pods.values().copied().max().unwrap_or(Restart::Unknown);
        format!("{} {} ({}).\n", clean(&workload), verdict(restart), count(pods.len(), "Pod", "Pods"))
    };
    let lines: String = by_workload.into_iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}
