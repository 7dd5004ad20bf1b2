//! Finding what refers to some objects, with one list for each kind that could.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use serde::Serialize;
use smol_str::SmolStr;

use super::{Survey, bodies::Extent};
use crate::{
    cli::{link::Reference, terminal},
    cluster::Error,
    consumers::{self, CONSUMED, Mention, Restart, Uptake, Use},
    decision::view::{Detail, MAX_OWNER_DEPTH, Read, View},
    index::Scope,
    judge::Authorship,
    object::{Address, Kind, Object, Owner},
    policy::{self, Policy},
    record::Source,
};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Consumer {
    pub object: Reference,
    pub via: String,
    pub needs_restart: Restart,
    /// The Deployment, CronJob or the like that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Reference>,
}

#[derive(Default)]
pub struct Consumers {
    /// It has an entry for each object of a kind whose referrers are known.
    pub of: BTreeMap<Address, Vec<Consumer>>,
    /// Why there may be more.
    pub gaps: Vec<String>,
}

/// An object that refers to something wanted, or that may stand between one and its workload.
struct Referrer {
    object: Reference,
    controller: Option<Owner>,
    uses: Vec<Use>,
}

#[derive(Default)]
struct Found {
    referrers: Vec<Referrer>,
    gaps: Vec<String>,
}

impl Survey {
    pub async fn consumers_of(&mut self, wanted: &BTreeSet<Address>) -> Result<Consumers, Error> {
        let references: Vec<_> = self.world().policies.iter().flat_map(Policy::references).cloned().collect();
        let is_known = |address: &&Address| {
            CONSUMED.contains(&address.resource.as_str()) || references.iter().any(|r| r.to == address.resource)
        };
        let wanted: BTreeSet<_> = wanted.iter().filter(is_known).cloned().collect();
        if wanted.is_empty() {
            return Ok(Consumers::default());
        }
        let mut found = self.built_in_referrers(&wanted).await?;
        for reference in references.iter().filter(|r| wanted.iter().any(|address| address.resource == r.to)) {
            self.add_declared_referrers(reference, &wanted, &mut found).await?;
        }
        if !self.is_dump() && !self.world().knows_all_policies() {
            found.gaps.push("you may not read the policies, which may declare referrers".into());
        }
        let may_declare_more = |policy: &&Policy| policy.may_have_references && !policy.problems.is_empty();
        let faulty = self.world().policies.iter().filter(may_declare_more);
        found.gaps.extend(faulty.map(|policy| format!("policy {} is invalid, and may declare referrers", policy.name)));
        Ok(Consumers { of: self.by_object(&wanted, &found.referrers).await?, gaps: found.gaps })
    }

    async fn built_in_referrers(&self, wanted: &BTreeSet<Address>) -> Result<Found, Error> {
        let (catalog, mut found) = (&self.snapshot.catalog, Found::default());
        let names: Arc<HashSet<SmolStr>> = Arc::new(wanted.iter().map(|address| address.name.clone()).collect());
        let namespaces = wanted.iter().map(|address| address.namespace.clone()).collect();
        let kinds = consumers::kinds_referring_to(|resource| wanted.iter().any(|address| address.resource == resource));
        let bar = terminal::progress("Looking for references", kinds.len());
        for consumer in bar.wrap_iter(kinds.into_iter()) {
            let Some(kind) = catalog.get(consumer.resource) else {
                let group = consumer.resource.split_once('.').map_or("", |(_, group)| group);
                let is_silent = catalog.silent_groups.iter().any(|silent| silent == group);
                found
                    .gaps
                    .extend(is_silent.then(|| format!("the API group of {} is not answering", consumer.resource)));
                continue;
            };
            bar.set_message(kind.resource.to_string());
            let (its_kind, names) = (kind.clone(), names.clone());
            let keep = move |object: Object, body| {
                let mut uses = consumers::uses(&its_kind.resource, &object.namespace, &body);
                uses.retain(|used| names.contains(&used.of.name));
                let may_be_between = its_kind.resource != "pods" && object.controller().is_some();
                (may_be_between || !uses.is_empty()).then(|| Referrer::new(&its_kind, &object, uses))
            };
            let everywhere = BTreeSet::new();
            let scan =
                self.scan(kind, if consumer.is_local { &namespaces } else { &everywhere }, Extent::Whole, keep).await?;
            found.referrers.extend(scan.kept);
            found.gaps.extend(scan.gaps);
        }
        Ok(found)
    }

