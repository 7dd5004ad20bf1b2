//! A *reader* is a resource that takes its values from an object or a key. Its link says whether it has caught up.
//! The links of what it writes say whether it has delivered.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    fault::{Fault, Unproven},
    index::{Access, At, Described, Input, Operators},
    keys::{Cover, Direction, Keys, StoreKey},
    statement::Mapping,
    written::fault,
};
use crate::{
    consumers::Pick,
    decision::view::{Lookup, Stored, View},
    judge::{
        Cause, Depth, Finding, Ground, HOME, Link, Needs,
        bodies::{Body, BodyView},
        verdict::Verdict,
    },
    object::{Address, Kind},
    record::{Digest, Evidence, Source},
};

/// What may reach a reader.
#[derive(Clone, Debug)]
pub enum Supply {
    /// An object of the reader's own cluster.
    Object(Address),
    /// A key in any store, with the time by which it had its new value, if that matters.
    Key(SmolStr, Option<Timestamp>),
    Pushed(Box<Push>),
}

/// One key that a resource sends to a store.
#[derive(Clone, Debug)]
pub struct Push {
    by: Source,
    at: Option<Timestamp>,
    /// `None` in another cluster, where a store of that name is another object.
    store: Option<SmolStr>,
    provider: Option<Digest>,
    keys: Keys,
}

impl Supply {
    /// As a reader in another cluster sees it. `None` if it does not reach there.
    pub fn abroad(&self) -> Option<Self> {
        match self {
            Self::Object(_) => None,
            Self::Key(..) => Some(self.clone()),
            Self::Pushed(push) => Some(Self::Pushed(Push { store: None, ..*push.clone() }.into())),
        }
    }
}

/// The judging of one reader.
struct Reading<'o, 'a> {
    operators: &'o Operators<'a>,
    reader: &'o Described<'a>,
    view: View<'a>,
    bodies: BodyView<'a>,
}

impl<'a> Operators<'a> {
    /// What this resource sends to stores. `cluster` is the id of its own.
    pub fn supplies_of(&self, resource: &Address, cluster: &SmolStr) -> Vec<Supply> {
        let mut pushes = Vec::from_iter(self.resources.get(resource).into_iter().flat_map(Described::pushes_to_stores));
        pushes.iter_mut().for_each(|push| push.by.place_in(cluster));
        pushes.into_iter().map(|push| Supply::Pushed(push.into())).collect()
    }

