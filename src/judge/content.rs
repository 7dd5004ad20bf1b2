//! Comparing a copy's content with its source's. Only digests are kept, and none is printed.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, value::RawValue};
use smol_str::{SmolStr, ToSmolStr};

use crate::{
    object::{Kind, Object, fields},
    policy::profile::Profile,
    record::Digest,
};

/// A larger list or map is compared as it is written, since a tree of it can take 200 times the room.
const MAX_NORMALIZED_BYTES: usize = 64 << 10;
const NO_CONTENT: [&str; 3] = ["apiVersion", "kind", "metadata"];
const PULL_SECRETS: &str = "imagePullSecrets";
/// What people, kubectl and Argo CD put in the place of a value. Each happens to be valid base64.
const PLACEHOLDERS: [&str; 3] = ["REDACTED", "DATA+OMITTED", "++++++++"];
/// Of a value that someone has taken out of a file.
const REDACTED: Digest = Digest([0; 8]);

/// These are compared value by value, since the copy's cluster may add defaults at any depth.
const NESTED: [&str; 2] = ["spec", "status"];
const MAX_DEPTH: usize = 16;

/// A top-level field and, within a map, a key or a dotted path.
type Part = (SmolStr, Option<SmolStr>);

pub struct Content {
    pub(super) resource_version: SmolStr,
    /// Sorted.
    parts: Box<[(Part, Digest)]>,
    /// It comes from a file, where having no content may mean that someone took it out.
    may_be_stripped: bool,
    /// Its `data` holds a reference in place of a value, as a ClusterSecret's `valueFrom` does.
    is_indirect: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Text,
    Base64,
}

fn digest(value: &RawValue) -> Digest {
    let text = value.get();
    let needs_no_escape = text.starts_with('"') && !text.contains('\\');
    let is_normalized = !needs_no_escape && (text.starts_with('"') || text.len() <= MAX_NORMALIZED_BYTES);
    let normalized = is_normalized.then(|| serde_json::from_str::<Value>(text).ok()).flatten();
    normalized.map_or_else(|| Digest::of(text), |value| Digest::of(&value.to_string()))
}

/// As the API server would have stored the value: it reads null as empty, and base64 over several lines.
fn digest_in_file(value: &RawValue, encoding: Encoding) -> Digest {
    let Ok(text) = serde_json::from_str::<Option<String>>(value.get()) else { return digest(value) };
    let mut text = text.unwrap_or_default();
    if encoding == Encoding::Base64 {
        text.retain(|c| c != '\n' && c != '\r');
        if is_redacted(&text) {
            return REDACTED;
        }
    }
    if is_placeholder(text.as_bytes()) { REDACTED } else { Digest::of(&Value::from(text).to_string()) }
}

/// Whether someone has put something else in the place of a Secret's base64.
pub fn is_redacted(text: &str) -> bool {
    let decoded = STANDARD.decode(text).or_else(|_| STANDARD.decode(text.replace(['\n', '\r'], "")));
    is_placeholder(text.as_bytes()) || decoded.map_or(true, |decoded| is_placeholder(&decoded))
}

fn is_placeholder(bytes: &[u8]) -> bool {
    PLACEHOLDERS.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(bytes))
}

/// The number that a dump keeps in the place of a value.
pub fn stand_in_for(value: &RawValue, encoding: Encoding) -> u64 {
    u64::from_be_bytes(digest_in_file(value, encoding).0)
}

/// OpenShift gives each ServiceAccount one more of these, which the copier did not write.
fn own_pull_secrets(list: &RawValue) -> Option<Digest> {
    let mut secrets: Vec<Value> = serde_json::from_str(list.get()).unwrap_or_default();
    secrets.retain(|secret| !secret["name"].as_str().is_some_and(|name| name.contains("-dockercfg-")));
    (!secrets.is_empty()).then(|| Digest::of(&Value::from(secrets).to_string()))
}

/// An empty map or list has no value, and nor has `null`.
fn visit_values(path: &str, value: &RawValue, depth: usize, visit: &mut impl FnMut(&str, &RawValue)) {
    let list = || serde_json::from_str::<Vec<&RawValue>>(value.get()).ok();
    let numbered = |list: Vec<_>| (0..).map(|position: usize| position.to_smolstr()).zip(list).collect();
    match (depth < MAX_DEPTH).then(|| fields(value).or_else(|| list().map(numbered))).flatten() {
        None if value.get() == "null" => {}
        None => visit(path, value),
        Some(children) => {
            let dot = if depth == 0 { "" } else { "." };
            children.iter().for_each(|(key, child)| visit_values(&format!("{path}{dot}{key}"), child, depth + 1, visit))
        }
    }
}

fn dotted((field, key): &Part) -> String {
    key.as_ref().map_or_else(|| field.to_string(), |key| format!("{field}.{key}"))
}

impl Content {
    pub fn from_cluster(object: &Object, body: &RawValue) -> Self {
        Self::of(object, body, |_, value| digest(value))
    }

    pub fn from_file(kind: &Kind, object: &Object, body: &RawValue) -> Self {
        let digest_of = |field: &str, value: &RawValue| match (field, value.get().parse()) {
            ("data" | "binaryData", Ok(stand_in)) => Digest(u64::to_be_bytes(stand_in)),
            ("data", _) if kind.resource != "secrets" => digest_in_file(value, Encoding::Text),
            ("data" | "binaryData", _) => digest_in_file(value, Encoding::Base64),
            _ => digest(value),
        };
        Self { may_be_stripped: true, ..Self::of(object, body, digest_of) }
    }

