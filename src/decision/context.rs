//! One write under decision, with the facts that every step needs.

use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
};

use smol_str::SmolStr;

use super::{
    AssumedOptIn, KnownPolicies, NamespaceMode, Policies, Seen, World, Write, Writer,
    reason::{Obstacle, Reason, Skip},
    view::{Detail, Lookup, View},
};
use crate::{
    object::{Keys, Kind, Map, Object, names},
    policy::{Activation, ByMap, Policy, User, profile},
    record::{AddedKey, Entry, KeyRing, Opened, Subject},
};

/// Whether the object's namespace has opted in.
pub enum OptIn<'a> {
    /// With the namespace's labels.
    Yes(Cow<'a, Keys>),
    /// The namespace was not read. It has these labels, and may have more.
    Assumed(Keys),
    /// Our watch has yet to bring the namespace. The API server calls us for it, so it has not opted out.
    JustMade,
    No,
    /// It has not opted in, and never had here. So the object's marks may be from a restore that has yet to
    /// bring the label.
    NotBack,
    Excluded,
    Unknown,
}

pub struct Context<'a> {
    pub view: View<'a>,
    pub policies: &'a Policies,
    pub knows_all_policies: bool,
    pub is_policy_kind_deleted: bool,
    pub keys: &'a KeyRing,
    pub kind: &'a Kind,
    pub object: &'a Object,
    pub old: Option<&'a Object>,
    pub writer: Writer<'a>,
    pub opt_in: OptIn<'a>,
    pub namespace_mode: NamespaceMode,
    /// The record on the stored object. Provenance comes from no other.
    pub stored: Opened,
    pub(super) skips: RefCell<Vec<Skip>>,
    pub(super) reasons: RefCell<Vec<Reason>>,
    seen: Option<&'a Seen>,
    is_large: bool,
    pub(super) rehearse: bool,
    incoming: OnceCell<Option<Opened>>,
    own_keys: OnceCell<ByMap<Keys>>,
}

fn opt_in<'a>(world: &World, view: &View<'a>, object: &Object, writer: Writer<'_>) -> OptIn<'a> {
    let namespace = object.namespace.as_str();
    let was_never_in = |uid| world.seen.as_ref().is_some_and(|seen| !seen.opt_ins.contains(uid));
    let opted_in = |mut labels: Keys| {
        labels.set(names::OPT_IN_LABEL.into(), names::OPT_IN_VALUE.into());
        labels
    };
    match (view.namespace(namespace), world.assumed_opt_in) {
        _ if world.is_excluded(namespace) => OptIn::Excluded,
        (Lookup::Found(found), _) if world.has_opted_in(namespace, &found.object.labels) => {
            OptIn::Yes(Cow::Borrowed(&found.object.labels))
        }
        (Lookup::Found(found), AssumedOptIn::All) => OptIn::Yes(Cow::Owned(opted_in(found.object.labels.clone()))),
        (Lookup::Found(found), _) if object.is_marked() && was_never_in(&found.object.uid) => OptIn::NotBack,
        (Lookup::Found(_), _) => OptIn::No,
        (_, AssumedOptIn::None) => match (world.namespace_mode, writer) {
            (NamespaceMode::OptOut, Writer::User(_)) => OptIn::JustMade,
            _ => OptIn::Unknown,
        },
        (_, _) => OptIn::Assumed(opted_in([(names::NAMESPACE_NAME_LABEL, namespace)].into_iter().collect())),
    }
}

