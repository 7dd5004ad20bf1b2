//! The response. It always allows.

use std::{io, sync::LazyLock};

use base64::{
    Engine,
    engine::{Simd, general_purpose::PAD},
};
use json_patch::Patch;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::{Verdict, patch};
use crate::{
    decision::plain_keys,
    object::{Object, names},
};

static BASE64: LazyLock<Simd> = LazyLock::new(|| Simd::standard(PAD));
/// Most patches, and most responses, fit without growing.
const USUAL_BYTES: usize = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

/// kube's type writes the patch as an array of numbers, which is not the documented form.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_bytes")]
    patch: Vec<u8>,
    /// The API server prefixes these keys with the webhook's name, and shows them only in its audit log.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    audit_annotations: Vec<(&'static str, &'a str)>,
}

fn as_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn as_map<S: Serializer>(pairs: &[(&str, &str)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().copied())
}

/// The whole AdmissionReview. Without a verdict, it admits the object unchanged.
pub fn respond(uid: &str, judged: Option<(&Object, &Verdict)>) -> Vec<u8> {
    let Some((object, verdict @ Verdict { decision, rehearsal, .. })) = judged else {
        return allow(uid, None, Vec::new());
    };
    let origin = verdict.writers_entry().into_iter().flat_map(plain_keys);
    let mut audit_annotations = Vec::with_capacity(names::ANNOTATIONS.len());
    audit_annotations.extend(origin.map(|(key, value)| (key.strip_prefix(names::PREFIX).unwrap_or(key), value)));
    audit_annotations.extend(rehearsal.as_ref().map(|_| ("observed", "true")));
    allow(uid, decision.changes_anything().then(|| patch(object, decision)), audit_annotations)
}

pub(super) fn allow(uid: &str, patch: Option<Patch>, audit_annotations: Vec<(&'static str, &str)>) -> Vec<u8> {
    let patch_type = patch.as_ref().map(|_| "JSONPatch");
    let patch = patch.as_ref().map(to_json).unwrap_or_default();
    let response = Response { uid, allowed: true, patch_type, patch, audit_annotations };
    to_json(&Review { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response })
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(USUAL_BYTES);
    // Our types have only strings for keys, and writing to memory cannot fail.
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut json, BytesInBase64)).ok();
    json
}

/// Bytes as Kubernetes writes them. No character of base64 needs an escape.
struct BytesInBase64;

impl Formatter for BytesInBase64 {
    fn write_byte_array<W: ?Sized + io::Write>(&mut self, writer: &mut W, bytes: &[u8]) -> io::Result<()> {
        self.begin_string(writer)?;
        self.write_string_fragment(writer, &BASE64.encode(bytes))?;
        self.end_string(writer)
    }
}
