//! Each policy's `Ready` condition and counts, written only when they change.

use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::{sync::watch, time::sleep};

use super::{
    Context, changed,
    reach::Reached,
    repair::{ProgressByPolicy, Report},
    seen::Listed,
    supervisor::{Readiness, Revision, Served},
};
use crate::{
    cluster::{Error, Mirror, item},
    installation::seen::CONFIG_MAP,
    policy::crd::{self, Condition, Status, StoredPolicy, Warning},
    shared::DedupedLog,
};

/// Counts move all the time in a busy cluster, and are written no more often than this.
const COUNT_INTERVAL: Duration = Duration::from_secs(1);

pub async fn run(
    cx: &Context,
    mut policies: watch::Receiver<Mirror>,
    mut served: watch::Receiver<Option<Served>>,
    mut reached: watch::Receiver<Reached>,
    mut listed: watch::Receiver<Listed>,
    mut progress: watch::Receiver<Option<ProgressByPolicy>>,
) {
    let mut log = DedupedLog::default();
    let mut counts_due = Instant::now();
    loop {
        let stored: Vec<StoredPolicy> = policies.borrow_and_update().objects();
        let serving = served.borrow_and_update().clone();
        let reach = reached.borrow_and_update().clone();
        let listing = listed.borrow_and_update().clone();
        let counts = progress.borrow_and_update().clone();
        let may_write_counts = Instant::now() >= counts_due;
        let mut has_unwritten = false;
        for policy in &stored {
            let ready =
                serving.as_ref().and_then(|serving| condition(policy, serving, &reach, &listing, Timestamp::now()));
            let Some(ready) = ready else { continue };
            let current = policy.status();
            let wanted = status(policy, ready, counts.as_ref());
            if wanted == current {
                continue;
            }
            if wanted.conditions == current.conditions && !may_write_counts {
                has_unwritten = true;
                continue;
            }
            counts_due = Instant::now() + COUNT_INTERVAL;
            has_unwritten |=
                log.ok_or_warn("cannot write a policy's status", write(cx, policy, &wanted).await).is_none();
        }
        tokio::select! {
            () = changed(&mut policies) => {}
            () = changed(&mut served) => {}
            () = changed(&mut reached) => {}
            () = changed(&mut listed) => {}
            () = changed(&mut progress) => {}
            () = sleep(COUNT_INTERVAL), if has_unwritten => {}
        }
    }
}

/// Until this leader's first pass has finished, the stored counts stay.
fn status(
    policy: &StoredPolicy,
    (mut ready, mut warnings): (Condition, Vec<Warning>),
    reports: Option<&ProgressByPolicy>,
) -> Status {
    let Report { counts: progress, failure } = match reports {
        Some(reports) => reports.get(policy.metadata.name.as_str()).cloned().unwrap_or_default(),
        None => Report { counts: policy.status().progress, failure: None },
    };
    warnings.extend(failure.map(Warning::from));
    ready.message.extend(warnings.iter().map(|warning| format!("; warning: {warning}")));
    let agent = match ready.reason.as_str() {
        crd::INVALID => policy.status().agent,
        _ => crd::agent_name(&policy.metadata.name, &policy.spec).into(),
    };
    Status { observed_generation: policy.metadata.generation, conditions: vec![ready], warnings, agent, progress }
}

/// With the warnings that its message is to get. `None` while there is nothing to say about this generation yet.
fn condition(
    policy: &StoredPolicy,
    served: &Served,
    reached: &Reached,
    listed: &Listed,
    now: Timestamp,
) -> Option<(Condition, Vec<Warning>)> {
    let (revision, readiness) = served.policies.get(&policy.metadata.name)?;
    if *revision != Revision::of(policy) {
        return None;
    }
    let mut all_warnings = Vec::new();
    let (status, reason, message) = match (readiness, reached) {
        (Readiness::Unready { reason, message }, _) => ("False", *reason, message.clone()),
        (Readiness::Ready { .. }, Reached::NotRegistered(cause)) => ("False", crd::NOT_REGISTERED, cause.clone()),
        (Readiness::Ready { .. }, Reached::Unreachable(cause)) => ("False", crd::UNREACHABLE, cause.clone()),
        (Readiness::Ready { warnings }, Reached::With(matching)) if *matching == served.matching => {
            // Whoever has seen `Ready` may delete the policy while no server runs, and expect a retraction.
            let unlisted = match &listed.failure {
                _ if listed.policies.contains(policy.metadata.name.as_str()) => None,
                Some(cause) => Some(format!("cannot list it in the ConfigMap {CONFIG_MAP}: {cause}")),
                None => return None,
            };
            let (reason, summary) = match policy.spec["observe"] == true {
                true => ("Observing", "observing: nothing is changed"),
                false => ("Serving", "serving"),
            };
            all_warnings.extend(warnings.iter().cloned().chain(unlisted.map(Warning::from)));
            ("True", reason, summary.into())
        }
        _ => return None,
    };
    let since =
        policy.status().ready().filter(|ready| ready.status == status).map(|ready| ready.last_transition_time.clone());
    let condition = Condition {
        r#type: crd::READY.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: policy.metadata.generation,
        last_transition_time: since.unwrap_or_else(|| format!("{now:.0}")),
    };
    Some((condition, all_warnings))
}

