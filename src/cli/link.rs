//! One step from a copy to its source, and the ways to print a list of them.

use std::{fmt, ops::Deref};

use console::style;
use serde::{Serialize, Serializer};
use smol_str::SmolStr;

use super::{
    survey::Consumer,
    terminal::{self, NONE, clean},
};
use crate::{
    decision::Decision,
    judge::{Cause, Finding, Lead, State},
    object::{Address, Kind, Map, Object, group_of},
    record::{Evidence, Source},
};

/// An object, as JSON output names it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reference {
    source: Source,
    /// It should exist and does not, so it has no uid.
    pub is_missing: bool,
}

/// A cluster's id, empty for the current one, and an address in it.
pub type Place = (SmolStr, Address);

impl Serialize for Reference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Source { api_version, kind, namespace, name, uid, cluster, .. } = &self.source;
        let always = [("apiVersion", api_version), ("kind", kind), ("namespace", namespace), ("name", name)];
        let optional =
            [(!self.is_missing).then_some(("uid", uid)), (!cluster.is_empty()).then_some(("cluster", cluster))];
        serializer.collect_map(always.into_iter().chain(optional.into_iter().flatten()))
    }
}

impl From<Source> for Reference {
    fn from(source: Source) -> Self {
        Self { source, is_missing: false }
    }
}

impl Deref for Reference {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.source
    }
}

impl Reference {
    pub fn of(kind: &Kind, object: &Object) -> Self {
        let name = if object.name.is_empty() { &object.generate_name } else { &object.name };
        Source::new(kind, &object.namespace, name, &object.uid).into()
    }

    pub fn missing(kind: &Kind, address: &Address) -> Self {
        Self { source: Source::new(kind, &address.namespace, &address.name, &SmolStr::default()), is_missing: true }
    }

    /// For one that was found in this cluster, unless it says that it is in another.
    pub fn place_in(&mut self, cluster: &SmolStr) {
        if self.source.cluster.is_empty() {
            self.source.cluster = cluster.clone();
        }
    }

    /// The same name in two clusters is two objects.
    pub fn place(&self) -> Place {
        (self.cluster.clone(), self.address())
    }

    /// As `kubectl get -o name` prints it.
    pub fn kubectl_name(&self) -> String {
        let kind = crate::object::resource_name(&self.kind.to_lowercase(), group_of(&self.api_version));
        format!("{kind}/{}", self.name)
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub object: Reference,
    pub source: Option<Reference>,
    pub agent: Option<SmolStr>,
    pub evidence: Option<Evidence>,
    pub states: Vec<State>,
    #[serde(rename = "reasons", serialize_with = "as_reasons")]
    pub causes: Vec<Cause>,
    /// Where there is no `source`: objects that may be it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub possible_sources: Vec<Reference>,
    /// In a conflict: all the sources that target the name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rivals: Vec<Reference>,
    #[serde(skip)]
    pub lead: Option<Lead>,
    #[serde(skip)]
    pub way_to_source: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<Finalizer>,
    /// What observing policies would do.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub would_change: Vec<String>,
    /// Set if they were asked for, and are known for this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumers: Option<Vec<Consumer>>,
    /// What excuses its states in an audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Excuse>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Excuse {
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

/// A code for programs, as in a Kubernetes condition, and the same in words.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reason {
    pub code: &'static str,
    pub message: String,
    /// The command or the field that mends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Reason {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), remedy: None }
    }

