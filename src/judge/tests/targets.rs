//! Copies that should be there and are not, and names that several sources want.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::{
    judge::Targets,
    object::{Address, NamespaceList, PatternMatch, Syntax},
    testing::copiers,
};

const PUSHING: [&str; 6] = ["push", "reflector", "config-syncer", "cluster-secret", "accurate", "trust-manager"];

fn model(name: &str) -> Model {
    let mut model = copiers::named(name);
    if name == "trust-manager" {
        *model.rule_mut() = merged(model.rule_mut(), json!({"spec": {"target": {"secret": {"key": "ca.crt"}}}}));
    }
    model
}

/// The findings for what is at the address, with their rivals among all sources, and for what is missing there.
fn judged(snapshot: &Snapshot, address: &Address) -> (Vec<Finding>, Option<Finding>) {
    let mut present = snapshot
        .get(address)
        .map(|copy| findings(&Operators::of(snapshot), copy, Depth::Cluster).0)
        .unwrap_or_default();
    let missing = Targets::of(snapshot).judge(address, &mut present);
    (present, missing)
}

/// As `secrets team/x NoCopy`.
fn missing(objects: &[Value]) -> Vec<String> {
    let snapshot = cluster(objects);
    let describe = |address| Some(format!("{address} {}", codes(&judged(&snapshot, address).1?).join("+")));
    Targets::of(&snapshot).in_namespace("").addresses.iter().filter_map(describe).collect()
}

fn rival_for(name: &str) -> Value {
    let metadata = json!({"namespace": "other", "name": name, "uid": "rival", "resourceVersion": "3"});
    annotated(&secret(metadata), json!({REPLICATE_TO: "team"}))
}

#[test]
fn a_copy_is_missing_only_for_a_tool_that_would_make_it_unasked() {
    for name in copiers::all().into_iter().map(|model| model.name) {
        let expected = Vec::from_iter(PUSHING.contains(&name).then(|| format!("secrets team/{name} NoCopy")));
        assert_eq!(missing(&model(name).existing()), expected, "{name}");
    }
}

#[test]
fn nothing_is_missing_where_the_copy_is_or_the_source_excludes_the_namespace() {
    for mut model in PUSHING.map(model) {
        assert_eq!(missing(&[model.existing(), vec![model.copy.clone()]].concat()), [""; 0], "{}", model.name);
        model.narrow();
        assert_eq!(missing(&model.existing()), [""; 0], "{}", model.name);
    }
}

#[test]
fn nothing_is_missing_from_a_namespace_that_is_being_deleted() {
    let mut model = model("push");
    model.objects[0]["metadata"]["deletionTimestamp"] = copiers::CREATED.into();
    assert_eq!(missing(&model.existing()), [""; 0]);
}

#[test]
fn a_copy_is_missing_where_another_object_has_its_name() {
    let own = secret(json!({"namespace": "team", "name": "push", "uid": "own"}));
    assert_eq!(missing(&[model("push").existing(), vec![own]].concat()), ["secrets team/push NameTaken"]);
}

#[test]
fn a_name_without_a_copy_can_be_in_conflict_too() {
    let objects = [model("push").existing(), vec![rival_for("push")]].concat();
    assert_eq!(missing(&objects), ["secrets team/push NoCopy+SeveralSourcesTarget"]);
}

#[test]
fn a_rule_that_is_not_understood_is_a_doubt_and_no_missing_copy() {
    let mut model = model("push");
    *model.rule_mut() =
        annotated(model.rule_mut(), json!({"replicator.v1.mittwald.de/replicate-to-matching": "rank>1"}));
    assert_eq!(missing(&model.existing()), [""; 0]);
    assert_eq!(Targets::of(&cluster(&model.existing())).in_namespace("").doubts.len(), 1);
}

#[test]
fn any_copy_with_a_live_source_is_in_conflict_with_a_push_of_its_name() {
    let has_recorded_source = |model: &Model| model.source().is_some() && model.evidence.is_some();
    for model in copiers::all().into_iter().filter(has_recorded_source).map(recorded) {
        let pusher = policy("pusher", &replicator(json!({})));
        let more =
            vec![policy(model.name, &model.spec), pusher, key_secret(), model.copy.clone(), rival_for(model.name)];
        let objects = [model.existing(), more].concat();
        let snapshot = cluster(&objects);
        let among_all = judged(&snapshot, &metadata_of(&model.copy).address("secrets")).0;
        for findings in [findings_in(&snapshot, &model.copy), among_all] {
            assert_eq!(findings[0].states()[..], [State::Conflict], "{}", model.name);
        }
        assert!(summaries(&snapshot.world, &model.copy)[0].states.contains(&State::Conflict), "{}", model.name);
    }
}

#[test]
fn a_source_that_has_let_go_is_no_rival() {
    let mut model = recorded(model("push"));
    model.narrow();
    assert!(!finding_among(&model, &[rival_for("push")]).verdict.is(State::Conflict));
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_list_matches_no_name_outside_its_prefixes(
        syntax in select(vec![Syntax::Whole, Syntax::GoAnchored, Syntax::DotNet, Syntax::PythonPrefix, Syntax::Names]),
        parts in prop::collection::vec(select(vec!["a", "b", "ab", "-", ".", "*", "+", "?", "|", ",", "^", "$", "(b)", "[ab]", "{0}", "(?i)", "A"]), 0..6),
        name in "[ab-]{1,3}",
    ) {
        let list = NamespaceList::compile(syntax, parts.concat().into());
        let is_excluded = matches!(list.matches(&name), PatternMatch::NoMatch | PatternMatch::Rejected);
        prop_assert!(is_excluded || list.prefixes().iter().any(|prefix| name.starts_with(prefix)));
    }
}
