//! What is kept of each object that a watch brings. No Secret's data is read.

use std::{collections::BTreeSet, fmt, num::NonZeroU32, sync::Arc};

use serde_json::Value;
use smol_str::SmolStr;

use super::{feed::Role, rules::Rules};
use crate::{
    cluster::{Parser, Query, attempts, object_parser},
    object::{Address, Extract, Kind, Object, Path, Resource, names},
    syncagent::{CLEANUP, CLUSTER_LABEL, MOST_PLACES, Places, Publication, Side, Tag, WORKSPACE_PATH, Workspace},
};

/// On the service cluster, `workspace` is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub workspace: SmolStr,
    pub address: Address,
}

impl Key {
    pub fn on_service_cluster(address: Address) -> Self {
        Self { workspace: SmolStr::default(), address }
    }

    pub fn beside(&self, address: &Address) -> Self {
        Self { workspace: self.workspace.clone(), address: address.clone() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in workspace {}", self.address, self.workspace)
    }
}

impl attempts::Key for Key {
    fn tenant(&self) -> &SmolStr {
        &self.workspace
    }
}

pub enum Row {
    Item(Item),
    Copy(Copy),
    /// That it exists is all that matters.
    RelatedCopy(Address),
}

impl Row {
    pub fn key(&self) -> Key {
        match self {
            Self::Item(item) => item.key.clone(),
            Self::Copy(Copy { address, .. }) | Self::RelatedCopy(address) => Key::on_service_cluster(address.clone()),
        }
    }
}

/// The values of [`crate::syncagent::marks::Prefix::debug_keys`].
pub type DebugValues = [Option<SmolStr>; 2];

/// An object in a consumer's workspace.
#[derive(Clone, PartialEq)]
pub struct Item {
    pub key: Key,
    pub uid: SmolStr,
    pub version: SmolStr,
    /// In RFC 3339, which sorts by time.
    pub created: SmolStr,
    pub deleted_at: Option<NonZeroU32>,
    pub finalizers: Box<[SmolStr]>,
    pub is_held: bool,
    pub debug: DebugValues,
    /// `None` for one of a claimed kind.
    pub bound: Option<Bound>,
}

#[derive(Clone, PartialEq)]
pub struct Bound {
    pub tag: Tag,
    /// Its kind on the service cluster, if a PublishedResource says.
    pub local: Option<Resource>,
    pub uses: Vec<Use>,
}

/// A claimed object that a bound one names.
#[derive(Clone, PartialEq)]
pub struct Use {
    pub address: Address,
    /// A `--reference` names it.
    pub is_to_be_held: bool,
    /// Which of the PublishedResource's related resources it is, and which of the objects of that.
    pub slot: Option<(usize, usize)>,
}

/// The copy of a bound object.
#[derive(PartialEq)]
pub struct Copy {
    pub address: Address,
    pub tag: Tag,
    /// Where the copies of its related resources belong.
    pub related: Vec<Places>,
}

impl Item {
    pub fn is_deleting(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn has_agents_finalizer(&self) -> bool {
        self.finalizers.iter().any(|name| name == CLEANUP)
    }

    pub fn is_marked(&self) -> bool {
        self.is_held || self.debug != DebugValues::default()
    }

    /// For an object that has left its watch. One with a finalizer cannot be gone unless it was being deleted.
    pub fn is_stranded_by_leaving(&self) -> bool {
        self.is_held && !self.is_deleting()
    }

    pub fn uses(&self) -> &[Use] {
        self.bound.as_ref().map_or(&[], |bound| &bound.uses)
    }
}

impl Copy {
    pub fn related_addresses(&self) -> impl Iterator<Item = &Address> {
        self.related.iter().flatten().flatten().flatten()
    }
}

/// How the objects of one kind are read.
#[derive(Clone)]
pub struct Reading {
    pub role: Role,
    pub kind: Kind,
    /// With the kind on the service cluster.
    pub published: Option<(Arc<Publication>, Resource)>,
    /// The path of each `--reference` from this kind, and the kind that it leads to.
    pub references: Vec<(Path, Resource)>,
}

impl Reading {
    pub fn new(role: Role, kind: &Kind) -> Self {
        Self { role, kind: kind.clone(), published: None, references: Vec::new() }
    }

    pub fn query(&self) -> Query {
        let needs_bodies = !self.references.is_empty() || self.relating().is_some();
        let query = Query::new(&self.kind, "").with_bodies(needs_bodies);
        if self.role == Role::Copies { query.labelled(CLUSTER_LABEL) } else { query }
    }

