//! Keys in a store outside the cluster, as resources state them. We never call a store.

use std::{fmt, sync::OnceLock};

use regex_lite::Regex;
use smol_str::{SmolStr, format_smolstr};

use crate::consumers::compile_pattern;

/// AWS Secrets Manager ends an ARN with a dash and so many random characters.
const ARN_SUFFIX: usize = 6;

/// Which keys an entry of a resource means.
#[derive(Clone, Debug)]
pub enum Keys {
    One(SmolStr),
    /// This one, and all below it.
    Folder(SmolStr),
    /// Each part is empty if it is not given.
    Search {
        under: SmolStr,
        pattern: Pattern,
    },
}

/// A regular expression, compiled when it is first tried.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: SmolStr,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn new(text: SmolStr) -> Self {
        Self { text, compiled: OnceLock::new() }
    }

    pub fn may_match(&self, key: &str) -> bool {
        self.compiled.get_or_init(|| compile_pattern(&self.text)).as_ref().is_none_or(|regex| regex.is_match(key))
    }
}

/// The surer comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cover {
    May,
    Does,
}

/// Where some values lie outside the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct StoreKey {
    pub store: SmolStr,
    /// Of a search, what it looks for.
    pub key: SmolStr,
    pub cover: Cover,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Read,
    Pushed,
}

impl StoreKey {
    pub fn is_sure(&self) -> bool {
        self.cover == Cover::Does
    }

    pub fn is_pushed(&self) -> bool {
        self.direction == Direction::Pushed
    }
}

/// As `reads prod/db from ClusterSecretStore vault`.
impl fmt::Display for StoreKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, preposition) = match (self.direction, self.cover) {
            (Direction::Read, Cover::Does) => ("reads", "from"),
            (Direction::Read, Cover::May) => ("may read", "from"),
            (Direction::Pushed, Cover::Does) => ("pushes", "to"),
            (Direction::Pushed, Cover::May) => ("may push", "to"),
        };
        write!(f, "{verb} {} {preposition} {}", self.key, self.store)
    }
}

impl Keys {
    pub fn shown(&self) -> SmolStr {
        match self {
            Self::One(key) | Self::Folder(key) => key.clone(),
            Self::Search { under, pattern } if pattern.text.is_empty() => format_smolstr!("{under}*"),
            Self::Search { under, pattern } => format_smolstr!("{under}* matching {}", pattern.text),
        }
    }

    pub fn as_stated(&self) -> Cover {
        if matches!(self, Self::Search { .. }) { Cover::May } else { Cover::Does }
    }

    /// `mount` is what the store puts before a key, and `None` if we have not read the store. People give a key with
    /// it or without.
    pub fn cover(&self, mount: Option<&str>, asked: &str) -> Option<Cover> {
        let asked = asked.trim_matches('/');
        let cover = |asked: &str| self.cover_as_spelled(mount.unwrap_or_default(), asked);
        let unmounted = mount.and_then(|mount| without_mount(mount, asked));
        let guessed = || other_spellings(mount, asked).iter().find_map(|it| cover(it)).map(|_| Cover::May);
        [asked].into_iter().chain(unmounted).filter_map(cover).max().or_else(guessed)
    }

    /// What every spelling of one key ends in. `None` for several keys, and for an ARN.
    pub fn last_segment(&self) -> Option<&str> {
        if let Self::One(key) = self { last_segment(key) } else { None }
    }

    fn cover_as_spelled(&self, mount: &str, asked: &str) -> Option<Cover> {
        match self {
            Self::One(key) | Self::Folder(key) => {
                let key = key.trim_matches('/');
                let is_below = asked.strip_prefix(key).is_some_and(|rest| rest.starts_with('/') || key.is_empty());
                if key == asked || without_mount(mount, key) == Some(asked) {
                    Some(Cover::Does)
                } else {
                    let may = (is_below && matches!(self, Self::Folder(_))) || is_long_form(key, asked);
                    may.then_some(Cover::May)
                }
            }
            Self::Search { under, pattern } => {
                // Providers differ in whether they match the whole key, or only what follows the path.
                let rest = asked.strip_prefix(under.trim_matches('/'))?;
                let forms: [String; 3] = [asked.into(), format!("/{asked}"), rest.trim_start_matches('/').into()];
                forms.iter().any(|form| pattern.may_match(form)).then_some(Cover::May)
            }
        }
    }
}

