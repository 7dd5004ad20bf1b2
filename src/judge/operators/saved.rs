//! Markers that name an operator's resource, and not the copy's own place, fit wherever someone saves the copy.
//! There they point at nothing, or at a resource that names another object.

use super::index::Operators;
use crate::{
    decision::view::Stored,
    judge::{
        Cause, Finding,
        bodies::{Body, BodyView},
        cause::CopiedMarkers,
    },
    object::Address,
    policy::profile::{Locator, Method, Place, Profile},
    record::Source,
};

/// Withdraws a finding that an object without a record was left behind, unless the tool did write it.
pub fn allow_for_saved_copy(operators: &Operators<'_>, bodies: &BodyView<'_>, copy: Stored<'_>, finding: &mut Finding) {
    let is_unwanted = finding.verdict.is_left_behind() || finding.verdict.causes() == [Cause::MarkersUnconfirmed];
    if !is_unwanted || finding.unmarked.is_empty() {
        return;
    }
    let mut profiles = operators.snapshot.profiles().map(|policy| &policy.profile);
    let Some(profile) = profiles.find(|it| it.name == finding.copier && !it.field_managers.is_empty()) else { return };
    let Some(locator) = profile.locators_for(copy.object).find(|it| names_a_resource(profile, it)) else { return };
    if let Some(cause) = doubt(operators, bodies, copy, profile, locator) {
        finding.agent.take_if(|_| matches!(cause, Cause::MarkersCopied(_)));
        finding.withdraw_for(cause);
    }
}

fn names_a_resource(profile: &Profile, locator: &Locator) -> bool {
    let is_described =
        profile.custom_resources.iter().any(|it| locator.resource().is_some_and(|of| *of == it.resource));
    matches!(&locator.method, Method::Reference(reference) if is_described || reference.place == Place::SameNamespace)
}

fn doubt(
    operators: &Operators<'_>,
    bodies: &BodyView<'_>,
    copy: Stored<'_>,
    profile: &Profile,
    locator: &Locator,
) -> Option<Cause> {
    match bodies.authorship(copy) {
        Body::Read(by) if by.has_key_of(&profile.field_managers) => return None,
        Body::Read(by) if by.has_key_managers() => return Some(Cause::MarkersCopied(CopiedMarkers::OtherWriter)),
        Body::Read(_) => {}
        Body::Unread => return Some(Cause::ContentUnread),
        Body::NotSought => return None,
    }
    // Without field managers, all that is left to go by is an original that it could have been saved from.
    let Method::Reference(reference) = &locator.method else { return None };
    let name = reference.name.as_ref().map_or(Some(copy.object.name.clone()), |marker| marker.read(copy.object))?;
    let is_namesake = |it: &Address| Some(&it.resource) == locator.resource() && it.name == name;
    let namesakes = operators.resources.iter().filter(|(address, _)| is_namesake(address));
    let originals = namesakes.flat_map(|(_, it)| &it.targets).filter_map(|target| operators.snapshot.get(target));
    let mut doubt = None;
    for original in originals.filter(|it| locator.points_alike(it.object, copy.object)) {
        doubt = Some(Cause::MarkersUnconfirmed);
        if let (Body::Read(ours), Body::Read(theirs)) = (bodies.content(copy), bodies.content(original))
            && ours.has_data_of(theirs)
        {
            let original = Source::of(original.kind, original.object);
            return Some(Cause::MarkersCopied(CopiedMarkers::SameAs(original.into())));
        }
    }
    doubt
}
