//! Findings that someone has looked at and accepted, for a reason and perhaps for a time.

use std::cell::Cell;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::{Excuse, Link, State, Unseen};
use crate::record::Source;

/// All of the fields that are given must fit. The first four may have `*` and `?`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with a reason")]
pub struct Exception {
    kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// `namespace/name`, or the name of a cluster-scoped source.
    pub source: Option<String>,
    states: Option<Vec<State>>,
    pub reason: String,
    pub expires: Option<String>,
    /// The file, the line and the field.
    #[serde(skip)]
    pub place: String,
    #[serde(skip)]
    pub has_expired: bool,
    #[serde(skip)]
    is_used: Cell<bool>,
}

#[derive(Default)]
pub struct Exceptions(pub Vec<Exception>);

impl Exceptions {
    /// Set if each of the link's failures has an exception.
    pub fn excuse(&self, link: &Link, failures: &[State]) -> Option<Excuse> {
        if self.0.is_empty() {
            return None;
        }
        let sources: Vec<_> = link.source().into_iter().chain(link.rivals()).collect();
        let excuses: Vec<_> = failures.iter().map(|state| self.find(Some(&link.object), &sources, *state)).collect();
        excuses.into_iter().collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    /// Whoever accepts that any copy of a source is missing need not know where those should be.
    pub(super) fn accept(&self, unseen: &Unseen) -> bool {
        matches!(unseen, Unseen::TargetsOf(source, _) if self.find(None, &[source], State::Missing).is_some())
    }

    fn find(&self, object: Option<&Source>, sources: &[&Source], state: State) -> Option<Excuse> {
        let mut excuse = None;
        for exception in self.0.iter().filter(|it| !it.has_expired && it.fits(object, sources, state)) {
            exception.is_used.set(true);
            excuse
                .get_or_insert_with(|| Excuse { reason: exception.reason.clone(), expires: exception.expires.clone() });
        }
        excuse
    }

    pub fn expired(&self) -> impl Iterator<Item = &Exception> {
        self.0.iter().filter(|exception| exception.has_expired)
    }

    pub fn unused(&self) -> impl Iterator<Item = &Exception> {
        self.0.iter().filter(|exception| !exception.has_expired && !exception.is_used.get())
    }
}

impl Exception {
    /// Without an object, only an exception fits that is for all objects.
    fn fits(&self, object: Option<&Source>, sources: &[&Source], state: State) -> bool {
        let fits = |pattern: &Option<String>, text: Option<&str>| {
            pattern
                .as_deref()
                .is_none_or(|p| p == "*" || text.is_some_and(|text| WildMatch::new_case_insensitive(p).matches(text)))
        };
        let is_source = |source: &&Source| {
            let place = format!("{}/{}", source.namespace, source.name);
            fits(&self.source, Some(place.trim_start_matches('/')))
        };
        // Whoever accepts an orphan has not accepted that we cannot see it.
        self.states.as_ref().map_or(!state.is_unknown(), |states| states.contains(&state))
            && fits(&self.kind, object.map(|object| object.kind.as_str()))
            && fits(&self.namespace, object.map(|object| object.namespace.as_str()))
            && fits(&self.name, object.map(|object| object.name.as_str()))
            && (fits(&self.source, None) || sources.iter().any(is_source))
    }
}
