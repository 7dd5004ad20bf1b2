//! One step from an object to its source, with all that a command may show of it.

use std::fmt;

use smol_str::SmolStr;

use super::{Cause, Finding, Ground, State, operators::StoreKey, verdict::States};
use crate::{
    consumers::Consumer,
    object::{Address, Kind, Object, group_of, is_custom, resource_name},
    record::Source,
};

/// The id of the current cluster.
pub const HOME: SmolStr = SmolStr::new_static("");

/// The name of a label or an annotation, under any prefix, that says whom to ask.
const CONTACT: &str = "contact";

/// A cluster's id, and an address in it. The same name in two clusters is two objects.
pub type Location = (SmolStr, Address);

/// Any object is named as a source is.
pub type Reference = Source;

impl Reference {
    /// An object that is about to be created may have only the start of a name.
    pub fn to(kind: &Kind, object: &Object) -> Self {
        let name = if object.name.is_empty() { &object.generate_name } else { &object.name };
        Self::new(kind, &object.namespace, name, &object.uid)
    }

    /// For one that was found in this cluster, unless it says that it is in another.
    pub fn place_in(&mut self, cluster: &SmolStr) {
        if self.cluster.is_empty() {
            self.cluster = cluster.clone();
        }
    }

    pub fn is_custom_resource(&self) -> bool {
        is_custom(group_of(&self.api_version))
    }

    pub fn location(&self) -> Location {
        (self.cluster.clone(), self.address())
    }

    /// As `kubectl get -o name` prints it.
    pub fn kubectl_name(&self) -> String {
        format!("{}/{}", resource_name(&self.kind.to_lowercase(), group_of(&self.api_version)), self.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Link {
    pub object: Reference,
    /// The object is a copy that should be there, and was not found.
    pub is_missing: bool,
    /// `None` for an object that is no copy.
    pub finding: Option<Finding>,
    /// Whom to ask about the object, by its own word.
    pub contact: Option<SmolStr>,
    /// Where its values lie outside the cluster.
    pub external: Vec<StoreKey>,
    pub finalizers: Vec<Finalizer>,
    /// What observing policies would do.
    pub would_change: Vec<String>,
    /// Set if they were asked for, and are known for this kind.
    pub consumers: Option<Vec<Consumer>>,
    /// What excuses its states in an audit.
    pub exception: Option<Excuse>,
}

#[derive(Clone, Debug)]
pub struct Excuse {
    pub reason: String,
    pub expires: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Finalizer {
    pub name: SmolStr,
    pub waiting_for: Vec<String>,
}

impl Link {
    /// Before anything is known of its source.
    pub fn at(kind: &Kind, object: &Object) -> Self {
        let mut keys = object.annotations.iter().chain(object.labels.iter());
        let contact = keys.find(|(key, value)| key.rsplit('/').next() == Some(CONTACT) && !value.is_empty());
        Self { object: Reference::to(kind, object), contact: contact.map(|(_, it)| it.clone()), ..Self::default() }
    }

    pub fn source(&self) -> Option<&Source> {
        self.finding.as_ref()?.source.as_ref()
    }

    /// The name of the profile that its markers fit.
    pub fn copier(&self) -> Option<&SmolStr> {
        self.finding.as_ref().map(|finding| &finding.copier).filter(|name| !name.is_empty())
    }

    pub fn workspace_path(&self) -> Option<&SmolStr> {
        self.finding.as_ref()?.workspace_path.as_ref()
    }

    /// The source, with the path of its workspace if that is known.
    pub fn source_in_words(&self) -> Option<String> {
        let path = self.workspace_path().map(|path| format!(" ({path})"));
        Some(format!("{}{}", self.source()?, path.unwrap_or_default()))
    }

    pub fn possible_sources(&self) -> &[Source] {
        self.finding.as_ref().map_or(&[], |finding| &finding.possible_sources)
    }

    pub fn rivals(&self) -> &[Source] {
        self.finding.as_ref().map_or(&[], Finding::rivals)
    }

    pub fn causes(&self) -> &[Cause] {
        self.finding.as_ref().map_or(&[], |finding| finding.verdict.causes())
    }

    pub fn grounds(&self) -> &[Ground] {
        self.finding.as_ref().map_or(&[], |finding| finding.verdict.grounds())
    }

    pub fn states(&self) -> States {
        self.finding.as_ref().map(Finding::states).unwrap_or_default()
    }

    pub fn is_in_any(&self, states: &[State]) -> bool {
        self.states().iter().any(|state| states.contains(state))
    }

    pub fn is_unknown(&self) -> bool {
        self.finding.as_ref().is_some_and(|finding| finding.verdict.is_unknown())
    }

    pub fn is_troubled_by(&self, state: State) -> bool {
        self.finding.as_ref().is_some_and(|finding| finding.is_troubled_by(state))
    }

    pub fn needs_attention(&self) -> bool {
        self.exception.is_none() && self.states().into_iter().any(|state| self.is_troubled_by(state))
    }

    /// For a link that was found in this cluster.
    pub fn place_in(&mut self, cluster: &SmolStr) {
        self.object.place_in(cluster);
        let Some(finding) = self.finding.as_mut().filter(|_| !cluster.is_empty()) else { return };
        finding.source.iter_mut().chain(&mut finding.possible_sources).for_each(|source| source.place_in(cluster));
        let placed = |mut source: Source| {
            source.place_in(cluster);
            source
        };
        finding.verdict.restate_causes(|cause| match cause {
            Cause::SeveralTargeting(rivals) => {
                Some(Cause::SeveralTargeting(rivals.iter().cloned().map(placed).collect()))
            }
            _ => None,
        });
    }
}

impl fmt::Display for Finalizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.waiting_for.as_slice() {
            [] => write!(f, "{} waits for nothing, and is released on deletion", self.name),
            awaited => write!(f, "{} waits for {}", self.name, awaited.join(", ")),
        }
    }
}