    pub fn parser(self, rules: Rules) -> Parser<Row> {
        let extracts = self.references.iter().map(|(path, _)| Extract { path: path.clone(), is_template: false });
        let parse = object_parser(extracts.collect());
        Arc::new(move |json| {
            let object = parse(json)?;
            Some(match self.role {
                Role::Bound | Role::Claimed => Row::Item(self.item(&rules, object, json)?),
                Role::Copies => Row::Copy(self.copy(&object, json)?),
                Role::RelatedCopies => Row::RelatedCopy(object.address(&self.kind.resource)),
            })
        })
    }

    /// The PublishedResource, if it takes anything from kcp along.
    fn relating(&self) -> Option<&Publication> {
        let (publication, _) = self.published.as_ref()?;
        publication.related.iter().any(|related| related.origin == Side::Kcp).then_some(publication)
    }

    /// Those that come from the service cluster are left empty.
    fn related_places(&self, side: Side, json: &str, workspace: Workspace<'_>) -> Vec<Places> {
        let Some(publication) = self.relating() else { return Vec::new() };
        let places = publication.related_places(side, serde_json::from_str(json).ok().as_ref(), workspace);
        let from_kcp = publication.related.iter().map(|related| related.origin == Side::Kcp);
        places
            .into_iter()
            .zip(from_kcp)
            .map(|(places, is_from_kcp)| if is_from_kcp { places } else { Ok(Vec::new()) })
            .collect()
    }

    fn item(&self, rules: &Rules, object: Object, json: &str) -> Option<Item> {
        let workspace = object.annotations.get(names::KCP_CLUSTER).filter(|id| rules.holding.concerns(id))?.clone();
        let bound = (self.role == Role::Bound).then(|| Bound {
            tag: Tag::of_source(&workspace, &object.namespace, &object.name),
            local: self.published.as_ref().map(|(_, local)| local.clone()),
            uses: self.uses(&workspace, &object, json),
        });
        Some(Item {
            key: Key { workspace, address: object.address(&self.kind.resource) },
            is_held: object.finalizers.iter().any(|name| rules.prefix.owns(name)),
            debug: rules.prefix.debug_keys().map(|key| object.annotations.get(&key).cloned()),
            bound,
            uid: object.uid,
            version: object.resource_version,
            created: object.created,
            deleted_at: object.deleted_at,
            finalizers: object.finalizers,
        })
    }

    /// What the agent takes along, and whatever else a `--reference` names in the object's own namespace.
    fn uses(&self, workspace: &str, object: &Object, json: &str) -> Vec<Use> {
        let mut uses = Vec::new();
        if self.relating().is_some_and(|publication| publication.selects(&object.labels)) {
            let all = self.related_places(Side::Kcp, json, Workspace { id: workspace, path: None });
            for (related, places) in all.into_iter().enumerate() {
                let places = places.into_iter().flatten().enumerate();
                uses.extend(places.filter_map(|(position, address)| {
                    Some(Use { address: address?, is_to_be_held: false, slot: Some((related, position)) })
                }));
            }
        }
        let taken_along = uses.len();
        for (path, resource) in &self.references {
            let names = BTreeSet::from_iter(object.field(path).into_iter().flatten().filter_map(Value::as_str));
            for name in names.into_iter().take(MOST_PLACES) {
                let is_it = |it: &Use| it.address.resource == *resource && it.address.name == name;
                if uses[..taken_along].iter().any(is_it) {
                    uses[..taken_along].iter_mut().filter(|it| is_it(it)).for_each(|it| it.is_to_be_held = true);
                } else {
                    let address = Address { name: name.into(), ..object.address(resource) };
                    uses.push(Use { address, is_to_be_held: true, slot: None });
                }
            }
        }
        uses
    }

    fn copy(&self, object: &Object, json: &str) -> Option<Copy> {
        let tag = Tag::on(object)?;
        let path = object.annotations.get(WORKSPACE_PATH).map(SmolStr::as_str);
        let related = self.related_places(Side::Service, json, Workspace { id: &tag.workspace, path });
        Some(Copy { address: object.address(&self.kind.resource), tag, related })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn number_of_uses(names: Vec<String>) -> usize {
        let path = Path::parse("spec.secrets[*]").unwrap();
        let json = json!({"metadata": {"namespace": "shop", "name": "a"}, "spec": {"secrets": names}}).to_string();
        let object = object_parser(vec![Extract { path: path.clone(), is_template: false }])(&json).unwrap();
        let kind = Kind::guessed("example.org/v1", "Database", true);
        let reading = Reading { references: vec![(path, "secrets".into())], ..Reading::new(Role::Bound, &kind) };
        reading.uses("consumer", &object, &json).len()
    }

    #[test]
    fn a_name_that_is_repeated_is_one_use() {
        assert_eq!(number_of_uses(vec!["login".into(); 2 * MOST_PLACES]), 1);
    }

    #[test]
    fn one_reference_holds_a_bounded_number_of_objects() {
        assert_eq!(number_of_uses((0..2 * MOST_PLACES).map(|n| format!("login-{n}")).collect()), MOST_PLACES);
    }
}
