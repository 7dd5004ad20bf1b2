//! A source and all that was made from it, at one moment.

use std::collections::{BTreeMap, BTreeSet};

use super::{Link, Location, Reference, Unseen, operators::StoreKey};
use crate::consumers::Consumer;

pub struct Family {
    /// A key in a store is named as an object of no API would be.
    pub root: Reference,
    pub root_standing: Root,
    pub root_consumers: Option<Vec<Consumer>>,
    /// The links above the root at which an operator has not delivered, or may not have.
    pub upstream: Vec<Link>,
    /// The keys in stores from which the root has its values.
    pub root_keys: Vec<StoreKey>,
    /// For a key in a store: the resources that write it.
    pub pushers: Vec<(Reference, StoreKey)>,
    /// Depth first.
    pub nodes: Vec<Node>,
    /// Why the list may lack a copy.
    pub unseen: Vec<Unseen>,
    /// The same, where nothing suggests that this source is concerned.
    pub unseen_elsewhere: Vec<Unseen>,
    /// Why there may be more consumers.
    pub unseen_consumers: Vec<Unseen>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    Gone,
    /// Objects of its kind say where they are to be copied, so a copy that is lacking shows as `missing`.
    StatesItsTargets,
    /// Nothing says what should be made from it.
    Exists,
}

/// A copy, with the position of what it was made from: 0 is the root, and n the n-th copy.
pub struct Node {
    pub link: Link,
    pub parent: usize,
    pub depth: usize,
}

impl Family {
    /// Before anything has been read.
    pub fn of(root: Reference) -> Self {
        Self {
            root,
            root_standing: Root::Gone,
            root_consumers: None,
            upstream: Vec::new(),
            root_keys: Vec::new(),
            pushers: Vec::new(),
            nodes: Vec::new(),
            unseen: Vec::new(),
            unseen_elsewhere: Vec::new(),
            unseen_consumers: Vec::new(),
        }
    }

    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.nodes.iter().map(|node| &node.link)
    }

    /// The root, and each copy that exists.
    pub fn members(&self) -> impl Iterator<Item = Location> {
        let copies = self.links().filter(|link| !link.is_missing).map(|link| &link.object);
        copies.chain([&self.root]).map(Reference::location)
    }

    /// `None` for the root.
    pub fn parent_of(&self, node: &Node) -> Option<&Link> {
        Some(&self.nodes.get(node.parent.checked_sub(1)?)?.link)
    }

    /// The links between this node and the root, nearest first.
    pub fn above<'a>(&'a self, node: &Node) -> impl Iterator<Item = &'a Link> + use<'a> {
        let parent = |node: &Node| self.nodes.get(node.parent.checked_sub(1)?);
        std::iter::successors(parent(node), move |node| parent(node)).map(|node| &node.link)
    }

    /// Keeps the selected nodes, and those on the way to them.
    pub fn narrow(&mut self, is_selected: impl Fn(&Link) -> bool) {
        let mut stays = vec![false; self.nodes.len() + 1];
        for (i, node) in self.nodes.iter().enumerate().rev() {
            stays[i + 1] |= is_selected(&node.link);
            stays[node.parent] |= stays[i + 1];
        }
        let mut new_position = vec![0; stays.len()];
        for (i, node) in std::mem::take(&mut self.nodes).into_iter().enumerate().filter(|(i, _)| stays[i + 1]) {
            self.nodes.push(Node { parent: new_position[node.parent], ..node });
            new_position[i + 1] = self.nodes.len();
        }
    }
}

/// Each copy under its source, or under the workload in between. One whose source cannot be told is under each
/// object that may be it, and one in conflict under each rival.
pub struct ByParent<'a>(BTreeMap<Location, Vec<&'a Link>>);

impl<'a> ByParent<'a> {
    /// `owners_between` gives the controllers between a copy and its source, nearest first.
    pub fn new(links: &'a [Link], owners_between: impl Fn(&Link) -> Vec<Location>) -> Self {
        let copies: BTreeSet<_> = links.iter().map(|link| link.object.location()).collect();
        let mut by_parent = BTreeMap::<Location, Vec<&Link>>::new();
        for link in links {
            let workload = owners_between(link).into_iter().find(|owner| copies.contains(owner));
            let certain = workload.or(link.source().map(Reference::location));
            let others = link.possible_sources().iter().chain(link.rivals()).map(Reference::location);
            for parent in BTreeSet::from_iter(certain.into_iter().chain(others)) {
                by_parent.entry(parent).or_default().push(link);
            }
        }
        Self(by_parent)
    }

    /// For links that name no source.
    pub fn with_children(mut self, parent: Location, links: &'a [Link]) -> Self {
        self.0.entry(parent).or_default().extend(links);
        self
    }

    /// Each parent's children are given once, which also ends a cycle.
    pub fn take_children(&mut self, parent: &Location) -> Vec<&'a Link> {
        self.0.remove(parent).unwrap_or_default()
    }

    /// Depth first.
    pub fn descendants(mut self, root: &Location) -> Vec<Node> {
        let mut children_of = |location: &Location, parent: usize, depth: usize| {
            self.take_children(location).into_iter().rev().map(move |link| Node { link: link.clone(), parent, depth })
        };
        let mut stack: Vec<_> = children_of(root, 0, 1).collect();
        let mut nodes = Vec::new();
        while let Some(node) = stack.pop() {
            // Another object may have a missing copy's name, and copies of its own.
            if !node.link.is_missing {
                stack.extend(children_of(&node.link.object.location(), nodes.len() + 1, node.depth + 1));
            }
            nodes.push(node);
        }
        nodes
    }
}
