//! Reads a file as a stream of documents: JSON values with serde_json, and YAML with serde-saphyr. A List's
//! items are taken one at a time, so that a large dump is never whole in memory.

use std::{
    cell::Cell,
    collections::HashSet,
    fmt,
    io::{self, BufReader, Read},
    marker::PhantomData,
};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, Spanned, UserMessageFormatter, budget::BudgetBreach};

use super::{
    json::{Fault, Window, fault_at},
    transcode::{JsonNode, Node, YamlNode, closed, to_json},
};

pub const MAX_FILE_BYTES: usize = 256 << 20;
/// Below serde_json's own limit of 128, so that it can read whatever this has.
const MAX_DEPTH: usize = 120;
const MAX_ALIASED_NODES: usize = 100_000;
/// Aliases may make a file this much larger, and four times its size besides.
const ALIASED_BYTES: usize = 1 << 20;
/// So much of a JSON List is sifted at once.
const BATCH_BYTES: usize = 2 << 20;
/// What both parsers call it.
const PARSERS_DEPTH_LIMIT: &str = "recursion limit exceeded";
const TOO_MANY_ALIASES: &str =
    "its aliases stand for more than the limit of 100,000 values in a document, or of four times the file";

/// What a file is read for.
pub trait Purpose {
    const DUPLICATE_KEYS: DuplicateKeyPolicy;

    /// For each object, whether anything is kept of it.
    fn wanted_among(objects: &[&str]) -> Vec<bool> {
        vec![true; objects.len()]
    }

    fn is_wanted(json: &str) -> bool {
        Self::wanted_among(&[json]) == [true]
    }

    /// What is kept of an object.
    fn reduce(json: String) -> Box<str> {
        json.into()
    }
}

/// One document. If it has `items`, those are apart, and an empty list is in their place.
#[derive(Default)]
pub struct Top {
    pub json: String,
    pub items: Vec<Item>,
    pub line: usize,
    /// Of all its JSON, before any was reduced.
    bytes: usize,
}

pub struct Item {
    pub json: Box<str>,
    pub line: usize,
    pub position: usize,
}

/// `start` is the beginning of `input`. As to kubectl, the file is JSON if it begins so, and may go on as YAML.
/// `None` if it has no document at all.
pub fn documents<P: Purpose>(start: &[u8], input: impl Read) -> Result<Option<Vec<Top>>, Fault> {
    let mut documents = None::<Vec<Top>>;
    let mut add = |top: Top| {
        let is_wanted = !top.items.is_empty() || P::is_wanted(&top.json);
        documents.get_or_insert_default().extend(is_wanted.then(|| Top { json: P::reduce(top.json).into(), ..top }));
    };
    let first = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>().next();
    let is_json = first.is_some_and(|first| first.map_or_else(|error| error.is_eof(), |_| true));
    let mut window = Window::new(input);
    while is_json && start.trim_ascii_start().starts_with(b"{") && window.take_mark(b'{')? {
        let in_our_words = |Fault(line, message)| Fault(line, message.replace(PARSERS_DEPTH_LIMIT, &too_deep()));
        add(json_top::<P>(&mut window).map_err(in_our_words)?);
    }
    let lines_of_json = window.line - 1;
    let bytes_read = Cell::new(0);
    let mut input = Counted { input: BufReader::new(window.into_rest()), bytes: &bytes_read };
    let mut bytes = 0;
    for parsed in serde_saphyr::read_with_options::<_, Spanned<YamlTop<P>>>(&mut input, options::<P>()) {
        let line_of = |error: &serde_saphyr::Error| error.location().map_or(0, |at| lines_of_json + at.line() as usize);
        let Spanned { value: YamlTop(mut top, _), referenced, .. } =
            parsed.map_err(|error| Fault(line_of(&error), describe_yaml(&error)))?;
        top.line = lines_of_json + referenced.line() as usize;
        top.items.iter_mut().for_each(|item| item.line += lines_of_json);
        // The parser's budgets start anew with each document.
        bytes += top.bytes;
        if bytes > ALIASED_BYTES + 4 * bytes_read.get() {
            return Err(Fault(top.line, TOO_MANY_ALIASES.into()));
        }
        add(top);
    }
    Ok(documents)
}

