//! One place at which a value was found, and what to do about it.

use smol_str::SmolStr;

use super::{body::Hit, layers::Encoding};
use crate::{
    object::{Kind, Object, names},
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
        is_deployed: bool,
    },
    /// An annotation in which a tool keeps the manifest that it applied.
    Applied(SmolStr),
    /// A template that its workload has left behind, or a report.
    Past,
    /// With the kind and name of its controller.
    Controlled(String),
    LonePod,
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
        matches!(self.keeping, Keeping::Own | Keeping::Deployed(_) | Keeping::Controlled(_))
            && ["data.", "binaryData."].iter().any(|field| self.via.starts_with(field))
    }

    /// `source` is the object whose copies count as traced.
    pub fn remedy(&self, source: Option<&Source>) -> Remedy {
        let kubectl = |verb| Kubectl::on(&[verb], &self.object);
        let is_source = source.is_some_and(|source| source.location() == self.object.location());
        match &self.keeping {
            Keeping::HelmRevision { release, revision, is_deployed: true } => Remedy::new(format!(
                "Helm release {release} has it in revision {revision}, which is deployed: upgrade, then delete that"
            )),
            Keeping::HelmRevision { release, revision, is_deployed: false } => {
                Remedy::new(format!("Helm release {release} has it in revision {revision}: delete that revision"))
                    .by(kubectl("delete"))
            }
            Keeping::Applied(key) if key == LAST_APPLIED => {
                Remedy::new("it is in the last applied manifest: apply one without it, or remove the annotation")
                    .by(kubectl("annotate").with(format!("{key}-")))
            }
            Keeping::Applied(_) => Remedy::new("it is in the manifest that a tool has applied: deploy one without it"),
            Keeping::Past => Remedy::new("it is left from earlier: delete it").by(kubectl("delete")),
            _ if is_source => Remedy::new("it is the source: give it a new value"),
            _ if self.is_traced && self.is_in_data() => Remedy::new("it is a copy: it should follow its source"),
            Keeping::Controlled(owner) => Remedy::new(format!("change its owner, {owner}")),
            Keeping::LonePod => {
                Remedy::new("delete the Pod, and make it again without the value").by(kubectl("delete"))
            }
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
            let is_deployed = label("status") == "deployed";
            Self::HelmRevision { release: label("name"), revision: label("version"), is_deployed }
        } else if is_past(resource, object, json) {
            Self::Past
        } else if let Some(owner) = object.controller() {
            Self::Controlled(format!("{} {}", owner.kind, owner.name))
        } else if let Some(key) = annotation {
            Self::Applied(key.into())
        } else if resource == "pods" {
            Self::LonePod
        } else {
            object.annotations.get("meta.helm.sh/release-name").cloned().map_or(Self::Own, Self::Deployed)
        }
    }
}

fn is_past(resource: &str, object: &Object, json: &str) -> bool {
    let body = || serde_json::from_str::<serde_json::Value>(json).unwrap_or_default();
    match resource {
        "events" => true,
        // Its workload makes it again if it is still the current one.
        "controllerrevisions.apps" => true,
        "replicasets.apps" => object.controller().is_some() && body()["spec"]["replicas"] == 0,
        "jobs.batch" => body()["status"]["completionTime"].is_string(),
        "pods" => matches!(body()["status"]["phase"].as_str(), Some("Succeeded" | "Failed")),
        _ => false,
    }
}
