//! The values that are sought, each in the spellings that need no decoding to be seen.

use std::{collections::BTreeMap, ops::Range};

use base64::{Engine, engine::GeneralPurpose};
use smol_str::SmolStr;

use super::{
    layers::{BASE64, BASE64_URL, Encoding, Layers, without_indents},
    probes::{Probes, SHORTEST},
};

const HIDDEN: &str = "<value>";
const HIDDEN_LINE: &str = "<a line that holds the value>";

/// It has no `Debug`, so that no log or error can show it.
#[derive(Clone)]
pub struct Sought {
    /// The key that has it in its Secret. Empty for a value from a file.
    pub key: SmolStr,
    bytes: Vec<u8>,
}

impl Sought {
    /// `None` if it is too short. White space at its ends does not count, since copies gain and lose that.
    pub fn new(key: &str, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.trim_ascii();
        (bytes.len() >= SHORTEST).then(|| Self { key: key.into(), bytes: bytes.into() })
    }

    pub fn is_only_certificates(&self) -> bool {
        self.bytes.starts_with(b"-----BEGIN CERTIFICATE-----")
            && memchr::memmem::find(&self.bytes, b"KEY-----").is_none()
    }

    pub fn is_in(&self, text: &str) -> bool {
        memchr::memmem::find(text.as_bytes(), &self.bytes).is_some()
    }
}

pub struct Values {
    pub sought: Vec<Sought>,
    spellings: Vec<Spelling>,
    /// Of the spellings, in their order.
    probes: Probes,
    pub(super) has_several_lines: bool,
}

struct Spelling {
    value: usize,
    text: Vec<u8>,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Plain,
    /// As in a form, where a plus stands for a space.
    WithPluses,
    /// With so many bytes before it in its first group of three. The text is what those do not change.
    Base64 {
        lead: usize,
        alphabet: &'static GeneralPurpose,
    },
}

struct Occurrence {
    encoding: Option<Encoding>,
    span: Range<usize>,
}

impl Values {
    pub fn new(sought: Vec<Sought>) -> Self {
        let spellings = Vec::from_iter(sought.iter().enumerate().flat_map(|(i, it)| Spelling::all(i, &it.bytes)));
        Self {
            probes: Probes::of(spellings.iter().map(|spelling| &spelling.text[..])),
            has_several_lines: sought.iter().any(|it| it.bytes.contains(&b'\n')),
            sought,
            spellings,
        }
    }

    /// The values that are in the text, each with its encoding there.
    pub(super) fn first_occurrences(&self, text: &[u8]) -> BTreeMap<usize, Option<Encoding>> {
        let mut found = BTreeMap::new();
        self.probes.for_each_candidate(text, |spelling, start| {
            let spelling = &self.spellings[spelling];
            if !found.contains_key(&spelling.value) {
                found.extend(self.occurrence_at(spelling, text, start).map(|it| (spelling.value, it.encoding)));
            }
        });
        found
    }

    fn occurrence_at(&self, spelling: &Spelling, text: &[u8], start: usize) -> Option<Occurrence> {
        let span = start..start + spelling.text.len();
        let there = text.get(span.clone())?;
        // The end comes first, or a value that is padded with zeros would be compared in full at each of a run of them.
        (there.last_chunk::<SHORTEST>() == spelling.text.last_chunk() && there == spelling.text).then_some(())?;
        let encoding = match spelling.form {
            Form::Plain => None,
            Form::WithPluses => Some(Encoding::Percent),
            Form::Base64 { lead, alphabet } => {
                let value = &self.sought[spelling.value].bytes;
                Some(has_the_edges(text, span.clone(), (lead, alphabet), value).then_some(Encoding::Base64)?)
            }
        };
        Some(Occurrence { encoding, span })
    }

    /// For text that is to be shown, such as a name or an operator's message. A line in which a value is encoded
    /// goes as a whole.
    pub fn hide_in(&self, text: &str) -> String {
        let text = self.without_spellings(text);
        let mut layers = Layers::new(self);
        let shown = text.split('\n').map(|line| if layers.search(line).values.is_empty() { line } else { HIDDEN_LINE });
        Vec::from_iter(shown).join("\n")
    }

    fn without_spellings(&self, text: &str) -> String {
        let mut spans = Vec::new();
        self.probes.for_each_candidate(text.as_bytes(), |spelling, start| {
            spans.extend(self.occurrence_at(&self.spellings[spelling], text.as_bytes(), start).map(|found| found.span));
        });
        spans.sort_by_key(|span| span.start);
        let mut shown = Vec::new();
        let mut done = 0;
        for span in spans {
            if span.start >= done {
                shown.extend([&text.as_bytes()[done..span.start], HIDDEN.as_bytes()].concat());
            }
            done = done.max(span.end);
        }
        shown.extend(&text.as_bytes()[done..]);
        String::from_utf8_lossy(&shown).into()
    }
}

impl Spelling {
    fn all(value: usize, bytes: &[u8]) -> Vec<Self> {
        let with_pluses = bytes.iter().map(|byte| if *byte == b' ' { b'+' } else { *byte }).collect();
        let mut forms = vec![(bytes.to_vec(), Form::Plain), (with_pluses, Form::WithPluses)];
        forms.extend(Some(without_indents(bytes)).filter(|text| text.len() >= SHORTEST).map(|it| (it, Form::Plain)));
        // So YAML writes a quote between single quotes, and a Pod's spec a dollar sign.
        for sign in [b'\'', b'$'] {
            let doubled = bytes.iter().flat_map(|byte| std::iter::repeat_n(*byte, 1 + usize::from(*byte == sign)));
            forms.push((doubled.collect(), Form::Plain));
        }
        for (lead, alphabet) in
            [&BASE64, &BASE64_URL].into_iter().flat_map(|alphabet| [0, 1, 2].map(|lead| (lead, alphabet)))
        {
            let encoded = alphabet.encode([&[0; 2][..lead], bytes].concat());
            let unchanged = (lead * 8).div_ceil(6)..(lead + bytes.len()) * 8 / 6;
            forms.push((encoded.as_bytes()[unchanged].into(), Form::Base64 { lead, alphabet }));
        }
        let mut spellings = Vec::<Self>::new();
        for (text, form) in forms {
            // In base64 the characters at the edges may be of either alphabet, whatever those between are.
            if matches!(form, Form::Base64 { .. }) || spellings.iter().all(|known| known.text != text) {
                spellings.push(Self { value, text, form });
            }
        }
        spellings
    }
}

/// The characters on each side hold some bits of the first and the last byte. An old password and a new one often
/// differ in just those.
fn has_the_edges(text: &[u8], span: Range<usize>, (lead, alphabet): (usize, &GeneralPurpose), value: &[u8]) -> bool {
    let decoded = || {
        let start = span.start.checked_sub(usize::from(lead > 0))?;
        let end = span.end + usize::from(!(lead + value.len()).is_multiple_of(3));
        alphabet.decode([&b"AA"[..lead], text.get(start..end)?].concat()).ok()
    };
    decoded().is_some_and(|decoded| decoded.get(lead..) == Some(value))
}
