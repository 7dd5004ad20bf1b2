//! The keys that mean something to Kubernetes or to another tool, and that we are therefore slow to touch.

use std::sync::LazyLock;

use super::{patterns::Patterns, profile};
use crate::object::names;

/// Keys that make an object belong to something, or make a tool act on it.
const OWNERSHIP_KEYS: [&str; 16] = [
    "kubernetes.io/*",
    "*.kubernetes.io/*",
    "k8s.io/*",
    "*.k8s.io/*",
    "argocd.argoproj.io/*",
    "*.toolkit.fluxcd.io/*",
    "fluxcd.io/*",
    "helm.sh/*",
    "*.helm.sh/*",
    "objectset.rio.cattle.io/*",
    "configmanagement.gke.io/*",
    "configsync.gke.io/*",
    "clustersecret.io*",
    "*hnc.x-k8s.io/*",
    "accurate.cybozu.com/*",
    "vcluster.loft.sh/*",
];

/// Annotations whose values the API server checks, converts or holds immutable. Adding one can fail a write.
const VALIDATED_KEYS: [&str; 15] = [
    "container.apparmor.security.beta.kubernetes.io/*",
    "*seccomp.security.alpha.kubernetes.io/*",
    "controller.kubernetes.io/pod-deletion-cost",
    "scheduler.alpha.kubernetes.io/tolerations",
    "kubernetes.io/config.mirror",
    "kubernetes.io/ingress.class",
    "kubernetes.io/service-account.*",
    "service.kubernetes.io/topology-*",
    "service.beta.kubernetes.io/load-balancer-source-ranges",
    "volume.beta.kubernetes.io/storage-class",
    "deprecated.daemonset.template.generation",
    "deprecated.deployment.rollback.to",
    "autoscaling.alpha.kubernetes.io/*",
    "pod.*.kubernetes.io/init-container*",
    "non-convertible.kubernetes.io*",
];

/// Keys that Kubernetes' own controllers and admission plugins rewrite, or take as an order.
const ACTED_ON_KEYS: [&str; 27] = [
    "kubernetes.io/enforce-mountable-secrets",
    "kubernetes.io/legacy-token-*",
    "kubernetes.io/limit-ranger",
    "kubernetes.io/service-name",
    "deployment.kubernetes.io/*",
    "pv.kubernetes.io/*",
    "volume.kubernetes.io/*",
    "volume.beta.kubernetes.io/*",
    "endpoints.kubernetes.io/*",
    "endpointslice.kubernetes.io/*",
    "service.kubernetes.io/headless",
    "service.kubernetes.io/service-proxy-name",
    "control-plane.alpha.kubernetes.io/leader",
    "controller.kubernetes.io/hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/*",
    "resource.kubernetes.io/*",
    "apiserver.kubernetes.io/identity",
    "rbac.authorization.kubernetes.io/autoupdate",
    "topology.kubernetes.io/*",
    "*.image-policy.k8s.io/*",
    "pod-template-hash",
    "pod-template-generation",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
];

pub fn is_acted_on(key: &str) -> bool {
    static ACTED_ON: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(ACTED_ON_KEYS));
    ACTED_ON.matches(key)
}

pub fn is_validated(key: &str) -> bool {
    static VALIDATED: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(VALIDATED_KEYS));
    VALIDATED.matches(key)
}

/// The marker of a copier that has no profile.
const HNC_MARKER: &str = "hnc.x-k8s.io/inherited-from";

/// Each pattern for keys that a wildcard gets only by asking for them.
fn protected_patterns() -> impl Iterator<Item = &'static str> {
    let control_keys = profile::BUILT_IN.iter().flat_map(|(_, profile)| &profile.own_keys).map(String::as_str);
    control_keys.chain(OWNERSHIP_KEYS).chain(ACTED_ON_KEYS)
}

fn is_protected(key: &str) -> bool {
    static PROTECTED: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(protected_patterns()));
    PROTECTED.matches(key)
}

/// Whether a copier leaves this key on its copies. On another object it would tell of a copy that was never made.
pub fn is_marker(key: &str) -> bool {
    static MARKERS: LazyLock<Patterns> = LazyLock::new(|| {
        let of_profiles = profile::BUILT_IN.iter().flat_map(|(_, profile)| profile.markers());
        Patterns::new(of_profiles.map(String::as_str).chain([HNC_MARKER]))
    });
    MARKERS.matches(key)
}

