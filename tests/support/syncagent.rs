//! What api-syncagent writes, for those who play it.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde_json::{Value, json};

pub fn sha1(text: &str) -> String {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The metadata that the agent `databases` gives the copy of an object in the namespace `shop`.
pub fn syncagent_markers(workspace: &str, name: &str) -> Value {
    let key = |name: &str| format!("syncagent.kcp.io/{name}");
    let labels = json!({
        key("agent-name"): "databases", key("remote-object-cluster"): workspace,
        key("remote-object-namespace-hash"): sha1("shop"), key("remote-object-name-hash"): sha1(name),
    });
    let annotations = json!({key("remote-object-namespace"): "shop", key("remote-object-name"): name});
    json!({"labels": labels, "annotations": annotations})
}
