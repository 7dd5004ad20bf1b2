//! The search by name: where a wanted name stands in an object of any kind, and which namespace it can mean there.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use aho_corasick::BuildError;
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    pointer::{CONSUMED, Match, Pick, Pointer},
    reach::RULES,
    restart::Uptake,
    values::{ITEM, Site, walk},
    wanted::{Mention, Use, Wanted},
    words::{Words, last_word},
};
use crate::object::{Map, Resource};

/// Of each likelihood, for one name in one object.
const MOST_PATHS: usize = 4;
/// As in `secret/db`, whatever namespaces there are.
const KIND_WORDS: [&str; 5] = ["secret", "secrets", "cm", "configmap", "configmaps"];

/// What exists in the cluster. A word that is known as one of these says that a name means another object.
#[derive(Default)]
pub struct Vocabulary {
    pub namespaces: HashSet<SmolStr>,
    pub kinds: HashSet<SmolStr>,
}

pub struct NameSearch {
    names: Words,
    /// Those of the wanted objects.
    namespaces: Words,
    vocabulary: Vocabulary,
}

/// The object that is searched.
pub struct Subject<'a> {
    pub resource: &'a str,
    pub name: &'a str,
    /// `None` if it is in none, so that it may mean any.
    pub namespace: Option<&'a SmolStr>,
    pub body: &'a Value,
    /// What its known fields refer to. A name there means no more than that.
    pub known: &'a [Pointer],
    pub uptake: Uptake,
}

/// A wanted name in a value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hit<'a> {
    found: Match,
    resource: &'a Resource,
    name: &'a SmolStr,
    /// The namespace that is given for this very name.
    namespace: Option<SmolStr>,
    map: Option<Map>,
}

impl Hit<'_> {
    /// As in `app: db` on an object named `db`. A copy also has its source's annotations, which speak of that name.
    fn is_own_name_of(&self, subject: &Subject<'_>) -> bool {
        let describes_itself = match self.map {
            Some(Map::Labels) => true,
            Some(Map::Annotations) => CONSUMED.contains(&subject.resource),
            None => false,
        };
        describes_itself && self.name == subject.name && self.found == Match::BareName && self.namespace.is_none()
    }
}

impl NameSearch {
    pub fn new(wanted: &Wanted, mut vocabulary: Vocabulary) -> Result<Self, BuildError> {
        vocabulary.namespaces.extend(wanted.addresses().map(|address| address.namespace.clone()));
        Ok(Self {
            names: Words::new(wanted.addresses().map(|address| &address.name))?,
            namespaces: Words::new(wanted.addresses().map(|address| &address.namespace))?,
            vocabulary,
        })
    }

    pub fn may_match(&self, json: &str) -> bool {
        self.names.may_be_in(json)
    }

    /// A name counts in the subject's own namespace, and in another whose name stands in the same part of the
    /// subject: its labels, its annotations or its body. One that is given a namespace counts in no third one.
    pub fn uses(&self, wanted: &Wanted, subject: &Subject<'_>) -> Vec<Use> {
        let hits = self.hits(wanted, subject);
        let standing = if hits.is_empty() { BTreeSet::new() } else { self.namespaces_in(subject) };
        let mut uses = Vec::new();
        for (Hit { found, resource, name, namespace, map }, paths) in hits {
            let beside = standing.iter().filter(|(its, _)| *its == map).map(|(_, namespace)| *namespace);
            let namespaces = match (&namespace, subject.namespace) {
                (Some(given), _) => BTreeSet::from([Some(given)]),
                (None, None) => BTreeSet::from([None]),
                (None, Some(own)) => beside.chain([own]).map(Some).collect(),
            };
            for meant in namespaces {
                let of = Mention { resource: resource.clone(), name: name.clone(), namespace: meant.cloned() };
                let used =
                    |via: &String| Use { of: of.clone(), via: via.clone(), found, uptake: subject.uptake.clone() };
                uses.extend(paths.iter().filter(|_| wanted.includes(&of)).map(used));
            }
        }
        uses
    }

