//! Small pieces of English that many messages share.

use std::fmt::Display;

/// How many of a list a sentence names.
const NAMED: usize = 3;
const QUOTED_CHARS: usize = 80;

pub fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// A tenant's text, which may be very long.
pub fn quoted(text: &str) -> String {
    quoted_up_to(text, QUOTED_CHARS)
}

pub fn quoted_up_to(text: &str, chars: usize) -> String {
    let start: String = text.chars().take(chars).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// As `a, b, c and 4 more`.
pub fn listed(items: &[impl Display]) -> String {
    let names: Vec<_> = items.iter().take(NAMED).map(ToString::to_string).collect();
    match items.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// The first lines, and how many more there are.
pub fn abridged(mut lines: Vec<String>, kept: usize) -> Vec<String> {
    if lines.len() > kept + 1 {
        let more = lines.split_off(kept).len();
        lines.push(format!("and {more} more"));
    }
    lines
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
