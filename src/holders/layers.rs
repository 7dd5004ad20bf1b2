//! Looking for values in one text, under the encodings that tools stack on each other. A password in a Helm release
//! can lie under base64, base64, gzip, JSON's escapes, base64 and base64.

use std::{borrow::Cow, collections::BTreeMap, io::Read};

use base64::{
    Engine,
    alphabet::{STANDARD, URL_SAFE},
    engine::{GeneralPurpose, general_purpose::NO_PAD_INDIFFERENT},
};
use flate2::bufread::MultiGzDecoder;
use memchr::memchr;
use percent_encoding::percent_decode;

use super::{body::Doubt, probes::SHORTEST, values::Values};

/// For all that one object unpacks to.
pub const MOST_UNPACKED_MIB: usize = 32;
pub const MOST_LAYERS: usize = 16;
/// By backslashes or percent signs, within one layer.
const MOST_ESCAPINGS: usize = 8;
const GZIP: [u8; 3] = [0x1f, 0x8b, 8];
/// Base64 that goes on in the next line has lines at least this long.
const SHORTEST_WRAPPED_LINE: usize = 60;
/// So much of the start says whether some bytes are text.
const TELLING_BYTES: usize = 64;
/// They write no padding. They read any last character, since that may also hold bits of whatever follows.
pub static BASE64: GeneralPurpose =
    GeneralPurpose::new(&STANDARD, NO_PAD_INDIFFERENT.with_decode_allow_trailing_bits(true));
pub static BASE64_URL: GeneralPurpose =
    GeneralPurpose::new(&URL_SAFE, NO_PAD_INDIFFERENT.with_decode_allow_trailing_bits(true));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Base64,
    Gzip,
    Json,
    Percent,
}

impl Encoding {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Base64 => "base64",
            Self::Gzip => "gzip",
            Self::Json => "json",
            Self::Percent => "percent",
        }
    }
}

pub struct Found {
    /// Each with the encodings over it.
    pub values: BTreeMap<usize, Vec<Encoding>>,
    /// If all of the text is base64, of how many bytes.
    pub base64_of: Option<usize>,
}

/// The search of one object's texts.
pub struct Layers<'a> {
    values: &'a Values,
    /// The outermost comes first.
    above: Vec<Encoding>,
    /// By value, the encodings over its first occurrence in this text.
    found: BTreeMap<usize, Vec<Encoding>>,
    unpacked_bytes: usize,
    pub doubt: Option<Doubt>,
}

impl<'a> Layers<'a> {
    pub fn new(values: &'a Values) -> Self {
        Self { values, above: Vec::new(), found: BTreeMap::new(), unpacked_bytes: 0, doubt: None }
    }

    pub fn search(&mut self, text: &str) -> Found {
        let base64_of = self.dig(text.as_bytes());
        Found { values: std::mem::take(&mut self.found), base64_of }
    }

    /// If all of it is base64, returns of how many bytes.
    fn dig(&mut self, bytes: &[u8]) -> Option<usize> {
        if bytes.len() < SHORTEST {
            return None;
        }
        self.look(bytes, None);
        if bytes.starts_with(&GZIP) {
            self.unpack(bytes);
        } else if let Some(decoded) = as_base64(bytes) {
            self.dig_under(Encoding::Base64, &decoded);
            return Some(decoded.len());
        } else if !looks_random(bytes) {
            self.dig_in_text(bytes);
        }
        None
    }

    fn dig_under(&mut self, encoding: Encoding, decoded: &[u8]) {
        if self.above.len() == MOST_LAYERS {
            self.doubt = Some(Doubt::TooManyLayers);
            return;
        }
        self.above.push(encoding);
        self.dig(decoded);
        self.above.pop();
    }

    /// Each step works on the result of the last, so the work does not branch.
    fn dig_in_text(&mut self, text: &[u8]) {
        let mut text = Cow::Borrowed(text);
        self.look_without_indents(&text, None);
        for _ in 0..MOST_ESCAPINGS {
            let unescaped = without_escapes(&text).map(|plain| (plain, Encoding::Json));
            let undone = unescaped.or_else(|| Some((without_percents(&text)?, Encoding::Percent)));
            let Some((plain, encoding)) = undone else { break };
            self.look(&plain, Some(encoding));
            self.look_without_indents(&plain, Some(encoding));
            text = plain.into();
        }
        let mut rest = &text[..];
        while let Some(run) = next_base64(&mut rest) {
            if let Ok(decoded) = BASE64.decode(&run).or_else(|_| BASE64_URL.decode(&run)) {
                self.dig_under(Encoding::Base64, &decoded);
            }
        }
    }

    /// `undone` is what was undone to get these bytes, besides the layers above.
    fn look(&mut self, bytes: &[u8], undone: Option<Encoding>) {
        for (value, encoding) in self.values.first_occurrences(bytes) {
            let encodings = self.above.iter().copied().chain(undone).chain(encoding);
            self.found.entry(value).or_insert_with(|| encodings.collect());
        }
    }

