//! What keeps a policy from an object.

use super::{Context, OptIn, harm::aversion_to, reason::Obstacle};
use crate::policy::{Harm, Policy};

impl Context<'_> {
    /// The first thing that keeps the policy from changing this object, whoever writes it.
    pub fn obstacle(&self, policy: &Policy) -> Option<Obstacle> {
        let in_namespace = self.namespace_obstacle(policy);
        match &self.opt_in {
            OptIn::No | OptIn::NotBack | OptIn::Excluded | OptIn::Unknown => in_namespace,
            _ if !policy.problems.is_empty() => Some(Obstacle::NotInForce),
            _ if !policy.covers(&self.kind.resource) => Some(Obstacle::KindNotCovered),
            _ if in_namespace.is_some() => in_namespace,
            _ if !self.selects_object(policy) => Some(Obstacle::ObjectNotSelected),
            _ if self.is_repair() && policy.profile.refuses_repair => Some(Obstacle::RepairOff),
            _ if !self.is_served(policy) => Some(Obstacle::NotInForce),
            _ if policy.observe && !self.rehearse => Some(Obstacle::Observing),
            _ if self.is_shared_child(policy) => Some(Obstacle::SeveralOwners),
            _ if policy.has_numbered_versions() && !policy.has_rebase_rules => {
                aversion_to(self, Harm::MarksWithoutRebaseRules).map(Obstacle::Harm)
            }
            _ => None,
        }
    }

    /// A child that had one owner of the policy's kind may get more. It then has no one source to take keys from.
    fn is_shared_child(&self, policy: &Policy) -> bool {
        let is_source =
            |owner| policy.profile.locators.iter().any(|it| it.resource() == Some(&self.view.resource_of(owner)));
        self.object.parent().is_none()
            && policy.follows_workloads()
            && policy.profile.locators_for(self.object).next().is_none()
            && self.object.owners.iter().any(is_source)
    }
}
