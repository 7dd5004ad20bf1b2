//! Why a copy is spared.

use std::fmt;

use crate::{
    consumers::{Consumer, Match},
    judge::{Cause, Ground, Unseen},
    words::quoted,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// One of the object's findings is not that of a copy left behind.
    NotLeftBehind(Option<Box<Cause>>),
    Detached,
    /// With the exception's reason.
    Excepted(String),
    /// With the key and the value that say so.
    AsksToBeKept(String),
    /// With the tool that would put it back.
    Deployed(&'static str),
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
    /// With one object that refers to it, and where.
    ReferredTo(Match, String),
    ConsumersUnknown(Unseen),
    ChangedSincePlan,
    /// An earlier plan lists it, and this request does not reach it.
    NotSelected,
    /// An earlier plan lists it, and it no longer exists.
    Gone,
}

impl Objection {
    pub(super) fn for_use_by(consumer: &Consumer) -> Self {
        Self::ReferredTo(consumer.found, format!("{}, in {}", consumer.name(), consumer.via))
    }

    pub fn code(&self) -> &'static str {
        match self {
            Self::NotLeftBehind(Some(cause)) => cause.code(),
            Self::NotLeftBehind(None) => "NotLeftBehind",
            Self::Detached => Ground::CopierLetGo.code(),
            Self::Excepted(_) => "Excepted",
            Self::AsksToBeKept(_) => "AsksToBeKept",
            Self::Deployed(_) => "WouldBePutBack",
            Self::StillTargeted(_) => "StillTargeted",
            Self::MayBeTargeted(_) => "TargetsUnknown",
            Self::KindNotPruned => "KindNotPruned",
            Self::BeingDeleted => "BeingDeleted",
            Self::NoRecord => "NoRecord",
            Self::Stub => "Stub",
            Self::AuthorshipUnknown => "AuthorshipUnknown",
            Self::OtherManager { .. } => "OtherFieldManager",
            Self::OtherKey(_) => "OtherKey",
            Self::ReferredTo(..) => "ReferredTo",
            Self::ConsumersUnknown(_) => "ConsumersNotRead",
            Self::ChangedSincePlan => "ChangedSincePlan",
            Self::NotSelected => "NotSelected",
            Self::Gone => "AlreadyGone",
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLeftBehind(Some(cause)) => cause.fmt(f),
            Self::NotLeftBehind(None) => write!(f, "a source still wants it"),
            Self::Detached => f.write_str(Ground::CopierLetGo.message()),
            Self::Excepted(reason) => write!(f, "it has an exception: {reason}"),
            Self::AsksToBeKept(mark) => write!(f, "it asks to be kept, by {mark}"),
            Self::Deployed(tool) => write!(f, "{tool} deploys it, and would put it back"),
            Self::NotSelected => write!(f, "-n or -l leaves it out"),
            Self::Gone => write!(f, "it is gone already"),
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
            Self::ReferredTo(Match::Field, referrer) => write!(f, "it is referred to by {referrer}"),
            Self::ReferredTo(found, referrer) => write!(f, "it is {} by {referrer}", found.verb()),
            Self::ConsumersUnknown(gap) => write!(f, "something may refer to it: {gap}"),
            Self::ChangedSincePlan => write!(f, "it, or the place of its source, has changed since the plan was made"),
        }
    }
}
