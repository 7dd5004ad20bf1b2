//! Sealing with AES-SIV (RFC 5297): the same record on the same object gives the same bytes, and
//! on any other object unrelated ones.

use std::sync::LazyLock;

use aes_siv::{KeyInit, siv::Aes256Siv};
use base64::{
    Engine,
    engine::{Simd, general_purpose::NO_PAD},
};
use smol_str::SmolStr;

use super::{
    Entry, KeyRing,
    layout::{self, Format},
};
use crate::object::{Kind, Object, names};

static BASE64: LazyLock<Simd> = LazyLock::new(|| Simd::url_safe(NO_PAD));

/// The object that a record is bound to.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub kind: &'a Kind,
    pub object: &'a Object,
}

#[derive(Debug, PartialEq)]
pub enum Opened {
    Entries(Vec<Entry>),
    /// No record, or one that we did not seal for this object.
    Absent,
    /// It has the form of a record under this key, which a backup may yet bring.
    MissingKey(u32),
    /// It names a key or a format that the ring does not list, and no backup would help. If the ring is
    /// current, it is forged, or its key was given up.
    UnknownKey,
    /// A newer release has run here, and may have sealed it.
    NewerFormat,
}

impl Opened {
    /// Whether the record may be good, although this ring does not open it.
    pub fn is_unreadable_with(&self, keys: &KeyRing) -> bool {
        match self {
            Self::NewerFormat | Self::MissingKey(_) => true,
            Self::UnknownKey => !keys.is_current,
            Self::Entries(_) | Self::Absent => false,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        match self {
            Self::Entries(entries) => entries,
            _ => &[],
        }
    }
}

impl Subject<'_> {
    /// The number of the key that its record names.
    pub fn key_number(&self) -> Option<u32> {
        self.object.annotations.get(names::RECORD)?.split('.').nth(1)?.parse().ok()
    }

    /// Whether its record is bound to its name, and not just to the prefix of a generated one.
    pub fn is_sealed_by_name(&self) -> bool {
        self.object.annotations.get(names::RECORD).is_some_and(|text| matches!(text.split('.').nth(2), Some("n" | "r")))
    }

    /// Its record, flagged so that it opens as restored. That takes no key. `None` unless it is sealed by name.
    pub fn record_as_restored(&self) -> Option<SmolStr> {
        let text = self.object.annotations.get(names::RECORD).filter(|_| self.is_sealed_by_name())?;
        Some(text.replacen(".n.", ".r.", 1).into())
    }

    /// No part can contain a NUL, so the encoding is unambiguous.
    fn binding(&self, header: &str, name: &str) -> String {
        [header, self.kind.group(), &self.kind.kind, &self.object.namespace, name].join("\0")
    }
}

impl KeyRing {
    pub fn seal(&self, subject: Subject<'_>, entries: &[Entry]) -> Option<SmolStr> {
        let (id, key) = self.active();
        let Object { name, generate_name, .. } = subject.object;
        let (flag, name) = if name.is_empty() { ("g", generate_name) } else { ("n", name) };

        let mut body = layout::encode(entries)?;
        let mut text = String::with_capacity(body.len() * 3 / 2);
        text.extend(["v2.", &id, ".", flag]);
        Aes256Siv::new(key.into()).encrypt_in_place([subject.binding(&text, name)], &mut body).ok()?;
        text.push('.');
        text += &BASE64.encode(&body);
        Some(text.into())
    }

    /// Opens the record that the subject carries.
    pub fn open(&self, subject: Subject<'_>) -> Opened {
        let text = subject.object.annotations.get(names::RECORD);
        text.and_then(|text| self.open_text(subject, text)).unwrap_or(Opened::Absent)
    }

