//! Whether the old value may be revoked: every copy has the new one, no Pod may have the old one, and no object
//! holds it.

mod remedies;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use smol_str::SmolStr;

use super::{
    Location, Reference, Unseen,
    family::Family,
    rotation::{Holdup, holdups},
};
use crate::{
    consumers::{CONSUMED, Consumer, Exposure, Reading},
    holders::Holder,
};

pub struct Rollout {
    pub family: Family,
    pub pods: Vec<PodUse>,
    /// `None` if the old value was not given.
    pub holders: Option<Vec<Holder>>,
    /// Whether the source has a value by which a mended copy that was made by hand can be known.
    pub knows_mended_copies: bool,
    /// Why there may be more Pods or holders.
    pub unseen: Vec<Unseen>,
    /// When the reading ended.
    pub time: Timestamp,
    /// By resource, the annotation whose change makes its operator sync.
    pub sync_annotations: BTreeMap<Location, SmolStr>,
}

/// One way in which a Pod takes a Secret or a ConfigMap.
pub struct PodUse {
    pub pod: Reference,
    pub workload: Option<Reference>,
    pub of: Reference,
    pub via: String,
    pub exposure: Exposure,
    pub is_ending: bool,
    /// `kubectl rollout restart` would not replace it.
    pub ignores_restarts: bool,
}

/// Why the Pods of an object are looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Supplier {
    /// It is the source or a copy, or has the rotated value, or was seen to have the old one.
    Concerned,
    /// It has one of several values of the source, which may be no more than a user name.
    SharesAValue,
    /// It had the old value, and has been deleted during the wait.
    JustGone,
    /// It has been deleted, and we never saw it.
    Gone,
}

/// Something that stands against revoking.
pub enum Left<'a> {
    Copy(Holdup<'a>),
    Holder(&'a Holder),
    /// Those of one workload, or one lone Pod.
    Pods {
        worst: &'a PodUse,
        pods: Vec<&'a Reference>,
    },
}

impl<'a> Left<'a> {
    /// Pods that are ending count only once no other does.
    fn of_pods(mut uses: Vec<&'a PodUse>) -> Option<Self> {
        let worst = *uses.iter().max_by_key(|it| (!it.is_ending, it.exposure))?;
        uses.retain(|it| it.is_ending == worst.is_ending);
        let pods = BTreeMap::from_iter(uses.iter().map(|it| (&it.pod.name, &it.pod)));
        Some(Self::Pods { worst, pods: pods.into_values().collect() })
    }
}

impl PodUse {
    /// `None` for what is no Pod, or only has the name somewhere.
    pub fn of(consumer: &Consumer, of: &Reference, supplier: Supplier, reading: Reading) -> Option<Self> {
        let pod = consumer.pod.as_ref().filter(|_| consumer.found.is_likely())?;
        let exposure = if reading == Reading::Again { pod.exposure_if_reloading } else { pod.exposure };
        let exposure = match supplier {
            Supplier::Gone | Supplier::JustGone if pod.proves_an_object => Exposure::ObjectGone,
            Supplier::Gone => return None,
            Supplier::SharesAValue => exposure.min(Exposure::SharesAValue),
            Supplier::Concerned | Supplier::JustGone => exposure,
        };
        Some(Self {
            pod: consumer.object.clone(),
            workload: consumer.workload.clone(),
            of: of.clone(),
            via: consumer.via.clone(),
            exposure,
            is_ending: pod.is_ending,
            ignores_restarts: false,
        })
    }

    pub fn place_in(&mut self, cluster: &SmolStr) {
        [&mut self.pod, &mut self.of].into_iter().chain(&mut self.workload).for_each(|it| it.place_in(cluster));
    }

    /// Its workload, or else itself.
    pub fn top(&self) -> &Reference {
        self.workload.as_ref().unwrap_or(&self.pod)
    }
}

impl Rollout {
    /// However young a Pod is, it has no newer value than its object.
    pub fn with_pods_behind_their_objects(mut self) -> Self {
        let behind = self.objects_behind();
        for pod in self.pods.iter_mut().filter(|it| it.exposure != Exposure::NotTaken) {
            if behind.contains(&pod.of.location()) {
                pod.exposure = Exposure::ObjectBehind;
            }
        }
        self
    }

    pub fn is_done(&self) -> bool {
        self.left().is_empty() && self.all_unseen().is_empty()
    }

    /// All that keeps it from being done, and that could not be seen.
    pub fn all_unseen(&self) -> Vec<Unseen> {
        [&self.family.unseen[..], &self.unseen].concat()
    }

    /// In the order in which it is best mended.
    pub fn left(&self) -> Vec<Left<'_>> {
        let copies = self.holdups();
        // That a copy which is behind has the old value says nothing new.
        let named = BTreeSet::from_iter(copies.iter().filter_map(Holdup::link).map(|link| link.object.location()));
        let is_named = |holder: &&Holder| holder.is_in_data() && named.contains(&holder.object.location());
        let holders = self.holders.iter().flatten().filter(|holder| !is_named(holder)).map(Left::Holder);
        let mut by_workload = BTreeMap::<_, Vec<&PodUse>>::new();
        for pod in self.pods.iter().filter(|pod| !pod.exposure.is_clear()) {
            by_workload.entry(pod.top().location()).or_default().push(pod);
        }
        copies
            .into_iter()
            .map(Left::Copy)
            .chain(holders)
            .chain(by_workload.into_values().filter_map(Left::of_pods))
            .collect()
    }

    /// A Secret needs no copy to be in use. A key or a resource that feeds nothing is more likely a mistake.
    fn holdups(&self) -> Vec<Holdup<'_>> {
        let has_data = CONSUMED.contains(&self.family.root.resource.as_str());
        let mut holdups = holdups(&self.family);
        holdups.retain(|it| !(matches!(it, Holdup::Unseen) || (has_data && matches!(it, Holdup::NoCopies))));
        holdups
    }

    /// Those that have the old value, or may, and all that is made from them.
    fn objects_behind(&self) -> BTreeSet<Location> {
        let holdups = self.holdups();
        let holders = self.holders.iter().flatten().filter(|holder| holder.is_in_data()).map(|holder| &holder.object);
        let copies = holdups.iter().filter_map(Holdup::link).map(|link| &link.object);
        let mut behind = BTreeSet::from_iter(holders.chain(copies).map(Reference::location));
        behind.extend((!self.family.upstream.is_empty()).then(|| self.family.root.location()));
        // A parent comes before its children.
        for node in &self.family.nodes {
            let parent = self.family.parent_of(node).map_or(&self.family.root, |link| &link.object);
            if behind.contains(&parent.location()) {
                behind.insert(node.link.object.location());
            }
        }
        behind
    }
}
