//! An object without a record. All that says that it is a copy is markers, which anyone can type or
//! save, and which a copier may have brought along from its source.

use std::time::Duration;

use smol_str::SmolStr;

use super::{Cause, Finding, Inquiry, State, cause::CopiedMarkers};
use crate::{
    decision::{
        OptIn,
        harm::keeps_inherited_record,
        inheritance::{Claim, Lineage, claims, lineage},
        locate::{CREATION_TIMESTAMP, Located, Recognition, SourceMatch, locate_source},
        permission::needs_same_name,
        reason::Obstacle,
        view::{Gap, Lookup},
    },
    index::Identifier,
    policy::{
        Policy,
        profile::{Method, Profile},
    },
    record::{Evidence, Source},
};

/// Both times are in whole seconds, and the tool takes its own just before the request.
pub(super) const CREATION_SLACK: Duration = Duration::from_secs(1);

impl Inquiry<'_> {
    pub(super) fn unrecorded(&self) -> Vec<Finding> {
        let cx = &self.cx;
        let mut claims = claims(cx, self.profiles());
        // A marker that names no source is easily inherited, and says less than any that does.
        if claims.iter().any(|claim| claim.located.found != SourceMatch::Undisclosed) {
            claims.retain(|claim| claim.located.found != SourceMatch::Undisclosed);
        }
        let (mut findings, mut doubtful) = (Vec::new(), Vec::new());
        for claim in &claims {
            match lineage(cx, claim, &claims) {
                Lineage::Own => findings.push(self.judge_claim(claim)),
                Lineage::PerhapsThrough(_) => doubtful.push(claim),
                Lineage::InheritedThrough(_) => {}
            }
        }
        match findings.first_mut() {
            Some(first) if first.source.is_none() => {
                doubtful.iter().for_each(|claim| first.add_possible_sources(&claim.located.found))
            }
            Some(_) => {}
            None if claims.is_empty() => findings.extend(self.below_unknown_owner()),
            None => findings.push(self.undecided_between(&claims)),
        }
        findings
    }

    pub(super) fn state_by_markers_alone(&self) -> Option<State> {
        let cx = &self.cx;
        let is_detached =
            claims(cx, self.profiles()).first()?.policy.profile.shows_detachment(&cx.kind.resource, cx.object);
        Some(if is_detached { State::Detached } else { State::Unmarked })
    }

    fn judge_claim(&self, claim: &Claim<'_>) -> Finding {
        let Claim { policy, located } = claim;
        let mut finding = Finding { agent: Some(policy.agent.clone()), ..Finding::default() };
        self.judge_markers(policy, located, &mut finding);
        self.allow_for_detachment(&policy.profile, &mut finding);
        if (finding.lead.is_some() || finding.is_left_behind())
            && let Some(doubt) = self.doubt_that_the_tool_made_it(&policy.profile, located, &mut finding)
        {
            finding.lead = None;
            if finding.is_left_behind() {
                finding.withdraw_source();
                finding.agent.take_if(|_| matches!(doubt, Cause::MarkersCopied(_)));
                finding.causes = vec![doubt];
            }
        }
        if !finding.is(State::Detached) {
            finding.causes.extend(self.why_unmarked(Some(policy)));
        }
        finding
    }

    /// Judges by what the markers lead to. The reader can see that source anyway, so it need not
    /// permit the copy to be named.
    pub(super) fn judge_markers(&self, policy: &Policy, located: &Located<'_>, finding: &mut Finding) {
        self.note_locator(located, finding);
        finding.lead = self.lead_of(policy, located);
        if let Some(source) = located.found.local_source() {
            (finding.evidence, finding.source) = (Some(Evidence::Inferred), Some(source.clone()));
            self.compare(policy, Some(located), finding);
        } else if let SourceMatch::Unmatched(search) = &located.found {
            finding.add_possible_sources(&located.found);
            self.judge_search(&policy.profile, located, search, finding);
        }
    }

    /// A tenant who saves a copy under another name saves its markers too.
    fn doubt_that_the_tool_made_it(
        &self,
        profile: &Profile,
        located: &Located<'_>,
        finding: &mut Finding,
    ) -> Option<Cause> {
        let (cx, locator) = (&self.cx, located.locator);
        let named_otherwise = |name: &SmolStr| {
            (*name != cx.object.name).then(|| Cause::MarkersCopied(CopiedMarkers::NameIsNot(name.clone())))
        };
        let by_name = match &locator.method {
            Method::SameName { version } => {
                match cx.view.find_by(&cx.kind.resource, "", Identifier::ResourceVersion, &version.read(cx.object)?) {
                    Lookup::Found(holder) => named_otherwise(&holder.object.name)
                        .inspect(|_| finding.possible_sources.push(Source::of(holder.kind, holder.object))),
                    Lookup::Absent => None,
                    Lookup::Unknown(gap) => Some(Cause::Gap(gap)),
                }
            }
            Method::Import { .. } => cx.object.controller().and_then(|request| named_otherwise(&request.name)),
            _ if !needs_same_name(cx, profile, locator) => None,
            Method::Reference(reference) => {
                reference.name.as_ref().and_then(|name| named_otherwise(&name.read(cx.object)?))
            }
            Method::Owner(_) => locator.owners(cx.object).next().and_then(|owner| named_otherwise(&owner.name)),
            Method::Remote(_) | Method::VersionedName(_) | Method::Agent => None,
        };
        by_name.or_else(|| match (profile.stated_write_time(cx.object)?, cx.object.created_at()) {
            (written, Some(created)) => {
                let latest_creation = written.checked_add(CREATION_SLACK).ok()?;
                (created > latest_creation).then_some(Cause::MarkersCopied(CopiedMarkers::OlderThanObject))
            }
            (_, None) => Some(Cause::Gap(Gap::missing_field(cx.kind, cx.object, CREATION_TIMESTAMP))),
        })
    }

    fn undecided_between(&self, claims: &[Claim<'_>]) -> Finding {
        let mut finding = Finding::default();
        finding
            .causes
            .push(Cause::SeveralCopiers(claims.iter().map(|claim| claim.policy.profile.name.clone()).collect()));
        for claim in claims {
            finding.add_possible_sources(&claim.located.found);
            if let SourceMatch::Unmatched(search) = &claim.located.found {
                finding.causes.extend(search.gap.clone().map(Cause::Gap));
            }
        }
        finding.causes.extend(self.why_unmarked(None));
        finding
    }

    /// An object whose owners cannot be followed to the end may be a copy by a policy that follows them.
    fn below_unknown_owner(&self) -> Option<Finding> {
        let cx = &self.cx;
        cx.policies.iter().filter(|policy| policy.covers(&cx.kind.resource)).find_map(|policy| {
            match locate_source(cx, policy) {
                Recognition::Unknown(gap) => Some(Finding { causes: vec![Cause::Gap(gap)], ..Finding::default() }),
                Recognition::Copy(_) | Recognition::NotACopy => None,
            }
        })
    }

    fn why_unmarked(&self, policy: Option<&Policy>) -> Vec<Cause> {
        let cx = &self.cx;
        let by_policy = policy.and_then(|policy| match cx.obstacle(policy)? {
            Obstacle::Harm(aversion) => Some(aversion),
            _ => None,
        });
        if let Some(aversion) =
            by_policy.or_else(|| keeps_inherited_record(cx)).filter(|_| !matches!(cx.opt_in, OptIn::No))
        {
            return vec![Cause::MarksLeftOff(aversion)];
        }
        let lacks_policy =
            |copier: &&Policy| cx.knows_all_policies && !cx.policies.iter().any(|p| std::ptr::eq(p, *copier));
        let no_policy = policy.filter(lacks_policy).map(|copier| Cause::NoPolicy(copier.profile.name.clone()));
        let not_opted_in = matches!(cx.opt_in, OptIn::No).then(|| Cause::NotOptedIn(cx.object.namespace.clone()));
        let causes: Vec<_> = not_opted_in.into_iter().chain(no_policy).collect();
        if causes.is_empty() { vec![Cause::NoRecord] } else { causes }
    }
}
