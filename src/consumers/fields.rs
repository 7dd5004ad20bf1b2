//! The known ways to refer to Secrets and ConfigMaps, as fields.yaml lists them.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;

use super::{
    pointer::{CONSUMED, Match, Pick, Pointer},
    restart::Uptake,
};
use crate::{
    decode::{items, text},
    object::{Path, Resource, names},
};

/// The file is part of the program, and a test parses it. An empty list in its place would find no reference.
pub static FIELDS: LazyLock<Fields> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("fields.yaml")).expect("fields.yaml parses"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fields {
    pub pod_specs: BTreeMap<Resource, Path>,
    pub in_container: Vec<Field>,
    pub for_program: Vec<Field>,
    pub in_volume: Vec<Field>,
    pub in_pod_spec: Vec<Field>,
    pub in_metadata: Vec<Field>,
    pub selectors: BTreeMap<Resource, Vec<String>>,
    /// Label selectors, by the name of the tool.
    pub labels: BTreeMap<String, Vec<String>>,
    pub other_kinds: Vec<OtherKinds>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OtherKinds {
    pub from: Vec<Resource>,
    pub fields: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Field {
    /// The kind that is meant where the reference states none. Without this, a value under `name` may mean either.
    to: Option<Resource>,
    /// The map that holds the reference.
    at: Path,
    /// Keys of that map, each with a value that it must have, alone or in a list.
    #[serde(default)]
    when: BTreeMap<String, String>,
    /// The key with the value. A `*` at its start stands for any text. Without this, the map is an object
    /// reference, with `name` and perhaps `namespace`, `kind` and `group`.
    name: Option<String>,
    /// The key with the namespace, in which `*` stands for the same text. Where there is none, it is the referrer's.
    namespace: Option<String>,
    #[serde(default)]
    any_namespace: bool,
    #[serde(default, rename = "as")]
    form: Form,
    /// A selector that is left out picks all.
    #[serde(default)]
    all_if_unset: bool,
    /// The tool also reads the object that has this after the name.
    suffix: Option<String>,
}

/// What a field's value is.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Form {
    /// A name or `namespace/name`, or several, in a list or between commas.
    #[default]
    Names,
    /// Regular expressions for whole names, between commas.
    Patterns,
    /// A name that may have variables, as its namespace may.
    Template,
    /// A label selector.
    Selector,
    /// The key of a label.
    LabelKey,
    /// Flux's `namespace_name_group_kind`.
    InventoryId,
}

/// From the map that holds a reference to how the value is taken up by it.
pub type UptakeBy<'a> = &'a dyn Fn(&Value) -> Uptake;

/// One thing that a value picks, and the namespace that the value itself gives.
type Picked<'a> = (Option<&'a str>, Pick);

impl Field {
    /// `prefix` is the path of `within`. `own_namespace` is empty for a cluster-scoped referrer.
    pub fn pointers(&self, within: &Value, prefix: &str, own_namespace: &str, uptake_by: UptakeBy<'_>) -> Vec<Pointer> {
        let mut pointers = Vec::new();
        for reference in self.at.select(within).into_iter().filter(|reference| self.applies_to(reference)) {
            for (key, stem, value) in self.values_in(reference) {
                let stated = self.stated_namespace(reference, stem);
                for (in_value, pick, found) in self.with_suffix(self.form.picks(value, stated)) {
                    let namespace = in_value.or(stated).unwrap_or(own_namespace);
                    // It may be a template, such as `${pvc.namespace}`.
                    let is_open = self.any_namespace || namespace.is_empty() || namespace.contains('{');
                    pointers.extend(self.resources_in(reference, value).map(|resource| Pointer {
                        resource: resource.into(),
                        namespace: (!is_open).then(|| namespace.into()),
                        pick: pick.clone(),
                        via: format!("{prefix}{}.{key}", self.at.as_str()),
                        found,
                        uptake: uptake_by(reference),
                    }));
                }
            }
        }
        pointers
    }

    fn applies_to(&self, reference: &Value) -> bool {
        self.when.iter().all(|(key, wanted)| alone_or_listed(&reference[key]).any(|value| value == wanted))
    }

    /// Each with its key, and the part of that which `*` stands for.
    fn values_in<'a>(&'a self, reference: &'a Value) -> Vec<(&'a str, &'a str, &'a Value)> {
        let wanted = self.name.as_deref().unwrap_or("name");
        let Some(ending) = wanted.strip_prefix('*') else {
            let value = &reference[wanted];
            return Vec::from_iter((self.all_if_unset || !value.is_null()).then_some((wanted, "", value)));
        };
        let pairs = reference.as_object().into_iter().flatten();
        pairs.filter_map(|(key, value)| Some((key.as_str(), key.strip_suffix(ending)?, value))).collect()
    }

    fn stated_namespace<'a>(&self, reference: &'a Value, stem: &str) -> Option<&'a str> {
        let key = self.namespace.as_deref().or(self.name.is_none().then_some("namespace"))?;
        reference[key.replacen('*', stem, 1)].as_str().filter(|namespace| !namespace.is_empty())
    }

    fn with_suffix<'a>(&self, picks: Vec<Picked<'a>>) -> Vec<(Option<&'a str>, Pick, Match)> {
        let mut all = Vec::new();
        for (namespace, pick) in picks {
            all.push((namespace, pick.clone(), pick.by_known_field()));
            if let (Pick::Name(name), Some(suffix)) = (&pick, &self.suffix) {
                all.push((namespace, Pick::Name(format!("{name}{suffix}").into()), Match::Selector));
            }
        }
        all
    }

    fn resources_in<'a>(&'a self, reference: &'a Value, value: &'a Value) -> impl Iterator<Item = &'static str> {
        let stated = match (self.form, &self.name) {
            (Form::InventoryId, _) => Some(text(value).rsplit_once("__").map_or(("other", ""), |(_, kind)| ("", kind))),
            (_, None) => Some((text(&reference["group"]), text(&reference["kind"]))),
            (_, Some(_)) => None,
        };
        CONSUMED.into_iter().filter(move |resource| match stated {
            None => self.to.as_ref().is_none_or(|to| to == resource),
            Some(("" | "core", "")) => self.to.as_deref() == Some(resource),
            Some(("" | "core", kind)) => resource.strip_suffix('s').is_some_and(|it| it.eq_ignore_ascii_case(kind)),
            Some(_) => false,
        })
    }
}

