//! A family of copies as a tree or a graph.

use std::collections::BTreeMap;

use termtree::Tree;

use super::consumers::{Identity, User, nothing_found, verdict};
use crate::{
    cli::{
        output::{coloured_states, states_text},
        terminal::clean,
    },
    consumers::{Consumer, Restart},
    judge::family::{Family, Node},
    record::Evidence,
};

/// Each level indents its lines further, so the text grows with the square of the depth.
const MAX_TREE_DEPTH: usize = 256;

fn how(family: &Family, node: &Node) -> String {
    let Some(finding) = &node.link.finding else { return String::new() };
    let parent = family.parent_of(node).map_or(&family.root, |link| &link.object).location();
    // A copy has its source's keys, which the line above it shows.
    let keys = node.link.external.iter().filter(|_| node.link.object.is_custom_resource()).map(ToString::to_string);
    let evidence = match &finding.source {
        _ if node.link.is_missing => None,
        None if node.link.possible_sources().is_empty() && !node.link.external.is_empty() => None,
        None if node.link.object.is_custom_resource() && !node.link.is_unknown() => Some("may read it".into()),
        None => Some("possible copy".into()),
        Some(other)
            if other.location() != parent && finding.rivals().iter().any(|rival| rival.location() == parent) =>
        {
            Some(format!("last written from {other}"))
        }
        Some(_) => finding.evidence.map(Evidence::as_str).map(String::from),
    };
    Vec::from_iter(finding.agent.iter().map(ToString::to_string).chain(evidence).chain(keys)).join(", ")
}

pub fn tree(family: &Family) -> String {
    let nodes = &family.nodes;
    let mut leaves: Vec<Vec<Tree<String>>> = vec![Vec::new(); nodes.len() + 1];
    let branch = |label: String, consumers: Option<&[Consumer]>, copies: &mut Vec<Tree<String>>| {
        let has_none = consumers.is_some_and(<[Consumer]>::is_empty);
        let label = if has_none { format!("{label}  {}", nothing_found(family)) } else { label };
        let users = User::branches(consumers).into_iter();
        Tree::new(label).with_leaves(users.chain(std::mem::take(copies).into_iter().rev()))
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
    let mut boxes = BTreeMap::<Identity, (usize, Restart)>::new();
    for user in groups.iter().flatten().flat_map(|group| [group].into_iter().chain(&group.members)) {
        let number = boxes.len();
        let (_, restart) = boxes.entry(user.identity()).or_insert((number, user.restart));
        *restart = user.restart.max(*restart);
    }
    let vertex = |user: &User<'_>, parent: &str| {
        let (number, restart) = boxes.get(&user.identity()).copied().unwrap_or((0, user.restart));
        Vertex {
            id: format!("c{number}"),
            parent: parent.into(),
            arrow: user.fields.join(", "),
            name: user.name(),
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
