//! From the objects that refer to something to the consumers of each.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    exposure::{Exposure, Reading},
    fields::FIELDS,
    history::History,
    node_cache::{EarlierUse, Tenure},
    pointer::Match,
    restart::{Restart, Uptake},
    wanted::{Mention, Use},
};
use crate::{
    decision::view::MAX_OWNER_DEPTH,
    object::{Address, Keys, Kind, Object, Owner},
    policy::{self, Selector},
    record::Source,
};

#[derive(Clone, Debug)]
pub struct Consumer {
    /// For a tool that is known only by its label, the object that has the label.
    pub object: Source,
    pub tool: Option<&'static str>,
    pub via: String,
    pub found: Match,
    pub needs_restart: Restart,
    /// The Deployment, CronJob or the like that it belongs to.
    pub workload: Option<Source>,
    pub pod: Option<Box<PodFacts>>,
    /// It is a workload whose Pods `kubectl rollout restart` would not all replace.
    pub ignores_restarts: bool,
}

/// What a Pod may have of an object, by one path.
#[derive(Clone, Debug)]
pub struct PodFacts {
    pub labels: Keys,
    pub is_ending: bool,
    pub exposure: Exposure,
    pub exposure_if_reloading: Exposure,
    /// It has been given the content of an object of that name.
    pub proves_an_object: bool,
}

impl Consumer {
    pub fn name(&self) -> String {
        self.tool.map_or_else(|| self.object.to_string(), String::from)
    }
}

/// An object that refers to something wanted or has it for an owner, or that may stand between a Pod and its workload.
pub struct Referrer {
    object: Source,
    tool: Option<&'static str>,
    controller: Option<Owner>,
    uses: Vec<Use>,
    owners: Vec<Address>,
    tenure: Tenure,
    ignores_restarts: bool,
    /// Before any use is counted.
    pod: Option<Box<PodFacts>>,
}

impl Referrer {
    pub fn new(kind: &Kind, object: &Object, uses: Vec<Use>) -> Self {
        let pod = (kind.resource == "pods").then(|| {
            Box::new(PodFacts {
                labels: object.labels.clone(),
                is_ending: object.is_deleting(),
                exposure: Exposure::NotTaken,
                exposure_if_reloading: Exposure::NotTaken,
                proves_an_object: false,
            })
        });
        Self {
            controller: object.controller().cloned(),
            pod,
            ..Self::without_controller(Source::of(kind, object), uses)
        }
    }

    pub fn without_controller(object: Source, uses: Vec<Use>) -> Self {
        Self {
            object,
            tool: None,
            controller: None,
            uses,
            owners: Vec::new(),
            tenure: Tenure::Unrelated,
            ignores_restarts: false,
            pod: None,
        }
    }

    pub fn owned_by(self, owners: Vec<Address>) -> Self {
        Self { owners, ..self }
    }

    pub(super) fn with_tenure(self, tenure: Tenure) -> Self {
        Self { tenure, ..self }
    }

    pub(super) fn ignoring_restarts_if(self, ignores_restarts: bool) -> Self {
        Self { ignores_restarts, ..self }
    }

    /// One of a kind that a policy declares, with the values at that policy's path.
    pub fn declared(kind: &Kind, object: &Object, reference: &policy::Reference, names: &[Value]) -> Self {
        let used = |name: &str| Use {
            of: Mention {
                resource: reference.to.clone(),
                name: name.into(),
                namespace: Some(object.namespace.clone()),
            },
            via: reference.name_path.as_str().into(),
            found: Match::Field,
            uptake: Uptake::Later,
        };
        Self::new(kind, object, names.iter().filter_map(Value::as_str).map(used).collect())
    }

    /// The tools that read this object for one of its labels.
    pub fn by_label(kind: &Kind, object: &Object) -> Vec<Self> {
        let mut tools = Vec::new();
        for (tool, selectors) in &FIELDS.labels {
            let selectors = selectors.iter().filter_map(|text| text.parse::<Selector>().ok());
            for selector in selectors.filter(|selector| selector.matches(&object.labels)) {
                let used = |key| Use {
                    of: Mention::of(object.address(&kind.resource)),
                    via: format!("metadata.labels.{key}"),
                    found: Match::Selector,
                    uptake: Uptake::Later,
                };
                let uses = selector.keys().map(used).collect();
                tools.push(Self { tool: Some(tool), ..Self::without_controller(Source::of(kind, object), uses) });
            }
        }
        tools
    }
}

pub struct Referrers {
    all: Vec<Referrer>,
    /// The positions of the referrer, and of the use among its own. The surest come first.
    by_mention: BTreeMap<Mention, Vec<(usize, usize)>>,
    /// The controller of each, by its uid.
    controllers: HashMap<SmolStr, Owner>,
    /// Each copy and its source, both ways round. What a copier writes on one about the other is no reference.
    kin: BTreeSet<(Address, Address)>,
}

impl Referrers {
    /// `copies` are each with their source.
    pub fn new(mut all: Vec<Referrer>, copies: Vec<(Address, Address)>) -> Self {
        all.sort_by_cached_key(|referrer| referrer.object.address());
        let mut by_mention = BTreeMap::<_, Vec<_>>::new();
        for (i, referrer) in all.iter().enumerate() {
            for (j, used) in referrer.uses.iter().enumerate() {
                by_mention.entry(used.of.clone()).or_default().push((i, j));
            }
        }
        by_mention.values_mut().for_each(|uses| uses.sort_by_key(|&(i, j)| all[i].uses[j].found));
        Self {
            by_mention,
            controllers: all.iter().filter_map(|it| Some((it.object.uid.clone(), it.controller.clone()?))).collect(),
            kin: copies
                .into_iter()
                .flat_map(|(copy, source)| [(source.clone(), copy.clone()), (copy, source)])
                .collect(),
            all,
        }
    }

