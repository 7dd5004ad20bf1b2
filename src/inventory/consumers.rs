//! Finding what refers to some objects, with one list for each kind.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;

use super::{
    Inventory,
    reader::{Extent, Reader},
    scan::{Scan, scan_json},
};
use crate::{
    cluster::Error,
    consumers::{self, CONSUMED, Consumer, History, Reach, Referrer, Referrers, Search, Vocabulary},
    decision::view::{Gap, Read},
    index::{NAMESPACES, Scope},
    judge::{Depth, Link, Needs, Snapshot, Unseen, Why},
    object::{Address, Kind},
    policy::{self, Policy},
};

/// A kind that may not be listed in all namespaces is tried in each of those of the copies, if they are this few.
const MOST_NAMESPACES_TRIED: usize = 16;

/// What a search has found.
pub struct Found {
    pub referrers: Referrers,
    /// Why there may be more.
    pub unseen: Vec<Unseen>,
    /// `None` if Pods were not read.
    pub pods: Option<PodSearch>,
}

/// The part of a search that is cheap enough to repeat.
pub struct PodSearch {
    kind: Kind,
    search: Arc<Search>,
}

impl PodSearch {
    pub async fn run(&self, reader: &dyn Reader, namespace: &str) -> Result<Found, Error> {
        let Scan { kept, unseen } =
            examine(reader, &self.kind, [Scope::within(namespace)].into(), &self.search).await?;
        Ok(Found { referrers: Referrers::new(kept, Vec::new()), unseen, pods: None })
    }
}

impl Inventory {
    /// It has an entry for each object of a kind whose referrers are known, and says why there may be more.
    pub async fn consumers_of(
        &mut self,
        addresses: &BTreeSet<Address>,
    ) -> anyhow::Result<(BTreeMap<Address, Vec<Consumer>>, Vec<Unseen>)> {
        let now = Timestamp::now();
        let Found { referrers, unseen, .. } = self.search(addresses, &[]).await?;
        Ok((self.sort_out(&referrers, addresses, now, |_, history| history).await?, unseen))
    }

    /// The same, of only Pods and what has a template for them. `amend` adds what else is known of an object's writes.
    pub(super) async fn pods_of(
        &mut self,
        addresses: &BTreeSet<Address>,
        amend: impl Fn(&Address, History) -> History,
    ) -> anyhow::Result<(BTreeMap<Address, Vec<Consumer>>, Vec<Unseen>)> {
        let now = Timestamp::now();
        let search = self.search_for_names(addresses)?;
        let namespaces = BTreeSet::from_iter(addresses.iter().map(|address| Scope::within(&address.namespace)));
        let read = async |kind: &Kind| examine(self.reader(), kind, namespaces.clone(), &search).await;
        let Scan { kept, unseen } = self.sweep("Looking for Pods", consumers::has_pod_spec, read).await?;
        Ok((self.sort_out(&Referrers::new(kept, Vec::new()), addresses, now, amend).await?, unseen))
    }

    /// `now` is from before the referrers were read.
    async fn sort_out(
        &mut self,
        referrers: &Referrers,
        addresses: &BTreeSet<Address>,
        now: Timestamp,
        amend: impl Fn(&Address, History) -> History,
    ) -> anyhow::Result<BTreeMap<Address, Vec<Consumer>>> {
        let wanted = Vec::from_iter(addresses.iter().filter(|address| self.has_known_referrers(address)));
        let taken_up = Vec::from_iter(wanted.iter().copied().filter(|address| referrers.take_up(address)));
        self.ask(|_, needs| needs.authorships.extend(taken_up.iter().copied().cloned())).await?;
        let consumers_of = |address: &Address| {
            let history = self.snapshot.authorship(address).map(|it| it.history.clone()).unwrap_or_default();
            (address.clone(), referrers.consumers_of(address, &amend(address, history), now))
        };
        Ok(wanted.into_iter().map(consumers_of).collect())
    }

