//! The response. It always allows.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Serialize, Serializer};

use super::{Verdict, patch};
use crate::{
    decision::plain_keys,
    object::{Object, names},
};

/// The whole AdmissionReview. Without a verdict, it admits the object unchanged.
pub fn respond(uid: &str, judged: Option<(&Object, &Verdict)>) -> Vec<u8> {
    write(uid, judged).unwrap_or_default()
}

/// The envelope is written by hand so that the patch, which is most of the bytes and needs no
/// escaping, is encoded straight into place. Writing strings to a vector cannot fail.
fn write(uid: &str, judged: Option<(&Object, &Verdict)>) -> serde_json::Result<Vec<u8>> {
    let mut out = Vec::with_capacity(2048);
    out.extend(br#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"#);
    serde_json::to_writer(&mut out, uid)?;
    out.extend(br#","allowed":true"#);
    if let Some((object, verdict)) = judged {
        let operations = patch(object, &verdict.decision);
        if !operations.is_empty() {
            let mut patch = Vec::with_capacity(1024);
            serde_json::to_writer(&mut patch, &operations)?;
            out.extend(br#","patchType":"JSONPatch","patch":""#);
            out.extend(STANDARD.encode(patch).as_bytes());
            out.push(b'"');
        }
        if verdict.decision.writers_entry().is_some() || verdict.rehearsal.is_some() {
            out.extend(br#","auditAnnotations":"#);
            serde_json::to_writer(&mut out, &Audit(verdict))?;
        }
    }
    out.extend(b"}}");
    Ok(out)
}

/// The API server prefixes these keys with the webhook's name, and shows them only in its audit log.
struct Audit<'a>(&'a Verdict);

impl Serialize for Audit<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Verdict { decision, rehearsal, .. } = self.0;
        let entry = decision.writers_entry().or_else(|| rehearsal.as_ref()?.writers_entry());
        let keys =
            entry.into_iter().flat_map(plain_keys).map(|(key, value)| (key.trim_start_matches(names::PREFIX), value));
        serializer.collect_map(keys.chain(rehearsal.as_ref().map(|_| ("observed", "true"))))
    }
}
