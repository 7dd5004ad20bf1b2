//! All copies as trees, each copy once. Unlike `copies`, it puts none under a source that it only may have.

use std::collections::BTreeMap;

use crate::{
    inventory::Clusters,
    judge::{Link, Location, Reference},
};

/// A longer chain goes on in a tree of its own. Browsers flatten what is nested some hundreds deep.
const DEEPEST: usize = 32;

pub struct Tree<'a> {
    /// The source in words. `None` for the copies that have none.
    pub root: Option<String>,
    /// Depth first, each with its depth from 0.
    pub nodes: Vec<(&'a Link, usize)>,
}

struct ByParent<'a>(BTreeMap<Option<Location>, Vec<&'a Link>>);

pub fn of<'a>(links: &[&'a Link], clusters: &Clusters) -> Vec<Tree<'a>> {
    let present = links.iter().filter(|link| !link.is_missing);
    let copies = BTreeMap::from_iter(present.map(|link| (link.object.location(), &link.object)));
    let mut by_parent = ByParent(BTreeMap::new());
    for link in links {
        let workload = clusters.owners_between(link).into_iter().find(|owner| copies.contains_key(owner));
        by_parent.0.entry(workload.or(link.source().map(Reference::location))).or_default().push(link);
    }
    // What the first sources do not lead to is in a cycle, or lies too deep.
    let mut roots = Vec::from_iter(by_parent.0.keys().cloned());
    roots.sort_by_key(|root| root.as_ref().is_some_and(|root| copies.contains_key(root)));
    let mut trees = Vec::new();
    for root in roots {
        let nodes = by_parent.take_descendants(&root);
        let Some((first, _)) = nodes.first() else { continue };
        let as_copy = root.and_then(|root| copies.get(&root)).map(ToString::to_string);
        trees.push(Tree { root: as_copy.or_else(|| first.source_in_words()), nodes });
    }
    trees
}

impl<'a> ByParent<'a> {
    fn take_descendants(&mut self, root: &Option<Location>) -> Vec<(&'a Link, usize)> {
        let mut children = |parent: &Option<Location>, depth: usize| {
            self.0.remove(parent).unwrap_or_default().into_iter().rev().map(move |link| (link, depth))
        };
        let mut stack = Vec::from_iter(children(root, 0));
        let mut nodes = Vec::new();
        while let Some((link, depth)) = stack.pop() {
            if !link.is_missing && depth < DEEPEST {
                stack.extend(children(&Some(link.object.location()), depth + 1));
            }
            nodes.push((link, depth));
        }
        nodes
    }
}
