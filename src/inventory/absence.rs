//! The question of `explain` about a name that no copy has: should one?

use super::{Inventory, scan::bodies};
use crate::{
    decision::view::Read,
    index::{NAMESPACES, Scope},
    judge::{Depth, Link, Reference, Targets, Unseen, Window},
    object::Address,
};

#[derive(Default)]
pub struct Absence {
    /// One for each tool that should have made it, with the time since which it should have.
    pub links: Vec<(Link, Option<Window>)>,
    /// Why more may target it.
    pub unseen: Vec<Unseen>,
}

impl Inventory {
    pub async fn absence(&mut self, address: &Address) -> anyhow::Result<Absence> {
        let Address { namespace, name, .. } = address;
        if namespace.is_empty() {
            return Ok(Absence::default());
        }
        let mut reads = vec![Read { resource: NAMESPACES.into(), scope: Scope::object("", namespace) }];
        for kind in Targets::source_resources(&self.snapshot).into_iter().filter_map(|it| self.snapshot.catalog.get(it))
        {
            if !kind.namespaced || kind.resource == address.resource {
                let scope = if kind.namespaced { Scope::Name(name.clone()) } else { Scope::object("", name) };
                reads.push(Read { resource: kind.resource.clone(), scope });
            }
        }
        self.ask(|_, needs| needs.reads.extend(reads.iter().cloned())).await?;
        self.read_custom_resources(&[namespace.as_str()].into()).await?;

        // Few dumps hold the kinds of other sources.
        reads.retain(|read| !self.is_dump() || read.resource == address.resource);
        let unread = reads.iter().filter_map(|read| self.snapshot.unseen(read));
        let unseen = unread.chain(Targets::of(&self.snapshot).at(address).doubt).collect();
        let mut links = Vec::new();
        for link in
            self.links(std::slice::from_ref(address), Depth::Cluster).await?.into_iter().filter(|it| it.is_missing)
        {
            let since = match link.source() {
                Some(source) => self.targeted_since(source, namespace).await?,
                None => None,
            };
            links.push((link, since));
        }
        Ok(Absence { links, unseen })
    }

    async fn targeted_since(&self, source: &Reference, namespace: &str) -> anyhow::Result<Option<Window>> {
        let places = [
            (source.resource.as_str(), Scope::object(&source.namespace, &source.name)),
            (NAMESPACES, Scope::object("", namespace)),
        ];
        let mut objects = Vec::new();
        for (resource, scope) in places.into_iter().take(if source.namespace == namespace { 1 } else { 2 }) {
            let Some(kind) = self.snapshot.catalog.get(resource) else { return Ok(None) };
            objects.push(bodies(self.reader(), kind, scope).await?.kept.pop().unwrap_or_default());
        }
        Ok(Window::of_a_rule_in(&objects))
    }
}