    pub fn mended_by(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl From<&Cause> for Reason {
    fn from(cause: &Cause) -> Self {
        Self::new(cause.code(), cause.to_string())
    }
}

fn as_reasons<S: Serializer>(causes: &[Cause], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(causes.iter().map(Reason::from))
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finalizer {
    pub name: SmolStr,
    pub waiting_for: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Name,
}

impl Link {
    pub fn with(self, finding: Finding) -> Self {
        Self {
            states: finding.states(),
            rivals: finding.rivals().iter().cloned().map(Into::into).collect(),
            source: finding.source.map(Into::into),
            possible_sources: finding.possible_sources.into_iter().map(Into::into).collect(),
            agent: finding.agent,
            evidence: finding.evidence,
            causes: finding.causes,
            lead: finding.lead,
            way_to_source: finding.way_to_source,
            ..self
        }
    }

    /// For a link that was found in another cluster than the current one.
    pub fn place_in(&mut self, cluster: &SmolStr) {
        let references = [&mut self.object]
            .into_iter()
            .chain(&mut self.source)
            .chain(&mut self.possible_sources)
            .chain(&mut self.rivals);
        references.for_each(|reference| reference.place_in(cluster));
    }

    pub fn needs_attention(&self) -> bool {
        self.exception.is_none() && self.states.iter().any(|state| self.is_trouble(*state))
    }

    /// Nobody can mend the lack of a mark that we leave off on purpose.
    pub fn is_trouble(&self, state: State) -> bool {
        let is_on_purpose = self.causes.iter().any(|cause| matches!(cause, Cause::MarksLeftOff(_)));
        !(state.is_healthy() || (state == State::Unmarked && is_on_purpose))
    }

    pub fn is_in_any(&self, states: &[State]) -> bool {
        self.states.iter().any(|state| states.contains(state))
    }

    pub fn states_text(&self) -> String {
        self.states.iter().map(|state| state.as_str()).collect::<Vec<_>>().join(",")
    }

    pub fn coloured_states(&self) -> String {
        match self.states_text() {
            text if text.is_empty() => NONE.into(),
            text if self.exception.is_some() => format!("{text} (excepted)"),
            text if self.needs_attention() => style(text).yellow().to_string(),
            text => style(text).green().to_string(),
        }
    }
}

/// What `after` does to the object and `before` does not, such as `+label tier`.
pub fn changes(object: &Object, before: &Decision, after: &Decision) -> Vec<String> {
    let mut changes = Vec::new();
    for map in Map::BOTH {
        let keys = before.keys_of(object, map).changes_to(after.keys_of(object, map));
        changes.extend(
            keys.map(|(key, value)| format!("{}{} {key}", if value.is_some() { '+' } else { '-' }, map.noun())),
        );
    }
    let (before, after) = (before.finalizers_of(object), after.finalizers_of(object));
    changes.extend(after.iter().filter(|name| !before.contains(name)).map(|name| format!("+finalizer {name}")));
    changes.extend(before.iter().filter(|name| !after.contains(name)).map(|name| format!("-finalizer {name}")));
    changes
}

/// A table if there is no format.
pub fn render(links: &[Link], format: Option<Format>) -> anyhow::Result<String> {
    #[derive(Serialize)]
    struct Items<'a> {
        items: &'a [Link],
    }
    Ok(match format {
        Some(Format::Json) => serde_json::to_string_pretty(&Items { items: links })? + "\n",
        Some(Format::Yaml) => terminal::yaml(&Items { items: links })?,
        Some(Format::Name) => {
            let mut objects: Vec<_> = links.iter().map(|link| &link.object).collect();
            objects.dedup();
            if objects.iter().any(|object| object.namespace != objects[0].namespace) {
                terminal::note("warning", "these names are from several namespaces; -o json shows which");
            }
            if objects.iter().any(|object| !object.cluster.is_empty()) {
                terminal::note("warning", "some of these names are from other clusters; -o json shows which");
            }
            objects.iter().map(|object| format!("{}\n", clean(&object.kubectl_name()))).collect()
        }
        _ if links.is_empty() => String::new(),
        _ => table(links, format.is_some()),
    })
}

fn table(links: &[Link], is_wide: bool) -> String {
    let has_rehearsal = links.iter().any(|link| !link.would_change.is_empty());
    let cell = |text: &str| if text.is_empty() { NONE.into() } else { clean(text).into_owned() };
    let spans_clusters = links.iter().any(|link| !link.object.cluster.is_empty());
    let mut header = Vec::from_iter(spans_clusters.then_some("CLUSTER"));
    header.extend(["NAMESPACE", "NAME", "SOURCE", "AGENT", "EVIDENCE", "STATE"]);
    header.extend(["SOURCE UID", "SOURCE VERSION"].into_iter().filter(|_| is_wide));
    header.extend(has_rehearsal.then_some("WOULD CHANGE"));
    header.extend(is_wide.then_some("REASON"));
    let row = |link: &Link| {
        let source = link.source.clone().unwrap_or_default();
        let mut row = Vec::from_iter(spans_clusters.then(|| cell(&link.object.cluster)));
        row.extend([
            cell(&link.object.namespace),
            cell(&link.object.kubectl_name()),
            cell(&source.to_string()),
            cell(link.agent.as_deref().unwrap_or_default()),
            cell(link.evidence.map_or("", Evidence::as_str)),
            link.coloured_states(),
        ]);
        row.extend([cell(&source.uid), cell(&source.version)].into_iter().filter(|_| is_wide));
        row.extend(has_rehearsal.then(|| cell(&link.would_change.join(", "))));
        row.extend(is_wide.then(|| cell(&link.causes.first().map(ToString::to_string).unwrap_or_default())));
        row
    };
    let header = header.into_iter().map(String::from).collect();
    terminal::table(&[header].into_iter().chain(links.iter().map(row)).collect::<Vec<_>>())
}