/// The document whose brace has just been taken.
fn json_top<P: Purpose>(window: &mut Window<impl Read>) -> Result<Top, Fault> {
    let mut top = Top { json: "{".into(), line: window.line, ..Top::default() };
    let mut keys = HashSet::new();
    window.members(b'}', |window| {
        let is_text = window.peek()?.is_none_or(|byte| byte == b'"');
        is_text.then_some(()).ok_or_else(|| Fault(window.line, "key must be a string".into()))?;
        let key = window.value(|key| NewKey(&mut keys).deserialize(&mut serde_json::Deserializer::from_str(key)))?;
        window.expect(b':')?;
        top.json.extend([&Value::from(key.as_str()).to_string(), ":"]);
        if key == "items" && window.take_mark(b'[')? {
            top.items = json_items::<P>(window)?;
            top.json += "[]";
        } else {
            top.json += &window.value(|json| Ok(json.to_owned()))?;
        }
        top.json.push(',');
        Ok(())
    })?;
    Ok(Top { json: transcoded(&closed(top.json, '}'), top.line)?, ..top })
}

/// Those of the list whose bracket has just been taken.
fn json_items<P: Purpose>(window: &mut Window<impl Read>) -> Result<Vec<Item>, Fault> {
    let mut kept = Vec::new();
    let mut sift = |batch: Vec<Item>| {
        let wanted = P::wanted_among(&Vec::from_iter(batch.iter().map(|item| &*item.json)));
        for (item, _) in batch.into_iter().zip(wanted).filter(|(_, is_wanted)| *is_wanted) {
            kept.push(Item { json: P::reduce(transcoded(&item.json, item.line)?), ..item });
        }
        Ok(())
    };
    let mut batch = Vec::new();
    let mut bytes = 0;
    let mut position = 0;
    window.members(b']', |window| {
        window.peek()?;
        let item = Item { line: window.line, position, json: window.value(|json| Ok(json.into()))? };
        position += 1;
        bytes += item.json.len() + size_of::<Item>();
        batch.push(item);
        if bytes > BATCH_BYTES {
            bytes = 0;
            sift(std::mem::take(&mut batch))?;
        }
        Ok(())
    })?;
    sift(batch)?;
    Ok(kept)
}

fn transcoded(json: &str, line: usize) -> Result<String, Fault> {
    serde_json::from_str(json).map(JsonNode::into_json).map_err(|error| fault_at(line, &error))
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

fn given_twice(key: &str) -> String {
    match key {
        "apiVersion" | "kind" | "items" | "metadata" => {
            format!("{key} is given twice; a `---` is probably missing between two documents")
        }
        _ => format!("the key {key:?} is given twice"),
    }
}

struct Counted<'a, R> {
    input: R,
    bytes: &'a Cell<usize>,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|read| self.bytes.update(|bytes| bytes + read))
    }
}

struct YamlTop<P>(Top, PhantomData<P>);

impl<'de, P: Purpose> Deserialize<'de> for YamlTop<P> {
    fn deserialize<D: Deserializer<'de>>(d: D) -> Result<Self, D::Error> {
        d.deserialize_any(TopVisitor::<P>(PhantomData)).map(|top| Self(top, PhantomData))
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

struct TopVisitor<P>(PhantomData<P>);

impl<'de, P: Purpose> Visitor<'de> for TopVisitor<P> {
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
                "items" => map.next_value_seed(ItemList::<P>(&mut top, PhantomData))?,
                _ => map.next_value::<YamlNode>()?.into_json(),
            };
            top.json.extend([&to_json::<A::Error>(key)?, ":", &value, ","]);
        }
        Ok(Top { bytes: top.bytes + top.json.len(), json: closed(top.json, '}'), ..top })
    }
}

/// Moves the items to the document, and gives the JSON that takes their place.
struct ItemList<'a, P>(&'a mut Top, PhantomData<P>);

impl<'de, P: Purpose> DeserializeSeed<'de> for ItemList<'_, P> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, d: D) -> Result<String, D::Error> {
        d.deserialize_any(self)
    }
}

impl<'de, P: Purpose> Visitor<'de> for ItemList<'_, P> {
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
        super::transcode::Transcoder::<YamlNode>(PhantomData).visit_map(map)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<String, A::Error> {
        let mut position = 0;
        while let Some(node) = seq.next_element::<YamlNode>()? {
            let line = node.line;
            let json = node.into_json();
            self.0.bytes += json.len();
            self.0.items.extend(P::is_wanted(&json).then(|| Item { json: P::reduce(json), line, position }));
            position += 1;
        }
        Ok("[]".into())
    }
}
