//! The marks by which other tools ask for an object to stay, as keepers.yaml lists them.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use crate::{
    decision::view::Stored,
    object::{Map, Object},
};

const ARGO_TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// The file is part of the program, and the tests parse it.
static KEEPERS: LazyLock<Keepers> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("keepers.yaml")).expect("keepers.yaml parses"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Keepers {
    requests: BTreeMap<String, Vec<String>>,
    deployers: BTreeMap<String, String>,
}

/// As `helm.sh/resource-policy: keep`.
pub fn request_to_keep(object: &Object) -> Option<String> {
    KEEPERS.requests.iter().find_map(|(key, wanted)| {
        let values = Map::BOTH.into_iter().filter_map(|map| object.keys(map).get(key));
        let mut items = values.flat_map(|value| value.split(',')).map(str::trim);
        items.find(|item| wanted.iter().any(|it| it.eq_ignore_ascii_case(item))).map(|item| format!("{key}: {item}"))
    })
}

/// The tool that would put the object back. Argo CD's id names the object, so one that a copier brought along does not count.
pub fn deployer<'a>(copy: Stored<'_>, mut managers: impl Iterator<Item = &'a String>) -> Option<&'static str> {
    let Stored { kind, object } = copy;
    let own_id = format!(":{}/{}:{}/{}", kind.group(), kind.kind, object.namespace, object.name);
    let is_tracked = object.annotations.get(ARGO_TRACKING_ID).is_some_and(|id| id.ends_with(&own_id));
    managers.find_map(|manager| KEEPERS.deployers.get(manager)).map(String::as_str).or(is_tracked.then_some("Argo CD"))
}
