//! A *reader* is a resource that takes its values from an object or a key. Its link says whether it has caught up.
//! The links of what it writes say whether it has delivered.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    fault::{Fault, Unproven},
    index::{Access, At, Described, Input, Operators},
    keys::{Cover, Direction, Keys, StoreKey, last_segment},
    statement::{Mapping, Statement},
    supply::{Push, Supply},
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
    record::{Evidence, Source},
};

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

    /// Each with whether it surely reads it. What they read from the excepted stores does not count.
    pub fn readers_of(&self, supply: &Supply, excepted: &[SmolStr]) -> Vec<(Address, bool)> {
        let by_key = |last_segment: Option<&str>| {
            last_segment.map_or_else(|| self.resources.keys().copied().collect(), |it| self.readers_by_key(it))
        };
        let candidates: BTreeSet<&'a Address> = match supply {
            Supply::Key(key, _) => by_key(last_segment(key)),
            Supply::Pushed(push) => by_key(push.keys.last_segment()),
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
            let mut reads = self.reads_of(self.resources.get(address)?, supply);
            reads.retain(|(read, _)| read.store().is_none_or(|store| !excepted.contains(&store)));
            Some((address.clone(), reads.iter().map(|(_, cover)| *cover).max()? == Cover::Does))
        };
        let pushed_to = self.pushed_object(supply).map(|(_, object)| (object.address(), false));
        candidates.into_iter().filter_map(reads).chain(pushed_to).collect()
    }

    /// The Secret of this cluster that a push writes, if its store's address leads here.
    fn pushed_object<'s>(&self, supply: &'s Supply) -> Option<(&'s Push, Stored<'a>)> {
        let Supply::Pushed(push) = supply else { return None };
        Some((push, self.snapshot.get(push.may_land_at()?)?))
    }

    /// The resources that push to this key, each with how it states that.
    pub fn pushers_of(&self, key: &str) -> Vec<(Source, StoreKey)> {
        let stated = |access: &Access<'_>| {
            let cover = access.cover(key)?;
            Some(StoreKey { cover, ..access.as_stated(Direction::Pushed)? })
        };
        let pusher = |it: &Described<'_>| Some((it.statement.object.clone(), it.pushes.iter().find_map(stated)?));
        self.resources.values().filter_map(pusher).collect()
    }

    /// When this resource last says that it synced.
    pub fn synced_at(&self, resource: &Address) -> Option<Timestamp> {
        self.resources.get(resource)?.statement.report.synced_at
    }

    /// The link from a reader to one of its supplies.
    pub fn link_to(&self, reader: &Address, supply: &Supply, depth: Depth, needs: &mut Needs) -> Option<Link> {
        if let Some((push, object)) = self.pushed_object(supply).filter(|(_, it)| it.address() == *reader) {
            // It may have been listed before the push that is reported. A body is fetched afresh.
            needs.authorships.insert(reader.clone());
            let ground = if push.is_synced { Ground::OperatorSynced } else { Ground::SourceExists };
            let finding = Finding { possible_sources: vec![push.by.clone()], ..Finding::new(ground) };
            let object = Source::of(object.kind, object.object);
            return Some(Link { object, finding: Some(finding), ..Link::default() });
        }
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
            Supply::Key(key, _) => access.cover(key),
            Supply::Pushed(push) => push.reaches(access),
        };
        reader.reads.iter().filter_map(|access| Some((access, cover(access)?))).collect()
    }

    /// A store with another URL may reach this cluster too, and one that is gone may have.
    fn covers_object(&self, Access { entry, at }: &Access<'_>, address: &Address) -> Option<Cover> {
        let pick = entry.pick();
        let At::Objects { resource, namespace, cluster } = at else {
            let is_namesake = address.resource == "secrets" && pick == Pick::Name(address.name.clone());
            return (matches!(at, At::Gone { .. }) && is_namesake).then_some(Cover::May);
        };
        let is_picked = || match (&entry.labels, &entry.keys) {
            (None, Keys::Search { pattern, .. }) => pattern.may_match(&address.name),
            _ => {
                let labels = self.snapshot.get(address).map(|stored| stored.object.labels.clone());
                pick.may_take(&address.name, &labels.unwrap_or_default())
            }
        };
        let is_meant = *resource == address.resource
            && namespace.as_ref().is_none_or(|namespace| *namespace == address.namespace)
            && is_picked();
        let is_sure = namespace.is_some() && cluster.is_empty() && matches!(pick, Pick::Name(_));
        is_meant.then_some(if is_sure { Cover::Does } else { Cover::May })
    }
}

