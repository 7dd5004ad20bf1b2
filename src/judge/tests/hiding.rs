//! Knowing less never makes us surer: over seeded clusters with copies of every profile, hiding a
//! part leads to no accusation, no other source and no release that the whole would not.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::{
    decision::{AssumedOptIn, Write, decide},
    index::{Coverage, Scope},
    object::Address,
    testing::clusters::any_cluster,
};

const CLUSTERS: u64 = 24;
const ACCUSATIONS: [State; 3] = [State::Orphaned, State::Untargeted, State::Stale];
const NAMESPACES: [&str; 4] = ["team", "platform", "other", "home"];
const FIELDS: [&str; 5] =
    ["/metadata/resourceVersion", "/metadata/uid", "/metadata/creationTimestamp", "/data", "/spec"];

#[derive(Clone, Copy, Debug)]
enum Hidden {
    /// Every object of the kind, as when RBAC refuses the list.
    Kind(&'static str),
    /// The Namespace and all that is in it. `home` has the sealing key.
    Namespace(&'static str),
    Field(&'static str),
    FieldIn(&'static str, &'static str),
}

impl Hidden {
    fn all() -> Vec<Self> {
        let kinds = [
            "Namespace",
            "ProvenancePolicy",
            "ConfigMap",
            "ExternalSecret",
            "Bundle",
            "SecretImport",
            "SecretExport",
            "AmaltheaSession",
            "Database",
            "Certificate",
            "VaultSecret",
        ];
        let in_one_namespace = FIELDS
            .into_iter()
            .flat_map(|field| NAMESPACES[..3].iter().map(move |namespace| Self::FieldIn(field, namespace)));
        let whole = kinds.map(Self::Kind).into_iter().chain(NAMESPACES[1..].iter().copied().map(Self::Namespace));
        whole.chain(FIELDS.map(Self::Field)).chain(in_one_namespace).collect()
    }

    fn leaves(self, object: &Value) -> Option<Value> {
        let namespace =
            if object["kind"] == "Namespace" { &object["metadata"]["name"] } else { &object["metadata"]["namespace"] };
        let is_ours = object["kind"] == "ProvenancePolicy" || *namespace == "home";
        let mut object = object.clone();
        match self {
            Self::Kind(kind) if object["kind"] == kind => return None,
            Self::Namespace(hidden) if *namespace == hidden => return None,
            Self::FieldIn(_, hidden) if *namespace != hidden => {}
            Self::Field(field) | Self::FieldIn(field, _) if !is_ours => {
                let (parent, name) = field.rsplit_once('/').unwrap();
                object.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(name);
            }
            _ => {}
        }
        Some(object)
    }

    fn limit_coverage(self, kind: &Kind, coverage: &mut Coverage) {
        match self {
            Self::Kind(hidden) if kind.kind == hidden => *coverage = Coverage::default(),
            Self::Namespace(hidden) if kind.namespaced || kind.kind == "Namespace" => {
                let scope = |name: &str| if kind.namespaced { Scope::within(name) } else { Scope::object("", name) };
                let left = NAMESPACES
                    .into_iter()
                    .filter(|name| *name != hidden)
                    .map(scope)
                    .filter(|scope| coverage.includes(scope));
                *coverage = Coverage::Listed(left.collect());
            }
            _ => {}
        }
    }
}

/// All that the property is about, for one object.
#[derive(Debug)]
struct Conclusions {
    states: BTreeSet<State>,
    sources: BTreeSet<Address>,
    released: BTreeSet<String>,
    findings: Vec<Finding>,
}

fn conclusions(snapshot: &Snapshot, address: &Address) -> Option<Conclusions> {
    let (kind, object) = snapshot.world.index.get(address)?;
    let (findings, _) = findings(&Operators::of(snapshot), Stored { kind, object }, Depth::Copy);
    let decision = decide(Write::repair(kind, object), &snapshot.world);
    let released = object.finalizers.iter().filter(|name| !decision.finalizers_of(object).contains(name));
    // Such a finding says only that a resource names the object.
    let claims_a_source = |finding: &&Finding| !codes(finding).contains(&"MarkersLacking");
    Some(Conclusions {
        states: findings.iter().flat_map(Finding::states).collect(),
        sources: findings
            .iter()
            .filter(claims_a_source)
            .filter_map(|finding| Some(finding.source.as_ref()?.address()))
            .collect(),
        released: released.map(ToString::to_string).collect(),
        findings,
    })
}

fn without(objects: &[Value], hidden: &[Hidden], assumed_opt_in: AssumedOptIn) -> Snapshot {
    let leaves = |object: &Value| hidden.iter().try_fold(object.clone(), |object, hidden| hidden.leaves(&object));
    let mut snapshot = cluster(&objects.iter().filter_map(leaves).collect::<Vec<_>>());
    snapshot.world.assumed_opt_in = assumed_opt_in;
    for kind in &snapshot.catalog.kinds {
        hidden
            .iter()
            .for_each(|hidden| hidden.limit_coverage(kind, &mut snapshot.world.index.open_table(kind).coverage));
    }
    snapshot
}

#[test]
fn hiding_part_of_the_cluster_accuses_no_copy_changes_no_source_and_releases_nothing() {
    let mut states_seen = BTreeSet::new();
    let mut releases_seen = 0;
    for seed in 0..CLUSTERS {
        let mut random = Rng::with_seed(seed);
        let objects = any_cluster(&mut random);
        let whole = cluster(&objects);
        let by_markers = cluster(&unmarked(&objects));
        let addresses = whole
            .world
            .index
            .table("secrets")
            .unwrap()
            .starting_with("team", "")
            .map(|object| object.address("secrets"));
        let known: Vec<_> = addresses.map(|address| (conclusions(&whole, &address).unwrap(), address)).collect();
        states_seen.extend(known.iter().flat_map(|(full, _)| full.states.clone()));
        releases_seen += known.iter().filter(|(full, _)| !full.released.is_empty()).count();

        for first in random.choose_multiple(Hidden::all(), 12) {
            let hidden: Vec<_> =
                [first].into_iter().chain(random.choice(Hidden::all()).filter(|_| random.bool())).collect();
            let partial =
                without(&objects, &hidden, if random.bool() { AssumedOptIn::Unread } else { AssumedOptIn::None });
            for (full, address) in &known {
                let Some(seen) = conclusions(&partial, address) else { continue };
                let context = || {
                    format!(
                        "seed {seed}, {address} without {hidden:?}\nwhole: {:?}\npartial: {:?}",
                        full.findings, seen.findings
                    )
                };
                // A reader without the key is told what they were told before the copy had a record.
                let lacks_the_key = hidden.iter().any(|it| matches!(it, Hidden::Namespace("home")));
                let unrecorded = lacks_the_key.then(|| conclusions(&by_markers, address).unwrap());
                let states = unrecorded.as_ref().map_or(full.states.clone(), |it| &it.states | &full.states);
                let sources = unrecorded.as_ref().map_or(full.sources.clone(), |it| &it.sources | &full.sources);
                let accused = seen.states.iter().filter(|state| ACCUSATIONS.contains(state));
                assert!(accused.copied().collect::<BTreeSet<_>>().is_subset(&states), "{}", context());
                assert!(full.sources.is_empty() || seen.sources.is_subset(&sources), "{}", context());
                assert!(seen.released.is_subset(&full.released), "{}", context());
            }
        }
    }
    assert!(
        ACCUSATIONS.iter().all(|state| states_seen.contains(state)) && releases_seen > 0,
        "the clusters are too tame"
    );
}
