//! One way in which a copier pushes copies of one kind.

use smol_str::SmolStr;

use super::shortlist;
use crate::{
    decision::{
        Context, World, Write,
        permission::source_permits,
        view::{Answer, Detail, Gap, Stored},
    },
    object::{Kind, Map, Object},
    policy::{Policy, profile::Locator},
    record::Source,
};

#[derive(Clone, Copy)]
pub struct Push<'a> {
    pub policy: &'a Policy,
    pub locator: &'a Locator,
    /// Of the copies.
    pub kind: &'a Kind,
}

impl<'a> Push<'a> {
    pub fn all(profiles: impl Iterator<Item = &'a Policy>, kind: &'a Kind) -> impl Iterator<Item = Self> {
        profiles.filter(|policy| policy.covers(&kind.resource)).flat_map(move |policy| {
            let locators = policy.profile.locators.iter().filter(|locator| locator.push.is_some());
            locators.map(move |locator| Self { policy, locator, kind })
        })
    }

    pub fn source_resource(self) -> &'a str {
        self.locator.resource().unwrap_or(&self.kind.resource)
    }

    /// Whether this is a source at all, and one that wants copies of this kind.
    pub fn is_offered_by(self, Stored { kind, object }: Stored<'_>) -> Answer {
        if object.is_deleting() || !shortlist::may_permit_any(self.policy.profile.dialect, self.locator, object) {
            return Answer::No;
        }
        let conditions = self.locator.push.iter().flat_map(|push| &push.only_if_set);
        Answer::all(conditions.filter(|(of, _)| *of == self.kind.resource).map(|(_, path)| match object.field(path) {
            Some(values) => (!values.is_empty()).into(),
            None => Answer::Unknown(Gap::missing_field(kind, object, path.as_str())),
        }))
    }

    /// Asks the source about the copy that the tool would make there.
    pub fn reaches(self, world: &World, source: &Source, namespace: &SmolStr) -> Answer {
        if source.namespace == *namespace || !self.policy.copies_to(namespace, &world.policies) {
            return Answer::No;
        }
        let mut copy = Object { namespace: namespace.clone(), name: source.name.clone(), ..Object::default() };
        for marker in self.locator.rules().filter_map(|rule| rule.for_copies_with.as_ref()) {
            let keys = if marker.map == Map::Labels { &mut copy.labels } else { &mut copy.annotations };
            keys.set(marker.key.clone(), "true".into());
        }
        let write = Write { old: None, ..Write::repair(self.kind, &copy) };
        let cx = Context::new(write, world, Detail::ResultOnly);
        source_permits(&cx, &self.policy.profile, self.locator, source)
    }
}
