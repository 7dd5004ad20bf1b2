//! A family of copies as a tree or a graph.

use std::collections::BTreeMap;

use console::style;
use termtree::Tree;

use crate::{
    cli::{
        output::{coloured_states, states_text},
        terminal::{self, NONE, clean},
    },
    consumers::{Consumer, Restart},
    judge::{
        Link, Location, Reference,
        family::{Family, Node},
    },
    record::Evidence,
    words::count,
};

/// Each level indents its lines further, so the text grows with the square of the depth.
const MAX_TREE_DEPTH: usize = 256;

/// An object that refers, with all of its fields that do. A workload is here for its members' sake too.
struct User<'a> {
    object: &'a Reference,
    fields: Vec<&'a str>,
    restart: Restart,
    members: Vec<User<'a>>,
}

impl<'a> User<'a> {
    /// Pods are under their workload. The ReplicaSets and Jobs between are left out if it refers itself.
    fn grouped(consumers: Option<&'a [Consumer]>) -> Vec<Self> {
        let new = |object| Self { object, fields: Vec::new(), restart: Restart::NotNeeded, members: Vec::new() };
        let mut groups = BTreeMap::<Location, Self>::new();
        for Consumer { object, via, needs_restart, workload } in consumers.unwrap_or_default() {
            let top = workload.as_ref().unwrap_or(object);
            let group = groups.entry(top.location()).or_insert_with(|| new(top));
            if workload.is_some() && group.members.last().is_none_or(|last| last.object != object) {
                group.members.push(new(object));
            }
            let user = match group.members.last_mut() {
                Some(member) if workload.is_some() => member,
                _ => group,
            };
            user.fields.push(via);
            user.restart = user.restart.max(*needs_restart);
        }
        for group in groups.values_mut().filter(|group| !group.fields.is_empty()) {
            group.members.retain(|member| member.object.kind == "Pod");
        }
        groups.into_values().collect()
    }

    fn verdict(&self) -> &'static str {
        verdict(self.restart)
    }

    fn branch(&self, lead: &str) -> Tree<String> {
        let fields = if self.fields.is_empty() { String::new() } else { format!("  ({})", self.fields.join(", ")) };
        let line = clean(&format!("{lead}{}{fields}", self.object)).into_owned();
        let line = if self.restart == Restart::NotNeeded {
            line
        } else {
            format!("{line}  {}", style(self.verdict()).yellow())
        };
        Tree::new(line).with_leaves(self.members.iter().map(|member| member.branch("")))
    }
}

fn verdict(restart: Restart) -> &'static str {
    match restart {
        Restart::NotNeeded => "",
        Restart::Unknown => "may need a restart",
        Restart::Needed => "needs a restart",
    }
}

fn how(family: &Family, node: &Node) -> String {
    let Some(finding) = &node.link.finding else { return String::new() };
    let parent = family.parent_of(node).map_or(&family.root, |link| &link.object).location();
    let evidence = match &finding.source {
        _ if node.link.is_missing => None,
        None => Some("possible copy".into()),
        Some(other)
            if other.location() != parent && finding.rivals().iter().any(|rival| rival.location() == parent) =>
        {
            Some(format!("last written from {other}"))
        }
        Some(_) => finding.evidence.map(Evidence::as_str).map(String::from),
    };
    finding.agent.as_deref().into_iter().chain(evidence.as_deref()).collect::<Vec<_>>().join(", ")
}

pub fn tree(family: &Family) -> String {
    let nodes = &family.nodes;
    let mut leaves: Vec<Vec<Tree<String>>> = vec![Vec::new(); nodes.len() + 1];
    let branch = |label: String, consumers: Option<&[Consumer]>, copies: &mut Vec<Tree<String>>| {
        let none_found = if consumers.is_some_and(<[Consumer]>::is_empty) { "  no reference found" } else { "" };
        let users = User::grouped(consumers);
        let users = users.iter().map(|user| user.branch("used by "));
        Tree::new(format!("{label}{none_found}")).with_leaves(users.chain(std::mem::take(copies).into_iter().rev()))
    };
    for (i, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.depth <= MAX_TREE_DEPTH) {
        let link = &node.link;
        let label =
            format!("{}  {}", clean(&format!("{}  ({})", link.object, how(family, node))), coloured_states(link));
        let branch = branch(label, link.consumers.as_deref(), &mut leaves[i + 1]);
        leaves[node.parent].push(branch);
    }
    let text =
        branch(clean(&family.root.to_string()).into(), family.root_consumers.as_deref(), &mut leaves[0]).to_string();
    match nodes.iter().filter(|node| node.depth > MAX_TREE_DEPTH).count() {
        0 => text,
        cut => format!("{text}The tree is cut at depth {MAX_TREE_DEPTH}; -o wide also lists the {cut} below that.\n"),
    }
}

/// The root and each link, with what refers to it.
fn consumers<'a>(family: &'a Family, links: &'a [&Link]) -> impl Iterator<Item = (&'a Reference, &'a Consumer)> {
    let all =
        [(&family.root, &family.root_consumers)].into_iter().chain(links.iter().map(|l| (&l.object, &l.consumers)));
    all.flat_map(|(object, consumers)| consumers.iter().flatten().map(move |consumer| (object, consumer)))
}