    /// A referrer that the policy's selector leaves out still refers.
    async fn add_declared_referrers(
        &mut self,
        reference: &policy::Reference,
        wanted: &BTreeSet<Address>,
        found: &mut Found,
    ) -> Result<(), Error> {
        let (from, catalog) = (&reference.from, &self.snapshot.catalog);
        let Some(kind) = catalog.get(from).cloned() else {
            let may_exist = self.is_dump() || catalog.may_hide(from);
            found.gaps.extend(may_exist.then(|| format!("{from}, which a policy declares, could not be read")));
            return Ok(());
        };
        let namespaces = BTreeSet::from_iter(wanted.iter().map(|address| &address.namespace));
        let read = |namespace: &&SmolStr| Read { resource: from.clone(), scope: Scope::within(namespace) };
        self.read_missing(namespaces.iter().map(read).collect()).await?;

        let (view, mut is_complete) = (View::new(&self.world().index, Detail::ResultOnly), true);
        for namespace in namespaces {
            let listing = view.list(from, namespace);
            is_complete &= listing.gap.is_none();
            for object in listing.items {
                let names = object.field(&reference.name_path);
                is_complete &= names.is_some();
                let used = |name: &str| Use {
                    of: Mention {
                        resource: reference.to.clone(),
                        name: name.into(),
                        namespace: Some(namespace.clone()),
                    },
                    via: reference.name_path.as_str().into(),
                    uptake: Uptake::Later,
                };
                let uses = names.unwrap_or_default().iter().filter_map(|name| name.as_str()).map(used).collect();
                found.referrers.push(Referrer::new(&kind, object, uses));
            }
        }
        found.gaps.extend((!is_complete).then(|| format!("{from}, which a policy declares, could not all be read")));
        Ok(())
    }

    async fn by_object(
        &self,
        wanted: &BTreeSet<Address>,
        referrers: &[Referrer],
    ) -> Result<BTreeMap<Address, Vec<Consumer>>, Error> {
        let mut by_mention = BTreeMap::<&Mention, Vec<(&Referrer, &Use)>>::new();
        for referrer in referrers {
            referrer.uses.iter().for_each(|used| by_mention.entry(&used.of).or_default().push((referrer, used)));
        }
        let uses_of = |address: &Address| {
            let exact = Mention::of(address.clone());
            let mentions = [Mention { namespace: None, ..exact.clone() }, exact];
            Vec::from_iter(mentions.iter().filter_map(|mention| by_mention.get(mention)).flatten().copied())
        };
        let is_taken_up = |address: &&Address| uses_of(address).iter().any(|(_, used)| used.uptake != Uptake::Later);
        let taken_up = wanted.iter().filter(is_taken_up).cloned().collect();
        let ages =
            BTreeMap::from_iter(self.scan_these(&taken_up, Extent::Metadata, |body| Authorship::of(&body).age).await?);
        let controllers = referrers.iter().filter_map(|r| Some((&r.object.uid, r.controller.as_ref()?))).collect();

        let consumers_of = |address: &Address| {
            let mut distinct = BTreeMap::<_, Consumer>::new();
            for (referrer, used) in uses_of(address) {
                let needs_restart = used.uptake.restart(ages.get(address).copied().unwrap_or_default());
                let (object, via, workload) =
                    (referrer.object.clone(), used.via.clone(), referrer.workload(&controllers));
                let consumer = distinct.entry((object.address(), via.clone())).or_insert(Consumer {
                    object,
                    via,
                    needs_restart,
                    workload,
                });
                consumer.needs_restart = consumer.needs_restart.max(needs_restart);
            }
            (address.clone(), distinct.into_values().collect())
        };
        Ok(wanted.iter().map(consumers_of).collect())
    }
}

impl Referrer {
    fn new(kind: &Kind, object: &Object, uses: Vec<Use>) -> Self {
        Self { object: Reference::of(kind, object), controller: object.controller().cloned(), uses }
    }

    /// `controllers` has the controller of each object, by that object's uid.
    fn workload(&self, controllers: &HashMap<&SmolStr, &Owner>) -> Option<Reference> {
        let chain = std::iter::successors(self.controller.as_ref(), |owner| controllers.get(&owner.uid).copied());
        let is_workload =
            |owner: &&Owner| policy::WORKLOADS.iter().any(|workload| owner.is(workload.group, workload.kind));
        let chain: Vec<_> = chain.take(MAX_OWNER_DEPTH).collect();
        // What is above a Deployment is an operator's resource, and restarts nothing.
        let top = chain.iter().copied().rfind(|owner| is_workload(owner) && owner.kind != "ReplicaSet");
        let top = top.or(chain.last().copied().filter(|_| matches!(&*self.object.kind, "Pod" | "ReplicaSet")))?;
        let kind = Kind::guessed(&top.api_version, &top.kind, true);
        Some(Source::new(&kind, &self.object.namespace, &top.name, &top.uid).into())
    }
}
