//! Finding what refers to some objects, with one list for each kind that could.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use smol_str::SmolStr;

use super::{Inventory, reader::Extent, scan::scan};
use crate::{
    cluster::Error,
    consumers::{self, CONSUMED, Consumer, Referrer, Referrers},
    decision::view::{Gap, Read},
    index::Scope,
    judge::{Needs, Snapshot, Unseen, Why},
    object::{Address, Object},
    policy::{self, Policy},
    progress,
};

#[derive(Default)]
pub struct Consumers {
    /// It has an entry for each object of a kind whose referrers are known.
    pub of: BTreeMap<Address, Vec<Consumer>>,
    /// Why there may be more.
    pub unseen: Vec<Unseen>,
}

#[derive(Default)]
struct Found {
    referrers: Vec<Referrer>,
    unseen: Vec<Unseen>,
}

impl Inventory {
    pub async fn consumers_of(&mut self, wanted: &BTreeSet<Address>) -> Result<Consumers, Error> {
        let references: Vec<_> = self.snapshot.world.policies.iter().flat_map(Policy::references).cloned().collect();
        let is_known = |address: &&Address| {
            CONSUMED.contains(&address.resource.as_str()) || references.iter().any(|it| it.to == address.resource)
        };
        let wanted: BTreeSet<_> = wanted.iter().filter(is_known).cloned().collect();
        if wanted.is_empty() {
            return Ok(Consumers::default());
        }
        let mut found = self.built_in_referrers(&wanted).await?;
        for reference in references.iter().filter(|it| wanted.iter().any(|address| address.resource == it.to)) {
            let declared = self.ask(|snapshot, needs| declared_referrers(snapshot, reference, &wanted, needs)).await?;
            found.referrers.extend(declared.referrers);
            found.unseen.extend(declared.unseen);
        }
        found.unseen.extend(self.unknown_declarations());

        let referrers = Referrers::new(&found.referrers);
        self.ask(|_, needs| needs.authorships.extend(wanted.iter().filter(|it| referrers.take_up(it)).cloned()))
            .await?;
        let consumers_of = |address: &Address| {
            let age = self.snapshot.authorship(address).map(|authorship| authorship.age).unwrap_or_default();
            (address.clone(), referrers.consumers_of(address, age))
        };
        Ok(Consumers { of: wanted.iter().map(consumers_of).collect(), unseen: found.unseen })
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

    async fn built_in_referrers(&self, wanted: &BTreeSet<Address>) -> Result<Found, Error> {
        let mut found = Found::default();
        let names: Arc<HashSet<SmolStr>> = Arc::new(wanted.iter().map(|address| address.name.clone()).collect());
        let namespaces: BTreeSet<_> = wanted.iter().map(|address| Scope::within(&address.namespace)).collect();
        let kinds = consumers::kinds_referring_to(|resource| wanted.iter().any(|address| address.resource == resource));
        let bar = progress::bar("Looking for references", kinds.len());
        for consumer in bar.wrap_iter(kinds.into_iter()) {
            let Some(kind) = self.snapshot.catalog.get(consumer.resource) else {
                found.unseen.extend(self.hidden_kind(consumer.resource));
                continue;
            };
            bar.set_message(kind.resource.to_string());
            let its_kind = kind.clone();
            let names = names.clone();
            let keep = move |object: Object, body| {
                let mut uses = consumers::uses(&its_kind.resource, &object.namespace, &body);
                uses.retain(|used| names.contains(&used.of.name));
                let may_be_between = its_kind.resource != "pods" && object.controller().is_some();
                (may_be_between || !uses.is_empty()).then(|| Referrer::new(&its_kind, &object, uses))
            };
            let scopes = if consumer.is_local && kind.namespaced { namespaces.clone() } else { [Scope::All].into() };
            let scanned = scan(self.reader(), (kind, scopes, Extent::Whole), keep).await?;
            found.referrers.extend(scanned.kept);
            found.unseen.extend(scanned.unseen);
        }
        Ok(found)
    }
}

/// A referrer that the policy's selector leaves out still refers.
fn declared_referrers(
    snapshot: &Snapshot,
    reference: &policy::Reference,
    wanted: &BTreeSet<Address>,
    needs: &mut Needs,
) -> Found {
    let mut found = Found::default();
    let view = snapshot.view();
    let unseen = |read: Read| snapshot.unseen(&read).unwrap_or(Unseen::Objects(read, Why::Undecodable));
    for namespace in BTreeSet::from_iter(wanted.iter().map(|address| &address.namespace)) {
        let listing = view.list(&reference.from, namespace);
        if let Some(Gap::Unread(read)) = listing.gap {
            found.unseen.push(unseen(read));
        }
        for (kind, object) in snapshot.catalog.get(&reference.from).into_iter().cycle().zip(listing.items) {
            match object.field(&reference.name_path) {
                Some(names) => found.referrers.push(Referrer::declared(kind, object, reference, names)),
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