impl<'a> Context<'a> {
    pub fn new(write: Write<'a>, world: &'a World, detail: Detail<'a>) -> Self {
        let Write { kind, object, old, writer, is_large, rehearse } = write;
        let view = View::new(&world.index, detail);
        Self {
            opt_in: opt_in(world, &view, object, writer),
            stored: old.map_or(Opened::Absent, |object| world.keys.open(Subject { kind, object })),
            namespace_mode: world.namespace_mode,
            view,
            policies: &world.policies,
            knows_all_policies: world.knows_all_policies(),
            is_policy_kind_deleted: world.known_policies == KnownPolicies::KindDeleted,
            keys: &world.keys,
            kind,
            object,
            old,
            writer,
            skips: RefCell::default(),
            reasons: RefCell::default(),
            seen: world.seen.as_ref(),
            is_large,
            rehearse,
            incoming: OnceCell::new(),
            own_keys: OnceCell::new(),
        }
    }

    pub fn is_explained(&self) -> bool {
        self.view.is_explained()
    }

    /// `reason` is called only if someone asked for an explanation.
    pub(super) fn note(&self, reason: impl FnOnce() -> Reason) {
        if self.is_explained() {
            let reason = reason();
            let mut reasons = self.reasons.borrow_mut();
            if reasons.last() != Some(&reason) {
                reasons.push(reason);
            }
        }
    }

    pub(super) fn note_stopped(&self, policy: &Policy, obstacle: impl FnOnce() -> Obstacle) {
        self.note(|| Reason::Stopped { policy: policy.name.clone(), obstacle: obstacle() });
    }

    pub(super) fn count_skip(&self, skip: Skip) {
        self.skips.borrow_mut().push(skip);
    }

