//! One regular expression of a list, compiled as its tool would read it and within a budget.

use super::Syntax;

/// A pattern is compiled under each of these size limits in turn, and charged the one that it fits.
const SIZE_CLASSES: [usize; 6] = [512, 1 << 10, 2 << 10, 4 << 10, 8 << 10, LARGEST];
const LARGEST: usize = 16 << 10;
const MAX_PATTERN_BYTES: usize = 2 << 10;
const LOOK_AROUNDS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];
const MAX_BACKTRACKS: usize = 5_000;
/// The backtracking engine runs nested repetitions such as `(a{9}){9}` without counting their steps.
const MAX_REPETITIONS: usize = 64;

pub enum Regex {
    /// It has its own anchors, and any match counts.
    Anchored(regex_lite::Regex),
    /// Its first match must be the whole name.
    FirstMatch(regex_lite::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

impl Regex {
    /// Also returns the cost, in bytes of compiled program. The work of compiling, and of each match, is
    /// in proportion to it. `None` if we do not understand the pattern, or it would cost more than `budget`.
    pub fn compile(syntax: Syntax, pattern: &str, budget: usize) -> (Option<Self>, usize) {
        match syntax {
            _ if pattern.len() > MAX_PATTERN_BYTES => (None, SIZE_CLASSES[0]),
            Syntax::Whole | Syntax::Names => linear(&format!("^(?:{pattern})$"), budget, Self::Anchored),
            _ if !is_common_syntax(pattern) => (None, SIZE_CLASSES[0]),
            Syntax::GoAnchored => {
                let start = if pattern.starts_with('^') { "" } else { "^" };
                let end = if pattern.ends_with('$') { "" } else { "$" };
                linear(&format!("{start}{pattern}{end}"), budget, Self::Anchored)
            }
            // Python refuses a quantifier after `^`, and flags anywhere but at the start.
            Syntax::PythonPrefix if pattern.contains("^*") || pattern.rfind("(?i)") > Some(0) => {
                (None, SIZE_CLASSES[0])
            }
            Syntax::PythonPrefix => linear(&format!("^(?:{pattern})"), budget, Self::Anchored),
            Syntax::DotNet if look_arounds(pattern) > 0 => backtracking(pattern, budget),
            Syntax::DotNet => linear(pattern, budget, Self::FirstMatch),
        }
    }

    /// `None` if it backtracks for too long.
    pub fn matches(&self, namespace: &str) -> Option<bool> {
        Some(match self {
            Self::Anchored(regex) => regex.is_match(namespace),
            Self::FirstMatch(regex) => regex.find(namespace).is_some_and(|found| found.as_str() == namespace),
            Self::Backtracking(regex) => regex.find(namespace).ok()?.is_some_and(|found| found.as_str() == namespace),
        })
    }
}

/// What every match starts with. It is empty for a pattern that may backtrack for too long.
pub fn literal_prefix(pattern: &str) -> &str {
    if pattern.contains(['|', '(']) {
        return "";
    }
    let pattern = pattern.strip_prefix('^').unwrap_or(pattern);
    let rest = pattern.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
    // A quantifier may follow, or follow another, and take the last character back.
    let is_last_optional = rest.starts_with(['*', '?', '{', '+']);
    &pattern[..(pattern.len() - rest.len()).saturating_sub(is_last_optional.into())]
}

fn linear(pattern: &str, budget: usize, wrap: fn(regex_lite::Regex) -> Regex) -> (Option<Regex>, usize) {
    for size in SIZE_CLASSES.into_iter().filter(|size| (pattern.len()..=budget).contains(size)) {
        if let Ok(regex) = regex_lite::RegexBuilder::new(pattern).size_limit(size).build() {
            return (Some(wrap(regex)), size);
        }
    }
    (None, LARGEST)
}

fn look_arounds(pattern: &str) -> usize {
    LOOK_AROUNDS.iter().map(|opener| pattern.matches(opener).count()).sum()
}

/// The engine may compile a program of its own for each look-around, class, escape and branch.
fn backtracking(pattern: &str, budget: usize) -> (Option<Regex>, usize) {
    let branch = if pattern.contains("(?i") { LARGEST / 2 } else { LARGEST / 8 };
    let cost = (1 + look_arounds(pattern)) * LARGEST
        + pattern.matches(['\\', '[', '.']).count() * LARGEST / 2
        + pattern.matches(['|', '(']).count() * branch;
    let counts = pattern.split('{').skip(1).filter_map(|rest| rest.split_once('}')?.0.parse::<usize>().ok());
    let repetitions = counts.fold(1, |product: usize, count| product.saturating_mul(count.max(1)));
    if cost > budget || repetitions > MAX_REPETITIONS {
        return (None, SIZE_CLASSES[0]);
    }
    let mut builder = fancy_regex::RegexBuilder::new(pattern);
    builder.backtrack_limit(MAX_BACKTRACKS).delegate_size_limit(4 * LARGEST);
    (builder.build().ok().map(|regex| Regex::Backtracking(regex.into())), cost)
}

/// Whether the pattern keeps to the syntax that Go, .NET and our engines all read alike. Outside
/// it, a pattern that we can compile might mean something else to the tool, or be an error there.
fn is_common_syntax(pattern: &str) -> bool {
    let is_known_group =
        |rest: &str| ["(?:", "(?i)", "(?i:"].iter().chain(&LOOK_AROUNDS).any(|opener| rest.starts_with(opener));
    let mut in_class = false;
    let mut follows_quantifier = false;
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        let rest = &pattern[at..];
        let is_quantifier = !in_class && matches!(character, '*' | '+' | '?' | '{');
        let is_common = match character {
            '\\' => characters.next().is_some_and(|(_, escaped)| r"dDwWsSbB.-+*?()[]{}^$|\/".contains(escaped)),
            '[' => !std::mem::replace(&mut in_class, true),
            ']' => std::mem::take(&mut in_class),
            '&' | '~' | '-' if in_class => !rest[1..].starts_with(character),
            '(' if !in_class && rest.starts_with("(?") => is_known_group(rest),
            '{' if !in_class => !follows_quantifier && has_small_count(rest),
            _ => character.is_ascii() && !(is_quantifier && follows_quantifier && character != '?'),
        };
        if !is_common || (is_quantifier && follows_quantifier && rest.starts_with("??")) {
            return false;
        }
        follows_quantifier = !in_class && matches!(character, '*' | '+' | '?' | '}');
    }
    true
}

/// `{3}`. No name is longer than 63, and most tools split a list at its commas, so `{1,3}` is left out.
fn has_small_count(repetition: &str) -> bool {
    let count = repetition[1..].split_once('}').map(|(count, _)| count);
    count.is_some_and(|count| (1..=2).contains(&count.len()) && count.bytes().all(|b| b.is_ascii_digit()))
}
