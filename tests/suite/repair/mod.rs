//! What admission does not see.

mod backfill;
mod changes;
mod idle;
mod other_webhooks;
mod queue;
mod random_history;
mod yielding;

use serde_json::{Value, json};

use crate::support::*;

/// A debug policy for Secrets, which sets the label `tier` and propagates `example.com/*`.
fn spec(more: Value) -> Value {
    let spec = json!({
        "resources": ["secrets"],
        "mode": "debug",
        "template": labels(json!({"tier": "gold"})),
        "propagate": {"annotations": ["example.com/*"]},
    });
    merged(&replicator_spec(spec), more)
}

/// Our field manager would make a tenant's later apply conflict.
#[track_caller]
fn assert_not_managed_by_us(object: &Value) {
    assert!(!object["metadata"]["managedFields"].to_string().contains("\"kube-provenance\""), "{object}");
}