    fn of(object: &Object, body: &RawValue, digest_of: impl Fn(&str, &RawValue) -> Digest) -> Self {
        let mut parts = Vec::new();
        let mut is_indirect = false;
        for (field, value) in fields(body).unwrap_or_default() {
            if NO_CONTENT.contains(&field.as_str()) || value.get() == "null" {
                continue;
            }
            match fields(value) {
                Some(_) if NESTED.contains(&field.as_str()) => visit_values("", value, 0, &mut |path, it| {
                    parts.push(((field.clone(), Some(path.into())), digest(it)))
                }),
                None if field == PULL_SECRETS => parts.extend(own_pull_secrets(value).map(|it| ((field, None), it))),
                None => parts.push(((field, None), digest(value))),
                Some(map) => {
                    is_indirect |= field == "data" && map.get("valueFrom").is_some_and(|it| it.get().starts_with('{'));
                    parts.extend(map.into_iter().map(|(key, it)| ((field.clone(), Some(key)), digest_of(&field, it))));
                }
            }
        }
        parts.sort_by(|(a, _), (b, _)| a.cmp(b));
        let resource_version = object.resource_version.clone();
        Self { resource_version, parts: parts.as_slice().into(), may_be_stripped: false, is_indirect }
    }

    fn get(&self, part: &Part) -> Option<&Digest> {
        self.parts.binary_search_by(|(other, _)| other.cmp(part)).ok().map(|position| &self.parts[position].1)
    }

    /// The dotted paths at which `other` has another value, or none. `None` if a file leaves a value out.
    pub(super) fn unmatched_in(&self, other: &Self) -> Option<Vec<String>> {
        let is_left_out = |content: &Self, (field, _): &Part| {
            content.may_be_stripped
                && !NESTED.contains(&field.as_str())
                && content.parts.iter().all(|((its, _), _)| its != field)
        };
        let mut unmatched = Vec::new();
        for (part, digest) in &self.parts {
            match other.get(part) {
                theirs if *digest == REDACTED || theirs == Some(&REDACTED) => return None,
                None if is_left_out(other, part) => return None,
                theirs => unmatched.extend((theirs != Some(digest)).then(|| dotted(part))),
            }
        }
        Some(unmatched)
    }

    /// The dotted paths at which `other` has no value.
    pub(super) fn lacking_in(&self, other: &Self) -> BTreeSet<String> {
        self.parts.iter().filter(|(part, _)| other.get(part).is_none()).map(|(part, _)| dotted(part)).collect()
    }

    /// Whether both have data, and all of it is known to be the same.
    pub(super) fn has_data_of(&self, other: &Self) -> bool {
        self.data().next().is_some() && self.data().all(|(_, it)| *it != REDACTED) && self.data().eq(other.data())
    }

    /// Whether its value under `key` is known to be that of `other` under `others_key`.
    pub(super) fn has_value_of(&self, key: &SmolStr, other: &Self, others_key: &SmolStr) -> bool {
        let value = |of: &Self, key: &SmolStr| of.get(&("data".into(), Some(key.clone()))).copied();
        value(self, key).is_some_and(|ours| ours != REDACTED && value(other, others_key) == Some(ours))
    }

    fn data(&self) -> impl Iterator<Item = &(Part, Digest)> {
        self.parts.iter().filter(|((field, _), _)| field == "data")
    }

    fn mirrored<'a>(&'a self, profile: &'a Profile) -> impl Iterator<Item = &'a (Part, Digest)> {
        self.parts.iter().filter(|((field, _), _)| profile.content.iter().any(|mirrored| mirrored == field))
    }

    fn is_stripped(&self, profile: &Profile) -> bool {
        self.may_be_stripped && self.mirrored(profile).next().is_none()
    }
}

/// The later of two outweighs the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Same,
    /// Neither side gives its values: a dump leaves them out, or the source only refers to its own.
    NotComparable,
    /// A value is lacking on one side, or a body on either.
    Unread,
    /// A file gives content for one of the two only.
    OneSided,
    Differs,
}

pub fn compare(profile: &Profile, copy: &Object, ours: &Content, theirs: &Content) -> Agreement {
    let written = profile.written_keys.as_ref().and_then(|marker| marker.read(copy)).unwrap_or_default();
    let written: BTreeSet<_> = written.split(',').collect();
    let may_be_extra =
        |(_, key): &Part| profile.keeps_extra_content && key.as_deref().is_some_and(|key| !written.contains(key));
    let has_more = ours.mirrored(profile).any(|(part, _)| theirs.get(part).is_none() && !may_be_extra(part));
    let by_part = theirs.mirrored(profile).map(|(part, digest)| match (ours.get(part).copied(), *digest) {
        (Some(REDACTED), REDACTED) => Agreement::NotComparable,
        (Some(REDACTED), _) | (Some(_), REDACTED) => Agreement::Unread,
        (ours, theirs) if ours == Some(theirs) => Agreement::Same,
        _ => Agreement::Differs,
    });
    let agreement = by_part.chain(has_more.then_some(Agreement::Differs)).max().unwrap_or(Agreement::Same);
    match (ours.is_stripped(profile), theirs.is_stripped(profile)) {
        _ if theirs.is_indirect => Agreement::NotComparable,
        (false, false) => agreement,
        (true, true) => Agreement::NotComparable,
        _ if agreement == Agreement::Same => Agreement::Unread,
        _ => Agreement::OneSided,
    }
}
