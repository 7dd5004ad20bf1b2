//! A copy against its source. However that was found, and whichever cluster it is in, it is judged here.

use smol_str::SmolStr;

use super::{
    Cause, Ground,
    bodies::{Body, BodyView},
    content::{self, Agreement},
    inquiry::Inquiry,
    verdict::Verdict,
};
use crate::{
    decision::{
        permission::{is_checked, tool_would_copy_from},
        view::{Answer, Gap, Lookup, Stored, View},
    },
    index::Identifier,
    policy::profile::{Locator, Method, Profile},
    record::{Evidence, Source},
};

/// Whether a copy is meant to have its source's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mirroring {
    Rewritten,
    Exact,
}

/// Where the source is, seen from the copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Distance {
    SameCluster,
    OtherCluster,
}

pub struct Comparison<'c, 'a, 's> {
    pub inquiry: &'c Inquiry<'a>,
    pub profile: &'c Profile,
    /// The one that the copy's markers fit, if any does.
    pub locator: Option<&'c Locator>,
    pub mirroring: Mirroring,
    pub source: &'c Source,
    pub evidence: Option<Evidence>,
    pub distance: Distance,
    /// The objects of the source's cluster, and their bodies.
    pub there: (&'c View<'s>, &'c BodyView<'s>),
}

/// The resourceVersion that the copier stated, against the source's.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    Same,
    MovedOn,
    /// The source's is missing, or lower than the stated one, as after a restore.
    Incomparable,
    NotStated,
}

impl Version {
    fn of(stated: &str, current: &str) -> Self {
        match (stated.parse::<u64>(), current.parse::<u64>()) {
            _ if current.is_empty() => Self::Incomparable,
            _ if stated == current => Self::Same,
            (Ok(stated), Ok(current)) if current < stated => Self::Incomparable,
            _ => Self::MovedOn,
        }
    }
}

impl<'c, 'a> Comparison<'c, 'a, 'a> {
    /// With a source in the copy's own cluster.
    pub fn local(
        inquiry: &'c Inquiry<'a>,
        profile: &'c Profile,
        locator: Option<&'c Locator>,
        source: &'c Source,
    ) -> Self {
        let mirroring =
            if profile.mirrors_content_to(inquiry.cx.object) { Mirroring::Exact } else { Mirroring::Rewritten };
        Self {
            inquiry,
            profile,
            locator,
            mirroring,
            source,
            evidence: None,
            distance: Distance::SameCluster,
            there: (&inquiry.cx.view, &inquiry.bodies),
        }
    }
}

