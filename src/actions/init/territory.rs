//! A copier's own settings may keep it out of some namespaces. Its policy must say so too, or copies there would
//! be `missing` for good.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Note, Setting, draft::Draft};
use crate::{
    decode::items,
    object::Catalog,
    policy::{Policy, profile::NamespaceSetting},
};

const TARGET: &str = "agent.targetNamespaces";
const EXCLUDE: &str = "agent.excludeNamespaces";

/// Only a workload counts whose account the policy names, since any tenant can run the image.
pub fn follow_the_copier(draft: &mut Draft<'_>, catalog: &Catalog) -> Vec<Note> {
    let Policy { profile, .. } = draft.compile(catalog);
    let is_named = |account: &String| items(&draft.spec["agent"]["serviceAccounts"]).any(|named| named == account);
    let is_trusted = |account: &String| !draft.tool.untrusted_accounts.contains(account);
    let containers = draft.tool.containers.iter().filter(|(account, _)| is_named(account) && is_trusted(account));
    let containers = Vec::from_iter(containers.map(|(_, container)| container));
    let settings = [(TARGET, &profile.target_namespaces), (EXCLUDE, &profile.exclude_namespaces)];
    let readable = settings.into_iter().filter(|(_, setting)| setting.flag.is_some() || setting.env.is_some());
    readable.filter_map(|(field, setting)| follow(draft, (field, setting), &containers, catalog)).collect()
}

/// A stored list is never taken out, since someone may know of a setting that we cannot see.
fn follow(
    draft: &mut Draft<'_>,
    (field, setting): (&'static str, &NamespaceSetting),
    containers: &[&Value],
    catalog: &Catalog,
) -> Option<Note> {
    let lists = BTreeSet::from_iter(containers.iter().map(|container| setting.in_container(container)));
    let is_stated = items(field.split('.').fold(&draft.spec, |parent, name| &parent[name])).next().is_some();
    let trouble = match Vec::from_iter(lists).as_slice() {
        [] => return None,
        [Some(list)] if list.is_empty() && is_stated => "the copier runs without such a limit, so take it out".into(),
        [Some(list)] if list.is_empty() => return None,
        [Some(list)] => draft.take(&Setting::Set(field, json!(list)), catalog).err()?,
        _ if is_stated => return None,
        _ => "the copier's workloads do not show one list, so set it by hand".into(),
    };
    Some(Note::Warning(format!("policy {}: {field}: {trouble}", draft.name)))
}