/// Vault's second KV engine has `data` between the mount and the key.
fn without_mount<'a>(mount: &str, key: &'a str) -> Option<&'a str> {
    let mount = Some(mount.trim_matches('/')).filter(|mount| !mount.is_empty())?;
    let rest = key.strip_prefix(mount)?.strip_prefix('/')?;
    Some(rest.strip_prefix("data/").unwrap_or(rest))
}

/// Whether the key may be the asked one with more around it: a mount that we were not told, or an ARN.
fn is_long_form(key: &str, asked: &str) -> bool {
    key.strip_suffix(asked).is_some_and(|before| before.ends_with('/')) || names_in_arn(key).any(|name| name == asked)
}

/// With the random end and without.
fn names_in_arn(key: &str) -> impl Iterator<Item = &str> {
    let name = key.strip_prefix("arn:").and_then(|rest| Some(rest.split_once(":secret:")?.1));
    let bare = name.and_then(|name| name.rsplit_once('-')).filter(|(_, end)| end.len() == ARN_SUFFIX);
    name.into_iter().chain(bare.map(|(bare, _)| bare))
}

/// How else a resource may state the asked key, where its store does not say.
fn other_spellings(mount: Option<&str>, asked: &str) -> Vec<String> {
    let mut spellings = Vec::from_iter(names_in_arn(asked).map(String::from));
    // Google's resource names and Azure's URLs.
    spellings.extend(asked.rsplit_once("/secrets/").map(|(_, name)| name.into()));
    if let Some((first, rest)) = asked.split_once('/') {
        let key = rest.strip_prefix("data/").unwrap_or(rest);
        spellings.extend([format!("{first}/{key}"), format!("{first}/data/{key}")]);
        spellings.extend(mount.is_none().then(|| key.into()));
    }
    spellings
}

pub fn last_segment(key: &str) -> Option<&str> {
    key.trim_matches('/').rsplit('/').next().filter(|_| !key.starts_with("arn:"))
}

#[cfg(test)]
mod tests {
    use super::{Cover::*, *};

    fn search(under: &str, pattern: &str) -> Keys {
        Keys::Search { under: under.into(), pattern: Pattern::new(pattern.into()) }
    }

    #[test]
    fn a_key_is_the_same_with_its_mount_and_without() {
        let spellings = ["prod/db", "/prod/db", "kv/prod/db", "kv/data/prod/db"];
        for (stated, asked) in spellings.into_iter().flat_map(|a| spellings.map(|b| (a, b))) {
            assert_eq!(Keys::One(stated.into()).cover(Some("kv"), asked), Some(Does), "{stated} {asked}");
        }
    }

    #[test]
    fn a_longer_form_of_the_key_may_be_it() {
        for stated in ["secret/data/prod/db", "arn:aws:secretsmanager:r:1:secret:prod/db-AbCdEf"] {
            assert_eq!(Keys::One(stated.into()).cover(Some(""), "prod/db"), Some(May), "{stated}");
        }
    }

    #[test]
    fn a_key_may_be_one_that_is_asked_for_in_another_form() {
        for (stated, mount, asked) in [
            ("secret/prod/db", Some(""), "secret/data/prod/db"),
            ("secret/data/prod/db", Some(""), "secret/prod/db"),
            ("prod/db", None, "secret/prod/db"),
            ("prod/db", Some(""), "arn:aws:secretsmanager:r:1:secret:prod/db-AbCdEf"),
            ("db", Some(""), "projects/shop/secrets/db"),
        ] {
            assert_eq!(Keys::One(stated.into()).cover(mount, asked), Some(May), "{stated} {asked}");
        }
    }

    #[test]
    fn a_key_that_only_looks_like_it_is_another() {
        for stated in ["prod/db-replica", "prod/db/admin", "preprod/db", "db", "prod"] {
            assert_eq!(Keys::One(stated.into()).cover(Some("kv"), "prod/db"), None, "{stated}");
        }
    }

    #[test]
    fn a_folder_may_hold_a_key_below_it() {
        let covers =
            ["prod", "prod/db", "production/db"].map(|asked| Keys::Folder("prod/".into()).cover(Some(""), asked));
        assert_eq!(covers, [Some(Does), Some(May), None]);
    }

    #[test]
    fn a_search_may_find_a_key_unless_its_path_or_pattern_rules_that_out() {
        let searches = [search("", ""), search("prod", "^db$"), search("", "("), search("dev", ""), search("", "^x")];
        assert_eq!(searches.map(|it| it.cover(Some(""), "prod/db")), [Some(May), Some(May), Some(May), None, None]);
    }
}
