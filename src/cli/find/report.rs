//! What `find` has found, for people and for programs.

use std::collections::BTreeSet;

use console::style;
use serde::Serialize;
use smol_str::SmolStr;

use crate::{
    cli::{
        output::{Discreet, HolderJson, Reason, Shell, warnings},
        terminal::{self, NONE, clean},
    },
    holders::Holder,
    inventory::Holders,
    judge::Reference,
    words::count,
};

/// Of one key among several. A user name or a CA can be in thousands of places.
const MOST_SHOWN: usize = 30;

pub struct Report {
    /// Of each value, in their order.
    pub keys: Vec<SmolStr>,
    pub root: Option<Reference>,
    pub holders: Holders,
    /// The one that was searched.
    pub namespace: Option<String>,
}

#[derive(Serialize)]
pub struct Document<'a> {
    items: Vec<HolderJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unseen: Vec<Reason>,
}

impl Report {
    pub fn needs_attention(&self) -> bool {
        !self.holders.unseen.is_empty() || self.holders.found.iter().any(|holder| !holder.is_traced)
    }

    /// Each key with its holders. The rarest value comes first, and of its holders those that are not traced.
    fn groups(&self) -> Vec<(&SmolStr, Vec<&Holder>)> {
        let mut groups = Vec::from_iter(self.keys.iter().map(|key| (key, Vec::new())));
        self.holders.found.iter().for_each(|holder| groups[holder.value].1.push(holder));
        groups.iter_mut().for_each(|(_, holders)| holders.sort_by_key(|holder| holder.is_traced));
        groups.sort_by_key(|(_, holders)| holders.len());
        groups
    }

    pub fn document(&self, shell: &Shell<'_>) -> Document<'_> {
        let mut items = Vec::new();
        for (key, holders) in self.groups() {
            let remedy = |holder: &Holder| shell.remedy(&holder.remedy(self.root.as_ref()));
            items.extend(holders.into_iter().map(|holder| HolderJson::new(holder, key, remedy(holder))));
        }
        Document { items, unseen: self.holders.unseen.iter().map(Into::into).collect() }
    }

    pub fn text(&self) -> String {
        let groups = self.groups().into_iter().map(|(key, holders)| self.group(key, &holders));
        Vec::from_iter(groups).join("\n")
    }

    fn group(&self, key: &str, holders: &[&Holder]) -> String {
        let shown = if self.keys.len() > 1 { &holders[..holders.len().min(MOST_SHOWN)] } else { holders };
        let mut text = format!("{}\n", style(clean(&self.heading(key, holders))).bold());
        let mut rows = vec![["NAMESPACE", "NAME", "VIA", "ENCODING", "TO DO"].map(String::from).to_vec()];
        for holder in shown {
            let Reference { cluster, namespace, .. } = &holder.object;
            let namespace = if namespace.is_empty() { NONE } else { namespace };
            let place = if cluster.is_empty() { namespace.into() } else { format!("{namespace} in {cluster}") };
            let remedy = holder.remedy(self.root.as_ref());
            let cells = [&place, &holder.object.kubectl_name(), &holder.via, &holder.encoding(), &remedy.words];
            rows.push(cells.map(|cell| clean(cell).into_owned()).to_vec());
        }
        if !shown.is_empty() {
            text += &terminal::table(&rows);
        }
        if shown.len() < holders.len() {
            text += &clean(&format!("and {} more; --key {key} shows all", holders.len() - shown.len()));
            text.push('\n');
        }
        text
    }

    fn heading(&self, key: &str, holders: &[&Holder]) -> String {
        let subject = if key.is_empty() { "The value".into() } else { format!("The value of {key}") };
        let within = self.namespace.as_ref().map(|it| format!(" in namespace {it}")).unwrap_or_default();
        let objects = |holders: &mut dyn Iterator<Item = &&Holder>| {
            BTreeSet::from_iter(holders.map(|holder| holder.object.location())).len()
        };
        let all = count(objects(&mut holders.iter()), "object", "objects");
        match (holders.is_empty(), objects(&mut holders.iter().filter(|holder| !holder.is_traced))) {
            (true, _) if self.holders.unseen.is_empty() => format!("{subject} was not found{within}."),
            (true, _) => format!("{subject} was not found in what could be searched{within}."),
            (false, _) if key.is_empty() => format!("{subject} is in {all}{within}."),
            (false, 0) => format!("{subject} is in {all}, all traced."),
            (false, untraced) => format!("{subject} is in {all}, {untraced} of them not traced."),
        }
    }

    pub fn warn(&self, discreet: &Discreet) {
        for line in warnings(&self.holders.unseen) {
            discreet.note("warning", &format!("there may be more: {line}"));
        }
    }
}
