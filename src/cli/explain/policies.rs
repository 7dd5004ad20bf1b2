//! For each policy, whether it applies to an object or what stops it first, in words.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    cli::output::Reason,
    decision::{
        Decision, HeldBy,
        reason::{self, Hindrance, Obstacle},
        trust_table::Rule,
    },
    inventory::Unready,
    judge::{Cause, Unmarked, causes_of},
    object::{Kind, Object, names},
    policy::{
        Policy, crd,
        profile::{Locator, Method},
    },
    record::Evidence,
};

const ADD_RULE: &str =
    "add the rule to the chart's rbac.extraRules, or to a ClusterRole labelled kube-provenance.io/aggregate=true";

#[derive(Serialize)]
pub struct PolicyReport {
    pub name: SmolStr,
    pub applies: bool,
    pub reasons: Vec<Reason>,
}

/// One explained decision, and what else its reasons refer to.
pub struct Circumstances<'a> {
    pub kind: &'a Kind,
    pub object: &'a Object,
    pub decision: &'a Decision,
    pub unready: &'a BTreeMap<SmolStr, Unready>,
    pub field_managers: &'a BTreeSet<String>,
}

impl Circumstances<'_> {
    pub fn report(&self, policy: &Policy) -> PolicyReport {
        let decision = self.decision;
        let entry = decision.entries.iter().find(|entry| entry.lists(&policy.name));
        let obstacle = decision.reasons.iter().find_map(|reason| match reason {
            reason::Reason::Stopped { policy: name, obstacle } if *name == policy.name => Some(obstacle),
            _ => None,
        });
        let is_suspended = obstacle.is_some_and(Obstacle::suspends_entries);
        let (applies, reasons) = match (entry, obstacle) {
            (Some(entry), _) if !is_suspended => {
                let is_inferred = entry.evidence == Some(Evidence::Inferred);
                (
                    true,
                    self.trust_reason(policy)
                        .into_iter()
                        .chain(is_inferred.then(|| self.other_writer(policy)))
                        .collect(),
                )
            }
            _ if !is_suspended && self.is_held_by(policy) => {
                (true, vec![Reason::new("Holds", "its finalizer holds the object, which is no copy by it")])
            }
            (_, Some(obstacle)) => (false, self.about(obstacle, policy)),
            (_, None) => (false, self.hindrances()),
        };
        PolicyReport { name: policy.name.clone(), applies, reasons }
    }

    fn is_held_by(&self, policy: &Policy) -> bool {
        let mut holds = self.decision.holds.iter().filter(|hold| hold.policy.as_ref() == Some(&policy.name));
        holds.any(|hold| matches!(hold.by, HeldBy::Referrer(_) | HeldBy::ToolsFinalizer(_)))
    }

    fn hindrances(&self) -> Vec<Reason> {
        let hindrance = |reason: &reason::Reason| match reason {
            reason::Reason::RecordKept(hindrance) => Some(about_hindrance(*hindrance)),
            _ => None,
        };
        let reasons: Vec<_> = self.decision.reasons.iter().filter_map(hindrance).collect();
        if reasons.is_empty() {
            vec![Reason::new("RecordFrozen", "the record stays as it is while a policy that it lists is not in force")]
        } else {
            reasons
        }
    }

    fn trust_reason(&self, policy: &Policy) -> Option<Reason> {
        self.decision.reasons.iter().find_map(|reason| match reason {
            reason::Reason::Trust { policy: name, rule } if *name == policy.name => Some(about_rule(*rule)),
            _ => None,
        })
    }

    fn about(&self, obstacle: &Obstacle, policy: &Policy) -> Vec<Reason> {
        let resource = &self.kind.resource;
        let namespace = &self.object.namespace;
        vec![match obstacle {
            Obstacle::NamespaceExcluded | Obstacle::NotOptedIn | Obstacle::OptedOut | Obstacle::NamespaceUnknown => {
                return about_namespace(obstacle, namespace).into_iter().collect();
            }
            Obstacle::KindNotCovered => Reason::new("KindNotCovered", format!("it does not cover {resource}"))
                .mended_by(format!("list {resource} in spec.resources")),
            Obstacle::NamespaceNotSelected => {
                Reason::new("NamespaceNotSelected", format!("its namespaceSelector does not match {namespace}"))
                    .mended_by("change spec.namespaceSelector, or the namespace's labels")
            }
            Obstacle::ObjectNotSelected => {
                Reason::new("ObjectNotSelected", "its objectSelector does not match the object's own labels")
                    .mended_by("change spec.objectSelector")
            }
            Obstacle::NotInForce => about_readiness(policy, self.unready.get(&policy.name)),
            Obstacle::Observing => Reason::new("Observing", "it only observes").mended_by("set spec.observe to false"),
            Obstacle::Harm(aversion) => Reason::from(&Unmarked::WouldHarm(aversion))
                .mended_by("deploy with the rebase rules for our keys, and set spec.rebaseRules to true"),
            Obstacle::OtherWriter(user) => Reason::new(
                "OtherWriter",
                format!("the write is by {user}, and the policy's agent is {}", identities(policy)),
            )
            .mended_by("if that is the copier, add it to spec.agent"),
            Obstacle::NotACopy => Reason::new(
                "NotACopy",
                format!("it is no copy by the profile {}, which needs {}", policy.profile.name, needed_markers(policy)),
            ),
            Obstacle::OwnerUnknown(gap) => Reason::from(&Cause::Gap(gap.clone())),
            Obstacle::NoInferableSource(search) => return self.about_search(policy, causes_of(search)),
            Obstacle::NotWitnessed => self.other_writer(policy),
            Obstacle::InheritedMarkers(other) => Reason::new(
                "InheritedMarkers",
                format!(
                    "the object also has the markers of {other}, which may have brought this copier's along from its source"
                ),
            ),
            Obstacle::SeveralOwners => {
                Reason::new("SeveralOwners", "it has several owners and no controller, so it has no one source")
            }
            Obstacle::StrayVersion => Reason::new(
                "StrayVersion",
                "other versions of its name belong to an application, and it belongs to none",
            ),
            Obstacle::BackfillOff => {
                let backfill = Reason::new("BackfillOff", "it does not mark existing copies")
                    .mended_by("set spec.backfill to true");
                return vec![self.other_writer(policy), backfill];
            }
            Obstacle::RepairOff => {
                Reason::new("RepairOff", "its profile leaves repair out, so only the agent's own writes are marked")
            }
            Obstacle::SeveralAgents => {
                Reason::new("SeveralAgents", "the policies of several agents fit, and no write shows whose copy it is")
                    .mended_by("narrow the policies with spec.namespaceSelector, or wait for the agent's next write")
            }
            Obstacle::RecordedByOther => {
                Reason::new("RecordedByOther", "the record names another agent; only a write by this one would add it")
            }
            Obstacle::BeingDeleted => Reason::new("BeingDeleted", "an object that is being deleted is not backfilled"),
        }]
    }

    /// No agent vouches for the markers, and these causes keep repair from inferring a source.
    fn about_search(&self, policy: &Policy, causes: Vec<Cause>) -> Vec<Reason> {
        let reason = |cause: &Cause| match cause {
            Cause::Unconfirmed(_) => vec![self.other_writer(policy), cause.into()],
            Cause::NotPermitted { .. } => vec![
                Reason::from(cause)
                    .mended_by(format!("let the source permit the namespace, in {}", rule_fields(policy, self.object))),
            ],
            Cause::SourceGone(_) => {
                vec![Reason::new("SourceNotFound", "no source in this cluster fits its markers, so none is inferred")]
            }
            _ => vec![cause.into()],
        };
        causes.iter().flat_map(reason).collect()
    }

    fn other_writer(&self, policy: &Policy) -> Reason {
        let managers = Vec::from_iter(self.field_managers.iter().map(String::as_str)).join(", ");
        let hint = if managers.is_empty() {
            String::new()
        } else {
            format!(" Its field managers, which prove nothing, are: {managers}.")
        };
        let message = format!(
            "{} was not seen to write its markers: another writer did, or the write came before the policy or the opt-in, or during an outage.{hint}",
            identities(policy)
        );
        Reason::new("OtherWriter", message.trim_end_matches('.'))
            .mended_by("if the copier runs under another account, add it to spec.agent.serviceAccounts")
    }
}

