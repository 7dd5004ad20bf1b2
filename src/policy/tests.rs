//! What compiles, and what is refused with which field.

use serde_json::{Value, json};

use crate::{
    object::{Catalog, names},
    policy::{self, profile},
    testing::*,
};

#[test]
fn every_built_in_profile_is_a_valid_custom_one() {
    let catalog = Catalog { is_partial: true, ..Catalog::default() };
    assert_eq!(profile::BUILT_IN.len(), profile::FILES.len());
    for (name, text) in profile::FILES {
        let custom: Value = serde_saphyr::from_str(text).unwrap();
        let source = (name == "owner").then(|| json!({"resource": "widgets.example.org"})).unwrap_or(json!({}));
        let spec = json!({"profile": "custom", "custom": custom, "agent": {"users": ["u"]}, "source": source});
        assert_eq!(policy::compile("p", &spec, &catalog).problems, [], "{name}");
    }
}

fn describing(more: Value) -> Value {
    let described = merged(&json!({"resource": "widgets.example.org"}), more);
    let custom = json!({"resources": ["secrets"], "locators": [{"by": "agent"}], "customResources": [described]});
    json!({"profile": "custom", "custom": custom})
}

#[test]
fn what_is_unsafe_or_impossible_is_a_problem() {
    let catalog = Catalog { is_partial: true, ..Catalog::default() };
    for (more, field) in [
        (json!({"agent": {"users": []}}), "spec.agent"),
        (json!({"agent": {"name": "Not.A.Label"}}), "spec.agent.name"),
        (json!({"agent": {"groups": ["system:serviceaccounts"]}}), "spec.agent.groups[0]"),
        (
            json!({"template": {"metadata": {"annotations": {REPLICATE_TO: "x"}}}}),
            "spec.template.metadata.annotations.",
        ),
        (json!({"template": {"metadata": {"labels": {names::LATEST: "x"}}}}), "spec.template.metadata.labels."),
        (json!({"propagate": {"annotations": [LAST_APPLIED]}}), "spec.propagate.annotations[0]"),
        (json!({"remove": {"labels": ["a*"]}, "objectSelector": {"matchLabels": {"ab": "c"}}}), "spec.remove.labels"),
        (json!({"profile": "amalthea", "remove": {"labels": ["a"]}}), "spec.remove.labels"),
        (json!({"profile": "kapp", "propagate": {"labels": ["a"]}}), "spec.propagate"),
        (json!({"source": {"templatePath": "data"}}), "spec.source.templatePath"),
        (
            json!({"finalizer": {"references": [{"from": "pods", "to": "secrets", "namePath": "a..b"}]}}),
            "spec.finalizer.references[0].namePath",
        ),
        (
            json!({"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}),
            "spec.namespaceSelector",
        ),
        (
            json!({"profile": "custom", "custom": {"resources": ["secrets"], "locators": [{"by": "reference"}]}}),
            "spec.custom.locators[0].namespace",
        ),
        (json!({"agent": {"excludeNamespaces": ["a", "("]}}), "spec.agent.excludeNamespaces[1]"),
        (describing(json!({"resource": "secrets"})), "spec.custom.customResources[0].resource"),
        (describing(json!({"writes": [{"name": "{spec.name"}]})), "spec.custom.customResources[0].writes[0].name"),
        (describing(json!({"reads": [{"key": "{spec.key}"}]})), "spec.custom.customResources[0].reads[0]"),
        (describing(json!({"pushes": [{"store": "s"}]})), "spec.custom.customResources[0].pushes[0]"),
    ] {
        let problems = policy::compile("p", &replicator(more), &catalog).problems;
        assert!(problems.iter().any(|problem| problem.field.starts_with(field)), "{field}: {problems:?}");
    }
}

fn with_patterns(profile: &str, more: Value) -> policy::Policy {
    let spec = merged(&json!({"profile": profile, "agent": {"users": ["u"]}}), more);
    policy::compile("p", &spec, &Catalog { is_partial: true, ..Catalog::default() })
}

#[test]
fn a_pattern_that_can_match_nothing_is_a_problem() {
    for (pattern, words) in [
        ("reconcile.external-secrets.io/*", "the policy's own copier"),
        ("replicator.v1.mittwald.de/replicated-*", "markers"),
        ("generate.kyverno.io/*", "markers"),
        ("batch.kubernetes.io/*", "acts on such keys"),
        ("kube-provenance.io/*", "reserved"),
        ("team, owner*", "no valid key"),
        ("a/b/*", "no valid key"),
        ("^team-.*$", "no valid key"),
    ] {
        let lists = json!({"propagate": {"annotations": ["a", pattern]}});
        let problems = with_patterns("external-secrets", lists).problems;
        let [problem] = problems.as_slice() else { panic!("{pattern}: {problems:?}") };
        assert!(problem.field == "spec.propagate.annotations[1]" && problem.message.contains(words), "{problem}");
    }
}

#[test]
fn a_pattern_that_can_match_something_is_taken_without_a_word() {
    let patterns = [
        "*",
        "*/*",
        "*/team",
        "team-?",
        "example.com*",
        "helm.sh/*",
        "*.toolkit.fluxcd.io/*",
        "replicator.v1.mittwald.de/*",
        REPLICATE_TO,
    ];
    let policy = with_patterns("external-secrets", json!({"propagate": {"annotations": patterns}}));
    assert_eq!((policy.problems, policy.warnings), (vec![], vec![]));
}

#[test]
fn what_is_asked_in_vain_gets_a_warning() {
    for (profile, more, words) in [
        (
            "external-secrets",
            json!({"propagate": {"annotations": ["replicator.*"]}}),
            "no key under replicator.v1.mittwald.de/",
        ),
        (
            "external-secrets",
            json!({"propagate": {"labels": [REPLICATE_TO]}}),
            "it reads is the annotation replicator.v1.mittwald.de/replicate-to",
        ),
        ("api-syncagent-related", json!({"backfill": true}), "only as its copier writes it"),
        (
            "external-secrets",
            json!({"propagate": {"labels": ["a/b"]}, "remove": {"labels": ["a/*"]}}),
            "reaches no copy",
        ),
        ("external-secrets", json!({"propagate": {"labels": ["replicator.v1.mittwald.de/*"]}}), "reads no labels"),
        ("accurate", json!({"mode": "debug"}), "no plain keys"),
    ] {
        let warnings = with_patterns(profile, more).warnings;
        assert!(matches!(warnings.as_slice(), [warning] if warning.contains(words)), "{warnings:?}");
    }
}

fn problem_fields(locator: Value) -> Vec<String> {
    let spec = json!({"profile": "custom", "agent": {"users": ["u"]}, "custom": {"resources": ["secrets"], "locators": [locator]}});
    let problems = policy::compile("p", &spec, &Catalog { is_partial: true, ..Catalog::default() }).problems;
    problems.iter().map(|problem| problem.field.replace("spec.custom.locators[0].", "")).collect()
}

#[test]
fn a_locator_is_refused_a_field_that_its_method_does_not_read() {
    let marker = json!({"label": "x"});
    for (locator, field) in [
        (json!({"by": "agent", "uid": marker}), "uid"),
        (json!({"by": "reference", "namespace": marker, "scope": "sameNamespace"}), "namespace"),
        (json!({"by": "reference", "namespace": marker, "uid": marker, "proof": "agent"}), "proof"),
        (json!({"by": "reference", "namespace": marker, "narrows": [{}]}), "narrows"),
        (json!({"by": "reference", "scope": "allNamespaces", "uid": marker, "name": marker}), "name"),
        (json!({"by": "owner", "resource": "dbs.x.io", "owners": "any", "workloads": true}), "workloads"),
        (json!({"by": "remote", "cluster": marker, "name": marker, "permits": [{}]}), "permits"),
    ] {
        assert_eq!(problem_fields(locator), [field]);
    }
}

#[test]
fn a_locator_is_asked_for_the_field_that_its_method_needs() {
    for (locator, field) in [
        (json!({"by": "reference", "scope": "allNamespaces"}), "uid"),
        (json!({"by": "reference", "scope": "cluster"}), "resource"),
        (json!({"by": "sameName", "version": {"label": "x"}}), "permits"),
        (json!({"by": "owner", "resource": "imports.x.io", "namespacePath": "spec.from"}), "permits"),
        (json!({"by": "versionedName", "separator": "-v"}), "when"),
    ] {
        assert_eq!(problem_fields(locator), [field]);
    }
}

#[test]
fn every_built_in_profile_but_owner_is_a_known_copier() {
    assert_eq!(policy::KNOWN_COPIERS.len(), profile::FILES.len() - 1);
}
