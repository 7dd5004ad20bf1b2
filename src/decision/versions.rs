//! Versioned names, as kapp makes them: `creds-ver-1`, `creds-ver-2` and so on.

use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::Context;
use crate::{
    object::{Object, names},
    policy::{
        Policy,
        profile::{Family, Locator, Method},
    },
    record::{Digest, Subject},
};

const KEPT_NAME_BYTES: usize = 46;
/// kapp keeps five versions by default, and a tenant can make any number.
const MAX_SIBLINGS: usize = 16;

/// An object's place among the versions of one name.
struct Version<'a> {
    locator: &'a Locator,
    family: &'a Family,
    base: &'a str,
    /// All of the name before the number.
    stem: SmolStr,
    number: u64,
}

impl<'a> Version<'a> {
    fn by(locator: &'a Locator, object: &'a Object) -> Option<Self> {
        let Method::VersionedName(family) = &locator.method else { return None };
        let (base, number) = family.split(&object.name).filter(|_| locator.fits(object))?;
        Some(Self { locator, family, base, stem: format_smolstr!("{base}{}", family.separator), number })
    }

    /// The versions of the same name above that number, unless they are being deleted.
    fn siblings_above<'s>(&'s self, cx: &'s Context<'_>, number: u64) -> impl Iterator<Item = Object> + 's {
        let numbered = cx.view.numbered_above(&cx.kind.resource, &cx.object.namespace, &self.stem, number);
        numbered.filter(|other| live_number(self.locator, self.base, other).is_some())
    }

    fn some_siblings<'s>(&'s self, cx: &'s Context<'_>) -> impl Iterator<Item = Object> + 's {
        self.siblings_above(cx, 0).take(MAX_SIBLINGS)
    }

    fn application_of<'o>(&self, object: &'o Object) -> Option<&'o SmolStr> {
        object.labels.get(self.family.label.as_deref()?)
    }

    fn of(policy: &'a Policy, object: &'a Object) -> Option<Self> {
        policy.profile.locators_for(object).find_map(|locator| Self::by(locator, object))
    }
}

/// The number of the object, if it is a version of `base` that is not being deleted.
fn live_number(locator: &Locator, base: &str, object: &Object) -> Option<u64> {
    Version::by(locator, object)
        .filter(|version| version.base == base && !object.is_deleting())
        .map(|version| version.number)
}

/// Among `objects`, the newest version of `name`, which may itself be the name of a version.
pub fn newest_version<'a>(locator: &Locator, name: &str, objects: &'a [Object]) -> Option<&'a Object> {
    let Method::VersionedName(family) = &locator.method else { return None };
    let newest_of = |base: &str| {
        let numbered = objects.iter().filter_map(|object| Some((live_number(locator, base, object)?, object)));
        numbered.max_by_key(|(number, _)| *number).map(|(_, object)| object)
    };
    newest_of(name).or_else(|| newest_of(family.split(name)?.0))
}

fn has_record(cx: &Context<'_>, object: &Object) -> bool {
    !cx.keys.open(Subject { kind: cx.kind, object }).entries().is_empty()
}

/// A higher version counts if the agent wrote it, or if it belongs to the same application and so
/// may have been written while we were away.
pub fn is_newest<'a>(cx: &Context<'a>, policy: &'a Policy) -> bool {
    let Some(version) = Version::of(policy, cx.object) else { return false };
    let counts =
        |other: Object| version.application_of(&other) == version.application_of(cx.object) || has_record(cx, &other);
    !cx.is_deleting() && !version.siblings_above(cx, version.number).any(counts)
}

/// It has a version's name and belongs to no application, while others of that name do. So the tool did not write
/// it, or has let it go.
pub fn is_stray(cx: &Context<'_>, policy: &Policy) -> bool {
    Version::of(policy, cx.object).is_some_and(|version| {
        version.application_of(cx.object).is_none()
            && version.some_siblings(cx).any(|other| version.application_of(&other).is_some())
    })
}

/// A version that admission should have marked. Its predecessor loses `latest`, so it is marked even without
/// `backfill`: clients would find nothing until the next version.
pub fn was_missed(cx: &Context<'_>, policy: &Policy) -> bool {
    let Some(version) = Version::of(policy, cx.object) else { return false };
    let is_earlier = |other: &Object| live_number(version.locator, version.base, other) < Some(version.number);
    cx.object.created_at().zip(policy.created).is_some_and(|(object, policy)| object >= policy)
        || version.some_siblings(cx).any(|other| is_earlier(&other) && has_record(cx, &other))
}

/// The labels by which clients select a version.
pub fn labels<'a>(cx: &Context<'a>, policy: &'a Policy) -> Vec<(&'static str, SmolStr)> {
    let Some(Version { base, number, .. }) = Version::of(policy, cx.object) else { return Vec::new() };
    let latest = is_newest(cx, policy).then(|| (names::LATEST, "true".into()));
    [(names::ORIGINAL_NAME, label_value(base)), (names::VERSION, number.to_smolstr())]
        .into_iter()
        .chain(latest)
        .collect()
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
