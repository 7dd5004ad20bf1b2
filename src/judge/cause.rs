//! Why a copy is in a state: a code for programs, and a sentence for people.

use std::fmt;

use smol_str::SmolStr;

use super::State;
use crate::{
    decision::view::{Gap, MAX_OWNER_DEPTH, Read},
    index::Scope,
    object::names,
    policy::{
        Aversion,
        profile::{Locator, Method},
    },
    record::Source,
};

/// How many of a list a sentence names.
const NAMED: usize = 3;
const QUOTED_CHARS: usize = 80;

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    InOtherCluster,
    /// With the cluster's id, and what went wrong there.
    ClusterUnread(SmolStr, String),
    /// The markers give this for a kcp workspace, and it cannot be the id of one.
    ClusterIdInvalid(SmolStr),
    /// With the copy's kind.
    NotPublished(SmolStr),
    CopierLetGo,
    NotOptedIn(SmolStr),
    /// With the name of the copier's profile.
    NoPolicy(String),
    NoRecord,
    MarksLeftOff(&'static Aversion),
    /// The copy's and the source's resourceVersion.
    SourceChanged {
        stated: SmolStr,
        current: SmolStr,
    },
    ContentEdited,
    ContentDiffers,
    /// With the source, if one was ever known.
    SourceGone(Option<Source>),
    /// With the tool's flag that would make it copy all the same.
    NotPermitted {
        sources: Vec<Source>,
        unless_flag: Option<String>,
    },
    SourceRecreated,
    /// These three have the sources that target the name.
    NoCopy(Vec<Source>),
    NameTaken(Vec<Source>),
    SeveralTargeting(Vec<Source>),
    Gap(Gap),
    ContentUnread,
    RecordSealed,
    ProfileUnknown {
        are_policies_known: bool,
    },
    SourceUndisclosed,
    SourceNeverFound,
    /// It takes whichever Secrets of this namespace a search finds.
    SourcesSearched(SmolStr),
    /// With the cluster that the markers name.
    MayBeRemote(Option<SmolStr>),
    SeveralSources(Vec<Source>),
    Unconfirmed(Source),
    OtherUid(Source),
    OtherHistory(Source),
    NoLongerOffered(Source),
    /// With the tool's flag that turns its check off.
    CopiedWithoutPermission(String),
    MarkersChanged(Source),
    MarkersCopied(CopiedMarkers),
    /// With the names of their profiles.
    SeveralCopiers(Vec<String>),
}

/// How it shows that someone other than the tool put its markers on an object.
#[derive(Clone, Debug, PartialEq)]
pub enum CopiedMarkers {
    OlderThanObject,
    NameIsNot(SmolStr),
}

impl Cause {
    pub fn state(&self) -> State {
        self.classify().0
    }