impl Comparison<'_, '_, '_> {
    pub fn verdict(&self) -> Verdict {
        let Source { resource, namespace, name, uid, .. } = self.source;
        let found = match self.there.0.get(resource, namespace, name) {
            Lookup::Found(found) => found,
            Lookup::Absent => return Cause::SourceGone(Some(self.source.clone().into())).into(),
            Lookup::Unknown(gap) => return Cause::Gap(gap).into(),
        };
        let is_recreated = !uid.is_empty() && found.object.uid != *uid;
        match (is_recreated, self.permission(found)) {
            (true, _) if found.object.uid.is_empty() => {
                Cause::Gap(Gap::missing_field(found.kind, found.object, Identifier::Uid.field())).into()
            }
            (true, Some(permission)) => Verdict::from(Cause::SourceRecreated).and(permission),
            (true, None) => Cause::SourceRecreated.into(),
            (false, Some(permission)) => permission.and(self.agreement(found)),
            (false, None) => self.agreement(found),
        }
    }

    /// `None` if the source has no say in it.
    fn permission(&self, found: Stored<'_>) -> Option<Verdict> {
        let cx = &self.inquiry.cx;
        let now = Source { cluster: self.source.cluster.clone(), ..Source::of(found.kind, found.object) };
        if let (Distance::OtherCluster, Some(marker)) = (self.distance, &self.profile.permits_other_clusters) {
            // It names clusters as the copier's own kubeconfig does, so we can tell only that it names none.
            let names_any = marker.read(found.object).is_some_and(|clusters| !clusters.trim().is_empty());
            return (!names_any).then(|| Cause::NotPermitted { sources: vec![now], unless_flag: None }.into());
        }
        match tool_would_copy_from(cx, self.there.0, self.profile, &now) {
            Answer::Yes => self.locator.filter(|it| is_checked(cx, it)).map(|_| Ground::SourcePermits.into()),
            Answer::Unknown(gap) => Some(Cause::Gap(gap).into()),
            Answer::No => match refusal(self.inquiry, self.there.0, self.locator, vec![now]) {
                // The agent itself copied this very version, so it does run with that flag.
                Cause::CopiedWithoutPermission(_)
                    if self.evidence == Some(Evidence::Witnessed)
                        && self.source.version == found.object.resource_version =>
                {
                    None
                }
                cause => Some(cause.into()),
            },
        }
    }

    fn agreement(&self, source: Stored<'_>) -> Verdict {
        let current = &source.object.resource_version;
        let stated = self.stated_version();
        let version = stated.as_ref().map_or(Version::NotStated, |(_, stated)| Version::of(stated, current));
        let may_lag = stated.as_ref().is_some_and(|(locator, _)| locator.version_lags);
        let stale = || {
            let stated = stated.as_ref().map(|(_, stated)| stated.clone()).unwrap_or_default();
            Cause::SourceChanged { stated, current: current.clone() }.into()
        };
        if self.mirroring == Mirroring::Rewritten {
            return match version {
                Version::Same => Ground::VersionAgrees.into(),
                Version::MovedOn => stale(),
                Version::Incomparable => Cause::Unconfirmed(Source::of(source.kind, source.object).into()).into(),
                Version::NotStated => self.existence().into(),
            };
        }
        if version == Version::MovedOn && !may_lag {
            return stale();
        }
        match (version, self.content(source)) {
            (Version::Same, Agreement::Same) => Verdict::from(Ground::VersionAgrees).and(Ground::ContentAgrees),
            (_, Agreement::Same) => Ground::ContentAgrees.into(),
            (Version::Same, Agreement::NotComparable) => Ground::VersionAgrees.into(),
            (Version::Same, Agreement::Differs | Agreement::OneSided) => Cause::ContentEdited.into(),
            (Version::MovedOn, Agreement::Differs) => stale(),
            (Version::NotStated | Version::Incomparable, Agreement::Differs) => Cause::ContentDiffers.into(),
            (_, Agreement::OneSided | Agreement::NotComparable | Agreement::Unread) => Cause::ContentUnread.into(),
        }
    }

    fn stated_version(&self) -> Option<(&Locator, SmolStr)> {
        let copy = self.inquiry.cx.object;
        self.profile.locators_for(copy).find_map(|locator| Some((locator, locator.version()?.read(copy)?)))
    }

    /// All that can be said where neither a version nor content is copied.
    fn existence(&self) -> Ground {
        match self.locator.map(|locator| &locator.method) {
            Some(Method::Owner(_)) => Ground::OwnerExists,
            _ => Ground::SourceExists,
        }
    }

    fn content(&self, source: Stored<'_>) -> Agreement {
        let copy = self.inquiry.copy();
        match (self.inquiry.bodies.content(copy), self.there.1.content(source)) {
            (Body::Read(ours), Body::Read(theirs)) => content::compare(self.profile, copy.object, ours, theirs),
            (Body::NotSought, _) | (_, Body::NotSought) => Agreement::NotComparable,
            (Body::Unread, _) | (_, Body::Unread) => Agreement::Unread,
        }
    }
}

/// The cause for sources whose rules exclude the copy. If the copy may be of a source's present version,
/// that rule did not stop the tool, and a flag of the tool can explain it.
pub fn refusal(inquiry: &Inquiry<'_>, there: &View<'_>, locator: Option<&Locator>, sources: Vec<Source>) -> Cause {
    let unless_flag = locator.and_then(|locator| locator.unchecked_with.clone());
    let stated = locator.and_then(Locator::version).and_then(|marker| marker.read(inquiry.cx.object));
    let may_be_at_stated_version = |source: &Source| {
        let found = there.get(&source.resource, &source.namespace, &source.name).found();
        found
            .zip(stated.as_ref())
            .is_some_and(|(found, stated)| Version::of(stated, &found.object.resource_version) != Version::MovedOn)
    };
    match unless_flag {
        Some(flag) if sources.iter().any(may_be_at_stated_version) => Cause::CopiedWithoutPermission(flag),
        unless_flag => Cause::NotPermitted { sources, unless_flag },
    }
}
