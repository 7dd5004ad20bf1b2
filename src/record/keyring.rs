//! The sealing keys, and their form in a Secret.

use std::collections::{BTreeMap, BTreeSet};

use aes_siv::{KeyInit, siv::Aes256Siv};
use k8s_openapi::ByteString;
use smol_str::{SmolStr, ToSmolStr};

use super::layout::Format;

pub const KEY_SECRET: &str = "kube-provenance-keys";
const ACTIVE_FIELD: &str = "active";
/// A release that seals in a format after the first says so here, before it seals anything.
const FORMAT_FIELD: &str = "newest-format";
const LOST_FIELD: &str = "lost";
const KEY_FIELD_PREFIX: &str = "key-";

pub(super) type Key = [u8; 64];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Secret {KEY_SECRET}: field {0:?} is not `key-NUMBER` with 64 bytes")]
    BadKey(String),
    #[error("Secret {KEY_SECRET}: field \"active\" does not give the number of a key")]
    NoActiveKey,
    #[error("Secret {KEY_SECRET}: key {0} has other bytes than before")]
    KeyChanged(u32),
    #[error("the system's random number generator failed")]
    Random,
}

/// Always holds its active key.
#[derive(Clone, PartialEq)]
pub struct KeyRing {
    keys: BTreeMap<u32, Key>,
    active: (u32, Key),
    /// The keys that an administrator has given up. Their records count as absent.
    lost: BTreeSet<u32>,
    /// The newest format of record that any release may seal with these keys.
    pub(super) newest_format: u32,
    /// False while the Secret cannot be watched: a key that we lack may exist all the same.
    pub is_current: bool,
}

impl KeyRing {
    fn single(id: u32, key: Key) -> Self {
        Self {
            keys: [(id, key)].into(),
            active: (id, key),
            lost: BTreeSet::new(),
            newest_format: Format::NEWEST as u32,
            is_current: true,
        }
    }

    /// Key 0, all zeros, for use without a cluster. Anyone can open what it seals.
    pub fn public() -> Self {
        Self::single(0, [0; 64])
    }

    pub fn generate(now: i64) -> Result<Self, Error> {
        Ok(Self::single(number_at(now), random_key()?))
    }

    /// Whether `to_secret` has the say on this field.
    pub fn owns_field(field: &str) -> bool {
        field.starts_with(KEY_FIELD_PREFIX) || [ACTIVE_FIELD, FORMAT_FIELD, LOST_FIELD].contains(&field)
    }

    pub fn from_secret(data: &BTreeMap<String, ByteString>) -> Result<Self, Error> {
        let mut keys = BTreeMap::new();
        for (field, value) in data {
            let Some(id) = field.strip_prefix(KEY_FIELD_PREFIX) else { continue };
            let parsed = id.parse().ok().zip(Key::try_from(value.0.as_slice()).ok());
            keys.extend([parsed.ok_or_else(|| Error::BadKey(field.clone()))?]);
        }
        let number = |field: &str| str::from_utf8(&data.get(field)?.0).ok()?.trim().parse::<u32>().ok();
        let active = number(ACTIVE_FIELD).and_then(|id| Some((id, *keys.get(&id)?))).ok_or(Error::NoActiveKey)?;
        let lost = data.get(LOST_FIELD).map(|list| String::from_utf8_lossy(&list.0)).unwrap_or_default();
        let lost =
            lost.split_whitespace().filter_map(|id| id.parse().ok()).filter(|id| !keys.contains_key(id)).collect();
        Ok(Self { keys, active, lost, newest_format: number(FORMAT_FIELD).unwrap_or(1), is_current: true })
    }

    pub fn to_secret(&self) -> BTreeMap<String, ByteString> {
        let keys = self.keys.iter().map(|(id, key)| (format!("{KEY_FIELD_PREFIX}{id}"), ByteString(key.to_vec())));
        let number = |field: &str, number: u32| (field.into(), ByteString(number.to_string().into_bytes()));
        let lost = Vec::from_iter(self.lost.iter().map(u32::to_string)).join(" ");
        let lost = (!lost.is_empty()).then(|| (LOST_FIELD.into(), ByteString(lost.into_bytes())));
        keys.chain([number(ACTIVE_FIELD, self.active.0), number(FORMAT_FIELD, self.newest_format)])
            .chain(lost)
            .collect()
    }

    /// Adds a key that opens records but seals none yet, unless one is waiting already.
    pub fn stage(&mut self, now: i64) -> Result<u32, Error> {
        let newest = self.keys.keys().copied().max().unwrap_or_default();
        if newest > self.active.0 {
            return Ok(newest);
        }
        let id = newest.saturating_add(1).max(number_at(now));
        self.keys.entry(id).or_insert(random_key()?);
        Ok(id)
    }

