//! From the objects that refer to something to the consumers of each.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use smol_str::SmolStr;

use super::{Age, Mention, Restart, Uptake, Use};
use crate::{
    decision::view::MAX_OWNER_DEPTH,
    object::{Address, Kind, Object, Owner},
    policy,
    record::Source,
};

#[derive(Clone, Debug)]
pub struct Consumer {
    pub object: Source,
    pub via: String,
    pub needs_restart: Restart,
    /// The Deployment, CronJob or the like that it belongs to.
    pub workload: Option<Source>,
}

/// An object that refers to something wanted, or that may stand between one and its workload.
pub struct Referrer {
    object: Source,
    controller: Option<Owner>,
    uses: Vec<Use>,
}

impl Referrer {
    pub fn new(kind: &Kind, object: &Object, uses: Vec<Use>) -> Self {
        Self { object: Source::of(kind, object), controller: object.controller().cloned(), uses }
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
            uptake: Uptake::Later,
        };
        Self::new(kind, object, names.iter().filter_map(Value::as_str).map(used).collect())
    }
}

pub struct Referrers<'a> {
    by_mention: BTreeMap<&'a Mention, Vec<(&'a Referrer, &'a Use)>>,
    /// The controller of each, by its uid.
    controllers: HashMap<&'a SmolStr, &'a Owner>,
}

impl<'a> Referrers<'a> {
    pub fn new(all: &'a [Referrer]) -> Self {
        let mut by_mention = BTreeMap::<_, Vec<_>>::new();
        for referrer in all {
            referrer.uses.iter().for_each(|used| by_mention.entry(&used.of).or_default().push((referrer, used)));
        }
        Self {
            by_mention,
            controllers: all.iter().filter_map(|it| Some((&it.object.uid, it.controller.as_ref()?))).collect(),
        }
    }

    fn uses_of(&self, address: &Address) -> Vec<(&'a Referrer, &'a Use)> {
        let exact = Mention::of(address.clone());
        let mentions = [Mention { namespace: None, ..exact.clone() }, exact];
        mentions.iter().filter_map(|mention| self.by_mention.get(mention)).flatten().copied().collect()
    }

    /// Whether any has taken the value up already, so that it matters when that was written.
    pub fn take_up(&self, address: &Address) -> bool {
        self.uses_of(address).iter().any(|(_, used)| used.uptake != Uptake::Later)
    }

    pub fn consumers_of(&self, address: &Address, age: Age) -> Vec<Consumer> {
        let mut distinct = BTreeMap::<_, Consumer>::new();
        for (referrer, Use { via, uptake, .. }) in self.uses_of(address) {
            let needs_restart = uptake.restart(age);
            let new = || Consumer {
                object: referrer.object.clone(),
                via: via.clone(),
                needs_restart,
                workload: self.workload(referrer),
            };
            let consumer = distinct.entry((referrer.object.address(), via)).or_insert_with(new);
            consumer.needs_restart = consumer.needs_restart.max(needs_restart);
        }
        distinct.into_values().collect()
    }

    fn workload(&self, Referrer { object, controller, .. }: &Referrer) -> Option<Source> {
        let chain = std::iter::successors(controller.as_ref(), |owner| self.controllers.get(&owner.uid).copied());
        let is_workload =
            |owner: &&Owner| policy::WORKLOADS.iter().any(|workload| owner.is(workload.group, workload.kind));
        let chain: Vec<_> = chain.take(MAX_OWNER_DEPTH).collect();
        // What is above a Deployment is an operator's resource, and restarts nothing.
        let top = chain.iter().copied().rfind(|owner| is_workload(owner) && owner.kind != "ReplicaSet");
        let top = top.or(chain.last().copied().filter(|_| matches!(&*object.kind, "Pod" | "ReplicaSet")))?;
        Some(Source::new(&Kind::guessed(&top.api_version, &top.kind, true), &object.namespace, &top.name, &top.uid))
    }
}