impl Form {
    fn picks<'a>(self, value: &'a Value, stated_namespace: Option<&str>) -> Vec<Picked<'a>> {
        let texts = alone_or_listed(value).flat_map(|text| text.split(',')).map(str::trim).filter(|it| !it.is_empty());
        let name = |name: &str| Pick::Name(name.into());
        match self {
            Self::Template if text(value).contains("${") => {
                vec![(None, Pick::Template(text(value).into(), stated_namespace.unwrap_or_default().into()))]
            }
            Self::Names | Self::Template => texts
                .map(|item| item.split_once('/').map_or((None, name(item)), |(ns, rest)| (Some(ns), name(rest))))
                .collect(),
            Self::Patterns => {
                let picks = |item: &str| {
                    let pattern = (!names::is_dns_label(item)).then(|| Pick::Pattern(format!("^{item}$")));
                    [name(item)].into_iter().chain(pattern)
                };
                texts.flat_map(picks).map(|pick| (None, pick)).collect()
            }
            Self::Selector => vec![(None, Pick::by_selector(value))],
            Self::LabelKey => Vec::from_iter(names::is_key(text(value)).then(|| (None, Pick::by_selector(value)))),
            Self::InventoryId => {
                let mut parts = text(value).split('_');
                Vec::from_iter(parts.next().zip(parts.next()).map(|(namespace, its)| (Some(namespace), name(its))))
            }
        }
    }
}

fn alone_or_listed(value: &Value) -> impl Iterator<Item = &str> {
    items(value).chain([value]).filter_map(Value::as_str)
}
