//! What the author of a write is to a policy.

use super::{Context, Writer};
use crate::policy::{CONTROLLER_ACCOUNT_PREFIX, CONTROLLER_MANAGER, Policy, User, WORKLOADS};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Authorship {
    /// The policy names the writer, or the writer is a workload controller that acts on what the agent made.
    Agent,
    /// The policy takes anyone's writes, as it must for a tool that has no account. They witness nothing.
    Anyone,
    Other,
}

impl Authorship {
    pub fn of(cx: &Context<'_>, policy: &Policy) -> Self {
        match cx.writer {
            Writer::User(user) if is_workload_controller(cx, policy, user) => Self::Agent,
            Writer::User(user) if policy.identities.include_only_as_anyone(user) => Self::Anyone,
            Writer::User(user) if policy.identities.include(user) => Self::Agent,
            _ => Self::Other,
        }
    }
}

pub fn writes_for_agent(cx: &Context<'_>, policy: &Policy, user: &User) -> bool {
    policy.identities.include(user) || is_workload_controller(cx, policy, user)
}

/// A controller also adopts Pods that others made; those are not the agent's.
fn is_workload_controller(cx: &Context<'_>, policy: &Policy, user: &User) -> bool {
    let Some(owner) = cx.object.controller().filter(|_| policy.follows_workloads()) else { return false };
    let Some(workload) = WORKLOADS.iter().find(|w| owner.is(w.group, w.kind)) else { return false };
    (user.username == CONTROLLER_MANAGER
        || user.username.strip_prefix(CONTROLLER_ACCOUNT_PREFIX) == Some(workload.controller))
        && (cx.old.is_none() || cx.stored.entries().iter().any(|entry| entry.lists(&policy.name)))
}
