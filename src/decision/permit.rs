//! Whether a source itself allows a copy in this namespace. Only such a source is ever inferred, so
//! forged markers reveal no more than the tenant could have had copied anyway.

use regex_lite::RegexBuilder;
use serde::Deserialize;
use serde_json::Value;

use super::{case::Case, locate};
use crate::{
    object::{Address, Object, Path, names},
    policy::{
        Policy, Selector,
        profile::{Locator, Marker, Method, Permit},
    },
    record::Source,
};

/// Patterns come from annotations that tenants write, and are compiled during a decision.
const MAX_REGEX_BYTES: usize = 16 * 1024;
const MAX_REGEXES: usize = 256;

pub fn permits(case: &Case<'_>, locator: &Locator, source: &Source) -> bool {
    source.namespace == case.object.namespace
        || locator.permits.iter().any(|permit| {
            let resource = permit.resource.as_deref().unwrap_or(&source.resource).into();
            let address = Address { resource, namespace: source.namespace.clone(), name: source.name.clone() };
            case.world.index.get(&address).is_some_and(|(_, grantor)| {
                (permit.resource.is_some() || grantor.uid == source.uid) && grants(case, permit, grantor)
            })
        })
}

/// Whether the tool asks the source before it copies this kind.
pub fn is_checked(case: &Case<'_>, locator: &Locator) -> bool {
    !locator.permits.is_empty() && !locator.unchecked_for.iter().any(|resource| *resource == case.kind.resource)
}

/// Whether the tool would refuse to make this copy now.
pub fn is_withdrawn(case: &Case<'_>, policy: &Policy, source: &Source) -> bool {
    let mut locators = locate::fitting(policy, case.object).filter(|locator| locator.by != Method::Agent).peekable();
    locators.peek().is_some() && locators.all(|locator| is_checked(case, locator) && !permits(case, locator, source))
}

fn grants(case: &Case<'_>, permit: &Permit, grantor: &Object) -> bool {
    let is_true = |marker: &Marker| {
        marker.read(grantor).is_some_and(|v| v.trim().eq_ignore_ascii_case("true") || matches!(&*v, "1" | "t" | "T"))
    };
    if !permit.if_true.iter().all(is_true)
        || permit.if_absent.iter().any(|marker| marker.raw(grantor).is_some())
        || (permit.same_name && grantor.name != case.object.name)
    {
        return false;
    }
    let read = |markers: &mut dyn Iterator<Item = &Marker>| {
        let all: Option<Vec<_>> = markers.map(|marker| values(marker, grantor)).collect();
        let is_set = |value: &Value| !permit.all_if_unset || value != "";
        Some(all?.into_iter().flatten().filter(is_set).collect::<Vec<_>>())
    };
    let (Some(lists), Some(selectors)) = (read(&mut permit.namespaces.iter()), read(&mut permit.selector.iter()))
    else {
        return false;
    };
    let namespace = &case.object.namespace;
    (permit.all_if_unset && lists.is_empty() && selectors.is_empty())
        || lists.iter().filter_map(Value::as_str).any(|list| list_matches(list, namespace))
        || selectors.iter().filter_map(selector).any(|selector| {
            case.world.index.namespace_labels(namespace).is_some_and(|labels| selector.matches(&labels))
        })
}

/// `None` if the marker is a path that the index has not read yet.
fn values(marker: &Marker, object: &Object) -> Option<Vec<Value>> {
    match &marker.path {
        Some(path) => Some(object.field(&Path::parse(path).ok()?)?.to_vec()),
        None => Some(marker.read(object).map(|text| text.as_str().into()).into_iter().collect()),
    }
}

fn selector(value: &Value) -> Option<Selector> {
    value.as_str().map_or_else(|| Selector::deserialize(value).ok(), |text| text.parse().ok())
}

fn list_matches(list: &str, namespace: &str) -> bool {
    let patterns = || list.split(',').map(str::trim);
    patterns().any(|pattern| pattern == namespace || pattern == "*" || pattern == ".*")
        || patterns().filter(|pattern| !names::is_dns_label(pattern)).take(MAX_REGEXES).any(|pattern| {
            let regex = RegexBuilder::new(&format!("^(?:{pattern})$")).size_limit(MAX_REGEX_BYTES).build();
            regex.is_ok_and(|regex| regex.is_match(namespace))
        })
}

#[cfg(test)]
mod tests {
    use super::list_matches;

    #[test]
    fn a_pattern_must_match_the_whole_name() {
        assert!(list_matches("x, team-[a-c] ", "team-b"));
        assert!(list_matches("(,team-b", "team-b"));
        assert!(!list_matches("team", "team-b"));
        assert!(!list_matches("team|other", "team-b"));
        assert!(!list_matches("", "team-b"));
    }
}
