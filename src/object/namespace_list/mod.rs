//! A source's list of the namespaces that it may be copied to, such as `shared,team-.*`.
//!
//! Tenants write these. So a list is compiled when its object is decoded, before any lock is taken,
//! and only as far as a budget allows. The patterns past that are unknown.

mod regex;
mod syntax;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, fmt};

use parking_lot::Mutex;
use smol_str::SmolStr;

use regex::Regex;
use syntax::Pattern;
pub use syntax::Syntax;

/// For one list, in bytes of compiled program. That is room for over a hundred ordinary patterns.
pub const LIST_BUDGET: usize = 128 << 10;
/// A list that costs more remembers its outcomes, since every change to a source asks them all again.
const CHEAP: usize = 4 << 10;
const MAX_REMEMBERED: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum PatternMatch {
    Matches,
    /// Only `*` matches.
    Wildcard,
    NoMatch,
    /// The tool fails on a pattern before any has matched, and copies nothing.
    Rejected,
    /// None matches that we understand, and we do not understand this one.
    Unknown(SmolStr),
}

pub struct NamespaceList {
    syntax: Syntax,
    text: SmolStr,
    /// One for each [`Pattern::Regex`] in turn, until the budget ran out.
    regexes: Vec<Option<Regex>>,
    cost: usize,
    remembered: Mutex<HashMap<SmolStr, PatternMatch>>,
}

impl NamespaceList {
    pub fn compile(syntax: Syntax, text: SmolStr) -> Self {
        let mut regexes = Vec::new();
        let mut budget = LIST_BUDGET;
        for (pattern, _) in syntax.split(&text).filter(|(_, class)| *class == Pattern::Regex) {
            if budget == 0 || syntax == Syntax::Names {
                break;
            }
            let (regex, cost) = Regex::compile(syntax, pattern, budget);
            regexes.push(regex);
            budget = budget.saturating_sub(cost);
        }
        Self { syntax, cost: text.len() + LIST_BUDGET - budget, text, regexes, remembered: Mutex::default() }
    }

    pub fn is(&self, syntax: Syntax, text: &str) -> bool {
        self.syntax == syntax && self.text == text
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// A bound on the work of one match, in the unit of [`LIST_BUDGET`].
    pub fn cost(&self) -> usize {
        self.cost
    }

    pub fn matches(&self, namespace: &str) -> PatternMatch {
        if self.cost <= CHEAP {
            return self.evaluate(namespace);
        }
        if let Some(outcome) = self.remembered.lock().get(namespace) {
            return outcome.clone();
        }
        let outcome = self.evaluate(namespace);
        let mut remembered = self.remembered.lock();
        if remembered.len() < MAX_REMEMBERED {
            remembered.insert(namespace.into(), outcome.clone());
        }
        outcome
    }

    /// [`Self::matches`] gives `NoMatch` or `Rejected` for any name that starts with none of these.
    pub fn prefixes(&self) -> Vec<&str> {
        if self.syntax == Syntax::Names {
            return vec![if self.text == "*" { "" } else { &self.text }];
        }
        let mut regexes = self.regexes.iter();
        let prefix = |(pattern, class)| match class {
            Pattern::Name | Pattern::Prefix => pattern,
            Pattern::Regex if regexes.next().is_some_and(Option::is_some) => regex::literal_prefix(pattern),
            _ => "",
        };
        self.syntax.split(&self.text).map(prefix).collect()
    }

    fn evaluate(&self, namespace: &str) -> PatternMatch {
        match self.syntax {
            Syntax::Names if self.text == namespace => PatternMatch::Matches,
            Syntax::Names if self.text == "*" => PatternMatch::Wildcard,
            Syntax::Names => PatternMatch::NoMatch,
            // .NET throws on a bad pattern, so the order matters. The others skip one.
            Syntax::DotNet => {
                let decisive = self.outcomes(namespace).find(|outcome| *outcome != PatternMatch::NoMatch);
                decisive.unwrap_or(PatternMatch::NoMatch)
            }
            Syntax::Whole | Syntax::GoAnchored | Syntax::PythonPrefix => best(self.outcomes(namespace)),
        }
    }

    fn outcomes(&self, namespace: &str) -> impl Iterator<Item = PatternMatch> {
        let mut regexes = self.regexes.iter();
        self.syntax.split(&self.text).map(move |(pattern, class)| {
            let matches = match class {
                Pattern::Wildcard => return PatternMatch::Wildcard,
                Pattern::Rejected => return PatternMatch::Rejected,
                Pattern::Any => Some(true),
                Pattern::Name => Some(pattern == namespace),
                Pattern::Prefix => Some(namespace.starts_with(pattern)),
                Pattern::Regex => regexes.next().and_then(|regex| regex.as_ref()?.matches(namespace)),
            };
            match matches {
                Some(true) => PatternMatch::Matches,
                Some(false) => PatternMatch::NoMatch,
                None => PatternMatch::Unknown(pattern[..pattern.floor_char_boundary(256)].into()),
            }
        })
    }
}

fn best(outcomes: impl Iterator<Item = PatternMatch>) -> PatternMatch {
    let mut best = PatternMatch::NoMatch;
    for outcome in outcomes {
        match outcome {
            PatternMatch::Matches => return outcome,
            PatternMatch::Wildcard => best = outcome,
            PatternMatch::Unknown(_) if best == PatternMatch::NoMatch => best = outcome,
            _ => {}
        }
    }
    best
}

impl PartialEq for NamespaceList {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.syntax, &other.text)
    }
}

impl fmt::Debug for NamespaceList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.syntax, &self.text).fmt(f)
    }
}
