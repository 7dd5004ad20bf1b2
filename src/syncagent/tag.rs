//! How the agent finds the copy of a synced object. We go by the same labels: a consumer cannot set them, and the
//! annotations beside them can be gone for a moment.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::json;
use smol_str::{SmolStr, format_smolstr};

use super::CLUSTER_LABEL;
use crate::{object::Object, record::Source, words::hex};

pub(super) const SHORT_HASH: usize = 20;
const NAME_LABEL: &str = "syncagent.kcp.io/remote-object-name-hash";
const NAMESPACE_LABEL: &str = "syncagent.kcp.io/remote-object-namespace-hash";

/// The same for a synced object and its copy. It does not say the kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub workspace: SmolStr,
    hashes: SmolStr,
}

fn sha1(text: &str) -> String {
    hex(digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()).as_ref())
}

/// The Secret in which the agent keeps what it last synced of this object and of its related resources.
pub fn state_secret_name(workspace: &str, source: &Source) -> String {
    let Source { api_version, kind, name, namespace, .. } = source;
    let identity = json!({"apiVersion": api_version, "kind": kind, "name": name, "namespace": namespace});
    format!("obj-state-{workspace}-{}", short_sha1(&format!("{identity}\n")))
}

pub(super) fn short_sha1(text: &str) -> String {
    sha1(text).chars().take(SHORT_HASH).collect()
}

impl Tag {
    pub fn of_source(workspace: &SmolStr, namespace: &str, name: &str) -> Self {
        let namespace = if namespace.is_empty() { String::new() } else { sha1(namespace) };
        Self { workspace: workspace.clone(), hashes: format_smolstr!("{namespace}/{}", sha1(name)) }
    }

    pub fn on(copy: &Object) -> Option<Self> {
        let namespace = copy.labels.get(NAMESPACE_LABEL).map_or("", SmolStr::as_str);
        let hashes = format_smolstr!("{namespace}/{}", copy.labels.get(NAME_LABEL)?);
        Some(Self { workspace: copy.labels.get(CLUSTER_LABEL)?.clone(), hashes })
    }

    #[cfg(test)]
    pub fn labels(&self) -> serde_json::Value {
        let (namespace, name) = self.hashes.split_once('/').unwrap();
        json!({CLUSTER_LABEL: self.workspace, NAMESPACE_LABEL: namespace, NAME_LABEL: name})
    }
}
