//! What to believe about a copy's origin. The facts are classified first, and one table then says
//! what the record gets. Each row keeps two promises:
//!
//! - **Never a wrong origin.** `witnessed` takes the agent's own write of the markers. Anything less
//!   is `inferred`, and what is not known is left out.
//! - **Private by default.** Markers that a tenant may have typed lead only to a source that permits
//!   the copy, so they reveal nothing that the tenant could not have had copied.

use super::{
    Context,
    authorship::Authorship,
    locate::{Located, SourceMatch},
    permission::{source_permits, tool_would_copy},
    reason::Reason,
    trust_table::{Action, Markers, Match, Permission, Recorded, rule},
    view::Answer,
};
use crate::{
    policy::{
        Policy,
        profile::{Locator, Method},
    },
    record::{Digest, Entry, Evidence, Source},
};

/// The part of a record's entry that says where the copy came from.
#[derive(Default)]
pub struct Origin {
    pub evidence: Option<Evidence>,
    pub markers: Digest,
    pub source: Option<Source>,
    pub is_restored: bool,
}

impl Origin {
    pub fn of(entry: &Entry) -> Self {
        Self {
            evidence: entry.evidence,
            markers: entry.markers,
            source: entry.source.clone(),
            is_restored: entry.is_restored,
        }
    }
}

/// One policy's reading of an object.
pub struct Reading<'a> {
    pub policy: &'a Policy,
    /// The digest of the markers.
    pub digest: Digest,
    pub located: Located<'a>,
    /// The agent's entry in the stored record.
    pub earlier: Option<&'a Entry>,
}

impl Reading<'_> {
    /// The origin to record, or `None` to keep the earlier one.
    pub fn origin(self, cx: &Context<'_>) -> Option<Origin> {
        let markers = self.markers(cx);
        let rule = rule(self.recorded(), markers, self.matched(cx, markers));
        cx.note(|| Reason::Trust { policy: self.policy.name.clone(), rule });
        let evidence = match rule.action() {
            Action::Keep => return None,
            Action::RecordAgent => return Some(Origin { markers: self.digest, ..Origin::default() }),
            Action::Record(evidence) => Some(evidence),
        };
        let source = match self.located.found {
            SourceMatch::Sole(source) if markers == Markers::Written => {
                let stated = self.located.locator.version().and_then(|marker| marker.read(cx.object));
                Some(Source { version: stated.unwrap_or_default(), ..source })
            }
            SourceMatch::Exact(source)
            | SourceMatch::Named(source)
            | SourceMatch::Sole(source)
            | SourceMatch::Remote(source) => Some(source),
            SourceMatch::External | SourceMatch::Undisclosed | SourceMatch::Unmatched(_) => None,
        };
        Some(Origin { evidence, markers: self.digest, source, is_restored: false })
    }

    fn recorded(&self) -> Recorded {
        match self.earlier.map(|entry| (entry, entry.evidence.filter(|_| entry.markers == self.digest))) {
            Some((_, Some(Evidence::Witnessed))) => Recorded::Witnessed,
            Some((_, Some(Evidence::Inferred))) => Recorded::Inferred,
            Some((entry, None)) if entry.source.is_some() => Recorded::OtherSource,
            _ => Recorded::NoSource,
        }
    }

    fn markers(&self, cx: &Context<'_>) -> Markers {
        let is_agents_write = Authorship::of(cx, self.policy) == Authorship::Agent;
        let digest_of = |old| super::locate::marker_digest(cx, &self.policy.profile, old);
        if is_agents_write && cx.old.and_then(digest_of) != Some(self.digest) {
            Markers::Written
        } else if self.earlier.is_some_and(|entry| entry.markers == self.digest && entry.evidence.is_none()) {
            Markers::WrittenEarlier
        } else if is_agents_write {
            Markers::CarriedOver
        } else {
            Markers::Stored
        }
    }

    /// Whether the markers name some other object, and the source was found only by the copy's own name.
    fn is_namesake_of_last_resort(&self, cx: &Context<'_>) -> bool {
        let is_by_name = |locator: &Locator| matches!(locator.method, Method::SameName { .. });
        is_by_name(self.located.locator) && !self.policy.profile.locators_for(cx.object).all(is_by_name)
    }

    fn matched(&self, cx: &Context<'_>, markers: Markers) -> Match {
        let is_asked = matches!(markers, Markers::CarriedOver | Markers::Stored);
        let permission = |source: &Source| match is_asked
            && source_permits(cx, &self.policy.profile, self.located.locator, source) == Answer::Yes
        {
            true => Permission::Given,
            false => Permission::NotGiven,
        };
        let is_successor = |source: &Source| {
            let recorded = self.earlier.and_then(|entry| entry.source.as_ref());
            recorded.is_some_and(|recorded| recorded.uid != source.uid)
                && match self.recorded() {
                    Recorded::Witnessed => true,
                    Recorded::Inferred => {
                        markers == Markers::CarriedOver
                            && tool_would_copy(cx, &self.policy.profile, source) == Answer::Yes
                    }
                    Recorded::OtherSource | Recorded::NoSource => false,
                }
        };
        match &self.located.found {
            SourceMatch::Exact(source) => Match::Exact(permission(source)),
            SourceMatch::Named(source) if is_successor(source) => Match::NamedSuccessor,
            SourceMatch::Named(source) => Match::Named(permission(source)),
            // Had the markers' own guess been right, there would be no record, and a tenant would see that.
            SourceMatch::Sole(_) if is_asked && self.is_namesake_of_last_resort(cx) => Match::Nothing,
            SourceMatch::Sole(_) => Match::Sole,
            SourceMatch::Remote(_) => Match::Remote,
            SourceMatch::External => Match::External,
            SourceMatch::Undisclosed | SourceMatch::Unmatched(_) => Match::Nothing,
        }
    }
}
