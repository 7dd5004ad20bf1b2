//! One place at which a value was found, and what to do about it.

use smol_str::SmolStr;

use super::{body::Hit, layers::Encoding};
use crate::{
    consumers::has_ended,
    object::{Fields, Kind, Object, names},
    record::Source,
    remedy::{Kubectl, Remedy},
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const ANNOTATIONS: &str = "metadata.annotations.";

#[derive(Clone, Debug)]
pub struct Holder {
    pub object: Source,
    /// The position of the value among those that are sought.
    pub value: usize,
    pub via: String,
    encodings: Vec<Encoding>,
    /// It is the source, or `copies` reaches it from there.
    pub is_traced: bool,
    keeping: Keeping,
}

/// Why the value is there, as far as that decides how it goes.
#[derive(Clone, Debug)]
enum Keeping {
    HelmRevision {
        release: SmolStr,
        revision: SmolStr,
        status: SmolStr,
    },
    /// An annotation in which a tool keeps the manifest that it applied.
    Applied(SmolStr),
    /// A template that its workload has left behind, or a report.
    Past,
    /// With the kind and name of its controller.
    Controlled(String),
    /// Its workload makes it again if it is still the present one.
    Revision,
    /// A Pod, a Job or an immutable object.
    Fixed,
    /// With the name of the Helm release that has deployed it.
    Deployed(SmolStr),
    Own,
}

impl Holder {
    pub fn new(kind: &Kind, object: &Object, json: &str, Hit { value, via, encodings }: Hit) -> Self {
        let keeping = Keeping::of(&kind.resource, object, json, &via);
        Self { object: Source::of(kind, object), value, via, encodings, is_traced: false, keeping }
    }

    /// As `base64,gzip`, from the outside in.
    pub fn encoding(&self) -> String {
        let names = Vec::from_iter(self.encodings.iter().map(|encoding| encoding.as_str()));
        if names.is_empty() { "plain".into() } else { names.join(",") }
    }

    /// Whether a Pod can take the value from there.
    pub fn is_in_data(&self) -> bool {
        matches!(self.keeping, Keeping::Own | Keeping::Deployed(_) | Keeping::Controlled(_) | Keeping::Fixed)
            && ["data.", "binaryData."].iter().any(|field| self.via.starts_with(field))
    }

    /// `source` is the object whose copies count as traced.
    pub fn remedy(&self, source: Option<&Source>) -> Remedy {
        let kubectl = |verb| Kubectl::on(&[verb], &self.object);
        let is_source = source.is_some_and(|source| source.location() == self.object.location());
        match &self.keeping {
            Keeping::HelmRevision { release, revision, status } => {
                let place = format!("Helm release {release} has it in revision {revision}");
                match status.as_str() {
                    "superseded" => Remedy::new(format!("{place}: delete that revision")).by(kubectl("delete")),
                    // It may be the last, without which Helm forgets the release.
                    _ => Remedy::new(format!("{place}, which is {status}: upgrade, then delete that")),
                }
            }
            Keeping::Applied(key) if key == LAST_APPLIED => {
                Remedy::new("it is in the last applied manifest: apply one without it, or remove the annotation")
                    .by(kubectl("annotate").with(format!("{key}-")))
            }
            Keeping::Applied(_) => Remedy::new("it is in the manifest that a tool has applied: deploy one without it"),
            Keeping::Past => Remedy::new("it is left from earlier: delete it").by(kubectl("delete")),
            Keeping::Revision => {
                Remedy::new("it is a revision of a workload: change that first, then delete this").by(kubectl("delete"))
            }
            _ if is_source => Remedy::new("it is the source: give it a new value"),
            _ if self.is_traced && self.is_in_data() => Remedy::new("it is a copy: it should follow its source"),
            Keeping::Controlled(owner) => Remedy::new(format!("change its owner, {owner}, or what owns that")),
            Keeping::Fixed => Remedy::new("it cannot be changed: delete it, and make it again without the value"),
            Keeping::Deployed(release) => Remedy::new(format!("upgrade Helm release {release} with the new value")),
            Keeping::Own => Remedy::new("change it, also wherever it is deployed from").by(kubectl("edit")),
        }
    }
}

impl Keeping {
    fn of(resource: &str, object: &Object, json: &str, via: &str) -> Self {
        let label = |key| object.labels.get(key).cloned().unwrap_or_default();
        let annotation = via.strip_prefix(ANNOTATIONS).filter(|key| names::bears_data(key));
        if via == "data.release" && label("owner") == "helm" {
            Self::HelmRevision { release: label("name"), revision: label("version"), status: label("status") }
        } else if resource == "controllerrevisions.apps" {
            Self::Revision
        } else if is_past(resource, object, json) {
            Self::Past
        } else if let Some(owner) = object.controller() {
            Self::Controlled(format!("{} {}", owner.kind, owner.name))
        } else if let Some(key) = annotation {
            Self::Applied(key.into())
        } else if ["pods", "jobs.batch"].contains(&resource) || is_immutable(json) {
            Self::Fixed
        } else {
            object.annotations.get("meta.helm.sh/release-name").cloned().map_or(Self::Own, Self::Deployed)
        }
    }
}

fn is_immutable(json: &str) -> bool {
    serde_json::from_str::<Fields<'_>>(json).is_ok_and(|top| top.get("immutable").is_some_and(|it| it.get() == "true"))
}

fn is_past(resource: &str, object: &Object, json: &str) -> bool {
    let body = || serde_json::from_str::<serde_json::Value>(json).unwrap_or_default();
    match resource {
        "events" => true,
        "replicasets.apps" => object.controller().is_some() && body()["spec"]["replicas"] == 0,
        "jobs.batch" => body()["status"]["completionTime"].is_string(),
        "pods" => has_ended(&body()["status"]),
        _ => false,
    }
}
