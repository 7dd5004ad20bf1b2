//! Where in a file something was written, and the errors that say so.

use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Parser};
use smol_str::SmolStr;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Error {
    place: String,
    message: String,
}

impl Error {
    pub(super) fn at(place: impl ToString, message: impl ToString) -> Self {
        Self { place: place.to_string(), message: message.to_string() }
    }
}

pub struct Text {
    pub name: String,
    pub start: String,
}

#[derive(Clone)]
pub struct Place {
    pub file: Arc<Text>,
    /// Where the enclosing YAML document starts.
    pub document_line: usize,
    pub line: usize,
    /// The way down through Lists, such as `items[3].`.
    pub prefix: SmolStr,
}

impl Place {
    /// The line of `field`, or of the nearest thing above it that was written.
    pub fn line_of(&self, field: &str) -> usize {
        enum Next {
            Key,
            Value(String),
            Item(usize),
        }
        let mut open: Vec<(String, Next)> = Vec::new();
        let mut best_length = 0;
        let mut best_line = self.line;
        let events = Parser::new_from_str(&self.file.start).map_while(Result::ok);
        for (event, span) in events.skip_while(|(event, span)| {
            span.start.line() < self.document_line || !matches!(event, Event::MappingStart(..))
        }) {
            match event {
                Event::MappingEnd | Event::SequenceEnd if open.pop().is_some() && open.is_empty() => break,
                Event::Scalar(..) | Event::Alias(_) | Event::MappingStart(..) | Event::SequenceStart(..) => {}
                _ => continue,
            }
            let path = match open.last_mut() {
                None => String::new(),
                Some((parent, next)) => {
                    let (path, then) = match (&*next, &event) {
                        (Next::Key, Event::Scalar(key, ..)) => {
                            let path = format!("{parent}.{key}").trim_start_matches('.').to_owned();
                            (path.clone(), Next::Value(path))
                        }
                        (Next::Key, _) => (String::new(), Next::Value(String::new())),
                        (Next::Value(path), _) => (path.clone(), Next::Key),
                        (Next::Item(i), _) => (format!("{parent}[{i}]"), Next::Item(i + 1)),
                    };
                    *next = then;
                    path
                }
            };
            let leads_there =
                field.strip_prefix(&path).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
            if leads_there && path.len() > best_length {
                (best_length, best_line) = (path.len(), span.start.line());
            }
            match event {
                Event::MappingStart(..) => open.push((path, Next::Key)),
                Event::SequenceStart(..) => open.push((path, Next::Item(0))),
                _ => {}
            }
        }
        best_line.max(self.line)
    }
}