fn about_readiness(policy: &Policy, unready: Option<&Unready>) -> Reason {
    let not_ready = |why: &str| Reason::new("PolicyNotReady", format!("it is not Ready: {why}"));
    let edit = format!("kubectl edit provenancepolicy {}", policy.name);
    match unready {
        None => not_ready(&policy.problems.first().map(ToString::to_string).unwrap_or_default()).mended_by(edit),
        Some(Unready::NotReported) => not_ready("no server has reported on it").mended_by("kubectl provenance doctor"),
        Some(Unready::Reported(reason, message)) => match reason.as_str() {
            crd::MISSING_PERMISSION => {
                Reason::new("MissingPermission", format!("the server lacks a permission: {message}"))
                    .mended_by(ADD_RULE)
            }
            crd::INVALID => not_ready(message).mended_by(edit),
            _ => not_ready(message).mended_by("kubectl provenance doctor"),
        },
    }
}

pub fn about_namespace(obstacle: &Obstacle, namespace: &str) -> Option<Reason> {
    Some(match obstacle {
        Obstacle::NamespaceExcluded => Reason::new("NamespaceExcluded", format!("namespace {namespace} cannot opt in")),
        Obstacle::NotOptedIn => Reason::new("NotOptedIn", format!("namespace {namespace} has not opted in"))
            .mended_by(format!("kubectl label namespace {namespace} {}={}", names::OPT_IN_LABEL, names::OPT_IN_VALUE)),
        Obstacle::OptedOut => Reason::new("NotOptedIn", format!("namespace {namespace} has opted out"))
            .mended_by(format!("kubectl label namespace {namespace} {}-", names::OPT_IN_LABEL)),
        Obstacle::NamespaceUnknown => {
            Reason::new("NamespaceNotRead", format!("the labels of namespace {namespace} could not be read"))
        }
        _ => return None,
    })
}

