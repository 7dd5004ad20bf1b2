//! The leader's dry run on a policy's status, by which it learns that the API server reaches us.

use json_patch::{Patch, jsonptr::PointerBuf};
use serde_json::Value;

use super::{Request, patch::add, response::allow};

/// The field manager of a probe starts with this.
pub const MANAGER_PREFIX: &str = "kube-provenance-probe-";
const FIELD: &str = "observedGeneration";
/// No stored policy has it.
const ANSWER: i64 = -1;

/// `None` for any other request.
pub fn answer(request: &Request) -> Option<Vec<u8>> {
    let is_probe =
        request.is_dry_run() && request.is_for_policy() && request.field_manager().starts_with(MANAGER_PREFIX);
    let patch = || Patch(vec![add(PointerBuf::from_tokens(["status", FIELD]), ANSWER.into())]);
    is_probe.then(|| allow(&request.uid, Some(patch()), Vec::new()))
}

pub fn is_answered(policy: &Value) -> bool {
    policy["status"][FIELD] == ANSWER
}
