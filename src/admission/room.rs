//! How much an object can grow before etcd refuses it. Our marks must not be what fails a write.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::{
    decision::{Decision, Write, Writer, reason::Skip},
    object::{Keys, Kind, Map, names},
    policy::ByMap,
};

/// etcd's default `--max-request-bytes`. A cluster does not tell us if it has another.
const ETCD_LIMIT: usize = 3 << 19;
/// For the key, the transaction, encryption, and the fields that the API server has yet to set.
const STORAGE_OVERHEAD: usize = 4 << 10;
/// An object in a smaller review has room for the most annotations that we could add.
pub const NEAR_LIMIT: usize = ETCD_LIMIT - (300 << 10);

/// Either the cluster has a higher limit, or the write fails with or without us.
const FAR_PAST_LIMIT: usize = ETCD_LIMIT + ETCD_LIMIT / 4;

/// A run of bytes that was left out of a review's text, at this offset of what was kept.
#[derive(Clone, Copy, Debug)]
pub struct Omission {
    pub at: usize,
    pub bytes: usize,
    /// How many fewer it has once it is unescaped.
    pub escaping: usize,
}

/// The API server writes the stored object after the incoming one, and its size does not matter. An object
/// that has this key itself only makes the estimate higher.
pub fn may_exceed(review: &[u8], omissions: &[Omission], bytes: usize) -> bool {
    let size_up_to = |end: usize| end + omissions.iter().filter(|run| run.at < end).map(|run| run.bytes).sum::<usize>();
    size_up_to(review.len()) > bytes
        && size_up_to(memchr::memmem::rfind(review, br#","oldObject":"#).unwrap_or(review.len())) > bytes
}

/// A custom resource is stored as the JSON that the review has. A built-in kind is stored in protobuf,
/// which has neither escapes nor base64, and at most a few bytes more for each entry of a map.
pub fn room_in(review: &[u8], omissions: &[Omission], kind: &Kind) -> Option<usize> {
    #[derive(Deserialize)]
    struct Review<'a> {
        #[serde(borrow)]
        request: Request<'a>,
    }
    #[derive(Deserialize)]
    struct Request<'a> {
        #[serde(borrow)]
        object: &'a RawValue,
    }
    #[derive(Default, Deserialize)]
    struct Data<'a> {
        #[serde(borrow, default)]
        data: BTreeMap<SmolStr, &'a RawValue>,
        #[serde(borrow, default)]
        metadata: Metadata<'a>,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata<'a> {
        #[serde(borrow)]
        managed_fields: Option<&'a RawValue>,
    }
    let omitted_from = |value: &RawValue| {
        let start = value.get().as_bytes().first().and_then(|first| review.element_offset(first)).unwrap_or(0);
        let span = start..start + value.get().len();
        omissions.iter().filter(move |omission| span.contains(&omission.at))
    };
    let wire_size = |value: &RawValue| value.get().len() + omitted_from(value).map(|run| run.bytes).sum::<usize>();

    let object = serde_json::from_slice::<Review<'_>>(review).ok()?.request.object;
    let escapes = |value: &RawValue| escaping(value.get()) + omitted_from(value).map(|run| run.escaping).sum::<usize>();
    let Data { data, metadata } = serde_json::from_str(object.get()).unwrap_or_default();
    // Managed fields are JSON even inside protobuf.
    let managed = metadata.managed_fields.map_or(0, wire_size);
    let is_custom = kind.group().contains('.');
    let mut size = wire_size(object).saturating_sub(managed);
    if !is_custom {
        let encoded =
            data.values().filter(|_| kind.resource == "secrets").map(|value| wire_size(value).saturating_sub(2));
        let saved =
            encoded.sum::<usize>() / 4 + escapes(object).saturating_sub(metadata.managed_fields.map_or(0, escapes));
        size = (size + 2 * data.len()).saturating_sub(saved);
    }
    // Under k8s.io a kind may be built in, and then far smaller than its JSON.
    let is_surely_json = is_custom && !kind.group().ends_with(".k8s.io");
    let is_close_estimate = is_surely_json || ["secrets", "configmaps"].contains(&kind.resource.as_str());
    let has_higher_limit = is_close_estimate && size > FAR_PAST_LIMIT;
    (!has_higher_limit).then(|| ETCD_LIMIT.saturating_sub(size + managed + STORAGE_OVERHEAD))
}

fn escaping(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut saved = 0;
    while bytes.any(|byte| byte == b'\\') {
        saved += bytes.next().map_or(0, saved_by_escape);
    }
    saved
}

/// `letter` follows the backslash.
pub fn saved_by_escape(letter: u8) -> usize {
    if letter == b'u' { 5 } else { 1 }
}

/// The size in JSON of what we can change.
fn size<'a>(keys: impl Fn(Map) -> &'a Keys, finalizers: &[SmolStr]) -> usize {
    let pairs = Map::BOTH.into_iter().flat_map(|map| keys(map).iter()).flat_map(|(key, value)| [key, value]);
    let text_size = |text: &SmolStr| 3 + text.chars().map(escaped_size).sum::<usize>();
    pairs.chain(finalizers).map(text_size).sum()
}

fn escaped_size(character: char) -> usize {
    match character {
        '"' | '\\' => 2,
        '\0'..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => 6,
        _ => character.len_utf8(),
    }
}

/// If the decision would take more than `room`, only its removals are left. Repair's patch keeps the record.
pub fn fit(decision: Decision, Write { object, writer, .. }: Write<'_>, room: usize) -> Decision {
    let wanted = size(|map| decision.keys_of(object, map), decision.finalizers_of(object));
    if wanted <= size(|map| object.keys(map), &object.finalizers) + room {
        return decision;
    }
    let keeps_record = matches!(writer, Writer::Stamp { .. }) && !decision.entries.is_empty();
    let keys = ByMap::build(|map| {
        let mut keys = object.keys(map).clone();
        keys.retain(|key, value| {
            decision.keys_of(object, map).get(key) == Some(value) || (keeps_record && key == names::RECORD)
        });
        keys
    });
    // Finalizers are added at the end.
    let mut finalizers = decision.finalizers_of(object).to_vec();
    while finalizers.last().is_some_and(|last| !object.has_finalizer(last)) {
        finalizers.pop();
    }
    Decision {
        keys: Map::BOTH.iter().any(|&map| keys[map] != *object.keys(map)).then_some(keys),
        finalizers: (*finalizers != *object.finalizers).then_some(finalizers),
        skips: vec![Skip::SizeLimit],
        ..Decision::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn room_for_two_mebibytes(api_version: &str) -> Option<usize> {
        let review = json!({"request": {"object": {"spec": "x".repeat(2 << 20)}}}).to_string();
        room_in(review.as_bytes(), &[], &Kind::guessed(api_version, "Role", true))
    }

    #[test]
    fn a_custom_resource_far_past_the_limit_shows_that_the_limit_was_raised() {
        assert_eq!(room_for_two_mebibytes("example.org/v1"), None);
    }

    #[test]
    fn a_built_in_kind_with_as_much_json_may_still_fit_in_protobuf() {
        assert_eq!(room_for_two_mebibytes("rbac.authorization.k8s.io/v1"), Some(0));
    }
}
