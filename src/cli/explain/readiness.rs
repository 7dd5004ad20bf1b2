//! Whether the server serves a policy, as the policy's status tells it.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::{
    cli::{link::Reason, survey::Survey},
    decode,
    policy::crd::StoredPolicy,
};

const ADD_RULE: &str =
    "add the rule to the chart's rbac.extraRules, or to a ClusterRole labelled kube-provenance.io/aggregate=true";

/// Takes out of force each policy that the server does not serve for this resource, so that the
/// decision here is the server's. Returns why, by policy.
pub fn suspend_unready(survey: &mut Survey, resource: &str) -> BTreeMap<SmolStr, Reason> {
    let stored = survey.stored_policies.iter().filter_map(|value| decode::from_value::<StoredPolicy>(value).ok());
    // A policy in a file may never have met a server.
    let reported = stored.filter(|policy| !survey.is_dump() || !policy.status.is_null());
    let unready: BTreeMap<SmolStr, _> = reported
        .filter_map(|policy| Some((policy.metadata.name.as_str().into(), why_unready(&policy, resource)?)))
        .collect();
    unready.keys().for_each(|name| survey.snapshot.world.policies.suspend(name));
    unready
}

fn why_unready(policy: &StoredPolicy, resource: &str) -> Option<Reason> {
    let status = policy.status();
    let Some(ready) = status.ready().filter(|ready| ready.observed_generation == policy.metadata.generation) else {
        return Some(
            Reason::new("PolicyNotReady", "it is not Ready: no server has reported on it")
                .mended_by("kubectl provenance doctor"),
        );
    };
    let message = match ready.status.as_str() {
        "True" => ready.warning_for_uncovered(resource)?,
        _ => &ready.message,
    };
    Some(match ready.reason.as_str() {
        _ if message.contains("missing RBAC rule") => {
            Reason::new("MissingPermission", format!("the server lacks a permission: {message}")).mended_by(ADD_RULE)
        }
        "Invalid" => not_valid(&policy.metadata.name, message),
        _ => {
            Reason::new("PolicyNotReady", format!("it is not Ready: {message}")).mended_by("kubectl provenance doctor")
        }
    })
}

pub fn not_valid(policy: &str, problem: &str) -> Reason {
    Reason::new("PolicyNotReady", format!("it is not Ready: {problem}"))
        .mended_by(format!("kubectl edit provenancepolicy {policy}"))
}