    /// Those that give its namespace, and those that leave that open.
    fn uses_of<'a>(&'a self, address: &'a Address) -> [impl Iterator<Item = (&'a Referrer, &'a Use)>; 2] {
        let exact = Mention::of(address.clone());
        [exact.clone(), Mention { namespace: None, ..exact }].map(|mention| {
            let uses = self.by_mention.get(&mention).into_iter().flatten();
            let uses = uses.map(|&(i, j)| (&self.all[i], &self.all[i].uses[j]));
            uses.filter(|(referrer, used)| used.found < Match::LikelyName || !self.is_kin(referrer, address))
        })
    }

    fn is_kin(&self, referrer: &Referrer, address: &Address) -> bool {
        let its = referrer.object.address();
        its == *address || self.kin.contains(&(its, address.clone()))
    }

    /// Whether any has taken the value up, or is about to, so that it matters when that was written.
    pub fn take_up(&self, address: &Address) -> bool {
        let mut uses = self.uses_of(address).into_iter().flatten();
        uses.any(|(_, used)| !matches!(used.uptake, Uptake::Later))
    }

    pub fn surest_consumer_of(&self, address: &Address) -> Option<Consumer> {
        let firsts = self.uses_of(address).into_iter().filter_map(|mut uses| uses.next());
        let (referrer, used) = firsts.min_by_key(|(_, used)| used.found)?;
        Some(self.consumer(referrer, used, Restart::Unknown))
    }

    /// The surest come first, and those of one object stay together. It has a bare name only if it has nothing better.
    pub fn consumers_of(&self, address: &Address, history: &History, now: Timestamp) -> Vec<Consumer> {
        let by_field = self.uses_of(address).into_iter().flatten().filter(|(_, used)| used.found == Match::Field);
        let earlier_use = EarlierUse::among(by_field.map(|(referrer, _)| &referrer.tenure), history);
        let mut by_object = BTreeMap::<_, BTreeMap<&String, Consumer>>::new();
        for (referrer, used) in self.uses_of(address).into_iter().flatten() {
            let by_path = by_object.entry((referrer.object.address(), referrer.tool)).or_default();
            let cache = earlier_use.cache_of(&referrer.tenure);
            let is_ending = referrer.pod.as_ref().is_some_and(|pod| pod.is_ending);
            let restart = if is_ending { Restart::NotNeeded } else { used.uptake.restart(history, cache, now) };
            let consumer = by_path.entry(&used.via).or_insert_with(|| self.consumer(referrer, used, restart));
            consumer.needs_restart = consumer.needs_restart.max(restart);
            consumer.found = consumer.found.min(used.found);
            if let Some(pod) = &mut consumer.pod {
                let exposure = |reading| used.uptake.exposure(history, cache, now, reading);
                pod.exposure = pod.exposure.max(exposure(Reading::MayBeOnce));
                pod.exposure_if_reloading = pod.exposure_if_reloading.max(exposure(Reading::Again));
                pod.proves_an_object |= used.uptake.proves_an_object();
            }
        }
        let mut objects = Vec::from_iter(by_object.into_values().map(|by_path| Vec::from_iter(by_path.into_values())));
        for consumers in &mut objects {
            consumers.sort_by_key(|consumer| consumer.found);
            let likely = consumers.partition_point(|consumer| consumer.found.is_likely());
            consumers.truncate(if likely == 0 { consumers.len() } else { likely });
        }
        objects.sort_by_key(|consumers| consumers.first().map(|consumer| consumer.found));
        objects.concat()
    }

    /// The objects that have a wanted one for an owner, each with that owner.
    pub fn dependents(&self) -> impl Iterator<Item = (&Source, &Address)> {
        self.all.iter().flat_map(|referrer| referrer.owners.iter().map(|owner| (&referrer.object, owner)))
    }

    fn consumer(&self, referrer: &Referrer, Use { via, found, .. }: &Use, needs_restart: Restart) -> Consumer {
        Consumer {
            object: referrer.object.clone(),
            tool: referrer.tool,
            via: via.clone(),
            found: *found,
            needs_restart,
            workload: self.workload(referrer),
            pod: referrer.pod.clone(),
            ignores_restarts: referrer.ignores_restarts,
        }
    }

    fn workload(&self, Referrer { object, controller, .. }: &Referrer) -> Option<Source> {
        let chain = std::iter::successors(controller.as_ref(), |owner| self.controllers.get(&owner.uid));
        let is_workload =
            |owner: &&Owner| policy::WORKLOADS.iter().any(|workload| owner.is(workload.group, workload.kind));
        let chain: Vec<_> = chain.take(MAX_OWNER_DEPTH).collect();
        // What is above a Deployment is an operator's resource, and restarts nothing.
        let top = chain.iter().copied().rfind(|owner| is_workload(owner) && owner.kind != "ReplicaSet");
        let top = top.or(chain.last().copied().filter(|_| matches!(&*object.kind, "Pod" | "ReplicaSet")))?;
        Some(Source::new(&Kind::guessed(&top.api_version, &top.kind, true), &object.namespace, &top.name, &top.uid))
    }
}
