//! Collects a large review without its bulk. A string that is over the limit for all annotations
//! together cannot be metadata, so it is emptied as it arrives, and is neither stored nor parsed.

use memchr::{memchr, memchr_iter, memchr2, memrchr};

use crate::{
    admission::{Omission, saved_by_escape},
    object::names::MAX_ANNOTATION_BYTES,
};

/// A backslash is counted before the letter that says how much it saves.
const ESCAPE_IN_PROGRESS: usize = 1;

#[derive(Default)]
pub struct Skimmer {
    kept: Vec<u8>,
    omissions: Vec<Omission>,
    string: Option<OpenString>,
}

#[derive(Default)]
struct OpenString {
    /// Where its content starts in `kept`.
    start: usize,
    length: usize,
    /// How much shorter it is once it is unescaped.
    escaping: usize,
    is_after_backslash: bool,
    is_emptied: bool,
}

impl Skimmer {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { kept: Vec::with_capacity(bytes), ..Self::default() }
    }

    pub fn feed(&mut self, mut chunk: &[u8]) {
        while !chunk.is_empty() {
            let Some(string) = &mut self.string else {
                let short = short_strings(chunk);
                let quote = memchr(b'"', &chunk[short..]).map(|at| short + at);
                let (outside, rest) = chunk.split_at(quote.map_or(chunk.len(), |at| at + 1));
                self.kept.extend_from_slice(outside);
                let start = self.kept.len();
                self.string = quote.map(|_| OpenString { start, ..OpenString::default() });
                chunk = rest;
                continue;
            };
            let special = if string.is_after_backslash { None } else { memchr2(b'"', b'\\', chunk) };
            let length = if string.is_after_backslash { 1 } else { special.map_or(chunk.len(), |at| at + 1) };
            let (inside, rest) = chunk.split_at(length);
            if string.is_after_backslash {
                string.escaping += saved_by_escape(inside[0]);
            }
            let last = special.and(inside.last());
            string.is_after_backslash = last == Some(&b'\\');
            string.length += inside.len() - usize::from(last == Some(&b'"'));
            string.is_emptied |= string.length > MAX_ANNOTATION_BYTES + string.escaping + ESCAPE_IN_PROGRESS;
            if string.is_emptied {
                self.kept.truncate(string.start);
                self.kept.extend(last.filter(|&&byte| byte == b'"'));
            } else {
                self.kept.extend_from_slice(inside);
            }
            if last == Some(&b'"') {
                self.omissions.extend(string.is_emptied.then_some(Omission {
                    at: string.start,
                    bytes: string.length,
                    escaping: string.escaping,
                }));
                self.string = None;
            }
            chunk = rest;
        }
    }

    pub fn finish(self) -> (Vec<u8>, Vec<Omission>) {
        (self.kept, self.omissions)
    }
}

/// How many bytes can be kept without a look at each string: they begin and end outside one, and have no
/// escape and no room for an overlong string. The look took a fifth of the profile of a review with 7,000
/// small values.
fn short_strings(chunk: &[u8]) -> usize {
    let window = &chunk[..chunk.len().min(MAX_ANNOTATION_BYTES)];
    let plain = &window[..memchr(b'\\', window).unwrap_or(window.len())];
    let ends_in_string = memchr_iter(b'"', plain).count() % 2 == 1;
    memrchr(b'"', plain).filter(|_| ends_in_string).unwrap_or(plain.len())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_overlong_strings_are_emptied_wherever_the_chunks_end() {
        let longest = "\u{1}\"x\\".repeat(MAX_ANNOTATION_BYTES / 4 - 1);
        let overlong = "x".repeat(MAX_ANNOTATION_BYTES + 1);
        let body = |data: &str| json!({"a\\": ["\"", "", longest], "data": data, "z": "\\\""});
        let text = body(&format!("\\\"{overlong}\"\\{overlong}\\")).to_string();
        for size in [1, 2, 3, 4096, text.len()] {
            let mut skimmer = Skimmer::default();
            text.as_bytes().chunks(size).for_each(|chunk| skimmer.feed(chunk));
            let (kept, omissions) = skimmer.finish();
            assert!(serde_json::from_slice::<Value>(&kept).unwrap() == body(""), "chunks of {size}");
            assert_eq!(kept.len() + omissions[0].bytes, text.len());
        }
    }
}
