//! What speaks against deleting a copy. Each guard needs positive evidence to let a copy pass, so
//! whatever is unknown spares it.

use std::fmt;

use crate::{
    consumers::CONSUMED,
    decision::view::Stored,
    judge::{Authorship, CREATION_SLACK, Cause, Ground, Link, Pruning, Snapshot, State, Targets, Unseen},
    object::Address,
    policy::{Selector, profile::Profile},
    record::Evidence,
    words::quoted,
};

/// What the person who prunes has asked for.
#[derive(Default)]
pub struct Request {
    /// Empty for all.
    pub namespace: String,
    pub selector: Option<Selector>,
    pub states: Vec<State>,
    pub includes_unmarked: bool,
    /// Field managers that are the copier's, besides those that its profile lists.
    pub field_managers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// One of the object's findings is not that of a copy left behind.
    NotLeftBehind(Option<Box<Cause>>),
    Detached,
    StillTargeted(String),
    MayBeTargeted(Unseen),
    KindNotPruned,
    BeingDeleted,
    NoRecord,
    Stub,
    AuthorshipUnknown,
    OtherManager {
        manager: String,
        field: String,
    },
    OtherKey(String),
    /// With one object that refers to it, and how.
    ReferredTo(String),
    ConsumersUnknown(Unseen),
    ChangedSincePlan,
}

impl Objection {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotLeftBehind(Some(cause)) => cause.code(),
            Self::NotLeftBehind(None) => "NotLeftBehind",
            Self::Detached => Ground::CopierLetGo.code(),
            Self::StillTargeted(_) => "StillTargeted",
            Self::MayBeTargeted(_) => "TargetsUnknown",
            Self::KindNotPruned => "KindNotPruned",
            Self::BeingDeleted => "BeingDeleted",
            Self::NoRecord => "NoRecord",
            Self::Stub => "Stub",
            Self::AuthorshipUnknown => "AuthorshipUnknown",
            Self::OtherManager { .. } => "OtherFieldManager",
            Self::OtherKey(_) => "OtherKey",
            Self::ReferredTo(_) => "ReferredTo",
            Self::ConsumersUnknown(_) => "ConsumersNotRead",
            Self::ChangedSincePlan => "ChangedSincePlan",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLeftBehind(Some(cause)) => cause.fmt(f),
            Self::NotLeftBehind(None) => write!(f, "a source still wants it"),
            Self::Detached => f.write_str(Ground::CopierLetGo.message()),
            Self::StillTargeted(source) => write!(f, "{source} targets this name"),
            Self::MayBeTargeted(doubt) => write!(f, "a source may target its name, since {doubt}"),
            Self::KindNotPruned => write!(f, "only for Secrets and ConfigMaps is it known what can refer to them"),
            Self::BeingDeleted => write!(f, "it is being deleted already"),
            Self::NoRecord => write!(f, "it has no record; see --include-unmarked"),
            Self::Stub => write!(f, "someone else made it, for the copier to fill"),
            Self::AuthorshipUnknown => write!(f, "its managedFields do not show who wrote it"),
            Self::OtherManager { manager, field } => {
                write!(
                    f,
                    "the field manager {} wrote {}, and is not known as the copier's",
                    quoted(manager),
                    quoted(field)
                )
            }
            Self::OtherKey(key) => write!(f, "nothing shows that the copier wrote its key {}", quoted(key)),
            Self::ReferredTo(referrer) => write!(f, "it is referred to by {referrer}"),
            Self::ConsumersUnknown(gap) => write!(f, "something may refer to it: {gap}"),
            Self::ChangedSincePlan => write!(f, "it, or the place of its source, has changed since the plan was made"),
        }
    }
}

impl Request {
    pub(super) fn selects(&self, snapshot: &Snapshot, address: &Address) -> bool {
        let has_labels = |selector: &Selector| {
            snapshot.world.index.peek(address).is_some_and(|(_, it)| selector.matches(&it.labels))
        };
        (self.namespace.is_empty() || address.namespace == self.namespace)
            && self.selector.as_ref().is_none_or(has_labels)
    }

    /// Whether the plan lists this copy: it is in a state that was asked for, or could be taken for an orphan.
    pub(super) fn concerns(&self, link: &Link) -> bool {
        let looks_orphaned = |cause: &Cause| {
            matches!(cause, Cause::MarkersCopied(_) | Cause::MarkersUnconfirmed | Cause::MayBeRemote(_))
        };
        link.is_in_any(&self.states) || link.is_in_any(&[State::Detached]) || link.causes().iter().any(looks_orphaned)
    }