    pub fn code(&self) -> &'static str {
        self.classify().1
    }

    fn classify(&self) -> (State, &'static str) {
        match self {
            Self::InOtherCluster => (State::Remote, "SourceInOtherCluster"),
            Self::ClusterUnread(..) => (State::Unreadable, "ClusterNotRead"),
            Self::ClusterIdInvalid(_) => (State::Unresolved, "ClusterIdInvalid"),
            Self::NotPublished(_) => (State::Unresolved, "KindNotPublished"),
            Self::CopierLetGo => (State::Detached, "CopierLetGo"),
            Self::NotOptedIn(_) => (State::Unmarked, "NotOptedIn"),
            Self::NoPolicy(_) => (State::Unmarked, "NoPolicy"),
            Self::MarksLeftOff(_) => (State::Unmarked, "WouldHarm"),
            Self::NoRecord => (State::Unmarked, "NoRecord"),
            Self::SourceChanged { .. } => (State::Stale, "SourceChanged"),
            Self::ContentEdited => (State::Edited, "ContentEdited"),
            Self::ContentDiffers => (State::Diverged, "ContentDiffers"),
            Self::SourceGone(_) => (State::Orphaned, "SourceGone"),
            Self::NotPermitted { .. } => (State::Untargeted, "SourceDoesNotPermit"),
            Self::SourceRecreated => (State::Recreated, "SourceRecreated"),
            Self::NoCopy(_) => (State::Missing, "NoCopy"),
            Self::NameTaken(_) => (State::Missing, "NameTaken"),
            Self::SeveralTargeting(_) => (State::Conflict, "SeveralSourcesTarget"),
            Self::Gap(Gap::Unread(_) | Gap::WatchBehind(_)) => (State::Unreadable, "NotRead"),
            Self::Gap(Gap::MissingField { .. }) => (State::Unresolved, "FieldMissing"),
            Self::Gap(Gap::MalformedMarker(_)) => (State::Unresolved, "MarkerMalformed"),
            Self::Gap(Gap::RuleNotUnderstood { .. }) => (State::Unresolved, "RuleNotUnderstood"),
            Self::Gap(Gap::OwnerChainTooLong) => (State::Unresolved, "OwnerChainTooLong"),
            Self::Gap(Gap::TooManyRules) => (State::Unresolved, "TooManyRules"),
            Self::ContentUnread => (State::Unreadable, "ContentNotRead"),
            Self::RecordSealed => (State::Unreadable, "RecordSealed"),
            Self::ProfileUnknown { are_policies_known: false } => (State::Unreadable, "PoliciesNotRead"),
            Self::ProfileUnknown { are_policies_known: true } => (State::Unresolved, "PolicyGone"),
            Self::SourceUndisclosed => (State::Unresolved, "SourceUndisclosed"),
            Self::SourceNeverFound => (State::Unresolved, "SourceNeverFound"),
            Self::SourcesSearched(_) => (State::Unresolved, "SourcesSearched"),
            Self::MayBeRemote(_) => (State::Unresolved, "SourceMayBeRemote"),
            Self::SeveralSources(_) => (State::Unresolved, "SeveralSources"),
            Self::Unconfirmed(_) => (State::Unresolved, "SourceUnconfirmed"),
            Self::OtherUid(_) | Self::OtherHistory(_) => (State::Unresolved, "OnlyANamesake"),
            Self::NoLongerOffered(_) => (State::Unresolved, "SourceNotOffered"),
            Self::CopiedWithoutPermission(_) => (State::Unresolved, "CopiedWithoutPermission"),
            Self::MarkersChanged(_) => (State::Unresolved, "MarkersChanged"),
            Self::MarkersCopied(_) => (State::Unresolved, "MarkersCopied"),
            Self::SeveralCopiers(_) => (State::Unresolved, "SeveralCopiers"),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InOtherCluster => write!(f, "the source is in another cluster, and was not checked"),
            Self::ClusterUnread(cluster, why) => write!(f, "in cluster {}: {why}", quoted(cluster)),
            Self::ClusterIdInvalid(id) => {
                write!(f, "{} is not the id of a kcp workspace, and was not looked up", quoted(id))
            }
            Self::NotPublished(kind) => write!(f, "no PublishedResource says which kind a {kind} has in kcp"),
            Self::CopierLetGo => write!(f, "the copier has taken its data out; what is left is someone else's"),
            Self::NotOptedIn(namespace) => write!(
                f,
                "namespace {namespace} has not opted in with the label {}={}",
                names::OPT_IN_LABEL,
                names::OPT_IN_VALUE
            ),
            Self::NoPolicy(profile) => write!(f, "no policy for this kind has the profile {profile}"),
            Self::MarksLeftOff(aversion) => write!(f, "our marks are left off: {}", aversion.because),
            Self::NoRecord => write!(f, "it has no record; `kubectl provenance explain` says why"),
            Self::SourceChanged { stated, current } => {
                write!(f, "it was copied from resourceVersion {}, and the source is at {current}", quoted(stated))
            }
            Self::ContentEdited => write!(f, "its content differs from the source's at the same resourceVersion"),
            Self::ContentDiffers => {
                write!(f, "its content differs from the source's, and no version says which of them changed")
            }
            Self::SourceGone(Some(source)) => write!(f, "{source} does not exist"),
            Self::SourceGone(None) => write!(f, "no object exists that its markers could mean"),
            Self::NotPermitted { sources, unless_flag } => {
                write!(f, "a copy in this namespace is not permitted by {}", listed(sources))?;
                unless_flag.iter().try_for_each(|flag| write!(f, ", unless the copier runs with {flag}"))
            }
            Self::SourceRecreated => write!(f, "the source has been deleted and made again: its uid has changed"),
            Self::NoCopy(sources) => write!(f, "this namespace is a target of {}, and has no copy", listed(sources)),
            Self::NameTaken(sources) => {
                write!(f, "this namespace is a target of {}, and another object has the name", listed(sources))
            }
            Self::SeveralTargeting(sources) => write!(f, "several sources target this name: {}", listed(sources)),
            Self::Gap(gap) => gap.fmt(f),
            Self::ContentUnread => {
                write!(f, "only its content could show whether it is up to date, and that or the source's was not read")
            }
            Self::RecordSealed => write!(f, "its record cannot be opened here"),
            Self::ProfileUnknown { are_policies_known: false } => {
                write!(f, "the policy that marked it was not read, and no built-in profile fits it")
            }
            Self::ProfileUnknown { are_policies_known: true } => {
                write!(f, "the policy that marked it is gone, and no built-in profile fits it")
            }
            Self::SourceUndisclosed => write!(f, "the copier does not say what the source is"),
            Self::SourceNeverFound => write!(f, "the agent wrote it, but no source has been found for its markers"),
            Self::SourcesSearched(namespace) => {
                write!(f, "it reads whichever Secrets a search finds in namespace {}", quoted(namespace))
            }
            Self::MayBeRemote(cluster) => {
                write!(f, "no source is in this cluster, but this copier also copies between clusters")?;
                cluster.iter().try_for_each(|cluster| write!(f, "; the markers name the cluster {}", quoted(cluster)))
            }
            Self::SeveralSources(sources) => {
                write!(f, "no object matches its markers exactly, and each of {} permits the copy", listed(sources))
            }
            Self::Unconfirmed(source) => write!(f, "its markers point at {source}, but nothing there confirms them"),
            Self::OtherUid(source) => write!(f, "{source} does not have the uid that the markers state"),
            Self::OtherHistory(source) => {
                write!(f, "{source} has the right name, but cannot have had the resourceVersion that was copied")
            }
            Self::NoLongerOffered(source) => {
                write!(f, "nothing of this name offers itself for copying; {source} may have done so before")
            }
            Self::CopiedWithoutPermission(flag) => {
                write!(
                    f,
                    "the source does not permit it; either the copier runs with {flag}, or someone else wrote the markers"
                )
            }
            Self::MarkersChanged(source) => {
                write!(f, "its record names {source}, but its markers have changed since and may mean another")
            }
            Self::MarkersCopied(CopiedMarkers::OlderThanObject) => {
                write!(
                    f,
                    "its markers are older than the object, so it was saved or restored from a copy and no tool made it"
                )
            }
            Self::MarkersCopied(CopiedMarkers::NameIsNot(name)) => {
                write!(f, "its markers are those of a copy named {name}, so it was saved from that and no tool made it")
            }
            Self::SeveralCopiers(profiles) => {
                write!(f, "it has the markers of {}, and any of them may have come with the source", listed(profiles))
            }
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unread(Read { resource, scope }) => match scope {
                Scope::All => write!(f, "{resource} could not be read in all namespaces"),
                Scope::Namespace(namespace) => write!(f, "{resource} in namespace {namespace} could not be read"),
                Scope::Name(name) => write!(f, "{resource} named {name} could not be read in all namespaces"),
                Scope::Object { namespace, name } if namespace.is_empty() => {
                    write!(f, "{resource}/{name} could not be read")
                }
                Scope::Object { namespace, name } => write!(f, "{resource} {namespace}/{name} could not be read"),
            },
            Self::WatchBehind(resource) => {
                write!(f, "the watch on {resource} has not reached the version that was copied")
            }
            Self::MissingField { object, field } => write!(f, "{object} was given without its {field}"),
            Self::MalformedMarker(key) => {
                write!(f, "the marker {key} is empty, or not in the form that the profile expects")
            }
            Self::RuleNotUnderstood { object, rule } => {
                write!(f, "we cannot evaluate the rule {} on {object}", quoted(rule))
            }
            Self::TooManyRules => {
                write!(f, "the objects of this name have more patterns than are evaluated for one copy")
            }
            Self::OwnerChainTooLong => {
                write!(f, "its chain of owners is longer than the {} that are followed", MAX_OWNER_DEPTH)
            }
        }
    }
}

/// Completes "the source is".
pub(super) fn way_to_source(locator: &Locator) -> String {
    let mut keys: Vec<_> = locator.pointers().map(|marker| marker.key.as_str()).collect();
    keys.dedup();
    let keys = keys.join(", ");
    match &locator.method {
        Method::Reference(_) => format!("the object that is given by {keys}"),
        Method::SameName { .. } => format!("the object of the same name that had the resourceVersion in {keys}"),
        Method::Owner(owner) => format!("the owner among the {} that its owner references lead to", owner.resource),
        Method::Import { request, namespace_path } => {
            format!(
                "the object of the same name in the namespace at {} of its owner among the {request}",
                namespace_path.as_str()
            )
        }
        Method::Remote(_) => format!("the object in another cluster that is given by {keys}"),
        Method::VersionedName(_) => "a manifest, and no object in the cluster".into(),
        Method::Agent => "not disclosed by the copier".into(),
    }
}

/// A tenant's text, which may be very long.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(QUOTED_CHARS).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

fn listed(items: &[impl fmt::Display]) -> String {
    let names: Vec<_> = items.iter().take(NAMED).map(ToString::to_string).collect();
    match items.len().saturating_sub(NAMED) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
