//! Everything that one object refers to.

use serde_json::Value;

use super::{
    fields::{FIELDS, Field, Mention},
    restart::{LivePod, Uptake},
};
use crate::{
    decode::{items, text},
    object::Resource,
};

/// The kinds for which the referring fields are known.
pub const CONSUMED: [&str; 2] = ["secrets", "configmaps"];
const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

pub struct Use {
    pub of: Mention,
    /// The referring field.
    pub via: String,
    pub uptake: Uptake,
}

pub struct ConsumerKind {
    pub resource: &'static Resource,
    /// Its objects refer to nothing outside their own namespace.
    pub is_local: bool,
}

/// The kinds that can refer to any of these.
pub fn kinds_referring_to(is_wanted: impl Fn(&str) -> bool) -> Vec<ConsumerKind> {
    let is_any_wanted = CONSUMED.into_iter().any(&is_wanted);
    let is_relevant = |field: &Field| field.to.as_deref().map_or(is_any_wanted, &is_wanted);
    let workloads = FIELDS.pod_specs.keys().filter(|_| is_any_wanted).map(|resource| (resource, true));
    let others = FIELDS.other_kinds.iter().filter(|kinds| kinds.fields.iter().any(is_relevant));
    let others = others.flat_map(|kinds| kinds.from.iter().map(|resource| (resource, kinds.same_namespace)));
    workloads.chain(others).map(|(resource, is_local)| ConsumerKind { resource, is_local }).collect()
}

/// Everything that this object refers to.
pub fn uses(resource: &str, namespace: &str, body: &Value) -> Vec<Use> {
    let mut reader = Reader { namespace, uses: Vec::new() };
    for kinds in FIELDS.other_kinds.iter().filter(|kinds| kinds.from.iter().any(|from| from == resource)) {
        reader.read(&kinds.fields, "", body, Uptake::Later);
    }
    if let Some(path) = FIELDS.pod_specs.get(resource) {
        reader.read(&FIELDS.on_workload, "", body, Uptake::Later);
        let pod = LivePod::of(body).filter(|_| resource == "pods");
        path.select(body).into_iter().for_each(|spec| reader.read_pod_spec(path.as_str(), spec, pod));
    }
    reader.uses
}

struct Reader<'a> {
    namespace: &'a str,
    uses: Vec<Use>,
}

impl Reader<'_> {
    fn read(&mut self, fields: &[Field], prefix: &str, within: &Value, uptake: Uptake) {
        for field in fields {
            let used = |of| Use { of, via: format!("{prefix}{}", field.path()), uptake };
            self.uses.extend(field.mentions(within, self.namespace).into_iter().map(used));
        }
    }

    /// `pod` is `None` for a template.
    fn read_pod_spec(&mut self, path: &str, spec: &Value, pod: Option<LivePod<'_>>) {
        let at_start_of = |container| pod.map_or(Uptake::Later, |pod| pod.at_start_of(container));
        self.read(&FIELDS.in_pod_spec, &format!("{path}."), spec, Uptake::Later);
        for list in CONTAINER_LISTS {
            for container in items(&spec[list]) {
                self.read(&FIELDS.in_container, &format!("{path}.{list}[*]."), container, at_start_of(container));
            }
        }
        let prefix = format!("{path}.volumes[*].");
        for volume in items(&spec["volumes"]) {
            self.read(&FIELDS.in_volume, &prefix, volume, pod.map_or(Uptake::Later, LivePod::by_volume));
            let containers = CONTAINER_LISTS.into_iter().flat_map(|list| items(&spec[list]));
            for container in containers.filter(|container| mounts_sub_path(container, volume)) {
                self.read(&FIELDS.in_volume, &prefix, volume, at_start_of(container));
            }
        }
    }
}

/// The kubelet does not update such a mount.
fn mounts_sub_path(container: &Value, volume: &Value) -> bool {
    let mut mounts = items(&container["volumeMounts"]).filter(|mount| mount["name"] == volume["name"]);
    mounts.any(|mount| ["subPath", "subPathExpr"].into_iter().any(|field| !text(&mount[field]).is_empty()))
}