/// `helm.sh` of `*.helm.sh/*`. `None` for a pattern that stands for less than a whole prefix.
fn prefix_of(pattern: &str) -> Option<&str> {
    Some(pattern.strip_suffix("/*")?.trim_start_matches(['*', '.']))
}

/// A list under `propagate` or `remove`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyList {
    pub patterns: Patterns,
    /// For each wildcard that spells out a tool's prefix: itself, and the keys under that prefix.
    asking: Vec<(Patterns, Patterns)>,
}

impl KeyList {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Self {
        let asking = patterns.iter().map(S::as_ref).map(|pattern| {
            let is_spelled_out = |protected: &&str| prefix_of(protected).is_some_and(|prefix| pattern.contains(prefix));
            (Patterns::new([pattern]), Patterns::new(protected_patterns().filter(is_spelled_out)))
        });
        Self { patterns: Patterns::new(patterns), asking: asking.filter(|(_, under)| !under.is_empty()).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// An exact name gets any key but ours. A wildcard gets a protected key only if it spells out the key's prefix,
    /// and even then no marker, no embedded manifest, and nothing that Kubernetes checks or obeys.
    pub fn selects(&self, key: &str) -> bool {
        let by_wildcard = || self.patterns.matches(key) && (!is_protected(key) || self.asks_for(key));
        !names::is_ours(key) && (self.patterns.names_exactly(key) || by_wildcard())
    }

    fn asks_for(&self, key: &str) -> bool {
        self.asking.iter().any(|(wildcard, under_prefix)| wildcard.matches(key) && under_prefix.matches(key))
            && !(is_marker(key) || is_acted_on(key) || is_validated(key) || names::bears_data(key))
    }
}

/// A tool's prefix that the wildcard seems to be meant for, as `replicator.*` does, and does not spell out.
pub fn prefix_missed_by(pattern: &str) -> Option<&'static str> {
    let list = KeyList::new(&[pattern]);
    let is_missed = |prefix: &&str| list.patterns.matches(&format!("{prefix}/q")) && !pattern.contains(prefix);
    let is_aimed = pattern.contains(char::is_alphanumeric);
    protected_patterns().filter_map(prefix_of).find(is_missed).filter(|_| is_aimed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLICATE_TO: &str = "replicator.v1.mittwald.de/replicate-to";

    #[test]
    fn a_wildcard_that_spells_out_a_tools_prefix_gets_its_keys() {
        for (pattern, key) in [
            ("replicator.v1.mittwald.de/*", REPLICATE_TO),
            ("replicator.v1.mittwald.de/replicate-t?", REPLICATE_TO),
            ("helm.sh/*", "helm.sh/resource-policy"),
            ("*helm.sh/*", "meta.helm.sh/release-name"),
            ("app.kubernetes.io/*", "app.kubernetes.io/managed-by"),
            ("kustomize.toolkit.fluxcd.io/*", "kustomize.toolkit.fluxcd.io/prune"),
            ("cert-manager.io/*", "cert-manager.io/allow-direct-injection"),
        ] {
            assert!(KeyList::new(&[pattern]).selects(key), "{pattern}");
        }
    }

    #[test]
    fn a_wildcard_that_does_not_spell_the_prefix_out_gets_none() {
        assert!(!KeyList::new(&["*", "replicator.*", "*/replicate-to", "helm.sh/*"]).selects(REPLICATE_TO));
    }

    #[test]
    fn no_wildcard_gets_a_marker_a_manifest_or_what_kubernetes_obeys() {
        for key in [
            "replicator.v1.mittwald.de/replicated-from-version",
            "replicator.v1.mittwald.de/replicate-from",
            "kubectl.kubernetes.io/last-applied-configuration",
            "kapp.k14s.io/original",
            "objectset.rio.cattle.io/applied",
            "deployment.kubernetes.io/revision",
            "kubernetes.io/ingress.class",
            HNC_MARKER,
            names::RECORD,
        ] {
            let pattern = format!("{}/*", key.split_once('/').unwrap().0);
            assert!(!KeyList::new(&[pattern]).selects(key), "{key}");
        }
    }

    #[test]
    fn every_key_by_which_a_profile_finds_a_source_is_a_marker() {
        for locator in crate::policy::KNOWN_COPIERS.iter().flat_map(|copier| &copier.profile.locators) {
            for marker in locator.pointers().chain(&locator.when).filter(|marker| is_protected(&marker.key)) {
                assert!(is_marker(&marker.key), "{}", marker.key);
            }
        }
    }
}