impl Reading<'_, '_> {
    fn into_needs(self) -> Needs {
        Needs { reads: self.view.take_reads(), ..self.bodies.take_needs() }
    }

    /// `None` for a key in a store, where the chain ends.
    fn link_by(&self, Access { entry, at }: &Access<'_>) -> Option<Link> {
        let finding = match (at, entry.pick()) {
            (At::Store { .. } | At::Gone { .. }, _) => return None,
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
            Supply::Pushed(push) => (Some(push.by.clone()), self.against_push(push, &reads, is_pinned)),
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

    /// A resource that pushes again and again states only its last time, so content may know better.
    fn against_push(&self, push: &Push, reads: &[(&Access<'_>, Cover)], is_pinned: bool) -> Finding {
        let has_the_value = || {
            let input = push.input.as_ref()?;
            let input = self.view.get(&input.resource, &input.namespace, &input.name).found()?;
            let through = |(read, _): &(&Access<'_>, Cover)| push.mapping.as_ref()?.then(read.entry.mapping.as_ref()?);
            Some(self.has_content_of(input, &Vec::from_iter(reads.iter().map(through))))
        };
        let proof = match self.refreshed_since(push.at, is_pinned) {
            Err(_) if has_the_value() == Some(true) => Ok(Ground::ContentAgrees),
            proof => proof,
        };
        self.finding_with(proof, Ground::SourceExists)
    }

    /// Taking a key out moves no time in `managedFields`, but it does move the version. The reader's own version is
    /// that of its last sync, unless someone has written it since.
    fn may_have_missed_a_write(&self, input: Stored<'_>) -> bool {
        let Statement { object, report, .. } = self.reader.statement;
        let version = |of: Stored<'_>| of.object.resource_version.parse::<u64>().ok();
        let synced = self.operators.snapshot.get(&object.address()).and_then(version);
        !report.is_untouched_since_sync || version(input) > synced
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
        let by_time = match self.refreshed_since(written, is_pinned) {
            Ok(_) if self.may_have_missed_a_write(input) => Err(None),
            proof => proof,
        };
        let mappings = Vec::from_iter(reads.iter().map(|(read, _)| read.entry.mapping.clone()));
        let proof = match by_time {
            Err(_) if self.has_content_of(input, &mappings) => Ok(Ground::ContentAgrees),
            proof => proof,
        };
        let is_sure = reads.iter().any(|(_, cover)| *cover == Cover::Does);
        let finding = match (proof, self.reader.statement.report.synced_at.zip(written)) {
            (Err(None), Some((read, written))) if read < written && is_sure => {
                self.finding(fault(&self.reader.statement.object, Fault::InputChanged { read, written }))
            }
            (Err(None), _) => self.finding_with(Err(Some(Unproven::OrderUnknown)), Ground::SourceExists),
            _ => self.finding_with(proof, Ground::SourceExists),
        };
        (Some(Source::of(input.kind, input.object)), finding)
    }

    /// Whether all that it takes from the object stands, unchanged, in all that it writes.
    fn has_content_of(&self, input: Stored<'_>, reads: &[Option<Mapping>]) -> bool {
        let pushed = self.reader.pushes.iter().map(|push| (push.as_target().map(|(it, _)| it), &push.entry.mapping));
        let mut deliveries = Vec::from_iter(pushed);
        for target in self.reader.targets.iter().filter(|_| self.reader.pushes.is_empty()) {
            deliveries.extend(reads.iter().map(|mapping| (Some(target.clone()), mapping)));
        }
        let agrees = |(target, mapping): &(Option<Address>, &Option<Mapping>)| {
            let (target, mapping) = target.as_ref().zip(mapping.as_ref())?;
            let target = self.view.get(&target.resource, &target.namespace, &target.name).found()?;
            let (Body::Read(ours), Body::Read(theirs)) = (self.bodies.content(target), self.bodies.content(input))
            else {
                return None;
            };
            match (&mapping.from, &mapping.to) {
                (None, None) => Some(ours.has_data_of(theirs)),
                (Some(from), Some(to)) => Some(ours.has_value_of(to, theirs, from)),
                _ => None,
            }
        };
        let answers = Vec::from_iter(deliveries.iter().map(agrees));
        !answers.is_empty() && answers.iter().all(|answer| *answer == Some(true))
    }
}
