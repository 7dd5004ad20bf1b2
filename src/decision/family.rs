//! Versioned names, as kapp makes them: `creds-ver-1`, `creds-ver-2` and so on.

use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::{case::Case, locate};
use crate::{
    index::Table,
    object::{Keys, Object, names},
    policy::{
        Policy,
        profile::{Locator, Method},
    },
    record::{Digest, Subject},
};

const KEPT_NAME_BYTES: usize = 46;

fn membership<'a>(case: &Case<'a>, policy: &'a Policy) -> Option<(&'a Locator, &'a str, u64)> {
    let locator = locate::fitting(policy, case.object).find(|locator| locator.by == Method::VersionedName)?;
    let (base, number) = locator.split_version(&case.object.name)?;
    Some((locator, base, number))
}

fn versions<'a>(
    table: &'a Table,
    locator: &'a Locator,
    namespace: &str,
    base: &'a str,
) -> impl Iterator<Item = (u64, &'a Object)> + use<'a> {
    let alive = table.starting_with(namespace, base).filter(|object| !object.deleting && locator.fits(object));
    alive.filter_map(move |object| Some((locator.split_version(&object.name).filter(|(b, _)| *b == base)?.1, object)))
}

pub fn newest_version<'a>(
    table: &'a Table,
    locator: &'a Locator,
    namespace: &str,
    base: &'a str,
) -> Option<&'a Object> {
    versions(table, locator, namespace, base).max_by_key(|(number, _)| *number).map(|(_, object)| object)
}

/// A higher version counts if the agent wrote it, or if it belongs to the same application and may
/// have been written while we were away.
pub fn is_newest(case: &Case<'_>, policy: &Policy) -> bool {
    let Some((locator, base, number)) = membership(case, policy) else { return false };
    let is_kin = |object: &Object| {
        let family = |object: &Object| object.labels.get(locator.family_label.as_deref()?).cloned();
        family(object).is_some_and(|theirs| Some(theirs) == family(case.object))
            || !case.world.keys.open(Subject { kind: case.kind, object }).entries().is_empty()
    };
    let table = case.world.index.table(&case.kind.resource);
    let mut others = table.into_iter().flat_map(|table| versions(table, locator, &case.object.namespace, base));
    !case.object.deleting && !others.any(|(other, object)| other > number && is_kin(object))
}

pub fn label(case: &Case<'_>, policy: &Policy, labels: &mut Keys) {
    let Some((_, base, number)) = membership(case, policy) else { return };
    labels.set(SmolStr::new_static(names::ORIGINAL_NAME), label_value(base));
    labels.set(SmolStr::new_static(names::VERSION), number.to_smolstr());
    if is_newest(case, policy) {
        labels.set(SmolStr::new_static(names::LATEST), "true".into());
    }
}

/// The name itself if it can be a label's value, else its start and a digest.
fn label_value(name: &str) -> SmolStr {
    if names::is_label_value(name) {
        return name.into();
    }
    let digest = Digest::of(name).to_hex();
    let start: String = name.chars().take(KEPT_NAME_BYTES).collect();
    Some(format_smolstr!("{start}-{digest}")).filter(|value| names::is_label_value(value)).unwrap_or(digest.into())
}
