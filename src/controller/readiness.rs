//! From a policy's needs and our access to how far it is in force, and why.

use crate::policy::{Need, Policy, Role, Standing};

/// Whether one need is met.
#[derive(Clone, Debug, PartialEq)]
pub enum Supply {
    Met,
    /// Met from memory, while the kind is listed anew.
    Reloading,
    /// No answer yet.
    Pending,
    Lacking {
        reason: &'static str,
        message: String,
        was_met: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Starting,
    Ready { warnings: Vec<String> },
    Unready { reason: &'static str, message: String },
}

impl Supply {
    fn standing(&self) -> Standing {
        match self {
            Self::Met | Self::Reloading => Standing::Active,
            Self::Lacking { was_met: true, .. } => Standing::AdmissionOnly,
            Self::Pending | Self::Lacking { .. } => Standing::Dormant,
        }
    }
}

/// Sets the policy's standings.
pub fn assess(policy: &mut Policy, supplies: &[(Need, Supply)], mut warnings: Vec<String>) -> Readiness {
    if !policy.problems.is_empty() {
        let message = policy.problems.iter().take(8).map(ToString::to_string).collect::<Vec<_>>().join("; ");
        return Readiness::Unready { reason: "Invalid", message };
    }
    // A profile's kinds are an offer, as long as one of them can be had; listed kinds are a demand.
    let is_default = |need: &Need| {
        need.role == Role::Marked
            && policy.has_default_resources
            && policy.references().iter().all(|r| r.to != need.resource)
    };
    let has_some_default =
        supplies.iter().any(|(need, supply)| is_default(need) && !matches!(supply, Supply::Lacking { .. }));
    let is_optional = |need: &Need| need.role == Role::Passage || is_default(need);

    let ceiling = supplies.iter().filter(|(need, _)| !is_optional(need)).map(|(_, supply)| supply.standing()).min();
    let marked = supplies.iter().filter(|(need, _)| need.role == Role::Marked);
    let standings = marked
        .map(|(need, supply)| (need.resource.clone(), supply.standing().min(ceiling.unwrap_or(Standing::Active))))
        .collect();

    let (mut first_reason, mut messages) = (None, Vec::new());
    for (need, supply) in supplies {
        let Supply::Lacking { reason, message, .. } = supply else { continue };
        let is_also_marked = need.role == Role::Passage && policy.covers(&need.resource);
        if is_also_marked || messages.contains(message) {
            continue;
        }
        if need.role == Role::Passage || (is_default(need) && has_some_default) {
            warnings.push(format!("not covering {}: {message}", need.resource));
        } else {
            first_reason.get_or_insert(*reason);
            messages.push(message.clone());
        }
    }
    policy.standings = standings;
    match first_reason {
        _ if supplies.iter().any(|(_, supply)| matches!(supply, Supply::Pending | Supply::Reloading)) => {
            Readiness::Starting
        }
        Some(reason) => Readiness::Unready { reason, message: messages.join("; ") },
        None => Readiness::Ready { warnings: policy.warnings.iter().cloned().chain(warnings).collect() },
    }
}