async fn write(cx: &Context, policy: &StoredPolicy, status: &Status) -> Result<(), Error> {
    let url = format!("{}/status", item(&crd::kind(), "", &policy.metadata.name));
    let patch = json!({"metadata": {"resourceVersion": policy.metadata.resource_version}, "status": status});
    match cx.api.patch(&url, &patch).await {
        // The policy was changed or deleted. Its watch event will wake the loop, so no retry is needed.
        Err(error) if error.is(409) || error.is(404) => Ok(()),
        other => other.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::registration::Matching;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn served(readiness: Readiness) -> Served {
        let policies = [(String::new(), (Revision::of(&StoredPolicy::default()), readiness))].into();
        Served {
            policies,
            matching: Matching::default(),
            has_listed_namespaces: true,
            known_policies: Default::default(),
        }
    }

    fn ready() -> Served {
        served(Readiness::Ready { warnings: Vec::new() })
    }

    fn reached() -> Reached {
        Reached::With(Matching::default())
    }

    fn listed() -> Listed {
        Listed { policies: ["".into()].into(), failure: None }
    }

    fn summary(served: &Served, reached: &Reached) -> Option<String> {
        let policy = StoredPolicy::default();
        let ready = status(&policy, condition(&policy, served, reached, &listed(), NOW)?, None).conditions.remove(0);
        Some(format!("{} {}: {}", ready.status, ready.reason, ready.message))
    }

    #[test]
    fn a_ready_policy_lists_its_warnings() {
        let served = served(Readiness::Ready { warnings: ["a", "b"].map(|it| it.to_owned().into()).into() });
        assert_eq!(summary(&served, &reached()).unwrap(), "True Serving: serving; warning: a; warning: b");
    }

    #[test]
    fn a_policy_is_not_ready_before_its_rules_are_reached() {
        let older = Matching { rules: vec![Default::default()], ..Matching::default() };
        assert_eq!(summary(&ready(), &Reached::With(older)), None);
    }

    #[test]
    fn a_policy_is_not_ready_before_a_later_server_would_know_of_it() {
        assert_eq!(condition(&StoredPolicy::default(), &ready(), &reached(), &Listed::default(), NOW), None);
    }

    #[test]
    fn a_policy_that_cannot_be_listed_says_so() {
        let listed = Listed { failure: Some("why".into()), ..Listed::default() };
        let policy = StoredPolicy::default();
        let ready =
            status(&policy, condition(&policy, &ready(), &reached(), &listed, NOW).unwrap(), None).conditions.remove(0);
        assert_eq!(ready.message, "serving; warning: cannot list it in the ConfigMap kube-provenance-seen: why");
    }

    #[test]
    fn a_failed_registration_makes_a_ready_policy_unready() {
        assert_eq!(summary(&ready(), &Reached::NotRegistered("why".into())).unwrap(), "False NotRegistered: why");
    }

    #[test]
    fn an_unready_policy_is_reported_without_waiting_for_the_registration() {
        let served = served(Readiness::Unready { reason: "Invalid", message: "why".into() });
        assert_eq!(summary(&served, &Reached::Pending).unwrap(), "False Invalid: why");
    }

    #[test]
    fn nothing_is_said_of_a_generation_that_is_not_served_yet() {
        let mut edited = StoredPolicy::default();
        edited.metadata.generation += 1;
        assert_eq!(condition(&edited, &ready(), &reached(), &listed(), NOW), None);
    }

    #[test]
    fn the_transition_time_changes_only_with_the_status() {
        let time_after = |status: &str| {
            let status = json!({"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": "earlier"}]});
            let policy = StoredPolicy { status, ..StoredPolicy::default() };
            condition(&policy, &ready(), &reached(), &listed(), NOW).unwrap().0.last_transition_time
        };
        assert_eq!([time_after("True"), time_after("False")], ["earlier", "1970-01-01T00:00:00Z"]);
    }

    #[test]
    fn a_new_leader_keeps_the_stored_counts_until_it_has_its_own() {
        let policy = StoredPolicy { status: json!({"copies": 3}), ..StoredPolicy::default() };
        assert_eq!(status(&policy, Default::default(), None).progress.copies, 3);
        assert_eq!(status(&policy, Default::default(), Some(&ProgressByPolicy::new())).progress.copies, 0);
    }
}
