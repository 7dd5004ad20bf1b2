//! How a copy stands toward its sources, as far as that tells whether its copier is about to write it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use smol_str::SmolStr;

use crate::{
    decision::{
        Context,
        inheritance::{Claim, claims},
        locate::SourceMatch,
        permission::{source_permits, tool_would_copy},
        view::{Answer, Stored},
    },
    object::{Address, Kind},
    policy::{KNOWN_COPIERS, profile::Method},
    record::Source,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    /// Only those that permit the copy. A tenant can type markers and time our writes, and must learn
    /// nothing of any other object from that.
    pub sources: Arc<[Upstream]>,
}

/// One source, as it was when we looked.
#[derive(Clone, Debug, PartialEq)]
pub struct Upstream {
    pub kind: Kind,
    pub address: Address,
    pub version: SmolStr,
    /// The name of the copier's profile, if the copy has a known one's markers.
    pub(super) copier: Option<SmolStr>,
    /// The version of the source that the copy reflects, if that can be told.
    copied: Option<SmolStr>,
    is_stated: bool,
    /// The copy states another version, and its copier keeps that statement current.
    pub is_owed_a_write: bool,
}

/// Changes when the copier brings the copy up to date. The default is that of a copy with nothing to show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress(u32);

impl Progress {
    pub fn is_step_from(self, earlier: Self) -> bool {
        self != earlier && self != Self::default()
    }
}

impl Standing {
    /// `None` if no copier will write the object again. A copier counts whether or not a policy names it.
    pub fn of(cx: &Context<'_>) -> Option<Self> {
        let mut claims = claims(cx, cx.policies.iter().chain(KNOWN_COPIERS.iter()));
        // A numbered version is written once.
        claims.retain(|claim| !matches!(claim.located.locator.method, Method::VersionedName(_)));
        // A restored record may be a tenant's replay, so its copy goes by its markers.
        let recorded: Vec<_> = cx
            .stored
            .entries()
            .iter()
            .filter(|entry| !entry.is_restored)
            .filter_map(|entry| entry.source.as_ref())
            .collect();
        if claims.is_empty() && recorded.is_empty() {
            return None;
        }
        let recorded = recorded.into_iter().filter_map(|source| by_record(cx, source, &claims));
        let mut sources: Vec<_> = recorded.collect();
        for claim in &claims {
            for source in possible_sources(&claim.located.found) {
                if sources.iter().all(|known| known.address != source.address()) {
                    sources.extend(by_markers(cx, source, claim));
                }
            }
        }
        Some(Self { sources: sources.into() })
    }

    /// Whether the copy is known to reflect every source as it is now.
    pub fn is_current(&self) -> bool {
        self.sources.iter().all(|source| source.copied.as_ref() == Some(&source.version))
    }

    /// If not, a write of ours looks like the copier's.
    pub fn is_progress_stated(&self) -> bool {
        self.sources.iter().all(|source| source.is_stated)
    }

    pub fn progress(&self) -> Progress {
        let mut copied = self.sources.iter().filter_map(|source| source.copied.as_ref()).peekable();
        if copied.peek().is_none() {
            return Progress::default();
        }
        let mut hasher = DefaultHasher::new();
        copied.for_each(|version| version.hash(&mut hasher));
        Progress(hasher.finish() as u32)
    }

    pub(super) fn has_same_sources(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|standing| standing.sources.iter().map(|s| (&s.address, &s.version)));
        own.eq(others)
    }
}

/// To yield, we need not know which of several it is.
fn possible_sources(found: &SourceMatch) -> Vec<&Source> {
    match found {
        SourceMatch::Unmatched(search) => search.candidates.iter().map(|candidate| &candidate.source).collect(),
        found => Vec::from_iter(found.local_source()),
    }
}

fn by_record(cx: &Context<'_>, recorded: &Source, claims: &[Claim<'_>]) -> Option<Upstream> {
    let source = find(cx, recorded)?;
    let leads_there =
        |claim: &&Claim<'_>| claim.located.found.local_source().is_some_and(|s| s.address() == recorded.address());
    let claim = if let [only] = claims { Some(only) } else { claims.iter().find(leads_there) };
    let is_refused = |claim: &Claim<'_>| {
        tool_would_copy(cx, &claim.policy.profile, &Source::of(source.kind, source.object)) == Answer::No
    };
    (!claim.is_some_and(is_refused)).then(|| upstream(cx, source, claim))
}

fn by_markers(cx: &Context<'_>, located: &Source, claim: &Claim<'_>) -> Option<Upstream> {
    let source = find(cx, located)?;
    let permission =
        source_permits(cx, &claim.policy.profile, claim.located.locator, &Source::of(source.kind, source.object));
    (permission == Answer::Yes).then(|| upstream(cx, source, Some(claim)))
}

/// Whatever has the source's place now: a copier follows a source that was made again.
fn find<'a>(cx: &Context<'a>, source: &Source) -> Option<Stored<'a>> {
    if !source.cluster.is_empty() {
        return None;
    }
    cx.view.get(&source.resource, &source.namespace, &source.name).found()
}

fn upstream(cx: &Context<'_>, source: Stored<'_>, claim: Option<&Claim<'_>>) -> Upstream {
    let version = source.object.resource_version.clone();
    let locator = claim.map(|claim| claim.located.locator);
    let stated = locator.and_then(|locator| locator.version()?.read(cx.object));
    let may_lag = locator.is_some_and(|locator| locator.version_lags);
    let is_written_since = matches!(
        (cx.object.resource_version.parse::<u64>(), version.parse::<u64>()),
        (Ok(copy), Ok(source)) if copy > source
    );
    Upstream {
        kind: source.kind.clone(),
        address: source.address(),
        // Anyone can make a source and its copy in a namespace of their own, and must not pass for a copier at work.
        copier: claim
            .filter(|_| source.object.namespace != cx.object.namespace)
            .map(|claim| claim.policy.profile.name.as_str().into()),
        is_owed_a_write: !may_lag && stated.as_ref().is_some_and(|stated| *stated != version),
        is_stated: stated.is_some(),
        copied: stated.or_else(|| is_written_since.then(|| version.clone())),
        version,
    }
}