    /// Each with whether it surely reads it.
    pub fn readers_of(&self, supply: &Supply) -> Vec<(&'a Address, bool)> {
        let candidates: BTreeSet<&'a Address> = match supply {
            Supply::Key(..) | Supply::Pushed(_) => self.resources.keys().copied().collect(),
            Supply::Object(Address { resource, namespace, name }) => {
                let by_name_or_search = |namespace: Option<SmolStr>| {
                    [Some(name.clone()), None].map(|name| Input {
                        resource: resource.clone(),
                        namespace: namespace.clone(),
                        name,
                    })
                };
                let inputs = [Some(namespace.clone()), None].into_iter().flat_map(by_name_or_search);
                inputs.filter_map(|input| self.by_input.get(&input)).flatten().copied().collect()
            }
        };
        let reads = |address: &'a Address| {
            let covers = self.reads_of(self.resources.get(address)?, supply).into_iter().map(|(_, cover)| cover);
            Some((address, covers.max()? == Cover::Does))
        };
        candidates.into_iter().filter_map(reads).collect()
    }

    /// The resources that push to this key, each with how it states that.
    pub fn pushers_of(&self, key: &str) -> Vec<(Source, StoreKey)> {
        let stated = |access: &Access<'_>| {
            let cover = access.entry.keys.cover(access.store()?.1, key)?;
            Some(StoreKey { cover, ..access.as_stated(Direction::Pushed)? })
        };
        let pusher = |it: &Described<'_>| Some((it.statement.object.clone(), it.pushes.iter().find_map(stated)?));
        self.resources.values().filter_map(pusher).collect()
    }

    /// The link from a reader to one of its supplies.
    pub fn link_to(&self, reader: &Address, supply: &Supply, depth: Depth, needs: &mut Needs) -> Option<Link> {
        let reading = self.reading(reader, depth)?;
        let link = reading.link_to(supply);
        needs.add(reading.into_needs());
        link
    }

    /// Its links to the objects that it reads, and to the resources that push the keys that it reads.
    pub fn links_upstream(&self, reader: &Address, depth: Depth, needs: &mut Needs) -> Vec<Link> {
        let Some(reading) = self.reading(reader, depth) else { return Vec::new() };
        let mut seen = BTreeSet::new();
        let mut links = Vec::new();
        for access in &reading.reader.reads {
            if seen.insert((format!("{:?}", access.at), access.entry.keys.shown())) {
                links.extend(reading.link_by(access));
            }
        }
        let mut by_pusher = BTreeMap::new();
        for push in self.resources.values().flat_map(Described::pushes_to_stores) {
            let pusher = push.by.address();
            by_pusher.extend(reading.link_to(&Supply::Pushed(push.into())).map(|link| (pusher, link)));
        }
        needs.add(reading.into_needs());
        links.into_iter().chain(by_pusher.into_values()).collect()
    }

    fn reading(&self, reader: &Address, depth: Depth) -> Option<Reading<'_, 'a>> {
        let reader = self.resources.get(reader)?;
        Some(Reading { operators: self, reader, view: self.snapshot.view(), bodies: depth.bodies(self.snapshot) })
    }

    /// The entries by which the reader takes the supply.
    fn reads_of<'o>(&self, reader: &'o Described<'a>, supply: &Supply) -> Vec<(&'o Access<'a>, Cover)> {
        let cover = |access: &Access<'_>| match supply {
            Supply::Object(address) => self.covers_object(access, address),
            Supply::Key(key, _) => access.entry.keys.cover(access.store()?.1, key),
            Supply::Pushed(push) => push.reaches(access),
        };
        reader.reads.iter().filter_map(|access| Some((access, cover(access)?))).collect()
    }

    /// A store with another URL may reach this cluster too.
    fn covers_object(&self, Access { entry, at }: &Access<'_>, address: &Address) -> Option<Cover> {
        let At::Objects { resource, namespace, cluster } = at else { return None };
        let labels = self.snapshot.get(address).map(|stored| stored.object.labels.clone()).unwrap_or_default();
        let pick = entry.pick();
        let is_meant = *resource == address.resource
            && namespace.as_ref().is_none_or(|namespace| *namespace == address.namespace)
            && pick.may_take(&address.name, &labels);
        let is_sure = namespace.is_some() && cluster.is_empty() && matches!(pick, Pick::Name(_));
        is_meant.then_some(if is_sure { Cover::Does } else { Cover::May })
    }
}

impl Described<'_> {
    fn pushes_to_stores(&self) -> impl Iterator<Item = Push> {
        self.pushes.iter().filter_map(|access| {
            Some(Push {
                by: self.statement.object.clone(),
                at: self.statement.report.synced_at,
                store: Some(access.store()?.0),
                provider: if let At::Store { provider, .. } = access.at { provider } else { None },
                keys: access.entry.keys.clone(),
            })
        })
    }
}

impl Push {
    /// Two stores may be one, unless they are known to have different providers.
    fn reaches(&self, read: &Access<'_>) -> Option<Cover> {
        let (store, mount) = read.store()?;
        let provider = if let At::Store { provider, .. } = read.at { provider } else { None };
        let is_same_store = self.store.as_ref() == Some(&store);
        match &self.keys {
            _ if provider.zip(self.provider).is_some_and(|(theirs, ours)| theirs != ours) => None,
            Keys::One(key) | Keys::Folder(key) if is_same_store => read.entry.keys.cover(mount, key),
            Keys::One(key) | Keys::Folder(key) => read.entry.keys.cover(mount, key).map(|_| Cover::May),
            Keys::Search { .. } => is_same_store.then_some(Cover::May),
        }
    }
}

