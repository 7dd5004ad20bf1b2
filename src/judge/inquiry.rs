//! The judging of one object: all that its steps may consult.

use super::{Needs, Snapshot, bodies::BodyView};
use crate::{
    decision::{
        Context, World, Write,
        inheritance::{Claim, claims},
        view::{Detail, Stored},
    },
    policy::Policy,
};

pub struct Inquiry<'a> {
    pub cx: Context<'a>,
    pub bodies: BodyView<'a>,
    pub world: &'a World,
    known_copiers: &'a [Policy],
}

impl<'a> Inquiry<'a> {
    pub fn new(snapshot: &'a Snapshot, copy: Stored<'a>, bodies: BodyView<'a>) -> Self {
        let cx = Context::new(Write::repair(copy.kind, copy.object), &snapshot.world, Detail::Explained);
        Self { cx, bodies, world: &snapshot.world, known_copiers: &snapshot.known_copiers }
    }

    /// With no bodies and no built-in profiles, as the server judges.
    pub fn by_metadata(world: &'a World, copy: Stored<'a>, detail: Detail<'a>) -> Self {
        let cx = Context::new(Write::repair(copy.kind, copy.object), world, detail);
        Self { cx, bodies: BodyView::new(None), world, known_copiers: &[] }
    }

    pub fn copy(&self) -> Stored<'a> {
        Stored { kind: self.cx.kind, object: self.cx.object }
    }

    /// The policies, and then the built-in profiles.
    pub fn profiles(&self) -> impl Iterator<Item = &'a Policy> + Clone + use<'a> {
        self.world.policies.iter().chain(self.known_copiers)
    }

    /// One for each tool whose markers the object has.
    pub fn claims(&self) -> Vec<Claim<'a>> {
        claims(&self.cx, self.profiles())
    }

    pub fn take_needs(&self) -> Needs {
        Needs { reads: self.cx.view.take_reads(), ..self.bodies.take_needs() }
    }
}