    fn search_for_names(&self, addresses: &BTreeSet<Address>) -> anyhow::Result<Arc<Search>> {
        let wanted = addresses.iter().filter(|address| CONSUMED.contains(&address.resource.as_str()));
        let with_object = |it: &Address| (it.clone(), self.snapshot.world.index.peek(it).map(|(_, object)| object));
        Ok(Arc::new(Search::new(wanted.map(with_object).collect(), vocabulary(&self.snapshot))?))
    }

    /// `ignored` are kinds and API groups that are not to be read.
    pub async fn search(&mut self, addresses: &BTreeSet<Address>, ignored: &[String]) -> anyhow::Result<Found> {
        let search = self.search_for_names(addresses)?;
        let mut found = self.referrers_of_any_kind(&search, ignored).await?;
        let references: Vec<_> = self.snapshot.world.policies.iter().flat_map(Policy::references).cloned().collect();
        for reference in references.iter().filter(|it| addresses.iter().any(|address| address.resource == it.to)) {
            found.add(self.ask(|snapshot, needs| declared_referrers(snapshot, reference, addresses, needs)).await?);
        }
        if addresses.iter().any(|address| self.has_known_referrers(address)) {
            found.unseen.extend(self.unknown_declarations());
        }
        let links = self.links(&Vec::from_iter(addresses.iter().cloned()), Depth::Lineage).await?;
        let copies = links.iter().filter_map(|link| with_its_source(&self.snapshot, link)).collect();
        let pods = self.snapshot.catalog.get("pods").filter(|kind| self.reach_of(&kind.resource, ignored).is_some());
        let pods = pods.map(|kind| PodSearch { kind: kind.clone(), search });
        Ok(Found { referrers: Referrers::new(found.kept, copies), unseen: found.unseen, pods })
    }

    fn has_known_referrers(&self, Address { resource, .. }: &Address) -> bool {
        CONSUMED.contains(&resource.as_str())
            || self.snapshot.world.policies.iter().flat_map(Policy::references).any(|it| it.to == *resource)
    }

    /// The policies that may declare more kinds of referrer.
    fn unknown_declarations(&self) -> Vec<Unseen> {
        let world = &self.snapshot.world;
        let invalid = |policy: &Policy| {
            let problem = policy.problems.first().filter(|_| policy.may_have_references)?;
            Some(Unseen::InvalidPolicy { name: policy.name.clone(), problem: problem.to_string() })
        };
        let unread = (!self.is_dump() && !world.knows_all_policies()).then_some(Unseen::Policies);
        unread.into_iter().chain(world.policies.iter().filter_map(invalid)).collect()
    }

    async fn referrers_of_any_kind(&self, search: &Arc<Search>, ignored: &[String]) -> Result<Scan<Referrer>, Error> {
        let wanted = Vec::from_iter(search.wanted.addresses());
        if wanted.is_empty() {
            return Ok(Scan::default());
        }
        let namespaces = BTreeSet::from_iter(wanted.iter().map(|address| Scope::within(&address.namespace)));
        let read = async |kind: &Kind| {
            let mut found = examine(self.reader(), kind, self.scopes_of(kind, &namespaces), search).await?;
            Self::drop_needless_gaps(kind, &mut found.unseen);
            Ok(found)
        };
        let mut found = self.sweep("Looking for references", |it| self.reach_of(it, ignored).is_some(), read).await?;
        if wanted.iter().any(|address| address.resource == "secrets") {
            let mut through_stores = self.referrers_through_stores(search, ignored);
            through_stores.unseen.retain(|gap| !found.unseen.contains(gap));
            found.add(through_stores);
        }
        let present = wanted.iter().filter_map(|address| self.snapshot.world.index.peek(address));
        found.kept.extend(present.flat_map(|(kind, object)| Referrer::by_label(kind, &object)));
        Ok(found)
    }

