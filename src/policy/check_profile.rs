//! Validation of a custom profile.

use super::{
    compile::Check,
    profile::{Locator, Marker, Method, Profile},
};
use crate::object::names;

pub(super) fn check(check: &mut Check<'_>, profile: &Profile) {
    if profile.locators.is_empty() {
        check.fail("spec.custom.locators", "at least one is needed");
    }
    for (i, locator) in profile.locators.iter().enumerate() {
        check_locator(check, &format!("spec.custom.locators[{i}]"), locator);
    }
    for marker in &profile.not_copy_if {
        check_marker(check, "spec.custom.notCopyIf", marker, false);
    }
    for (key, _) in profile.debug_keys.twins() {
        if !is_usable_key(key) {
            check.fail("spec.custom.debugKeys", format!("{key:?} cannot be used"));
        }
    }
    if let Some(name) =
        profile.finalizer.as_deref().filter(|f| !names::is_key(f) || names::agent_of_finalizer(f).is_some())
    {
        check.fail("spec.custom.finalizer", format!("{name:?} is not another tool's finalizer"));
    }
}

fn check_locator(check: &mut Check<'_>, field: &str, locator: &Locator) {
    let given = [
        ("namespace", locator.namespace.is_some()),
        ("name", locator.name.is_some()),
        ("uid", locator.uid.is_some()),
        ("version", locator.version.is_some()),
        ("cluster", locator.cluster.is_some()),
        ("resource", locator.resource.is_some()),
        ("workloads", locator.workloads),
        ("namespacePath", locator.namespace_path.is_some()),
        ("separator", locator.separator.as_ref().is_some_and(|s| !s.is_empty())),
        ("familyLabel", locator.family_label.is_some()),
        ("permits", !locator.permits.is_empty()),
    ];
    let (required, optional): (&[&str], &[&str]) = match locator.by {
        Method::Reference => (&["namespace"], &["name", "uid", "version", "permits"]),
        Method::SameName => (&["version", "permits"], &[]),
        Method::Owner if locator.namespace_path.is_some() => (&["permits"], &["resource", "namespacePath"]),
        Method::Owner => (&[], &["resource", "workloads", "permits"]),
        Method::Remote => (&["cluster", "name"], &["namespace", "uid", "version"]),
        Method::VersionedName => (&["separator"], &["familyLabel"]),
        Method::Agent => (&[], &[]),
    };
    for (name, is_given) in given {
        if !is_given && required.contains(&name) {
            check.fail(format!("{field}.{name}"), "this kind of locator needs it");
        } else if is_given && !required.contains(&name) && !optional.contains(&name) {
            check.fail(format!("{field}.{name}"), "this kind of locator does not take it");
        }
    }
    if locator.by == Method::VersionedName && locator.when.is_empty() {
        check.fail(format!("{field}.when"), "a name alone does not make a copy; give a marker");
    }
    for marker in locator.pointers().chain(&locator.when) {
        check_marker(check, field, marker, false);
    }
    if let Some(path) = &locator.namespace_path {
        check.path(&format!("{field}.namespacePath"), path);
    }
    for (i, permit) in locator.permits.iter().enumerate() {
        let field = format!("{field}.permits[{i}]");
        for marker in permit.if_true.iter().chain(&permit.if_absent) {
            check_marker(check, &field, marker, false);
        }
        for marker in permit.namespaces.iter().chain(&permit.selector) {
            check_marker(check, &field, marker, true);
        }
    }
}

fn check_marker(check: &mut Check<'_>, field: &str, marker: &Marker, takes_path: bool) {
    match (&marker.label, &marker.annotation, &marker.path) {
        (Some(key), None, None) | (None, Some(key), None) if is_usable_key(key) => {}
        (Some(key), None, None) | (None, Some(key), None) => check.fail(field, format!("{key:?} cannot be a marker")),
        (None, None, Some(path)) if takes_path => drop(check.path(field, path)),
        _ if takes_path => check.fail(field, "a marker has one of label, annotation and path"),
        _ => check.fail(field, "a marker has one of label and annotation"),
    }
}

fn is_usable_key(key: &str) -> bool {
    names::is_key(key) && !names::is_ours(key) && !names::bears_data(key)
}
