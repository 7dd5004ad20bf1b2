//! Remedies as text for a shell, and the one place at which a value is taken out of what is shown.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::ReferenceJson;
use crate::{
    cli::terminal,
    holders::{Holder, Sought, Values},
    remedy::{Kubectl, Remedy},
};

pub struct Shell<'a> {
    /// By cluster, the flags with which kubectl reaches it.
    pub connections: BTreeMap<SmolStr, Vec<String>>,
    pub discreet: &'a Discreet,
}

impl Shell<'_> {
    /// `None` for a cluster that kubectl has no way to, and for a name that we could not print as it is.
    pub fn line(&self, Kubectl { cluster, namespace, words }: &Kubectl) -> Option<String> {
        let within = ["-n", namespace].into_iter().filter(|_| !namespace.is_empty());
        let connection = self.connections.get(cluster)?.iter().map(String::as_str);
        let all = ["kubectl"].into_iter().chain(words.iter().map(String::as_str)).chain(within).chain(connection);
        let quoted: Option<Vec<_>> = all.map(quoted).collect();
        Some(quoted?.join(" ")).filter(|line| terminal::clean(line) == *line && self.discreet.text(line) == *line)
    }

    pub fn remedy(&self, remedy: &Remedy) -> RemedyJson {
        RemedyJson { remedy: remedy.words.clone(), command: remedy.command.as_ref().and_then(|it| self.line(it)) }
    }
}

/// A sign after the first word means nothing to a shell.
fn quoted(word: &str) -> Option<String> {
    let is_plain = |part: &str| shlex::try_quote(part).is_ok_and(|quoted| quoted == part);
    if word.split('=').all(is_plain) { Some(word.into()) } else { shlex::try_quote(word).ok().map(Into::into) }
}

#[derive(Serialize)]
pub struct RemedyJson {
    pub remedy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

#[derive(Serialize)]
pub struct HolderJson<'a> {
    object: ReferenceJson<'a>,
    #[serde(skip_serializing_if = "str::is_empty")]
    key: &'a str,
    via: &'a str,
    encoding: String,
    traced: bool,
    #[serde(flatten)]
    remedy: RemedyJson,
}

impl<'a> HolderJson<'a> {
    pub fn new(holder: &'a Holder, key: &'a str, remedy: RemedyJson) -> Self {
        let Holder { object, via, is_traced, .. } = holder;
        Self { object: object.into(), key, via, encoding: holder.encoding(), traced: *is_traced, remedy }
    }
}

/// All that a command which knows a value prints goes through this, since a name can hold the value too.
pub struct Discreet(Values);

impl Discreet {
    pub fn about(values: Vec<Sought>) -> Self {
        Self(Values::new(values))
    }

    pub fn text(&self, text: &str) -> String {
        self.0.hide_in(text)
    }

    pub fn note(&self, label: &str, text: &str) {
        terminal::note(label, &self.text(text));
    }

    /// The names of its fields stay.
    pub fn document(&self, document: &impl Serialize) -> anyhow::Result<Value> {
        let mut document = serde_json::to_value(document)?;
        self.hide_in(&mut document);
        Ok(document)
    }

    fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.hide_in(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    pub fn error(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow::anyhow!(self.text(&format!("{error:#}")))
    }
}
