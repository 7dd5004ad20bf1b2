//! The names that a PublishedResource derives from an object, worked out as the agent does it.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA3_256, digest};
use gotmpl::TemplateError;
use regex_lite::Regex;
use serde_json::Value;

use super::tag::{SHORT_HASH, short_sha1};
use crate::{decode::text, object::Address, words::hex};

/// What Go prints for a field that is not set.
const NO_VALUE: &str = "<no value>";
/// gjson's wildcards, queries and modifiers.
const NOT_PLAIN: [char; 10] = ['*', '?', '|', '@', '(', '[', '{', '!', '=', '~'];

/// Why we cannot tell a name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Untold {
    #[error("it goes by a label selector")]
    Selector,
    #[error("we cannot evaluate {0:?}")]
    Expression(Arc<str>),
    #[error("it takes the workspace's path, which is not known")]
    WorkspacePath,
    #[error("the object is nested too deep")]
    Depth,
    #[error("the object names too many")]
    TooMany,
}

/// In the agent's order, by which it pairs the two sides. `None` stands where a value names nothing.
pub type Places = Result<Vec<Option<Address>>, Untold>;

#[derive(Clone, Copy)]
pub struct Workspace<'a> {
    pub id: &'a str,
    pub path: Option<&'a str>,
}

/// One synced object on one side, as a template sees it.
pub(super) struct Subject<'a> {
    pub body: &'a Value,
    pub side: &'static str,
    pub workspace: Workspace<'a>,
}

#[derive(Clone)]
pub(super) enum Naming {
    Reference { path: Vec<String>, rewrite: Option<(Option<Regex>, String)> },
    Template { source: Arc<str>, parsed: Arc<gotmpl::Template> },
    Untold(Untold),
}

impl From<Value> for Naming {
    fn from(spec: Value) -> Self {
        match (&spec["reference"], &spec["template"]) {
            (reference @ Value::Object(_), _) => Self::reference(reference).unwrap_or_else(Self::Untold),
            (_, template @ Value::Object(_)) => Self::template(text(&template["template"])),
            _ => Self::Untold(Untold::Selector),
        }
    }
}

impl Naming {
    fn reference(spec: &Value) -> Result<Self, Untold> {
        let path = text(&spec["path"]);
        let path = steps(path).filter(|_| !path.ends_with('#')).ok_or_else(|| Untold::Expression(path.into()))?;
        let pattern = text(&spec["regex"]["pattern"]);
        let regex = (!pattern.is_empty()).then(|| Regex::new(pattern)).transpose();
        let regex = regex.map_err(|_| Untold::Expression(pattern.into()))?;
        let rewrite = spec["regex"].is_object().then(|| (regex, text(&spec["regex"]["replacement"]).into()));
        Ok(Self::Reference { path, rewrite })
    }

    /// Of the agent's functions, it has Go's own, the hashes, and those of Sprig that names are usually made with.
    pub(super) fn template(source: &str) -> Self {
        let parsed = FUNCTIONS
            .iter()
            .fold(gotmpl::Template::new("name"), |template, &name| template.func(name, move |args| call(name, args)))
            .parse(source);
        match parsed {
            Ok(parsed) => Self::Template { source: source.into(), parsed: parsed.into() },
            Err(_) => Self::Untold(Untold::Expression(source.into())),
        }
    }

    /// An empty one names nothing.
    pub(super) fn names(&self, subject: &Subject<'_>) -> Result<Vec<String>, Untold> {
        match self {
            Self::Untold(why) => Err(why.clone()),
            Self::Template { source, .. } if source.contains("ClusterPath") && subject.workspace.path.is_none() => {
                Err(Untold::WorkspacePath)
            }
            Self::Template { source, parsed } => {
                let name = render(parsed, subject).map_err(|_| Untold::Expression(source.clone()))?;
                Ok(vec![if name.contains(NO_VALUE) { String::new() } else { name.trim().into() }])
            }
            Self::Reference { path, rewrite } => {
                let rewritten = |name: String| match rewrite {
                    None => name,
                    Some((None, replacement)) => replacement.clone(),
                    Some((Some(regex), replacement)) => regex.replace_all(&name, replacement).into(),
                };
                Ok(select(subject.body, path).into_iter().map(as_name).map(rewritten).collect())
            }
        }
    }
}

fn render(template: &gotmpl::Template, Subject { body, side, workspace }: &Subject<'_>) -> gotmpl::Result<String> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "PascalCase")]
    struct Data<'a> {
        side: &'a str,
        object: &'a Value,
        cluster_name: &'a str,
        cluster_path: Option<&'a str>,
    }
    let data = Data { side, object: body, cluster_name: workspace.id, cluster_path: workspace.path };
    template.execute_to_string(&gotmpl::to_value(&data)?)
}

const FUNCTIONS: [&str; 9] =
    ["sha3sum", "sha3short", "shortHash", "lower", "default", "trunc", "replace", "trimPrefix", "trimSuffix"];

fn call(function: &str, args: &[gotmpl::Value]) -> gotmpl::Result<gotmpl::Value> {
    use gotmpl::Value::{Int, String as Text};
    let sha3 = |text: &str| hex(digest(&SHA3_256, text.as_bytes()).as_ref());
    let start = |text: &str, length: usize| text.chars().take(length).collect::<String>();
    let result = match (function, args) {
        ("default", [otherwise, value]) => return Ok(if value.is_truthy() { value } else { otherwise }.clone()),
        ("sha3sum", [Text(text)]) => sha3(text),
        ("sha3short", [Text(text)]) => start(&sha3(text), SHORT_HASH),
        ("sha3short", [Text(text), Int(length @ 1..)]) => start(&sha3(text), *length as usize),
        ("shortHash", [Text(text)]) => short_sha1(text),
        ("lower", [Text(text)]) => text.to_lowercase(),
        ("trunc", [Int(length @ 0..), Text(text)]) => start(text, *length as usize),
        ("replace", [Text(old), Text(new), Text(text)]) => text.replace(&**old, new),
        ("trimPrefix", [Text(prefix), Text(text)]) => text.strip_prefix(&**prefix).unwrap_or(text).into(),
        ("trimSuffix", [Text(suffix), Text(text)]) => text.strip_suffix(&**suffix).unwrap_or(text).into(),
        _ => return Err(TemplateError::Exec(format!("{function} does not take these arguments"))),
    };
    Ok(Text(result.into()))
}

/// The keys of a gjson path, where `\.` is a dot within one. `None` if it is more than keys, indexes and `#`.
pub(super) fn steps(path: &str) -> Option<Vec<String>> {
    let keys = path.replace(r"\.", "\0");
    (!keys.contains(NOT_PLAIN) && !keys.contains('\\'))
        .then(|| keys.split('.').map(|key| key.replace('\0', ".")).collect())
}

fn select<'a>(value: &'a Value, path: &[String]) -> Vec<&'a Value> {
    match (value, path) {
        (Value::Array(items), []) => items.iter().collect(),
        (_, []) => vec![value],
        (Value::Array(items), [each, rest @ ..]) if each == "#" => {
            items.iter().flat_map(|it| select(it, rest)).collect()
        }
        (_, [key, rest @ ..]) => {
            let child = value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?));
            child.map_or(Vec::new(), |child| select(child, rest))
        }
    }
}

fn as_name(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
