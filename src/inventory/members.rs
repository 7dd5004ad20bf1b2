//! Which objects belong to a family: the walk from its root, by what copies say of their sources and by what
//! sources and readers say of their copies.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use smol_str::SmolStr;

use super::Clusters;
use crate::{
    judge::{
        Link, Location, Targets, Unseen,
        family::ByParent,
        operators::{Operators, Supply},
    },
    object::Address,
};

/// Those of one cluster.
#[derive(Default)]
pub struct Members {
    /// Where copies are, or should be.
    pub copies: BTreeSet<Address>,
    /// Each with what it takes from the family.
    pub readers: Vec<(Address, Supply)>,
}

#[derive(Default)]
pub struct Found {
    pub by_cluster: BTreeMap<SmolStr, Members>,
    /// Why there may be more.
    pub unseen: Vec<Unseen>,
}

impl Found {
    pub fn has_copy(&self, (cluster, address): &Location) -> bool {
        self.by_cluster.get(cluster).is_some_and(|members| members.copies.contains(address))
    }

    pub fn copies(self) -> impl Iterator<Item = Location> {
        let all = self.by_cluster.into_iter();
        all.flat_map(|(cluster, members)| members.copies.into_iter().map(move |address| (cluster.clone(), address)))
    }
}

struct Walk<'a> {
    operators: BTreeMap<SmolStr, Operators<'a>>,
    excepted_stores: &'a [SmolStr],
    found: Found,
    pending: VecDeque<Location>,
    /// The readers that name an object without its namespace, each with that name.
    guessers: BTreeSet<(Location, SmolStr)>,
}

/// `key` stands in for a root that is no object.
pub fn find_members(clusters: &Clusters, links: &[Link], root: &Location, key: Option<&Supply>) -> Found {
    let reached = clusters.named_clusters().into_iter().filter_map(|id| Some((clusters.get(&id)?, id)));
    let mut walk = Walk {
        operators: reached.map(|(inventory, id)| (id, Operators::of(&inventory.snapshot))).collect(),
        excepted_stores: &clusters.excepted_stores,
        found: Found::default(),
        pending: [root.clone()].into(),
        guessers: BTreeSet::new(),
    };
    key.inspect(|key| walk.add_readers(&root.0, key));
    let copies: BTreeSet<Location> = links.iter().map(|link| link.object.location()).collect();
    let mut by_parent = ByParent::new(links, |link| clusters.owners_between(link));
    let mut targets = BTreeMap::new();
    let mut visited = BTreeSet::new();
    while let Some(parent) = walk.pending.pop_front() {
        let Some(inventory) = clusters.get(&parent.0).filter(|_| visited.insert(parent.clone())) else { continue };
        let (cluster, address) = &parent;
        let mut targeted =
            targets.entry(cluster.clone()).or_insert_with(|| Targets::of(&inventory.snapshot)).of_source(address);
        let mut supplies = vec![Supply::Object(address.clone())];
        if let Some(operators) = walk.operators.get(cluster) {
            targeted.addresses.extend(operators.targets_of(address).iter().cloned());
            targeted.doubts.extend(operators.doubt_about(address).cloned());
            supplies.extend(operators.supplies_of(address, cluster));
        }
        walk.found.unseen.extend(targeted.doubts.into_iter().map(|doubt| doubt.in_cluster(cluster)));
        let made = by_parent.take_children(&parent).into_iter().map(|link| link.object.location());
        for child in made.chain(targeted.addresses.into_iter().map(|address| (cluster.clone(), address))) {
            walk.found.by_cluster.entry(child.0.clone()).or_default().copies.insert(child.1.clone());
            walk.pending.extend(copies.contains(&child).then_some(child));
        }
        supplies.iter().for_each(|supply| walk.add_readers(cluster, supply));
    }
    walk.found
}

impl Walk<'_> {
    fn add_readers(&mut self, origin: &SmolStr, supply: &Supply) {
        for (cluster, operators) in &self.operators {
            let Some(supply) = (if cluster == origin { Some(supply.clone()) } else { supply.abroad() }) else {
                continue;
            };
            for (reader, is_sure) in operators.readers_of(&supply, self.excepted_stores) {
                let location = (cluster.clone(), reader.clone());
                // A source's thousand namesakes would each be shown with the same reader.
                if let (Supply::Object(object), false) = (&supply, is_sure)
                    && !self.guessers.insert((location.clone(), object.name.clone()))
                {
                    continue;
                }
                self.found.by_cluster.entry(cluster.clone()).or_default().readers.push((reader, supply.clone()));
                self.pending.push_back(location);
            }
        }
    }
}