    /// Takes in the keys of `other`, but for those that were given up. The newer of the two active keys seals,
    /// so that restoring a backup does not undo a rotation.
    ///
    /// Records name their key by number, so other bytes under it would make them all count as forged.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        let is_changed = |(id, key): &(&u32, &Key)| other.keys.get(id).is_some_and(|others| others != *key);
        if let Some((id, _)) = self.keys.iter().find(is_changed) {
            return Err(Error::KeyChanged(*id));
        }
        self.keys.extend(other.keys.iter().filter(|(id, _)| !self.lost.contains(id)));
        self.lost.extend(other.lost.iter().filter(|id| !self.keys.contains_key(id)));
        if other.active.0 > self.active.0 && self.has(other.active.0) {
            self.active = other.active;
        }
        self.newest_format = self.newest_format.max(other.newest_format).max(Format::NEWEST as u32);
        Ok(())
    }

    /// As `merge`, and a key that was given up comes back too.
    pub fn restore(&mut self, backup: &Self) -> Result<(), Error> {
        self.lost.retain(|id| !backup.has(*id));
        self.merge(backup)
    }

    /// For a key that the ring lacks.
    pub fn give_up(&mut self, id: u32) {
        self.lost.insert(id);
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.keys.keys().copied()
    }

    pub fn out_of_date(self) -> Self {
        Self { is_current: false, ..self }
    }

    pub fn activate(&mut self, id: u32) -> Result<(), Error> {
        self.active = (id, *self.keys.get(&id).ok_or(Error::NoActiveKey)?);
        Ok(())
    }

    pub fn active_id(&self) -> u32 {
        self.active.0
    }

    /// Authenticates `message` under this key: the tag that AES-SIV gives it as associated data.
    pub fn tag(&self, id: u32, message: &str) -> Option<[u8; 16]> {
        let mut siv = Aes256Siv::new(self.keys.get(&id)?.into());
        siv.encrypt([message], &[]).ok()?.try_into().ok()
    }

    pub fn has(&self, id: u32) -> bool {
        self.keys.contains_key(&id)
    }

    /// Whether a backup may yet bring this key. Key 0 is the public one, which no cluster has.
    pub(super) fn awaits(&self, id: u32) -> bool {
        id != 0 && !self.has(id) && !self.lost.contains(&id)
    }

    pub(super) fn active(&self) -> (SmolStr, &Key) {
        (self.active.0.to_smolstr(), &self.active.1)
    }

    pub(super) fn get(&self, id: &str) -> Option<&Key> {
        self.keys.get(&id.parse().ok()?)
    }
}

/// A key is numbered by the Unix time at which it is made, so that no backup has another under its number.
fn number_at(now: i64) -> u32 {
    u32::try_from(now).unwrap_or(1).max(1)
}

fn random_key() -> Result<Key, Error> {
    let mut key = [0; 64];
    aws_lc_rs::rand::fill(&mut key).map_err(|_| Error::Random)?;
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn made_at(time: i64) -> KeyRing {
        KeyRing::generate(time).unwrap()
    }

    fn merged(stored: &KeyRing, other: &KeyRing) -> KeyRing {
        let mut ring = stored.clone();
        ring.merge(other).unwrap();
        KeyRing::from_secret(&ring.to_secret()).unwrap()
    }

    #[test]
    fn a_backup_and_a_fresh_key_merge_alike_in_either_order_and_the_fresh_one_seals() {
        let backup = made_at(1);
        let fresh = made_at(1_800_000_000);
        let ring = merged(&backup, &fresh);
        assert!(ring == merged(&fresh, &backup));
        assert!(ring.has(1) && ring.active_id() == 1_800_000_000);
    }

    #[test]
    fn other_bytes_under_a_number_do_not_merge() {
        assert!(matches!(made_at(1).merge(&made_at(1)), Err(Error::KeyChanged(1))));
    }

    #[test]
    fn a_staged_key_is_numbered_by_the_time_unless_the_clock_is_behind() {
        assert_eq!([made_at(100).stage(500).unwrap(), made_at(100).stage(50).unwrap()], [500, 101]);
    }

    #[test]
    fn a_key_that_was_given_up_comes_back_from_a_backup_and_not_from_memory() {
        let backup = made_at(1);
        let loaded = merged(&made_at(2), &backup);
        let mut stored = loaded.clone();
        stored.keys.remove(&1);
        stored.give_up(1);
        stored = merged(&stored, &loaded);
        assert!(!stored.has(1) && !stored.awaits(1));
        stored.restore(&backup).unwrap();
        assert!(stored == loaded);
    }
}
