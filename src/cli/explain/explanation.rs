//! The facts about one object, in words. docs/output.md describes these fields.

use serde::{Serialize, Serializer};

use super::{
    marks::{self, Mark},
    policies::{self, Circumstances, PolicyReport},
};
use crate::{
    cli::output::{FinalizerJson, LinkJson, Reason, ReferenceJson},
    decision::{
        Context, Decision, OptIn, World, Write,
        reason::{self, Obstacle},
        view::{Detail, Stored},
    },
    inventory::{Absence, Facts, Inventory, changes},
    judge::{Cause, Finalizer, Link, Reference, Snapshot, State, Unmarked, Window},
    object::{Map, Object},
    policy::profile::BUILT_IN_VOCABULARIES,
    record::Evidence,
};

pub const NOT_FOUND: &str = "NotFound";
const MAX_UNREAD_KEYS: usize = 16;

#[derive(Serialize)]
pub struct Explanation<'a> {
    #[serde(serialize_with = "reference")]
    pub object: Reference,
    /// What holds for the object under any policy.
    pub reasons: Vec<Reason>,
    pub policies: Vec<PolicyReport>,
    /// One for each agent whose copy it is.
    pub sources: Vec<SourceReport<'a>>,
    /// For an object in a kcp workspace: what api-syncagent syncs with it or from it.
    #[serde(serialize_with = "links", skip_serializing_if = "<[_]>::is_empty")]
    pub synced: &'a [Link],
    /// Those of a `kcp-provider`.
    #[serde(serialize_with = "finalizers", skip_serializing_if = "<[_]>::is_empty")]
    pub finalizers: &'a [Finalizer],
    /// Our keys and finalizers that are on the object, or that repair would put there.
    pub marks: Vec<Mark>,
    /// Keys that a policy wants and the object does not get.
    pub omitted: Vec<Mark>,
    /// What repair would change now. `None` if that cannot be told.
    pub repair: Option<Vec<String>>,
}

#[derive(Serialize)]
pub struct SourceReport<'a> {
    #[serde(flatten, serialize_with = "link")]
    pub link: &'a Link,
    pub how: String,
    /// For a missing copy: when the source began to target it.
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Window>,
}

impl<'a> SourceReport<'a> {
    fn of_missing((link, since): &'a (Link, Option<Window>)) -> Self {
        let how = match since {
            Some(since) => {
                format!("It has targeted this name since {since}. Whether a copy was ever made is not known.")
            }
            None => "Since when this name has been targeted cannot be told.".into(),
        };
        Self { link, how, since: *since }
    }
}

fn reference<S: Serializer>(reference: &Reference, serializer: S) -> Result<S::Ok, S::Error> {
    ReferenceJson::from(reference).serialize(serializer)
}

fn link<S: Serializer>(link: &Link, serializer: S) -> Result<S::Ok, S::Error> {
    LinkJson::from(link).serialize(serializer)
}

fn links<S: Serializer>(links: &[Link], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(links.iter().map(LinkJson::from))
}

fn finalizers<S: Serializer>(finalizers: &[Finalizer], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(finalizers.iter().map(FinalizerJson::from))
}

impl<'a> Explanation<'a> {
    pub fn new(inventory: &Inventory, Stored { kind, object }: Stored<'_>, facts: &'a Facts) -> Self {
        let Facts { decision, links, synced, providers_finalizers, unready, field_managers, .. } = facts;
        let snapshot = &inventory.snapshot;
        let circumstances = Circumstances { kind, object, decision, unready, field_managers };
        // No webhook is meant to mark a consumer's object.
        let is_consumers =
            snapshot.world.policies.is_empty() && !(synced.is_empty() && providers_finalizers.is_empty());
        let reasons = if is_consumers { Vec::new() } else { general_reasons(inventory, &circumstances, links) };
        let is_unknown =
            |reason: &Reason| ["PoliciesNotRead", "RecordSealed", "NamespaceNotRead"].contains(&reason.code);
        let can_tell_repair = decision.changes_anything() || !reasons.iter().any(is_unknown);
        let (marks, omitted) = marks::describe(snapshot, kind, object, decision);
        let policies = snapshot.world.policies.iter().filter(|_| kind.namespaced);
        let present = links.iter().map(|link| SourceReport { how: how_found(snapshot, link), link, since: None });
        Self {
            object: Reference::to(kind, object),
            policies: policies.map(|policy| circumstances.report(policy)).collect(),
            sources: present.chain(facts.displaced.links.iter().map(SourceReport::of_missing)).collect(),
            synced,
            finalizers: providers_finalizers,
            marks,
            omitted,
            repair: can_tell_repair.then(|| changes(object, &Decision::default(), decision)),
            reasons,
        }
    }

    /// `None` if nothing is known to target the name.
    pub fn of_absent(Absence { links, .. }: &'a Absence) -> Option<Self> {
        Some(Self {
            object: links.first()?.0.object.clone(),
            reasons: vec![Reason::new(NOT_FOUND, "it does not exist, and should")],
            policies: Vec::new(),
            sources: links.iter().map(SourceReport::of_missing).collect(),
            synced: &[],
            finalizers: &[],
            marks: Vec::new(),
            omitted: Vec::new(),
            repair: Some(Vec::new()),
        })
    }
}