    /// Each with some of its paths.
    fn hits<'a>(&'a self, wanted: &'a Wanted, subject: &Subject<'_>) -> BTreeMap<Hit<'a>, BTreeSet<String>> {
        let known: HashSet<_> = subject.known.iter().filter_map(named_field).collect();
        let mut hits = BTreeMap::<_, BTreeSet<String>>::new();
        walk(subject.resource, subject.body, |site| {
            for text in site.value.as_str().into_iter().chain(self.may_be_a_name(site).then_some(site.key)) {
                for hit in self.hits_in(wanted, subject, site, text) {
                    if !known.contains(&(site.path.trim_end_matches(ITEM), hit.name)) && !hit.is_own_name_of(subject) {
                        let paths = hits.entry(hit).or_default();
                        paths.extend((paths.len() < MOST_PATHS).then(|| site.path.to_owned()));
                    }
                }
            }
        });
        hits
    }

    /// Most keys are a schema's words. But a map such as `secretMounts` may have names for its keys, and any may
    /// have `namespace/name`.
    fn may_be_a_name(&self, Site { key, holder, .. }: &Site<'_, '_>) -> bool {
        holder.speaks_of_a_kind() || key.split_once('/').is_some_and(|(it, _)| self.vocabulary.namespaces.contains(it))
    }

    fn hits_in<'a>(
        &'a self,
        wanted: &'a Wanted,
        subject: &Subject<'_>,
        site: &Site<'_, '_>,
        text: &str,
    ) -> Vec<Hit<'a>> {
        let mut hits = Vec::new();
        for (name, before) in self.names.whole_in(text) {
            let is_alone = text.len() == name.len();
            let namespace = if is_alone { self.namespace_beside(site) } else { self.namespace_before(before) };
            // A tool that we do not know may ignore such a field, or mean by it where to write.
            let despite_the_field =
                subject.namespace.filter(|own| is_alone && namespace.as_ref().is_some_and(|it| it != *own));
            let resources = wanted.kinds_named(name).iter();
            for resource in resources.filter(|resource| !(is_alone && self.states_another_kind(site, resource))) {
                let found = if is_hinted(site, before, name, resource) { Match::LikelyName } else { Match::BareName };
                let hit = |found, namespace| Hit { found, resource, name, namespace, map: site.map };
                hits.push(hit(found, namespace.clone()));
                hits.extend(despite_the_field.map(|own| hit(Match::BareName, Some(own.clone()))));
            }
        }
        hits
    }

    /// As `namespace` is given for `name`, and `secretNamespace` for `secretName`.
    fn namespace_beside(&self, Site { key, holder, .. }: &Site<'_, '_>) -> Option<SmolStr> {
        let its_key = Some(key).filter(|key| key.ends_with("name") || key.ends_with("Name"))?;
        self.vocabulary.namespaces.get(holder.value[format!("{its_key}space")].as_str()?).cloned()
    }

    /// As in `namespace/name`, but not in a longer path.
    fn namespace_before(&self, before: &str) -> Option<SmolStr> {
        let before = before.strip_suffix('/')?;
        let word = last_word(before);
        let is_in_a_path = before.strip_suffix(word)?.ends_with('/');
        self.vocabulary.namespaces.get(word).filter(|_| !is_in_a_path && !KIND_WORDS.contains(&word)).cloned()
    }

    /// As `{kind: Service, name: db}` does.
    fn states_another_kind(&self, Site { key, holder, .. }: &Site<'_, '_>, resource: &str) -> bool {
        let is_another = |kind: &str| {
            self.vocabulary.kinds.contains(kind) && !resource.trim_end_matches('s').eq_ignore_ascii_case(kind)
        };
        *key == "name" && holder.value["kind"].as_str().is_some_and(is_another)
    }

    fn namespaces_in(&self, subject: &Subject<'_>) -> BTreeSet<(Option<Map>, &SmolStr)> {
        let mut standing = BTreeSet::new();
        walk(subject.resource, subject.body, |site| {
            let texts = site.value.as_str().into_iter().chain([site.key]);
            let whole = texts.flat_map(|text| self.namespaces.whole_in(text));
            standing.extend(whole.map(|(namespace, _)| (site.map, namespace)));
        });
        standing
    }
}

fn named_field(pointer: &Pointer) -> Option<(&str, &SmolStr)> {
    if let Pick::Name(name) = &pointer.pick { Some((&pointer.via, name)) } else { None }
}

/// Whether the keys above the name, the text just before it or the values beside it speak of this kind.
fn is_hinted(site: &Site<'_, '_>, before: &str, name: &str, resource: &str) -> bool {
    const NEAR: usize = 64;
    let end_of =
        |text: &str| text.get(text.ceil_char_boundary(text.len().saturating_sub(NEAR))..).map(str::to_lowercase);
    // A name such as `tls` is no hint for itself.
    let beside = if site.map.is_some() { "" } else { site.holder.short_texts() }.replace(name, "");
    let near = [end_of(site.holder.key), end_of(site.key), end_of(before), Some(beside)];
    let mut hints = RULES.hints.get(resource).into_iter().flatten();
    hints.any(|hint| near.iter().flatten().any(|text| text.contains(hint)))
}
