//! Reads a file as a stream of documents: JSON values with serde_json, and YAML with serde-saphyr. A List's
//! items are taken one at a time, so that a large dump is never whole in memory.

use std::{
    cell::Cell,
    collections::HashSet,
    fmt,
    io::{self, BufRead, Read},
    marker::PhantomData,
};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, Spanned, UserMessageFormatter, budget::BudgetBreach};

use super::transcode::{JsonNode, Node, YamlNode, closed, to_json};

pub const MAX_FILE_BYTES: usize = 256 << 20;
/// Below serde_json's own limit of 128, so that it can read whatever this has.
const MAX_DEPTH: usize = 120;
const MAX_ALIASED_NODES: usize = 100_000;
/// Aliases may make a file this much larger, and four times its size besides.
const ALIASED_BYTES: usize = 1 << 20;
/// What both parsers call it.
const PARSERS_DEPTH_LIMIT: &str = "recursion limit exceeded";
const TOO_MANY_ALIASES: &str =
    "its aliases stand for more than the limit of 100,000 values in a document, or of four times the file";

/// What a file is read for.
pub trait Purpose {
    const DUPLICATE_KEYS: DuplicateKeyPolicy;

    /// What is kept of an object.
    fn reduce(json: String) -> Box<str> {
        json.into()
    }
}

/// With the line, or 0.
pub struct Fault(pub usize, pub String);

/// One document. If it has `items`, those are apart, each with its line, and an empty list is in their place.
#[derive(Default)]
pub struct Top {
    pub json: String,
    pub items: Vec<(Box<str>, usize)>,
    pub line: usize,
    /// Of all its JSON, before any was reduced.
    bytes: usize,
}

/// `start` is the beginning of `input`. As to kubectl, the file is JSON if it begins so, and may go on as YAML.
pub fn documents<P: Purpose>(start: &[u8], input: impl BufRead) -> Result<Vec<Top>, Fault> {
    let position = Position::default();
    let mut input = Counted { input, position: &position };
    let mut documents = Vec::new();
    let first = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>().next();
    let is_json = first.is_some_and(|first| first.map_or_else(|error| error.is_eof(), |_| true));
    while is_json
        && start.trim_ascii_start().starts_with(b"{")
        && input.skip_to_brace().map_err(|error| Fault(0, error.to_string()))?
    {
        let line = position.line();
        let visitor = TopVisitor::<P, _>(JsonItems(&position), PhantomData);
        let top = serde_json::Deserializer::from_reader(&mut input).deserialize_map(visitor);
        documents.push(Top { line, ..top.map_err(|error| Fault(position.line(), describe_json(&error)))? });
    }
    let lines_of_json = position.lines.get();
    let mut bytes = 0;
    for parsed in serde_saphyr::read_with_options::<_, Spanned<YamlTop<P>>>(&mut input, options::<P>()) {
        let line_of = |error: &serde_saphyr::Error| error.location().map_or(0, |at| lines_of_json + at.line() as usize);
        let Spanned { value: YamlTop(mut top, _), referenced, .. } =
            parsed.map_err(|error| Fault(line_of(&error), describe_yaml(&error)))?;
        top.line = lines_of_json + referenced.line() as usize;
        top.items.iter_mut().for_each(|(_, line)| *line += lines_of_json);
        // The parser's budgets start anew with each document.
        bytes += top.bytes;
        if bytes > ALIASED_BYTES + 4 * position.bytes.get() {
            return Err(Fault(top.line, TOO_MANY_ALIASES.into()));
        }
        documents.push(top);
    }
    Ok(documents)
}

/// A snippet would print the lines around an error, which may be Secret data. The size of the file bounds the
/// counts that are lifted here.
fn options<P: Purpose>() -> serde_saphyr::Options {
    serde_saphyr::options! {
        with_snippet: false,
        legacy_octal_numbers: true,
        strict_booleans: true,
        duplicate_keys: P::DUPLICATE_KEYS,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED_NODES },
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_depth: MAX_DEPTH,
            flow_nesting_limit: MAX_DEPTH + 1,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: MAX_FILE_BYTES,
        },
    }
}

/// For a user, who knows nothing of the parser's options. It has no position, and quotes no value.
fn describe_yaml(error: &serde_saphyr::Error) -> String {
    use serde_saphyr::Error::*;
    match error {
        DuplicateMappingKey { key, .. } => given_twice(key.as_deref().unwrap_or_default()),
        Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Budget { .. }
        | AliasReplayLimitExceeded { .. }
        | AliasExpansionLimitExceeded { .. }
        | AliasReplayStackDepthExceeded { .. } => TOO_MANY_ALIASES.into(),
        other => UserMessageFormatter
            .format_message(other)
            .lines()
            .next()
            .unwrap_or_default()
            .replace(PARSERS_DEPTH_LIMIT, &too_deep()),
    }
}

fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

