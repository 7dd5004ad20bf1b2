//! Prometheus metrics. A label's values come from a fixed list or from policies, never from objects,
//! unless the administrator asks for namespaces.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write as _,
    time::Duration,
};

use parking_lot::Mutex;
use prometheus_client::{
    encoding::{
        EncodeLabelValue, LabelValueEncoder,
        text::{encode, encode_registry},
    },
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use smol_str::SmolStr;

use crate::{
    admission::{Request, Verdict},
    object::Map,
};

pub const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct LabelValue(SmolStr);

impl EncodeLabelValue for LabelValue {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> std::fmt::Result {
        // The encoder does not escape, and a policy from a file can have any name.
        encoder.write_str(&self.0.replace(['"', '\\', '\n'], "_"))
    }
}

type Labelled<M, const N: usize> = Family<[(&'static str, LabelValue); N], M>;

pub struct Gauges<const N: usize = 1> {
    labels: [&'static str; N],
    family: Labelled<Gauge, N>,
    series: Mutex<BTreeSet<[SmolStr; N]>>,
}

impl<const N: usize> Gauges<N> {
    pub fn new(registry: &mut Registry, name: &str, labels: [&'static str; N], help: &str) -> Self {
        Self { labels, family: add_metric(registry, name, help, Family::default()), series: Mutex::default() }
    }

    fn key(&self, values: &[SmolStr; N]) -> [(&'static str, LabelValue); N] {
        std::array::from_fn(|i| (self.labels[i], LabelValue(values[i].clone())))
    }

    /// Sets these series and drops all others. A scrape never misses one that stays, which would reset an alert.
    pub fn replace_all(&self, wanted: BTreeMap<[SmolStr; N], i64>) {
        let mut series = self.series.lock();
        wanted.iter().for_each(|(values, value)| _ = self.family.get_or_create(&self.key(values)).set(*value));
        series
            .iter()
            .filter(|values| !wanted.contains_key(*values))
            .for_each(|gone| _ = self.family.remove(&self.key(gone)));
        *series = wanted.into_keys().collect();
    }
}

impl Gauges {
    pub fn set(&self, label: &str, value: i64) {
        let mut series = self.series.lock();
        self.family.get_or_create(&self.key(&[label.into()])).set(value);
        series.insert([label.into()]);
    }

    pub fn replace<L: AsRef<str>>(&self, series: impl IntoIterator<Item = (L, i64)>) {
        self.replace_all(series.into_iter().map(|(label, value)| ([label.as_ref().into()], value)).collect());
    }
}

/// A counter for each value of one label.
pub struct Counters {
    label: &'static str,
    family: Labelled<Counter, 1>,
}

impl Counters {
    fn new(registry: &mut Registry, name: &str, label: &'static str, help: &str) -> Self {
        Self { label, family: add_metric(registry, name, help, Family::default()) }
    }

    pub fn of_repair_writes(registry: &mut Registry) -> Self {
        Self::new(registry, "repair_writes", "outcome", "Patches sent by repair")
    }

    pub fn count(&self, value: &'static str) {
        self.family.get_or_create(&[(self.label, LabelValue(value.into()))]).inc();
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Anyone,
    Authorised,
}

pub struct Metrics {
    registry: Registry,
    /// What depends on sources, or names namespaces. A tenant who changes a copy could read the rest from these.
    guarded: Registry,
    admissions: Labelled<Counter, 2>,
    duration: Histogram,
    skips: Counters,
    refusals: Counters,
    repairs: Counters,
    pub index_objects: Gauges,
    pub index_unreadable: Gauges,
    pub index_stale_seconds: Gauges,
    pub policy_ready: Gauges,
    pub copies: Gauges,
    pub held_objects: Gauges,
    pub held_since: Gauges,
    pub namespace_copies: Gauges<2>,
    pub namespace_held_since: Gauges<2>,
    pub certificate_expiry: Gauges,
    pub secret_damaged: Gauges,
    pub unreachable: Gauge,
    pub repair_missed: Counter,
    pub repair_queue: Gauge,
    pub repair_backed_off: Gauge,
    pub leader: Gauge,
}

pub fn add_metric<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("kube_provenance");
        let mut guarded = Registry::with_prefix("kube_provenance");
        let r = &mut registry;
        let g = &mut guarded;
        let gauges = |r: &mut Registry, name, label, help| Gauges::new(r, name, [label], help);
        let buckets = Histogram::new(exponential_buckets(0.000_025, 4.0, 9));
        Self {
            admissions: add_metric(r, "admissions", "Reviews answered", Family::default()),
            duration: add_metric(r, "admission_duration_seconds", "From a review's last byte to its answer", buckets),
            skips: Counters::new(g, "skips", "reason", "Things that admission left out"),
            refusals: Counters::new(r, "refused_requests", "reason", "Requests answered with a 4xx"),
            repairs: Counters::of_repair_writes(r),
            index_objects: gauges(r, "index_objects", "resource", "Objects in the index"),
            index_unreadable: gauges(r, "index_unreadable_objects", "resource", "Objects that could not be decoded"),
            index_stale_seconds: gauges(r, "index_stale_seconds", "resource", "For how long a watch has been down"),
            policy_ready: gauges(r, "policy_ready", "policy", "1 if this replica serves the policy"),
            copies: gauges(g, "copies", "state", "Copies by state, on the leader"),
            held_objects: gauges(r, "held_objects", "agent", "Objects with an agent's finalizer, on the leader"),
            held_since: gauges(
                r,
                "held_since_timestamp_seconds",
                "agent",
                "The oldest deletion that an agent holds up",
            ),
            // Prometheus renames a label `namespace`, since its targets have one.
            namespace_copies: Gauges::new(
                g,
                "namespace_copies",
                ["object_namespace", "state"],
                "Copies that are not healthy",
            ),
            namespace_held_since: Gauges::new(
                g,
                "namespace_held_since_timestamp_seconds",
                ["object_namespace", "agent"],
                "The oldest deletion that an agent holds up",
            ),
            certificate_expiry: gauges(r, "certificate_expiry_timestamp_seconds", "certificate", "End of validity"),
            secret_damaged: gauges(r, "secret_damaged", "secret", "1 if this replica cannot load the Secret"),
            unreachable: add_metric(
                r,
                "unreachable",
                "1 if the leader finds that the API server does not call us",
                Gauge::default(),
            ),
            repair_missed: add_metric(r, "repair_missed", "Changes that only the safety net found", Counter::default()),
            repair_queue: add_metric(r, "repair_queue", "Objects that repair has yet to patch", Gauge::default()),
            repair_backed_off: add_metric(
                r,
                "repair_backed_off",
                "Objects that repair has backed off from",
                Gauge::default(),
            ),
            leader: add_metric(r, "leader", "1 if this replica holds the Lease", Gauge::default()),
            registry,
            guarded,
        }
    }

    pub fn render(&self, audience: Audience) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        if audience == Audience::Authorised {
            encode_registry(&mut text, &self.guarded).ok();
        }
        encode(&mut text, &self.registry).ok();
        text
    }

    pub fn count_admission(&self, policy: &str, outcome: &'static str) {
        self.admissions
            .get_or_create(&[("policy", LabelValue(policy.into())), ("outcome", LabelValue(outcome.into()))])
            .inc();
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.refusals.count(reason);
    }

    pub fn count_repair(&self, outcome: &'static str) {
        self.repairs.count(outcome);
    }

    /// Returns the `outcome` label that the verdict was counted under, or that it was not.
    pub fn count_verdict(&self, request: &Request, verdict: &Verdict, took: Duration) -> &'static str {
        let Verdict { decision, rehearsal, .. } = verdict;
        if request.is_probe() && decision.agent.is_none() {
            return "probed";
        }
        let is_as_stored = || match request.objects() {
            Some((object, Some(old))) => Map::BOTH.iter().all(|&map| decision.keys_of(object, map) == old.keys(map)),
            _ => false,
        };
        let outcome = match (&decision.agent, decision.changes_anything()) {
            (_, false) if rehearsal.is_some() => "observed",
            (_, false) => "unchanged",
            (Some(_), true) if decision.keys.is_some() && is_as_stored() => "restored",
            (Some(_), true) => "marked",
            (None, true) if verdict.is_stamp => "repaired",
            (None, true) if decision.keys.is_none() => "marked",
            (None, true) => "reset",
        };
        let entry = verdict.writers_entry().or(decision.entries.first());
        self.count_admission(entry.and_then(|entry| entry.policies.first()).map_or("", SmolStr::as_str), outcome);
        for skip in &decision.skips {
            self.skips.count(skip.as_str());
        }
        self.duration.observe(took.as_secs_f64());
        outcome
    }
}
