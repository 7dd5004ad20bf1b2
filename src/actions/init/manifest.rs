//! Objects as they are stored, and as `kubectl apply` should get them.

use serde_json::{Value, json};

use crate::{decode, object::names, policy::crd::Status};

/// `kubectl apply` removes the labels and annotations that its last manifest had and this one lacks. So those of the
/// stored object are kept.
pub fn metadata(name: &str, stored: Option<&Value>) -> Value {
    let mut metadata = json!({"name": name});
    for field in ["labels", "annotations"] {
        let mut keys = stored.and_then(|stored| stored["metadata"][field].as_object()).cloned().unwrap_or_default();
        keys.retain(|key, _| !names::bears_data(key));
        if !keys.is_empty() {
            metadata[field] = keys.into();
        }
    }
    metadata
}

pub fn name_of(object: &Value) -> &str {
    decode::text(&object["metadata"]["name"])
}

pub fn status_of(policy: &Value) -> Status {
    decode::from_value(&policy["status"]).unwrap_or_default()
}
