//! Following a copy's markers to its source. Whether to believe the result is for `trust` to say.

mod found;
mod namesake;
mod owner;
mod reference;
mod search;

use sha2::{Digest as _, Sha256};
use smol_str::{SmolStr, format_smolstr};

use super::{Context, view::Gap};
use crate::{
    object::Object,
    policy::{
        Policy,
        profile::{Locator, Marker, Method, Place, Profile, RemoteLocator},
    },
    record::{Digest, Source},
};
use found::Attempt;
pub use found::{Candidate, Fit, Located, Search, SourceMatch};
pub use namesake::{CREATION_TIMESTAMP, SEARCH_BUDGET};

/// Whether an object is a copy by one profile.
pub enum Recognition<'a> {
    Copy(Located<'a>),
    NotACopy,
    /// Its chain of owners may or may not lead to the profile's kind.
    Unknown(Gap),
}

impl<'a> Recognition<'a> {
    pub fn copy(self) -> Option<Located<'a>> {
        if let Self::Copy(located) = self { Some(located) } else { None }
    }
}

/// Tries the profile's locators in order. The first match wins; failing that, a sole candidate.
pub fn locate_source<'a>(cx: &Context<'_>, policy: &'a Policy) -> Recognition<'a> {
    let mut searches: Vec<(&Locator, Search)> = Vec::new();
    let mut otherwise = Recognition::NotACopy;
    for locator in policy.profile.locators_for(cx.object) {
        match attempt(cx, policy, locator) {
            Attempt::Match(SourceMatch::Unmatched(search)) => searches.push((locator, search)),
            Attempt::Match(found @ SourceMatch::Undisclosed) => {
                otherwise = Recognition::Copy(Located { locator, found })
            }
            // A locator that could not look everywhere may have the source that comes first.
            Attempt::Match(_)
                if searches.iter().any(|(earlier, s)| s.is_incomplete() && !same_proof(earlier, locator)) =>
            {
                break;
            }
            Attempt::Match(found) => return Recognition::Copy(Located { locator, found }),
            Attempt::UnknownKind(gap) if matches!(otherwise, Recognition::NotACopy) => {
                otherwise = Recognition::Unknown(gap)
            }
            Attempt::UnknownKind(_) | Attempt::NotThisKind => {}
        }
    }
    search::conclude(cx, searches).map_or(otherwise, Recognition::Copy)
}

fn attempt(cx: &Context<'_>, policy: &Policy, locator: &Locator) -> Attempt {
    let profile = &policy.profile;
    Attempt::Match(match &locator.method {
        Method::Reference(reference) => reference::locate(cx, profile, locator, reference),
        Method::SameName { version } => namesake::locate(cx, profile, locator, version),
        Method::Owner(owner) => return owner::locate(cx, policy, locator, owner),
        Method::Import { request, namespace_path } => {
            return owner::locate_import(cx, profile, locator, request, namespace_path);
        }
        Method::Remote(remote) => SourceMatch::Remote(remote_source(cx.object, remote)),
        Method::VersionedName(_) => SourceMatch::External,
        Method::Agent => SourceMatch::Undisclosed,
    })
}

/// Only one object has a given uid or resourceVersion, so two locators that go by the same marker
/// for it cannot match different objects.
fn same_proof(a: &Locator, b: &Locator) -> bool {
    fn uid(locator: &Locator) -> Option<&Marker> {
        if let Method::Reference(reference) = &locator.method { reference.uid() } else { None }
    }
    (a.version().is_some() && a.version() == b.version()) || (uid(a).is_some() && uid(a) == uid(b))
}

/// A syncer may project a kind to another, so the source's kind stays empty.
fn remote_source(copy: &Object, remote: &RemoteLocator) -> Source {
    let value = |marker: Option<&Marker>| marker.and_then(|marker| marker.read(copy)).unwrap_or_default();
    let cluster = value(Some(&remote.cluster));
    Source {
        cluster: if remote.cluster_per_namespace { format_smolstr!("{}/{cluster}", copy.namespace) } else { cluster },
        namespace: value(remote.namespace.as_ref()),
        name: value(Some(&remote.name)),
        uid: value(remote.uid.as_ref()),
        version: value(remote.version.as_ref()),
        ..Source::default()
    }
}

/// A digest of all that the profile's locators go by on this object, if there is anything.
///
/// Records store it, as docs/formats.md describes. So a locator that is added to a built-in profile
/// must fit no object that an older one fits, or must be left out as `allNamespaces` is here.
pub fn marker_digest(cx: &Context<'_>, profile: &Profile, object: &Object) -> Option<Digest> {
    let mut hash = None;
    for locator in profile.locators_for(object) {
        let is_fallback = matches!(&locator.method, Method::Reference(r) if matches!(r.place, Place::AllNamespaces));
        if is_fallback && hash.is_some() {
            continue;
        }
        let hash = hash.get_or_insert_with(Sha256::new);
        let pointers = locator.pointers().filter_map(|marker| marker.raw(object));
        let owners = locator.owners(object).map(|owner| &owner.uid);
        let requested: Option<SmolStr> = match &locator.method {
            Method::Import { namespace_path, .. } => owner::requested_namespace(cx, object, namespace_path),
            _ => None,
        };
        for value in pointers.chain(locator.resource()).chain(owners).chain(&requested) {
            hash.update((value.len() as u32).to_be_bytes());
            hash.update(value.as_bytes());
        }
    }
    hash.map(Digest::finish)
}