fn general_reasons(inventory: &Inventory, circumstances: &Circumstances<'_>, links: &[Link]) -> Vec<Reason> {
    let world = &inventory.snapshot.world;
    let namespace = &circumstances.object.namespace;
    if !circumstances.kind.namespaced {
        return vec![Reason::new(
            "ClusterScoped",
            "only objects in a namespace are marked; `copies` shows what was made from this one",
        )];
    }
    let unread = unread_keys(world, circumstances.object);
    let mut reasons = Vec::new();
    let opt_in =
        Context::new(Write::repair(circumstances.kind, circumstances.object), world, Detail::ResultOnly).opt_in;
    if matches!(opt_in, OptIn::No) && links.iter().all(|link| link.finding.is_none()) {
        let message = "it has no known copier's markers; a source gets no marks, and its namespace need not opt in";
        reasons.push(Reason::new("NotACopy", message));
    }
    reasons.extend(match opt_in {
        OptIn::Yes(_) | OptIn::JustMade => None,
        OptIn::Assumed(_) => Some(Reason::new(
            "OptInAssumed",
            format!("namespace {namespace} is not in the dump, and is taken to have opted in"),
        )),
        OptIn::No | OptIn::NotBack => {
            policies::about_namespace(&Obstacle::of_outsider(world.namespace_mode), namespace)
        }
        OptIn::Excluded => policies::about_namespace(&Obstacle::NamespaceExcluded, namespace),
        OptIn::Unknown => policies::about_namespace(&Obstacle::NamespaceUnknown, namespace),
    });
    let lacking = links
        .iter()
        .flat_map(|link| &link.finding)
        .flat_map(|it| &it.unmarked)
        .find(|it| matches!(it, Unmarked::NoPolicy(_)));
    let write_one = "kubectl provenance init | kubectl apply -f -";
    reasons.extend(match lacking {
        _ if !world.knows_all_policies() && inventory.is_dump() => Some(
            Reason::new("PoliciesNotRead", "the dump holds no policy")
                .mended_by("give --policy FILE, or dump provenancepolicies too"),
        ),
        _ if !world.knows_all_policies() => Some(Reason::new("PoliciesNotRead", "you may not list provenancepolicies")),
        Some(cause) => Some(Reason::from(cause).mended_by(write_one)),
        None => world
            .policies
            .is_empty()
            .then(|| Reason::new("NoPolicy", "there is no ProvenancePolicy").mended_by(write_one)),
    });
    for reason in &circumstances.decision.reasons {
        if let reason::Reason::RecordKept(hindrance) = reason {
            reasons.push(policies::about_hindrance(*hindrance));
        }
    }
    reasons.dedup_by_key(|reason| reason.code);
    unread.into_iter().chain(reasons).collect()
}

/// A copier ignores a key that it does not know, and says nothing. No copy is then made, or kept up.
fn unread_keys(world: &World, object: &Object) -> Vec<Reason> {
    let custom = world.policies.iter().filter_map(|policy| policy.profile.vocabulary.as_ref());
    let vocabularies = Vec::from_iter(BUILT_IN_VOCABULARIES.iter().chain(custom));
    let keys = Map::BOTH.into_iter().flat_map(|map| object.keys(map).iter().map(move |(key, _)| (map, key)));
    let unread = keys.filter_map(|(map, key)| vocabularies.iter().find_map(|vocabulary| vocabulary.unread(map, key)));
    unread.take(MAX_UNREAD_KEYS).map(|unread| Reason::new("UnreadKey", unread.to_string())).collect()
}

fn how_found(snapshot: &Snapshot, link: &Link) -> String {
    let is_recorded = !snapshot.record_of(&link.object.address()).entries().is_empty();
    let how = match (link.finding.as_ref().and_then(|finding| finding.evidence), is_recorded) {
        (Some(Evidence::Witnessed), true) => "The record says that the agent's own write was seen.",
        (Some(Evidence::Inferred), true) => {
            "The agent was not seen to write these markers; the source was worked out from them afterwards."
        }
        (None, false) if link.causes().iter().any(|cause| matches!(cause, Cause::Operator(_))) => {
            "That resource names it, and nothing on the object says the same."
        }
        (None, false) if link.source().is_some() => "Its debug keys name this source, and anyone may have typed those.",
        (Some(_), false) if link.source().is_some_and(Reference::is_custom_resource) => {
            "This goes by what the object and that resource say openly, which anyone may have typed."
        }
        (Some(_), false) => "This goes by what the object says openly, which anyone may have typed.",
        (None, _) if link.is_in_any(&[State::Unreadable]) => "The source cannot be told from what could be read.",
        (None, _) => "No source was found.",
    };
    let way = link
        .finding
        .as_ref()
        .and_then(|finding| finding.way_to_source.as_ref())
        .map(|way| format!("\nBy its copier's profile, the source is {way}."));
    format!("{how}{}", way.unwrap_or_default())
}