impl Reading<'_, '_> {
    fn into_needs(self) -> Needs {
        Needs { reads: self.view.take_reads(), ..self.bodies.take_needs() }
    }

    /// `None` for a key in a store, where the chain ends.
    fn link_by(&self, Access { entry, at }: &Access<'_>) -> Option<Link> {
        let finding = match (at, entry.pick()) {
            (At::Store { .. }, _) => return None,
            (At::Unknown { why, .. }, _) => self.finding(Cause::Unseen(why.clone().into())),
            (At::Objects { resource, namespace: Some(namespace), cluster }, Pick::Name(name)) => {
                let address = Address { resource: resource.clone(), namespace: namespace.clone(), name };
                if cluster.is_empty() {
                    return self.link_to(&Supply::Object(address));
                }
                let source = Source { cluster: cluster.clone(), ..self.source_at(&address, &SmolStr::default()) };
                Finding {
                    evidence: Some(Evidence::Inferred),
                    source: Some(source),
                    ..self.finding(Cause::InOtherCluster)
                }
            }
            (At::Objects { namespace, .. }, _) => self.finding(Cause::SourcesSearched(namespace.clone())),
        };
        Some(self.link(finding, Vec::new()))
    }

    fn link_to(&self, supply: &Supply) -> Option<Link> {
        let reads = self.operators.reads_of(self.reader, supply);
        let cover = reads.iter().map(|(_, cover)| *cover).max()?;
        let is_pinned = reads.iter().map(|(read, _)| *read).chain(&self.reader.pushes).any(|it| it.entry.is_pinned);
        let (source, mut finding) = match supply {
            Supply::Object(address) => self.against_object(address, &reads, is_pinned),
            Supply::Key(_, changed) => (None, self.against_key(*changed, is_pinned)),
            Supply::Pushed(push) => {
                let refreshed = self.refreshed_since(push.at, is_pinned);
                (Some(push.by.clone()), self.finding_with(refreshed, Ground::SourceExists))
            }
        };
        match cover {
            Cover::Does => finding.source = source,
            Cover::May => finding.possible_sources.extend(source),
        }
        finding.evidence = (cover == Cover::Does).then_some(Evidence::Inferred);
        let stated =
            |(read, cover): &(&Access<'_>, Cover)| Some(StoreKey { cover: *cover, ..read.as_stated(Direction::Read)? });
        let mut keys = Vec::from_iter(reads.iter().filter_map(stated));
        keys.dedup();
        Some(self.link(finding, keys))
    }

    /// `keys` are those that lead to the supply.
    fn link(&self, mut finding: Finding, mut keys: Vec<StoreKey>) -> Link {
        let statement = self.reader.statement;
        let address = statement.object.address();
        self.operators.add_report(statement, &address, &mut finding, None);
        self.operators.snapshot.explain_gaps(&mut finding.verdict, &HOME);
        keys.extend(self.operators.external(&address).into_iter().filter(StoreKey::is_pushed));
        Link { object: statement.object.clone(), finding: Some(finding), external: keys, ..Link::default() }
    }

    fn finding(&self, verdict: impl Into<Verdict>) -> Finding {
        Finding::by(self.reader.policy, verdict)
    }

    fn finding_with(&self, proof: Result<Ground, Option<Unproven>>, otherwise: Ground) -> Finding {
        Finding { unproven: proof.err().flatten(), ..self.finding(proof.unwrap_or(otherwise)) }
    }

    fn source_at(&self, address: &Address, uid: &SmolStr) -> Source {
        let kind = self.operators.snapshot.catalog.get(&address.resource).cloned().unwrap_or_else(Kind::secret);
        Source::new(&kind, &address.namespace, &address.name, uid)
    }

    /// Both times are in whole seconds, so only a later second shows which came first.
    fn refreshed_since(&self, changed: Option<Timestamp>, is_pinned: bool) -> Result<Ground, Option<Unproven>> {
        match (self.reader.statement.report.synced_at, changed) {
            _ if is_pinned => Err(Some(Unproven::Pinned)),
            (Some(synced), Some(changed)) if synced > changed => Ok(Ground::OperatorRefreshed),
            (Some(_), _) => Err(None),
            (None, _) => Err(self.lacks_sync_times().then_some(Unproven::NoSyncTime)),
        }
    }

    fn lacks_sync_times(&self) -> bool {
        let described = self.operators.snapshot.description_of(&self.reader.statement.object.resource);
        described.is_none_or(|described| described.status.synced_at.is_none())
    }

    fn against_key(&self, changed: Option<Timestamp>, is_pinned: bool) -> Finding {
        let Some(changed) = changed else { return self.finding(Ground::NamesTheKey) };
        let proof = match self.refreshed_since(Some(changed), is_pinned) {
            Err(Some(Unproven::NoSyncTime)) if self.has_written_since(changed) => Ok(Ground::OperatorRefreshed),
            proof => proof,
        };
        self.finding_with(proof, Ground::NamesTheKey)
    }

    /// Where an operator states no time, that of its last write to each of its targets has to do.
    fn has_written_since(&self, changed: Timestamp) -> bool {
        let written = |target: &Address| {
            let target = self.view.get(&target.resource, &target.namespace, &target.name).found()?;
            if let Body::Read(it) = self.bodies.authorship(target) { it.written_by_a_program() } else { None }
        };
        let times = Vec::from_iter(self.reader.targets.iter().map(written));
        !times.is_empty() && times.iter().all(|time| time.is_some_and(|time| time > changed))
    }

    fn against_object(
        &self,
        address: &Address,
        reads: &[(&Access<'_>, Cover)],
        is_pinned: bool,
    ) -> (Option<Source>, Finding) {
        let stated = self.source_at(address, &SmolStr::default());
        let input = match self.view.get(&address.resource, &address.namespace, &address.name) {
            Lookup::Found(input) => input,
            Lookup::Absent => return (Some(stated.clone()), self.finding(Cause::SourceGone(Some(stated.into())))),
            Lookup::Unknown(gap) => return (Some(stated), self.finding(Cause::Gap(gap))),
        };
        let written =
            if let Body::Read(it) = self.bodies.authorship(input) { it.history.content_written } else { None };
        let proof = match self.refreshed_since(written, is_pinned) {
            Err(_) if self.has_content_of(input, reads) => Ok(Ground::ContentAgrees),
            proof => proof,
        };
        let is_sure = reads.iter().any(|(_, cover)| *cover == Cover::Does);
        let finding = match (proof, self.reader.statement.report.synced_at.zip(written)) {
            (Err(None), Some((read, written))) if read < written && is_sure => {
                self.finding(fault(&self.reader.statement.object, Fault::InputChanged { read, written }))
            }
            _ => self.finding_with(proof, Ground::SourceExists),
        };
        (Some(Source::of(input.kind, input.object)), finding)
    }

    /// Whether all that it takes from the object stands, unchanged, in all that it writes.
    fn has_content_of(&self, input: Stored<'_>, reads: &[(&Access<'_>, Cover)]) -> bool {
        let pushed = self.reader.pushes.iter().map(|push| (push.as_target().map(|(it, _)| it), &push.entry.mapping));
        let mut deliveries = Vec::from_iter(pushed);
        for target in self.reader.targets.iter().filter(|_| self.reader.pushes.is_empty()) {
            deliveries.extend(reads.iter().map(|(read, _)| (Some(target.clone()), &read.entry.mapping)));
        }
        let agrees = |(target, mapping): &(Option<Address>, &Option<Mapping>)| {
            let (target, mapping) = target.as_ref().zip(mapping.as_ref())?;
            let target = self.view.get(&target.resource, &target.namespace, &target.name).found()?;
            let (Body::Read(ours), Body::Read(theirs)) = (self.bodies.content(target), self.bodies.content(input))
            else {
                return None;
            };
            Some(match mapping {
                Mapping::AllKeys => ours.has_data_of(theirs),
                Mapping::Key { from, to } => ours.has_value_of(to, theirs, from),
            })
        };
        let answers = Vec::from_iter(deliveries.iter().map(agrees));
        !answers.is_empty() && answers.iter().all(|answer| *answer == Some(true))
    }
}
