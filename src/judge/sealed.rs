//! A copy whose record the reader cannot open. It is judged by its markers, where the record is sure to agree
//! with them. Debug keys repeat the record in plain text, but anyone can type them: they can name a source, and
//! are neither evidence nor a ground.

use smol_str::SmolStr;

use super::{Cause, Finding, inquiry::Inquiry, markers, unrecorded, verdict::Verdict};
use crate::{
    decision::{
        Context,
        inheritance::{Claim, Lineage, lineage},
        locate::{Located, SourceMatch},
        permission::source_permits,
        view::{Answer, Gap},
    },
    index::{Coverage, Scope},
    object::{Kind, names},
    policy::profile::Method,
    record::Source,
};

pub fn judge(inquiry: &Inquiry<'_>) -> Finding {
    let claims = inquiry.claims();
    let sure = claims.iter().find(|claim| is_sure(&inquiry.cx, claim, &claims));
    let finding = match sure {
        Some(Claim { policy, located }) => markers::judge(inquiry, policy, located),
        None => stated_source(inquiry)
            .and_then(|stated| judge_beside_debug_keys(inquiry, &claims, stated))
            .unwrap_or_else(|| unopened(&claims)),
    };
    Finding { agent: inquiry.cx.object.annotations.get(names::AGENT).cloned(), ..finding }
}

/// The record may name another source than the markers do. Only an exact match on a source that permits the
/// copy is sure to agree with it, since repair would record that one.
fn is_sure(cx: &Context<'_>, claim: &Claim<'_>, all: &[Claim<'_>]) -> bool {
    let Located { locator, found } = &claim.located;
    let is_exact = matches!((found, &locator.method), (SourceMatch::Exact(_), _) | (_, Method::Owner(_)));
    let permits = |source| source_permits(cx, &claim.policy.profile, locator, source) == Answer::Yes;
    is_exact && found.local_source().is_some_and(permits) && matches!(lineage(cx, claim, all), Lineage::Own)
}

/// The record may name any candidate, even one that has been made again since.
fn unopened(claims: &[Claim<'_>]) -> Finding {
    let mut finding = Finding::new(Cause::RecordSealed);
    for found in claims.iter().map(|claim| &claim.located.found) {
        let candidates = found.candidates().iter().map(|candidate| &candidate.source);
        finding.add_possible_sources(found.local_source().into_iter().chain(candidates));
    }
    finding
}

/// `None` if the markers dispute the source that the debug keys name.
fn judge_beside_debug_keys(inquiry: &Inquiry<'_>, claims: &[Claim<'_>], stated: Source) -> Option<Finding> {
    let cx = &inquiry.cx;
    let is_it = |other: &Source| other.address() == stated.address();
    let mut by_markers = unrecorded::judge(inquiry);
    if by_markers.iter().any(|finding| finding.source.is_some()) {
        let mut finding = by_markers.into_iter().find(|finding| finding.source.as_ref().is_some_and(is_it))?;
        if !stated.uid.is_empty() && finding.source.as_ref().is_some_and(|source| source.uid != stated.uid) {
            finding.verdict = Cause::RecordSealed.into();
        }
        return Some(Finding { unmarked: Vec::new(), ..finding });
    }
    if claims.iter().any(|claim| !matches!(lineage(cx, claim, claims), Lineage::Own)) {
        return None;
    }
    let (verdict, remote) = match by_markers.pop() {
        None => (Cause::RecordSealed.into(), None),
        Some(Finding { verdict, remote: Some(remote), .. }) if remote.stated.name == stated.name => {
            (verdict, Some(remote))
        }
        Some(finding) if !may_mean(cx, &finding, &stated) => return None,
        Some(finding) if finding.verdict.is_unknown() || finding.verdict.is_left_behind() => (finding.verdict, None),
        Some(_) => (Verdict::from(Cause::RecordSealed), None),
    };
    Some(Finding { source: Some(stated), remote, ..Finding::new(verdict) })
}

/// Whether markers that lead to no source leave room for this one.
fn may_mean(cx: &Context<'_>, by_markers: &Finding, source: &Source) -> bool {
    let is_in_view = cx.view.get(&source.resource, &source.namespace, &source.name).found().is_some();
    let place = Scope::object(&source.namespace, &source.name);
    let accounts_for_it = |cause: &Cause| match cause {
        Cause::Gap(Gap::Unread(read)) => {
            read.resource == source.resource && Coverage::Listed([read.scope.clone()].into()).includes(&place)
        }
        Cause::SourceGone(_) | Cause::MayBeRemote(_) | Cause::MarkersUnconfirmed => !is_in_view,
        _ => false,
    };
    by_markers.possible_sources.iter().any(|other| other.address() == source.address())
        || by_markers.verdict.causes().iter().any(accounts_for_it)
}

fn stated_source(inquiry: &Inquiry<'_>) -> Option<Source> {
    let annotations = &inquiry.cx.object.annotations;
    let plain = |key| annotations.get(key).cloned().unwrap_or_default();
    let name = annotations.get(names::SOURCE_NAME).filter(|name| !name.is_empty())?;
    let kind = kind_named(inquiry, &plain(names::SOURCE_KIND));
    Some(Source {
        version: plain(names::SOURCE_VERSION),
        cluster: plain(names::SOURCE_CLUSTER),
        ..Source::new(&kind, &plain(names::SOURCE_NAMESPACE), name, &plain(names::SOURCE_UID))
    })
}

/// Debug keys give no API group, so the likeliest kinds of that name are tried first.
fn kind_named(inquiry: &Inquiry<'_>, name: &SmolStr) -> Kind {
    let object = inquiry.cx.object;
    let index = &inquiry.world.index;
    let locators = inquiry.profiles().flat_map(|policy| policy.profile.locators_for(object));
    let by_markers = locators.filter_map(|locator| index.table(locator.resource()?));
    let tables = object.owners.iter().filter_map(|owner| index.table_of(owner)).chain(by_markers).chain(index.tables());
    match [inquiry.cx.kind].into_iter().chain(tables.map(|table| &table.kind)).find(|kind| kind.kind == *name) {
        _ if name.is_empty() => Kind::default(),
        Some(kind) => kind.clone(),
        None => Kind::guessed("", name, true),
    }
}