pub fn consumer_table(family: &Family, links: &[&Link]) -> String {
    let row = |(object, Consumer { object: consumer, via, needs_restart, workload }): (&Reference, &Consumer)| {
        let workload = workload.as_ref().map_or(NONE.into(), ToString::to_string);
        let cells = [&object.to_string(), &consumer.to_string(), &workload, via, verdict(*needs_restart)];
        cells.map(|cell| clean(cell).into_owned()).to_vec()
    };
    let mut rows: Vec<_> = consumers(family, links).map(row).collect();
    if rows.is_empty() {
        return "\nNo reference found.\n".into();
    }
    rows.insert(0, ["OBJECT", "CONSUMER", "WORKLOAD", "VIA", "RESTART"].map(String::from).to_vec());
    format!("\n{}", terminal::table(&rows))
}

/// One line for each workload, or lone Pod, that goes on with an old value or may.
pub fn restarts(family: &Family, links: &[&Link]) -> String {
    let mut by_workload = BTreeMap::<String, BTreeMap<Location, Restart>>::new();
    for (_, consumer) in consumers(family, links).filter(|(_, consumer)| consumer.needs_restart != Restart::NotNeeded) {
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

/// A box, and the arrow that leads to it.
struct Vertex {
    id: String,
    parent: String,
    arrow: String,
    name: String,
    state: String,
    is_consumer: bool,
    needs_attention: bool,
}

/// A consumer of several copies has one id, and so one box.
fn vertices(family: &Family) -> Vec<Vertex> {
    let mut vertices = Vec::new();
    for (position, node) in (1..).zip(&family.nodes) {
        vertices.push(Vertex {
            id: format!("n{position}"),
            parent: format!("n{}", node.parent),
            arrow: how(family, node),
            name: node.link.object.to_string(),
            state: states_text(&node.link),
            is_consumer: false,
            needs_attention: node.link.needs_attention(),
        });
    }
    let all = [&family.root_consumers].into_iter().chain(family.links().map(|link| &link.consumers));
    let groups: Vec<_> = all.map(|consumers| User::grouped(consumers.as_deref())).collect();
    let mut boxes = BTreeMap::<Location, (usize, Restart)>::new();
    for user in groups.iter().flatten().flat_map(|group| [group].into_iter().chain(&group.members)) {
        let number = boxes.len();
        let (_, restart) = boxes.entry(user.object.location()).or_insert((number, user.restart));
        *restart = user.restart.max(*restart);
    }
    let vertex = |user: &User<'_>, parent: &str| {
        let (number, restart) = boxes.get(&user.object.location()).copied().unwrap_or((0, user.restart));
        Vertex {
            id: format!("c{number}"),
            parent: parent.into(),
            arrow: user.fields.join(", "),
            name: user.object.to_string(),
            state: verdict(restart).into(),
            is_consumer: true,
            needs_attention: restart != Restart::NotNeeded,
        }
    };
    for (position, group) in groups.iter().enumerate().flat_map(|(i, groups)| groups.iter().map(move |g| (i, g))) {
        let top = vertex(group, &format!("n{position}"));
        let members: Vec<_> = group.members.iter().map(|member| vertex(member, &top.id)).collect();
        vertices.extend([top].into_iter().chain(members));
    }
    vertices
}

pub fn dot(family: &Family) -> String {
    let quote = |text: &str| clean(text).replace('\\', r"\\").replace('"', "\\\"");
    let root = quote(&family.root.to_string());
    let mut text = format!("digraph copies {{\n  rankdir=LR;\n  node [shape=box];\n  n0 [label=\"{root}\"];\n");
    for Vertex { id, parent, arrow, name, state, is_consumer, needs_attention } in vertices(family) {
        let colour = if needs_attention { ", color=orange" } else { "" };
        let (shape, line) = if is_consumer { (", shape=ellipse", ", style=dashed") } else { ("", "") };
        text += &format!("  {id} [label=\"{}\\n{state}\"{colour}{shape}];\n", quote(&name));
        text += &format!("  {parent} -> {id} [label=\"{}\"{line}];\n", quote(&arrow));
    }
    text + "}\n"
}

pub fn mermaid(family: &Family) -> String {
    let entity =
        |c: char| if c.is_ascii_alphanumeric() || " ,./-".contains(c) { c.into() } else { format!("#{};", c as u32) };
    let quote = |text: &str| text.chars().map(entity).collect::<String>();
    let mut text = format!("flowchart LR\n  n0[\"{}\"]\n", quote(&family.root.to_string()));
    for Vertex { id, parent, arrow, name, state, is_consumer, .. } in vertices(family) {
        let (line, open, close) = if is_consumer { ("-.->", '(', ')') } else { ("-->", '[', ']') };
        text +=
            &format!("  {parent} {line}|\"{} \"| {id}{open}\"{}<br>{state}\"{close}\n", quote(&arrow), quote(&name));
    }
    text
}