    fn open_text(&self, subject: Subject<'_>, text: &str) -> Option<Opened> {
        let (format, rest) = text.strip_prefix('v')?.split_once('.')?;
        let number: u32 = format.parse().ok().filter(|number| *number > 0)?;
        let Some(format) = Format::numbered(number) else {
            return Some(if number <= self.newest_format { Opened::NewerFormat } else { Opened::UnknownKey });
        };
        let (id, rest) = rest.split_once('.')?;
        let (flag, sealed) = rest.split_once('.')?;
        let name = match flag {
            "n" | "r" => &subject.object.name,
            "g" => &subject.object.generate_name,
            _ => return None,
        };
        let Some(key) = self.get(id) else {
            let is_whole = BASE64.decode(sealed).is_ok_and(|body| layout::has_room_for_an_entry(body.len()));
            let awaited = id.parse().ok().filter(|id| is_whole && self.awaits(*id));
            return Some(awaited.map_or(Opened::UnknownKey, Opened::MissingKey));
        };
        let header = text.strip_suffix(sealed)?.strip_suffix('.')?;
        let as_sealed = header.strip_suffix('r').map(|start| format!("{start}n"));
        let header = as_sealed.as_deref().unwrap_or(header);
        let mut body = BASE64.decode(sealed).ok()?;
        Aes256Siv::new(key.into()).decrypt_in_place([subject.binding(header, name)], &mut body).ok()?;
        let entries = format.decode(&body)?;
        Some(Opened::Entries(if flag == "r" { entries.into_iter().map(Entry::restored).collect() } else { entries }))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{
        object::Map,
        record::{AddedKey, Digest, KeyOrigin, Source},
    };

    const UID: &str = "0b9f2c3e-5a41-4c6e-9d57-3f1e8a7b6c5d";

    fn object(namespace: &str, name: &str) -> Object {
        Object { namespace: namespace.into(), name: name.into(), ..Object::default() }
    }

    fn entry(agent: &str, namespace: &str, name: &str) -> Vec<Entry> {
        let mut source = Source::new(&Kind::secret(), &namespace.into(), &name.into(), &UID.into());
        source.version = "9".repeat(20).into();
        vec![Entry { agent: agent.into(), policies: vec![agent.into()], source: Some(source), ..Entry::default() }]
    }

    fn seal(ring: &KeyRing, object: &Object, entries: &[Entry]) -> SmolStr {
        ring.seal(Subject { kind: &Kind::secret(), object }, entries).unwrap()
    }

    fn open(ring: &KeyRing, kind: &Kind, mut object: Object, text: &str) -> Opened {
        object.annotations.set(names::RECORD.into(), text.into());
        ring.open(Subject { kind, object: &object })
    }

    #[test]
    fn a_record_opens_only_where_it_was_sealed() {
        let ring = KeyRing::generate(1).unwrap();
        let entries = entry("a", "platform", "x");
        let text = seal(&ring, &object("team", "x"), &entries);
        assert_eq!(text, seal(&ring, &object("team", "x"), &entries));
        assert_eq!(open(&ring, &Kind::secret(), object("team", "x"), &text), Opened::Entries(entries));
        assert_eq!(open(&ring, &Kind::secret(), object("other", "x"), &text), Opened::Absent);
        assert_eq!(open(&ring, &Kind::secret(), object("team", "y"), &text), Opened::Absent);
        assert_eq!(open(&ring, &Kind::config_map(), object("team", "x"), &text), Opened::Absent);
        assert_eq!(open(&KeyRing::generate(1).unwrap(), &Kind::secret(), object("team", "x"), &text), Opened::Absent);
    }

    #[test]
    fn ordinary_names_all_give_306_characters() {
        let ring = KeyRing::public();
        let copy = object("team", "x");
        let mut long = entry("external-secrets", &"n".repeat(40), &"s".repeat(50));
        let kind = Kind::guessed("external-secrets.io/v1beta1", "ExternalSecret", true);
        let Source { namespace, name, .. } = long[0].source.take().unwrap();
        long[0].source = Some(Source::new(&kind, &namespace, &name, &UID.into()));
        for entries in [long, entry("a", "n", "s"), vec![Entry::default()]] {
            let text = seal(&ring, &copy, &entries);
            assert_eq!(
                (text.len(), open(&ring, &Kind::secret(), copy.clone(), &text)),
                (306, Opened::Entries(entries))
            );
        }
    }

    #[test]
    fn all_names_fall_into_three_classes() {
        let ring = KeyRing::public();
        let copy = object("team", "x");
        let length =
            |i: usize| seal(&ring, &copy, &entry(&"a".repeat(i / 4), &"n".repeat(i / 4), &"s".repeat(i))).len();
        assert_eq!(BTreeSet::from_iter((1..=253).map(length)), [306, 541, 797].into());
    }

    #[test]
    fn added_keys_do_not_move_a_record_into_another_class() {
        let ring = KeyRing::public();
        let copy = object("team", "x");
        for count in [1, 5, 200] {
            let length = |name: &str| {
                let mut entries = entry("a", "n", name);
                let key = AddedKey {
                    map: Map::Labels,
                    key: "k".repeat(200).into(),
                    digest: Digest::default(),
                    from: KeyOrigin::Policy,
                };
                entries[0].keys = vec![key; count];
                seal(&ring, &copy, &entries).len()
            };
            assert_eq!(length("s"), length(&"s".repeat(120)));
        }
    }

    #[test]
    fn a_record_sealed_before_the_name_was_generated_still_opens() {
        let ring = KeyRing::public();
        let unnamed = Object { generate_name: "web-".into(), ..object("team", "") };
        let text = seal(&ring, &unnamed, &entry("a", "n", "s"));
        let named = Object { name: "web-x1".into(), ..unnamed };
        assert_eq!(open(&ring, &Kind::secret(), named, &text).entries().len(), 1);
    }

    #[test]
    fn a_staged_key_seals_nothing_and_old_keys_keep_opening() {
        let mut ring = KeyRing::generate(1).unwrap();
        let copy = object("team", "x");
        let entries = entry("a", "n", "s");
        let before = seal(&ring, &copy, &entries);
        let id = ring.stage(2).unwrap();
        assert_eq!(ring.stage(3).unwrap(), id);
        assert_eq!(seal(&ring, &copy, &entries), before);
        ring.activate(id).unwrap();
        let ring = KeyRing::from_secret(&ring.to_secret()).unwrap();
        assert!(seal(&ring, &copy, &entries).starts_with("v2.2.n."));
        assert_eq!(open(&ring, &Kind::secret(), copy, &before), Opened::Entries(entries));
    }

    #[test]
    fn foreign_text_is_told_apart() {
        let open = |text| open(&KeyRing::public(), &Kind::secret(), object("team", "x"), text);
        assert_eq!(open("v3.anything"), Opened::UnknownKey);
        assert_eq!(open("v1.7.n.AAAA"), Opened::UnknownKey);
        for junk in ["", "v", "v1.", "v1.0.n.", "v1.0.x.AAAA", "v1.0.n.é", "v0.0.n.AAAA"] {
            assert_eq!(open(junk), Opened::Absent, "{junk}");
        }
    }
}
