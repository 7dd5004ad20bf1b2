//! What one object refers to in the fields that we know.

use serde_json::Value;

use super::{
    fields::{FIELDS, Field},
    pointer::Pointer,
    restart::{LivePod, Uptake},
};
use crate::{
    decode::{items, text},
    object::Resource,
};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

pub fn kinds_with_known_fields() -> impl Iterator<Item = &'static Resource> {
    FIELDS.pod_specs.keys().chain(FIELDS.other_kinds.iter().flat_map(|kinds| &kinds.from))
}

pub fn has_known_fields(resource: &str) -> bool {
    kinds_with_known_fields().any(|known| known == resource)
}

/// Whether it is a Pod, or has the template of one.
pub fn has_pod_spec(resource: &str) -> bool {
    FIELDS.pod_specs.contains_key(resource)
}

pub fn pointers(resource: &str, namespace: &str, body: &Value) -> Vec<Pointer> {
    let mut reader = Reader { namespace, pointers: Vec::new() };
    for kinds in FIELDS.other_kinds.iter().filter(|kinds| kinds.from.iter().any(|from| from == resource)) {
        reader.read(&kinds.fields, "", body, Uptake::Later);
    }
    if let Some(path) = FIELDS.pod_specs.get(resource) {
        reader.read(&FIELDS.in_metadata, "metadata.", &body["metadata"], Uptake::Later);
        if let Some(template) = path.as_str().strip_suffix(".spec") {
            let metadata = template.split('.').chain(["metadata"]).fold(body, |value, key| &value[key]);
            reader.read(&FIELDS.in_metadata, &format!("{template}.metadata."), metadata, Uptake::Later);
        }
        let pod = LivePod::of(resource, body);
        path.select(body).into_iter().for_each(|spec| reader.read_pod_spec(path.as_str(), spec, pod));
    }
    reader.pointers
}

struct Reader<'a> {
    namespace: &'a str,
    pointers: Vec<Pointer>,
}

impl Reader<'_> {
    fn read(&mut self, fields: &[Field], prefix: &str, within: &Value, uptake: Uptake) {
        self.pointers.extend(fields.iter().flat_map(|field| field.pointers(within, prefix, self.namespace, uptake)));
    }

    /// `pod` is `None` for a template.
    fn read_pod_spec(&mut self, path: &str, spec: &Value, pod: Option<LivePod<'_>>) {
        let at_start_of = |container| pod.map_or(Uptake::Later, |pod| pod.at_start_of(container));
        self.read(&FIELDS.in_pod_spec, &format!("{path}."), spec, Uptake::Later);
        for list in CONTAINER_LISTS {
            for container in items(&spec[list]) {
                let prefix = format!("{path}.{list}[*].");
                self.read(&FIELDS.in_container, &prefix, container, at_start_of(container));
                let through_the_api = pod.map_or(Uptake::Later, LivePod::through_the_api);
                self.read(&FIELDS.for_program, &prefix, container, through_the_api);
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
