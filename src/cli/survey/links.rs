//! From the survey's objects to links.

use std::collections::BTreeSet;

use super::Survey;
use crate::{
    cli::link::{Finalizer, Link, Reference, changes},
    cluster::Error,
    decision::{
        HeldBy, Write, decide, rehearse,
        view::{Detail, View},
    },
    judge::{Finding, Targets},
    object::{Address, Kind, Object, names},
    policy::Selector,
};

impl Survey {
    /// Where copies are or should be, in one namespace or with "" in all.
    pub fn places_in(&self, namespace: &str, selector: Option<&Selector>) -> Vec<Address> {
        let index = &self.world().index;
        let tables = index.tables().filter(|table| table.kind.namespaced);
        let stored = tables.flat_map(|table| {
            let resource = &table.kind.resource;
            table.places().map(|(namespace, name)| Address {
                resource: resource.clone(),
                namespace: namespace.into(),
                name: name.into(),
            })
        });
        let targeted = self.snapshot.targets.iter().flat_map(Targets::addresses).cloned();
        let places = stored.chain(targeted).filter(|place| namespace.is_empty() || place.namespace == namespace);
        let selected = places.filter(|place| selector.is_none_or(|selector| self.is_selected(place, selector)));
        Vec::from_iter(BTreeSet::from_iter(selected))
    }

    /// A missing copy goes by the labels of the sources that target its name.
    pub fn is_selected(&self, address: &Address, selector: &Selector) -> bool {
        let matches =
            |address: &Address| self.world().index.peek(address).map(|(_, object)| selector.matches(&object.labels));
        let sources = || self.snapshot.targets.iter().flat_map(|targets| targets.sources_of(address));
        matches(address).unwrap_or_else(|| sources().any(|source| matches(&source.address()) == Some(true)))
    }

    /// The links of those objects that are copies, or that an observing policy would change. After
    /// `read_all`, an address that a source targets gets a link for the missing copy.
    pub async fn links(&mut self, addresses: &[Address]) -> Result<Vec<Link>, Error> {
        let findings = self.findings(addresses).await?;
        let mut links = Vec::with_capacity(findings.iter().map(Vec::len).sum());
        for (address, findings) in addresses.iter().zip(findings) {
            let missing = self.missing_link(address, &findings);
            if let Some((kind, object)) = &self.world().index.peek(address) {
                let would_change = self.would_change(kind, object);
                let bare = Link { object: Reference::of(kind, object), would_change, ..Link::default() };
                if findings.is_empty() && !bare.would_change.is_empty() {
                    links.push(bare.clone());
                }
                links.extend(findings.into_iter().map(|finding| bare.clone().with(finding)));
            }
            links.extend(missing);
        }
        Ok(links)
    }

    fn missing_link(&self, address: &Address, present: &[Finding]) -> Option<Link> {
        let finding = self.snapshot.judge().missing(address, present)?;
        let kind = self.snapshot.catalog.get(&address.resource)?;
        Some(Link { object: Reference::missing(kind, address), ..Link::default() }.with(finding))
    }

    /// Judges each object, and again after each read that its judgement asked for. Content is read
    /// last, when it is clear whose is needed.
    async fn findings(&mut self, addresses: &[Address]) -> Result<Vec<Vec<Finding>>, Error> {
        let mut findings = vec![Vec::new(); addresses.len()];
        let mut pending: Vec<_> = (0..addresses.len()).collect();
        while !pending.is_empty() {
            let (mut reads, mut content) = (BTreeSet::new(), BTreeSet::new());
            pending.retain(|&i| {
                let Some((kind, object)) = &self.world().index.peek(&addresses[i]) else { return false };
                let mut judgement = self.snapshot.judge().judge(kind, object);
                judgement.reads.retain(|read| self.is_missing(read));
                judgement.content_reads.retain(|address| self.is_content_missing(address));
                let wants_more = !judgement.reads.is_empty() || !judgement.content_reads.is_empty();
                // Most of these lists have one item, in room for four.
                judgement.findings.iter_mut().for_each(|finding| finding.causes.shrink_to_fit());
                judgement.findings.shrink_to_fit();
                findings[i] = judgement.findings;
                reads.extend(judgement.reads);
                content.extend(judgement.content_reads);
                wants_more
            });
            if !self.read_missing(reads).await? {
                self.read_content(content).await?;
            }
        }
        Ok(findings)
    }

    fn would_change(&self, kind: &Kind, object: &Object) -> Vec<String> {
        if !self.has_observers() {
            return Vec::new();
        }
        let write = Write::repair(kind, object);
        let actual = decide(write, self.world());
        let rehearsal = rehearse(write, self.world(), &actual);
        rehearsal.map(|rehearsal| changes(object, &actual, &rehearsal)).unwrap_or_default()
    }

    pub fn has_observers(&self) -> bool {
        self.world().policies.iter().any(|policy| policy.observe)
    }

    /// Our finalizers on the object, each with what would keep it there if the object were deleted.
    pub async fn finalizers(&mut self, address: &Address) -> Result<Vec<Finalizer>, Error> {
        let agents: Vec<String> =
            self.world().index.get(address).into_iter().flat_map(|(_, o)| o.holders()).map(Into::into).collect();
        if agents.is_empty() {
            return Ok(Vec::new());
        }
        let holds = self.decision(address, |write| write).await?.holds;
        let describe = |agent: String| {
            let mut waiting_for: Vec<_> =
                holds.iter().filter(|hold| hold.agent == agent).filter_map(|hold| self.awaited(&hold.by)).collect();
            waiting_for.dedup();
            Finalizer { name: names::finalizer(&agent), waiting_for }
        };
        Ok(agents.into_iter().map(describe).collect())
    }

    /// `None` for a hold that ends with the object's deletion.
    pub fn awaited(&self, by: &HeldBy) -> Option<String> {
        match by {
            HeldBy::Copy | HeldBy::Undecided => None,
            HeldBy::ToolsFinalizer(theirs) => Some(format!("the finalizer {theirs}")),
            HeldBy::Referrer(address) => {
                self.world().index.get(address).map(|(kind, referrer)| Reference::of(kind, referrer).to_string())
            }
            HeldBy::UnreadReferrers(resource) => Some(format!("perhaps some {resource}, which cannot be read")),
            HeldBy::InvalidPolicy(policy) => Some(format!("the invalid policy {policy} to be mended or deleted")),
            HeldBy::UnreadPolicies => Some("whatever the policies say, which cannot be read".into()),
        }
    }

    /// Fetches the controllers above an object.
    pub async fn read_controllers(&mut self, address: &Address) -> Result<(), Error> {
        loop {
            let view = View::new(&self.world().index, Detail::Explained);
            self.controllers(&view, address);
            if !self.read_missing(view.take_reads()).await? {
                return Ok(());
            }
        }
    }

    fn controllers<'a>(&'a self, view: &View<'a>, address: &Address) -> Vec<Address> {
        let Some((_, object)) = self.world().index.get(address) else { return Vec::new() };
        view.ancestors(object, Object::controller).map(|owner| owner.address()).collect()
    }

    /// The controllers between a copy and its source, nearest first: a Pod's ReplicaSet and Deployment.
    pub fn owners_between(&self, link: &Link) -> Vec<Address> {
        let mut owners = self.controllers(&View::new(&self.world().index, Detail::ResultOnly), &link.object.address());
        let source = link.source.as_ref().map(|source| source.address());
        owners.truncate(owners.iter().position(|owner| Some(owner) == source.as_ref()).unwrap_or(0));
        owners
    }
}