    fn objection_to(&self, link: &Link) -> Option<Objection> {
        let is_asked_for =
            |cause: &Cause| cause.state().pruning() == Pruning::Selects && self.states.contains(&cause.state());
        // Whether its content is up to date does not matter.
        let spares = |cause: &&Cause| cause.state().pruning() == Pruning::Spares && **cause != Cause::ContentUnread;
        match link.causes().iter().find(spares) {
            None if link.causes().iter().any(is_asked_for) => None,
            None if link.is_in_any(&[State::Detached]) => Some(Objection::Detached),
            doubt => Some(Objection::NotLeftBehind(doubt.or(link.causes().first()).cloned().map(Box::new))),
        }
    }
}

/// The first objection that the object's metadata gives. `links` are all of its own.
pub(super) fn by_metadata(
    snapshot: &Snapshot,
    targets: &Targets<'_>,
    copy: Stored<'_>,
    links: &[Link],
    request: &Request,
) -> Option<Objection> {
    if let Some(objection) = links.iter().find_map(|link| request.objection_to(link)) {
        return Some(objection);
    }
    let Stored { kind, object } = copy;
    let targeting = targets.at(&copy.address());
    Some(match (targeting.sources.last(), targeting.doubt) {
        (Some(source), _) => Objection::StillTargeted(source.to_string()),
        (None, Some(doubt)) => Objection::MayBeTargeted(doubt),
        _ if !CONSUMED.contains(&kind.resource.as_str()) => Objection::KindNotPruned,
        _ if object.is_deleting() => Objection::BeingDeleted,
        _ if profiles_of(snapshot, copy).any(|profile| profile.is_stub(&kind.resource, object)) => Objection::Stub,
        _ if snapshot.is_sealed(&copy.address()) => Objection::NotLeftBehind(Some(Cause::RecordSealed.into())),
        _ if snapshot.record_of(&copy.address()).entries().is_empty() && !request.includes_unmarked => {
            Objection::NoRecord
        }
        _ => return None,
    })
}

/// `None` if the copier wrote all of the object.
pub(super) fn by_authorship(
    snapshot: &Snapshot,
    copy: Stored<'_>,
    by: &Authorship,
    request: &Request,
) -> Option<Objection> {
    if by.managers.is_empty() {
        return Some(Objection::AuthorshipUnknown);
    }
    let known: Vec<_> =
        profiles_of(snapshot, copy).flat_map(|p| &p.field_managers).chain(&request.field_managers).collect();
    if let Some((manager, field)) = by.managers.iter().find(|(manager, _)| !known.contains(manager))
        && !(by.managers.len() == 1 && was_written_by_its_agent(snapshot, copy))
    {
        return Some(Objection::OtherManager { manager: manager.clone(), field: field.clone() });
    }
    let lists: Vec<_> =
        profiles_of(snapshot, copy).filter_map(|p| p.written_keys.as_ref()?.read(copy.object)).collect();
    let is_unlisted = |key: &&String| lists.iter().any(|list| list.split(',').all(|listed| listed != *key));
    by.unowned_key().or(by.keys.iter().find(is_unlisted)).cloned().map(Objection::OtherKey)
}

/// A record alone does not show that, since someone may have saved the copy and made it again while
/// we were away. The object would then be younger than the time in its markers.
fn was_written_by_its_agent(snapshot: &Snapshot, copy: Stored<'_>) -> bool {
    let is_as_old_as_its_markers = |profile: &Profile| {
        let latest = profile.stated_write_time(copy.object).and_then(|time| time.checked_add(CREATION_SLACK).ok());
        copy.object.created_at().zip(latest).is_some_and(|(created, latest)| created <= latest)
    };
    snapshot.record_of(&copy.address()).entries().iter().any(|entry| entry.evidence == Some(Evidence::Witnessed))
        && profiles_of(snapshot, copy).any(is_as_old_as_its_markers)
}

/// Those whose markers the object has.
fn profiles_of<'a>(snapshot: &'a Snapshot, Stored { kind, object }: Stored<'_>) -> impl Iterator<Item = &'a Profile> {
    let profiles = snapshot.profiles().filter(|policy| policy.covers(&kind.resource)).map(|policy| &policy.profile);
    profiles.filter(|profile| profile.locators_for(object).next().is_some())
}