/// Its position is within one value, and not in the file.
fn describe_json(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().replace(&position, "").replace(PARSERS_DEPTH_LIMIT, &too_deep())
}

fn given_twice(key: &str) -> String {
    match key {
        "apiVersion" | "kind" | "items" | "metadata" => {
            format!("{key} is given twice; a `---` is probably missing between two documents")
        }
        _ => format!("the key {key:?} is given twice"),
    }
}

/// How much of the input has been read.
#[derive(Default)]
struct Position {
    bytes: Cell<usize>,
    lines: Cell<usize>,
}

impl Position {
    fn line(&self) -> usize {
        self.lines.get() + 1
    }
}

struct Counted<'a, R> {
    input: R,
    position: &'a Position,
}

impl<R: BufRead> Counted<'_, R> {
    /// Returns whether a brace follows the white space.
    fn skip_to_brace(&mut self) -> io::Result<bool> {
        while self.input.fill_buf()?.first().is_some_and(u8::is_ascii_whitespace) {
            self.read_exact(&mut [0])?;
        }
        Ok(self.input.fill_buf()?.starts_with(b"{"))
    }
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.position.bytes.update(|bytes| bytes + read);
        self.position.lines.update(|lines| lines + buffer[..read].iter().filter(|byte| **byte == b'\n').count());
        Ok(read)
    }
}

/// Reads one item of a List, with its line.
trait Items<'de>: DeserializeSeed<'de, Value = (String, usize)> + Copy {
    type Node: Node;
}

#[derive(Clone, Copy)]
struct JsonItems<'a>(&'a Position);

#[derive(Clone, Copy)]
struct YamlItems;

impl<'de> Items<'de> for JsonItems<'_> {
    type Node = JsonNode;
}

impl<'de> Items<'de> for YamlItems {
    type Node = YamlNode;
}

impl<'de> DeserializeSeed<'de> for JsonItems<'_> {
    type Value = (String, usize);

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<Self::Value, D::Error> {
        let line = self.0.line();
        Ok((JsonNode::deserialize(d)?.into_json(), line))
    }
}

impl<'de> DeserializeSeed<'de> for YamlItems {
    type Value = (String, usize);

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<Self::Value, D::Error> {
        let node = YamlNode::deserialize(d)?;
        let line = node.line;
        Ok((node.into_json(), line))
    }
}

struct YamlTop<P>(Top, PhantomData<P>);

impl<'de, P: Purpose> Deserialize<'de> for YamlTop<P> {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        d.deserialize_any(TopVisitor::<P, _>(YamlItems, PhantomData)).map(|top| Self(top, PhantomData))
    }
}

/// It fails while the parser is at the key, so the error has the key's line.
struct NewKey<'a>(&'a mut HashSet<String>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<String, D::Error> {
        let key = String::deserialize(d)?;
        if self.0.insert(key.clone()) { Ok(key) } else { Err(D::Error::custom(given_twice(&key))) }
    }
}

struct TopVisitor<P, I>(I, PhantomData<P>);

impl<'de, P: Purpose, I: Items<'de>> Visitor<'de> for TopVisitor<P, I> {
    type Value = Top;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    /// The default would quote it, and a stray line may be a password.
    fn visit_str<E: Error>(self, _: &str) -> Result<Top, E> {
        Err(E::custom("this is not a Kubernetes object"))
    }

    /// A key that is given twice here is two documents that were appended, of which only the second would be read.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Top, A::Error> {
        let mut top = Top { json: "{".into(), ..Top::default() };
        let mut keys = HashSet::new();
        while let Some(key) = map.next_key_seed(NewKey(&mut keys))? {
            let value = match key.as_str() {
                "items" => map.next_value_seed(ItemList::<P, I>(self.0, &mut top, PhantomData))?,
                _ => map.next_value::<I::Node>()?.into_json(),
            };
            top.json.extend([&to_json::<A::Error>(key)?, ":", &value, ","]);
        }
        Ok(Top { bytes: top.bytes + top.json.len(), json: closed(top.json, '}'), ..top })
    }
}

/// Moves the items to the document, and gives the JSON that takes their place.
struct ItemList<'a, P, I>(I, &'a mut Top, PhantomData<P>);

impl<'de, P: Purpose, I: Items<'de>> DeserializeSeed<'de> for ItemList<'_, P, I> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<String, D::Error> {
        d.deserialize_any(self)
    }
}

impl<'de, P: Purpose, I: Items<'de>> Visitor<'de> for ItemList<'_, P, I> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of items")
    }

    fn visit_unit<E: Error>(self) -> Result<String, E> {
        to_json(())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<String, E> {
        to_json(text)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<String, A::Error> {
        super::transcode::Transcoder::<I::Node>(PhantomData).visit_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<String, A::Error> {
        while let Some((json, line)) = seq.next_element_seed(self.0)? {
            self.1.bytes += json.len();
            self.1.items.push((P::reduce(json), line));
        }
        Ok("[]".into())
    }
}
