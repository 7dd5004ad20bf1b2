//! Takes JSON values off a stream, one at a time. serde_json is many times faster on a slice than on a reader, so
//! each value is read from a window that grows until it holds all of it.

use std::io::{self, Read};

use serde::Deserialize;
use serde_json::{Deserializer, value::RawValue};

use super::transcode::JsonNode;

const SMALLEST_READ: usize = 1 << 20;

/// With the line, or 0.
pub struct Fault(pub usize, pub String);

pub struct Window<R> {
    input: R,
    buffer: Vec<u8>,
    /// Of what has not been taken yet.
    start: usize,
    pub line: usize,
}

impl<R: Read> Window<R> {
    pub fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), start: 0, line: 1 }
    }

    /// All that has not been taken.
    pub fn into_rest(mut self) -> impl Read {
        io::Cursor::new(self.buffer.split_off(self.start)).chain(self.input)
    }

    /// Skips white space, and gives the byte after it.
    pub fn peek(&mut self) -> Result<Option<u8>, Fault> {
        loop {
            self.advance(self.rest().len() - self.rest().trim_ascii_start().len());
            if !self.rest().is_empty() || !self.read_more()? {
                return Ok(self.rest().first().copied());
            }
        }
    }

    /// Returns whether this mark came next.
    pub fn take_mark(&mut self, mark: u8) -> Result<bool, Fault> {
        let is_next = self.peek()? == Some(mark);
        self.advance(usize::from(is_next));
        Ok(is_next)
    }

    pub fn expect(&mut self, mark: u8) -> Result<(), Fault> {
        match self.take_mark(mark)? {
            true => Ok(()),
            false if self.rest().is_empty() => Err(Fault(self.line, "EOF while parsing a value".into())),
            false => Err(Fault(self.line, format!("expected `{}`", char::from(mark)))),
        }
    }

    /// Calls `member` before each member of the list or map that has just been opened.
    pub fn members(&mut self, end: u8, mut member: impl FnMut(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        let mut is_first = true;
        while !self.take_mark(end)? {
            if !std::mem::take(&mut is_first) {
                self.expect(b',')?;
            }
            member(self)?;
        }
        Ok(())
    }

    /// `read` is given the next value's text. An error of its own is placed within that.
    pub fn value<T>(&mut self, read: impl FnOnce(&str) -> serde_json::Result<T>) -> Result<T, Fault> {
        self.peek()?;
        let mut has_more = true;
        loop {
            // A number that ends with the window may go on.
            let may_be_cut = has_more && self.rest().last().is_some_and(|byte| b"+-.eE".contains(byte));
            let error = match Deserializer::from_slice(self.rest()).into_iter::<&RawValue>().next() {
                Some(Ok(value)) if !has_more || value.get().len() < self.rest().len() => {
                    let length = value.get().len();
                    let outcome = read(value.get()).map_err(|error| fault_at(self.line, &error));
                    self.advance(length);
                    return outcome;
                }
                Some(Err(error)) if !(has_more && error.is_eof() || may_be_cut) => {
                    // Skipping a value goes on past the limit on depth, so reading it may fail earlier.
                    let first = JsonNode::deserialize(&mut Deserializer::from_slice(self.rest())).err();
                    Some(fault_at(self.line, &first.unwrap_or(error)))
                }
                None if !has_more => Some(Fault(self.line, "EOF while parsing a value".into())),
                _ => None,
            };
            error.map_or(Ok(()), Err)?;
            has_more = self.read_more()?;
        }
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn advance(&mut self, bytes: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest()[..bytes]).count();
        self.start += bytes;
    }

    /// Returns whether there was more.
    fn read_more(&mut self) -> Result<bool, Fault> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let wanted = self.buffer.len().max(SMALLEST_READ);
        self.buffer.reserve_exact(wanted);
        let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        read.map(|bytes| bytes > 0).map_err(|error| Fault(0, error.to_string()))
    }
}

/// The error's own position is within one value, which begins at `line`.
pub fn fault_at(line: usize, error: &serde_json::Error) -> Fault {
    let position = format!(" at line {} column {}", error.line(), error.column());
    Fault(line + error.line().saturating_sub(1), error.to_string().replace(&position, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_be_cut_anywhere_by_the_end_of_a_read() {
        let list = r#"[-1.5e+3,true,"é\u00e9",{"a":[null]}]"#;
        for cut in 0..=list.len() {
            let text = " ".repeat(SMALLEST_READ - cut) + list;
            let mut window = Window::new(text.as_bytes());
            let mut values = Vec::new();
            let outcome = window.expect(b'[').and_then(|()| {
                window.members(b']', |window| window.value(|json| Ok(json.to_owned())).map(|json| values.push(json)))
            });
            assert_eq!((outcome.is_ok(), format!("[{}]", values.join(","))), (true, list.into()), "{cut}");
        }
    }
}
