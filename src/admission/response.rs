//! The response. It always allows.

use std::sync::LazyLock;

use base64::{
    Engine,
    engine::{Simd, general_purpose::PAD},
};
use json_patch::Patch;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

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
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Box<RawValue>>,
    /// The API server prefixes these keys with the webhook's name, and shows them only in its audit log.
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    audit_annotations: Vec<(&'static str, &'a str)>,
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
    let patch = patch.and_then(|patch| in_base64(&patch));
    let response =
        Response { uid, allowed: true, patch_type: patch.as_ref().map(|_| "JSONPatch"), patch, audit_annotations };
    to_json(&Review { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response })
}

/// As a JSON string. serde_json checks one that is quoted already faster than it quotes one.
fn in_base64(patch: &Patch) -> Option<Box<RawValue>> {
    RawValue::from_string(["\"", &BASE64.encode(to_json(patch)), "\""].concat()).ok()
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(USUAL_BYTES);
    // Our types have only strings for keys, and writing to memory cannot fail.
    serde_json::to_writer(&mut json, value).ok();
    json
}
