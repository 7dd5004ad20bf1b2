//! An audit as ClusterReports of openreports.io, which Policy Reporter shows. A namespace's Report would tell
//! its tenants the sources.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::report::{Report, Standing, why};
use crate::{
    cli::{
        output::states_text,
        terminal::{self, clean},
    },
    judge::{Link, Reference},
    object::names::PRODUCT,
};

/// Of results as JSON, in one report. `kubectl apply` keeps a copy of that in an annotation of at most 256 KiB.
const MOST_BYTES: usize = 200 << 10;
const LONGEST_TEXT: usize = 2000;
/// By this label `kubectl apply --prune` finds the reports of an earlier audit that had more.
const SCOPE_LABEL: &str = "audit.kube-provenance.io/scope";
/// No namespace has a dot in its name.
const ALL_NAMESPACES: &str = "all.namespaces";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Pass,
    Fail,
    Warn,
    Error,
    Skip,
}

#[derive(Serialize)]
struct Entry {
    source: &'static str,
    policy: &'static str,
    rule: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    result: Outcome,
    message: String,
    timestamp: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClusterReport {
    api_version: &'static str,
    kind: &'static str,
    metadata: Value,
    source: &'static str,
    summary: BTreeMap<Outcome, usize>,
    results: Vec<Entry>,
}

/// YAML documents: at least one, and as many as it takes for each to be stored.
pub fn render(report: &Report<'_>) -> anyhow::Result<String> {
    let gaps = report.gaps().into_iter().map(|gap| about_audit(report, "incomplete", Outcome::Error, &gap));
    let notes = report
        .narrowing()
        .into_iter()
        .chain(report.notes())
        .map(|note| about_audit(report, "note", Outcome::Skip, &note));
    let copies = report.copies().map(|link| about_copy(report, link));
    let mut documents = Vec::new();
    let mut part = Vec::new();
    let mut bytes = 0;
    for entry in gaps.chain(notes).chain(copies) {
        let size = size_as_applied(&entry)?;
        if bytes + size > MOST_BYTES {
            documents.push(document(report, documents.len() + 1, std::mem::take(&mut part))?);
            bytes = 0;
        }
        bytes += size;
        part.push(entry);
    }
    documents.push(document(report, documents.len() + 1, part)?);
    Ok(documents.join("---\n"))
}

/// Go's JSON takes six bytes for each of a few characters.
fn size_as_applied(entry: &Entry) -> anyhow::Result<usize> {
    let json = serde_json::to_string(entry)?;
    Ok(json.len() + 5 * json.matches(['<', '>', '&', '\u{2028}', '\u{2029}']).count() + 1)
}

fn document(report: &Report<'_>, number: usize, results: Vec<Entry>) -> anyhow::Result<String> {
    let (name, scope) = match report.namespace {
        "" => (format!("{PRODUCT}-{number}"), ALL_NAMESPACES),
        namespace => (format!("{PRODUCT}.{namespace}-{number}"), namespace),
    };
    let outcomes = [Outcome::Pass, Outcome::Fail, Outcome::Warn, Outcome::Error, Outcome::Skip];
    terminal::yaml(&ClusterReport {
        api_version: "openreports.io/v1alpha1",
        kind: "ClusterReport",
        metadata: json!({"name": name, "labels": {"app.kubernetes.io/managed-by": PRODUCT, SCOPE_LABEL: scope}}),
        source: PRODUCT,
        summary: outcomes.map(|it| (it, results.iter().filter(|entry| entry.result == it).count())).into(),
        results,
    })
}

fn about_audit(report: &Report<'_>, rule: &str, result: Outcome, message: &str) -> Entry {
    Entry {
        source: PRODUCT,
        policy: "audit",
        rule: rule.into(),
        category: None,
        result,
        message: bounded(message),
        timestamp: json!({"seconds": report.time().as_second(), "nanos": 0}),
        resources: Vec::new(),
        properties: BTreeMap::new(),
    }
}

fn about_copy(report: &Report<'_>, link: &Link) -> Entry {
    let result = match report.standing(link) {
        Standing::Fails => Outcome::Fail,
        Standing::NotJudged => Outcome::Error,
        Standing::Tolerated => Outcome::Warn,
        Standing::Excepted => Outcome::Skip,
        Standing::Healthy => Outcome::Pass,
    };
    let finding = link.finding.as_ref();
    let properties = [
        ("source", link.source_in_words()),
        ("agent", finding.and_then(|it| it.agent.as_deref()).map(Into::into)),
        ("evidence", finding.and_then(|it| it.evidence).map(|it| it.as_str().into())),
    ];
    // Policy Reporter tells results apart by name, uid and message, and a missing copy has no uid.
    let message = format!("{}: {}", link.object, why(link));
    Entry {
        policy: "copies",
        category: link.copier().map(|name| bounded(name)),
        resources: vec![resource(&link.object)],
        properties: properties.into_iter().filter_map(|(key, value)| Some((key, bounded(&value?)))).collect(),
        ..about_audit(report, &states_text(link), result, &message)
    }
}

fn resource(Reference { api_version, kind, namespace, name, uid, .. }: &Reference) -> Value {
    let fields = [("apiVersion", api_version), ("kind", kind), ("namespace", namespace), ("name", name), ("uid", uid)];
    fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(field, value)| (field, bounded(value))).collect()
}

fn bounded(text: &str) -> String {
    console::truncate_str(&clean(text), LONGEST_TEXT, "...").chars().take(LONGEST_TEXT).collect()
}
