//! What lies above the root of a family: the operators that may not have delivered, and their keys.

use std::collections::BTreeSet;

use super::Inventory;
use crate::{
    cluster::Error,
    consumers::CONSUMED,
    decision::view::Read,
    index::Scope,
    judge::{
        Depth, Link, Needs, Reference, Snapshot,
        operators::{Operators, StoreKey},
        rotation::may_withhold_a_value,
    },
    object::Address,
};

pub(super) struct Upstream {
    /// The links at which an operator has not delivered, or may not have.
    pub withholding: Vec<Link>,
    pub keys: Vec<StoreKey>,
}

/// Follows some objects to their own sources, within their cluster.
pub(super) async fn look_upstream(
    inventory: &mut Inventory,
    mut visited: BTreeSet<Address>,
) -> Result<Upstream, Error> {
    let mut withholding = Vec::new();
    let mut step = Vec::from_iter(visited.clone());
    while !step.is_empty() {
        reread_operators_copies(inventory, &step).await?;
        let mut links = inventory.links(&step, Depth::Cluster).await?;
        links.retain(|link| !link.is_missing);
        links.extend(inventory.links_upstream(&step).await?);
        let sources = links.iter().filter_map(Link::source).filter(|source| source.cluster.is_empty());
        step = sources.map(Reference::address).filter(|source| visited.insert(source.clone())).collect();
        withholding.extend(links.into_iter().filter(may_withhold_a_value));
    }
    let operators = Operators::of(&inventory.snapshot);
    Ok(Upstream { withholding, keys: visited.iter().flat_map(|address| operators.external(address)).collect() })
}

/// Secrets were listed before the operators' resources. One that an operator wrote in between would have its old
/// value here beside the report of the new one, and its own copies would seem to be up to date.
pub(super) async fn reread_operators_copies(inventory: &mut Inventory, addresses: &[Address]) -> Result<(), Error> {
    let links = inventory.links(addresses, Depth::Lineage).await?;
    let is_operators = |link: &&Link| {
        CONSUMED.contains(&link.object.resource.as_str()) && link.source().is_some_and(Reference::is_custom_resource)
    };
    let copies = BTreeSet::from_iter(links.iter().filter(is_operators).map(|link| link.object.address()));
    let owners = links.iter().filter(is_operators).filter_map(Link::source).filter(|it| it.cluster.is_empty());
    let owners = owners.map(|it| Read { resource: it.resource.clone(), scope: Scope::object(&it.namespace, &it.name) });
    let owners = BTreeSet::from_iter(owners);
    // Bodies are fetched after objects.
    let need_both = |_: &Snapshot, needs: &mut Needs| {
        needs.add(Needs { reads: owners.clone(), authorships: copies.clone(), ..Needs::default() })
    };
    inventory.ask(need_both).await
}