    pub fn policy(&self, name: &str) -> Option<&'a Policy> {
        self.policies.named(name)
    }

    /// The policies that the entry lists, and that a restore may yet bring.
    pub fn awaited_policies<'e>(&self, entry: &'e Entry) -> impl Iterator<Item = &'e SmolStr> + use<'a, 'e> {
        let seen = self.seen;
        entry.policies.iter().filter(move |name| seen.is_some_and(|seen| !seen.policies.contains(*name)))
    }

    /// The policies that may mark what this user writes here. One that the namespace's known labels do not
    /// select marks nothing, whatever other labels it may have.
    pub(super) fn policies_for(&self, user: &User) -> impl Iterator<Item = &'a Policy> + use<'a> {
        let assumed = if let OptIn::Assumed(labels) = &self.opt_in { Some(labels) } else { None };
        self.policies.for_writer(user, self.namespace_labels().or(assumed))
    }

    /// No policy has ever been here, so whatever asked for a finalizer of ours has yet to be restored.
    pub fn awaits_first_policy(&self) -> bool {
        self.seen.is_some_and(|seen| seen.policies.is_empty())
    }

    /// For narrowing the policies to those that select the namespace. An explanation covers them all.
    pub(super) fn namespace_labels(&self) -> Option<&Keys> {
        match &self.opt_in {
            OptIn::Yes(labels) if !self.is_explained() => Some(labels),
            _ => None,
        }
    }

    pub fn is_repair(&self) -> bool {
        matches!(self.writer, Writer::Repair | Writer::Stamp { .. })
    }

    /// A PUT may leave `deletionTimestamp` out. The API server puts it back after admission.
    pub fn is_deleting(&self) -> bool {
        self.object.is_deleting() || self.old.is_some_and(|old| old.is_deleting())
    }

    /// A record that may be good although we cannot open it.
    pub fn has_unreadable_record(&self) -> bool {
        self.stored.is_unreadable_with(self.keys)
    }

    pub fn namespace_obstacle(&self, policy: &Policy) -> Option<Obstacle> {
        match &self.opt_in {
            OptIn::Yes(labels) if policy.namespace_selector.matches(labels) => None,
            OptIn::Yes(_) => Some(Obstacle::NamespaceNotSelected),
            OptIn::Assumed(labels) if policy.namespace_selector.matches(labels) => None,
            OptIn::JustMade if policy.namespace_selector.is_empty() => None,
            OptIn::Assumed(_) | OptIn::JustMade | OptIn::NotBack | OptIn::Unknown => Some(Obstacle::NamespaceUnknown),
            OptIn::No => Some(Obstacle::of_outsider(self.namespace_mode)),
            OptIn::Excluded => Some(Obstacle::NamespaceExcluded),
        }
    }

    pub fn selects_object(&self, policy: &Policy) -> bool {
        policy.object_selector.is_empty() || policy.object_selector.matches(&self.own_keys().labels)
    }

    pub(super) fn is_served(&self, policy: &Policy) -> bool {
        let needed = if self.is_repair() { Activation::Active } else { Activation::AdmissionOnly };
        policy.activation(&self.kind.resource) >= needed
    }

    /// Whether the policy may change objects of this kind at all.
    pub fn is_in_force(&self, policy: &Policy) -> bool {
        let may_write = !(self.is_repair() && policy.profile.refuses_repair);
        (self.rehearse || !policy.observe) && may_write && self.is_served(policy)
    }

    pub fn old_keys(&self, map: Map) -> Option<&'a Keys> {
        self.old.map(|old| old.keys(map))
    }

    pub fn old_annotation(&self, key: &str) -> Option<&'a SmolStr> {
        self.old?.annotations.get(key)
    }

    /// The record that the write brings along, if it is not the stored one.
    pub(super) fn incoming(&self) -> Option<&Opened> {
        let open = || {
            let text = self.object.annotations.get(names::RECORD)?;
            let subject = Subject { kind: self.kind, object: self.object };
            (Some(text) != self.old_annotation(names::RECORD)).then(|| self.keys.open(subject))
        };
        self.incoming.get_or_init(open).as_ref()
    }

    /// Whether the record that the object carries now was sealed for it.
    pub fn has_own_record(&self) -> bool {
        matches!(self.incoming().unwrap_or(&self.stored), Opened::Entries(_))
    }

    /// Once an object has its record, the copy of itself that a tool keeps in it may make it large.
    pub fn is_large_and_unrecorded(&self) -> bool {
        self.is_large && self.stored.entries().is_empty()
    }

    /// The keys that we added earlier. When the API server calls us a second time, after another
    /// webhook, the keys of our first answer are on the incoming object only. So the incoming record
    /// is read for its list of keys, and for nothing else.
    pub fn added_keys(&self) -> impl Iterator<Item = &AddedKey> {
        let incoming = self.incoming().map_or(&[][..], Opened::entries);
        self.stored.entries().iter().chain(incoming).flat_map(|entry| &entry.keys)
    }

    /// The object's labels and annotations without ours.
    pub fn own_keys(&self) -> &ByMap<Keys> {
        self.own_keys.get_or_init(|| {
            let mut own = ByMap::build(|map| self.object.keys(map).clone());
            if self.incoming().unwrap_or(&self.stored).entries().is_empty() {
                self.inherited_debug_keys().for_each(|key| own.annotations.remove(key));
            }
            for added in self.added_keys() {
                if added.value_in(&own[added.map]).is_some() {
                    own[added.map].remove(&added.key);
                }
            }
            Map::BOTH.into_iter().for_each(|map| own[map].retain(|key, _| !names::is_ours(key)));
            own
        })
    }

    /// A clone or a restored backup brings a profile's debug keys without a record that lists them.
    /// They are recognised by having the same values as the keys under our prefix that came with them.
    pub fn inherited_debug_keys(&self) -> impl Iterator<Item = &'a str> {
        let brought = &self.object.annotations;
        let policies = self.policies;
        let of_all_profiles = brought.contains(names::SOURCE_NAME).then(|| {
            let built_in = profile::BUILT_IN.iter().map(|(_, profile)| &profile.debug_keys);
            built_in.chain(policies.iter().map(|policy| &policy.profile.debug_keys))
        });
        let pairs = of_all_profiles.into_iter().flatten().flat_map(|debug_keys| debug_keys.with_our_names());
        pairs.filter(|(theirs, ours)| brought.get(theirs) == brought.get(ours)).map(|(theirs, _)| theirs)
    }
}