pub fn about_hindrance(hindrance: Hindrance) -> Reason {
    match hindrance {
        Hindrance::PassedThrough => Reason::new(
            "PassedThrough",
            "a Deployment's ReplicaSet is never marked; its annotations are the Deployment's",
        ),
        Hindrance::Subresource => Reason::new("Subresource", "a write through a subresource is never a copy"),
        Hindrance::UnreadableRecord => Reason::from(&Cause::RecordSealed),
        Hindrance::PoliciesUnknown => Reason::new("PoliciesNotRead", "the policies could not be read"),
        Hindrance::PolicyNotBack => Reason::new(
            "PolicyNotBack",
            "its record lists a policy that this installation has never seen, so its marks wait for a restore",
        )
        .mended_by("kubectl provenance doctor"),
        Hindrance::OptInNotBack => {
            Reason::new("OptInNotBack", "its namespace has never opted in here, so its marks wait for a restore")
                .mended_by("kubectl provenance doctor")
        }
        Hindrance::Harm(aversion) => Reason::from(&Unmarked::WouldHarm(aversion)),
        Hindrance::NoRoom => {
            Reason::new("NoRoom", "its annotations are too near the limit of 256 KiB for a record to fit")
        }
    }
}

fn about_rule(rule: Rule) -> Reason {
    let (code, message) = match rule {
        Rule::FollowRecreatedSource | Rule::InferRecreatedSource => {
            ("SourceFollowed", "the source that the agent names has been made again, and the record follows it")
        }
        Rule::KeepWitnessed | Rule::KeepInferred => ("OriginKept", "the record already accounts for these markers"),
        Rule::WitnessAgentsMarkers | Rule::WitnessManifest => ("Witnessed", "the agent itself makes this write"),
        Rule::InferSoleSource | Rule::InferPermittedCandidate => {
            ("Inferred", "one object fits the markers and permits the copy")
        }
        Rule::InferLateSource => ("Inferred", "the source that the agent named has turned up since"),
        Rule::InferPermittedMatch => ("Inferred", "an object matches the markers exactly and permits the copy"),
        Rule::InferManifest | Rule::InferRemote => ("Inferred", "the markers are all that there is to go by"),
        Rule::RecordAgentOnly => ("NoSource", "the agent writes it, and its markers lead to no source"),
        Rule::IgnoreUnvouchedMarkers => {
            ("MarkersIgnored", "its present markers prove nothing, so the recorded origin stays as it is")
        }
    };
    Reason::new(code, message)
}

fn identities(policy: &Policy) -> String {
    let groups = policy.identities.groups.iter().map(|group| format!("a member of {group}"));
    let mut all: Vec<_> = policy.identities.users.iter().map(ToString::to_string).chain(groups).collect();
    if all.len() > 3 {
        all = vec![all[0].clone(), format!("{} others", all.len() - 1)];
    }
    all.join(" or ")
}

fn needed_markers(policy: &Policy) -> String {
    let of_locator = |locator: &Locator| {
        let mut needs: Vec<_> =
            locator.when.iter().chain(locator.pointers()).map(|marker| marker.key.to_string()).collect();
        needs.dedup();
        needs.extend(match &locator.method {
            Method::Owner(_) | Method::Import { .. } => {
                locator.resource().map(|resource| format!("an owner among the {resource}"))
            }
            Method::VersionedName(family) => Some(format!("a name like NAME{}1", family.separator)),
            _ => locator.needs_creation().then(|| "the agent to create it".into()),
        });
        needs.join(" and ")
    };
    let mut ways: Vec<_> = policy.profile.locators.iter().map(of_locator).collect();
    // A way that asks for all of another, and more, tells the reader nothing.
    let all = ways.clone();
    ways.retain(|way| !all.iter().any(|other| other != way && other.split(" and ").all(|need| way.contains(need))));
    ways.join(", or ")
}

fn rule_fields(policy: &Policy, copy: &Object) -> String {
    let rules = policy.profile.locators_for(copy).flat_map(|locator| locator.rules());
    let rules: Vec<_> = rules.filter(|rule| rule.for_copies_with.iter().all(|marker| marker.is_on(copy))).collect();
    let switches = rules.iter().flat_map(|rule| &rule.if_true).map(|marker| marker.key.as_str());
    let switches: String =
        BTreeSet::from_iter(switches).iter().map(|key| format!("; check that {key} is true")).collect();
    let fields = rules.iter().flat_map(|rule| rule.namespaces.iter().chain(&rule.selector)).map(|field| field.name());
    Vec::from_iter(fields.collect::<BTreeSet<_>>()).join(" or ") + &switches
}