    /// A value anywhere may name an object with its namespace, so most kinds are read in all namespaces.
    fn scopes_of(&self, kind: &Kind, namespaces: &BTreeSet<Scope>) -> BTreeSet<Scope> {
        let is_local = Reach::of(&kind.resource).is_some_and(|reach| reach.is_local);
        let is_worth_trying = namespaces.len() <= MOST_NAMESPACES_TRIED || consumers::has_pod_spec(&kind.resource);
        match kind.namespaced {
            true if is_local && (is_worth_trying || self.is_dump()) => namespaces.clone(),
            true if is_worth_trying && !self.is_dump() => namespaces.iter().cloned().chain([Scope::All]).collect(),
            _ => [Scope::All].into(),
        }
    }

    /// A gap in all namespaces says it all. And a dump is asked only for Kubernetes' own kinds of consumer.
    fn drop_needless_gaps(kind: &Kind, unseen: &mut Vec<Unseen>) {
        let is_everywhere = |it: &Unseen| matches!(it, Unseen::Objects(Read { scope: Scope::All, .. }, _));
        if unseen.iter().any(is_everywhere) {
            unseen.retain(is_everywhere);
        }
        if !(consumers::is_built_in(&kind.resource) && consumers::has_known_fields(&kind.resource)) {
            unseen.retain(|it| !matches!(it, Unseen::Objects(_, Why::NotInDump)));
        }
    }
}

async fn examine(
    reader: &dyn Reader,
    kind: &Kind,
    scopes: BTreeSet<Scope>,
    search: &Arc<Search>,
) -> Result<Scan<Referrer>, Error> {
    let is_metadata_only = Reach::of(&kind.resource).is_some_and(|reach| reach.is_metadata_only);
    let extent = if is_metadata_only { Extent::Metadata } else { Extent::Whole };
    let its_kind = kind.clone();
    let search = search.clone();
    scan_json(reader, (kind, scopes, extent), move |object, json| search.examine(&its_kind, &object, json)).await
}

fn vocabulary(snapshot: &Snapshot) -> Vocabulary {
    let namespaces = snapshot.world.index.table(NAMESPACES).into_iter().flat_map(|table| table.places());
    Vocabulary {
        namespaces: namespaces.map(|(_, name)| name.into()).collect(),
        kinds: snapshot.catalog.kinds.iter().map(|kind| kind.kind.clone()).collect(),
    }
}

/// Whether something that was not seen may refer to this object.
pub fn may_hide_a_consumer_of(unseen: &Unseen, address: &Address) -> bool {
    match unseen {
        Unseen::Objects(Read { resource, scope }, _) if Reach::of(resource).is_some_and(|reach| reach.is_local) => {
            [Scope::All, Scope::within(&address.namespace)].contains(&scope.list())
        }
        _ => true,
    }
}

/// An object that has taken the place of the source is not the source.
fn with_its_source(snapshot: &Snapshot, link: &Link) -> Option<(Address, Address)> {
    let source = link.source().filter(|source| source.cluster.is_empty())?;
    let (_, present) = snapshot.world.index.peek(&source.address())?;
    (present.uid == source.uid).then(|| (link.object.address(), source.address()))
}

/// A referrer that the policy's selector leaves out still refers.
fn declared_referrers(
    snapshot: &Snapshot,
    reference: &policy::Reference,
    wanted: &BTreeSet<Address>,
    needs: &mut Needs,
) -> Scan<Referrer> {
    let mut found = Scan::default();
    let view = snapshot.view();
    let unseen = |read: Read| snapshot.unseen(&read).unwrap_or(Unseen::Objects(read, Why::Undecodable));
    for namespace in BTreeSet::from_iter(wanted.iter().map(|address| &address.namespace)) {
        let listing = view.list(&reference.from, namespace);
        if let Some(Gap::Unread(read)) = listing.gap {
            found.unseen.push(unseen(read));
        }
        for (kind, object) in snapshot.catalog.get(&reference.from).into_iter().cycle().zip(listing.items) {
            match object.field(&reference.name_path) {
                Some(names) => found.kept.push(Referrer::declared(kind, object, reference, names)),
                None => found.unseen.push(unseen(Read {
                    resource: kind.resource.clone(),
                    scope: Scope::object(namespace, &object.name),
                })),
            }
        }
    }
    needs.reads.extend(view.take_reads());
    found
}
