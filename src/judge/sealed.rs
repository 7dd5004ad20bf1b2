//! A copy whose record the reader cannot open. It has been judged by its markers, exactly as it was before we
//! marked it, and nothing here takes from that. Debug keys repeat the record in plain text, but anyone can type
//! them: they can name a source, and are neither evidence nor a ground.

use smol_str::SmolStr;

use super::{Cause, Finding, Unseen, inquiry::Inquiry};
use crate::{
    decision::{
        Context,
        view::{Gap, Read},
    },
    index::{Coverage, Scope},
    object::{Kind, names},
    record::Source,
};

/// `findings` are those that the object would have without a record.
pub fn amend(inquiry: &Inquiry<'_>, findings: &mut Vec<Finding>) {
    let cx = &inquiry.cx;
    findings.iter_mut().for_each(|finding| finding.unmarked.clear());
    match findings.first_mut() {
        None => findings.push(Finding::new(Cause::RecordSealed)),
        // With the cluster's own keys at hand, a record that does not open is a fault.
        Some(first) if cx.keys.is_current => first.verdict.add(Cause::RecordSealed),
        Some(_) => {}
    }
    if let [only] = findings.as_mut_slice() {
        only.agent = cx.object.annotations.get(names::AGENT).cloned().or(only.agent.take());
        stated_source(inquiry).into_iter().for_each(|stated| add_stated_source(cx, only, stated));
    }
}

/// Only where the markers lead to no source, and leave room for this one.
fn add_stated_source(cx: &Context<'_>, finding: &mut Finding, stated: Source) {
    let is_open = finding.source.is_none() && (finding.verdict.is_unknown() || finding.verdict.is_left_behind());
    let is_named_remotely = finding.remote.as_ref().is_some_and(|remote| remote.stated.name == stated.name);
    if !is_open || !(is_named_remotely || may_mean(cx, finding, &stated)) {
        return;
    }
    // The keys may have come along with the markers of the tool that made the source.
    if finding.verdict.causes().iter().any(|cause| matches!(cause, Cause::SeveralCopiers(_))) {
        return finding.add_possible_sources([&stated].into_iter());
    }
    finding.possible_sources.retain(|other| other.address() != stated.address());
    finding.source = Some(stated);
}

fn may_mean(cx: &Context<'_>, by_markers: &Finding, source: &Source) -> bool {
    let is_in_view = cx.view.get(&source.resource, &source.namespace, &source.name).found().is_some();
    let place = Scope::object(&source.namespace, &source.name);
    let accounts_for_it = |cause: &Cause| match cause {
        Cause::Gap(Gap::Unread(read)) => includes(read, source, &place),
        Cause::Unseen(unseen) => matches!(&**unseen, Unseen::Objects(read, _) if includes(read, source, &place)),
        Cause::SourceGone(_) | Cause::MayBeRemote(_) | Cause::MarkersUnconfirmed => !is_in_view,
        Cause::RecordSealed => by_markers.copier.is_empty(),
        _ => false,
    };
    by_markers.possible_sources.iter().any(|other| other.address() == source.address())
        || by_markers.verdict.causes().iter().any(accounts_for_it)
}

fn includes(read: &Read, source: &Source, place: &Scope) -> bool {
    read.resource == source.resource && Coverage::Listed([read.scope.clone()].into()).includes(place)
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
