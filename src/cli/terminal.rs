//! Writing for people. Text from the cluster passes through `clean`, so it cannot drive a terminal.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use serde::Serialize;

pub const NONE: &str = "<none>";
/// The longest kind, namespace and name together. One wider cell, which anyone can type, would widen every row.
const WIDEST_CELL: usize = 63 + 1 + 63 + 1 + 253;
/// It widens no other row, and has a sentence.
const WIDEST_LAST_CELL: usize = 8 << 10;

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// One line on standard error.
pub fn note(label: &str, text: &str) {
    writeln!(io::stderr(), "{label}: {}", clean(text)).ok();
}

/// The end of the input is a no.
pub fn confirm() -> io::Result<bool> {
    write!(io::stderr(), "Go on? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Aligned as kubectl aligns. The cells must be clean already, since they may be coloured.
pub fn table(rows: &[Vec<String>]) -> String {
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(WIDEST_CELL)).collect();
    let mut text = String::new();
    for (last, others) in rows.iter().filter_map(|row| row.split_last()) {
        for (cell, width) in others.iter().zip(&widths) {
            text.extend([&pad_str(cell, *width, Alignment::Left, Some("...")), "   "]);
        }
        text += &truncate_str(last, WIDEST_LAST_CELL, "...");
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

/// Also escapes what JSON allows and a terminal would act on.
pub fn json(value: &impl Serialize) -> anyhow::Result<String> {
    let text = serde_json::to_string_pretty(value)? + "\n";
    Ok(if text.contains(is_unsafe_in_a_document) { escaped(&text) } else { text })
}

/// With no block scalars, since kubectl refuses one that begins with a tab. Our YAML library cannot be told to
/// escape a character, so a document that needs that is given as JSON, which is YAML too.
pub fn yaml(value: &impl Serialize) -> anyhow::Result<String> {
    let text = serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { prefer_block_scalars: false })?;
    Ok(if text.contains(is_unsafe_in_a_document) {
        format!("# Some characters are escaped.\n{}", json(value)?)
    } else {
        text
    })
}

fn is_unsafe_in_a_document(c: char) -> bool {
    c != '\n' && is_unsafe(c)
}

fn escaped(json: &str) -> String {
    json.chars().map(|c| if is_unsafe_in_a_document(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}
