//! The response. It always allows.

use std::sync::LazyLock;

use base64::{
    Engine,
    engine::{Simd, general_purpose::PAD},
};

use super::{Verdict, json::Json, patch};
use crate::{
    decision::plain_keys,
    object::{Object, names},
};

static BASE64: LazyLock<Simd> = LazyLock::new(|| Simd::standard(PAD));

/// The whole AdmissionReview. Without a verdict, it admits the object unchanged.
pub fn respond(uid: &str, judged: Option<(&Object, &Verdict)>) -> Vec<u8> {
    let mut json = Json::with_capacity(2048);
    json.raw(r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"#);
    json.string(uid).raw(r#","allowed":true"#);
    if let Some((object, verdict @ Verdict { decision, rehearsal, .. })) = judged {
        if decision.changes_anything() {
            json.raw(r#","patchType":"JSONPatch","patch":"#).string(&BASE64.encode(patch(object, decision)));
        }
        let entry = verdict.writers_entry();
        if entry.is_some() || rehearsal.is_some() {
            // The API server prefixes these keys with the webhook's name, and shows them only in its audit log.
            let keys = entry.into_iter().flat_map(plain_keys);
            let keys = keys.map(|(key, value)| (key.strip_prefix(names::PREFIX).unwrap_or(key), value));
            json.raw(r#","auditAnnotations":"#).map(keys.chain(rehearsal.as_ref().map(|_| ("observed", "true"))));
        }
    }
    json.raw("}}");
    json.0
}
