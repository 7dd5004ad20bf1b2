//! All policies, indexed so that a write meets only those that may concern it.

use std::{collections::BTreeMap, ops::Deref};

use fixedbitset::FixedBitSet;
use smol_str::SmolStr;

use crate::{
    object::Keys,
    policy::{Policy, User},
};

/// Positions among the policies.
type Set = FixedBitSet;

/// In name order. Each shortlist keeps that order, and may hold policies that turn out not to apply.
#[derive(Clone, Default)]
pub struct Policies {
    all: Vec<Policy>,
    by_name: BTreeMap<SmolStr, usize>,
    /// By the key and the value of a label that their namespaces must have.
    by_namespace_label: BTreeMap<SmolStr, BTreeMap<SmolStr, Set>>,
    in_any_namespace: Set,
    by_user: BTreeMap<SmolStr, Set>,
    by_group: BTreeMap<SmolStr, Set>,
    /// Those for which Kubernetes' controllers write too.
    for_any_writer: Set,
    holding: Set,
    observing: Set,
    with_tools_finalizer: Set,
}

impl From<Vec<Policy>> for Policies {
    fn from(all: Vec<Policy>) -> Self {
        let mut policies = Self::default();
        all.iter().enumerate().for_each(|(position, policy)| policies.add_to_indexes(position, policy));
        Self { all, ..policies }
    }
}

impl Policies {
    fn add_to_indexes(&mut self, position: usize, policy: &Policy) {
        let add_to = |set: &mut Set| set.grow_and_insert(position);
        self.by_name.entry(policy.name.clone()).or_insert(position);
        // The selector of a mistaken policy may not be what its author meant.
        match policy.namespace_selector.required_label().filter(|_| !policy.is_mistaken()) {
            Some((key, values)) => {
                let by_value = self.by_namespace_label.entry(key.into()).or_default();
                values.into_iter().for_each(|value| add_to(by_value.entry(value.into()).or_default()));
            }
            None => add_to(&mut self.in_any_namespace),
        }
        policy.identities.users.iter().for_each(|user| add_to(self.by_user.entry(user.clone()).or_default()));
        policy.identities.groups.iter().for_each(|group| add_to(self.by_group.entry(group.clone()).or_default()));
        let traits = [
            (policy.follows_workloads(), &mut self.for_any_writer),
            (policy.finalizers.is_some() || policy.is_mistaken(), &mut self.holding),
            (policy.observe, &mut self.observing),
            (policy.profile.finalizer.is_some(), &mut self.with_tools_finalizer),
        ];
        traits.into_iter().filter(|(has_it, _)| *has_it).for_each(|(_, set)| add_to(set));
    }

    pub fn named(&self, name: &str) -> Option<&Policy> {
        self.all.get(*self.by_name.get(name)?)
    }

    /// Takes the policy out of force.
    pub fn suspend(&mut self, name: &str) {
        self.all.iter_mut().filter(|policy| policy.name == name).for_each(|policy| policy.activations.clear());
    }

    /// `namespace` has the labels of the object's namespace, if they are all known.
    pub fn for_writer(&self, user: &User, namespace: Option<&Keys>) -> impl Iterator<Item = &Policy> + use<'_> {
        let mut set = self.for_any_writer.clone();
        let of_groups = user.groups.iter().filter_map(|group| self.by_group.get(group));
        self.by_user.get(&user.username).into_iter().chain(of_groups).for_each(|more| set.union_with(more));
        self.within(set, namespace)
    }

    /// Those that may want a finalizer, or keep one.
    pub fn holding(&self, namespace: Option<&Keys>) -> impl Iterator<Item = &Policy> + use<'_> {
        self.within(self.holding.clone(), namespace)
    }

    pub fn observing(&self) -> impl Iterator<Item = &Policy> {
        self.observing.ones().map(|position| &self.all[position])
    }

    pub fn with_tools_finalizer(&self) -> impl Iterator<Item = &Policy> {
        self.with_tools_finalizer.ones().map(|position| &self.all[position])
    }

    fn within(&self, mut set: Set, namespace: Option<&Keys>) -> impl Iterator<Item = &Policy> + use<'_> {
        if let Some(labels) = namespace.filter(|_| !set.is_clear() && !self.by_namespace_label.is_empty()) {
            let mut selecting = self.in_any_namespace.clone();
            let by_label = labels.iter().filter_map(|(key, value)| self.by_namespace_label.get(key)?.get(value));
            by_label.for_each(|more| selecting.union_with(more));
            set.intersect_with(&selecting);
        }
        set.into_ones().map(|position| &self.all[position])
    }
}

impl Deref for Policies {
    type Target = [Policy];

    fn deref(&self) -> &[Policy] {
        &self.all
    }
}

impl<'a> IntoIterator for &'a Policies {
    type Item = &'a Policy;
    type IntoIter = std::slice::Iter<'a, Policy>;

    fn into_iter(self) -> Self::IntoIter {
        self.all.iter()
    }
}