    fn look_without_indents(&mut self, text: &[u8], undone: Option<Encoding>) {
        if self.values.has_several_lines && memchr(b'\n', text).is_some() {
            self.look(&without_indents(text), undone);
        }
    }

    /// What comes before the limit or before a damaged part is still searched.
    fn unpack(&mut self, packed: &[u8]) {
        let room = (MOST_UNPACKED_MIB << 20).saturating_sub(self.unpacked_bytes);
        // gzip ends with the size. It is only a hint, so a false one costs no more than text that packs well.
        let size = packed.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
        let mut unpacked = Vec::with_capacity(size.min(room).min(packed.len() * 16) + 1);
        let outcome = MultiGzDecoder::new(packed).take(room as u64 + 1).read_to_end(&mut unpacked);
        self.unpacked_bytes += unpacked.len();
        if unpacked.len() > room {
            self.doubt = Some(Doubt::TooLarge);
        } else if outcome.is_err() && !unpacked.is_empty() {
            self.doubt = Some(Doubt::Damaged);
        }
        self.dig_under(Encoding::Gzip, &unpacked);
    }
}

/// The decoder makes room before it reads, so most other text is turned away by its start.
fn as_base64(bytes: &[u8]) -> Option<Vec<u8>> {
    bytes.iter().take(SHORTEST - "==".len()).all(is_base64).then(|| BASE64.decode(bytes).ok())?
}

/// As a key or a cipher's output does. Those are most of what base64 holds, and have no text to unescape.
fn looks_random(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(TELLING_BYTES)];
    start.iter().filter(|byte| !byte.is_ascii()).count() * 4 > start.len()
        && start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
}

/// Undoes JSON's escapes, and takes the backslash from any other, as in YAML or a shell. `None` if there is none.
fn without_escapes(mut text: &[u8]) -> Option<Vec<u8>> {
    memchr(b'\\', text)?;
    let mut plain = Vec::with_capacity(text.len());
    while let Some((before, escape)) = memchr(b'\\', text).map(|at| text.split_at(at)) {
        plain.extend(before);
        // A surrogate pair takes twelve bytes.
        let lengths: &[usize] = if escape.get(1) == Some(&b'u') { &[6, 12] } else { &[] };
        let character = lengths.iter().find_map(|length| {
            let quoted = [b"\"", escape.get(..*length)?, b"\""].concat();
            Some((serde_json::from_slice::<char>(&quoted).ok()?, *length))
        });
        match (character, escape.get(1)) {
            (Some((character, _)), _) => plain.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            (None, Some(b'n')) => plain.push(b'\n'),
            (None, Some(b'r')) => plain.push(b'\r'),
            (None, Some(b't')) => plain.push(b'\t'),
            (None, other) => plain.extend(other),
        }
        text = escape.get(character.map_or(2, |(_, length)| length)..).unwrap_or_default();
    }
    plain.extend(text);
    Some(plain)
}

/// `None` if nothing is percent-encoded.
fn without_percents(text: &[u8]) -> Option<Vec<u8>> {
    memchr(b'%', text)?;
    Some(Vec::from_iter(percent_decode(text))).filter(|decoded| decoded.len() < text.len())
}

/// So that a key of several lines is found in a YAML block, and with either kind of line break.
pub fn without_indents(text: &[u8]) -> Vec<u8> {
    let mut joined = Vec::with_capacity(text.len() + 1);
    text.split(|byte| *byte == b'\n').for_each(|line| joined.extend(line.trim_ascii().iter().chain(b"\n")));
    joined.pop();
    joined
}

/// The next stretch that may be base64 of something long enough, with its lines joined.
fn next_base64<'a>(rest: &mut &'a [u8]) -> Option<Cow<'a, [u8]>> {
    while let Some(other) = rest.get(..(SHORTEST * 8).div_ceil(6))?.iter().rposition(|byte| !is_base64(byte)) {
        *rest = &rest[other + 1..];
    }
    let mut line = take_base64(rest);
    let mut run = Cow::Borrowed(line);
    let width = line.len();
    while line.len() == width && width >= SHORTEST_WRAPPED_LINE && matches!(rest.first(), Some(b'\n' | b'\r')) {
        *rest = rest.trim_ascii_start();
        let mut after = *rest;
        line = take_base64(&mut after);
        if line.len() > width {
            break;
        }
        run.to_mut().extend(line);
        *rest = after;
    }
    // A single character after the last group is another word's, and would fail the whole.
    if run.len() % 4 == 1 {
        run.to_mut().pop();
    }
    Some(run)
}

fn take_base64<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let (run, after) = rest.split_at(rest.iter().position(|byte| !is_base64(byte)).unwrap_or(rest.len()));
    *rest = after;
    run
}

fn is_base64(byte: &u8) -> bool {
    static TABLE: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0_u8;
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(*byte)]
}
