//! What one object refers to in the fields that we know.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    fields::{FIELDS, Field, UptakeBy},
    pod::LivePod,
    pointer::{Pick, Pointer},
    restart::Uptake,
};
use crate::{
    decode::{items, text},
    object::{Address, Resource},
};

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// Each mount costs a look at all of its volume's sources and items, and a tenant can write any number of each.
const MOST_MOUNTS_JUDGED: usize = 64;
const MOST_SOURCES_JUDGED: usize = 16;
const LATER: UptakeBy<'_> = &|_| Uptake::Later;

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

/// Whether it is a workload whose Pods `kubectl rollout restart` would not all replace.
pub fn ignores_restarts(body: &Value) -> bool {
    let strategy = &body["spec"]["updateStrategy"];
    let has_a_partition = strategy["rollingUpdate"]["partition"].as_u64() > Some(0);
    body["spec"]["paused"] == true || strategy["type"] == "OnDelete" || has_a_partition
}

pub fn pointers(resource: &str, namespace: &str, body: &Value) -> Vec<Pointer> {
    let mut reader = Reader { namespace, pointers: Vec::new() };
    for kinds in FIELDS.other_kinds.iter().filter(|kinds| kinds.from.iter().any(|from| from == resource)) {
        reader.read(&kinds.fields, "", body, LATER);
    }
    if let Some(path) = FIELDS.pod_specs.get(resource) {
        reader.read(&FIELDS.in_metadata, "metadata.", &body["metadata"], LATER);
        if let Some(template) = path.as_str().strip_suffix(".spec") {
            let metadata = template.split('.').chain(["metadata"]).fold(body, |value, key| &value[key]);
            reader.read(&FIELDS.in_metadata, &format!("{template}.metadata."), metadata, LATER);
        }
        let pod = LivePod::of(resource, body);
        path.select(body).into_iter().for_each(|spec| reader.read_pod_spec(path.as_str(), spec, pod));
    }
    reader.pointers
}

/// The Secrets and ConfigMaps without which the running containers of this Pod would not have started.
pub fn objects_taken_by(namespace: &str, pod: &Value) -> Vec<Address> {
    let address = |Pointer { resource, namespace, pick, .. }| match pick {
        Pick::Name(name) => Some(Address { resource, namespace: namespace?, name }),
        Pick::Pattern(_) | Pick::Template(..) | Pick::Labels(_) => None,
    };
    let taken = pointers("pods", namespace, pod).into_iter().filter(|pointer| pointer.uptake.proves_an_object());
    taken.filter_map(address).collect()
}

struct Reader<'a> {
    namespace: &'a str,
    pointers: Vec<Pointer>,
}

impl Reader<'_> {
    fn read(&mut self, fields: &[Field], prefix: &str, within: &Value, uptake_by: UptakeBy<'_>) {
        self.pointers.extend(fields.iter().flat_map(|field| field.pointers(within, prefix, self.namespace, uptake_by)));
    }

    /// `pod` is `None` for a template.
    fn read_pod_spec(&mut self, path: &str, spec: &Value, pod: Option<LivePod<'_>>) {
        self.read(&FIELDS.in_pod_spec, &format!("{path}."), spec, LATER);
        for list in CONTAINER_LISTS {
            for container in items(&spec[list]) {
                let prefix = format!("{path}.{list}[*].");
                let by_environment = |it: &Value| pod.map_or(Uptake::Later, |pod| pod.by_environment(container, it));
                self.read(&FIELDS.in_container, &prefix, container, &by_environment);
                let through_the_api = |_: &Value| pod.map_or(Uptake::Later, LivePod::through_the_api);
                self.read(&FIELDS.for_program, &prefix, container, &through_the_api);
            }
        }
        let prefix = format!("{path}.volumes[*].");
        let mut mounts = mounts_by_volume(spec);
        for volume in items(&spec["volumes"]) {
            match pod {
                Some(pod) => self.read_mounts(&prefix, volume, mounts.remove(text(&volume["name"])), pod),
                None => self.read(&FIELDS.in_volume, &prefix, volume, LATER),
            }
        }
    }

    fn read_mounts(&mut self, prefix: &str, volume: &Value, mounts: Option<Vec<Mount<'_>>>, pod: LivePod<'_>) {
        // The kubelet also keeps a volume that nothing mounts, and an ephemeral container may yet do so.
        let mounts = mounts.unwrap_or(vec![(&Value::Null, &Value::Null)]);
        let sources = items(&volume["projected"]["sources"]).count().max(MOST_SOURCES_JUDGED);
        if mounts.len() > 1 && mounts.len() * sources > MOST_MOUNTS_JUDGED * MOST_SOURCES_JUDGED {
            return self.read(&FIELDS.in_volume, prefix, volume, &|_| pod.untold());
        }
        for (container, mount) in mounts {
            self.read(&FIELDS.in_volume, prefix, volume, &|source| pod.by_mount(container, mount, volume, source));
        }
    }
}

/// A container, and an entry of its `volumeMounts`.
type Mount<'a> = (&'a Value, &'a Value);

fn mounts_by_volume(spec: &Value) -> HashMap<&str, Vec<Mount<'_>>> {
    let mut mounts = HashMap::<_, Vec<_>>::new();
    for container in CONTAINER_LISTS.into_iter().flat_map(|list| items(&spec[list])) {
        for mount in items(&container["volumeMounts"]) {
            mounts.entry(text(&mount["name"])).or_default().push((container, mount));
        }
    }
    mounts
}
