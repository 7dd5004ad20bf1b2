//! The objects whose consumers are sought, and which of them a pointer means.

use std::collections::BTreeMap;

use smol_str::SmolStr;
use wildmatch::WildMatch;

use super::{
    pointer::{Match, Pick, Pointer, compile_pattern},
    restart::Uptake,
};
use crate::object::{Address, Keys, Resource};

/// What a use names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub resource: Resource,
    pub name: SmolStr,
    /// `None` stands for the object of this name in every namespace.
    pub namespace: Option<SmolStr>,
}

impl Mention {
    pub fn of(Address { resource, namespace, name }: Address) -> Self {
        Self { resource, name, namespace: Some(namespace) }
    }
}

/// One way in which an object refers to something wanted.
#[derive(Debug)]
pub struct Use {
    pub of: Mention,
    pub via: String,
    pub found: Match,
    pub uptake: Uptake,
}

#[derive(Default)]
pub struct Wanted {
    labels: BTreeMap<Address, Keys>,
    /// By name, the kinds of those that have it.
    kinds: BTreeMap<SmolStr, Vec<Resource>>,
}

impl FromIterator<(Address, Keys)> for Wanted {
    fn from_iter<I: IntoIterator<Item = (Address, Keys)>>(objects: I) -> Self {
        let mut wanted = Self::default();
        for (address, labels) in objects {
            let kinds = wanted.kinds.entry(address.name.clone()).or_default();
            kinds.extend((!kinds.contains(&address.resource)).then(|| address.resource.clone()));
            wanted.labels.insert(address, labels);
        }
        wanted
    }
}

impl Wanted {
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.labels.keys()
    }

    pub fn kinds_named(&self, name: &str) -> &[Resource] {
        self.kinds.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn includes(&self, Mention { resource, name, namespace }: &Mention) -> bool {
        match namespace.clone() {
            Some(namespace) => {
                self.labels.contains_key(&Address { resource: resource.clone(), namespace, name: name.clone() })
            }
            None => self.kinds_named(name).contains(resource),
        }
    }

    pub fn uses_by(&self, pointer: &Pointer) -> Vec<Use> {
        let used = |of| Use { of, via: pointer.via.clone(), found: pointer.found, uptake: pointer.uptake.clone() };
        self.meant_by(pointer).into_iter().map(used).collect()
    }

    fn meant_by(&self, Pointer { resource, namespace, pick, .. }: &Pointer) -> Vec<Mention> {
        let start = Address {
            resource: resource.clone(),
            namespace: namespace.clone().unwrap_or_default(),
            name: SmolStr::default(),
        };
        let is_there = |(it, _): &(&Address, &Keys)| {
            it.resource == *resource && namespace.as_ref().is_none_or(|namespace| it.namespace == *namespace)
        };
        let mut there = self.labels.range(start..).take_while(is_there).peekable();
        let mention = |(address, _): (&Address, &Keys)| Mention::of(address.clone());
        match pick {
            _ if there.peek().is_none() => Vec::new(),
            Pick::Name(name) => {
                let named = Mention { resource: resource.clone(), name: name.clone(), namespace: namespace.clone() };
                Vec::from_iter(self.includes(&named).then_some(named))
            }
            Pick::Pattern(pattern) => {
                let compiled = compile_pattern(pattern);
                there
                    .filter(|(it, _)| compiled.as_ref().is_none_or(|regex| regex.is_match(&it.name)))
                    .map(mention)
                    .collect()
            }
            Pick::Template(name, namespace) => {
                there.filter(|(it, _)| may_expand_to(name, namespace, it)).map(mention).collect()
            }
            Pick::Labels(selector) => there.filter(|(_, labels)| selector.matches(labels)).map(mention).collect(),
        }
    }
}

/// A variable may have any value, but the one that gives the namespace has the same in the name.
fn may_expand_to(name: &str, namespace: &str, address: &Address) -> bool {
    let name = if namespace.contains("${") { name.replace(namespace, &address.namespace) } else { name.into() };
    let mut parts = name.split("${");
    let start = parts.next().into_iter();
    let fixed = Vec::from_iter(start.chain(parts.map(|part| part.split_once('}').map_or("", |(_, after)| after))));
    WildMatch::new(&fixed.join("*")).matches(&address.name)
}
