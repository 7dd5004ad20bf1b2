//! A record's plaintext, in each format. It is padded, since a tenant sees its length.
//!
//! These types are stored formats, described in docs/formats.md. Their fields and variants are encoded
//! by position, so removing or reordering one, or adding a field, needs a new format.

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use super::{AddedKey, Digest, Entry, Evidence, Source};
use crate::object::Uid;

/// An entry gets the first of these that fits. With the first, a record has about 310 characters.
const V2_ENTRY_ROOMS: [usize; 3] = [208, 384, 576];
/// For the lengths of the list of entries and of an entry's list of keys.
const V2_LENGTHS: usize = 4;
const KEY_ROOM: usize = 12;
const OVERFLOW_STEP: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    V1 = 1,
    V2 = 2,
}

impl Format {
    pub const NEWEST: Self = Self::V2;

    pub fn numbered(number: u32) -> Option<Self> {
        [Self::V1, Self::V2].into_iter().find(|format| *format as u32 == number)
    }

    pub fn decode(self, bytes: &[u8]) -> Option<Vec<Entry>> {
        match self {
            Self::V1 => postcard::from_bytes(bytes).ok(),
            Self::V2 => {
                let entries: Vec<(EntryV2<'_>, Vec<AddedKey>)> = postcard::from_bytes(bytes).ok()?;
                Some(entries.into_iter().map(|(entry, keys)| entry.with(keys)).collect())
            }
        }
    }
}

/// In the newest format.
pub fn encode(entries: &[Entry]) -> Option<Vec<u8>> {
    // A tenant sees the added keys, and can choose some. If those counted toward a size class, the
    // step from one class to the next would show how long the hidden names are.
    let mut room: usize = entries.iter().flat_map(|entry| &entry.keys).map(|added| added.key.len() + KEY_ROOM).sum();
    let mut bytes = postcard::to_extend(&entries.len(), Vec::with_capacity(256)).ok()?;
    for entry in entries {
        let start = bytes.len();
        bytes = postcard::to_extend(&EntryV2::of(entry), bytes).ok()?;
        room += size_class(bytes.len() - start + V2_LENGTHS);
        bytes = postcard::to_extend(&entry.keys, bytes).ok()?;
    }
    bytes.resize(room + bytes.len().saturating_sub(room).next_multiple_of(OVERFLOW_STEP), 0);
    Some(bytes)
}

/// Whether a plaintext of either format can be this long.
pub fn has_room_for_an_entry(bytes: usize) -> bool {
    bytes >= V2_ENTRY_ROOMS[0]
}

fn size_class(bytes: usize) -> usize {
    V2_ENTRY_ROOMS.into_iter().find(|room| bytes <= *room).unwrap_or(bytes.next_multiple_of(OVERFLOW_STEP))
}

/// Its keys follow it.
#[derive(Serialize, Deserialize)]
struct EntryV2<'a> {
    agent: &'a str,
    /// `None` for a policy that has the agent's name.
    policies: Vec<Option<&'a str>>,
    evidence: Option<EvidenceV2>,
    markers: Digest,
    source: Option<SourceV2<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum EvidenceV2 {
    Inferred,
    Witnessed,
    Restored,
}

#[derive(Serialize, Deserialize)]
struct SourceV2<'a> {
    resource: &'a str,
    api_version: ApiVersion<'a>,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: Uid<'a>,
    version: &'a str,
    cluster: &'a str,
}

#[derive(Serialize, Deserialize)]
enum ApiVersion<'a> {
    Whole(&'a str),
    /// What follows the resource's group and a slash.
    InGroup(&'a str),
}

fn group_in(resource: &str) -> &str {
    resource.split_once('.').map_or("", |(_, group)| group)
}

impl<'a> EntryV2<'a> {
    fn of(Entry { agent, policies, evidence, markers, source, is_restored, .. }: &'a Entry) -> Self {
        let policies = policies.iter().map(|policy| (policy != agent).then_some(policy.as_str())).collect();
        let evidence = evidence.map(|evidence| match evidence {
            Evidence::Inferred if *is_restored => EvidenceV2::Restored,
            Evidence::Inferred => EvidenceV2::Inferred,
            Evidence::Witnessed => EvidenceV2::Witnessed,
        });
        Self { agent, policies, evidence, markers: *markers, source: source.as_ref().map(SourceV2::of) }
    }

    fn with(self, keys: Vec<AddedKey>) -> Entry {
        let Self { agent, policies, evidence, markers, source } = self;
        let policies = policies.into_iter().map(|policy| policy.unwrap_or(agent).into()).collect();
        let is_restored = evidence == Some(EvidenceV2::Restored);
        let evidence = evidence.map(|evidence| match evidence {
            EvidenceV2::Inferred | EvidenceV2::Restored => Evidence::Inferred,
            EvidenceV2::Witnessed => Evidence::Witnessed,
        });
        Entry {
            agent: agent.into(),
            policies,
            evidence,
            markers,
            source: source.map(SourceV2::into_source),
            keys,
            is_restored,
        }
    }
}

impl<'a> SourceV2<'a> {
    fn of(Source { resource, api_version, kind, namespace, name, uid, version, cluster }: &'a Source) -> Self {
        let in_group = api_version.strip_prefix(group_in(resource)).and_then(|rest| rest.strip_prefix('/'));
        let api_version = in_group.map_or(ApiVersion::Whole(api_version), ApiVersion::InGroup);
        Self { resource, api_version, kind, namespace, name, uid: Uid::of(uid), version, cluster }
    }

    fn into_source(self) -> Source {
        let [resource, kind, namespace, name, version, cluster] =
            [self.resource, self.kind, self.namespace, self.name, self.version, self.cluster].map(SmolStr::from);
        let api_version = match self.api_version {
            ApiVersion::Whole(whole) => whole.into(),
            ApiVersion::InGroup(version) => format_smolstr!("{}/{version}", group_in(&resource)),
        };
        Source { resource, api_version, kind, namespace, name, uid: self.uid.text(), version, cluster }
    }
}
